"""The settings that runs of formats 1 to 3 had in effect, and did not record as today's do."""

from dataclasses import replace
from typing import Any

from marl_baselines.experiment import Experiment, env_key

_Q_LEARNERS = "tabular-iql minimax-q nash-q friend-q foe-q jal phc wolf-phc"
_NETWORKS = "maddpg masac iql vdn qmix ippo mappo bicnet commnet rial dial mf-q mf-ac shared-dqn"

# Options that a format did not record, with the values that its runs had in effect.
_IMPLIED_BY_FORMAT_1 = {"maddpg bicnet": {"lookahead": 1, "anneal": 1.0}}
_IMPLIED_BY_FORMAT_3: dict[str, dict[str, Any]] = {
    _NETWORKS: {"network": "mlp", "teams": ["none"]},
    "maddpg masac qmix mappo": {"critic_input": "observations"},
    "iql vdn qmix ippo mappo": {"groups": ["all"]},
}
# The defaults of formats 1 and 2, where an option now follows from the environment.
_OLD_DEFAULTS: dict[str, dict[str, Any]] = {
    _NETWORKS: {"scale_by": "bounds", "scale_rewards": False},
    "maddpg masac": {"gamma": 0.8},
    "iql vdn qmix ippo mappo": {"gamma": 0.9, "reward": "team", "share": True},
    "maddpg masac iql vdn qmix ippo mappo bicnet": {"precision": "auto"},
    "iql vdn qmix": {"cut_traces": False},
    "bicnet": {"scale_obs": False, "logit_penalty": 0.2, "lookahead": 3},
    "commnet": {"gamma": 0.5},
    "mf-q mf-ac": {"gamma": 0.95},
    "mf-ac": {"entropy": 0.1},
    "shared-dqn": {"gamma": 0.9, "reward_scale": 12.0, "eval_length": 50},
    "clean stateless-mf-q stateless-mf-ac": {"eval_length": 100},
    _Q_LEARNERS: {"gamma": 0.9},
}
_STEPS_PER_SCHEDULE = {
    "epsilon_steps": 2,
    "cooling_steps": 2,
    "anneal_steps": 1,
    "entropy_steps": 1,
}


def for_algorithm(tables: dict[str, dict[str, Any]], algorithm: str) -> dict[str, Any]:
    """Merge the tables whose key, a list of names with spaces between, names an algorithm."""
    own = [table for names, table in tables.items() if algorithm in names.split()]
    return {name: value for table in own for name, value in table.items()}


def with_old_defaults(experiment: Experiment, version: int) -> Experiment:
    """Bring format 1 or 2 up to 3. An option that has its old default counts as never set."""
    algorithm, grid = experiment.algorithm, experiment.grid
    implied = for_algorithm(_IMPLIED_BY_FORMAT_1 if version == 1 else {}, algorithm)
    options = {**implied, **experiment.options}
    unset = {
        name: value
        for name, value in for_algorithm(_OLD_DEFAULTS, algorithm).items()
        if name not in grid and options.get(name, value) == value
    }
    derived: dict[str, dict[str, Any]] = {}
    for given in experiment.points():
        game, length = experiment.bases(given)
        derived[game] = {"preset": "none", **unset}
        if "opponent_options" in grid:  # their labels must stay, so a preset gives the discount
            derived[game]["preset"] = "stochastic-games"
        elif given.get("opponent") in _Q_LEARNERS.split():
            derived[game]["opponent_options"] = {"gamma": 0.9}
        if type(steps := options.get("steps")) is int:
            ends = {name: max(1, steps // part) for name, part in _STEPS_PER_SCHEDULE.items()}
            derived[length] = {name: x for name, x in ends.items() if options.get(name) == x}
    return replace(experiment, options=options, derived=derived)


def with_one_learner(experiment: Experiment) -> Experiment:
    """Bring format 3 up to 4, before which one learner saw all agents, and all as flat rows."""
    implied = for_algorithm(_IMPLIED_BY_FORMAT_3, experiment.algorithm)
    sizes = ("eval_episodes", "final_episodes")  # they did not follow from the environment
    implied |= {name: experiment.options[name] for name in sizes if name in experiment.options}
    derived = dict(experiment.derived)
    for game in {experiment.bases(given)[0] for given in experiment.points()}:
        derived[game] = {**implied, **derived.get(game, {})}
    return replace(experiment, derived=derived)


def implied_env_records(experiment: Experiment) -> dict[str, Any]:
    """Formats 1 and 2 recorded no environment, and had room only for masks that `reset` gave."""
    keys = (env_key(x.get("env"), x.get("env_options", {})) for x in experiment.points())
    return {key: {"masked": False} for key in keys}
