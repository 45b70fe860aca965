import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings

from lbforaging.foraging import ForagingEnv
from support.foraging import RULES, SEEDS, games, listed, play, random_actions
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
