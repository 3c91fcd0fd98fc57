"""What the schemes share: an equation as a system of first order, and its terms at each cell, in the vector kernel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.boxes import extent
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Equation, Factor, Law, Operator, Term, Unit, factors_in
from hpcgcnn.model.stencil import Stencil, T, Tap
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World
from hpcgcnn.simulation.block import Block
from hpcgcnn.simulation.compiler import compiled

Input = Tap | Unit  # a derivative, a coordinate, or a function of the whole lattice


def first_order(law: Law) -> tuple[Equation, ...]:
    """The rate of each field. The fields are the channels and then, for u_tt, their rates."""
    centre, channels = (0,) * law.stencil.dimensions, range(law.stencil.channels * (law.stencil.lags - 1))
    return (*((Term(1.0, (Operator.sum_of(Tap(2, channel, centre)),)),) for channel in channels), *law.equations)


def argument_of(unit: Unit) -> Equation:
    return Term(1.0, (unit.operator,)), *unit.nonlinear


def inputs_of(equations: Sequence[Equation]) -> list[Input]:
    """Those that the terms read themselves, and not through a function of the whole lattice."""
    found: list[Input] = []
    for factor in (factor for terms in equations for term in terms for factor in term.factors):
        if isinstance(factor, Operator):
            found += factor.taps
        else:
            found += inputs_of([argument_of(factor)]) if factor.function.is_local else [factor]
    return list(dict.fromkeys(found))


def nonlocal_units(equations: Sequence[Equation]) -> list[Unit]:
    """Each after those that it is a function of."""
    factors = factors_in(term for terms in equations for term in terms)
    return [factor for factor in factors if isinstance(factor, Unit) and not factor.function.is_local]


class Sweeps:
    """Maps of one width on this rank alone, which read `inputs`, their drive's planes, and write `outputs`."""

    def __init__(self, laws: Sequence[Law], shape: tuple[int, ...]) -> None:
        programs = [compiled(law, "float64") for law in laws]
        widest, lattice = max(programs, key=lambda program: program.channels), Decomposition.of(shape, World())
        block = Block(widest, Boundary.periodic(len(shape)), lattice, "float64", (0, 0, 0), 1)
        block.allocate()
        kernel, scratch = kernels.load("lattice", "float64"), np.zeros((1, 1, 1, 1))
        self._sweepers = [kernel.Sweeper(program, block, scratch, (0, 0, 0), False) for program in programs]
        self._arguments = np.array([[block.start, block.stop]], np.intp), block.sources(), block.targets(1), 1
        planes = block.drive_planes(), block.field_planes(2)
        self.inputs, self.outputs = (block.squeezed(block.cells(each)) for each in planes)

    def __call__(self, law: int) -> np.ndarray:
        self._sweepers[law].sweep(*self._arguments)
        return self.outputs


class LocalTerms:
    """Sums of terms at each cell of a block: a map of radius 0, whose drive's channels are the `inputs`.

    Fill `planes`, one for each input. A call then gives a view of some of the `sums`, until the next call.
    """

    def __init__(self, sums: Sequence[Sequence[Equation]], inputs: Sequence[Input], shape: tuple[int, ...]) -> None:
        width, cells = max(map(len, sums)) + len(inputs), math.prod(shape)
        self._taps = {each: Tap(1, width - len(inputs) + k, (0,)) for k, each in enumerate(inputs)}
        line, taps = Boundary.periodic(1), tuple(Tap(1, channel, (0,)) for channel in range(width))
        laws = [Law(Stencil(taps, len(s), width - len(s)), tuple(map(self._lowered, s)), line) for s in sums]
        self._sweeps = Sweeps(laws, (max(cells, 1),))
        self.planes = self._sweeps.inputs[:, :cells].reshape(len(inputs), *shape)
        self._totals = [self._sweeps.outputs[: len(each), :cells].reshape(len(each), *shape) for each in sums]

    def _lowered(self, terms: Equation) -> Equation:
        return tuple(Term(term.coefficient, tuple(map(self._factor, term.factors))) for term in terms)

    def _factor(self, factor: Factor) -> Factor:
        if isinstance(factor, Operator):
            return self._operator(factor)
        if factor.function.is_local:
            return Unit(factor.function, self._operator(factor.operator), self._lowered(factor.nonlinear))
        return Operator.sum_of(self._taps[factor])

    def _operator(self, operator: Operator) -> Operator:
        return Operator(tuple(self._taps[tap] for tap in operator.taps), operator.weights, operator.shift)

    def __call__(self, sums: int = -1) -> np.ndarray:
        self._sweeps(sums)
        return self._totals[sums]


