"""Whether two populations chase each other in cycles, as in the Lotka-Volterra model.

dS/dt = a S - b S P        dP/dt = c S P - d P
"""

from typing import NamedTuple

import numpy as np
from scipy import integrate, optimize, signal

from marl_baselines.analysis.statistics import Floats


class Cycles(NamedTuple):
    rotation: float  # 1 if the phase plane always turns as prey-then-predators; near 0 for noise
    turns: float
    period: float  # in samples; NaN if there is none
    lag: float  # of the predators, as a share of the period
    prey_sign: float  # the correlation of the prey's growth with the predators
    predator_sign: float


def cycles_of(prey: Floats, predators: Floats) -> Cycles:
    x, y = (logs - logs.mean() for logs in np.log1p([prey, predators]))
    swept = x[:-1] * y[1:] - x[1:] * y[:-1]
    angle = np.unwrap(np.arctan2(y / y.std(), x / x.std()))
    echo = signal.correlate(x, x)[len(x) - 1 :]
    crossings = np.append(np.flatnonzero(np.diff(echo > 0)) + 1, len(x))
    period = lag = np.nan
    if len(crossings) >= 3:  # the top of the first positive lobe after a negative one
        period = crossings[1] + echo[crossings[1] : crossings[2]].argmax()
        lag = signal.correlate(y, x)[len(x) - 1 :][: int(period)].argmax() / period
    middle_x, middle_y = (x[:-1] + x[1:]) / 2, (y[:-1] + y[1:]) / 2
    signs = np.corrcoef(np.diff(x), middle_y)[0, 1], np.corrcoef(np.diff(y), middle_x)[0, 1]
    return Cycles(
        swept.sum() / abs(swept).sum(), (angle[-1] - angle[0]) / (2 * np.pi), period, lag, *signs
    )


def lotka_volterra(rates: Floats, start: Floats, samples: int) -> Floats:
    """Return prey and predators [2, samples] for the rates (a, b, c, d) per sample."""
    a, b, c, d = rates

    def growth(_: float, logs: Floats) -> list[float]:
        prey, predators = np.exp(logs)
        return [a - b * predators, c * prey - d]

    times = np.arange(samples)
    return np.exp(integrate.odeint(growth, np.log(start), times, tfirst=True, rtol=1e-8).T)


def fitted_lotka_volterra(prey: Floats, predators: Floats) -> tuple[Floats, Floats]:
    """Return the rates and the start of the orbit whose logarithm lies nearest."""
    seen, found = np.array([prey, predators]) + 1, cycles_of(prey, predators)
    speed = 2 * np.pi / (len(prey) / max(found.turns, 1))
    ratio = np.log(seen).std(1)[0] / np.log(seen).std(1)[1]
    a, d = speed * ratio, speed / ratio

    def errors(logs: Floats) -> Floats:
        orbit = lotka_volterra(np.exp(logs[:4]), np.exp(logs[4:]), len(prey))
        return np.log(orbit / seen).ravel()

    guess = np.log([a, a / seen[1].mean(), d / seen[0].mean(), d, *seen[:, 0]])
    fits = [
        optimize.least_squares(errors, start, bounds=(guess - 3, guess + 3), max_nfev=40)
        for start in guess + np.log([0.85, 1, 1.2])[:, None] * [1, 1, 1, 1, 0, 0]
    ]
    best = np.exp(min(fits, key=lambda fit: fit.cost).x)
    return best[:4], best[4:]
