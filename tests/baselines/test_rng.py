import numpy as np
import torch
from scipy import stats

from marl_baselines.engine.rng import RunKeys
from marl_baselines.functional import gumbel_like
from support.learning import SMALL, built, called

CPU = torch.device("cpu")


def test_draws_follow_their_distributions():
    rng = RunKeys([0], "test", CPU).next()
    uniform = rng.uniform((200_000,))[0]
    assert 0 < uniform.min() < uniform.max() < 1
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3
    assert stats.kstest(rng.normal((1000, 100)).flatten(), "norm").pvalue > 1e-3
    assert stats.chisquare(rng.integers(7, (100_000,))[0].bincount()).pvalue > 1e-3
    assert stats.kstest(rng.integers(2**31, (100_000,))[0] / 2**31, "uniform").pvalue > 1e-3


def test_gumbel_noise_from_a_runs_stream_follows_its_distribution():
    noise = called(built("maddpg", **SMALL), lambda _, x: gumbel_like(x), torch.empty(1000, 100))
    assert stats.kstest(noise.flatten(), "gumbel_r").pvalue > 1e-3


def test_neighbouring_positions_calls_and_seeds_are_independent():
    keys = RunKeys([0, 1], "test", CPU)
    draws = torch.stack([keys.next().integers(8, (4096,)) for _ in range(200)])  # [call, R, i]
    pairs = [(draws[:-1], draws[1:]), (draws[:, 0], draws[:, 1])]
    pairs += [(draws[..., :-lag], draws[..., lag:]) for lag in (1, 2, 64, 1024)]
    for first, second in pairs:
        assert stats.chisquare((8 * first + second).flatten().bincount()).pvalue > 1e-4


def test_a_stream_follows_from_its_seed_and_purpose_and_not_its_slot():
    def draws(seeds, purpose):
        return RunKeys(seeds, purpose, CPU).next().uniform((50,)).numpy()

    np.testing.assert_array_equal(draws([3, 4], "a")[1], draws([4], "a")[0])
    assert not np.isin(draws([4], "a"), draws([4], "b")).any()
