import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete, Tuple
from torch import nn

import marl_baselines
from marl_baselines import UserError
from marl_baselines.algorithms.dial import DRAW, MESSAGE, dru
from marl_baselines.batch import flatten_obs
from marl_baselines.functional import lambda_returns
from support.learning import built, called, final, loop_of, observation
from support.tables import started, train_tables

TRAFFIC = {
    "env": "TrafficJunction-v0",
    "env_options": {"vision": 0, "arrival": 0.8, "max_cycles": 9},
}
SWITCH, BATTLE = {"env": "SwitchRiddle-v0"}, {"env": "marl_arenas.battle:parallel_env"}
RELAY = {"env": "support.odd_envs:RelayEnv"}
CELLS = [{}, {"cell": "rnn"}, {"cell": "lstm"}, {"radius": 2}]


def first_rollouts(algorithm, count=1, **options):
    """Return an algorithm that has not learned, and what it would have learned from."""
    learner, collector = started(algorithm, **{"envs": 6, "rollout": 12} | options)
    rollouts, call = [], learner.runs.call

    def only_acting(function, phase, rng, step, given):
        if phase == "act":
            return call(function, phase, rng, step, given)
        if phase == "update":
            return {}
        rollouts.append(given.map(lambda x: x[0].clone()))
        return {}, given

    learner.runs.call = only_acting
    collector.advance(count * loop_of(collector).config.envs * loop_of(collector).config.rollout)
    return learner.algorithm, *rollouts


@pytest.mark.parametrize("game", [TRAFFIC, RELAY], ids=["traffic", "relay"])
def test_returns_equal_a_plain_loop_across_time_outs_terminations_and_the_rollouts_end(game):
    _, rollout = first_rollouts("commnet", **game)
    assert rollout.terminated.any()

    assert rollout.truncated.any()
    value, after = (flatten_obs(x.obs, 3).sum(-1).cos() for x in (rollout, rollout.next))
    ours = lambda_returns(rollout.reward, after, rollout.terminated, rollout.truncated, 0.9, 0.6)
    expected = torch.zeros_like(ours)
    for agent, env in np.ndindex(ours.shape[::2]):
        for t in range(11, -1, -1):
            at, then = (agent, t, env), (agent, t + 1, env)
            if rollout.terminated[at]:
                future = 0
            elif rollout.truncated[at] or t == 11:
                future = after[at]
            else:
                future = 0.4 * value[then] + 0.6 * expected[then]
            expected[at] = rollout.reward[at] + 0.9 * future
    torch.testing.assert_close(ours, expected)


def test_a_time_out_of_pettingzoo_is_valued_as_a_state_in_which_agents_act():
    game = {"env": "ipd:parallel_env", "env_options": {"max_cycles": 5}}
    _, rollout = first_rollouts("mf-q", **game)
    assert rollout.next.active[rollout.truncated].tolist() == [True] * 24


def commnet_outputs(seen, **options):
    """Two steps, so that a recurrent network has had an exchange."""
    return outputs_of(built("commnet", **TRAFFIC, **options), seen)


def outputs_of(module, seen):
    seen = seen.replace(hidden_state=torch.zeros(7, 1, module.hidden_size))
    hidden_state = module.controller(seen)[1] * seen.active[..., None]
    return module.controller(seen.replace(hidden_state=hidden_state))[0]


def cars(present, places=None):
    obs = torch.rand(7, 1, 26, generator=torch.Generator().manual_seed(0))
    extras = {"position": torch.tensor(places or [[3, 3]] * 7).float()[:, None]}
    return observation(obs, 2, active=torch.tensor(present)[:, None] > 0, extras=extras)


def hears(seen, **options):
    """Return [i, j]: whether car i's output depends on car j's input."""
    module = built("commnet", **TRAFFIC, **options)
    slopes = torch.autograd.functional.jacobian(
        lambda obs: outputs_of(module, seen.replace(obs=obs)), seen.obs
    )
    return slopes[:, 0, :, :, 0].abs().sum((1, 3)) > 0


@pytest.mark.parametrize("options", CELLS, ids=str)
def test_commnet_is_symmetric_and_deaf_to_empty_slots(options):
    present = torch.tensor([1, 1, 0, 1, 0, 1, 1]) > 0
    obs, order = cars(present.tolist()), [3, 0, 6, 2, 1, 5, 4]
    torch.testing.assert_close(
        commnet_outputs(obs.map(lambda x: x[order]), **options),
        commnet_outputs(obs, **options)[order],
    )
    assert (hears(obs, **options)[present] == present).all()
    assert (hears(obs, communicate=False, **options) == torch.eye(7)).all()
    lone = cars([1] + [0] * 6)
    assert torch.equal(*(commnet_outputs(lone, communicate=x, **options)[0] for x in (True, False)))


