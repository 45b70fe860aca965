"""Gaussian Squeeze (HolmesParker et al. 2014): the sum of all choices should hit a target.

Each agent picks once from 0 to 9. With x their sum, all get G = x exp(-(x - mu)^2 / sigma^2).
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import number, one_of, whole
from marl_arenas.core.game import MAX_AGENTS, Game, Kernels, Ranges, returns, see_nothing
from marl_arenas.core.jit import Array, kernel

if TYPE_CHECKING:
    from PIL.Image import Image

ACTIONS = 10
RANDOM_SPREAD = 4.5  # standard deviations of random play, within which G must not underflow


class Rules(NamedTuple):
    reward: Array  # by the sum of the actions


class State(NamedTuple):
    counts: Array  # [E, 10]: how many picked each action


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    for action in range(ACTIONS):
        state.counts[e, action] = 0


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    total = 0
    for agent in range(actions.shape[1]):
        state.counts[e, actions[e, agent]] += 1
        total += actions[e, agent]
    for agent in range(actions.shape[1]):
        rewards[e, agent] = rules.reward[total]
    return True


class GaussianSqueeze(Game):
    """`reward` is `log` for ln G, which keeps its slope far from the target, or `raw` for G."""

    kernels = Kernels(reset, step, see_nothing)
    crowd, shared_reward, reports = True, True, ("total", "score")
    observed, actions = spaces.Box(0, 0, (1,), np.uint8), ACTIONS

    def __init__(
        self, agents: int = 1_000, mu: float = 175, sigma: float = 175, reward: str = "log"
    ) -> None:
        self.agents = whole("agents", agents, 1, MAX_AGENTS)
        mu, sigma = number("mu", mu, 0, 1e9), number("sigma", sigma, 1e-3, 1e9)
        totals = np.arange((ACTIONS - 1) * self.agents + 1)
        closeness = -(((totals - mu) / sigma) ** 2)
        logs = np.log(totals.clip(min=1)) + closeness
        self.best_total = 1 + int(logs[1:].argmax())
        self.scores = np.exp(
            logs - logs[self.best_total], where=totals > 0, out=np.zeros(len(logs))
        )
        raw = totals * np.exp(closeness)
        reach = RANDOM_SPREAD * (self.agents * np.var(range(ACTIONS))) ** 0.5
        likely = (abs(totals - totals.mean()) <= reach) & (totals > 0)
        if one_of("reward", reward, ["log", "raw"]) == "raw" and not raw[likely].all():
            raise ValueError(
                f"with {self.agents:,} agents, mu={mu:g} and sigma={sigma:g}, G underflows to 0 "
                "under random play, so nothing could be learned; use reward=log"
            )
        self.rules = Rules(logs if reward == "log" else raw)

    def ranges(self, steps: int) -> Ranges:
        paid = returns(float(self.rules.reward.min()), float(self.rules.reward.max()))
        return paid | {"total": [0, (ACTIONS - 1) * self.agents], "score": [0, 1]}

    def blank(self, count: int) -> State:
        return State(np.zeros((count, ACTIONS), np.int64))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        """`score` is G as a share of the best that can be had."""
        totals = state.counts @ np.arange(ACTIONS)
        return {"total": totals, "score": self.scores[totals]}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        return self.rules.reward[actions.sum(1, keepdims=True) - actions + others]  # type: ignore[no-any-return]

    def text(self, state: State) -> str:
        total = state.counts @ np.arange(ACTIONS)
        return f"sum {total:,}, best {self.best_total:,}, score {self.scores[total]:.3g}"

    def picture(self, state: State) -> "Image":
        from marl_arenas.core import canvas as c

        board, total = c.Canvas(11, 7, 40, self.text(state)), state.counts @ np.arange(ACTIONS)
        last = min(len(self.scores) - 1, max(3 * self.best_total, int(1.1 * total)))
        shown = np.linspace(0, last, 400).astype(int)
        board.line((0.5, 2.7), (10.5, 2.7), fill=c.FAINT)
        curve = zip(0.5 + 10 * shown / last, 2.7 - 2.4 * self.scores[shown], strict=True)
        board.line(*curve, fill=c.BLUE, width=2)
        board.disc(0.5 + 10 * total / last, 2.7 - 2.4 * self.scores[total], 0.14, c.RED)
        board.write(5.5, 3.05, f"G, for sums from 0 to {last:,}", size=12)
        for action, count in enumerate(state.counts):
            height = 2.3 * count / max(1, state.counts.max())
            board.box(0.6 + action, 6.2 - height, 0.8, height, c.RED)
            board.write(1 + action, 6.0 - height, count, size=11)
            board.write(1 + action, 6.55, action)
        return board.finished()
