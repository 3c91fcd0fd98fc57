"""A PDE's coefficients by matching trajectories, which wastes none of the film as the weak form does.

The film is cut into windows. Each has a free start, with a prior that fades beyond the waves which the noise lets us
see. Gauss-Newton fits starts and coefficients together, and eliminates each start by a Schur complement, so that
windows are independent work. This needs whole periodic lattices: elsewhere the weak form's coefficients stand.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.fft import irfftn, rfftn

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.pde_library import LatticeValues, Orders, Product, wavenumbers
from hpcgcnn.identify.pde_selection import FittedTerms, Selection
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.weak_form import Line, along_axis, transient_of
from hpcgcnn.model.law import Operator, Rate
from hpcgcnn.model.stencil import Tap
from hpcgcnn.running.driver import Driver
from hpcgcnn.simulation.rates.spectral import exponential_step, weights_of

NUDGE = 1e-7  # of a parameter or of a field, for a finite difference
COARSE, FINE = 0.01, 0.001  # the integrator's error: of the field, for slopes; of the misfit, for the trajectory itself
SETTLED = 1.0  # squared standard errors for each unknown, below which a Gauss-Newton step is the last
NEAR = 0.2  # of the cost: after a step that gains less, a start is good for twice as many frames


class _Ensemble:
    """Trajectories side by side, (field, member, *space), in equal sub-steps, so that their differences are smooth.

    Member 1 + p has parameter p nudged. The fields are the channels and then, for u_tt, their rates.
    """

    def __init__(self, terms: FittedTerms, rate: Rate, shape: tuple[int, ...]) -> None:
        self._terms, self._rate, self._shape, self._space = terms, rate, shape, tuple(range(-len(shape), 0))
        self._waves, self._channels = wavenumbers(shape, rate.dx), len(terms.columns)
        self._symbol, fields = functools.cache(self._symbol_of), self._channels * terms.order
        self._entries: list[tuple[int, int, int, np.ndarray]] = []
        self._fluxes = defaultdict[tuple[int, Orders], list[tuple[int, float, Product]]](list)
        linear = np.zeros((fields, fields, 1, *np.broadcast_shapes(*(k.shape for k in self._waves))), complex)
        linear[range(fields - self._channels), range(self._channels, fields)] = 1
        for p, (channel, column) in enumerate(terms.places):
            row = fields - self._channels + channel
            for flux in column.fluxes:
                match flux.factors:
                    case [Operator(taps=[Tap(1, source, offset)]) as cell] if (
                        source >= 0 and not any(offset) and cell.weights == (1,) and (cell.is_cell or any(flux.orders))
                    ):
                        field, symbol = flux.orders[0] * self._channels + source, self._symbol(flux.orders[1:])
                        self._entries.append((p, row, field, flux.weight * symbol))
                        linear[row, field] += terms.parameters[p] * flux.weight * symbol
                    case _:
                        self._fluxes[row, flux.orders[1:]].append((p, flux.weight, flux.factors))
        is_coupled = linear[~np.eye(fields, dtype=bool)].any()
        self._linear = linear if is_coupled else linear.sum(axis=1, keepdims=True)

    def frequencies(self) -> np.ndarray:
        """Of each mode, in radians a frame, under the linear terms."""
        linear = np.moveaxis(self._linear[:, :, 0], (0, 1), (-2, -1))
        roots = np.linalg.eigvals(linear) if linear.shape[-1] > 1 else linear[..., 0]
        return np.asarray(np.abs(roots.imag).max(axis=-1) * self._rate.dt)

    def _symbol_of(self, orders: Orders) -> np.ndarray:
        """The shortest wave has no odd derivative."""
        axes = zip(self._waves, self._rate.dx, orders, strict=True)
        parts = ((1j * k) ** n * (n % 2 == 0 or ~np.isclose(np.abs(k) * dx, np.pi)) for k, dx, n in axes)
        return np.asarray(math.prod(parts))

    def _rest(self, modes: np.ndarray, time: float, parameters: np.ndarray) -> np.ndarray:
        def of_tap(tap: Tap) -> np.ndarray:
            if tap.channel < -len(self._shape):
                return np.array(time)
            if tap.channel < 0:
                cells = self._rate.dx[tap.channel] * np.arange(self._shape[tap.channel])
                return cells.reshape(-1, *[1] * (-1 - tap.channel))
            field = modes[(tap.lag - 1) * self._channels + tap.channel, 0]
            field = np.multiply(field, self._symbol(tap.offset)) if any(tap.offset) else field
            return np.asarray(irfftn(field, self._shape, self._space))

        rest, values = np.zeros_like(modes), LatticeValues(of_tap, self._rate.dx)
        for (row, orders), parts in self._fluxes.items():
            total: Any = functools.reduce(np.add, (w * parameters[p] * values.product(of) for p, w, of in parts))
            total = rfftn(np.broadcast_to(total, (len(total), *self._shape)), axes=self._space)
            rest[row, 0] += np.multiply(total, self._symbol(orders)) if any(orders) else total
        for p, row, field, symbol in self._entries if modes.shape[2] > 1 else ():
            rest[row, 0, 1 + p] += (parameters[p, 1 + p] - parameters[p, 0]) * symbol * modes[field, 0, 1 + p]
        return rest

    def frames(self, starts: np.ndarray, times: range, substeps: int) -> Iterator[np.ndarray]:
        """The channels at each of these frames, of which the first is the start's."""
        nudges = np.eye(len(self._terms.parameters), starts.shape[1], 1) * NUDGE
        parameters = (self._terms.parameters[:, None] * (1 + nudges)).reshape(*nudges.shape, *[1] * len(self._shape))
        length, norm = self._rate.dt / substeps, float(np.abs(self._linear).sum(axis=1).max())
        whole, half = (weights_of(self._linear, norm, each) for each in (length, length / 2))
        modes, rest = rfftn(starts, axes=self._space)[:, None], functools.partial(self._rest, parameters=parameters)
        yield starts[: self._channels]
        for frame in times[:-1]:
            for time in frame * self._rate.dt + length * np.arange(substeps):
                modes = exponential_step(whole, half, rest, modes, rest(modes, time), time, length)
            yield irfftn(modes[: self._channels, 0], self._shape, self._space)


