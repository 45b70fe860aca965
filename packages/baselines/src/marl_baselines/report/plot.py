"""The picture of learning curves: a panel per evaluation mode, a line per strategy."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from marl_baselines.report.curves import Curves, interval

COLUMNS = 3


def draw_curves(all_curves: Sequence[Curves], title: str) -> Figure:
    modes = list(dict.fromkeys(curves.mode for curves in all_curves))
    strategies = list(dict.fromkeys(curves.explore for curves in all_curves))
    rows = math.ceil(len(modes) / COLUMNS)
    columns = math.ceil(len(modes) / rows)
    figure = Figure(figsize=(4.2 * columns, 3 * rows + 0.9), dpi=130, layout="constrained")
    panels = {mode: figure.add_subplot(rows, columns, at + 1) for at, mode in enumerate(modes)}
    lines = {}
    for curves in all_curves:
        panel, colour = panels[curves.mode], f"C{strategies.index(curves.explore)}"
        (lines[curves.explore],) = panel.plot(curves.steps, curves.returns.mean(0), color=colour)
        low, high = interval(curves.returns)
        panel.fill_between(curves.steps, low, high, color=colour, alpha=0.18, linewidth=0)
    for mode, panel in panels.items():
        panel.sharey(panels[modes[0]])
        panel.set(title=f"{mode} evaluation", xlabel="steps", ylabel="return")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.autoscale()
    seeds = max(len(curves.returns) for curves in all_curves)
    spread = f"mean of {seeds} seeds, with 95% intervals" if seeds > 1 else "one seed"
    figure.suptitle(f"{title}\n{spread}", parse_math=False)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=5, frameon=False)
    return figure
