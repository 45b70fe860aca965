"""Playing an environment briefly, to learn what its spaces do not say and to show its mistakes."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.codec import Codec
from marl_baselines.envs.global_random import GENERATORS, loaded_generators
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.native import NativeVector
from marl_baselines.envs.task import Task
from marl_baselines.envs.vectors import LoopedVector, Outcome, Vector, not_finite
from marl_baselines.errors import EnvError, UserError

STEPS = 50  # Run folders record a trace of these. Changing how they are played needs a migration.
MOST_NUMBERS = 2**20  # in a step's observations, above which the spaces have to do
LARGEST_USUAL_STATE = 10_000  # numbers. A larger one is as a rule a picture of the whole screen
SIGNIFICANT = 1e-5  # a relative change in a trace that rounding does not explain


@dataclass(frozen=True)
class Trial:
    task: Task  # fitted to what was found
    layout: Layout
    spaces: str  # a digest
    trace: tuple[float, ...] = ()  # sums over the play, if it repeats with its seed
    notes: tuple[str, ...] = ()  # what the user should know
    state: int = 0  # the size of its global state, if it has one
    waits: bool = False  # some agent sits out steps, and comes back

    def record(self) -> dict[str, Any]:
        """Return what a run folder keeps of the environment."""
        ranges = {
            x: list(map(float, ends)) for x, ends in self.layout.declared.get("ranges", {}).items()
        }
        found = {"masked": self.layout.masked, "generators": list(self.task.generators)}
        found |= {"state": self.state, "waits": self.waits}
        return found | {"spaces": self.spaces, "trace": list(self.trace), "ranges": ranges}

    def change_since(self, record: Mapping[str, Any]) -> str:
        """Say how the environment differs from a recorded one, if it does."""
        if record.get("spaces", self.spaces) != self.spaces:
            return "has other spaces, or shares its reward otherwise"
        then = record.get("trace")
        if then and self.trace and not _agree(then, self.trace):
            return "plays differently from the same seed"
        return ""


def random_play(envs: Vector, layout: Layout, seed: int = 0) -> Iterator[tuple[Any, Outcome]]:
    """Yield the observations before each step of uniform legal actions, and its outcome."""
    obs, rng = envs.reset([seed]), np.random.default_rng(0)
    while True:
        yield obs, (outcome := envs.step(layout.random_actions(obs, rng)))
        obs = outcome.obs


def untried(task: Task, record: Mapping[str, Any]) -> Trial:
    """Fit a task as a run folder has recorded it, without playing."""
    generators = tuple(name for name in GENERATORS if name in record.get("generators", ()))
    task = replace(task, masked=bool(record.get("masked")), generators=generators)
    codec = task.codec()
    state, waits = int(record.get("state", 0)), bool(record.get("waits"))
    return Trial(task, codec.layout, _digest(codec), state=state, waits=waits)


def tried(task: Task, record: Mapping[str, Any] | None = None) -> Trial:
    """Play twice from one seed. An environment with a `record` keeps its observations' layout."""
    probe = replace(task, masked=True, generators=loaded_generators())
    with task.explained(), closing(probe.one()) as envs:
        codec, layout = envs.codec, envs.codec.layout
        if layout.agents * layout.obs_size > MOST_NUMBERS and layout.crowd:
            return Trial(task, layout, _digest(codec))
        trace, fit_a_table = _trace(envs, layout)
        used = envs.adapters[0].randomness.used() if isinstance(envs, LoopedVector) else []
        with closing(probe.one()) as twin:
            repeats = _agree(trace, _trace(twin, layout)[0])
            state = _state_size(twin, layout)
            inner = [
                x.adapters[0].env.unwrapped for x in (envs, twin) if isinstance(x, LoopedVector)
            ]
            if inner and inner[0] is inner[1]:
                raise UserError("each call gives the same object, and training needs many")
    seen = {"masked": codec.needs_flags, "waits": codec.has_waits}
    known: dict[str, Any] = {**(seen if record is None else record), "state": state}
    found = untried(task, known | {"generators": [*used, *known.get("generators", ())]})
    notes = [f"In {task.name}, {x.outside}." for x in codec.flatteners if x.outside][:1]
    if not repeats:
        notes.append(
            f"{task.name} plays differently from one seed, so its runs do not repeat; draw all "
            "its random numbers from the seed that reset() is given."
        )
    if narrow := envs.narrow():  # the probe had flags after the features
        narrow = narrow._replace(columns=narrow.columns[:, : found.layout.obs_size])
    layout = replace(
        found.layout, single_reward=codec.pays_one_number > codec.pays_each, narrow=narrow
    )
    layout = layout if fit_a_table else replace(layout, numbering=None)
    return replace(found, layout=layout, trace=trace * repeats, notes=tuple(notes))


