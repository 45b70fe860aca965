"""Between each agent's own spaces and the equal rows that learners see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.envs.flatten import Flattener
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.numbering import Numbering, numbering_of
from marl_baselines.errors import UserError

MASK = "action_mask"  # the key of the legal actions, in a Dict observation or in `info`
ALIVE = "alive"  # in the `info` of an env with arrays: which slots hold an agent that acts
TARGET = "target"  # in the same: the right action of each agent
DECLARATIONS = (
    "channel",
    "position",
    "targets",
    "crowd",
    "reports",
    "counterfactuals",
    "observes_mean_action",
    "teams",
    "ranges",
    "seed_bits",
)


class Codec:
    def __init__(
        self,
        names: Sequence[Any],
        observed: Sequence[spaces.Space[Any]],
        actions: Sequence[spaces.Space[Any]],
        masked: bool,
        metadata: Mapping[str, Any],
    ) -> None:
        self.names = list(names)
        self.actions: list[Any] = list(actions)
        continuous = any(isinstance(space, spaces.Box) for space in actions)
        self.flatteners = [Flattener(*pair) for pair in zip(names, observed, strict=True)]
        # What play has shown so far.
        self.needs_flags = False  # action masks, or agents that leave
        self.pays_one_number = self.pays_each = False  # a single 0 is no sign of either
        self.keeps_its_stream = "seed_bits" in metadata or bool(metadata.get("saves_state"))
        for name, acts in zip(names, actions, strict=True):
            if not (_is_bounded(acts) if continuous else isinstance(acts, spaces.Discrete)):
                raise UserError(
                    f"agent {name!r} has actions {acts}; all must be Discrete, or all a bounded "
                    "Box of floats"
                )
        self.sizes = [spaces.flatdim(space) for space in actions]
        boxes: list[Any] = [spaces.flatten_space(space) for space in observed]
        counts = set(self.sizes)
        masked |= len(counts) > 1
        masked |= any(isinstance(space, spaces.Dict) and MASK in space.spaces for space in observed)
        size = max(box.low.size for box in boxes) + masked * (max(counts) + 1)
        bounds = np.full((2, len(boxes), size), np.inf)
        for agent, box in enumerate(boxes):
            bounds[:, agent, : box.low.size] = box.low, box.high
        layouts = {
            tuple((x.path, x.columns.stop, x.space.shape) for x in each.parts)
            for each in self.flatteners
        }
        self.layout = Layout(
            agents=len(boxes),
            obs_size=size,
            actions=max(counts),
            continuous=continuous,
            masked=masked,
            shared_reward=bool(metadata.get("shared_reward")),
            observation_space=observed[0] if len(layouts) == 1 else None,
            bounds=bounds,
            numbering=numbering_of(observed, spare=masked),  # for agents that have left
            declared={name: metadata[name] for name in DECLARATIONS if name in metadata},
        )
        ranges = metadata.get("ranges", {})
        if not isinstance(ranges, Mapping) or any(np.shape(x) != (2,) for x in ranges.values()):
            raise UserError(
                f"ranges in its metadata must map names to two ends, got {ranges!r:.100}"
            )
        sides = metadata.get("teams", self.names)
        if not self.layout.crowd and np.asarray(sides, object).shape[:1] != (len(self.names),):
            raise UserError(f"teams in its metadata must list each agent's, got {sides!r:.100}")

    @classmethod
    def of_arrays(cls, seen: Any, acts: Any, masked: bool, metadata: Mapping[str, Any]) -> "Codec":
        """Read spaces with a row per agent."""
        chooses = (
            isinstance(acts, spaces.MultiDiscrete) and len(acts.shape) == 1 and not acts.start.any()
        )
        steers = isinstance(acts, spaces.Box) and len(acts.shape) == 2
        if not (
            isinstance(seen, spaces.Box) and (chooses or steers) and seen.shape[0] == acts.shape[0]
        ):
            raise UserError(
                f"it has the spaces {seen} and {acts}, where a multi-agent env with arrays has "
                "a Box with a row per agent, and another or a MultiDiscrete from 0"
            )
        agents = range(acts.shape[0])
        described = agents[:1] if metadata.get("crowd") else agents
        masked &= not metadata.get("crowd")
        bounds = [np.atleast_1d(seen.low[x], seen.high[x]) for x in described]
        observed = [spaces.Box(*np.array(pair, float), dtype=np.float64) for pair in bounds]
        actions: list[Any] = [
            spaces.Discrete(acts.nvec[x])
            if chooses
            else spaces.Box(acts.low[x], acts.high[x], dtype=acts.dtype)
            for x in described
        ]
        codec = cls(described, observed, actions, masked, metadata)
        if (numbering := codec.layout.numbering) is not None:
            arrays = (np.resize(x, (len(agents), x.shape[1])) for x in numbering[:3])
            numbering = Numbering(*arrays, numbering.states)  # type: ignore[call-arg, arg-type]
        codec.layout = replace(codec.layout, agents=len(agents), numbering=numbering)
        return codec

    def blank(self) -> NDArray[np.float32]:
        """Return [N, D] rows of agents that are not there."""
        return np.zeros((self.layout.agents, self.layout.obs_size), np.float32)

    def fill(self, rows: NDArray[np.float32], agent: int, obs: Any, mask: Any = None) -> None:
        """Write the row of an agent that is there."""
        row = rows[agent]
        self.flatteners[agent].write(row, obs)
        if self.layout.masked:
            mask, legal = mask_in(obs, mask), row[self.layout.legal][: self.sizes[agent]]
            legal[:] = True if mask is None else self._legal(agent, mask)
            row[-1] = 1

    def _legal(self, agent: int, mask: Any) -> NDArray[np.bool_]:
        given, size = np.ravel(mask), self.sizes[agent]
        if len(given) not in (size, self.layout.actions) or not {0, 1} >= set(given.tolist()):
            raise UserError(
                f"an action mask of agent {self.names[agent]!r} must have {size} entries, 1 for "
                f"legal and 0 for illegal, got {mask!r:.100}"
            )
        legal = given[:size].astype(np.bool_)
        legal[0] |= not legal.any()  # it must play something
        return legal

    def action(self, agent: int, chosen: Any, mask: Any = None) -> Any:
        """Return what the environment takes. A learner that saw no `mask` still keeps to it."""
        space = self.actions[agent]
        if self.layout.continuous:
            return stretched(np.reshape(chosen[: self.sizes[agent]], space.shape), space)
        if mask is not None and not self.layout.masked:
            legal = self._legal(agent, mask)
            chosen = chosen if legal[chosen] else legal.argmax()
        return int(chosen + space.start)

    def paid(self, rewards: Any) -> NDArray[np.float64]:
        """Return the rewards [N] of one step."""
        agents = self.layout.agents
        try:
            given = np.array(rewards, float).ravel()
        except ValueError:  # some are arrays of one number
            given = np.hstack(rewards).astype(float)
        except TypeError:
            given = np.empty(0)
        if len(given) == agents:
            self.pays_each = True
            return shared_by_all(given) if self.layout.shared_reward else given
        if len(given) != 1:
            raise UserError(f"expected 1 or {agents} finite rewards, got {rewards!r:.100}")
        self.pays_one_number |= bool(given[0])
        return given.repeat(agents)

    def seed(self, seed: int) -> int:
        """Shorten a seed to what the environment takes. NumPy's and C's old seeds hold 31 bits."""
        return seed % (1 << int(self.layout.declared.get("seed_bits", 31)))

    def chosen(self, agent: int, action: Any) -> Any:
        """The inverse of `action`."""
        space = self.actions[min(agent, len(self.actions) - 1)]  # a crowd has one for all
        if not self.layout.continuous:
            return int(action - space.start)
        return np.ravel(2 * (action - space.low) / (space.high - space.low).clip(min=1e-30) - 1)


def mask_in(obs: Any, otherwise: Any) -> Any:
    """Return the action mask in an observation, or else that of `info`."""
    return obs.get(MASK, otherwise) if isinstance(obs, Mapping) else otherwise


def shared_by_all(rewards: NDArray[np.float64]) -> NDArray[np.float64]:
    """Pay a shared reward [..., N] also to those who have left, and so were paid 0."""
    at = abs(rewards).argmax(-1, keepdims=True)
    shared = np.take_along_axis(rewards, at, -1).repeat(rewards.shape[-1], -1)
    if (unequal := (rewards != 0) & (abs(rewards - shared) > 1e-6 * abs(shared))).any():
        paid = rewards[unequal.any(-1)][0].tolist()
        raise UserError(f"its metadata says shared_reward, but its agents are paid {paid!r:.100}")
    return shared


def stretched(actions: NDArray[Any], space: spaces.Box) -> NDArray[Any]:
    """Map -1 to 1 onto the bounds of a space."""
    middle, reach = (space.high + space.low) / 2, (space.high - space.low) / 2
    return np.asarray(np.clip(middle + reach * actions, space.low, space.high), space.dtype)


def _is_bounded(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f"
