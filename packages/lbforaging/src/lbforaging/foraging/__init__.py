"""The environment under its established import path."""

from lbforaging.foraging.environment import ForagingEnv

__all__ = ["ForagingEnv"]
