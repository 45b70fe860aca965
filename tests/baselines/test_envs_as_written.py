"""Where an environment's intent is plain, it trains. Otherwise one message names the cause."""

import random
import sys

import numpy as np
import pettingzoo
import pytest
import torch

import marl_baselines
from marl_baselines import UserError
from marl_baselines.cli import main
from support import little_games
from support.learning import final
from support.little_games import Sower, config_of, score, trained

NEEDS_REGISTRY = pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="an old PettingZoo")


@pytest.mark.parametrize(
    "habit",
    ["late spaces", "undeclared dict", "past its space", "keeps its agents", "flag for all"],
)
def test_a_harmless_habit_trains(tmp_path, habit):
    folder = trained(tmp_path, "ippo", "Sloppy", 1_000, env_options={"habit": habit})
    assert (score(folder), score(folder, "episode_length")) == (2, 1)


@pytest.mark.parametrize(
    ("env", "habit", "named"),
    [
        ("Sloppy", "no possible_agents", "must have possible_agents"),
        ("Sloppy", "mask of logits", "1 for legal and 0 for illegal"),
        ("Sloppy", "short mask", "must have 2 entries"),
        ("Sloppy", "text", "observes MultiDiscrete.*but got 'heads'"),
        ("Sloppy", "asserts", r"AssertionError.*little_games.py, line \d+"),
        ("Sloppy", "pays by number", "not among its possible_agents"),
        ("Sloppy", "pays a list", "a dict of rewards"),
        ("Sloppy", "not shared", r"says shared_reward, but its agents are paid \[1.0, 2.0\]"),
        ("Sloppy", "heads", "reports 'heads', but a step's info lacks"),
        ("Sloppy", "return", "a column of ours"),
        ("converted_env", None, "take turns"),
        ("singleton_env", None, "the same object"),
        ("Endless", None, "went on for 100,000 steps"),
        ("nashpy-duel-v0", None, "nashpy:nashpy-duel-v0"),
        ("Foraging-3x3-2p-5f-v4", None, "impossible"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, monkeypatch, env, habit, named):
    monkeypatch.setattr("marl_baselines.envs.survey.SECONDS", 1_000)
    monkeypatch.delitem(sys.modules, "nashpy", raising=False)
    with pytest.raises(UserError, match=named) as raised:
        trained(tmp_path / "out", "ippo", env, 64, env_options={"habit": habit} if habit else {})
    assert "parallelizable" not in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_observations_that_no_table_holds_are_refused_at_the_start(tmp_path):
    with pytest.raises(UserError, match="must be whole numbers"):
        trained(
            tmp_path / "out",
            "tabular-iql",
            "Meter",
            8,
            env_options={"bound": 1, "readings": (0, 0.5)},
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "env",
    [
        "Foraging-grid-2s-8x8-2p-2f-v3",
        "Foraging-7s-20x20-5p-3f-coop-v2",
        "lbforaging:Foraging-21x21-2p-1f",
        pytest.param("mpe2:mpe/simple_spread_v4", marks=NEEDS_REGISTRY),
    ],
)
def test_any_id_that_its_package_accepts_trains(tmp_path, env):
    folder = trained(tmp_path, "ippo", env, 32, final_episodes=1)
    assert marl_baselines.evaluate(folder, episodes=1)["step"].tolist() == [32, 32]


@pytest.mark.parametrize("algorithm", ["iql", "mappo", "tabular-iql"])
@pytest.mark.parametrize("since", [1, 60])
def test_a_mask_is_heeded_whenever_it_comes(tmp_path, algorithm, since):
    folder = trained(tmp_path, algorithm, "Locked", 800, env_options={"since": since})
    assert final(folder, metric="train_return")[0] > 0  # and `step` has asserted the rest
    assert marl_baselines.load_policy(folder)((0, 0), {"action_mask": [[1, 0], [1, 0]]}) == [0, 0]


@pytest.mark.parametrize("algorithm", ["maddpg", "ippo", "tabular-iql"])
def test_flags_per_agent_end_each_agents_episode(tmp_path, algorithm):
    folder = trained(tmp_path, algorithm, "Race", 256)
    figures = ["return_agent_0", "return_agent_1", "episode_length", "train_return"]
    assert [final(folder, metric=name) for name in figures] == [[2], [4], [4], [6]]


def test_a_shared_reward_counts_once_whoever_is_paid_it(tmp_path):
    folder = trained(tmp_path, "tabular-iql", "Sower", 2_000)
    assert marl_baselines.evaluate(folder, episodes=10)["mean"].item() == 1
    table = marl_baselines.report(folder, references=["random"])
    assert table["mean"].tolist() == [1, pytest.approx(0.5, abs=0.1)]


@pytest.mark.parametrize("source", ["numpy", "random", "torch", "old", "anew", "when made"])
def test_a_run_follows_from_its_seed_whatever_generator_the_env_uses(tmp_path, source):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tobytes(), legacy[2], torch.get_rng_state().tolist()

    game = {"env_options": {"source": source}}
    both = trained(tmp_path / "a", "tabular-iql", "Gambler", 80, seeds=2, **game).metrics()
    before = states()  # now that all is imported and compiled
    alone = trained(tmp_path / "b", "tabular-iql", "Gambler", 80, first_seed=1, **game)
    assert states() == before
    figures = ["return", "train_return", "q_change"]
    np.testing.assert_equal(
        both.query("seed == 1")[figures].values, alone.metrics()[figures].values
    )
    assert both["return"].nunique() > 2


def test_a_single_0_is_no_sign_of_one_team(tmp_path, monkeypatch):
    def step(env, actions):
        env.time += 1
        return env.view(), [1, -1] if env.time == 60 else 0, env.time == 60, False, {}

    monkeypatch.setattr(little_games.Two, "step", step)
    with pytest.raises(UserError, match="sum to 0"):
        trained(tmp_path, "mappo", "Two", 32, reward="team", teams="none")
    assert trained(tmp_path, "mappo", "Two", 32).experiment().config.teams == ("0", "1")


def test_an_env_that_ignores_its_seed_is_said_to(tmp_path, capsys):
    game = {"env_options": {"source": "unseeded"}}
    folder = marl_baselines.train(config_of("tabular-iql", "Gambler", 80, out=tmp_path, **game))
    assert "plays differently from one seed" in capsys.readouterr().out
    assert marl_baselines.resume(folder, steps=160).metrics()["step"].max() == 160


def test_a_policy_leaves_out_an_agent_that_has_just_left(tmp_path):
    policy = marl_baselines.load_policy(trained(tmp_path, "commnet", "Sower", 32))
    env, seen = Sower(), []
    choose = policy.choose
    policy.choose = lambda rows: seen.append(rows) or choose(rows)
    obs, _, terminated, truncated, infos = env.step(policy(*env.reset(seed=0)))
    assert list(policy(obs, infos, terminated, truncated)) == env.agents == ["late"]
    assert seen[-1].any(-1).tolist() == [False, True]


class OldPainter(little_games.Two):
    def __init__(self, render_mode=None, draws=True):
        self.draws = draws

    def render(self, mode="human"):
        return np.full((4, 4, 3), 99, np.uint8) if self.draws and mode == "rgb_array" else True


def test_a_video_is_written_or_its_failure_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(little_games, "OldPainter", OldPainter, raising=False)
    for draws in (True, False):
        trained(tmp_path / str(draws), "tabular-iql", "OldPainter", 8, env_options={"draws": draws})
    main(["watch", str(tmp_path / "True"), "--video", str(tmp_path / "a.gif")])
    with pytest.raises(SystemExit, match="2"):
        main(["watch", str(tmp_path / "False"), "--video", str(tmp_path / "b.gif")])
    assert "render() must give bytes" in capsys.readouterr().err
    assert [path.name for path in tmp_path.glob("*.gif")] == ["a.gif"]
