"""What the reproductions on small matrix games share."""

from typing import Any

import numpy as np
import pandas as pd

# Their results are strategies, and not returns, so evaluation need hardly play.
BRIEF: dict[str, Any] = {"eval_episodes": 1, "final_episodes": 1, "env_options": {"max_cycles": 20}}


def strategies_in(rows: pd.DataFrame) -> Any:
    """Return [rows, agents, actions]. The metrics leave out each agent's last action."""
    chances = rows.filter(like="_plays_").to_numpy().reshape(len(rows), 2, -1)
    return np.concatenate([chances, 1 - chances.sum(-1, keepdims=True)], axis=-1)
