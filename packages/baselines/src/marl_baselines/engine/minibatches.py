"""Several passes over one rollout, some environments at a time."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from marl_baselines.batch import Batch, tree_map
from marl_baselines.engine import phases
from marl_baselines.engine.backend import in_memory

if TYPE_CHECKING:
    from marl_baselines.engine.rollout_loop import RolloutLoop


class Minibatches:
    """A rollout, kept for several updates. All of those are over before a checkpoint is saved."""

    def __init__(self, loop: "RolloutLoop") -> None:
        stack, self.loop = loop.stack, loop
        self.epochs, parts = (getattr(stack.config, x, 1) for x in ("epochs", "minibatches"))
        self.count, self.keys = self.epochs * parts, stack.keys("minibatches")
        shape = len(stack.runs), self.count, stack.config.envs // parts
        self.order = torch.zeros(shape, dtype=torch.int64, device=stack.device)
        self.turn = torch.zeros(1, dtype=torch.int64, device=stack.device)
        self.step = torch.zeros((), dtype=torch.int64, device=stack.device)
        self.rollout: Batch | None = None  # with the environments last
        self.packed: Any = None  # its rows and the next ones, where it has images
        self._updating = stack.program(self._update)

    def fill(self, rollout: Batch, step: Tensor, packed: Any) -> None:
        """Keep a rollout, and shuffle its environments anew for each epoch."""
        if self.loop.packing.widths[1]:  # images stay bytes, and are scaled anew for each update
            rollout = rollout.replace(obs=(), next=rollout.next.replace(obs=()))
            self.packed = self.packed or tree_map(lambda x: x.new_zeros(x.shape), packed)
            tree_map(Tensor.copy_, self.packed, packed)
        rollout = rollout.map(lambda x: x.movedim(2, -1).movedim(2, -1))  # [R, N, ..., T, E]
        if self.rollout is None:
            self.rollout = rollout.map(lambda x: x.new_zeros(x.shape))
        tree_map(Tensor.copy_, self.rollout, rollout)
        lots = self.keys.at(step).uniform((self.epochs, self.loop.config.envs))
        self.order.copy_(lots.argsort(stable=True).view_as(self.order))
        self.step.copy_(step)
        self.turn.zero_()

    def pass_over(self) -> None:
        for _ in range(self.count if self.count > 1 else 0):
            self._updating.start()

    def _update(self) -> Tensor:
        assert self.rollout is not None
        envs = self.order.index_select(1, self.turn)[:, 0]  # [R, E / minibatches]

        def chosen(x: Tensor) -> Tensor:
            index = envs.view(len(envs), *[1] * (x.dim() - 2), -1).expand(*x.shape[:-1], -1)
            return in_memory(x.gather(-1, index)).movedim((-2, -1), (2, 3))

        rng, batch = self.keys.at(-self.step * self.count - self.turn), self.rollout.map(chosen)
        if self.packed:
            now, later = (self._obs(arrays, envs, batch) for arrays in self.packed)
            batch = batch.replace(obs=now, next=batch.next.replace(obs=later))
        logged = self.loop.learner.runs.call(phases.update, "update", rng, self.step, batch)
        self.turn.add_(1)
        return self.loop.statistics.count_update(logged)

    def _obs(self, arrays: tuple[Tensor, Tensor], envs: Tensor, batch: Batch) -> Any:
        """Scale the rows [R, N, T, E, ...] of some environments [R, B]."""
        run, observer = (
            torch.arange(len(envs), device=envs.device)[:, None],
            self.loop.learner.observer,
        )
        rows = self.loop.packing.rows(*(x[run, :, :, envs].movedim(1, 3) for x in arrays))
        return observer.observation(rows, batch.first, batch.hidden_state).obs
