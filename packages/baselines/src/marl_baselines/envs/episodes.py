"""Playing single episodes: to be watched, or to score the policies that need no training."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter, Rows
from marl_baselines.envs.task import Task
from marl_baselines.envs.trial import tried
from marl_baselines.envs.vectors import blaming_the_env, not_finite
from marl_baselines.errors import EnvError, UserError, unknown
from marl_baselines.seeding import derive

LONGEST_EPISODE = 100_000

Choose = Callable[[Rows], Sequence[int]]


def endless(env: str) -> UserError:
    return UserError(
        f"an episode of {env} went on for {LONGEST_EPISODE:,} steps; limit its time, "
        "or set eval_length"
    )


def play(adapter: Adapter, choose: Choose, seed: int, length: int | None = None) -> Iterator[Any]:
    """Yield each agent's return so far, after the reset and after each of up to `length` steps."""
    with blaming_the_env():
        rows = adapter.reset(seed)
    yield (earned := np.zeros(len(rows)))
    for _ in range(length or LONGEST_EPISODE):
        actions = choose(rows)
        with blaming_the_env():
            rows, paid, terminated, truncated = adapter.step(actions)
        if fault := not_finite(paid[None], "reward"):
            raise EnvError(f"in {adapter.env}, {fault[0]}")
        yield (earned := earned + paid)
        if terminated or truncated:
            return
    if length is None:
        raise endless(str(adapter.env))


def reference_returns(
    task: Task, name: str, episodes: int, length: int | None = None
) -> NDArray[np.float64]:
    """Play `random`, or one of the policies that `env.unwrapped.scripted_policies(seed)` names."""
    adapter = tried(task).task.single()
    layout, rng = adapter.codec.layout, np.random.default_rng(0)
    scripts: dict[str, Any] = getattr(adapter.env.unwrapped, "scripted_policies", lambda _: {})(0)
    if name != "random" and name not in scripts:
        raise unknown(f"reference policy of {task.name}:", name, ["random", *scripts])

    def choose(rows: Rows) -> Sequence[Any]:
        if name in scripts:
            each = enumerate(scripts[name](adapter.observed))
            return [adapter.codec.chosen(agent, action) for agent, action in each]
        return list(layout.random_actions(rows, rng))

    with closing(adapter):
        seeds = derive(0, "reference", episodes)
        return np.array(
            [layout.total(deque(play(adapter, choose, x, length), 1)[0]) for x in seeds]
        )
