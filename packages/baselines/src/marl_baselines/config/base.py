"""The options that all algorithms take, and how any option is checked."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from annotated_types import Ge, Gt, Le, MinLen

from marl_baselines.config.presets import chosen_preset, preset_options, tuned_options
from marl_baselines.config.schedule import options_at, stages_of
from marl_baselines.config.values import without_numpy
from marl_baselines.errors import UserError
from marl_baselines.plugins import GIVEN, factory_name

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

Count = Annotated[int, Ge(1), Le(10**12)]
Steps = Annotated[int, Ge(0), Le(10**12)]
Fraction = Annotated[float, Ge(0), Le(1)]
Rate = Annotated[float, Gt(0), Le(1)]
Positive = Annotated[float, Gt(0)]
Weight = Annotated[float, Ge(0)]
Envs = Annotated[int, Ge(1), Le(100_000)]
Episodes = Annotated[int, Ge(1), Le(10_000_000)]
Names = Annotated[tuple[str, ...], MinLen(1)]
# Such an option sets no shape and no schedule, so runs that differ in it can share a stack.
PerRun: TypeAlias = Annotated[T, "per run"]
# The step at which a schedule ends. Unless it is set, it follows from `steps`.
ScheduleEnd: TypeAlias = Annotated[Count | None, "per run", "schedule"]
# Unless it is set, it follows from the environment.
FromEnv: TypeAlias = Annotated[T, "from env"]
EnvSwitch: TypeAlias = Annotated[bool | None, "from env"]
EVERY_KIND: tuple[str, ...] = ("discrete", "multi-discrete", "continuous", "mixed")  # of action


@dataclass(frozen=True)
class OnlyWith:
    """Marks an option that means nothing unless a switch is on."""

    switch: str


@dataclass(frozen=True, kw_only=True)
class Config:
    """What every algorithm takes. A step is one joint action in one environment of a run."""

    algorithm: ClassVar[str]
    learner: ClassVar[str]  # as `module:Class`
    strategies: ClassVar[tuple[str, ...]] = ()  # the only ones that it can use, if not all
    why_no_others: ClassVar[str] = ", which is made for other learners"
    refused: ClassVar[tuple[tuple[str, str], ...]] = ()  # strategies that it cannot use, and why
    takes_layers: ClassVar[bool] = False  # one strategy on top of another
    takes_actions: ClassVar[tuple[str, ...]] = ("discrete",)  # some of `EVERY_KIND`
    takes_turns: ClassVar[bool] = False
    takes_crowds: ClassVar[bool] = False  # even those whose agents come and go
    cooperative: ClassVar[bool] = False  # each agent is trained to raise the others' returns
    tabular: ClassVar[bool] = False  # no networks, so no GPU, and one policy file for a whole stack

    env: str
    """A Gymnasium id, `module:id`, or a PettingZoo factory as `module:parallel_env`."""
    env_options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of the environment."""
    training_options: dict[str, Any] = field(default_factory=dict)
    """Options of the environment that hold in training alone."""
    schedule: dict[str, Any] = field(default_factory=dict)
    """Options of the environment that change in training, as in a curriculum. Each has its values
    by the steps from which they hold: `level={0:1,500_000:3}`."""
    preset: FromEnv[str] = "auto"
    """Settings that are tuned for a family of environments, and replace these defaults. `auto`
    takes that of `env`, if it has one, and `none` none. `marl list` names them."""
    explore: Names = ("epsilon",)
    """Strategies to train, each on every seed. `marl list` names them; your own is
    `module:Class`, and `central-epsilon+thompson` puts one on top of another."""
    seeds: Annotated[int, Ge(1), Le(100_000)] = 1
    """How many seeds to train."""
    first_seed: Steps = 0
    """The seeds count up from this one."""
    steps: Count = 1_000_000
    """Steps per run, rounded up to a multiple of `envs`."""
    out: Path | None = None
    """The run folder to create. By default, a new one under `runs/`."""
    envs: Envs = 100
    """Environments that each run steps side by side."""
    eval_interval: Count = 50_000
    """Steps between evaluations."""
    eval_episodes: Envs = 50
    """Episodes per run and mode in an evaluation. Where environments are stepped one by one, the
    default is lowered until evaluations take a tenth of the job."""
    final_episodes: Episodes = 1_000
    """The same for the last evaluation."""
    eval_length: Annotated[int, Ge(1), Le(100_000)] | None = None
    """Steps after which an evaluation cuts an episode short. Worlds that never end need this."""
    checkpoint_seconds: Weight = 120.0
    """Time between checkpoints. It stretches if writing them would take over 4% of the time."""
    keep_state: bool = True
    """Keep a finished run's replay and optimisers, which extending it needs."""
    tensorboard: bool = False
    """Also log to the `tensorboard` folder of the run folder."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes the GPUs if there are any."""
    threads: Annotated[int, Ge(1), Le(4_096)] | None = None
    """Cores to use. By default, all."""

    def __new__(cls, *_: Any, **given: Any) -> Self:
        config = super().__new__(cls)
        vars(config)["_given"] = tuple(given)  # `__init__` cannot tell them from defaults
        return config

    @property
    def given(self) -> tuple[str, ...]:
        """The options that were set, and that a preset therefore leaves alone."""
        return tuple(vars(self)["_given"])

    def __post_init__(self) -> None:
        values = vars(self)
        if callable(self.env):
            values["env"], given = factory_name(self.env)
            values["env_options"] = given | self.env_options
            values["_given"] = (*dict.fromkeys([*self.given, "env_options"]),)
        for option in fields(self):
            values[option.name] = _checked(option.name, option.type, values[option.name])
        values["schedule"] = {name: stages_of(name, x) for name, x in self.schedule.items()}
        values["preset"] = chosen_preset(self.preset, self.env)
        tuned = preset_options(self.preset, self.algorithm)
        values |= {name: value for name, value in tuned.items() if name not in self.given}
        if len(set(self.explore)) < len(self.explore):
            raise UserError(f"explore names a strategy twice: {' '.join(self.explore)}")
        for name in self.explore:
            if reason := dict(self.refused).get(name.rpartition("+")[2]):
                raise UserError(f"{self.algorithm} cannot explore by {name!r}: {reason}")
            parts = name.split("+") if self.takes_layers else [name]
            if self.strategies and not set(parts) <= set(self.strategies):
                raise UserError(
                    f"{self.algorithm} cannot explore by {name!r}{self.why_no_others}; "
                    f"choose {' or '.join(self.strategies)}"
                )

    def options(self) -> dict[str, Any]:
        """Return every option, with lists for tuples, as a file would give them."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        return {name: list(x) if isinstance(x, tuple) else x for name, x in values.items()}

    @classmethod
    def _marked(cls, mark: str) -> list[str]:
        return [x.name for x in fields(cls) if mark in getattr(x.type, "__metadata__", ())]

    @classmethod
    def per_run(cls) -> list[str]:
        return cls._marked("per run")

    @classmethod
    def schedules(cls) -> list[str]:
        return cls._marked("schedule")

    @classmethod
    def env_followers(cls) -> list[str]:
        """Return the options that follow from the environment or its preset, unless set."""
        followers = cls._marked("from env") + tuned_options(cls.algorithm)
        return list(dict.fromkeys([*followers, "eval_episodes", "final_episodes"]))

    @classmethod
    def switches(cls) -> dict[str, str]:
        """Return the options that need a switch, each with its switch."""
        marked = [(x.name, m) for x in fields(cls) for m in getattr(x.type, "__metadata__", ())]
        return {name: mark.switch for name, mark in marked if isinstance(mark, OnlyWith)}

    @classmethod
    def strategy_configs(cls, explore: Sequence[str]) -> list[type]:
        """Return the classes that hold the options of these strategies."""
        return []

    def classes(self) -> dict[str, Any]:
        """Return the classes that it names and that were handed over in Python, by name."""
        names = [self.algorithm, getattr(self, "network", ""), *"+".join(self.explore).split("+")]
        return {name: GIVEN[name] for name in names if name in GIVEN}

    def training_options_at(self, step: int) -> dict[str, Any]:
        """Return the options that the training environments have besides `env_options`."""
        return self.training_options | options_at(self.schedule, step)

    def scheduled(self) -> Self:
        """Return this config with its schedules in steps, and no longer in fractions of `steps`."""
        return self

    def fitted(self, one_team: bool) -> Self:
        """Return this config for agents that are known to be one team, or are not."""
        return self

    @property
    def is_tuned(self) -> bool:
        """Whether its preset has anything to say of this algorithm."""
        return bool(preset_options(self.preset, self.algorithm))

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu" or self.tabular

    @property
    def last_step(self) -> int:
        return -(-self.steps // self.envs) * self.envs

    def evaluation_steps(self) -> Iterator[int]:
        """Yield 0, the first step at or after each multiple of `eval_interval`, and the last."""
        for step in range(0, self.last_step, max(self.eval_interval, self.envs)):
            if (rounded := -(-step // self.envs) * self.envs) < self.last_step:
                yield rounded
        yield self.last_step


@dataclass(frozen=True, kw_only=True)
class EpsilonConfig(Config):
    epsilon_start: PerRun[Fraction] = 1.0
    """The probability of a random action at step 0, for `epsilon` and `central-epsilon`."""
    epsilon_end: PerRun[Fraction | None] = None
    """Epsilon from `epsilon_steps` on. It falls linearly; None keeps it as it started."""
    epsilon_steps: ScheduleEnd = None
    """The step at which epsilon stops falling. By default, half of `steps`."""

    @property
    def epsilon_last(self) -> float:
        return self.epsilon_start if self.epsilon_end is None else self.epsilon_end

    @property
    def epsilon_last_step(self) -> int:
        return self.epsilon_steps or max(1, self.steps // 2)

    def scheduled(self) -> Self:
        return replace(super().scheduled(), epsilon_steps=self.epsilon_last_step)


def adopt_config(owner: type) -> None:
    """Make the `Config` in the body of an algorithm or a strategy a dataclass, if it is none."""
    if (kind := vars(owner).get("Config")) is None:
        return
    # Under `from __future__ import annotations`, a field's type would be text.
    kind.__annotations__ = inspect.get_annotations(kind, eval_str=True)
    if "__dataclass_fields__" not in vars(kind):
        dataclass(frozen=True, kw_only=True)(kind)
    for option in fields(kind):
        option.type = kind.__annotations__.get(option.name, option.type)
    inherited = {x.name for base in kind.__bases__ if is_dataclass(base) for x in fields(base)}
    for name in inherited & vars(kind).keys() - kind.__annotations__.keys():
        raise UserError(
            f"{kind.__qualname__} must give {name} a type, or its default stays as it is"
        )
    for name in {x.name for x in fields(kind)} & {*dir(Config), "algorithm", "module", "grid"}:
        if name not in inherited:
            raise UserError(f"{kind.__qualname__} cannot have an option named {name}; rename it")


def extended(kind: type[T], *strategies: type, name: str = "") -> type[T]:
    """Return a subclass of a config, which also has the options of these strategies' configs."""
    names = {option.name for option in fields(kind)}  # type: ignore[arg-type]
    for strategy in strategies:
        for taken in names & inspect.get_annotations(strategy).keys():
            raise UserError(f"{strategy.__qualname__} has {taken}, which is an option already")
        names |= {option.name for option in fields(strategy)}
    namespace = {"__qualname__": name or kind.__qualname__, "__doc__": kind.__doc__}
    subclass = type(kind.__name__, (kind, *strategies), namespace)
    return dataclass(frozen=True, kw_only=True)(subclass)


def _checked(name: str, annotation: Any, value: object) -> Any:
    from pydantic import ValidationError  # slow to import, and `--help` does without it

    value = without_numpy(value)
    if isinstance(value, bool) and annotation not in (bool, EnvSwitch):
        raise UserError(f"{name} is no switch, got {value!r}")
    if name == "explore" and isinstance(value, str):
        value = value.replace(",", " ").split()
    try:
        return _validator(annotation).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Input ")
        raise UserError(f"{name} {reason[0].lower()}{reason[1:]}, got {value!r}") from None


@cache
def _validator(annotation: Any) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))
