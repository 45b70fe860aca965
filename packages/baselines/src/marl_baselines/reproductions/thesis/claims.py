"""The thesis's conclusions, each judged as a difference between two methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from marl_baselines.analysis.curves import Curves
from marl_baselines.analysis.statistics import Floats, difference_interval, mean_interval
from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.thesis.protocol import MODES, TASKS, AllCurves, smoothed
from marl_baselines.reproductions.verdicts import FEWEST_SEEDS, overall, shown, verdict

THRESHOLD = 0.5
MEASURES = ["final return", "area under the curve", f"steps saved to {THRESHOLD}, millions"]
FREE = [task for task in TASKS if "coop" not in task]
COOPERATIVE = [task for task in TASKS if "coop" in task]


class Claim(NamedTuple):
    words: str
    first: str  # the strategy that is said to be better
    second: str
    tasks: Sequence[str] = tuple(TASKS)
    only: tuple[str, str] | None = None  # the modes to compare, if the claim is about modes

    def modes(self) -> list[tuple[str, str]]:
        """The thesis's own evaluation, and then the same one for both."""
        own = MODES[self.first], MODES[self.second]
        return (
            [self.only]
            if self.only
            else list(dict.fromkeys([own, ("greedy",) * 2, ("noisy",) * 2]))
        )


CLAIMS = [
    Claim("Centralised ε beats independent ε", "central-epsilon", "epsilon"),
    Claim("Thompson beats ε where agents can forage alone", "thompson", "epsilon", FREE),
    Claim(
        "Centralised ε beats Thompson where they cannot", "central-epsilon", "thompson", COOPERATIVE
    ),
    Claim("Auto-regressive beats Thompson, and learns sooner", "autoregressive", "thompson"),
    Claim(
        "Coordinated beats decentralised acting",
        "autoregressive",
        "autoregressive",
        only=("coordinated", "dropout"),
    ),
    # The thesis does not make these two. They test whether dropout's lead is only noise.
    Claim("Noise at test time lifts ε", "epsilon", "epsilon", FREE, ("noisy", "greedy")),
    Claim(
        "Thompson's dropout beats ε with that noise",
        "thompson",
        "epsilon",
        FREE,
        ("dropout", "noisy"),
    ),
]


def measures(curves: Curves) -> list[Floats]:
    """Return each seed's `MEASURES`. A seed that never gets there counts as taking all steps."""
    steps = np.array(curves.steps)
    reached = np.where(smoothed(curves) >= THRESHOLD, steps, steps[-1]).min(1)
    return [curves.final, curves.areas, -reached / 1e6]


def judge(study: Study, curves: AllCurves) -> None:
    parts = [
        "Each cell is the first method's mean less the second's, with its 95% interval. It is bold "
        f"where that leaves out 0 and there are at least {FEWEST_SEEDS} seeds."
    ]
    for claim in CLAIMS:
        rows: list[list[str]] = []
        for modes in claim.modes():
            label, verdicts, first_row = " / ".join(dict.fromkeys(modes)), [], len(rows)
            for task in claim.tasks:
                keys = [(task, *side) for side in zip(claim[1:3], modes, strict=True)]
                if all(key in curves for key in keys):
                    cells, found = _compared(curves[keys[0]], curves[keys[1]])
                    rows.append(["", "", task, str(len(curves[keys[0]].seeds)), *cells])
                    verdicts += found
            if verdicts:
                rows[first_row][:2] = label, overall(verdicts)
                study.record(f"{claim.words} ({label})", overall(verdicts))
        if rows:
            headers = ["modes", "verdict", "task", "seeds", *MEASURES]
            parts += [
                f"### {claim.words}",
                tabulate(rows, headers, "github", disable_numparse=True),
            ]
    study.write("claims.md", "\n\n".join(parts))


def _compared(first: Curves, second: Curves) -> tuple[list[str], list[str]]:
    cells, verdicts = [], []
    same_runs = first.labels["explore"] == second.labels["explore"]
    for ours, theirs in zip(measures(first), measures(second), strict=True):
        low, high = mean_interval(ours - theirs) if same_runs else difference_interval(ours, theirs)
        verdicts.append(verdict(low, high, min(len(ours), len(theirs))))
        cells.append(shown(ours.mean() - theirs.mean(), low, high, verdicts[-1]))
    return cells, verdicts
