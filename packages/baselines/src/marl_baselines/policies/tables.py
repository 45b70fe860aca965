"""The strategies and values that tabular runs have learned, as arrays."""

from typing import NamedTuple

import numpy as np

from marl_baselines.config.tabular import TabularConfig
from marl_baselines.engine.loading import restored
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run
from marl_baselines.games.model import Model
from marl_baselines.games.simplex import Floats
from marl_baselines.policies.choosing import choose_runs
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.tabular.table import TabularLearner


class Tables(NamedTuple):
    runs: list[Run]
    strategies: Floats  # [runs, agents, states, actions]
    values: Floats  # [runs, agents, states]


def load_tables(
    path: StrPath,
    model: Model | None = None,
    *,
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
) -> Tables:
    """Load all runs that match. With a model, the states are the model's, in its order."""
    folder = RunFolder(path)
    runs = choose_runs(folder, explore, seed, variant)
    if not isinstance(runs[0].config, TabularConfig):
        raise UserError(f"{folder.path} holds no strategies by state; use load_policy")
    if len({(run.config.env, str(run.config.env_options)) for run in runs}) > 1:
        raise UserError(f"{folder.path} holds several environments; choose one with variant")
    learner = restored(folder, runs)
    assert isinstance(learner, TabularLearner)
    strategies, values = learner.strategy.numpy(), learner.value.numpy()
    if model is None:
        return Tables(runs, strategies, values)
    numbering, seen = learner.numbering, model.observations[:, None]
    fits = (
        seen.shape[2:] == numbering.low.shape[1:]
        and model.legal.shape[1:] == strategies.shape[1::2]
    )
    if not (fits and (numbering.low <= seen).all() and (seen <= numbering.high).all()):
        raise UserError(f"this is not the model of {runs[0].config.env}")
    at = slice(None), np.arange(2)[:, None], numbering.of(seen).T
    chances = (strategies[at] + 1e-300) * model.legal.swapaxes(0, 1)  # unvisited: uniform
    return Tables(runs, chances / chances.sum(-1, keepdims=True), values[at])
