"""The algorithms by name, and the options that several share.

Each option is a flag of `marl train` and a key of `config.toml`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

from marl_baselines.config.base import Config, extended
from marl_baselines.errors import UserError, unknown
from marl_baselines.plugins import find

__all__ = ["ALGORITHMS", "Config", "config_class", "config_from", "make_config"]

# Each one's class, or for a table its config, and what it is. Listing them does not import torch.
ALGORITHMS = {
    "maddpg": ("algorithms.maddpg:Maddpg", "actors with centralised critics (Lowe et al. 2017)"),
    "masac": ("algorithms.masac:Masac", "soft actor-critic for teams (Haarnoja et al. 2018)"),
    "iql": ("algorithms.iql:Iql", "independent deep Q-learning (Tampuu et al. 2017)"),
    "vdn": ("algorithms.vdn:Vdn", "a sum of Q-values (Sunehag et al. 2018)"),
    "qmix": ("algorithms.qmix:Qmix", "a monotonic mix of Q-values (Rashid et al. 2018)"),
    "ippo": ("algorithms.ppo:Ippo", "independent PPO (de Witt et al. 2020)"),
    "mappo": ("algorithms.ppo:Mappo", "PPO with a centralised critic (Yu et al. 2022)"),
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
    "shared-dqn": ("algorithms.shared_dqn:SharedDqn", "one network for all (Yang et al. 2017)"),
    "clean": ("tabular.clean:CleanConfig", "counterfactual exploration (HolmesParker et al. 2014)"),
    "mf-q": ("algorithms.mean_field:MeanFieldQ", "mean-field Q-learning (Yang et al. 2018)"),
    "mf-ac": ("algorithms.mean_field:MeanFieldAc", "mean-field actor-critic (Yang et al. 2018)"),
    "stateless-mf-q": ("tabular.mean_field:StatelessMfQConfig", "mf-q, with nothing to see"),
    "stateless-mf-ac": ("tabular.mean_field:StatelessMfAcConfig", "mf-ac, with nothing to see"),
    "commnet": ("algorithms.commnet:CommNet", "a mean of messages (Sukhbaatar et al. 2016)"),
    "rial": ("algorithms.dial:Rial", "messages as actions (Foerster et al. 2016)"),
    "dial": ("algorithms.dial:Dial", "messages with gradients (Foerster et al. 2016)"),
    "bicnet": ("algorithms.bicnet:BicNet", "recurrent along the agents (Peng et al. 2017)"),
}

ALGORITHM_PATHS = {name: f"marl_baselines.{where}" for name, (where, _) in ALGORITHMS.items()}

# What other libraries call our options. The nearest spelling would be another option.
SYNONYMS = {
    "lookahead": "n_step n_steps nstep multi_step q_nstep",
    "first_seed": "seed random_seed",
    "seeds": "n_seeds num_seeds runs",
    "steps": "t_max total_steps total_timesteps timesteps max_n_frames",
    "envs": "n_envs num_envs batch_size_run",
    "gamma": "discount discount_factor",
    "gae_lambda": "trace lam lambda lmbda td_lambda",
    "td_lambda": "trace lam lambda lmbda gae_lambda",
    "hidden_state": "memory rnn_hidden_dim hidden_state_dim",
    "forgetting_factor": "memory",
    "per_alpha": "priority_power",
    "per_beta": "importance",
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


def config_class(algorithm: str, explore: Any = None) -> type[Config]:
    """Return the class of an algorithm's options, with those of the strategies in `explore`."""
    found = find("algorithm", algorithm, ALGORITHM_PATHS)
    kind = getattr(found, "Config", found)
    if not (isinstance(kind, type) and issubclass(kind, Config) and hasattr(kind, "algorithm")):
        raise UserError(
            f"{algorithm} is no algorithm; subclass marl_baselines.OffPolicy or OnPolicy"
        )
    if kind is found and kind.algorithm != algorithm:  # it would train the one that it inherits
        raise UserError(f"{algorithm} holds options only; name the class of the algorithm")
    names = explore.replace(",", " ").split() if isinstance(explore, str) else explore
    names = [x for x in names if isinstance(x, str)] if isinstance(names, list | tuple) else []
    strategies = dict.fromkeys(kind.strategy_configs(names or kind.explore))
    new = [x for x in strategies if not issubclass(kind, x)]
    new = [x for x in new if not any(issubclass(other, x) for other in new if other is not x)]
    return _with_strategies(kind, *new) if new else kind


_with_strategies: Callable[..., type[Config]] = cache(extended)


def make_config(algorithm: Any, /, **options: Any) -> Config:
    """Return the config of `marl train ALGORITHM`, with its flags as keywords.

    `algorithm` is a name, `module:Class`, or the class itself.
    """
    is_class = isinstance(algorithm, type) and hasattr(algorithm, "Config")
    return config_from(algorithm.Config.algorithm if is_class else str(algorithm), options)


def config_from(algorithm: str, options: Mapping[str, Any]) -> Config:
    """Build a config from options whose names have not been checked yet."""
    kind = config_class(algorithm, options.get("explore"))
    known = [option.name for option in fields(kind)]
    for name in options:
        check_no_synonym(name, known)
        if name not in known:
            raise unknown("option", name, known)
    if "env" not in options:
        raise UserError("no environment is named; set env, to Foraging-8x8-2p-2f-v4 for example")
    return kind(**options)
