"""An experiment: options, and a grid of values for some of them. Plain training has no grid."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from marl_baselines.config import Config, config_class, config_from
from marl_baselines.config.values import described
from marl_baselines.errors import UserError

MOST_RUNS = 100_000
LONGEST_KEY = 200
ENV_OPTION = "env_options."  # starts the name of a grid's axis over an environment's option
# These say how the whole experiment runs or what it repeats, so a grid cannot vary them.
FIXED = ("explore", "seeds", "first_seed", "out", "device", "threads", "keep_state", "tensorboard")
AUTOMATIC = ("preset", "reward", "critic_input")  # these follow from others if they are `auto`

Options = Mapping[str, Any]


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
    """`derived` holds the options that nobody set, under what they followed from.

    A preset follows from the environment, and a schedule from the steps. Points with the same
    environment or steps keep those values, and other points derive their own.
    """

    algorithm: str
    options: Options
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    derived: Mapping[str, Options] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> "Experiment":
        name = getattr(config, "algorithm", "")
        if not name or type(config) not in (config_class(name), config_class(name, config.explore)):
            raise UserError(
                f"{type(config).__name__} is not the Config of an algorithm, and a run folder "
                "could not record it; use make_config, or subclass the algorithm"
            )
        return cls(config.algorithm, {name: getattr(config, name) for name in config.given})

    def points(self) -> Iterator[dict[str, Any]]:
        """Yield the options that are given at each point of the grid, unchecked."""
        for name, values in self.grid.items():
            if name in FIXED:
                raise UserError(f"the grid cannot vary {name}; set it above the grid")
            if not isinstance(values, list | tuple) or not values:
                raise UserError(f"the grid needs a list of values for {name}, got {values!r}")
        self._check_size(math.prod(map(len, self.grid.values())))
        theirs = sorted(name for name in self.grid if name.startswith(ENV_OPTION))
        for values in product(*self.grid.values()):
            given = {**self.options, **dict(zip(self.grid, values, strict=True))}
            varied = {name.removeprefix(ENV_OPTION): given.pop(name) for name in theirs}
            if varied and isinstance(fixed := given.get("env_options", {}), dict):
                given["env_options"] = fixed | varied
            yield given

    @cached_property
    def variants(self) -> dict[str, Config]:
        """Return the config at each point of the grid, by its label."""
        found = {}
        for given in self.points():
            config = self._config_of(given)
            values = config.options() | {ENV_OPTION + x: y for x, y in config.env_options.items()}
            label = described({name: values[name] for name in sorted(self.grid)})
            if label in found:
                raise UserError(f"the grid holds {label} twice")
            found[label] = config
        self._check_size(len(found) * config.seeds * len(config.explore))
        return found

    def _config_of(self, given: Options) -> Config:
        options = dict(given)
        for basis in self.bases(given):
            for name, value in self.derived.get(basis, {}).items():
                if _is_open(options, name):
                    options[name] = value
                elif isinstance(value, dict) and isinstance(options[name], dict):
                    options[name] = value | options[name]
        return config_from(self.algorithm, options)

    def bases(self, given: Options) -> tuple[str, str]:
        """Return a point's keys in `derived`: that of its environment, and that of its steps."""
        names = [
            "preset",
            "opponent",
            *(x for x in ("reward", "teams", "snapshots") if x in self.grid),
        ]
        more = described({x: given[x] for x in names if not _is_open(given, x)})
        game = env_key(given.get("env"), given.get("env_options", {}))
        steps = given["steps"] if "steps" in given else config_class(self.algorithm).steps
        return f"{game} {more}".strip(), f"steps={steps}".removesuffix(".0")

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

    def env_at(self, variant: str) -> tuple[str, dict[str, Any]]:
        """Return a point's environment and its options, as text where the grid varies them."""
        point, options = self.point(variant), self.options.get("env_options", {})
        for whole in self.grid.get("env_options", ()):
            if described({"": whole}) == f"={point['env_options']}":
                options = whole
        varied = {x.removeprefix(ENV_OPTION): point[x] for x in point if x.startswith(ENV_OPTION)}
        return str(point.get("env", self.options.get("env"))), options | varied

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

    def completed(self, fitted: Callable[[Config], Config] = lambda config: config) -> "Experiment":
        """Spell out every option, so that none can change later.

        `fitted` settles those that depend on what the environment is like.
        """
        kind, derived = type(self.config), dict[str, Options]()
        followers = kind.env_followers(), kind.schedules()
        for given, config in zip(self.points(), self.variants.values(), strict=True):
            if not derived.keys() >= set(bases := self.bases(given)):
                values = fitted(config).scheduled().options()
                for basis, names in zip(bases, followers, strict=True):
                    unset = [x for x in names if _is_open(given, x) or x == "opponent_options"]
                    unset = [x for x in unset if x != "opponent_options" or x not in self.grid]
                    derived[basis] = {
                        x: values[x] for x in unset if values[x] not in (None, {}, [])
                    }
        options = self.config.options() | {"out": None}
        for name in (*followers[0], *followers[1]):
            if _is_open(self.options, name):
                del options[name]
        if self.options.get("opponent_options") is not None:
            options["opponent_options"] = self.options["opponent_options"]
        options["env_options"] = {
            name: value
            for name, value in self.config.env_options.items()
            if ENV_OPTION + name not in self.grid
        }
        order = [option.name for option in fields(kind) if option.name not in self.grid]
        kept = {name: options[name] for name in order if options.get(name) is not None}
        return replace(self, options=kept, derived={x: y for x, y in derived.items() if y})

    def ending_at(self, steps: int) -> "Experiment":
        """Change the steps of a completed experiment. No derived schedule gets longer."""
        changed = replace(self, options={**self.options, "steps": steps}).completed()
        old, new = (x.bases(x.options)[1] for x in (self, changed))
        ends = {
            x: min(end, changed.derived[new][x]) for x, end in self.derived.get(old, {}).items()
        }
        return replace(changed, derived={**changed.derived, new: ends})


def _is_open(given: Options, name: str) -> bool:
    """Say whether an option is left to follow from others."""
    if name in ("teams", "groups"):
        return not given.get(name)
    return given.get(name) is None or (name in AUTOMATIC and given[name] == "auto")


def env_key(env: Any, options: Any) -> str:
    """Name an environment with its options, in whichever order they are given."""
    words = described(dict(sorted(options.items()))) if isinstance(options, dict) else ""
    key = f"{env} {words}".strip()
    return key if len(key) <= LONGEST_KEY else f"{env} options{_suffix(key)}"


@cache
def _suffix(variant: str) -> str:
    return f"-{hashlib.sha256(variant.encode()).hexdigest()[:10]}" if variant else ""
