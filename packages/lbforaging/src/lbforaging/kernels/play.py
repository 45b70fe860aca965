"""The calls that the environments make: a reset, a step or a look, at one board or a batch."""

from collections.abc import Callable
from functools import cache

from lbforaging.kernels.board import ACTIONS, Board, Flags, Floats, Ints, Rules, Spawning, board_in
from lbforaging.kernels.draw import NextWord, Stream
from lbforaging.kernels.jit import entry, part
from lbforaging.kernels.observe import observe, observe_vectors
from lbforaging.kernels.spawn import spawn
from lbforaging.kernels.step import is_valid, step

RUNNING, TERMINATED, TRUNCATED, BAD_ACTION = range(4)
BOARDS_TO_SPECIALISE = 1_000  # fewer gain too little for the two seconds that compiling takes
BOUNDLESS = 2**32  # a sight from which the compiler can tell that every cell is in it


@entry
def observe_one(rules: Rules, board: Board, obs: Floats) -> None:
    observe(rules, board, obs)


@entry
def observe_as(rules: Rules, board: Board, observer: int, obs: Floats) -> None:
    """Write one agent's vector observation."""
    observe_vectors(rules, board, range(observer, observer + 1), obs)


@entry
def observe_first(rules: Rules, boards: Board, count: int, obs: Floats) -> None:
    """Write the first agent's vector observation of each of `count` boards."""
    for slot in range(count):
        own = part(obs, slot, len(obs) // count)
        observe_vectors(rules, board_in(rules, boards, slot), range(1), own)


@entry
def mask_batch(rules: Rules, boards: Board, masks: Ints) -> None:
    """Write [E, N, ACTIONS] flags: 1 where an action is valid."""
    for slot in range(len(masks) // (rules.agents * ACTIONS)):
        board = board_in(rules, boards, slot)
        for agent in range(rules.agents):
            own = part(masks, slot * rules.agents + agent, ACTIONS)
            for action in range(ACTIONS):
                own[action] = is_valid(rules, board, agent, action)


@entry
def reset_one(
    rules: Rules,
    spawning: Spawning,
    board: Board,
    notes: Ints,
    claims: Ints,
    stream: Stream,
    seeded: bool,
) -> None:
    spawn(rules, spawning, board, notes, claims, stream, seeded)


@entry
def step_one(
    rules: Rules,
    board: Board,
    actions: Ints,
    rewards: Floats,
    scores: Floats,
    obs: Floats,
    notes: Ints,
    claims: Ints,
) -> int:
    """Step and observe. An action out of range is reported before anything changes."""
    for action in actions:
        if not 0 <= action < ACTIONS:
            return BAD_ACTION
    terminated, truncated = step(rules, board, actions, rewards, notes, claims)
    for agent in range(rules.agents):
        scores[agent] += rewards[agent]
    observe(rules, board, obs)
    return TERMINATED if terminated else TRUNCATED if truncated else RUNNING


@entry
def observe_batch(rules: Rules, boards: Board, obs: Floats, chosen: Flags) -> None:
    """Observe every board that is marked in `chosen`."""
    obs_size = len(obs) // len(chosen)
    for slot in range(len(chosen)):
        if chosen[slot]:
            observe(rules, board_in(rules, boards, slot), part(obs, slot, obs_size))


def stepper_for(rules: Rules, boards: int) -> Callable[..., None]:
    """Return the entry that steps so many boards.

    Many get one that is compiled for their numbers of agents and foods, with its loops unrolled.
    """
    usual = rules.observe_agent_levels and not rules.grid_observation
    if boards < BOARDS_TO_SPECIALISE or not usual:
        return _stepper()
    sees_all = rules.sight >= max(rules.rows, rules.cols)
    return _stepper(rules.agents, rules.food_slots, sees_all, rules.observer_first)


@cache
def _stepper(
    agents: int = 0, food_slots: int = 0, sees_all: bool = False, observer_first: bool = False
) -> Callable[..., None]:
    @entry
    def step_batch(
        rules: Rules,
        boards: Board,
        notes: Ints,
        claims: Ints,
        actions: Ints,
        rewards: Floats,
        obs: Floats,
        terminated: Flags,
        truncated: Flags,
        skip: Flags,
    ) -> None:
        """Step and observe every board that is not marked in `skip`."""
        obs_size = len(obs) // len(skip)
        if agents:  # the same rules, but with constants
            rules = Rules(
                rules.rows,
                rules.cols,
                agents,
                food_slots,
                BOUNDLESS if sees_all else rules.sight,
                rules.max_steps,
                rules.penalty,
                rules.normalize_reward,
                rules.shared_reward,
                rules.terminate_on_timeout,
                grid_observation=False,
                observe_agent_levels=True,
                observer_first=observer_first,
                blocked_agents_defend=rules.blocked_agents_defend,
                even_sight=rules.even_sight,
            )
        for slot in range(len(skip)):
            if not skip[slot]:
                board = board_in(rules, boards, slot)
                joint, paid = part(actions, slot, rules.agents), part(rewards, slot, rules.agents)
                terminated[slot], truncated[slot] = step(rules, board, joint, paid, notes, claims)
                observe(rules, board, part(obs, slot, obs_size))

    return step_batch


@entry
def reset_batch(
    rules: Rules,
    spawning: Spawning,
    boards: Board,
    notes: Ints,
    claims: Ints,
    next_word: NextWord,
    addresses: Ints,
    obs: Floats,
    chosen: Flags,
    seeded: Flags,
) -> None:
    """Reset and observe every board that is marked in `chosen`, each from its own generator."""
    for slot in range(len(chosen)):
        if chosen[slot]:
            board, stream = board_in(rules, boards, slot), (next_word, addresses[slot])
            spawn(rules, spawning, board, notes, claims, stream, seeded[slot])
    observe_batch(rules, boards, obs, chosen)
