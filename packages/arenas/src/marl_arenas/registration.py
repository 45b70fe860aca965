"""The ids. A game's module is imported when the game is first made."""

from importlib import import_module
from itertools import product
from typing import TYPE_CHECKING, Any

from gymnasium.envs.registration import EnvSpec, registry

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
    "Particles-spread-v0": "particles.scenarios:Spread",
    "Particles-speaker-listener-v0": "particles.scenarios:SpeakerListener",
    "Particles-reference-v0": "particles.scenarios:Reference",
    "Particles-adversary-v0": "particles.scenarios:Adversary",
    "Particles-tag-v0": "particles.scenarios:Tag",
}
WAREHOUSE = "warehouse.game:Warehouse"
WAREHOUSE_GRAMMAR = "Warehouse-{tiny,small,medium,large}-{1..19}ag[-easy|-hard]-v0"
WAREHOUSE_SIZES = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5)}
WAREHOUSE_DIFFICULTIES = {"-easy": "easy", "-hard": "hard", "": "normal"}
# The options that each id stands for.
WAREHOUSES = {
    f"Warehouse-{size}-{agents}ag{suffix}-v0": {
        "shelf_rows": rows,
        "shelf_columns": columns,
        "n_agents": agents,
        "difficulty": difficulty,
    }
    for (size, (rows, columns)), agents, (suffix, difficulty) in product(
        WAREHOUSE_SIZES.items(), range(1, 20), WAREHOUSE_DIFFICULTIES.items()
    )
}
IDS = [*GAMES, *WAREHOUSES]


def register_all() -> None:
    # `gymnasium.register` scans the whole registry on each call, which would slow the import.
    for name in IDS:
        registry[name] = EnvSpec(
            name,
            entry_point="marl_arenas.core.single:ArenaEnv",
            vector_entry_point="marl_arenas.core.vector:ArenaVectorEnv",
            order_enforce=False,  # no wrapper, so that `env.game` and the like stay reachable
            disable_env_checker=True,  # it expects one reward and warns about a list
            kwargs={"id": name},
        )


def make_game(id: str, **options: Any) -> "Game":
    if (name := str(id).removeprefix("marl_arenas:")) not in IDS:
        known = ", ".join([*GAMES, WAREHOUSE_GRAMMAR])
        raise ValueError(f"unknown arena {id!r}; choose from {known}")
    module, _, kind = GAMES.get(name, WAREHOUSE).partition(":")
    options = WAREHOUSES.get(name, {}) | options
    game: Game = getattr(import_module(f"marl_arenas.{module}"), kind)(**options)
    game.id = name
    return game
