"""Sorting agents into teams or groups, each of which is a number counted from 0."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from marl_baselines.errors import UserError, unknown

Numbers = tuple[int, ...]  # for each agent


def role_of(name: Any) -> str:
    """Return an agent's name without its number: `red` for `red_3`."""
    return re.sub(r"[\W_]*\d+$", "", str(name))


def numbered(keys: Iterable[Any]) -> Numbers:
    """Give equal keys one number, in the order in which they first come."""
    found: dict[str, int] = {}
    return tuple(found.setdefault(repr(key), len(found)) for key in keys)


def members(numbers: Numbers) -> list[list[int]]:
    """List the agents of each team or group."""
    found: list[list[int]] = [[] for _ in set(numbers)]
    for agent, number in enumerate(numbers):
        found[number].append(agent)
    return found


def as_option(numbers: Numbers) -> tuple[str, ...]:
    """The inverse of `parsed`."""
    return tuple(",".join(map(str, agents)) for agents in members(numbers))


def parsed(option: str, entries: Sequence[str], names: Sequence[Any]) -> Numbers:
    """Read entries that each list agents between commas, by number, name or role, or as `all`."""
    meanings: dict[str, list[int]] = {"all": list(range(len(names)))}
    for agent, name in enumerate(names):
        for word in {role_of(name), str(name), str(agent)} - {""}:
            meanings.setdefault(word, []).append(agent)
    found: dict[int, int] = {}
    for number, entry in enumerate(entries):
        for word in entry.replace(",", " ").split() or [entry]:
            if word not in meanings:
                raise unknown(f"agent in {option}:", word, meanings)
            for agent in meanings[word]:
                if found.setdefault(agent, number) != number:
                    raise UserError(f"{option} names the agent {names[agent]!r} twice")
    if missing := [name for agent, name in enumerate(names) if agent not in found]:
        raise UserError(f"{option} must name every agent, and leaves out {missing[0]!r}")
    return tuple(found[agent] for agent in range(len(names)))


def described(numbers: Numbers, names: Sequence[Any]) -> str:
    """Name the agents of each team or group, for a message."""
    listed = [[str(names[agent]) for agent in agents] for agents in members(numbers)]
    brief = (x if len(x) <= 4 else [x[0], "...", f"{x[-1]} ({len(x)} agents)"] for x in listed)
    return "; ".join(map(", ".join, brief))
