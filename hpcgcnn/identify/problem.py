"""What the search is given: samples to fit, a library for each structure, and a validation of each law."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.samples import Pairs, Samples
from hpcgcnn.data.windows import Windows, window_clips
from hpcgcnn.errors import InputError
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate, Origin, Score, Structure, Vocabulary
from hpcgcnn.identify.library import Forms, Products, Typed
from hpcgcnn.identify.neighbourhoods import Reach, Symmetry, ball, group_of
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.units import Family, SharedUnit, lattice_families
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Equation, Law, Term, taps_in
from hpcgcnn.model.stencil import Stencil, Tap
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.optimize.sparse import SparseRegression
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream
from hpcgcnn.validation.stability import Stability, StabilityTest
from hpcgcnn.validation.validator import ORIGINS, Validator, longest_run

DEGREES = {None: 3, "cube": 3, "square": 2, "tanh": 1, "saturating": 1}  # that each fit.activation allows
SCORE_DIGITS = 4  # so that rounding errors do not decide between two forms of one law


class Problem(ABC):
    """A film's or a table's. Every answer depends on the arguments and the seed alone, so any rank may be asked."""

    deck: Deck
    outputs: int
    scaling: Scaling  # of the channels that taps read

    @abstractmethod
    def stencil(self, structure: Structure) -> Stencil: ...

    @abstractmethod
    def group(self, structure: Structure) -> np.ndarray: ...

    @abstractmethod
    def families(self, structure: Structure) -> list[Family]:
        """Where pursuit may put units, the simplest first."""

    @abstractmethod
    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        """At most `count` standardised samples. Only a `final` fit may see the held-out ones."""

    @abstractmethod
    def validated(self, structure: Structure, origin: Origin, ansatz: Ansatz, regularisation: float = 0.0) -> Candidate:
        """A law with more than fit.max_units is not run, and its score is infinite."""

    def tried_for_long(self, candidate: Candidate) -> Candidate:
        return replace(candidate, stability=Stability.BOUNDED)

    def library(
        self, structure: Structure, inputs: np.ndarray, degree: int = 3, units: Sequence[SharedUnit] = ()
    ) -> Ansatz:
        """The structure's terms, scaled to suit these samples, and the units; with no coefficients yet."""
        taps, group = self.stencil(structure).array, self.group(structure)
        forms = Forms.differences(taps) if structure.vocabulary == Vocabulary.DIFFERENCES else Forms.cells(taps, group)
        if structure.vocabulary == Vocabulary.FROM_ZERO:
            forms = forms.about_zero(self.scaling(np.zeros(1))[taps[:, 1]])
        degree, size = min(degree, DEGREES[self.deck.fit.activation]), min(POLICY.library_terms, 2 * len(inputs.T))
        return Ansatz.blank((Products.of(forms.scaled(inputs, group), group, degree, size), *units), self.outputs)

    def regression(
        self, structure: Structure, ansatz: Ansatz, count: int, final: bool = False, rounded: bool = True
    ) -> SparseRegression:
        """On the ansatz's columns, with the samples that `pairs` gives."""
        pairs, rng = self.pairs(structure, count, final, rounded), self.rng("slopes", structure)
        return SparseRegression(ansatz.columns, *pairs, rng, POLICY.significance)

    def rng(self, purpose: str, structure: Structure, *indices: int) -> np.random.Generator:
        reach, vocabulary = structure.reach, list(Vocabulary).index(structure.vocabulary)
        return stream(self.deck.seed, purpose, reach.radius, reach.lags, vocabulary, *indices)


