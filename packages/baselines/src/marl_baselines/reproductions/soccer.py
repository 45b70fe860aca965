"""Littman 1994: Q-learning beats a random player as Minimax-Q does, but can itself be beaten.

Win rates and worst cases are exact, from the model, in place of played games and a challenger.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from marl_baselines import games
from marl_baselines.games.simplex import Floats
from marl_baselines.policies.tables import load_tables
from marl_baselines.reproductions.study import Study

GAMMA, KICK_OFF_VALUE = 0.9, 0.2184844
SCHEDULE = {"gamma": GAMMA, "initial_q": 1.0, "alpha": 1.0, "alpha_decay": 0.9999954}
# The learner, and who it trains against.
PAIRS = {
    "MR": ("minimax-q", "random"),
    "MM": ("minimax-q", None),
    "QR": ("tabular-iql", "random"),
    "QQ": ("tabular-iql", None),
}
PLANNERS = {
    "Shapley": games.shapley,
    "Hoffman-Karp": games.hoffman_karp,
    "Pollatschek-Avi-Itzhak": games.pollatschek_avi_itzhak,
}


def run(study: Study) -> None:
    model = games.load_model("Soccer-v0")
    exact, kick_offs = _plan(study, model), np.flatnonzero(model.start)
    seeds, steps = study.by_scale((2, 2_000), (5, 1_000_000), (20, 1_000_000))
    uniform = np.full(model.legal[:, 1].shape, 1 / model.legal.shape[2])
    goals = replace(model, rewards=model.rewards.clip(min=0))
    won, worst = {}, {}
    for name, (algorithm, opponent) in PAIRS.items():
        options: dict[str, Any] = {"opponent": opponent, "epsilon_start": 0.2, **SCHEDULE}
        options |= {"seeds": seeds, "steps": steps, "eval_interval": 100_000}
        tables = load_tables(study.train(name, algorithm, env="Soccer-v0", **options), model)
        own, values = tables.strategies[:, 0], tables.values[:, 0]
        # The discount is the chance that a step does not end the game as a draw.
        scored = np.array([games.values_of(goals, [x, uniform], GAMMA) @ model.start for x in own])
        won[name] = 100 * scored[:, 0] / scored.sum(1)
        worst[name] = np.array(
            [-games.best_reply(model, x, 0, GAMMA).values @ model.start for x in own]
        )
        study.record(f"{name}: % won against random, mean", won[name].mean())
        study.record(f"{name}: worst-case return, mean", worst[name].mean(), 0.0)
        study.record(f"{name}: mean error of V", np.abs(values - exact).mean())
        if name == "MM":
            study.at_least("MM: % won against random, lowest seed", won[name].min(), 98)
            study.at_least("MM: worst-case return, lowest seed", worst[name].min(), -0.08)
            errors = np.abs(values - exact)[:, kick_offs]
            study.at_most("MM: error of a kick-off value, highest seed", errors.max(), 0.03)
    study.at_most("QR: worst-case return, highest seed", worst["QR"].max(), -0.3)

    title = "Soccer: Minimax-Q (M) and Q-learning (Q), trained against random (R) or themselves"
    study.keys.append(f"{title}.")
    with study.picture("learning", title, columns=2) as panels:
        for panel, figures, label in zip(
            panels,
            (won, worst),
            ("% won against random", "return against the best reply"),
            strict=True,
        ):
            for at, values in enumerate(figures.values()):
                panel.bar(at, values.mean(), color=f"C{at // 2}", alpha=0.6)
                panel.plot(at + np.linspace(-0.2, 0.2, seeds), values, "k.", label="a seed")
            panel.set_xticks(range(len(figures)), figures)
            panel.set(ylabel=label)


def _plan(study: Study, model: games.Model) -> Floats:
    solutions = {name: planner(model, GAMMA) for name, planner in PLANNERS.items()}
    exact = solutions["Shapley"].values
    with study.picture("planning", "Planning soccer", columns=2) as (changes, field):
        for name, solution in solutions.items():
            count = len(solution.changes)
            changes.semilogy(range(1, count + 1), np.maximum(solution.changes, 1e-10), label=name)
            study.record(f"{name}: iterations", count if solution.converged else "no convergence")
            if solution.converged:
                value = solution.values[model.start.argmax()]
                study.near(f"{name}: kick-off value", value, KICK_OFF_VALUE, 1e-7)
        changes.set(xlabel="iteration", ylabel="largest change of a value")

        seen, board = model.observations, np.full((4, 5), np.nan)
        shown = (seen[:, 2:] == (2, 1, 0)).all(1)  # B is at its start, and A has the ball
        board[seen[shown, 0], seen[shown, 1]] = exact[shown]
        field.imshow(board, cmap="Blues", vmin=0, vmax=1.8)
        for (row, column), value in np.ndenumerate(board):
            field.text(
                column, row, "B" if np.isnan(value) else f"{value:.2f}", ha="center", va="center"
            )
        field.set_title("value to A with the ball, by its cell; it scores left", fontsize=10)
        field.axis("off")
    return exact
