"""The layout of a run folder, and how one is started."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w

from marl_baselines.config import Config, Run
from marl_baselines.errors import UserError
from marl_baselines.runs.metrics import Row, read_metrics

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def curves_file(self) -> Path:
        return self.path / "curves.png"

    @property
    def policies(self) -> Path:
        return self.path / "policies"

    def policy_file(self, run: Run) -> Path:
        return self.policies / f"{run.name}.safetensors"

    def metrics(self) -> list[Row]:
        return read_metrics(self.metrics_file)


def create_folder(config: Config, made_with: Mapping[str, Any]) -> RunFolder:
    """Claim `config.out` for a new job, and record all its options there."""
    text = _config_text(config, made_with)
    folder = RunFolder(config.out or _unused_path(config))
    ours = (folder.config_file, folder.metrics_file, folder.curves_file, folder.policies)
    try:
        for path in ours:
            if path.exists():
                raise UserError(f"{folder.path} already holds {path.name}; choose another `out`")
        folder.policies.mkdir(parents=True)  # fails for the second of two jobs that race
        folder.config_file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot create the run folder {folder.path}: {error}") from None
    return folder


def _config_text(config: Config, made_with: Mapping[str, Any]) -> str:
    options = asdict(config) | {"out": None, "epsilon_steps": config.epsilon_last_step}
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return tomli_w.dumps(
            {"format": FORMAT, "algorithm": config.algorithm, **given, "made_with": made_with}
        )
    except TypeError as error:
        raise UserError(
            f"env_options must be numbers, text, booleans or lists of them, so that config.toml "
            f"can hold them, got {config.env_options}: {error}"
        ) from None


def _unused_path(config: Config) -> Path:
    stem = f"{config.algorithm}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{copy}" if copy > 1 else stem) for copy in count(1))
    return next(path for path in paths if not path.exists())
