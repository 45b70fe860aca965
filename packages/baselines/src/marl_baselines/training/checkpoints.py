"""Filling a collector from its checkpoint."""

from pathlib import Path

from marl_baselines.engine.collector import Collector
from marl_baselines.runs.tensor_file import load_tensors


def load_checkpoint(path: Path, collector: Collector, version: int) -> None:
    load_tensors(path, collector.tensors())
