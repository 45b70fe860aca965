"""All that is known of older run folders. Importing this package does not import torch.

`defaults` has the settings that formats 1 to 3 implied, and `names` what format 4 renamed.
`tensors` loads policies and checkpoints into today's modules, whose parameters `layers` finds.
"""

from marl_baselines.experiment import Experiment
from marl_baselines.migrations.defaults import with_old_defaults, with_one_learner
from marl_baselines.migrations.names import renamed_experiment


def migrated(experiment: Experiment, version: int) -> Experiment:
    """Return what the `config.toml` of a format means today. Its runs keep their settings."""
    if version < 4:
        experiment = renamed_experiment(experiment)
    if version < 3:
        experiment = with_old_defaults(experiment, version)
    return with_one_learner(experiment) if version < 4 else experiment
