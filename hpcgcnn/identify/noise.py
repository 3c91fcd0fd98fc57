"""Measurement noise: how much a film holds, and the solver that takes its bias off a law."""

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.windows import Windows, window_clips
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate, Origin, Structure
from hpcgcnn.identify.neighbourhoods import Reach, ball
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.model.law import Evaluation, Law
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.optimize.sparse import ROUNDING
from hpcgcnn.streams import stream

LEAST_CELLS = 200  # for an echo to be heard
SURROUNDINGS = Reach(1, 3)  # the frames before, at and after a value


def _on_inputs(of_outputs: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The value of each tap's channel. The drive counts as free of noise."""
    return np.append(of_outputs, 0.0)[np.minimum(taps[:, 1], len(of_outputs))]


def _one_step(law: Law, windows: Windows, time: int, scaling: Scaling) -> tuple[np.ndarray, Evaluation, np.ndarray]:
    """The complete cells of a frame, the law there, and its standardised errors."""
    cells = windows.complete(time)
    at = Evaluation(law.stencil.taps, windows.inputs(windows.truth, time, cells))
    errors = windows.targets(time, cells) - [at.total(terms) for terms in law.equations]
    return cells, at, errors / scaling.spread[: len(errors), None]


def _echo(law: Law, windows: Windows, scaling: Scaling) -> np.ndarray | None:
    """Each channel's standardised noise, if it accounts for the law's one-step error.

    Noise in a frame spoils that frame's prediction, and comes back, times minus the law's slope, in the
    predictions made from it. A wrong law, or a random force on the field itself, leaves no such echo.
    """
    lags, outputs, taps = law.stencil.lags, law.stencil.channels, law.stencil.array
    cells, _, errors = _one_step(law, windows, lags, scaling)
    earlier = np.full(windows.truth.shape[1:], np.nan)
    earlier[:outputs, cells] = errors
    cells, at, later = _one_step(law, windows, 2 * lags, scaling)
    if len(cells) < LEAST_CELLS:
        return None
    heard = earlier[taps[:, 1:2], windows.neighbours[:, cells]]
    audible = (taps[:, :1] == lags) & np.isfinite(heard)  # the two errors share only the oldest frame's noise
    units = scaling.spread[taps[:, 1:2]] / scaling.spread[:outputs, None, None]
    slopes = units * [at.slopes(terms) for terms in law.equations]
    echoes = np.einsum("os,ots,ts->t", later, slopes, np.where(audible, heard, 0))
    gains = np.einsum("ots,ots,ts->t", slopes, slopes, audible)
    echoes, gains = (np.bincount(taps[:, 1], values)[:outputs] for values in (echoes, gains))
    variances = np.divide(-echoes, gains, out=np.zeros(outputs), where=gains > 0).clip(0)
    expected = len(cells) * variances.sum() + np.sum(slopes**2, axis=(0, 2)) @ _on_inputs(variances, taps)
    return np.sqrt(variances) if POLICY.explained[0] < expected / np.sum(later**2) < POLICY.explained[1] else None


def _unexplained(law: Law, windows: Windows, around: Windows, scaling: Scaling) -> np.ndarray:
    """What neither the law nor the values all round a cell tell of it. None of them shares its noise."""
    time, taps = law.stencil.lags, around.stencil.array
    cells, _, errors = _one_step(law, windows, time, scaling)
    values = scaling[taps[:, 1:2]](around.inputs(around.truth, time + 2, cells))
    known = np.isfinite(values).all(axis=0) & np.isfinite(errors).all(axis=0)
    count, bounds = np.count_nonzero(known), np.full(len(errors), np.nan)
    itself = np.flatnonzero((taps[:, 0] == 2) & ~taps[:, 2:].any(axis=1))
    for output in range(len(errors) if count > 2 * len(values) + 4 else 0):
        target, hints = values[itself[output], known], np.vstack([values[:, known], np.ones(count)])
        hints[itself[output]] -= errors[output, known]
        left = target - np.linalg.lstsq(hints @ hints.T, hints @ target)[0] @ hints
        bounds[output] = min(np.sqrt(left @ left / (count - len(hints))), np.sqrt(np.mean(errors[output] ** 2)))
    return bounds


def estimate_noise(law: Law, dataset: Dataset, seed: int) -> np.ndarray:
    """The standard deviation of each channel's noise, in the data's units; NaN if the film is too short to tell.

    Where the law's errors are not all noise, this is an upper bound, close for a smooth field.
    """
    lags, scaling = law.stencil.lags, dataset.scaling
    if not (clips := window_clips(dataset, lags, lags + 1, POLICY.noise_cells, stream(seed, "noise"))):
        return np.full(dataset.channels, np.nan)
    stencil = ball(SURROUNDINGS, clips[0].shape, dataset.channels, dataset.drive_channels)
    windows, around = (Windows.of(clips, each, law.boundary) for each in (law.stencil, stencil))
    with np.errstate(all="ignore"):
        bound, echoed = _unexplained(law, windows, around, scaling), _echo(law, windows, scaling)
    return (bound if echoed is None else np.fmin(bound, echoed)) * scaling.spread[: dataset.channels]


def noise_behind(problem: FilmProblem, candidate: Candidate) -> np.ndarray:
    """The standardised noise, if that is all that the candidate gets wrong on the held-out frames; else empty."""
    law, rng = problem.law(candidate), problem.rng("noise", candidate.structure)
    clips = window_clips(problem.held_out, candidate.lags, candidate.lags + 1, POLICY.noise_cells, rng)
    noise = _echo(law, Windows.of(clips, law.stencil, law.boundary), problem.scaling) if clips else None
    return np.zeros(0) if noise is None else noise


def is_faint(problem: FilmProblem, noise: np.ndarray, structure: Structure) -> bool:
    """Whether the field stands clear of the noise in every direction. A smooth one has some that hold little else."""
    inputs, _ = problem.pairs(structure, POLICY.samples)
    variances = np.linalg.eigvalsh(inputs @ inputs.T / len(inputs.T))
    return bool(noise.max() < POLICY.faint_noise and (variances[variances > POLICY.exact] > 4 * noise.max() ** 2).all())


def corrected(problem: FilmProblem, candidate: Candidate, noise: np.ndarray, final: bool = False) -> Candidate:
    structure = candidate.structure
    pairs = problem.pairs(structure, POLICY.final_samples if final else POLICY.samples, final)
    ansatz = without_noise_bias(candidate.ansatz, *pairs, noise, problem.stencil(structure).array)
    found = problem.validated(structure, Origin.NOISE_CORRECTION, ansatz, assimilates=candidate.lags == 1)
    return problem.tried_for_long(found)


def without_noise_bias(
    ansatz: Ansatz, inputs: np.ndarray, targets: np.ndarray, noise: np.ndarray, taps: np.ndarray
) -> Ansatz:
    """Errors in variables: noise in the inputs flattens a least-squares law, by an amount that can be taken off.

    This is Nakamura's corrected score. Samples in which the law magnifies the noise count less, and columns that were
    only there to offset the bias go.
    """
    spreads = _on_inputs(noise, taps)
    read = ansatz.slopes(inputs).any(axis=(0, 2))

    def weighted_columns(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances = noise[:, None] ** 2 + spreads**2 @ ansatz.slopes(at) ** 2 + ROUNDING
        values = np.nan_to_num(ansatz.columns(at))
        return values / variances[:, None], values

    def normal_equations(at: np.ndarray) -> np.ndarray:
        """For each output, the matrix with the right-hand side as its last column."""
        weighted, values = weighted_columns(at)
        return np.concatenate([weighted @ values.T, weighted @ targets[..., None]], axis=2)

    # Noise adds half its variance times the second derivative to the mean of any function of an input.
    plain = normal_equations(inputs)
    steps = np.diag(spreads)[(spreads > 0) & read, :, None]
    systems = plain - sum((normal_equations(inputs + s) + normal_equations(inputs - s)) / 2 - plain for s in steps)

    coefficients, (weighted, values) = np.zeros_like(ansatz.coefficients), weighted_columns(inputs)
    for output, support in enumerate(ansatz.supports):
        while len(support):
            inverse = np.linalg.pinv(systems[output][np.ix_(support, support)], hermitian=True)
            solved = inverse @ systems[output, support, -1]
            influence = inverse @ (weighted[output, support] * (targets[output] - solved @ values[support]))
            evidence = np.abs(solved) / np.linalg.norm(influence, axis=1)  # by the sandwich estimate of the variance
            if not evidence.min() < POLICY.decisive:
                coefficients[output, support] = solved
                break
            support = np.delete(support, evidence.argmin())
    return ansatz.with_coefficients(coefficients)
