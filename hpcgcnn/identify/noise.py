"""How much measurement noise a film holds."""

import numpy as np

from hpcgcnn.identify.film import Film
from hpcgcnn.identify.stencils import Reach
from hpcgcnn.identify.windows import WINDOWS, Windows
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.scaling import between_scaled
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.streams import stream

NOISE_CELLS = 16_000
EXPLAINED = (0.85, 1.15)  # the share of a law's squared error that the noise must account for
LEAST_CELLS = 200
SURROUNDINGS = Reach(1, 3)  # the frames before, at and after a value


def estimate_noise(law: Law, footage: Footage, seed: int) -> np.ndarray:
    """The standard deviation of each channel's noise, in the data's units; NaN if the film is too short to tell.

    Where the law's errors are not all noise, this is an upper bound, close for a smooth field.
    """
    film, lags = Film.of(footage, 0.0, 1), law.stencil.lags
    of_outputs = film.scaling[: film.outputs]
    starts = film.starts(film.moments, lags, lags + 1)
    if not len(starts):
        return np.full(film.outputs, np.nan)
    taps = np.array([(lag, channel, *offset) for lag, channel, offset in law.stencil.taps])
    network = between_scaled(law.network, film.scaling[taps[:, 1]], of_outputs)
    stretches = film.stretches(starts, lags, lags + 1, NOISE_CELLS, WINDOWS, stream(seed, "noise"))
    windows = Windows.of(film, stretches, taps, law.boundary, rounded=False)
    around = Windows.of(
        film, stretches, SURROUNDINGS.taps(film.channels, film.smallest_shape), law.boundary, rounded=False
    )
    with np.errstate(all="ignore"):
        bound, echoed = _unexplained(network, windows, around), echoed_noise(network, windows)
    return (bound if echoed is None else np.fmin(bound, echoed)) * of_outputs.spread


def echoed_noise(network: Network, windows: Windows) -> np.ndarray | None:
    """Each channel's measurement noise, if it accounts for the network's one-step error.

    Noise in a frame spoils that frame's prediction, and comes back, times minus the law's slope, in the
    predictions made from it. A wrong law, or a random force on the field itself, leaves no such echo.
    """
    lags, outputs, channels = windows.times.start, windows.outputs, windows.taps[:, 1]
    cells, _, errors = windows.one_step(network, lags)
    earlier = np.full(windows.truth.shape[1:], np.nan)
    earlier[:outputs, cells] = errors
    cells, inputs, later = windows.one_step(network, 2 * lags)
    if len(cells) < LEAST_CELLS:
        return None
    heard = earlier[channels[:, None], windows.neighbours[:, cells]]
    audible = (windows.taps[:, :1] == lags) & np.isfinite(heard)  # the two errors share only the oldest frame's noise
    slopes = network.jacobian(inputs.T)
    echoes = np.einsum("os,sot,ts->t", later, slopes, np.where(audible, heard, 0))
    gains = np.einsum("sot,sot,ts->t", slopes, slopes, audible)
    echoes, gains = (np.bincount(channels, values)[:outputs] for values in (echoes, gains))
    variances = np.divide(-echoes, gains, out=np.zeros(outputs), where=gains > 0).clip(0)
    expected = len(cells) * variances.sum() + np.sum(slopes**2, axis=(0, 1)) @ on_inputs(variances, windows.taps)
    return np.sqrt(variances) if EXPLAINED[0] < expected / np.sum(later**2) < EXPLAINED[1] else None


def on_inputs(of_outputs: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The value of each tap's channel. The drive counts as free of noise."""
    return np.append(of_outputs, 0.0)[np.minimum(taps[:, 1], len(of_outputs))]


def _unexplained(network: Network, windows: Windows, around: Windows) -> np.ndarray:
    """What neither the law nor the values all round a cell tell of it. None of them shares its noise."""
    time = windows.times.start
    cells, _, errors = windows.one_step(network, time)
    values = around.inputs(around.truth, time + 2, cells)
    known = np.isfinite(values).all(axis=0) & np.isfinite(errors).all(axis=0)
    count, bounds = np.count_nonzero(known), np.full(windows.outputs, np.nan)
    itself = np.flatnonzero((around.taps[:, 0] == 2) & ~around.taps[:, 2:].any(axis=1))
    for output in range(windows.outputs if count > 2 * len(values) + 4 else 0):
        target, hints = values[itself[output], known], np.vstack([values[:, known], np.ones(count)])
        hints[itself[output]] -= errors[output, known]
        left = target - np.linalg.lstsq(hints @ hints.T, hints @ target)[0] @ hints
        bounds[output] = min(np.sqrt(left @ left / (count - len(hints))), np.sqrt(np.mean(errors[output] ** 2)))
    return bounds
