"""`metrics.csv`: a row per run, evaluation and mode."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
    try:
        table = pd.read_csv(path, dtype=TYPES, keep_default_na=False, na_values=[""])
        table["variant"] = table["variant"].fillna("")
        return table[list(dict.fromkeys([*TYPES, *table]))]
    except KeyError as error:
        raise UserError(f"{path} is damaged: it lacks the column {error}") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is damaged or missing: {error}") from None


def rows_of(table: pd.DataFrame) -> list[Row]:
    names, columns = list(map(str, table)), [table[name].tolist() for name in table]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