class Scheme(ABC):
    """Takes sub-steps of fields, (field, *block), which are cut among the ranks as `cells` says.

    A lattice may have one more axis than the law, in front: it holds independent copies. Every rank calls each
    method together, and gets the same answers. Creating a scheme allocates nothing.
    """

    bytes: int
    order, extrapolates = 4, True  # of the latest sub-step; and whether its error may be subtracted

    def __init__(self, law: Law, cells: Decomposition, equations: Sequence[Equation], staged: Sequence[Unit]) -> None:
        """The kernel computes the argument of each `staged` unit, and last the `equations`."""
        assert law.rate is not None
        self.law, self.rate, self.cells, self.world = law, law.rate, cells, cells.world
        self.axes = range(-law.stencil.dimensions, 0)
        self._sums = [*([argument_of(unit)] for unit in staged), equations]
        found = inputs_of([terms for each in self._sums for terms in each])
        # Those that follow from the fields at once come first.
        self.direct = [each for each in found if each not in staged and self.field_of(each) is not None]
        self.staged, self.evaluations = staged, 0
        self.inputs = list(dict.fromkeys([*self.direct, *found]))
        self._given = {k: tap for k, tap in enumerate(self.inputs) if isinstance(tap, Tap) and k >= len(self.direct)}
        self._clocks = [k for k, tap in self._given.items() if tap.channel == T]

    def field_of(self, tap: Input) -> int | None:
        """The field that it is a derivative of; None for a coordinate or the drive. For a unit, the first of them."""
        if isinstance(tap, Unit):
            return self.field_of(tap.operator.taps[0]) if tap.operator.taps else None
        channels = self.law.stencil.channels
        return (tap.lag - 1) * channels + tap.channel if 0 <= tap.channel < channels else None

    def allocate(self) -> None:
        self.terms = LocalTerms(self._sums, self.inputs, extent(self.cells.box))
        for k, tap in self._given.items():
            if (axis := tap.channel) in self.axes:
                self.terms.planes[k] = self.along(axis, np.r_[self.cells.box[axis]] * self.rate.dx[axis])

    @staticmethod
    def along(axis: int, values: np.ndarray) -> np.ndarray:
        """Shaped to broadcast along an axis that is counted from the last."""
        return values.reshape(-1, *[1] * (-1 - axis))

    def set_drive(self, drive: np.ndarray) -> None:
        for k, tap in self._given.items():
            if tap.channel >= 0:
                self.terms.planes[k] = self.derivative(drive[tap.channel - self.law.stencil.channels], tap.offset)

    def totals(self, time: float) -> np.ndarray:
        """The equations' sums, once the direct inputs are in their planes."""
        self.evaluations += 1
        for k in self._clocks:
            self.terms.planes[k] = time
        for stage, unit in enumerate(self.staged):
            self.terms.planes[self.inputs.index(unit)] = self.over_lattice(unit, self.terms(stage))
        return self.terms()

    def longest(self, fields: np.ndarray, time: float) -> float:
        """The longest sub-step from here that is worth trying."""
        return math.inf

    @abstractmethod
    def derivative(self, plane: np.ndarray, offset: tuple[int, ...]) -> np.ndarray:
        """Of one of the drive's planes."""

    @abstractmethod
    def over_lattice(self, unit: Unit, argument: np.ndarray) -> np.ndarray:
        """The unit's value, from the one plane of its argument."""

    @abstractmethod
    def attempt(self, fields: np.ndarray, time: float, length: float) -> tuple[np.ndarray, np.ndarray]:
        """The fields after two sub-steps of half the length, and by how much they exceed those after a whole one."""
