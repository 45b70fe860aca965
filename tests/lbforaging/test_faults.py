"""Faults of release 2.0.0, each with its right value. The contract suite covers the rest."""

import dataclasses
import subprocess
import sys
from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import lbforaging
from lbforaging.foraging import ForagingEnv
from lbforaging.foraging.environment import Action
from support.episodes import listed
from support.foraging import RULES, board, positions

FAR = [(6, 6, 1)]
E, W, S, LOAD = Action.EAST, Action.WEST, Action.SOUTH, Action.LOAD


@pytest.mark.parametrize("rules", RULES)
def test_only_v4_keeps_agents_off_a_blocked_one(rules):
    env = board([(0, 0, 1), (0, 1, 1), (0, 3, 1)], FAR, rules=rules)
    env.step([E, E, W])
    assert positions(env) == [(0, 0) if rules == "v4" else (0, 1), (0, 1), (0, 3)]


def test_in_v4_a_block_runs_down_a_whole_queue():
    queue = [(0, col, 1) for col in (0, 1, 2, 3, 5)]
    env = board(queue, FAR)
    env.step([E, E, E, E, W])
    assert positions(env) == [piece[:2] for piece in queue]


@pytest.mark.parametrize("rules", RULES)
def test_agents_may_swap_and_follow(rules):
    env = board([(0, 0, 1), (0, 1, 1), (2, 0, 1), (3, 0, 1)], FAR, rules=rules)
    env.step([E, W, S, S])
    assert positions(env) == [(0, 1), (0, 0), (3, 0), (4, 0)]


@pytest.mark.parametrize(("rules", "other"), [("v3", [4, 4, 2]), ("v4", [-1, -1, 0])])
def test_only_v4_sees_agents_no_further_than_food(rules, other):
    env = board([(0, 0, 1), (4, 4, 2)], [(3, 3, 1)], rules=rules, sight=2)
    assert env.observations()[0].tolist() == [-1, -1, 0, 0, 0, 1, *other]
    assert len(env._make_obs(env.players[0]).players) == 1 + (rules == "v3")


@pytest.mark.parametrize("rules", RULES)
def test_only_v4_lets_an_agent_start_where_it_ended(rules):
    env = ForagingEnv(field_size=(5, 5), rules=rules)
    env.reset(seed=0)
    starts = [env.reset() and env.players[0].position for _ in range(300)]
    assert any(a == b for a, b in pairwise(starts)) == (rules == "v4")


@pytest.mark.parametrize("rules", RULES)
def test_every_way_of_seeding_deals_the_same_board(rules):
    env = ForagingEnv(rules=rules)
    for seed in range(50):
        first = listed(env.reset(seed=seed)[0])
        assert listed(env.reset(seed=np.int64(seed))[0]) == first
        assert env.seed(np.uint8(seed)) is env.seed(None) is None
        assert listed(env.observations()) == listed(env.reset()[0]) == first


def test_grid_ids_work_once_registered():
    lbforaging.register_grid_envs()
    for env_id, side in [("Foraging-grid-8x8-2p-2f-v3", 17), ("Foraging-grid-1s-8x8-2p-2f-v4", 3)]:
        env = gymnasium.make(env_id)
        assert env.reset()[0][0].shape == env.observation_space[0].shape == (3, side, side)
        assert env.observation_space[0].high[:, 0, 0].tolist() == [2, 4, 1]
        assert lbforaging.parallel_env(env_id).reset()[0]["agent_0"].shape == (3, side, side)


def test_the_last_food_on_the_last_step_terminates():
    env = board([(0, 0, 1)], [(0, 1, 1)], max_cycles=1)
    assert env.step([LOAD])[1:4] == ([1.0], True, False)


def test_a_step_after_the_end_changes_nothing_and_warns_once():
    env = board([(0, 0, 1)], [(0, 1, 1)], max_cycles=1)
    assert env.step([0])[2:4] == (False, True)
    state = env.get_state()
    with pytest.warns(UserWarning, match="after the episode's end") as caught:
        steps = [env.step([action])[1:] for action in (LOAD, S)]
    assert steps == [([0.0], True, False, {})] * 2
    assert [warning.filename for warning in caught] == [__file__]
    assert env.get_state() == state


def test_bounds_of_a_board_that_is_not_square():
    env = ForagingEnv(field_size=(5, 10), sight=10, players=3)
    assert env.observation_space[0].high.tolist() == [4, 9, 6] * 2 + [4, 9, 2] * 3
    assert env.observation_space[0].low.tolist() == [-1, -1, 0] * 5
    assert all(env.reset(seed=seed)[0] in env.observation_space for seed in range(100))


