"""The display while a job trains: how far it is, how fast it goes, and the returns so far."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import timedelta
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from marl_baselines.engine.stack import Stack
from marl_baselines.runs.metrics import team_returns
from marl_baselines.training.driver import Event
from marl_baselines.training.pacing import Pacer

RATE_WINDOW = 20.0  # seconds
LOG_INTERVAL = 15.0  # seconds between lines, where the output is no terminal


class Progress:
    def __init__(self, stacks: Sequence[Stack], steps: Mapping[str, int], console: Console) -> None:
        self.console = console
        self.sizes = {stack.name: len(stack.runs) for stack in stacks}
        self.warmup = max(stack.needs.warmup_steps for stack in stacks)
        self.steps = dict(steps)  # that each stack has reached
        self.total = sum(stack.config.last_step * len(stack.runs) for stack in stacks)
        self.done = sum(step * self.sizes[name] for name, step in steps.items())
        self.recent: deque[tuple[float, int]] = deque()  # (time, steps done)
        self.latest: dict[str, dict[str, dict[tuple[str, int], list[float]]]] = defaultdict(dict)
        self.notes: set[str] = set()
        self.logs = Pacer(LOG_INTERVAL)
        self.live = Live(self._view(), console=console, transient=True, refresh_per_second=2)

    def update(self, event: Event) -> None:
        if event.step != self.steps[event.stack]:
            self.done += (event.step - self.steps[event.stack]) * self.sizes[event.stack]
            self.steps[event.stack] = event.step
        if event.step > self.warmup:  # before that, steps are cheap and the update is not compiled
            self.recent.append((now := time.monotonic(), self.done))
            while len(self.recent) > 1 and now - self.recent[0][0] > RATE_WINDOW:
                self.recent.popleft()
        for row in event.rows:
            by_run = self.latest[row["explore"]].setdefault(row["mode"], {})
            by_run[row["variant"], row["seed"]] = [
                row[name] for name in team_returns(row) or ["return"]
            ]
        if event.note and event.note not in self.notes:
            self.notes.add(event.note)
            self.console.print(event.note, soft_wrap=True)
        if self.console.is_terminal:
            self.live.update(self._view())
        elif self.logs.due():
            with self.logs.timed():
                first = {name: next(iter(modes)) for name, modes in self.latest.items()}
                means = [f"{self._mean(name, x)} by {name} ({x})" for name, x in first.items()]
                returns = f"; last evaluated returns: {', '.join(means)}" * bool(means)
                self.console.print(self._status() + returns, soft_wrap=True)

    def _status(self) -> str:
        share = f"{self.done / self.total:.0%} of {self.total:,} steps"
        share += f" in {runs} runs" if (runs := sum(self.sizes.values())) > 1 else ""
        if len(self.recent) < 3 or self.recent[-1][1] <= self.recent[0][1]:
            return f"{share}, warming up"
        (then, done_then), (now, done_now) = self.recent[0], self.recent[-1]
        rate = (done_now - done_then) / max(now - then, 1e-3)
        left = timedelta(seconds=round((self.total - self.done) / rate))
        return f"{share}, {rate:,.0f} steps/s, {left} left"

    def _mean(self, explore: str, mode: str) -> str:
        returns = self.latest[explore].get(mode, {}).values()
        sound = [values for values in returns if not math.isnan(values[0])]
        means = " against ".join(f"{fmean(team):.3f}" for team in zip(*sound, strict=False))
        return means or "failed" * bool(returns)

    def _view(self) -> Group:
        modes = list(dict.fromkeys(mode for by_mode in self.latest.values() for mode in by_mode))
        returns = Table("last evaluated return", *modes, box=None)
        for explore in self.latest:
            returns.add_row(explore, *(self._mean(explore, mode) for mode in modes))
        bar = Table.grid(padding=(0, 1))
        bar.add_row(ProgressBar(self.total, self.done, width=20), self._status())
        return Group(bar, returns)
