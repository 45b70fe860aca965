import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lbforaging.foraging import ForagingEnv
from support.episodes import SEEDS, listed, play
from support.foraging import RULES, board, games, positions, random_actions
from support.reference_game import ReferenceGame


@pytest.mark.parametrize("rules", RULES)
@settings(max_examples=25)
@given(options=games(), seed=SEEDS)
def test_episodes_equal_the_reference_game(rules, options, seed):
    options = options | {"rules": rules}
    env, reference = ForagingEnv(**options), ReferenceGame(seed, **options)
    assert listed(env.reset(seed=seed)[0]) == reference.reset()
    for actions in random_actions(seed, 160, options["players"]).tolist():
        obs, *outcome, _ = env.step(actions)
        assert (listed(obs), *outcome) == reference.step(actions)
        if outcome[1] or outcome[2]:
            assert listed(env.reset()[0]) == reference.reset()


@pytest.mark.parametrize(
    ("seed", "expected"),
    [
        (0, [2, 5, 2, 6, 4, 2, 5, 4, 1, 2, 0, 1]),
        (1, [2, 2, 4, 5, 2, 2, 4, 6, 2, 0, 1, 2]),
        (42, [2, 1, 2, 5, 5, 2, 6, 5, 1, 3, 6, 1]),
    ],
)
def test_v3_deals_the_boards_of_release_2(seed, expected):
    assert gymnasium.make("Foraging-8x8-2p-2f-v3").reset(seed=seed)[0][0].tolist() == expected


def test_an_unseeded_reset_continues_the_stream():
    env = gymnasium.make("Foraging-8x8-2p-2f-v3")
    env.reset(seed=0)
    assert env.reset()[0][0].tolist() == [5, 1, 2, 6, 4, 1, 5, 5, 2, 4, 7, 1]


@pytest.mark.parametrize(("rules", "share"), [("thesis", 1 / 12), ("v2", 1 / 12), ("v3", 5 / 12)])
def test_share_of_food_too_heavy_for_the_stronger_agent(rules, share):
    env = ForagingEnv(rules=rules, max_num_food=1)
    env.reset(seed=0)
    boards = np.array([env.reset()[0][0] for _ in range(6000)])
    assert np.mean(boards[:, 2] > boards[:, [5, 8]].max(1)) == pytest.approx(share, abs=0.02)


def test_a_uniform_policy_earns_its_known_return():
    env = gymnasium.make("Foraging-8x8-2p-2f-v3")
    env.reset(seed=0)
    steps = [
        s for s in play(env, np.random.default_rng(0).integers(6, size=(100_000, 2))) if len(s) == 4
    ]
    episodes = sum(terminated or truncated for _, _, terminated, truncated in steps)
    assert sum(sum(step[1]) for step in steps) / episodes == pytest.approx(0.19, abs=0.015)


@pytest.mark.parametrize(("option", "flags"), [(False, (False, True)), (True, (True, False))])
def test_the_time_limit_is_a_truncation(option, flags):
    env = ForagingEnv(terminate_on_timeout=option)
    env.reset(seed=0)
    assert [env.step([0, 0])[2:4] for _ in range(50)] == [(False, False)] * 49 + [flags]


@given(options=games(), seed=SEEDS)
def test_a_shared_reward_is_the_sum_of_the_individual_ones(options, seed):
    own, shared = ForagingEnv(**options), ForagingEnv(**options, shared_reward=True)
    own.reset(seed=seed)
    shared.reset(seed=seed)
    assert shared.metadata["shared_reward"]
    for actions in random_actions(seed, 50, options["players"]):
        _, rewards, terminated, *_ = own.step(actions)
        assert shared.step(actions)[1] == pytest.approx([sum(rewards)] * len(rewards))
        if terminated:
            break


def test_a_full_board_is_dealt_again_though_every_cell_held_an_agent():
    env = ForagingEnv(players=9, field_size=(3, 3), rules="v3")
    env.reset(seed=0)
    agents = env.reset()[0][0][6:].reshape(9, 3)
    assert len({(row, col) for row, col, _ in agents}) == 9


