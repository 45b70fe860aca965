"""The replay buffer of a stack of runs, which stores each observation once.

A run's buffer is a ring of rows. A step writes one row per environment: the observation that it
led to, its action, reward and flag, and how far back the row with the observation before it lies.
The flag is 1 after a termination and -1 after a truncation.
After a truncation that row keeps the true last observation, and the first of the next episode gets
an extra row, which is never sampled. After a termination nothing reads the last observation, so
the first of the next episode takes its place. A row's serial number counts the rows before it.

Observations are stored unscaled. Numbers of a narrow type, such as an image's, keep that type.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from marl_baselines.engine.backend import in_memory
from marl_baselines.engine.rng import RunRng
from marl_baselines.envs.layout import Layout


def row_fields(layout: Layout) -> list[int]:
    """Return the widths of a row's observation, action, reward, flag and distance back."""
    action = 1 if layout.discrete else layout.actions
    narrow = 0 if layout.narrow is None else int(layout.narrow.columns.sum())
    return [layout.agents * layout.row_size - narrow, layout.agents * action, layout.agents, 1, 1]


def row_bytes(layout: Layout) -> int:
    narrow = (
        0 if layout.narrow is None else layout.narrow.columns.sum() * layout.narrow.dtype.itemsize
    )
    return 4 * sum(row_fields(layout)) + int(narrow)


def most_rows(steps: int, envs: int) -> int:
    """Return how many rows so many steps can write, if each is truncated, after a fresh start."""
    return 2 * steps + envs


class Places(NamedTuple):
    step: Tensor  # [R, B]: how many calls of `add` came before
    env: Tensor  # [R, B]


class Window(NamedTuple):
    """T steps in a row from each of B places. Episodes may begin and end anywhere in it."""

    obs: Tensor  # [R, N, T, B, D]
    next_obs: Tensor
    action: Tensor  # [R, N, T, B], or with [A] after that
    reward: Tensor  # [R, N, T, B]
    first: Tensor  # [R, 1, T, B] bool, like the next two: the step follows none in this window
    terminated: Tensor
    truncated: Tensor
    stored: Tensor  # [R, 1, T, B]: 1, or 0 past the newest step


