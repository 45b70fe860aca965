import pytest
import torch

from marl_baselines.nn.mlp import WIDEST_COPIED, Mlp
from marl_baselines.engine.rng import RunRng


@pytest.mark.parametrize("normed", [False, True])
@pytest.mark.parametrize("width", [5, WIDEST_COPIED + 1])
@pytest.mark.parametrize("agents", [1, 3], ids=["same actions", "own actions"])
def test_shared_inputs_count_as_if_each_network_had_a_copy(normed, width, agents):
    rng = RunRng(torch.arange(2))
    weights = Mlp.initial((width + 4, 8, 2), 3, rng).weights.double().requires_grad_()
    mlp = Mlp((width + 4, 8, 2), weights, normed=normed)
    shared, own = rng.normal((1, 7, width)).double(), rng.normal((agents, 7, 4)).double()
    copied = torch.cat([x.expand(2, 3, 7, -1) for x in (shared, own)], dim=-1)
    outputs = mlp(own, shared=shared), mlp(copied)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), weights) for x in outputs))
