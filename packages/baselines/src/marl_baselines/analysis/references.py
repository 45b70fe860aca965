"""The returns of random and scripted policies on the environments of some run folders."""

from collections.abc import Sequence

from marl_baselines.analysis.curves import Folders, folders_of, labels_of
from marl_baselines.analysis.statistics import Floats
from marl_baselines.errors import UserError

EPISODES = 300


def references_of(
    paths: Folders, names: Sequence[str], metric: str = "return"
) -> dict[tuple[str, str], Floats]:
    """Return the return of each episode, by environment and policy."""
    if not names:
        return {}
    if metric not in ("return", "train_return"):
        raise UserError(f"reference policies have a return, but no {metric}")
    # Gymnasium and the environments are slow to import, and most reports need neither.
    from marl_baselines.envs.episodes import reference_returns
    from marl_baselines.envs.lookup import find_task

    experiments = [folder.experiment() for folder in folders_of(paths)]
    configs = {labels_of(x, at)[0]: c for x in experiments for at, c in x.variants.items()}
    return {
        (env, name): reference_returns(
            find_task(config.env, config.env_options), name, EPISODES, config.eval_length
        )
        for env, config in configs.items()
        for name in names
    }
