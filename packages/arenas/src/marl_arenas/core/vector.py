"""A batch of games behind Gymnasium's vector API. It needs Gymnasium 1.1 or later."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from marl_arenas.core import saved
from marl_arenas.core.batch import Batch, Mask
from marl_arenas.core.seeding import expand_seed
from marl_arenas.core.spaces import joint_actions, repeated

Obs = NDArray[Any]


class ArenaVectorEnv(VectorEnv[Obs, Any, NDArray[Any]]):
    """E games at once: observations [E, N, ...], actions and rewards [E, N], flags [E].

    Slot i replays the single env that is seeded with entry i of the list of seeds. One integer
    stands for the list `marl_arenas.expand_seed(seed, E)`. It takes the single env's options, and
    `num_threads`, which by default is as many as the batch repays.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        id: str,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self.batch = batch = Batch(num_envs, id, **options)
        self.game = game = batch.game
        if batch.render_mode == "human":
            raise ValueError("a vector env has render_mode 'rgb_array' or 'ansi', got 'human'")
        self.num_envs, self.render_mode = batch.count, batch.render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self._at_once = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._by_hand = self.autoreset_mode is AutoresetMode.DISABLED
        self.metadata = batch.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = repeated(game.observed, game.agents)
        self.observation_space = repeated(game.observed, batch.count, game.agents)
        self.single_state_space = repeated(game.observed, game.agents)
        self.state_space = repeated(game.observed, batch.count, game.agents)
        self.single_action_space = joint_actions(game)
        self.action_space = joint_actions(game, batch.count)
        self._all = np.ones(batch.count, np.bool_)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Obs, dict[str, Any]]:
        """Start all games, or those marked in `options["reset_mask"]`."""
        chosen = np.array((options or {}).get("reset_mask", self._all))
        if chosen.dtype != np.bool_ or chosen.shape != self._all.shape:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {chosen!r}")
        seeds: Any = seed
        if not isinstance(seed, Sequence | np.ndarray):
            seeds = () if seed is None else expand_seed(seed, self.num_envs)
        elif len(seed) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, got {len(seed)}")
        return self.batch.reset(chosen, seeds), self._info(self._all)

    def step(self, actions: Any) -> tuple[Obs, NDArray[np.float64], Mask, Mask, dict[str, Any]]:
        batch = self.batch
        batch.check_started()
        if self._by_hand and batch.slots.ended.any():
            raise ResetNeeded(f"games {np.flatnonzero(batch.slots.ended)} have ended: reset them")
        obs, rewards, terminated, truncated, endings = batch.step(actions)
        if not (endings and self._at_once):
            return obs, rewards, terminated, truncated, self._info(self._all)
        ended, final_obs = batch.slots.ended.copy(), np.empty(self.num_envs, object)
        final_obs[ended] = np.fromiter(obs[ended], object, endings)
        final = {"final_obs": final_obs, "final_info": self._info(ended)}
        final |= {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        obs = batch.reset(ended)
        return obs, rewards, terminated, truncated, self._info(self._all) | final

    def _info(self, given: Mask) -> dict[str, Any]:
        info: dict[str, Any] = self.game.info(self.batch.state)
        return info and info | {f"_{key}": given.copy() for key in info}

    def state(self) -> Obs:
        """Return [E, N, ...]: the observations of all agents."""
        return self.batch.observe()

    def counterfactuals(self, actions: Any, others: Any) -> NDArray[np.float64]:
        """Return [E, N]: the shared reward if agent i alone had played its action in `others`."""
        return self.game.counterfactuals(self.batch.checked(actions), self.batch.checked(others))

    def scripted_policies(self, seed: int) -> dict[str, Any]:
        """Return the game's scripts. They act on this env's state, whatever they are given."""
        scripts = self.game.scripts(seed).items()
        return {name: lambda obs=None, act=act: act(self.batch.state) for name, act in scripts}

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        return saved.saved(self.batch)

    def set_state(self, state: Mapping[str, Any]) -> None:
        saved.restore(self.batch, state)

    def render(self) -> tuple[Any, ...] | None:
        return tuple(map(self.batch.render, range(self.num_envs))) if self.render_mode else None
