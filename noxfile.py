"""Checks and benchmarks. Plain `nox` runs lint, types and tests."""

import os
from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "tests"]
nox.options.reuse_venv = "yes"

GROUPS = nox.project.load_toml("pyproject.toml")["dependency-groups"]
PINNED = ["--constraint", "constraints.txt"]
EVERYTHING = ["-e", "packages/lbforaging[fast]", "-e", "packages/baselines"]
PEERS = Path(".nox/peers")
PEER_PACKAGES = {
    "lbforaging": ["lbforaging==2.0.0"],
    "jumanji": ["jumanji==1.1.2", "dm-tree"],
    "agilerl": ["agilerl==2.58.0", "peft", "-e", "packages/lbforaging[fast]"],
}


def install(session: nox.Session, *requirements: str) -> None:
    """Install into the session's environment. With `--no-venv`, use the active one as it is."""
    if session.venv_backend != "none":
        session.install(*PINNED, *requirements)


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
    install(session, *EVERYTHING, *GROUPS["types"])
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Test all packages. Arguments after `--` go to pytest."""
    install(session, *EVERYTHING, *GROUPS["tests"])
    session.run("python", "-m", "pytest", *(session.posargs or ["-n", "2"]))


@nox.session
def bench(session: nox.Session) -> None:
    """Time us beside our peers. After `--`, name some of: single vector maddpg scaling."""
    install(session, *EVERYTHING, "psutil")
    for name in PEER_PACKAGES:
        install_peer(session, name)
    session.run("python", "benchmarks/run.py", "--peers", PEERS, *session.posargs)
