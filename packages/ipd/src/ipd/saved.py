"""Matches as plain data, which JSON can hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ipd.game import MAX_ROUNDS, Game
from ipd.rules import Match
from ipd.seeding import WORD

FORMAT = 1
TYPES = Match(np.uint64, np.uint64, np.int64, np.int64, np.int64, np.float64, np.float64)


def _header(game: Game) -> dict[str, Any]:
    return {"format": FORMAT, "game": game.preset, "actions": list(game.actions)}


def saved(game: Game, match: Match, ended: Any) -> dict[str, Any]:
    """Each field becomes a list with an entry per slot."""
    fields = {**match._asdict(), "ended": ended}
    return _header(game) | {name: np.ravel(field).tolist() for name, field in fields.items()}


def restored(game: Game, state: Mapping[str, Any], slots: int) -> tuple[Match, Any]:
    """Return the arrays of a checked state, and which of its slots have ended."""
    span = game.base**game.kept
    highest: Sequence[float] = Match(WORD, MAX_ROUNDS, span, span, 1, np.inf, np.inf)
    try:
        for name, ours in _header(game).items():
            if state[name] != ours:
                raise ValueError(f"it has {name}={state[name]!r}, but this env {ours!r}")
        fields = [np.array(state[name], kind) for name, kind in TYPES._asdict().items()]
        ended = np.array(state["ended"], np.bool_)
        for name, field, most in zip(
            (*Match._fields, "ended"), (*fields, ended), (*highest, 1), strict=True
        ):
            if field.shape != (slots,):
                raise ValueError(f"it has {field.size} values of {name}, but this env {slots}")
            if most < np.inf and not 0 <= int(field.min()) <= int(field.max()) <= most:
                raise ValueError(f"its {name} is out of range")
    except (LookupError, TypeError, OverflowError, ValueError) as error:
        raise ValueError(f"this is no result of this game's get_state(): {error}") from None
    return Match(*fields), ended
