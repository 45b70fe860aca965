"""Every option of a training job. Each is a flag of `marl train` and a key of `config.toml`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Le, Len, MinLen

from marl_baselines.errors import UserError, unknown

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Count = Annotated[int, Ge(1), Le(10**12)]
Steps = Annotated[int, Ge(0), Le(10**12)]
Share = Annotated[float, Ge(0), Le(1)]
Rate = Annotated[float, Gt(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Config:
    """What every algorithm takes. A step is one joint action in one environment of a run."""

    algorithm: ClassVar[str]

    env: str
    """A Gymnasium id, `module:id`, or a PettingZoo factory as `module:parallel_env`."""
    env_options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of the environment."""
    explore: Annotated[tuple[str, ...], MinLen(1)] = ("epsilon",)
    """Strategies to train, each on every seed: gumbel, epsilon, central-epsilon, thompson,
    autoregressive, or your own as `module:Class`."""
    seeds: Annotated[int, Ge(1), Le(100_000)] = 1
    """How many seeds to train."""
    first_seed: Steps = 0
    """The seeds count up from this one."""
    steps: Count = 1_000_000
    """Steps per run, rounded up to a multiple of `envs`."""
    out: Path | None = None
    """The run folder to create. By default, a new one under `runs/`."""
    envs: Annotated[int, Ge(1), Le(100_000)] = 100
    """Environments that each run steps side by side."""
    eval_interval: Count = 50_000
    """Steps between evaluations."""
    eval_episodes: Annotated[int, Ge(1), Le(100_000)] = 50
    """Episodes per run and mode in an evaluation."""
    final_episodes: Annotated[int, Ge(1), Le(10_000_000)] = 1_000
    """The same for the last evaluation."""
    eval_noise: Share = 0.05
    """Share of uniform actions in the `noisy` mode."""
    eval_masks: Annotated[int, Ge(1), Le(1_000)] = 8
    """Dropout masks that the `dropout-mean` mode averages over."""
    epsilon_start: Share = 1.0
    """Chance to explore at step 0, for `epsilon` and `central-epsilon`."""
    epsilon_end: Share = 0.01
    """That chance from `epsilon_steps` on. It falls linearly."""
    epsilon_steps: Count | None = None
    """The step at which epsilon stops falling. By default, half of `steps`."""
    dropout: Annotated[float, Ge(0), Le(0.95)] = 0.1
    """Share of an actor's hidden units that `thompson` and `autoregressive` drop."""
    scale_obs: bool = True
    """Map each observed number that has finite bounds onto -1 to 1."""
    checkpoint_seconds: Annotated[float, Ge(0)] = 120.0
    """Time between checkpoints. It stretches if writing them would take over 4% of the time."""
    keep_state: bool = True
    """Keep a finished run's replay and optimisers, which extending it needs."""
    tensorboard: bool = False
    """Also log to the `tensorboard` folder of the run folder."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes the GPUs if there are any."""
    threads: Annotated[int, Ge(1), Le(4_096)] | None = None
    """Cores to use. By default, all."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Whether to use `torch.compile`. `auto` does where the job is long enough to repay it."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The type of the matrix products in updates. `auto` takes bfloat16 where the hardware has
    instructions for it. Weights, acting and evaluation are always float32."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value = _checked(option.name, option.type, getattr(self, option.name))
            object.__setattr__(self, option.name, value)
        if len(set(self.explore)) < len(self.explore):
            raise UserError(f"explore names a strategy twice: {' '.join(self.explore)}")

    @property
    def last_step(self) -> int:
        return -(-self.steps // self.envs) * self.envs

    def evaluation_steps(self) -> Iterator[int]:
        """Yield 0, the first step at or after each multiple of `eval_interval`, and the last."""
        for step in range(0, self.last_step, max(self.eval_interval, self.envs)):
            if (rounded := -(-step // self.envs) * self.envs) < self.last_step:
                yield rounded
        yield self.last_step

    @property
    def epsilon_last_step(self) -> int:
        return self.epsilon_steps or max(1, self.steps // 2)


@dataclass(frozen=True, kw_only=True)
class MaddpgConfig(Config):
    """MADDPG (Lowe et al. 2017): an actor and a centralised critic for each agent."""

    algorithm: ClassVar[str] = "maddpg"

    hidden: Annotated[tuple[Annotated[int, Ge(1), Le(16_384)], ...], Len(1, 16)] = (64, 64)
    """Widths of the hidden ReLU layers, in actors and critics."""
    gamma: Share = 0.8
    """Discount. Larger boards and longer games may need more."""
    tau: Rate = 0.05
    """Share of the gap to its network that a target closes per update."""
    actor_lr: Rate = 1e-3
    """Adam's rate for the actors."""
    critic_lr: Rate = 3e-3
    """Adam's rate for the critics."""
    max_grad_norm: Annotated[float, Gt(0)] = 0.5
    """Cap on the gradient norm of each network."""
    logit_penalty: Annotated[float, Ge(0)] = 1e-3
    """Weight of the mean squared logit in an actor's loss."""
    batch_size: Annotated[int, Ge(1), Le(1_048_576)] = 1_024
    """Transitions per update."""
    update_interval: Count = 100
    """Steps per update."""
    replay_size: Annotated[int, Ge(1), Le(2**31)] = 1_000_000
    """Joint observations that a run's replay holds: one per step, and one per time-out."""
    warmup_steps: Steps = 10_000
    """Steps of uniform actions before the first update."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay_size < 4 * self.envs:
            raise UserError(
                f"replay_size must be at least 4 times envs, {4 * self.envs}, "
                f"got {self.replay_size}"
            )
        if self.steps <= self.warmup_steps:
            raise UserError(
                f"steps={self.steps} would end within warmup_steps={self.warmup_steps}, before "
                "any learning; raise steps or lower warmup_steps"
            )


ALGORITHMS = {config.algorithm: config for config in [MaddpgConfig]}

# Runs that differ only in these set no shape and no schedule, so they can share a stack.
PER_RUN = {"gamma", "tau", "actor_lr", "critic_lr", "max_grad_norm", "logit_penalty", "dropout"}
PER_RUN |= {"eval_noise", "epsilon_start", "epsilon_end", "epsilon_steps"}


def config_from(algorithm: str, options: Mapping[str, Any]) -> MaddpgConfig:
    """Build a config from options whose names have not been checked yet."""
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    known = [option.name for option in fields(ALGORITHMS[algorithm])]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)
    if "env" not in options:
        raise UserError("no environment is named; set env, to Foraging-8x8-2p-2f-v4 for example")
    return ALGORITHMS[algorithm](**options)


def _checked(name: str, annotation: Any, value: object) -> Any:
    from pydantic import ValidationError  # slow to import, and `--help` does without it

    if isinstance(value, bool) and annotation is not bool:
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
