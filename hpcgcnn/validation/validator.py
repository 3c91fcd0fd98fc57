"""Scores a law as it will be used: run by the kernel, from frames of a dataset, against the frames that followed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Clip, Dataset
from hpcgcnn.model.boundary import EDGE, PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.simulation.initial import ASSIMILATED, frames_read
from hpcgcnn.simulation.rollout import rollout

ORIGINS = (2, 16)
LEAST_ORIGINS = 0.2  # the share of the steps from which the longest forecast must fit
# No local law can know what enters at an open end or a gap, so the interior is the cells away from those.
OPEN_MARGIN, CUT_MARGIN = (6, 8), (4, 24)  # a sixth of the side, up to 8 cells; more where a lattice was cropped
AWAY_FROM_ENDS, AWAY_FROM_GAPS = 0.01, 0.2  # the shares of the known cells that must remain
BLOCKS = 16  # stripes of the lattice, whose errors count as independent
STACKED_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Case:
    """A clip, and the first of its frames to predict. Like cases may be stacked along one more axis of space."""

    values: np.ndarray
    origin: int
    boundary: Boundary
    cut: tuple[bool, ...]

    @classmethod
    def of(cls, clip: Clip, origin: int, boundary: Boundary) -> Self:
        return cls(clip.values, origin, boundary.where(clip.cut, EDGE), clip.cut)

    def split(self, channels: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The frames before the origin, masked wherever the drive has a gap; and the drive."""
        past, drive = self.values[: self.origin, :channels], self.values[:, channels:]
        return (np.where(np.isnan(drive).any(axis=(0, 1)), np.nan, past), drive) if drive.size else (past, None)

    def start(self, channels: int) -> np.ndarray:
        """Which cells a run starts from."""
        return np.isfinite(self.split(channels)[0][-1]).all(axis=0)


def stacked(cases: Iterable[Case]) -> Iterator[tuple[Case, list[Case]]]:
    """Small cases of one shape as one, which the kernel runs at once; each with its members."""
    alike: dict[object, list[Case]] = {}
    for index, case in enumerate(cases):
        stacks = len(case.cut) < 3 and case.values[0, 0].size * ORIGINS[1] <= STACKED_CELLS
        alike.setdefault((case.values.shape, case.origin, case.cut) if stacks else index, []).append(case)
    for first, *others in alike.values():
        values = np.stack([case.values for case in (first, *others)], axis=2) if others else first.values
        more = int(bool(others))
        boundary = replace(first.boundary, kinds=(PERIODIC,) * more + first.boundary.kinds)
        yield Case(values, first.origin, boundary, (False,) * more + first.cut), [first, *others]


def forecast(law: Law, case: Case) -> np.ndarray:
    """The frames from the origin to the case's end. Those from a divergence on are infinite."""
    (past, drive), first = case.split(law.stencil.channels), max(case.origin - frames_read(law), 0)
    drive = drive[first:] if drive is not None and law.stencil.drive_channels else None
    return rollout(law.under(case.boundary), past[first:], len(case.values) - case.origin, drive)


@dataclass(frozen=True, eq=False)
class Errors:
    """Summed over origins, in units of each channel's standard deviation."""

    squares: np.ndarray  # (block, horizon, channel)
    counts: np.ndarray  # (block, horizon)
    unit: np.ndarray  # (channel,)

    @property
    def by_channel(self) -> np.ndarray:
        """The RMSE in the data's units, (horizon, channel); NaN where no cell was scored."""
        with np.errstate(all="ignore"):
            return self.unit * np.sqrt(self.squares.sum(axis=0) / self.counts.sum(axis=0)[:, None])

    @property
    def relative(self) -> np.ndarray:
        """The RMSE at each horizon, with every channel counting alike."""
        return np.sqrt(self.squares.mean(axis=2).sum(axis=0) / np.maximum(self.counts.sum(axis=0), 1))

    @property
    def shares(self) -> np.ndarray:
        """Each block's share of the squared error, (block, horizon), from which standard errors follow."""
        squares = self.squares.sum(axis=2)[self.counts.any(axis=1)]
        with np.errstate(all="ignore"):
            return np.nan_to_num(squares / squares.sum(axis=0))


def pooled(errors: np.ndarray) -> np.ndarray:
    """The RMSE over all channels, from that of each along the last axis."""
    return np.hypot.reduce(errors, -1) / np.sqrt(errors.shape[-1])


