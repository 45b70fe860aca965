"""Yang et al. 2017: predators learn to group when there are sheep, and to part for rabbits."""

from marl_baselines.reproductions.predator_prey import film_learning, train_predators
from marl_baselines.reproductions.study import Study

PHASE = 500


def run(study: Study) -> None:
    seeds, steps, size = study.by_scale((1, 1_000, 20), (3, 3_000, 200), (3, 6_000, 1_000))
    title = f"Tigers, sheep and rabbits on {size}x{size}: each seed"
    with study.picture("grouping", title) as (panel,):
        for name, epsilon, colour in [("learning", 0.1, "C0"), ("random", 1.0, "0.5")]:
            options = {"seeds": seeds, "steps": steps, "epsilon_start": epsilon}
            folder = train_predators(study, name, "TigerSheepRabbit-v0", size, **options)
            rows = folder.metrics().query("step > 0")
            rows = rows.assign(share=rows["train_grouped"] / rows["train_predators"])
            shares = rows.pivot(index="step", columns="seed", values="share")
            panel.plot(shares, color=colour, linewidth=1, label=name)
            phase, within = divmod(shares.index.to_numpy() - 1, PHASE)
            sheep, rabbits = (
                shares[(phase % 2 == x) & (within >= PHASE / 2)].mean() for x in (0, 1)
            )
            study.record(f"{name}: share in groups among sheep", sheep.mean())
            study.record(f"{name}: share in groups among rabbits", rabbits.mean())
            if name == "learning":
                study.at_least(
                    "learning: the gap, mean of the seeds", (sheep - rabbits).mean(), 0.4
                )
                film_learning(study, folder, steps=study.by_scale(50, 4 * PHASE, 4 * PHASE))
            else:
                study.near("random: the gap, mean of the seeds", (sheep - rabbits).mean(), 0, 0.05)
        for start in range(0, steps, 2 * PHASE):
            panel.axvspan(
                start, start + PHASE, color="C2", alpha=0.12, lw=0, label="sheep, else rabbits"
            )
        panel.set(xlabel="steps", ylabel="share of predators in a group", ylim=(0, 1))
