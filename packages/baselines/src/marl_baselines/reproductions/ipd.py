"""Section 5.1 of Christianos 2019: one coin for both Q-learners makes them cooperate more often.

Read literally, with a constant epsilon and Q-values that must have settled, the experiment scores
under 1%. Each preset departs from the text in one way.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from marl_baselines.analysis.statistics import mean_interval
from marl_baselines.reproductions.study import Study

EPSILONS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
STRATEGIES = {"central-epsilon": "centralised", "epsilon": "independent"}
EPISODE, STEPS, SETTLED = 50, 500, 0.01
TABLE_5_1 = {"alpha": 0.3, "gamma": 0.7, "steps": STEPS, "explore": list(STRATEGIES)}
VERSIONS: dict[str, dict[str, Any]] = {
    "constant": {},
    "annealed": {"epsilon_end": 0.0, "epsilon_steps": STEPS - EPISODE},
}
DEPARTURES = {
    "constant": "constant ε; Q need not have settled",
    "annealed": "ε falls to 0 by the last episode; Q has settled",
}
JOINT_ACTIONS = {"CC": "played_0_0", "CD": "played_0_1", "DC": "played_1_0", "DD": "played_1_1"}

# The thesis gives no numbers. These are from an independent simulation of 5,000 seeds.
CHECKED = [0.1, 0.2, 0.3, 0.5, 0.7, 0.9]
PERCENT = {
    ("constant", "central-epsilon"): [67.2, 47.1, 33.8, 20.6, 13.5, 6.5],
    ("constant", "epsilon"): [4.4, 1.2, 2.1, 3.3, 3.4, 3.0],
    ("annealed", "central-epsilon"): [75.3, 57.3, 45.8, 31.0, 19.6, 13.0],
    ("annealed", "epsilon"): [26.9, 4.1, 0.9, 0.6, 0.3, 0.1],
}
SHARES = {"central-epsilon": [0.452, 0.081, 0.080, 0.388], "epsilon": [0.088, 0.101, 0.101, 0.710]}


def run(study: Study) -> None:
    seeds = study.by_scale(10, 1_000, 1_000)
    rows = {
        name: study.train(
            name,
            "tabular-iql",
            {"epsilon_start": EPSILONS},
            env="IteratedPrisonersDilemma-v0",
            env_options={"memory": 0, "max_cycles": EPISODE},
            seeds=seeds,
            eval_interval=STEPS - EPISODE,  # so that `q_change` ends up as that of the last episode
            eval_episodes=1,
            final_episodes=1,
            **TABLE_5_1,
            **options,
        ).metrics()
        for name, options in VERSIONS.items()
    }
    title = f"Figure 5.1: runs that end in mutual cooperation, of {seeds:,} (95% intervals)"
    with study.picture("figure-5.1", title, columns=2, sharey=True) as panels:
        for name, panel in zip(rows, panels, strict=True):
            _cooperation(study, name, rows[name], panel)
    title = "Figure 5.2: joint actions during learning, from ε = 0.2 (95% intervals)"
    with study.picture("figure-5.2", title, columns=2, sharey=True) as panels:
        for name, panel in zip(rows, panels, strict=True):
            _joint_actions(study, name, rows[name], panel)


def _cooperation(study: Study, name: str, rows: pd.DataFrame, panel: Any) -> None:
    last = rows[rows["step"] == STEPS]
    greedy = (last["agent_0_plays_0"] == 1) & (last["agent_1_plays_0"] == 1)
    strict = greedy & (last["q_change"] < SETTLED)
    counted, percent = strict if name == "annealed" else greedy, {}
    for explore, label in STRATEGIES.items():
        by_epsilon = counted[last["explore"] == explore].groupby(last["variant"])
        tests = [stats.binomtest(int(group.sum()), len(group)) for _, group in by_epsilon]
        percent[explore] = rates = 100 * np.array([test.statistic for test in tests])
        low, high = 100 * np.array([test.proportion_ci(method="wilson") for test in tests]).T
        panel.errorbar(
            EPSILONS, rates, abs(rates - [low, high]), marker="o", capsize=3, label=label
        )
        expected = dict(zip(CHECKED, PERCENT[name, explore], strict=True))
        for epsilon, rate in zip(EPSILONS, rates, strict=True):
            figure = f"{name}, {label}, epsilon {epsilon}: % cooperating"
            if epsilon in expected:
                study.near(figure, rate, expected[epsilon], 6)
            else:
                study.record(figure, rate)
    leads = (percent["central-epsilon"] > percent["epsilon"]).sum()
    study.at_least(f"{name}: values of epsilon at which centralised leads", leads, len(EPSILONS))
    if name == "constant":
        study.record("constant, and Q has settled: % cooperating", 100 * strict.mean())
    panel.set(xlabel="ε", ylabel="% of runs", ylim=(0, 85))
    panel.set_title(DEPARTURES[name], fontsize=10)


def _joint_actions(study: Study, name: str, rows: pd.DataFrame, panel: Any) -> None:
    rows = rows[(rows["variant"] == "epsilon_start=0.2") & (rows["step"] > 0)]
    weights = np.where(rows["step"] == STEPS, EPISODE, STEPS - EPISODE) / STEPS
    played = rows[list(JOINT_ACTIONS.values())].mul(weights, axis=0)
    for offset, (explore, label) in zip((-0.2, 0.2), STRATEGIES.items(), strict=True):
        shares = played[rows["explore"] == explore].groupby(rows["seed"]).sum().to_numpy()
        means, (_, high) = shares.mean(0), mean_interval(shares)
        panel.bar(np.arange(4) + offset, means, 0.4, yerr=high - means, capsize=3, label=label)
        for joint, share, expected in zip(JOINT_ACTIONS, means, SHARES[explore], strict=True):
            figure = f"{name}, {label}, epsilon 0.2: share of {joint}"
            if name == "constant":
                study.near(figure, share, expected, 0.03 if joint in ("CC", "DD") else 0.01)
            else:
                study.record(figure, share)
    panel.set_xticks(range(4), JOINT_ACTIONS)
    panel.set(ylabel="share of all 500 steps")
    panel.set_title(DEPARTURES[name].partition(";")[0], fontsize=10)
