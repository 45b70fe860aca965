import copy
import os
import pickle
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbforaging
from lbforaging.foraging import ForagingEnv
from support.foraging import SEEDS, games, listed, random_actions

pytestmark = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="needs Gymnasium 1.1"
)
ID = "Foraging-8x8-2p-2f-v4"


def rollout(envs, actions):
    return [[listed(part) for part in envs.step(joint)[:4]] for joint in actions]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@given(options=games(), seed=SEEDS, threads=st.integers(1, 3), grid=st.booleans())
def test_slot_i_replays_the_single_env_with_seed_i(mode, options, seed, threads, grid):
    options = options | {"max_cycles": 9, "grid_observation": grid, "penalty": 0.1}
    seeds = lbforaging.expand_seed(seed, 3)
    envs = gymnasium.make_vec(ID, 3, autoreset_mode=mode, num_threads=threads, **options)
    singles = [ForagingEnv(**options) for _ in seeds]
    first = [single.reset(seed=seed)[0] for single, seed in zip(singles, seeds, strict=True)]
    assert listed(envs.reset(seed=seed)[0]) == listed(first)
    ended = np.zeros(3, bool)
    for actions in random_actions(seed, 25, 3, options["players"]):
        obs, rewards, terminated, truncated, info = envs.step(actions)
        assert obs in envs.observation_space
        fillers, ended = ended & (mode == "NextStep"), terminated | truncated
        for slot, single in enumerate(singles):
            if fillers[slot]:
                expected = (single.reset()[0], [0.0] * options["players"], False, False)
            else:
                expected = single.step(actions[slot])[:4]
            if mode == "SameStep" and ended[slot]:
                assert listed(info["final_obs"][slot]) == listed(expected[0])
                assert listed(info["_final_obs"]) == listed(info["_final_info"]) == listed(ended)
                expected = (single.reset()[0], *expected[1:])
            found = (obs[slot], rewards[slot], terminated[slot], truncated[slot])
            assert list(map(listed, found)) == list(map(listed, expected))
        if mode == "Disabled" and ended.any():
            expected = [
                s.reset()[0] if e else o for s, e, o in zip(singles, ended, obs, strict=True)
            ]
            assert listed(envs.reset(options={"reset_mask": ended})[0]) == listed(expected)


@given(options=games(), seed=SEEDS)
def test_reseeding_forgets_everything_before(options, seed):
    used, new = (gymnasium.make_vec(ID, 3, **options) for _ in range(2))
    actions = random_actions(0, 60, 3, options["players"])
    used.reset()
    rollout(used, actions[:50])
    assert listed(used.reset(seed=seed)[0]) == listed(new.reset(seed=seed)[0])
    assert rollout(used, actions) == rollout(new, actions)


def test_one_seed_expands_whatever_the_batch_and_shares_nothing():
    assert lbforaging.expand_seed(np.int64(7), 3) == lbforaging.expand_seed(7, 1000)[:3]
    assert len({s for seed in range(50) for s in lbforaging.expand_seed(seed, 100)}) == 5000


def test_a_list_of_seeds_may_repeat_and_leave_slots_alone():
    envs, twin = gymnasium.make_vec(ID, 3), gymnasium.make_vec(ID, 3)
    envs.reset(seed=[1, 2, 3])
    twin.reset(seed=np.array([1, 2, 3]))
    obs, _ = envs.reset(seed=[5, None, 5])
    assert listed(obs[0]) == listed(obs[2]) == listed(ForagingEnv().reset(seed=5)[0])
    assert listed(obs[1]) == listed(twin.reset()[0][1])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_resumes_exactly_and_alone(clone):
    envs = gymnasium.make_vec(ID, 4, rules="v3")
    envs.reset(seed=0)
    actions = random_actions(0, 170, 4, 2)
    rollout(envs, actions[:50])
    twin = clone(envs)
    assert rollout(envs, actions[50:]) == rollout(twin, actions[50:])


def test_global_random_state_is_neither_read_nor_changed():
    def after_seeding_globally(seed):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        envs = gymnasium.make_vec(ID, 2)
        envs.reset(seed=0)
        seen = rollout(envs, random_actions(0, 120, 2, 2))
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
        return seen

    assert after_seeding_globally(1) == after_seeding_globally(2)


DIGEST = """
import hashlib, itertools, gymnasium, numpy as np, lbforaging
from lbforaging.kernels.jit import COMPILED
digest = hashlib.sha256()
for rules, grid, sight in itertools.product(["thesis", "v0", "v1", "v2", "v3", "v4"], [0, 1], [1, 6]):
    envs = gymnasium.make_vec(
        "Foraging-6x6-4p-3f-v4", 3, rules=rules, grid_observation=grid, sight=sight, penalty=0.1
    )
    envs.reset(seed=5)
    for actions in np.random.default_rng(0).integers(6, size=(120, 3, 4)):
        for part in envs.step(actions)[:4]:
            digest.update(part.tobytes())
print(COMPILED, digest.hexdigest())
"""


def test_episodes_are_the_same_with_and_without_numba():
    pytest.importorskip("numba")
    compiled, plain = (
        subprocess.check_output(
            [sys.executable, "-c", DIGEST], env=os.environ | {"NUMBA_DISABLE_JIT": off}, text=True
        ).split()
        for off in "01"
    )
    assert (compiled[0], plain[0]) == ("True", "False")
    assert compiled[1] == plain[1]


@pytest.mark.parametrize(
    ("actions", "named"),
    [
        ([[0, 0]], r"\(1, 2\)"),
        ([[0, 6], [0, 0]], "6"),
        ([[0, 0], [-1, 0]], "-1"),
        ([[0, 0], [0.5, 0]], "0.5"),
        ([[0, 0], [np.nan, 0]], "nan"),
        ([[0, 0], [0]], r"\[0\]"),
    ],
)
def test_bad_actions_are_named_and_change_nothing(actions, named):
    envs, twin = gymnasium.make_vec(ID, 2), gymnasium.make_vec(ID, 2)
    envs.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(ValueError, match=named):
        envs.step(actions)
    assert rollout(envs, random_actions(0, 60, 2, 2)) == rollout(twin, random_actions(0, 60, 2, 2))


def test_misuse_is_refused():
    envs = gymnasium.make_vec(ID, 2, autoreset_mode="Disabled", max_cycles=1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([[0, 0], [0, 0]])
    with pytest.raises(ValueError, match="expected 2 seeds, got 3"):
        envs.reset(seed=[1, 2, 3])
    envs.reset()
    envs.step([[0, 0], [0, 0]])
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"\[0 1\]"):
        envs.step([[0, 0], [0, 0]])
    with pytest.raises(ValueError, match="num_envs=4000000"):
        gymnasium.make_vec("Foraging-19x19-9p-9f-v4", 4_000_000)
