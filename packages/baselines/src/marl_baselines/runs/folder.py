"""The layout of a run folder, and who may write to it."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from marl_baselines.config_file import FORMAT, experiment_text, read_toml, recorded_experiment
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment, Run
from marl_baselines.migrations import implied_env_records
from marl_baselines.runs.files import replacing
from marl_baselines.runs.metrics import read_metrics, write_metrics

StrPath = str | os.PathLike[str]


class RunFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.csv"
        self.curves_file = self.path / "curves.png"
        self.policies = self.path / "policies"
        self.checkpoints = self.path / "resume"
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
        return self.policies / f"{run.name}.safetensors"

    def saved_policies(self, runs: Sequence[Run]) -> list[tuple[Path, int | None]]:
        """Return each run's file. Tables share that of their stack's first run, a row each."""
        if not runs[0].config.tabular:
            return [(self.policy_file(run), None) for run in runs]
        stacks = [record["runs"] for record in self.made_with()["stacks"]]
        places = {name: (names[0], row) for names in stacks for row, name in enumerate(names)}
        if new := [run.name for run in runs if run.name not in places]:
            raise UserError(f"{self.path} has not trained {new[0]} yet; go on by `marl resume`")
        found = [places[run.name] for run in runs]
        return [(self.policies / f"{first}.safetensors", row) for first, row in found]

    def checkpoint_file(self, stack: str) -> Path:
        return self.checkpoints / f"{stack}.safetensors"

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
        match found := self._recorded()["made_with"]:
            case {"versions": dict(), "stacks": list(stacks)} if all(map(_is_stack, stacks)):
                return dict(found)
        raise UserError(f"{self.config_file} is damaged: its made_with is not as marl wrote it")

    def env_records(self) -> dict[str, dict[str, Any]]:
        """Return what is recorded of each environment, by `env_key`."""
        table = self._recorded()
        if table["format"] < FORMAT:
            return implied_env_records(recorded_experiment(table, self.config_file))
        match table["made_with"]:
            case {"envs": dict(records)} if all(isinstance(x, dict) for x in records.values()):
                return records
            case dict(made_with) if "envs" not in made_with:
                return {}
        raise UserError(f"{self.config_file} is damaged: its made_with is not as marl wrote it")

    def metrics(self) -> pd.DataFrame:
        return read_metrics(self.metrics_file)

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


def _is_stack(record: Any) -> bool:
    match record:
        case {"runs": [str(), *_], "device": str(), "compiled": bool(), "threads": int()}:
            return record.get("precision") in ("float32", "bfloat16")
    return False
