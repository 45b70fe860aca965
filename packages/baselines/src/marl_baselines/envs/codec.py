"""Between each agent's own spaces and the equal rows that learners see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.envs.numbering import Numbering, numbering_of
from marl_baselines.envs.team import Team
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
)

_FLAT = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


class Codec:
    def __init__(
        self,
        names: Sequence[Any],
        observed: Sequence[spaces.Space[Any]],
        actions: Sequence[spaces.Space[Any]],
        masked: bool,
        metadata: Mapping[str, Any],
    ) -> None:
        self.names, self.observed = list(names), list(observed)
        self.actions: list[Any] = list(actions)
        continuous = any(isinstance(space, spaces.Box) for space in actions)
        for name, seen, acts in zip(names, observed, actions, strict=True):
            _check_flat(name, seen)
            if not (_is_bounded(acts) if continuous else isinstance(acts, spaces.Discrete)):
                raise UserError(
                    f"agent {name!r} has actions {acts}; all must be Discrete, or all a bounded "
                    "Box of floats"
                )
        self.sizes = [spaces.flatdim(space) for space in actions]
        boxes: list[Any] = [spaces.flatten_space(space) for space in observed]
        self.lengths, counts = [box.low.size for box in boxes], set(self.sizes)
        masked |= len(counts) > 1
        masked |= any(isinstance(space, spaces.Dict) and MASK in space.spaces for space in observed)
        size = max(self.lengths) + masked * (max(counts) + 1)
        bounds = np.full((2, len(boxes), size), np.inf)
        for agent, box in enumerate(boxes):
            bounds[:, agent, : box.low.size] = box.low, box.high
        self.team = Team(
            agents=len(boxes),
            obs_size=size,
            actions=max(counts),
            continuous=continuous,
            masked=masked,
            shared_reward=bool(metadata.get("shared_reward")),
            bounds=bounds,
            numbering=numbering_of(observed, spare=masked),  # for agents that have left
            declared={name: metadata[name] for name in DECLARATIONS if name in metadata},
        )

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
        bounds = [(np.ravel(seen.low[x]), np.ravel(seen.high[x])) for x in described]
        observed = [spaces.Box(*np.array(pair, float), dtype=np.float64) for pair in bounds]
        actions: list[Any] = [
            spaces.Discrete(acts.nvec[x])
            if chooses
            else spaces.Box(acts.low[x], acts.high[x], dtype=acts.dtype)
            for x in described
        ]
        codec = cls(described, observed, actions, masked, metadata)
        if (numbering := codec.team.numbering) is not None:
            arrays = (np.resize(x, (len(agents), x.shape[1])) for x in numbering[:3])
            numbering = Numbering(*arrays, numbering.states)  # type: ignore[call-arg, arg-type]
        codec.team = replace(codec.team, agents=len(agents), numbering=numbering)
        return codec

    def blank(self) -> NDArray[np.float32]:
        """Return [N, D] rows of agents that are not there."""
        return np.zeros((self.team.agents, self.team.obs_size), np.float32)

    def fill(self, rows: NDArray[np.float32], agent: int, obs: Any, mask: Any = None) -> None:
        """Write the row of an agent that is there."""
        space, row = self.observed[agent], rows[agent]
        features: Any = np.ravel(obs) if type(space) is spaces.Box else spaces.flatten(space, obs)
        if len(features) != self.lengths[agent]:
            raise UserError(
                f"agent {self.names[agent]!r} observes {self.lengths[agent]} numbers, "
                f"got {len(features)}"
            )
        row[: len(features)] = features
        if self.team.masked:
            legal = row[self.team.legal][: self.sizes[agent]]
            if isinstance(obs, Mapping):
                mask = obs.get(MASK, mask)
            legal[:] = True if mask is None else np.asarray(mask, bool)[: len(legal)]
            legal[0] = legal[0] or not legal.any()  # it must play something
            row[-1] = 1

    def action(self, agent: int, chosen: Any) -> Any:
        space = self.actions[agent]
        if not self.team.continuous:
            return int(chosen + space.start)
        return stretched(np.reshape(chosen[: self.sizes[agent]], space.shape), space)

    def chosen(self, agent: int, action: Any) -> Any:
        """The inverse of `action`."""
        space = self.actions[min(agent, len(self.actions) - 1)]  # a crowd has one for all
        if not self.team.continuous:
            return int(action - space.start)
        return np.ravel(2 * (action - space.low) / (space.high - space.low).clip(min=1e-30) - 1)


def stretched(actions: NDArray[Any], space: spaces.Box) -> NDArray[Any]:
    """Map -1 to 1 onto the bounds of a space."""
    middle, reach = (space.high + space.low) / 2, (space.high - space.low) / 2
    return np.asarray(np.clip(middle + reach * actions, space.low, space.high), space.dtype)


def _is_bounded(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f"


def _check_flat(name: Any, space: spaces.Space[Any]) -> None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            _check_flat(name, part)
    elif not isinstance(space, _FLAT):
        raise UserError(
            f"agent {name!r} observes a {type(space).__name__} space; supported are Box, "
            "Discrete, MultiBinary, MultiDiscrete, and Dicts and Tuples of them"
        )
