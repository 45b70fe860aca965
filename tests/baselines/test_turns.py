"""An agent's transition runs from one of its turns to its next."""

import pytest
import torch

import marl_baselines
from marl_baselines import UserError, make_config
from marl_baselines.algorithms.iql import Iql
from marl_baselines.algorithms.ppo import Ippo, Mappo
from marl_baselines.engine.replay import Places
from marl_baselines.experiment import Experiment
from support.kinds import Chain, Errand
from support.learning import final, learner_for, loop_of, stack_of, tiny

RAW = {"env": Chain, "teams": ["none"], "envs": 1, "gamma": 0.5, "scale_obs": False}
RAW |= {"scale_rewards": False}
# Each agent's turns: the time that it sees, the rewards up to its next, and the time then.
TURNS = [
    [(1, 1 + 2 + 3 + 4, 5), (5, 5 + 6, 7)],
    [(2, 2, 3), (3, 3 + 4 + 5, 6), (6, 6, 7)],
    [(4, 4 + 5 + 6, 7)],
]


def match_of(algorithm, **options):
    runs = Experiment(algorithm, tiny(algorithm) | RAW | options).runs
    match = learner_for(stack_of(runs)).collector()
    return match, loop_of(match)


def first_rollout(monkeypatch, algorithm, **options):
    """Return an episode of `Chain` as an update gets it, and the actions that were played."""
    kept, played, step = [], [], Chain.step
    for kind in (Ippo, Mappo):
        monkeypatch.setattr(kind, "update", lambda self, batch: kept.append((self, batch)))
    match, _ = match_of(algorithm, rollout=6, epochs=1, minibatches=1, **options)
    monkeypatch.setattr(Chain, "step", lambda env, x: played.append(x) or step(env, x))
    match.advance(6)
    return *kept[-1], played


def transitions(batch):
    """List each agent's, of one environment's steps [N, T, 1]."""
    columns = batch.obs[..., 0], batch.reward, batch.next.obs[..., 0]
    table, counts = torch.stack(columns, -1)[:, :, 0], batch.weight[:, :, 0] > 0
    return [list(map(tuple, x[y].tolist())) for x, y in zip(table, counts, strict=True)]


def test_a_rollout_and_a_replay_hold_each_turn_once(monkeypatch):
    game = {"env_options": {"terminates": False}}
    match, loop = match_of("iql", lookahead=6, **game)
    match.advance(7)
    steps = loop.steps(Places(*torch.zeros(2, 1, 1, dtype=torch.int64))).map(lambda x: x[0])
    assert transitions(steps) == TURNS
    _, rollout, played = first_rollout(monkeypatch, "ippo", **game)
    assert transitions(rollout) == TURNS
    assert rollout.action[rollout.weight > 0].tolist() == [played[x] for x in (0, 4, 1, 2, 5, 3)]


@pytest.mark.parametrize(("reward", "times"), [("own", 1), ("team", 3)])
def test_returns_are_discounted_once_per_turn(monkeypatch, reward, times):
    algorithm, rollout, _ = first_rollout(monkeypatch, "ippo", reward=reward)
    returns = algorithm.returns(rollout, torch.zeros(3, 6, 1), 1.0)[rollout.weight > 0]
    assert (returns / times).tolist() == [10 + 11 / 2, 11, 2 + 12 / 2 + 6 / 4, 12 + 6 / 2, 6, 15]


def test_n_step_targets_are_discounted_once_per_turn():
    match, loop = match_of("iql", lookahead=5, cut_traces=False)
    match.advance(7)
    steps = loop.steps(Places(torch.tensor([[1]]), torch.tensor([[0]]))).map(lambda x: x[0])
    batch = Iql.transitions(loop.learner.algorithm, steps)
    assert (batch.reward[1].item(), batch.terminated[1].item()) == (2 + 12 / 2 + 6 / 4, True)


def test_a_critic_and_a_hidden_state_see_nothing_that_came_after_the_turn(monkeypatch):
    algorithm, rollout, _ = first_rollout(monkeypatch, "mappo", recurrent=True, hidden_state=3)
    seen = algorithm.actor.unroll(rollout)
    for values in (algorithm.value(seen), seen.hidden_state):
        assert all(values[0, t].equal(values[0, 0]) for t in range(4))
        assert not values[0, 4].equal(values[0, 3])
    torch.testing.assert_close(seen.hidden_state, algorithm.actor.remember(rollout).hidden_state)


def test_an_agent_that_sits_out_learns_from_what_it_is_paid_on_its_return(tmp_path):
    options = {"env": Errand, "envs": 16, "steps": 3_000, "lookahead": 1, "final_episodes": 20}
    options |= {"update_interval": 16, "replay_size": 3_000, "batch_size": 64, "hidden": (16,)}
    options |= {"eval_interval": 3_000, "eval_length": 6, "epsilon_steps": 3_000, "out": tmp_path}
    config = make_config("iql", **tiny("iql") | options | {"anneal_steps": 3_000})
    assert final(marl_baselines.train(config, quiet=True)) == [1]


def test_a_saved_policy_plays_turns_and_remembers_between_them(tmp_path):
    options = tiny("ippo") | {"env": Chain, "recurrent": True, "out": tmp_path}
    policy = marl_baselines.load_policy(marl_baselines.train(make_config("ippo", **options)))
    policy({"a": [1.0]})
    before = policy._mode.hidden()[0].clone()
    assert list(policy({"b": [2.0]})) == ["b"]
    after = policy._mode.hidden()[0]
    assert (after[0, 0].equal(before[0, 0]), after[0, 0].any(), after[0, 1].any()) == (True,) * 3


def test_connect_four_trains_with_no_illegal_move(tmp_path):
    game = "pettingzoo.classic.connect_four.connect_four"
    options = tiny("ippo") | {"env": f"{game}:env", "eval_length": None, "teams": ["0", "1"]}
    folder = marl_baselines.train(make_config("ippo", out=tmp_path, **options), quiet=True)
    # An illegal move would cost its player 1, and bring the other nothing.
    assert set(folder.metrics()["return"]) == {0}
    with pytest.raises(UserError, match="take turns"):
        marl_baselines.train(make_config("qmix", **tiny("qmix") | {"env": f"{game}:env"}))
