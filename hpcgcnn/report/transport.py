"""A law's linear part as reaction, advection and diffusion: the group /transport, and its text.

A small wave exp(i k.x) on a uniform state grows by a factor G(k) in a step. Under du/dt = R u - V.grad u + div D grad u
it would grow by exp(dt (R - i V.k - k.D.k)), so R, V and D are the first terms of log G(k) / dt. Taking the logarithm,
and not (G - 1) / dt, keeps the time step out of them: a pure drift does not look like diffusion.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Evaluation, Law
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.report.coefficients import ExaminedCells
from hpcgcnn.report.text import as_text, symbol

NEAR_ZERO = 0.1  # share of its range by which a channel may miss zero, and the law still be linearised there
WAVENUMBER = 1e-3  # radians a cell: the step of the differences in k
LARGEST_CHANGE = 0.95  # of a long wave in one step, for a rate to describe it
SEPARATION = 0.1  # by which the further roots of a law with several lags must lie farther from 1
NEGLIGIBLE = 1e-7  # change in one step, on the scale of a cell: the rounding of those differences is below it
NO_RATES = "The linear part has no reaction, advection and diffusion rates: {}."


def _companion(stencil: Stencil, slopes: np.ndarray, wave: np.ndarray) -> np.ndarray:
    """The matrix that takes a wave's amplitudes, in each lag and channel, one step on."""
    channels = stencil.channels
    matrix = np.eye(stencil.lags * channels, k=-channels, dtype=complex)
    for (lag, channel, offset), column in zip(stencil.taps, slopes.T, strict=True):
        if channel < channels:
            matrix[:channels, (lag - 1) * channels + channel] += column * np.exp(1j * wave @ offset)
    return matrix


def _log_growth(companion: np.ndarray, channels: int, radius: float) -> np.ndarray:
    """log G, (channel, channel), of the roots within `radius` of 1. The others only come of having several lags."""
    from scipy.linalg import logm, schur

    triangle, vectors, _ = schur(companion, sort=lambda root: abs(root - 1) < radius)
    slow = vectors[:channels, :channels]
    return slow @ logm(triangle[:channels, :channels]) @ np.linalg.pinv(slow)


def transport_tree(law: Law, sample: ExaminedCells, dx: Sequence[float], dt: float) -> Tree:
    stencil, channels = law.stencil, law.stencil.channels
    margins = NEAR_ZERO * (sample.high - sample.low)
    state = np.where((sample.low <= margins) & (sample.high >= -margins), 0.0, sample.mean)
    read = [tap.channel for tap in stencil.taps]
    units = np.where(margins > 0, margins, 1.0)  # so that channels in very different units are rounded alike
    at = Evaluation(stencil.taps, state[read, None])
    slopes = np.array([at.slopes(terms)[:, 0] for terms in law.equations]) * units[read] / units[:channels, None]
    if not np.isfinite(slopes).all():
        return {"note": NO_RATES.format("its slope is not finite there")}

    distances = np.sort(np.abs(np.linalg.eigvals(_companion(stencil, slopes, np.zeros(len(dx)))) - 1))
    slowest, further = distances[channels - 1], np.append(distances, 2 * LARGEST_CHANGE)[channels]
    if slowest > LARGEST_CHANGE:
        return {"note": NO_RATES.format("one step changes a disturbance too much")}
    if further - slowest < SEPARATION:
        return {"note": NO_RATES.format("it is of second or higher order in time")}

    def log_growth(wave: np.ndarray) -> np.ndarray:
        return _log_growth(_companion(stencil, slopes, wave), channels, (slowest + further) / 2)

    def in_data_units(per_step: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
        ratios = units[:channels, None] / units[:channels]
        kept = np.where(np.abs(per_step) > NEGLIGIBLE, per_step, 0.0) * ratios
        return np.moveaxis(kept, (-2, -1), (0, 1)) * lengths / dt

    waves = WAVENUMBER * np.eye(len(dx))
    drift = np.array([-log_growth(k).imag for k in waves]) / WAVENUMBER
    spreading = np.array([(log_growth(p - q) - log_growth(p + q)).real for p, q in itertools.product(waves, waves)])
    spreading = spreading.reshape(len(dx), *drift.shape) / (4 * WAVENUMBER**2)
    return {
        "state": state,
        "reaction": in_data_units(log_growth(0 * waves[0]).real, 1.0),
        "advection": in_data_units(drift, np.array(dx)),
        "diffusion": in_data_units(spreading, np.outer(dx, dx)),
    }


def transport_text(tree: Tree, channel_names: Sequence[str], space: str) -> str:
    if "note" in tree:
        return f"# {tree['note']}"
    rows, channel_names = [], list(map(symbol, channel_names))
    for pair in np.ndindex(tree["reaction"].shape):
        rates = {"reaction": tree["reaction"][pair]}
        rates |= {f"advection_{axis}": value for axis, value in zip(space, tree["advection"][pair], strict=True)}
        rates |= {f"diffusion_{axis}": tree["diffusion"][pair][k, k] for k, axis in enumerate(space)}
        if pair[0] == pair[1] or any(rates.values()):
            rows.append({"rate_of": channel_names[pair[0]], "from": channel_names[pair[1]], **rates})
    state = ", ".join(f"{name} = {value:.6g}" for name, value in zip(channel_names, tree["state"], strict=True))
    lines = [
        f"The linear part, for small departures from {state}, in the units of dx and dt:",
        "du/dt = reaction*u - advection*du/dx + diffusion*d2u/dx2, where x grows with the cell's number",
        *as_text({"": rows}).splitlines()[1:],
    ]
    return "\n".join(f"# {line}" for line in lines)
