"""Malialis et al. 2016: an agent for each feature finds a few good ones among hundreds.

The data are scikit-learn's breast cancer set (Wolberg, Street and Mangasarian), with 470 columns of
noise added. 120 rows are for choosing and the other 449 for judging.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from marl_baselines.errors import require_extra
from marl_baselines.policies.features import SETTINGS, chosen_features
from marl_baselines.policies.policy import load_policy
from marl_baselines.reproductions.study import Study

REAL, NOISE, TRAINING = 30, 470, 120


def run(study: Study) -> None:
    require_extra("sklearn", "datasets")
    from sklearn import datasets, neighbors, preprocessing

    real, y = datasets.load_breast_cancer(return_X_y=True)
    seeds, steps = study.by_scale((1, 5), (5, 600), (30, 600))
    found: dict[str, list[Any]] = defaultdict(list)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X = np.c_[preprocessing.scale(real), rng.normal(size=(len(y), NOISE))]
        train, test = np.split(rng.permutation(len(y)), [TRAINING])
        with study.file(name := f"rows-{seed}.npz", listed=False) as draft:
            np.savez(draft, X=X[train], y=y[train])
        options = SETTINGS | {"steps": steps, "first_seed": seed, "threads": 1}
        options["env_options"] = {"file": str((study.out / name).resolve())}
        folder = study.train(f"seed-{seed}", "clean", {"credit": ["clean", "global"]}, **options)
        subsets = {
            x: chosen_features(load_policy(folder, variant=f"credit={x}"))
            for x in ("clean", "global")
        }
        subsets |= {"all columns": np.arange(REAL + NOISE), "the real ones": np.arange(REAL)}
        for method, kept in subsets.items():
            nearest = neighbors.KNeighborsClassifier(1).fit(X[train][:, kept], y[train])
            found[method].append(
                [len(kept), (kept < REAL).sum(), nearest.score(X[test][:, kept], y[test])]
            )

    means = {method: np.mean(rows, axis=0) for method, rows in found.items()}
    for method, figures in means.items():
        for what, value in zip(
            ("features", "real features", "held-out accuracy"), figures, strict=True
        ):
            study.record(f"{method}: {what}", value)
    study.at_most("clean: features", means["clean"][0], 12)
    study.at_least("clean: held-out accuracy", means["clean"][2], 0.84)
    study.at_least(
        "clean: its lead over all columns", means["clean"][2] - means["all columns"][2], 0.05
    )
    study.at_least("global: features", means["global"][0], 100)
    with study.picture("feature-selection", "30 real columns among 500: each seed") as (panel,):
        for method, rows in found.items():
            panel.semilogx(*np.transpose(rows)[[0, 2]], "o", label=method)
        panel.set(xlabel="features kept", ylabel="held-out accuracy of the nearest neighbour")
