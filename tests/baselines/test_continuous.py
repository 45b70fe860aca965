import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Tuple

import marl_baselines
from marl_baselines import UserError
from marl_baselines.exploration.registry import find_strategy
from marl_baselines.learners.networks import Networks
from marl_baselines.nn.batch import Batch
from support.learning import final, one_run, scores, train
from support.tables import started, train_tables

COMBAT = {"env": "Combat-v0", "hidden": (8, 8), "replay_size": 1000, "warmup_steps": 100}
AIMING = {"env": "Aiming-v0", "steps": 6000, "eval_interval": 6000, "hidden": (32, 32)}
AIMING |= {"actor_lr": 3e-3, "critic_lr": 0.01, "warmup_steps": 1000, "replay_size": 6000}
AIMING |= {"batch_size": 64, "envs": 10, "update_interval": 10, "final_episodes": 100}
AIMING |= {"logit_penalty": 1e-3}


class Aiming(gymnasium.Env):
    """Each agent sees a number, and loses its squared distance from that. Bounds differ."""

    observation_space = Tuple([Box(0, 1), Box(0, 1)])
    action_space = Tuple([Box(0, 1), Box(np.float32([-1, 0]), np.float32([1, 2]))])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.aims = self.np_random.uniform(0.1, 0.9, (2, 1)).astype(np.float32)
        return tuple(self.aims), {}

    def step(self, actions):
        assert tuple(actions) in self.action_space
        rewards = [
            -float(np.square(x - aim).sum()) for x, aim in zip(actions, self.aims, strict=True)
        ]
        return self.reset()[0], rewards, True, False, {}


gymnasium.register("Aiming-v0", entry_point=Aiming)


@pytest.mark.parametrize(
    ("algorithm", "explore"),
    [("maddpg", x) for x in ("gaussian", "thompson", "autoregressive", "ou+autoregressive-gibbs")]
    + [("bicnet", "ou")],
)
def test_they_learn_to_aim_within_each_agents_own_bounds(tmp_path, algorithm, explore):
    folder = train_tables(tmp_path, algorithm, explore=[explore], compile="off", **AIMING)
    assert final(folder)[0] > -0.04  # the best constant actions make -0.16
    first, second = marl_baselines.load_policy(folder)((np.float32([0.3]), np.float32([0.7])))
    assert [*first, *second] == pytest.approx([0.3, 0.7, 0.7], abs=0.2)


@pytest.mark.parametrize(("explore", "echo"), [("gaussian", 0), ("ou", 0.85)])
def test_noise_has_its_scale_and_its_memory(explore, echo):
    options = {"noise_start": 0.1, "noise_end": 0.0, "epsilon_steps": 100}
    stack = one_run(explore, env="Aiming-v0", envs=4000, replay_size=16_000, **options)
    strategy, keys = find_strategy(explore)(Networks(stack)), stack.keys("test")
    obs, step = torch.ones(1, 2, 4000, stack.layout.obs_size), torch.tensor(50)
    drawn = [
        strategy.act(lambda _: torch.zeros(1, 2, 4000, 2), obs, step, keys.next())
        for _ in range(40)
    ]
    assert drawn[-1].std() == pytest.approx(0.05 / (1 - echo**2) ** 0.5, rel=0.03)
    assert np.corrcoef(drawn[-1].flatten(), drawn[-2].flatten())[0, 1] == pytest.approx(
        echo, abs=0.03
    )
    ended = torch.arange(4000)[None] < 2000
    strategy.forget(ended)
    first = strategy.act(lambda _: torch.zeros(1, 2, 4000, 2), obs, step, keys.next())
    assert first[0, :, :2000].std() == pytest.approx(0.05, rel=0.03)
    assert first[0, :, 2000:].std().item() == pytest.approx(drawn[-1].std().item(), rel=0.05)


