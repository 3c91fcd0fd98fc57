"""A lattice law as text: runnable arithmetic, with everything else in comments."""

from dataclasses import replace

import numpy as np

from hpcgcnn.io.axes import space_of
from hpcgcnn.model.boundary import FIXED, Boundary
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.arithmetic import UNBREAKABLE, assignments, symbol
from hpcgcnn.report.monomials import POWERS
from hpcgcnn.simulation.model import LatticeModel

AGREEMENT = 1e-9  # of a channel's range: how far rounding the printed numbers may move a prediction
RESIDUE = 1e-15  # of a range
LEAST_DIGITS, EXACT_DIGITS = 9, 17
MOST_FACTOR = 1e30  # that is moved out of a power; a larger one keeps the power from overflowing


def indices(tap: Tap, space: str) -> list[str]:
    """Such as t-1, y and x+1. The newest frame that a law reads is t."""
    shifts = zip(f"t{space}", (1 - tap.lag, *tap.offset), strict=True)
    return [f"{axis}{shift:+}" if shift else axis for axis, shift in shifts]


def _tap_name(model: LatticeModel, tap: Tap) -> str:
    return f"{symbol(model.channel_names[tap.channel])}[{','.join(indices(tap, space_of(model.axes)))}]"


def input_names(model: LatticeModel) -> list[str]:
    return [_tap_name(model, tap) for tap in model.law.stencil.taps]


def output_names(model: LatticeModel) -> list[str]:
    stencil = model.law.stencil
    return [_tap_name(model, Tap(0, channel, (0,) * stencil.dimensions)) for channel in range(stencil.channels)]


def _input_ranges(model: LatticeModel) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the half-width of each tap's range. Both are zero for the drive, whose range is not kept."""
    stencil = model.law.stencil
    read = [tap.channel for tap in stencil.taps]
    low, high = (np.pad(limit, (0, stencil.drive_channels))[read] for limit in (model.low, model.high))
    return low / 2 + high / 2, high / 2 - low / 2


def _without_residue(model: LatticeModel) -> Network:
    """The network without the constants and direct weights that are only what rounding left of a zero."""
    network, (middles, halves) = model.law.network, _input_ranges(model)
    least = RESIDUE * (model.high - model.low)
    idle = (np.abs(network.direct) * (np.abs(middles) + halves) < least[:, None]) & (halves > 0)
    least_thresholds = RESIDUE * np.abs(network.weights) @ halves
    return replace(
        network,
        bias=np.where(np.abs(network.bias) < least, 0.0, network.bias),
        direct=np.where(idle, 0.0, network.direct),
        thresholds=np.where(np.abs(network.thresholds) < least_thresholds, 0.0, network.thresholds),
    )


def _with_plain_powers(network: Network) -> Network:
    """The same function, with the largest weight of each square or cube moved outside it: 4*u**2, not (2*u)**2."""
    leading = network.weights[np.arange(network.n_units), np.abs(network.weights).argmax(axis=1)]
    powers = _powers(network)
    factors = np.where((powers > 1) & (np.abs(leading) > 1 / MOST_FACTOR) & (np.abs(leading) < MOST_FACTOR), leading, 1)
    return replace(
        network,
        thresholds=network.thresholds / factors,
        weights=network.weights / factors[:, None],
        output_weights=network.output_weights * factors**powers,
    )


def _powers(network: Network) -> np.ndarray:
    return np.array([POWERS.get(code, 1) for code in network.activations.tolist()])


def _digits(model: LatticeModel) -> int:
    """Enough that the printed law agrees with the stored one, even where large terms cancel, as they do in kelvin."""
    network, (middles, halves) = model.law.network, _input_ranges(model)
    magnitudes = np.abs(middles) + halves
    ranges = np.where(model.high > model.low, model.high - model.low, np.abs(model.high))
    powers = _powers(network)
    with np.errstate(all="ignore"):
        largest = np.abs(network.thresholds + network.weights @ middles) + np.abs(network.weights) @ halves
        in_units = np.abs(network.thresholds) + np.abs(network.weights) @ magnitudes
        carried = np.abs(network.output_weights) @ ((powers + 1) * largest ** (powers - 1) * in_units)
        in_outputs = np.abs(network.bias) + np.abs(network.direct) @ magnitudes + carried
        needed = np.ceil(np.log10(5 * in_outputs / (AGREEMENT * ranges)))
    return int(np.fmax.reduce(needed, initial=LEAST_DIGITS).clip(max=EXACT_DIGITS))


def as_printed(model: LatticeModel) -> tuple[Network, int]:
    """The law's network in the form that is easiest to read, and the digits that its numbers need."""
    return _with_plain_powers(_without_residue(model)), _digits(model)


def boundary_in_words(boundary: Boundary, space: str) -> str:
    ends = [f"fixed at {boundary.fixed_value!r}" if kind == FIXED else kind for kind in boundary.kinds]
    return ", ".join(f"{axis} {end}" for axis, end in zip(space, ends, strict=True))


def equation(model: LatticeModel) -> str:
    """The law in the data's units: a statement for each unit, and then for each channel's next value."""
    law, form = model.law, ""
    if law.levels is not None:
        low, high = map(float, law.levels)
        form = f"where({{}} > {low / 2 + high / 2!r}, {high!r}, {low!r})".replace(" ", UNBREAKABLE)
    network, digits = as_printed(model)
    statements = assignments(network, input_names(model), output_names(model), digits, form)
    return f"{statements}\n# Boundary: {boundary_in_words(law.boundary, space_of(model.axes))}"
