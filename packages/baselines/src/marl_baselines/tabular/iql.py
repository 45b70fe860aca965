"""Independent Q-learning (Tan 1993; equation 3.4 of Christianos 2019).

Q(s, a) moves towards r + gamma max Q(s'). The other agents count as part of the environment.
"""

from dataclasses import dataclass

from marl_baselines.config.tabular import QConfig
from marl_baselines.jit import kernel
from marl_baselines.tabular.seats import Learn, Seats
from marl_baselines.tabular.steps import QTable, Records, Shared, be_greedy, target, update


@dataclass(frozen=True, kw_only=True)
class TabularIqlConfig(QConfig):
    """Independent Q-learning (Tan 1993): each agent has a table over its own actions."""

    algorithm = "tabular-iql"


@kernel
def learn(steps: Records, options: Records, shared: Shared, table: QTable) -> None:
    for step in steps:
        own = options[step.run]
        update(table, 0, target(step.reward, shared.value, step, own), step, own)
        be_greedy(shared, step.state, table.q[step.state, :, 0])


def start(seats: Seats) -> Learn:
    return seats.bind(learn, seats.q_table())
