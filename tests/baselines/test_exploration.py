"""Each strategy's joint actions, and each evaluation mode's, against their exact distribution."""

from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
import torch
from scipy import stats

from marl_baselines import UserError
from support.learning import SMALL, built, called, layers_of, observation, train

A, DRAWS, DROPOUT = 3, 60_000, 0.3


class Scene:
    """A strategy with small random actors, and one observation repeated many times."""

    def __init__(self, explore, agents=2, hidden=(3, 2), algorithm="maddpg", **options):
        game = {"env": "SignalGame-v0", "env_options": {"agents": agents}, "hidden": hidden}
        options = SMALL | {"dropout": DROPOUT} | game | options
        self.module = built(algorithm, explore=[explore], **options).requires_grad_(False)
        self.actor, self.agents, self.calls = self.module.actor, agents, 0
        self.conditionals = getattr(self.module.strategy, "conditionals", None)
        generator = torch.Generator().manual_seed(1)
        for network in filter(None, (self.actor, self.conditionals)):
            parts = [x for layer in layers_of(network) for x in layer]
            sizes = [x[0].numel() for x in parts]
            drawn = torch.randn(len(parts[0]), sum(sizes), generator=generator)
            for part, values in zip(parts, drawn.split(sizes, dim=1), strict=True):
                part.copy_(values.view_as(part))
            for matrix, bias in layers_of(network)[:-1]:
                bias.abs_().add_(matrix.abs().sum(-1) / 2)  # most units are on, so masks matter
        self.obs = torch.rand(agents, A, generator=generator)
        self.greedy = np.eye(A)[self.logits.argmax(-1)]
        self.dropout = cache(self._dropout)

    @property
    def logits(self):
        return self.actor(observation(self.obs[:, None], A))[:, 0]  # [N, A]

    def acted(self, step=0, first=True):
        return self._chosen(self.module.act, "act", step, first)

    def evaluated(self, mode):
        return self._chosen(self.module.modes()[mode], "evaluate", 0, True)

    def _chosen(self, act, phase, step, first):
        first = torch.as_tensor(first).expand(self.agents, DRAWS)
        seen = observation(self.obs[:, None].expand(-1, DRAWS, -1), A, first=first)
        self.calls += 1
        return called(self.module, lambda _, x: act(x), seen, phase, self.calls, step)[0]

    def answer(self, agent, joint, known):
        """Return the chances of a conditional actor's actions, given those of the `known`."""
        seen = torch.eye(A)[list(joint)] * torch.tensor([[x in known] for x in range(self.agents)])
        inputs = torch.cat([self.obs[agent], seen.flatten()])
        return chances(mask_table(self.conditionals, agent, inputs))

    def _dropout(self, samples=1):
        return [
            chances(mask_table(self.actor, agent, self.obs[agent]), samples)
            for agent in range(self.agents)
        ]


def mask_table(network, agent, inputs):
    """Return (chance, logits) for every dropout mask of one network."""
    *hidden, (matrix, bias) = [(w[agent], b[agent]) for w, b in layers_of(network)]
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
    cells = np.ravel_multi_index(actions.numpy(), exact.shape)
    counts, exact = np.bincount(cells, minlength=exact.size), exact.ravel() / exact.sum()
    possible = exact > 0
    assert possible.sum() > 1
    assert counts[~possible].sum() == 0
    assert stats.chisquare(counts[possible], DRAWS * exact[possible]).pvalue > 1e-3


@pytest.mark.parametrize("agents", [2, 3])
def test_gumbel_samples_each_softmax(agents):
    scene = Scene("gumbel", agents)
    layers_of(scene.actor)[-1][0].mul_(0.05)
    assert_distributed(scene.acted(), independent(scene.logits.softmax(-1)))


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


@pytest.mark.parametrize("order", [(0,), (0, 1), (0, 1, 2), (1, 2, 0)])
def test_autoregressive_follows_the_chain_rule(order):
    agents = len(order)
    scene = Scene("autoregressive", agents, order=order * (order[0] > 0))
    exact = np.zeros((A,) * agents)
    for joint in product(range(A), repeat=agents):
        exact[joint] = scene.dropout()[order[0]][joint[order[0]]]
        for turn, agent in enumerate(order[1:], start=1):
            earlier = torch.eye(A)[[joint[other] for other in order[:-1]]]
            earlier[turn:] = 0
            inputs = torch.cat([scene.obs[agent], earlier.flatten()])
            table = mask_table(scene.conditionals, agent - (agent > order[0]), inputs)
            exact[joint] *= chances(table)[joint[agent]]
    assert_distributed(scene.acted(), exact)
    assert_distributed(scene.evaluated("coordinated"), exact)
    assert_distributed(scene.evaluated("dropout"), independent(scene.dropout()))


