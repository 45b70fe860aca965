"""Learning curves: a panel per environment and mode, a line and a band per method."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from textwrap import wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from marl_baselines.analysis.curves import (
    Curves,
    Folders,
    curves_of,
    folders_of,
    in_main_modes,
    read_rows,
    varying,
)
from marl_baselines.analysis.notes import ReportWarning, collecting, note
from marl_baselines.analysis.references import references_of
from marl_baselines.analysis.statistics import mean_interval
from marl_baselines.errors import UserError
from marl_baselines.runs.files import replacing
from marl_baselines.runs.folder import RunFolder, StrPath

COLUMNS = 3
MOST_METHODS = 10  # as many as there are colours
MOST_PANELS = 30
MOST_MARKED = 12  # evaluations, up to which a line alone would suggest more than is known
MOST_NAMED = 6  # in a remark of the caption; its warning names all
TITLE_WIDTH = 45  # characters that fit above a panel
DASHES = ["--", ":", "-.", (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1))]


def plot(
    paths: Folders,
    *,
    out: StrPath | None = None,
    metric: str = "return",
    mode: str | None = None,
    references: Sequence[str] = (),
) -> Figure:
    """Draw a column of `metrics.csv`, and save it to `out`. The suffix sets the file's type."""
    kinds = FigureCanvasBase.get_supported_filetypes()
    if out is not None and Path(out).suffix[1:].lower() not in kinds:
        raise UserError(f"cannot tell the type of {out}; end it in .png, .pdf or .svg")
    folders = folders_of(paths)
    with collecting(pass_on=True) as notes:
        rows = read_rows(folders, mode)
        # What is measured in training has no value at step 0, and is the same in every mode.
        at_first = rows.get(metric, rows["return"])[rows["step"] == 0]
        in_training = not metric.startswith("return") and bool(at_first.isna().all())
        if in_training or rows["env"].nunique() > 1:
            rows = in_main_modes(rows, quietly=in_training)
        figure = drawn(curves_of(rows, metric), folders, notes, references, in_training=in_training)
    if out is not None:
        save(figure, Path(out))
    return figure


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft)


def drawn(
    all_curves: Sequence[Curves],
    folders: Sequence[RunFolder],
    notes: Sequence[ReportWarning],
    references: Sequence[str] = (),
    *,
    in_training: bool = False,
) -> Figure:
    """Lay out the curves. The caption ends with `notes`, in which remarks are being collected."""
    envs = list(dict.fromkeys(curves.labels["env"] for curves in all_curves))
    by_mode = len(envs) == 1 and not in_training
    panels: dict[str, list[tuple[str, Curves]]] = {}
    for name, curves in _named(all_curves, with_modes=not (by_mode or in_training)):
        panels.setdefault(curves.labels["mode" if by_mode else "env"], []).append((name, curves))
    # A panel with nothing to draw is kept only if all are so. A remark has named its methods.
    panels = {key: x for key, x in panels.items() if any(c.steps for _, c in x)} or panels
    note(f"only the first {MOST_PANELS} panels are drawn, without", list(panels)[MOST_PANELS:])
    shown = list(panels.values())[:MOST_PANELS]
    named = [pair for pairs in shown for pair in pairs]
    methods, few_seeds = _best_methods(named), _have_few_seeds(named)
    note("failed seeds are left out", (f"{x.failed} of {x.title}" for x in all_curves if x.failed))

    height = math.ceil(len(shown) / COLUMNS)
    width = math.ceil(len(shown) / height)
    inches = max(6.4, 4.2 * width)
    remarks = [
        line
        for remark in notes
        for line in wrap(remark.shortened(MOST_NAMED), int(15 * inches), break_on_hyphens=False)
    ]
    legend_columns = max(1, int(inches / (0.8 + 0.08 * max(map(len, methods), default=0))))
    legend_height = 0.22 * math.ceil((len(methods) + len(references)) / legend_columns)
    footer = 0.15 * len(remarks) + 0.08 * bool(remarks)
    tall = 3.1 * height + 0.7 + legend_height + footer
    # The layout would make room for the legend or the remarks, but not for one above the other.
    bottom = (legend_height + footer + 0.15) / tall
    layout = ConstrainedLayoutEngine(rect=(0, bottom, 1, 1 - bottom))
    figure = Figure((inches, tall), dpi=130, layout=layout)
    levels, lines = references_of(folders, references, all_curves[0].metric), {}
    for index, pairs in enumerate(shown):
        first = figure.axes[0] if index and len(envs) == 1 else None
        panel = figure.add_subplot(height, width, index + 1, sharey=first)
        env, metric = pairs[0][1].labels["env"], pairs[0][1].metric
        for name, curves in pairs:
            if name in methods and curves.steps:
                lines[name] = _draw(panel, curves, f"C{methods.index(name)}", few_seeds)
        for at, name in enumerate(references):
            level, dashes = levels[env, name].mean(), DASHES[at % len(DASHES)]
            lines[name] = panel.axhline(level, color="0.35", linestyle=dashes, linewidth=1)
        title = wrap(env, TITLE_WIDTH, break_on_hyphens=False) * (len(envs) > 1)
        modes = " or ".join(dict.fromkeys(curves.labels["mode"] for _, curves in pairs))
        title.append("training" if in_training else f"{modes} evaluation")
        panel.set_title("\n".join(title), fontsize=10, parse_math=False)
        panel.set(xlabel="steps", ylabel=metric.replace("_", " "))
        panel.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)

    subject = " on ".join([_algorithms(folders), *envs * (len(envs) == 1)])
    heading = wrap(subject, int(11 * inches), break_on_hyphens=False)
    figure.suptitle("\n".join([*heading, _caption(named)]), fontsize=11, parse_math=False)
    labels = [name.replace("$", r"\$") for name in lines]
    below: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, footer / tall)}
    figure.legend(lines.values(), labels, ncols=legend_columns, frameon=False, **below)
    small: dict[str, Any] = {"size": 8, "color": "0.3", "va": "bottom", "parse_math": False}
    figure.text(0.01, 0.04 / tall, "\n".join(remarks), **small)
    return figure


