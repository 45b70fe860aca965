from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import marl_baselines
from marl_baselines import UserError
from marl_baselines.envs.codec import Codec
from marl_baselines.tabular import coins
from support.learning import final, scores
from support.tables import started, train_tables, watched

BOTH = ["epsilon", "central-epsilon"]


@pytest.mark.parametrize("envs", [1, 3])
def test_q_learning_equals_a_plain_loop_across_time_outs_and_terminations(envs):
    game = {"max_cycles": 4, "stop_chance": 0.2}
    rates = {"alpha": 0.5, "alpha_decay": 0.999, "alpha_slowing": 0.01, "alpha_power": 0.3}
    options = {"gamma": 0.7, "initial_q": 1.0, "epsilon_start": 0.5, "envs": envs}
    learner, collector = started(env_options=game, **rates, **options)
    tables, visits, time = defaultdict(lambda: np.ones(2)), defaultdict(int), 0
    for round_ in watched(collector, 300):
        for obs, actions, rewards, terminated, reached in zip(*round_, strict=True):
            for agent, action in enumerate(actions):
                state, after = ((agent, *seen[agent]) for seen in (obs, reached))
                visits[state, action] += 1
                alpha = 0.5 * 0.999**time / (1 + 0.01 * time) / visits[state, action] ** 0.3
                target = rewards[agent] + (0 if terminated else 0.7 * tables[after].max())
                tables[state][action] += alpha * (target - tables[state][action])
            time += 1
    ours = collector.kept["q.0"].reshape(2, 9, 2)
    assert len(tables) == 10
    for (agent, *seen), values in tables.items():
        state = learner.numbering.of(np.array([seen, seen]))[agent]
        np.testing.assert_allclose(ours[agent, state], values, atol=1e-12)


def test_both_strategies_play_their_exact_joint_actions():
    frozen = {"env": "RepeatedMatrixGame-v0", "gamma": 0.0, "alpha": 1.0, "initial_q": 5.0}
    game = {"payoffs": [[0, 0], [1, 1]], "column_payoffs": "symmetric"}  # D, from the third step
    _, collector = started(explore=BOTH, epsilon_start=0.2, seeds=200, env_options=game, **frozen)
    collector.advance(10)
    collector.metrics()
    collector.advance(1010)
    played = np.array(
        [[x[f"played_{a}_{b}"] for a in "01" for b in "01"] for x in collector.metrics()]
    )
    np.testing.assert_allclose(played[:200].mean(0), [0.01, 0.09, 0.09, 0.81], atol=0.003)
    np.testing.assert_allclose(played[200:].mean(0), [0.05, 0.05, 0.05, 0.85], atol=0.003)


def test_a_run_ignores_its_stack_and_the_size_of_the_blocks_of_coins(monkeypatch):
    options = {"env_options": {"noise": 0.1}, "envs": 2, "epsilon_end": 0.9, "steps": 3000}
    together, collector = started(explore=BOTH, seeds=3, **options)
    collector.advance(3000)
    monkeypatch.setattr(coins, "COINS_PER_BLOCK", 50)
    for slot, explore in [(2, "epsilon"), (5, "central-epsilon")]:
        alone, collector = started(explore=[explore], first_seed=2, **options)
        collector.advance(3000)
        assert alone.value[0].tolist() == together.value[slot].tolist()


def test_extending_equals_training_in_one_go(tmp_path):
    options = {"seeds": 3, "eval_interval": 250, "epsilon_end": 0.0, "epsilon_steps": 700}
    options |= {"env_options": {"noise": 0.1, "max_cycles": 7}, "final_episodes": 20}
    whole = train_tables(tmp_path / "a", steps=1000, **options)
    halves = marl_baselines.resume(train_tables(tmp_path / "b", **options), steps=1000, quiet=True)
    assert scores(halves) == scores(whole)


@pytest.mark.parametrize(("script", "best"), [("tit-for-tat", -50), ("always-cooperate", 0)])
def test_it_finds_the_best_reply_to_a_script_and_the_saved_policy_plays_it(tmp_path, script, best):
    folder = train_tables(tmp_path, env_options={"opponent": script}, steps=20_000, seeds=3)
    assert final(folder) == [best] * 3
    assert marl_baselines.evaluate(folder, episodes=5)["mean"].tolist() == [best]
    assert marl_baselines.load_policy(folder, seed=2)([[0, 0]]) == [best == 0]
    assert len(list(folder.policies.iterdir())) == 1


def test_each_saved_policy_is_that_of_its_own_run(tmp_path):
    folder = train_tables(tmp_path, env_options={"memory": 0}, explore=BOTH, seeds=8)
    rows = folder.metrics().query("step == 500")
    assert rows["agent_0_plays_0"].nunique() == 2
    for row in rows.itertuples():
        policy = marl_baselines.load_policy(folder, explore=row.explore, seed=row.seed)
        assert policy([[0], [0]]) == [1 - row.agent_0_plays_0, 1 - row.agent_1_plays_0]


class Signs(gymnasium.Env):
    """Each agent earns 1 for naming its sign. The action after that one is illegal."""

    action_space = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(4)])

    def __init__(self, scale=1):
        self.scale = scale
        self.observation_space = spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 3)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signs = self.np_random.integers([3, 4])
        self.masks = [np.arange(n) != (x + 1) % n for x, n in zip(self.signs, (3, 4), strict=True)]
        return (self.signs[0], self.signs[1:] * self.scale), {"action_mask": self.masks}

    def step(self, actions):
        assert all(mask[action] for mask, action in zip(self.masks, actions, strict=True))
        rewards = (self.signs == actions).tolist()
        obs, info = self.reset()
        return obs, rewards, True, False, info


gymnasium.register("UnequalSigns-v0", entry_point=Signs)


def test_it_learns_someone_elses_game_with_masks_and_unequal_agents(tmp_path):
    assert final(train_tables(tmp_path, env="UnequalSigns-v0", epsilon_start=0.5)) == [2]


def test_every_observation_has_a_number_of_its_own():
    parts = {"a": spaces.Discrete(3, start=5), "b": spaces.MultiDiscrete([2, 3])}
    space = spaces.Dict(parts, c=spaces.MultiBinary(2), d=spaces.Box(-1, 1, (1,), int), seed=0)
    codec = Codec([0], [space], [spaces.Discrete(2)], False, {})
    states = {}
    for obs in (space.sample() for _ in range(3000)):
        codec.fill(rows := codec.blank(), 0, obs)
        assert np.array_equal(rows[0], spaces.flatten(space, obs))
        states[rows.tobytes()] = codec.layout.numbering.of(rows).item()
    assert sorted(states.values()) == list(range(codec.layout.numbering.states)) == list(range(216))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "mpe2.simple_spread_v4:parallel_env"}, "must be whole numbers"),
        ({"env": "Foraging-19x19-2p-4f-v4"}, "must be whole numbers"),
        ({"env": "UnequalSigns-v0", "env_options": {"scale": 0.5}}, "must be whole numbers"),
        ({"explore": ["thompson"]}, "choose epsilon or central-epsilon"),
        ({"opponent": "maddpg"}, "unknown opponent"),
        ({"opponent": "tabular-iql", "opponent_options": {"steps": 5}}, "unknown option"),
        ({"opponent_options": {"alpha": 0.5}}, "set opponent"),
    ],
)
def test_what_a_table_cannot_learn_is_refused_with_the_reason(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path, **options)
