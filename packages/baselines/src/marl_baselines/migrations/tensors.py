"""Loading policies and checkpoints of any format. Format 4 changed those of neural learners.

An older checkpoint holds each network's layers as one flat tensor for the whole stack. Its names
begin with `0.`, or for a strategy's own tensors with the first run that has the strategy.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor

from marl_baselines.batch import tree_map
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run
from marl_baselines.exploration.registry import STRATEGIES
from marl_baselines.migrations.layers import fill_network, former_networks
from marl_baselines.networks import Target
from marl_baselines.runs.tensor_file import Reader, load_tensors, opened, read_notes

if TYPE_CHECKING:
    from marl_baselines.engine.collector import Collector
    from marl_baselines.engine.learner import NeuralLearner
    from marl_baselines.engine.match import Match
    from marl_baselines.engine.protocol import Learner
    from marl_baselines.engine.replay_loop import ReplayLoop

_RENAMED = {
    "hidden_state": "memory",
    "target_hidden_state": "target memory",
    "value_norm.moments": "moments",
    "rollout.truncated": "rollout.timed_out",
}
_ONE_TARGET = ("rial", "dial", "mf-q", "mf-ac")  # they called it `target`
_METRICS = ("critic_loss", "actor_loss", "mean_q", "mean_value", "policy_entropy", "alpha")
_METRICS_OF = {"mf-ac": ("critic_loss", "mean_q", "actor_loss")}
FLOATS_AT_ONCE = 2**20  # of a replay


def check_strategies(path: Path, runs: Iterable[Run], version: int) -> None:
    """Refuse an older file of a user's strategy, whose tensors and behaviour are unknown."""
    for run in runs if version < 4 else ():
        if not run.config.tabular and set(run.explore.split("+")) - {*STRATEGIES, "sample"}:
            raise UserError(
                f"{path} was trained with your own strategy {run.explore} before strategies became "
                "modules, and cannot be converted; open it with the release that wrote it, or "
                "train anew"
            )


def load_snapshot(path: Path, learner: "Learner", index: int, row: int | None) -> None:
    """Fill one run of a learner from its policy file."""
    run = learner.stack.runs[index]
    if run.config.tabular or (version := read_notes(path).get("format", 3)) >= 4:
        return load_tensors(path, learner.snapshot(index), row)
    check_strategies(path, [run], version)
    groups, tensors = cast("NeuralLearner", learner).runs.groups, dict(learner.snapshot(index))
    algorithm = next(group.module for runs, group in groups if index < runs.stop)

    def read(network: str, layers: list[Tensor]) -> None:
        for at, tensor in enumerate(layers):
            file.load(f"{network}.{at // 2}.{('weight', 'bias')[at % 2]}", tensor[0])

    with opened(path) as file:
        for name in ("obs.centre", "obs.factor"):
            file.load(name, tensors[name])
        for name, adam in algorithm.optimizer.adams.items():
            for former, keys in former_networks(algorithm, run.config.algorithm, name).items():
                weights = {x: _by_copy(tensors[f"{name}.{x}"][None], adam) for x in keys}
                fill_network(weights, partial(read, former))
    return None


def load_checkpoint(path: Path, learner: "Learner", collector: "Collector", version: int) -> None:
    """Fill a collector and its learner from their checkpoint."""
    if version >= 4 or learner.stack.config.tabular:
        return load_tensors(path, collector.tensors())
    neural = cast("NeuralLearner", learner)
    in_modules = dict(neural.runs.tensors())
    with opened(path) as file:
        for runs, group in neural.runs.groups:
            loader = _Group(file, group, runs, len(neural.stack.runs))
            loader.load_buffers(version)
            for name in group.module.optimizer.adams:
                loader.load_network(name)
        loop: Any = (
            cast("Match", collector).seats[0].player if hasattr(collector, "seats") else None
        )
        for name, tensor in collector.tensors():
            former = _RENAMED.get(name, name).replace("metrics.", "tally.")
            if name == "metrics.updates":
                _load_tally(file, neural, tensor)
            elif version <= 2 and name.startswith(("replay.rows.", "replay.narrow.")):
                if name.startswith("replay.rows."):
                    _load_scaled_rows(file, name, len(tensor), loop)
            elif name.startswith("rollout.") and name.endswith("obs"):
                if "narrow" not in name:  # images were floats like the rest
                    rows = file.load(name, torch.empty(*tensor.shape[:-1], loop.layout.row_size))
                    narrow = loop.arrays[name.replace("rollout.", "narrow_")]
                    loop.packing.store([tensor.numpy(), narrow], ..., rows.numpy())
            elif name not in in_modules and tensor.numel():
                file.load(f"0.{former}" if name in neural.kept else former, tensor)
    return None


def _by_copy(parameter: Tensor, adam: Any) -> Tensor:
    """Return a view [R, C, ...], also of a parameter that all agents share."""
    return parameter if len(adam.mean) > 1 else parameter[:, None]


