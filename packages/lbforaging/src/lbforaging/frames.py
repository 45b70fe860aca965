"""Drawing a board with Pillow. It needs no display."""

import colorsys
from collections import defaultdict
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lbforaging.layout import Layout

PITCH = 51  # a cell and the line beside it, in pixels
CELL = PITCH - 1
ZOOM = 4  # sprites are drawn this much larger and shrunk, which smooths their edges

Colour = tuple[int, int, int]
Sprite = tuple[int | None, int]  # an agent's index, or None for food; and its level
WHITE, INK = (255, 255, 255), (38, 42, 52)
FRUIT, SHINE, LEAF, STEM = (226, 58, 52), (250, 150, 138), (72, 166, 78), (104, 68, 40)
SELECTED = (255, 240, 170)


def draw_frame(
    rows: int, cols: int, layout: Layout, selected: int | None = None
) -> NDArray[np.uint8]:
    """Return the board as [51 rows + 1, 51 cols + 1, 3]. `selected` highlights an agent."""
    cells: dict[tuple[int, int], tuple[Sprite, ...]] = defaultdict(tuple)
    for row, col, level in layout.foods:
        cells[row, col] += ((None, level),)
    for agent, (row, col, level) in enumerate(layout.agents):
        cells[row, col] += ((agent, level),)
    frame = np.full((PITCH * rows + 1, PITCH * cols + 1, 3), 255, np.uint8)
    frame[::PITCH] = frame[:, ::PITCH] = 0
    highlighted = None if selected is None else layout.agents[selected][:2]
    for (row, col), sprites in cells.items():
        inside = frame[row * PITCH + 1 :, col * PITCH + 1 :][:CELL, :CELL]
        inside[...] = _cell(sprites, SELECTED if (row, col) == highlighted else WHITE)
    return frame


@lru_cache(maxsize=4096)
def _cell(sprites: tuple[Sprite, ...], ground: Colour) -> NDArray[np.uint8]:
    # Before v4 agents can share a cell. They then shrink, and line up along its diagonal.
    size = CELL if len(sprites) == 1 else 2 * CELL // 3
    cell = Image.new("RGB", (CELL, CELL), ground)
    for place, (agent, level) in enumerate(sprites):
        shift = (CELL - size) * place // max(1, len(sprites) - 1)
        sprite = _sprite(agent, level, size)
        cell.paste(sprite, (CELL - size - shift, shift), sprite)
    return np.array(cell)


def agent_colour(agent: int) -> Colour:
    """Step round the hues by the golden ratio, leaving out the reds of the food."""
    hue = 0.08 + 0.8 * ((0.64 + 0.381966 * agent) % 1)
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.72, 0.86))
    return red, green, blue


class _Pen:
    """Draws in the coordinates of a cell, 0 to 50."""

    def __init__(self) -> None:
        self.image = Image.new("RGBA", (CELL * ZOOM, CELL * ZOOM), (*WHITE, 0))
        self.draw = ImageDraw.Draw(self.image)

    def oval(self, colour: Colour, *box: float) -> None:
        self.draw.ellipse([ZOOM * edge for edge in box], colour)

    def slab(self, colour: Colour, radius: float, *box: float) -> None:
        self.draw.rounded_rectangle([ZOOM * edge for edge in box], ZOOM * radius, colour)

    def badge(self, level: int) -> None:
        width = max(19, 7 * len(str(level)) + 7)
        self.slab(WHITE, 10, 48 - width - 1.2, 27.8, 49.2, 49.2)
        self.slab(INK, 9, 48 - width, 29, 48, 48)
        font = ImageFont.load_default(ZOOM * (14 if level < 10 else 12))
        centre = (ZOOM * (48 - width / 2), ZOOM * 38.5)
        self.draw.text(centre, str(level), WHITE, font, anchor="mm", stroke_width=1)


@lru_cache(maxsize=4096)  # agents that share a cell make ever new cells of the same sprites
def _sprite(agent: int | None, level: int, size: int) -> Image.Image:
    pen = _Pen()
    if agent is None:  # an apple
        pen.slab(STEM, 1.2, 22, 5, 24.6, 16)
        pen.oval(LEAF, 24.5, 4, 36, 10.5)
        pen.oval(FRUIT, 6, 12, 29, 44)
        pen.oval(FRUIT, 17, 12, 40, 44)
        pen.oval(SHINE, 10.5, 18, 15.5, 27)
    else:  # a robot
        colour = agent_colour(agent)
        pen.slab(INK, 1, 22, 6, 24, 13)
        pen.oval(colour, 20, 2, 26, 8)
        pen.slab(INK, 2, 11, 38, 19, 46)
        pen.slab(INK, 2, 27, 38, 35, 46)
        pen.slab(colour, 9, 6, 11, 40, 42)
        pen.slab(WHITE, 6, 10.5, 16, 35.5, 29)
        pen.oval(INK, 15, 19.5, 20, 25.5)
        pen.oval(INK, 26, 19.5, 31, 25.5)
    pen.badge(level)
    return pen.image.resize((size, size), Image.Resampling.LANCZOS)
