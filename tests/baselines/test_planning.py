import numpy as np
import pytest

from marl_baselines import UserError, games

PLANNERS = [games.shapley, games.hoffman_karp, games.pollatschek_avi_itzhak]


def one_state():
    transitions = np.tile([1.0, 0.0], (2, 2, 2, 1))
    transitions[0, 0, 1] = 1 / 3, 2 / 3
    rewards = [[[3, 6], [2, 1]]] * 2
    return games.load_model(
        "StochasticGame-v0", transitions=transitions, rewards=rewards, terminal=[1]
    )


@pytest.fixture(scope="module")
def soccer():
    return games.load_model("Soccer-v0")


def test_the_one_state_game_is_worth_8_and_newtons_method_cycles():
    model = one_state()
    assert games.shapley(model, 0.75).values[0] == pytest.approx(8, abs=3e-8)
    assert games.hoffman_karp(model, 0.75, max_iterations=1).values[0] == pytest.approx(
        8, abs=1e-11
    )
    newton = games.pollatschek_avi_itzhak(model, 0.75)
    assert not newton.converged
    assert [values[0] for values in newton.cycle] == pytest.approx([12, 4])


@pytest.mark.parametrize("planner", PLANNERS)
def test_soccer_has_its_known_values(soccer, planner):
    solution = planner(soccer, 0.9)
    assert solution.converged
    assert solution.values[soccer.start > 0] == pytest.approx([0.2184844, -0.2184844], abs=1e-7)
    assert np.abs(solution.values).mean() == pytest.approx(0.537035, abs=1e-6)
    assert games.deviation_gains(soccer, solution.strategies, 0.9) == pytest.approx(
        [0, 0], abs=1e-7
    )


def test_soccer_has_its_known_sweeps_saddle_points_and_worst_cases(soccer):
    solution = games.shapley(soccer, 0.9)
    assert len(solution.changes) == 54
    stages = soccer.stage_games(solution.values, 0.9)
    assert (stages.max(1).min(1) - stages.min(2).max(1) > 1e-7).sum() == 56
    for seat in (0, 1):
        assert games.exploitability(soccer, solution.strategies[seat], seat, 0.9) < 1e-7
        uniform = games.exploitability(soccer, np.full((760, 5), 0.2), seat, 0.9)
        assert uniform == pytest.approx(0.55368, abs=1e-5)


def test_hoffman_karp_never_falls_and_a_cap_is_reported(soccer):
    solutions = [games.hoffman_karp(soccer, 0.9, max_iterations=count) for count in range(1, 7)]
    assert np.diff([solution.values for solution in solutions], axis=0).min() > -1e-11
    assert not solutions[-1].converged


def test_the_chance_of_a_draw_stands_in_for_the_discount(soccer):
    drawn = games.shapley(games.load_model("Soccer-v0", draw_chance=0.1), 0.9999)
    np.testing.assert_allclose(drawn.values, games.shapley(soccer, 0.9 * 0.9999).values, atol=1e-9)


@pytest.mark.parametrize("seat", [0, 1])
def test_values_and_best_replies_equal_linear_algebra_over_all_pure_replies(seat):
    rng = np.random.default_rng(seat)
    moves, paid = rng.dirichlet(np.ones(4), (4, 2, 3)), rng.normal(size=(4, 2, 3, 2))
    model = games.load_model("StochasticGame-v0", transitions=moves, rewards=paid)

    def exact(pair):
        weights = pair[0][:, :2, None] * pair[1][:, None]
        chain, rewards = (np.einsum("sab,sabt->st", weights, x) for x in (moves, paid))
        return np.linalg.solve(np.eye(4) - 0.95 * chain, rewards).T

    mixed = rng.random((2, 4, 3)) * model.legal.swapaxes(0, 1)
    mixed /= mixed.sum(-1, keepdims=True)
    np.testing.assert_allclose(games.values_of(model, mixed, 0.95), exact(mixed), atol=1e-10)
    pure = [np.eye(3)[list(choice)] for choice in np.ndindex((3 - seat,) * 4)]
    earned = [exact([mixed[seat], x][:: 1 - 2 * seat])[1 - seat] for x in pure]
    reply = games.best_reply(model, mixed[seat], seat, 0.95)
    np.testing.assert_allclose(reply.values, np.max(earned, 0), atol=1e-10)
    assert reply.strategy.tolist() == pure[np.sum(earned, 1).argmax()].tolist()


def nash_values(model, prefer):
    """Iterate values, taking in each state the equilibrium that scores best."""
    values = np.zeros((2, len(model.start)))
    for _ in range(25):
        stages = np.array([model.stage_games(values[seat], 0.99, seat) for seat in (0, 1)])
        for state, legal in enumerate(model.legal):
            pair = stages[:, state][:, legal[0]][:, :, legal[1]]
            values[:, state] = max((x @ pair @ y for x, y in games.equilibria(*pair)), key=prefer)
    return stages[:, model.start.argmax()][:, [0, 3]][:, :, [0, 2]]  # up or inwards


def test_the_grid_games_have_their_known_stage_games_at_the_start():
    first = nash_values(games.load_model("GridGame1-v0"), prefer=sum)
    np.testing.assert_allclose(first, [[[97.0299, 97.0299], [97.0299, 95.0596]]] * 2, atol=1e-4)
    second = nash_values(games.load_model("GridGame2-v0"), prefer=lambda pair: pair @ [1, 1.001])
    expected = [[[61.1337, 49.005], [98.01, 47.5149]], [[73.2625, 98.01], [49.005, 96.0299]]]
    np.testing.assert_allclose(second, expected, atol=1e-4)


@pytest.mark.parametrize(("game", "friend", "foe"), [(1, 97.0299, -0.49), (2, 98.01, 49.005)])
@pytest.mark.parametrize("seat", [0, 1])
def test_the_grid_games_have_their_friend_and_foe_values(game, friend, foe, seat):
    model = games.load_model(f"GridGame{game}-v0")
    assert games.friend_values(model, seat, 0.99) @ model.start == pytest.approx(friend, abs=1e-4)
    safe = games.shapley(model.zero_sum(seat), 0.99).values @ model.start
    assert (1 - 2 * seat) * safe == pytest.approx(foe, abs=1e-4)


def test_what_cannot_be_planned_is_refused_with_the_reason(soccer):
    with pytest.raises(UserError, match="needs a zero-sum game"):
        games.shapley(games.load_model("GridGame1-v0"), 0.9)
    with pytest.raises(UserError, match="offers no model"):
        games.load_model("Foraging-8x8-2p-2f-v4")
    with pytest.raises(UserError, match="gamma must be"):
        games.hoffman_karp(soccer, 1.0)
    with pytest.raises(UserError, match="in state 0"):
        games.best_reply(soccer, np.ones((760, 5)), 0, 0.9)