class _Group:
    """Fills the modules of some `runs` that have one strategy, in a stack of `total` runs."""

    def __init__(self, file: Reader, group: Any, runs: slice, total: int) -> None:
        self.file, self.runs, self.total = file, runs, total
        self.algorithm, self.tensors = group.module, dict(group.tensors())

    def stored(self, name: str, shape: Iterable[int], of_strategy: bool = False) -> Tensor:
        first, end = (self.runs.start, self.runs.stop) if of_strategy else (0, self.total)
        tensor = self.file.load(f"{first}.{name}", torch.empty(end - first, *shape))
        return tensor[self.runs.start - first : self.runs.stop - first]

    def load_buffers(self, version: int) -> None:
        for name, buffer in self.algorithm.named_buffers():
            tensor, shape = self.tensors[name], buffer.shape
            if name.endswith(".held"):
                widths = enumerate(self.algorithm.config.hidden)
                masks = [self.stored(f"mask {at}", (*shape[:-1], x), True) for at, x in widths]
                tensor.copy_(torch.cat(masks, dim=-1))
            elif name.endswith(".drift"):
                tensor.copy_(self.stored("drift", shape, True))
            elif name == "value_norm.moments" and version <= 2:  # all agents shared them
                tensor.copy_(self.stored("moments", shape[1:])[:, None])
            else:
                tensor.copy_(self.stored(_RENAMED.get(name, name), shape))

    def load_network(self, name: str) -> None:
        """Fill a network's weights, its Adam and its target."""
        algorithm, tensors, of_strategy = self.algorithm, self.tensors, name.startswith("strategy.")
        network, adam = algorithm.get_submodule(name), algorithm.optimizer.adams[name]
        kind, modules = algorithm.config.algorithm, algorithm.named_modules()
        targets = [x for x, y in modules if isinstance(y, Target) and y.source is network]

        def read(former: str, layers: list[Tensor]) -> None:
            sizes = [x[0, 0].numel() for x in layers]
            flat = self.stored(former, (len(adam.mean), sum(sizes)), of_strategy)
            for tensor, part in zip(layers, flat.split(sizes, dim=-1), strict=True):
                tensor.copy_(part.reshape_as(tensor))

        weights = {x: _by_copy(tensors[f"{name}.{x}"], adam) for x, _ in network.named_parameters()}
        views = {"weights": weights}
        for moment in ("mean", "square"):
            parts = tensors[f"optimizer.adams.{name}.{moment}"].split(adam.sizes, dim=-1)
            pairs = zip(weights.items(), parts, strict=True)
            views[moment] = {key: part.unflatten(-1, x.shape[2:]) for (key, x), part in pairs}
        for former, keys in former_networks(algorithm, kind, name).items():
            for part, each in views.items():
                own = {x: each[x] for x in keys}
                fill_network(own, partial(read, f"{former}.{part}"), part == "square")
            for target in targets:
                own = {x: _by_copy(tensors[f"{target}.module.{x}"], adam) for x in keys}
                if former == "gru":  # it had no target
                    tree_map(Tensor.copy_, own, weights)
                else:
                    stored = "target" if kind in _ONE_TARGET else f"target_{former}"
                    fill_network(own, partial(read, stored))
            decay = f"{self.runs.start * of_strategy}.{former}.decay"  # all runs shared it
            tensors[f"optimizer.adams.{name}.decay"].copy_(self.file.load(decay, torch.empty(2)))


def _load_tally(file: Reader, learner: "NeuralLearner", updates: Tensor) -> None:
    """Take one count of updates and the metrics' sums, for a sum and a count of each metric."""
    config, names = learner.algorithm.config, learner.stack.needs.logged
    order = [x for x in _METRICS_OF.get(config.algorithm, _METRICS) if x in names]
    tally = torch.empty(len(updates), 1 + len(order), dtype=updates.dtype)
    file.load("0.tally.updates", tally)
    passes = getattr(config, "epochs", 1) * getattr(config, "minibatches", 1)
    for at, name in enumerate(names):  # PPO counted a rollout's metrics once for each pass
        repeats = 1 if name == "critic_loss" else passes
        updates[:, :, at] = tally[:, [1 + order.index(name), 0]] / repeats


def _load_scaled_rows(file: Reader, name: str, count: int, loop: "ReplayLoop") -> None:
    """Take a run's replay of format 1 or 2, which held all observations as scaled floats."""
    run, scaling = int(name.rpartition(".")[2]), loop.learner.scaling
    centre, factor = scaling.centre[run].flatten(), scaling.factor[run].flatten()
    width = len(centre) + sum(loop.replay.fields[1:])
    file.check(name, [count, width])
    for first in range(0, count, at_once := max(1, FLOATS_AT_ONCE // width)):
        rows = np.empty((min(at_once, count - first), width), np.float32)
        file.fill(rows, name, first * width)
        scaled, rest = torch.from_numpy(rows).to(centre.device).tensor_split([len(centre)], dim=1)
        obs = scaled / factor + centre
        obs = torch.where((obs.round() - centre) * factor == scaled, obs.round(), obs)
        loop.replay.write((run, slice(first, first + len(rows))), obs, rest)
