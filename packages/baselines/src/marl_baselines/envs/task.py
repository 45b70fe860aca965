"""Finding an environment by id, and making vector envs of it."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv

from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError


@dataclass(frozen=True)
class Task:
    """An environment with its options. It can be sent to another process."""

    name: str
    spec: EnvSpec
    options: Mapping[str, Any]

    def make(self, count: int) -> VectorEnv[Any, Any, Any]:
        """Return a vector env that resets in the step that ends an episode, so has no fillers."""
        return gymnasium.make_vec(
            self.spec, count, autoreset_mode=AutoresetMode.SAME_STEP, **self.options
        )

    def team(self) -> Team:
        """Make the environment once, to check its options and read its spaces."""
        try:
            envs = self.make(1)
        except (TypeError, ValueError, gymnasium.error.Error) as error:
            raise UserError(f"cannot make {self.spec.id} with {self.options}: {error}") from None
        seen, acts = envs.single_observation_space, envs.single_action_space
        envs.close()
        if not (
            isinstance(acts, MultiDiscrete) and acts.nvec.ndim == 1 and len(set(acts.nvec)) == 1
        ):
            raise UserError(
                f"{self.spec.id} must give each agent the same discrete actions: {acts}"
            )
        if not (isinstance(seen, Box) and seen.shape[:1] == acts.shape):
            raise UserError(f"{self.spec.id} must observe a Box with a row per agent: {seen}")
        return Team(
            agents=len(acts.nvec),
            obs_size=seen.low[0].size,
            actions=int(acts.nvec[0]),
            shared_reward=bool(envs.metadata.get("shared_reward")),
        )


def find_task(env: str, options: Mapping[str, Any]) -> Task:
    """Look up `id` or `module:id`. An id with no version stands for the highest one."""
    load_environment_packages()
    module, colon, name = env.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        namespace, stem, version = parse_env_id(name)
        if version is None:
            name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
        spec = gymnasium.spec(name)
    except (ImportError, gymnasium.error.Error) as error:
        raise UserError(f"unknown environment {env!r}: {error}") from None
    if spec.vector_entry_point is None:
        raise UserError(f"{spec.id} has no native vector env, which training needs")
    return Task(f"{module}{colon}{spec.id}", spec, options)


@cache
def load_environment_packages() -> None:
    """Import the installed packages that offer environments, so that a bare id is enough."""
    for package in entry_points(group="marl.environments"):
        package.load()
