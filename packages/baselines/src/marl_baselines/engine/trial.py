"""A trial of an algorithm on a small batch: it shows mistakes, and measures a run's needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any

import torch

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.algorithms.off_policy import OffPolicy
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation, tree_map
from marl_baselines.config import Config
from marl_baselines.config.values import described
from marl_baselines.engine import phases
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.inspection import SAMPLES, Inspector, outside_modules
from marl_baselines.engine.metrics import check_names
from marl_baselines.engine.needs import Needs, Obstacle
from marl_baselines.engine.observer import Observer, spec_of
from marl_baselines.engine.one_run import Phase, build, call
from marl_baselines.engine.recording import Interceptor
from marl_baselines.engine.replay import most_rows, row_bytes
from marl_baselines.engine.runs import Stacked, first_difference
from marl_baselines.engine.scaling import Scaling
from marl_baselines.engine.state import slots, tensors_of
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError, cause_of
from marl_baselines.experiment import Run
from marl_baselines.networks import Encoder
from marl_baselines.spec import EnvSpec

STEPS = 3  # of a trial's rollout
REPEATS = 4  # for outside code, which may do something else on every other update
STATE_COPIES = 2  # the state itself, and gradients and the steps between
MOST_STATE = 2**32  # bytes of one run's weights and optimisers
SLOWER_TO_REPAY = 10  # a rollout's single update takes longer to compile, and gains less by it
BYTES_PER_CROWD_AGENT = 600  # the world's own, and the actions and rewards


@dataclass
class Findings:
    """Sizes are per sample: one environment in acting, and one step in an update."""

    state: int = 0
    acting: float = 0
    evaluating: float = 0
    updating: float = 0
    widest: float = 0
    logged: dict[str, Any] = field(default_factory=dict)
    obstacles: dict[str, Obstacle] = field(default_factory=dict)


_found: dict[Any, Findings] = {}  # so that a sweep tries each shape once


def measured_needs(config: Any, task: Task, layout: Layout) -> Needs:
    """Say what one run takes. Raises `UserError` if the algorithm cannot play this game."""
    spec, job = spec_of(task, layout), [option.name for option in fields(Config)]
    options = config.options() | dict.fromkeys([*job, *config.per_run()])
    key = type(config), described(options), repr(spec), config.explore, *config.classes().values()
    if key not in _found:
        findings = Findings()
        for explore in config.explore:
            with _explained(config):
                _try(spec, layout, config, explore, findings)
        _found[key] = findings
    found, kind = _found[key], config.module
    memory = {"hidden": STATE_COPIES * found.state, "envs": config.envs * found.acting}
    memory["eval_episodes"], warmup_steps = config.eval_episodes * found.evaluating, 0
    if issubclass(kind, OffPolicy):
        rows = min(config.replay_size, most_rows(config.last_step, config.envs))
        index = config.replay_size * 4 * config.prioritised + config.replay_size // config.envs * 8
        samples, updates = config.batch_size, config.steps // config.update_interval
        memory |= {
            "batch_size": samples * found.updating,
            "replay_size": rows * row_bytes(layout) + index,
        }
        warmup_steps = config.warmup_steps
    elif issubclass(kind, OnPolicy):
        steps, parts = config.envs * config.rollout, getattr(config, "minibatches", 1)
        passes = parts * getattr(config, "epochs", 1)
        samples, updates = steps // parts, config.steps // steps * passes
        updates //= 1 if passes > 1 else SLOWER_TO_REPAY
        memory["envs"] += steps * (found.updating + 6 * 4 * layout.agents * layout.row_size)
    else:
        world = layout.agents * (BYTES_PER_CROWD_AGENT + 2 * layout.obs_size)
        samples, updates = max(config.batch_size, layout.agents), 0
        memory |= {"env": world, "envs": world * (config.envs - 1)}
        memory |= {
            "eval_episodes": world * config.eval_episodes,
            "batch_size": config.batch_size * found.updating,
        }
    return Needs(
        memory={option: int(size) for option, size in memory.items()},
        activations=max(1, int(samples * found.widest)),
        updates=updates,
        warmup_steps=warmup_steps,
        logged=tuple(found.logged),
        obstacles=found.obstacles,
    )


@contextmanager
def _explained(config: Any) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # whatever an author's code raises
        raise UserError(f"{config.algorithm} fails on a trial batch: {cause_of(error)}") from error


class _Limit(Interceptor):
    """Refuses a giant network before its weights are drawn, which would take minutes."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes = 0

    def run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op is torch.ops.aten.empty.memory_format:
            self.bytes += 4 * 4 * torch.Size(args[0]).numel()  # with a target and two moments
        if self.bytes > MOST_STATE:
            raise UserError(
                f"a run's networks need over {MOST_STATE / 2**30:.0f} GiB, which is the limit; "
                "lower hidden or hidden_state, or choose a smaller network or environment"
            )
        if self.bytes > MOST_STATE // 16 and op is torch.ops.aten.uniform_.default:
            return args[0]  # a trial needs no good weights, and these may be refused yet
        return op(*args, **kwargs)


