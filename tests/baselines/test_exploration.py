"""Each strategy's joint actions, and each evaluation mode's, against their exact distribution."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy import stats

from marl_baselines.exploration.registry import find_strategy
from marl_baselines.learners.networks import Networks
from support.learning import one_run

A, DRAWS, DROPOUT = 3, 60_000, 0.3


class Scene:
    """A strategy with small random actors, and one observation repeated many times."""

    def __init__(self, explore, agents=2, hidden=(3, 2), **options):
        game = {"env": "SignalGame-v0", "env_options": {"agents": agents}}
        stack = one_run(explore, dropout=DROPOUT, hidden=hidden, **game, **options)
        networks = Networks(stack)
        self.actor = networks.network("actor", agents, A).mlp
        self.strategy = find_strategy(explore)(networks)
        generator = torch.Generator().manual_seed(1)
        for _, _, network in networks.made:
            network.mlp.weights.normal_(generator=generator)
            for matrix, bias in network.mlp.layers()[:-1]:
                bias.abs_().add_(matrix.abs().sum(-1) / 2)  # most units are on, so masks matter
        self.obs = torch.rand(1, agents, 1, A, generator=generator)
        self.rng, self.agents = stack.keys("test").next(), agents
        self.logits = self.actor(self.obs)[0, :, 0]  # [N, A]
        self.greedy = np.eye(A)[self.logits.argmax(-1)]

    def acted(self, step=0):
        return self.strategy.act(self.actor, self.many(), torch.tensor(step), self.rng)

    def evaluated(self, mode):
        return self.strategy.modes()[mode](self.actor, self.many(), self.rng)

    def many(self):
        return self.obs.expand(-1, -1, DRAWS, -1)

    def dropout(self, samples=1):
        return [
            chances(mask_table(self.actor, agent, self.obs[0, agent, 0]), samples)
            for agent in range(self.agents)
        ]


def mask_table(mlp, agent, inputs):
    """Return (chance, logits) for every dropout mask of one network."""
    *hidden, (matrix, bias) = [(w[0, agent], b[0, agent]) for w, b in mlp.layers()]
    table = [(1.0, inputs)]
    for w, b in hidden:
        masks = [torch.tensor(mask) for mask in product([0.0, 1.0], repeat=len(b))]
        table = [
            (
                p * float((DROPOUT + m * (1 - 2 * DROPOUT)).prod()),
                (w @ x + b).relu() * m / (1 - DROPOUT),
            )
            for p, x in table
            for m in masks
        ]
    return [(p, matrix @ x + bias) for p, x in table]


def chances(table, samples=1):
    """Return the chance of each action being the best of the mean over `samples` masks."""
    found = np.zeros(A)
    for picks in product(table, repeat=samples):
        found[int(sum(logits for _, logits in picks).argmax())] += np.prod([p for p, _ in picks])
    return found


def independent(marginals):
    joint = np.ones(())
    for marginal in marginals:
        joint = np.multiply.outer(joint, np.asarray(marginal, float))
    return joint


def assert_distributed(actions, exact):
    cells = np.ravel_multi_index(actions[0].numpy(), exact.shape)
    counts, exact = np.bincount(cells, minlength=exact.size), exact.ravel() / exact.sum()
    possible = exact > 0
    assert possible.sum() > 1
    assert counts[~possible].sum() == 0
    assert stats.chisquare(counts[possible], DRAWS * exact[possible]).pvalue > 1e-3


@pytest.mark.parametrize("agents", [2, 3])
def test_gumbel_samples_each_softmax(agents):
    scene = Scene("gumbel", agents)
    scene.actor.layers()[-1][0].mul_(0.05)
    assert_distributed(scene.acted(), independent(scene.actor(scene.obs)[0, :, 0].softmax(-1)))


SCHEDULE = {"epsilon_start": 0.9, "epsilon_end": 0.1, "epsilon_steps": 400}
EPSILONS = [(0, 0.9), (100, 0.7), (400, 0.1), (10**10, 0.1)]


@pytest.mark.parametrize(("step", "epsilon"), EPSILONS)
def test_epsilon_tosses_a_coin_per_agent(step, epsilon):
    scene = Scene("epsilon", 3, **SCHEDULE)
    assert_distributed(scene.acted(step), independent((1 - epsilon) * scene.greedy + epsilon / A))


@pytest.mark.parametrize(("step", "epsilon"), EPSILONS)
def test_central_epsilon_tosses_one_coin_for_the_team(step, epsilon):
    scene = Scene("central-epsilon", 3, **SCHEDULE)
    exact = (1 - epsilon) * independent(scene.greedy) + epsilon / A**3
    assert_distributed(scene.acted(step), exact)


def test_thompson_draws_a_mask_per_agent_and_step():
    scene = Scene("thompson")
    assert_distributed(scene.acted(), independent(scene.dropout()))
    assert_distributed(scene.evaluated("dropout"), independent(scene.dropout()))


@pytest.mark.parametrize("agents", [1, 2, 3])
def test_autoregressive_follows_the_chain_rule(agents):
    scene = Scene("autoregressive", agents)
    exact = np.zeros((A,) * agents)
    for joint in product(range(A), repeat=agents):
        exact[joint] = scene.dropout()[0][joint[0]]
        for agent in range(1, agents):
            earlier = torch.eye(A)[list(joint[:-1])]
            earlier[agent:] = 0
            inputs = torch.cat([scene.obs[0, agent, 0], earlier.flatten()])
            table = mask_table(scene.strategy.followers.mlp, agent - 1, inputs)
            exact[joint] *= chances(table)[joint[agent]]
    assert_distributed(scene.acted(), exact)
    assert_distributed(scene.evaluated("coordinated"), exact)
    assert_distributed(scene.evaluated("dropout"), independent(scene.dropout()))


@pytest.mark.parametrize("explore", ["gumbel", "epsilon", "thompson", "autoregressive"])
def test_greedy_and_noisy_modes_use_the_plain_actors(explore):
    scene = Scene(explore)
    assert (scene.evaluated("greedy")[0] == scene.logits.argmax(-1, keepdim=True)).all()
    assert_distributed(scene.evaluated("noisy"), independent(0.95 * scene.greedy + 0.05 / A))


def test_dropout_mean_averages_logits_over_masks():
    scene = Scene("thompson", eval_masks=2)
    assert_distributed(scene.evaluated("dropout-mean"), independent(scene.dropout(samples=2)))
