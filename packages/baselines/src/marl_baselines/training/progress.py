"""The display while a job trains: how far it is, how fast it goes, and the returns so far."""

import time
from collections import defaultdict, deque
from datetime import timedelta
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from marl_baselines.training.driver import News

RATE_WINDOW = 20.0  # seconds
LOG_INTERVAL = 15.0  # seconds between lines, where the output is no terminal


class Progress:
    def __init__(self, total_steps: int, console: Console) -> None:
        self.total, self.done = total_steps, 0
        self.console = console
        self.recent: deque[tuple[float, int]] = deque()  # (time, steps done)
        self.latest: dict[str, dict[str, dict[int, float]]] = defaultdict(dict)
        self.logged = time.monotonic()
        self.live = Live(self._view(), console=console, transient=True, refresh_per_second=2)

    def update(self, news: News) -> None:
        now = time.monotonic()
        if news.steps:
            self.done += news.steps
            self.recent.append((now, self.done))
            while len(self.recent) > 2 and now - self.recent[0][0] > RATE_WINDOW:
                self.recent.popleft()
        for row in news.rows:
            self.latest[row.explore].setdefault(row.mode, {})[row.seed] = row.mean_return
        if self.console.is_terminal:
            self.live.update(self._view())
        elif now - self.logged > LOG_INTERVAL:
            self.logged = now
            greedy = [f"{name} {self._mean(name, 'greedy')}" for name in self.latest]
            self.console.print(
                f"{self._status()}; greedy return: {', '.join(greedy)}", soft_wrap=True
            )

    def _status(self) -> str:
        share = f"{self.done / self.total:.0%} of {self.total:,} steps"
        if len(self.recent) < 2 or self.recent[-1][0] == self.recent[0][0]:
            return f"{share}, starting"
        (then, done_then), (now, done_now) = self.recent[0], self.recent[-1]
        rate = (done_now - done_then) / (now - then)
        left = timedelta(seconds=round((self.total - self.done) / rate))
        return f"{share}, {rate:,.0f} steps/s, {left} left"

    def _mean(self, explore: str, mode: str) -> str:
        seeds = self.latest[explore].get(mode)
        return f"{fmean(seeds.values()):.3f}" if seeds else ""

    def _view(self) -> Group:
        modes = list(dict.fromkeys(mode for by_mode in self.latest.values() for mode in by_mode))
        returns = Table("return", *modes, box=None)
        for explore in self.latest:
            returns.add_row(explore, *(self._mean(explore, mode) for mode in modes))
        bar = Table.grid(padding=(0, 1))
        bar.add_row(ProgressBar(self.total, self.done, width=20), self._status())
        return Group(bar, returns)
