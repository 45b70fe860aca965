"""The ids. A game's module is imported when the game is first made."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from marl_arenas.core.game import Game

GAMES = {
    "Soccer-v0": "tabular.soccer:Soccer",
    "GridGame1-v0": "tabular.grid:GridGame1",
    "GridGame2-v0": "tabular.grid:GridGame2",
    "StochasticGame-v0": "tabular.arrays:ArrayGame",
    "GaussianSqueeze-v0": "crowds.squeeze:GaussianSqueeze",
    "FeatureSelection-v0": "crowds.features:FeatureSelection",
    "Ising-v0": "crowds.ising:Ising",
    "PredatorPrey-v0": "predators.game:PredatorPrey",
    "TigerSheepRabbit-v0": "predators.game:TigerSheepRabbit",
    "Levers-v0": "talk.levers:Levers",
    "TrafficJunction-v0": "talk.traffic:TrafficJunction",
    "SwitchRiddle-v0": "talk.switch:SwitchRiddle",
    "Combat-v0": "combat.game:Combat",
}


def register_all() -> None:
    for name in GAMES:
        gymnasium.register(
            name,
            entry_point="marl_arenas.core.single:ArenaEnv",
            vector_entry_point="marl_arenas.core.vector:ArenaVectorEnv",
            order_enforce=False,  # no wrapper, so that `env.game` and the like stay reachable
            disable_env_checker=True,  # it expects one reward and warns about a list
            kwargs={"id": name},
        )


def make_game(id: str, **options: Any) -> "Game":
    if (name := str(id).removeprefix("marl_arenas:")) not in GAMES:
        raise ValueError(f"unknown arena {id!r}; choose from {', '.join(GAMES)}")
    module, _, kind = GAMES[name].partition(":")
    game: Game = getattr(import_module(f"marl_arenas.{module}"), kind)(**options)
    game.id = name
    return game