@pytest.mark.parametrize("agents", [2, 3])
def test_a_random_order_is_the_mean_of_the_chain_rules_of_all_orders(agents):
    scene, exact = Scene("autoregressive-random", agents, hidden=(3,)), np.zeros((A,) * agents)
    for order, joint in product(permutations(range(agents)), product(range(A), repeat=agents)):
        later = [scene.answer(x, joint, order[:turn])[joint[x]] for turn, x in enumerate(order)]
        exact[joint] += scene.dropout()[order[0]][joint[order[0]]] * np.prod(later[1:])
    assert_distributed(scene.acted(), exact)


@pytest.mark.parametrize(("agents", "sweeps"), [(2, 1), (2, 3), (3, 2)])
def test_gibbs_sampling_follows_its_markov_chain(agents, sweeps):
    scene = Scene("autoregressive-gibbs", agents, hidden=(3,), sweeps=sweeps)
    exact = independent(scene.dropout())
    for agent in [*range(agents)] * sweeps:
        before, exact = exact, np.zeros_like(exact)
        for joint in product(range(A), repeat=agents):
            answer = scene.answer(agent, joint, set(range(agents)) - {agent})
            exact[(*joint[:agent], slice(None), *joint[agent + 1 :])] += before[joint] * answer
    assert_distributed(scene.acted(), exact)
    assert_distributed(scene.evaluated("coordinated"), exact)


def test_gibbs_sampling_reaches_the_joint_distribution_whose_conditionals_it_has():
    """With `masac`, actors are sampled. These conditionals are the rows and columns of `energy`."""
    energy = torch.tensor([[2.0, 0, 1], [0, 1.5, 0], [0.5, 0, 1]])
    scene = Scene("autoregressive-gibbs", hidden=(A,), algorithm="masac", sweeps=20, dropout=0.0)
    for parameter in scene.conditionals.parameters():
        parameter.zero_()
    (first, _), (last, _) = layers_of(scene.conditionals)
    first[0, :, 2 * A :], first[1, :, A : 2 * A] = torch.eye(A), torch.eye(A)
    last[0], last[1] = energy, energy.T
    assert_distributed(scene.acted(), energy.exp().double().numpy())


@pytest.mark.parametrize(("step", "temperature"), [(0, 30), (200, 20), (10**10, 10)])
def test_boltzmann_samples_a_softmax_that_cools(step, temperature):
    scene = Scene("boltzmann", temperature_start=30, temperature_end=10, epsilon_steps=400)
    assert_distributed(scene.acted(step), independent((scene.logits / temperature).softmax(-1)))


def test_one_strategy_goes_on_top_of_another():
    scene = Scene("central-epsilon+thompson", **SCHEDULE)
    assert_distributed(scene.acted(100), 0.3 * independent(scene.dropout()) + 0.7 / A**2)
    assert_distributed(scene.evaluated("dropout"), independent(scene.dropout()))


@pytest.mark.parametrize("explore", ["thompson", "autoregressive", "autoregressive-gibbs"])
def test_held_masks_change_only_where_an_episode_begins(explore):
    scene = Scene(explore, hold_masks=True, envs=DRAWS, replay_size=4 * DRAWS)
    first, ended = scene.acted(), torch.arange(DRAWS) % 2 == 0
    if explore == "thompson":
        assert_distributed(first, independent(scene.dropout()))
    assert torch.equal(scene.acted(first=False), first)
    changed = (scene.acted(first=ended) != first).any(0)
    assert changed[ended].any()
    assert not changed[~ended].any()


@pytest.mark.parametrize(
    ("explore", "options", "message"),
    [
        ("thompson+epsilon", {}, "cannot go on top of epsilon"),
        ("epsilon+epsilon", {}, "twice"),
        ("epsilon+", {}, "unknown strategy"),
        ("epsilon+tompson", {}, "did you mean 'thompson'"),
        ("ou+thompson", {}, "cannot explore the discrete"),
        ("autoregressive", {"order": (1, 2)}, "agents 0 to 1 once, got 1 2"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, explore, options, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, explore=[explore], **options)


@pytest.mark.parametrize("explore", ["gumbel", "epsilon", "thompson", "autoregressive"])
def test_greedy_and_noisy_modes_use_the_plain_actors(explore):
    scene = Scene(explore)
    assert (scene.evaluated("greedy") == scene.logits.argmax(-1, keepdim=True)).all()
    assert_distributed(scene.evaluated("noisy"), independent(0.95 * scene.greedy + 0.05 / A))


def test_dropout_mean_averages_logits_over_masks():
    scene = Scene("thompson", eval_masks=2)
    assert_distributed(scene.evaluated("dropout-mean"), independent(scene.dropout(samples=2)))
