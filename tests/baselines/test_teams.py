"""IQL, VDN, QMIX, IPPO and MAPPO, on games whose outcomes are known."""

import numpy as np
import pytest
import torch

import marl_baselines
from marl_baselines import Greedy, UserError
from marl_baselines.experiment import Experiment
from marl_baselines.engine.protocol import learner_of
from marl_baselines.nn.batch import Batch, Window
from support.learning import final, scores, stack_of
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
    memory = {"hidden_state": 16} if options.get("recurrent") else {}
    return SMALL | (REPLAY if algorithm in VALUES else ROLLOUTS) | memory | options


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
    inputs = learner.agents.inputs(torch.ones(1, 2, 4, 1), torch.empty(1, 2, 4, 0))
    nets = {name: network.mlp for name, network in learner.trained.items()}
    q = nets["head"](inputs).gather(-1, torch.tensor([[[0, 0, 1, 1], [0, 1, 0, 1]]])[..., None])
    found = learner.mixed(nets, q[..., 0], inputs)[0, 0].view(2, 2)
    np.testing.assert_allclose(found, expected, atol=0.2)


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
    learner, _ = started("qmix", **small("qmix", env="Foraging-6x6-3p-1f-v4"))
    generator, hyper = torch.Generator().manual_seed(0), learner.trained["hyper"].mlp
    hyper.weights.normal_(0, 0.3, generator=generator)
    obs = torch.randn(1, 3, 500, learner.layout.obs_size, generator=generator)
    q = torch.randn(1, 3, 500, generator=generator).requires_grad_()
    (slopes,) = torch.autograd.grad(learner.mixed({"hyper": hyper}, q, obs).sum(), q)
    assert slopes.min() >= 0
    assert slopes.std() > 0.1


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("algorithm", POLICIES)
def test_advantages_equal_a_plain_loop_across_time_outs_and_terminations(algorithm, recurrent):
    options = small(
        algorithm, **FORAGING, rollout=10, gamma=0.9, gae_lambda=0.7, recurrent=recurrent
    )
    learner, collector = started(algorithm, **options)
    found, update, played, step = [], learner.update, [], collector.envs.step
    learner.scale.add = lambda *_: None  # with the next line, so the values stay as they are
    learner.improve = lambda: torch.zeros(1, 3)
    learner.update = lambda x: found.append(learner.advantages(x)[0]) or update(x)
    collector.envs.step = lambda x: played.append(step(x)) or played[-1]
    obs, memory = collector.arrays["obs"][0, 0].copy(), torch.zeros(1, 2, 20, learner.memory_size)
    collector.advance(200)

    def value(obs, memory):
        obs = learner.scaling(torch.from_numpy(obs)[None]).transpose(1, 2)
        memory = learner.agents.remember(obs, memory)
        raw = learner.value(learner.critic.mlp, learner.agents.inputs(obs, memory))
        return learner.scale.undone(raw)[0].numpy(), memory

    deltas, endings = [], []
    for after, reward, terminated, truncated, last_obs in played:
        reached = after[0].copy()
        reached[truncated[0]] = last_obs
        now, memory = value(obs, memory)
        deltas.append(reward[0].sum(-1) + 0.9 * value(reached, memory)[0] * ~terminated - now)
        endings.append((terminated | truncated)[0])
        obs, memory = after[0], memory * torch.from_numpy(~endings[-1])[:, None]
    advantage = 0
    for t in reversed(range(10)):
        advantage = deltas[t] + 0.9 * 0.7 * ~endings[t] * advantage
        np.testing.assert_allclose(found[0][0, :, t], advantage, atol=1e-6)
    assert all(any(getattr(x, end).any() for x in played) for end in ("terminated", "truncated"))


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("iql", {"share": False, "sequence": 8}), ("qmix", {"sequence": 8}), ("mappo", {})],
)
def test_only_agents_with_a_memory_recall_a_sign(tmp_path, algorithm, options):
    options = options | {"env": "Recall-v0", "steps": 4000, "eval_interval": 4000}
    assert final(trained(tmp_path / "a", algorithm, **options))[0] < 0.65
    folder = trained(tmp_path / "b", algorithm, recurrent=True, **options)
    assert final(folder) == [1]
    with pytest.raises(UserError, match="remember"):
        _ = marl_baselines.load_policy(folder).actors


def test_a_sequence_that_starts_midway_first_fills_its_memory():
    learner, _ = started("iql", **small("iql", env="Recall-v0", recurrent=True, sequence=12))
    obs, follows = torch.ones(1, 2, 12, 3), torch.ones(1, 1, 6, 2, dtype=torch.bool)
    follows[:, :, 0], follows[:, :, 1, 1] = False, False  # in the second, an episode begins
    window = Window(Batch(obs, None, None, obs, None, torch.ones(1, 1, 12)), follows)
    steps = learner.recalled({"gru": learner.trained["gru"].mlp}, window).steps
    assert steps.present.view(6, 2).T.tolist() == [[0, 0, 0, 1, 1, 1], [0, 1, 1, 1, 1, 1]]
    inputs = steps.obs.unflatten(2, (6, 2))
    torch.testing.assert_close(inputs[:, :, 1:, 1], inputs[:, :, :-1, 0])
    torch.testing.assert_close(steps.next_obs[:, :, 0], inputs[:, :, 1, 0])


