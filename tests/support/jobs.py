"""`marl` as a process of its own, to be signalled."""

import subprocess
import sys
import time

import tomli_w

from support.learning import SMALL

LONG = SMALL | {"steps": 6_000, "eval_interval": 400, "checkpoint_seconds": 0.0}
LONG |= {"explore": ["autoregressive"], "seeds": 2, "threads": 2}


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
    before = checkpoints(out)
    wait_for(lambda: checkpoints(out) - before or job.poll() is not None)
