"""Lets `gymnasium.make(id, max_episode_steps=...)` set the game's own time limit."""

import sys
import warnings
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec


class FollowsTimeLimit:
    """The base of an env with `max_cycles`, which then follows Gymnasium's `max_episode_steps`.

    `make` spends that argument on a `TimeLimit` wrapper, which can only shorten an episode, and
    leaves it out of the spec that it gives the env. So the value is read from `make`'s frame.
    """

    max_cycles: Any
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec, caller = spec, sys._getframe(1)
        if spec is None or caller.f_globals["__name__"] != gymnasium.envs.registration.__name__:
            return
        given = caller.f_locals
        steps = given.get("max_episode_steps")
        if steps is None:
            steps = getattr(given.get("env_spec"), "max_episode_steps", None)
        if steps in (None, -1):  # -1 asks for no wrapper
            return
        if spec.kwargs.get("max_cycles") is None:
            self.max_cycles = spec.kwargs["max_episode_steps"] = steps
        elif steps != self.max_cycles:
            warnings.warn(
                f"max_cycles={self.max_cycles} and max_episode_steps={steps} differ, and episodes "
                "end at the shorter; give only max_episode_steps",
                stacklevel=3,
            )
            self.max_cycles = min(steps, self.max_cycles)
