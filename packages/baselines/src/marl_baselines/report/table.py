"""The table of final returns."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from marl_baselines.report.curves import Curves, interval


def final_table(all_curves: Sequence[Curves]) -> Table:
    table = Table("explore", "mode", box=box.SIMPLE_HEAD)
    for heading in ("seeds", "step", "return", "95% interval"):
        table.add_column(heading, justify="right")
    for curves in all_curves:
        final = curves.returns[:, -1]
        low, high = interval(final)
        table.add_row(
            curves.explore,
            curves.mode,
            str(len(final)),
            f"{curves.steps[-1]:,}",
            f"{final.mean():.3f}",
            f"{low:.3f} to {high:.3f}" if len(final) > 1 else "-",
        )
    return table
