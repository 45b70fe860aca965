"""Yang et al. 2018: spins that learn by mean-field Q change phase where the Ising model does.

With the true Q-values, acting by their softmax is Gibbs sampling.
"""

from typing import Any

import numpy as np
import torch

from marl_baselines.analysis.statistics import Floats
from marl_baselines.engine.loading import restored
from marl_baselines.reproductions.study import Study

TEMPERATURES = np.array([0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.6, 2.0])
CRITICAL = 1 / np.log(1 + 2**0.5)
SIZE = 20


def onsager(temperatures: Floats) -> Floats:
    """Return the order of an infinite lattice."""
    return (1 - np.sinh(1 / temperatures) ** -4).clip(min=0) ** (1 / 8)  # type: ignore[no-any-return]


def metropolis(temperatures: Floats, chains: int, sweeps: int) -> Floats:
    """Return the mean order from all spins up, after the first third of the sweeps."""
    rng, spins = np.random.default_rng(0), np.ones((len(temperatures), chains, SIZE, SIZE), np.int8)
    colours, orders = np.indices((SIZE, SIZE)).sum(0) % 2, []
    for _ in range(sweeps):
        patience = temperatures[:, None, None, None] * rng.standard_exponential(spins.shape)
        for colour in (0, 1):
            around = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (2, 3))
            spins = np.where((spins * around < patience) & (colours == colour), -spins, spins)
        orders.append(abs(spins.mean((2, 3))).mean(1))
    return np.mean(orders[sweeps // 3 :], axis=0)  # type: ignore[no-any-return]


def crossing(orders: Floats) -> float:
    """Return the temperature at which the order first falls through a half."""
    after = int((orders < 0.5).argmax())
    return float(np.interp(0.5, orders[[after, after - 1]], TEMPERATURES[[after, after - 1]]))


def run(study: Study) -> None:
    seeds, steps = study.by_scale((1, 80), (8, 4_000), (30, 20_000))
    options = {"env": "Ising-v0", "seeds": seeds, "steps": steps, "eval_interval": steps // 8}
    options |= {"env_options": {"max_cycles": steps}, "eval_episodes": 1, "final_episodes": 1}
    grid = {"temperature": TEMPERATURES.tolist()}
    folder = study.train("mf-q", "stateless-mf-q", grid, warmup_steps=1, **options)
    late = folder.metrics().query(f"step > {5 * steps // 8}")
    learned = late.groupby("variant")["train_order"].mean().to_numpy()
    sampled, exact = metropolis(TEMPERATURES, seeds, 3 * steps // 4), onsager(TEMPERATURES)

    for temperature, ours, theirs in zip(TEMPERATURES, learned, sampled, strict=True):
        study.record(f"T = {temperature}: order of MF-Q, beside MCMC's", ours, float(theirs))
    cold, clear = TEMPERATURES <= 1.0, abs(TEMPERATURES - 1.2) > 0.15
    study.at_most("MCMC from Onsager, up to T = 1", abs(sampled - exact)[cold].max(), 0.02)
    study.at_most("MF-Q from MCMC, outside 1.1 to 1.3", abs(learned - sampled)[clear].max(), 0.06)
    study.near("MCMC: order of 0.5 at T", crossing(sampled), 1.2, 0.1)
    study.near("MF-Q: order of 0.5 at T", crossing(learned), 1.2, 0.1)
    learner: Any = restored(folder, folder.experiment().runs)
    ups = torch.arange(5.0, dtype=torch.float64)
    errors = learner.q(ups[None] / 4) - torch.stack([2 - ups, ups - 2], dim=-1)
    study.at_most("mean squared error of Q", errors.square().mean().item(), 0.06)

    title = f"The Ising model on a {SIZE}x{SIZE} torus, {seeds} seed{'s' * (seeds > 1)}"
    with study.picture("ising", title) as (panel,):
        fine = np.sort(np.append(np.linspace(0.8, 2.0, 300), CRITICAL + 1e-9))
        panel.plot(fine, onsager(fine), "k", linewidth=1, label="Onsager, infinite lattice")
        panel.plot(TEMPERATURES, sampled, "s-", label="MCMC")
        panel.plot(TEMPERATURES, learned, "o-", label="MF-Q")
        panel.set(xlabel="temperature", ylabel="order")
