"""The seeds of an environment's episodes, and closing one that is made anew for each seed."""

import random

import numpy as np
import pytest

import marl_baselines
from marl_baselines.envs.episodes import reference_returns
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.trial import tried
from support import little_games
from support.little_games import Two, trained


def episode_seeds(monkeypatch, first, episodes):
    adapter, seeds = find_task("support.little_games:Two", {}).single(), []
    monkeypatch.setattr(adapter.env, "reset", lambda seed: seeds.append(seed) or ((0, 0), {}))
    for seed in [first] + [None] * (episodes - 1):
        adapter.reset(seed)
    return seeds


def test_the_seeds_of_episodes_repeat_with_the_first_and_do_not_cycle(monkeypatch):
    seeds = episode_seeds(monkeypatch, 0, 120_000)  # a 31-bit chain cycled after 104,439
    assert len(set(seeds)) > len(seeds) - 20  # about 3 coincide by chance
    assert 0 <= min(seeds) <= max(seeds) < 2**31
    assert episode_seeds(monkeypatch, 0, 10) == seeds[:10]


def test_environments_that_once_get_the_same_seed_part_again(monkeypatch):
    seeds = episode_seeds(monkeypatch, 5, 100)
    for first in (5 + 2**31, seeds[1]):
        assert len(set(seeds) & set(episode_seeds(monkeypatch, first, 100))) == 1


def test_a_trace_is_played_with_the_seeds_that_format_3_recorded(monkeypatch):
    seeds, reset = [], Two.reset
    monkeypatch.setattr(Two, "reset", lambda env, seed: seeds.append(seed) or reset(env, seed=seed))
    tried(find_task("support.little_games:Two", {}))
    assert [seed for seed in seeds if seed][:3] == [16979904, 735827831, 1988585793]


class Drawn(Two):
    """Its constructor draws from a global generator, so each seed makes a new one."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    unclosed: list  # of all copies

    def __init__(self, render_mode=None):
        self.shade = random.randrange(256)

    def step(self, actions):
        self.unclosed.append(self)
        return super().step(actions)

    def render(self):
        return np.full((4, 4, 3), self.shade, np.uint8)

    def close(self):
        self.unclosed[:] = [env for env in self.unclosed if env is not self]


@pytest.mark.parametrize("use", ["watch", "reference"])
def test_every_environment_that_played_is_closed(tmp_path, monkeypatch, use):
    monkeypatch.setattr(little_games, "Drawn", Drawn, raising=False)
    monkeypatch.setattr(Drawn, "unclosed", [], raising=False)
    if use == "watch":
        policy = marl_baselines.load_policy(trained(tmp_path, "ippo", "Drawn", 32))
        marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=2)
    else:
        reference_returns(find_task("support.little_games:Drawn", {}), "random", 2)
    assert Drawn.unclosed == []
