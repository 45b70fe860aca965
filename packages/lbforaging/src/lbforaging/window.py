"""A pyglet window that shows frames. Importing this module needs a display."""

import numpy as np
import pyglet
from numpy.typing import NDArray
from PIL import Image, ImageOps

SCREEN_SHARE = 0.85


class Window:
    def __init__(self, height: int, width: int) -> None:
        self.native = pyglet.window.Window(
            caption="Level-based foraging", resizable=True, visible=False, vsync=False
        )
        screen = self.native.screen
        scale = min(1.0, SCREEN_SHARE * screen.height / height, SCREEN_SHARE * screen.width / width)
        self.native.set_size(max(1, round(scale * width)), max(1, round(scale * height)))
        self.native.set_visible(True)

    def show(self, frame: NDArray[np.uint8]) -> bool:
        """Draw a frame as large as fits. Return False once the user has closed the window."""
        self.native.switch_to()
        self.native.dispatch_events()
        if self.native.has_exit:
            return False
        width, height = self.native.get_framebuffer_size()
        fitted = ImageOps.pad(Image.fromarray(frame), (width, height), color="white")
        image = pyglet.image.ImageData(width, height, "RGB", fitted.tobytes(), pitch=-3 * width)
        self.native.clear()
        image.blit(0, 0, width=self.native.width, height=self.native.height)
        self.native.flip()
        return True

    def close(self) -> None:
        self.native.close()
