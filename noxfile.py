"""Checks and benchmarks. Plain `nox` runs lint, types and tests."""

import os
import tempfile
from itertools import chain
from pathlib import Path

import nox
from packaging.requirements import Requirement
from packaging.version import Version

nox.options.sessions = ["lint", "types", "tests"]
nox.options.reuse_venv = "yes"

GROUPS = nox.project.load_toml("pyproject.toml")["dependency-groups"]
PINNED = ["--constraint", "constraints.txt"]
ENVIRONMENTS = {"lbforaging": "[fast]", "ipd": "", "arenas": "[fast]"}  # [fast] adds numba
EVERYTHING = [f"--editable=packages/{name}{fast}" for name, fast in ENVIRONMENTS.items()]
EVERYTHING += ["--editable=packages/baselines"]
PARALLEL = ["-n2", "--dist=worksteal"]
PEERS = Path(".nox/peers")
PEER_PACKAGES = {
    "lbforaging": ["lbforaging==2.0.0"],
    "jumanji": ["jumanji==1.1.2", "dm-tree"],
    "jaxmarl": ["jaxmarl==0.2.0"],
    "agilerl": ["agilerl==2.58.0", "peft", "-e", "packages/lbforaging[fast]"],
}
PEER_OF_GROUP = {  # of `benchmarks/run.py`
    "single": "lbforaging",
    "vector": "jumanji",
    "warehouse": "jumanji",
    "particles": "jaxmarl",
    "maddpg": "agilerl",
}


def install(session: nox.Session, *requirements: str) -> None:
    """Install into the session's environment. With `--no-venv`, use the active one as it is."""
    if session.venv_backend != "none":
        session.install(*PINNED, *requirements)


def lower_bounds(packages: list[str]) -> list[str]:
    """Pin what the packages and their extras depend on, at the lowest version that all allow."""
    bounds: dict[str, list[Version]] = {}
    for name in packages:
        project = nox.project.load_toml(f"packages/{name}/pyproject.toml")["project"]
        extras = project.get("optional-dependencies", {}).values()
        for needed in map(Requirement, chain(project["dependencies"], *extras)):
            (bound,) = (x.version for x in needed.specifier if x.operator in (">=", "=="))
            bounds.setdefault(needed.name, []).append(Version(bound))
    return [f"{name}=={max(found)}" for name, found in bounds.items() if name != "torch"]


def install_peer(session: nox.Session, name: str) -> Path:
    """Give a peer an environment of its own: one of them has our import name."""
    python = PEERS / name / "bin/python"
    session.run("python", "-m", "venv", PEERS / name)
    pip = [python, "-m", "pip", "install", *PINNED]
    session.run(*pip, *PEER_PACKAGES[name], external=True, silent=True)
    return python


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the import rules."""
    install(session, *GROUPS["lint"])
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    sources = os.pathsep.join(map(str, Path("packages").glob("*/src")))
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": sources})


@nox.session
def types(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    install(session, *EVERYTHING, *GROUPS["types"], *GROUPS["extras"])
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Test all packages, but for the slow tests. Arguments after `--` go to pytest."""
    install(session, *EVERYTHING, *GROUPS["tests"], *GROUPS["extras"])
    install(session, "--no-deps", *GROUPS["rware"])
    session.run("python", "-m", "pytest", *(session.posargs or [*PARALLEL, "-m", "not slow"]))


