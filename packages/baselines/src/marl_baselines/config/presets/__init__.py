"""Presets: the settings that are tuned for a family of environments, a TOML file for each.

In a file, `envs` lists regular expressions for the whole of `--env`. Each table holds options for
the algorithms that its name lists.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import tomllib

from marl_baselines.errors import unknown


@cache
def presets() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text("utf-8")) for file in files}


@cache
def chosen_preset(asked: str, env: str) -> str:
    """Return the name of a preset or `none`. `auto` stands for that of the environment."""
    if asked == "auto":
        fitting = (x for x, file in presets().items() if re.fullmatch("|".join(file["envs"]), env))
        return next(fitting, "none")
    if asked != "none" and asked not in presets():
        raise unknown("preset", asked, ["auto", "none", *presets()])
    return asked


def preset_options(name: str, algorithm: str) -> dict[str, Any]:
    tables = [x for names, x in presets().get(name, {}).items() if algorithm in names.split()]
    return {option: value for table in tables for option, value in table.items()}


def tuned_options(algorithm: str) -> list[str]:
    """Return the options of an algorithm that any preset sets."""
    return sorted({option for name in presets() for option in preset_options(name, algorithm)})
