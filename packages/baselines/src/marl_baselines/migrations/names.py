"""The options and the strategy that format 4 renamed, and the labels and run names that hold them.

No former name is valid today for the same algorithm, so labels and files are recognised by their
names alone. A folder may therefore hold both kinds, as one does whose upgrade was interrupted.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from marl_baselines.config import Config
from marl_baselines.errors import UserError
from marl_baselines.experiment import ENV_OPTION, Experiment, Run
from marl_baselines.migrations.defaults import for_algorithm

_OPTIONS = {
    "ippo mappo": {"trace": "gae_lambda"},
    "mf-q mf-ac": {"trace": "td_lambda"},
    "iql vdn qmix ippo mappo": {"memory": "hidden_state"},
    "stateless-mf-q stateless-mf-ac": {"memory": "forgetting_factor"},
    "maddpg masac iql vdn qmix bicnet": {"importance": "per_beta", "priority_power": "per_alpha"},
}
_STRATEGIES = {"ippo mappo commnet mf-ac stateless-mf-q stateless-mf-ac": {"gumbel": "sample"}}


def renamed_experiment(experiment: Experiment) -> Experiment:
    """Return an experiment of formats 1 to 3 with today's names for its options and strategies."""
    names = for_algorithm(_OPTIONS, experiment.algorithm)
    options, grid = (_with_keys(x, names) for x in (experiment.options, experiment.grid))
    for old, new in for_algorithm(_STRATEGIES, experiment.algorithm).items():
        if options.get("explore") in (old, [old]):  # these algorithms take no other strategy
            options["explore"] = [new]
    return replace(experiment, options=options, grid=grid)


def renamed_metrics(table: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    """Return the rows of a `metrics.csv` of any format with today's labels."""
    names = for_algorithm(_OPTIONS, experiment.algorithm)
    labels = {
        "explore": for_algorithm(_STRATEGIES, experiment.algorithm),
        "variant": {x: _relabelled(x, names, experiment.grid) for x in table["variant"].unique()},
    }
    changes = {x: {old: new for old, new in labels[x].items() if old != new} for x in labels}
    return table.assign(**{x: table[x].replace(changes[x]) for x in changes if changes[x]})


def renamed_rows(rows: list[dict[str, Any]], config: Config) -> list[dict[str, Any]]:
    """Return the rows in a checkpoint of any format with today's labels."""
    names, strategies = (for_algorithm(x, config.algorithm) for x in (_OPTIONS, _STRATEGIES))
    variants = {x: _relabelled(x, names, _axes(config)) for x in {row["variant"] for row in rows}}
    return [
        x
        | {"explore": strategies.get(x["explore"], x["explore"]), "variant": variants[x["variant"]]}
        for x in rows
    ]


def former_name(run: Run) -> str:
    """Return the name that formats 1 to 3 gave a run, in files and in records of stacks."""
    names, strategies = (
        {new: old for old, new in for_algorithm(tables, run.config.algorithm).items()}
        for tables in (_OPTIONS, _STRATEGIES)
    )
    variant = _relabelled(run.variant, names, _axes(run.config))
    return replace(run, explore=strategies.get(run.explore, run.explore), variant=variant).name


def renamed_stacks(records: list[dict[str, Any]], experiment: Experiment) -> list[dict[str, Any]]:
    """Return the records of stacks of formats 1 to 3 with today's names for their runs."""
    if not any(for_algorithm(x, experiment.algorithm) for x in (_OPTIONS, _STRATEGIES)):
        return records  # listing the runs of a large tabular sweep is slow
    names = {former_name(run): run.name for run in experiment.runs}
    return [record | {"runs": [names.get(x, x) for x in record["runs"]]} for record in records]


def _with_keys(table: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    for old, new in names.items():
        if old in table and new in table:
            raise UserError(f"{new} is set twice, once by its former name {old}; keep one")
    return {names.get(name, name): value for name, value in table.items()}


def _axes(config: Config) -> Iterable[str]:
    """Yield every name that a grid could have varied."""
    yield from (option.name for option in fields(config))
    yield from (ENV_OPTION + name for name in config.env_options)


def _relabelled(label: str, names: Mapping[str, str], axes: Iterable[str]) -> str:
    """Rename the `name=value` words of a label, and sort them again. Values may hold spaces."""
    if not any(f" {name}=" in f" {label}" for name in names):
        return label
    starts = "|".join(map(re.escape, [*axes, *names]))
    words = (word.partition("=") for word in re.split(f" (?=(?:{starts})=)", label))
    pairs = sorted((names.get(name, name), value) for name, _, value in words)
    return " ".join(f"{name}={value}" for name, value in pairs)