@nox.session
def slow(session: nox.Session) -> None:
    """Run the tests that `tests` leaves out: clusters, kills, reproductions and long training."""
    install(session, *EVERYTHING, *GROUPS["tests"], *GROUPS["extras"])
    install(session, "--no-deps", *GROUPS["rware"])
    session.run("python", "-m", "pytest", *PARALLEL, "-m", "slow")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual and the API reference in build/site. A warning is an error."""
    install(session, *EVERYTHING, *GROUPS["docs"])
    session.run("sphinx-build", "-W", "--fresh-env", "-c", "docs", ".", "build/site")


@nox.session
def bench(session: nox.Session) -> None:
    """Time us beside our peers. After `--`, name some groups of `benchmarks/run.py`."""
    install(session, *EVERYTHING, *GROUPS["extras"])
    install(session, "--no-deps", *GROUPS["rware"])
    for name in {PEER_OF_GROUP[x] for x in session.posargs or PEER_OF_GROUP if x in PEER_OF_GROUP}:
        install_peer(session, name)
    session.run("python", "benchmarks/run.py", "--peers", PEERS, *session.posargs)


@nox.session(python=["3.10", "3.11", "3.12", "3.13"])
@nox.parametrize("gymnasium", ["newest", "0.29.1"])
@nox.parametrize("numba", [False, True])
def envs(session: nox.Session, numba: bool, gymnasium: str) -> None:
    """Test the environment packages alone, across Python, numba and Gymnasium versions."""
    old = [] if gymnasium == "newest" else [f"gymnasium=={gymnasium}", "pettingzoo==1.24.3"]
    packages = [f"packages/{name}{fast * numba}" for name, fast in ENVIRONMENTS.items()]
    session.install(*packages, *old, *GROUPS["tests"])
    folders = [f"tests/{name}" for name in (*ENVIRONMENTS, "contract")]
    session.run("python", "-m", "pytest", *folders, *(session.posargs or ["-n", "2"]))


@nox.session
@nox.parametrize(
    ("python", "alone"), [nox.param("3.11", False, id="all"), nox.param("3.10", True, id="envs")]
)
def lowest(session: nox.Session, alone: bool) -> None:
    """Test with each direct dependency at its lower bound, but torch, which stays at its pin.

    Each version of torch is gigabytes. The environment packages allow older versions than
    baselines does, so they are also tested alone. Arguments after `--` go to pytest.
    """
    if alone:
        packages = [f"--editable=packages/{name}" for name in ENVIRONMENTS]
        install(session, *packages, *lower_bounds([*ENVIRONMENTS]), *GROUPS["tests"])
        folders = [f"tests/{name}" for name in (*ENVIRONMENTS, "contract")]
    else:
        pins, folders = lower_bounds([*ENVIRONMENTS, "baselines"]), []
        install(session, *EVERYTHING, *pins, *GROUPS["tests"], *GROUPS["extras"])
        install(session, "--no-deps", *GROUPS["rware"])
    session.run("python", "-m", "pytest", *(session.posargs or [*folders, "-n", "2"]))


@nox.session
@nox.parametrize("package", [*ENVIRONMENTS, "baselines", "root"])
def build(session: nox.Session, package: str) -> None:
    """Install a wheel, an sdist and the last commit's git URL, each alone, and use them."""
    install(session, "build")
    root, script = Path.cwd(), Path("tests/peers/use_installed.py").resolve()
    beside = ["--constraint", root / "constraints.txt", *["mpe2"] * (package == "baselines")]
    with tempfile.TemporaryDirectory() as folder:
        sources: list[Path | str] = [f"git+{root.as_uri()}"]
        if package != "root":  # which only points at the others
            session.run("python", "-m", "build", "-o", folder, f"packages/{package}", silent=True)
            sources = [*Path(folder).iterdir(), f"{sources[0]}#subdirectory=packages/{package}"]
        for source in sources:
            with tempfile.TemporaryDirectory() as clean, session.chdir(clean):
                session.run("python", "-m", "venv", "venv")
                session.run("venv/bin/pip", "install", source, *beside, external=True, silent=True)
                session.run("venv/bin/python", script, package, external=True)


@nox.session
def parity(session: nox.Session) -> None:
    """Compare our games with their originals. After `--`, name `foraging` or `arenas` alone."""
    checks = {"foraging": foraging_parity, "arenas": arenas_parity}
    for name in session.posargs or checks:
        if name not in checks:
            session.error(f"unknown comparison {name!r}; choose from {', '.join(checks)}")
        checks[name](session)


def arenas_parity(session: nox.Session) -> None:
    """Check the warehouse against `rware`, and the particles against `mpe2`, from equal states."""
    mpe2 = [x for x in GROUPS["extras"] if x.startswith("mpe2")]
    install(session, "-e", "packages/arenas[fast]", *mpe2, "networkx")  # rware needs the last
    install(session, "--no-deps", *GROUPS["rware"])
    with session.chdir("tests"):
        session.run("python", "-m", "peers.compare_arenas")


def foraging_parity(session: nox.Session) -> None:
    """Check that v3 plays the episodes of `lbforaging` 2.0.0, seed for seed."""
    install(session, "-e", "packages/lbforaging[fast]")
    peer = install_peer(session, "lbforaging")
    for flags in ("either", "exact"):
        script = ["tests/peers/record_episodes.py", flags]
        theirs, ours = (
            str(session.run(python, *script, external=True, silent=True)).splitlines()
            for python in (peer, "python")
        )
        for their_game, our_game in zip(theirs, ours, strict=True):
            if their_game != our_game:
                session.error(f"episodes differ:\n{their_game}\n{our_game}")
        steps = sum(int(game.split()[0]) for game in ours)
        session.log(f"{steps:,} steps of {len(ours)} games are equal, with {flags} end flags")
