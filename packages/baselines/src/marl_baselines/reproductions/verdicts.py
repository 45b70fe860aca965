"""From the interval of a difference to a verdict on the claim that it is positive."""

from collections.abc import Iterable

FEWEST_SEEDS = 5
SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"


def verdict(low: float, high: float, seeds: int) -> str:
    if seeds < FEWEST_SEEDS or not (low > 0 or high < 0):
        return INCONCLUSIVE
    return SUPPORTED if low > 0 else CONTRADICTED


def overall(verdicts: Iterable[str]) -> str:
    """A claim is decided if some difference is clear, and no clear one points the other way."""
    clear = set(verdicts) - {INCONCLUSIVE}
    return clear.pop() if len(clear) == 1 else INCONCLUSIVE


def shown(difference: float, low: float, high: float, found: str) -> str:
    """Write a cell of a Markdown table, in bold if it decides."""
    cell = f"{difference:+.3f} [{low:+.3f}, {high:+.3f}]"
    return cell if found == INCONCLUSIVE else f"**{cell}**"
