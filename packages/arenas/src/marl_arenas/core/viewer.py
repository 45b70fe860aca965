"""Shows frames in a window, at a pace that the eye can follow."""

import time

import numpy as np
from numpy.typing import NDArray


class Viewer:
    def __init__(self, frame: NDArray[np.uint8], caption: str, fps: float) -> None:
        try:
            from marl_arenas.core.window import Window

            self.window = Window(frame, caption)
        except Exception as error:  # its kind depends on the platform
            raise RuntimeError(f"cannot open a window ({error}); use rgb_array") from None
        self.period, self._due = 1 / fps, 0.0

    def show(self, frame: NDArray[np.uint8]) -> bool:
        """Draw a frame. Return False once the window has been closed."""
        if self.window.is_open:
            time.sleep(max(0.0, self._due - time.monotonic()))
            self._due = time.monotonic() + self.period
        if not (is_open := self.window.show(frame)):
            self.close()
        return is_open

    def close(self) -> None:
        self.window.close()
