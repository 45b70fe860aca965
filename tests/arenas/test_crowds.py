import gymnasium
import numpy as np
import pytest

import marl_arenas  # noqa: F401

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 12)) * 10.0 ** RNG.integers(-3, 4, 12), RNG.choice(["a", "b", "c"], 40)


def reward(env, actions):
    env.reset()
    return env.step(actions)[1][0]


def summing_to(total, agents):
    return np.diff(np.minimum(9 * np.arange(agents + 1), total))


@pytest.mark.parametrize(
    ("mu", "sigma", "best", "value"), [(175, 175, 239, 209.0799), (400, 200, 445, 423.0326)]
)
def test_the_squeeze_has_its_optimum(mu, sigma, best, value):
    raw, log = (
        gymnasium.make("GaussianSqueeze-v0", mu=mu, sigma=sigma, reward=x) for x in ("raw", "log")
    )
    assert raw.game.best_total == best
    assert reward(raw, summing_to(best, 1000)) == pytest.approx(value, abs=1e-4)
    assert reward(log, summing_to(best, 1000)) == pytest.approx(np.log(value))
    assert 0 < reward(raw, summing_to(4500, 1000)) < 1e-170


@pytest.mark.parametrize("agents", [100, 2_000, 200_000])
def test_by_default_one_agent_always_makes_a_difference_even_in_32_bits(agents):
    env = gymnasium.make("GaussianSqueeze-v0", agents=agents)
    actions = RNG.integers(1, 9, size=agents)
    assert np.float32(env.counterfactuals(actions, actions - 1) - reward(env, actions)).min() > 0


def test_a_raw_reward_that_would_underflow_is_refused():
    with pytest.raises(ValueError, match="underflows to 0"):
        gymnasium.make("GaussianSqueeze-v0", agents=2_000, reward="raw")


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("GaussianSqueeze-v0", {"agents": 30, "mu": 100, "reward": "raw"}),
        ("FeatureSelection-v0", {"X": X, "y": Y, "budget": 5}),
        ("FeatureSelection-v0", {"X": X[:, :3] > 0, "y": Y}),  # with many equal distances
    ],
)
def test_counterfactuals_equal_playing_each_one(env_id, options):
    env = gymnasium.make(env_id, **options)
    env.action_space.seed(0)
    for _ in range(10):
        actions, others = env.action_space.sample(), env.action_space.sample()
        played = [reward(env, np.where(own, others, actions)) for own in np.eye(len(actions))]
        assert env.counterfactuals(actions, others).tolist() == played


def test_the_score_of_features_is_scikit_learns_and_shrinks_over_the_budget():
    pytest.importorskip("sklearn")
    from sklearn import model_selection, neighbors, preprocessing

    env = gymnasium.make("FeatureSelection-v0", X=X, y=Y, budget=6)
    for count in (4, 9):
        columns, folds = preprocessing.scale(X)[:, :count], model_selection.LeaveOneOut()
        theirs = model_selection.cross_val_score(
            neighbors.KNeighborsClassifier(1), columns, Y, cv=folds
        )
        assert reward(env, np.arange(12) < count) == pytest.approx(
            theirs.mean() * min(1, 6 / count)
        )
    assert reward(env, [0] * 12) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X}, "give X and y"),
        ({"X": X, "y": Y[1:]}, r"got \(40, 12\) and \(39,\)"),
        ({"X": X * np.nan, "y": Y}, "finite"),
        ({"X": X, "y": X[:, 0]}, "class labels"),
        ({"X": X, "y": np.where(Y == "a", np.nan, Y == "b")}, "none missing"),
        ({"X": np.ones((5001, 2)), "y": np.arange(5001) % 2}, "5,000 rows"),
    ],
)
def test_a_faulty_table_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("FeatureSelection-v0", **options)


def test_spins_of_one_colour_move_and_earn_half_their_agreement():
    env = gymnasium.make("Ising-v0", size=6)
    _, info = env.reset()
    spins, colours = np.ones((6, 6)), np.indices((6, 6)).sum(0) % 2
    for step in range(8):
        moves, actions = info["alive"].reshape(6, 6), RNG.integers(2, size=36)
        assert (moves == (colours == step % 2)).all()
        obs, rewards, _, _, info = env.step(actions)
        spins = np.where(moves, 2 * actions.reshape(6, 6) - 1, spins)
        around = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
        assert (rewards == (moves * spins * around / 2).ravel()).all()
        assert (obs.ravel() == (around.ravel() + 4) / 8).all()
        assert info["order"] == pytest.approx(abs(spins.mean()))