class Replay:
    def __init__(
        self,
        layout: Layout,
        capacity: int,
        runs: int,
        envs: int,
        device: Any = "cpu",
        last_step: int = 2**62,
        restarts: int = 0,
    ) -> None:
        """Call `start_episodes` first, which makes room up to `last_step`.

        That includes room for so many later `restarts`, since a recorded program keeps its tensors.
        """
        self.envs, self.restarts = envs, restarts
        self.layout, self.capacity, self.last_step = layout, capacity, last_step
        self.fields = row_fields(layout)
        if layout.narrow is not None:  # where each column goes, the narrow ones last, and back
            columns = np.pad(
                layout.narrow.columns, [(0, 0), (0, layout.row_size - layout.obs_size)]
            )
            self._sorted = torch.from_numpy(columns.ravel().argsort(stable=True)).to(device)
            self._unsorted, width = self._sorted.argsort(), len(self._sorted) - self.fields[0]
            self.narrow = torch.from_numpy(np.empty((runs, 0, width), layout.narrow.dtype)).to(
                device
            )
        self.written = torch.zeros(runs, 1, dtype=torch.int64, device=device)  # rows so far
        self.current = torch.zeros(runs, self.envs, dtype=torch.int64, device=device)  # serials
        self.steps = torch.zeros(1, dtype=torch.int64, device=device)  # calls of `add`
        # A ring of the serials at which recent steps' rows start; 0 until used.
        self.starts = torch.zeros(runs, capacity // self.envs, dtype=torch.int64, device=device)
        self._run = torch.arange(runs, device=device)[:, None]
        self.rows = torch.empty(runs, 0, sum(self.fields), device=device)

    def _make_room(self, more: int) -> None:
        """Grow to hold so many more rows, if the ring is not at its capacity."""
        # The last row takes the writes that a step with fixed shapes cannot leave out.
        needed = min(self.capacity, int(self.written.max()) + more) + 1
        size = min(self.capacity + 1, needed + self.restarts * self.envs)

        def grown(old: Tensor) -> Tensor:
            new = old.new_empty(len(old), size, old.shape[2])
            new[:, : old.shape[1]] = old
            return new

        if needed > self.rows.shape[1]:
            self.rows = grown(self.rows)
            if self.layout.narrow is not None:
                self.narrow = grown(self.narrow)

    def write(self, where: tuple[Tensor | int, Tensor | slice], obs: Tensor, rest: Tensor) -> None:
        """Store joint observations [..., N * D], with the other fields of their rows."""
        if self.layout.narrow is not None:
            obs, narrow = obs[..., self._sorted].tensor_split([self.fields[0]], dim=-1)
            self.narrow[where] = narrow.to(self.narrow.dtype)
        self.rows[where] = torch.cat([obs, rest], dim=-1)

    def start_episodes(self, obs: Tensor) -> None:
        """Go on from these observations, which no stored step led to."""
        self._make_room(most_rows(self.last_step - int(self.steps) * self.envs, self.envs))
        self.current.copy_(self.written + torch.arange(self.envs, device=obs.device))
        bare = obs.new_zeros(*obs.shape[:2], sum(self.fields[1:]))
        self.write((self._run, self.current % self.capacity), obs.flatten(2), bare)
        self.written.add_(self.envs)

    def add(
        self,
        action: Tensor,  # [R, E, N]
        reward: Tensor,  # [R, E, N]
        obs: Tensor,  # [R, E, N, D], after any reset
        last_obs: Tensor,  # [R, E, N, D], read where `truncated`
        terminated: Tensor,  # [R, E]
        truncated: Tensor,  # [R, E]
    ) -> None:
        serial = self.written + torch.arange(self.envs, device=obs.device)  # [R, E]
        extra = self.written + self.envs + truncated.cumsum(1) - 1
        reached = torch.where(truncated[..., None, None], last_obs, obs)
        fields = [
            action.flatten(2),
            reward,
            (terminated.long() - truncated.long())[..., None],
            (serial - self.current)[..., None],
        ]
        rest = torch.cat([field.to(obs.dtype) for field in fields], dim=-1)
        extra_slot = torch.where(truncated, extra % self.capacity, self.rows.shape[1] - 1)
        slots = torch.cat([serial % self.capacity, extra_slot], dim=1)
        both = torch.cat([reached, obs], dim=1), torch.cat([rest, torch.zeros_like(rest)], dim=1)
        self.write((self._run, slots), both[0].flatten(2), both[1])
        self.starts[self._run, self.steps % self.starts.shape[1]] = self.written
        self.current.copy_(torch.where(truncated, extra, serial))
        self.written.copy_(extra[:, -1:] + 1)
        self.steps.add_(1)

    def whole(self) -> Tensor:
        """Say of each step in `starts` whether all its rows are still there."""
        # A step's rows point at most 2 E rows back. Steps that may point at lost rows are left out.
        earliest = (self.starts - 2 * self.envs).clamp(min=0)
        return (self.starts > 0) & (earliest >= self.written - self.capacity)

    def draw(self, size: int, rng: RunRng) -> Places:
        """Draw transitions uniformly, with replacement."""
        age = rng.integers(self.whole().sum(1, keepdim=True), (size,))  # [R, B]
        return Places(in_memory(self.steps - 1 - age), in_memory(rng.integers(self.envs, (size,))))

    def window(self, first: Places, length: int = 1) -> Window:
        """Return the same environments' steps from these on."""
        step = first.step[:, None] + torch.arange(length, device=first.step.device)[:, None]
        slot = step.clamp(max=self.steps - 1) % self.starts.shape[1]  # [R, T, B]
        serial = in_memory(self.starts[self._run[..., None], slot] + first.env[:, None]).flatten(1)
        next_obs, action, reward, flag, back = self._read(serial)
        before = serial - back[:, 0].long()
        open_end = torch.where(flag[:, 0] > 0, -1, serial).view_as(step)
        follows = before.view_as(step) == torch.nn.functional.pad(open_end, (0, 0, 1, -1), value=-1)
        ends = torch.nn.functional.pad(~follows[:, 1:], (0, 0, 0, 1))[:, None]

        def by_agent(x: Tensor) -> Tensor:
            return x.view(len(x), self.layout.agents, -1, *step.shape[1:]).movedim(2, -1)

        flag = flag.view_as(ends)
        return Window(
            obs=by_agent(self._read(before)[0]),
            next_obs=by_agent(next_obs),
            action=by_agent(action)[..., 0].long() if self.layout.discrete else by_agent(action),
            reward=by_agent(reward)[..., 0],
            first=~follows[:, None],
            terminated=flag > 0,
            truncated=(flag < 0) | (ends & (flag == 0)),
            stored=(step < self.steps)[:, None].to(reward.dtype),
        )

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Yield the whole state. Rows come last, as far as `written` says they are in use then."""
        for name in ("written", "current", "steps", "starts"):
            yield f"replay.{name}", getattr(self, name)
        self._make_room(most_rows(self.last_step - int(self.steps) * self.envs, 0))
        for run, written in enumerate(self.written[:, 0].tolist()):
            yield f"replay.rows.{run}", self.rows[run, : min(written, self.capacity)]
            if self.layout.narrow is not None:
                yield f"replay.narrow.{run}", self.narrow[run, : min(written, self.capacity)]

    def _read(self, serial: Tensor) -> tuple[Tensor, ...]:
        """Return the fields, each [R, width, B], of the rows with serials [R, B]."""
        where = self._run, in_memory(serial % self.capacity)
        obs, *rest = torch.split(in_memory(in_memory(self.rows[where]).mT), self.fields, dim=1)
        if self.layout.narrow is not None:
            obs = torch.cat([obs, self.narrow[where].mT], dim=1)[:, self._unsorted]
        return obs, *rest