def longest_run(dataset: Dataset, lags: int, most: int) -> int:
    """The most steps, up to `most`, that leave room for several origins."""
    enough = max(len(dataset.origins(lags, 1)) * LEAST_ORIGINS, 2)
    return next((steps for steps in range(most, 1, -1) if len(dataset.origins(lags, steps)) >= enough), 1)


class Validator:
    def __init__(
        self,
        dataset: Dataset,
        boundary: Boundary,
        lags: int,
        horizons: Sequence[int],
        sample: tuple[int, np.random.Generator] | None = None,
        interior: bool = False,
        cells: float = math.inf,
    ) -> None:
        """Every law starts from the same origins, which have `lags` frames before them.

        `sample` bounds the cells in one frame of all the cases together, and crops them where it must.
        `cells` bounds them by fewer origins alone.
        With `interior`, only that is scored, while enough of it remains: it shows the law, and not its boundary.
        """
        self.horizons, self._channels = np.array(horizons), dataset.channels
        self._unit, steps = dataset.scaling.spread[: dataset.channels], int(self.horizons[-1])
        origins, cases = dataset.origins(lags, steps), []
        for index, time in dataset.spread(origins, sample[0] if sample else cells, ORIGINS) if len(origins) else ():
            history = min(max(lags, ASSIMILATED), time)
            clip = dataset.runnable(index, time - history, time + steps)
            cases.append(
                Case.of(clip.cropped(sample[0] // ORIGINS[0], sample[1]) if sample else clip, history, boundary)
            )
        cases = [case for case in cases if case.start(self._channels).any()]
        self.origins = len(cases)
        self._cases = [
            (case, np.stack([self._scored(each, interior) for each in members], 1).reshape(-1, *case.values.shape[2:]))
            for case, members in stacked(cases)
        ]

    @property
    def cells(self) -> int:
        return sum(int(scored.sum()) for _, scored in self._cases)

    def errors(self, law: Law) -> Errors:
        horizons, channels = self.horizons, self._channels
        squares, counts = np.zeros((BLOCKS, len(horizons), channels)), np.zeros((BLOCKS, len(horizons)))
        for case, scored in self._cases:
            along = scored.ndim - 1 - int(np.argmax(scored.shape[: -law.stencil.dimensions - 1 : -1]))
            others = tuple(axis for axis in range(1, scored.ndim) if axis != along)
            blocks = np.arange(scored.shape[along]) * BLOCKS // scored.shape[along]
            with np.errstate(over="ignore", invalid="ignore"):
                errors = forecast(law, case)[horizons - 1] - case.values[case.origin - 1 + horizons, :channels]
                errors = np.where(scored[:, None], errors, 0).swapaxes(1 + along, -1)
                errors = errors.reshape(len(horizons), channels, -1, len(blocks)) / self._unit[:, None, None]
                np.add.at(squares, blocks, np.einsum("hcrs,hcrs->shc", errors, errors))
            np.add.at(counts, blocks, scored.sum(axis=others).T)
        return Errors(np.where(np.isnan(squares), np.inf, squares), counts, self._unit)

    def _scored(self, case: Case, interior: bool) -> np.ndarray:
        """For each horizon, the known cells that count."""
        clear = [case.start(self._channels)]
        inner, box = np.zeros(clear[0].shape, bool), []
        for axis, (kind, cut) in enumerate(zip(case.boundary.kinds, case.cut, strict=True)):
            size, (part, most) = case.values.shape[2 + axis], CUT_MARGIN if cut else OPEN_MARGIN
            margin = min(size // part, most) * (cut or (interior and kind != PERIODIC))
            box.append(slice(margin, size - margin))
        inner[tuple(box)] = True
        if np.sum(clear[0] & inner) < AWAY_FROM_ENDS * np.sum(clear[0]):
            inner[...] = True
        for _ in range(self.horizons[-1] + 1 if interior and not clear[0].all() else 0):
            farther = clear[-1]
            for axis in range(farther.ndim):
                farther = farther & np.roll(farther, 1, axis) & np.roll(farther, -1, axis)
            if np.sum(farther & inner) < AWAY_FROM_GAPS * np.sum(clear[0] & inner):
                break
            clear.append(farther)
        known = np.isfinite(case.values[case.origin - 1 + self.horizons, : self._channels]).all(axis=1)
        return known & inner & np.array([clear[min(horizon + 1, len(clear) - 1)] for horizon in self.horizons])
