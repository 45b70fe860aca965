from itertools import product

import numpy as np
import pytest

import marl_baselines
from marl_baselines import UserError, games
from marl_baselines.config.tabular import tabular_kinds
from support.learning import scores
from support.tables import started, train_tables, watched

TABULAR = tabular_kinds()
PENNIES, TRICKY = {"env": "MatchingPennies-v0"}, {"env": "Tricky-v0"}


def strategies(algorithm, steps, **options):
    learner, collector = started(algorithm, steps=steps, **options)
    collector.advance(steps)
    return learner.strategy.numpy()[:, :, 0]


@pytest.mark.slow
def test_minimax_q_finds_the_mixed_solution_in_both_seats_of_an_uneven_game():
    game = {"payoffs": [[3, -1, 5], [-2, 1, 5]], "column_payoffs": "zero-sum"}
    learned = strategies("minimax-q", 500, env="RepeatedMatrixGame-v0", env_options=game, gamma=0.0)
    np.testing.assert_allclose(learned[0], np.array([[3, 4, 0], [2, 5, 0]]) / 7, atol=1e-3)


def test_minimax_q_learns_soccer_so_that_little_can_be_won_from_it(tmp_path):
    folder = train_tables(tmp_path, "minimax-q", env="Soccer-v0", steps=10**6, envs=20)
    model = games.load_model("Soccer-v0")
    learned = marl_baselines.load_tables(folder, model).strategies[0]
    assert max(games.exploitability(model, learned[seat], seat, 0.9) for seat in (0, 1)) < 0.08


@pytest.mark.parametrize("algorithm", ["friend-q", "foe-q"])
def test_friends_and_foes_learn_their_exact_values(tmp_path, algorithm):
    game = {"env": "GridGame1-v0", "env_options": {"random_start": True}, "gamma": 0.9}
    folder = train_tables(tmp_path, algorithm, steps=200_000, envs=50, alpha_power=0, **game)
    model = games.load_model("GridGame1-v0")
    for seat, values in enumerate(marl_baselines.load_tables(folder, model).values[0]):
        foe = (1 - 2 * seat) * games.shapley(model.zero_sum(seat), 0.9).values
        exact = foe if algorithm == "foe-q" else games.friend_values(model, seat, 0.9)
        np.testing.assert_allclose(values, exact, atol=1e-3)


def test_two_friends_in_the_second_game_collide_for_ever(tmp_path):
    game = {"env": "GridGame2-v0", "env_options": {"random_start": True}}
    folder = train_tables(tmp_path, "friend-q", steps=100_000, envs=50, **game)
    model = games.load_model("GridGame2-v0")
    learned = marl_baselines.load_tables(folder, model).strategies[0]
    assert games.values_of(model, learned, 0.99) @ model.start == pytest.approx([-100, -100])


@pytest.mark.slow
def test_nash_q_agrees_on_a_random_pure_equilibrium_or_else_plays_the_mixed_one():
    chosen = strategies("nash-q", 100, env="Chicken-v0", gamma=0.0, seeds=40)[..., 0]
    assert sorted(set(map(tuple, chosen.tolist()))) == [(0, 1), (1, 0)]
    game = {"payoffs": [[2, 0], [0, 1]], "column_payoffs": [[0, 3], [1, 0]]}
    mixed = strategies("nash-q", 100, env="RepeatedMatrixGame-v0", env_options=game, gamma=0.0)
    np.testing.assert_allclose(mixed[0], [[1 / 4, 3 / 4], [1 / 3, 2 / 3]])


def test_nash_q_ends_in_an_equilibrium_of_the_first_grid_game(tmp_path):
    game = {"env": "GridGame1-v0", "env_options": {"random_start": True}, "eval_interval": 40_000}
    folder = train_tables(tmp_path, "nash-q", steps=39_500, seeds=10, **game)
    model = games.load_model("GridGame1-v0")
    learned = marl_baselines.load_tables(folder, model).strategies
    assert sum(games.deviation_gains(model, pair, 0.99).max() < 0.01 for pair in learned) >= 9


def test_the_joint_action_learner_with_states_equals_a_plain_loop():
    options = {"gamma": 0.5, "count_decay": 0.95, "temperature": 8.0, "temperature_decay": 0.97}
    learner, collector = started("jal", **options)
    q, counts, heat = np.zeros((2, 9, 2, 2)), np.ones((2, 9, 2)), np.full((2, 9), 8.0)

    def expected(agent, state):
        return q[agent, state] @ counts[agent, state] / counts[agent, state].sum()

    for _ in range(400):
        ((obs, (actions,), (rewards,), _, reached),) = watched(collector, 1)
        states, after = (learner.numbering.of(seen[0]) for seen in (obs, reached))
        for agent, state in enumerate(states):
            entry = agent, state, actions[agent], actions[1 - agent]
            q[entry] += 0.1 * (
                rewards[agent] + 0.5 * expected(agent, after[agent]).max() - q[entry]
            )
            counts[agent, state] = 0.95 * counts[agent, state] + np.eye(2)[entry[3]]
            heat[agent, state] = max(0.01, 0.97 * heat[agent, state])
            weights = np.exp(
                (expected(agent, state) - expected(agent, state).max()) / heat[agent, state]
            )
            np.testing.assert_allclose(learner.strategy[0, agent, state], weights / weights.sum())


