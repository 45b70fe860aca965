"""The viewer of an environment: frames, and a window once one is asked for."""

import time
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lbforaging.frames import draw_frame
from lbforaging.layout import layout_of

if TYPE_CHECKING:
    from lbforaging.single import SingleEnv
    from lbforaging.window import Window


class Viewer:
    def __init__(self, world_size: tuple[int, int]) -> None:
        self.rows, self.cols = world_size
        self.selected: int | None = None  # an agent to highlight
        self.window: Window | None = None
        self.isopen = True  # until the user closes the window, which then stays closed
        self._next_frame = 0.0

    def render(self, env: "SingleEnv", return_rgb_array: bool = False) -> NDArray[np.uint8] | bool:
        """Return a frame; or show it, and return whether the window is still open."""
        frame = draw_frame(self.rows, self.cols, layout_of(env.board), self.selected)
        if return_rgb_array:
            return frame
        if self.isopen:
            self.window = self.window or _open_window(frame)
            if not self.window.show(frame):
                self.close()
        return self.isopen

    def wait_for_frame(self, fps: float) -> None:
        """Keep to a pace that a person can follow, as long as somebody is watching."""
        if self.isopen:
            time.sleep(max(0.0, self._next_frame - time.monotonic()))
            self._next_frame = time.monotonic() + 1 / fps

    def close(self) -> None:
        if self.window is not None:
            self.window.close()
        self.isopen = False


def _open_window(frame: NDArray[np.uint8]) -> "Window":
    try:
        from lbforaging.window import Window

        return Window(frame)
    except Exception as error:  # pyglet has a class for each platform's lack of a display
        raise RuntimeError(
            f"cannot open a window ({error}); render_mode 'rgb_array' and 'ansi' need no display"
        ) from error
