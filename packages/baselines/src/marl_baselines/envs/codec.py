"""Between each agent's own spaces and the equal rows that learners see."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.envs.actions import ActionSpace
from marl_baselines.envs.flatten import Flattener
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.numbering import Numbering, numbering_of
from marl_baselines.envs.roles import numbered, role_of
from marl_baselines.errors import UserError

MASK = "action_mask"  # the key of the legal actions, in a Dict observation or in `info`
ALIVE = "alive"  # in the `info` of an env with arrays: which slots hold an agent that acts
TARGET = "target"  # in the same: the right action of each agent
STATE = "state"  # in the same: the global state
DECLARATIONS = (
    "channel",
    "position",
    "targets",
    "crowd",
    "reports",
    "counterfactuals",
    "observes_mean_action",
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
        self.actions = [ActionSpace(*pair) for pair in zip(names, actions, strict=True)]
        self.flatteners = [Flattener(*pair) for pair in zip(names, observed, strict=True)]
        # What play has shown so far.
        self.needs_flags = False  # action masks, or agents that leave
        self.has_waits = False  # an agent has sat out some steps, and come back
        self.pays_one_number = self.pays_each = False  # a single 0 is no sign of either
        self.keeps_its_stream = "seed_bits" in metadata or bool(metadata.get("saves_state"))
        choices = max(len(x.options) for x in self.actions)
        numbers = max(len(x.low) for x in self.actions)
        self.width = max(max(x.options, default=0) for x in self.actions)  # of a choice
        # Each agent's own columns [N, A], and those with one option of each choice that it lacks.
        self.own = np.array([_columns(x, choices, self.width, numbers) for x in self.actions])
        self.exists = self.own.copy()
        self.exists[:, : choices * self.width : self.width or 1] = True
        self._flags = np.c_[self.exists, np.ones(len(names))].astype(np.float32)
        self._is_plain = [isinstance(space, spaces.Discrete) for space in actions]
        boxes: list[Any] = [spaces.flatten_space(space) for space in observed]
        masked |= not self.own.all()
        masked |= any(isinstance(space, spaces.Dict) and MASK in space.spaces for space in observed)
        size = max(box.low.size for box in boxes) + masked * self._flags.shape[1]
        bounds = np.full((2, len(boxes), size), np.inf)
        for agent, box in enumerate(boxes):
            bounds[:, agent, : box.low.size] = box.low, box.high
        shapes = numbered(
            [(x.path, x.columns.stop, x.space.shape) for x in each.parts]
            for each in self.flatteners
        )
        kinds = [(x.options, len(x.low)) for x in self.actions]
        roles = zip(map(role_of, names), shapes, kinds, strict=True)
        declared = {x: _listed(x, metadata, len(names)) for x in ("groups", "teams")}
        self.layout = Layout(
            agents=len(boxes),
            obs_size=size,
            actions=self.own.shape[1],
            choices=choices,
            numbers=numbers,
            names=self.names,
            observed=list(observed),
            shapes=shapes,
            groups=numbered(declared["groups"] or roles),
            teams=numbered(declared["teams"]),
            masked=masked,
            shared_reward=bool(metadata.get("shared_reward")),
            bounds=bounds,
            numbering=numbering_of(observed, spare=masked),  # for agents that have left
            declared={name: metadata[name] for name in DECLARATIONS if name in metadata},
        )
        ranges = metadata.get("ranges", {})
        if not isinstance(ranges, Mapping) or any(np.shape(x) != (2,) for x in ranges.values()):
            raise UserError(
                f"ranges in its metadata must map names to two ends, got {ranges!r:.100}"
            )

    @classmethod
    def of_arrays(cls, seen: Any, acts: Any, masked: bool, metadata: Mapping[str, Any]) -> "Codec":
        """Read spaces with a row per agent."""
        is_by_agent = isinstance(acts, spaces.MultiDiscrete) or len(acts.shape or ()) == 2
        if not (isinstance(seen, spaces.Box) and is_by_agent and seen.shape[0] == acts.shape[0]):
            raise UserError(
                f"it has the spaces {seen} and {acts}, where a multi-agent env with arrays has "
                "a Box with a row per agent, and another, a MultiDiscrete or a MultiBinary"
            )
        agents = range(acts.shape[0])
        described = agents[:1] if metadata.get("crowd") else agents
        masked &= not metadata.get("crowd")
        bounds = [np.atleast_1d(seen.low[x], seen.high[x]) for x in described]
        observed = [spaces.Box(*np.array(pair, float), dtype=np.float64) for pair in bounds]
        actions = [_row_of(acts, agent) for agent in described]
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
            row[-self._flags.shape[1] :] = self._flags[agent]
            if (mask := mask_in(obs, mask)) is not None:
                row[self.layout.legal] = self._legal(agent, mask)

    def _legal(self, agent: int, mask: Any) -> NDArray[np.bool_]:
        """Read a mask with an entry per option, or a tuple of those for several choices."""
        given = np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)
        own, legal = self.own[agent], self.exists[agent].copy()
        size = np.count_nonzero(own)
        if len(given) not in (size, len(own)) or not {0, 1} >= set(given.tolist()):
            raise UserError(
                f"an action mask of agent {self.names[agent]!r} must have {size} entries, 1 for "
                f"legal and 0 for illegal, got {mask!r:.100}"
            )
        legal[own] = given if len(given) == size else given[own]
        for part in self.by_choice(legal) if self.layout.choices else [legal]:
            part[0] |= not part.any()  # it must play something
        return legal  # type: ignore[no-any-return]

    def by_choice(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Return a view [..., choices, options] of an action's columns [..., A]."""
        shape = *columns.shape[:-1], self.layout.choices, self.width
        return columns[..., : shape[-2] * shape[-1]].reshape(shape)

    def options(self, chosen: NDArray[Any], legal: NDArray[Any]) -> NDArray[np.int64]:
        """Return the option [..., choices] of each choice in actions [..., A]."""
        return self.by_choice(np.where(legal, chosen, -np.inf)).argmax(-1)  # type: ignore[no-any-return]

    def action(self, agent: int, chosen: Any, mask: Any = None) -> Any:
        """Return what the environment takes. A learner that saw no `mask` still keeps to it."""
        layout, space = self.layout, self.actions[agent]
        legal = None if mask is None or layout.masked else self._legal(agent, mask)
        if layout.discrete:
            chosen = chosen if legal is None or legal[chosen] else legal.argmax()
            if self._is_plain[agent]:
                return int(chosen) + space.starts[0]
            return space.decode(np.array([chosen]), np.empty(0))
        chosen, legal = np.asarray(chosen), self.exists[agent] if legal is None else legal
        options = self.options(chosen, legal) if layout.choices else chosen[:0]
        return space.decode(options, chosen[layout.actions - layout.numbers :])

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
        options, numbers = space.encode(action)
        if self.layout.discrete:
            return options[0]
        chosen = np.zeros(self.layout.actions)
        self.by_choice(chosen)[range(len(options)), options] = 1
        chosen[len(chosen) - self.layout.numbers :][: len(numbers)] = numbers
        return chosen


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


