"""With default options, learners learn the right thing on anyone's environment."""

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines import UserError
from marl_baselines.config import ALGORITHMS, config_class
from marl_baselines.engine.scaling import RewardScale, Standardising
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.environments import Environments
from support.learning import final
from support.little_games import config_of, score, trained

TEAM_LEARNERS = ["iql", "ippo", "mappo"]


@pytest.mark.parametrize("algorithm", TEAM_LEARNERS)
def test_rivals_each_learn_from_their_own_reward(tmp_path, algorithm):
    assert score(trained(tmp_path, algorithm, "Tug", 2_000), "return_agent_0") == 1


@pytest.mark.parametrize(
    ("env", "options", "settled"),
    [
        ("Soccer-v0", {"teams": "none"}, ("own", False)),
        ("IteratedPrisonersDilemma-v0", {}, ("own", False)),
        ("mpe2.simple_spread_v4:parallel_env", {}, ("own", True)),
        ("Two", {}, ("own", False)),
        ("Two", {"reward": "team"}, ("team", True)),
        ("Two", {"share": True}, ("own", True)),
        ("Climbing-v0", {}, ("team", True)),
        ("Sower", {}, ("team", True)),
        ("Foraging-5x5-2p-1f-v4", {}, ("team", True)),
        ("Foraging-5x5-2p-1f-v4", {"preset": "none"}, ("own", False)),
    ],
)
def test_only_a_known_team_shares_its_reward_and_weights(tmp_path, env, options, settled):
    config = trained(tmp_path, "mappo", env, 32, final_episodes=1, **options).experiment().config
    assert (config.reward, config.share) == settled


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        ("vdn", "Tug", {}),
        ("qmix", "Tug", {"env_options": {"total": 5.0}}),
        ("qmix", "Tug", {"env_options": {"chance": 0.002}}),
        ("qmix", "Soccer-v0", {"reward": "team"}),
        ("vdn", "mpe2.simple_tag_v4:parallel_env", {}),
        ("mappo", "Tug", {"reward": "team"}),
        ("commnet", "Tug", {"team_reward": True}),
    ],
)
def test_rivals_rewards_are_never_summed(tmp_path, algorithm, env, options):
    config = config_of(algorithm, env, 400, **options)
    assert len(Environments(RunFolder(tmp_path), {}).problem(config).sides) == 2
    with pytest.raises(UserError, match="are rivals"):
        trained(tmp_path / "out", algorithm, env, 400, **options, teams="none")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("algorithm", "cut", "right"),
    [("iql", {}, 2), ("vdn", {}, 2), ("iql", {"cut_traces": False}, 1)],
)
def test_a_target_of_several_steps_values_the_greedy_policy(tmp_path, algorithm, cut, right):
    assert score(trained(tmp_path, algorithm, "Safe", 3_000, **cut)) == right


def test_every_default_discount_is_long():
    assert {getattr(config_class(name), "gamma", 0.99) for name in ALGORITHMS} == {0.99}


@pytest.mark.parametrize(
    ("algorithm", "steps"),
    [("maddpg", 2_000), ("qmix", 1_500), ("mappo", 1_500), ("commnet", 1_500), ("mf-q", 3_000)],
)
@pytest.mark.parametrize(
    "game",
    [
        {"readings": (3_000, 3_010), "prize": 1e4},
        {"readings": (0, 1e-4), "bound": 1e3, "prize": 1e-4},
    ],
)
def test_the_units_of_observations_and_rewards_do_not_matter(tmp_path, algorithm, steps, game):
    folder = trained(tmp_path, algorithm, "Meter", steps, env_options=game, precision="auto")
    assert score(folder) == pytest.approx(2 * game["prize"])
    assert marl_baselines.evaluate(folder, episodes=20)["mean"].max() == pytest.approx(
        score(folder)
    )


