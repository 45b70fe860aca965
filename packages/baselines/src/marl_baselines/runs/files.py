"""Writing a file so that it is never seen half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from marl_baselines.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden draft to write, which then replaces `path` in one step, or not at all."""
    draft = path.with_name(f".draft-{path.name}")
    try:
        mode = _mode_of_new_file(draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if draft.stat().st_mode != mode:  # safetensors makes its files private
            draft.chmod(mode)
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot write {path}: {cause}. What was saved before is whole") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _mode_of_new_file(path: Path) -> int:
    """Find the mode by trial, since reading the umask means setting it, for every thread."""
    path.unlink(missing_ok=True)
    path.touch()
    mode = path.stat().st_mode
    path.unlink()
    return mode
