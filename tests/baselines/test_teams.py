"""IQL, VDN, QMIX, IPPO and MAPPO, on games whose outcomes are known."""

import copy

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines import Greedy, UserError
from marl_baselines.functional import gather
from marl_baselines.networks import AgentNetwork
from support.learning import batch_of, built, final, loop_of, observation, seen_by
from support.stages import shared
from support.tables import started, train_tables

VALUES, POLICIES = ["iql", "vdn", "qmix"], ["ippo", "mappo"]
SMALL = {"hidden": (16, 16), "envs": 20, "lr": 0.01, "compile": "off", "precision": "float32"}
SMALL |= {"eval_episodes": 20, "final_episodes": 100, "device": "cpu"}
REPLAY = {"warmup_steps": 200, "replay_size": 6000, "batch_size": 128, "update_interval": 20}
ROLLOUTS = {"rollout": 4, "minibatches": 2}
FORAGING = {"env": "Foraging-5x5-2p-1f-v4", "env_options": {"max_cycles": 7}}
MANY = "GaussianSqueeze-v0"
RAW = {"reward": "team", "scale_obs": False, "scale_rewards": False}


def small(algorithm, **options):
    gru = {"hidden_state": 16} if options.get("recurrent") else {}
    return SMALL | (REPLAY if algorithm in VALUES else ROLLOUTS) | gru | options


def trained(out, algorithm, **options):
    return train_tables(out, algorithm, **small(algorithm, **options))


# Rashid et al. 2018, section 5: the first agent chooses between a sure 7 and this matrix.
RISKY = [[0, 1], [1, 8]]
TWO_STEPS = {"pays": shared([[0, 0]] * 2, [[7, 7]] * 2, RISKY)}
TWO_STEPS["leads"] = [[[1, 1], [2, 2]], [[-1, -1]] * 2, [[-1, -1]] * 2]
UNIFORM = {"epsilon_end": 1.0, "steps": 6000, "eval_interval": 6000, "anneal": 0.01}


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("iql", [[0.5, 0.5], [4.5, 4.5]]),  # the first agent's: the means of the rows
        ("vdn", [[-1.5, 2.5], [2.5, 6.5]]),  # the best fit by a sum
        ("qmix", RISKY),
    ],
)
def test_under_uniform_play_each_finds_the_best_values_that_it_can_express(algorithm, expected):
    game = {"env": "Stages-v0", "env_options": {"pays": shared(RISKY)}}
    learner, collector = started(algorithm, **small(algorithm, **game, **UNIFORM, **RAW))
    with learner.stack.backend.active():
        collector.advance(6000)
    module, seen = learner.algorithm, seen_by(learner, torch.ones(2, 4, 1))
    q = gather(module.actor(seen), torch.tensor([[0, 0, 1, 1], [0, 1, 0, 1]]))
    found = (
        module.mixer(q, seen) if algorithm == "qmix" else q.sum(0) if algorithm == "vdn" else q[0]
    )
    np.testing.assert_allclose(found.detach().view(2, 2), expected, atol=0.2)


@pytest.mark.parametrize(("algorithm", "earned"), [("vdn", 7), ("qmix", 8)])
def test_only_qmix_takes_the_risk_in_the_two_step_game(tmp_path, algorithm, earned):
    game = {"env": "Stages-v0", "env_options": TWO_STEPS, "gamma": 0.99, "lookahead": 1}
    assert final(trained(tmp_path, algorithm, **game, **UNIFORM)) == [earned]


@pytest.mark.parametrize(("reward", "earned"), [("own", 2), ("team", 6)])
@pytest.mark.parametrize("algorithm", ["iql", *POLICIES])
def test_prisoners_defect_for_their_own_reward_and_cooperate_for_the_teams(
    tmp_path, algorithm, reward, earned
):
    game = {"env": "Stages-v0", "env_options": {"pays": [[[[3, 3], [0, 4]], [[4, 0], [1, 1]]]]}}
    folder = trained(tmp_path, algorithm, reward=reward, share=False, steps=4000, **game)
    assert final(folder) == [earned]


