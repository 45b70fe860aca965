"""The adapter for PettingZoo's environments."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pettingzoo.utils

from marl_baselines.envs.adapters import Adapter, Rows, Step, parts_of
from marl_baselines.envs.codec import ALIVE, MASK, Codec
from marl_baselines.errors import UserError

TURNS = "its agents take turns, and these learners need all agents to act at once"
ALL = "__all__"  # RLlib's flag for the whole episode


class ZooAdapter(Adapter):
    """Agents may leave and join. An episode ends once each is gone, terminated or truncated."""

    def __init__(self, env: Any, generators: Collection[str]) -> None:
        if isinstance(env, pettingzoo.AECEnv):
            if not getattr(env, "metadata", {}).get("is_parallelizable"):
                raise UserError(TURNS)
            env = pettingzoo.utils.aec_to_parallel(env)
        if not isinstance(env, pettingzoo.ParallelEnv):
            raise UserError(f"it gives a {type(env).__name__}, which is no PettingZoo env")
        super().__init__(env, generators)
        parts_of("reset", env.reset(seed=0))  # some have their spaces only afterwards
        for name, meaning in {"possible_agents": "may ever act", "agents": "act now"}.items():
            if not list(getattr(env, name, ())):
                raise UserError(
                    f"after reset() it must have {name}, a list of the agents that {meaning}"
                )
        names = list(env.possible_agents)
        seen, acts = list(map(env.observation_space, names)), list(map(env.action_space, names))
        self.codec = Codec(names, seen, acts, masked=True, metadata=getattr(env, "metadata", {}))
        self.places = {name: agent for agent, name in enumerate(names)}
        self.done: set[Any] = set()  # terminated or truncated, but still listed in `agents`
        self.codec.needs_flags = True

    def _check(self, what: str, by_agent: Any) -> None:
        if not isinstance(by_agent, Mapping):
            raise UserError(f"expected a dict of {what} by agent, got {by_agent!r:.100}")

    def _rows(self, obs: Any, infos: Any, gone: Collection[Any]) -> Rows:
        self._check("observations", obs)
        self.observed, rows, acting = obs, self.codec.blank(), set(self.env.agents) - self.done
        if strangers := acting - self.places.keys():
            raise UserError(f"its agent {strangers.pop()!r} is not among its possible_agents")
        if blind := acting - obs.keys():
            raise UserError(f"its agent {blind.pop()!r} is to act, and has no observation")
        self.info = next((infos[name] for name in self.places if name in infos), infos)
        for name, agent in self.places.items():
            info = infos.get(name) or {}
            if name in obs and name not in gone and info.get(ALIVE, True):
                self.codec.fill(rows, agent, obs[name], info.get(MASK))
                rows[agent, -1] = name in acting  # a truncated agent has a future, but no turn
        return rows

    def _reset(self, seed: int | None) -> Rows:
        obs, infos = parts_of("reset", self.env.reset(seed=seed))
        self.done = set()
        return self._rows(obs, infos, self.places.keys() - set(self.env.agents))

    def _step(self, actions: Sequence[int]) -> Step:
        places, listed = self.places, set(self.env.agents)
        joint = {x: self.codec.action(at, actions[at]) for x, at in places.items() if x in listed}
        obs, rewards, terminated, truncated, infos = parts_of("step", self.env.step(joint))
        self._check("rewards", rewards)
        self._check("terminations", terminated)
        self._check("truncations", truncated)
        if strangers := rewards.keys() - places.keys():
            raise UserError(f"it pays {strangers.pop()!r}, who is not among its possible_agents")
        paid = [0.0 if name in self.done else rewards.get(name, 0.0) for name in places]
        acted, listed = listed - self.done, set(self.env.agents)
        dead = {x for x in places if terminated.get(x) or terminated.get(ALL)}
        cut = {x for x in acted if truncated.get(x) or truncated.get(ALL)}
        self.done = (self.done | dead | cut) & listed
        # One that left on an earlier step stays away, even if it is still given observations.
        gone = dead | (places.keys() - acted - (listed - self.done))
        over = listed <= self.done
        return (
            self._rows(obs, infos, gone),
            paid,
            over and acted <= dead,
            over and not acted <= dead,
        )
