"""The update against MADDPG written plainly, agent by agent, with `torch.nn`."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from marl_baselines.engine.draws import Stream
from marl_baselines.experiment import Run
from support.learning import (
    SMALL,
    STRATEGIES,
    batch_of,
    built,
    layers_of,
    observation,
    small,
    update,
    weights_after,
)

N, B, D, A = 3, 32, 12, 6
THREE = {"env": "Foraging-6x6-3p-1f-v4", "gamma": 0.9, "logit_penalty": 0.05, "dropout": 0.3}


def maddpg(explore, **options):
    return built("maddpg", explore=[explore], **SMALL | THREE | options)


def random_batch(seed):
    generator = torch.Generator().manual_seed(seed)
    obs, next_obs = torch.randn(2, N, B, D, generator=generator)
    return batch_of(
        observation(obs, A),
        action=torch.randint(A, (N, B), generator=generator),
        reward=torch.randn(N, B, generator=generator),
        terminated=(torch.rand(B, generator=generator) < 0.3).expand(N, B),
        discount=torch.full((1, B), THREE["gamma"]),
        next=observation(next_obs, A),
    )


class PlainNetwork(nn.Module):
    def __init__(self, network, agent, rate, max_grad_norm):
        super().__init__()
        self.layers = nn.ModuleList()
        for matrix, bias in layers_of(network):
            layer = nn.Linear(matrix.shape[-1], matrix.shape[-2])
            layer.load_state_dict({"weight": matrix[agent], "bias": bias[agent]})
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
    return torch.stack([nn.utils.parameters_to_vector(net.parameters()) for net in networks])


def weights(network):
    return torch.cat([x.flatten(1) for layer in layers_of(network) for x in layer], dim=1)


class PlainMaddpg:
    """It shares only the first weights and the uniform random numbers with the algorithm."""

    def __init__(self, module, explore):
        self.config = config = module.config

        def plain(network, rate):
            agents, limit = range(network.head.copies), float(config.max_grad_norm)
            return [PlainNetwork(network, i, float(rate), limit) for i in agents]

        self.has_dropout = explore in ("thompson", "autoregressive")
        self.actors = plain(module.actor, config.actor_lr)
        self.critics = plain(module.critic, config.critic_lr)
        self.target_actors, self.target_critics = copy.deepcopy((self.actors, self.critics))
        self.followers = []
        if explore == "autoregressive":
            self.followers = plain(module.strategy.conditionals, config.actor_lr)

    def actor_loss(self, i, logits, noise, obs, action):
        joint = [*action[:i], (logits + noise).softmax(-1), *action[i + 1 :]]
        q = self.critics[i](torch.cat([*obs, *joint], -1))
        return -q.mean() + self.config.logit_penalty * logits.square().mean()

    def noise(self, stream, agents):
        """Return each agent's dropout masks, and its Gumbel noise."""
        rate, masks = self.config.dropout, [[1] * agents] * 2
        if self.has_dropout:
            lots = [stream.uniform((agents, B, width)) for width in self.config.hidden]
            masks = [(x >= rate) / (1 - rate) for x in lots]
        return list(zip(*masks, strict=True)), -(-stream.uniform((agents, B, A)).log()).log()

    def update(self, batch, key):
        obs, action, next_obs = batch.obs, torch.eye(A)[batch.action], batch.next.obs
        reward, terminated, stream = batch.reward, batch.terminated[0], Stream(torch.tensor(key))
        masks, noise = self.noise(stream, N)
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
        masks, noise = self.noise(stream, N - 1)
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
    module = maddpg(explore, max_grad_norm=max_grad_norm)
    plain = PlainMaddpg(module, explore)
    pairs = {"actor": plain.actors, "critic": plain.critics}
    if explore == "autoregressive":
        pairs["strategy.conditionals"] = plain.followers
    assert module.optimizer.adams.keys() == pairs.keys()
    for turn in range(4):
        plain.update(random_batch(turn), key=turn)
        update(module, random_batch(turn), key=turn)
        for name, plain_networks in pairs.items():
            if turn == 0:  # Adam's first moment is then a tenth of the gradient
                grads = torch.stack([net.grad for net in plain_networks])
                moment = module.optimizer.adams[name].mean
                torch.testing.assert_close(10 * moment, grads, rtol=1e-4, atol=1e-7)
            torch.testing.assert_close(weights(module.get_submodule(name)), flat(plain_networks))
    torch.testing.assert_close(weights(module.target_actor.module), flat(plain.target_actors))
    torch.testing.assert_close(weights(module.target_critic.module), flat(plain.target_critics))


@pytest.mark.parametrize("explore", ["thompson", "autoregressive"])
def test_dropout_reaches_the_actors_but_no_critic_or_target(explore):
    dropping, steady = (maddpg(explore, dropout=rate) for rate in (0.5, 0.0))
    logged = [update(module, random_batch(0)) for module in (dropping, steady)]
    assert logged[0]["critic_loss"] == logged[1]["critic_loss"]
    assert torch.equal(weights(dropping.critic), weights(steady.critic))
    assert not torch.equal(weights(dropping.actor), weights(steady.actor))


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


@settings(max_examples=3)
@given(runs=st.lists(RUNS, min_size=2, max_size=3))
def test_a_run_ignores_the_other_strategies_and_settings_in_its_stack(runs):
    # Batched products may round differently as R changes, hence the tolerance.
    for run, stacked in zip(runs, weights_after(runs, 300), strict=True):
        torch.testing.assert_close(stacked, weights_after([run], 300)[0], rtol=0, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("compiled", [False, True])
def test_a_cuda_graph_equals_the_cpu(compiled):
    runs = [Run(small(env_options={"max_cycles": 7}), name, 0) for name in STRATEGIES]
    graphed = weights_after(runs, 300, device="cuda:0", compiled=compiled)
    torch.testing.assert_close(graphed, weights_after(runs, 300), rtol=0, atol=1e-4)


def test_bfloat16_products_give_nearly_the_same_gradients():
    rough, exact = maddpg("thompson"), maddpg("thompson")
    update(rough, random_batch(0), precision="bfloat16")
    update(exact, random_batch(0))
    for name in ("critic", "actor"):
        a, b = (module.optimizer.adams[name].mean for module in (rough, exact))
        assert a.dtype == torch.float32
        assert 0 < (a - b).norm() / b.norm() < 0.1
