"""The algorithms by name, and the options that several share.

Each option is a flag of `marl train` and a key of `config.toml`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from marl_baselines.config.base import Config
from marl_baselines.errors import UserError, unknown

__all__ = ["ALGORITHMS", "Config", "config_class", "config_from", "make_config"]

# Where in `learners` each one's options are, and what it is. Listing them does not import torch.
ALGORITHMS = {
    "maddpg": ("replay.maddpg:MaddpgConfig", "actors with centralised critics (Lowe et al. 2017)"),
    "masac": ("replay.masac:MasacConfig", "soft actor-critic for teams (Haarnoja et al. 2018)"),
    "iql": ("replay.iql:IqlConfig", "independent deep Q-learning (Tampuu et al. 2017)"),
    "vdn": ("replay.vdn:VdnConfig", "a sum of Q-values (Sunehag et al. 2018)"),
    "qmix": ("replay.qmix:QmixConfig", "a monotonic mix of Q-values (Rashid et al. 2018)"),
    "ippo": ("rollouts.ippo:IppoConfig", "independent PPO (de Witt et al. 2020)"),
    "mappo": ("rollouts.mappo:MappoConfig", "PPO with a centralised critic (Yu et al. 2022)"),
    "tabular-iql": ("tabular.iql:TabularIqlConfig", "independent Q-learning (Tan 1993)"),
    "minimax-q": ("tabular.minimax_q:MinimaxQConfig", "for zero-sum games (Littman 1994)"),
    "nash-q": ("tabular.nash_q:NashQConfig", "for general-sum games (Hu and Wellman 2003)"),
    "friend-q": ("tabular.friend_q:FriendQConfig", "as if the other helps (Littman 2001)"),
    "foe-q": ("tabular.minimax_q:FoeQConfig", "as if the other hinders (Littman 2001)"),
    "jal": ("tabular.jal:JalConfig", "the joint-action learner (Claus and Boutilier 1998)"),
    "iga": ("tabular.iga:IgaConfig", "gradient ascent in a known game (Singh et al. 2000)"),
    "wolf-iga": ("tabular.iga:WolfIgaConfig", "iga, fast when losing (Bowling and Veloso 2002)"),
    "phc": ("tabular.phc:PhcConfig", "policy hill-climbing (Bowling and Veloso 2002)"),
    "wolf-phc": ("tabular.phc:WolfPhcConfig", "phc, fast when losing (Bowling and Veloso 2002)"),
    "shared-dqn": ("crowds.shared_dqn:SharedDqnConfig", "one network for all (Yang et al. 2017)"),
    "clean": ("crowds.clean:CleanConfig", "counterfactual exploration (HolmesParker et al. 2014)"),
    "mf-q": ("rollouts.mean_field:MfQConfig", "mean-field Q-learning (Yang et al. 2018)"),
    "mf-ac": ("rollouts.mean_field:MfAcConfig", "mean-field actor-critic (Yang et al. 2018)"),
    "stateless-mf-q": ("crowds.mean_field:StatelessMfQConfig", "mf-q, with nothing to see"),
    "stateless-mf-ac": ("crowds.mean_field:StatelessMfAcConfig", "mf-ac, with nothing to see"),
    "commnet": ("rollouts.commnet:CommNetConfig", "a mean of messages (Sukhbaatar et al. 2016)"),
    "rial": ("rollouts.dial:RialConfig", "messages as actions (Foerster et al. 2016)"),
    "dial": ("rollouts.dial:DialConfig", "messages with gradients (Foerster et al. 2016)"),
    "bicnet": ("replay.bicnet:BicNetConfig", "recurrent along the agents (Peng et al. 2017)"),
}


# What other libraries call our options. The nearest spelling would be another option.
SYNONYMS = {
    "lookahead": "n_step n_steps nstep multi_step q_nstep",
    "first_seed": "seed random_seed",
    "seeds": "n_seeds num_seeds runs",
    "steps": "t_max total_steps total_timesteps timesteps max_n_frames",
    "envs": "n_envs num_envs batch_size_run",
    "gamma": "discount discount_factor",
    "trace": "gae_lambda lam lambda lmbda td_lambda",
    "lr": "learning_rate",
    "replay_size": "buffer_size memory_size",
    "warmup_steps": "learning_starts",
    "rollout": "n_steps num_steps rollout_length",
    "entropy": "ent_coef entropy_coef",
    "clip": "clip_range clip_coef eps_clip",
    "epochs": "n_epochs update_epochs ppo_epoch",
    "hidden": "hidden_dim hidden_size net_arch",
    "share": "share_params param_sharing",
    "recurrent": "use_rnn",
    "prioritised": "prioritized per",
}


def check_no_synonym(name: str, known: Sequence[str]) -> None:
    for ours in known if name not in known else ():
        if name in SYNONYMS.get(ours, "").split():
            raise UserError(f"unknown option {name!r}; did you mean {ours!r}?")


def config_class(algorithm: str) -> type[Config]:
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    kind: type[Config] = resolve_name(f"marl_baselines.learners.{ALGORITHMS[algorithm][0]}")
    if kind.algorithm != algorithm:  # or it would train the one that it inherits from
        raise TypeError(f"{kind.__name__} must set algorithm = {algorithm!r}")
    return kind


def make_config(algorithm: str, /, **options: Any) -> Config:
    """Return the config of `marl train ALGORITHM`, with its flags as keywords."""
    return config_from(algorithm, options)


def config_from(algorithm: str, options: Mapping[str, Any]) -> Config:
    """Build a config from options whose names have not been checked yet."""
    kind = config_class(algorithm)
    known = [option.name for option in fields(kind)]
    for name in options:
        check_no_synonym(name, known)
        if name not in known:
            raise unknown("option", name, known)
    if "env" not in options:
        raise UserError("no environment is named; set env, to Foraging-8x8-2p-2f-v4 for example")
    return kind(**options)
