"""Deciding how runs train: which share a stack, on which device, compiled or not."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

from marl_baselines.config import Config
from marl_baselines.config.neural import NeuralConfig
from marl_baselines.config.values import described
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.stack import Stack
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run
from marl_baselines.training.hardware import Hardware, missing_for_compiling
from marl_baselines.training.memory import PROCESS_BYTES, gib

CACHED_ACTIVATIONS = 700_000  # numbers in one layer of a stack, above which a core slows down
MOST_RUNS_PER_CORE, MOST_RUNS_PER_GPU = 16, 256
MOST_THREADS_PER_STACK = 4
# Tables cost mostly per round, so only a stack with this many runs and steps is worth splitting.
TABULAR_RUNS_PER_CORE, TABULAR_STEPS_PER_CORE = 100, 50_000_000
USABLE_GPU_MEMORY = 0.85
# Compiling takes about half a minute. These many updates of a stack repay that.
CPU_RUN_UPDATES_TO_COMPILE = 5_000
GPU_UPDATES_TO_COMPILE = 20_000


@dataclass
class Planner:
    """Checks all that runs name, and lays them out. It writes nothing."""

    hardware: Hardware
    problem: Callable[[Config], Problem] = Problem.of
    notes: list[str] = field(default_factory=list)  # what the user should know

    def new_stacks(self, runs: Sequence[Run]) -> list[Stack]:
        shapes = {
            variant: described(config.options() | dict.fromkeys(config.per_run()))
            for variant, config in {run.variant: run.config for run in runs}.items()
        }
        kinds: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in runs:
            # A core is no faster with mixed strategies, and would compile each mixture anew.
            mixes = run.config.tabular or (
                self.hardware.gpus and not (self._obstacle(run) or self.problem(run.config).sides)
            )
            kinds[shapes[run.variant], "" if mixes else run.explore].append(run)
        groups = [group for kind in kinds.values() for group in self._split(kind, len(kinds))]
        threads = min(MOST_THREADS_PER_STACK, max(1, self.hardware.cores // max(1, len(groups))))
        return [self._stack(group, self._backend(group, threads)) for group in groups]

    def recorded_stack(self, runs: Sequence[Run], record: Mapping[str, Any]) -> Stack:
        """Lay runs out as they were before, as far as this machine allows."""
        backend = Backend(**{name: record[name] for name in asdict(Backend())})
        if backend.device != "cpu" and not self.hardware.gpus:
            backend = replace(backend, device="cpu")
            self._changed("it trained on a GPU, and goes on without one")
        native = (
            self.hardware.cpu_bfloat16 if backend.device == "cpu" else self.hardware.gpu_bfloat16
        )
        chosen = getattr(runs[0].config, "precision", "auto")
        if backend.precision == "bfloat16" and chosen == "auto" and not native:
            backend = replace(backend, precision="float32")
            self._changed("it trained in bfloat16, which this hardware lacks")
        if backend.threads > (cores := max(self.hardware.machines, key=_room).cores):
            self._changed(f"it trained on {backend.threads} threads a stack, and now has fewer")
            backend = replace(backend, threads=cores)
        if backend.compiled and (missing := missing_for_compiling()):
            backend = replace(backend, compiled=False)
            self._changed(f"it was compiled, which needs {missing}")
        if self._obstacle(runs[0]):
            backend = replace(backend, compiled=False)
        return self._stack(runs, backend)

    def workers(self, stacks: Sequence[Stack]) -> int:
        """Return how many stacks to train at once: one per GPU, or what cores and memory hold."""
        largest = max(stacks, key=lambda stack: stack.bytes)
        self._check_fits(largest.config, len(largest.runs))
        machines = [x for x in self.hardware.machines if _room(x) >= largest.bytes]
        if largest.backend.device != "cpu":
            return min(len(stacks), sum(machine.gpus for machine in machines))
        threads = max(stack.backend.threads for stack in stacks)
        each = largest.bytes + PROCESS_BYTES
        places = sum(min(x.cores // threads, x.memory // each) for x in machines)
        return max(1, min(len(stacks), places))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _obstacle(self, run: Run) -> bool:
        if obstacle := self.problem(run.config).needs.obstacles.get(run.explore):
            self.note(
                "Training is slower, one run at a time and without torch.compile, since "
                f"{run.config.algorithm} or its network {obstacle.reason}."
            )
        return obstacle is not None

    def _changed(self, what: str) -> None:
        self.note(f"This will not equal an uninterrupted run exactly: {what}.")

    def _stack(self, runs: Sequence[Run], backend: Backend) -> Stack:
        return self.problem(runs[0].config).stack(runs, backend)

    def _check_fits(self, config: Config, runs: int) -> None:
        needs = self.problem(config).needs.memory
        room = max(map(_room, self.hardware.machines))
        if (total := runs * sum(needs.values())) > room:
            where = " on the largest node" if self.hardware.remote else ""
            worst = max(needs, key=needs.__getitem__)
            fix = (
                f"lower {worst}, which takes {gib(runs * needs[worst])} at {getattr(config, worst)}"
            )
            raise UserError(
                f"{'a run' if runs == 1 else f'a stack of {runs} runs'} on {config.env} needs "
                f"about {gib(total)}, and {gib(room)} are free{where}; "
                + ("choose a smaller environment" if worst == "env" else fix)
            )

    def _split(self, runs: list[Run], kinds: int) -> list[list[Run]]:
        """Split runs of one kind into stacks that fit and that load the devices evenly."""
        config = runs[0].config
        self._check_fits(config, 1)
        needs, devices = self.problem(config).needs, self.hardware.gpus or self.hardware.cores
        # A stack fits every machine that one run fits, so it can move when its node is lost.
        machines = [x for x in self.hardware.machines if _room(x) >= needs.bytes]
        largest = max(
            1, (min(x.memory // x.cores for x in machines) - PROCESS_BYTES) // needs.bytes
        )
        if self._obstacle(runs[0]):
            largest = 1
        elif self.hardware.gpus:
            largest = min(MOST_RUNS_PER_GPU, min(map(_room, machines)) // needs.bytes)
        elif config.tabular:
            by_steps = len(runs) * config.steps // TABULAR_STEPS_PER_CORE
            devices = max(1, min(devices, len(runs) // TABULAR_RUNS_PER_CORE, by_steps))
        else:
            cached = CACHED_ACTIVATIONS // needs.activations
            largest = max(1, min(MOST_RUNS_PER_CORE, cached, largest))
        parts = -(-len(runs) // largest)
        while parts < len(runs) and (parts * kinds) % devices:
            parts += 1
        edges = [-(-len(runs) * part // parts) for part in range(parts + 1)]
        return [runs[start:stop] for start, stop in pairwise(edges)]

    def _backend(self, runs: Sequence[Run], threads: int) -> Backend:
        config, on_gpu = runs[0].config, self.hardware.gpus > 0
        if not isinstance(config, NeuralConfig):
            return Backend()
        needs = self.problem(config).needs
        if on_gpu:
            repays, native = needs.updates >= GPU_UPDATES_TO_COMPILE, self.hardware.gpu_bfloat16
        else:
            repays = needs.updates * len(runs) >= CPU_RUN_UPDATES_TO_COMPILE
            native = self.hardware.cpu_bfloat16
        compiled = {"auto": repays, "on": True, "off": False}[config.compile]
        compiled = compiled and not self._obstacle(runs[0])
        if compiled and (missing := missing_for_compiling()):
            if config.compile == "on":
                raise UserError(f"compile=on needs {missing}; install that, or set compile to off")
            compiled = False
            self.note(f"Training without torch.compile, which is slower: it needs {missing}.")
        # A second thread gains nothing on a run that fits in one core's cache.
        useful = 1 + needs.activations // CACHED_ACTIVATIONS
        best = "bfloat16" if native else "float32"
        return Backend(
            device="cuda" if on_gpu else "cpu",
            compiled=compiled,
            precision=best if config.precision == "auto" else config.precision,
            threads=1 if on_gpu or self.hardware.remote else min(threads, useful),
        )


def _room(machine: Hardware) -> int:
    """Return the bytes that one stack may take on a machine."""
    host = max(0, machine.memory - PROCESS_BYTES)
    if machine.gpus:  # a checkpoint passes through the host's memory
        return min(int(USABLE_GPU_MEMORY * machine.gpu_memory), host)
    return host


def record_of(stack: Stack) -> dict[str, Any]:
    return {"runs": [run.name for run in stack.runs], **asdict(stack.backend)}
