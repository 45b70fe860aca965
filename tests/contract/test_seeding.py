"""Episodes depend only on the id, the options, the seed and the actions."""

import copy
import json
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.episodes import SEEDS, listed, play, rollout

few = settings(max_examples=6)


def actions_for(env, seed, steps=130):
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return [listed(space.sample()) for _ in range(steps)]


def episodes(env, seed, actions):
    return [listed(env.reset(seed=seed)[0]), *play(env, actions)]


def by_agent(parallel, joint):
    """Name the actions of the single env, each without the padding that a continuous one has."""
    sizes = parallel.metadata.get("action_sizes")
    own = [action[:size] for action, size in zip(joint, sizes, strict=True)] if sizes else joint
    return dict(zip(parallel.agents, own, strict=True))


def padded(obs):
    """List PettingZoo's observations as the single env gives them."""
    rows = list(map(listed, obs))
    return [row + [0] * (max(map(len, rows)) - len(row)) for row in rows]


@few
@given(seed=SEEDS)
def test_reseeding_forgets_everything_before(subject, seed):
    used, new = subject.single(), subject.single()
    actions = actions_for(new, seed)
    episodes(used, None, actions[:70])
    assert episodes(used, seed, actions) == episodes(new, seed, actions)
    differ = episodes(used, seed + 1, actions) != episodes(new, seed, actions)
    assert differ == subject.has_chance


@few
@given(seed=SEEDS)
def test_observations_lie_in_their_spaces_and_share_no_memory(subject, seed):
    env = subject.single()
    kept = [env.reset(seed=seed)[0]]
    for actions in actions_for(env, seed):
        obs, rewards, terminated, truncated, _ = env.step(actions)
        assert {type(reward) for reward in listed(rewards)} == {float}
        assert type(rewards) is (np.ndarray if env.metadata.get("crowd") else list)
        assert type(terminated) is type(truncated) is bool
        assert not np.shares_memory(obs[0], obs[1])
        assert not np.shares_memory(obs[0], kept[-1][0])
        kept.append(obs)
        if terminated or truncated:
            kept.append(env.reset()[0])
    assert all(obs in env.observation_space for obs in kept)


@few
@given(seed=SEEDS)
def test_pettingzoo_plays_the_episodes_of_the_single_env(subject, seed):
    single, parallel, aec = subject.single(), subject.parallel(), subject.aec()
    actions = actions_for(single, seed)
    seen = [padded(parallel.reset(seed=seed)[0].values())]
    aec.reset(seed=seed)
    for joint in actions:
        obs, *outcome, _ = parallel.step(named := by_agent(parallel, joint))
        rewards, terminated, truncated = (list(part.values()) for part in outcome)
        seen.append((padded(obs.values()), rewards, all(terminated), all(truncated)))
        for action in named.values():
            aec.step(action)
        assert [aec.rewards, aec.terminations, aec.truncations] == outcome
        assert padded(map(aec.observe, obs)) == seen[-1][0]
        assert aec.state().tolist() == parallel.state().tolist()
        assert parallel.state() in parallel.state_space
        if not parallel.agents:
            seen.append(padded(parallel.reset()[0].values()))
            aec.reset()
    assert seen == episodes(single, seed, actions)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@few
@given(seed=SEEDS, threads=st.integers(1, 3))
def test_slot_i_replays_the_single_env_with_seed_i(subject, mode, seed, threads):
    seeds = subject.module.expand_seed(seed, 3)
    envs = subject.vector(3, autoreset_mode=mode, num_threads=threads)
    singles = [subject.single() for _ in seeds]
    first = [single.reset(seed=seed)[0] for single, seed in zip(singles, seeds, strict=True)]
    assert listed(envs.reset(seed=seed)[0]) == listed(first) == listed(envs.reset(seed=seeds)[0])
    ended = np.zeros(3, bool)
    for actions in actions_for(envs, seed):
        obs, rewards, terminated, truncated, info = envs.step(actions)
        assert obs in envs.observation_space
        fillers, ended = ended & (mode == "NextStep"), terminated | truncated
        for slot, single in enumerate(singles):
            if fillers[slot]:
                first, single_info = single.reset()
                expected = [first, [0.0] * len(first), False, False]
            else:
                *expected, single_info = single.step(actions[slot])
            if mode == "SameStep" and ended[slot]:
                assert listed(info["final_obs"][slot]) == listed(expected[0])
                assert listed(info["_final_obs"]) == listed(info["_final_info"]) == listed(ended)
                for key, value in single_info.items():
                    assert listed(info["final_info"][key][slot]) == listed(value)
                expected[0], single_info = single.reset()
            found = (obs[slot], rewards[slot], terminated[slot], truncated[slot])
            assert list(map(listed, found)) == list(map(listed, expected))
            for key, value in single_info.items():
                assert listed(info[key][slot]) == listed(value)
        if mode == "Disabled" and ended.any():
            again = [s.reset()[0] if e else o for s, e, o in zip(singles, ended, obs, strict=True)]
            assert listed(envs.reset(options={"reset_mask": ended})[0]) == listed(again)


def test_one_seed_expands_whatever_the_batch_and_shares_nothing(subject):
    expand = subject.module.expand_seed
    assert expand(np.int64(7), 3) == expand(7, 1000)[:3]
    assert len({entry for seed in range(50) for entry in expand(seed, 100)}) == 5000


def through_state(env, make):
    twin = make()
    twin.set_state(json.loads(json.dumps(env.get_state())))
    return twin


CLONES = {
    "deepcopy": lambda env, _: copy.deepcopy(env),
    "pickle": lambda env, _: pickle.loads(pickle.dumps(env)),
    "state": through_state,
}


@pytest.mark.parametrize("clone", CLONES.values(), ids=CLONES)
@pytest.mark.parametrize("steps", [0, 7, 50])
class TestACopyResumesExactly:
    def test_single(self, subject, clone, steps):
        env = subject.single()
        actions = actions_for(env, 0)
        episodes(env, 0, actions[:steps])
        twin = clone(env, subject.single)
        assert play(env, actions) == play(twin, actions)

    def test_vector(self, subject, clone, steps):
        envs = subject.vector(3)
        actions = actions_for(envs, 0)
        envs.reset(seed=0)
        rollout(envs, actions[:steps])
        twin = clone(envs, lambda: subject.vector(3))
        assert rollout(envs, actions) == rollout(twin, actions)

    def test_parallel(self, subject, clone, steps):
        def states(env, count):
            for joint in actions_for(subject.single(), 0, count):
                if not env.agents:
                    env.reset()
                env.step(by_agent(env, joint))
                yield env.state().tolist()

        env = subject.parallel()
        env.reset(seed=0)
        list(states(env, steps))
        twin = clone(env, subject.parallel)
        assert list(states(env, 120)) == list(states(twin, 120))


def test_global_random_state_is_neither_read_nor_changed(subject):
    def after_seeding_globally(seed):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        env = subject.single()
        seen = episodes(env, 0, actions_for(env, 0))
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
        return seen

    assert after_seeding_globally(1) == after_seeding_globally(2)


def test_episodes_are_the_same_without_numba(subject):
    pytest.importorskip("numba")
    env = subject.single()
    actions = actions_for(env, 0, 1000)
    program = f"""
import gymnasium, sys
from support.episodes import play
env = gymnasium.make("{subject.package}:{subject.id}", **{subject.options!r})
env.reset(seed=0)
print(play(env, {actions}), "numba" in sys.modules)
"""
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-"], input=program, env=plain, text=True)
    assert printed == f"{episodes(env, 0, actions)[1:]} False\n"