def team_of(channel="gru", **options):
    learner, _ = started("bicnet", channel=channel, precision="float32", **COMBAT | options)
    generator, layout = torch.Generator().manual_seed(0), learner.stack.layout
    for network in (learner.actor, learner.critic):
        network.mlp.weights.data = (
            0.3 * torch.randn(network.mlp.weights.shape, generator=generator).double()
        )
    obs = torch.rand(1, layout.agents, 3, layout.obs_size, generator=generator).double()
    obs[..., -4:], obs[:, 2, :, -4:] = 1, 0  # the third is dead
    return learner, obs, torch.rand(1, layout.agents, 3, 3, generator=generator).double()


@pytest.mark.parametrize("channel", ["gru", "mean", "none"])
def test_every_living_agents_value_depends_on_all_the_living_but_in_the_control(channel):
    learner, obs, actions = team_of(channel)
    critic, living = learner.net(learner.critic.mlp), torch.tensor([1, 1, 0, 1, 1]) > 0
    by_obs, by_action = torch.autograd.functional.jacobian(
        lambda *x: critic(*x).sum((0, 2, 3)), (obs, actions)
    )
    expected = torch.eye(5) > 0 if channel == "none" else living.expand(5, 5)
    for slopes in (by_obs[..., :-1], by_action):
        assert torch.equal((slopes.abs().sum((1, 3, 4)) > 0)[living], expected[living])


def test_the_actors_gradient_matches_finite_differences():
    learner, obs, actions = team_of()
    batch = Batch(obs, actions, None, None, None, obs[..., -1])

    def loss(weights):
        return learner.actor_loss(type(learner.actor.mlp)(learner.actor.mlp.shapes, weights), batch)

    weights = learner.actor.mlp.weights.clone().requires_grad_()
    assert torch.autograd.gradcheck(loss, weights, fast_mode=True)


def test_the_number_of_weights_does_not_depend_on_the_number_of_agents():
    few, many = (team_of(env_options={"scenario": name})[0] for name in ("zealot", "15v16"))
    assert few.actor.mlp.weights.shape == many.actor.mlp.weights.shape
    assert few.critic.mlp.weights.shape == many.critic.mlp.weights.shape


def test_the_workflow_works_and_extending_equals_training_in_one_go(tmp_path):
    options = COMBAT | {"seeds": 2, "envs": 4, "eval_interval": 200, "epsilon_steps": 300}
    options |= {"eval_episodes": 2, "final_episodes": 2, "eval_length": 20, "batch_size": 8}
    options |= {"anneal_steps": 350, "prioritised": True}
    whole = train_tables(tmp_path / "a", "bicnet", steps=400, **options)
    part = train_tables(tmp_path / "b", "bicnet", steps=200, **options)
    assert scores(marl_baselines.resume(part, steps=400, quiet=True)) == scores(whole)
    policy = marl_baselines.load_policy(whole)
    assert len(marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=1)) == 1
    table = marl_baselines.report(whole, mode="greedy", references=["random", "closest"])
    assert table["mean"].iloc[1] < table["mean"].iloc[2]


def test_continuous_simple_spread_trains(tmp_path):
    game = {
        "env": "mpe2.simple_spread_v4:parallel_env",
        "env_options": {"continuous_actions": True},
    }
    assert final(train(tmp_path, explore=["gaussian"], **game), metric="critic_loss")[0] > 0


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("maddpg", {"env": "Combat-v0", "explore": ["gumbel"]}, "cannot explore the continuous"),
        ("maddpg", {"env": "Soccer-v0", "explore": ["gaussian"]}, "cannot explore the discrete"),
        ("bicnet", {"env": "Soccer-v0", "explore": ["epsilon"]}, "needs continuous actions"),
        ("commnet", {"env": "Combat-v0"}, "needs Discrete actions"),
    ],
)
def test_actions_of_the_wrong_kind_are_refused_with_the_reason(
    tmp_path, algorithm, options, message
):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path, algorithm, steps=20_000, **options)
