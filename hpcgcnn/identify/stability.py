"""Long runs, which show whether a law that forecasts well also stays near the data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.identify.candidates import LongRun
from hpcgcnn.identify.film import Film
from hpcgcnn.identify.stretch import Stretch
from hpcgcnn.model.boundary import FIXED, PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.simulation.rollout import rollout

CELLS = 2**15
# The steps of a run are what its multiply-adds allow, within limits.
TRIAL_WORK, TRIAL_STEPS = 1.5e9, (40, 1000)
FULL_WORK, FULL_STEPS = 3e10, (1200, 3000)
CELL_WORK = 200  # beside the network's
FULL_CELLS = 6000  # in all the starts together
MOST_STARTS = 20
FULL_PARTS = 4  # that ranks can run side by side
TRANSIENT = 0.4  # the share of the film from which no run starts
LEG = 200  # steps between looks at the state
OVERFLOWING = 1e250
LEEWAY = 3  # times the data's range, on each side of it
SEAM = 8  # the share of a cropped axis that is blended, to join its ends


class LongRuns:
    """Runs in standardised, rounded units, so that even a chaotic one ends alike whatever the data's units."""

    def __init__(self, film: Film, boundary: Boundary, lags: int, max_units: int, rng: np.random.Generator) -> None:
        self.film, self.lags, self.max_units = film, lags, max_units
        # A fixed boundary has one value for all channels: make that zero.
        centre = -film.scaling(np.array(boundary.fixed_value)) * (FIXED in boundary.kinds)
        self.scaling = Scaling(centre, np.ones(film.channels))
        channels = np.arange(film.channels).reshape(-1, *[1] * film.dimensions)
        starts = film.starts(film.moments[int(len(film.moments) * TRANSIENT) :], lags - 1, 1)
        starts = starts if len(starts) else film.starts(film.moments, lags - 1, 1)  # only early recordings are so long
        count = int(np.clip(FULL_CELLS // math.prod(film.clips[-1].shape), 1, MOST_STARTS))
        history = lags + (LEG if film.channels > film.outputs else 1)
        self.stretches = []
        for clip, time in starts[np.unique(np.linspace(len(starts) - 1, 0, count).astype(int))[::-1]]:
            stretch = film.clips[clip].between(max(time + 1 - history, 0), time + 1).cropped(CELLS, rng)
            frames = film.standardised(stretch.frames, channels) + centre[channels]
            if runnable := replace(stretch, frames=frames).runnable(len(frames), film.outputs):
                self.stretches.append(runnable)
        self.limit = (1 + LEEWAY) * math.ceil(film.largest) + 1

    def trial(self, law: Law) -> LongRun:
        return self._verdict(law, self.stretches[:1], TRIAL_WORK, TRIAL_STEPS)

    def full(self, law: Law, part: int) -> LongRun:
        """From one of FULL_PARTS parts of the starts."""
        return self._verdict(law, self.stretches[part::FULL_PARTS], FULL_WORK / max(len(self.stretches), 1), FULL_STEPS)

    def _verdict(self, law: Law, stretches: Sequence[Stretch], work: float, limits: tuple[int, int]) -> LongRun:
        if law.levels:
            return LongRun.BOUNDED
        outputs, largest = self.film.outputs, 0.0
        for stretch in stretches:
            cost = (np.count_nonzero(law.network.weights) + CELL_WORK) * math.prod(stretch.shape)
            steps = int(np.clip(work / cost, *limits))
            steps = steps if law.network.n_units else min(steps, FULL_STEPS[0])  # a linear law holds no surprises
            kinds = tuple(PERIODIC if cut else kind for kind, cut in zip(law.boundary.kinds, stretch.cut, strict=True))
            joined = replace(law, boundary=Boundary(kinds))
            past = _seamless(stretch.frames[-self.lags :, :outputs], stretch.cut)
            for done in range(0, steps, LEG):
                leg = min(LEG, steps - done)
                ahead = rollout(joined, past, leg, self._drive(stretch, done, leg))
                past = np.concatenate([past, ahead[-self.lags :]])[-self.lags :]
                size = np.nanmax(np.abs(np.moveaxis(past[-1], 0, -1) - self.scaling.centre[:outputs]))
                if not size < OVERFLOWING:
                    return self._escaping(law)
                largest = max(largest, size)
        if largest < self.limit:
            return LongRun.BOUNDED
        return self._escaping(law) if law.network.n_units else LongRun.GROWS

    def _escaping(self, law: Law) -> LongRun:
        """A polynomial that has left the data is about to blow up. With bounded units, only the direct term can."""
        network = law.network
        bounded = np.isin(network.activations, (Activation.SATURATING, Activation.TANH)).all()
        return (
            LongRun.HELD if bounded and 0 < network.n_units <= self.max_units - network.n_outputs else LongRun.DIVERGES
        )

    def held(self, network: Network) -> Network:
        """A standardised network whose direct term saturates, far outside the data: the same law on all of it."""
        reach = np.abs(network.direct).sum(axis=1) * self.limit / 2 + 1
        units = Network.of_units(Activation.SATURATING, 0.0, network.direct / reach[:, None], np.diag(reach))
        return replace(network, direct=np.zeros_like(network.direct)) + units

    def _drive(self, stretch: Stretch, done: int, steps: int) -> np.ndarray | None:
        """The drive's recent frames, played back and forth."""
        if self.film.channels == self.film.outputs:
            return None
        count = len(stretch.frames)
        times = np.abs((np.arange(1 - self.lags, steps) + done + count - 1 + count - 1) % (2 * count - 2) - count + 1)
        return _seamless(stretch.frames[times, self.film.outputs :], stretch.cut)


def _seamless(frames: np.ndarray, cut: Sequence[bool]) -> np.ndarray:
    """Fade the end of each cropped axis into its start, so that it wraps without a jump. A mask does not spread."""
    for axis in 2 + np.flatnonzero(cut):
        along = np.moveaxis(frames, axis, -1)
        seam = max(along.shape[-1] // SEAM, 1)
        fade = np.sin(np.linspace(0, np.pi / 2, seam + 2)[1:-1]) ** 2
        start, end = along[..., :seam], along[..., -seam:]
        start = np.where(np.isnan(start + end), np.fmax(start, end), start * fade + end * (1 - fade))
        frames = np.moveaxis(np.concatenate([start, along[..., seam:-seam]], axis=-1), -1, axis)
    return frames
