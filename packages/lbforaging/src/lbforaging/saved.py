"""A board and its generator as plain data, which JSON can hold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.random import PCG64, BitGenerator

from lbforaging.checks import flag, whole
from lbforaging.game import MAX_STEPS, Game
from lbforaging.kernels.board import FOOD_TOTAL, STEP, Board
from lbforaging.layout import Layout, checked_pieces, lay_out, layout_of

FORMAT = 1


def saved_board(board: Board, generator: BitGenerator, ended: bool) -> dict[str, Any]:
    agents, foods = layout_of(board)
    return {
        "agents": [list(piece) for piece in agents],
        "foods": [list(piece) for piece in foods],
        "step": int(board.counts[STEP]),
        "food_total": int(board.counts[FOOD_TOTAL]),
        "ended": ended,
        "generator": generator.state,
    }


def header(game: Game) -> dict[str, Any]:
    """Return what marks a saved state as one of this game."""
    rules = game.rules
    shape = {"field_size": [rules.rows, rules.cols], "max_num_food": rules.food_slots}
    return {"format": FORMAT, "rules": game.version, **shape}


def check_header(game: Game, state: Mapping[str, Any], *keys: str) -> None:
    """Refuse a state that is of another game, or that lacks one of `keys`."""
    for key in (*header(game), *keys):
        if not isinstance(state, Mapping) or key not in state:
            raise ValueError(f"this is no result of get_state(): it lacks {key!r}")
    for key, ours in header(game).items():
        if state[key] != ours:
            raise ValueError(f"the state has {key}={state[key]!r}, but this env has {ours!r}")


class Restored(NamedTuple):
    """A saved board that has been checked, so that putting it in place cannot fail."""

    layout: Layout
    step: int
    food_total: int
    ended: bool
    generator: PCG64

    def apply(self, board: Board) -> None:
        lay_out(board, self.layout)
        board.counts[STEP], board.counts[FOOD_TOTAL] = self.step, self.food_total


def restored_board(game: Game, saved: Mapping[str, Any]) -> Restored:
    try:
        agents, foods = (
            checked_pieces(game, kind, saved[f"{kind}s"]) for kind in ("agent", "food")
        )
        generator = PCG64(0)
        generator.state = saved["generator"]
        return Restored(
            Layout(agents, foods),
            whole("step", saved["step"], 0, MAX_STEPS),
            whole("food_total", saved["food_total"], min(1, len(foods)), MAX_STEPS),
            flag("ended", saved["ended"]),
            generator,
        )
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"this is no result of get_state(): {error!r}") from None
