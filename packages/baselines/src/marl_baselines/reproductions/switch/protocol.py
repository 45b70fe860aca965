"""Playing every schedule of three prisoners, and putting into words what they do."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from marl_baselines.algorithms.dial import MESSAGE
from marl_baselines.analysis.statistics import Floats
from marl_baselines.engine.loading import restored
from marl_baselines.envs.vectors import LoopedVector
from marl_baselines.runs.folder import RunFolder

SCHEDULES = np.array(list(product(range(3), repeat=6)))


def play_all_schedules(folder: RunFolder) -> tuple[dict[str, Floats], pd.DataFrame]:
    """Return each seed's mean return by mode, and every visit to the room under the first seed."""
    returns: dict[str, list[float]] = {}
    visits: list[pd.DataFrame] = []
    runs = folder.experiment().runs
    task, each = restored(folder, runs[:1]).stack.task, iter(SCHEDULES.tolist())
    envs = LoopedVector(lambda: task.single(schedule=next(each)), len(SCHEDULES))
    for run in runs:
        learner = restored(folder, [run])
        for mode in learner.modes():
            obs, playing = envs.reset([0] * len(SCHEDULES)), np.ones(len(SCHEDULES), bool)
            earned, read = 0.0, np.full(len(SCHEDULES), "nothing")
            for day, occupants in enumerate(SCHEDULES.T):
                seen = torch.from_numpy(obs)[None].transpose(1, 2)
                actions = mode.act(seen, learner.stack.keys("policy").next())[0].T.numpy()
                policy: Any = mode.act
                sent = np.where(policy.hidden_state[0, :, :, MESSAGE].sum(0) > 0, "1", "0")
                if run is runs[0] and mode.name == "greedy":
                    before = (SCHEDULES[:, :day] == occupants[:, None]).any(1)
                    visit = {
                        "visit": np.where(before, "again", "first"),
                        "reads": read,
                        "day": day + 1,
                    }
                    does = np.where(actions.any(1), "tells", np.char.add("sends ", sent))
                    if day + 1 == len(SCHEDULES.T):  # nobody will read it
                        does = np.where(actions.any(1), "tells", "waits")
                    visits.append(
                        pd.DataFrame(visit | {"prisoner": occupants, "does": does})[playing]
                    )
                obs, reward, terminated, *_ = envs.step(actions)
                earned, playing, read = (
                    earned + reward[playing, 0].sum(),
                    playing & ~terminated,
                    sent,
                )
            returns.setdefault(mode.name, []).append(earned / len(SCHEDULES))
    envs.close()
    return {mode: np.array(values) for mode, values in returns.items()}, pd.concat(visits)


def described(visits: pd.DataFrame) -> str:
    lines = []
    for (visit, reads), group in visits.groupby(["visit", "reads"], sort=False):
        who = "A prisoner who is new" if visit == "first" else "One who has been there"
        lines += [
            f"  {who} and reads {reads}:",
            *(f"    {x}" for x in _cases(group, ["day", "prisoner"])),
        ]
    return "\n".join(lines)


def _cases(visits: pd.DataFrame, keys: Sequence[str]) -> Iterator[str]:
    """Split by each key in turn, until what they do is the same."""
    shares = visits["does"].value_counts(normalize=True)
    if len(shares) == 1 or not keys:
        yield ", or ".join(f"{does}" + f" ({x:.0%})" * (x < 1) for does, x in shares.items())
        return
    alike: dict[tuple[str, ...], list[str]] = {}
    for value, group in visits.groupby(keys[0]):
        alike.setdefault(tuple(_cases(group, keys[1:])), []).append(str(value))
    for cases, values in alike.items():
        where = f"{keys[0]} {', '.join(values)}: " * (len(alike) > 1)
        yield from (where + case for case in cases)
