"""Choosing runs from a folder."""

from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.runs.folder import RunFolder


def choose_runs(
    folder: RunFolder, explore: str | None, seed: int | None, variant: str | None
) -> list[Run]:
    """Return the runs that match. `variant` is some `name=value` words of a sweep's grid."""
    runs = folder.experiment().runs
    if explore is not None and explore not in (known := runs[0].config.explore):
        raise unknown(f"strategy in {folder.path}:", explore, known)
    words = set((variant or "").split())
    chosen = [
        run
        for run in runs
        if explore in (None, run.explore)
        and seed in (None, run.seed)
        and words <= set(run.variant.split())
    ]
    if not chosen:
        asked = " ".join(sorted(words) + [f"seed={seed}"] * (seed is not None))
        points = f"its first point is {runs[0].variant}" if runs[0].variant else "it has no grid"
        raise UserError(
            f"{folder.path} has no run with {asked}; its seeds are {runs[0].seed} to "
            f"{runs[-1].seed}, and {points}"
        )
    return chosen
