"""Foerster et al. 2016: prisoners learn what to say with one bit, and solve the switch riddle.

Scores are greedy, with hard bits, as shares of the oracle's return. With three prisoners they are
exact, over all 729 schedules.
"""

from math import comb
from typing import Any

import numpy as np

from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.switch.protocol import described, play_all_schedules

ENVS = 32
PUBLISHED: dict[str, Any] = {
    "hidden": [128, 128],
    "last_action": True,
    "lr": 5e-4,
    "target_interval": 100,
    "precision": "auto",
}
# The algorithm, the prisoners, whether they talk, and the pass mark.
RUNS = {
    "dial": ("dial", 3, True, 0.98),
    "rial": ("rial", 3, True, 0.90),
    "silent": ("dial", 3, False, 0.75),
    "dial-4": ("dial", 4, True, 0.85),
    "silent-4": ("dial", 4, False, 0.76),
}
TASKS, PAPER_ONLY = list(RUNS), ["dial-4", "silent-4"]  # unless they are named


def oracle(prisoners: int) -> float:
    """Return the chance that all have been in the room by the last day."""
    days, left_out = 4 * prisoners - 6, range(prisoners + 1)
    return float(
        sum((-1) ** k * comb(prisoners, k) * (1 - k / prisoners) ** days for k in left_out)
    )


def run(study: Study) -> None:
    is_paper, seeds = study.scale == "paper", study.by_scale(1, 5, 1)
    of = "one seed" if seeds == 1 else f"median of {seeds} seeds"
    tasks = [name for name in RUNS if study.covers(name, name)]
    sizes, texts = sorted({RUNS[name][1] for name in tasks}), []
    with study.picture("switch", "The switch riddle, with hard bits", columns=len(sizes)) as panels:
        for name in tasks:
            algorithm, prisoners, talks, mark = RUNS[name]
            days, panel = 4 * prisoners - 6, panels[sizes.index(prisoners)]
            updates = study.by_scale(2, 2_000, 5_000 if prisoners == 3 else 50_000)
            options = {
                "env_options": {"prisoners": prisoners},
                "communicate": talks,
                "seeds": seeds,
            }
            options |= {"envs": ENVS, "rollout": days, "steps": updates * ENVS * days}
            options |= {
                "eval_interval": max(1, updates // 40) * ENVS * days,
                **(PUBLISHED if is_paper else {}),
            }
            options |= {
                "eval_episodes": study.by_scale(5, 500, 1_000),
                "final_episodes": study.by_scale(5, 5_000, 50_000),
            }
            folder = study.train(name, algorithm, None, env="SwitchRiddle-v0", gamma=1.0, **options)
            rows = folder.metrics()
            rows = rows.assign(
                step=rows["step"] // (ENVS * days), share=rows["return"] / oracle(prisoners)
            )
            study.band(panel, rows[rows["mode"] == "greedy"], "share", name.removesuffix("-4"))
            panel.set(
                xlabel="updates", ylabel="share of the oracle", title=f"{prisoners} prisoners"
            )

            last = rows[rows["step"] == updates]
            shares = {mode: part["share"].to_numpy() for mode, part in last.groupby("mode")}
            if prisoners == 3:
                returns, visits = play_all_schedules(folder)
                shares = {mode: values / oracle(3) for mode, values in returns.items()}
                if talks:
                    texts.append(f"The protocol of {name}, seed 0:\n{described(visits)}")
            figure, share = f"{name}: share of the oracle, {of}", np.median(shares["greedy"])
            if name == "rial" and not is_paper:  # its mark is for the published size
                study.record(figure, share)
            else:
                (study.at_least if talks else study.at_most)(figure, share, mark)
            if name == "dial":
                lost = np.median(shares["greedy"] - shares["cut"])
                study.at_least(f"dial: lost when the channel is cut, {of}", lost, 0.2)
    if texts:
        study.console.print("\n\n".join(texts))
        study.write("protocol.txt", "\n\n".join(texts))
