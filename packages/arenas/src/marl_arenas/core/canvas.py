"""Drawing with smooth edges, in the colours that all arenas share."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

INK, FAINT, PAPER, WALL = "#222222", "#d4d4d4", "#ffffff", "#5c5c5c"
BLUE, RED, GREEN, GOLD = "#1f6fb5", "#c8502a", "#3d9448", "#e2a917"
PALE_BLUE, PALE_RED, PALE_GREEN = "#d3e5f5", "#f6dbd1", "#dcefdc"
CAPTION = 30  # the height of the line above a picture
SMOOTHING = 2


def rgb(colour: str) -> Any:
    return np.array(ImageColor.getrgb(colour), np.uint8)


def tint(colour: str, strength: float) -> tuple[int, ...]:
    """Mix a colour with white: 1 gives the colour, and 0 white."""
    return tuple(round(255 - strength * (255 - x)) for x in ImageColor.getrgb(colour))


@cache
def _font(size: float) -> Any:
    font: Any = ImageFont.load_default(size * SMOOTHING)
    font.getmask2 = lru_cache(1_024)(font.getmask2)  # frames repeat their words
    return font


class Canvas:
    """Coordinates are (x, y) in units of `unit` pixels, from the top left below the caption."""

    def __init__(self, width: float, height: float, unit: float, caption: str) -> None:
        self.unit = unit * SMOOTHING
        size = round(width * unit) * SMOOTHING, (round(height * unit) + CAPTION) * SMOOTHING
        self.image = Image.new("RGB", size, PAPER)
        self.draw = ImageDraw.Draw(self.image)
        self.draw.text((8 * SMOOTHING, CAPTION * SMOOTHING / 2), caption, INK, _font(15), "lm")

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return x * self.unit, y * self.unit + CAPTION * SMOOTHING

    def box(
        self, x: float, y: float, width: float, height: float, fill: Any, edge: Any = None
    ) -> None:
        self.draw.rectangle(
            (self._at(x, y), self._at(x + width, y + height)), fill, edge, SMOOTHING
        )

    def disc(self, x: float, y: float, radius: float, fill: Any, edge: Any = None) -> None:
        corners = self._at(x - radius, y - radius), self._at(x + radius, y + radius)
        self.draw.ellipse(corners, fill, edge, SMOOTHING)

    def tile(self, x: float, y: float, side: float, fill: Any, edge: Any = None) -> None:
        """Draw a square with rounded corners around its centre."""
        corners = self._at(x - side / 2, y - side / 2), self._at(x + side / 2, y + side / 2)
        self.draw.rounded_rectangle(corners, side * self.unit / 6, fill, edge, SMOOTHING)

    def polygon(self, *points: tuple[float, float], fill: Any) -> None:
        self.draw.polygon([self._at(*point) for point in points], fill)

    def line(self, *points: tuple[float, float], fill: Any, width: int = 1) -> None:
        self.draw.line([self._at(*point) for point in points], fill, width * SMOOTHING)

    def write(self, x: float, y: float, words: object, fill: Any = INK, size: float = 14) -> None:
        self.draw.text(self._at(x, y), str(words), fill, _font(size), "mm")

    def paste(self, pixels: Any, width: float, height: float) -> None:
        """Stretch an RGB array over the area from the top left."""
        size = round(width * self.unit), round(height * self.unit)
        shrinks = size[0] < pixels.shape[1]
        how = Image.Resampling.BOX if shrinks else Image.Resampling.NEAREST
        self.image.paste(Image.fromarray(pixels).resize(size, how), (0, CAPTION * SMOOTHING))

    def finished(self) -> Image.Image:
        return self.image.reduce(SMOOTHING)
