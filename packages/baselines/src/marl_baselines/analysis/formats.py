"""A table as text, for people or for programs."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from marl_baselines.errors import unknown

_STYLES = {"terminal": "simple", "markdown": "github", "latex": "latex_booktabs"}
_SHARED = ("algorithm", "env", "settings", "step", "episodes")  # may stand once, above a table


def formatted(table: pd.DataFrame, style: str) -> str:
    if style == "json":
        return table.to_json(orient="records", indent=2)
    if style == "csv":
        return table.to_csv(index=False, lineterminator="\n").rstrip()
    if style not in _STYLES:
        raise unknown("format", style, [*_STYLES, "csv", "json"])
    cells = _cells(table)
    cells = {name: column for name, column in cells.items() if name != "settings" or any(column)}
    if not table.get("failed", pd.Series()).any():
        cells.pop("failed", None)
    heading = ""
    if style == "terminal":
        shared = [name for name in _SHARED if len(set(cells.get(name, ())) - {""}) == 1]
        heading = "; ".join(f"{name} {max(cells.pop(name))}" for name in shared)
        heading += "\n\n" * bool(shared)
    if style == "markdown":
        cells = {name: [x.replace("|", r"\|") for x in column] for name, column in cells.items()}
    return heading + tabulate(cells, "keys", _STYLES[style], disable_numparse=True)


def _cells(table: pd.DataFrame) -> dict[str, list[str]]:
    """Write each value, and each interval in brackets after the value before it."""
    cells: dict[str, list[str]] = {}
    for name in map(str, table.columns):
        texts = [_text(value, name) for value in table[name].tolist()]
        if name.endswith("_low"):
            highs = [_text(value, name) for value in table[name.replace("_low", "_high")]]
            column = next(reversed(cells))
            parts = zip(cells[column], texts, highs, strict=True)
            cells[column] = [f"{x} [{low}, {high}]" if low else x for x, low, high in parts]
        elif not name.endswith("_high"):
            cells[name] = texts
    return cells


def _text(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if column.startswith("step"):
        return f"{value:,.0f}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
