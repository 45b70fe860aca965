"""A pyglet window that shows frames. Importing this module needs a display."""

import numpy as np
import pyglet
from numpy.typing import NDArray
from PIL import Image, ImageOps


class Window(pyglet.window.Window):  # type: ignore[misc]  # pyglet picks the class by platform
    """An ordinary pyglet window, so a script's handlers get its events."""

    def __init__(self, frame: NDArray[np.uint8], caption: str) -> None:
        self.frame = frame
        super().__init__(frame.shape[1], frame.shape[0], caption, resizable=True, vsync=False)

    def show(self, frame: NDArray[np.uint8]) -> bool:
        """Handle events, and draw a frame. Return False once the window has been closed."""
        self.frame = frame  # first, as a handler that steps the env shows a newer one
        if self.is_open:
            self.switch_to()
            self.dispatch_pending_events()  # apart, as pyglet would poll a window that these close
        if self.is_open:
            self.dispatch_events()
        if self.is_open:
            Window.on_draw(self)  # a script may have replaced the handler
            self.flip()
        return self.is_open

    @property
    def is_open(self) -> bool:
        return self.context is not None and not self.has_exit

    def on_draw(self) -> None:
        """Draw the latest frame as large as fits. `pyglet.app.run` calls this too."""
        width, height = self.get_framebuffer_size()
        fitted = ImageOps.pad(Image.fromarray(self.frame), (width, height), color="white")
        image = pyglet.image.ImageData(width, height, "RGB", fitted.tobytes(), pitch=-3 * width)
        self.clear()
        image.blit(0, 0, width=self.width, height=self.height)
