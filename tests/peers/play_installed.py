"""Play an episode with a freshly installed `lbforaging`. `nox -s build` runs this."""

import sys
from importlib.util import find_spec
from pathlib import Path

import gymnasium

import lbforaging
from lbforaging.agents import H4

assert Path(lbforaging.__file__).is_relative_to(sys.prefix)
assert Path(lbforaging.__file__).with_name("py.typed").exists()
assert find_spec("torch") is None
assert find_spec("numba") is None

env = gymnasium.make("Foraging-8x8-2p-2f-v4", render_mode="rgb_array")
obs, _ = env.reset(seed=0)
agents = [H4(player, seed=0) for player in env.players]
while not env.game_over:
    obs, *_ = env.step([agent.act(seen) for agent, seen in zip(agents, obs, strict=True)])
assert sum(player.score for player in env.players) > 0
assert env.render().shape == (409, 409, 3)
assert len(lbforaging.parallel_env().reset()[0]) == 2
