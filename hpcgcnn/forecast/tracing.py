"""Traces the thesis's networks, one set of trajectories for each F, B and size, and keeps their weights on the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.record import Record
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.trajectories import Trajectories, tanh_network
from hpcgcnn.parallel.dealing import deal
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.sections import Fit

ABREAST = 8  # trajectories in one piece of work
UPDATES_PER_ROUND = 4e9  # of one weight by one pattern, in one piece of work
MARKS_IN_DECADE = (1, 2, 3, 5)


@dataclass(frozen=True, eq=False)
class Patterns:
    origins: np.ndarray
    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, record: Record, design: Design, step: int) -> "Patterns":
        """From every `step`-th origin whose window is whole. With B as the step, that is sub-series 1 (Fig. 37)."""
        lags, columns = np.array(design.window.lags), np.array(design.window.columns)
        origins = record.origins(design.lead)
        origins = origins[(origins - record.start_of(origins)) % step == 0]
        origins = origins[record.filled_share(origins, lags, columns) == 0]
        return cls(origins, record.windows(origins, lags, columns), record.truth(origins, design.lead))

    def __getitem__(self, rows: np.ndarray | slice) -> "Patterns":
        return Patterns(self.origins[rows], self.x[rows], self.y[rows])

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Trace:
    """The weights of some trajectories at each of several training lengths."""

    design: Design
    patterns: int  # how many it was trained on
    epochs: np.ndarray
    weights: np.ndarray  # (trajectories, epochs, weights); NaN after a divergence

    def network(self, trajectory: int, mark: int) -> Network:
        return tanh_network(self.weights[trajectory, mark], self.design.window.n_inputs)

    def errors(self, patterns: Patterns) -> np.ndarray:
        """RMSE (trajectories, epochs); infinite after a divergence, and NaN without patterns."""
        errors = np.full(self.weights.shape[:2], np.inf if len(patterns) else np.nan)
        for place in map(tuple, np.argwhere(np.isfinite(self.weights).all(2)) if len(patterns) else ()):
            with np.errstate(over="ignore"):
                errors[place] = np.sqrt(np.mean((self.network(*place)(patterns.x)[:, 0] - patterns.y) ** 2))
        return errors


def marks_until(epochs: int) -> np.ndarray:
    """0, 1, 2, 3, 5, 10, 20, ... and the last."""
    marks = np.outer(10 ** np.arange(len(str(epochs))), MARKS_IN_DECADE).ravel()
    return np.r_[0, marks[marks < epochs], epochs]


def traced(
    starts: Sequence[tuple[Design, Trajectories, Patterns]], fit: Fit, driver: Driver, label: str
) -> list[Trace]:
    """Each set of trajectories, traced on its patterns for fit.epochs."""
    assert fit.epochs is not None
    marks = marks_until(fit.epochs)
    owners, pieces = [], []
    for owner, (_, trajectories, _) in enumerate(starts):
        for rows in np.split(np.arange(len(trajectories)), range(ABREAST, len(trajectories), ABREAST)):
            owners.append(owner)
            pieces.append(trajectories[rows])
    job = _Tracing(driver, pieces, [starts[owner][2] for owner in owners], fit, marks, label)
    driver.complete(job)
    weights: list[list[np.ndarray]] = [[] for _ in starts]
    for owner, taken in zip(owners, job.at_marks, strict=True):
        weights[owner].append(np.stack(taken, 1))
    return [
        Trace(design, len(patterns), marks, np.concatenate(parts))
        for (design, _, patterns), parts in zip(starts, weights, strict=True)
    ]


class _Tracing(Job):
    """Each step takes the pieces that lag a span of epochs further: as many of them as keep every rank busy."""

    def __init__(
        self,
        driver: Driver,
        pieces: list[Trajectories],
        patterns: list[Patterns],
        fit: Fit,
        marks: np.ndarray,
        label: str,
    ) -> None:
        self.driver, self.patterns, self.fit, self.marks, self.label = driver, patterns, fit, marks, label
        cost = max(ABREAST * piece.weights.shape[1] * len(own) for piece, own in zip(pieces, patterns, strict=True))
        self._last = int(marks[-1])
        self._span = max(min(int(UPDATES_PER_ROUND // cost), math.ceil(self._last / driver.world.size)), 1)
        self._pieces, self._epochs = pieces, [0] * len(pieces)
        self.at_marks: list[list[np.ndarray]] = [[] for _ in pieces]

    @property
    def done(self) -> bool:
        return min(self._epochs) == self._last

    def _until(self, piece: int) -> int:
        return min(self._epochs[piece] + self._span, self._last)

    def _traced(self, piece: int) -> bytes:
        due = self.marks[len(self.at_marks[piece]) : np.searchsorted(self.marks, self._until(piece), "right")]
        return pack(_advanced(self._pieces[piece], self.patterns[piece], self.fit, due, self._until(piece)))

    def advance(self) -> None:
        world = self.driver.world
        behind = sorted((k for k, epoch in enumerate(self._epochs) if epoch < self._last), key=self._epochs.__getitem__)
        chosen = behind[: max(len(behind) // world.size, 1) * world.size]
        work = [partial(self._traced, piece) for piece in chosen]
        for place, result in deal(world, work, (), lambda _: self.driver.interrupted()).items():
            piece = chosen[place]
            self._pieces[piece], latest = unpack(result, tuple[Trajectories, list[np.ndarray]])
            self.at_marks[piece] += latest
            self._epochs[piece] = self._until(piece)

    def progress(self) -> Progress:
        return Progress(f"{self.label}, epochs", sum(self._epochs), self._last * len(self._epochs))

    def snapshot(self) -> bytes:
        return pack((self._epochs, self._pieces, self.at_marks))

    def restore(self, snapshot: bytes) -> None:
        kind = tuple[list[int], list[Trajectories], list[list[np.ndarray]]]
        self._epochs, self._pieces, self.at_marks = unpack(snapshot, kind)


def _advanced(
    trajectories: Trajectories, patterns: Patterns, fit: Fit, marks: np.ndarray, until: int
) -> tuple[Trajectories, list[np.ndarray]]:
    trajectories, at_marks = trajectories[np.arange(len(trajectories))], []
    for mark in marks.tolist():
        trajectories.trace(patterns.x, patterns.y, fit, mark)
        at_marks.append(np.where(np.isfinite(trajectories.errors)[:, None], trajectories.weights, np.nan))
    trajectories.trace(patterns.x, patterns.y, fit, until)
    return trajectories, at_marks
