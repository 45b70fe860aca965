"""What a job shows when it ends."""

import pandas as pd

from marl_baselines.analysis.curves import (
    OWN_RETURN,
    constant_sum_envs,
    curves_of,
    folders_of,
    in_main_modes,
    read_rows,
)
from marl_baselines.analysis.formats import formatted
from marl_baselines.analysis.notes import collecting
from marl_baselines.analysis.pictures import drawn, save
from marl_baselines.analysis.tables import final_row
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import team_returns

MOST_NAMED = 5  # in a remark; `marl report` names all


def summarise(folder: RunFolder) -> str:
    """Draw the folder's curves, and return its table of final returns."""
    folders, shown = folders_of(folder), []
    lines: list[str] = []
    with collecting() as notes:
        rows = read_rows(folders)
        rivalry = rows["env"].isin(constant_sum_envs(rows))
        has_teams = rows[teams := team_returns(rows)].notna().any(axis=1)
        rivalry &= ~has_teams
        parts = {"return": rows[~rivalry & ~has_teams], OWN_RETURN: rows[rivalry]}
        parts |= {name: rows[rows[name].notna() | rows["failed"]] for name in teams}
        parts = {metric: part for metric, part in parts.items() if len(part)}
        for metric, part in parts.items():
            table = pd.DataFrame(map(final_row, curves_of(part, metric)))
            title = [f"Team {metric.rpartition('_')[2]}, --metric {metric}:"] * (metric in teams)
            lines += [*[""] * bool(lines), *title, formatted(table, "terminal")]
    if rivalry.any():
        totals = {f"{round(x, 5) + 0:g}" for x in rows.loc[rivalry, "return"].dropna().unique()}
        total = totals.pop() if len(totals) == 1 else "a constant"
        lines.append(
            f"Returns sum to {total} here, so this is the first agent's: --metric {OWN_RETURN}."
        )
    lines += [f"Note: {note.shortened(MOST_NAMED)}." for note in notes]
    if rows["failed"].any():
        lines.append(
            "A run fails when its loss turns NaN. Check that rewards and observations are finite, "
            "or lower the learning rates."
        )
    with collecting() as notes:  # the caption has these
        for metric, part in parts.items():
            shown += curves_of(in_main_modes(part) if rows["env"].nunique() > 1 else part, metric)
        save(drawn(shown, folders, notes), folder.curves_file)
    files = f"Run folder: {folder.path}", f"Learning curves: {folder.curves_file}"
    return "\n".join([*lines, *files])
