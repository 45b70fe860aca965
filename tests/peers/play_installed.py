"""Play an episode with a freshly installed environment package. `nox -s build` runs this."""

import importlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import gymnasium

name, env_id = {
    "lbforaging": ("lbforaging", "Foraging-8x8-2p-2f-v4"),
    "ipd": ("ipd", "IteratedPrisonersDilemma-v0"),
    "arenas": ("marl_arenas", "Soccer-v0"),
}[sys.argv[1]]
package = importlib.import_module(name)
assert Path(package.__file__).is_relative_to(sys.prefix)
assert Path(package.__file__).with_name("py.typed").exists()
assert find_spec("torch") is None
assert find_spec("numba") is None

env = gymnasium.make(env_id, render_mode="rgb_array")
env.reset(seed=0)
env.action_space.seed(0)
first = env.render()
while not any(env.step(env.action_space.sample())[2:4]):
    pass
assert (env.render() != first).any()
assert len(package.parallel_env(env_id).reset()[0]) == 2
if name == "lbforaging":
    subprocess.check_output([Path(sys.executable).with_name("lbforaging-play"), "--help"])
