"""MAgent2's battle (Zheng et al. 2018), with a fault of release 0.3.4 mended."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from pettingzoo.utils import BaseParallelWrapper

from marl_arenas.core.checks import whole
from marl_arenas.core.seeding import checked_seed

TEAMS = ("red", "blue")
DEFAULT_STEPS = 100

ByAgent = dict[str, Any]


def parallel_env(
    map_size: int = 20,
    max_cycles: int | None = None,
    *,
    max_episode_steps: int | None = None,
    **options: Any,
) -> "Battle":
    """Make `battle_v4`, with its options. A map of 20 has 12 agents a side, and 40 has 64."""
    try:
        from magent2.environments import battle_v4
    except ImportError:
        raise ImportError(
            "this needs magent2; in the repository, run pip install './packages/arenas[battle]'"
        ) from None
    if max_cycles is None:
        max_cycles = DEFAULT_STEPS if max_episode_steps is None else max_episode_steps
    sizes = whole("map_size", map_size, 12, 1_000), whole("max_cycles", max_cycles, 1, 10**9)
    return Battle(battle_v4.parallel_env(map_size=sizes[0], max_cycles=sizes[1], **options))


class Battle(BaseParallelWrapper[str, Any, Any]):
    """It also says who is on which team, and gives each team's kills so far in every info."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.game = env
        self._sizes: list[int] = []  # of the teams, once an episode has started
        teams = [TEAMS.index(name.partition("_")[0]) for name in env.possible_agents]
        kills = {f"{name}_kills": [0, teams.count(1 - side)] for side, name in enumerate(TEAMS)}
        self.metadata = env.metadata | {
            "teams": teams,
            "seed_bits": 31,
            "reports": list(kills),
            "ranges": kills,
        }

    def _living(self) -> list[int]:
        return [self.game.env.get_num(handle) for handle in self.game.handles]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        seed = None if seed is None else checked_seed(seed)
        if seed is not None or not hasattr(self.game, "np_random"):
            self.game.np_random = np.random.default_rng(seed)  # for wrappers such as SuperSuit's
        # Its seeds have 32 bits.
        obs, infos = self.game.reset(seed=None if seed is None else seed % 2**31, options=options)
        # It counts the teams before it places them, so that blue would play red's first actions.
        self.game.team_sizes, self._sizes = self._living(), self._living()
        return obs, self._with_kills(infos)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._check(actions)
        if not self.game.agents:
            return {}, {}, {}, {}, {}  # PettingZoo's custom, by which SuperSuit sees the end
        obs, rewards, terminated, truncated, infos = self.game.step(actions)
        return obs, rewards, terminated, truncated, self._with_kills(infos)

    def _check(self, actions: ByAgent) -> None:
        """Refuse what would crash the process, as MAgent2's engine checks nothing."""
        if not self._sizes or (actions and not self.game.agents):
            raise ResetNeeded("call reset() first, and again after an episode has ended")
        for name in self.game.agents:
            action, count = actions.get(name), int(self.game.action_spaces[name].n)
            if action is None or not 0 <= action < count:
                raise ValueError(f"{name} needs an action from 0 to {count - 1}, got {action!r}")

    def _with_kills(self, infos: ByAgent) -> ByAgent:
        """Survivors of a wipe-out are flagged as terminated too, so the flags cannot tell."""
        lost = [size - left for size, left in zip(self._sizes, self._living(), strict=True)]
        return {name: {"red_kills": lost[1], "blue_kills": lost[0]} for name in infos}
