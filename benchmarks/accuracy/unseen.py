"""Generated systems that were kept apart until the design of the default fit was fixed."""

import numpy as np

from benchmarks.accuracy.generating import film, flow, laplacian, noisy, slope, smooth_noise
from benchmarks.accuracy.scoring import Field


def river() -> Field:
    """1-D, two channels, drifting, not polynomial, 5% noise: Rosenzweig-MacArthur prey and predators in a current."""

    def rate(state: np.ndarray) -> np.ndarray:
        prey, predators = state
        eaten = prey * predators / (prey + 0.3)
        growth = np.array([prey * (1 - prey) - eaten, 2 * eaten - 0.8 * predators])
        return growth + np.array([0.5 * laplacian(u) - 0.6 * slope(u, 0) for u in state])

    start = np.array([0.2 * np.exp(0.6 * smooth_noise(11, (96,), 3)), 0.4 * np.exp(0.4 * smooth_noise(12, (96,), 3))])
    return noisy(film(flow(rate, 0.5), start, 160), 10, (1, 2, 3))


def membrane() -> Field:
    """2-D, second order in time: a damped membrane that stiffens as it stretches, with the velocity hidden."""

    def rate(state: np.ndarray) -> np.ndarray:
        u, velocity = state
        return np.array([velocity, laplacian(u) - 0.2 * u - 0.4 * u**3 - 0.01 * velocity])

    start = np.array([smooth_noise(13, (20, 20), 2), np.zeros((20, 20))])
    return Field(film(flow(rate, 0.35), start, 90)[:, :1], True, 20)


def ricker() -> Field:
    """3-D, not polynomial, chaotic: populations that grow by Ricker's map and then disperse."""

    def step(state: np.ndarray) -> np.ndarray:
        grown = state[0] * np.exp(3 * (1 - state[0]))
        return (grown + 0.015 * laplacian(grown))[None]

    start = np.random.default_rng(14).uniform(0.2, 2, (1, 10, 10, 10))
    return Field(film(step, start, 30, transient=5), True, 5, (1,))


def totalistic() -> Field:
    """1-D cellular automaton of radius 2, Wolfram's code 10: a cell lives where one or three of five did."""

    def step(state: np.ndarray) -> np.ndarray:
        return np.isin(sum(np.roll(state, offset, 1) for offset in range(-2, 3)), (1, 3)).astype(int)

    return Field(film(step, np.random.default_rng(15).integers(0, 2, (1, 101)), 100), True, 20, (1, 2, 3))


CASES = (river, membrane, ricker, totalistic)
