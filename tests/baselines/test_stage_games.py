import warnings

import nashpy
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from marl_baselines import UserError
from marl_baselines.games import equilibria, solve_zero_sum


@st.composite
def matrices(draw, most=6):
    """Two matrices of one shape: tied, nearly tied, tiny, huge or plain."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = (2, *rng.integers(1, most + 1, 2))
    tied = rng.integers(draw(st.integers(1, 4)), size=shape)
    blur = draw(st.sampled_from([0, 0, 1e-15, 1e-12, 1e-9, 1e-6, 1]))
    return (tied + blur * rng.normal(size=shape)) * draw(st.sampled_from([1, 1, 1e-200, 1e9]))


def gap(first, second, x, y):
    np.testing.assert_allclose([x.sum(), y.sum()], 1, atol=1e-7)
    assert min(*x, *y) >= 0
    gains = (first @ y).max() - x @ first @ y + (x @ second).max() - x @ second @ y
    return gains / (max(np.abs(first).max(), np.abs(second).max()) or 1)


@settings(max_examples=300)
@given(matrices())
@example(np.zeros((2, 5, 5)))
def test_the_simplex_agrees_with_scipy(pair):
    matrix, scale = pair[0], np.abs(pair[0]).max() or 1
    value, x, y = solve_zero_sum(matrix)
    assert gap(matrix, -matrix, x, y) <= 1e-7
    rows, columns = matrix.shape
    bounds = [(0, None)] * rows + [(None, None)]
    below = np.c_[-matrix.T / scale, np.ones(columns)], np.zeros(columns)
    theirs = linprog([0] * rows + [-1], *below, [[1] * rows + [0]], [1], bounds)
    assert value / scale == pytest.approx(-theirs.fun, abs=1e-6)


def test_the_simplex_is_sound_on_many_nearly_tied_and_on_large_games():
    rng = np.random.default_rng(0)
    for blur in 10.0 ** rng.uniform(-16, -4, 10_000):
        matrix = rng.integers(3, size=(5, 5)) + blur * rng.normal(size=(5, 5))
        _, x, y = solve_zero_sum(matrix)
        assert (matrix @ y).max() - (x @ matrix).min() <= 1e-7
    for matrix in (rng.normal(size=(200, 200)), rng.integers(2, size=(150, 200))):
        assert gap(matrix, -matrix, *solve_zero_sum(matrix)[1:]) <= 1e-7


@settings(max_examples=300)
@given(matrices(most=5))
@example(np.zeros((2, 4, 4)))
def test_every_game_has_an_equilibrium_and_all_that_are_listed_are_sound(pair):
    found = equilibria(*pair)
    assert found
    assert max(gap(*pair, x, y) for x, y in found) <= 1e-7


@given(st.integers(0, 2**32))
def test_without_ties_the_equilibria_are_those_of_nashpy(seed):
    rng = np.random.default_rng(seed)
    pair = rng.normal(size=(2, *rng.integers(2, 5, 2)))
    with warnings.catch_warnings(action="ignore"):
        theirs = list(nashpy.Game(*pair).vertex_enumeration())
    ours, theirs = (
        sorted(np.concatenate(x).round(7).tolist() for x in found)
        for found in (equilibria(*pair), theirs)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_known_solutions():
    value, x, y = solve_zero_sum([[3, -1], [-2, 1]])
    np.testing.assert_allclose([value, *x, *y], np.array([1, 3, 4, 2, 5]) / 7)
    assert solve_zero_sum(np.ones((2, 4)))[2].tolist() == [0.25] * 4
    found = equilibria([[3, 3], [2, 5], [0, 6]], [[3, 2], [2, 6], [3, 1]])
    expected = [[1, 0, 0, 1, 0], [4 / 5, 1 / 5, 0, 2 / 3, 1 / 3], [0, 1 / 3, 2 / 3, 1 / 3, 2 / 3]]
    np.testing.assert_allclose([np.concatenate(pair) for pair in found], expected)


@pytest.mark.parametrize("bad", [[], [1, 2], [[1], [2, 3]], [[np.nan]], "ab", np.eye(201)])
def test_what_is_no_small_matrix_is_refused(bad):
    with pytest.raises(UserError):
        solve_zero_sum(bad)
    with pytest.raises(UserError):
        equilibria(bad, bad)
