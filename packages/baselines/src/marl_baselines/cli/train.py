"""`marl train`: a flag for every option of an algorithm, on top of a file's options."""

import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Union

import tyro

from marl_baselines.cli.commands import check_some_succeeded
from marl_baselines.config import ALGORITHMS, Config, check_no_synonym, config_class
from marl_baselines.config.base import EnvSwitch, EpsilonConfig
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment

ELSEWHERE = object()  # stands for an option that another group has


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
    flags = {word[2:].partition("=")[0].replace("-", "_") for word in words if word[:2] == "--"}
    typed = {flag.removeprefix("no_") for flag in flags} - {"config"}
    kinds: dict[str, type[Config] | None] = dict.fromkeys(ALGORITHMS)
    if len(words) > 1 and words[0] == "train" and words[1][:1] != "-":
        kinds[words[1]] = kind = config_class(words[1], _strategies(words))
        known = [option.name for option in fields(kind)]
        for flag in typed:
            check_no_synonym(flag, known)

    def train(algorithm: Any) -> None:
        """Train strategies and seeds side by side, in a new run folder."""
        given = {
            x: value
            for group in vars(algorithm).values()
            for x, value in vars(group).items()
            if value is not ELSEWHERE
        }
        name, file = words[1], given["config"]
        options, derived = {flag: given[flag] for flag in typed}, {}
        if file is not None:
            from marl_baselines.config_file import read_experiment

            filed = read_experiment(file, name)
            if filed.grid:
                raise UserError(f"{file} has a grid; run it with `marl sweep`")
            if config_class(filed.algorithm) is not config_class(name):
                raise UserError(f"{file} is for the algorithm {filed.algorithm!r}")
            if isinstance(env_options := filed.options.get("env_options"), dict):
                options["env_options"] = env_options | given["env_options"]
            options, derived = {**filed.options, **options}, dict(filed.derived)
        from marl_baselines.training.launch import train_experiment

        experiment = Experiment(config_class(name).algorithm, options, derived=derived)
        check_some_succeeded(train_experiment(experiment))

    choices = [_subcommand(name, kind) for name, kind in kinds.items()]
    train.__annotations__["algorithm"] = Union[tuple(choices)]  # noqa: UP007
    return train


def _strategies(words: Sequence[str]) -> Any:
    """Read `explore` ahead of the other flags, since strategies bring flags of their own."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--explore", nargs="*")
    parser.add_argument("--config", nargs="?", type=Path)
    given, _ = parser.parse_known_args(words)
    if given.explore or not given.config:
        return " ".join(given.explore or ())
    from marl_baselines.config_file import read_experiment

    return read_experiment(given.config, words[1]).options.get("explore")


def _subcommand(name: str, kind: type[Config] | None) -> Any:
    """Only the algorithm that is asked for gets its flags, as reading them all is slow."""
    flags = make_dataclass(re.sub(r"\W", "", name.title()), list(_groups(kind)) if kind else [])
    description = kind.__doc__ if kind else ALGORITHMS[name][1]
    return Annotated[flags, tyro.conf.subcommand(name, description=description)]


def _is_of_a_strategy(base: type) -> bool:
    return is_dataclass(base) and not issubclass(base, Config)


def _groups(kind: type[Config]) -> Iterator[tuple[str, type]]:
    """Yield a class for each box of `--help`. It inherits all options, and hides the others'."""
    job = {option.name for option in fields(Config) + fields(Flags)}
    every = job | {option.name for option in fields(kind)}
    strategies = [x for x in kind.__mro__ if x is EpsilonConfig or _is_of_a_strategy(x)]
    exploration = {option.name for x in strategies for option in fields(x)} - job
    learning = every - job - exploration
    for title, own in {"job": job, "exploration": exploration, "learning": learning}.items():
        hidden: list[Any] = [
            (x, Annotated[Any, tyro.conf.Suppress], field(default=ELSEWHERE)) for x in every - own
        ]
        # tyro would want a word after the flag, and not `--share` or `--no-share`.
        switch = Annotated[bool, tyro.conf.arg(help_behavior_hint="(default: by the env)")]
        hidden += [
            (x.name, switch, False) for x in fields(kind) if x.name in own and x.type == EnvSwitch
        ]
        about = {"__doc__": " "}
        yield (
            title,
            make_dataclass(
                title, hidden, bases=(Flags, kind), namespace=about, frozen=True, kw_only=True
            ),
        )
