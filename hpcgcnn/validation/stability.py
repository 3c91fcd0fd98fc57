"""Long runs, which show whether a law that forecasts well also stays near the data."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum

import numpy as np

from hpcgcnn.data.dataset import Clip, Dataset
from hpcgcnn.errors import DivergenceError
from hpcgcnn.model.boundary import PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World
from hpcgcnn.simulation.compiler import compiled
from hpcgcnn.simulation.initial import FramesInMemory, InitialCondition
from hpcgcnn.simulation.rates.integrator import stepper_of
from hpcgcnn.validation.validator import Case, stacked

MOST_CELLS = 2**14  # of one run, and of all the runs of a kind together
STARTS = (2, 20)
PARTS = 4  # that ranks can run side by side
# The steps of a run are what its multiply-adds allow, within limits.
TRIAL_WORK, TRIAL_STEPS = 5e9, (40, 1000)
FULL_WORK, FULL_STEPS = 1e10, (1200, 3000)
LOOK_EVERY = 100  # steps
EARLY = 200  # steps. A law that lasts longer still serves for forecasts
LEEWAY = 4  # times the data's largest distance from their mean
SEAM = 8  # the share of a cropped axis that is blended, to join its ends


class Stability(StrEnum):
    NOT_TRIED = "not tried"
    BOUNDED = "bounded"
    GROWS = "grows"  # as some fields do. Only a linear law may: any other that leaves the data is soon wrong
    DIVERGES_LATE = "diverges late"
    DIVERGES = "diverges"


def worst(results: Iterable[Stability]) -> Stability:
    return max([Stability.BOUNDED, *results], key=list(Stability).index)


class _Replayed(FramesInMemory):
    """A drive that is played back and forth for ever."""

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        last = len(self.values) - 1
        super().fill(decomposition, last - abs(time % max(2 * last, 1) - last), target)


def _seamless(values: np.ndarray, cut: Sequence[bool]) -> np.ndarray:
    """Fade the end of each cropped axis into its start, so that it wraps without a jump. A mask does not spread."""
    for axis in 2 + np.flatnonzero(cut):
        along = np.moveaxis(values, axis, -1)
        if seam := along.shape[-1] // SEAM:
            fade = np.sin(np.linspace(0, np.pi / 2, seam + 2)[1:-1]) ** 2
            start, end = along[..., :seam], along[..., -seam:]
            start = np.where(np.isnan(start + end), np.fmax(start, end), start * fade + end * (1 - fade))
            values = np.moveaxis(np.concatenate([start, along[..., seam:-seam]], axis=-1), -1, axis)
    return values


def endless(clip: Clip, origin: int, boundary: Boundary, rng: np.random.Generator, cells: int = MOST_CELLS) -> Case:
    """A case of bounded size that can be run for any time."""
    clip = clip.cropped(cells, rng)
    return Case(_seamless(clip.values, clip.cut), origin, boundary.where(clip.cut, PERIODIC), clip.cut)


def long_run(law: Law, case: Case, stops: Iterable[int]) -> Iterator[np.ndarray]:
    """A view of the state at each of these steps. Raises DivergenceError, whose `step` is the first not finite."""
    past, drive = case.split(law.stencil.channels)
    initial = InitialCondition(FramesInMemory(past), None if drive is None else _Replayed(drive))
    lattice, stride = Decomposition.of(past.shape[2:], World()), LOOK_EVERY if drive is None else 1
    stepper = stepper_of(law.under(case.boundary), lattice, stride=stride, warm_up=initial.warm_up(law), is_trial=True)
    stepper.allocate()
    initial.fill(stepper)
    initial.begin(stepper)
    if law.rate and law.rate.order == 2:
        initial.complete(stepper)
    for stop in stops:
        stepper.advance(stop - stepper.step)
        yield stepper.field()


def _changes(dataset: Dataset) -> np.ndarray:
    """The largest change of a cell in each of the dataset's steps, in standard deviations."""
    changes, unit = [], dataset.scaling.spread[: dataset.channels]
    for clip in dataset.clips:
        frames = clip.values[:, : dataset.channels].reshape(len(clip.values), len(unit), -1)
        changes.append(np.fmax.reduce(np.fmax.reduce(np.abs(np.diff(frames, axis=0)), 2) / unit, 1))
    firsts = np.cumsum([0, *map(len, changes)])[dataset.steps[:, 0]]
    return np.concatenate(changes)[firsts + dataset.steps[:, 1] - 1].round(6)  # so that units do not break a tie


class StabilityTest:
    """Runs from the roughest frame, from others up to the last, and from each recording's first frame alone."""

    def __init__(self, dataset: Dataset, boundary: Boundary, lags: int, rng: np.random.Generator) -> None:
        def cases(origins: Iterable[np.ndarray], history: int) -> list[Case]:
            after = 1 + LOOK_EVERY * bool(dataset.drive_channels)
            clips = (dataset.runnable(clip, time - history, time + after) for clip, time in origins)
            found = (endless(clip, history, boundary, rng) for clip in clips)
            return [case for case in found if case.start(dataset.channels).any()]

        roughest = dataset.steps[np.argsort(-_changes(dataset), kind="stable")]
        spread = dataset.spread(dataset.origins(lags, 1), MOST_CELLS, STARTS)
        self._with_history = cases([*roughest[roughest[:, 1] >= lags][:1], *spread[:-1]], lags)
        self._from_one_frame = cases(roughest[roughest[:, 1] == 1][: len(spread) - 1], 1)
        self._centre = dataset.scaling.centre[: dataset.channels]
        distance = np.abs(np.array(dataset.limits()) - self._centre).max(axis=0)
        self._limit = LEEWAY * np.maximum(distance, dataset.scaling.spread[: dataset.channels])

    def trial(self, law: Law) -> Stability:
        """Short runs from the hardest starts."""
        return self._result(law, slice(1), TRIAL_WORK, TRIAL_STEPS)

    def full(self, law: Law, part: int) -> Stability:
        """From one of PARTS parts of the starts."""
        return self._result(law, slice(part, None, PARTS), FULL_WORK, FULL_STEPS)

    def _result(self, law: Law, part: slice, work: float, limits: tuple[int, int]) -> Stability:
        can_start = law.stencil.lags == 1 or law.starter is not None
        cases = [] if law.levels else [*self._from_one_frame[part] * can_start, *self._with_history[part]]
        cost = compiled(law, "float64").cost * sum(case.values[0, 0].size for case in cases)
        steps = int(
            np.clip(work / (cost or math.inf), limits[0], limits[1] if law.n_units else min(limits[1], FULL_STEPS[0]))
        )
        stops = [*range(LOOK_EVERY, steps, LOOK_EVERY), steps]
        return worst(self._run(law, case, stops) for case, _ in stacked(cases))

    def _run(self, law: Law, case: Case, stops: Sequence[int]) -> Stability:
        result, lasted = Stability.BOUNDED, 0
        with suppress(DivergenceError):
            for stop, state in zip(stops, long_run(law, case, stops), strict=True):
                if (np.abs(np.moveaxis(state, 0, -1) - self._centre) > self._limit).any():
                    if law.n_units:
                        break
                    result = Stability.GROWS
                lasted = stop
        if lasted == stops[-1]:
            return result
        return Stability.DIVERGES if lasted < EARLY else Stability.DIVERGES_LATE
