"""Choosing a few columns of a table, with one CLEAN agent for each (Malialis et al. 2016)."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.config import make_config
from marl_baselines.envs.lookup import find_task
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment
from marl_baselines.policies.policy import Policy, load_policy
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.launch import carry_out, plain_console

ENV = "FeatureSelection-v0"
DOUBLINGS = 6  # of the steps, at most
SETTINGS: dict[str, Any] = {"env": ENV, "alpha": 0.2, "epsilon_start": 0.05, "steps": 600}


def select_features(
    X: Any, y: Any, *, budget: int = 10, seed: int = 0, **options: Any
) -> NDArray[np.int64]:
    """Return the indices of at most `budget` columns of `X` that tell the classes `y` apart.

    They are chosen for the nearest neighbour's accuracy on these very rows, so judge them on
    others. Training goes on until the budget is met, which takes longer the more columns there
    are. `options` are those of `marl train clean`. It needs `marl-arenas`.
    """
    find_task(ENV, {"X": X, "y": y, "budget": budget}).codec()  # checks them
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "table.npz"), X=np.asarray(X, float), y=np.asarray(y, str))
        game = {"env_options": {"file": str(file), "budget": budget}, "first_seed": seed}
        config, run = (
            make_config("clean", **SETTINGS | options | game),
            RunFolder(Path(folder, "run")),
        )
        config = replace(config.scheduled(), eval_interval=10**12, threads=1)
        for steps in config.steps * 2 ** np.arange(DOUBLINGS + 1):
            experiment = Experiment.of(replace(config, steps=int(steps)))
            carry_out(experiment, run, plain_console(True), extending=True)
            if len(chosen := chosen_features(load_policy(run))) <= budget:
                return chosen
    raise UserError(
        f"after {steps:,} steps {len(chosen):,} columns are still on, over the budget of {budget}; "
        "raise steps or the budget, or filter the columns first"
    )


def chosen_features(policy: Policy) -> NDArray[np.int64]:
    return np.flatnonzero(policy(np.zeros((policy.layout.agents, 1), np.uint8)))
