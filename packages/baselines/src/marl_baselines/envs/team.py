"""What learners need to know of an environment."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Team:
    agents: int  # N
    obs_size: int  # D, flattened
    actions: int  # A
    shared_reward: bool = False  # every agent is paid the same reward, which counts once