def _draw(panel: Axes, curves: Curves, colour: str, few_seeds: bool) -> Line2D:
    style = ".-" if len(curves.steps) <= MOST_MARKED else "-"
    (line,) = panel.plot(curves.steps, curves.values.mean(0), style, c=colour)
    ends = curves.values.min(0), curves.values.max(0)
    band = ends if few_seeds else mean_interval(curves.values, curves.bounds)
    panel.fill_between(curves.steps, *band, color=colour, alpha=0.18, lw=0)
    return line


def _named(all_curves: Sequence[Curves], with_modes: bool) -> list[tuple[str, Curves]]:
    """Name each curve by the labels that tell it from others."""
    naming = varying(all_curves, ["algorithm", "explore", "settings"]) or ["explore"]
    with_modes = with_modes and bool(varying(all_curves, ["mode"]))
    return [
        (" ".join(x.labels[y] for y in naming).strip() + f" ({x.labels['mode']})" * with_modes, x)
        for x in all_curves
    ]


def _algorithms(folders: Sequence[RunFolder]) -> str:
    experiments = [folder.experiment() for folder in folders]
    sides = [filter(None, (x.algorithm, x.options.get("opponent"))) for x in experiments]
    return ", ".join(dict.fromkeys(map(" against ".join, sides)))


def _best_methods(named: list[tuple[str, Curves]]) -> list[str]:
    """Return the methods in their order; if there are too many, those that end highest."""
    finals: dict[str, list[float]] = {}
    for name, curves in named:
        if curves.steps:
            finals.setdefault(name, []).append(curves.final.mean())
    ranked = sorted(finals, key=lambda name: -fmean(finals[name]))
    remark = f"only the highest {MOST_METHODS} of {len(ranked):,} methods are drawn, without"
    note(remark, ranked[MOST_METHODS:])
    return [name for name in finals if name in ranked[:MOST_METHODS]]


def _have_few_seeds(named: list[tuple[str, Curves]]) -> bool:
    """Intervals from under five seeds are so wide that they would hide the curves."""
    return any(1 < len(curves.seeds) < 5 for _, curves in named)


def _caption(named: list[tuple[str, Curves]]) -> str:
    counts = sorted({len(curves.seeds) for _, curves in named if curves.steps})
    if not counts:
        return "nothing to draw" if any(x.seeds for _, x in named) else "every seed failed"
    seeds = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    band = "their range" if _have_few_seeds(named) else "95% intervals"
    return "one seed" if counts == [1] else f"mean of {seeds} seeds, and {band}"
