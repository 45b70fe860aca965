"""Errors that `marl` reports in one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from traceback import extract_tb


class UserError(ValueError):
    """A mistake in what was asked for. `marl` prints it without a traceback and exits with 2."""


class EnvError(UserError):
    """An environment has raised an error, or has given what no learner can use."""


class Stopped(KeyboardInterrupt):
    """Training was told to stop, and has saved all that it needs to go on."""


def cause_of(error: Exception) -> str:
    """Describe an error from other people's code in one line, with the place that raised it."""
    if isinstance(error, UserError):
        return str(error)
    frames = extract_tb(error.__traceback__)[-1:]
    text = str(error) or "".join(str(frame.line) for frame in frames)  # as for a bare `assert`
    place = "".join(f" ({frame.filename}, line {frame.lineno})" for frame in frames)
    return f"{type(error).__name__}: {text:.1000}{place}"


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        command = f"pip install './packages/baselines[{extra}]'"
        raise UserError(f"this needs {module}; in the repository, run {command}")


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Return the error for a name that is not among the known ones."""
    names = list(known)
    if nearest := get_close_matches(name, names, n=1):
        return UserError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    return UserError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
