"""Yang et al. 2018: with the mean action, a critic finds the optimum of Gaussian Squeeze.

Every learner gets ln G, and then G itself, since much depends on that alone.
"""

from itertools import product

from marl_baselines.reproductions.study import Study

LEARNERS = {
    "MF-AC": ("stateless-mf-ac", True),
    "AC": ("stateless-mf-ac", False),
    "MF-Q": ("stateless-mf-q", True),
    "IL": ("stateless-mf-q", False),
}
PANELS = [(100, "log"), (500, "log"), (1_000, "log"), (1_000, "raw")]


def run(study: Study) -> None:
    seeds, steps = study.by_scale((2, 100), (5, 2_000), (30, 2_000))
    options = {
        "seeds": seeds,
        "steps": steps,
        "eval_interval": 20,
        "eval_episodes": 1,
        "threads": 1,
    }
    title = f"Gaussian Squeeze, mu 400 and sigma 200: mean and range of {seeds} seeds"
    with study.picture("mean-field-squeeze", title, columns=2, rows=2, sharey=True) as panels:
        for (at, (agents, reward)), name in product(enumerate(PANELS), LEARNERS):
            (algorithm, mean_field), label = LEARNERS[name], f"{agents:,} agents, {reward} reward"
            game = {"agents": agents, "mu": 400, "sigma": 200, "reward": reward}
            folder = study.train(
                f"{name.lower()}-{agents}-{reward}",
                algorithm,
                None,
                env="GaussianSqueeze-v0",
                env_options=game,
                mean_field=mean_field,
                **options,
            )
            rows = folder.metrics().query("step > 0")
            study.band(panels[at], rows, "train_score", name)
            panels[at].set(xlabel="episodes", ylabel="G over the optimum, 423.033")
            panels[at].set_title(label, fontsize=10)
            score = rows[rows["step"] > steps - 100]["train_score"].mean()
            if name.startswith("MF") and agents >= 500 and reward == "log":
                study.at_least(f"{label}, {name}: score of the last 100 episodes", score, 0.95)
            else:
                study.record(f"{label}, {name}: score of the last 100 episodes", score)
