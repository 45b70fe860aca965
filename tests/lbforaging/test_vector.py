import multiprocessing
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given

from lbforaging.foraging import ForagingEnv
from lbforaging.kernels.play import BOARDS_TO_SPECIALISE
from support.episodes import SEEDS, listed, rollout
from support.foraging import games, random_actions

pytestmark = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="needs Gymnasium 1.1"
)
ID = "Foraging-8x8-2p-2f-v4"


@given(options=games(), seed=SEEDS)
def test_reseeding_forgets_everything_before(options, seed):
    used, new = (gymnasium.make_vec(ID, 3, **options) for _ in range(2))
    actions = random_actions(0, 60, 3, options["players"])
    used.reset()
    rollout(used, actions[:50])
    assert listed(used.reset(seed=seed)[0]) == listed(new.reset(seed=seed)[0])
    assert rollout(used, actions) == rollout(new, actions)


@pytest.mark.parametrize(
    "options",
    [{}, {"players": 3, "sight": 2, "rules": "v3"}, {"field_size": (5, 9), "rules": "thesis"}],
)
def test_a_batch_with_a_kernel_of_its_own_plays_as_a_small_one(options):
    large, small = (gymnasium.make_vec(ID, n, **options) for n in (BOARDS_TO_SPECIALISE, 50))
    assert listed(large.reset(seed=0)[0][:50]) == listed(small.reset(seed=0)[0])
    for joint in random_actions(0, 60, *large.action_space.shape):
        pairs = zip(large.step(joint)[:4], small.step(joint[:50])[:4], strict=True)
        assert all(np.array_equal(many[:50], few) for many, few in pairs)


def test_a_list_of_seeds_may_repeat_and_leave_slots_alone():
    envs, twin = gymnasium.make_vec(ID, 3), gymnasium.make_vec(ID, 3)
    envs.reset(seed=[1, 2, 3])
    twin.reset(seed=np.array([1, 2, 3]))
    obs, _ = envs.reset(seed=[5, None, 5])
    assert listed(obs[0]) == listed(obs[2]) == listed(ForagingEnv().reset(seed=5)[0])
    assert listed(obs[1]) == listed(twin.reset()[0][1])


DIGEST = """
import hashlib, itertools, gymnasium, numpy as np, lbforaging
from lbforaging.kernels.jit import COMPILED
digest = hashlib.sha256()
versions = ["thesis", "v0", "v1", "v2", "v3", "v4"]
for rules, grid, sight in itertools.product(versions, [0, 1], [1, 6]):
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


def test_chosen_slots_can_start_from_a_hand_made_board():
    envs = gymnasium.make_vec(ID, 2)
    dealt, _ = envs.reset(seed=0)
    made = {"agents": [(0, 0, 1), (7, 7, 2)], "foods": [(0, 1, 1)]}
    obs, _ = envs.reset(options={**made, "reset_mask": np.array([False, True])})
    assert listed(obs) == [listed(dealt[0]), listed(ForagingEnv().reset(options=made)[0])]
    assert envs.step([[0, 0], [5, 0]])[2].tolist() == [False, True]


def steps_in_threads(envs):
    sys.exit(len(rollout(envs, random_actions(0, 3, 4, 2))))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_in_a_forked_child():
    envs = gymnasium.make_vec(ID, 4, num_threads=2)
    envs.reset(seed=0)
    rollout(envs, random_actions(0, 3, 4, 2))
    child = multiprocessing.get_context("fork").Process(
        target=steps_in_threads, args=[envs], daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 3
