"""What stays the same about a field while its details change: mean, spread, pace and spectrum."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.model.boundary import PERIODIC, Boundary

TRAITS = ("mean", "spread", "pace", "spectrum")
MEAN_TOLERANCE = 0.2  # in spreads
RATIO_TOLERANCE = 0.2
SPECTRUM_TOLERANCE = 0.5  # in octaves
STILL = 1e-6  # in scaled units: variation below this is none


@dataclass(frozen=True, eq=False)
class Climate:
    """Of each channel. Spreads are standard deviations, and the pace is the RMS change in one step."""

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
        """(trait, channel): the mean's shift in the data's spreads, two ratios, and the spectrum's shift in octaves."""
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
