"""What a reproduction works with: its scale, its run folders, its pictures and its results."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar, get_args

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from rich.console import Console
from tabulate import tabulate

from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Experiment
from marl_baselines.policies.policy import load_policy
from marl_baselines.policies.watching import watch
from marl_baselines.reproductions import REPRODUCTIONS
from marl_baselines.runs.files import replacing
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.training.launch import carry_out, plain_console
from marl_baselines.training.logger import is_finished

T = TypeVar("T")
Scale = Literal["smoke", "laptop", "paper"]


class Result(TypedDict):
    name: str
    value: Any
    reference: Any
    holds: bool | None  # None for a figure that is only reported


@dataclass(kw_only=True)
class Study:
    out: Path
    scale: Scale
    tasks: Sequence[str]  # that are asked for
    preset: str
    threads: int | None
    console: Console
    results: list[Result] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # that explain the results' short names
    files: list[Path] = field(default_factory=list)

    def by_scale(self, smoke: T, laptop: T, paper: T) -> T:
        return {"smoke": smoke, "laptop": laptop, "paper": paper}[self.scale]

    def train(
        self,
        name: str,
        algorithm: str,
        grid: Mapping[str, Sequence[Any]] | None = None,
        **options: Any,
    ) -> RunFolder:
        """Carry out a sweep in the folder `name`, as far as that has not been done."""
        options = {"keep_state": False, "threads": self.threads, **options}
        self.console.print(f"{name}:")
        folder = RunFolder(self.out / name)
        carry_out(Experiment(algorithm, options, grid or {}), folder, self.console)
        return folder

    def covers(self, task: str, *folders: str) -> bool:
        """Say whether a task is asked for, or was finished before, so that no result is lost."""
        return task in self.tasks or all(is_finished(RunFolder(self.out / x)) for x in folders)

    def record(self, name: str, value: Any, reference: Any = None, holds: Any = None) -> None:
        """Add a figure, with what it is compared to and whether its pass mark holds."""
        judged = None if holds is None or self.scale == "smoke" else bool(holds)
        value = np.asarray(value).tolist() if isinstance(value, np.generic | np.ndarray) else value
        value = None if isinstance(value, float) and not math.isfinite(value) else value
        self.results.append(Result(name=name, value=value, reference=reference, holds=judged))

    def at_least(self, name: str, value: Any, mark: float) -> None:
        self.record(f"{name} (at least)", value, mark, value >= mark)

    def at_most(self, name: str, value: Any, mark: float) -> None:
        self.record(f"{name} (at most)", value, mark, value <= mark)

    def near(self, name: str, value: Any, reference: float, within: float) -> None:
        self.record(
            f"{name} (within {within:g})", value, reference, abs(value - reference) <= within
        )

    @contextmanager
    def file(self, name: str, listed: bool = True) -> Iterator[Path]:
        self.out.mkdir(parents=True, exist_ok=True)
        with replacing(self.out / name) as draft:
            yield draft
        self.files += [self.out / name] * listed

    def write(self, name: str, text: str) -> None:
        with self.file(name) as draft:
            draft.write_text(text + "\n", encoding="utf-8")

    def animate(self, name: str, folder: RunFolder, **how: int) -> None:
        """Film a folder's first run."""
        watch(load_policy(folder), video=self.out / f"{name}.gif", **{"episodes": 1, **how})
        self.files.append(self.out / f"{name}.gif")

    @staticmethod
    def band(
        panel: Any, rows: pd.DataFrame, metric: str, label: str, colour: str | None = None
    ) -> None:
        """Draw a metric's mean over seeds, and their range."""
        by_step = rows.groupby("step")[metric].agg(["mean", "min", "max"])
        (line,) = panel.plot(by_step["mean"], color=colour, label=label)
        panel.fill_between(
            by_step.index, by_step["min"], by_step["max"], color=line.get_color(), alpha=0.2, lw=0
        )

    @contextmanager
    def panels(self, name: str, title: str, count: int) -> Iterator[list[Any]]:
        """Yield so many panels of a picture, three to a row."""
        with self.picture(name, title, min(3, count), -(-count // 3)) as panels:
            for spare in panels[count:]:
                spare.remove()
            yield panels[:count]

    @contextmanager
    def picture(
        self, name: str, title: str, columns: int = 1, rows: int = 1, **sharing: Any
    ) -> Iterator[list[Any]]:
        """Yield panels to draw in. All that they label goes into one legend below them."""
        size = (max(6.4, 4.2 * columns), 3.1 * rows + 1.1)
        figure = Figure(size, dpi=110, layout="constrained")
        panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        yield panels
        labelled = (zip(*x.get_legend_handles_labels()[::-1], strict=True) for x in figure.axes)
        if lines := {label: line for pairs in labelled for label, line in pairs}:
            across = max(1, int(size[0] / (0.6 + 0.062 * max(map(len, lines)))))
            figure.legend(
                lines.values(), lines, loc="outside lower center", ncols=across, frameon=False
            )
        figure.suptitle(title + " (smoke test)" * (self.scale == "smoke"), fontsize=11)
        with self.file(f"{name}.png") as draft:
            figure.savefig(draft)


def median_of(seeds: int) -> str:
    return "one seed" if seeds == 1 else f"median of {seeds} seeds"


def reproduce(
    name: str,
    *,
    scale: Scale = "laptop",
    out: StrPath | None = None,
    tasks: Sequence[str] = (),
    preset: str | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> list[Result]:
    """Run a published experiment, or what is left of it, and write its pictures and results."""
    if name not in REPRODUCTIONS:
        raise unknown("reproduction", name, REPRODUCTIONS)
    if scale not in get_args(Scale):
        raise unknown("scale", scale, get_args(Scale))
    module = import_module(f"{__package__}.{name.replace('-', '_')}")
    all_tasks, presets = (list(getattr(module, kind, ())) for kind in ("TASKS", "PRESETS"))
    for kind, asked, known in (("task", tasks, all_tasks), ("preset", [preset], presets)):
        for word in filter(None, asked):
            if not known:
                raise UserError(f"{name} has no {kind}s to choose from")
            if word not in known:
                raise unknown(f"{kind} of {name}:", word, known)
    left_out = () if scale == "paper" else getattr(module, "PAPER_ONLY", ())
    study = Study(
        out=Path(out or Path("runs", "-".join(filter(None, (name, preset, scale))))),
        scale=scale,
        tasks=tasks or [task for task in all_tasks if task not in left_out],
        preset=preset or next(iter(presets), ""),
        threads=1 if threads is None and scale == "smoke" else threads,  # workers are slow to start
        console=plain_console(quiet),
    )
    module.run(study)
    study.write("results.json", json.dumps(study.results, indent=2))
    study.console.print("\n".join([_table(study.results), *study.keys, _verdict(study)]))
    study.console.print(f"In {study.out}: {', '.join(path.name for path in study.files)}")
    return study.results


def _verdict(study: Study) -> str:
    if study.scale == "smoke":
        return "A smoke test only proves that it runs, so no mark is judged."
    judged = [result["holds"] for result in study.results if result["holds"] is not None]
    return f"Marks that hold: {sum(judged)} of {len(judged)}."


def _table(results: Sequence[Result]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, float):
            return f"{round(value, 30):,.4g}"  # smaller numbers are as good as 0
        return "" if value is None else str(value)

    words = {True: "yes", False: "NO", None: ""}
    rows = [
        (x["name"], shown(x["value"]), shown(x["reference"]), words[x["holds"]]) for x in results
    ]
    return tabulate(rows, list(Result.__annotations__), disable_numparse=True)
