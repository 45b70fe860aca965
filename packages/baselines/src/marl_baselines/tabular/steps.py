"""What a learning rule sees of a step, and the pieces that rules are made of.

The tables of all runs and agents lie one after another, so a `state` below is a row that belongs to
one agent of one run. Rules are compiled by numba.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from marl_baselines.jit import kernel

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[np.void]
Step: TypeAlias = Any  # a record of `STEP`
Options: TypeAlias = Any  # a record of one run's `PerRun` options

STEP = np.dtype(
    [
        ("time", np.int64),  # steps of the run before this one
        ("reward", np.float64),
        ("other_reward", np.float64),  # with two agents, each is the other's `other`
        ("other_chance", np.float64),  # with which the other's strategy took action 0
        ("signal", np.float64),  # a uniform number that all agents see
        ("run", np.int32),
        ("seat", np.int32),
        ("state", np.int64),
        ("action", np.int32),
        ("other_state", np.int64),
        ("other_action", np.int32),
        ("next_state", np.int64),  # after a truncation, the episode's true last state
        ("terminated", np.bool_),
    ],
    align=True,
)


class Shared(NamedTuple):
    """The tables that every agent has, whatever its rule."""

    strategy: Floats  # [rows, A]: the chances of its actions when it does not explore
    legal: Flags  # [rows, A]
    value: Floats  # [rows]


class QTable(NamedTuple):
    q: Floats  # [rows, A, B]; B is 1 unless the rule watches the other's action
    visits: NDArray[np.int64]


@kernel
def update(table: QTable, b: int, target: float, step: Step, options: Options) -> None:
    """Move Q(s, a, b) towards the target, by the learning rate."""
    s, a = step.state, step.action
    table.visits[s, a, b] += 1
    alpha = options.alpha / (1 + options.alpha_slowing * step.time)
    if options.alpha_decay < 1:
        alpha *= options.alpha_decay ** float(step.time)
    if options.alpha_power > 0:
        alpha /= table.visits[s, a, b] ** options.alpha_power
    table.q[s, a, b] += alpha * (target - table.q[s, a, b])


@kernel
def target(reward: float, value: Floats, step: Step, options: Options) -> float:
    """Return r + gamma V(s'), or r alone after termination. A truncation still bootstraps."""
    return reward if step.terminated else float(reward + options.gamma * value[step.next_state])


@kernel
def be_greedy(shared: Shared, s: int, scores: Floats) -> None:
    """Play the legal actions with the best score in equal shares, and value the state at it."""
    best, ties = -np.inf, 0
    for a in range(len(scores)):
        if shared.legal[s, a] and scores[a] >= best:
            best, ties = scores[a], 1 if scores[a] > best else ties + 1
    for a in range(len(scores)):
        shared.strategy[s, a] = 1 / ties if shared.legal[s, a] and scores[a] == best else 0.0
    shared.value[s] = best


@kernel
def play_only(shared: Shared, s: int, action: int) -> None:
    for a in range(shared.strategy.shape[1]):
        shared.strategy[s, a] = a == action


@kernel
def agreed(marked: Flags, step: Step) -> tuple[int, int]:
    """Pick among marked [own, other's] actions, as the other does if it marks the same ones."""
    count = 0
    for mark in marked.flat:
        count += 1 if mark else 0
    left = int(step.signal * count)
    for first, second in np.ndindex(marked.shape):
        a, b = (second, first) if step.seat else (first, second)
        left -= 1 if marked[a, b] else 0
        if left < 0:
            return a, b
    return step.action, step.other_action
