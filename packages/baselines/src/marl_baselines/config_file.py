"""Experiments as TOML: the files that users write, and a run folder's `config.toml`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
import tomllib

from marl_baselines.config.values import decoded, encoded
from marl_baselines.errors import UserError
from marl_baselines.experiment import ENV_OPTION, Experiment
from marl_baselines.migrations import migrated

FORMAT = 4  # of run folders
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


def read_experiment(path: Path, algorithm: str = "maddpg") -> Experiment:
    """Read the file of a new job. `algorithm` stands if the file names none."""
    return _without_derived(_experiment_in(read_toml(path), path, algorithm))


def recorded_experiment(table: Mapping[str, Any], path: Path) -> Experiment:
    """Read a run folder's own file. Its options hold even if its `env` or `steps` were edited."""
    found = _experiment_in(table, path)
    own = _without_derived(found)
    bases = {basis for given in own.points() for basis in own.bases(given)}
    derived = {basis: options for basis, options in found.derived.items() if basis in bases}
    return _without_derived(replace(found, derived=derived))


def _experiment_in(table: Mapping[str, Any], path: Path, algorithm: str = "maddpg") -> Experiment:
    options = _with_underscores(table, path)
    version, made_with = options.pop("format", FORMAT), options.pop("made_with", {})
    try:
        options = decoded(options)
        derived = {x: dict(y) for x, y in decoded(dict(made_with).get("derived", {})).items()}
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged: a table is not as marl writes it: {error}") from None
    algorithm, grid = options.pop("algorithm", algorithm), options.pop("grid", {})
    if not isinstance(grid, dict):
        raise UserError(f"{path}: grid must be a table of lists, got {grid!r}")
    grid = _with_underscores(grid, path)
    if isinstance(grid.get("env_options"), dict):
        grid |= {ENV_OPTION + name: values for name, values in grid.pop("env_options").items()}
    if "explore" in grid:  # it is a list anyway
        options["explore"] = grid.pop("explore")
    return migrated(Experiment(str(algorithm), options, grid, derived), version)


def _shared_by_all(experiment: Experiment) -> dict[str, Any]:
    """Return the derived options that have one value throughout."""
    pairs = [pair for options in experiment.derived.values() for pair in options.items()]
    last = dict(pairs)
    varying = {name for name, value in pairs if value != last[name]} | experiment.grid.keys()
    return {name: value for name, value in last.items() if name not in varying}


def _without_derived(experiment: Experiment) -> Experiment:
    """Drop the options that only repeat what was derived. One that was edited stays."""
    shared = _shared_by_all(experiment)
    given = {x: y for x, y in experiment.options.items() if x not in shared or y != shared[x]}
    return replace(experiment, options=given)


def experiment_text(experiment: Experiment, made_with: Mapping[str, Any]) -> str:
    options = {**experiment.options}
    options |= {x: y for x, y in _shared_by_all(experiment).items() if x not in options}
    table = {"format": FORMAT, "algorithm": experiment.algorithm}
    table |= {name: _option_data(name, value) for name, value in options.items()}
    if grid := experiment.grid:
        table["grid"] = {x: [_option_data(x, value) for value in grid[x]] for x in grid}
    return tomli_w.dumps(table | {"made_with": {**made_with, "derived": experiment.derived}})


def _option_data(name: str, value: Any) -> Any:
    if name.startswith(ENV_OPTION):
        return encoded(value, name)
    if isinstance(value, dict):  # keyword arguments, whose order means nothing
        return {key: encoded(item, f"{key} in {name}") for key, item in value.items()}
    return encoded(list(value) if isinstance(value, tuple) else value, name)


def _with_underscores(table: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Accept options as the command line spells them, too."""
    renamed: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) in renamed:
            raise UserError(f"{path} sets {name} twice")
        renamed[name] = value
    return renamed
