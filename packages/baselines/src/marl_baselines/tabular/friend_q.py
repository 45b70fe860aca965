"""Friend-Q (Littman 2001): Q-learning over joint actions, as if the other will always help.

Q(s, a, b) moves towards r + gamma max Q(s'). The agent plays its half of the best joint action.
"""

from dataclasses import dataclass

import numpy as np

from marl_baselines.config.base import Fraction, PerRun
from marl_baselines.jit import kernel
from marl_baselines.tabular.nash_q import NashQConfig
from marl_baselines.tabular.seats import Learn, Seats
from marl_baselines.tabular.steps import (
    Flags,
    QTable,
    Records,
    Shared,
    agreed,
    play_only,
    target,
    update,
)


@dataclass(frozen=True, kw_only=True)
class FriendQConfig(NashQConfig):
    """Friend-Q (Littman 2001): joint Q-values, played as if the other will help."""

    algorithm = "friend-q"

    alpha_power: PerRun[Fraction] = 0.6


@kernel
def learn(steps: Records, options: Records, shared: Shared, table: QTable, best: Flags) -> None:
    for step in steps:
        own, s = options[step.run], step.state
        update(table, step.other_action, target(step.reward, shared.value, step, own), step, own)
        shared.value[s] = -np.inf
        for a, b in np.ndindex(best.shape):
            best[a, b] = shared.legal[s, a] and shared.legal[step.other_state, b]
            if best[a, b]:
                shared.value[s] = max(shared.value[s], table.q[s, a, b])
        for a, b in np.ndindex(best.shape):
            best[a, b] &= table.q[s, a, b] == shared.value[s]
        play_only(shared, s, agreed(best, step)[0])


def start(seats: Seats) -> Learn:
    table = seats.q_table()
    return seats.bind(learn, table, np.zeros(table.q.shape[1:], np.bool_))
