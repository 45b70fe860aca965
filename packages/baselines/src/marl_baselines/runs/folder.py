"""The layout of a run folder, and who may write to it."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from marl_baselines.config_file import experiment_text, read_toml, recorded_experiment
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment, Run
from marl_baselines.migrations.defaults import implied_env_records
from marl_baselines.migrations.names import (
    former_name,
    renamed_metrics,
    renamed_rows,
    renamed_stacks,
)
from marl_baselines.runs.files import replacing
from marl_baselines.runs.metrics import read_metrics, write_metrics
from marl_baselines.runs.tensor_file import read_notes

StrPath = str | os.PathLike[str]

TENSORS = ".safetensors"


class RunFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.csv"
        self.curves_file = self.path / "curves.png"
        self.policies = self.path / "policies"
        self.checkpoints = self.path / "resume"
        self.boards = self.path / "tensorboard"
        self.stop_file = self.path / ".stop"  # while it exists, stacks save and return

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"RunFolder({str(self.path)!r})"

    @classmethod
    def unused(cls, algorithm: str) -> "RunFolder":
        stem = f"{algorithm.rpartition(':')[2]}-{time.strftime('%Y%m%d-%H%M%S')}"
        paths = (Path("runs", f"{stem}-{copy}" if copy > 1 else stem) for copy in count(1))
        return cls(next(path for path in paths if not path.exists()))

    def policy_file(self, run: Run) -> Path:
        return _stored(self.policies, run)

    def saved_policies(self, runs: Sequence[Run]) -> list[tuple[Path, int | None]]:
        """Return each run's file. Tables share that of their stack's first run, a row each."""
        if not runs[0].config.tabular:
            return [(self.policy_file(run), None) for run in runs]
        stacks = [record["runs"] for record in self.made_with()["stacks"]]
        places = {name: (names[0], row) for names in stacks for row, name in enumerate(names)}
        if new := [run.name for run in runs if run.name not in places]:
            raise UserError(f"{self.path} has not trained {new[0]} yet; go on by `marl resume`")
        found = [places[run.name] for run in runs]
        files = {first: self.policies / f"{first}{TENSORS}" for first, _ in found}
        if not all(map(Path.exists, files.values())):  # they may have their former names
            files |= {
                x.name: self.policy_file(x) for x in self.experiment().runs if x.name in files
            }
        return [(files[first], row) for first, row in found]

    def checkpoint_file(self, first: Run) -> Path:
        """Return the checkpoint of the stack that begins with a run."""
        return _stored(self.checkpoints, first)

    def checkpoint_notes(self, first: Run) -> dict[str, Any]:
        """Return the notes in a stack's checkpoint, with today's labels in their rows."""
        notes = read_notes(self.checkpoint_file(first))
        return notes | {"rows": renamed_rows(notes["rows"], first.config)}

    def _recorded(self) -> dict[str, Any]:
        if not self.config_file.is_file():
            inside = min(self.path.glob("*/config.toml"), default=None)
            hint = f"; name those inside it, such as {inside.parent}" if inside else ""
            raise UserError(f"{self.path} is no run folder: there is no {self.config_file}{hint}")
        table = read_toml(self.config_file)
        if "format" not in table or "made_with" not in table:
            raise UserError(f"{self.path} is no run folder: {self.config_file} records no run")
        return table

    def experiment(self) -> Experiment:
        return recorded_experiment(self._recorded(), self.config_file)

    def made_with(self) -> dict[str, Any]:
        """Return the versions, the processor and the stacks that the results depend on."""
        table = self._recorded()
        match found := table["made_with"]:
            case {"versions": dict(), "stacks": list(stacks)} if all(map(_is_stack, stacks)):
                if table["format"] < 4:
                    stacks = renamed_stacks(stacks, self.experiment())
                return {**found, "stacks": stacks}
        raise UserError(f"{self.config_file} is damaged: its made_with is not as marl wrote it")

    def env_records(self) -> dict[str, dict[str, Any]]:
        """Return what is recorded of each environment, by `env_key`."""
        table = self._recorded()
        if table["format"] < 3:
            return implied_env_records(recorded_experiment(table, self.config_file))
        match table["made_with"]:
            case {"envs": dict(records)} if all(isinstance(x, dict) for x in records.values()):
                return records
            case dict(made_with) if "envs" not in made_with:
                return {}
        raise UserError(f"{self.config_file} is damaged: its made_with is not as marl wrote it")

    def metrics(self) -> pd.DataFrame:
        table = read_metrics(self.metrics_file)
        return renamed_metrics(table, self.experiment()) if self.config_file.exists() else table

    def check_unused(self) -> None:
        ours = (self.config_file, self.metrics_file, self.curves_file, self.policies)
        for path in (*ours, self.checkpoints):
            if path.exists():
                raise UserError(
                    f"{self.path} already holds {path.name}; choose another --out, or go on "
                    "with a run there by `marl resume`"
                )

    def record(self, experiment: Experiment, made_with: Mapping[str, Any]) -> None:
        """Write `config.toml`, and add what the folder lacks."""
        with replacing(self.config_file) as draft:
            draft.write_text(experiment_text(experiment, made_with), encoding="utf-8")
        if not self.metrics_file.exists():
            write_metrics(self.metrics_file, [])
        for folder in (self.policies, self.checkpoints):
            folder.mkdir(exist_ok=True)
            for draft in folder.glob(".*"):  # left by a process that was killed
                draft.unlink()

    def rename_files(self, runs: Sequence[Run]) -> None:
        """Give today's names to the files of older formats. Readers find them under either."""
        kinds = (self.policies, TENSORS), (self.checkpoints, TENSORS), (self.boards, "")
        for run, (folder, suffix) in product(runs, kinds):
            if (old := _stored(folder, run, suffix)).name != (name := f"{run.name}{suffix}"):
                try:
                    old.rename(folder / name)
                except OSError as error:
                    raise UserError(f"cannot rename {old} to {name}: {error.strerror}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system lifts the lock when this one ends in any way."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UserError(
                f"another process is training in {self.path}; wait, or stop it"
            ) from None
        except OSError as error:
            raise UserError(f"cannot write to the run folder {self.path}: {error}") from None
        try:
            self.stop_file.unlink(missing_ok=True)
            yield
        finally:
            self.stop_file.unlink(missing_ok=True)
            lock.release()


def _stored(folder: Path, run: Run, suffix: str = TENSORS) -> Path:
    """Return a run's file, which has its former name until training goes on in an older folder."""
    path, former = (folder / f"{name}{suffix}" for name in (run.name, former_name(run)))
    return former if former != path and former.exists() and not path.exists() else path


def _is_stack(record: Any) -> bool:
    match record:
        case {"runs": [str(), *_], "device": str(), "compiled": bool(), "threads": int()}:
            return record.get("precision") in ("float32", "bfloat16")
    return False
