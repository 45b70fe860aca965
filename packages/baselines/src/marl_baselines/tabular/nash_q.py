"""Nash-Q (Hu and Wellman 2003). An agent learns its own Q(s, a, b) and the other's.

Each moves towards that player's r + gamma V(s'), where V is its payoff in an equilibrium of the
game of both tables. That is a random pure one, or if there is none, the first mixed one.
"""

from dataclasses import dataclass

import numpy as np

from marl_baselines.config.base import Fraction, PerRun, Rate
from marl_baselines.config.tabular import QConfig, TabularConfig
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.games.stage import check_enumerable
from marl_baselines.games.supports import enumerate_supports
from marl_baselines.jit import compiled, kernel
from marl_baselines.tabular.seats import Learn, Seats
from marl_baselines.tabular.steps import (
    Flags,
    Floats,
    QTable,
    Records,
    Shared,
    agreed,
    play_only,
    target,
    update,
)


@dataclass(frozen=True, kw_only=True)
class NashQConfig(QConfig):
    """Nash-Q (Hu and Wellman 2003): both players' joint Q-values, played at an equilibrium."""

    algorithm, joint = "nash-q", True

    epsilon_start: PerRun[Fraction] = 1.0
    gamma: PerRun[Fraction] = 0.99
    alpha: PerRun[Rate] = 1.0
    alpha_power: PerRun[Fraction] = 1.0


@compiled
def learn(
    steps: Records,
    options: Records,
    shared: Shared,
    mine: QTable,
    theirs: QTable,
    their_value: Floats,
) -> None:
    pure = np.empty(mine.q.shape[1:], np.bool_)
    for step in steps:
        own, s, b = options[step.run], step.state, step.other_action
        update(mine, b, target(step.reward, shared.value, step, own), step, own)
        update(theirs, b, target(step.other_reward, their_value, step, own), step, own)
        first, second = mine.q[s], theirs.q[s]
        rows, columns = shared.legal[s], shared.legal[step.other_state]
        if mark_pure_equilibria(first, second, rows, columns, pure):
            a, b = agreed(pure, step)
            play_only(shared, s, a)
            shared.value[s], their_value[s] = first[a, b], second[a, b]
            continue
        if step.seat == 0:  # both agents list equilibria in the same order
            found = enumerate_supports(first, second, rows, columns, 1)
        else:
            found = enumerate_supports(second.T.copy(), first.T.copy(), columns, rows, 1)
            found = [(x, y) for y, x in found]
        for x, y in found:
            shared.value[s] = their_value[s] = 0
            for a, b in np.ndindex(pure.shape):
                shared.strategy[s, a] = x[a]
                shared.value[s] += x[a] * y[b] * first[a, b]
                their_value[s] += x[a] * y[b] * second[a, b]


@kernel
def mark_pure_equilibria(
    first: Floats, second: Floats, rows: Flags, columns: Flags, pure: Flags
) -> bool:
    some = False
    for a, b in np.ndindex(pure.shape):
        stays = bool(rows[a] and columns[b])
        for other in range(len(rows)):
            stays &= not (rows[other] and first[other, b] > first[a, b])
            stays &= not (columns[other] and second[a, other] > second[a, b])
        pure[a, b], some = stays, some or stays
    return some


def check(config: TabularConfig, task: Task, layout: Layout) -> None:
    check_enumerable(layout.actions, layout.actions)


def start(seats: Seats) -> Learn:
    their_value = seats.table("their value", start=seats.option("initial_q"))
    return seats.bind(learn, seats.q_table(), seats.q_table("their q"), their_value)
