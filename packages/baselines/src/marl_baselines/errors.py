"""Errors that `marl` reports in one message, without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from traceback import FrameSummary, extract_tb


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
    frames = extract_tb(error.__traceback__)
    text = str(error) or "".join(str(frame.line) for frame in frames[-1:])  # as for a bare `assert`
    return f"{type(error).__name__}: {text:.1000}{place_in(frames)}"


def place_in(frames: Sequence[FrameSummary]) -> str:
    """Name the innermost line that is neither torch's nor ours, or else the innermost."""
    theirs = [x for x in frames if not {"torch", "marl_baselines"} & {*Path(x.filename).parts}]
    return "".join(f" ({x.filename}, line {x.lineno})" for x in (theirs or frames)[-1:])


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
