"""Level-based foraging. Importing the package registers its Gymnasium ids."""

from lbforaging.registration import register_common_envs, register_grid_envs, register_v2_envs
from lbforaging.seeding import expand_seed

__version__ = "3.0.0"
__all__ = ["expand_seed", "register_grid_envs", "register_v2_envs"]

register_common_envs()
