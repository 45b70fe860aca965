"""The PettingZoo interfaces. Importing this module puts the ids into PettingZoo's registries."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any, TypeAlias

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Space
from numpy.typing import NDArray
from pettingzoo.utils import OrderEnforcingWrapper
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from lbforaging.checks import joint_actions
from lbforaging.foraging import ForagingEnv
from lbforaging.kernels.board import ACTIONS
from lbforaging.registration import ENTRY_POINT, options_of

Obs: TypeAlias = NDArray[np.float32]
Infos: TypeAlias = dict[str, dict[str, Any]]
Flags: TypeAlias = dict[str, bool]


def parallel_env(id: str | None = None, **options: Any) -> "ForagingParallelEnv":
    """Make a Parallel env from any foraging id, from options, or from an id with some changed."""
    return ForagingParallelEnv(**(options if id is None else options_of(id) | options))


def env(id: str | None = None, **options: Any) -> "ForagingAECEnv":
    """Make an AEC env: agents choose in turn, and the board changes when the last has chosen."""
    return ForagingAECEnv(parallel_to_aec_wrapper(parallel_env(id, **options)))


class ForagingParallelEnv(pettingzoo.ParallelEnv[str, Obs, Any]):
    """Agents are `agent_0`, `agent_1` and so on. `foraging` is the Gymnasium env underneath."""

    metadata: dict[str, Any] = {**ForagingEnv.metadata, "name": "lbforaging"}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        self.foraging = inner = ForagingEnv(**options)
        self.metadata = self.metadata | inner.metadata
        self.render_mode = inner.render_mode
        self.possible_agents = names = [f"agent_{index}" for index in range(inner.n_agents)]
        self.agents = []
        boxes: list[Space[Any]] = [inner.game.observation_space() for _ in names]
        self.observation_spaces = dict(zip(names, boxes, strict=True))
        self.action_spaces = {name: inner.action_space[at] for at, name in enumerate(names)}  # type: ignore[index]
        self.state_space = inner.state_space

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that `reset` seeds, from which wrappers such as SuperSuit's draw."""
        return self.foraging.np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.foraging.np_random = generator

    @property
    def viewer(self) -> Any:
        return self.foraging.viewer

    @property
    def max_cycles(self) -> int:
        return self.foraging.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.foraging.max_cycles = steps

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Obs], Infos]:
        obs, info = self.foraging.reset(seed=seed, options=options)
        self.agents = self.possible_agents.copy()
        return dict(zip(self.agents, obs, strict=True)), self._infos(info)

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Obs], dict[str, float], Flags, Flags, Infos]:
        names = self.agents
        if not names:
            self.foraging.step([0] * len(self.possible_agents))  # raises or warns
            return {}, {}, {}, {}, {}
        if not isinstance(actions, Mapping) or actions.keys() != self.action_spaces.keys():
            raise ValueError(f"expected a dict with an action for each of {names}, got {actions!r}")
        obs, rewards, terminated, truncated, info = self.foraging.step([actions[n] for n in names])
        if terminated or truncated:
            self.agents = []
        return (
            dict(zip(names, obs, strict=True)),
            dict(zip(names, rewards, strict=True)),
            dict.fromkeys(names, terminated),
            dict.fromkeys(names, truncated),
            self._infos(info),
        )

    def _infos(self, info: dict[str, Any]) -> Infos:
        if not info:
            return {name: {} for name in self.possible_agents}
        masks = zip(self.possible_agents, info["action_mask"], strict=True)
        return {name: {"action_mask": mask} for name, mask in masks}

    def state(self) -> Obs:
        """Return (row, col, level) of all foods, then of all agents in index order."""
        return self.foraging.state()

    def get_state(self) -> dict[str, Any]:
        return self.foraging.get_state()

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.foraging.set_state(state)
        self.agents = [] if self.foraging.game_over else self.possible_agents.copy()

    def render(self) -> Any:
        shown = self.foraging.render()
        return None if isinstance(shown, bool) else shown

    def close(self) -> None:
        self.foraging.close()


class ForagingAECEnv(OrderEnforcingWrapper[str, Obs, Any]):
    """Refuses a bad action in the turn in which it is given, and not when the last agent acts."""

    # A wrapper finds these through `__getattr__`, which would take most of a turn.
    agents: Any = property(attrgetter("env.agents"))
    agent_selection: Any = property(attrgetter("env.agent_selection"))

    def last(self, observe: bool = True) -> Any:
        return self.env.last(observe) if self._has_reset else super().last(observe)

    def step(self, action: Any) -> None:
        is_plain = isinstance(action, int | np.integer) and 0 <= action < ACTIONS
        if not is_plain and self.unwrapped.agents:
            action = joint_actions([action], (1,))[0]
        super().step(action)


def add_to_registries(specs: Iterable[EnvSpec]) -> None:
    """Give PettingZoo the foraging ids among Gymnasium's `specs` that it does not have yet."""
    if not hasattr(pettingzoo, "register"):  # the releases for Gymnasium 0.29 have no registry
        return
    for spec in specs:
        if spec.entry_point == ENTRY_POINT and spec.id not in pettingzoo.parallel_registry:
            options = options_of(spec.id)
            pettingzoo.register("parallel", spec.id, parallel_env, kwargs=options)
            pettingzoo.register("aec", spec.id, env, kwargs=options)


add_to_registries(gymnasium.registry.values())
