"""Finding an environment by the name that a user gives."""

import importlib
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError, cause_of
from marl_baselines.plugins import GIVEN

GROUP = "marl.environments"


def find_task(env: str, options: Mapping[str, Any]) -> Task:
    """Look up `id`, `module:id` or `module:factory`. An id with no version is the highest one."""
    environment_packages()
    if env in GIVEN:
        return Task(env, GIVEN[env], options)
    module_name, colon, name = env.rpartition(":")
    try:
        module = importlib.import_module(module_name) if module_name else None
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError | ValueError | TypeError)
        hint = ". Install that module, or run marl in the folder that holds it"
        cause = f"{error}{hint}" if is_missing else cause_of(error)
        raise UserError(f"unknown environment {env!r:.200}: {cause:.600}") from None
    if _is_factory(name, getattr(module, name, None)):
        return Task(env, getattr(module, name), options)
    try:
        name = name if name in gymnasium.registry else _registered(name)
        namespace, stem, version = parse_env_id(name)
        if version is None:
            name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
        if name not in gymnasium.registry and (spec := _in_pettingzoo(name)):
            return Task(f"{module_name}{colon}{spec.id}", spec.make, options)
        return Task(f"{module_name}{colon}{name}", gymnasium.spec(name), options)
    except (ValueError, gymnasium.error.Error) as error:
        raise UserError(f"unknown environment {env!r:.200}: {_hint(env, error)}") from None


def _registered(name: str) -> str:
    """Let the package whose ids begin alike register one that it does not list."""
    family = name.partition("-")[0] + "-"
    for package in entry_points(group=GROUP):
        if any(known.startswith(family) for known in environment_packages()[package.name]):
            register = getattr(package.load(), "register", None)  # or Gymnasium's, imported there
            if (
                register
                and register.__module__.partition(".")[0] == package.module.partition(".")[0]
            ):
                return str(register(name))
    return name


def _is_factory(name: str, found: Any) -> bool:
    """A config from elsewhere must not call just anything, so go by the name or the base classes.

    A function of the user's own, which is neither Python's nor installed, may have any name.
    """
    bases = [base.__name__ for base in found.__mro__] if isinstance(found, type) else []
    if inspect.isfunction(found) and not found.__module__.startswith("marl_baselines"):
        libraries = (sysconfig.get_path(x) for x in ("stdlib", "purelib", "platlib"))
        file = Path(found.__code__.co_filename)
        if file.is_file() and not any(
            map(
                file.is_relative_to,
                [*libraries, *site.getsitepackages(), site.getusersitepackages()],
            )
        ):
            return True
    return callable(found) and any(x.lower().endswith("env") for x in (name, *bases))


def _in_pettingzoo(name: str) -> Any:
    zoo: Any = sys.modules.get("pettingzoo")  # imported by whoever has registered something there
    for kind in ("parallel", "aec") if hasattr(zoo, "spec") else ():
        with suppress(zoo.env_registry.exceptions.PettingZooRegistryError):
            return zoo.spec(kind, name)
    return None


def _hint(env: str, error: Exception) -> str:
    cause = f"{str(error).rstrip('.?'):.500}"
    if ":" in env:
        return f"{cause}. After the colon comes a registered id, or a factory that ends in env"
    first = re.split(r"\W", env)[0].lower()
    for module in (first, f"{first}_env") if first.isidentifier() else ():
        if (
            module not in sys.modules
            and module not in sys.stdlib_module_names
            and find_spec(module)
        ):
            return f"an id needs the module that registers it, as in {module}:{env}"
    return f"{cause}. For one in mine.py, write mine:ID, or mine:parallel_env for PettingZoo"


@cache
def environment_packages() -> dict[str, list[str]]:
    """Import the installed packages that offer environments, and return the ids of each."""
    for package in (packages := entry_points(group=GROUP)):
        package.load()
    specs = gymnasium.registry.values()
    return {
        package.name: [
            spec.id for spec in specs if str(spec.entry_point).startswith(package.module)
        ]
        for package in packages
    }
