"""Picks the few lags, of any column, whose curves best add up to the value ahead. It finds a delay however long."""

from dataclasses import replace

import numpy as np

from hpcgcnn.forecast.designs import Window
from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.optimize.scaling import Scaling

ROWS = 3000
NEAR_LAGS, FAR_LAGS = 25, 100  # candidates: every lag nearby, and a grid beyond
KNOTS = (-1.0, 0.0, 1.0)  # a curve is a line and a step at each of these many standard deviations
STEEPNESS = 1.5
TERMS = 1 + len(KNOTS)
MOST_PICKED = 10
BLOCKS = 8
LEAST_GAIN = 0.03  # share of the cross-validated squared error that a lag must remove
PATIENCE = 2
JITTER = 1e-13


def picked_windows(record: Record, lead: int, longest: int, base_step: int = 1) -> list[Window]:
    """The best few lags; and the best far one, alone and with the near ones, which in a smooth series can hide it."""
    step = base_step * -(-longest // (FAR_LAGS * base_step))
    near = range(0, min(NEAR_LAGS * base_step, longest), base_step)
    inputs = [(lag, 0) for lag in sorted({*near, *range(0, longest, step)})]
    far = np.flatnonzero([lag >= max(NEAR_LAGS, 2 * step) for lag, _ in inputs])
    depth = max(2 * FAR_LAGS // record.n_columns, 1)
    inputs += [(lag, column) for column in range(1, record.n_columns) for lag in near[:depth]]
    origins = evenly_thinned(record.origins(lead, longest - 1), ROWS)
    if len(origins) <= BLOCKS * TERMS:
        return []
    lags, columns = np.array(inputs).T
    selection = _Selection(record.windows(origins, lags, columns), record.truth(origins, lead))
    choices = [[inputs[index] for index in selection.run()]]
    if len(far):
        delay = inputs[selection.best_beside([0], far)][0]
        around = [(delay + offset, 0) for offset in (-step, 0, step)]
        choices += [[(0, 0), *around], [*(each for each in choices[0] if each[0] < NEAR_LAGS), *around]]
    return [replace(Window.of(_name(choice), choice), is_picked=True) for choice in choices]


def _name(inputs: list[tuple[int, int]]) -> str:
    ordered = sorted(inputs, key=lambda pair: pair[::-1])
    return "lags " + ", ".join(f"{lag} of input {column}" if column else str(lag) for lag, column in ordered)


class _Selection:
    """Stepwise regression on the candidates' curves. The first candidate is always in."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        x = Scaling.to_unit_variance(x)(x)
        curves = np.stack([x, *(np.tanh(STEEPNESS * (x - knot)) for knot in KNOTS)], 2).reshape(len(x), -1)
        self.terms, self.y = curves - curves.mean(0), y - y.mean()
        self.gram = self.terms.T @ self.terms + JITTER * len(x) * np.eye(curves.shape[1])
        self.pulls = self.y @ self.terms
        self.places = np.arange(curves.shape[1]).reshape(-1, TERMS)

    def run(self) -> list[int]:
        picked = best = [0]
        least, everything = self._held_out_squares(best), np.arange(len(self.places))
        while len(picked) < min(MOST_PICKED, len(best) + PATIENCE, len(everything)):
            picked = [*picked, self.best_beside(picked, everything)]
            for place in range(1, len(picked) - 1):
                picked[place] = self.best_beside(picked[:place] + picked[place + 1 :], everything)
            if (squares := self._held_out_squares(picked)) < least * (1 - LEAST_GAIN):
                best, least = picked, squares
        return best

    def best_beside(self, picked: list[int], among: np.ndarray) -> int:
        taken = self.places[picked].ravel()
        shadows = np.linalg.solve(self.gram[np.ix_(taken, taken)], self.gram[taken])
        pulls = (self.pulls - self.pulls[taken] @ shadows)[self.places]
        grams = self.gram[self.places[:, :, None], self.places[:, None]]
        grams -= np.einsum("tci,tcj->cij", self.gram[taken][:, self.places], shadows[:, self.places])
        free = np.setdiff1d(among, picked)
        gains = np.einsum("ci,cij,cj->c", pulls[free], np.linalg.pinv(grams[free], hermitian=True), pulls[free])
        return int(free[np.argmax(gains)])

    def _held_out_squares(self, picked: list[int]) -> float:
        """Over blocks of time, each predicted from the others."""
        x = np.column_stack([self.terms[:, self.places[picked].ravel()], np.ones(len(self.y))])
        gram, pull, total = x.T @ x + JITTER * len(x) * np.eye(x.shape[1]), self.y @ x, 0.0
        for rows, y in zip(np.array_split(x, BLOCKS), np.array_split(self.y, BLOCKS), strict=True):
            total += np.sum((y - rows @ np.linalg.solve(gram - rows.T @ rows, pull - y @ rows)) ** 2)
        return total
