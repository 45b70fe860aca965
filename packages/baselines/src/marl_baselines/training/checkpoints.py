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
    load_tensors(path, _as_in_format_2(collector) if version <= 2 else collector.tensors())


def _as_in_format_2(collector: Collector) -> Iterator[tuple[str, Tensor]]:
    """Yield what formats 1 and 2 stored. Once one is filled, it is brought into today's form."""
    for name, target in collector.tensors():
        kind, _, run = name.rpartition(".")
        if name == "0.moments":  # PPO's, which all agents shared
            yield name, (pooled := target[:, 0].clone())
            target.copy_(pooled[:, None])
        elif kind == "replay.rows" and isinstance(collector, ReplayCollector):
            width = collector.team.agents * collector.team.obs_size + sum(
                collector.replay.fields[1:]
            )
            rows = target if width == target.shape[1] else target.new_empty(len(target), width)
            yield name, rows
            _store_unscaled(collector, int(run), rows)
        elif kind != "replay.narrow":
            yield name, target


def _store_unscaled(collector: ReplayCollector, run: int, rows: Tensor) -> None:
    """Take a replay's rows with all their observations as scaled floats."""
    centre, factor = (
        collector.scaling.centre[run].flatten(),
        collector.scaling.factor[run].flatten(),
    )
    for first in range(0, len(rows), ROWS_AT_ONCE):
        some = slice(first, min(len(rows), first + ROWS_AT_ONCE))
        scaled, rest = rows[some].tensor_split([len(centre)], dim=1)
        obs = scaled / factor + centre
        obs = torch.where((obs.round() - centre) * factor == scaled, obs.round(), obs)
        collector.replay.write((run, some), obs, rest)
