"""A law in the form that the lattice kernel reads: see src_cython/map_rule.pxd and network_rule.pxd."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.model.law import POWERS, Equation, Factor, Function, Law, Operator, Term, Unit, linear_part
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, Tap, ring

WEIGHTED_CUBE = 5  # as in src_cython/activation.pxd
# Costs in multiply-adds of one vector. They choose the kernel family, so they must not depend on the CPU.
LOAD_COST, TERM_COST, FUNCTION_COST = 1.6, 3.0, 18.0
DIFFUSIVE_SHARE = 0.4
CHEAP_FUNCTIONS = {*Activation, Function.IDENTITY} - {Activation.TANH}
ACTIVATION_OF_POWER = {exponent: activation for activation, exponent in POWERS.items()}


def in_3d(values: Sequence[int], fill: int) -> tuple[int, ...]:
    """Kernels see every lattice as (z, y, x)."""
    return (fill,) * (3 - len(values)) + tuple(values)


class Form(IntEnum):
    """How an instruction combines its inputs x."""

    SQUARES = 0  # sum of x^2
    POOLED = 1  # sum of x
    PRODUCT = 2  # product of x
    FOLDED = 3  # sum of x, each mirrored at -parameter and at parameter
    WEIGHTED = 4  # parameter + sum of weight x
    STORED = 5  # sum of weight x, where the inputs are slots and not cells


class Instruction(NamedTuple):
    """Adds coefficient x function(form of the inputs) x the slots `times`."""

    coefficient: float
    form: Form
    inputs: tuple[Any, ...]
    function: Function | Activation = Function.IDENTITY
    parameter: float = 0.0
    weights: tuple[float, ...] = ()
    times: tuple[int, ...] = ()

    @property
    def cost(self) -> float:
        loads = len(self.inputs) + len(self.times)
        return LOAD_COST * loads + TERM_COST + FUNCTION_COST * (self.function not in CHEAP_FUNCTIONS)


class Sum(NamedTuple):
    constant: float
    instructions: list[Instruction]


def _as_unit(term: Term) -> tuple[Function | Activation, Operator] | None:
    """The term as one function of one operator, if it is that."""
    first = term.factors[0]
    if isinstance(first, Unit):
        return (first.function, first.operator) if len(term.factors) == 1 and not first.nonlinear else None
    is_power = len(term.factors) in ACTIVATION_OF_POWER and term.factors.count(first) == len(term.factors)
    return (ACTIVATION_OF_POWER[len(term.factors)], first) if is_power else None


def _is_cell(factor: Factor) -> bool:
    return isinstance(factor, Operator) and factor.is_cell


class _Sums:
    """A law as the map rule's sums: first the slots, which hold factors that terms share, and then the channels."""

    def __init__(self, equations: Sequence[Equation], centre: Tap) -> None:
        self.sums: list[Sum] = []
        self._centre, self._slots = centre, dict[Factor, int]()
        self._uses = Counter(factor for terms in equations for term in terms for factor in set(term.factors))
        self.sums.extend([self._sum(terms) for terms in equations])

    def _sum(self, terms: Equation) -> Sum:
        linear = linear_part(terms)
        instructions = [Instruction(1.0, Form.WEIGHTED, linear.taps, weights=linear.weights)] * bool(linear.taps)
        alike: dict[tuple[Form, float, float], list[Tap]] = defaultdict(list)
        by_leading: dict[tuple[Factor, ...], list[Term]] = defaultdict(list)
        units = []
        for term in (term for term in terms if not term.is_linear):
            match _as_unit(term):
                case Activation.SQUARE, Operator(taps=(tap,), weights=(1.0,), shift=0.0):
                    alike[Form.SQUARES, term.coefficient, 0.0].append(tap)
                case Function.FOLD, Operator(taps=(tap,), weights=(weight,), shift=0.0) if weight > 0:
                    alike[Form.FOLDED, term.coefficient * weight, 1 / weight].append(tap)
                case function, operator if self._uses[term.factors[0]] == 1:
                    units.append(self._applied(term.coefficient, function, operator))
                case _:
                    by_leading[term.factors[:-1]].append(term)
        for (form, coefficient, parameter), taps in sorted(alike.items(), key=lambda item: len(item[1])):
            instructions.append(Instruction(coefficient, form, tuple(sorted(taps)), parameter=parameter))
        return Sum(linear.shift, [*instructions, *units, *map(self._factored, by_leading.values())])

    def _applied(self, coefficient: float, function: Function | Activation, operator: Operator) -> Instruction:
        taps, weights = operator.taps or (self._centre,), operator.weights or (0.0,)
        if set(weights) == {1.0} and not operator.shift:
            return Instruction(coefficient, Form.POOLED, taps, function)
        return Instruction(coefficient, Form.WEIGHTED, taps, function, operator.shift, weights)

    def _factored(self, terms: list[Term]) -> Instruction:
        """Terms that differ only in their last factor cost one multiply-add each."""
        first = terms[0]
        if len(terms) == 1 and all(map(_is_cell, first.factors)):
            cells = tuple(factor.taps[0] for factor in first.factors if isinstance(factor, Operator))
            return Instruction(first.coefficient, Form.PRODUCT, cells)
        last, weights = tuple(self._slot(t.factors[-1]) for t in terms), tuple(t.coefficient for t in terms)
        return Instruction(1.0, Form.STORED, last, weights=weights, times=tuple(map(self._slot, first.factors[:-1])))

    def _slot(self, factor: Factor) -> int:
        if factor not in self._slots:
            if isinstance(factor, Operator):
                instruction = self._applied(1.0, Function.IDENTITY, factor)
            elif factor.nonlinear:
                self.sums.append(self._sum((Term(1.0, (factor.operator,)), *factor.nonlinear)))
                instruction = Instruction(1.0, Form.STORED, (len(self.sums) - 1,), factor.function, weights=(1.0,))
            else:
                instruction = self._applied(1.0, factor.function, factor.operator)
            self._slots[factor] = len(self.sums)
            self.sums.append(Sum(0.0, [instruction]))
        return self._slots[factor]


