"""AgileRL's MADDPG at matched work, in the loop of its own trainer, on our vector env."""

import gymnasium
import numpy as np
import torch
from agilerl.algorithms import MADDPG
from agilerl.components.data import MultiAgentTransition, transition_to_tensordict
from agilerl.components.replay_buffer import ReplayBuffer
from timing import answer, best_rate

ENVS, BATCH, STEPS_PER_UPDATE = 10, 1024, 100
AGENTS = ["first_0", "second_0"]  # names with one prefix would share their networks

torch.set_num_threads(1)
envs = gymnasium.make_vec("lbforaging:Foraging-8x8-2p-2f-v4", ENVS, autoreset_mode="SameStep")
# Its networks are an encoder and a head, each with a hidden layer. A latent layer of 8 between
# them leaves fewer multiplications than two hidden layers of 64 have.
layers = {"hidden_size": [64], "layer_norm": False}
learner = MADDPG(
    [gymnasium.spaces.Box(-1, 7, (12,)) for _ in AGENTS],
    [gymnasium.spaces.Discrete(6) for _ in AGENTS],
    AGENTS,
    net_config={"encoder_config": dict(layers), "head_config": dict(layers), "latent_dim": 8},
    vect_noise_dim=ENVS,
    O_U_noise=False,
    batch_size=BATCH,
)
learner.set_training_mode(True)
memory = ReplayBuffer(1_000_000)


def by_agent(array):
    return {agent: array[:, index] for index, agent in enumerate(AGENTS)}


def play() -> int:
    obs = by_agent(envs.reset()[0])
    for step in range(ENVS, 2001, ENVS):
        action, raw_action = learner.get_action(obs=obs)
        reached, reward, terminated, _, _ = envs.step(np.column_stack(list(action.values())))
        transition = transition_to_tensordict(
            MultiAgentTransition(
                obs=obs,
                action=raw_action,
                reward=by_agent(reward),
                next_obs=by_agent(reached),
                done=dict.fromkeys(AGENTS, terminated),
            )
        )
        transition.batch_size = torch.Size([ENVS])
        memory.add(transition)
        if step % STEPS_PER_UPDATE == 0 and len(memory) >= BATCH:
            learner.learn(memory.sample(BATCH))
        obs = by_agent(reached)
    return 2000


answer(rate=best_rate(play, seconds=5))
