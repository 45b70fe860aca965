"""Whatever an option is given, the game either plays or says which option is wrong."""

import inspect

import numpy as np
import pytest

ODD = [None, "", "3", b"x", -1, 0, 1.5, True, 1j, float("nan"), float("inf"), 10**12, 10**400]
ODD += [[], [[]], [1, [2]], ["a", "b"], [10**400] * 2, {"a": 1}, np.arange(3), object()]
ODD += [np.float32(0.5), np.float32("inf")]
NOT_FOR_USERS = {"self", "preset", "max_episode_steps"}  # the id and `gymnasium.make` set these


def option_names(env):
    parameters = inspect.signature(type(env.unwrapped.game)).parameters.values()
    names = {x.name for x in parameters if x.kind is not x.VAR_KEYWORD}
    return sorted(names - NOT_FOR_USERS | {"max_cycles", "render_mode"})


def refusal(subject, **options):
    try:
        subject.parallel(**options)  # `gymnasium.make` would trip over some values first
    except ValueError as error:
        return str(error)
    env = subject.single(**options)
    obs, _ = env.reset(seed=0)
    assert obs in env.observation_space
    assert np.isfinite(env.step(env.action_space.sample())[1]).all()
    return None


@pytest.mark.variants
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_odd_option_plays_or_is_refused_by_name(subject):
    for name in option_names(subject.single()):
        for value in ODD:
            message = refusal(subject, **{name: value})
            assert message is None or name.removesuffix("s") in message, (name, value)


@pytest.mark.parametrize("seed", [-1, 1.5, "3", [], [1, [2]], {}], ids=repr)
def test_an_odd_seed_is_refused(subject, seed):
    for make in (subject.single, subject.parallel, lambda: subject.vector(2)):
        with pytest.raises(ValueError, match="seed"):
            make().reset(seed=seed)


@pytest.mark.parametrize("count", [0, -1, 1.5, "3", 10**12, 10**400], ids=lambda x: repr(x)[:14])
def test_an_odd_number_of_envs_is_refused(subject, count):
    with pytest.raises(ValueError, match="num_envs"):
        subject.vector(count)
