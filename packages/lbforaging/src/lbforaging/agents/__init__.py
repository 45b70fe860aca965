"""Scripted agents: a random one, and the heuristics H1 to H4."""

from lbforaging.agents.agent import BaseAgent
from lbforaging.agents.heuristic_agent import H1, H2, H3, H4
from lbforaging.agents.random_agent import RandomAgent

__all__ = ["H1", "H2", "H3", "H4", "BaseAgent", "RandomAgent"]