class FilmProblem(Problem):
    """Set `symmetries`, and call `close_with` a boundary, before any law is validated."""

    def __init__(self, dataset: Dataset, deck: Deck, typed: Sequence[Equation] = ()) -> None:
        fit = deck.fit
        self.dataset, self.deck, self.outputs, self.typed = dataset, deck, dataset.channels, tuple(typed)
        self.boundary, self.symmetries = (
            Boundary.periodic(dataset.dimensions).overridden(deck.lattice),
            list[Symmetry](),
        )
        self.levels = None if typed else dataset.levels()
        self.floors = () if typed or self.levels else dataset.floors()
        # The user's terms may lack a constant, and so cannot be measured from the mean.
        self.scaling = replace(dataset.scaling, centre=dataset.scaling.centre * (not typed))
        self.near = 2 if dataset.dimensions == 1 else 1  # the radius of the probe, and of what units read
        self._shape = tuple(np.min([clip.shape for clip in dataset.clips], axis=0).tolist())
        self._checks: dict[Stencil, Pairs] = {}
        self._tables: dict[tuple[Reach, bool], Pairs | None] = {}

        self.simplest = Structure(Reach(fit.radius or 0, fit.lags or 1))
        if typed:
            taps = {*self.stencil(self.simplest).taps, *taps_in(term for terms in typed for term in terms)}
            self._typed_stencil = stencil = Stencil(tuple(sorted(taps)), dataset.channels, dataset.drive_channels)
            self.simplest = Structure(Reach(max(stencil.reach), stencil.lags), Vocabulary.TYPED)
        lags = self.simplest.reach.lags
        if not len(dataset.origins(lags, 1)):
            raise InputError(f"no cell has known values in {lags + 1} frames in a row, so there is nothing to fit")
        parts = dataset.split(fit.holdout or POLICY.holdout)
        self.training, self.held_out = parts if all(len(part.origins(lags, 1)) for part in parts) else (dataset,) * 2
        history = min(np.median(part.steps[:, 1]) for part in (self.training, self.held_out))
        self.lags = lags if fit.lags or typed else min(math.ceil(history), POLICY.lags[-1])

        count = fit.samples or (POLICY.drawn_of_automata if self.levels else POLICY.drawn)
        self.training_cells = self.cells_of(self.training, count, "training cells")
        # fit.samples bounds the cells of all fits together, so the final fit gets no new ones.
        self.all_cells = self.training_cells if fit.samples else self.cells_of(dataset, count, "cells")

    def cells_of(self, dataset: Dataset, count: int, purpose: str) -> Samples:
        targets = Stencil(tuple(Tap(0, c, (0,) * dataset.dimensions) for c in range(self.outputs)), self.outputs)
        return Samples.draw(dataset, targets, self.boundary, count, stream(self.deck.seed, purpose))

    def close_with(self, boundary: Boundary) -> None:
        self.boundary, seed, least = boundary, self.deck.seed, POLICY.least_samples
        found = self.training_cells.pairs(self.stencil(self.simplest), boundary.known(), least)[1].shape[1]
        if found < least:
            samples, reach = self.deck.fit.samples, self.simplest.reach
            cause = f"the frames that are not held out give only {found}"
            raise InputError(
                f"a fit needs at least {least} samples whose neighbourhood (radius {reach.radius}, {reach.lags} lags) "
                f"is known, but {f'fit.samples is {samples}' if samples and samples < least else cause}"
            )
        horizons = np.unique(np.minimum(POLICY.horizons, longest_run(self.held_out, self.lags, POLICY.horizons[-1])))
        cells = int(np.clip(ORIGINS[0] * math.prod(self.dataset.clips[-1].shape), *POLICY.validated_cells))
        self.validator = Validator(
            self.held_out, boundary, self.lags, horizons.tolist(), (cells, stream(seed, "validation")), interior=True
        )
        if not self.validator.origins:
            raise InputError("no cell has a known drive throughout, so no law can be validated; fill data.drive's gaps")
        self.stability = StabilityTest(self.dataset, boundary, self.lags, stream(seed, "long runs"))
        means = [(Term(mean),) for mean in self.dataset.scaling.centre[: self.outputs].tolist()]
        self.climatology = self.validator.errors(Law.of(means, boundary)).relative

    def stencil(self, structure: Structure) -> Stencil:
        if structure.vocabulary == Vocabulary.TYPED:
            return self._typed_stencil
        return ball(structure.reach, self._shape, self.outputs, self.dataset.drive_channels)

    def group(self, structure: Structure) -> np.ndarray:
        return group_of(self.symmetries if structure.symmetric else (), self.stencil(structure).array)

    def families(self, structure: Structure) -> list[Family]:
        reach = structure.reach.radius if self.rule_table(structure) else self.near
        return lattice_families(self.stencil(structure).array, self.group(structure), reach)

    def library(
        self, structure: Structure, inputs: np.ndarray, degree: int = 3, units: Sequence[SharedUnit] = ()
    ) -> Ansatz:
        if structure.vocabulary != Vocabulary.TYPED:
            return super().library(structure, inputs, degree, units)
        stencil = self.stencil(structure)
        scales = self.scaling.spread[stencil.array[:, 1:2]]
        values = Typed(self.typed, stencil.taps, scales, np.ones(len(self.typed))).values(inputs)
        for term in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            raise InputError(f"fit.library: {(self.deck.fit.library or ())[term]!r} is not finite in some of the film")
        sizes = np.abs(values).max(axis=1)
        return Ansatz.blank((Typed(self.typed, stencil.taps, scales, np.where(sizes, sizes, 1)),), self.outputs)

    def standardised(self, values: np.ndarray, channels: np.ndarray, rounded: bool = True) -> np.ndarray:
        """`channels` has the channel of each value, and is broadcast against them."""
        values = self.scaling[channels](values)
        return np.rint(values / POLICY.quantum) * POLICY.quantum if rounded and not self.typed else values

    def pairs_of(
        self,
        cells: Samples,
        stencil: Stencil,
        count: int | None = None,
        rounded: bool = True,
        boundary: Boundary | None = None,
    ) -> Pairs:
        """Cells whose neighbourhood passes an end that does not wrap are not fitted: no boundary is surely right."""
        inputs, targets = cells.pairs(stencil, boundary or self.boundary.known(), count)
        channels = stencil.array[:, 1:2], np.arange(self.outputs)[:, None]
        return self.standardised(inputs, channels[0], rounded), self.standardised(targets, channels[1], rounded)

    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        cells = self.all_cells if final else self.training_cells
        return self.rule_table(structure, final) or self.pairs_of(cells, self.stencil(structure), count, rounded)

    def rule_table(self, structure: Structure, final: bool = False) -> Pairs | None:
        """Of an automaton, if this reach determines the next value: each pattern once, however rare it is."""
        key = structure.reach, final
        if self.levels and key not in self._tables:
            cells = self.all_cells if final else self.training_cells
            self._tables[key] = _rule_table(*self.pairs_of(cells, self.stencil(structure)))
        return self._tables.get(key)

    def windows(self, structure: Structure, dataset: Dataset, steps: int, cells: int) -> Windows | None:
        """Standardised, if the dataset has so many steps in a row."""
        if not (clips := window_clips(dataset, structure.reach.lags, steps, cells, self.rng("windows", structure))):
            return None
        windows = Windows.of(clips, self.stencil(structure), self.boundary)
        return replace(windows, truth=self.standardised(windows.truth, np.arange(windows.truth.shape[1])[:, None]))

    def law_of(self, stencil: Stencil, ansatz: Ansatz) -> Law:
        equations = ansatz.equations(stencil.taps, self.scaling[stencil.array[:, 1]], self.scaling[: self.outputs])
        return replace(Law.of(equations, self.boundary, stencil.drive_channels), levels=self.levels)

    def law(self, candidate: Candidate, starter: Candidate | None = None) -> Law:
        """As it would be returned. One that misses nothing needs no floor, and so holds for negative fields too.

        The search goes without floors, as its solvers do: they would make it shun the sharpest stencils.
        """
        law = self.law_of(self.stencil(candidate.structure), candidate.ansatz)
        is_true = candidate.score.errors[0] < POLICY.ample or candidate.origin == Origin.NOISE_CORRECTION
        law = replace(law, assimilates=candidate.assimilates, floors=() if is_true else self.floors)
        if starter and candidate.lags > 1:
            first = self.law_of(self.stencil(starter.structure), starter.ansatz)
            return replace(law, starter=replace(first, floors=law.floors))
        return law

    def validated(
        self,
        structure: Structure,
        origin: Origin,
        ansatz: Ansatz,
        regularisation: float = 0.0,
        assimilates: bool = False,
    ) -> Candidate:
        law = replace(self.law_of(self.stencil(structure), ansatz), assimilates=assimilates)
        score = self.unusable
        if law.n_units <= self.deck.fit.max_units:
            score = self.score(law, self._fitted_error(structure, ansatz))
        return Candidate(structure, origin, ansatz, regularisation, law.n_units, law.stencil.lags, score, assimilates)

    @property
    def unusable(self) -> Score:
        return Score(math.inf, np.full(len(self.climatology), np.inf), np.zeros((1, 2)))

    def score(self, law: Law, fitted_error: float) -> Score:
        """The mean logarithm of the errors, the later counting more."""
        found, weights = self.validator.errors(law), np.sqrt(self.validator.horizons)
        errors, weights = np.hypot(found.relative, POLICY.fitted_weight * fitted_error), weights / weights.sum()
        logs = np.log(np.maximum(errors, 2 * POLICY.exact))
        excess = np.maximum(logs - np.log(np.maximum(self.climatology, 2 * POLICY.exact)), 0)
        value = float((logs - (1 - POLICY.beyond_climatology) * excess) @ weights)
        if errors[0] < POLICY.exact:  # later errors come from chaos, or from edges and gaps that no law can see beyond
            value = math.log(POLICY.exact)
        elif math.isfinite(value):
            value = round(value, SCORE_DIGITS)
        influence = np.column_stack([found.shares[:, 0], found.shares @ weights]) / 2
        return Score(value if math.isfinite(value) else math.inf, errors, influence)

    def _fitted_error(self, structure: Structure, ansatz: Ansatz) -> float:
        if (stencil := self.stencil(structure)) not in self._checks:
            self._checks[stencil] = self.pairs(structure, POLICY.first_samples, rounded=False)
        inputs, targets = self._checks[stencil]
        misses = ansatz.predict(inputs) - targets
        if self.levels:
            gap = (self.levels[1] - self.levels[0]) / self.scaling.spread[: self.outputs, None]
            misses = np.where(np.abs(misses) < POLICY.clearly_nearer * gap, 0, gap)
        return float(np.sqrt(np.mean(misses**2)))

    def tried_for_long(self, candidate: Candidate) -> Candidate:
        return replace(candidate, stability=self.stability.trial(replace(self.law(candidate), floors=())))


def distinct_patterns(values: np.ndarray) -> np.ndarray:
    """The first sample with each pattern, of inputs that take two values."""
    packed = np.ascontiguousarray(np.packbits(values > values.min(axis=1, keepdims=True), axis=0).T)
    return np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1])


def _rule_table(inputs: np.ndarray, targets: np.ndarray) -> Pairs | None:
    """The distinct patterns and what follows each, if that is always the same."""
    if not inputs.size:
        return None
    first, most = distinct_patterns(np.vstack([inputs, targets])), len(inputs.T) // POLICY.least_repeats
    if len(first) > min(most, POLICY.samples) or len(distinct_patterns(inputs[:, first])) < len(first):
        return None
    repeated = np.tile(first, max(POLICY.first_samples // len(first), 1))  # since its entries are certain
    return inputs[:, repeated], targets[:, repeated]
