"""torch's random and spelled-out functions inside a run, against scipy and torch's own."""

import pytest
import torch
from scipy import stats
from torch import nn
from torch.distributions import Categorical, Normal

from marl_baselines.engine.one_run import call
from marl_baselines.engine.spelled_out import SpelledOut

SIZE = 20_000
ZEROS, CHANCES = torch.zeros(SIZE), torch.tensor([0.1, 0.0, 0.6, 0.3])


def drawn(function, key=1):
    module = nn.Module()
    module.step = step = torch.tensor(0)
    return call(module, lambda _: function(), "update", "float32", torch.tensor(key), step)


@pytest.mark.parametrize(
    ("function", "law"),
    [
        (lambda: torch.rand(SIZE), stats.uniform()),
        (lambda: torch.rand_like(ZEROS), stats.uniform()),
        (lambda: torch.empty(SIZE).uniform_(-2, 3), stats.uniform(-2, 5)),
        (lambda: torch.randn(SIZE), stats.norm()),
        (lambda: torch.randn_like(ZEROS), stats.norm()),
        (lambda: torch.empty(SIZE).normal_(1, 2), stats.norm(1, 2)),
        (lambda: torch.normal(1.0, 2.0, (SIZE,)), stats.norm(1, 2)),
        (lambda: torch.normal(ZEROS, 2.0), stats.norm(0, 2)),
        (lambda: Normal(ZEROS + 1, 2.0).sample(), stats.norm(1, 2)),
        (lambda: Normal(ZEROS + 1, 2.0).rsample(), stats.norm(1, 2)),
        (lambda: torch.empty(SIZE).exponential_(4), stats.expon(scale=1 / 4)),
    ],
)
def test_a_continuous_draw_has_its_law_and_follows_from_the_key_alone(function, law):
    before, sample = torch.get_rng_state(), drawn(function)
    assert stats.kstest(sample, law.cdf).pvalue > 1e-3
    assert sample.equal(drawn(function))
    assert abs(stats.pearsonr(sample, drawn(function, key=2)).statistic) < 0.03
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize(
    ("function", "chances"),
    [
        (lambda: torch.randint(3, (SIZE,)), [1 / 3] * 3),
        (lambda: torch.randint(1, 3, (SIZE,)), [0, 0.5, 0.5]),
        (lambda: torch.randint_like(ZEROS, 2), [0.5, 0.5]),
        (lambda: torch.bernoulli(ZEROS + 0.2), [0.8, 0.2]),
        (lambda: torch.bernoulli(ZEROS, 0.2), [0.8, 0.2]),
        (lambda: torch.empty(SIZE).bernoulli_(ZEROS + 0.2), [0.8, 0.2]),
        (lambda: nn.functional.dropout(ZEROS + 1, 0.75), [0.75, 0, 0, 0, 0.25]),
        (lambda: Categorical(CHANCES).sample((SIZE,)), CHANCES),
        (lambda: torch.multinomial(CHANCES.expand(SIZE, 4), 1)[:, 0], CHANCES),
        (lambda: torch.multinomial(CHANCES.expand(SIZE, 4), 2)[:, 0], CHANCES),
        (lambda: nn.functional.gumbel_softmax(CHANCES.log().expand(SIZE, 4)).argmax(1), CHANCES),
        (lambda: torch.randperm(SIZE) % 2, [0.5, 0.5]),
    ],
)
def test_a_discrete_draw_has_its_probabilities(function, chances):
    before, sample = torch.get_rng_state(), drawn(function)
    chances = torch.as_tensor(chances).tolist()
    assert (sample.long().bincount() / SIZE).tolist() == pytest.approx(chances, abs=0.012)
    assert torch.get_rng_state().equal(before)


def test_two_draws_of_one_call_are_unrelated():
    first, second = drawn(lambda: (torch.rand(SIZE), torch.rand(SIZE)))
    assert abs(stats.pearsonr(first, second).statistic) < 0.03


@pytest.mark.parametrize(
    ("make", "shape"),
    [(lambda: nn.GRUCell(3, 4), (5, 3)), (lambda: nn.BatchNorm2d(3), (5, 3, 2, 2))],
)
def test_a_spelled_out_layer_equals_torchs_in_outputs_gradients_and_state(make, shape):
    def results():
        torch.manual_seed(0)
        layer, x = make().double(), torch.randn(shape).double()
        state = [torch.randn(5, 4).double()] if isinstance(layer, nn.GRUCell) else []
        (output := layer(x, *state)).sin().sum().backward()
        return output, [p.grad for p in layer.parameters()], layer.state_dict(), layer.eval()(x)

    with torch.random.fork_rng():
        wanted = results()
        with SpelledOut():
            torch.testing.assert_close(results(), wanted)
