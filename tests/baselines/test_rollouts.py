import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete, Tuple
from torch import nn

import marl_baselines
from marl_baselines import UserError
from marl_baselines.learners.rollouts.dial import CHANCE, MESSAGE, dru
from marl_baselines.nn.layers import Layers, gru_shapes
from marl_baselines.engine.rng import RunKeys
from support.learning import final, scores
from support.tables import started, train_tables

TRAFFIC = {
    "env": "TrafficJunction-v0",
    "env_options": {"vision": 0, "arrival": 0.8, "max_cycles": 9},
}
SWITCH, BATTLE = {"env": "SwitchRiddle-v0"}, {"env": "marl_arenas.battle:parallel_env"}
RELAY = {"env": "support.odd_envs:RelayEnv"}
CELLS = [{}, {"cell": "rnn"}, {"cell": "lstm"}, {"radius": 2}]


def rng(seeds=(0,)):
    return RunKeys(seeds, "test", torch.device("cpu")).next()


def first_rollouts(algorithm, count=1, **options):
    """Return a learner that has not learned, and what it would have learned from."""
    learner, collector = started(algorithm, **{"envs": 6, "rollout": 12} | options)
    seen = []

    def keep(rollout):
        seen.append(type(rollout)(*(x if x is None else x.clone() for x in rollout)))
        return torch.zeros(1, len(learner.update_metrics))

    learner.update = keep
    collector.advance(count * learner.config.envs * learner.config.rollout)
    return learner, *seen


def test_the_gru_is_torchs():
    net, theirs = Layers.initial(gru_shapes("a", 3, 4), 1, rng()), nn.GRUCell(3, 4)
    weights = theirs.weight_ih, theirs.bias_ih, theirs.weight_hh, theirs.bias_hh
    net.weights[0, 0] = nn.utils.parameters_to_vector(weights).detach()
    x, h = torch.randn(5, 7, generator=torch.Generator().manual_seed(0)).split([3, 4], 1)
    torch.testing.assert_close(
        net.opened().gru("a", x[None, None], h[None, None])[0, 0], theirs(x, h)
    )


@pytest.mark.parametrize("game", [TRAFFIC, RELAY], ids=["traffic", "relay"])
def test_returns_equal_a_plain_loop_across_time_outs_terminations_and_the_rollouts_end(game):
    _, rollout = first_rollouts("commnet", **game)
    assert rollout.terminated.any()

    def value_of(obs, _=None):
        return obs.sum(-1).cos()

    after = rollout.values_after(value_of(rollout.obs), value_of, rollout.memory)
    ours = rollout.returns(rollout.reward, after, torch.full((1, 1, 1), 0.9), 0.6)[0]
    for agent, env in np.ndindex(ours.shape[::2]):
        for t in range(11, -1, -1):
            at = 0, agent, t, env
            if rollout.terminated[at]:
                future = 0
            elif rollout.truncated.expand_as(rollout.reward)[at]:
                future = value_of(rollout.last_obs[at])
            else:
                future = value_of(rollout.obs[0, agent, t + 1, env])
                future = future if t == 11 else 0.4 * future + 0.6 * ours[agent, t + 1, env]
            torch.testing.assert_close(ours[at[1:]], rollout.reward[at] + 0.9 * future)


def test_a_time_out_of_pettingzoo_is_valued_as_a_state_in_which_agents_act():
    game = {"env": "ipd:parallel_env", "env_options": {"max_cycles": 5}}
    _, rollout = first_rollouts("mf-q", **game)
    assert (
        rollout.last_obs[..., -1][rollout.truncated.expand_as(rollout.reward)].tolist() == [1] * 24
    )


def commnet_outputs(obs, **options):
    """Two steps, so that a recurrent network has had an exchange."""
    learner, _ = started("commnet", **TRAFFIC, **options)
    net, memory = learner.network.mlp.opened(), torch.zeros(*obs.shape[:3], learner.memory_size)
    return learner.forward(net, obs, learner.forward(net, obs, memory)[1] * obs[..., -1:])[0]