def test_one_hop_is_silent_and_the_local_variant_hears_only_its_neighbours():
    places = [[0, 3], [2, 3], [3, 1], [3, 6], [6, 3], [3, 4], [5, 3]]
    obs = cars([1] * 7, places)
    assert (hears(obs, hops=1) == torch.eye(7)).all()
    near = (torch.tensor(places) - torch.tensor(places)[:, None]).abs().amax(-1) <= 2
    assert (hears(obs, radius=2) == near).all()
    torch.testing.assert_close(commnet_outputs(obs, radius=9), commnet_outputs(obs))


@pytest.mark.parametrize("cell", ["rnn", "lstm"])
def test_a_new_car_starts_with_no_hidden_state_and_learning_replays_what_was_acted(cell):
    module, _, rollout = first_rollouts("commnet", 2, cell=cell, **TRAFFIC)
    arrives = rollout.active[:, 1:] > rollout.active[:, :-1]
    assert arrives.any()
    assert rollout.hidden_state[:, 0].any()
    assert not rollout.hidden_state[:, 1:][arrives].any()
    _, states = module.unroll(module.controller, rollout, rollout.hidden_state[:, 0])
    torch.testing.assert_close(states, rollout.next.hidden_state)


@pytest.mark.parametrize("supervised", [True, False])
def test_commnet_beats_the_best_silent_score_on_the_levers(tmp_path, supervised):
    options = {"env": "Levers-v0", "env_options": {"levers": 2, "pool": 4}, "rollout": 1}
    options |= {"supervised": supervised, "steps": 32 * 500, "final_episodes": 200}
    assert final(train_tables(tmp_path, "commnet", **options))[0] > 0.95  # silence makes 2 / 3


def test_the_unit_gives_bits_in_execution_and_noise_flips_a_2_as_often_as_it_should():
    assert dru(torch.tensor([-9, -0.1, 0.1, 0.4, 9]), None).tolist() == [0, 0, 1, 1, 1]
    module, outputs = built("dial", **SWITCH), torch.full((400_000, 1), 2.0)
    flipped = called(module, lambda dial, x: dial.bit(x, dial.draw(x)), outputs) < 0.5
    assert flipped.float().mean() == pytest.approx(0.1587, abs=0.002)


@pytest.mark.parametrize(("algorithm", "flows"), [("dial", True), ("rial", False)])
def test_the_readers_error_reaches_the_sender_in_dial_alone(algorithm, flows):
    game = SWITCH | {"env_options": {"schedule": [0, 1, 2, 0, 1, 2]}}
    module, rollout = first_rollouts(
        algorithm, share=False, envs=50, rollout=2, epsilon_start=1.0, **game
    )
    outputs, states = module.replay(module.q, rollout, rollout.hidden_state[:, 0])
    torch.testing.assert_close(states, rollout.next.hidden_state)
    assert rollout.hidden_state[:, 1, :, DRAW].std() > 0.4
    slopes = torch.autograd.grad(outputs[1, 1, :, :2].square().sum(), [*module.q.parameters()])
    assert torch.cat([x.flatten(1) for x in slopes], 1).any(1).tolist() == [flows, True, False]


@pytest.mark.parametrize("algorithm", ["dial", "rial"])
def test_in_execution_only_the_occupant_speaks_one_bit_and_only_the_next_one_hears(algorithm):
    module, rollout = first_rollouts(algorithm, **SWITCH)
    seen = rollout.at(0)
    _, hidden_state = module.greedy(seen)
    assert torch.equal(hidden_state[..., MESSAGE].abs(), seen.obs[..., 0])
    later = seen.map(lambda x: x.roll(1, dims=0)).replace(hidden_state=hidden_state)
    heard, cut = (module.q(later, hears)[0] for hears in (True, False))
    assert torch.equal((heard != cut).any(-1), later.obs[..., 0] > 0)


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
@pytest.mark.slow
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
    module, rollout = first_rollouts("mf-q", envs=2, rollout=3, **BATTLE)
    assert not rollout.hidden_state[:, 0].any()
    seen, action = rollout.at(0), rollout.action[:, 0]
    torch.testing.assert_close(rollout.hidden_state[:, 1], module.with_mean_action(seen, action)[1])
    seen.active[3:12] = False
    _, means = module.with_mean_action(seen, action)
    chosen = nn.functional.one_hot(action, 21).float()
    torch.testing.assert_close(means[0], chosen[:3].mean(0))
    torch.testing.assert_close(means[20], chosen[12:].mean(0))
    _, control = first_rollouts("mf-q", envs=2, rollout=3, mean_field=False, **BATTLE)
    assert not control.next.hidden_state.any()


@pytest.mark.parametrize("algorithm", ["mf-q", "mf-ac"])
def test_mean_field_learners_name_their_signs_under_masks(tmp_path, algorithm):
    options = {"env": "SignalGame-v0", "envs": 32, "rollout": 1, "lr": 0.01, "steps": 32 * 400}
    folder = train_tables(
        tmp_path, algorithm, **options | ({"entropy": 0.01} if "ac" in algorithm else {})
    )
    assert folder.metrics()["return"].iloc[-1] > 0.95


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
