"""Yang et al. 2018: teams that learned by self-play, with and without the mean field, meet.

More kills wins, and a draw counts for neither. Each pair plays half its games from each side.
"""

from contextlib import closing
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_baselines.analysis.statistics import Floats, mean_interval
from marl_baselines.engine.loading import restored
from marl_baselines.engine.protocol import Learner, Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.reproductions.study import Study
from marl_baselines.training.evaluation import Evaluator

LEARNERS = {
    "MF-Q": ("mf-q", True),
    "IL": ("mf-q", False),
    "MF-AC": ("mf-ac", True),
    "AC": ("mf-ac", False),
}


def run(study: Study) -> None:
    seeds, steps, games = study.by_scale((1, 32, 2), (3, 100_000, 50), (5, 800_000, 50))
    size, length = study.by_scale((12, 5), (20, 100), (40, 400))
    options: dict[str, Any] = {
        "env": "marl_arenas.battle:parallel_env",
        "seeds": seeds,
        "steps": steps,
    }
    options["env_options"] = {"map_size": size, "max_cycles": length}
    options |= {"eval_episodes": 5, "final_episodes": 5, "eval_interval": max(16, steps // 10)}
    folders = {
        name: study.train(name.lower(), algorithm, None, mean_field=mean_field, **options)
        for name, (algorithm, mean_field) in LEARNERS.items()
    }
    learners = {
        name: restored(folder, folder.experiment().runs) for name, folder in folders.items()
    }
    modes = {name: learner.modes()[0] for name, learner in learners.items()}
    host = learners["MF-Q"]
    actions = host.stack.layout.actions
    modes["random"] = Mode(
        "", modes["MF-Q"].runs, lambda x, rng: rng.integers(actions, x.shape[1:3])
    )

    names = list(modes)
    wins = np.full((len(names), len(names), seeds), np.nan)
    for first, second in combinations(range(len(names)), 2):
        wins[first, second], wins[second, first] = _meet(
            host, modes[names[first]], modes[names[second]], games
        )
    for at, name in enumerate(LEARNERS):
        study.at_least(f"{name} against random: % won, mean of the seeds", wins[at, -1].mean(), 80)
        study.record(f"{name} against random: % won, lowest seed", wins[at, -1].min())
        against_all = np.nanmean(wins[at, :-1], axis=0)
        study.record(f"{name} against the other three: % won", against_all.mean())
        ends = np.nan_to_num(np.clip(mean_interval(against_all), 0, 100)).round(1)
        study.record(f"{name} against the other three: 95% interval", ends)

    title = f"Battle on a map of {size}: {seeds} seeds, {games} games a pair and seed"
    with study.picture("battle", title, columns=2) as (curves, table):
        for name, folder in folders.items():
            rows = folder.metrics()
            study.band(
                curves, rows.assign(kills=rows["red_kills"] + rows["blue_kills"]), "kills", name
            )
        curves.set(xlabel="steps", ylabel="kills in a game of self-play")
        means = wins.mean(-1)
        table.imshow(means, cmap="Blues", vmin=0, vmax=170)
        for (row, column), value in np.ndenumerate(means):
            table.text(
                column, row, "" if row == column else f"{value:.0f}", ha="center", va="center"
            )
        table.set_xticks(range(len(names)), names)
        table.set_yticks(range(len(names)), names)
        table.set_title("% of games that the row wins", fontsize=10)
    study.animate("battle", folders["MF-Q"], steps=length, every=1)


def _meet(host: Learner, first: Mode, second: Mode, games: int) -> Floats:
    """Return [2, seeds]: the percentage that each wins. A seed meets the other's same seed."""
    is_red = (torch.tensor(host.stack.layout.teams) == 0)[:, None]
    leads = []
    for sign, red, blue in [(1, first, second), (-1, second, first)]:

        def act(obs: Tensor, rng: RunRng, red: Mode = red, blue: Mode = blue) -> Tensor:
            return torch.where(is_red, red.act(obs, rng), blue.act(obs, rng))

        def hidden() -> list[Tensor]:
            return first.hidden() + second.hidden()

        with (
            host.stack.backend.active(),
            closing(Evaluator(host, [Mode("", first.runs, act, hidden)])) as judge,
        ):
            kills = judge.scores("cross-play", games // 2).reports
        leads.append(sign * (kills[..., 0] - kills[..., 1]))
    lead = np.concatenate(leads, axis=1)
    return np.array([100 * (lead > 0).mean(1), 100 * (lead < 0).mean(1)])
