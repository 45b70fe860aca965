import copy

import gymnasium
import numpy as np
import pytest

import marl_arenas  # noqa: F401
from marl_arenas.tabular import soccer

NORTH, SOUTH, EAST, WEST, STAND = range(5)
UP, DOWN, LEFT, RIGHT = range(4)
GAME = {"transitions": np.full((3, 2, 2, 3), 1 / 3), "rewards": np.ones((3, 2, 2))}


def chances(outcomes):
    found = {}
    for chance, scene, rewards in outcomes:
        found[scene, rewards] = found.get((scene, rewards), 0) + chance
    return found


@pytest.mark.parametrize(
    ("state", "actions", "expected"),
    [
        # The one who is bumped into gets the ball, and running at its holder wins nothing.
        ((1, 1, 1, 2, 0), (EAST, STAND), {((1, 1, 1, 2, 1), (0, 0)): 1}),
        ((1, 1, 1, 2, 0), (STAND, WEST), {((1, 1, 1, 2, 0), (0, 0)): 1}),
        # The second mover faces the updated board.
        (
            (1, 1, 1, 3, 0),
            (EAST, WEST),
            {((1, 2, 1, 3, 0), (0, 0)): 0.5, ((1, 1, 1, 2, 1), (0, 0)): 0.5},
        ),
        ((1, 0, 3, 4, 0), (WEST, STAND), {((1, -1, 3, 4, 0), (1, -1)): 1}),
        ((0, 0, 2, 4, 1), (NORTH, EAST), {((0, 0, 2, 5, 1), (-1, 1)): 1}),
        # No goal beside the posts, without the ball, or at the wrong end.
        ((0, 0, 1, 4, 0), (WEST, EAST), {((0, 0, 1, 4, 0), (0, 0)): 1}),
        ((1, 4, 3, 0, 0), (EAST, SOUTH), {((1, 4, 3, 0, 0), (0, 0)): 1}),
    ],
)
def test_soccer_follows_its_rules(state, actions, expected):
    assert chances(soccer.outcomes(state, *actions, draw_chance=0)) == expected


def test_the_grid_games_follow_their_rules():
    first, second = (gymnasium.make(f"GridGame{n}-v0").game for n in (1, 2))
    assert chances(first.outcomes((2, 0, 2, 2), RIGHT, LEFT)) == {((2, 0, 2, 2), (-1, -1)): 1}
    assert chances(first.outcomes((1, 0, 1, 1), RIGHT, LEFT)) == {((1, 1, 1, 0), (0, 0)): 1}
    assert chances(second.outcomes((0, 0, 1, 1), RIGHT, UP)) == {((0, 1, 0, 1), (100, 100)): 1}
    # A step that fails can cause a collision.
    blocked = chances(second.outcomes((2, 0, 2, 1), UP, LEFT))
    assert blocked == {((1, 0, 2, 0), (0, 0)): 0.5, ((2, 0, 2, 1), (-1, -1)): 0.5}


@pytest.mark.parametrize(
    ("env_id", "states", "entries"),
    [("Soccer-v0", 760, 760 * 25), ("GridGame1-v0", 57, 424), ("GridGame2-v0", 56, 382)],
)
def test_models_have_their_sizes(env_id, states, entries):
    model = gymnasium.make(env_id).game.model()
    assert len(model.start) == len(np.unique(model.observations, axis=0)) == states
    assert model.legal.sum(-1).prod(-1).sum() == entries
    np.testing.assert_allclose(model.chances.sum(-1), 1)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("Soccer-v0", {"draw_chance": 0.1}), ("GridGame2-v0", {"random_start": True})],
)
def test_sampled_steps_follow_the_model(env_id, options):
    env = gymnasium.make(env_id, **options)
    model, rng = env.game.model(), np.random.default_rng(0)
    number = {tuple(seen): at for at, seen in enumerate(model.observations.tolist())}
    obs, info = env.reset(seed=0)
    surprises = []
    for _ in range(5000):
        state, joint = number[tuple(obs[0])], rng.integers(model.legal.shape[-1], size=2)
        assert (info.get("action_mask", True) == model.legal[state]).all()
        obs, rewards, terminated, truncated, info = env.step(joint)
        entry = (state, *joint)
        fits = model.successors[entry] == (-1 if terminated else number[tuple(obs[0])])
        assert model.chances[entry] @ (fits & (model.rewards[entry] == rewards).all(-1)) > 0
        same = model.successors[entry] == model.successors[entry][0]
        surprises.append(fits[0] - model.chances[entry] @ same)
        if terminated or truncated:
            obs, info = env.reset()
            assert model.start[number[tuple(obs[0])]] > 0
    assert abs(np.mean(surprises)) < 4 * np.std(surprises) / 5000**0.5


