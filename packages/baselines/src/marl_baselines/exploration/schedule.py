"""Values that change with the step."""

from collections.abc import Callable

from torch import Tensor


def progress(step: Tensor | int, last_step: Tensor) -> Tensor:
    """Rise linearly from 0 to 1, and stay there."""
    return (step / last_step).clamp(max=1.0)


class Schedule:
    """Moves linearly from one option's value to another's, while epsilon falls."""

    def __init__(self, option: Callable[[str], Tensor], start: str, end: str) -> None:
        self.ends = option(start), option(end), option("epsilon_last_step")  # [R, 1, 1]

    def __call__(self, step: Tensor) -> Tensor:
        """Return [R, 1, 1] for one step, or [R, T, 1, 1] for the steps [T, 1, 1]."""
        start, end, last_step = (x[:, None] if step.dim() else x for x in self.ends)
        return start.lerp(end, progress(step, last_step))
