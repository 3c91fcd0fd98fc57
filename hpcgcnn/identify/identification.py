"""From a film to a model, by either method."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.excerpt import read_dataset
from hpcgcnn.errors import InputError
from hpcgcnn.identify import paper
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.films.account import account_of
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.labels import Units
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Equation, Law
from hpcgcnn.model.stencil import FIELD_NAMES
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import require_unset
from hpcgcnn.settings.sections import Deck
from hpcgcnn.validation.baselines import linear_baseline

MOST_INPUTS = 4096


def _form(deck: Deck, names: Sequence[str]) -> str:
    """Settings of a map ask for one, and a library with a derivative asks for a differential equation."""
    fit, words = deck.fit, {word for term in deck.fit.library or () for word in re.findall(r"\w+", term)}
    has_derivative = any(word.rpartition("_")[0] in (*names, *FIELD_NAMES) for word in words - set(names))
    if fit.form == "pde" or (fit.form == "auto" and has_derivative):
        require_unset(deck, ("fit.method", "fit.radius", "fit.lags", "fit.activation", "fit.samples"), "a PDE")
        return "pde"
    return "map" if fit.radius is not None or fit.lags or fit.activation or fit.samples or fit.library else fit.form


@dataclass(frozen=True, eq=False)
class FitInput:
    """What every rank needs of a film and of the deck's text."""

    dataset: Dataset
    axes: str
    channel_names: tuple[str, ...]
    dx: tuple[float, ...] | None
    dt: float | None
    units: Units
    account: dict[str, Any]
    library: list[Equation]
    form: str  # fit.form, or what the other settings make of "auto"

    @classmethod
    def of(cls, film: Film, deck: Deck) -> Self:
        """Reads the film, and refuses settings that do not suit it."""
        radius, lags = deck.fit.radius or 0, deck.fit.lags or 1
        dataset, first = read_dataset(film, deck.seed, lags), film.recordings[0]
        channels, drives = dataset.channels, dataset.drive_channels
        Boundary.periodic(dataset.dimensions).overridden(deck.lattice)
        inputs = (2 * radius + 1) ** sum(dataset.stencil(1).reach) * lags * (channels + drives)
        if inputs > MOST_INPUTS:
            raise InputError(
                f"fit.radius = {radius} and fit.lags = {lags} give {inputs} inputs; the limit is {MOST_INPUTS}"
            )
        if lags >= (longest := max(len(clip.values) for clip in dataset.clips)):
            raise InputError(f"fit.lags = {lags} needs at least {lags + 1} frames in a row, but the film has {longest}")
        own = film.channel_names or (FIELD_NAMES[:channels] if channels <= 3 else [f"u{c}" for c in range(channels)])
        names = (*own, *(["drive"] if drives == 1 else [f"drive{c}" for c in range(drives)]))
        library, form = [], _form(deck, names)
        if deck.fit.library:
            from hpcgcnn.model.parsing import parse_terms  # only this needs SymPy

            require_unset(deck, ("fit.method", "fit.radius", "fit.lags", "fit.activation"), "the terms of fit.library")
            space = space_of(first.film_axes)
            library = parse_terms("fit.library", deck.fit.library, names, channels, space, derivatives=form == "pde")
        account = account_of(film, (clip.values[:, :channels] for clip in dataset.clips))
        return cls(dataset, first.film_axes, names, film.dx, film.dt, first.units, account, library, form)

    @property
    def fingerprint(self) -> object:
        """What --resume must find unchanged. The film may have been moved, or described anew."""
        clips = [(clip.values, clip.cut, clip.recording, clip.start) for clip in self.dataset.clips]
        return clips, self.axes, self.channel_names, self.dx, self.dt


@dataclass(frozen=True, eq=False)
class Identification:
    model: LatticeModel
    validated: Law  # the same terms, fitted without the held-out frames: held-out errors are this law's
    dataset: Dataset  # as it was fitted
    summary: Summary  # short facts and sentences
    details: Tree  # arrays for the result file
    has_free_weights: bool = True  # whether the operators inside its nonlinear terms were fitted too
    noise: np.ndarray | None = None  # in the data's units, if the law misses nothing else
    noise_bound: np.ndarray | None = None  # otherwise, if the fit has found one


def identify(given: FitInput, deck: Deck, driver: Driver) -> Identification:
    def model_of(law: Law, dataset: Dataset) -> LatticeModel:
        linear = linear_baseline(dataset.split(deck.fit.holdout)[0], law, deck.seed)
        facts = given.axes, given.channel_names, *dataset.limits(), given.dx, given.dt, given.units
        return LatticeModel(law, linear, *facts)

    if deck.fit.method == "paper":
        law, summary, details = paper.fit_law(given.dataset.split(deck.fit.holdout)[0], deck, driver)
        return Identification(model_of(law, given.dataset), law, given.dataset, summary, details)

    # Only this method needs SciPy.
    from hpcgcnn.identify.flaws import Flaw, flaws_in, names_of, without
    from hpcgcnn.identify.pde import EquationRequest, FoundEquation
    from hpcgcnn.identify.policy import POLICY
    from hpcgcnn.identify.problem import FilmProblem
    from hpcgcnn.identify.search import LawSearch
    from hpcgcnn.identify.summary import candidate_table, equation_summary, equation_tree, nearest_equation, summary_of

    steps = given.dx or (1.0,) * given.dataset.dimensions, given.dt or 1.0
    request = None if given.form == "map" else EquationRequest(*steps, given.library, given.form == "pde")
    typed = () if request else given.library
    dataset, wild = given.dataset.without_wild_values()
    with np.errstate(all="ignore"):  # candidates are expected to overflow, and are ranked last when they do
        problem, flaws = FilmProblem(dataset, deck, typed), list[Flaw]()
        for _ in range(POLICY.flaw_rounds):
            [found] = driver.map(list[Flaw], [partial(flaws_in, problem)], "flaws")
            if not found:
                break
            dataset, flaws = without(dataset, found), flaws + found
            problem = FilmProblem(dataset, deck, typed)
        search = LawSearch(problem, driver, request)
        best, ranking, horizons = search.run(), search.ranking, problem.validator.horizons
        left_out: Summary = {"wild_values_left_out": wild} if wild else {}
        left_out |= {"flaws_left_out": names_of(flaws, dataset, space_of(given.axes))} if flaws else {}
        equation = best if isinstance(best, FoundEquation) else None
        details = {"candidates": candidate_table(ranking, horizons, equation), **equation_tree(search.equation)}
        if isinstance(best, FoundEquation):
            summary, law, level = equation_summary(problem, ranking, best) | left_out, best.law, best.selection.noise
            measured = level if best.has_only_noise else None
            return Identification(model_of(law, dataset), law, dataset, summary, details, False, measured, level)
        (final, starter), winner = best, search.best
        summary = summary_of(problem, ranking, final) | nearest_equation(search.equation, winner) | left_out
        model = model_of(problem.law(final, starter), dataset)
    is_measured = ranking.noise is not None and (winner is ranking.true_law or winner.assimilates)
    noise = ranking.noise * problem.scaling.spread[: problem.outputs] if is_measured else None
    return Identification(model, problem.law(winner), dataset, summary, details, bool(final.ansatz.units), noise)
