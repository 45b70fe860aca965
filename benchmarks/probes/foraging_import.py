"""What `import lbforaging` adds to Gymnasium's import."""

import time

import gymnasium  # noqa: F401
from timing import answer

start = time.perf_counter()
import lbforaging  # noqa: E402, F401

answer(seconds=time.perf_counter() - start)
