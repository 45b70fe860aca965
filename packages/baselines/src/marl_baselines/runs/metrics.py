"""`metrics.csv`: a row per run, evaluation and mode."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from marl_baselines.errors import UserError
from marl_baselines.runs.files import replacing

Row = dict[str, Any]

# Every row has these. The learner's own metrics and each agent's return follow.
TYPES: dict[str, Any] = {
    "explore": str,
    "seed": int,
    "step": int,
    "mode": str,
    "return": float,
    "episodes": int,
    "seconds": float,
    "variant": str,
    "failed": bool,
    "episode_length": float,
}
KEY = ["explore", "variant", "seed", "step", "mode"]
_FLAGS = {"true": True, "false": False, "1": True, "0": False}
_MODES = ["greedy", "noisy", "sampled", "dropout", "dropout-mean", "coordinated", "cut"]


def team_returns(columns: Iterable[Any]) -> list[str]:
    """Name the columns with each team's return, which only games of several teams have."""
    return [name for name in columns if re.fullmatch(r"return_team_\d+", str(name))]


def write_metrics(path: Path, rows: Iterable[Row]) -> None:
    table = pd.DataFrame(list(rows) or None)
    table = table.reindex(columns=list(dict.fromkeys([*TYPES, *table])))
    for name in table.select_dtypes(float):  # `float_format` takes ten times as long
        codes, values = pd.factorize(table[name] + 0.0)  # the code of NaN is -1
        texts = np.array([*map("{:.10g}".format, values.tolist()), ""], object)
        table[name] = pd.Series(texts[codes], dtype=object)
    with replacing(path) as draft:
        table.to_csv(draft, index=False, lineterminator="\n")


def read_metrics(path: Path) -> pd.DataFrame:
    """Read the file as it was written, even if a spreadsheet has sorted it and saved it again."""
    try:
        return _in_written_order(_without_repeats(_typed(_cells(path))))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{path} is damaged: {str(error).strip()}") from None


def _cells(path: Path) -> pd.DataFrame:
    """Return the rows and named columns that hold something, indexed by line."""
    text = path.read_text(encoding="utf-8-sig")
    first = re.search(r"^.*\bexplore\b.*$", text, re.MULTILINE | re.IGNORECASE)  # below any title
    if not first:
        raise ValueError("it lacks the column 'explore'" if text.strip() else "it is empty")
    header, above = first[0], text.count("\n", 0, first.start())
    separator = max(",;\t|", key=header.count)
    names = [name.strip() for name in next(csv.reader([header], delimiter=separator))]
    names = [name.lower() if name.lower() in TYPES else name for name in names]
    if lacking := [name for name in TYPES if name not in names]:
        raise ValueError(
            f"line {above + 1} must name the columns, but {header[:60]!r} lacks {lacking[0]!r}"
        )
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"it has two columns named {twice[0]!r}")
    table = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        skiprows=above + 1,
        names=[name or at for at, name in enumerate(names)],
        dtype={name: object for name, kind in TYPES.items() if kind is not float},
        keep_default_na=False,
        na_values=["", "NA", "NaN", "nan"],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(table) and not isinstance(table.index, pd.RangeIndex):  # pandas's way with extra cells
        raise ValueError(f"its rows have more cells than the {len(names)} of line {above + 1}")
    table.index += above + 2
    return table[list(dict.fromkeys([*TYPES, *filter(None, names)]))].dropna(how="all")


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    # Beside decimal points, a comma groups thousands or is a slip, so it is refused.
    points = bool((np.modf(table.select_dtypes(float).to_numpy())[0] > 0).any())
    parsers: dict[Any, tuple[Callable[[str], Any], str]] = {
        str: (_name, "a name"),
        int: (_whole_number, "a whole number with no separators"),
        bool: (lambda text: _FLAGS[text.lower()], "True or False"),
        float: (
            lambda text: float((text if points else text.replace(",", ".")) or "nan"),
            "a number, with the decimal mark of the others and no separators",
        ),
    }
    columns: dict[str, Any] = {}
    for name in map(str, table):
        cells, kind = table[name], TYPES.get(name, float)
        if is_numeric_dtype(cells):
            columns[name] = cells.to_numpy(kind)
        elif name not in TYPES and not cells.astype(str).str.match(r"[-+]?\d").any() and len(cells):
            columns[name] = cells.to_numpy()  # someone's remarks
        else:
            parse, expected = (str, "") if name == "variant" else parsers[kind]
            columns[name] = _parsed(cells, parse, expected, object if kind is str else kind)
    return pd.DataFrame(columns, index=table.index)


def _parsed(cells: "pd.Series[Any]", parse: Callable[[str], Any], expected: str, kind: Any) -> Any:
    codes, texts = pd.factorize(cells.to_numpy(object), use_na_sentinel=False)
    values = np.empty(len(texts), kind)
    for code, cell in enumerate(texts):
        text = "" if pd.isna(cell) else str(cell).strip()
        try:
            values[code] = parse(text)
        except (ValueError, KeyError, OverflowError):
            line = cells.index[codes == code][0]
            raise ValueError(
                f"line {line} has {text!r} as its {cells.name}, which must be {expected}"
            ) from None
    return values[codes]


def _name(text: str) -> str:
    if not text:
        raise ValueError
    return text


def _whole_number(text: str) -> int:
    """Take 100 or 100.0, but not 100.000, which in many countries is a thousand times as much."""
    return int(re.sub(r"[.,]00?$", "", text))


def _without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    if not table.duplicated(KEY).any():
        return table
    table = table.drop_duplicates()
    for _, rivals in table[table.duplicated(KEY, keep=False)].groupby(KEY, sort=False):
        first, second = rivals.index[:2]
        raise ValueError(f"lines {first} and {second} differ, but have the same {', '.join(KEY)}")
    return table


def _in_written_order(table: pd.DataFrame) -> pd.DataFrame:
    """Put rows back by run, step and mode, since a run's first mode is its main one."""
    explore, variant, mode = (pd.factorize(table[x])[0] for x in ("explore", "variant", "mode"))
    method = pd.factorize(explore * len(table) + variant)[0]
    keys = table["step"].to_numpy(), table["seed"].to_numpy(), method
    if set(table["mode"].unique()) <= set(_MODES):  # sorting by all columns moves only the modes
        by_name = pd.factorize(table["mode"], sort=True)[0]
        is_sorted = (np.diff(np.lexsort((by_name, *keys))) == 1).all()
    else:
        is_sorted = False
    if is_sorted or (np.diff(np.lexsort(keys)) != 1).any():
        # The file no longer tells the order of modes. Only policy gradients have no `noisy`.
        explores = np.isin(explore, explore[table["mode"] == "noisy"])
        rank = table["mode"].map({name: at - len(_MODES) for at, name in enumerate(_MODES)})
        mode = np.where(rank.isna(), mode, rank)
        mode = np.where(~explores & (table["mode"] == "sampled"), -np.inf, mode)
        table = table.iloc[np.lexsort((mode, *keys))]
    return table.reset_index(drop=True)


def rows_of(table: pd.DataFrame) -> list[Row]:
    names, columns = list(map(str, table)), [table[name].tolist() for name in table]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
