"""The PettingZoo interfaces. Importing this module puts the ids into PettingZoo's registries."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
import pettingzoo
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray
from pettingzoo.utils import OrderEnforcingWrapper
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from marl_arenas.core.game import AGENT_INFO
from marl_arenas.core.single import ArenaEnv
from marl_arenas.core.spaces import own_actions, repeated, shortened
from marl_arenas.registration import IDS

MAX_NAMED_AGENTS = 100_000

ByAgent: TypeAlias = dict[str, Any]
_MAPPINGS = (dict, Mapping)  # the first is much quicker to test for


def parallel_env(id: str, **options: Any) -> "ArenaParallelEnv":
    """Make a Parallel env from a Gymnasium id, with that id's options."""
    return ArenaParallelEnv(id, **options)


def env(id: str, **options: Any) -> "ArenaAECEnv":
    """Make an AEC env: agents choose in turn, and the game moves when the last has chosen."""
    return ArenaAECEnv(parallel_to_aec_wrapper(parallel_env(id, **options)))


def _if_unequal(sizes: list[int]) -> list[int] | None:
    return sizes if len(set(sizes)) > 1 else None


class ArenaParallelEnv(pettingzoo.ParallelEnv[str, Any, Any]):
    """Agents are `agent_0`, `agent_1` and so on, unless their game names them by role.

    `single` is the Gymnasium env within. What that pads to one length has each agent's own here.
    Where agents come and go, each name is a slot that stays, with `alive` in its info.
    """

    def __init__(self, id: str, **options: Any) -> None:
        self.single = single = ArenaEnv(id, **options)
        self.game = game = single.game
        if game.agents > MAX_NAMED_AGENTS:
            raise ValueError(
                f"{game.agents:,} agents are more than dicts can serve, {MAX_NAMED_AGENTS:,}; "
                "use gymnasium.make, which gives arrays"
            )
        self.metadata, self.render_mode = (
            single.metadata | {"name": game.id, "crowd": False, "counterfactuals": False},
            single.render_mode,
        )
        self.possible_agents, self.agents = game.agent_names(), []
        self._observation_sizes = _if_unequal(game.declared.get("observation_sizes", []))
        self._action_sizes = _if_unequal(game.declared.get("action_sizes", []))
        whole = [None] * game.agents
        self.observation_spaces = self._named(
            shortened(repeated(game.observed), size) for size in self._observation_sizes or whole
        )
        self.action_spaces = self._named(
            shortened(own_actions(game, agent), size)
            for agent, size in enumerate(self._action_sizes or whole)
        )
        self._all = [dict.fromkeys(self.possible_agents, flag) for flag in (False, True)]
        self.state_space = single.state_space

    def _named(self, values: Any) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def _unpadded(self, obs: Any) -> ByAgent:
        if sizes := self._observation_sizes:
            obs = [row[:size] for row, size in zip(obs, sizes, strict=True)]
        return self._named(obs)

    def _padded(self, name: str, action: Any) -> Any:
        space: Any = self.action_spaces[name]
        longest = self.single.action_space[0].shape[0]  # type: ignore[index]
        if np.asarray(action, object).shape != space.shape:
            raise ValueError(f"expected an action in {space} for {name}, got {action!r:.200}")
        return np.concatenate([action, np.zeros(longest - space.shape[0])])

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
        obs, info = self.single.reset(seed=seed)
        self.agents = self.possible_agents.copy()
        return self._unpadded(obs), self._infos(info)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents and actions == {} and self.single.batch.started:
            return {}, {}, {}, {}, {}  # PettingZoo's custom, by which SuperSuit sees the end
        names = self.agents
        if names and not (
            isinstance(actions, _MAPPINGS) and actions.keys() == self.action_spaces.keys()
        ):
            raise ValueError(f"expected a dict with an action for each agent, got {actions!r:.200}")
        joint = [self._padded(x, actions[x]) if self._action_sizes else actions[x] for x in names]
        obs, rewards, terminated, truncated, info = self.single.step(joint)
        if terminated or truncated:
            self.agents = []
        paid = self._named(rewards.tolist() if self.game.crowd else rewards)
        flags = self._all[terminated].copy(), self._all[truncated].copy()
        return self._unpadded(obs), paid, *flags, self._infos(info)

    def _infos(self, info: dict[str, Any]) -> ByAgent:
        if not info:
            return {name: {} for name in self.possible_agents}
        each = [info.copy() for _ in self.possible_agents]
        for key in info.keys() & AGENT_INFO:
            for own, value in zip(each, info[key], strict=True):
                own[key] = value
        infos = self._named(each)
        for name in infos if "action_mask" in info else ():  # an agent may have fewer actions
            space: Any = self.action_spaces[name]
            infos[name]["action_mask"] = infos[name]["action_mask"][: space.n]
        return infos

    def state(self) -> NDArray[Any]:
        """Return the observations of all agents."""
        return self.single.state()  # type: ignore[no-any-return]

    def get_state(self) -> dict[str, Any]:
        return self.single.get_state()

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.single.set_state(state)
        self.agents = [] if self.single.ended else self.possible_agents.copy()

    def render(self) -> Any:
        return self.single.render()

    def close(self) -> None:
        self.single.close()


class ArenaAECEnv(OrderEnforcingWrapper[str, Any, Any]):
    """Refuses a bad action in the turn in which it is given, and not when the last agent acts."""

    # A wrapper finds these through `__getattr__`, which would take most of a turn.
    agents: Any = property(attrgetter("env.agents"))
    agent_selection: Any = property(attrgetter("env.agent_selection"))

    def last(self, observe: bool = True) -> Any:
        return self.env.last(observe) if self._has_reset else super().last(observe)

    def step(self, action: Any) -> None:
        space: Any = self.action_space(self.agent_selection)
        if self.unwrapped.agents:
            if isinstance(space, Box):
                fits = (
                    np.asarray(action, object).shape == space.shape and not np.isnan(action).any()
                )
            else:
                action = int(action) if isinstance(action, np.integer) else action  # `in` is quick
                is_one = type(action) is int or not np.asarray(action, object).ndim
                fits = is_one and action in range(space.n)
            if not fits:
                raise ValueError(f"expected an action in {space}, got {action!r}")
        super().step(action)


if hasattr(pettingzoo, "register"):  # the releases for Gymnasium 0.29 have no registry
    for _id in IDS:
        pettingzoo.register("parallel", _id, parallel_env, kwargs={"id": _id})
        pettingzoo.register("aec", _id, env, kwargs={"id": _id})