def test_the_teams_value_in_qmix_never_falls_as_an_agents_rises():
    module = built("qmix", **small("qmix", env="Foraging-6x6-3p-1f-v4"))
    generator, spec = torch.Generator().manual_seed(0), module.spec
    for parameter in module.mixer.parameters():
        parameter.detach().normal_(0, 0.3, generator=generator)
    seen = observation(torch.randn(3, 500, spec.obs_size, generator=generator), spec.n_actions)
    q = torch.randn(3, 500, generator=generator).requires_grad_()
    (slopes,) = torch.autograd.grad(module.mixer(q, seen).sum(), q)
    assert slopes.min() >= 0
    assert slopes.std() > 0.1


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("algorithm", POLICIES)
def test_advantages_equal_a_plain_loop_across_time_outs_and_terminations(algorithm, recurrent):
    options = small(
        algorithm, **FORAGING, rollout=10, gamma=0.9, gae_lambda=0.7, recurrent=recurrent
    )
    learner, collector = started(algorithm, **options)
    module, played, step = learner.algorithm, [], collector.envs.step
    module.value_norm.moments[:] = torch.tensor([1.0, 0.5, 4.25])  # a mean of 0.5, a deviation of 2
    before = copy.deepcopy(module).requires_grad_(False)
    collector.envs.step = lambda x: played.append(step(x)) or played[-1]
    obs, hidden_state = (
        loop_of(collector).arrays["obs"][0, 0].copy(),
        torch.zeros(2, 20, module.hidden_size),
    )
    collector.advance(200)

    def value(obs, hidden_state):
        seen = before.actor.remember(seen_by(learner, obs.swapaxes(0, 1), hidden_state))
        return 0.5 + 2 * before.value(seen).numpy(), seen.hidden_state

    values, deltas, endings = [], [], []
    for after, reward, terminated, truncated, last_obs in played:
        reached = after[0].copy()
        reached[truncated[0]] = last_obs
        now, hidden_state = value(obs, hidden_state)
        deltas.append(reward[0].sum(-1) + 0.9 * value(reached, hidden_state)[0] * ~terminated - now)
        values.append(now)
        endings.append((terminated | truncated)[0])
        obs, hidden_state = after[0], hidden_state * torch.from_numpy(~endings[-1])[:, None]
    advantages = np.zeros((11, 2, 20))
    for t in reversed(range(10)):
        advantages[t] = deltas[t] + 0.9 * 0.7 * ~endings[t] * advantages[t + 1]
    advantages, found = advantages[:10], loop_of(collector).minibatches.rollout.extras
    returns = module.value_norm.denormalize(found["target"][0])
    np.testing.assert_allclose(returns.transpose(0, 1), advantages + values, atol=3e-6)
    standardised = (advantages - advantages.mean()) / (advantages.std() + 1e-5)
    np.testing.assert_allclose(found["advantage"][0].transpose(0, 1), standardised, atol=1e-5)
    assert all(any(getattr(x, end).any() for x in played) for end in ("terminated", "truncated"))


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("iql", {"share": False, "sequence": 8}), ("qmix", {"sequence": 8}), ("mappo", {})],
)
def test_only_recurrent_agents_recall_a_sign(tmp_path, algorithm, options):
    options = options | {"env": "Recall-v0", "steps": 4000, "eval_interval": 4000}
    assert final(trained(tmp_path / "a", algorithm, **options))[0] < 0.65
    folder = trained(tmp_path / "b", algorithm, recurrent=True, **options)
    assert final(folder) == [1]
    with pytest.raises(UserError, match="remember"):
        _ = marl_baselines.load_policy(folder).actors


def test_a_sequence_that_starts_midway_first_fills_its_hidden_state():
    module = built("iql", **small("iql", env="Recall-v0", recurrent=True, sequence=12))
    first = torch.zeros(2, 6, 2, dtype=torch.bool)
    first[:, 0], first[:, 1, 1] = True, True  # in the second, an episode begins
    steps = module.unroll(batch_of(observation(torch.ones(2, 6, 2, 3), 2, 16, first=first)))
    assert steps.weight.mT.tolist() == [[[0, 0, 0, 1, 1, 1], [0, 1, 1, 1, 1, 1]]] * 2
    states = steps.hidden_state
    assert not torch.allclose(states[:, 0], states[:, 2])
    torch.testing.assert_close(states[:, 1:, 1], states[:, :-1, 0])
    torch.testing.assert_close(steps.next.hidden_state[:, :-1, 0], states[:, 1:, 0])