def _columns(space: ActionSpace, choices: int, width: int, numbers: int) -> NDArray[np.bool_]:
    options = np.r_[space.options, np.zeros(choices - len(space.options))]
    return np.r_[(np.arange(width) < options[:, None]).ravel(), np.arange(numbers) < len(space.low)]  # type: ignore[no-any-return]


def _row_of(acts: Any, agent: int) -> spaces.Space[Any]:
    """Return one agent's space, of one with a row per agent."""
    if isinstance(acts, spaces.Box):
        return spaces.Box(acts.low[agent], acts.high[agent], dtype=acts.dtype)
    if isinstance(acts, spaces.MultiBinary):
        return spaces.MultiBinary(acts.shape[1])
    if acts.nvec.ndim == 1:
        return spaces.Discrete(acts.nvec[agent], start=acts.start[agent])
    return spaces.MultiDiscrete(acts.nvec[agent], start=acts.start[agent])


def _listed(name: str, metadata: Mapping[str, Any], agents: int) -> list[Any]:
    """Return each agent's entry in a declaration, or none if there is no such declaration."""
    if name not in metadata:
        return []
    given = np.asarray(metadata[name], object)
    if given.shape[:1] != (agents,) and not metadata.get("crowd"):
        raise UserError(
            f"{name} in its metadata must list each agent's, got {metadata[name]!r:.100}"
        )
    return list(given.ravel().tolist() if given.ndim < 2 else given.tolist())
