"""The Gymnasium ids: `Foraging[-grid][-{sight}s]-{size}x{size}-{n}p-{f}f[-coop]-v{version}`."""

from collections.abc import Callable
from itertools import product
from typing import Any

from gymnasium.envs.registration import EnvSpec, registry

ENTRY_POINT = "lbforaging.foraging:ForagingEnv"
SIZES = range(5, 20)
FOODS = range(1, 10)
TEAMS = range(2, 10)
LARGE_TEAMS = range(2, 20)  # the releases that brought v1 and v2 had ids for these

Task = tuple[str, dict[str, Any]]  # an id without its version, and its options but for `rules`


def register_common_envs() -> None:
    """Register vector observations with full sight and with `-2s`, in every version."""
    tasks = _tasks(TEAMS, lambda _: [None, 2], grid=False)
    _register([task for task in tasks if task[1]["players"] <= 4], versions=[0])
    _register(tasks, versions=[1, 2, 3, 4])


def register_grid_envs() -> None:
    """Register the `Foraging-grid` ids of v3 and v4, with every sight."""
    _register(_tasks(TEAMS, _every_sight, grid=True), versions=[3, 4])


def register_v2_envs() -> None:
    """Register the rare old ids: up to 19 agents in v1 and v2, and any sight and grids in v2."""
    _register(_tasks(LARGE_TEAMS, lambda _: [None, 2], grid=False), versions=[1])
    for grid in (False, True):
        _register(_tasks(LARGE_TEAMS, _every_sight, grid=grid), versions=[2])


def _every_sight(size: int) -> list[int | None]:
    return [None, *range(1, size)]


def _tasks(teams: range, sights: Callable[[int], list[int | None]], *, grid: bool) -> list[Task]:
    tasks = []
    for size in SIZES:
        for sight, players, foods, coop in product(sights(size), teams, FOODS, (False, True)):
            view = ("-grid" if grid else "") + (f"-{sight}s" if sight else "")
            name = f"Foraging{view}-{size}x{size}-{players}p-{foods}f{'-coop' if coop else ''}"
            options = {
                "players": players,
                "min_player_level": 1,
                "max_player_level": 2,
                "field_size": (size, size),
                "min_food_level": 1,
                "max_food_level": None,
                "max_num_food": foods,
                "sight": sight or size,
                "max_episode_steps": 50,
                "force_coop": coop,
                "grid_observation": grid,
                "penalty": 0.0,
            }
            tasks.append((name, options))
    return tasks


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
    """Return the options of a registered id. One with no version stands for the newest game."""
    name = str(env_id).removeprefix("lbforaging:")
    spec = registry.get(name) or registry.get(f"{name}-v4")
    if spec is None or spec.entry_point != ENTRY_POINT:
        raise ValueError(
            f"{env_id!r} is no registered foraging id. They look like 'Foraging-8x8-2p-2f-v4'; "
            "register_grid_envs() and register_v2_envs() add the rarer ones"
        )
    return dict(spec.kwargs)