def cars(present, places=None):
    obs = torch.rand(1, 7, 1, 29, generator=torch.Generator().manual_seed(0))
    obs[0, :, 0, 24:26] = torch.tensor(places or [[3, 3]] * 7) / 6
    obs[0, :, 0, -1] = torch.tensor(present)
    return obs


def hears(obs, **options):
    """Return [i, j]: whether car i's output depends on car j's input."""
    slopes = torch.autograd.functional.jacobian(lambda x: commnet_outputs(x, **options), obs)
    return slopes[0, :, 0, :, 0, :, 0, :24].abs().sum((1, 3)) > 0


@pytest.mark.parametrize("options", CELLS, ids=str)
def test_commnet_is_symmetric_and_deaf_to_empty_slots(options):
    present = torch.tensor([1, 1, 0, 1, 0, 1, 1]) > 0
    obs, order = cars(present.tolist()), [3, 0, 6, 2, 1, 5, 4]
    torch.testing.assert_close(
        commnet_outputs(obs[:, order], **options), commnet_outputs(obs, **options)[:, order]
    )
    assert (hears(obs, **options)[present] == present).all()
    assert (hears(obs, communicate=False, **options) == torch.eye(7)).all()
    lone = cars([1] + [0] * 6)
    assert torch.equal(
        *(commnet_outputs(lone, communicate=x, **options)[:, 0] for x in (True, False))
    )


def test_one_hop_is_silent_and_the_local_variant_hears_only_its_neighbours():
    places = [[0, 3], [2, 3], [3, 1], [3, 6], [6, 3], [3, 4], [5, 3]]
    obs = cars([1] * 7, places)
    assert (hears(obs, hops=1) == torch.eye(7)).all()
    near = (torch.tensor(places) - torch.tensor(places)[:, None]).abs().amax(-1) <= 2
    assert (hears(obs, radius=2) == near).all()
    torch.testing.assert_close(commnet_outputs(obs, radius=9), commnet_outputs(obs))


@pytest.mark.parametrize("cell", ["rnn", "lstm"])
def test_a_new_car_starts_with_no_memory_and_learning_replays_what_was_acted(cell):
    learner, _, rollout = first_rollouts("commnet", 2, cell=cell, **TRAFFIC)
    arrives = rollout.present[:, :, 1:] > rollout.present[:, :, :-1]
    assert arrives.any()
    assert not rollout.recalled()[:, :, 1:-1][arrives].any()
    net = learner.network.mlp.opened()
    _, memories = rollout.unroll(
        lambda t, memory: learner.forward(net, rollout.obs[:, :, t], memory),
        rollout.memory[:, :, 0],
        12,
    )
    torch.testing.assert_close(memories * rollout.present[..., None], rollout.memory[:, :, 1:])


@pytest.mark.parametrize("supervised", [True, False])
def test_commnet_beats_the_best_silent_score_on_the_levers(tmp_path, supervised):
    options = {"env": "Levers-v0", "env_options": {"levers": 2, "pool": 4}, "rollout": 1}
    options |= {"supervised": supervised, "steps": 32 * 500, "final_episodes": 200}
    assert final(train_tables(tmp_path, "commnet", **options))[0] > 0.95  # silence makes 2 / 3


def test_the_unit_gives_bits_in_execution_and_noise_flips_a_2_as_often_as_it_should():
    assert dru(torch.tensor([-9, -0.1, 0.1, 0.4, 9]), None).tolist() == [0, 0, 1, 1, 1]
    flipped = dru(torch.tensor(2.0), 2 * rng().normal((400_000,))) < 0.5
    assert flipped.float().mean() == pytest.approx(0.1587, abs=0.002)


