"""Which terms a film's differential equation has, and their coefficients from the weak form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hpcgcnn.identify.pde_library import RateTerm
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.weak_form import WeakForm
from hpcgcnn.model.law import Equation, taps_in
from hpcgcnn.optimize.sparse import DEPENDENT, ROUNDING
from hpcgcnn.optimize.subsets import Subset, best_subsets


@dataclass(frozen=True, eq=False)
class FittedTerms:
    """A PDE while it is being fitted. The parameters are those of the first channel, then of the second, and so on."""

    order: int
    columns: list[list[RateTerm]]  # for each channel
    parameters: np.ndarray
    covariance: np.ndarray

    @property
    def places(self) -> list[tuple[int, RateTerm]]:
        """The channel and the column of each parameter."""
        return [(channel, column) for channel, own in enumerate(self.columns) for column in own]

    def equations(self) -> list[Equation]:
        """Each parameter is a tie group, under its own number."""
        terms: list[Equation] = [() for _ in self.columns]
        for tie, (channel, column) in enumerate(self.places):
            terms[channel] += tuple(column.terms(float(self.parameters[tie]), tie))
        return terms


@dataclass(frozen=True, eq=False)
class Selection:
    """Errors are weighted sums of squares in the weak form, as shares of that of each channel's rate of change."""

    terms: FittedTerms
    noise: np.ndarray  # of the film, in its units
    errors: np.ndarray
    expected: np.ndarray  # from that noise alone
    by_size: list[np.ndarray]  # for each channel, the error of the best 0, 1, 2, ... terms

    @property
    def unexplained(self) -> float:
        """The RMS share of the rate of change that neither terms nor noise account for, in the worst channel."""
        return float(np.sqrt(np.maximum(self.errors - POLICY.noise_excess * self.expected, 0).max()))

    @property
    def is_near(self) -> bool:
        return bool(self.unexplained < POLICY.near_pde and self.errors.min() < POLICY.least_explained)

    @property
    def leaves_only_noise(self) -> bool:
        return self.is_near and not self.unexplained


