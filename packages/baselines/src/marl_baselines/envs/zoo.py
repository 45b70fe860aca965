"""The adapters for PettingZoo's environments."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pettingzoo.utils

from marl_baselines.envs.adapters import Adapter, Rows, Step, parts_of
from marl_baselines.envs.codec import ALIVE, MASK, Codec
from marl_baselines.envs.layout import WAITING
from marl_baselines.errors import UserError

TURNS = "its agents take turns, so name its env in place of parallel_env"
ALL = "__all__"  # RLlib's flag for the whole episode


def adapted(env: Any, generators: Collection[str], turns: bool) -> Adapter:
    """With `turns`, an agent that leaves a parallel env with no flag waits, and may come back."""
    if isinstance(env, pettingzoo.AECEnv):
        if not getattr(env, "metadata", {}).get("is_parallelizable"):
            return TurnAdapter(env, generators)
        env = pettingzoo.utils.aec_to_parallel(env)
    if not isinstance(env, pettingzoo.ParallelEnv):
        raise UserError(f"it gives a {type(env).__name__}, which is no PettingZoo env")
    return ZooAdapter(env, generators, turns)


def _codec_of(env: Any, turns: bool) -> Codec:
    """Read an environment that has been reset, since some have their spaces only then."""
    for name, meaning in {"possible_agents": "may ever act", "agents": "act now"}.items():
        if not list(getattr(env, name, ())):
            raise UserError(
                f"after reset() it must have {name}, a list of the agents that {meaning}"
            )
    names = list(env.possible_agents)
    seen, acts = list(map(env.observation_space, names)), list(map(env.action_space, names))
    codec = Codec(names, seen, acts, masked=True, metadata=getattr(env, "metadata", {}))
    codec.layout, codec.needs_flags = replace(codec.layout, turns=turns), True
    return codec


class TurnAdapter(Adapter):
    """An AEC env. A step is one agent's turn, during which the others wait."""

    def __init__(self, env: Any, generators: Collection[str]) -> None:
        super().__init__(env, generators)
        env.reset(seed=0)
        self.codec = _codec_of(env, turns=True)
        self.places = {name: agent for agent, name in enumerate(self.codec.names)}
        self.done: set[Any] = set()

    def _rows(self, cut: Collection[Any] = ()) -> Rows:
        """Show the agents that were just truncated, and the one whose turn it is."""
        env, rows = self.env, self.codec.blank()
        if strangers := set(env.agents) - self.places.keys():
            raise UserError(f"its agent {strangers.pop()!r} is not among its possible_agents")
        self.info = env.infos.get(env.agent_selection, {})
        for name in cut:
            self.codec.fill(rows, self.places[name], env.observe(name), env.infos[name].get(MASK))
            rows[self.places[name], -1] = 0
        if living := [self.places[name] for name in env.agents if name not in self.done]:
            for _ in range(len(self.done)):  # each of these is due one step with no action
                if env.agent_selection in self.done:
                    env.step(None)
            rows[living, -1], name = WAITING, env.agent_selection
            self.observed = env.observe(name)
            self.codec.fill(rows, self.places[name], self.observed, env.infos[name].get(MASK))
        return rows

    def _reset(self, seed: int | None) -> Rows:
        self.env.reset(seed=seed)
        self.done = set()
        return self._rows()

    def _step(self, actions: Sequence[int]) -> Step:
        env, mover = self.env, self.places[self.env.agent_selection]
        before = set(env.agents)
        env.step(self.codec.action(mover, actions[mover]))
        rewards, listed = env.rewards, set(env.agents)
        living = (before | listed) - self.done
        paid = [rewards.get(name, 0.0) if name in living else 0.0 for name in self.places]
        dead = {name for name in living if name not in listed or env.terminations[name]}
        cut = {name for name in living - dead if env.truncations[name]}
        self.done |= dead | cut
        over = living <= self.done
        return self._rows(cut), paid, over and not cut, over and bool(cut)


class ZooAdapter(Adapter):
    """Agents may leave and join. An episode ends once each is gone, terminated or truncated."""

    def __init__(self, env: Any, generators: Collection[str], turns: bool) -> None:
        super().__init__(env, generators)
        parts_of("reset", env.reset(seed=0))
        self.codec = _codec_of(env, turns)
        self.places = {name: agent for agent, name in enumerate(self.codec.names)}
        self.done: set[Any] = set()  # terminated or truncated, but still listed in `agents`
        self.away: set[Any] = set()  # no longer listed, though no flag ended their episode

    def _check(self, what: str, by_agent: Any) -> None:
        if not isinstance(by_agent, dict | Mapping):  # the first is faster to check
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
                if name not in acting:
                    rows[agent, -1] = 0  # a truncated agent has a future, but no turn
        for name in self.away if self.codec.layout.turns else ():
            rows[self.places[name]], rows[self.places[name], -1] = 0, WAITING
        return rows

    def _reset(self, seed: int | None) -> Rows:
        obs, infos = parts_of("reset", self.env.reset(seed=seed))
        self.done, self.away = set(), set()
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
        if self.away or acted != listed:
            self.codec.has_waits |= bool(self.away & listed)
            self.away = (self.away | acted) - listed - dead - cut
        # One that left on an earlier step stays away, even if it is still given observations.
        gone = dead | (places.keys() - acted - (listed - self.done))
        over = listed <= self.done
        return (
            self._rows(obs, infos, gone),
            paid,
            over and acted <= dead,
            over and not acted <= dead,
        )
