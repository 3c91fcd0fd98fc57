"""Plain NumPy pieces of the generated systems. A state is (channel, *space), on a grid of unit spacing."""

from collections.abc import Callable

import numpy as np

from benchmarks.accuracy.scoring import Field

NOISE_SHARE = 0.05

Step = Callable[[np.ndarray], np.ndarray]


def laplacian(u: np.ndarray) -> np.ndarray:
    return sum(np.roll(u, 1, axis) - 2 * u + np.roll(u, -1, axis) for axis in range(u.ndim))


def slope(u: np.ndarray, axis: int) -> np.ndarray:
    return (np.roll(u, -1, axis) - np.roll(u, 1, axis)) / 2


def smooth_noise(seed: int, shape: tuple[int, ...], length: float) -> np.ndarray:
    """A periodic random field of unit spread, smoothed over `length` cells."""
    wavenumbers = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(size) for size in shape), indexing="ij")
    damping = np.exp(-(length**2) * sum(k**2 for k in wavenumbers) / 2)
    field = np.fft.ifftn(np.fft.fftn(np.random.default_rng(seed).normal(size=shape)) * damping).real
    return field / field.std()


def flow(rate: Step, dt: float, substeps: int = 4) -> Step:
    """Runge-Kutta steps from one frame to the next, so that no small stencil is the law exactly."""
    h = dt / substeps

    def step(state: np.ndarray) -> np.ndarray:
        for _ in range(substeps):
            k1 = rate(state)
            k2 = rate(state + h / 2 * k1)
            k3 = rate(state + h / 2 * k2)
            state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(state + h * k3))
        return state

    return step


def film(step: Step, state: np.ndarray, frames: int, transient: int = 0) -> np.ndarray:
    run = [state]
    for _ in range(transient + frames - 1):
        run.append(step(run[-1]))
    return np.array(run[transient:], float)


def noisy(clean: np.ndarray, steps: int, radii: tuple[int, ...]) -> Field:
    """A periodic field seen through white noise of 5% of each channel's spread."""
    spread = clean.std((0, *range(2, clean.ndim)), keepdims=True)
    frames = clean + NOISE_SHARE * spread * np.random.default_rng(0).normal(size=clean.shape)
    return Field(frames, True, steps, radii, clean)