@pytest.mark.parametrize("algorithm", VALUES + POLICIES)
def test_uneven_agents_that_leave_learn_and_never_act_illegally(tmp_path, algorithm):
    folder = trained(tmp_path, algorithm, env="support.odd_envs:RelayEnv", steps=3000, gamma=0.5)
    assert final(folder) == [6]
    assert len(marl_baselines.load_policy(folder).actors) == 3


@pytest.mark.parametrize(
    "explore", ["epsilon", "central-epsilon+thompson", "thompson", "boltzmann"]
)
@pytest.mark.parametrize("algorithm", VALUES)
@pytest.mark.slow
def test_the_value_learners_learn_by_every_strategy_that_they_take(tmp_path, algorithm, explore):
    folder = trained(tmp_path, algorithm, env="SignalGame-v0", explore=[explore], steps=3000)
    assert final(folder) == [1]


def test_a_recurrent_critic_is_asked_about_the_inputs_that_it_trains_on():
    options = small("mappo", env="support.odd_envs:RelayEnv", recurrent=True)
    learner, collector = started("mappo", **options)
    asked = []
    learner.algorithm.critic.inputs.register_forward_hook(lambda *call: asked.append(call[-1]))
    collector.advance(80)
    of_rollout, _, *of_minibatches = asked
    for envs, trained_on in zip(
        loop_of(collector).minibatches.order[0], of_minibatches, strict=False
    ):
        torch.testing.assert_close(of_rollout[:, :, envs], trained_on)
    assert len(of_minibatches) >= 2


def test_each_epoch_of_ppo_deals_out_all_environments_anew():
    _, collector = started("ippo", **small("ippo", **FORAGING, epochs=3))
    orders = []
    for step in (80, 160):
        collector.advance(step)
        orders += loop_of(collector).minibatches.order.view(3, 20).tolist()
    assert all(sorted(order) == list(range(20)) for order in orders)
    assert len({frozenset(order[:10]) for order in orders}) == 6


class Apprentice(Greedy):
    """Has a network of its own, which learns from the algorithm's actor losses alone."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.own = AgentNetwork(spec, config, spec.n_actions)

    def update(self, algorithm, batch):
        algorithm.minimize(batch.mean(algorithm.actor_losses(batch, self.own(batch))), self.own)

    def modes(self):
        return {"own": lambda _, seen: self.own(seen).argmax(-1)}


def test_a_strategys_own_network_learns_from_the_q_values(tmp_path):
    marl_baselines.register_strategy("apprentice", Apprentice)
    options = {"explore": ["apprentice"], "steps": 3000, "warmup_steps": 1000, "lr": 3e-3}
    assert final(trained(tmp_path, "vdn", env="SignalGame-v0", **options), "own") == [1]


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("iql", {"explore": ["gumbel"]}, "Q-values are no logits"),
        ("qmix", {"explore": ["autoregressive"]}, "never depends on the others"),
        ("mappo", {"explore": ["epsilon"]}, "only from actions that its own policy drew"),
        ("vdn", {"explore": ["ou"]}, "cannot explore the discrete"),
        ("vdn", {"reward": "own"}, "reward must be team"),
        (
            "iql",
            {"recurrent": True, "hidden_state": 16_384, "share": False, "env": MANY},
            "lower hidden or hidden_state",
        ),
        (
            "ippo",
            {"recurrent": True, "hidden_state": 16_384, "share": False, "env": MANY},
            "lower hidden or hidden_state",
        ),
        ("ippo", {"minibatches": 3}, "multiple of minibatches"),
        ("qmix", {"env": "Combat-v0"}, "needs discrete or multi-discrete actions"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(tmp_path, algorithm, options, message):
    with pytest.raises(UserError, match=message):
        trained(tmp_path, algorithm, **FORAGING | options)
