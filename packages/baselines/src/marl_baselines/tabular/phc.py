"""Policy hill-climbing, and WoLF-PHC: win or learn fast (Bowling and Veloso 2002).

The agent learns Q(s, a) as Q-learning does, and moves its strategy towards the greedy action.
With WoLF the step is larger while the strategy does worse than its own average would.
"""

from dataclasses import dataclass

from marl_baselines.config.base import Count, Fraction, PerRun, Positive, Rate
from marl_baselines.config.tabular import ClimbingConfig, QConfig
from marl_baselines.jit import kernel
from marl_baselines.tabular.seats import Learn, Seats, check_start
from marl_baselines.tabular.steps import Floats, QTable, Records, Shared, target, update

check = check_start


@dataclass(frozen=True, kw_only=True)
class PhcConfig(ClimbingConfig, QConfig):
    """Policy hill-climbing (Bowling and Veloso 2002): Q-learning with a mixed strategy."""

    algorithm = "phc"

    steps: Count = 300_000
    epsilon_start: PerRun[Fraction] = 0.05
    alpha_slowing: PerRun[Fraction] = 1e-5
    delta: PerRun[Rate] = 5e-5
    delta_slowing: PerRun[Fraction] = 5e-5
    """The step is divided by 1 + this * steps."""


@dataclass(frozen=True, kw_only=True)
class WolfPhcConfig(PhcConfig):
    """WoLF-PHC (Bowling and Veloso 2002): hill-climbing that learns fast while losing."""

    algorithm = "wolf-phc"

    losing_rate: PerRun[Positive] = 2.0


@kernel
def learn(steps: Records, options: Records, shared: Shared, table: QTable, average: Floats) -> None:
    for step in steps:
        own, s = options[step.run], step.state
        update(table, 0, target(step.reward, shared.value, step, own), step, own)
        q, strategy, legal = table.q[s, :, 0], shared.strategy[s], shared.legal[s]

        visits, others, lead, greedy = 0, -1, 0.0, step.action
        for a in range(len(q)):
            visits, others = visits + table.visits[s, a, 0], others + legal[a]
        first = int(step.signal * len(q))  # of equal actions, a random one comes first
        for turn in range(len(q)):
            a = (first - 1 - turn) % len(q)
            average[s, a] += (strategy[a] - average[s, a]) / visits
            lead += (strategy[a] - average[s, a]) * q[a]
            greedy = a if legal[a] and q[a] >= q[greedy] else greedy
        shared.value[s] = q[greedy]

        delta = own.delta / (1 + own.delta_slowing * step.time)
        delta *= 1.0 if lead > 0 else own.losing_rate
        for a in range(len(q)):
            if a != greedy and legal[a]:
                moved = min(strategy[a], delta / others)
                strategy[a] -= moved
                strategy[greedy] += moved


def start(seats: Seats) -> Learn:
    seats.start_as_given()
    return seats.bind(learn, seats.q_table(), seats.table("average", seats.shared.legal.shape[1]))