def test_level_bounds_are_dealt_to_agents_and_foods():
    env = ForagingEnv(2, [1, 5], [1, 6], [2, 9], [3, 9])
    env.reset(seed=0)
    levels = np.array([env.reset()[0][0][2::3] for _ in range(300)])
    assert {tuple(sorted(pair)) for pair in levels[:, :2]} == {(2, 9), (3, 9)}
    assert {tuple(pair) for pair in levels[:, 2:]} == {(1, 5), (1, 6), (5, 1), (6, 1)}


@pytest.mark.parametrize(
    ("options", "actions", "rewards"),
    [
        ({}, [5, 5], [0.25, 0.5]),
        ({"normalize_reward": False}, [5, 5], [3, 6]),
        ({"penalty": 0.1}, [5, 0], [-0.1, 0]),
        ({"penalty": 0.1, "shared_reward": True}, [5, 0], [-0.1, -0.1]),
    ],
)
def test_rewards_of_a_joint_load(options, actions, rewards):
    env = board([(2, 3, 1), (3, 4, 2)], [(3, 3, 3), (6, 6, 1)], **options)
    assert env.step(actions)[1] == rewards


def test_vector_observations_of_the_thesis_example():
    env = board([(5, 1, 2), (5, 7, 2)], [(4, 5, 4), (1, 3, 4)])
    foods = [1, 3, 4, 4, 5, 4]
    assert listed(env.observations()) == [[*foods, 5, 1, 2, 5, 7, 2], [*foods, 5, 7, 2, 5, 1, 2]]
    assert env.state().tolist() == [*foods, 5, 1, 2, 5, 7, 2]
    hidden = board([(5, 1, 2), (5, 7, 2)], [(4, 2, 4)], observe_agent_levels=False, sight=1)
    assert hidden.observations()[0].tolist() == [0, 2, 4, 1, 1, -1, -1]


def test_grid_observation_in_a_corner():
    env = board([(0, 0, 1), (0, 1, 2)], [(1, 1, 3)], sight=1, grid_observation=True)
    assert env.observations()[0].tolist() == [
        [[0, 0, 0], [0, 1, 2], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 0, 3]],
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    ]


@given(options=games(), seed=SEEDS, with_levels=st.booleans())
def test_a_grid_is_a_crop_of_the_padded_board(options, seed, with_levels):
    env = ForagingEnv(**options, grid_observation=True, observe_agent_levels=with_levels)
    env.reset(seed=seed)
    for actions in random_actions(seed, 10, env.n_agents):
        obs, _, terminated, *_ = env.step(actions)
        agents = np.zeros_like(env.field)
        for player in env.players:
            agents[player.position] = player.level if with_levels else 1
        layers = np.stack([agents, env.field, agents + env.field == 0])
        padded = np.pad(layers, [(0, 0), (env.sight,) * 2, (env.sight,) * 2])
        side = 2 * env.sight + 1
        assert listed(obs) == listed(
            [padded[:, r : r + side, c : c + side] for r, c in positions(env)]
        )
        if terminated:
            break


@given(options=games(), seed=SEEDS)
def test_invariants_of_an_episode(options, seed):
    env = ForagingEnv(**options, action_masks=True)
    _, info = env.reset(seed=seed)
    total, earned = env.field.sum(), 0.0
    for actions in random_actions(seed, 50, env.n_agents):
        before, masks = positions(env), info["action_mask"]
        obs, rewards, terminated, _, info = env.step(actions)
        earned += sum(rewards)
        assert obs in env.observation_space
        assert earned == pytest.approx(1 - env.field.sum() / total if total else 0)
        assert terminated == (not env.field.any())
        assert options["rules"] != "v4" or len(set(positions(env))) == env.n_agents
        for agent, (old, new) in enumerate(zip(before, positions(env), strict=True)):
            assert not env.field[new]
            assert abs(old[0] - new[0]) + abs(old[1] - new[1]) <= masks[agent, actions[agent]]
            assert rewards[agent] == 0 or (actions[agent] == 5 and masks[agent, 5])
        if terminated:
            break
    assert earned <= 1 + 1e-12
    assert sum(player.score for player in env.players) == pytest.approx(earned)
