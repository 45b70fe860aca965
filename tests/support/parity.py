"""Puts `rware` and `mpe2` into the states of our arenas, and compares what follows.

Each episode starts from one of our resets. From there both sides play on by their own rules.
"""

import importlib
from collections import Counter

import gymnasium
import numpy as np

import marl_arenas
from marl_arenas.core.draw import below
from marl_arenas.warehouse import world as w

MOSTLY_FORWARD = [0.04, 0.6, 0.12, 0.12, 0.12]
MPE2 = {
    "spread": "simple_spread_v4",
    "speaker-listener": "simple_speaker_listener_v4",
    "reference": "simple_reference_v3",
    "adversary": "simple_adversary_v3",
    "tag": "simple_tag_v4",
}
# Contacts are stiff, so within an episode they magnify a difference in the last bit.
TOLERANCE = 1e-6


class OurDraws:
    """Stands in for `rware`'s generator: of its candidates, it requests the shelf that we would."""

    def __init__(self, ours):
        self.stream, self.plan = ours.batch.slots.rng.copy(), ours.game.plan

    def choice(self, candidates):
        shelves = {shelf.y * self.plan.shape[1] + shelf.x: shelf for shelf in candidates}
        while (cell := int(below(self.stream, 0, self.plan.size))) not in shelves:
            pass
        return shelves[cell]


def make_rware(name, options):
    from rware.warehouse import RewardType

    options = {"max_steps" if key == "max_cycles" else key: x for key, x in options.items()}
    if "reward_type" in options:
        options["reward_type"] = RewardType[options["reward_type"].upper()]
    return gymnasium.make(f"rware-{name}-v2", disable_env_checker=True, **options).unwrapped


def places(ours):
    rules = ours.game.rules
    rows, columns = np.divmod(ours.batch.state.cell[0], rules.stride)
    return list(zip((columns - rules.margin).tolist(), (rows - rules.margin).tolist(), strict=True))


def start_rware(theirs, ours):
    """Return what `rware` observes in the state of our new episode."""
    theirs.reset(seed=0)
    state = ours.batch.state
    for agent, place, heading in zip(theirs.agents, places(ours), state.heading[0], strict=True):
        (agent.x, agent.y), agent.dir = place, type(agent.dir)(heading)
    shelves = ours.game.unpadded(state.shelves[0])
    theirs.request_queue = [x for x in theirs.shelfs if shelves[x.y, x.x] == w.REQUESTED]
    assert len(theirs.request_queue) == theirs.request_queue_size
    assert np.count_nonzero(shelves) == len(theirs.shelfs)
    theirs._recalc_grid()
    return [theirs._make_obs(agent) for agent in theirs.agents]


def movements(before, after):
    """Return the length of the line that entered each empty cell, and the cells of all cycles."""
    came_from = {new: old for old, new in zip(before, after, strict=True) if new != old}
    lines = {}
    for front in came_from.keys() - set(before):
        cell, lines[front] = front, 0
        while cell in came_from:
            cell, lines[front] = came_from.pop(cell), lines[front] + 1
    return lines, set(came_from)


