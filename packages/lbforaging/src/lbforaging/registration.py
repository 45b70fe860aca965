"""The ids: their grammar, their options, and their place in the registries."""

import re
import sys
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from gymnasium.envs.registration import EnvSpec, registry

from lbforaging.rulesets import SideOfId

ENTRY_POINT = "lbforaging.foraging:ForagingEnv"
GRAMMAR = "Foraging[-grid][-{sight}s]-{rows}x{cols}-{agents}p-{foods}f[-coop][-ind][-pen][-v{0..4}]"
_COUNT = "(0|[1-9][0-9]{0,17})"
_ID = re.compile(
    rf"(Foraging(-grid)?(?:-{_COUNT}s)?-{_COUNT}x{_COUNT}-{_COUNT}p-{_COUNT}f"
    r"(-coop)?(-ind)?(-pen)?)(?:-v([0-4]))?"
)
NEWEST = 4
SIZES = range(5, 20)
FOODS = range(1, 10)
TEAMS = range(2, 10)
LARGE_TEAMS = range(2, 20)  # the releases that brought v1 and v2 had ids for these

Task = tuple[str, dict[str, Any]]  # an id without its version, and its options but for `rules`


def register(id: str) -> str:
    """Register any id of `GRAMMAR` for Gymnasium, and for PettingZoo if that has been imported.

    Returns the id with its version, which is the newest if it names none. Raises ValueError for
    any other id, and for an impossible board.
    """
    (name, options), version = _parsed(id)
    # With the newest version too, as the registries take the highest for an id without one.
    ids = {number: f"{name}-v{number}" for number in (version, NEWEST)}
    if ids[version] not in registry:
        from lbforaging.game import Game  # brings in numba

        try:
            Game(**options, rules=f"v{version}")
        except ValueError as error:
            raise ValueError(f"{ids[version]} is impossible: {error}") from None
    _register([(name, options)], [number for number in ids if ids[number] not in registry])
    _tell_pettingzoo(registry[known] for known in ids.values())
    return ids[version]


def register_common_envs() -> None:
    """Register vector observations with full sight and with `-2s`, in every version."""
    tasks = _tasks(TEAMS, lambda _: [None, 2], grid=False)
    _register([task for task in tasks if task[1]["players"] <= 4], versions=[0])
    _register(tasks, versions=[1, 2, 3, 4])


def register_grid_envs() -> None:
    """Register the `Foraging-grid` ids of v3 and v4, with every sight."""
    _register(_tasks(TEAMS, _every_sight, grid=True), versions=[3, 4])
    _tell_pettingzoo(registry.values())


def register_v2_envs() -> None:
    """Register the rare old ids: up to 19 agents in v1 and v2, and any sight and grids in v2."""
    _register(_tasks(LARGE_TEAMS, lambda _: [None, 2], grid=False), versions=[1])
    for grid in (False, True):
        _register(_tasks(LARGE_TEAMS, _every_sight, grid=grid), versions=[2])
    _tell_pettingzoo(registry.values())


def _tell_pettingzoo(specs: Iterable[EnvSpec]) -> None:
    if "pettingzoo" in sys.modules:  # slow to import, and most programs never need it
        from lbforaging.pettingzoo import add_to_registries

        add_to_registries(specs)


def _every_sight(size: int) -> list[int | None]:
    return [None, *range(1, size)]


def _tasks(teams: range, sights: Callable[[int], list[int | None]], *, grid: bool) -> list[Task]:
    tasks = []
    for size in SIZES:
        for sight, players, foods, coop in product(sights(size), teams, FOODS, (False, True)):
            view = ("-grid" if grid else "") + (f"-{sight}s" if sight else "")
            name = f"Foraging{view}-{size}x{size}-{players}p-{foods}f{'-coop' if coop else ''}"
            tasks.append((name, _options((size, size), sight, players, foods, coop, grid)))
    return tasks


def _options(
    sides: tuple[int, int], sight: int | None, players: int, foods: int, coop: bool, grid: bool
) -> dict[str, Any]:
    return {
        "players": players,
        "min_player_level": 1,
        "max_player_level": 2,
        "field_size": sides,
        "min_food_level": 1,
        "max_food_level": None,
        "max_num_food": foods,
        "sight": SideOfId(max(sides)) if sight is None else sight,
        "max_episode_steps": 50,
        "force_coop": coop,
        "grid_observation": grid,
        "penalty": 0.0,
    }


def _parsed(env_id: str) -> tuple[Task, int]:
    """Return the task that an id names, and its version."""
    if not (match := _ID.fullmatch(str(env_id).removeprefix("lbforaging:"))):
        raise ValueError(
            f"{env_id!r:.200} is no foraging id. They look like 'Foraging-8x8-2p-2f-v4': {GRAMMAR}"
        )
    name, grid, sight, *counts, coop, individual, penalised, version = match.groups()
    rows, cols, players, foods = map(int, counts)
    inner = max(0, rows - 2) * max(0, cols - 2)
    if foods > inner or players >= rows * cols:
        raise ValueError(
            f"{match[0]} is impossible: {players:,} agents and {foods:,} foods do not fit on "
            f"{rows * cols:,} cells, of which the {inner:,} off the edge can hold food"
        )
    sight = None if sight is None else int(sight)
    options = _options((rows, cols), sight, players, foods, bool(coop), bool(grid))
    if individual:
        options["max_food_level"] = 1
    if penalised:
        options["penalty"] = 0.1
    return (name, options), int(version or NEWEST)


def _register(tasks: list[Task], versions: list[int]) -> None:
    # For this many ids `gymnasium.register` takes seconds, as it scans the registry on each call,
    # and even `EnvSpec`'s parsing of the id would take most of the import. So copy one spec.
    template = vars(
        EnvSpec(
            "Foraging-v0",
            entry_point=ENTRY_POINT,
            vector_entry_point="lbforaging.vector:ForagingVectorEnv",
            order_enforce=False,  # no wrapper, so that `env.n_agents` and the like stay reachable
            disable_env_checker=True,  # it expects one reward and warns about a list
        )
    )
    for version in versions:
        rules = f"v{version}"
        for name, options in tasks:
            spec = object.__new__(EnvSpec)
            spec.__dict__ = template.copy()
            spec.id, spec.name, spec.version = f"{name}-{rules}", name, version
            spec.kwargs = options.copy()
            spec.kwargs["rules"] = rules
            registry[spec.id] = spec


def options_of(env_id: str) -> dict[str, Any]:
    """Return the options of any id of `GRAMMAR`, or of one that the user has registered."""
    spec = registry.get(str(env_id).removeprefix("lbforaging:"))
    if spec is not None and spec.entry_point == ENTRY_POINT:
        limit = {"max_episode_steps": spec.max_episode_steps} if spec.max_episode_steps else {}
        return spec.kwargs | limit
    (_, options), version = _parsed(env_id)
    return options | {"rules": f"v{version}"}
