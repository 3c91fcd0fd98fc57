"""Generated systems on which the default fit was designed."""

import itertools

import numpy as np

from benchmarks.accuracy.generating import film, flow, laplacian, noisy, slope, smooth_noise
from benchmarks.accuracy.scoring import Field


def sine_gordon() -> Field:
    """1-D, second order in time, not polynomial: u_tt = u_xx - sin u, with the velocity hidden."""

    def rate(state: np.ndarray) -> np.ndarray:
        u, velocity = state
        return np.array([velocity, 2 * laplacian(u) - np.sin(u)])

    start = np.array([1.6 * smooth_noise(1, (128,), 4), 0.5 * smooth_noise(2, (128,), 4)])
    return Field(film(flow(rate, 0.3), start, 150)[:, :1], True, 20, (1, 2, 3))


def fitzhugh_nagumo() -> Field:
    """2-D, two channels: an oscillating medium with a fast and a slow variable."""

    def rate(state: np.ndarray) -> np.ndarray:
        u, v = state
        return np.array([u - u**3 / 3 - v + 0.4 * laplacian(u), 0.15 * (u + 0.3 - 0.6 * v) + 0.05 * laplacian(v)])

    start = np.array([1.5 * smooth_noise(3, (24, 24), 3), 0.7 * smooth_noise(4, (24, 24), 3)])
    return Field(film(flow(rate, 0.4), start, 100, transient=10), True, 20)


def drifting_fronts() -> Field:
    """3-D, drifting, 5% noise: Allen-Cahn fronts in a steady wind."""

    def rate(state: np.ndarray) -> np.ndarray:
        u = state[0]
        return (0.3 * (u - u**3) + 0.12 * laplacian(u) - 0.5 * slope(u, 2) + 0.2 * slope(u, 1))[None]

    start = 0.5 * smooth_noise(5, (16, 18, 20), 1.0)[None]
    return noisy(film(flow(rate, 0.6), start, 30), 5, (1,))


def life() -> Field:
    """2-D cellular automaton: Conway's Game of Life."""

    def step(state: np.ndarray) -> np.ndarray:
        block = sum(np.roll(state, offset, (1, 2)) for offset in itertools.product((-1, 0, 1), repeat=2))
        return ((block == 3) | ((block == 4) & (state == 1))).astype(int)

    start = (np.random.default_rng(6).random((1, 28, 28)) < 0.35).astype(int)
    return Field(film(step, start, 40), True, 10, (1,))


CASES = (sine_gordon, fitzhugh_nagumo, drifting_fronts, life)
