"""Teams, groups, opponents and snapshots."""

import shutil

import pytest
import torch

import marl_baselines
from marl_baselines import UserError, make_config
from marl_baselines.cli import main
from marl_baselines.envs.roles import parsed
from marl_baselines.experiment import Experiment
from support.kinds import Tussle
from support.learning import (
    built,
    final,
    learner_for,
    observation,
    scores,
    stack_of,
    tiny,
    weights_after,
)

GAME = {"env": "support.kinds:Tussle", "teams": ["hunter", "prey"]}
LEARNING = {"steps": 1_200, "envs": 8, "batch_size": 32, "final_episodes": 200, "eval_episodes": 50}
LEARNING |= {"eval_interval": 1_200, "hidden": (16,), "epsilon_steps": 1_200, "anneal_steps": 1_200}
LEARNER = {"rollout": 3, "minibatches": 1, "hidden": [5], "recurrent": True, "hidden_state": 3}


def train(out, algorithm, quiet=True, **options):
    config = make_config(algorithm, out=out, **tiny(algorithm) | GAME | options)
    return marl_baselines.train(config, quiet=quiet)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return train(tmp_path_factory.mktemp("both"), "qmix", **LEARNING, teams=[])


def test_teams_are_found_by_name_and_qmix_plays_both_sides(both, capsys):
    assert both.experiment().config.teams == ("0,2", "1")
    policy = marl_baselines.load_policy(both)
    assert [x.spec.n_agents for x in policy.algorithms] == [2, 1]
    signs = torch.tensor([[0] * 3, [1] * 3])
    assert policy(signs).equal(signs)
    assert policy(dict.fromkeys(Tussle.possible_agents, 1)) == dict.fromkeys(policy.actors, 1)
    for table in (marl_baselines.report(both), marl_baselines.evaluate(both, episodes=50)):
        assert (table["team_0"] + table["team_1"]).tolist() == pytest.approx([0, 0])
    main(["watch", str(both.path), "--episodes=1", f"--video={both.path / 'a.gif'}"])
    assert "0.000 against 0.000" in capsys.readouterr().out


def test_a_random_opponent_is_right_half_of_the_time(tmp_path, capsys):
    folder = train(tmp_path, "iql", False, **LEARNING, opponent="random", teams=["prey", "hunter"])
    assert final(folder, metric="return_team_0") == pytest.approx([3 / 2], abs=0.15)
    printed = capsys.readouterr().out
    assert "Teams: prey_0; hunter_0, hunter_1. All but the first are played by random." in printed
    assert "Team 1, --metric return_team_1:" in printed
    with pytest.raises(UserError, match="'hunter_0' played at random"):
        train(tmp_path / "next", "iql", opponent=folder, teams=["prey", "hunter"])


def test_a_saved_opponent_plays_as_it_did_even_after_its_folder_has_changed(both, tmp_path):
    rival = shutil.copytree(both.path, tmp_path / "rival")
    folder = train(tmp_path / "a", "mappo", opponent=rival, final_episodes=200, eval_episodes=50)
    assert final(folder, "sampled", "return_team_1") == pytest.approx([3 / 2], abs=0.2)
    before = marl_baselines.evaluate(folder, episodes=20)
    shutil.rmtree(rival)
    with pytest.raises(UserError, match="is no run folder"):
        marl_baselines.evaluate(folder)
    train(rival, "qmix", hidden=(16,))
    assert marl_baselines.evaluate(folder, episodes=20).equals(before)


MATCHES = [
    ("qmix", {"opponent": "mappo", "opponent_options": LEARNER, "opponent_steps": 96}),
    ("ippo", {"snapshots": 2, "snapshot_interval": 20, "recurrent": True, "hidden_state": 3}),
    ("maddpg", {"opponent": "random"}),
]


@pytest.mark.parametrize(("algorithm", "options"), MATCHES)
def test_a_match_resumes_exactly_and_ignores_its_stack(tmp_path, monkeypatch, algorithm, options):
    monkeypatch.setattr("marl_baselines.engine.opponents.ROUNDS_PER_DRAW", 3)
    whole = train(tmp_path / "a", algorithm, **options)
    part = train(tmp_path / "b", algorithm, **options, steps=48)
    assert scores(marl_baselines.resume(part, steps=96, quiet=True)) == scores(whole)
    runs = Experiment(algorithm, tiny(algorithm) | GAME | options | {"seeds": 2}).runs
    stacked, (alone,) = weights_after(runs, 48)[1], weights_after(runs[1:], 48)
    torch.testing.assert_close(stacked, alone, rtol=0, atol=1e-4)


def test_a_snapshot_is_an_earlier_policy_and_plays_where_its_team_does_not_learn():
    options = tiny("ippo") | GAME | {"snapshots": 3, "snapshot_interval": 16}
    match = learner_for(stack_of(Experiment("ippo", options).runs)).collector()
    live, earlier = (seat.player for seat in match.seats[:2])
    name, history = "actor.head.module.layers.0.weight", []
    for step in (0, 16, 32):
        match.advance(step)
        history.append(dict(live.learner.snapshot(0))[name].clone())
    assert earlier.pool[f"0.{name}"].equal(torch.stack(history))
    assert not history[0].equal(history[1])
    envs = [seat.plays[0].tolist() for seat in match.seats]
    assert envs == [[0, 1, 2, 3], [4, 5], [0, 1, 4, 5], [2, 3]]


def test_a_group_shares_weights_and_others_do_not():
    module = built("iql", **tiny("iql") | GAME | {"teams": ["all"]})
    module.actor(observation(torch.ones(3, 1, 2), 2))[2].sum().backward()
    by_copy = module.actor.head.module.layers[0].weight.grad.flatten(1).any(1)
    assert by_copy.tolist() == [True, False]


def test_teams_are_named_by_number_name_or_role():
    assert parsed("teams", ["prey", "0, hunter_1"], Tussle.possible_agents) == (1, 0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teams": ["hunter"]}, "leaves out 'prey_0'"),
        ({"teams": ["hunter", "pray"]}, "did you mean 'prey'"),
        ({"teams": ["all", "prey"]}, "'prey_0' twice"),
        ({"teams": ["all"], "opponent": "random"}, "two teams or more"),
        ({"opponent": "qmx"}, "no run folder, and no algorithm"),
        ({"opponent": "minimax-q"}, "name its run folder"),
        ({"opponent": "iql", "opponent_options": {"envs": 3}}, "holds for both sides"),
        ({"opponent": "random", "snapshots": 2}, "for self-play"),
        ({"opponent_options": {"lr": 0.1}}, "an opponent that learns"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path / "out", "iql", **options)
    assert not (tmp_path / "out").exists()
