"""Learning curves: a panel per environment and mode, a line and a band per method."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from textwrap import wrap

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from marl_baselines.analysis.curves import (
    Curves,
    Folders,
    curves_of,
    folders_of,
    read_rows,
    varying,
)
from marl_baselines.analysis.references import references_of
from marl_baselines.analysis.statistics import mean_interval
from marl_baselines.errors import UserError
from marl_baselines.runs.files import replacing
from marl_baselines.runs.folder import StrPath

COLUMNS = 3
MOST_METHODS = 10  # as many as there are colours
MOST_PANELS = 30
MOST_MARKED = 12  # evaluations, up to which a line alone would suggest more than is known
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
    rows = read_rows(paths, mode)
    # What is measured in training has no value at step 0.
    of_evaluation = rows.get(metric, rows["return"])[rows["step"] == 0].notna().any()
    if mode is None and (rows["env"].nunique() > 1 or not of_evaluation):
        rows = rows[rows["mode"] == rows["mode"].iloc[0]]
    all_curves = curves_of(rows, metric)
    naming = varying(all_curves, ["algorithm", "explore", "settings"]) or ["explore"]
    named = [(" ".join(curves.labels[x] for x in naming).strip(), curves) for curves in all_curves]
    methods, few_seeds = _best_methods(named), _have_few_seeds(named)
    places = list(dict.fromkeys((c.labels["env"], c.labels["mode"]) for c in all_curves))
    shown, envs = places[:MOST_PANELS], {env for env, _ in places}

    height = math.ceil(len(shown) / COLUMNS)
    width = math.ceil(len(shown) / height)
    inches = max(6.4, 4.2 * width)
    legend_columns = max(1, int(inches / (0.8 + 0.08 * max(map(len, methods)))))
    legend_height = 0.22 * math.ceil((len(methods) + len(references)) / legend_columns)
    figure = Figure((inches, 3.1 * height + 0.7 + legend_height), dpi=130, layout="constrained")
    levels, lines = references_of(paths, references, metric), {}
    for index, (env, panel_mode) in enumerate(shown):
        first = figure.axes[0] if index and len(envs) == 1 else None
        panel = figure.add_subplot(height, width, index + 1, sharey=first)
        for name, curves in named:
            here = (curves.labels["env"], curves.labels["mode"]) == (env, panel_mode)
            if here and name in methods and curves.steps:
                colour = f"C{methods.index(name)}"
                style = ".-" if len(curves.steps) <= MOST_MARKED else "-"
                (lines[name],) = panel.plot(curves.steps, curves.values.mean(0), style, c=colour)
                ends = curves.values.min(0), curves.values.max(0)
                band = ends if few_seeds else mean_interval(curves.values)
                panel.fill_between(curves.steps, *band, color=colour, alpha=0.18, lw=0)
        for at, name in enumerate(references):
            level, dashes = levels[env, name].mean(), DASHES[at % len(DASHES)]
            lines[name] = panel.axhline(level, color="0.35", linestyle=dashes, linewidth=1)
        title = wrap(env, TITLE_WIDTH, break_on_hyphens=False) * (len(envs) > 1)
        title.append(f"{panel_mode} evaluation" if of_evaluation else "training")
        panel.set_title("\n".join(title), fontsize=10, parse_math=False)
        panel.set(xlabel="steps", ylabel=metric.replace("_", " "))
        panel.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)

    subject = " on ".join([_algorithms(paths), *[places[0][0]] * (len(envs) == 1)])
    heading = wrap(subject, int(11 * inches), break_on_hyphens=False)
    heading.append(_caption(named, methods, len(places)))
    figure.suptitle("\n".join(heading), fontsize=11, parse_math=False)
    labels = [name.replace("$", r"\$") for name in lines]
    figure.legend(
        lines.values(), labels, loc="outside lower center", ncols=legend_columns, frameon=False
    )
    if out is not None:
        with replacing(Path(out)) as draft:
            figure.savefig(draft)
    return figure


def _algorithms(paths: Folders) -> str:
    experiments = [folder.experiment() for folder in folders_of(paths)]
    sides = [filter(None, (x.algorithm, x.options.get("opponent"))) for x in experiments]
    return ", ".join(dict.fromkeys(map(" against ".join, sides)))


def _best_methods(named: list[tuple[str, Curves]]) -> list[str]:
    """Return the methods in their order; if there are too many, those that end highest."""
    finals: dict[str, list[float]] = {}
    for name, curves in named:
        finals.setdefault(name, []).append(curves.final.mean() if curves.steps else -math.inf)
    best = sorted(finals, key=lambda name: -fmean(finals[name]))[:MOST_METHODS]
    return [name for name in finals if name in best]


def _have_few_seeds(named: list[tuple[str, Curves]]) -> bool:
    """Intervals from under five seeds are so wide that they would hide the curves."""
    return any(1 < len(curves.seeds) < 5 for _, curves in named)


def _caption(named: list[tuple[str, Curves]], methods: list[str], panels: int) -> str:
    counts = sorted({len(curves.seeds) for _, curves in named})
    seeds = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    if counts == [0]:
        return "every seed failed"
    band = "their range" if _have_few_seeds(named) else "95% intervals"
    parts = ["one seed" if counts == [1] else f"mean of {seeds} seeds, and {band}"]
    if any(curves.failed for _, curves in named):
        parts.append("failed seeds left out")
    if (total := len({name for name, _ in named})) > len(methods):
        parts.append(f"highest {len(methods)} of {total}")
    if panels > MOST_PANELS:
        parts.append(f"first {MOST_PANELS} of {panels} panels")
    return "; ".join(parts)
