"""Looks at a board besides the agents' observations: valid actions, and the global state."""

import numpy as np
from numpy.typing import NDArray

from lbforaging.kernels import play
from lbforaging.kernels.board import ACTIONS, Board, Rules
from lbforaging.kernels.jit import flat, flat_fields
from lbforaging.kernels.observe import SLOT


def action_masks(rules: Rules, boards: Board) -> NDArray[np.int8]:
    """Return [N, 6] for one board or [E, N, 6] for a batch: 1 where an action is valid."""
    masks = np.empty((*boards.rows.shape, ACTIONS), np.int8)  # `Discrete.sample` takes only int8
    play.mask_batch(rules, flat_fields(boards), flat(masks))
    return masks


def seen_by(rules: Rules, board: Board, observer: int) -> NDArray[np.float32]:
    """Return [F + N, 3]: the foods that an agent sees, then agent i in slot i if it is seen."""
    slots = np.empty((rules.food_slots + rules.agents, SLOT), np.float32)
    play.observe_as(_in_order(rules), flat_fields(board), observer, flat(slots))
    return slots


def global_state(rules: Rules, board: Board) -> NDArray[np.float32]:
    return seen_by(rules._replace(sight=max(rules.rows, rules.cols)), board, 0).ravel()


def global_states(rules: Rules, boards: Board) -> NDArray[np.float32]:
    """Return the `global_state` of each board of a batch."""
    states = np.empty((len(boards.rows), SLOT * (rules.food_slots + rules.agents)), np.float32)
    whole = _in_order(rules)._replace(sight=max(rules.rows, rules.cols))
    play.observe_first(whole, flat_fields(boards), len(states), flat(states))
    return states


def _in_order(rules: Rules) -> Rules:
    return rules._replace(observe_agent_levels=True, observer_first=False)
