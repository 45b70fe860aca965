"""Observations and transitions, as an algorithm gets them.

Every tensor has the agents N first. Then come the environments E in acting, a batch B in an
off-policy update, or time and environments T, E in a rollout. Features come last.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def tree_map(function: Callable[..., Any], tree: T, *others: Any) -> T:
    """Apply a function to each tensor in nested dicts, tuples and dataclasses of one structure."""
    node: Any = tree
    if isinstance(node, Tensor):
        node = function(node, *others)
    elif isinstance(node, dict):
        node = {key: tree_map(function, node[key], *(x[key] for x in others)) for key in node}
    elif isinstance(node, tuple | list):
        node = tuple(tree_map(function, *parts) for parts in zip(node, *others, strict=True))
    elif is_dataclass(node):
        node = type(node)(**tree_map(function, vars(node), *map(vars, others)))  # type: ignore[misc]
    return node  # type: ignore[no-any-return]


def leaves(tree: Any) -> list[Tensor]:
    """Return the tensors of a tree, in the order in which `tree_map` meets them."""
    found: list[Tensor] = []
    tree_map(found.append, tree)
    return found


def with_leaves(tree: T, tensors: Any) -> T:
    """Return a tree of the same structure that holds other tensors."""
    remaining = iter(tensors)
    return tree_map(lambda _: next(remaining), tree)


def flatten_obs(obs: Any, batch_dims: int) -> Tensor:
    """Join all parts of an observation into one last axis."""
    parts = [x.reshape(*x.shape[:batch_dims], -1) for x in leaves(obs)]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


def join_agents(features: Tensor) -> Tensor:
    """Lay the agents' features [N, ..., F] side by side, as [..., N * F]."""
    return features.movedim(0, -2).flatten(-2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """What all agents know when they act."""

    obs: Any
    """[N, B, *shape] scaled floats, or a dict or a tuple of such for a `Dict` or `Tuple` space."""
    action_mask: Tensor
    """[N, B, A] bool: the legal actions."""
    active: Tensor
    """[N, B] bool: the agent is there to act."""
    first: Tensor
    """[N, B] bool: the episode, or the sampled part of one, begins here."""
    hidden_state: Tensor
    """[N, B, H]: the recurrent state, which starts as zeros. H is 0 for a feed-forward policy."""
    extras: dict[str, Tensor] = field(default_factory=dict)
    """What the environment declares besides, unscaled, and what `OnPolicy.prepare` adds."""

    @property
    def state(self) -> Tensor:
        """[B, S]: the environment's global state, or else all agents' observations, joined.

        Only updates get the environment's. With turns it is [N, B, S], as on each agent's turn.
        """
        if (state := self.extras.get("state")) is not None:
            return state if "turn" in self.extras else state[0]
        return join_agents(flatten_obs(self.obs, self.active.dim()))

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Apply a function to every tensor, such as one that selects agents or steps."""
        return tree_map(function, self)

    def replace(self, **fields: Any) -> Self:
        return replace(self, **fields)

    def at(self, t: int | slice) -> Self:
        """Select steps along the time axis of [N, T, E]."""
        return self.map(lambda x: x[:, t])


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch(Observation):
    """Transitions: an observation, the action taken there, and what followed."""

    action: Tensor
    """[N, B] indices if actions are discrete, and else [N, B, A] as `EnvSpec` describes."""
    reward: Tensor
    """[N, B]: the reward that each agent learns from."""
    team_reward: Tensor
    """[1, B]: the sum of the agents' own rewards. A reward that all share counts once."""
    terminated: Tensor
    """[N, B] bool: there is no later reward for the agent."""
    truncated: Tensor
    """[N, B] bool: the agent's episode was cut short, so its target still bootstraps."""
    discount: Tensor
    """[1, B]: gamma to the power of the steps up to `next`. With turns it is [N, B]."""
    weight: Tensor
    """[N, B]: of each loss. It is 0 for inactive agents, and includes importance weights."""
    next: Observation
    """The observation that followed. After a truncation, it is the episode's true last one."""

    def mean(self, values: Tensor) -> Tensor:
        """Average [N, B] by `weight`. The team's values [B] count where any agent's would."""
        is_team = values.dim() < self.weight.dim() or len(values) == 1
        weight = self.weight.amax(0) if is_team else self.weight
        return (values * weight).sum() / weight.sum().clamp(min=1)

    def sum_over_agents(self, losses: Tensor) -> Tensor:
        """Add up each agent's mean of [N, B], for agents that have networks of their own."""
        return (losses * self.weight).flatten(1).mean(1).sum()
