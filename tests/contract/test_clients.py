"""The calls that Gymnasium, SuperSuit, RLlib and scripts with a window make, as they make them."""

import copy
import importlib
import pickle
import shutil
import subprocess
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from support.episodes import listed

# One game of each package, in which playing action 0 ends no episode.
ENDLESS = ["lbforaging:Foraging-8x8-2p-2f-v3", "ipd:StagHunt-v0", "marl_arenas:Soccer-v0"]
each_package = pytest.mark.parametrize("env_id", ENDLESS)


def package_of(env_id):
    return importlib.import_module(env_id.partition(":")[0])


def length(env, actions=(0, 0)):
    env.reset(seed=0)
    return next(steps for steps in range(1, 1000) if np.any(env.step(actions)[2:4]))


def sampled(env):
    return {agent: env.action_space(agent).sample() for agent in env.agents}


@each_package
@pytest.mark.parametrize("steps", [7, 230])
@pytest.mark.filterwarnings("error::UserWarning")
def test_max_episode_steps_is_the_time_limit_in_every_interface(env_id, steps):
    env = gymnasium.make(env_id, max_episode_steps=steps)
    assert length(env) == length(copy.deepcopy(env)) == length(gymnasium.make(env.spec)) == steps
    for make in (package_of(env_id).parallel_env, package_of(env_id).env):
        assert make(env_id, max_episode_steps=steps).unwrapped.max_cycles == steps
    if hasattr(gymnasium.vector, "AutoresetMode"):
        assert length(gymnasium.make_vec(env_id, max_episode_steps=steps), [[0, 0]]) == steps
        assert length(gymnasium.make_vec(env.spec), [[0, 0]]) == steps


@each_package
def test_without_max_episode_steps_there_is_no_wrapper(env_id):
    env = gymnasium.make(env_id, max_cycles=230)
    assert env is env.unwrapped
    assert length(env) == 230


@each_package
@pytest.mark.parametrize(("cycles", "steps"), [(5, 9), (9, 5)])
def test_two_time_limits_that_differ_are_named(env_id, cycles, steps):
    with pytest.warns(UserWarning, match=f"max_cycles={cycles} and max_episode_steps={steps}"):
        assert length(gymnasium.make(env_id, max_cycles=cycles, max_episode_steps=steps)) == 5


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.variants
def test_the_vector_state_is_that_of_each_single_env(subject, mode):
    envs, singles = subject.vector(3, autoreset_mode=mode), [subject.single() for _ in range(3)]
    with pytest.raises(ResetNeeded):
        envs.state()
    assert envs.single_state_space == singles[0].state_space == subject.parallel().state_space
    envs.action_space.seed(0)
    envs.reset(seed=[0, 1, 2])
    for seed, single in enumerate(singles):
        single.reset(seed=seed)
    ended = [False] * 3
    for _ in range(60):
        assert envs.state() in envs.state_space
        assert envs.state().tolist() == [single.state().tolist() for single in singles]
        envs.step(actions := envs.action_space.sample())
        for slot, single in enumerate(singles):
            waited = ended[slot]
            ended[slot] = not waited and any(single.step(actions[slot])[2:4])
            if waited or (ended[slot] and mode == "SameStep"):
                single.reset()
                ended[slot] = False


def test_float_observations_are_the_same_numbers(subject):
    options = {} if subject.package == "lbforaging" else {"float_observations": True}
    usual, floats, parallel = (
        subject.single(),
        subject.single(**options),
        subject.parallel(**options),
    )
    usual.action_space.seed(0)
    usual.reset(seed=0)
    floats.set_state(usual.get_state())
    for _ in range(20):
        actions = usual.action_space.sample()
        expected, found = usual.step(actions), floats.step(actions)
        assert list(map(listed, found[:4])) == list(map(listed, expected[:4]))
        assert found[0] in floats.observation_space
        assert found[0][0].dtype == floats.state().dtype == np.float32
        if any(found[2:4]):
            assert listed(floats.reset()[0]) == listed(usual.reset()[0])
    first = parallel.possible_agents[0]
    assert parallel.reset()[0][first].dtype == np.float32
    assert parallel.observation_space(first).dtype == parallel.state_space.dtype == np.float32
    envs = subject.vector(2, **options)
    assert envs.reset()[0].dtype == envs.observation_space.dtype == envs.state().dtype == np.float32


def test_supersuits_frame_skip_draws_from_a_generator_that_reset_seeds(subject):
    def skips(env, seed):
        env.reset(seed=seed)
        return env.unwrapped.np_random.integers(1, 100, 10).tolist()

    assert skips(subject.parallel(), 0) == skips(subject.aec(), 0) != skips(subject.parallel(), 1)


@pytest.mark.filterwarnings("ignore:step.. after")
def test_supersuits_black_death_steps_once_more_with_no_actions(subject):
    env = subject.parallel(max_cycles=1)
    with pytest.raises(ResetNeeded):
        env.step({})
    env.reset()
    env.step(sampled(env))
    assert env.step({}) == ({},) * 5


def test_supersuits_copies_differ_once_the_concatenated_env_is_seeded():
    env = package_of(ENDLESS[0]).parallel_env(ENDLESS[0])
    env.reset(seed=0)
    copies = [pickle.loads(pickle.dumps(env)) for _ in range(3)]
    assert len({twin.reset()[0]["agent_0"].tobytes() for twin in copies}) == 1
    boards = [twin.reset(seed=slot)[0]["agent_0"] for slot, twin in enumerate(copies)]
    assert len({board.tobytes() for board in boards}) == 3


@each_package
@pytest.mark.skipif(shutil.which("xdotool") is None, reason="needs xdotool")
def test_a_scripts_handlers_get_real_keys(env_id, display):
    env = gymnasium.make(env_id, render_mode="human")
    env.reset()
    window, keys = env.unwrapped.viewer.window, []
    window.on_key_press = lambda symbol, modifiers: keys.append(f"set {symbol:c}")
    window.push_handlers(on_key_press=lambda symbol, modifiers: keys.append(f"pushed {symbol:c}"))

    @window.event
    def on_key_release(symbol, modifiers):
        keys.append(f"released {symbol:c}")
        env.step([0, 0])  # which draws, within this very call to draw

    window.set_caption("Scripted keys")
    env.render()  # which sends the caption
    focus = ["xdotool", "search", "--sync", "--name", "Scripted keys", "windowfocus", "--sync"]
    subprocess.run(focus, check=True, timeout=30)
    subprocess.run(["xdotool", "key", "k"], check=True)
    deadline = time.monotonic() + 10
    while len(keys) < 3 and time.monotonic() < deadline:
        env.render()
    env.close()
    assert keys == ["pushed k", "set k", "released k"]


@each_package
@pytest.mark.parametrize("closer", ["user", "window", "env"])
def test_a_window_can_be_closed_from_a_handler(env_id, closer, display):
    env = package_of(env_id).env(env_id, render_mode="human")
    env.reset()
    viewer = env.unwrapped.viewer
    if closer != "user":
        viewer.window.on_close = env.close if closer == "env" else viewer.window.close
    viewer.window.dispatch_event("on_close")
    env.render()
    assert not viewer.window.is_open
    if closer != "env":
        env.step(0)
        env.step(0)
        assert env.unwrapped.viewer is viewer
    env.close()
