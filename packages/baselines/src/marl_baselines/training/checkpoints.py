"""Filling a collector from its checkpoint, which may be of an older format."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from marl_baselines.learners.collector import Collector
from marl_baselines.learners.replay.collector import ReplayCollector
from marl_baselines.runs.tensor_file import load_tensors

ROWS_AT_ONCE = 10_000


def load_checkpoint(path: Path, collector: Collector, version: int) -> None:
    is_old = version < 3 and isinstance(collector, ReplayCollector)
    load_tensors(path, _with_scaled_rows(collector) if is_old else collector.tensors())  # type: ignore[arg-type]


def _with_scaled_rows(collector: ReplayCollector) -> Iterator[tuple[str, Tensor]]:
    """Formats 1 and 2 stored a replay's observations scaled, and all as floats."""
    replay, scaling = collector.replay, collector.scaling
    centre, factor = scaling.centre[0].flatten(), scaling.factor[0].flatten()  # alike for all runs
    for name, target in collector.tensors():
        kind, _, run = name.rpartition(".")
        if kind == "replay.rows":
            width = len(centre) + sum(replay.fields[1:])
            yield (
                name,
                (
                    old := target
                    if width == target.shape[1]
                    else target.new_empty(len(target), width)
                ),
            )
            for first in range(0, len(old), ROWS_AT_ONCE):
                rows = slice(first, min(len(old), first + ROWS_AT_ONCE))
                scaled, rest = old[rows].tensor_split([len(centre)], dim=1)
                obs = scaled / factor + centre
                obs = torch.where((obs.round() - centre) * factor == scaled, obs.round(), obs)
                replay.write((int(run), rows), obs, rest)
        elif kind != "replay.narrow":
            yield name, target
