"""The stacked update against MADDPG written plainly, agent by agent, with `torch.nn`."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from marl_baselines.experiment import Run
from marl_baselines.learners.replay.maddpg import Maddpg
from marl_baselines.nn.batch import Batch
from support.learning import STRATEGIES, one_run, small, stack_of, update

N, B, D, A = 3, 32, 12, 6
THREE = {"env": "Foraging-6x6-3p-1f-v4", "gamma": 0.9, "logit_penalty": 0.05, "dropout": 0.3}


def random_batch(seed):
    generator = torch.Generator().manual_seed(seed)
    return Batch(
        obs=torch.randn(1, N, B, D, generator=generator),
        action=torch.eye(A)[torch.randint(A, (1, N, B), generator=generator)],
        reward=torch.randn(1, N, B, generator=generator),
        next_obs=torch.randn(1, N, B, D, generator=generator),
        terminated=torch.rand(1, 1, B, generator=generator) < 0.3,
        present=torch.ones(1, 1, B),
    )


class PlainNetwork(nn.Module):
    def __init__(self, mlp, agent, rate, max_grad_norm):
        super().__init__()
        self.layers = nn.ModuleList()
        for matrix, bias in mlp.layers():
            layer = nn.Linear(matrix.shape[-1], matrix.shape[-2])
            layer.load_state_dict({"weight": matrix[0, agent], "bias": bias[0, agent]})
            self.layers.append(layer)
        self.adam, self.max_grad_norm = torch.optim.Adam(self.parameters(), rate), max_grad_norm

    def forward(self, x, masks=(1, 1)):
        for layer, mask in zip(self.layers[:-1], masks, strict=True):
            x = layer(x).relu() * mask
        return self.layers[-1](x)

    def minimise(self, loss):
        self.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), self.max_grad_norm)
        self.grad = torch.cat([parameter.grad.flatten() for parameter in self.parameters()])
        self.adam.step()


def flat(networks):
    return torch.stack([nn.utils.parameters_to_vector(net.parameters()) for net in networks])[None]


class PlainMaddpg:
    """It knows no dropout but the masks that it is handed for its actors."""

    def __init__(self, learner, config):
        def plain(network, rate):
            agents = range(network.mlp.weights.shape[1])
            return [PlainNetwork(network.mlp, i, rate, config.max_grad_norm) for i in agents]

        self.config, self.strategy = config, learner.strategy.members[0][1]
        self.actors = plain(learner.actor, config.actor_lr)
        self.critics = plain(learner.critic, config.critic_lr)
        self.target_actors, self.target_critics = copy.deepcopy((self.actors, self.critics))
        followers = getattr(self.strategy, "followers", None)
        self.followers = plain(followers, config.actor_lr) if followers else []

    def actor_loss(self, i, logits, noise, obs, action):
        joint = [*action[:i], (logits + noise).softmax(-1), *action[i + 1 :]]
        q = self.critics[i](torch.cat([*obs, *joint], -1))
        return -q.mean() + self.config.logit_penalty * logits.square().mean()

    def update(self, batch, learner):
        obs, action, reward, next_obs, (terminated,), _ = (field[0] for field in batch[:-1])
        mask_rng, sample_rng, own_rng = (copy.deepcopy(keys).next() for keys in learner.noise)

        def masks_of(rng, agents):
            drawn = self.strategy.masks(learner.actor.mlp, batch.obs[:, :agents], rng)
            return [[mask[0, i] for mask in drawn] if drawn else (1, 1) for i in range(agents)]

        masks, noise = masks_of(mask_rng, N), sample_rng.gumbel((N, B, A))[0]
        best = [
            torch.eye(A)[mu(o).argmax(-1)]
            for mu, o in zip(self.target_actors, next_obs, strict=True)
        ]
        for i in range(N):
            next_q = self.target_critics[i](torch.cat([*next_obs, *best], -1))[:, 0].detach()
            target = reward[i] + self.config.gamma * ~terminated * next_q
            q = self.critics[i](torch.cat([*obs, *action], -1))[:, 0]
            self.critics[i].minimise(nn.functional.mse_loss(q, target))
            logits = self.actors[i](obs[i], masks[i])
            self.actors[i].minimise(self.actor_loss(i, logits, noise[i], obs, action))
        masks, noise = masks_of(own_rng, N - 1), own_rng.gumbel((N - 1, B, A))[0]
        for k, follower in enumerate(self.followers):
            earlier = [action[j] * (j <= k) for j in range(N - 1)]
            logits = follower(torch.cat([obs[k + 1], *earlier], -1), masks[k])
            follower.minimise(self.actor_loss(k + 1, logits, noise[k], obs, action))
        pairs = zip(
            self.target_actors + self.target_critics, self.actors + self.critics, strict=True
        )
        for target, online in pairs:
            for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
                slow.data += self.config.tau * (fast.data - slow.data)


@pytest.mark.parametrize("max_grad_norm", [0.02, 1e6])
@pytest.mark.parametrize("explore", STRATEGIES)
def test_gradients_and_steps_equal_a_plain_version(explore, max_grad_norm):
    stack = one_run(explore, **THREE, max_grad_norm=max_grad_norm)
    learner = Maddpg(stack)
    plain = PlainMaddpg(learner, stack.config)
    pairs = [(learner.actor, plain.actors), (learner.critic, plain.critics)]
    if explore == "autoregressive":
        pairs.append((plain.strategy.followers, plain.followers))
    for turn in range(4):
        plain.update(random_batch(turn), learner)
        update(learner, random_batch(turn))
        for network, plain_networks in pairs:
            if turn == 0:  # Adam's first moment is then a tenth of the gradient
                grads = torch.stack([net.grad for net in plain_networks])
                torch.testing.assert_close(10 * network.mean[0], grads, rtol=1e-4, atol=1e-7)
            torch.testing.assert_close(network.mlp.weights, flat(plain_networks))
    torch.testing.assert_close(learner.target_actor.weights, flat(plain.target_actors))
    torch.testing.assert_close(learner.target_critic.weights, flat(plain.target_critics))


@pytest.mark.parametrize("explore", ["thompson", "autoregressive"])
def test_dropout_reaches_the_actors_but_no_critic_or_target(explore):
    dropping, steady = (Maddpg(one_run(explore, **THREE | {"dropout": p})) for p in (0.5, 0.0))
    losses = [update(learner, random_batch(0)) for learner in (dropping, steady)]
    assert torch.equal(losses[0][..., 0], losses[1][..., 0])
    assert torch.equal(dropping.critic.mlp.weights, steady.critic.mlp.weights)
    assert not torch.equal(dropping.actor.mlp.weights, steady.actor.mlp.weights)


def trained(runs, steps=300, **backend):
    stack = stack_of(runs, **backend)
    with stack.backend.active():
        learner = Maddpg(stack)
        learner.collector().advance(steps)
        snapshots = [learner.networks.snapshot(run) for run in range(len(runs))]
        return [{name: tensor.cpu() for name, tensor in snapshot} for snapshot in snapshots]


RUNS = st.builds(
    Run,
    st.builds(
        small,
        env_options=st.just({"max_cycles": 7}),
        gamma=st.sampled_from([0.5, 0.99]),
        critic_lr=st.sampled_from([1e-3, 1e-2]),
        max_grad_norm=st.sampled_from([0.01, 10.0]),
        dropout=st.sampled_from([0.1, 0.5]),
    ),
    st.sampled_from(STRATEGIES),
    st.integers(0, 1000),
)


@settings(max_examples=8)
@given(runs=st.lists(RUNS, min_size=2, max_size=4))
def test_a_run_ignores_the_rest_of_its_stack(runs):
    # Batched products may round differently as R changes, hence the tolerance.
    for run, stacked in zip(runs, trained(runs), strict=True):
        torch.testing.assert_close(stacked, trained([run])[0], rtol=0, atol=1e-4)


EVERY_STRATEGY = [Run(small(env_options={"max_cycles": 7}), name, 0) for name in STRATEGIES]


def test_compiled_equals_eager():
    compiled, eager = trained(EVERY_STRATEGY, compiled=True), trained(EVERY_STRATEGY)
    torch.testing.assert_close(compiled, eager, rtol=0, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("compiled", [False, True])
def test_a_cuda_graph_equals_the_cpu(compiled):
    graphed = trained(EVERY_STRATEGY, device="cuda:0", compiled=compiled)
    torch.testing.assert_close(graphed, trained(EVERY_STRATEGY), rtol=0, atol=1e-4)


def test_bfloat16_products_give_nearly_the_same_gradients():
    runs = [Run(small(**THREE), "thompson", 0)]
    rough, exact = Maddpg(stack_of(runs, precision="bfloat16")), Maddpg(stack_of(runs))
    update(rough, random_batch(0))
    update(exact, random_batch(0))
    for a, b in [(rough.critic.mean, exact.critic.mean), (rough.actor.mean, exact.actor.mean)]:
        assert a.dtype == torch.float32
        assert 0 < (a - b).norm() / b.norm() < 0.1
