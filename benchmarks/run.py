"""Time this project beside its peers in one run, and print the ratios. Use `nox -s bench`."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cases
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

PROBES = Path(__file__).parent / "probes"
SMALL = {"size": 8, "agents": 2, "foods": 2}
LARGE = {"size": 15, "agents": 4, "foods": 5}
TASKS = {"8x8-2p-2f": SMALL, "15x15-4p-5f": LARGE}
VARIANTS = {
    "grid, 8x8-2p-2f": {**SMALL, "grid": True},
    "2s, 15x15-4p-5f": {**LARGE, "sight": 2},
    "50x50-30p-30f": {"size": 50, "agents": 30, "foods": 30},
}
MADDPG_FLOP_PER_STEP = 232e6 / 100  # on 8x8-2p-2f: an update of batch 1,024 per 100 steps


class Line(NamedTuple):
    name: str
    ours: float
    against: float  # the peer's figure, the limit, or the whole of which ours is a share
    at_least: float | None = None
    at_most: float | None = None

    def cells(self) -> list[str]:
        ratio, target, met = self.ours / self.against, "", True
        if self.at_least is not None:
            target, met = f">= {self.at_least}", ratio >= self.at_least
        if self.at_most is not None:
            target, met = f"<= {self.at_most}", ratio <= self.at_most
        figures = [
            f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (self.ours, self.against, ratio)
        ]
        return [self.name, *figures, target + ("" if met else " MISSED")]


class Bench:
    def __init__(self, peers: Path) -> None:
        self.peers = peers

    def start(
        self, name: str, peer: str = "", cores: int = 1, plain: bool = False, **task: Any
    ) -> subprocess.Popen[bytes]:
        python = self.peers / peer / "bin/python" if peer else sys.executable
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        return subprocess.Popen(
            [python, "-W", "ignore", PROBES / f"{name}.py", json.dumps(task)],
            env=os.environ | {"NUMBA_DISABLE_JIT": str(int(plain))},
            stdout=subprocess.PIPE,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )

    def probe(self, name: str, peer: str = "", **task: Any) -> dict[str, float]:
        return _figures(self.start(name, peer, **task))

    def rate(self, name: str, peer: str = "", **task: Any) -> float:
        return self.probe(name, peer, **task)["rate"]

    def single(self) -> Iterator[Line]:
        for name, task in TASKS.items():
            old = self.rate("foraging", "lbforaging", interface="single", **task)
            for how, plain, target in [("CPython", True, 6), ("numba", False, 25)]:
                ours = self.rate("foraging", interface="single", plain=plain, **task)
                yield Line(f"one env, {how}, {name} / lbforaging 2.0.0", ours, old, target)
            ours = self.rate("foraging", interface="parallel", plain=True, **task)
            yield Line(f"PettingZoo, CPython, {name} / lbforaging 2.0.0", ours, old, 4)
        for name, task in VARIANTS.items():
            old = self.rate("foraging", "lbforaging", interface="single", **task)
            ours = self.rate("foraging", interface="single", **task)
            yield Line(f"one env, numba, {name} / lbforaging 2.0.0", ours, old, 6)
        ours, old = (
            min(self.probe("foraging_import", peer)["seconds"] for _ in range(7))
            for peer in ("", "lbforaging")
        )
        yield Line("import, seconds / lbforaging 2.0.0", ours, old, at_most=0.5)

    def vector(self) -> Iterator[Line]:
        for name, task in TASKS.items():
            peer = self.rate("jumanji_foraging", "jumanji", **task)
            ours = self.rate("foraging", interface="vector", envs=1024, version="v4", **task)
            yield Line(f"1,024 envs, {name} / Jumanji", ours, peer, 15)
        many = {"interface": "vector", "envs": 32_768, **SMALL}
        two, one = (self.rate("foraging", cores=cores, **many) for cores in (2, 1))
        yield Line("32,768 envs, two cores / one", two, one)

    def warehouse(self) -> Iterator[Line]:
        ours = partial(self.rate, "arenas", id="marl_arenas:Warehouse-tiny-2ag-v0")
        peer = self.rate("arenas", id="rware:rware-tiny-2ag-v2", interface="single")
        yield Line("one env, tiny-2ag / rware", ours(interface="single"), peer, 30)
        yield Line("one env, CPython, tiny-2ag / rware", ours(interface="single", plain=True), peer)
        peer = self.rate("jax_arenas", "jumanji", game="warehouse", envs=256)
        yield Line("256 envs, tiny-2ag / Jumanji", ours(interface="vector", envs=256), peer, 50)

    def particles(self) -> Iterator[Line]:
        ours = partial(self.rate, "arenas", id="marl_arenas:Particles-spread-v0")
        peer = self.rate("arenas", id="mpe2.simple_spread_v4", interface="parallel")
        yield Line("one env, spread / mpe2", ours(interface="single"), peer, 30)
        yield Line("PettingZoo, spread / mpe2", ours(interface="parallel"), peer, 30)
        yield Line("one env, CPython, spread / mpe2", ours(interface="single", plain=True), peer)
        peer = self.rate("jax_arenas", "jaxmarl", game="spread", envs=256)
        yield Line("256 envs, spread / JaxMARL", ours(interface="vector", envs=256), peer, 10)

    def maddpg(self) -> Iterator[Line]:
        job = {"seeds": 5, "steps": 250_000, "threads": 1}
        peer, helped = (self.rate("agilerl_maddpg", "agilerl", vector=v) for v in ("own", "ours"))
        limit = self.rate("matrix_limit", precision="float32") / MADDPG_FLOP_PER_STEP
        default = self.probe("maddpg", **job)
        rates = {"float32": default["rate"]}
        if default["bfloat16"]:
            rates = {"bfloat16": default["rate"]}
            rates["float32"] = self.rate("maddpg", precision="float32", **job)
        for precision, rate in rates.items():
            yield Line(f"epsilon, {precision} / AgileRL", rate, peer, 10)
            yield Line(f"epsilon, {precision} / AgileRL on our vector env", rate, helped)
            yield Line(f"epsilon, {precision} / float32 product limit", rate, limit, 0.4)
        if default["bfloat16"]:
            own_limit = self.rate("matrix_limit", precision="bfloat16") / MADDPG_FLOP_PER_STEP
            yield Line("epsilon, bfloat16 / bfloat16 product limit", default["rate"], own_limit)
        yield Line("epsilon, time spent evaluating", default["evaluation"], 1, at_most=0.1)
        for explore, target in [("thompson", 0.75), ("autoregressive", 0.55)]:
            other = self.probe("maddpg", explore=[explore], **job)
            yield Line(f"{explore} / epsilon", other["rate"], default["rate"], target)
            yield Line(f"{explore}, time spent evaluating", other["evaluation"], 1, at_most=0.1)

    def scaling(self) -> Iterator[Line]:
        one = self.rate("maddpg", seeds=10, steps=250_000, threads=1)
        two = self.rate("maddpg", cores=2, seeds=10, steps=250_000, threads=2)
        yield Line("10 seeds, two cores / one", two, one, 1.7)
        # Rare updates fill the replays quickly, and need the same memory as frequent ones.
        full = self.start("maddpg", cores=2, seeds=10, steps=1.1e6, update_interval=2000, threads=2)
        peak = _peak_memory(full)
        _figures(full)
        yield Line("10 seeds with full replays, GiB", peak / 2**30, 1, at_most=2.5)

    def interfaces(self) -> Iterator[Line]:
        """Each interface beside the single env, and that of a large game beside the usual one."""
        for package, env_id, usual, large in cases.ENVIRONMENTS:
            single = 0.0
            for size, options in [("usual", usual)] + [("large", large)] * bool(large):
                rates = self.probe("interfaces", package=package, id=env_id, options=options)
                for interface, rate in rates.items():
                    single = single or rate
                    yield Line(f"{env_id}, {size}, {interface}", rate, single)
                    single = rates["single"]

    def learners(self) -> Iterator[Line]:
        """Eager. The limit is what its matrix products and its environments alone would allow."""
        limit = self.rate("matrix_limit", precision="float32")
        for algorithms, env, steps, options in cases.LEARNERS:
            job = {"env": env, "timed": steps, "settled": steps, "counted": steps, "repeats": 2}
            for algorithm, seeds in product(algorithms.split(), (1, 10)):
                found = self.probe("learner", algorithm=algorithm, seeds=seeds, **job, **options)
                most = 1 / (found["flop_per_step"] / limit + 1 / found["env_rate"])
                yield Line(f"{algorithm} on {env}, {seeds} seeds / its limit", found["rate"], most)

    def large(self) -> Iterator[Line]:
        """Compiled, with twenty agents."""
        backend = {"compiled": True, "precision": self._precisions()[0]}
        limit = self.rate("matrix_limit", precision=backend["precision"])
        for algorithm in ("maddpg", "qmix"):
            found = self.probe("learner", algorithm=algorithm, backend=backend, **cases.LARGE_TEAM)
            name = f"{algorithm}, 25x25-20p-20f, {backend['precision']} / its limit"
            yield Line(name, found["rate"], limit / found["flop_per_step"])

    def _precisions(self) -> list[str]:
        return ["bfloat16"] * bool(self.probe("processor")["bfloat16"]) + ["float32"]

    def teams(self) -> Iterator[Line]:
        for precision in self._precisions():
            limit = self.rate("matrix_limit", precision=precision)
            for algorithm in ("iql", "vdn", "qmix", "ippo", "mappo"):
                job = cases.ROLLOUTS if algorithm.endswith("ppo") else cases.REPLAYS
                backend = {"compiled": True, "precision": precision}
                found = self.probe("learner", algorithm=algorithm, backend=backend, **job)
                name, own = f"{algorithm}, {precision} / its limit", limit / found["flop_per_step"]
                yield Line(name, found["rate"], own, 0.35 if precision == "float32" else None)

    def priorities(self) -> Iterator[Line]:
        job = cases.FIRST_TASK | {"backend": {"compiled": True, "precision": self._precisions()[0]}}
        for algorithm in ("maddpg", "masac", "qmix"):
            found = self.probe("priorities", algorithm=algorithm, **job)
            seconds = found["prioritised"], found["uniform"]
            yield Line(f"{algorithm}, seconds, prioritised / uniform", *seconds, at_most=1.25)

    def tabular(self) -> Iterator[Line]:
        peer = self.rate("linprog_minimax_q")
        job = {
            "algorithm": "minimax-q",
            "env": "Soccer-v0",
            "opponent": "random",
            "settled": 50_000,
        }
        for seeds in (1, 5, 100):
            rate = self.rate("learner", seeds=seeds, timed=100_000, **job)
            yield Line(f"minimax-q, {seeds} seeds / a linprog a step", rate, peer, 100)
        for name, seconds in self.probe("planning").items():
            yield Line(f"{name}, seconds", seconds, 1, at_most=1 if "soccer" in name else None)

    def million(self) -> Iterator[Line]:
        job = {"algorithm": "shared-dqn", "env": "PredatorPrey-v0", "timed": 20, "settled": 3}
        small, large = (
            self.probe(
                "learner",
                cores=2,
                backend={"threads": 2},
                env_options={"size": size},
                batch_size=batch,
                **job,
            )
            for size, batch in [(1_000, 656), (10_000, 65_536)]
        )
        yield Line("a million predators, seconds a step", 1 / large["rate"], 1, at_most=4)
        yield Line("a million predators, GiB", large["gib"], 1, at_most=6)
        each = [1e6 / x["rate"] / x["train_predators"] for x in (large, small)]
        yield Line("microseconds per predator, a million / 10,000", *each, at_most=2)

    def commands(self) -> Iterator[Line]:
        targets = {"--help": 0.5, "list": 0.5, "report": 3}
        targets["train maddpg, compiled, first update"] = 10
        for scale, size in [(1, "usual"), (10, "large")]:
            for name, seconds in self.probe("commands", cores=2, scale=scale).items():
                most = targets.get(name) if scale == 1 else None
                yield Line(f"marl {name}, {size}, seconds", seconds, 1, at_most=most)


def _figures(process: subprocess.Popen[bytes]) -> dict[str, float]:
    output, _ = process.communicate()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return json.loads(output.splitlines()[-1])


def _peak_memory(process: subprocess.Popen[bytes]) -> int:
    """Watch the memory of a process and its workers, with shared pages counted once."""
    parent, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.2)
    return peak


def main() -> None:
    groups = ["single", "vector", "warehouse", "particles", "maddpg", "scaling", "commands"]
    groups += ["interfaces", "learners", "large", "teams", "priorities", "tabular", "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a virtual environment for each")
    parser.add_argument("groups", nargs="*", default=groups, help=f"some of {groups}")
    args = parser.parse_args()
    console, bench = Console(width=120, markup=False), Bench(args.peers)
    table = Table("steps/s, unless named", "ours", "against", "ratio", "target", box=box.MARKDOWN)
    for group in args.groups:
        for line in getattr(bench, group)():
            print(*line.cells(), sep=" | ", file=sys.stderr, flush=True)
            table.add_row(*line.cells())
    console.print(table)


if __name__ == "__main__":
    main()
