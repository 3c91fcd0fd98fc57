"""The example of Wei & Billings: fitted on a noisy film, and scored on a clean lattice of another size."""

import itertools
from collections.abc import Callable

import numpy as np

from benchmarks.accuracy.scoring import Rollout

SEEDS = range(10)
SAMPLES = 2000  # cells of the film that a fit may use
NOISE = 0.005
SIDES = [(0, 1), (0, -1), (1, 0), (-1, 0)]
CORNERS = list(itertools.product((-1, 1), repeat=2))


def orbit(state: np.ndarray, frames: int) -> np.ndarray:
    """Eq. 27 iterated: (frames, 1, y, x)."""

    def mean_at(values: np.ndarray, offsets: list[tuple[int, ...]]) -> np.ndarray:
        return sum(np.roll(values, offset, (0, 1)) for offset in offsets) / 4

    run = [state]
    for _ in range(frames - 1):
        phi = 1 - 1.6 * run[-1] ** 2
        run.append(0.6 * phi + 0.28 * mean_at(phi, SIDES) + 0.12 * (1 - 1.6 * mean_at(run[-1], CORNERS) ** 2))
    return np.array(run)[:, None]


def noisy_film(rng: np.random.Generator) -> np.ndarray:
    film = orbit(rng.random((100, 100)), 100)
    return film + rng.normal(0, NOISE, film.shape)


def score_eq27(fit: Callable[[np.ndarray], Rollout], seed: int) -> tuple[float, float]:
    """RMSE of a clean lattice's frame 20, predicted from frames 19 and 10."""
    rng = np.random.default_rng(seed)
    rollout = fit(noisy_film(rng))
    test = orbit(rng.random((128, 128)), 21)
    one, ten = (float(np.sqrt(np.mean((rollout(test[: 21 - k], k)[-1] - test[20]) ** 2))) for k in (1, 10))
    return one, ten
