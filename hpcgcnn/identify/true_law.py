"""Telling the law that made a film, seen through measurement noise, from one that only forecasts it well."""

from functools import partial

import numpy as np

from hpcgcnn.identify.candidates import EXACT, Candidate, Origin, Structure, ranked
from hpcgcnn.identify.correction import without_noise_bias
from hpcgcnn.identify.ladder import FINAL_SAMPLES, SAMPLES
from hpcgcnn.identify.lattice_workshop import LatticeWorkshop
from hpcgcnn.identify.noise import NOISE_CELLS, echoed_noise
from hpcgcnn.identify.standings import Standings
from hpcgcnn.running.driver import Driver

FAINT_NOISE = 0.025  # of the spread. Above it, a law that also filters the noise forecasts much better.
CLEAR_OF_NOISE = 2  # times the noise, by which the inputs must vary in every direction
TIE = 0.03  # in score, between laws that differ by less than the noise lets us see


def correct_for_noise(
    shop: LatticeWorkshop, driver: Driver, standings: Standings, best: Candidate, noise: np.ndarray
) -> None:
    """Add `best` and its close rivals, corrected. If the noise is faint, the shortest of them is the true law."""
    rivals = {best.structure: best}
    for candidate in standings.regressions:
        if candidate.structure.reach == best.structure.reach and candidate.score < best.score + TIE:
            rivals.setdefault(candidate.structure, candidate)
    work = [partial(corrected, shop, rival, noise) for rival in rivals.values()]
    laws = driver.map(Candidate, work, "noise correction")
    standings.noise = noise
    standings.candidates += laws
    tied = [law for law in ranked(laws) if law.merit < best.merit + TIE]
    if tied and _is_faint(shop, noise.max(), best.structure):
        standings.true_law = min(tied, key=lambda law: law.draft.size)


def _is_faint(shop: LatticeWorkshop, noise: float, structure: Structure) -> bool:
    """Whether the noise is small in every direction. A smooth field has directions that hold little else."""
    inputs, _ = shop.pairs(structure, SAMPLES)
    variances = np.linalg.eigvalsh(inputs @ inputs.T / len(inputs.T))
    return bool(noise < FAINT_NOISE and not (variances[variances > EXACT] < (CLEAR_OF_NOISE * noise) ** 2).any())


def noise_behind(shop: LatticeWorkshop, candidate: Candidate) -> np.ndarray:
    """The measurement noise, if that is all that the candidate gets wrong on the held-out frames; else empty."""
    structure = candidate.structure
    windows = shop.windows(structure, shop.film.held_out, structure.reach.lags + 1, NOISE_CELLS)
    noise = echoed_noise(candidate.draft.network, windows) if windows else None
    return np.zeros(0) if noise is None else noise


def corrected(shop: LatticeWorkshop, candidate: Candidate, noise: np.ndarray, final: bool = False) -> Candidate:
    structure = candidate.structure
    pairs = shop.pairs(structure, FINAL_SAMPLES if final else SAMPLES, final)
    draft = without_noise_bias(candidate.draft, *pairs, noise, shop.taps(structure))
    return shop.checked(shop.assess(structure, Origin.NOISE_CORRECTION, draft))