def test_a_dense_game_a_sparse_one_and_a_file_are_the_same(tmp_path):
    rng = np.random.default_rng(0)
    successors = np.sort(rng.random((6, 2, 3, 6)).argsort()[..., :2])
    sparse, dense = rng.dirichlet([1, 1], (6, 2, 3)), np.zeros((6, 2, 3, 6))
    np.put_along_axis(dense, successors, sparse, -1)
    common = {
        "rewards": rng.normal(size=(6, 2, 3, 2)),
        "terminal": [5],
        "start": [0.5, 0.5, 0, 0, 0, 0],
    }
    np.savez(tmp_path / "game.npz", transitions=dense.astype(np.float32), **common)
    forms = [{"transitions": dense, **common}, {"file": str(tmp_path / "game.npz")}]
    forms.append({"transitions": sparse, "successors": successors, **common})
    before = copy.deepcopy(forms[2])
    for form in forms:
        model = gymnasium.make("StochasticGame-v0", **form).game.model()
        assert (model.successors[:5] == np.where(successors == 5, -1, successors)[:5]).all()
        np.testing.assert_allclose(model.chances[:5], sparse[:5], atol=1e-6)
        assert (model.rewards[:5, :, :, 1] == common["rewards"][:5]).all()
        assert model.legal[0].tolist() == [[True, True, False], [True, True, True]]
    np.testing.assert_equal(forms[2], before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.full((3, 2, 2, 3), 0.3)}, r"transitions\[0, 0, 0\] must .* sum of 0.9"),
        ({"transitions": np.tile([1.5, -0.5, 0], (3, 2, 2, 1))}, "a least of -0.5"),
        ({"transitions": np.full((3, 2, 2, 2), 0.5)}, r"shape \(3, 2, 2, 3\)"),
        ({"transitions": np.eye(3)}, "shape"),
        ({"transitions": [[1], [0.5, 0.5]]}, "different lengths"),
        ({"rewards": np.ones((3, 2))}, "rewards must have the shape"),
        ({"rewards": np.full((3, 2, 2), np.nan)}, "finite"),
        ({"successors": np.full((3, 2, 2, 3), 3)}, "from 0 to 2"),
        ({"terminal": [True, False, False]}, "terminal must hold integers"),
        ({"terminal": [0]}, "terminal state"),
        ({"start": [1, 1, 0]}, "start must be chances"),
        ({"legal": np.zeros((3, 2, 2))}, "no legal action in state 0"),
        ({"reward": 1}, "unknown option 'reward'"),
        ({"file": __file__}, "cannot read"),
    ],
)
def test_a_faulty_game_is_refused_with_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("StochasticGame-v0", **GAME | change)


@pytest.mark.parametrize("actions", [[0], [0, 5], [-1, 0], [0.5, 0], "ab", None, [[0], [1, 2]]])
def test_bad_actions_are_refused_and_change_nothing(actions):
    env = gymnasium.make("Soccer-v0")
    env.reset(seed=0)
    before = env.get_state()
    with pytest.raises(ValueError, match="action"):
        env.step(actions)
    assert env.get_state() == before


def test_a_damaged_or_foreign_state_is_refused_and_changes_nothing():
    env, other = gymnasium.make("Soccer-v0"), gymnasium.make("Soccer-v0", draw_chance=0.5)
    env.reset(seed=0)
    other.reset(seed=1)
    state = env.get_state()
    damaged = state | {"arrays": state["arrays"] | {"steps": state["arrays"]["rng"]}}
    for bad in (other.get_state(), damaged, {}, None):
        with pytest.raises(ValueError, match="no result of this env's get_state"):
            env.set_state(bad)
    assert env.get_state() == state
