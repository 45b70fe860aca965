"""Agents that pick a visible food, walk to it and load."""

import numpy as np

from lbforaging.agents.agent import BaseAgent
from lbforaging.foraging.player import Action, Observation


class HeuristicAgent(BaseAgent):
    """Heads for the nearest food, with ties going to the first in row-major order."""

    name = "Heuristic Agent"
    as_team = False  # measure from the visible agents' centre, and count on all their levels
    picky = False  # leave out foods that are too heavy

    def step(self, obs: Observation) -> Action:
        me = next(player for player in obs.players if player.is_self)
        team = obs.players if self.as_team else [me]
        wanted = obs.field > 0
        if self.picky:
            if not me.level:
                raise ValueError(f"{self.name} needs observe_agent_levels=True")
            wanted &= obs.field <= sum(player.level for player in team)
        foods = np.argwhere(wanted)
        if not len(foods):
            return self.any_valid(obs)
        centre = np.mean([player.position for player in team], axis=0).round()
        down, right = foods[((foods - centre) ** 2).sum(1).argmin()] - me.position
        if abs(down) + abs(right) == 1:
            return Action.LOAD
        closes_gap = {
            Action.NORTH: down < 0,
            Action.SOUTH: down > 0,
            Action.EAST: right > 0,
            Action.WEST: right < 0,
        }
        moves = [move for move, closes in closes_gap.items() if closes and move in obs.actions]
        return moves[0] if moves else self.any_valid(obs)


class H1(HeuristicAgent):
    """Goes for the food nearest to itself."""

    name = "H1"


class H2(HeuristicAgent):
    """Goes for the food nearest to the centre of the visible agents."""

    name = "H2"
    as_team = True


class H3(HeuristicAgent):
    """Goes for the nearest food that it can load alone."""

    name = "H3"
    picky = True


class H4(HeuristicAgent):
    """Goes for the food nearest to the visible agents' centre that they can load together."""

    name = "H4"
    as_team = picky = True
