"""The units and the line-ups. Lengths are in pixels, and times in steps of three game frames."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from marl_arenas.core.checks import flag, number, one_of, whole

MAX_UNITS = 200  # a side


class Unit(NamedTuple):
    health: float
    speed: float
    radius: float
    damage: float = 0  # of each hit. With none, it is unarmed
    hits: int = 1
    range: float = 0
    cooldown: int = 1  # between attacks, or between loading and unloading
    armour: float = 0
    shield: float = 0  # is lost first, and has no armour
    carrier: bool = False  # it flies, cannot be hit, and holds one `cargo`
    cargo: bool = False


# The numbers are Brood War's, but for the zergling's health and the tank's speed. At its own, a
# tank would win by running in circles, with no dropship.
UNITS = {
    "marine": Unit(40, 12, 9, damage=6, range=128, cooldown=5),
    "zergling": Unit(210, 16.47, 8, damage=5, range=15, cooldown=3),
    "zealot": Unit(100, 12, 11, damage=8, hits=2, range=15, cooldown=8, armour=1, shield=60),
    "tank": Unit(150, 4, 16, damage=30, range=224, cooldown=13, armour=1, cargo=True),
    "dropship": Unit(150, 16.41, 0, cooldown=5, armour=1, carrier=True),
    "ultralisk": Unit(400, 15.36, 18, damage=20, range=25, cooldown=5, armour=1),
}
SCENARIOS = {
    "zergling": (["marine"] * 3, ["zergling"]),
    "zealot": (["marine"] * 3, ["zealot"]),
    "5v5": (["marine"] * 5, ["marine"] * 5),
    "15v16": (["marine"] * 15, ["marine"] * 16),
    "dropships": (["tank", "tank", "dropship", "dropship"], ["ultralisk"]),
}


def catalogue(own: Mapping[str, Mapping[str, Any]] | None) -> dict[str, Unit]:
    """Add the user's units. One with a known name needs only the fields that change."""
    known = dict(UNITS)
    if not isinstance(own, Mapping | None):
        raise ValueError(f"units must map names to dicts of their fields, got {own!r}")
    for name, fields in (own or {}).items():
        try:
            unit = Unit(**{**(known[name]._asdict() if name in known else {}), **fields})
        except TypeError as error:
            names = ", ".join(Unit._fields)
            raise ValueError(f"the unit {name!r} is faulty ({error}); fields are {names}") from None
        for field, value in unit._asdict().items():
            if field in ("carrier", "cargo"):
                flag(f"{name}'s {field}", value)
            elif field in ("hits", "cooldown"):
                whole(f"{name}'s {field}", value, 1, 1_000)
            else:
                number(f"{name}'s {field}", value, 1 if field == "health" else 0, 100_000)
        if unit.carrier and (unit.damage or unit.cargo):
            raise ValueError(
                f"the unit {name!r} is a carrier, so it can have no damage and be no cargo"
            )
        known[name] = unit
    return known


def line_up(side: str, given: Any, known: Mapping[str, Unit]) -> list[str]:
    """Read a list of names, or a dict from names to counts."""
    if isinstance(given, Mapping):
        given = [x for x, n in given.items() for _ in range(whole(f"{side}' {x}", n, 0, MAX_UNITS))]
    if (
        isinstance(given, str)
        or not isinstance(given, Sequence)
        or not 1 <= len(given) <= MAX_UNITS
    ):
        raise ValueError(f"{side} must list 1 to {MAX_UNITS} units, got {given!r:.200}")
    return [one_of(f"a unit of {side}", name, known) for name in given]
