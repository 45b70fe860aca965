"""The attributes that programs read and write, and hand-made boards."""

import copy

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given

import lbforaging
from lbforaging.foraging.environment import Action, CellEntity, ForagingEnv, Player
from lbforaging.foraging.rendering import Viewer
from support.episodes import SEEDS, listed
from support.foraging import board, games, positions, random_actions

MAP = """
    .  .  .  .
    .  B2 3  A1
    1  .  .  .
"""


def test_the_constructor_takes_its_arguments_in_order():
    env = ForagingEnv(
        3, 1, [2, 3, 4], 1, 5, (6, 7), 4, 2, 30, True, False, False, False, 0.5, "ansi"
    )
    assert (env.n_agents, env.rows, env.cols, env.max_num_food, env.sight) == (3, 6, 7, 4, 2)
    assert (env._max_episode_steps, env.force_coop, env.penalty) == (30, True, 0.5)
    assert (listed(env.min_player_level), listed(env.max_player_level)) == ([1] * 3, [2, 3, 4])
    assert (listed(env.min_food_level), listed(env.max_food_level)) == ([1] * 4, [5] * 4)
    assert env.observation_space[0].shape == (18,)
    assert (env.game_over, env.current_step, positions(env)) == (False, 0, [None] * 3)
    assert ForagingEnv(max_food=3).max_num_food == 3
    assert ForagingEnv().max_food_level is None
    assert [action.value for action in env.action_set] == [1, 2, 3, 4, 5]
    assert [entity.name for entity in CellEntity] == ["OUT_OF_BOUNDS", "EMPTY", "FOOD", "AGENT"]


def test_edits_take_effect_on_the_next_step():
    env = ForagingEnv()
    env.reset(seed=0)
    field = env.field
    field[:] = 0
    field[4, 4], field[0, 0] = 3, 1
    env._food_spawned = field.sum()
    for player, position, level in zip(env.players, [(4, 3), (4, 5)], [1, 2], strict=True):
        player.position, player.level = position, level
    assert env.test_gen_valid_moves() is True
    assert env.test_make_gym_obs()[1].tolist() == [0, 0, 1, 4, 4, 3, 4, 5, 2, 4, 3, 1]
    assert env.step([5, 5])[1] == [0.25, 0.5]
    assert field is env.field
    assert (field.dtype, field.sum()) == (np.int32, 1)
    field[3, 3] = 1  # with no call in between
    assert env.step([5, 1])[1] == [0.25, 0]
    assert [(p.reward, p.score, p.position) for p in env.players] == [
        (0.25, 0.5, (4, 3)),
        (0, 0.5, (3, 5)),
    ]


def test_an_edit_can_empty_refill_and_overfill_the_board():
    env = board([(0, 0, 1)], [(5, 5, 1)])
    env.field = np.zeros((8, 8))
    assert env.step([2])[2]
    assert (env.game_over, positions(env)) == (True, [(1, 0)])
    env.field[1, 1] = env.field[6, 6] = env.field[7, 7] = 1
    twin = copy.deepcopy(env)
    assert not env.game_over
    other = ForagingEnv(1, max_num_food=1)
    other.set_state(env.get_state())
    for each in (env, twin, other):
        obs, rewards, terminated, *_ = each.step([5])
        assert (obs[0].tolist(), rewards, terminated) == ([6, 6, 1, 1, 0, 1], [1.0], False)
        assert each.reset(seed=0)[0][0].shape == (6,)
        assert np.count_nonzero(each.field) == 1


def test_edits_that_leave_the_board_are_refused():
    env = board([(0, 0, 1)], [(5, 5, 1)])
    state = env.get_state()
    for name, value in [("position", (8, 0)), ("position", (1, -1)), ("level", 0)]:
        with pytest.raises(ValueError, match="must be a whole number"):
            setattr(env.players[0], name, value)
    with pytest.raises(ValueError, match="_food_spawned"):
        env._food_spawned = 0
    with pytest.raises(AttributeError):
        env.sight = 2
    env.field[2, 2] = -1
    with pytest.raises(ValueError, match=r"at \(2, 2\)"):
        env.step([2])
    env.field[2, 2] = 0
    assert env.get_state() == state


def test_valid_actions_and_neighbours():
    env = board([(0, 0, 1), (1, 0, 2)], [(1, 1, 2), (1, 3, 3)])
    first, second = env.players
    assert isinstance(first, Player)
    own = {first: [0, 2, 4], second: [0, 1, 2, 5]}
    assert env._valid_actions == own
    assert env.get_valid_actions() == [(a, b) for a in own[first] for b in own[second]]
    assert env.get_valid_actions()[-1][1] is Action.LOAD
    assert env.action_masks().tolist() == [[1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 0, 1]]
    assert (env.adjacent_food(1, 2), env.adjacent_food_location(1, 2)) == (5, (1, 1))
    assert env.adjacent_players(1, 1) == [second]
    assert env.neighborhood(0, 0).tolist() == [[0, 0], [0, 2]]
    assert env.neighborhood(1, 1, distance=2, ignore_diag=True) == 7
    crowd = ForagingEnv(players=30)
    crowd.reset(seed=0)
    with pytest.raises(ValueError, match="action_masks"):
        crowd.get_valid_actions()


def test_a_frame_is_a_white_board_with_black_lines_and_a_badge_per_level():
    def frame(level):
        env = board([(0, 0, 1)], [(2, 4, level)], field_size=(3, 5))
        return Viewer(env.field_size).render(env, return_rgb_array=True)

    picture = frame(1)
    assert (picture.shape, picture.dtype) == ((154, 256, 3), np.uint8)
    assert not picture[::51].any()
    assert not picture[:, ::51].any()
    cells = picture[:-1, :-1].reshape(3, 51, 5, 51, 3)[:, 1:, :, 1:]
    assert np.argwhere((cells != 255).any(axis=(1, 3, 4))).tolist() == [[0, 0], [2, 4]]
    assert len({frame(level).tobytes() for level in range(1, 10)}) == 9


