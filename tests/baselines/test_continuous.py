import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Tuple
from torch.func import functional_call

import marl_baselines
from marl_baselines import UserError
from support.learning import SMALL, batch_of, built, called, final, observation, train
from support.tables import train_tables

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
    [("maddpg", "gaussian"), ("maddpg", "ou+autoregressive"), ("bicnet", "ou")],
)
@pytest.mark.slow
def test_they_learn_to_aim_within_each_agents_own_bounds(tmp_path, algorithm, explore):
    folder = train_tables(tmp_path, algorithm, explore=[explore], compile="off", **AIMING)
    assert final(folder)[0] > -0.04  # the best constant actions make -0.16
    first, second = marl_baselines.load_policy(folder)((np.float32([0.3]), np.float32([0.7])))
    assert [*first, *second] == pytest.approx([0.3, 0.7, 0.7], abs=0.2)


@pytest.mark.parametrize(("explore", "echo"), [("gaussian", 0), ("ou", 0.85)])
def test_noise_has_its_scale_and_its_memory(explore, echo):
    options = {"noise_start": 0.1, "noise_end": 0.0, "epsilon_steps": 100}
    options |= {"env": "Aiming-v0", "envs": 4000, "replay_size": 16_000}
    module = built("maddpg", explore=[explore], **SMALL | options)

    def act(module, seen):
        return module.strategy.act(lambda _: torch.zeros(2, 4000, 2), seen, module.step)

    seen = observation(torch.ones(2, 4000, 1), 2)
    drawn = [called(module, act, seen, key=key, step=50) for key in range(40)]
    assert drawn[-1].std() == pytest.approx(0.05 / (1 - echo**2) ** 0.5, rel=0.03)
    assert np.corrcoef(drawn[-1].flatten(), drawn[-2].flatten())[0, 1] == pytest.approx(
        echo, abs=0.03
    )
    begins = (torch.arange(4000) < 2000).expand(2, -1)
    first = called(module, act, seen.replace(first=begins), key=40, step=50)
    assert first[:, :2000].std() == pytest.approx(0.05, rel=0.03)
    assert first[:, 2000:].std().item() == pytest.approx(drawn[-1].std().item(), rel=0.05)


def team_of(channel="gru", **options):
    module = built("bicnet", channel=channel, **COMBAT | options).double()
    generator, spec = torch.Generator().manual_seed(0), module.spec
    for parameter in module.parameters():
        parameter.detach().normal_(0, 0.3, generator=generator)
    obs = torch.rand(spec.n_agents, 3, spec.obs_size, generator=generator).double()
    active = (torch.arange(spec.n_agents) != 2)[:, None].expand(-1, 3)  # the third is dead
    seen = observation(obs, 3, active=active, action_mask=active[..., None].expand(-1, -1, 3))
    return module, seen, torch.rand(spec.n_agents, 3, 3, generator=generator).double()


@pytest.mark.parametrize("channel", ["gru", "mean", "none"])
def test_every_living_agents_value_depends_on_all_the_living_but_in_the_control(channel):
    module, seen, action = team_of(channel)
    living = torch.tensor([1, 1, 0, 1, 1]) > 0
    by_obs, by_action = torch.autograd.functional.jacobian(
        lambda obs, x: module.critic(seen.replace(obs=obs), x).sum((1, 2)), (seen.obs, action)
    )
    expected = torch.eye(5) > 0 if channel == "none" else living.expand(5, 5)
    for slopes in (by_obs, by_action):
        assert torch.equal((slopes.abs().sum((2, 3)) > 0)[living], expected[living])


def test_the_actors_gradient_matches_finite_differences():
    module, seen, action = team_of()
    module.forward, batch = module.actor_loss, batch_of(seen, action=action)
    weights = dict(module.actor.named_parameters("actor"))

    def loss(*values):
        return functional_call(module, dict(zip(weights, values, strict=True)), batch)

    assert torch.autograd.gradcheck(loss, tuple(weights.values()), fast_mode=True)


def test_the_number_of_weights_does_not_depend_on_the_number_of_agents():
    few, many = (team_of(env_options={"scenario": name})[0] for name in ("zealot", "15v16"))
    assert few.spec.n_agents < many.spec.n_agents
    assert [x.shape for x in few.parameters()] == [x.shape for x in many.parameters()]


@pytest.mark.slow
def test_a_report_on_combat_has_its_scripted_references(tmp_path):
    options = COMBAT | {"seeds": 2, "envs": 4, "steps": 200, "batch_size": 8}
    options |= {"eval_episodes": 2, "final_episodes": 2, "eval_length": 20}
    folder = train_tables(tmp_path, "bicnet", **options)
    table = marl_baselines.report(folder, mode="greedy", references=["random", "closest"])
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
    ],
)
def test_actions_of_the_wrong_kind_are_refused_with_the_reason(
    tmp_path, algorithm, options, message
):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path, algorithm, steps=20_000, **options)