def _whitened(gram: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A root of the Gram matrix, and the share of noise along each of its columns."""
    sizes, axes = np.linalg.eigh(gram)
    seen = sizes > DEPENDENT * sizes[-1]
    inverse = axes[:, seen] / np.sqrt(sizes[seen])
    shares, turn = np.linalg.eigh(inverse.T @ noise @ inverse)
    return (inverse * sizes[seen]) @ turn, shares


def _without_noise(gram: np.ndarray, noise: np.ndarray) -> np.ndarray:
    root, shares = _whitened(gram, noise)
    return np.asarray(gram - POLICY.noise_removed * (root * shares.clip(0, 1)) @ root.T)


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of one channel's rate of change."""

    columns: Sequence[RateTerm]  # the target last
    matrix: np.ndarray
    noise: np.ndarray  # a sample of the noise in the matrix
    most: int
    weights: np.ndarray
    chosen: Subset = ()
    by_size: np.ndarray = field(default_factory=lambda: np.ones(1))
    stubborn: np.ndarray | float = 0.0  # what the closest subset leaves in each row

    def selected(self, weights: np.ndarray, noise_share: float) -> Self:
        """A term must take a share off the error, and not only be significant: any solver leaves traces in a film.

        Least squares would favour the terms that are least noisy, so most of the noise is taken off the Gram matrix.
        """
        rows, noise = self.matrix * weights, self.noise * weights
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        rows, noise = (np.divide(x, norms, out=np.zeros_like(x), where=norms > 0) for x in (rows, noise))
        gram = _without_noise(*(np.nan_to_num(x @ x.T) for x in (rows, noise)))
        floor, price = POLICY.term_floor**2 + noise_share, max(POLICY.term_price, POLICY.decisive**2 / len(weights))
        prices = price * np.array([column.price for column in self.columns[:-1]])
        subsets, best = best_subsets(gram, prices, floor, min(self.most, len(weights) // 4))
        misses = [rows[-1] - np.linalg.lstsq(rows[s].T, rows[-1])[0] @ rows[s] for s in map(list, subsets)]
        errors = np.sum(np.square(misses), axis=1)
        stubborn = misses[errors.argmin()] * norms[-1] / weights
        return replace(self, weights=weights, chosen=subsets[best], by_size=errors, stubborn=stubborn)

    @property
    def used(self) -> list[RateTerm]:
        return [self.columns[k] for k in (*self.chosen, -1)]

    @property
    def rows(self) -> np.ndarray:
        return self.matrix[[*self.chosen, -1]]

    def gram(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows * self.weights**2 @ rows.swapaxes(-1, -2))

    def solve(self, rows: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Errors in variables: less the Gram matrix of the `noise`, or as much of it as the rows can hold."""
        norms = np.sqrt(np.diag(gram := self.gram(rows))).clip(np.finfo(float).tiny ** 0.25)
        gram, spread = (each / np.outer(norms, norms) for each in (gram, noise))
        gram -= spread / _whitened(gram, spread)[1].max(initial=1)
        return np.asarray(np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1])[0] * norms[-1] / norms[:-1])

    def estimate(self, probes: np.ndarray) -> np.ndarray:
        return self.solve(self.rows, self.gram(probes - self.rows).mean(axis=0))

    def misses(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residual of each row, and what the further noise in each of `probes` adds to it."""
        combination = np.append(-self.estimate(probes), 1)
        return combination @ self.rows, combination @ (probes - self.rows)

    def share(self, misses: np.ndarray) -> float:
        energy = np.sum((self.rows[-1] * self.weights) ** 2)
        return float(np.mean(np.sum((misses * self.weights) ** 2, axis=-1)) / energy) if energy else 0.0


class TermSelector:
    """Generalised least squares. How noise spreads to the rows and the coefficients is seen by adding more of it."""

    def __init__(self, weak: WeakForm, library: Sequence[RateTerm], most: int, rng: np.random.Generator) -> None:
        self._weak, self._library, self._most, self._rng = weak, library, most, rng
        self._matrix = np.nan_to_num(weak.matrix(library), posinf=0, neginf=0)
        self._seed = rng.integers(2**63)
        self._noise = np.nan_to_num(weak.matrix(library, self._probe()) - self._matrix, posinf=0, neginf=0)

    def select(self, order: int) -> Selection:
        weak, still = self._weak, (0,) * (len(self._weak.patches[0].lines) - 1)
        lags = (max((tap.lag for tap in taps_in(column.terms())), default=1) for column in self._library)
        allowed = [k for k, lag in enumerate(lags) if lag <= order]
        targets = [RateTerm.of_derivative(channel, (order, *still)) for channel in range(len(weak.noise))]
        fits = []
        for target, row, noisier in zip(
            targets, weak.matrix(targets), weak.matrix(targets, self._probe()), strict=True
        ):
            columns, noise = [*(self._library[k] for k in allowed), target], [*self._noise[allowed], noisier - row]
            weights = self._first_weights(np.square(noise))
            fit = _Regression(columns, np.vstack([self._matrix[allowed], row]), np.array(noise), self._most, weights)
            fits.append(fit.selected(weights, fit.share(noisier - row)))
        for round_ in range(POLICY.reweightings + 1):
            probes = self._replicates(fits, POLICY.probes)
            if round_ == POLICY.reweightings:
                break
            before, fits = fits, list(map(self._reweighted, fits, probes))
            if all(old.chosen == new.chosen for old, new in zip(before, fits, strict=True)):
                break
        return self._selection(order, fits, probes)

    def _first_weights(self, squares: np.ndarray) -> np.ndarray:
        """While no term is known: by how clear a row is, and how noisy in the target and in the library as a whole."""
        powers, usual = self._weak.powers, np.median(squares, axis=1, keepdims=True)
        noise = np.divide(squares, usual, out=np.zeros_like(squares), where=usual > 0)
        parts = [self._weak.smoothed(part) for part in (np.quantile(noise[:-1], 0.75, axis=0), noise[-1])]
        variances = sum(part / (np.quantile(part, POLICY.quiet_rows) + ROUNDING) for part in parts) + 1
        return np.asarray((variances * (1 + np.median(powers) / powers)) ** -0.5)

    def _probe(self) -> np.random.Generator:
        """The same noise each time."""
        return np.random.default_rng(self._seed)

    def _replicates(self, fits: Sequence[_Regression], count: int) -> list[np.ndarray]:
        """For each channel, (replicate, column, row)."""
        columns = [column for fit in fits for column in fit.used]
        found = np.array([self._weak.matrix(columns, self._rng) for _ in range(count)])
        return np.split(np.nan_to_num(found), np.cumsum([len(fit.used) for fit in fits[:-1]], dtype=int), axis=1)

    def _reweighted(self, fit: _Regression, probes: np.ndarray) -> _Regression:
        """Rows count less for their noise, and for errors that no terms remove, such as those of too few frames."""
        noise, weak = fit.misses(probes)[1], self._weak
        variances, left = map(weak.smoothed, (np.mean(noise**2, axis=0), np.square(fit.stubborn)))
        variances = np.maximum(variances, left / POLICY.clear_power[0]) * (1 + POLICY.clear_power[1] / weak.powers)
        relative = np.nan_to_num(variances / np.median(variances), nan=1.0)
        fit = replace(fit, weights=(relative + POLICY.least_variance) ** -0.5)
        return fit.selected(fit.weights, fit.share(noise))

    def _selection(self, order: int, fits: Sequence[_Regression], probes: Sequence[np.ndarray]) -> Selection:
        pairs = list(zip(fits, probes, strict=True))
        errors, expected = np.array([list(map(fit.share, fit.misses(each))) for fit, each in pairs]).T
        parameters = np.hstack([fit.estimate(each) for fit, each in pairs])
        terms = FittedTerms(order, [fit.used[:-1] for fit in fits], parameters, np.full((len(parameters),) * 2, np.nan))
        selection = Selection(terms, self._weak.noise, errors, expected, [fit.by_size for fit in fits])
        if not selection.is_near:
            return selection
        replicates = self._replicates(fits, POLICY.replicates)
        fits, estimates, shifts = zip(*map(_significant, fits, replicates, np.fmax(errors / expected, 1)), strict=True)
        scatter = np.hstack(shifts)
        covariance = scatter.T @ scatter / (len(scatter) - 3)  # the variance of Student's t
        terms = FittedTerms(order, [fit.used[:-1] for fit in fits], np.hstack(estimates), covariance)
        return replace(selection, terms=terms)


def _significant(fit: _Regression, noisier: np.ndarray, excess: float) -> tuple[_Regression, np.ndarray, np.ndarray]:
    """The fit without the terms that only cancelled noise; its coefficients; and how each replicate shifts them.

    An error of `excess` times the noise's widens the shifts.
    """
    noise = fit.gram(noisier - fit.rows).mean(axis=0)
    solved = np.array([fit.solve(rows, 2 * noise) for rows in noisier])
    estimates = 2 * fit.estimate(noisier) - solved.mean(axis=0)  # twice the variance has twice the bias
    evidence = np.abs(estimates) / solved.std(axis=0)
    if evidence.min(initial=np.inf) < POLICY.decisive:
        weakest = int(evidence.argmin())
        fewer = replace(fit, chosen=fit.chosen[:weakest] + fit.chosen[weakest + 1 :])
        return _significant(fewer, np.delete(noisier, weakest, axis=1), excess)
    return fit, estimates, (solved - solved.mean(axis=0)) * np.sqrt(excess)