@pytest.mark.parametrize("algorithm", VALUES + POLICIES)
def test_uneven_agents_that_leave_learn_and_never_act_illegally(tmp_path, algorithm):
    folder = trained(tmp_path, algorithm, env="support.odd_envs:RelayEnv", steps=3000, gamma=0.5)
    assert final(folder) == [6]
    assert len(marl_baselines.load_policy(folder).actors) == 3


@pytest.mark.parametrize(
    "explore", ["epsilon", "central-epsilon+thompson", "thompson", "boltzmann"]
)
@pytest.mark.parametrize("algorithm", VALUES)
def test_the_value_learners_learn_by_every_strategy_that_they_take(tmp_path, algorithm, explore):
    folder = trained(tmp_path, algorithm, env="SignalGame-v0", explore=[explore], steps=3000)
    assert final(folder) == [1]


def test_a_recurrent_critic_is_asked_about_the_inputs_that_it_trains_on():
    options = small("mappo", env="support.odd_envs:RelayEnv", recurrent=True)
    learner, collector = started("mappo", **options)
    asked, value = [], learner.value
    learner.value = lambda critic, inputs: asked.append(inputs) or value(critic, inputs)
    learner.improve = lambda: torch.zeros(1, 3)
    collector.advance(80)
    trained_on = learner.minibatches.next()["inputs"].unflatten(2, (4, 10))
    envs = learner.minibatches.order[0, 0]
    torch.testing.assert_close(asked[0].unflatten(2, (5, 20))[:, :, :4, envs], trained_on)


def test_each_epoch_of_ppo_deals_out_all_environments_anew():
    learner, collector = started("ippo", **small("ippo", **FORAGING, epochs=3))
    orders = []
    for step in (80, 160):
        collector.advance(step)
        orders += learner.minibatches.order.view(3, 20).tolist()
    assert all(sorted(order) == list(range(20)) for order in orders)
    assert len({frozenset(order[:10]) for order in orders}) == 6


class Apprentice(Greedy):
    """Has a network of its own, which learns from the objective alone."""

    def __init__(self, setup):
        super().__init__(setup)
        self.own = setup.network("own", self.layout.agents, self.layout.obs_size)

    def learn(self, objective, rng):
        obs = objective.batch.obs[..., : self.layout.obs_size]
        self.own.minimise(lambda own: objective.loss(own(obs), rng))

    def modes(self):
        return {
            "own": lambda _, obs, rng: self.own.mlp(obs[..., : self.layout.obs_size]).argmax(-1)
        }


def test_a_strategys_own_network_learns_from_the_q_values(tmp_path):
    marl_baselines.register_strategy("apprentice", Apprentice)
    options = {"explore": ["apprentice"], "steps": 3000, "warmup_steps": 1000, "lr": 3e-3}
    assert final(trained(tmp_path, "vdn", env="SignalGame-v0", **options), "own") == [1]


@pytest.mark.parametrize("algorithm", ["qmix", "mappo"])
def test_the_workflow_works_and_extending_equals_training_in_one_go(tmp_path, algorithm):
    options = FORAGING | {"seeds": 2, "recurrent": True, "eval_interval": 300, "anneal_steps": 500}
    options |= {"epsilon_steps": 400} if algorithm in VALUES else {}
    options |= {"final_episodes": 20}
    whole = trained(tmp_path / "a", algorithm, steps=600, **options)
    part = trained(tmp_path / "b", algorithm, steps=300, **options)
    assert scores(marl_baselines.resume(part, steps=600, quiet=True)) == scores(whole)
    policy = marl_baselines.load_policy(whole, seed=1)
    assert len(marl_baselines.watch(policy, video=tmp_path / "a.gif", episodes=1)) == 1


def weights_after(runs, **backend):
    stack = stack_of(runs, **backend)
    with stack.backend.active():
        learner = learner_of(stack.config)(stack)
        learner.collector().advance(320)
        return [dict(learner.snapshot(run)) for run in range(len(runs))]


def some_runs(algorithm, **options):
    grid = {"gamma": [0.5, 0.9], "max_grad_norm": [0.01]}
    options = small(algorithm, **FORAGING, seeds=2, **options)
    del options["lr"]
    return Experiment(algorithm, options, grid).runs


@pytest.mark.parametrize("share", [False, True])
@pytest.mark.parametrize("algorithm", VALUES + POLICIES)
def test_a_run_ignores_the_rest_of_its_stack(algorithm, share):
    runs = some_runs(algorithm, share=share, recurrent=share)
    torch.testing.assert_close(
        weights_after(runs)[3], weights_after(runs[3:])[0], rtol=0, atol=1e-4
    )


@pytest.mark.parametrize("algorithm", ["qmix", "mappo"])
def test_compiled_equals_eager(algorithm):
    runs = some_runs(algorithm)[1:]
    compiled, eager = weights_after(runs, compiled=True), weights_after(runs)
    torch.testing.assert_close(compiled, eager, rtol=0, atol=1e-4)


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
            "lower hidden_state",
        ),
        (
            "ippo",
            {"recurrent": True, "hidden_state": 16_384, "share": False, "env": MANY},
            "lower hidden_state",
        ),
        ("ippo", {"minibatches": 3}, "multiple of minibatches"),
        ("qmix", {"env": "Combat-v0"}, "needs Discrete actions"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(tmp_path, algorithm, options, message):
    with pytest.raises(UserError, match=message):
        trained(tmp_path, algorithm, **FORAGING | options)
