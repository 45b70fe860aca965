"""Foerster et al. 2016: prisoners learn what to say with one bit, and solve the switch riddle.

Scores are greedy, with hard bits, as shares of the oracle's return. With three prisoners they are
exact, over all 729 schedules.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np

from marl_baselines.reproductions.study import Study, median_of
from marl_baselines.reproductions.switch.protocol import described, play_all_schedules
from marl_baselines.runs.folder import RunFolder

ENVS = 32
PUBLISHED: dict[str, Any] = {
    "hidden": [128, 128],
    "last_action": True,
    "lr": 5e-4,
    "target_interval": 100,
    "precision": "auto",
}


class Task(NamedTuple):
    algorithm: str
    prisoners: int
    talks: bool
    mark: float


RUNS = {
    "dial": Task("dial", 3, True, 0.98),
    "rial": Task("rial", 3, True, 0.90),
    "silent": Task("dial", 3, False, 0.75),
    "dial-4": Task("dial", 4, True, 0.85),
    "silent-4": Task("dial", 4, False, 0.76),
}
TASKS, PAPER_ONLY = list(RUNS), ["dial-4", "silent-4"]  # unless they are named


def oracle(prisoners: int) -> float:
    """Return the chance that all have been in the room by the last day."""
    days, left_out = 4 * prisoners - 6, range(prisoners + 1)
    return float(
        sum((-1) ** k * comb(prisoners, k) * (1 - k / prisoners) ** days for k in left_out)
    )


def run(study: Study) -> None:
    tasks = [name for name in RUNS if study.covers(name, name)]
    sizes = sorted({RUNS[name].prisoners for name in tasks})
    with study.picture("switch", "The switch riddle, with hard bits", columns=len(sizes)) as panels:
        texts = [_task(study, name, panels[sizes.index(RUNS[name].prisoners)]) for name in tasks]
    if protocols := "\n\n".join(filter(None, texts)):
        study.console.print(protocols)
        study.write("protocol.txt", protocols)


def _train(study: Study, name: str) -> RunFolder:
    algorithm, prisoners, talks, _ = RUNS[name]
    days, updates = 4 * prisoners - 6, study.by_scale(2, 2_000, 5_000 if prisoners == 3 else 50_000)
    return study.train(
        name,
        algorithm,
        env="SwitchRiddle-v0",
        env_options={"prisoners": prisoners},
        communicate=talks,
        seeds=study.by_scale(1, 5, 1),
        gamma=1.0,
        envs=ENVS,
        rollout=days,
        steps=updates * ENVS * days,
        eval_interval=max(1, updates // 40) * ENVS * days,
        eval_episodes=study.by_scale(5, 500, 1_000),
        final_episodes=study.by_scale(5, 5_000, 50_000),
        **study.by_scale({}, {}, PUBLISHED),
    )


def _task(study: Study, name: str, panel: Any) -> str:
    """Train, draw and judge. Return the protocol in words, where it can be told."""
    (_, prisoners, talks, mark), folder = RUNS[name], _train(study, name)
    rows, text = folder.metrics(), ""
    rows["step"] //= ENVS * (4 * prisoners - 6)
    rows["share"] = rows["return"] / oracle(prisoners)
    label = name.removesuffix("-4")
    study.band(panel, rows[rows["mode"] == "greedy"], "share", label, f"C{TASKS.index(label)}")
    panel.set(xlabel="updates", ylabel="share of the oracle", title=f"{prisoners} prisoners")

    last = rows[rows["step"] == rows["step"].max()]
    shares = {mode: part["share"].to_numpy() for mode, part in last.groupby("mode")}
    if prisoners == 3:
        returns, visits = play_all_schedules(folder)
        shares = {mode: values / oracle(3) for mode, values in returns.items()}
        text = f"The protocol of {name}, seed 0:\n{described(visits)}" * talks
    of = median_of(len(shares["greedy"]))
    figure, share = f"{name}: share of the oracle, {of}", np.median(shares["greedy"])
    if name == "rial" and study.scale != "paper":  # its mark is for the published size
        study.record(figure, share)
    else:
        (study.at_least if talks else study.at_most)(figure, share, mark)
    if name == "dial":
        lost = np.median(shares["greedy"] - shares["cut"])
        study.at_least(f"dial: lost when the channel is cut, {of}", lost, 0.2)
    return text
