"""Longer random play, for the questions that a trial leaves open: do episodes end, and who wins."""

import time
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.episodes import LONGEST_EPISODE, endless
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.roles import Numbers, numbered, role_of
from marl_baselines.envs.task import Task
from marl_baselines.envs.trial import STEPS, random_play
from marl_baselines.errors import EnvError

SECONDS = 5.0  # after which a question stays open
RIVALRY_STEPS, LEAST_EPISODES = 5_000, 20
ENOUGH = 100  # episodes and rewarded steps, after which more would change no answer
# Correlations between one side's rewards and the others', below which they are rivals. Sides with
# different names, such as `adversary_0` and `agent_0`, need less evidence than single agents.
OPPOSED, OPPOSED_BY_NAME = -0.9, -0.3


class Rivalry(NamedTuple):
    reason: str
    certain: bool  # the sum of the rewards cannot be what anyone wants
    teams: Numbers = ()  # if their names or their number show who is against whom


def episode_length(task: Task, layout: Layout, limit: int | None) -> int:
    """Return the longest of a few episodes, or as much of one as there was time for.

    With no `limit`, refuse an environment on which an evaluation would give up only after minutes.
    """
    deadline, longest, length = time.monotonic() + SECONDS, 1, 0
    with closing(task.one()) as envs, suppress(EnvError):  # training names that, and saves
        for step, (_, outcome) in enumerate(random_play(envs, layout), 1):
            longest = max(longest, length := length + 1)
            length *= not (outcome.terminated or outcome.truncated)
            if length == limit or (step >= STEPS and not length) or time.monotonic() > deadline:
                break
            if length == LONGEST_EPISODE:
                raise endless(task.name)
    return longest


def rivalry(task: Task, layout: Layout, steps: int = RIVALRY_STEPS) -> Rivalry | None:
    """Say why the agents are rivals, if the environment declares it or random play shows it."""
    if len(set(layout.teams)) > 1:
        return Rivalry("they are in several teams", True, layout.teams)
    if layout.is_one_team or layout.crowd:
        return None
    paid, ends, deadline = [], [], time.monotonic() + SECONDS
    rewarded = episodes = 0
    with closing(task.one()) as envs, suppress(EnvError):
        for _, outcome in random_play(envs, layout):
            paid.append(outcome.reward[0])
            ends.append(outcome.terminated[0] or outcome.truncated[0])
            rewarded, episodes = rewarded + paid[-1].any(), episodes + ends[-1]
            if (
                len(paid) == steps
                or min(rewarded, episodes) >= ENOUGH
                or time.monotonic() > deadline
            ):
                break
    names, roles = layout.names, np.array(list(map(role_of, layout.names)))
    teams = numbered(roles) if len(set(roles)) > 1 else (0, 1) * (layout.agents == 2)
    rewards = np.nan_to_num(np.reshape(paid, (-1, layout.agents)), posinf=0, neginf=0)  # [T, N]
    if abs(rewards.sum(1)).max(initial=0) < 1e-9 * abs(rewards).max(initial=0):
        return Rivalry("their rewards sum to 0", True, teams)
    returns = np.diff(rewards.cumsum(0)[np.array(ends, np.bool_)], axis=0, prepend=0)
    samples = [rewards, returns] if len(returns) >= LEAST_EPISODES else [rewards]
    sides = [(f"{role}'s side", roles == role, OPPOSED_BY_NAME) for role in np.unique(roles)]
    sides += [(f"agent {x!r}", np.arange(len(names)) == at, OPPOSED) for at, x in enumerate(names)]
    for who, members, limit in sides:
        if any(_correlation(x[:, members].sum(1), x[:, ~members].sum(1)) < limit for x in samples):
            return Rivalry(f"in random play, {who} gains what the others lose", False, teams)
    return None


def _correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    is_constant = len(first) < 2 or any(np.ptp(x) <= 1e-9 * abs(x).max() for x in (first, second))
    return 0.0 if is_constant else float(np.corrcoef(first, second)[0, 1])
