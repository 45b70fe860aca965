"""Minimax-Q (Littman 1994). On one's own rewards in any game, it is Foe-Q (Littman 2001).

Q(s, a, b) moves towards r + gamma V(s'), where V is the value of the zero-sum game Q(s).
"""

import numpy as np

from marl_baselines.games.simplex import maximin
from marl_baselines.jit import compiled
from marl_baselines.learners.tabular.seats import Learn, Seats
from marl_baselines.learners.tabular.steps import QTable, Records, Shared, target, update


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