def test_the_ids_of_every_version_are_registered():
    program = """
import collections, gymnasium, lbforaging
def count():
    specs = [spec for name, spec in gymnasium.registry.items() if name.startswith("Foraging-")]
    print(*collections.Counter(spec.version for spec in specs).values())
count()
lbforaging.register_v2_envs()
count()
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == ["1620 4320 4320 4320 4320", "1620 9720 116640 4320 4320"]


@pytest.mark.parametrize("version", range(5))
def test_a_spec_equals_one_that_gymnasium_builds(version):
    spec = gymnasium.spec(f"Foraging-2s-15x15-3p-5f-coop-v{version}")
    assert vars(spec) == vars(dataclasses.replace(spec))
    env = gymnasium.make(spec.id)
    assert (env.game.version, env.sight, env.force_coop) == (f"v{version}", 2, True)
    assert (env.field_size, env.n_agents, env.max_num_food) == ((15, 15), 3, 5)


@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_no_version_means_v4():
    unnamed = [ForagingEnv(), gymnasium.make("Foraging-8x8-2p-2f")]
    unnamed += [lbforaging.parallel_env(name).foraging for name in (None, "Foraging-8x8-2p-2f")]
    assert [env.game.version for env in unnamed] == ["v4"] * 4


def test_closing_the_window_ends_only_the_drawing(display):
    env = ForagingEnv(render_mode="human")
    assert env.viewer is None
    env.reset()
    assert env.render() is True
    env.viewer.window.dispatch_event("on_close")
    env.step([0, 0])
    assert env.render() is False
    assert env.render(mode="rgb_array").shape == (409, 409, 3)


def test_an_agent_beside_two_foods_loads_one():
    env = board([(3, 3, 1), (4, 4, 1)], [(2, 3, 1), (3, 4, 2)])
    assert env.step([LOAD, LOAD])[1] == [1 / 3, 0]


def test_a_loader_prefers_north_south_west_east():
    env = board([(3, 3, 9)], [(2, 3, 1), (4, 3, 2), (3, 2, 3), (3, 4, 4)], max_player_level=9)
    assert [env.step([LOAD])[1] for _ in range(4)] == [[0.1], [0.2], [0.3], [0.4]]


@pytest.mark.parametrize(
    ("agent", "food"), [((1, 3), (0, 3)), ((3, 1), (3, 0)), ((7, 6), (7, 7)), ((0, 0), (1, 0))]
)
def test_food_on_an_edge_can_be_loaded(agent, food):
    env = board([(*agent, 1)], [(*food, 1)])
    assert (env.adjacent_food_location(*agent), env.adjacent_food(*agent)) == (food, 1)
    assert (env.adjacent_food_location(*food), env.adjacent_food(*food)) == (None, 0)
    assert env.step([LOAD])[1] == [1.0]


@pytest.mark.parametrize(
    "actions",
    [
        [2, 4],
        (2, 4),
        [S, E],
        [2.0, np.float32(4)],
        [np.int8(2), np.uint64(4)],
        np.array([2, 4], np.uint8),
        np.array([[2], [4]]),
        np.array([2.0, 4.0]),
        [np.array(2), np.array(4)],
        range(2, 5, 2),
    ],
)
def test_actions_in_every_usual_form(actions):
    env = board([(0, 0, 1), (3, 3, 1)], FAR)
    env.step(actions)
    assert positions(env) == [(1, 0), (3, 4)]


@pytest.mark.parametrize(
    ("actions", "named"),
    [
        ([2], r"\(1,\)"),
        ([2, 2, 2], r"\(3,\)"),
        ([2, 6], "got 6"),
        ([2, -1], "got -1"),
        ([2, 2**70], str(2**70)),
        ([2, 1.5], "got 1.5"),
        ([2, float("nan")], "got nan"),
        ([2, None], "got None"),
        ([2, "north"], "north"),
        ({0: 2, 1: 2}, "0: 2"),
        (None, "None"),
    ],
)
def test_bad_actions_are_named_and_change_nothing(actions, named):
    env = board([(0, 0, 1), (3, 3, 1)], FAR)
    state = env.get_state()
    with pytest.raises(ValueError, match=named):
        env.step(actions)
    assert env.get_state() == state


@pytest.mark.parametrize("use", ["step", "render", "state", "get_state", "action_masks"])
def test_use_before_reset_is_refused(use):
    env = ForagingEnv(render_mode="rgb_array")
    with pytest.raises(gymnasium.error.ResetNeeded):
        getattr(env, use)(*[[0, 0]] * (use == "step"))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"min_food_level": 3}, "min_food_level=3 is above 2"),
        ({"min_food_level": 2, "rules": "v2"}, "min_food_level=2 is above 1"),
        ({"min_food_level": 3, "max_food_level": 2}, r"min_food_level=\[3, 3\]"),
        ({"min_player_level": [1, 3]}, r"min_player_level=\[1, 3\]"),
        ({"max_player_level": [2, 2, 2]}, r"\[2, 2, 2\]"),
        ({"min_player_level": 0}, "min_player_level"),
        ({"field_size": (2, 8)}, "got 2"),
        ({"field_size": (8, 10**9)}, "256"),
        ({"field_size": 8}, "got 8"),
        ({"players": 65}, "players=65"),
        ({"players": 50, "rules": "v1"}, "49 starting cells"),
        ({"players": 10**9}, "2,048"),
        ({"max_num_food": 0}, "max_num_food"),
        ({"sight": -1}, "got -1"),
        ({"sight": 10**6, "grid_observation": True}, "sight=1000000"),
        ({"max_cycles": 0}, "max_cycles"),
        ({"penalty": float("nan")}, "penalty"),
        ({"force_coop": "false"}, "force_coop"),
        ({"rules": "v5"}, "v5"),
        ({"render_mode": "png"}, "png"),
    ],
)
def test_an_impossible_game_is_refused(options, named):
    with pytest.raises(ValueError, match=named) as refusal:
        ForagingEnv(**options)
    assert isinstance(refusal.value, AssertionError)


@pytest.mark.parametrize("seed", [-1, 1.5, "1"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match=repr(seed)):
        ForagingEnv().reset(seed=seed)


def test_the_smallest_and_a_very_large_game_play():
    for options in [
        {"players": 1, "field_size": (3, 3), "sight": 0},
        {"players": 500, "field_size": (200, 200), "max_num_food": 300},
    ]:
        env = ForagingEnv(**options)
        env.reset(seed=0)
        assert env.step([1] * env.n_agents)[0] in env.observation_space
