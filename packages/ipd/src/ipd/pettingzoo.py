"""The PettingZoo interfaces. Importing this module puts the ids into PettingZoo's registries."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
import pettingzoo
from gymnasium.spaces import Space
from numpy.typing import NDArray
from pettingzoo.utils import OrderEnforcingWrapper
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from ipd.presets import PRESETS
from ipd.single import MatrixGameEnv

Obs: TypeAlias = NDArray[Any]
ByAgent: TypeAlias = dict[str, Any]


def parallel_env(
    id: str = "IteratedPrisonersDilemma-v0", **options: Any
) -> "MatrixGameParallelEnv":
    """Make a Parallel env from a Gymnasium id, with the options of `ipd.game.Game`."""
    preset = str(id).removeprefix("ipd:").removesuffix("-v0")
    return MatrixGameParallelEnv(preset=preset, **options)


def env(id: str = "IteratedPrisonersDilemma-v0", **options: Any) -> "MatrixGameAECEnv":
    """Make an AEC env. The second player does not see the first one's choice."""
    return MatrixGameAECEnv(parallel_to_aec_wrapper(parallel_env(id, **options)))


class MatrixGameParallelEnv(pettingzoo.ParallelEnv[str, Obs, Any]):
    """`agent_0` picks the row and `agent_1` the column. `single` is the Gymnasium env within."""

    def __init__(self, **options: Any) -> None:
        self.single = single = MatrixGameEnv(**options)
        self.metadata = single.metadata | {"name": single.game.preset}
        self.render_mode, self.payoffs = single.render_mode, single.payoffs
        self.possible_agents, self.agents = ["agent_0", "agent_1"][: single.game.agents], []
        self.observation_spaces = self._named(single.observation_space)
        self.action_spaces = self._named(single.action_space)
        self.state_space = single.state_space

    def _named(self, values: Any) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that `reset` seeds, from which wrappers such as SuperSuit's draw."""
        return self.single.np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.single.np_random = generator

    @property
    def viewer(self) -> Any:
        return self.single.viewer

    @property
    def max_cycles(self) -> int:
        return self.single.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.single.max_cycles = steps

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        obs, _ = self.single.reset(seed=seed)
        self.agents = self.possible_agents.copy()
        return self._named(obs), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents and actions == {} and self.single.started:
            return {}, {}, {}, {}, {}  # PettingZoo's custom, by which SuperSuit sees the end
        names = self.possible_agents
        if self.agents and not (isinstance(actions, Mapping) and actions.keys() == set(names)):
            raise ValueError(f"expected a dict with an action for each of {names}, got {actions!r}")
        obs, rewards, *flags, _ = self.single.step([actions[name] for name in self.agents])
        if self.single.ended:
            self.agents = []
        terminated, truncated = (dict.fromkeys(names, flag) for flag in flags)
        return self._named(obs), self._named(rewards), terminated, truncated, {x: {} for x in names}

    def state(self) -> Obs:
        """Return the rounds played, then the row player's memory."""
        return self.single.state()

    def get_state(self) -> dict[str, Any]:
        return self.single.get_state()

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.single.set_state(state)
        self.agents = [] if self.single.ended else self.possible_agents.copy()

    def render(self) -> Any:
        return self.single.render()

    def close(self) -> None:
        self.single.close()


class MatrixGameAECEnv(OrderEnforcingWrapper[str, Obs, Any]):
    """Refuses a bad action in the turn in which it is given, and not when the last agent acts."""

    # A wrapper finds these through `__getattr__`, which would take most of a turn.
    agents: Any = property(attrgetter("env.agents"))
    agent_selection: Any = property(attrgetter("env.agent_selection"))

    def last(self, observe: bool = True) -> Any:
        return self.env.last(observe) if self._has_reset else super().last(observe)

    def step(self, action: Any) -> None:
        inner: Any = self.unwrapped
        if inner.agents:
            action = inner.single.checked(inner.agents.index(self.agent_selection), action)
        super().step(action)


if hasattr(pettingzoo, "register"):  # the releases for Gymnasium 0.29 have no registry
    for _id in (f"{name}-v0" for name in PRESETS):
        pettingzoo.register("parallel", _id, parallel_env, kwargs={"id": _id})
        pettingzoo.register("aec", _id, env, kwargs={"id": _id})
