"""Whatever the state of numba's disk cache, the games run, and a damaged cache heals."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def zeroed_inside(content):
    start = len(content) // 3
    return content[:start] + bytes(200) + content[start + 200 :]


DAMAGES = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed inside": zeroed_inside,
}


def doubled(value):
    return 2 * value


@pytest.fixture(params=["lbforaging.kernels.cache", "marl_arenas.core.cache"])
def load(request, tmp_path, monkeypatch):
    """Return a function that gives `doubled` as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: importlib.import_module(request.param).cached(numba.njit(doubled))


def cache_hits(function, value=21):
    assert function(value) == 2 * value
    return sum(function.stats.cache_hits.values())


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_written_anew(load, tmp_path, suffix, damage):
    assert cache_hits(load()) == 0
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [cache_hits(load()), cache_hits(load())] == [0, 1]


def test_the_code_for_other_types_is_never_run(load, tmp_path):
    assert cache_hits(load(), 21) == cache_hits(load(), 0.25) == 0
    shutil.copy(*sorted(tmp_path.rglob("*.nbc")))
    assert [cache_hits(load(), 0.25), cache_hits(load(), 0.25)] == [0, 1]


def test_a_file_that_cannot_be_written_costs_only_time(load, tmp_path):
    cache_hits(load())
    (file,) = tmp_path.rglob("*.nbi")
    file.unlink()
    file.mkdir()
    assert cache_hits(load()) == 0


@pytest.mark.parametrize("env_id", ["lbforaging:Foraging-5x5-2p-1f-v4", "marl_arenas:Levers-v0"])
def test_a_game_runs_with_no_writable_folder(env_id, tmp_path):
    package = importlib.import_module(env_id.partition(":")[0])
    installed = shutil.copytree(
        Path(package.__file__).parent,
        tmp_path / package.__name__,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    # A file in a folder's place stops root too, whom permissions do not.
    for folder in {path.parent for path in installed.rglob("*.py")}:
        (folder / "__pycache__").touch()
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{installed}/py.typed")
    program = f"""
import gymnasium, {package.__name__} as package
env = gymnasium.make({env_id!r})
env.reset(seed=0)
env.step(env.action_space.sample())
print(package.__path__[0])
"""
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | blocked, text=True)
    assert printed == f"{installed}\n"
    assert not list(tmp_path.rglob("*.nbi"))
