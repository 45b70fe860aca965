"""Sukhbaatar et al. 2016: cars that talk cross a junction without colliding.

An episode fails if it has any collision. Always read that beside the cars that got through.
"""

from typing import Any

from marl_baselines.reproductions.study import Study, median_of

SMALL: dict[str, Any] = {"env_options": {"vision": 0, "slot_ids": False}, "seeds": 5, "envs": 32}
# The published sizes and curriculum. Returns are each car's own, as in the small variant.
PUBLISHED: dict[str, Any] = {
    "hidden": [50],
    "envs": 288,
    "lr": 3e-3,
    "encoder_spread": 0.2,
    "seeds": 1,
    "training_options": {"curriculum": True},
    "precision": "auto",
}
EPISODE = 20


def run(study: Study) -> None:
    settings = study.by_scale(SMALL | {"seeds": 2, "envs": 2}, SMALL, PUBLISHED)
    updates, episodes = study.by_scale((2, 5), (1_500, 1_000), (5_000, 5_000))
    each = settings["envs"] * EPISODE
    options = {"steps": updates * each, "eval_interval": max(1, updates // 30) * each, **settings}
    options |= {
        "env": "TrafficJunction-v0",
        "eval_episodes": min(200, episodes),
        "final_episodes": episodes,
    }
    of = median_of(settings["seeds"])
    with study.picture("traffic", "The easy junction, with sampled actions", columns=2) as panels:
        for name, talks in [("CommNet", True), ("silent", False)]:
            folder = study.train(name.lower(), "commnet", None, communicate=talks, **options)
            rows = folder.metrics().query("mode == 'sampled'")
            rows = rows.assign(step=rows["step"] // each, failures=100 * rows["collided"])
            study.band(panels[0], rows, "failures", name)
            study.band(panels[1], rows, "cars_out", name)
            failures, cars = rows[rows["step"] == updates][["failures", "cars_out"]].median()
            if study.scale == "paper":
                study.record(f"{name}: % failed, {of}", failures)
                study.record(f"{name}: cars out, {of}", cars)
            elif talks:
                study.at_most(f"{name}: % failed, {of}", failures, 15)
                study.at_least(f"{name}: cars out, {of}", cars, 7)
            else:
                study.at_least(f"{name}: % failed, {of}", failures, 60)
                study.record(f"{name}: cars out, {of}", cars)
            if talks:
                study.animate("traffic", folder, steps=EPISODE, every=1, episodes=3)
        panels[0].set(xlabel="updates", ylabel="% of episodes failed", ylim=(-2, 102))
        panels[1].set(xlabel="updates", ylabel="cars out")
