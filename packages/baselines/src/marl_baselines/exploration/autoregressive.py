"""MADDPG-AR: agents choose in turn, each knowing the earlier choices (thesis, Algorithm 5)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.batch import Batch, Observation, join_agents
from marl_baselines.errors import UserError
from marl_baselines.exploration.greedy import Actor, Mode
from marl_baselines.exploration.thompson import Masks, Thompson
from marl_baselines.networks import AgentNetwork
from marl_baselines.networks.per_agent import ALL
from marl_baselines.spec import EnvSpec

if TYPE_CHECKING:
    from marl_baselines.algorithms.off_policy import OffPolicy


class Conditional(Thompson):
    """A strategy with conditional actors, which also see some of the other agents' actions.

    The conditional actors only gather experience: targets and execution use the plain ones.
    """

    conditionals: AgentNetwork

    @property
    def n_outputs(self) -> int:
        return self.actions.n_outputs if self.config.stochastic else self.spec.n_actions

    def answer(
        self, seen: Observation, known: Tensor, held: Masks = (), copies: slice = ALL
    ) -> Tensor:
        """Return the logits of some conditional actors, given the actions that they know."""
        masks = held or self.dropout_masks(seen)
        logits = self.conditionals(seen, known, dropout_masks=masks, agents=copies)
        return self.actions.mask(logits, seen)

    def modes(self) -> dict[str, Mode]:
        return super().modes() | {"coordinated": self.explore}


class Autoregressive(Conditional):
    """The first agent in `order` uses its actor, and each other a conditional actor of its own."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Thompson.Config):
        order: tuple[Annotated[int, Ge(0)], ...] = ()
        """The agents' numbers, in the order in which `autoregressive` asks them: 0 1 2..."""

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        self.order = list(config.order or range(spec.n_agents))
        if sorted(self.order) != list(range(spec.n_agents)):
            raise UserError(
                f"order must name each of the agents 0 to {spec.n_agents - 1} once, got "
                f"{' '.join(map(str, self.order))}"
            )
        self.followers = sorted(self.order[1:])
        if count := len(self.followers):
            self.conditionals = AgentNetwork(
                spec, config, self.n_outputs, extra_inputs=count * spec.n_actions, n_agents=count
            )

    def earlier(self, action: list[Tensor], agent: int) -> Tensor:
        """Return [B, (N - 1) A]: the encoded actions before an agent's turn, and then zeros."""
        turn = self.order.index(agent)
        known = torch.cat([self.actions.encode(action[x]) for x in self.order[:turn]], dim=-1)
        return torch.nn.functional.pad(known, (0, self.spec.n_actions * (len(action) - 1 - turn)))

    def explore(self, actor: Actor, seen: Observation, held: Masks = ()) -> Tensor:
        action = list(self.dropout(actor, seen, held))  # the first in order keeps its own
        for agent in self.order[1:]:
            own, copy = slice(agent, agent + 1), self.followers.index(agent)
            inputs = seen.map(lambda x, own=own: x[own]), self.earlier(action, agent)[None]  # type: ignore[misc]
            logits = self.answer(*inputs, [mask[own] for mask in held], slice(copy, copy + 1))
            action[agent] = self.choose(logits)[0]
        return torch.stack(action)

    def update(self, algorithm: "OffPolicy", batch: Batch) -> None:
        """Equation 4.3: train like any actor, with the earlier actions from the replay."""
        if not self.followers:
            return
        known = torch.stack([self.earlier(list(batch.action), x) for x in self.followers])
        logits = self.answer(batch.map(self.of_followers), known)
        leader, agents = self.order[0], self.spec.n_agents
        sides = [(logits[:leader], slice(leader)), (logits[leader:], slice(leader + 1, agents))]
        losses = torch.cat([algorithm.actor_losses(batch, *x) for x in sides if len(x[0])])
        loss = batch.map(self.of_followers).sum_over_agents(losses)
        algorithm.minimize(loss, self.conditionals, lr=self.config.actor_lr)

    def of_followers(self, x: Tensor) -> Tensor:
        leader = self.order[0]
        return x if len(x) == 1 else torch.cat([x[:leader], x[leader + 1 :]])


class Unordered(Conditional):
    """Every agent has a conditional actor, with a place for each agent's action (section 4.3.1)."""

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        joint = spec.n_agents * spec.n_actions
        self.conditionals = AgentNetwork(spec, config, self.n_outputs, extra_inputs=joint)

    @abstractmethod
    def knows(self, seen: Observation) -> Tensor:
        """Return [N, N, B or 1]: whether agent j's action is known to agent i, at [j, i]."""

    def known(self, action: Tensor, knows: Tensor) -> Tensor:
        """Return [N, B, N * A]: the encoded actions that each agent knows, and zeros for others."""
        return join_agents(self.actions.encode(action)[:, None] * knows[..., None])

    def update(self, algorithm: "OffPolicy", batch: Batch) -> None:
        logits = self.answer(batch, self.known(batch.action, self.knows(batch)))
        loss = batch.sum_over_agents(algorithm.actor_losses(batch, logits))
        algorithm.minimize(loss, self.conditionals, lr=self.config.actor_lr)


class RandomOrder(Unordered):
    """Agents choose in turn, in an order that is drawn anew for each step and environment."""

    def knows(self, seen: Observation) -> Tensor:
        lots = torch.rand(seen.active.shape)
        return lots[:, None] < lots

    def explore(self, actor: Actor, seen: Observation, held: Masks = ()) -> Tensor:
        knows, action = self.knows(seen), self.dropout(actor, seen, held)
        for turn in range(1, self.spec.n_agents):
            answers = self.choose(self.answer(seen, self.known(action, knows), held))
            action = self.actions.where(knows.sum(0) == turn, answers, action)
        return action


class Gibbs(Unordered):
    """All start from their actors. Then each in turn answers all the others, for some sweeps."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Thompson.Config):
        sweeps: Annotated[int, Ge(1), Le(20)] = 2
        """How often `autoregressive-gibbs` asks each agent again."""

    def knows(self, seen: Observation) -> Tensor:
        return ~torch.eye(self.spec.n_agents, dtype=torch.bool)[..., None]

    def explore(self, actor: Actor, seen: Observation, held: Masks = ()) -> Tensor:
        knows, action = self.knows(seen), self.dropout(actor, seen, held)
        for agent in [*range(self.spec.n_agents)] * self.config.sweeps:
            own = slice(agent, agent + 1)
            inputs = seen.map(lambda x, own=own: x[own]), self.known(action, knows[:, own])  # type: ignore[misc]
            answer = self.choose(self.answer(*inputs, [mask[own] for mask in held], own))
            action = self.actions.where(knows[agent], action, answer)
        return action
