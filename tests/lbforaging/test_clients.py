"""The calls that three frameworks make, as they make them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import flatten
from gymnasium.vector import AsyncVectorEnv
from gymnasium.wrappers import TimeLimit

from lbforaging.foraging.environment import ForagingEnv
from support.episodes import listed

ID = "lbforaging:Foraging-8x8-2p-2f-v3"


def test_epymarl(display):
    env = TimeLimit(gymnasium.make(ID), max_episode_steps=100)
    assert env.unwrapped.n_agents == len(env.action_space) == len(env.observation_space) == 2
    assert max(env.action_space, key=lambda space: space.n).n == 6
    assert not hasattr(env.unwrapped, "state_size")
    env.unwrapped.seed(0)
    firsts = []
    for _ in range(2):
        obs, _ = env.reset(seed=None, options=None)
        firsts.append(flatten(env.observation_space[0], obs[0]).tolist())
        steps, done = 0, False
        while not done:
            obs, rewards, terminated, truncated, info = env.step([0, 0])
            steps, done = steps + 1, terminated or truncated
        assert (steps, sum(rewards), tuple(rewards), info) == (50, 0, (0, 0), {})
    assert firsts == [[2, 5, 2, 6, 4, 2, 5, 4, 1, 2, 0, 1], [5, 1, 2, 6, 4, 1, 5, 5, 2, 4, 7, 1]]
    assert env.render() is True
    env.close()


class EpisodeReturns(gymnasium.Wrapper):
    """Like the book's wrappers, it stacks, sums, and writes into `info`."""

    def __init__(self, seed, **options):
        super().__init__(TimeLimit(gymnasium.make(ID, render_mode=None, **options), 25))
        self.reset(seed=seed)

    def reset(self, **arguments):
        self.returns = np.zeros(self.unwrapped.n_agents)
        return super().reset(**arguments)

    def step(self, actions):
        obs, rewards, terminated, truncated, info = super().step(actions)
        assert info == {}
        assert np.stack(obs).shape == (2, 12)
        self.returns += np.array(rewards)
        info["team_return"] = sum(self.returns)
        return obs, rewards, terminated, truncated, info


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_marl_books_actor_critic_in_subprocesses():
    same_step = {"autoreset_mode": "SameStep"} if hasattr(gymnasium.vector, "AutoresetMode") else {}
    envs = AsyncVectorEnv([lambda i=i: EpisodeReturns(7 + i) for i in range(3)], **same_step)
    obs, _ = envs.reset()
    assert listed(obs[1][2]) == listed(EpisodeReturns(9).reset()[0][1])
    for _ in range(25):
        obs, rewards, _, truncated, info = envs.step([[0, 0, 0], [0, 0, 0]])
        assert (rewards.shape, rewards.dtype) == ((3, 2), np.float64)
    envs.close()
    assert truncated.all()
    assert "final_info" in info
    assert "action_mask" not in info


def test_the_marl_books_videos_and_proper_termination():
    env = gymnasium.make(ID, render_mode="rgb_array", terminate_on_timeout=True)
    env.reset(seed=0)
    assert env.unwrapped.render().shape == (409, 409, 3)
    assert [env.step([0, 0])[2] for _ in range(50)][-2:] == [False, True]


@pytest.mark.parametrize("terminate_on_timeout", [False, True])
def test_torchrl(terminate_on_timeout):
    ids = [name for name in gymnasium.registry if name.startswith("Foraging-")]
    assert "Foraging-15x15-3p-5f-v3" in ids
    env = gymnasium.make(ID, disable_env_checker=True, terminate_on_timeout=terminate_on_timeout)
    inner = env.unwrapped
    assert isinstance(inner, ForagingEnv)
    env.reset(seed=0)
    while not any(env.step(np.zeros(2, np.int64))[2:4]):
        assert inner.current_step < inner._max_episode_steps
    assert inner.current_step >= inner._max_episode_steps
    assert inner.field.any()
