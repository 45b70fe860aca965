"""`marl train`: a flag for every option of an algorithm, on top of a file's options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Union

import tyro

import marl_baselines
from marl_baselines.cli.commands import check_some_succeeded
from marl_baselines.config import ALGORITHMS, config_class, config_from
from marl_baselines.errors import UserError, unknown


@dataclass(frozen=True, kw_only=True)
class Flags:
    env: str = ""
    """A Gymnasium id, `module:id`, or a PettingZoo factory as `module:parallel_env`."""
    config: Path | None = None
    """A TOML file of options, such as a run folder's `config.toml`. Flags override it."""

    def __post_init__(self) -> None:
        """Options are checked once the file's have joined them."""


def train_command(words: Sequence[str]) -> Callable[..., None]:
    """Return the command for these words, which tell a flag that was typed from a default."""
    if (
        len(words) > 1
        and words[0] == "train"
        and words[1][:1] != "-"
        and words[1] not in ALGORITHMS
    ):
        raise unknown("algorithm", words[1], ALGORITHMS)
    flags = {word[2:].partition("=")[0].replace("-", "_") for word in words if word[:2] == "--"}
    typed = {flag.removeprefix("no_") for flag in flags} - {"config"}

    def train(algorithm: Any) -> None:
        """Train strategies and seeds side by side, in a new run folder."""
        options = {name: getattr(algorithm, name) for name in typed}
        if algorithm.config is not None:
            from marl_baselines.config_file import read_experiment

            filed = read_experiment(algorithm.config, algorithm.algorithm)
            if filed.grid:
                raise UserError(f"{algorithm.config} has a grid; run it with `marl sweep`")
            if filed.algorithm != algorithm.algorithm:
                raise UserError(f"{algorithm.config} is for the algorithm {filed.algorithm!r}")
            if isinstance(env_options := filed.options.get("env_options"), dict):
                options["env_options"] = env_options | algorithm.env_options
            options = {**filed.options, **options}
        check_some_succeeded(marl_baselines.train(config_from(algorithm.algorithm, options)))

    choices = [_subcommand(name, list(words[:2]) == ["train", name]) for name in ALGORITHMS]
    train.__annotations__["algorithm"] = Union[tuple(choices)]  # noqa: UP007
    return train


def _subcommand(name: str, chosen: bool) -> Any:
    """Only the algorithm that is asked for gets its flags, as reading them all is slow."""
    bases = (Flags, config_class(name)) if chosen else ()
    flags = make_dataclass(
        name.title().replace("-", ""), [], bases=bases, frozen=True, kw_only=True
    )
    description = bases[-1].__doc__ if bases else ALGORITHMS[name][1]
    return Annotated[flags, tyro.conf.subcommand(name, description=description)]
