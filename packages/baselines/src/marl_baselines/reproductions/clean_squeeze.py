"""HolmesParker et al. 2014: with CLEAN rewards, a thousand agents' exploration is no noise."""

from marl_baselines.reproductions.study import Study

CREDITS = ["clean", "difference", "global"]
GAMES = [(1_000, 175, 175), (1_000, 400, 200), (100, 175, 175)]  # agents, mu, sigma


def run(study: Study) -> None:
    seeds, steps = study.by_scale((2, 110), (5, 1_000), (30, 1_000))
    title = f"Gaussian Squeeze, with ε = 0.1: mean and range of {seeds} seeds"
    with study.picture("clean-squeeze", title, columns=3, sharey=True) as panels:
        for (agents, mu, sigma), panel in zip(GAMES, panels, strict=True):
            game = {"agents": agents, "mu": mu, "sigma": sigma, "reward": "raw"}
            options = {"env_options": game, "seeds": seeds, "steps": steps, "eval_interval": 10}
            folder = study.train(
                f"{agents}-{mu}",
                "clean",
                {"credit": CREDITS},
                env="GaussianSqueeze-v0",
                threads=1,
                **options,
            )
            label, scores = f"{agents:,} agents, mu {mu}, sigma {sigma}", {}
            for credit in CREDITS:
                rows = folder.metrics().query(f"variant == 'credit={credit}' and step > 0")
                study.band(panel, rows, "train_score", credit)
                scores[credit] = rows[rows["step"] > steps - 100]["train_score"].mean()
                study.record(f"{label}, {credit}: score of the last 100 episodes", scores[credit])
                if (agents, mu, sigma) == GAMES[0]:
                    study.record(
                        f"{credit}: counterfactuals per episode", rows["counterfactuals"].mean()
                    )
            if (agents, mu, sigma) == GAMES[0]:
                study.at_least("clean: score", scores["clean"], 0.95)
                study.near("difference: score", scores["difference"], 0.3, 0.2)
                study.at_most("global: score", scores["global"], 0.05)
            panel.set(xlabel="episodes", ylabel="G as played, over the optimum")
            panel.set_title(label, fontsize=10)