def _trace(envs: Vector, layout: Layout) -> tuple[tuple[float, ...], bool]:
    """Check each step. Return weighted sums of observations, rewards and ends, with their sizes.

    Also say whether a table could hold all the observations.
    """
    if isinstance(envs, LoopedVector):
        envs.adapters[0].later_seeds = _traced_seeds
    weights, sums, fit = np.random.default_rng(1), np.zeros((3, 2)), True
    for obs, outcome in islice(random_play(envs, layout), STEPS):
        if fault := not_finite(outcome.reward, "reward") or not_finite(obs, "observation"):
            raise UserError(f"expected finite rewards and observations, but {fault[0]}")
        envs.reports()
        fit = fit and layout.numbering is not None and layout.numbering.holds(obs, layout.masked)
        ends = np.array([outcome.terminated, outcome.truncated])
        for at, values in enumerate([obs[..., : layout.features], outcome.reward, ends]):
            weighted: NDArray[Any] = values * weights.uniform(1, 2, values.shape)
            sums[at] += weighted.sum(), abs(weighted).sum()
    return tuple(sums.ravel().tolist()), fit


def _state_size(envs: NativeVector | LoopedVector, layout: Layout) -> int:
    """Return the size of the global state, or 0 unless it is there and finite at every step."""
    if isinstance(envs, LoopedVector):
        envs.adapters[0].gives_state = True
    try:
        size = envs.states().now.shape[1]
        # Each state of a large one is a picture that takes long to draw, and is seldom used.
        for _ in islice(random_play(envs, layout), STEPS * (size <= LARGEST_USUAL_STATE)):
            if (states := np.concatenate(envs.states())).shape[1] != size or not_finite(
                states[:, None], ""
            ):
                return 0
    except EnvError:  # PettingZoo's base classes raise from `state()`, and others lack it
        return 0
    return int(size)


def _traced_seeds(seed: int) -> Iterator[int]:
    """Yield the seeds of a trace's later episodes, which recorded traces depend on."""
    while True:
        yield (seed := hash((seed, 1)) % 2**31)


def _agree(first: Any, second: Any) -> bool:
    first, second = np.reshape(first, (-1, 2)), np.reshape(second, (-1, 2))
    return bool((abs(first - second) <= SIGNIFICANT * first[:, 1:]).all())


def _digest(codec: Codec) -> str:
    """Sum up the agents, their observations and actions, and how their rewards count."""
    sizes = [[x.stop - x.start for _, x, *_ in each.parts] for each in codec.flatteners]
    actions = [[*x.starts, *x.options, *x.low, *x.high] for x in codec.actions]
    facts = codec.layout.agents, list(map(str, codec.names)), sizes, actions
    bounds = (
        b""
        if codec.layout.bounds is None
        else codec.layout.bounds[..., : codec.layout.features].tobytes()
    )
    return hashlib.sha256(f"{facts} {codec.layout.shared_reward}".encode() + bounds).hexdigest()[
        :16
    ]
