"""A partial differential equation, exported by hpcgcnn. It needs only NumPy.

    ahead = predict(frames, steps=10)
    finer = predict(frames, steps=20, dx=DX[0] / 2, dt=DT / 2)

A frame is (channel, *space), without the first axis if there is one channel. A film is (time, *frame). NaN marks a
masked cell, into which nothing flows. Results agree with hpcgcnn's to about TOLERANCE in each sub-step.
"""

import functools
import math

import numpy as np

from hpcgcnn.export.standalone.films import with_drive

CHANNELS = ["u"]
DRIVE_CHANNELS = 0  # numbered after the field's own
SPACE = "x"  # the axes, in order
ORDER = 1  # in time
DX = [1.0]
DT = 1.0
TOLERANCE = 1e-5
# For each channel and axis, the low end and the high one: a kind, or the value in the cell beyond.
ENDS: list[list[tuple[str | float, str | float]]] = [[("periodic", "periodic")]]
# On a lattice with ends or a mask: each order of derivative, in powers of the second difference.
SERIES: dict[int, list[float]] = {}
GAINS: dict[int, float] = {}  # the most that each order multiplies a wave by
# On any other lattice, terms that are solved exactly: (channel, weight, how many derivatives along each axis).
LINEAR: list[tuple[int, float, tuple[int, ...]]] = []
MOST_SUBSTEPS = 10**5


def rates(at: "Solver") -> list[np.ndarray | float]:
    """Each channel's derivative in time, of the order ORDER."""
    return [0.0]


def predict(
    frames: np.ndarray,
    steps: int = 1,
    drive: np.ndarray | None = None,
    dx: float | list[float] = DX,
    dt: float = DT,
) -> np.ndarray:
    """The film of `steps` frames that follows a frame or a film. For u_tt, a single frame starts at rest.

    `drive` is one frame that is held still, or has a frame for each one given and for the steps after them.
    """
    film, drives = with_drive(frames, drive, steps, len(CHANNELS), DRIVE_CHANNELS, SPACE)
    at, now, channels = Solver(np.isnan(film[-1]).any(axis=0), dx), len(film) - 1, len(CHANNELS)
    film, drives = np.where(at.mask, 0, np.where(np.isnan(film), film[-1], film)), np.where(at.mask, 0, drives)
    at.drive, fields = drives[min(now, len(drives) - 1)], np.concatenate([film[-1], 0 * film[-1]][:ORDER])
    if ORDER == 2 and now:  # the rate with which the frame before leads to the last
        rate = (film[-1] - film[-2]) / dt
        for _ in range(6):
            reached, found = np.split(at.advanced(np.concatenate([film[-2], rate]), -dt, dt), 2)
            rate, fields[channels:] = rate + (film[-1] - reached) / dt, found + (film[-1] - reached) / dt
    ahead = np.empty((steps, *film.shape[1:]))
    for k in range(steps):
        at.drive = drives[min(now + k, len(drives) - 1)]
        fields = at.advanced(fields, k * dt, dt)
        ahead[k] = np.where(at.mask, np.nan, fields[:channels])
    return ahead if channels > 1 else ahead[:, 0]


def step(frames: np.ndarray, drive: np.ndarray | None = None) -> np.ndarray:
    """The frame that follows a frame, or a film's last."""
    return predict(frames, 1, drive)[0]


