"""A table as text, for people or for programs."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from marl_baselines.errors import unknown

_STYLES = {"terminal": "simple", "markdown": "github", "latex": "latex_booktabs"}
_SHARED = ("algorithm", "env", "settings", "step", "episodes")  # may stand once, above a table


def formatted(table: pd.DataFrame, style: str) -> str:
    if style == "json":
        return table.to_json(orient="records", indent=2, double_precision=15)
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
        shared = [name for name in _SHARED if _is_shared(name, cells)]
        heading = "; ".join(f"{name} {max(cells.pop(name))}" for name in shared)
        heading += "\n\n" * bool(shared)
    if style == "markdown":
        cells = {name: [x.replace("|", r"\|") for x in column] for name, column in cells.items()}
    return heading + tabulate(cells, "keys", _STYLES[style], disable_numparse=True)


def _is_shared(name: str, cells: dict[str, list[str]]) -> bool:
    """Say whether all methods have one value in a column. Only a reference may lack it."""
    if name not in cells:
        return False
    kinds = cells.get("algorithm") or [""] * len(cells[name])
    values = {x for x, kind in zip(cells[name], kinds, strict=True) if x or kind != "reference"}
    return len(values) == 1 and values != {""}


def _cells(table: pd.DataFrame) -> dict[str, list[str]]:
    """Write each value, and each interval in brackets after the value before it."""
    cells: dict[str, list[str]] = {}
    # With three decimals, a row of small figures, such as a loss, would read as 0.
    largest = table.select_dtypes(float).abs().max(axis=1)
    styles = [".2e" if 1e-12 < size < 1e-3 else ".3f" for size in largest.tolist()]
    for name in map(str, table.columns):
        if name.endswith("_low"):
            lows, highs = (_texts(table[x], styles) for x in (name, name.replace("_low", "_high")))
            column = next(reversed(cells))
            parts = zip(cells[column], lows, highs, strict=True)
            cells[column] = [f"{x} [{low}, {high}]" if low else x for x, low, high in parts]
        elif name.startswith("step"):
            cells[name] = _texts(table[name].astype(float), [",.0f"] * len(table))
        elif not name.endswith("_high"):
            cells[name] = _texts(table[name], styles)
    return cells


def _texts(column: "pd.Series[Any]", styles: list[str]) -> list[str]:
    cells = zip(column.tolist(), column.isna().tolist(), styles, strict=True)
    return [
        "" if missing else format(value, style if isinstance(value, float) else "")
        for value, missing, style in cells
    ]
