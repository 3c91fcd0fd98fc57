"""Small films with known laws, in plain NumPy. Each is (time, *space) unless it says otherwise."""

import numpy as np


def iterate(step, state, frames):
    run = [state]
    for _ in range(frames - 1):
        run.append(step(run[-1]))
    return np.array(run)


def laplacian(u):
    return sum(np.roll(u, 1, axis) + np.roll(u, -1, axis) - 2 * u for axis in range(u.ndim))


def smooth(seed, shape, passes=20):
    u = iterate(lambda u: u + laplacian(u) / (4 * u.ndim), np.random.default_rng(seed).normal(size=shape), passes)[-1]
    return u / u.std()


def logistic_step(u, padding="wrap"):
    f = np.pad(1 - 1.8 * u**2, 1, padding)
    return 0.8 * f[1:-1] + 0.1 * (f[:-2] + f[2:])


def logistic(seed=0, cells=60, frames=40):
    return iterate(logistic_step, np.random.default_rng(seed).random(cells), frames)


def burgers(frames=40, cells=48):
    """Smooth, sampled every fourth step, so that no short polynomial is exact."""

    def step(u):
        for _ in range(4):
            u = u + 0.1 * laplacian(u) - 0.04 * (np.roll(u, -1) ** 2 - np.roll(u, 1) ** 2)
        return u

    return iterate(step, 0.4 + 0.5 * smooth(1, cells), frames)


def noisy(frames, deviation, seed=0):
    return frames + np.random.default_rng(seed).normal(0, deviation, frames.shape)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))
