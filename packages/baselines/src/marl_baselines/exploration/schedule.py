"""Whatever changes as exploration winds down does so over the steps in which epsilon falls."""

from collections.abc import Callable

from torch import Tensor


class Schedule:
    """Moves linearly from one option's value to another's."""

    def __init__(self, option: Callable[[str], Tensor], start: str, end: str) -> None:
        self.ends = option(start), option(end), option("epsilon_last_step")  # [R, 1, 1]

    def __call__(self, step: Tensor) -> Tensor:
        """Return [R, 1, 1] for one step, or [R, T, 1, 1] for the steps [T, 1, 1]."""
        start, end, last_step = (x[:, None] if step.dim() else x for x in self.ends)
        return start.lerp(end, (step / last_step).clamp(max=1.0))
