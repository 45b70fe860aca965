from lbforaging.agents.agent import BaseAgent
from lbforaging.foraging.player import Action, Observation


class RandomAgent(BaseAgent):
    """Picks uniformly among its valid actions."""

    name = "Random Agent"

    def step(self, obs: Observation) -> Action:
        return self.any_valid(obs)
