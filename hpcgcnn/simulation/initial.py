"""A run's initial condition: the frames that it is given, on file or in memory, and its first state from them."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hpcgcnn.boxes import Box, cells_in, slabs, whole
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.io.films.recording import Recording
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.slabs import scatter
from hpcgcnn.simulation.drawing import as_frames
from hpcgcnn.simulation.rates.integrator import Integrator
from hpcgcnn.simulation.statistics import Moments
from hpcgcnn.simulation.stepper import Stepper

ASSIMILATED = 12  # the most frames that clean a start
GAINS = (1.0, 0.6, 0.35, 0.2)  # the shares of a forecast's error that the next frame corrects


@dataclass(frozen=True)
class FilmShape:
    frames: int
    channels: int
    cells: tuple[int, ...]


class Frames(Protocol):
    shape: FilmShape

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        """Give `target`, (channel, *block), the frame at `time`, or the nearest. Every rank calls this together."""


class FramesInMemory:
    """(time, channel, *space), which every rank holds."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.shape = values, FilmShape(len(values), values.shape[1], values.shape[2:])

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            target[...] = cells_in(self.values[min(max(time, 0), len(self.values) - 1)], decomposition.box)


class _FrameHash:
    """The SHA-256 of a frame that arrives as slabs in C order. It does not depend on their size."""

    def __init__(self, shape: FilmShape) -> None:
        self._channels = [hashlib.sha256(np.array(shape.cells, "<i8").data) for _ in range(shape.channels)]

    def add(self, slab: np.ndarray) -> None:
        for channel, values in zip(self._channels, slab, strict=True):
            channel.update(np.ascontiguousarray(values, "<f8").data)

    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(channel.digest() for channel in self._channels)).digest()


class FramesOnFile:
    """One recording, which rank 0 reads slab by slab. It is hashed on the way, so that `digest` need not read it."""

    def __init__(self, recording: Recording | None, shape: FilmShape) -> None:
        self.recording, self.shape = recording, shape
        self._digests: dict[int, bytes] = {}

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        """An infinite value is missing."""
        time = self._nearest(time)
        hashed = _FrameHash(self.shape) if time not in self._digests else None

        def read(box: Box) -> np.ndarray:
            values = self._read(time, box)
            if hashed:
                hashed.add(values)
            return np.where(np.isinf(values), np.nan, values)

        with np.errstate(over="ignore"):
            scatter(decomposition, read, target)
        if hashed and self.recording is not None:
            self._digests[time] = hashed.digest()

    def _nearest(self, time: int) -> int:
        return min(max(time, 0), self.shape.frames - 1)

    def _read(self, time: int, box: Box) -> np.ndarray:
        assert self.recording is not None
        return self.recording.read(range(time, time + 1), box)[0]

    def digest(self, times: Iterable[int]) -> bytes:
        """A hash of every value that `fill` gives for these times. Only rank 0 calls this."""
        total = hashlib.sha256()
        for time in map(self._nearest, times):
            if time not in self._digests:
                hashed = _FrameHash(self.shape)
                for box in slabs(whole(self.shape.cells)):
                    hashed.add(self._read(time, box))
                self._digests[time] = hashed.digest()
            total.update(self._digests[time])
        return total.digest()


def require_drive(law: Law, channels: int, frames: int, needed: int) -> None:
    """Refuse a drive of `channels` and `frames` that does not suit the law, or that ends before frame `needed`."""
    if channels != law.stencil.drive_channels:
        raise InputError(f"the law reads {law.stencil.drive_channels} channels of data.drive, which has {channels}")
    if 1 < frames < needed:
        raise InputError(
            f"data.drive has {frames} frames, but these steps need {needed}; one frame alone is held still"
        )


def frames_read(law: Law) -> int:
    """How many of the latest frames a start may use."""
    return ASSIMILATED if law.assimilates else law.stencil.lags


