"""A law while it is being fitted: coefficients on parts of a library, between standardised values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.identify.library import Products, Typed
from hpcgcnn.identify.units import SharedUnit
from hpcgcnn.model.law import Equation, Term
from hpcgcnn.model.stencil import Tap
from hpcgcnn.optimize.scaling import Scaling

Parts = tuple[Products | Typed | SharedUnit, ...]  # every kind of term, the units last
RESIDUE = 8 * np.finfo(float).eps  # of the parts of a constant: what rounding leaves where they cancel


@dataclass(frozen=True)
class Ansatz:
    """The law `coefficients @ columns(inputs)`. A coefficient of zero is no parameter: it stays zero."""

    parts: Parts
    coefficients: np.ndarray  # (output, column)

    @classmethod
    def blank(cls, parts: Parts, outputs: int) -> Self:
        return cls(parts, np.zeros((outputs, sum(map(len, parts)))))

    @property
    def units(self) -> tuple[SharedUnit, ...]:
        """The parts that have weights of their own to fit."""
        return tuple(part for part in self.parts if isinstance(part, SharedUnit))

    @property
    def fixed(self) -> Parts:
        return tuple(part for part in self.parts if not isinstance(part, SharedUnit))

    def with_units(self, units: Sequence[SharedUnit]) -> Self:
        return replace(self, parts=(*self.fixed, *units))

    def by_part(self) -> Iterator[tuple[Products | Typed | SharedUnit, np.ndarray]]:
        return zip(self.parts, self._split(self.coefficients), strict=True)

    def columns(self, inputs: np.ndarray) -> np.ndarray:
        values = [part.values(inputs) for part in self.parts]
        return values[0] if len(values) == 1 else np.vstack([inputs[:0], *values])

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.coefficients @ self.columns(inputs)

    def slopes(self, inputs: np.ndarray) -> np.ndarray:
        """The derivative of the prediction by the inputs: (output, input, sample)."""
        parts = (part.slopes(inputs, own) for part, own in self.by_part())
        return sum(parts, np.zeros((len(self.coefficients), *inputs.shape)))

    @property
    def supports(self) -> list[np.ndarray]:
        """The columns that each output uses."""
        return [np.flatnonzero(row) for row in self.coefficients]

    @property
    def degrees(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(part.degrees for part in self.parts)])

    @property
    def degree(self) -> int:
        return int(self.degrees.max(initial=0))

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return int(np.count_nonzero(self.coefficients)) + len(self.unit_weights)

    @property
    def unit_weights(self) -> np.ndarray:
        return np.concatenate([[], *(unit.weights for unit in self.units)])

    def with_coefficients(self, coefficients: np.ndarray) -> Self:
        """This law with new coefficients, less the columns that no output uses any more."""
        used = np.asarray(coefficients.any(axis=0))
        kept = zip(self.parts, map(np.flatnonzero, self._split(used)), strict=True)
        return type(self)(tuple(part.keep(columns) for part, columns in kept if len(columns)), coefficients[:, used])

    def with_unit_weights(self, weights: np.ndarray) -> Self:
        each = np.split(weights, np.cumsum([len(unit.weights) for unit in self.units], dtype=int))
        return self.with_units([unit.with_weights(own) for unit, own in zip(self.units, each, strict=False)])

    def moved(self, step: np.ndarray) -> Self:
        """This law with `step` added to its parameters: the non-zero coefficients, then the units' weights."""
        coefficients, count = self.coefficients.copy(), np.count_nonzero(self.coefficients)
        coefficients[coefficients != 0] += step[:count]
        return replace(self.with_unit_weights(self.unit_weights + step[count:]), coefficients=coefficients)

    def unit_sensitivities(self, inputs: np.ndarray) -> np.ndarray:
        """The derivative of the prediction by the units' weights: (output, weight, sample)."""
        own = self._split(self.coefficients)[len(self.fixed) :]
        blocks = [unit.sensitivities(inputs, coefficients) for unit, coefficients in zip(self.units, own, strict=True)]
        return np.concatenate([np.zeros((len(self.coefficients), 0, inputs.shape[1])), *blocks], axis=1)

    def sensitivities(self, inputs: np.ndarray) -> np.ndarray:
        """The derivative of the prediction by every parameter: (output, sample, parameter)."""
        result = np.zeros((len(self.coefficients), inputs.shape[1], self.size))
        values, count = self.columns(inputs), 0
        for block, support in zip(result, self.supports, strict=True):
            block[:, count : count + len(support)] = values[support].T
            count += len(support)
        result[:, :, count:] = self.unit_sensitivities(inputs).transpose(0, 2, 1)
        return result

    def equations(self, taps: Sequence[Tap], inputs: Scaling, outputs: Scaling) -> list[Equation]:
        """The same terms in the data's units. Each column is a tie group."""
        columns = [column for part in self.parts for column in part.columns(taps, inputs)]
        equations = []
        for row, centre, spread in zip(self.coefficients, outputs.centre, outputs.spread, strict=True):
            terms = [
                Term(coefficient * gain, factors, 1 + column)
                for column, coefficient in enumerate((spread * row).tolist())
                for gain, factors in (columns[column] if coefficient else ())
            ]
            constants = [centre, *(term.coefficient for term in terms if not term.factors)]
            is_zero = abs(sum(constants)) <= RESIDUE * (spread + math.fsum(map(abs, constants)))
            equations.append((*[Term(float(sum(constants)))] * (not is_zero), *(t for t in terms if t.factors)))
        return equations

    def _split(self, by_column: np.ndarray) -> list[np.ndarray]:
        return np.split(by_column, np.cumsum(list(map(len, self.parts)), dtype=int), axis=-1)[:-1]
