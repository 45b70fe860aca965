"""One game behind Gymnasium's API."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from marl_arenas.core import saved
from marl_arenas.core.batch import RENDER_MODES, Batch
from marl_arenas.core.spaces import joint_actions, own_actions, repeated
from marl_arenas.core.time_limit import FollowsTimeLimit
from marl_arenas.core.viewer import Viewer


class ArenaEnv(FollowsTimeLimit, gymnasium.Env[Any, Any]):
    """Spaces are tuples with an entry per agent and rewards a list; for a crowd, all are arrays.

    It takes `max_cycles`, `float_observations`, `render_mode` and the options of its game.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, id: str, **options: Any) -> None:
        self.batch = batch = Batch(1, id, **options)
        self.game = game = batch.game
        self.metadata, self.render_mode = batch.metadata, batch.render_mode
        if game.crowd:
            self.observation_space = repeated(game.observed, game.agents)
            self.action_space = joint_actions(game)
        else:
            agents = range(game.agents)
            self.observation_space = spaces.Tuple(repeated(game.observed) for _ in agents)
            self.action_space = spaces.Tuple(own_actions(game, agent) for agent in agents)
        self.state_space = repeated(game.observed, game.agents)
        self.viewer: Viewer | None = None

    @property
    def max_cycles(self) -> int:
        """The time limit, in steps."""
        return self.batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.batch.set_time_limit(steps)

    @property
    def ended(self) -> bool:
        return bool(self.batch.slots.ended[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs = self.batch.reset(np.ones(1, np.bool_), [seed])
        super().reset(seed=None if seed is None else int(seed))
        return self._shown(obs)

    def step(self, actions: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.ended:
            raise ResetNeeded("call reset() first, and again after an episode has ended")
        joint = actions[None] if type(actions) is np.ndarray else [actions]
        obs, rewards, terminated, truncated, _ = self.batch.step(joint)
        paid = rewards[0] if self.game.crowd else rewards.tolist()[0]
        seen, info = self._shown(obs)
        return seen, paid, terminated.item(), truncated.item(), info

    def _shown(self, obs: Any) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        if info := self.game.info(self.batch.state):
            info = {key: values[0] for key, values in info.items()}
        return obs[0] if self.game.crowd else tuple(obs[0]), info

    def state(self) -> Any:
        """Return the observations of all agents, as one array."""
        return self.batch.observe()[0]

    def counterfactuals(self, actions: Any, others: Any) -> Any:
        """Return [N]: the shared reward if agent i alone had played its action in `others`."""
        return self.game.counterfactuals(*(self.batch.checked([x]) for x in (actions, others)))[0]

    def scripted_policies(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Return the game's scripts. They act on this env's state, whatever they are given."""
        return {x: partial(self._act, script) for x, script in self.game.scripts(seed).items()}

    def _act(self, script: Callable[[Any], Any], obs: Any = None) -> Any:
        return script(self.batch.state)[0]

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        return saved.saved(self.batch)

    def set_state(self, state: Mapping[str, Any]) -> None:
        saved.restore(self.batch, state)

    def render(self) -> Any:
        """In a window, returns False once the user has closed it."""
        if self.render_mode != "human":
            return self.render_mode and self.batch.render(0)
        frame = self.batch.render(0)
        self.viewer = self.viewer or Viewer(frame, self.game.id, self.game.render_fps)
        return None if self.viewer.show(frame) else False

    def close(self) -> None:
        if self.viewer is not None:
            self.viewer.close()
        self.viewer = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"viewer": None}