def _dense(equations: Sequence[Equation], taps: Sequence[Tap]) -> Network | None:
    """The law as a network on all its taps, if each of its terms is linear or a network's unit."""
    units: dict[tuple[int, Operator], np.ndarray] = defaultdict(lambda: np.zeros(len(equations)))
    for channel, terms in enumerate(equations):
        for term in (term for term in terms if not term.is_linear):
            unit = _as_unit(term)
            if unit is None or unit[0] > max(Activation):
                return None
            units[unit][channel] += term.coefficient
    operators, column = [*map(linear_part, equations), *(unit[1] for unit in units)], {t: k for k, t in enumerate(taps)}
    weights, shifts = np.zeros((len(operators), len(taps))), np.array([operator.shift for operator in operators])
    for row, operator in zip(weights, operators, strict=True):
        row[[column[tap] for tap in operator.taps]] = operator.weights
    count, codes = len(equations), np.array([code for code, _ in units], np.uint8)
    output_weights = np.reshape(list(units.values()), (-1, count)).T
    return Network(shifts[:count], weights[:count], shifts[count:], weights[count:], output_weights, codes)


def _cost(rule: Network | list[Sum]) -> float:
    if isinstance(rule, list):
        return 1 + sum(instruction.cost for each in rule for instruction in each.instructions)
    is_direct = bool(rule.direct.any())
    rows = rule.n_units + rule.n_outputs * is_direct + len(set(rule.activations.tolist())) + is_direct
    functions = FUNCTION_COST * np.count_nonzero(rule.activations == Activation.TANH)
    return float(rows * (rule.n_inputs + rule.n_outputs + 1) + functions) or math.inf


def rule_of(equations: Sequence[Equation], stencil: Stencil) -> Network | list[Sum]:
    """The cheaper of the kernel's two rules. Register tiles pay only where most units read most cells."""
    sums, network = _Sums(equations, stencil.taps[0]).sums, _dense(equations, stencil.taps)
    return network if network and _cost(network) < _cost(sums) else sums


