"""Finds what contradicts a film's own law: black, repeated and dropped frames, stuck pixels and hot values.

One of them would cost the law its shortness. A quick probe predicts every cell, and a flaw is where it misses by far
more than anywhere else, with a clear gap between: the heavy tails of rain, shocks and transients have none.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter

from hpcgcnn.data.dataset import Clip, Dataset, beyond_a_gap
from hpcgcnn.data.samples import complete_cells
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.identify.structure import interior_probe, probe_stencil
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.simulation.rollout import rollout
from hpcgcnn.streams import stream

CELLS_AT_ONCE = 2**18
MOST_NAMED = 20


@dataclass(frozen=True)
class Flaw:
    clip: int
    time: int | None  # None for a stuck pixel
    cell: tuple[int, ...]  # () for a whole frame

    def name(self, dataset: Dataset, space: str) -> str:
        clip = dataset.clips[self.clip]
        cell = np.add(self.cell, clip.corner or 0).tolist() if self.cell else []
        place = (f"{axis}={at}" for axis, at in zip(space, cell, strict=False))
        recording = f"recording {clip.recording} " * any(each.recording for each in dataset.clips)
        return recording + " ".join(["stuck pixel" if self.time is None else f"frame {clip.start + self.time}", *place])


def flaws_in(problem: FilmProblem) -> list[Flaw]:
    """Those that stand out now. Without them the probe is sharper, and may show more."""
    dataset, stencil = problem.dataset, probe_stencil(problem)
    if problem.levels or (probe := _trimmed_probe(problem, stencil)) is None:
        return []
    law = problem.law_of(stencil, probe).under(Boundary.periodic(dataset.dimensions))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # masked cells and frames have no median
        return [
            flaw
            for index, clip in enumerate(dataset.clips)
            for flaw in _outliers(
                index, clip.values[:, : dataset.channels], _misses(law, stencil, dataset, clip), stencil.lags
            )
        ]


def _trimmed_probe(problem: FilmProblem, stencil: Stencil) -> Ansatz | None:
    """Fitted again without the steps that it fits worst, which would otherwise pull it towards themselves."""
    rng, count = stream(problem.deck.seed, "flaws"), POLICY.probe_samples
    cells = problem.all_cells[: 4 * count].known(stencil, Boundary.open(stencil.dimensions))[:count]
    extremes = np.abs(np.vstack(problem.pairs_of(cells, stencil))).max(axis=0)
    cells = cells[~beyond_a_gap(extremes, POLICY.flawed_frames, POLICY.uneven)]  # a hot value, cubed, outweighs all
    probe, (inputs, targets) = interior_probe(problem, cells, rng)
    _, steps = np.unique(cells.places[:, :2], axis=0, return_inverse=True)
    for _ in range(POLICY.trimmings):
        if probe is None:
            break
        misses = np.bincount(steps, np.abs(targets - probe.predict(inputs)).max(axis=0)) / np.bincount(steps)
        if misses.max() < POLICY.uneven * (np.median(misses) + POLICY.ample):
            break
        probe, _ = interior_probe(problem, cells[misses[steps] <= np.quantile(misses, 1 - POLICY.flawed_frames)], rng)
    return probe


def _misses(law: Law, stencil: Stencil, dataset: Dataset, clip: Clip) -> np.ndarray:
    """(time, *space): the one-step error of the worst channel, in standard deviations; NaN where none can be made."""
    misses, channels = np.full((len(clip.values), *clip.shape), np.nan, np.float32), dataset.channels
    times, unit = (
        np.arange(stencil.lags, len(misses)),
        dataset.scaling.spread[:channels].reshape(-1, *[1] * misses.ndim),
    )
    for some in filter(len, np.array_split(times, 1 + misses.size // CELLS_AT_ONCE)):
        # The steps lie end to end along the first axis. Cells that read across a seam or a gap are not used.
        frames = np.nan_to_num(clip.values[some - np.arange(stencil.lags, -1, -1)[:, None]], copy=False).swapaxes(1, 2)
        joined = frames.reshape(*frames.shape[:2], -1, *clip.shape[1:])
        drive = joined[:, channels:] if dataset.drive_channels else None
        errors = rollout(law, joined[:-1, :channels], 1, drive)[0] - joined[-1, :channels]
        misses[some] = np.abs(errors.reshape(channels, len(some), *clip.shape) / unit).max(axis=0) + POLICY.ample
    complete, corner = complete_cells(clip, times, stencil, Boundary.open(len(clip.shape)))
    known = np.zeros(misses.shape, bool)
    known[(slice(stencil.lags, None), *map(slice, corner, corner + complete.shape[1:]))] = complete
    return np.where(known, misses, np.nan)


def _outliers(index: int, field: np.ndarray, misses: np.ndarray, lags: int) -> Iterator[Flaw]:
    space = tuple(range(1, misses.ndim))
    is_still = (np.fmin.reduce(field) == np.fmax.reduce(field)).any(axis=0)
    if is_still.any() and not is_still.all():  # dry land is still too, but the law foresees that, there and beside it
        usual = np.nanmedian(misses, axis=0)
        limit = POLICY.flaw_gap * np.nanquantile(usual[~is_still], 1 - POLICY.flawed_frames)
        if len(stuck := np.argwhere(is_still & (maximum_filter(np.nan_to_num(usual), 3) > limit))):
            yield from (Flaw(index, None, tuple(cell)) for cell in stuck.tolist())
            return
    level = np.nanmean(misses, axis=space, keepdims=True)
    hot = beyond_a_gap(misses / (level + np.nanmedian(level)), POLICY.flawed_values, POLICY.flaw_gap)
    yield from (Flaw(index, time, tuple(cell)) for time, *cell in np.argwhere(hot).tolist())
    level = np.nanmean(np.where(hot, np.nan, misses), axis=space)
    if len(times := np.flatnonzero(~np.isnan(level))):
        # Against the frames around, so that a transient is no flaw. A film may begin as roughly as it likes.
        around = np.pad(np.pad(level[times], (0, 2 * lags + 1), "reflect"), (2 * lags + 1, 0), "edge")
        usual = np.median(np.lib.stride_tricks.sliding_window_view(around, 4 * lags + 3), axis=1)
        flawed = beyond_a_gap(level[times] / usual, POLICY.flawed_frames, POLICY.flaw_gap)
        yield from (Flaw(index, time, ()) for time in times[flawed].tolist())


def without(dataset: Dataset, flaws: list[Flaw]) -> Dataset:
    clips = [replace(clip, values=clip.values.copy()) for clip in dataset.clips]
    for flaw in flaws:
        clips[flaw.clip].values[
            (slice(None) if flaw.time is None else flaw.time, slice(dataset.channels), *flaw.cell)
        ] = math.nan
    return Dataset.of(clips, dataset.channels)


def names_of(flaws: list[Flaw], dataset: Dataset, space: str) -> list[str]:
    """Without those that only follow from a flaw in the frame before."""
    following = {(flaw.clip, flaw.time + 1) for flaw in flaws if flaw.time is not None}
    causes = sorted((f for f in flaws if (f.clip, f.time) not in following), key=lambda f: (f.clip, f.time or 0))
    names = list(dict.fromkeys(flaw.name(dataset, space) for flaw in causes))
    return names[:MOST_NAMED] + [f"and {len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)