@dataclass(frozen=True)
class InitialCondition:
    """Step 0 is the film's last frame. The drive's frames are those of the film, and go on from there.

    To start a stepper, call `fill`, `begin` and `complete`.
    """

    film: Frames | None  # None where the caller fills the stepper, at every lag
    drive: Frames | None = None
    has_rates: bool = False  # whether the frame before the last holds the rates for u_tt

    @property
    def now(self) -> int:
        return self.film.shape.frames - 1 if self.film else 0

    @property
    def drive_moves(self) -> bool:
        return self.drive is not None and self.drive.shape.frames > 1

    def require_steps(self, law: Law, steps: int) -> None:
        channels, frames = (self.drive.shape.channels, self.drive.shape.frames) if self.drive else (0, 0)
        require_drive(law, channels, frames, self.now + steps)

    def warm_up(self, law: Law) -> int:
        """The steps that the law's starter must take, until there is a frame for each lag."""
        missing = max(law.stencil.lags - self.film.shape.frames, 0) if self.film and not law.rate else 0
        if missing and law.starter is None:
            raise InputError(
                f"the law reads the last {law.stencil.lags} frames, but the start has {self.now + 1}. Give that many; "
                "to start at rest, give the same frame each time"
            )
        return missing

    def fill(self, stepper: Stepper) -> None:
        assert self.film is not None
        for lag in range(stepper.program.lags, 0, -1):  # in the order of time, in which a video decodes
            self.film.fill(stepper.decomposition, self.now + 1 - lag, stepper.field(lag))

    def begin(self, stepper: Stepper, step: int = 0) -> None:
        def read_drive(at: int, target: np.ndarray) -> None:
            assert self.drive is not None
            self.drive.fill(stepper.decomposition, self.now + at, target)

        stepper.begin(step, read_drive if self.drive else None, self.drive_moves)

    def complete(self, stepper: Stepper) -> None:
        """Find what the last frame does not show: the rate for u_tt, which is 0 after one frame; or a clean state."""
        if isinstance(stepper, Integrator) and stepper.rate.order == 2:
            if not self.now:
                stepper.field(2)[...] *= 0
            elif not self.has_rates:
                stepper.find_rates()
        else:
            self._assimilate(stepper)

    def _assimilate(self, stepper: Stepper) -> None:
        """Replace a noisy last frame by the state of a filter that has followed the frames before it.

        The gain is the one that forecasts those frames best. For clean or unrelated frames that is 1, the frame itself.
        """
        if not stepper.law.assimilates or self.now < 2:
            return
        best, least = GAINS[0], math.inf
        for gain in GAINS:
            if not (error := self._filter(stepper, gain)) < least:
                break
            best, least = gain, error
        if best == GAINS[0]:
            self.fill(stepper)
        elif best != gain:
            self._filter(stepper, best)
        self.begin(stepper)

    def _filter(self, stepper: Stepper, gain: float) -> float:
        """Step through the frames, nudging the state towards each. Returns the logarithm of the forecasts' error."""
        assert self.film is not None
        decomposition, first = stepper.decomposition, max(self.now + 1 - ASSIMILATED, 0)
        sizes, seen = np.zeros(self.film.shape.channels), 0
        for time in range(first, self.now + 1):
            try:
                if seen:
                    self.begin(stepper, time - 1 - self.now)
                    stepper.advance(1)
            except (DivergenceError, InputError):  # or the frame was blank: begin again
                seen = 0
            state, frame, seen = stepper.field(), stepper.spare(), seen + 1
            self.film.fill(decomposition, time, frame if seen > 1 else state)
            if seen > 1:
                _nudge(state, frame, max(gain, 1 / seen))
                errors = Moments.of(as_frames(frame, len(decomposition.shape)), stepper.world)
                sizes = np.hypot(sizes, np.nan_to_num(np.hypot(errors.mean, np.sqrt(errors.spread) * errors.unit)[0]))
        return float(np.log(sizes[sizes > 0]).sum())


def _nudge(state: np.ndarray, frame: np.ndarray, gain: float) -> None:
    """Move `state` towards `frame`, whose mask it takes, and leave the forecast's error in `frame`."""
    for slab in slabs(whole(state.shape)):
        error = frame[slab] - state[slab]
        state[slab] = np.where(np.isnan(error), frame[slab], frame[slab] - (1 - gain) * error)
        frame[slab] = error
