"""`marl` as a process of its own, to be signalled."""

import subprocess
import sys
import time

import tomli_w

from marl_baselines.runs.tensor_file import read_notes
from support.learning import SMALL

LONG = SMALL | {"steps": 6_000, "eval_interval": 600, "checkpoint_seconds": 0.0}
LONG |= {"explore": ["central-epsilon"], "seeds": 2, "threads": 2}


def start(*words, **options):
    command = [sys.executable, "-m", "marl_baselines", *map(str, words)]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


def start_training(out, **options):
    file = out.with_suffix(".toml")
    file.write_text(tomli_w.dumps(LONG | options))
    return start("train", "maddpg", "--config", file, "--out", out)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def checkpoints(out):
    return {(path.name, path.stat().st_mtime_ns) for path in out.glob("resume/[!.]*")}


def wait_for_a_checkpoint(job, out):
    """Wait for a new one past step 0, which therefore holds the first evaluation's rows."""
    before = checkpoints(out)

    def has_trained():
        new = checkpoints(out) - before
        return any(read_notes(out / "resume" / name)["step"] for name, _ in new)

    wait_for(lambda: has_trained() or job.poll() is not None)
