"""Draw `foraging.gif`: the first three boards that two H4 agents clear."""

from pathlib import Path

import gymnasium
from PIL import Image

from lbforaging.agents import H4

env = gymnasium.make(
    "Foraging-6x6-2p-2f-coop-v4", render_mode="rgb_array", field_size=(5, 9), sight=9
)
agents = [H4(player, seed=index) for index, player in enumerate(env.players)]
episodes = []
for seed in range(40):
    obs, _ = env.reset(seed=seed)
    frames = [env.render()] * 3
    while not env.game_over:
        obs, *_ = env.step([agent.act(own) for agent, own in zip(agents, obs, strict=True)])
        frames.append(env.render())
    if not env.field.any():
        episodes.append(frames)
first, *rest = (Image.fromarray(frame) for frames in episodes[:3] for frame in frames)
first.save(
    Path(__file__).with_name("foraging.gif"),
    save_all=True,
    append_images=rest,
    duration=280,
    loop=0,
)