def _try(spec: EnvSpec, layout: Layout, config: Any, explore: str, found: Findings) -> None:
    small = copy(config.scheduled())
    sizes = {"envs": SAMPLES, "batch_size": SAMPLES, "rollout": STEPS, "minibatches": 1}
    vars(small).update({name: size for name, size in sizes.items() if hasattr(small, name)})
    with _Limit():
        algorithm = build(spec, Run(small, explore, 0))
    if any(isinstance(slot.value, torch.optim.Optimizer) for slot in slots(algorithm).values()):
        raise UserError(
            f"{config.algorithm} holds an optimiser of torch's, whose state could not be stacked "
            "or saved; take each step by self.minimize(loss, network, lr=...)"
        )
    has_encoder = any(isinstance(module, Encoder) for module in algorithm.modules())
    if not has_encoder and (config.network not in ("auto", "mlp") or config.network_options):
        raise UserError(
            f"{config.algorithm} does not use the network {config.network}; build it on Encoder, "
            "AgentNetwork or CentralCritic from marl_baselines.networks"
        )
    found.state = max(found.state, sum(x.nbytes for x in tensors_of(algorithm).values()))
    inspector, calls = Inspector(algorithm), []
    key = step = torch.tensor(1)

    def watched(function: Any, phase: Phase, example: Any) -> Any:
        calls.append((function, phase, example))
        with inspector.watching(example):
            return call(algorithm, function, phase, "float32", key, step, example)

    seen, batch = _examples(algorithm, layout)
    steps = (
        batch.active[0].numel()
        if isinstance(algorithm, OnPolicy)
        else SAMPLES * getattr(algorithm, "sequence", 1)
    )
    is_ours = not outside_modules(algorithm)
    for _ in range(1 if is_ours else REPEATS):
        calls.clear()
        watched(phases.act, "act", seen)
        found.acting, evaluating = max(found.acting, inspector.peak / SAMPLES), 0.0
        for mode in algorithm.modes():
            # An evaluation has its own number of environments.
            watched(phases.act_in(mode), "evaluate", seen.map(lambda x: torch.cat([x, x], dim=1)))
            evaluating += inspector.peak / SAMPLES / 2
        found.evaluating, prepared = max(found.evaluating, evaluating), batch
        if isinstance(algorithm, OffPolicy):
            logged, _ = watched(phases.learn, "update", batch)
        else:
            logged = {}
            if isinstance(algorithm, OnPolicy):
                logged, prepared = watched(phases.prepare, "prepare", batch)
            logged = watched(phases.update, "update", prepared) | logged
        found.logged |= dict.fromkeys(logged)
        found.updating = max(found.updating, inspector.peak / steps)
        found.widest = max(found.widest, inspector.widest / steps)
    check_names(found.logged)
    obstacle = inspector.obstacle()
    if not (obstacle or is_ours):
        twins = [build(spec, Run(small, explore, seed)) for seed in range(2)]
        obstacle = _obstacle_to_stacking(twins, calls)
    if obstacle:
        found.obstacles[explore] = obstacle


def _obstacle_to_stacking(twins: list[Algorithm], calls: list[Any]) -> Obstacle | None:
    if name := first_difference(twins):
        return Obstacle(f"has a Python value that depends on the seed, {name}")
    stacked, keys = Stacked(twins, Backend()), torch.ones(2, dtype=torch.int64)
    try:
        for function, phase, example in calls:
            stacked(function, phase, keys, keys, tree_map(lambda x: torch.stack([x, x]), example))
    except (RuntimeError, NotImplementedError) as error:
        return Obstacle(f"has an operator that vmap refuses: {str(error).splitlines()[0]:.200}")
    return None


def _examples(algorithm: Algorithm, layout: Layout) -> tuple[Observation, Batch]:
    """Return what one run would get in acting and in an update, with random observations."""
    spec, generator = algorithm.spec, torch.Generator().manual_seed(0)
    unscaled = Scaling(torch.zeros(1, 1, 1, 1), torch.ones(1, 1, 1, 1))
    observer = Observer(spec, layout, unscaled, unscaled)
    agents, times = spec.n_agents, [STEPS]
    if isinstance(algorithm, OffPolicy):
        times = [algorithm.sequence + algorithm.config.lookahead - 1]
    elif not isinstance(algorithm, OnPolicy):
        agents, times = 1, []

    def example(width: int, *shape: int) -> Batch:
        rows, next_rows = torch.rand(2, *shape, width, generator=generator) + 0.01
        hidden_state, never = torch.zeros(*shape, algorithm.hidden_size), torch.tensor(False)
        action = torch.zeros(shape, dtype=torch.int64)
        seen = observer.observation(rows, never, hidden_state)
        if "target" in spec.extras:
            seen.extras["target"] = action
        action = action if spec.discrete else torch.zeros(*shape, spec.n_actions)
        reward, ones = torch.rand(shape, generator=generator), torch.ones(1)
        rest = action, reward, never, never, ones, 0.9 * ones
        return observer.batch(seen, next_rows, hidden_state, *rest).map(lambda x: x[0].clone())

    acting = example(layout.obs_size, 1, agents, SAMPLES).next
    return acting, example(layout.row_size, 1, agents, *times, SAMPLES)
