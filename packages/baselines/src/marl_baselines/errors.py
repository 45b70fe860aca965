"""The error for mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in what was asked for. `marl` prints it without a traceback and exits with 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Return the error for a name that is not among the known ones."""
    names = list(known)
    if nearest := get_close_matches(name, names, n=1):
        return UserError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    return UserError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
