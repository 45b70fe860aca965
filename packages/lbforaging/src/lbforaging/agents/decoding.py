"""Reading a plain observation back into what a scripted agent is shown."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lbforaging import views
from lbforaging.foraging.player import Action, Observation, PlayerObservation
from lbforaging.game import Game
from lbforaging.kernels.board import COUNTS, Board
from lbforaging.kernels.observe import AGENT_LAYER, FOOD_LAYER, SLOT
from lbforaging.layout import Layout, Piece, lay_out

Seen = tuple[tuple[int, int], Layout]  # a window's size, and its pieces with the observer first


def decode(game: Game, observer: int, obs: ArrayLike) -> Observation:
    """What is not observed comes back empty: rewards, histories, the step, hidden levels."""
    values = np.asarray(obs).astype(int)
    if values.shape != game.obs_shape:
        raise ValueError(f"expected an observation of shape {game.obs_shape}, got {values.shape}")
    rules = game.rules
    size, layout = (
        _from_grid(values) if rules.grid_observation else _from_vector(game, observer, values)
    )
    field = np.zeros(size, np.int32)
    for row, col, level in layout.foods:
        field[row, col] = level
    players = [
        PlayerObservation((row, col), level * rules.observe_agent_levels, [], None, index == 0)
        for index, (row, col, level) in enumerate(layout.agents)
    ]
    # The window is a small board of its own, on which the rules say what is valid.
    sizes = [COUNTS, 1, 1, 1] + [len(layout.foods)] * 3
    board = Board(*(np.zeros(size, np.int32) for size in sizes))
    lay_out(board, Layout(layout.agents[:1], layout.foods))
    window = rules._replace(rows=size[0], cols=size[1], agents=1, food_slots=len(layout.foods))
    (mask,) = views.action_masks(window, board)
    valid = [action for action in Action if mask[action] or rules.sight == 0]
    return Observation(field, valid, players, game_over=False, sight=rules.sight, current_step=0)


def _from_vector(game: Game, observer: int, values: NDArray[np.int_]) -> Seen:
    rules = game.rules
    foods, agents = np.split(values, [SLOT * rules.food_slots])
    slots = [
        (row, col, sum(level)) for row, col, *level in agents.reshape(rules.agents, -1).tolist()
    ]
    slots.insert(0, slots.pop(0 if rules.observer_first else observer))
    layout = Layout(
        [slot for slot in slots if slot[0] >= 0],
        [(row, col, level) for row, col, level in foods.reshape(-1, SLOT).tolist() if row >= 0],
    )
    # With partial sight the vector hides where the board ends below and to the right.
    row, col, _ = slots[0]
    return (min(rules.rows, row + rules.sight + 1), min(rules.cols, col + rules.sight + 1)), layout


def _from_grid(grid: NDArray[np.int_]) -> Seen:
    on_board = np.argwhere(grid.any(axis=0))
    (top, left), (bottom, right) = on_board.min(0), on_board.max(0)
    window = grid[:, top : bottom + 1, left : right + 1]
    own = (grid.shape[1] // 2 - top, grid.shape[2] // 2 - left)

    def pieces(layer: int) -> list[Piece]:
        return [(r, c, int(window[layer, r, c])) for r, c in np.argwhere(window[layer]).tolist()]

    agents = sorted(pieces(AGENT_LAYER), key=lambda piece: piece[:2] != own)
    return (window.shape[1], window.shape[2]), Layout(agents, pieces(FOOD_LAYER))
