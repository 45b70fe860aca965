"""Do a freshly installed package's main job, outside the checkout. `nox -s build` runs this."""

import importlib
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import gymnasium

GAMES = {
    "lbforaging": ("lbforaging", "Foraging-8x8-2p-2f-v4"),
    "ipd": ("ipd", "IteratedPrisonersDilemma-v0"),
    "arenas": ("marl_arenas", "Soccer-v0"),
}
OURS = {"lbforaging", "ipd-env", "marl-arenas", "marl-baselines"}
STRANGERS = {"ipd", "marl", "baselines"}
BRIEF = "--steps 400 --envs 10 --warmup-steps 100 --final-episodes 10"


def run(command, words):
    return subprocess.check_output([Path(sys.executable).with_name(command), *words.split()])


def imported(name):
    package = importlib.import_module(name)
    assert Path(package.__file__).is_relative_to(sys.prefix)
    assert Path(package.__file__).with_name("py.typed").exists()
    return package


def play(name, env_id):
    package = imported(name)
    env = gymnasium.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    env.action_space.seed(0)
    first = env.render()
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
    assert (env.render() != first).any()
    assert len(package.parallel_env(env_id).reset()[0]) == 2
    if name == "lbforaging":
        run("lbforaging-play", "--help")


def train(env):
    imported("marl_baselines")
    run("marl", f"train maddpg --env {env} {BRIEF} --out run")
    assert b"greedy" in run("marl", "evaluate run --episodes 10")
    assert Path("run/curves.png").exists()


wanted = sys.argv[1]
installed = {found.name.lower(): found for found in distributions()}
assert not installed.keys() & STRANGERS
assert len(installed.keys() & OURS) == (4 if wanted == "root" else 1)
for name in installed.keys() & OURS:
    assert installed[name].read_text("direct_url.json"), f"{name} came from an index"

if wanted in GAMES:
    assert find_spec("torch") is None
    assert find_spec("numba") is None
    play(*GAMES[wanted])
elif wanted == "baselines":
    train("mpe2.simple_spread_v4:parallel_env")
else:
    for game in GAMES.values():
        play(*game)
    train(GAMES["lbforaging"][1])
    run("marl", "reproduce soccer --scale smoke")
