"""Claus and Boutilier 1998: joint-action learners settle in an equilibrium, but seldom the best."""

from collections import Counter
from typing import Any

from marl_baselines.policies.tables import load_tables
from marl_baselines.reproductions.matrix_games import BRIEF, strategies_in
from marl_baselines.reproductions.study import Study
from marl_baselines.runs.folder import RunFolder

CLIMBING = {"env": "Climbing-v0", "temperature": 10_000.0, "temperature_decay": 0.995}
PENALTY = {"env": "Penalty-v0", "temperature": 16.0, "temperature_decay": 0.9}
STAGES = {3_000: (2, 2), 30_000: (1, 2), 150_000: (1, 1)}  # where the plain learner stands
# Percentages from an independent simulation of 1,000 runs.
VARIANTS: dict[str, tuple[dict[str, Any], dict[tuple[int, int], float]]] = {
    "fading counts": ({"count_decay": 0.99}, {(1, 1): 98.5, (0, 0): 1.5}),
    "optimistic": ({"scoring": "optimistic"}, {(0, 0): 100}),
    "independent": (
        {"scoring": "independent"},
        {(1, 1): 58.5, (1, 2): 24.4, (0, 0): 13.3, (2, 2): 3.8},
    ),
}
ON_A_TEN = {0: 99.6, -10: 82.9, -25: 47.0, -50: 26.9, -100: 9.8}
PAYOFFS = {(2, 2): 5, (1, 2): 6, (1, 1): 7, (0, 0): 11}


def run(study: Study) -> None:
    many, few = study.by_scale((4, 2), (1_000, 100), (5_000, 500))
    title = "Joint-action learners: the greedy joint action"
    with study.picture("joint-action", title, columns=3) as (in_time, variants, penalty):
        steps = study.by_scale(3_000, 150_000, 150_000)
        folder = _train(study, "climbing", seeds=few, steps=steps, eval_interval=1_000, **CLIMBING)
        evaluations = folder.metrics().groupby("step")
        by_step = {step: _shares(strategies_in(rows).argmax(-1)) for step, rows in evaluations}
        del by_step[0]
        for at, (joint, payoff) in enumerate(PAYOFFS.items()):
            in_it = [shares[joint] for shares in by_step.values()]
            in_time.semilogx(list(by_step), in_it, f"C{at}", label=f"{joint} pays {payoff}")
        in_time.set(xlabel="steps", ylabel="% of runs", title="climbing")
        for step in sorted(STAGES.keys() & by_step):
            study.at_least(
                f"climbing, step {step}: % at {STAGES[step]}", by_step[step][STAGES[step]], 95
            )

        for name, (options, expected) in VARIANTS.items():
            folder = _train(
                study, name.replace(" ", "-"), seeds=many, steps=3_000, **CLIMBING, **options
            )
            shares, below = _ending(folder), 0.0
            for at, joint in enumerate(PAYOFFS):
                variants.bar(name, shares[joint], bottom=below, color=f"C{at}")
                below += shares[joint]
            for joint, percent in expected.items():
                holds = shares[joint] >= 95 if percent == 100 else None
                study.record(f"climbing, {name}: % at {joint}", shares[joint], percent, holds)
        variants.set(ylabel="% of runs", title="climbing variants, at step 3,000")

        grid = {"env_options.penalty": list(ON_A_TEN)}
        folder = _train(study, "penalty", grid=grid, seeds=many, steps=300, threads=1, **PENALTY)
        found = []
        for k, percent in ON_A_TEN.items():
            shares = _ending(folder, f"env_options.penalty={k}")
            found.append(shares[0, 0] + shares[2, 2])
            study.near(f"penalty {k}: % on a 10", found[-1], percent, 7)
        penalty.plot(list(ON_A_TEN), found, "ko-")
        penalty.set(xlabel="penalty k", ylabel="% of runs on a 10", title="penalty", ylim=(0, 105))


def _train(study: Study, name: str, **options: Any) -> RunFolder:
    return study.train(name, "jal", gamma=0.0, alpha=0.1, **BRIEF, **options)


def _ending(folder: RunFolder, variant: str | None = None) -> Any:
    return _shares(load_tables(folder, variant=variant).strategies[:, :, 0].argmax(-1))


def _shares(joint_actions: Any) -> Any:
    counts = Counter(map(tuple, joint_actions.tolist()))
    return Counter({joint: 100 * count / len(joint_actions) for joint, count in counts.items()})