def compare_warehouse(name, options, steps, scripted=0.0):
    """Play `Warehouse-{name}-v0` beside `rware`, and count what happened.

    A fraction `scripted` of the actions are the scripted team's. Where `rware` has chosen another
    of two equally long lines, our step is played again with its losers waiting.
    """
    ours = gymnasium.make(f"marl_arenas:Warehouse-{name}-v0", **options).unwrapped
    theirs, rng, counts = make_rware(name, options), np.random.default_rng(0), Counter()
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    script, arrays = ours.scripted_policies(0)["shortest-path"], ours.batch.state + ours.batch.slots
    for step in range(steps):
        if ours.ended:
            assert np.array_equal(ours.reset(seed=step)[0], start_rware(theirs, ours))
        actions = rng.choice(5, ours.game.agents, p=MOSTLY_FORWARD)
        if scripted:
            actions = np.where(rng.random(len(actions)) < scripted, script(), actions)
        saved, before, theirs.np_random = [x.copy() for x in arrays], places(ours), OurDraws(ours)
        their_obs, their_rewards, done, truncated, _ = theirs.step(actions.tolist())
        outcome, after = ours.step(actions), [(agent.x, agent.y) for agent in theirs.agents]
        lines, cycles = movements(before, after)
        assert movements(before, places(ours)) == (lines, cycles), (name, step)
        stayed = (np.array(before) == after).all(1) & (actions == w.FORWARD)
        if places(ours) != after:
            for array, values in zip(arrays, saved, strict=True):
                array[...] = values
            outcome = ours.step(np.where(stayed, w.NOOP, actions))
            counts["other ties"] += 1
        assert np.array_equal(outcome[0], their_obs), (name, step)
        assert outcome[1] == their_rewards, (name, step)
        # `rware` calls its time limit a termination.
        idle = theirs._cur_inactive_steps == theirs.max_inactivity_steps
        assert (*outcome[2:4], truncated) == (idle, done and not idle, False), (name, step)
        counts["steps"] += 1
        counts["rewards"] += any(their_rewards)
        counts["blocked moves"] += int(stayed.sum())
        counts["lines"] += sum(length > 1 for length in lines.values())
        counts["cycles"] += bool(cycles)
        counts["terminations"] += outcome[2]
    return counts


def start_mpe2(theirs, ours, squeeze):
    """Return what both observe in the state of our new episode, with its distances scaled."""
    theirs.reset(seed=0)
    world, state = theirs.unwrapped.world, ours.single.batch.state
    state.position[:] *= squeeze
    for body, position in zip(world.entities, state.position[0], strict=True):
        body.state.p_pos = position.copy()
    for agent, goal in zip(world.agents, np.resize(state.goal[0], len(world.agents)), strict=True):
        if getattr(agent, "_goal_b", None):
            agent.goal_b = world.entities[goal]
        elif getattr(agent, "_goal_a", None):
            agent.goal_a = world.entities[state.goal[0, 0]]
    rows = zip(ours.agents, ours.state(), ours.metadata["observation_sizes"], strict=True)
    return {x: row[:size] for x, row, size in rows}, {
        x: theirs.unwrapped.observe(x) for x in theirs.agents
    }


def largest_difference(ours, theirs):
    assert [(x, np.shape(ours[x])) for x in ours] == [(x, np.shape(theirs[x])) for x in theirs]
    return float(abs(np.hstack(list(ours.values())) - np.hstack(list(theirs.values()))).max())


def compare_particles(name, options, steps):
    """Play `Particles-{name}-v0` beside `mpe2`, and return the largest difference in any number.

    Every other episode starts crowded, and actions are often repeated, to reach top speed.
    """
    ours = marl_arenas.parallel_env(f"Particles-{name}-v0", **options)
    theirs = importlib.import_module(f"mpe2.{MPE2[name]}").parallel_env(**options)
    names, rng, largest, episodes = ours.possible_agents, np.random.default_rng(0), 0.0, 0
    assert names == theirs.possible_agents
    assert ours.observation_spaces == {x: theirs.observation_space(x) for x in names}
    assert ours.action_spaces == {x: theirs.action_space(x) for x in names}

    def draw(space):  # these floats subtract exactly, although `mpe2` does so in 32 bits
        return rng.random(space.shape, np.float32) if space.shape else int(rng.integers(space.n))

    actions = {x: draw(ours.action_space(x)) for x in names}
    for step in range(steps):
        pairs = []
        if not ours.agents:
            ours.reset(seed=step)
            pairs.append(start_mpe2(theirs, ours, 0.3 if (episodes := episodes + 1) % 2 else 1.0))
        actions |= {x: draw(ours.action_space(x)) for x in names if rng.random() < 0.3}
        found, expected = ours.step(actions), theirs.step(actions)
        assert (*found[2:4], ours.agents) == (*expected[2:4], theirs.agents), (name, step)
        for pair in [*pairs, *zip(found[:2], expected[:2], strict=True)]:
            difference = largest_difference(*pair)
            assert difference <= TOLERANCE, (name, step, difference)
            largest = max(largest, difference)
    return largest
