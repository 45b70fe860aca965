"""The built-in networks and Adam, against torch's own modules and optimiser."""

import copy

import pytest
import torch
from torch import nn

from marl_baselines.algorithms.optimizer import Optimizer
from marl_baselines.engine.spelled_out import SpelledOut
from marl_baselines.networks import MLP, PerAgent
from support.learning import SMALL, built, layers_of, observation


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def plain_mlp(layers, layer_norm=False):
    modules = []
    for matrix, bias in layers:
        linear = nn.Linear(*matrix.shape[::-1], dtype=matrix.dtype)
        linear.load_state_dict({"weight": matrix, "bias": bias})
        norm = nn.LayerNorm(len(bias), elementwise_affine=False) if layer_norm else nn.Identity()
        modules += [linear, norm, nn.ReLU()]
    return nn.Sequential(*modules[:-2])


def per_agent(modules):
    return PerAgent(iter(copy.deepcopy(modules)).__next__, len(modules))


def assert_alike(ours, outputs, theirs, expected):
    """Check the outputs, and the gradients of one module against those of one for each agent."""
    torch.testing.assert_close(outputs, expected)
    outputs.square().sum().backward()
    expected.square().sum().backward()
    for parameter, *each in zip(ours.parameters(), *(x.parameters() for x in theirs), strict=True):
        grads = torch.stack([x.grad for x in each])
        torch.testing.assert_close(parameter.grad, grads.view_as(parameter))


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("copies", [1, 3])
def test_each_agents_mlp_equals_a_sequential_of_its_own(copies, layer_norm):
    mlps = [MLP((5, 8, 4, 2), layer_norm).double() for _ in range(copies)]
    theirs = [plain_mlp([(x.weight, x.bias) for x in mlp.layers], layer_norm) for mlp in mlps]
    ours, x = per_agent(mlps), torch.randn(3, 6, 7, 5).double()
    expected = torch.stack([theirs[agent % copies](x[agent]) for agent in range(3)])
    assert_alike(ours, ours(x), theirs, expected)
    torch.testing.assert_close(ours(x[1:], agents=slice(1, 3)), expected[1:])


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("agents", [1, 2], ids=["same actions", "own actions"])
def test_a_central_critics_inputs_count_as_if_each_agent_had_a_copy(layer_norm, agents):
    critic = built("maddpg", layer_norm=layer_norm, **SMALL).critic.double()
    theirs = [plain_mlp([(w[i], b[i]) for w, b in layers_of(critic)], layer_norm) for i in (0, 1)]
    obs, actions = torch.randn(2, 7, 9).double(), torch.randn(agents, 7, 12).double()
    expected = [theirs[i](torch.cat([*obs, actions[i % agents]], dim=-1)) for i in (0, 1)]
    assert_alike(critic, critic(observation(obs, 6), actions), theirs, torch.stack(expected))


@pytest.mark.parametrize("copies", [1, 3])
def test_the_gru_is_torchs(copies):
    theirs = [nn.GRUCell(3, 4).double() for _ in range(copies)]
    ours, (x, h) = per_agent(theirs), torch.randn(3, 5, 7).double().split([3, 4], dim=-1)
    with SpelledOut():
        outputs = ours(x, h)
    expected = torch.stack([theirs[agent % copies](x[agent], h[agent]) for agent in range(3)])
    assert_alike(ours, outputs, theirs, expected)


@pytest.mark.parametrize("copies", [1, 3])
def test_adam_is_torchs_with_each_agents_gradient_clipped_by_itself(copies):
    theirs = [MLP((5, 8, 2)) for _ in range(copies)]
    adams = [torch.optim.Adam(mlp.parameters(), 0.01) for mlp in theirs]
    optimizer = Optimizer(nn.Sequential(ours := per_agent(theirs)))
    clipped = set()
    for step in range(12):
        x, scales = torch.randn(copies, 7, 5), 10.0 ** ((torch.arange(copies) + step) % 3 - 2)
        optimizer.step((ours(x).square().sum((1, 2)) * scales).sum(), [ours], 0.01, 0.5)
        for mlp, adam, inputs, scale in zip(theirs, adams, x, scales, strict=True):
            adam.zero_grad()
            (mlp(inputs).square().sum() * scale).backward()
            clipped.add(bool(nn.utils.clip_grad_norm_(mlp.parameters(), 0.5) > 0.5))
            adam.step()
        torch.testing.assert_close(ours.state_dict(), per_agent(theirs).state_dict())
    assert clipped == {False, True}
