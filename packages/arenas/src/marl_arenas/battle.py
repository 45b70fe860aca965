"""MAgent2's battle (Zheng et al. 2018), with a fault of release 0.3.4 mended."""

from typing import Any

from pettingzoo.utils import BaseParallelWrapper

from marl_arenas.core.checks import whole

TEAMS = ("red", "blue")

ByAgent = dict[str, Any]


def parallel_env(map_size: int = 20, max_cycles: int = 100, **options: Any) -> "Battle":
    """Make `battle_v4`, with its options. A map of 20 has 12 agents a side, and 40 has 64."""
    try:
        from magent2.environments import battle_v4
    except ImportError:
        raise ImportError(
            "this needs magent2; in the repository, run pip install './packages/arenas[battle]'"
        ) from None
    sizes = whole("map_size", map_size, 12, 1_000), whole("max_cycles", max_cycles, 1, 10**9)
    return Battle(battle_v4.parallel_env(map_size=sizes[0], max_cycles=sizes[1], **options))


class Battle(BaseParallelWrapper[str, Any, Any]):
    """It also says who is on which team, and gives each team's kills so far in every info."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.game = env
        teams = [TEAMS.index(name.partition("_")[0]) for name in env.possible_agents]
        self.metadata = env.metadata | {"teams": teams, "reports": [f"{x}_kills" for x in TEAMS]}

    def _living(self) -> list[int]:
        return [self.game.env.get_num(handle) for handle in self.game.handles]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        # Its seeds have 32 bits.
        obs, infos = self.game.reset(seed=None if seed is None else seed % 2**31, options=options)
        # It counts the teams before it places them, so that blue would play red's first actions.
        self.game.team_sizes, self._sizes = self._living(), self._living()
        return obs, self._with_kills(infos)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        obs, rewards, terminated, truncated, infos = self.game.step(actions)
        return obs, rewards, terminated, truncated, self._with_kills(infos)

    def _with_kills(self, infos: ByAgent) -> ByAgent:
        """Survivors of a wipe-out are flagged as terminated too, so the flags cannot tell."""
        lost = [size - left for size, left in zip(self._sizes, self._living(), strict=True)]
        return {name: {"red_kills": lost[1], "blue_kills": lost[0]} for name in infos}
