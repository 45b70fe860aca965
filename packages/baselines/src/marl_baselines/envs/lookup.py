"""Finding an environment by the name that a user gives."""

import importlib
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError


def find_task(env: str, options: Mapping[str, Any]) -> Task:
    """Look up `id`, `module:id` or `module:factory`. An id with no version is the highest one."""
    environment_packages()
    module_name, colon, name = env.rpartition(":")
    try:
        module = importlib.import_module(module_name) if module_name else None
        # Only names like `parallel_env`: a config from elsewhere must not call any function at all.
        if name.lower().endswith("env") and hasattr(module, name):
            return Task(env, getattr(module, name), options)
        in_zoo = getattr(sys.modules.get("pettingzoo"), "parallel_registry", {})
        if name in in_zoo and name not in gymnasium.registry:
            return Task(env, in_zoo[name].make, options)
        namespace, stem, version = parse_env_id(name)
        if version is None:
            name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
        return Task(f"{module_name}{colon}{name}", gymnasium.spec(name), options)
    except (ImportError, TypeError, ValueError, gymnasium.error.Error) as error:
        cause = str(error).rstrip(".?")
        raise UserError(
            f"unknown environment {env!r:.200}: {cause:.500}. {_hint(env, error)}"
        ) from None


def _hint(env: str, error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return "Install that module, or run marl in the folder that holds it"
    if ":" in env:
        return "After the colon comes a registered id, or a PettingZoo factory that ends in env"
    return "For one of your own in mine.py, write mine:ID, or mine:parallel_env for PettingZoo"


@cache
def environment_packages() -> dict[str, list[str]]:
    """Import the installed packages that offer environments, and return the ids of each."""
    for package in (packages := entry_points(group="marl.environments")):
        package.load()
    specs = gymnasium.registry.values()
    return {
        package.name: [
            spec.id for spec in specs if str(spec.entry_point).startswith(package.module)
        ]
        for package in packages
    }
