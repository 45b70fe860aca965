"""An environment that does, in mid-training, what a test asks of it through files in a folder."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
import tomli_w
from gymnasium import spaces

import marl_baselines
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import read_notes
from support.learning import SMALL

CUE = 55  # steps of one environment: more than a trial or any evaluation takes
ENDLESS = {"steps": 10**7, "eval_interval": 300, "checkpoint_seconds": 1e6}


class Fragile(gymnasium.Env):
    """On its cue it writes `ROLE.pid`, and then plays its role, until a file `calm` exists."""

    def __init__(self, folder, role):
        self.metadata = {"saves_state": True, "render_modes": []}
        self.folder, self.role, self.steps = Path(folder), role, 0
        self.observation_space = spaces.Tuple([spaces.Box(0, 1)] * 2)
        self.action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def reset(self, *, seed=None, options=None):
        return (np.ones(1), np.ones(1)), {}

    def step(self, actions):
        self.steps += 1
        if self.steps == CUE and not (self.folder / "calm").exists():
            self._play()
        return self.reset()[0], [float(action) for action in actions], True, False, {}

    def get_state(self):
        return {"steps": self.steps}

    def set_state(self, state):
        self.steps = state["steps"]

    def _play(self):
        (draft := self.folder / f"{self.role}.draft").write_text(str(os.getpid()))
        draft.replace(self.folder / f"{self.role}.pid")
        if self.role == "trains":
            return
        awaited = self.folder / ("calm" if self.role.startswith("waits") else "trains.pid")
        while not awaited.exists():
            time.sleep(0.01)
        if self.role == "raises":
            raise ArithmeticError("the game broke")
        if self.role == "dies":
            os.kill(os.getpid(), signal.SIGKILL)


gymnasium.register("Fragile-v0", entry_point="support.fragile:Fragile")


def sweep(folder, roles, out="out", ray=None, **options):
    """Train a stack per role."""
    env = {"env": "support.fragile:Fragile-v0", "env_options": {"folder": str(folder)}}
    env["teams"] = "none"  # looking for them would play past the cue
    grid = {"grid": {"env_options": {"role": roles}}}
    (file := folder / "sweep.toml").write_text(tomli_w.dumps(SMALL | env | options | grid))
    return marl_baselines.sweep(file, folder / out, ray=ray, quiet=True)


def assert_saved(folder, role):
    """Check that the role's stack was saved past its cue, and that its rows were all logged."""
    out, variant = RunFolder(folder / "out"), f"env_options.role={role}"
    (run,) = [run for run in out.experiment().runs if run.variant == variant]
    saved = read_notes(out.checkpoint_file(run))
    assert saved["step"] >= CUE * SMALL["envs"]
    logged = out.metrics().query("variant == @variant")
    assert logged["step"].tolist() == [row["step"] for row in saved["rows"]] != []
