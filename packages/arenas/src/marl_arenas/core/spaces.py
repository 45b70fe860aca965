"""A game's spaces, for each agent and for batches."""

from copy import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from marl_arenas.core.game import Game


def repeated(space: spaces.Box, *counts: int) -> spaces.Box:
    """Add leading axes. The bounds are views: those of a million agents would take gigabytes."""
    larger, shape = copy(space), (*counts, *space.shape)
    vars(larger).update(_shape=shape, _np_random=None)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(larger, name, np.broadcast_to(getattr(space, name), shape))
    return larger


def shortened(space: Any, size: int | None) -> Any:
    """Return a flat Box without its padding: its first `size` entries. None keeps any space."""
    if size is None:
        return space
    return spaces.Box(space.low[:size], space.high[:size], dtype=space.dtype)


def joint_actions(game: Game, *counts: int) -> spaces.Space[Any]:
    if isinstance(game.actions, spaces.Box):
        return repeated(game.actions, *counts, game.agents)
    return spaces.MultiDiscrete(np.broadcast_to(game.actions, (*counts, game.agents)))


def own_actions(game: Game, agent: int) -> spaces.Space[Any]:
    if isinstance(game.actions, spaces.Box):
        return repeated(game.actions)
    return spaces.Discrete(game.actions if isinstance(game.actions, int) else game.actions[agent])
