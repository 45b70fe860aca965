"""What an arena is. The adapters ask no more of it than this."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from gymnasium import spaces
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_STEPS = 10**12
AGENT_INFO = ("action_mask", "alive", "target")  # the keys of `info` with an entry per agent


class Kernels(NamedTuple):
    """The rules. Each works on slot `e` of a batch, and draws from `rng` alone."""

    reset: Callable[..., None]  # (rules, state, e, rng)
    step: Callable[..., bool]  # (rules, state, e, rng, actions, rewards) -> terminated
    observe: Callable[..., None]  # (rules, state, e, obs); `obs` and `rewards` start as zeros


class Game(ABC):
    """Its constructor takes and checks the options. It holds no state of an episode."""

    kernels: ClassVar[Kernels]
    crowd: ClassVar[bool] = False  # agents are too many for tuples, so Gymnasium gets arrays
    render_fps: ClassVar[int] = 4

    id: str
    rules: Any  # a named tuple of the numbers and arrays that the kernels read
    agents: int
    observed: spaces.Box  # by each agent
    actions: int | tuple[int, ...] | spaces.Box  # how many, for all or for each; or continuous
    max_cycles: int = 1  # steps until a time-out, unless the user sets another number
    shared_reward: bool = False

    @abstractmethod
    def blank(self, count: int) -> Any:
        """Return the state of a batch: a named tuple of arrays, each [count, ...]."""

    def info(self, state: Any) -> dict[str, NDArray[Any]]:
        """Return new arrays [count, ...] for `info`."""
        return {}

    def scripts(self, seed: int) -> dict[str, Callable[[Any], Any]]:
        """Return policies by name, each from the state of a batch to its actions."""
        return {}

    @abstractmethod
    def picture(self, scene: Any) -> "Image":
        """Draw the state of one slot."""

    @abstractmethod
    def text(self, scene: Any) -> str: ...
