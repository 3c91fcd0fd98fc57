"""Which lags matter: the season, from the spectrum; and a few lags of any column, by stepwise regression."""

import numpy as np

from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.optimize.scaling import Scaling

ROUNDING = 1e-9
FEWEST_SEASONS = 3
SEASON_ROWS = 20_000
PADDING, NEIGHBOURS, HARMONICS = 8, 12, 12
HARMONIC_PRICE, SEASON_SCORE = 1.5, 1.3  # in log(1 + power / the power around); noise gives 0.6 for a harmonic
CALENDAR_PERIODS = (2, 4, 5, 6, 7, 12, 24, 26, 48, 52, 60, 96, 144, 168, 288, 365)  # likelier than their neighbours
CALENDAR_BONUS = 0.3
LENGTH_PRICE = 0.7
SKIRTS = 1e-3  # what the taper lets a peak leak, as a share of its power

ROWS = 3000
NEAR_LAGS, FAR_LAGS = 25, 100  # candidates: every lag nearby, and a grid beyond
KNOTS = (-1.0, 0.0, 1.0)  # a curve is a line and a step at each of these many standard deviations
STEEPNESS = 1.5
TERMS = 1 + len(KNOTS)
MOST_PICKED = 10
BLOCKS = 8
LEAST_GAIN = 0.03  # share of the cross-validated squared error that a lag must remove
PATIENCE = 2
RIDGE = 1e-13


def season(record: Record, longest: int) -> int:
    """The period whose first harmonics stand highest above the spectrum around them, or 0 if none stands out."""
    changes = np.diff(record.bridged_target()[-SEASON_ROWS:])
    periods = np.arange(2, min(longest, len(record) // FEWEST_SEASONS) + 1)
    if not len(periods) or not np.ptp(changes) > ROUNDING:
        return 0
    tapered = (changes - changes.mean()) * np.hanning(len(changes))
    power = np.abs(np.fft.rfft(tapered, PADDING * len(changes))) ** 2
    bins = np.pad(power[PADDING::PADDING], NEIGHBOURS, "reflect")
    around = np.median(np.lib.stride_tricks.sliding_window_view(bins, 2 * NEIGHBOURS + 1), 1) / np.log(2)
    frequencies = np.arange(1, HARMONICS + 1) / periods[:, None]
    places = np.minimum(frequencies, 0.5) * len(changes)
    floor = np.interp(places - 1, np.arange(len(around)), around) + SKIRTS * power.max()
    heights = np.log1p(np.interp(places * PADDING, np.arange(len(power)), power) / floor)
    scores = np.cumsum(np.where(frequencies <= 0.5, heights - HARMONIC_PRICE, 0), 1).max(1)
    # A long period has close harmonics, some of which catch the skirts of a shorter one's peak.
    priors = CALENDAR_BONUS * np.isin(periods, CALENDAR_PERIODS) - LENGTH_PRICE * np.log(periods)
    best = np.argmax(np.where(scores > SEASON_SCORE, scores + priors, -np.inf))
    return int(periods[best]) if scores[best] > SEASON_SCORE else 0


def picked_lags(record: Record, lead: int, longest: int, base_step: int = 1) -> list[list[tuple[int, int]]]:
    """Sets of (lag, column) whose curves add up to the value ahead, however long the delay.

    They are the best few; and the best far one, alone and with the near ones, which in a smooth series can hide it.
    """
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
    selection = _Stepwise(record.windows(origins, lags, columns), record.truth(origins, lead))
    choices = [[inputs[index] for index in selection.run()]]
    if len(far):
        delay = inputs[selection.best_beside([0], far)][0]
        around = [(delay + offset, 0) for offset in (-step, 0, step)]
        choices += [[(0, 0), *around], [*(each for each in choices[0] if each[0] < NEAR_LAGS), *around]]
    return choices


class _Stepwise:
    """Stepwise regression on the candidates' curves. The first candidate is always in."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        x = Scaling.to_unit_variance(x)(x)
        curves = np.stack([x, *(np.tanh(STEEPNESS * (x - knot)) for knot in KNOTS)], 2).reshape(len(x), -1)
        self.terms, self.y = curves - curves.mean(0), y - y.mean()
        self.gram = self.terms.T @ self.terms + RIDGE * len(x) * np.eye(curves.shape[1])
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
        gram, pull, total = x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), self.y @ x, 0.0
        for rows, y in zip(np.array_split(x, BLOCKS), np.array_split(self.y, BLOCKS), strict=True):
            total += np.sum((y - rows @ np.linalg.solve(gram - rows.T @ rows, pull - y @ rows)) ** 2)
        return total
