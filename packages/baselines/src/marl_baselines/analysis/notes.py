"""Saying what a table, a picture or an export leaves out."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ReportWarning(UserWarning):
    """A remark on a result, with the names of the methods, folders or runs that it is about."""

    def __init__(self, remark: str, names: Iterable[str] = ()) -> None:
        self.remark, self.names = remark, list(dict.fromkeys(names))
        super().__init__(remark, self.names)

    def __str__(self) -> str:
        return self.shortened(len(self.names))

    def shortened(self, most: int) -> str:
        """Return the remark with at most so many names."""
        more = f"; and {len(self.names) - most:,} more" * (len(self.names) > most)
        return f"{self.remark}: {'; '.join(self.names[:most])}{more}"


_collected: ContextVar[list[ReportWarning] | None] = ContextVar("collected", default=None)


def note(remark: str, names: Iterable[str]) -> None:
    """Make a remark if there is anything to name. It is a warning, unless it is collected."""
    warning, collected = ReportWarning(remark, names), _collected.get()
    if not warning.names:
        return
    if collected is None:
        warnings.warn(warning, stacklevel=2)
    elif all(warning.args != earlier.args for earlier in collected):
        collected.append(warning)


@contextmanager
def collecting(*, pass_on: bool = False) -> Iterator[list[ReportWarning]]:
    """Gather the remarks made in the block, whatever the user's warning filters are."""
    notes: list[ReportWarning] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
        for warning in notes if pass_on else ():
            note(warning.remark, warning.names)
