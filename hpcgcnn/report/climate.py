"""What stays the same about a field while its details change, in a long run of its law and in the film."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.errors import DivergenceError
from hpcgcnn.model.boundary import PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.streams import stream
from hpcgcnn.validation.stability import MOST_CELLS, endless, long_run

TRAITS = ("mean", "standard deviation", "rate of change", "spectrum")
STEPS = 1000
STRIDE = 13  # between the frames that are measured: a prime, so that a short cycle is seen in all its phases
DATA_PAIRS = 40
MEAN_TOLERANCE = 0.2  # in standard deviations
RATIO_TOLERANCE = 0.2
SPECTRUM_TOLERANCE = 0.5  # in octaves
STILL = 1e-6  # in scaled units: variation below this is none


@dataclass(frozen=True, eq=False)
class Climate:
    """Of each channel, under the names of /long_run: the standard deviation, and the RMS change in one step."""

    mean: np.ndarray
    spread: np.ndarray
    pace: np.ndarray
    spectra: list[np.ndarray]  # for each axis, (channel, wavenumber from 1 up)

    @classmethod
    def of(cls, pairs: np.ndarray, boundary: Boundary) -> Self:
        """From pairs of successive frames, (2, pair, channel, *space), scaled to about 1. NaN cells are left out."""
        values = np.moveaxis(pairs, 2, 0)
        others = tuple(range(1, values.ndim))
        with warnings.catch_warnings(action="ignore"):  # a run may be huge, and a channel wholly missing
            mean, spread = np.nanmean(values, others, keepdims=True), np.nanstd(values, others)
            pace = np.sqrt(np.nanmean(np.diff(values, axis=1) ** 2, others))
            anomalies = np.nan_to_num(values - mean)[:, 1]
            spectra = [_power(anomalies, 2 + axis, kind == PERIODIC) for axis, kind in enumerate(boundary.kinds)]
        return cls(mean.ravel(), spread, pace, spectra)

    def against(self, data: "Climate") -> np.ndarray:
        """(trait, channel): the mean's shift in standard deviations, two ratios, and the spectrum's in octaves."""
        with np.errstate(all="ignore"):
            shift = (self.mean - data.mean) / data.spread.clip(STILL)
            ratios = np.clip([self.spread, self.pace], STILL, None) / np.clip([data.spread, data.pace], STILL, None)
            octaves = np.array(list(map(_octaves, self.spectra, data.spectra)))
        return np.vstack([shift, ratios, np.choose(np.abs(octaves).argmax(axis=0), octaves)])


def departures(comparison: np.ndarray) -> np.ndarray:
    """`Climate.against` in tolerances: a trait is kept between -1 and 1."""
    tolerances = [MEAN_TOLERANCE, RATIO_TOLERANCE, RATIO_TOLERANCE, SPECTRUM_TOLERANCE]
    return ((comparison.T - [0, 1, 1, 0]) / tolerances).T


def _power(anomalies: np.ndarray, axis: int, periodic: bool) -> np.ndarray:
    lines = np.moveaxis(anomalies, axis, -1)
    size = lines.shape[-1]
    lines = (lines - lines.mean(axis=-1, keepdims=True)).reshape(len(lines), -1, size)
    taper = 1.0 if periodic else np.hanning(size + 2)[1:-1]  # else the jump between the ends hides the short waves
    return np.mean(np.abs(np.fft.rfft(lines * taper)[..., 1:] / size) ** 2, axis=1)


def _octaves(power: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How far power must be moved, on average, to give one spectrum the other's shape: the earth mover's distance.

    It is negative where `power` lies at the longer waves.
    """
    totals = np.array([power.sum(axis=1), reference.sum(axis=1)])
    excess = np.cumsum(power / totals[0, :, None] - reference / totals[1, :, None], axis=1)[:, :-1]
    widths = np.diff(np.log2(np.arange(1, power.shape[1] + 1)))
    distances = np.copysign(np.abs(excess) @ widths, -excess @ widths)
    flat = totals < STILL**2
    return np.select([flat.all(axis=0), flat.any(axis=0)], [0.0, np.nan], distances)


def _pairs(frames: np.ndarray) -> np.ndarray:
    firsts = np.unique(np.linspace(0, len(frames) - 2, DATA_PAIRS).astype(int))
    return frames[np.array([firsts, firsts + 1])]


@dataclass(frozen=True, eq=False)
class LongRun:
    """The climates are those of (value - centre) / unit."""

    centre: np.ndarray
    unit: np.ndarray
    earlier: Climate  # the film's first half
    data: Climate  # its second half
    law: Climate | None  # the rollout's second half, unless it diverged
    finite_steps: int
    frames: int  # of the film
    shape: tuple[int, ...]

    @classmethod
    def of(cls, law: Law, dataset: Dataset, noise: np.ndarray | None, seed: int) -> Self | None:
        """From the end of the longest clip, and seen through `noise` as the film was. None if no frame can start it."""
        clip, rng = max(reversed(dataset.clips), key=lambda clip: len(clip.values)), stream(seed, "long run")
        cells = MOST_CELLS // 4 if law.rate else MOST_CELLS  # a PDE's steps are far dearer
        case, channels = endless(clip, len(clip.values), law.boundary, rng, cells), dataset.channels
        frames, drive = np.split(case.values, [channels], axis=1)
        known = (~np.isnan(frames).any(axis=1)).reshape(len(frames), -1).sum(axis=1)
        if (now := int(np.flatnonzero(2 * known >= known.max())[-1])) + 1 < law.stencil.lags or not known.any():
            return None
        if drive.size:  # a gap in the drive would mask its cell for the whole run
            usual = np.ma.masked_invalid(drive).mean((0, *range(2, drive.ndim)), keepdims=True).filled(0)
            case = replace(case, values=np.concatenate([frames, np.where(np.isnan(drive), usual, drive)], axis=1))
        low, high = dataset.limits()
        centre, unit = low / 2 + high / 2, np.where(high > low, high - low, np.where(high, np.abs(high), 1.0))
        by_channel = (channels,) + (1,) * dataset.dimensions

        def climate(pairs: np.ndarray) -> Climate:
            with np.errstate(over="ignore"):
                return Climate.of((pairs - centre.reshape(by_channel)) / unit.reshape(by_channel), case.boundary)

        stops = [stop for first in range(STEPS - 1, STEPS // 2, -STRIDE) for stop in (first + 1, first)][::-1]
        try:
            run = np.array([state.copy() for state in long_run(law, replace(case, origin=now + 1), stops)])
            run += 0 if noise is None else noise.reshape(by_channel) * rng.standard_normal(run.shape)
            of_law, finite_steps = climate(np.array([run[::2], run[1::2]])), STEPS
        except DivergenceError as error:
            of_law, finite_steps = None, error.step - 1
        middle = (len(frames) - 1) // 2
        halves = climate(_pairs(frames[: middle + 2])), climate(_pairs(frames[middle:]))
        return cls(centre, unit, *halves, of_law, finite_steps, len(frames), frames.shape[2:])
