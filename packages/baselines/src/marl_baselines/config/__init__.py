"""Every option of a training job. Each is a flag of `marl train` and a key of `config.toml`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from marl_baselines.config import crowds, deep, rollouts, tabular, teams
from marl_baselines.config.base import Config
from marl_baselines.errors import UserError, unknown

__all__ = ["ALGORITHMS", "Config", "config_from", "make_config"]

_CONFIGS: list[type[Config]] = [
    deep.MaddpgConfig,
    deep.MasacConfig,
    teams.IqlConfig,
    teams.VdnConfig,
    teams.QmixConfig,
    teams.IppoConfig,
    teams.MappoConfig,
    tabular.TabularIqlConfig,
    tabular.MinimaxQConfig,
    tabular.NashQConfig,
    tabular.FriendQConfig,
    tabular.FoeQConfig,
    tabular.JalConfig,
    tabular.IgaConfig,
    tabular.WolfIgaConfig,
    tabular.PhcConfig,
    tabular.WolfPhcConfig,
    crowds.SharedDqnConfig,
    crowds.CleanConfig,
    crowds.StatelessMfQConfig,
    crowds.StatelessMfAcConfig,
    rollouts.MfQConfig,
    rollouts.MfAcConfig,
    rollouts.CommNetConfig,
    rollouts.RialConfig,
    rollouts.DialConfig,
    deep.BicNetConfig,
]
ALGORITHMS = {config.algorithm: config for config in _CONFIGS}


def make_config(algorithm: str, /, **options: Any) -> Config:
    """Return the config of `marl train ALGORITHM`, with its flags as keywords."""
    return config_from(algorithm, options)


def config_from(algorithm: str, options: Mapping[str, Any]) -> Config:
    """Build a config from options whose names have not been checked yet."""
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    known = [option.name for option in fields(ALGORITHMS[algorithm])]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)
    if "env" not in options:
        raise UserError("no environment is named; set env, to Foraging-8x8-2p-2f-v4 for example")
    return ALGORITHMS[algorithm](**options)
