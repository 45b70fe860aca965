"""Gymnasium's and PettingZoo's own checks, which raise on any breach."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import (
    api_test,
    max_cycles_test,
    parallel_api_test,
    parallel_seed_test,
    render_test,
    seed_test,
)
from pettingzoo.test.state_test import state_test as check_state

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.variants
def test_gymnasium_accepts_the_single_env(subject):
    check_env(subject.single(), skip_render_check=True)


@pytest.mark.adapters
def test_gymnasium_accepts_every_render_mode(subject, display):
    check_env(subject.single(render_mode="rgb_array"))


@pytest.mark.variants
def test_pettingzoo_accepts_both_interfaces(subject):
    parallel_api_test(subject.parallel(), num_cycles=200)
    api_test(subject.aec(), num_cycles=200)
    parallel_seed_test(subject.parallel, num_cycles=100)
    seed_test(subject.aec, num_cycles=100)
    check_state(subject.aec(), subject.parallel())


def test_pettingzoo_can_set_the_time_limit(subject):
    if not subject.can_time_out:
        pytest.skip("a game of one step")

    def waiting(make):  # the check assumes that no episode ends early
        def made(**options):
            env = make(**options, **{"stop_chance": 0} if subject.package == "ipd" else {})
            for agent in env.possible_agents:
                space = env.action_space(agent)
                space.sample = partial(np.zeros, space.shape, space.dtype) if space.shape else int
            return env

        return made

    max_cycles_test(
        SimpleNamespace(env=waiting(subject.aec), parallel_env=waiting(subject.parallel))
    )


@pytest.mark.adapters
def test_pettingzoo_accepts_every_render_mode(subject, display):
    render_test(subject.aec)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
@pytest.mark.variants
def test_ids_are_in_pettingzoos_registries(subject):
    expected = subject.parallel().reset(seed=0)[0]
    parallel, aec = (
        pettingzoo.make(kind, subject.id, **subject.options) for kind in ("parallel", "aec")
    )
    aec.reset(seed=0)
    for agent, obs in parallel.reset(seed=0)[0].items():
        assert obs.tolist() == aec.observe(agent).tolist() == expected[agent].tolist()


@pytest.mark.adapters
@pytest.mark.slow
def test_heavy_libraries_are_imported_only_when_used(subject):
    program = f"""
import sys, gymnasium
before = set(sys.modules)
import {subject.package}
print(*set(sys.modules) - before)
env = gymnasium.make({subject.id!r}, **{subject.options!r})
env.reset()
env.step(env.action_space.sample())
print(*set(sys.modules) - before)
"""
    imported, played = subprocess.check_output(
        [sys.executable, "-c", program], text=True
    ).splitlines()
    assert "numba" not in imported.split()
    assert not {"pettingzoo", "PIL", "pyglet", "torch"} & set(played.split())
