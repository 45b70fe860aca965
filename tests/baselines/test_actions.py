"""Action spaces of every kind, against Gymnasium's `contains` and torch's distributions."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import integrate, stats
from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution

import marl_baselines
from marl_baselines import EnvSpec, UserError
from marl_baselines.envs.codec import Codec
from marl_baselines.experiment import Experiment
from marl_baselines.networks.actions import actions_of
from support.kinds import Anything
from support.learning import observation, tiny, weights_after

NESTED = spaces.Dict(
    gear=spaces.Discrete(3, start=-1),
    hands=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(np.float32([0, 5]), np.float32([1, 7]))]),
)
SPACES = [NESTED, spaces.MultiDiscrete([[2, 4]], start=[[1, 0]]), spaces.Box(-3, 3, (1, 1))]


def codec_of(actions):
    return Codec(range(len(actions)), [spaces.Discrete(2)] * len(actions), actions, True, {})


def test_random_actions_lie_in_each_agents_space_and_cover_it():
    codec, rng = codec_of(SPACES), np.random.default_rng(0)
    rows = codec.blank()
    for agent in range(3):
        codec.fill(rows, agent, 0)
    drawn = codec.layout.random_actions(np.stack([rows] * 300), rng)
    played = [[codec.action(at, x) for x in drawn[:, at]] for at in range(3)]
    for agent, (space, actions) in enumerate(zip(SPACES, played, strict=True)):
        assert all(map(space.contains, actions))
        again = codec.action(agent, codec.chosen(agent, actions[0]))
        np.testing.assert_allclose(*(spaces.flatten(space, x) for x in (again, actions[0])), 1e-6)
    assert {x["gear"] for x in played[0]} == {-1, 0, 1}
    assert len({x.tobytes() for x in played[1]}) == 8


@pytest.mark.parametrize("mask", [(np.array([0, 1]), np.array([1, 0, 0])), [0, 1, 1, 0, 0]])
def test_a_mask_of_several_choices_is_a_tuple_or_flat(mask):
    codec = codec_of([spaces.MultiDiscrete([2, 3])])
    codec.fill(rows := codec.blank(), 0, 0, mask)
    drawn = codec.layout.random_actions(np.stack([rows] * 20), np.random.default_rng(0))
    assert {tuple(codec.action(0, x)) for x in drawn[:, 0]} == {(1, 0)}


@pytest.fixture
def mixed():
    """Two choices of three, and two numbers. The last option and the last number are masked."""
    sizes = {"n_agents": 1, "n_actions": 8, "n_choices": 2, "n_continuous": 2}
    actions = actions_of(EnvSpec(name="", observation_space=spaces.Box(0, 1), **sizes))
    outputs = torch.tensor([0.3, -1, 0.5, 2, 1, 9, 0.7, 3, -0.5, 1]).expand(1, 20_000, 10)
    legal = torch.tensor([1, 1, 1, 1, 1, 0, 1, 0]).bool().expand(1, 20_000, 8)
    torch.manual_seed(0)
    return actions, actions.mask(outputs, observation(outputs, 8, action_mask=legal))


def test_log_probabilities_are_those_of_torchs_distributions(mixed):
    actions, outputs = mixed
    action = (policy := actions.distribution(outputs)).sample()
    squashed = TransformedDistribution(Normal(0.7, math.exp(-0.5)), TanhTransform())
    wanted = (
        Categorical(logits=torch.tensor([0.3, -1, 0.5])).log_prob(action[..., :3].argmax(-1))
        + Categorical(logits=torch.tensor([2.0, 1])).log_prob(action[..., 3:6].argmax(-1))
        + squashed.log_prob(action[..., 6])
    )
    torch.testing.assert_close(policy.log_prob(action), wanted, atol=1e-3, rtol=0)
    assert stats.kstest(action[0, :, 6].atanh(), stats.norm(0.7, math.exp(-0.5)).cdf).pvalue > 0.01
    assert action[..., 7].unique().tolist() == [-1]
    torch.testing.assert_close(policy.relaxed().mean(1), action.mean(1), atol=0.02, rtol=0)


def test_the_entropy_is_the_integral(mixed):
    actions, outputs = mixed
    normal = stats.norm(0.7, math.exp(-0.5))
    squashing = integrate.quad(lambda x: normal.pdf(x) * -2 * np.log(np.cosh(x)), -9, 9)[0]
    choices = sum(stats.entropy(np.exp(x)) for x in ([0.3, -1, 0.5], [2, 1]))
    found = actions.distribution(outputs).entropy().mean().item()
    assert found == pytest.approx(choices + normal.entropy() + squashing, abs=0.02)


def test_a_policy_gives_several_choices_for_one_environment_and_for_a_batch(tmp_path):
    options = {"env": Anything, "env_options": {"actions": "MultiDiscrete"}, "out": tmp_path}
    folder = marl_baselines.train(marl_baselines.make_config("iql", **tiny("iql") | options))
    policy, obs = marl_baselines.load_policy(folder), Anything().reset(seed=0)[0]
    assert policy(torch.tensor(np.array([obs])))[0].tolist() == np.array(policy(obs)).tolist()


KINDS = {
    **{f"`{x}`": {"actions": x} for x in ("Discrete", "MultiDiscrete", "MultiBinary", "Box")},
    "mixed": {"actions": "mixed"},
    "images": {"observations": "parts"},
    "teams": {"teams": [0, 1]},
    "turns": {},
}


def cells():
    """Yield each algorithm with each column of the manual's table, and what the table says."""
    page = (Path(__file__).parents[2] / "docs/environments.md").read_text()
    header, _, *lines = re.search(r"\| Algorithm \|.*?\n\n", page, re.DOTALL)[0].strip().split("\n")
    for line in lines:
        names, *marks = (x.strip() for x in line.strip("|").split("|"))
        for name in re.findall(r"`([\w-]+)`", names):
            yield from ((name, *x) for x in zip(header[2:-2].split(" | ")[1:], marks, strict=True))


@pytest.mark.parametrize(("algorithm", "kind", "mark"), list(cells()))
def test_each_cell_of_the_manuals_table_trains_or_is_refused(algorithm, kind, mark):
    game = {"actions": "Box" if algorithm == "bicnet" else "Discrete"} | KINDS[kind]
    options = (
        {"env": Anything, "env_options": game} if KINDS[kind] else {"env": "support.kinds:Chain"}
    )
    runs = Experiment(algorithm, tiny(algorithm) | options).runs
    if mark == "yes":
        (start,), (end,) = weights_after(runs, 0), weights_after(runs, 24)
        assert all(x.isfinite().all() for x in end.values())
        assert any(not start[x].equal(end[x]) for x in end if "weight" in x)
    else:
        with pytest.raises(UserError, match=r"; use .*ippo"):
            weights_after(runs, 0)