def test_wolf_phc_equals_a_plain_loop():
    options = {"gamma": 0.5, "delta": 0.05, "delta_slowing": 0.01, "alpha_slowing": 0.0}
    game = {
        "payoffs": np.random.default_rng(0).random((3, 3)).tolist(),
        "column_payoffs": "symmetric",
    }
    learner, collector = started(
        "wolf-phc", env="RepeatedMatrixGame-v0", env_options=game, **options
    )
    q, policy, mean = np.zeros(3), np.full(3, 1 / 3), np.zeros(3)
    for time in range(300):
        ((_, (actions,), (rewards,), *_),) = watched(collector, 1)
        q[actions[0]] += 0.1 * (rewards[0] + 0.5 * q.max() - q[actions[0]])
        mean += (policy - mean) / (time + 1)
        delta = 0.05 / (1 + 0.01 * time) * (1 if (policy - mean) @ q > 0 else 2)
        moved = np.minimum(policy, delta / 2)
        policy += moved.sum() * np.eye(3)[q.argmax()] - moved
        np.testing.assert_allclose(learner.strategy[0, 0, 0], policy, atol=1e-12)


@pytest.mark.parametrize(
    ("game", "distance", "mark"), [(PENNIES, 0.2166573, 1e-12), (TRICKY, 0.2040403, 1e-7)]
)
def test_iga_circles_outwards_and_wolf_iga_converges(game, distance, mark):
    plain, wolf = (
        np.hypot(*strategies(name, 10_000, start=(0.7, 0.3, 0.5, 0.5), **game)[0, :, 0] - 0.5)
        for name in ("iga", "wolf-iga")
    )
    assert plain == pytest.approx(distance, abs=1e-7)
    assert wolf < mark


def test_any_two_play_each_other_and_both_learn_to_take_what_dominates():
    game = {"env": "RepeatedMatrixGame-v0", "epsilon_start": 0.3}
    game["env_options"] = {"payoffs": [[0, 1], [2, 3]], "column_payoffs": [[2, 0], [3, 1]]}

    def quick(name):
        known = tabular_kinds()[name].rule_options()
        return {x: value for x, value in {"delta": 0.02, "gamma": 0.0}.items() if x in known}

    for first, second in product(TABULAR, repeat=2):
        other = {"opponent": second, "opponent_options": quick(second)}
        learned = strategies(first, 500, **game, **quick(first), **other)
        np.testing.assert_allclose(
            learned[0], [[0, 1], [1, 0]], atol=0.01, err_msg=f"{first} {second}"
        )


def test_a_random_opponent_stays_uniform():
    assert strategies("jal", 200, opponent="random", **TRICKY)[0, 1].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("algorithm", TABULAR)
def test_extending_equals_training_in_one_go(tmp_path, algorithm):
    options = {"seeds": 2, "eval_interval": 100, "final_episodes": 20, "opponent": "wolf-phc"}
    options |= (
        TRICKY if "iga" in algorithm else {"env": "GridGame2-v0", "env_options": {"max_cycles": 9}}
    )
    whole = train_tables(tmp_path / "a", algorithm, steps=300, **options)
    part = train_tables(tmp_path / "b", algorithm, steps=100, **options)
    assert scores(marl_baselines.resume(part, steps=300, quiet=True)) == scores(whole)


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        (
            "iga",
            {"env": "RockPaperScissors-v0"},
            "two actions a side, and RockPaperScissors-v0 has 3",
        ),
        (
            "phc",
            {"env": "RockPaperScissors-v0", "opponent": "wolf-iga"},
            "wolf-iga is defined for two",
        ),
        ("iga", {"env": "Soccer-v0"}, "must know the payoffs"),
        ("iga", {}, "memory to 0"),
        ("nash-q", {"env_options": {"opponent": "grim"}}, "games of two agents"),
        ("phc", {"start": (0.5, 0.6)}, "2 chances that sum to 1"),
        ("phc", {"start": (0.2, 0.3, 0.5)}, "2 chances that sum to 1"),
    ],
)
def test_a_game_that_a_learner_cannot_play_is_refused_with_the_reason(
    tmp_path, algorithm, options, message
):
    with pytest.raises(UserError, match=message):
        train_tables(tmp_path / "out", algorithm, **options)
    assert not list(tmp_path.iterdir())
