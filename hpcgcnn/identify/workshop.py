"""What the search needs of a film or of a table: samples to fit, and a verdict on each draft."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from hpcgcnn.identify.candidates import Candidate, LongRun, Origin, Structure, Vocabulary
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.forms import cell_forms, difference_forms
from hpcgcnn.identify.selection import Regression
from hpcgcnn.identify.terms import library
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream

LIBRARY_TERMS = 600
DEGREES = {None: 3, "cube": 3, "square": 2, "tanh": 1, "saturating": 1}  # that each fit.activation can express
Pairs = tuple[np.ndarray, np.ndarray]  # standardised inputs and targets, a column for each sample


class Workshop(ABC):
    """Every answer depends on the arguments and the seed alone, so any rank may be asked."""

    deck: Deck
    outputs: int
    scaling: Scaling  # of the channels that taps read

    @abstractmethod
    def taps(self, structure: Structure) -> np.ndarray: ...

    @abstractmethod
    def group(self, structure: Structure) -> np.ndarray: ...

    @abstractmethod
    def families(self, structure: Structure) -> list[Family]:
        """Where pursuit may put units, the simplest first."""

    @abstractmethod
    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        """At most `count` samples. Only a `final` fit may see the held-out ones."""

    @abstractmethod
    def held_out_errors(self, structure: Structure, network: Network) -> tuple[np.ndarray, float]:
        """The errors of a network between standardised values, and its score."""

    def long_run(self, candidate: Candidate) -> LongRun:
        return LongRun.BOUNDED

    def network(self, draft: Draft) -> Network:
        return draft.cubes if self.deck.fit.activation == "cube" else draft.network

    def assess(self, structure: Structure, origin: Origin, draft: Draft, jitter: float = 0.0) -> Candidate:
        network = self.network(draft)
        errors, score = self.held_out_errors(structure, network)
        score = score if network.n_units <= self.deck.fit.max_units else np.inf
        return Candidate(structure, origin, draft, jitter, network.n_units, errors, score)

    def checked(self, candidate: Candidate) -> Candidate:
        return replace(candidate, long_run=self.long_run(candidate))

    def library(
        self, structure: Structure, inputs: np.ndarray, degree: int = 3, units: tuple[SharedUnit, ...] = ()
    ) -> Draft:
        """A blank draft of the structure's terms, scaled to suit these samples, and of the units."""
        taps, group = self.taps(structure), self.group(structure)
        forms = difference_forms(taps) if structure.vocabulary == Vocabulary.DIFFERENCES else cell_forms(taps, group)
        if structure.vocabulary == Vocabulary.FROM_ZERO:
            forms = forms.about(self.scaling(np.zeros(1))[taps[:, 1]])
        degree = min(degree, DEGREES[self.deck.fit.activation])
        terms = library(forms.scaled(inputs, group), group, degree, min(LIBRARY_TERMS, 2 * len(inputs.T)))
        return Draft.blank(terms, units, self.outputs)

    def regression(
        self, structure: Structure, draft: Draft, count: int, final: bool = False, rounded: bool = True
    ) -> Regression:
        """On the draft's columns, with the samples that `pairs` gives."""
        return Regression(draft.columns, *self.pairs(structure, count, final, rounded), self.rng("slopes", structure))

    def rng(self, purpose: str, structure: Structure, *indices: int) -> np.random.Generator:
        reach, vocabulary = structure.reach, list(Vocabulary).index(structure.vocabulary)
        return stream(self.deck.seed, purpose, reach.radius, reach.lags, vocabulary, *indices)