@pytest.mark.parametrize(("algorithm", "flows"), [("dial", True), ("rial", False)])
def test_the_readers_error_reaches_the_sender_in_dial_alone(algorithm, flows):
    game = SWITCH | {"env_options": {"schedule": [0, 1, 2, 0, 1, 2]}}
    learner, rollout = first_rollouts(
        algorithm, share=False, envs=50, rollout=2, epsilon_start=1.0, **game
    )
    weights = learner.network.mlp.weights.requires_grad_()
    outputs, memories = learner.replay(
        learner.network.mlp.opened(), rollout, rollout.memory[:, :, 0]
    )
    torch.testing.assert_close(memories, rollout.memory[:, :, 1:])
    assert rollout.memory[0, :, 1, :, CHANCE].std() > 0.4
    (slopes,) = torch.autograd.grad(outputs[0, 1, 1, :, :2].square().sum(), weights)
    assert slopes[0].any(-1).tolist() == [flows, True, False]


@pytest.mark.parametrize("algorithm", ["dial", "rial"])
def test_in_execution_only_the_occupant_speaks_one_bit_and_only_the_next_one_hears(algorithm):
    learner, rollout = first_rollouts(algorithm, **SWITCH)
    obs, memory = rollout.obs[:, :, 0], torch.zeros_like(rollout.memory[:, :, 0])
    _, memory = learner.greedy(obs, memory, rng())
    assert torch.equal(memory[..., MESSAGE].abs(), obs[..., 0])
    net, later = learner.network.mlp.opened(), obs.roll(1, dims=1)
    heard, cut = (learner.forward(net, later, memory, hears)[0] for hears in (True, False))
    assert torch.equal((heard != cut).any(-1), later[..., 0] > 0)


class Secret(gymnasium.Env):
    """The first agent sees a bit. On the second step, the other earns 1 for both by naming it."""

    observation_space = action_space = Tuple([Discrete(2), Discrete(2)])
    metadata = {"shared_reward": True, "render_modes": []}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.asked = int(self.np_random.integers(2)), False
        return (self.bit, 0), {}

    def step(self, actions):
        over, self.asked = self.asked, True
        return (self.bit, 1), [float(over and actions[1] == self.bit)] * 2, over, False, {}


gymnasium.register("Secret-v0", entry_point=Secret)
RIAL = {"epsilon_start": 0.3, "lr": 0.002, "steps": 32 * 700}  # only some seeds find a code


@pytest.mark.parametrize(
    ("algorithm", "options"), [("dial", {}), ("rial", RIAL), ("commnet", {"cell": "lstm"})]
)
def test_they_pass_a_secret_in_someone_elses_game_and_a_saved_policy_remembers(
    tmp_path, algorithm, options
):
    options = {"env": "Secret-v0", "envs": 16, "rollout": 2, "lr": 0.01, "steps": 8000} | options
    folder = train_tables(tmp_path, algorithm, final_episodes=100, seeds=4, **options)
    assert final(folder).count(1) >= (1 if algorithm == "rial" else 3)
    assert algorithm == "commnet" or max(final(folder, "cut")) < 0.65
    policy = marl_baselines.load_policy(folder, seed=final(folder).index(1), mode="greedy")
    for bit in (0, 1, 1, 0):
        policy.reset()
        policy((bit, 0))
        assert policy((bit, 1))[1] == bit
    with pytest.raises(UserError, match="act together"):
        _ = policy.actors


def test_the_mean_action_is_that_of_the_living_of_ones_own_team_and_0_at_first():
    learner, rollout = first_rollouts("mf-q", envs=2, rollout=3, **BATTLE)
    assert not rollout.recalled()[:, :, 0].any()
    obs, action = rollout.obs[:, :, 0].clone(), rollout.action[:, :, 0]
    torch.testing.assert_close(rollout.recalled()[:, :, 1], learner.mean_action(obs, action))
    obs[:, 3:12, :, -1] = 0
    means, chosen = (
        learner.mean_action(obs, action)[0],
        nn.functional.one_hot(action[0], 21).float(),
    )
    torch.testing.assert_close(means[0], chosen[:3].mean(0))
    torch.testing.assert_close(means[20], chosen[12:].mean(0))
    assert not first_rollouts("mf-q", envs=2, rollout=3, mean_field=False, **BATTLE)[1].memory.any()