def is_diffusive(rule: Network | list[Sum], stencil: Stencil) -> bool:
    """Whether the rule has the shape that src_cython/diffusive_rule.pxd steps."""
    if isinstance(rule, Network) or len(rule) != 1 or len(rule[0].instructions) < 2:
        return False
    own = rule[0].instructions[0]
    shape = [(own.form, ring(stencil.dimensions, steps), Function.IDENTITY, own.parameter) for steps in (0, 1)]
    found = [(each.form, each.inputs, each.function, each.parameter) for each in rule[0].instructions]
    corners = (Form.POOLED, ring(2, 2), Activation.SQUARE, 0.0)
    return own.form in (Form.SQUARES, Form.FOLDED) and found in (shape, [*shape, corners])


@dataclass(frozen=True, eq=False)
class Program:
    is_network: bool
    is_diffusive: bool
    codes: np.ndarray
    numbers: np.ndarray
    taps: np.ndarray  # (input, 4): the plane, and the offset along z, y and x
    slots: int
    cost: float  # of a cell's step
    channels: int
    width: int  # channels of the field and the drive
    lags: int
    reach: tuple[int, ...]
    levels: tuple[float, float] | None
    floors: np.ndarray


def compiled(law: Law, precision: str) -> Program:
    return _compiled(law.equations, law.stencil, law.levels, law.floors, precision)


@functools.lru_cache(4)  # validation runs one law from many starts
def _compiled(
    equations: tuple[Equation, ...],
    stencil: Stencil,
    levels: tuple[float, float] | None,
    floors: tuple[float, ...],
    precision: str,
) -> Program:
    rule = rule_of(equations, stencil)
    diffusive, width = not (levels or floors) and is_diffusive(rule, stencil), stencil.channels + stencil.drive_channels
    if isinstance(rule, Network):
        slots, taps, (codes, numbers) = 0, list(stencil.taps), _network_codes(rule, precision)
    else:
        slots, (taps, codes, numbers) = len(rule) - stencil.channels, _map_codes(rule)
    planes = [((tap.lag - 1) * width + tap.channel, *in_3d(tap.offset, 0)) for tap in taps]
    with np.errstate(over="ignore"):  # a weight beyond float32 shows as a divergence
        return Program(
            isinstance(rule, Network),
            diffusive,
            np.array(codes, np.intc),
            np.array(numbers, precision),
            np.array(planes, np.intp).reshape(-1, 4),
            slots,
            _cost(rule) * (DIFFUSIVE_SHARE if diffusive else 1),
            stencil.channels,
            width,
            stencil.lags,
            in_3d(stencil.reach, 0),
            levels,
            np.array(floors, precision),
        )


def _map_codes(sums: list[Sum]) -> tuple[list[Tap], list[int], list[float]]:
    taps, codes, numbers = list[Tap](), list[int](), list[float]()
    for constant, instructions in sums:
        codes.append(len(instructions))
        numbers.append(constant)
        for coefficient, form, inputs, function, parameter, weights, times in instructions:
            codes.append(form + 8 * function + 128 * len(times) + 8192 * len(inputs))
            (codes if form == Form.STORED else taps).extend(inputs)
            codes += times
            numbers += [coefficient, parameter, *weights]
    return taps, codes, numbers


def _network_codes(network: Network, precision: str) -> tuple[list[int], list[float]]:
    codes, numbers = [], [network.bias]
    for activation, units in _tiles(network, kernels.load("lattice", precision).UNITS_IN_A_TILE):
        codes += [activation, units.n_units]
        numbers += [units.thresholds, units.weights.T.ravel(), units.output_weights.ravel()]
    return [len(codes) // 2, *codes], np.concatenate(numbers).tolist()


def _tiles(network: Network, most_units: int) -> Iterator[tuple[int, Network]]:
    """The units, in groups of one activation that fit in registers. The direct term is units with none."""
    direct = Network.of_units(Activation.SATURATING, 0.0, network.direct, np.eye(network.n_outputs))
    groups = [(int(Function.IDENTITY), direct)] if network.direct.any() else []
    groups += [(code, network.with_units(network.activations == code)) for code in np.unique(network.activations)]
    for activation, group in groups:
        if activation == Activation.CUBE and network.n_outputs == 1:  # which saves a multiplication
            root = np.cbrt(group.output_weights[0])
            activation = WEIGHTED_CUBE
            group = replace(group, thresholds=group.thresholds * root, weights=group.weights * root[:, None])
        for units in np.array_split(np.arange(group.n_units), math.ceil(group.n_units / most_units)):
            yield int(activation), group.with_units(units)
