"""A law in the form that the lattice kernel reads: see src_cython/map_rule.pxd and network_rule.pxd."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.model.law import AnyLaw, CoupledMap, Form, Law, Term
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Tap, ring

IDENTITY, WEIGHTED_CUBE = len(Activation), len(Activation) + 1  # as in src_cython/activation.pxd
# Costs in multiply-adds of one vector. They choose the kernel family, so they must not depend on the CPU.
LOAD_COST, TERM_COST, TANH_COST = 1.6, 3.0, 18.0
DIFFUSIVE_SHARE = 0.4


def in_3d(values: Sequence[int], fill: int) -> tuple[int, ...]:
    """Kernels see every lattice as (z, y, x)."""
    return (fill,) * (3 - len(values)) + tuple(values)


@dataclass(frozen=True, eq=False)
class Program:
    is_network: bool
    is_diffusive: bool
    codes: np.ndarray
    numbers: np.ndarray
    taps: np.ndarray  # (input, 4): the plane, and the offset along z, y and x
    cost: float  # of a cell's step
    channels: int
    width: int  # channels of the field and the drive
    lags: int
    reach: tuple[int, ...]
    levels: tuple[float, float] | None


@dataclass(frozen=True)
class _Rule:
    is_network: bool
    codes: list[int]
    numbers: Sequence[float] | np.ndarray
    taps: Sequence[Tap]
    cost: float


def compiled(law: AnyLaw, precision: str) -> Program:
    stencil = law.stencil
    rule = _map_rule(law) if isinstance(law, CoupledMap) else _cheaper_rule(law, precision)
    is_diffusive = isinstance(law, CoupledMap) and _is_diffusive(law)
    width = stencil.channels + stencil.drive_channels
    taps = [((tap.lag - 1) * width + tap.channel, *in_3d(tap.offset, 0)) for tap in rule.taps]
    with np.errstate(over="ignore"):  # a weight beyond float32 shows as a divergence
        numbers = np.array(rule.numbers, precision)
    return Program(
        rule.is_network,
        is_diffusive,
        np.array(rule.codes, np.intc),
        numbers,
        np.array(taps, np.intp).reshape(-1, 4),
        rule.cost * (DIFFUSIVE_SHARE if is_diffusive else 1),
        stencil.channels,
        width,
        stencil.lags,
        in_3d(stencil.reach, 0),
        law.levels if isinstance(law, Law) else None,
    )


def _is_diffusive(law: CoupledMap) -> bool:
    """Whether the law has the shape that src_cython/diffusive_rule.pxd steps."""
    if len(law.terms) != 1 or len(law.terms[0]) < 2:
        return False
    own, dimensions = law.terms[0][0], law.stencil.dimensions
    shape = [(own.form, ring(dimensions, steps), None, own.parameter) for steps in (0, 1)]
    corners = [(Form.POOLED, ring(2, 2), Activation.SQUARE, 0.0)]
    terms = [(term.form, tuple(sorted(term.taps)), term.activation, term.parameter) for term in law.terms[0]]
    return own.form in (Form.SQUARES, Form.FOLDED) and terms in (shape, [*shape, *corners])


def _map_rule(law: CoupledMap) -> _Rule:
    taps: list[Tap] = []
    codes, numbers, cost = [], [], 1.0
    for constant, terms in zip(law.constants, law.terms, strict=True):
        codes.append(len(terms))
        numbers.append(constant)
        for term in terms:
            codes.append(
                term.form + 16 * (IDENTITY if term.activation is None else term.activation) + 256 * len(term.taps)
            )
            numbers += [term.coefficient, term.parameter, *term.weights]
            taps += term.taps
            cost += LOAD_COST * len(term.taps) + TERM_COST + TANH_COST * (term.activation is Activation.TANH)
    return _Rule(False, codes, numbers, taps, cost)


def _cheaper_rule(law: Law, precision: str) -> _Rule:
    """A network with few or sparse units runs faster as a coupled map."""
    network = law.network
    uses = np.count_nonzero(network.output_weights, axis=0)
    tanh_costs = TANH_COST * (network.activations == Activation.TANH)
    as_map = LOAD_COST * np.count_nonzero(network.direct) + TERM_COST * network.n_outputs
    as_map += uses @ (LOAD_COST * np.count_nonzero(network.weights, axis=1) + TERM_COST + tanh_costs)
    rows = network.n_units + network.n_outputs * bool(network.direct.any())
    kinds = len(set(network.activations.tolist())) + bool(network.direct.any())
    as_network = (rows + kinds) * (network.n_inputs + network.n_outputs + 1) + tanh_costs.sum()
    if as_map <= as_network or not rows:
        terms = tuple(tuple(_terms(law, output)) for output in range(network.n_outputs))
        return _map_rule(CoupledMap(tuple(network.bias), terms, law.boundary))
    codes, numbers = [], [network.bias]
    for activation, units in _tiles(network, kernels.load("lattice", precision).UNITS_IN_A_TILE):
        codes += [activation, units.n_units]
        numbers += [units.thresholds, units.weights.T.ravel(), units.output_weights.ravel()]
    return _Rule(True, [len(codes) // 2, *codes], np.concatenate(numbers), law.stencil.taps, float(as_network))


def _direct_as_units(network: Network) -> Network:
    return Network.of_units(Activation.SATURATING, 0.0, network.direct, np.eye(network.n_outputs))


def _tiles(network: Network, most_units: int) -> Iterator[tuple[int, Network]]:
    """The units, in groups of one activation that fit in registers. The direct term is units with none."""
    groups = [(IDENTITY, _direct_as_units(network))] if network.direct.any() else []
    groups += [(code, network.with_units(network.activations == code)) for code in np.unique(network.activations)]
    for activation, group in groups:
        if activation == Activation.CUBE and network.n_outputs == 1:  # which saves a multiplication
            root = np.cbrt(group.output_weights[0])
            activation = WEIGHTED_CUBE
            group = replace(group, thresholds=group.thresholds * root, weights=group.weights * root[:, None])
        for units in np.array_split(np.arange(group.n_units), math.ceil(group.n_units / most_units)):
            yield int(activation), group.with_units(units)


def _terms(law: Law, output: int) -> Iterator[Term]:
    network = law.network

    def term(coefficient: float, activation: Activation | None, threshold: float, weights: np.ndarray) -> Term:
        used = np.flatnonzero(weights).tolist() or [0]
        taps = tuple(law.stencil.taps[k] for k in used)
        return Term(coefficient, Form.WEIGHTED, taps, activation, threshold, tuple(weights[used].tolist()))

    if network.direct[output].any():
        yield term(1.0, None, 0.0, network.direct[output])
    for unit in np.flatnonzero(network.output_weights[output]):
        activation = Activation(network.activations[unit])
        yield term(network.output_weights[output, unit], activation, network.thresholds[unit], network.weights[unit])
