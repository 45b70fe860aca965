"""The compiled halves of a tabular step: choosing actions, and recording what came of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.numbering import Numbering
from marl_baselines.jit import kernel
from marl_baselines.tabular.steps import Flags, Floats, Records, Shared

Rows = NDArray[np.float32]
Keys = NDArray[np.uint64]

RETURNS, EPISODES, JOINT_ACTIONS = 0, 1, 2  # where these stand in a run's counts


class Seen(NamedTuple):
    """The latest outcome of the environments. Slot `run * E + env` is one of them."""

    obs: Rows  # [R * E, N, D]
    reward: Floats  # [R * E, N]
    terminated: Flags  # [R * E]
    truncated: Flags
    last_obs: Rows  # read where `truncated`


@kernel
def uniform(keys: Keys, run: int) -> float:
    """Draw from a run's stream, by SplitMix64 (Steele et al. 2014)."""
    keys[run] += np.uint64(0x9E3779B97F4A7C15)
    x = keys[run]
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((x ^ (x >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def state_of(obs: Rows, slot: int, seat: int, numbering: Numbering) -> int:
    state = 0.0
    for column in range(numbering.low.shape[1]):
        seen, low = obs[slot, seat, column], numbering.low[seat, column]
        if not low <= seen <= numbering.high[seat, column] or seen != np.floor(seen):
            raise ValueError("a number that is fractional or out of its bounds")
        state += numbering.places[seat, column] * (seen - low)
    return int(state)


@kernel
def has_a_move(obs: Rows, slot: int, seat: int, actions: int) -> bool:
    moves = 0.0
    for a in range(actions):
        moves += obs[slot, seat, a - actions - 1]
    return moves > 0


@kernel
def restrict(shared: Shared, s: int, obs: Rows, slot: int, seat: int) -> None:
    """Take the legal actions from an observation, and keep the strategy to them."""
    actions, kept, count = shared.legal.shape[1], 0.0, 0
    for a in range(actions):
        shared.legal[s, a] = obs[slot, seat, a - actions - 1] > 0
        kept += shared.legal[s, a] * shared.strategy[s, a]
        count += shared.legal[s, a]
    if kept < 1 - 1e-9:
        for a in range(actions):
            share = shared.strategy[s, a] / kept if kept > 0 else 1 / count
            shared.strategy[s, a] = share * shared.legal[s, a]


@kernel
def sample(shared: Shared, s: int, evenly: bool, drawn: float) -> int:
    """Return the action into whose share of the strategy, or of the legal ones, `drawn` falls."""
    actions, action, count = shared.legal.shape[1], 0, 0
    for a in range(actions):
        count += shared.legal[s, a]
    drawn *= count if evenly else 1
    for a in range(actions):
        chance = shared.legal[s, a] if evenly else shared.strategy[s, a]
        action = a if drawn >= 0 and chance > 0 else action
        drawn -= chance
    return action


@kernel
def choose(
    steps: Records,
    actions: NDArray[np.int64],  # [R * E, N]
    shared: Shared,
    obs: Rows,
    numbering: Numbering,
    heads: Flags,  # [R, T, N, E]: who explores, in each of a block of T rounds
    keys: Keys,
    now: NDArray[np.int64],  # [1]: the rounds so far
) -> None:
    runs, block, agents, envs = heads.shape
    masked, within = obs.shape[2] > numbering.low.shape[1], now[0] % block
    for run in range(runs):
        for env in range(envs):
            slot, signal = run * envs + env, uniform(keys, run)
            for seat in range(agents):
                s = (run * agents + seat) * numbering.states
                if masked and not obs[slot, seat, -1]:  # it has left, and idles in the spare state
                    s += numbering.states - 1
                else:
                    s += state_of(obs, slot, seat, numbering)
                    if masked:
                        restrict(shared, s, obs, slot, seat)
                action = sample(shared, s, heads[run, within, seat, env], uniform(keys, run))
                step = steps[seat, slot]
                step.state, step.signal, step.time = s, signal, now[0] * envs + env
                step.action = actions[slot, seat] = action
    now[0] += 1


@kernel
def record(
    steps: Records,
    seen: Seen,
    strategy: Floats,
    numbering: Numbering,
    paid_agents: int,  # whose rewards make up the return
    has_one_reward: bool,
    earned: Floats,  # [R * E], in the episodes under way
    counts: Floats,  # [R, 2 + joint actions]
) -> None:
    agents, actions = len(steps), strategy.shape[1]
    masked = seen.obs.shape[2] > numbering.low.shape[1]
    for slot in range(steps.shape[1]):
        run, joint = steps[0, slot].run, 0
        for seat in range(agents):
            other_seat = seat + 1 if seat + 1 < agents else 0
            step, other = steps[seat, slot], steps[other_seat, slot]
            step.reward, step.other_reward = seen.reward[slot, seat], seen.reward[slot, other_seat]
            step.other_state, step.other_action = other.state, other.action
            step.other_chance = strategy[other.state, 0]
            step.terminated = seen.terminated[slot]
            obs = seen.last_obs if seen.truncated[slot] else seen.obs
            heir = seat  # whose next state values the step: a teammate's, if this agent has left
            for mate in range(agents * (masked and has_one_reward)):
                if not has_a_move(obs, slot, heir, actions):
                    heir = mate
            if masked and not has_a_move(obs, slot, heir, actions):
                step.terminated = True
            if not step.terminated:
                first = (run * agents + heir) * numbering.states
                step.next_state = first + state_of(obs, slot, heir, numbering)
            earned[slot] += step.reward * (seat < paid_agents)
            joint = joint * actions + step.action
        if counts.shape[1] > JOINT_ACTIONS:
            counts[run, JOINT_ACTIONS + joint] += 1
        if seen.terminated[slot] or seen.truncated[slot]:
            counts[run, RETURNS] += earned[slot]
            counts[run, EPISODES] += 1
            earned[slot] = 0
