"""Experiments as TOML: the files that users write, and a run folder's `config.toml`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
import tomllib

from marl_baselines.errors import UserError
from marl_baselines.experiment import ENV_OPTION, Experiment

FORMAT = 2  # of run folders
# Options that format 1 did not record, with the values that its runs had in effect.
_IMPLIED = {"lookahead": 1, "anneal": 1.0}
IMPLIED_BY_FORMAT_1 = {"maddpg": _IMPLIED, "bicnet": _IMPLIED}
LARGEST_FILE = 2**25


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise UserError(f"{path} is larger than a config may be, {LARGEST_FILE:,} bytes")
        table = tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not Unicode text ({error}); save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    if not isinstance(version := table.get("format", FORMAT), int) or version > FORMAT:
        raise UserError(
            f"{path} has format {version!r}, and this release reads up to format {FORMAT}; "
            "upgrade marl-baselines"
        )
    return table


def experiment_in(table: Mapping[str, Any], path: Path, algorithm: str = "maddpg") -> Experiment:
    """`algorithm` stands if the table names none."""
    options = _with_underscores(table, path)
    for record in ("format", "made_with"):
        options.pop(record, None)
    algorithm, grid = options.pop("algorithm", algorithm), options.pop("grid", {})
    if table.get("format") == 1:
        options = IMPLIED_BY_FORMAT_1.get(str(algorithm), {}) | options
    if not isinstance(grid, dict):
        raise UserError(f"{path}: grid must be a table of lists, got {grid!r}")
    grid = _with_underscores(grid, path)
    if isinstance(grid.get("env_options"), dict):
        grid |= {ENV_OPTION + name: values for name, values in grid.pop("env_options").items()}
    if "explore" in grid:  # it is a list anyway
        options["explore"] = grid.pop("explore")
    return Experiment(str(algorithm), options, grid)


def read_experiment(path: Path, algorithm: str = "maddpg") -> Experiment:
    return experiment_in(read_toml(path), path, algorithm)


def experiment_text(experiment: Experiment, made_with: Mapping[str, Any]) -> str:
    table = {"format": FORMAT, "algorithm": experiment.algorithm, **experiment.options}
    if experiment.grid:
        table["grid"] = experiment.grid
    try:
        return tomli_w.dumps(table | {"made_with": made_with})
    except TypeError as error:
        raise UserError(
            "env_options must be numbers, text, booleans or lists of them, so that config.toml "
            f"can hold them, got {experiment.config.env_options}: {error}"
        ) from None


def _with_underscores(table: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Accept options as the command line spells them, too."""
    renamed: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) in renamed:
            raise UserError(f"{path} sets {name} twice")
        renamed[name] = value
    return renamed
