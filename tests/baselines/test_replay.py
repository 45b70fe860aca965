from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lbforaging.foraging import ForagingEnv
from marl_baselines.engine.observer import Observer
from marl_baselines.engine.replay import Replay
from marl_baselines.engine.rng import RunKeys
from marl_baselines.engine.scaling import by_bounds
from marl_baselines.envs.layout import Layout
from marl_baselines.seeding import derive
from support.learning import SMALL, built, learner_for, loop_of, one_run

R, E = 2, 3


def transitions(window, run):
    """Return a run's samples as tuples. What follows a termination is never read."""
    next_obs = window.next_obs.masked_fill(window.terminated[..., None], 0)
    fields = [window.obs, window.action, window.reward, next_obs, window.terminated]
    rows = torch.cat([x[run, :, 0].transpose(0, 1).flatten(1).float() for x in fields], dim=1)
    return [tuple(row) for row in rows.tolist()]


@given(
    capacity=st.integers(4 * E, 60),
    steps=st.integers(1, 40),
    time_outs=st.sampled_from([0.0, 0.2, 1.0]),
    seed=st.integers(0, 1000),
)
def test_samples_are_uniform_over_the_latest_true_transitions(capacity, steps, time_outs, seed):
    generator = torch.Generator().manual_seed(seed)

    def draw(*shape):
        return torch.rand(R, E, *shape, generator=generator)

    obs = draw(1, 1)
    replay, history = Replay(Layout(agents=1, obs_size=1, actions=4), capacity, *obs.shape[:2]), []
    replay.start_episodes(obs)
    for _ in range(steps):
        action, reward, last, after = (4 * draw(1)).long(), draw(1), draw(1, 1), draw(1, 1)
        truncated = draw() < time_outs
        terminated = (draw() < 0.2) & ~truncated
        replay.add(action, reward, after, last, terminated, truncated)
        reached = torch.where(truncated, last[..., 0, 0], after[..., 0, 0]) * ~terminated
        fields = [obs[..., 0, 0], action[..., 0], reward[..., 0], reached, terminated]
        history.append(torch.stack([field.float() for field in fields], -1))  # [R, E, 5]
        obs = after
    window = replay.window(replay.draw(4000, RunKeys(range(R), "test", obs.device).next()))
    for run in range(R):
        counts = Counter(transitions(window, run))
        true = [tuple(row) for step in history for row in step[run].tolist()]
        assert set(counts) == set(true[-len(counts) :])
        rows_per_step = 2 * E if time_outs else E
        assert len(counts) >= E * min(steps, (capacity - 2 * E) // rows_per_step)
        assert stats.chisquare(list(counts.values())).pvalue > 1e-5


@pytest.mark.parametrize("limit", [1, 6])
def test_a_learner_sees_exactly_the_steps_that_single_envs_play(limit):
    """So there is no filler step, and a time-out bootstraps from its true last observation."""
    options = {"max_cycles": limit, "max_food_level": 1}
    collector = learner_for(
        one_run(env_options=options, replay_size=2000, scale_obs=False)
    ).collector()
    singles = [ForagingEnv(field_size=(5, 5), max_num_food=1, **options) for _ in range(10)]
    obs = [
        env.reset(seed=seed)[0]
        for env, seed in zip(singles, derive(0, "training", 10), strict=True)
    ]
    played, endings, joint_actions, paid = set(), Counter(), Counter(), []
    for step in range(10, 401, 10):
        for slot, actions in enumerate(loop_of(collector).action[0].tolist()):
            after, rewards, terminated, truncated, _ = singles[slot].step(actions)
            reached = np.ravel(after) * (not terminated)
            row = [*np.ravel(obs[slot]), *actions, *rewards, *reached, terminated]
            played.add(tuple(np.float32(row).tolist()))
            obs[slot] = singles[slot].reset()[0] if terminated or truncated else after
            endings[terminated, truncated] += 1
            joint_actions[tuple(actions)] += 1
            paid.append(sum(rewards))
        collector.advance(step)
    (metrics,) = collector.metrics()
    assert metrics["train_return"] == pytest.approx(sum(paid) / (400 - endings[False, False]))
    assert metrics["action_entropy"] == pytest.approx(stats.entropy(list(joint_actions.values())))
    assert metrics["rewarded_share"] == np.count_nonzero(paid) / 400
    assert metrics["first_reward_step"] == 10 * (1 + np.flatnonzero(paid)[0] // 10)
    assert endings[True, False] > 0
    assert endings[False, True] > 0
    rng = RunKeys([0], "test", torch.device("cpu")).next()
    window = loop_of(collector).replay.window(loop_of(collector).replay.draw(10_000, rng))
    assert set(transitions(window, 0)) == played


@cache
def looking_ahead(steps):
    return built("maddpg", lookahead=steps, **SMALL)


@given(lookahead=st.integers(2, 5), capacity=st.integers(24, 200), seed=st.integers(0, 1000))
def test_n_step_targets_equal_a_plain_loop_over_what_was_played(lookahead, capacity, seed):
    generator, gamma, played = torch.Generator().manual_seed(seed), 0.5, []

    def draw(*shape):
        return torch.rand(1, E, *shape, generator=generator)

    replay = Replay(
        Layout(agents=1, obs_size=1, actions=4), capacity, *(first := draw(1, 1)).shape[:2]
    )
    replay.start_episodes(first)
    for _ in range(20):
        reward, last, after, truncated = draw(1), draw(1, 1), draw(1, 1), draw() < 0.2
        terminated = (draw() < 0.2) & ~truncated
        replay.add(torch.zeros(1, E, 1), reward, after, last, terminated, truncated)
        played.append([x.flatten().tolist() for x in (reward, last, after, terminated, truncated)])

    def target(step, env, left):
        """An observation is its own value."""
        reward, last, after, terminated, truncated = (x[env] for x in played[step])
        if terminated or truncated:
            return reward + gamma * last * truncated
        at_end = left == 1 or step + 1 == len(played)
        return reward + gamma * (after if at_end else target(step + 1, env, left - 1))

    places = replay.draw(50, RunKeys([0], "test", torch.device("cpu")).next())
    module, window = looking_ahead(lookahead), replay.window(places, lookahead)
    unscaled = by_bounds(np.zeros((2, 1, 1)), runs=1)
    observer = Observer(module.spec, replay.layout, unscaled, unscaled)
    seen = observer.observation(window.obs, window.first, stateless := window.obs[..., :0])
    outcome = window.action, window.reward, window.terminated, window.truncated, window.stored
    steps = observer.batch(seen, window.next_obs, stateless, *outcome, torch.tensor([gamma]))
    batch = module.transitions(steps.map(lambda x: x[0]))
    found = module.td_target(batch, batch.next.obs[..., 0])[0].tolist()
    assert module.td_target(batch, batch.next.obs[0, :, 0]).tolist() == found  # the team's
    pairs = zip(places.step[0].tolist(), places.env[0].tolist(), strict=True)
    assert found == pytest.approx([target(*pair, lookahead) for pair in pairs], abs=1e-6)