@pytest.mark.parametrize("algorithm", ["mf-q", "mf-ac"])
def test_mean_field_learners_name_their_signs_under_masks(tmp_path, algorithm):
    options = {"env": "SignalGame-v0", "envs": 32, "rollout": 1, "lr": 0.01, "steps": 32 * 400}
    folder = train_tables(
        tmp_path, algorithm, **options | ({"entropy": 0.01} if "ac" in algorithm else {})
    )
    assert folder.metrics()["return"].iloc[-1] > 0.95


CASES = [
    ("commnet", TRAFFIC | {"cell": "lstm", "team_reward": True, "entropy_steps": 99}),
    ("commnet", {"env": "Levers-v0", "supervised": True, "entropy_steps": 99}),
    ("dial", SWITCH | {"target_interval": 2}),
    ("rial", TRAFFIC | {"share": False, "hidden": (8, 8)}),
    ("mf-q", TRAFFIC | {"epsilon_steps": 99}),
    ("mf-ac", TRAFFIC),
]


@pytest.mark.parametrize(("algorithm", "options"), CASES, ids=[name for name, _ in CASES])
def test_the_workflow_works_and_extending_equals_training_in_one_go(tmp_path, algorithm, options):
    options = options | {"seeds": 2, "envs": 4, "rollout": 5, "eval_interval": 52}
    options |= {"eval_episodes": 3, "final_episodes": 3}
    whole = train_tables(tmp_path / "a", algorithm, steps=156, **options)
    part = train_tables(tmp_path / "b", algorithm, steps=52, **options)
    assert scores(marl_baselines.resume(part, steps=156, quiet=True)) == scores(whole)
    assert set(marl_baselines.evaluate(whole, episodes=2)["seeds"]) == {2}
    assert (
        len(marl_baselines.watch(marl_baselines.load_policy(whole), video=tmp_path / "a.gif")) == 3
    )


@pytest.mark.parametrize(("algorithm", "options"), CASES, ids=[name for name, _ in CASES])
def test_a_run_ignores_the_rest_of_its_stack(algorithm, options):
    weights = []
    for seeds in ({"seeds": 3}, {"first_seed": 2}):
        learner, collector = started(algorithm, envs=4, rollout=5, lr=1e-4, **options, **seeds)
        collector.advance(100)
        weights.append(torch.cat([x.mlp.weights[-1].flatten() for *_, x in learner.networks.made]))
    torch.testing.assert_close(*weights, rtol=0, atol=2e-5)


@pytest.mark.parametrize("algorithm", ["commnet", "dial", "mf-ac"])
def test_an_env_that_cannot_save_and_whose_agents_leave_resumes_in_mid_rollout(tmp_path, algorithm):
    options = RELAY | {"envs": 2, "rollout": 5, "eval_episodes": 2, "final_episodes": 2}
    folder = marl_baselines.resume(
        train_tables(tmp_path, algorithm, steps=14, **options), steps=40, quiet=True
    )
    assert folder.metrics()["step"].max() == 40
    assert not folder.metrics()["failed"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SWITCH | {"steps": 600}, "before the first update"),
        (SWITCH | {"radius": 1}, "declares no position"),
        (SWITCH | {"supervised": True}, "needs targets"),
        (TRAFFIC | {"training_options": {"vision": 2}}, "must not change"),
        (TRAFFIC | {"training_options": {"curiculum": True}}, "curiculum"),
        (TRAFFIC | {"explore": ["thompson"]}, "cannot explore"),
    ],
)
def test_what_commnet_cannot_do_is_refused_with_the_reason(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path, "commnet", **{"steps": 640} | options)
