"""Minimax-Q (Littman 1994). On one's own rewards in any game, it is Foe-Q (Littman 2001).

Q(s, a, b) moves towards r + gamma V(s'), where V is the value of the zero-sum game Q(s).
"""

from dataclasses import dataclass

import numpy as np

from marl_baselines.config.base import Count, Fraction, PerRun, Rate
from marl_baselines.config.tabular import QConfig
from marl_baselines.games.simplex import maximin
from marl_baselines.jit import compiled
from marl_baselines.tabular.friend_q import FriendQConfig
from marl_baselines.tabular.seats import Learn, Seats
from marl_baselines.tabular.steps import QTable, Records, Shared, target, update


@dataclass(frozen=True, kw_only=True)
class MinimaxQConfig(QConfig):
    """Minimax-Q (Littman 1994): joint Q-values, played as a zero-sum game in each state."""

    algorithm, joint = "minimax-q", True

    steps: Count = 1_000_000
    eval_interval: Count = 100_000
    epsilon_start: PerRun[Fraction] = 0.2
    initial_q: PerRun[float] = 1.0
    alpha: PerRun[Rate] = 1.0
    alpha_decay: PerRun[Rate] = 0.9999954


@dataclass(frozen=True, kw_only=True)
class FoeQConfig(FriendQConfig):
    """Foe-Q (Littman 2001): Minimax-Q on one's own rewards, whatever the other's are."""

    algorithm = "foe-q"


@compiled
def learn(steps: Records, options: Records, shared: Shared, table: QTable) -> None:
    unused = np.empty(table.q.shape[2])
    for step in steps:
        own, s = options[step.run], step.state
        update(table, step.other_action, target(step.reward, shared.value, step, own), step, own)
        rows, columns = shared.legal[s], shared.legal[step.other_state]
        shared.value[s] = maximin(table.q[s], rows, columns, shared.strategy[s], unused)


def start(seats: Seats) -> Learn:
    return seats.bind(learn, seats.q_table())
