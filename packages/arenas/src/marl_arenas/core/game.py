"""What an arena is. The adapters ask no more of it than this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.jit import kernel

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_STEPS, MAX_AGENTS = 10**12, 5_000_000
AGENT_INFO = ("action_mask", "alive", "target")  # the keys of `info` with an entry per agent

Ranges = dict[str, list[float]]  # [low, high] by the name of a figure


class Kernels(NamedTuple):
    """The rules. Each works on slot `e` of a batch, and draws from `rng` alone."""

    reset: Callable[..., None]  # (rules, state, e, rng)
    step: Callable[..., bool]  # (rules, state, e, rng, actions, rewards) -> terminated
    observe: Callable[..., None]  # (rules, state, e, obs); `obs` and `rewards` start as zeros
    scalar: bool = True  # if not, they use NumPy, and are never compiled


@kernel
def see_nothing(rules: Any, state: Any, e: int, obs: Any) -> None:
    """Leave the observations at 0."""


def returns(low: float, high: float) -> Ranges:
    """Return one range for both the team's return and each agent's."""
    return {"return": [low, high], "return_agent": [low, high]}


class Game(ABC):
    """Its constructor takes and checks the options. It holds no state of an episode."""

    kernels: ClassVar[Kernels]
    crowd: ClassVar[bool] = False  # agents are too many for tuples, so Gymnasium gets arrays
    render_fps: ClassVar[int] = 4
    reports: ClassVar[tuple[str, ...]] = ()  # the keys of `info` that measure how play goes

    id: str
    rules: Any  # a named tuple of the numbers and arrays that the kernels read
    agents: int
    observed: spaces.Box  # by each agent; a shorter observation is padded with zeros at its end
    actions: int | tuple[int, ...] | spaces.Box  # how many, for all or for each; or continuous
    max_cycles: int = 1  # steps until a time-out, unless the user sets another number
    shared_reward: bool = False
    declared: Mapping[str, Any] = {}  # more for `metadata`, which some learners ask for

    @abstractmethod
    def blank(self, count: int) -> Any:
        """Return the state of a batch: a named tuple of arrays, each [count, ...]."""

    def agent_names(self) -> list[str]:
        """Return the agents' names in PettingZoo."""
        return [f"agent_{i}" for i in range(self.agents)]

    def ranges(self, steps: int) -> Ranges:
        """Return the ranges that are certain in episodes of at most so many steps.

        `return` is summed over agents, with a shared reward counted once, and `return_agent` is
        any one agent's. The other names are those in `reports`.
        """
        return {}

    def forget(self, state: Any, slots: list[int]) -> None:  # noqa: B027
        """These slots are being seeded. Clear whatever a reset would carry over."""

    def understood(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Translate valid actions [count, N, ...] into the form that the kernels take."""
        return actions

    def info(self, state: Any) -> dict[str, NDArray[Any]]:
        """Return new arrays [count, ...] for `info`."""
        return {}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        """Return [E, N]: the shared reward if agent i alone had played its action in `others`."""
        raise ValueError(f"{self.id} cannot tell the rewards of actions that nobody took")

    def scripts(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Return policies by name, each from the state of a batch to its actions."""
        return {}

    @abstractmethod
    def picture(self, scene: Any) -> "Image":
        """Draw the state of one slot."""

    @abstractmethod
    def text(self, scene: Any) -> str: ...