@dataclass(frozen=True, eq=False)
class _Window:
    frames: np.ndarray  # (time, channel, *space)
    first: int  # the number of its first frame
    known: np.ndarray  # (field, *space): the start, if it is not fitted; else its mean
    waves: np.ndarray  # rows (field, *number along each axis) of the start's free waves
    priors: np.ndarray  # their standard deviations
    amplitudes: np.ndarray  # in those
    faint: np.ndarray | bool = False  # the modes of a real transform that are free in the start, and mostly noise

    @classmethod
    def exact(cls, frames: np.ndarray, first: int) -> Self:
        return cls(frames, first, frames[0], np.zeros((0, frames.ndim - 1), int), np.zeros(0), np.zeros(0))

    @classmethod
    def free(cls, frames: np.ndarray, first: int, noise: np.ndarray, rate: Rate) -> Self:
        fields, shape = frames[: POLICY.start_frames], frames.shape[2:]
        if rate.order == 2:
            fields = np.hstack([fields, np.gradient(fields, rate.dt, axis=0)])
            noise = np.append(noise, noise * math.sqrt(2) / rate.dt)
        mean = np.broadcast_to(fields[0].mean(tuple(range(-len(shape), 0)), keepdims=True), fields[0].shape)
        amplitudes = fields - mean
        for axis, size in enumerate(shape):
            amplitudes = along_axis(Line(size, True).tests(0), amplitudes, 2 + axis)
        numbers = np.indices(amplitudes.shape[2:])
        rings = np.rint(np.linalg.norm((numbers.T + 1) // 2 / shape, axis=-1).T * max(shape)).astype(int)
        powers = (np.mean(amplitudes**2, axis=0).T / noise**2).T
        by_ring = np.bincount(rings.ravel(), powers.max(axis=0).ravel()) / np.bincount(rings.ravel()).clip(1)
        # The spectrum of a smooth field goes on falling under the noise, and surely at half its rate above it.
        band = 1 + np.flatnonzero(by_ring > POLICY.clear_power[0]).max(initial=0)
        fall = np.log(max(by_ring.max(), POLICY.clear_power[1])) / band
        variances = POLICY.clear_power[0] * np.exp(fall * (band - rings) / np.where(rings > band, 2, 1))
        variances = np.maximum(variances, powers * (rings <= band))
        free = variances > POLICY.faintest_wave
        priors = (np.sqrt(variances).T * noise).T[free]
        filtered = (amplitudes[0] * variances / (1 + variances))[free]
        modes = rfftn((frames.swapaxes(1, -1) / noise[: frames.shape[1]]).swapaxes(1, -1), shape, norm="ortho")
        radii = np.sqrt(sum(k**2 for k in wavenumbers(shape, [2 * np.pi / max(shape)] * len(shape))))
        faint = (np.mean(np.abs(modes) ** 2, axis=0).max(axis=0) < 2) & (radii <= rings[free.any(axis=0)].max())
        return cls(frames, first, mean, np.argwhere(free), priors, filtered / priors, faint)

    def fields(self, amplitudes: np.ndarray) -> np.ndarray:
        """(field, member, *space), from the waves' amplitudes, (member, wave)."""
        lines = [Line(size, True).tests(0) for size in self.known.shape[1:]] if len(self.waves) else []
        fields = np.zeros((len(amplitudes), len(self.known), *(map(len, lines) if lines else self.known.shape[1:])))
        fields[:, *self.waves.T] = amplitudes * self.priors
        for axis, line in enumerate(lines):
            fields = along_axis(line.T, fields, 2 + axis)
        return np.asarray(fields + self.known).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class _Reduced:
    """A window's normal equations for the parameters' relative changes, with its start eliminated."""

    cost: float
    count: float
    gram: np.ndarray
    pull: np.ndarray
    shifts: np.ndarray  # (wave, parameter + 1): the start moves by the last column, less the others times the change
    gain: float  # in cost, of the start's move alone


@dataclass(frozen=True, eq=False)
class _Matching:
    rate: Rate
    unit: np.ndarray  # of each channel's misfit
    coarse: int  # sub-steps
    fine: int

    def reduced(self, terms: FittedTerms, window: _Window, length: int) -> _Reduced:
        frames, count, waves = window.frames[:length], len(terms.parameters), len(window.waves)
        ensemble, times = _Ensemble(terms, self.rate, frames.shape[2:]), range(window.first, window.first + len(frames))
        nudges = NUDGE * np.maximum(window.priors.max(initial=0) / window.priors, 1)
        starts = window.fields(window.amplitudes + np.eye(1 + count + waves, waves, -1 - count) * nudges)
        # Noise that is fitted as a fast free wave would seem to tell the dispersion exactly, and pin it where it is.
        seen = ~(window.faint & (ensemble.frequencies() * len(window.frames) > POLICY.most_turning))
        sums, runs = np.zeros((1 + count + waves,) * 2), ensemble.frames(starts, times, self.coarse)
        for frame, members, exact in zip(frames, runs, ensemble.frames(starts[:, :1], times, self.fine), strict=True):
            rows = members - members[:, :1]
            rows[:, 0] = frame - exact[:, 0]
            rows = rows if seen.all() else irfftn(rfftn(rows, frame.shape[1:]) * seen, frame.shape[1:])
            for channel, unit in zip(rows.reshape(*rows.shape[:2], -1), self.unit, strict=True):
                sums += channel @ channel.T / unit**2
        sizes = np.r_[1, np.full(count, NUDGE), nudges]
        sums /= np.outer(sizes, sizes)
        if not np.isfinite(sums).all():
            return _Reduced(math.inf, frames.size, np.zeros(0), np.zeros(0), np.zeros(0), 0.0)
        own, start = slice(1, 1 + count), slice(1 + count, None)
        pull = sums[start, 0] - window.amplitudes
        shifts = np.linalg.solve(sums[start, start] + np.eye(waves), np.column_stack([sums[start, own], pull]))
        reduced = np.column_stack([sums[own, own], sums[own, 0]]) - sums[own, start] @ shifts
        cost = sums[0, 0] + window.amplitudes @ window.amplitudes
        return _Reduced(
            float(cost), float(frames.size * seen.mean()), reduced[:, :-1], reduced[:, -1], shifts, pull @ shifts[:, -1]
        )

    def start(self, terms: FittedTerms, window: _Window) -> np.ndarray:
        """Its amplitudes, fitted to ever more of the window's first half. Empty if they do not settle."""
        lengths = [n for k in range(8, 0, -1) if (n := len(window.frames) >> k) > 2]
        for length in lengths:
            for _ in range(POLICY.matching_steps):
                if not math.isfinite((found := replace(self, fine=self.coarse).reduced(terms, window, length)).cost):
                    return np.zeros(0)
                window = replace(window, amplitudes=window.amplitudes + found.shifts[:, -1])
                if found.gain < NEAR * found.cost:
                    break
            else:
                return np.zeros(0)
        return window.amplitudes


def _pace(terms: FittedTerms, rate: Rate, window: _Window, spread: np.ndarray, misfit: float) -> tuple[int, int, int]:
    """How many frames a window may have, and the coarse and fine sub-steps. All are 0 if the equation does not run."""
    ensemble, start = _Ensemble(terms, rate, window.known.shape[1:]), window.fields(window.amplitudes[None])

    def run(start: np.ndarray, frames: int, substeps: int) -> np.ndarray:
        found = np.array(list(ensemble.frames(start, range(window.first, window.first + frames), substeps)))
        return np.asarray(found.reshape(frames, len(spread), -1) / spread[:, None])

    def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(np.mean((a - b) ** 2, axis=(1, 2))))

    frames, substeps = len(window.frames), 1
    first = min(frames, 2 * POLICY.start_frames)
    while not (error := distances(run(start, first, substeps), run(start, first, 2 * substeps)).max()) < COARSE:
        if (substeps := 2 * substeps) > POLICY.most_substeps:
            return 0, 0, 0
    if len(window.waves):
        disturbance = np.cos(np.arange(len(window.waves)) ** 2) * NUDGE * window.priors.max() / window.priors
        plain = run(start, frames, substeps)
        growth = distances(run(window.fields(window.amplitudes + disturbance[None]), frames, substeps), plain)
        frames = max(int(np.cumprod(growth < POLICY.amplification * growth[0]).sum()), first)
        error = np.nan_to_num(distances(plain[:frames], run(start, frames, 2 * substeps)).max(), nan=COARSE)
    coarse, fine = (np.ceil(substeps * (error / np.array([5 * COARSE, FINE * misfit])) ** 0.25)).astype(int).tolist()
    return frames, max(coarse, substeps), min(max(fine, coarse, substeps), POLICY.most_substeps)


def matched(selection: Selection, dataset: Dataset, rate: Rate, driver: Driver) -> FittedTerms | None:
    """None where the film does not allow it, where it would cost too much, or where it fits worse than the noise."""
    terms, noise, spread = selection.terms, selection.noise, dataset.scaling.spread
    share = float((noise / spread).max())
    is_exact = share < POLICY.clean[not selection.leaves_only_noise]
    runs = [
        (clip.values[skipped:], clip.start + skipped)
        for clip in dataset.clips
        if len(clip.values) >= POLICY.least_side and not any(clip.cut) and np.isfinite(clip.values).all()
        for skipped in [transient_of(clip.values)]
    ]
    if not runs or (rate.order > 1 if is_exact else not (selection.leaves_only_noise and noise.all())):
        return None

    def window(frames: np.ndarray, first: int) -> _Window:
        return _Window.exact(frames, first) if is_exact else _Window.free(frames, first, noise, rate)

    (frames, first), length = max(runs, key=lambda run: len(run[0])), POLICY.window_frames[not is_exact]
    skipped = 0 if is_exact else len(frames) // 4  # by when the film's own waves have grown
    trial = window(frames[skipped : skipped + length], first + skipped)
    members = 1 + len(terms.parameters) + len(trial.waves)
    values = 2 * trial.frames[0].size if is_exact else sum(frames.size for frames, _ in runs)
    if members * values > POLICY.matching_work:  # a part of a noisy film is worth less than the weak form of it all
        return None
    misfit = max(share, selection.unexplained * is_exact, POLICY.quantum)
    work = functools.partial(_pace, terms, rate, trial, spread, misfit)
    [(stable, coarse, fine)] = driver.map(tuple[int, int, int], [work], "trajectories")
    length = stable if stable < len(trial.frames) else length
    affordable = POLICY.matching_work / (members * max(coarse, 1))
    if not length or values > affordable * 2:
        return None
    if is_exact:
        affordable /= POLICY.matching_steps  # few frames suffice
        length = int(np.clip(affordable / (4 * trial.frames[0].size), 2, length))
    spans = [
        (frames[part[0] : part[-1] + 1], first + int(part[0]))
        for frames, first in runs
        for part in np.array_split(np.arange(len(frames)), math.ceil(len(frames) / length))
        if len(part) > 1
    ]
    count = int(np.clip(affordable / spans[0][0].size, 1, min(len(spans), 16))) if is_exact else len(spans)
    windows = [window(*spans[k * len(spans) // count]) for k in range(count)]
    return _gauss_newton(_Matching(rate, spread if is_exact else noise, coarse, fine), terms, windows, driver)


def _gauss_newton(
    matching: _Matching, terms: FittedTerms, windows: Sequence[_Window], driver: Driver
) -> FittedTerms | None:
    """The starts are first fitted to the windows' beginnings, with the weak form's coefficients."""

    def evaluated(terms: FittedTerms, windows: Sequence[_Window], length: int) -> list[_Reduced]:
        work = [functools.partial(matching.reduced, terms, window, length) for window in windows]
        return driver.map(_Reduced, work, "trajectories")

    def moved(found: Sequence[_Reduced], change: np.ndarray, share: float = 1.0) -> list[_Window]:
        return [
            replace(window, amplitudes=window.amplitudes + share * each.shifts @ np.append(-change, 1))
            for window, each in zip(windows, found, strict=True)
        ]

    length, is_free = max(len(window.frames) for window in windows), bool(len(windows[0].waves))
    if is_free:
        settled = driver.map(np.ndarray, [functools.partial(matching.start, terms, w) for w in windows], "trajectories")
        windows = [replace(w, amplitudes=found) for w, found in zip(windows, settled, strict=True) if len(found)]
        if 2 * len(windows) <= len(settled):
            return None
    found, share = evaluated(terms, windows, length), 1.0
    for step in range(POLICY.matching_steps + 1):
        if not math.isfinite(cost := sum(part.cost for part in found)):
            return None
        inverse, pull = np.linalg.pinv(sum(part.gram for part in found), hermitian=True), sum(p.pull for p in found)
        change, variance = inverse @ pull, cost / sum(part.count for part in found)
        gain = change @ pull + sum(part.gain for part in found)
        tried = replace(terms, parameters=terms.parameters * (1 + share * change))
        unknowns = len(change) + sum(len(window.waves) for window in windows)
        if gain < (SETTLED * unknowns * variance if is_free else COARSE * cost):
            terms = tried
            break
        if step == POLICY.matching_steps:
            return None if is_free else terms
        starts = moved(found, change, share)
        after = evaluated(tried, starts, length)
        if sum(part.cost for part in after) < cost:
            terms, windows, found, share = tried, starts, after, min(2 * share, 1.0)
        else:
            share /= 4
    if not is_free:  # then the misfit is no noise, and says nothing of the coefficients' errors
        return terms
    covariance = variance * inverse * np.outer(terms.parameters, terms.parameters)
    return replace(terms, covariance=covariance) if variance < math.sqrt(POLICY.noise_excess) else None
