"""A film, made ready for the search: its boundary and symmetries found, its samples and judges chosen."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify.automata import rule_table
from hpcgcnn.identify.candidates import Candidate, LongRun, Structure
from hpcgcnn.identify.film import Film
from hpcgcnn.identify.geometry import find_boundary, find_symmetries
from hpcgcnn.identify.judge import Judge
from hpcgcnn.identify.samples import Draw
from hpcgcnn.identify.stability import LongRuns
from hpcgcnn.identify.stencils import LAGS, Reach, Symmetry, group_of
from hpcgcnn.identify.units import Family, lattice_families
from hpcgcnn.identify.windows import WINDOWS, Windows
from hpcgcnn.identify.workshop import Pairs, Workshop
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Stencil, Tap
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.streams import stream

DRAWN = 60_000  # cells, of which each fit takes as many as it needs
DRAWN_OF_AUTOMATA = 200_000  # whose rarest patterns matter as much as the rest
LEAST_SAMPLES = 20
HOLDOUT = 0.2  # judges the candidates where fit.holdout is 0
CHECK_SAMPLES, FITTED_WEIGHT = 1000, 0.01
CLEARLY_NEARER = 0.45  # of the gap between the levels of an automaton


class LatticeWorkshop(Workshop):
    def __init__(self, footage: Footage, deck: Deck, driver: Driver) -> None:
        fit, seed = deck.fit, deck.seed
        self.film = film = Film.of(footage, fit.holdout or HOLDOUT, fit.lags or 1)
        self.deck, self.outputs, self.scaling = deck, film.outputs, film.scaling
        history = min(float(np.median(part[:, 1])) for part in (film.training, film.held_out))
        self.lags = fit.lags or min(math.ceil(history), LAGS[-1], int(film.held_out[:, 1].max()))
        self.near = 2 if film.dimensions == 1 else 1  # the radius of the probe, and of what units read
        count = fit.samples or (DRAWN_OF_AUTOMATA if film.levels else DRAWN)
        self.training = Draw.of(film, film.training, count, stream(seed, "training cells"))
        # fit.samples bounds the cells of all fits together, so the final fit gets no new ones.
        self.everything = self.training if fit.samples else Draw.of(film, film.moments, count, stream(seed, "cells"))
        self._checks: dict[Reach, Pairs] = {}
        self._tables: dict[tuple[Reach, bool], Pairs | None] = {}

        self.boundary = Boundary.periodic(film.dimensions).overridden(deck.lattice)
        probe = self.taps(Structure(Reach(self.near, min(self.lags, 2))))
        if deck.lattice.boundary is None:
            work = partial(find_boundary, self.training, probe, self.boundary.fixed_value, stream(seed, "boundary"))
            [self.boundary] = driver.map(Boundary, [work], "boundary")
        self._require_samples()
        held_out = Draw.of(film, film.held_out, DRAWN // 4, stream(seed, "held-out cells"))
        search = partial(find_symmetries, self.training, held_out, probe, self.boundary, stream(seed, "symmetry"))
        self.symmetries: list[Symmetry] = driver.map(list[Symmetry], [search], "symmetries")[0]
        self.judge = Judge(film, self.boundary, self.lags, stream(seed, "judge"))
        self.long_runs = LongRuns(film, self.boundary, self.lags, fit.max_units, stream(seed, "long runs"))

    def _require_samples(self) -> None:
        fit = self.deck.fit
        least = Reach(fit.radius or 0, fit.lags or 1)
        found = self.training.pairs(self.taps(Structure(least)), self.boundary, LEAST_SAMPLES)[1].shape[1]
        if found < LEAST_SAMPLES:
            few = fit.samples and fit.samples < LEAST_SAMPLES
            cause = f"fit.samples is {fit.samples}" if few else f"the frames that are not held out give only {found}"
            raise InputError(
                f"a fit needs at least {LEAST_SAMPLES} samples whose neighbourhood "
                f"(radius {least.radius}, {least.lags} lags) is known, but {cause}"
            )

    def taps(self, structure: Structure) -> np.ndarray:
        return structure.reach.taps(self.film.channels, self.film.smallest_shape)

    def group(self, structure: Structure) -> np.ndarray:
        return group_of(self.symmetries if structure.symmetric else (), self.taps(structure))

    def families(self, structure: Structure) -> list[Family]:
        reach = structure.reach.radius if self.table(structure) else self.near
        return lattice_families(self.taps(structure), self.group(structure), reach)

    def table(self, structure: Structure, final: bool = False) -> Pairs | None:
        """The rule of an automaton, if this reach determines the next value."""
        key = structure.reach, final
        if self.film.levels and key not in self._tables:
            draw = self.everything if final else self.training
            self._tables[key] = rule_table(*draw.pairs(self.taps(structure), self.boundary, len(draw.places)))
        return self._tables.get(key)

    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        draw = self.everything if final else self.training
        return self.table(structure, final) or draw.pairs(self.taps(structure), self.boundary, count, rounded)

    def windows(self, structure: Structure, moments: np.ndarray, steps: int, cells: int) -> Windows | None:
        """Stretches of `steps` of the moments, if there are so many in a row."""
        lags = structure.reach.lags
        starts = self.film.starts(moments, lags, steps)
        if not len(starts):
            return None
        stretches = self.film.stretches(starts, lags, steps, cells, WINDOWS, self.rng("windows", structure))
        return Windows.of(self.film, stretches, self.taps(structure), self.boundary)

    def held_out_errors(self, structure: Structure, network: Network) -> tuple[np.ndarray, float]:
        errors = self.judge.errors(self._law(structure, network, self.scaling))
        # A field that has settled lets many a wrong law through, so the fitted frames have a small say too.
        if structure.reach not in self._checks:
            self._checks[structure.reach] = self.pairs(structure, CHECK_SAMPLES, rounded=False)
        inputs, targets = self._checks[structure.reach]
        misses = network(inputs.T) - targets.T
        if self.film.levels:
            gap = (self.film.levels[1] - self.film.levels[0]) / self.scaling.spread[: self.outputs]
            misses = np.where(np.abs(misses) < CLEARLY_NEARER * gap, 0, gap)
        errors = np.hypot(errors, FITTED_WEIGHT * np.sqrt(np.mean(misses**2)))
        return errors, self.judge.score(errors)

    def long_run(self, candidate: Candidate, part: int | None = None) -> LongRun:
        """A short trial; or one part of the full runs."""
        law = self._law(candidate.structure, self.network(candidate.draft), self.long_runs.scaling)
        return self.long_runs.trial(law) if part is None else self.long_runs.full(law, part)

    def law(self, candidate: Candidate) -> Law:
        network = self.network(candidate.draft)
        network = self.long_runs.held(network) if candidate.long_run == LongRun.HELD else network
        return self._law(candidate.structure, network, self.scaling)

    def _law(self, structure: Structure, network: Network, scaling: Scaling) -> Law:
        """The network in the units that `scaling` standardises, on the taps that it reads."""
        taps = self.taps(structure)
        itself = (taps[:, 0] == 1) & ~taps[:, 2:].any(axis=1)
        read = np.flatnonzero(network.direct.any(axis=0) | network.weights.any(axis=0) | itself)
        network = replace(network, direct=network.direct[:, read], weights=network.weights[:, read])
        inputs, outputs = scaling[taps[read, 1]], scaling[: self.outputs]
        named = tuple(Tap(lag, channel, tuple(offset)) for lag, channel, *offset in taps[read].tolist())
        stencil = Stencil(named, self.outputs, self.film.channels - self.outputs)
        return Law(stencil, unscaled(network, inputs, outputs), self.boundary, self.film.levels)
