"""Forward orthogonal regression (Wei & Billings, eqs. 22-26): the best few of the pursuit's units."""

import bisect
import math
from collections.abc import Callable

import numpy as np

from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.world import World, share
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.sections import Fit

BINS = 16
DEPENDENT = 1e-10  # epsilon: a candidate with less than this squared length left depends on the chosen ones


def _bins(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    if high == low:
        return np.zeros(len(values), np.intp)
    return np.minimum(((values - low) * (BINS / (high - low))).astype(np.intp), BINS - 1)


def information_with(target: np.ndarray) -> Callable[[np.ndarray], float]:
    """The mutual information (eq. 24) of any values with `target`, from a histogram of equal bins."""
    rows, samples = _bins(target) * BINS, len(target)

    def entropy(counts: np.ndarray) -> float:
        counts = counts[counts > 0]
        return math.log(samples) - counts @ np.log(counts) / samples

    target_entropy = entropy(np.bincount(rows))

    def information(values: np.ndarray) -> float:
        joint = np.bincount(rows + _bins(values), minlength=BINS * BINS)
        return target_entropy + entropy(joint.reshape(BINS, BINS).sum(0)) - entropy(joint)

    return information


class ForwardRegression(Job):
    """Orders `count` candidates, one a step. Each rank orthogonalises and scores its own share of them.

    `candidate(j)` gives candidate j's values. The state is the order so far: a resumed run follows it again.
    """

    def __init__(self, candidate: Callable[[int], np.ndarray], count: int, y: np.ndarray, fit: Fit, world: World):
        self.fit, self.world, self.residual, self.signal = fit, world, y, float(y @ y)
        self._first_of = lambda rank: share(count, rank, world.size).start
        self._own = {j: np.array(candidate(j)) for j in world.share(count)}
        self._projections: dict[int, list[float]] = {j: [] for j in self._own}
        # APRESS has its pole where the terms' price reaches the number of samples.
        self._most = min(count, math.ceil(len(y) / fit.apress_penalty) - 1 if fit.apress_penalty else len(y))
        self.order: list[int] = []
        self.err: list[float] = []
        self.apress: list[float] = []
        self._gains: list[float] = []  # gamma
        self._columns: list[list[float]] = []  # of the triangular R, above its unit diagonal

    @property
    def done(self) -> bool:
        return len(self.order) >= self._most

    def advance(self) -> None:
        by_information = self.fit.selection == "information"
        score = information_with(self.residual) if by_information else lambda q: (q @ self.residual) ** 2 / (q @ q)
        self._own = {j: q for j, q in self._own.items() if q @ q > DEPENDENT}
        best = max(((score(q), -j) for j, q in self._own.items()), default=(-math.inf, 0))
        best_score, negated = max(self.world.stack(np.array(best, float)).tolist())
        if best_score == -math.inf:
            self._most = len(self.order)
        else:
            self._take(-int(negated))

    def _take(self, chosen: int) -> None:
        mine = (self._own.pop(chosen), self._projections[chosen]) if chosen in self._own else None
        owner = bisect.bisect_right(range(self.world.size), chosen, key=self._first_of) - 1
        q, column = self.world.broadcast(mine, tuple[np.ndarray, list[float]], owner)
        energy, samples = float(q @ q), len(q)
        gain = float(self.residual @ q) / energy
        self.residual = self.residual - gain * q
        for j, other in self._own.items():
            self._projections[j].append(float(other @ q) / energy)
            other -= self._projections[j][-1] * q
        self.order.append(chosen)
        self._gains.append(gain)
        self._columns.append(column)
        self.err.append(gain**2 * energy / self.signal)
        price = 1 - self.fit.apress_penalty * len(self.order) / samples
        self.apress.append(float(self.residual @ self.residual) / samples / price**2)

    def solution(self) -> tuple[list[int], np.ndarray]:
        """The candidates up to the least APRESS, and their coefficients beta, from R beta = gamma."""
        terms = int(np.argmin(self.apress)) + 1 if self.apress else 0
        coefficients = np.array(self._gains[:terms])
        for term in reversed(range(terms)):
            coefficients[:term] -= coefficients[term] * np.array(self._columns[term])
        return self.order[:terms], coefficients

    def progress(self) -> Progress:
        return Progress("regression", len(self.order), self._most)

    def snapshot(self) -> bytes:
        return pack((self.order, self._most))

    def restore(self, snapshot: bytes) -> None:
        order, self._most = unpack(snapshot, tuple[list[int], int])
        for chosen in order:
            self._take(chosen)