class Solver:
    """Takes derivatives, by Fourier's series if it is periodic and else by differences, and sub-steps in time."""

    drive: np.ndarray

    def __init__(self, mask: np.ndarray, dx: float | list[float]) -> None:
        self.mask, self.dx, self.axes = mask, np.broadcast_to(dx, mask.ndim), tuple(range(-mask.ndim, 0))
        self.is_periodic = not mask.any() and all(low == "periodic" for low, _ in ENDS[0])
        self.places = np.ix_(*(np.arange(n) * d for n, d in zip(mask.shape, self.dx, strict=True)))
        self._waves = np.ix_(*map(np.fft.fftfreq, mask.shape))
        self._nudged: tuple[int, ...] = ()
        self._linear, self._as_computed = np.zeros((2, ORDER * len(CHANNELS), *mask.shape), complex)
        for channel, weight, counts in LINEAR if self.is_periodic else ():
            self._linear[channel] += weight * self._symbol(counts, 0)
            self._as_computed[channel] += weight * self._symbol(counts)
        self._weights = functools.lru_cache(8)(self._phi)

    def _symbol(self, counts: tuple[int, ...], smoothing: float = 36) -> np.ndarray:
        """Odd derivatives fade out the shortest waves, whose aliasing would grow."""
        symbol = np.ones(1)
        for waves, count, dx in zip(self._waves, counts, self.dx, strict=True):
            fading = (abs(waves) < 0.5) * np.exp(-smoothing * (2 * waves) ** 36) if count % 2 else 1
            symbol = symbol * (2j * np.pi * waves / dx) ** count * fading
        return symbol

    def _modes(self, values: np.ndarray) -> np.ndarray:
        return np.fft.fftn(values, axes=self.axes) if self.is_periodic else values

    def _values(self, modes: np.ndarray) -> np.ndarray:
        return (np.fft.ifftn(modes, axes=self.axes) if self.is_periodic else modes).real

    def derivative(self, channel: int, *counts: int, of_rate: bool = False) -> np.ndarray:
        """So many times along each axis."""
        is_driving, field = channel >= len(CHANNELS), channel + of_rate * len(CHANNELS)
        values = self.drive[channel - len(CHANNELS)] if is_driving else self._fields[field]
        if self.is_periodic:
            return self._values(self._symbol(counts) * self._modes(values)) if any(counts) else values
        for axis in np.flatnonzero(counts).tolist():
            ends = ENDS[0 if is_driving else channel][axis]
            kinds = [end if isinstance(end, str) else "edge" if is_driving else end * (not of_rate) for end in ends]
            values, of_rate = self._along(values, axis, counts[axis], kinds), True
        return values + 1e-6 * ((field, *counts) == self._nudged)

    def _along(self, values: np.ndarray, axis: int, order: int, ends: list[str | float]) -> np.ndarray:
        """A negative order gives the part that is a ripple two cells long."""
        values, total = np.where(self.mask, np.nan, values).swapaxes(0, axis), np.zeros(1)
        for weight in SERIES[order]:
            low, high = (
                np.full_like(values[:1], end)
                if not isinstance(end, str)
                else values[[{"periodic": ~side, "edge": side, "reflect": 3 * side + 1}[end]]]
                for side, end in zip((0, -1), ends, strict=True)
            )
            fluxes = np.nan_to_num(np.diff(values, axis=0, prepend=low, append=high))
            total = total + weight * ((fluxes[1:] + fluxes[:-1]) / 2 if order > 0 and order % 2 else values)
            values, ends = np.diff(fluxes, axis=0) + 0 * values, [e if isinstance(e, str) else 0.0 for e in ends]
        return total.swapaxes(0, axis) / self.dx[axis] ** max(order, 0)

    def mean(self, values: np.ndarray) -> float:
        return float(np.broadcast_to(values, self.mask.shape)[~self.mask].mean())

    def inverse_laplacian(self, values: np.ndarray) -> np.ndarray:
        if not self.is_periodic:
            raise ValueError("inverse_laplacian needs a periodic lattice with no mask")
        laplacian = sum(self._symbol(tuple(counts)) for counts in 2 * np.eye(len(SPACE), dtype=int))
        return self._values(self._modes(values + 0 * self.mask) / np.where(laplacian == 0, np.inf, laplacian))

    def _rates(self, fields: np.ndarray, time: float) -> np.ndarray:
        self._fields, self.time = fields, time
        return np.where(self.mask, 0, [*fields[len(CHANNELS) :], *(rate + 0 * self.mask for rate in rates(self))])

    def _upwinding(self, fields: np.ndarray, time: float) -> list[tuple[int, int, float]]:
        """How fast to damp each channel's ripple along each axis, so that what leaves by an end does not come back."""
        if self.is_periodic or ORDER == 2:
            return []
        plain, found = self._rates(fields, time), []

        def speed(channel: int, axis: int, order: int) -> float:
            self._nudged = (channel, *(order * (along == axis) for along in range(len(SPACE))))
            change, self._nudged = self._rates(fields, time)[channel] - plain[channel], ()
            return float(np.abs(change).max() / 1e-6 * GAINS[order] / self.dx[axis] ** order)

        for channel, axis in np.ndindex(len(CHANNELS), len(SPACE)):
            if (excess := speed(channel, axis, 1) - speed(channel, axis, 2) - speed(channel, axis, 4)) > 0:
                found.append((channel, axis, excess))
        return found

    def _rest(self, modes: np.ndarray, time: float) -> np.ndarray:
        fields = self._values(modes)
        found = self._rates(fields, time)
        for channel, axis, strength in self._damping:
            found[channel] -= strength * np.nan_to_num(self._along(fields[channel], axis, -1, [*ENDS[channel][axis]]))
        return self._modes(found) - self._as_computed * modes

    def _phi(self, length: float) -> list[np.ndarray]:
        """The exponential of the linear terms, and length x phi_1 to phi_3, as means around a circle."""
        z = length * self._linear[..., None] + np.exp(2j * np.pi * (np.arange(16) + 0.5) / 16)
        phi = [np.exp(z)]
        for k in range(3):
            phi.append((phi[-1] - 1 / math.factorial(k)) / z)
        return [np.exp(length * self._linear), *(length * each.mean(axis=-1) for each in phi[1:])]

    def _substep(self, modes: np.ndarray, time: float, length: float) -> np.ndarray:
        """Krogstad's exponential Runge-Kutta method, which without linear terms is the classical one."""
        (whole, p1, p2, p3), (half, q1, q2, _) = self._weights(length), self._weights(length / 2)
        first = self._rest(modes, time)
        second = self._rest(half * modes + q1 * first, time + length / 2) - first
        third = self._rest(half * modes + q1 * first + 2 * q2 * second, time + length / 2) - first
        fourth = self._rest(whole * modes + p1 * first + 2 * p2 * third, time + length) - first
        return whole * modes + p1 * first + (2 * p2 - 4 * p3) * (second + third) + (4 * p3 - p2) * fourth

    @np.errstate(all="ignore")
    def advanced(self, fields: np.ndarray, time: float, dt: float) -> np.ndarray:
        """The fields `dt` later. A sub-step is halved until two halves agree with the whole."""
        done, share, self._damping = 0.0, 1.0, self._upwinding(fields, time)
        for _ in range(MOST_SUBSTEPS):
            modes, now, half = self._modes(fields), time + done * dt, share * dt / 2
            coarse = self._values(self._substep(modes, now, 2 * half))
            fine = self._values(self._substep(self._substep(modes, now, half), now + half, half))
            known, change, error = (each[:, ~self.mask] for each in (fine, fine - fields, fine - coarse))
            allowed = TOLERANCE * np.maximum(np.ptp(known, axis=1), abs(change).max(axis=1))
            size = np.max(abs(error).max(axis=1) / (allowed + 1e-13 * abs(known).max() + 1e-300))
            if size <= 1:
                fields, done = fine + (fine - coarse) / 15, done + share
                if done == 1:
                    return fields
                share *= 1 + (size < 1 / 32 and done % (2 * share) == 0)
            elif (share := share / 2) < 2**-48:
                break
        raise FloatingPointError(f"the solution diverges, or is too stiff, after time {time:g}")
