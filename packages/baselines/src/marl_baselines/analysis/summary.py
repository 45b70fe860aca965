"""What a job shows when it ends."""

from marl_baselines.analysis.formats import formatted
from marl_baselines.analysis.pictures import plot
from marl_baselines.analysis.tables import report
from marl_baselines.runs.folder import RunFolder

COLUMNS = ["algorithm", "env", "settings", "explore", "mode", "seeds", "failed", "step"]
COLUMNS += ["mean", "ci_low", "ci_high"]
OWN_RETURN = "return_agent_0"


def summarise(folder: RunFolder) -> str:
    """Draw the folder's curves, and return its table of final returns."""
    rows, metric, notes = folder.metrics(), "return", []
    if OWN_RETURN in rows and rows["return"].abs().max() < 1e-9 * rows[OWN_RETURN].abs().max():
        metric = OWN_RETURN
        notes.append(f"Returns sum to 0 here, so this is the first agent's: --metric {metric}.")
    if rows["failed"].any():
        notes.append(
            "A run fails when its loss turns NaN. Check that rewards and observations are finite, "
            "or lower the learning rates."
        )
    plot([folder], out=folder.curves_file, metric=metric)
    table = formatted(report([folder], metric=metric)[COLUMNS], "terminal")
    files = f"Run folder: {folder.path}", f"Learning curves: {folder.curves_file}"
    return "\n".join([table, *notes, *files])
