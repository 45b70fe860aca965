"""The joint-action learner (Claus and Boutilier 1998), which models its opponent by counting.

    Q(s, a, b) moves towards r + gamma max EV(s')      EV(s, a) = sum over b of Q(s, a, b) P(b | s)

It plays a softmax of EV, which cools with each visit to the state.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl_baselines.config.base import Fraction, PerRun, Positive, Rate
from marl_baselines.config.tabular import QConfig
from marl_baselines.jit import kernel
from marl_baselines.tabular.seats import Learn, Seats
from marl_baselines.tabular.steps import Floats, QTable, Records, Shared, target, update


@dataclass(frozen=True, kw_only=True)
class JalConfig(QConfig):
    """The joint-action learner (Claus and Boutilier 1998): it counts the other's actions."""

    algorithm, joint = "jal", True

    epsilon_start: PerRun[Fraction] = 0.0
    scoring: Literal["expected", "optimistic", "independent"] = "expected"
    """An action's score: its mean against the counts, its best case, or, as a control, a
    Q-value that ignores the other's action."""
    temperature: PerRun[Positive] = 16.0
    """Of the softmax over scores, at first."""
    temperature_decay: PerRun[Rate] = 0.99
    """A state's temperature is multiplied by this at each visit."""
    least_temperature: PerRun[Positive] = 0.01
    """Where it stops."""
    count_decay: PerRun[Rate] = 1.0
    """A state's counts are multiplied by this at each visit."""


@kernel
def learn(
    steps: Records,
    options: Records,
    shared: Shared,
    table: QTable,
    counts: Floats,  # [rows, B]
    temperature: Floats,
    optimistic: bool,
) -> None:
    watches = counts.shape[1] > 1
    for step in steps:
        own, s, seen = options[step.run], step.state, step.other_action * watches
        update(table, seen, target(step.reward, shared.value, step, own), step, own)
        for b in range(counts.shape[1]):
            counts[s, b] *= own.count_decay
        counts[s, seen] += 1

        scores = shared.strategy[s]
        for a in range(len(scores)):
            best, weighted, total = -np.inf, 0.0, 0.0
            for b in range(counts.shape[1]):
                if shared.legal[step.other_state, b] or not watches:
                    best, total = max(best, table.q[s, a, b]), total + counts[s, b]
                    weighted += table.q[s, a, b] * counts[s, b]
            scores[a] = (
                (best if optimistic else weighted / total) if shared.legal[s, a] else -np.inf
            )
        temperature[s] = max(temperature[s] * own.temperature_decay, own.least_temperature)
        shared.value[s] = softmax(scores, temperature[s])


@kernel
def softmax(scores: Floats, temperature: float) -> float:
    """Turn scores into chances, and return the best of them."""
    best, total = -np.inf, 0.0
    for score in scores:
        best = max(best, score)
    for a in range(len(scores)):
        scores[a] = np.exp((scores[a] - best) / temperature)
        total += scores[a]
    for a in range(len(scores)):
        scores[a] /= total
    return best


def start(seats: Seats) -> Learn:
    assert isinstance(seats.config, JalConfig)
    table = seats.q_table(joint=seats.config.scoring != "independent")
    counts = seats.table("counts", table.q.shape[2], start=1.0)
    temperature = seats.table("temperature", start=seats.option("temperature"))
    return seats.bind(learn, table, counts, temperature, seats.config.scoring == "optimistic")