@pytest.mark.parametrize(
    "text", [MAP, MAP.replace("\n", "\r\n"), "\ufeff" + MAP.strip().lower(), MAP.replace(" ", "\t")]
)
def test_an_episode_starts_from_a_map(text):
    env = ForagingEnv(field_size=(3, 4))
    obs, _ = env.reset(options={"map": text})
    assert obs[0].tolist() == [1, 2, 3, 2, 0, 1, 1, 3, 1, 1, 1, 2]
    assert env.step([5, 5])[1] == [0.25, 0.5]


@given(options=games(["v4"]), seed=SEEDS)
def test_the_text_of_a_board_is_its_map(options, seed):
    env, twin = ForagingEnv(**options, render_mode="ansi"), ForagingEnv(**options)
    obs, _ = env.reset(seed=seed)
    assert listed(twin.reset(options={"map": env.render()})[0]) == listed(obs)
    actions = random_actions(seed, env.n_agents)
    assert env.step(actions)[1:] == twin.step(actions)[1:]


AGENTS = [(0, 0, 1), (0, 1, 1)]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"map": MAP + ". . . ."}, "4 rows"),
        ({"map": MAP.replace("1  .", "1")}, "row 2 of the map has 3 cells"),
        ({"map": MAP.replace("3", "#")}, r"'#' at \(1, 2\)"),
        ({"map": MAP.replace("B2", "B")}, "'B' at"),
        ({"map": MAP.replace("B2", "C2")}, "'C2' at"),
        ({"map": MAP.replace("B2", "A2")}, "'A1' at"),
        ({"map": MAP.replace("B2", ".")}, "lacks agent B"),
        ({"map": MAP.replace("3", "5")}, r"at \(1, 2\) .* to 4, got 5"),
        ({"map": MAP.replace("B2", "B3")}, "to 2, got 3"),
        ({"map": MAP.replace("1  .", "1 1")}, "max_num_food=2 foods, got 3"),
        ({"map": "." * 10**7}, "at most"),
        ({"map": 7}, "got 7"),
        ({"agents": AGENTS}, "agents and foods"),
        ({"agents": AGENTS, "foods": []}, "got 0"),
        ({"agents": AGENTS[:1], "foods": [(1, 1, 1)]}, "2 agents, got 1"),
        ({"agents": AGENTS, "foods": [(0, 1, 1)]}, r"\(0, 1\) is used twice"),
        ({"agents": AGENTS, "foods": [(3, 1, 1)]}, "row of food 0"),
        ({"agents": AGENTS, "foods": [(1, 1)]}, r"\(1, 1\)"),
    ],
)
def test_an_impossible_board_is_named_and_changes_nothing(options, named):
    env = ForagingEnv(field_size=(3, 4))
    env.reset(seed=0)
    state = env.get_state()
    with pytest.raises(ValueError, match=named):
        env.reset(seed=1, options=options)
    assert env.get_state() == state


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"rules": "v3"},
        {"field_size": [9, 9]},
        {"agents": [[0, 0, 1], [99, 0, 1]]},
        {"foods": None},
        {"food_total": 0},
        {"generator": {}},
        {"scores": [0.0]},
    ],
)
def test_a_foreign_or_damaged_state_is_refused(change):
    env, other = ForagingEnv(), ForagingEnv()
    env.reset(seed=0)
    other.reset(seed=1)
    state = env.get_state()
    with pytest.raises(ValueError, match=r"."):
        env.set_state(other.get_state() | change)
    assert env.get_state() == state


def test_a_state_of_format_1_opens():
    generator = {"bit_generator": "PCG64", "state": {"state": 1, "inc": 3}}
    state = {"format": 1, "rules": "v4", "field_size": [8, 8], "max_num_food": 2, "step": 49}
    state |= {"agents": [[0, 0, 1], [5, 5, 2]], "foods": [[0, 1, 1]], "food_total": 4}
    state |= {"ended": False, "seeded": False, "rewards": [0.0, 0.75], "scores": [0.0, 0.75]}
    state |= {"generator": generator | {"has_uint32": 0, "uinteger": 0}}
    env = ForagingEnv()
    env.set_state(state)
    assert env.get_state() == state
    assert env.step([5, 0])[1:4] == ([0.25, 0.0], True, False)


def test_pettingzoo_refuses_bad_actions_at_once():
    parallel, aec = lbforaging.parallel_env(), lbforaging.env()
    with pytest.raises(ResetNeeded):
        parallel.step({"agent_0": 0, "agent_1": 0})
    parallel.reset(seed=0)
    aec.reset(seed=0)
    for actions in ({"agent_0": 1}, {"agent_0": 1, "agent_1": 1, "agent_2": 1}, [1, 1]):
        with pytest.raises(ValueError, match="an action for each of"):
            parallel.step(actions)
    with pytest.raises(ValueError, match="got 7"):
        aec.step(7)
    assert aec.agent_selection == "agent_0"
    assert parallel.get_state() == aec.unwrapped.get_state()
    with pytest.raises(ValueError, match="CartPole-v1"):
        lbforaging.parallel_env("CartPole-v1")


def test_max_cycles_can_be_assigned():
    env = lbforaging.parallel_env("Foraging-8x8-2p-2f-v3")
    env.max_cycles = 70
    env.reset(seed=0)
    while env.agents:
        *_, truncated, _ = env.step(dict.fromkeys(env.agents, 0))
    assert (env.foraging.current_step, truncated["agent_0"]) == (70, True)
