"""Infinitesimal gradient ascent (Singh et al. 2000), and WoLF-IGA (Bowling and Veloso 2002).

In a known 2x2 game, each agent sees the other's strategy and climbs its own expected payoff. With
WoLF it climbs faster while its equilibrium strategy would do at least as well.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from marl_baselines.config.base import Count, PerRun, Positive
from marl_baselines.config.tabular import ClimbingConfig
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError
from marl_baselines.games.stage import equilibria
from marl_baselines.jit import kernel
from marl_baselines.seeding import derive
from marl_baselines.tabular.seats import Learn, Seats, check_start
from marl_baselines.tabular.steps import Floats, Records, Shared


@dataclass(frozen=True, kw_only=True)
class IgaConfig(ClimbingConfig):
    """Infinitesimal gradient ascent (Singh et al. 2000), for known 2x2 games."""

    algorithm, joint = "iga", True

    steps: Count = 10_000
    eval_interval: Count = 200


@dataclass(frozen=True, kw_only=True)
class WolfIgaConfig(IgaConfig):
    """WoLF-IGA (Bowling and Veloso 2002): gradient ascent that learns fast while losing."""

    algorithm = "wolf-iga"

    losing_rate: PerRun[Positive] = 4.0


@kernel
def learn(
    steps: Records, options: Records, shared: Shared, payoffs: Floats, settled: Floats
) -> None:
    for step in steps:
        own, mine = options[step.run], payoffs[step.seat]  # [own action, other's action]
        p, q = shared.strategy[step.state, 0], step.other_chance
        gradient = q * (mine[0, 0] - mine[1, 0]) + (1 - q) * (mine[0, 1] - mine[1, 1])
        winning = (p - settled[step.seat]) * gradient > 0
        p = min(1.0, max(0.0, p + own.delta * (1.0 if winning else own.losing_rate) * gradient))
        shared.strategy[step.state, 0], shared.strategy[step.state, 1] = p, 1 - p


def payoffs_of(task: Task) -> Floats:
    with closing(task.single().env) as env:
        return np.array(getattr(env.unwrapped, "payoffs", ()), float)


def check(config: ClimbingConfig, task: Task, layout: Layout) -> None:
    name, payoffs = config.algorithm, payoffs_of(task)
    if not payoffs.size:
        raise UserError(
            f"{name} must know the payoffs, which {task.name} does not tell; try wolf-phc"
        )
    if payoffs.shape != (2, 2, 2):
        raise UserError(
            f"{name} is defined for two actions a side, and {task.name} has {layout.actions}; "
            "try wolf-phc"
        )
    if layout.numbering is None or layout.numbering.states - layout.masked > 1:
        raise UserError(f"{name} plays games of one state; set the environment's memory to 0")
    if config.envs > 1:
        raise UserError(f"{name} learns from no samples, so envs must be 1, got {config.envs}")
    check_start(config, task, layout)


def start(seats: Seats) -> Learn:
    own = seats.own_rows(seats.shared.strategy)  # [R, seats, 1, 2]
    drawn = np.array([derive(seed, "first strategy", 2) for seed in seats.seeds]) / 2**63
    own[:, :, 0] = np.stack([drawn, 1 - drawn], axis=-1)[:, seats.seats]
    seats.start_as_given()
    first, second = payoffs_of(seats.task)
    x, y = equilibria(first, second)[-1]  # the mixed one, if there is one
    return seats.bind(learn, np.array([first, second.T]), np.array([x[0], y[0]]))
