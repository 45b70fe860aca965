"""An experiment: options, and a grid of values for some of them. Plain training has no grid."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from marl_baselines.config import Config, config_from
from marl_baselines.errors import UserError

MOST_RUNS = 100_000
ENV_OPTION = "env_options."  # starts the name of a grid's axis over an environment's option
# These say how the whole experiment runs or what it repeats, so a grid cannot vary them.
FIXED = ("explore", "seeds", "first_seed", "out", "device", "threads", "keep_state", "tensorboard")


@dataclass(frozen=True)
class Run:
    """One strategy on one seed, at one point of the grid."""

    config: Config
    explore: str
    seed: int
    variant: str = ""  # the point, such as "gamma=0.9 hidden=[64,64]"

    @property
    def name(self) -> str:
        """A name that is safe in a path."""
        return f"{self.explore.replace(':', '.')}-seed{self.seed}{_suffix(self.variant)}"

    @property
    def key(self) -> tuple[str, str, int]:
        return self.variant, self.explore, self.seed


@dataclass(frozen=True)
class Experiment:
    algorithm: str
    options: Mapping[str, Any]
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> "Experiment":
        return cls(config.algorithm, asdict(config))

    @cached_property
    def variants(self) -> dict[str, Config]:
        """Return the config at each point of the grid, by its label."""
        for name, values in self.grid.items():
            if name in FIXED:
                raise UserError(f"the grid cannot vary {name}; set it above the grid")
            if not isinstance(values, list | tuple) or not values:
                raise UserError(f"the grid needs a list of values for {name}, got {values!r}")
        self._check_size(math.prod(map(len, self.grid.values())))
        found = {}
        for values in product(*self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            config = self._config_at(point)
            given = vars(config) | {ENV_OPTION + key: x for key, x in config.env_options.items()}
            label = described({name: given[name] for name in sorted(point)})
            if label in found:
                raise UserError(f"the grid holds {label} twice")
            found[label] = config
        self._check_size(len(found) * config.seeds * len(config.explore))
        return found

    def check_all_count(self) -> None:
        """Refuse an option that is set in vain at every point of the grid."""
        configs, kind = self.variants.values(), type(self.config)
        for name, switch in kind.switches().items():
            values = {getattr(config, name) for config in configs} - {getattr(kind, name)}
            if values and not any(getattr(config, switch) for config in configs):
                raise UserError(f"{name}={min(values)} does nothing unless {switch} is on")

    def point(self, variant: str) -> dict[str, str]:
        """Return the text of each value in a label."""
        names = sorted(self.grid)
        pattern = " ".join(f"{re.escape(name)}=(.*)" for name in names)
        if not (found := re.fullmatch(pattern, variant, re.DOTALL)):
            raise UserError(f"the metrics name the point {variant!r}, but the grid varies {names}")
        return dict(zip(names, found.groups(), strict=True))

    def _config_at(self, point: Mapping[str, Any]) -> Config:
        own = {name: value for name, value in point.items() if not name.startswith(ENV_OPTION)}
        config = config_from(self.algorithm, {**self.options, **own})
        theirs = {name.removeprefix(ENV_OPTION): point[name] for name in point.keys() - own}
        return replace(config, env_options=config.env_options | dict(sorted(theirs.items())))

    @staticmethod
    def _check_size(runs: int) -> None:
        if runs > MOST_RUNS:
            raise UserError(f"this asks for at least {runs:,} runs; the limit is {MOST_RUNS:,}")

    @property
    def config(self) -> Config:
        """One of the configs, for the options that they all share."""
        return next(iter(self.variants.values()))

    @cached_property
    def runs(self) -> list[Run]:
        seeds = range(self.config.first_seed, self.config.first_seed + self.config.seeds)
        points = product(self.config.explore, self.variants.items(), seeds)
        return [Run(config, explore, seed, label) for explore, (label, config), seed in points]

    def completed(self) -> "Experiment":
        """Spell out every default, and fix the schedules, so that neither can change later."""
        config = self.config if "steps" in self.grid else self.config.scheduled()
        options = asdict(config) | {"out": None}
        options["env_options"] = {
            name: value
            for name, value in self.config.env_options.items()
            if ENV_OPTION + name not in self.grid
        }
        kept = {name: x for name, x in options.items() if x is not None and name not in self.grid}
        return replace(self, options=kept)


@cache
def _suffix(variant: str) -> str:
    return f"-{hashlib.sha256(variant.encode()).hexdigest()[:10]}" if variant else ""


def described(options: Mapping[str, Any]) -> str:
    """Write options as `name=value` words."""

    def text(value: Any) -> str:
        return (
            value
            if isinstance(value, str)
            else json.dumps(value, separators=(",", ":"), default=str)
        )

    return " ".join(f"{name}={text(value)}" for name, value in options.items())
