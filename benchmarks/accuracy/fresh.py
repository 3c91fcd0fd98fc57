"""Generated systems of kinds that the default fit had never been tried on when it was finished."""

import numpy as np

from benchmarks.accuracy.generating import film, flow, laplacian, noisy, slope, smooth_noise
from benchmarks.accuracy.scoring import Field


def sine_maps() -> Field:
    """1-D, not polynomial, chaotic, 5% noise: diffusively coupled sine maps."""

    def step(state: np.ndarray) -> np.ndarray:
        mapped = 0.95 * np.sin(np.pi * state[0])
        return (mapped + 0.15 * laplacian(mapped))[None]

    return noisy(film(step, np.random.default_rng(21).random((1, 120)), 120, transient=10), 5, (1, 2))


def ginzburg_landau() -> Field:
    """2-D, two channels: the real and imaginary parts of the complex Ginzburg-Landau equation."""

    def rate(state: np.ndarray) -> np.ndarray:
        a = state[0] + 1j * state[1]
        change = a + (0.6 + 0.9j) * laplacian(a) - (1 - 1.1j) * np.abs(a) ** 2 * a
        return np.array([change.real, change.imag])

    start = 0.5 * np.array([smooth_noise(seed, (18, 18), 1.5) for seed in (22, 23)])
    return Field(film(flow(rate, 0.15), start, 70), True, 15, (1,))


def toda() -> Field:
    """1-D, second order in time, exponential: the stretches of a Toda chain, with the velocity hidden."""

    def rate(state: np.ndarray) -> np.ndarray:
        return np.array([state[1], -laplacian(np.exp(-state[0]))])

    start = np.array([0.6 * smooth_noise(24, (90,), 1.5), np.zeros(90)])
    return Field(film(flow(rate, 0.3), start, 150)[:, :1], True, 20, (1, 2, 3))


def gauss_maps() -> Field:
    """3-D, drifting, not polynomial: Gauss maps that spread and are carried along one axis."""

    def step(state: np.ndarray) -> np.ndarray:
        mapped = np.exp(-6.2 * state[0] ** 2) - 0.5
        return (mapped + 0.02 * laplacian(mapped) - 0.04 * slope(mapped, 2))[None]

    start = np.random.default_rng(25).uniform(-0.5, 0.5, (1, 9, 9, 9))
    return Field(film(step, start, 30, transient=3), True, 5, (1,))


CASES = (sine_maps, ginzburg_landau, toda, gauss_maps)