@pytest.mark.parametrize("pooled", [False, True])
def test_running_statistics_are_those_of_all_present_agents_so_far(pooled):
    rng = np.random.default_rng(0)
    features = rng.uniform([3_000, -1e-3], [3_010, 1e-3], (2, 60, 3, 2))  # [R, B, N, F]
    present = rng.random((2, 60, 3, 1)) < 0.7
    obs = torch.tensor(np.concatenate([features, present, present], -1) * present).float()
    scaling = Standardising((2, 1, 3, 4), lambda _, x: x, slice(2, 3), [], pooled)
    for batch in obs.split(7, dim=1):
        scaling.observe(batch)
    seen, axes = np.where(present, features, np.nan), (1, 2) if pooled else 1
    right = (seen - np.nanmean(seen, axes, keepdims=True)) / np.nanstd(seen, axes, keepdims=True)
    scaled = scaling(obs.transpose(1, 2)).transpose(1, 2)
    np.testing.assert_allclose(scaled[..., :2], np.nan_to_num(right), atol=1e-3)
    assert torch.equal(scaled[..., 2:], obs[..., 2:])


def test_rare_values_stay_distinct_and_bounded():
    obs = torch.zeros(1, 100_000, 1, 1)
    obs[0, :2, 0, 0] = torch.tensor([1.0, 2.0])
    scaling = Standardising((1, 1, 1, 1), lambda _, x: x, None, [], False)
    scaling.observe(obs)
    assert scaling(obs.transpose(1, 2))[0, 0, :3, 0].tolist() == pytest.approx(
        [2.5, 5, 0], abs=1e-3
    )


def test_the_unit_of_reward_leaves_out_zeros_and_other_runs():
    scale = RewardScale(torch.zeros(3, 2, dtype=torch.float64))
    scale.observe(torch.tensor([[0.0, 3.0], [0.0, 0.0], [1.0, 0.0]]))
    scale.observe(torch.tensor([[-3.0, 0.0], [0.0, 0.0], [7.0, 0.0]]))
    assert scale.times(torch.ones(3), 1).tolist() == [3, 1, 5]


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("iql", {}),
        ("iql", {"reward": "team", "env_options": {"shared": False}}),
        ("maddpg", {}),
        ("ippo", {}),
        ("commnet", {}),
        ("mf-q", {"steps": 12_000}),
        ("tabular-iql", {}),
    ],
)
def test_the_teams_later_reward_counts_for_an_agent_that_has_left(tmp_path, algorithm, options):
    folder = trained(tmp_path, algorithm, "Sower", **{"steps": 4_000} | options)
    assert (score(folder), final(folder, metric="train_return")[0] > 0.55) == (1, True)


@pytest.mark.parametrize(
    ("algorithm", "options", "metric"),
    [
        ("iql", {"lookahead": 3}, "mean_q"),
        ("maddpg", {"lookahead": 3}, "mean_q"),
        ("ippo", {}, "mean_value"),
        ("mf-q", {"tau": 0.5}, "mean_q"),
    ],
)
def test_an_agent_that_is_truncated_alone_bootstraps(tmp_path, algorithm, options, metric):
    options = options | {"gamma": 0.5, "eval_interval": 2_000}
    folder = trained(tmp_path, algorithm, "Cut", 3_000, **options)
    assert final(folder, metric=metric) == [pytest.approx(1 / (1 - 0.5), abs=0.05)]


def test_an_n_step_soft_target_has_the_entropy_in_between(tmp_path):
    options = {"gamma": 0.5, "alpha": 1.0, "alpha_lr": 0, "eval_interval": 2_000, "eval_length": 1}
    folder = trained(tmp_path, "masac", "Endless", 3_000, lookahead=3, **options)
    assert final(folder, metric="mean_q") == [pytest.approx(np.log(2), abs=0.02)]


def test_values_are_reported_in_the_units_of_the_reward(tmp_path):
    options = {"env_options": {"prize": 500.0}, "eval_interval": 1_500}
    folder = trained(tmp_path, "ippo", "Meter", 3_008, **options)
    per_agent = final(folder, metric="train_return")[0] / 2
    assert final(folder, metric="mean_value") == [pytest.approx(per_agent, rel=0.02)]


def test_ppos_critic_loss_is_that_of_its_standardised_values(tmp_path):
    losses = [
        final(trained(tmp_path / str(x), "ippo", "Meter", 64, **options), metric="critic_loss")
        for x in (1.0, 1_024.0)
        if (options := {"env_options": {"prize": x}, "scale_rewards": False})
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-2)
    assert 0.5 < losses[0][0] < 2  # a critic that knows nothing yet, of targets with variance 1
