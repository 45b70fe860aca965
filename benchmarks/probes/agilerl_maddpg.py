"""AgileRL's MADDPG at matched work, in the loop of its trainer, on its vector env or on ours."""

import gymnasium
import numpy as np
import torch
from agilerl.algorithms import MADDPG
from agilerl.components.data import MultiAgentTransition, transition_to_tensordict
from agilerl.components.replay_buffer import ReplayBuffer
from agilerl.vector.pz_async_vec_env import AsyncPettingZooVecEnv
from timing import answer, arguments, best_rate

import lbforaging

ENV = "Foraging-8x8-2p-2f-v4"
ENVS, BATCH, STEPS_PER_UPDATE = 10, 1024, 100
AGENTS = ["first_0", "second_0"]  # names with one prefix would share their networks

torch.set_num_threads(1)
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


class OurVector:
    """Our native vector env behind AgileRL's interface, which spares it its subprocesses."""

    def __init__(self):
        self.envs = gymnasium.make_vec(ENV, ENVS, autoreset_mode="SameStep")

    def reset(self):
        return by_agent(self.envs.reset()[0]), {}

    def step(self, action):
        obs, reward, terminated, _, _ = self.envs.step(np.column_stack(list(action.values())))
        return by_agent(obs), by_agent(reward), dict.fromkeys(AGENTS, terminated), None, {}

    def close(self):
        self.envs.close()


def renamed_env():
    env = lbforaging.parallel_env(ENV)
    env.observation_spaces = dict(zip(AGENTS, env.observation_spaces.values(), strict=True))
    env.action_spaces = dict(zip(AGENTS, env.action_spaces.values(), strict=True))
    env.possible_agents = AGENTS
    return env


def play() -> int:
    obs, _ = envs.reset()
    for step in range(ENVS, 2001, ENVS):
        action, raw_action = learner.get_action(obs=obs)
        reached, reward, terminated, _, _ = envs.step(action)
        transition = transition_to_tensordict(
            MultiAgentTransition(
                obs=obs, action=raw_action, reward=reward, next_obs=reached, done=terminated
            )
        )
        transition.batch_size = torch.Size([ENVS])
        memory.add(transition)
        if step % STEPS_PER_UPDATE == 0 and len(memory) >= BATCH:
            learner.learn(memory.sample(BATCH))
        obs = reached
    return 2000


if __name__ == "__main__":
    own = arguments()["vector"] == "own"
    envs = AsyncPettingZooVecEnv([renamed_env] * ENVS) if own else OurVector()
    answer(rate=best_rate(play, seconds=5))
    envs.close()
