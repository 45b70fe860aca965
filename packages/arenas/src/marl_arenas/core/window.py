"""A pyglet window that shows frames, at a pace that the eye can follow."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps


class Viewer:
    def __init__(self, caption: str, fps: float) -> None:
        self.caption, self.period = caption, 1 / fps
        self.window: Any = None
        self._due = 0.0

    def show(self, frame: NDArray[np.uint8]) -> bool:
        """Draw a frame as large as fits. Return False once the user has closed the window."""
        import pyglet

        if self.window is None:
            try:
                size = frame.shape[1], frame.shape[0]
                self.window = pyglet.window.Window(*size, self.caption, resizable=True, vsync=False)
            except Exception as error:  # its kind depends on the platform
                raise RuntimeError(f"cannot open a window ({error}); use rgb_array") from None
        time.sleep(max(0.0, self._due - time.monotonic()))
        self._due = time.monotonic() + self.period
        self.window.switch_to()
        self.window.dispatch_events()
        if self.window.has_exit:
            self.window.set_visible(False)
            return False
        width, height = self.window.get_framebuffer_size()
        fitted = ImageOps.pad(Image.fromarray(frame), (width, height), color="white")
        image = pyglet.image.ImageData(width, height, "RGB", fitted.tobytes(), pitch=-3 * width)
        self.window.clear()
        image.blit(0, 0, width=self.window.width, height=self.window.height)
        self.window.flip()
        return True

    def close(self) -> None:
        if self.window is not None:
            self.window.close()
