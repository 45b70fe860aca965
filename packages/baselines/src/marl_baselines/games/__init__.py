"""Exact solutions of two-player games: one stage, or a stochastic game with a known model."""

from marl_baselines.games.model import Model, load_model
from marl_baselines.games.planning import (
    Solution,
    exploitability,
    hoffman_karp,
    pollatschek_avi_itzhak,
    shapley,
)
from marl_baselines.games.replies import best_reply, deviation_gains, friend_values, values_of
from marl_baselines.games.stage import equilibria, solve_zero_sum

__all__ = [
    "Model",
    "Solution",
    "best_reply",
    "deviation_gains",
    "equilibria",
    "exploitability",
    "friend_values",
    "hoffman_karp",
    "load_model",
    "pollatschek_avi_itzhak",
    "shapley",
    "solve_zero_sum",
    "values_of",
]
