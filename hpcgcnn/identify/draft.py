"""A law while it is being fitted: polynomial terms and shared units, on standardised data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpcgcnn.identify.powers import as_powers
from hpcgcnn.identify.terms import Terms
from hpcgcnn.identify.units import SharedUnit
from hpcgcnn.model.network import Network


@dataclass(frozen=True)
class Draft:
    """The law `coefficients @ columns(inputs)`. A coefficient of zero is no parameter: it stays zero."""

    terms: Terms
    units: tuple[SharedUnit, ...]
    coefficients: np.ndarray  # (output, column): the terms, then each unit's columns

    @classmethod
    def blank(cls, terms: Terms, units: tuple[SharedUnit, ...], outputs: int) -> "Draft":
        return cls(terms, units, np.zeros((outputs, len(terms) + sum(len(unit.family.ties) for unit in units))))

    def columns(self, inputs: np.ndarray) -> np.ndarray:
        values = self.terms.values(inputs)
        return np.vstack([values, *(unit.values(inputs) for unit in self.units)]) if self.units else values

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.coefficients @ self.columns(inputs)

    @property
    def supports(self) -> list[np.ndarray]:
        """The columns that each output uses."""
        return [np.flatnonzero(row) for row in self.coefficients]

    @property
    def degree(self) -> int:
        return int(self.terms.degrees.max(initial=0))

    @property
    def is_linear(self) -> bool:
        return not self.units and self.degree <= 1

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return int(np.count_nonzero(self.coefficients)) + len(self.unit_weights)

    @property
    def unit_weights(self) -> np.ndarray:
        return np.concatenate([[], *(unit.weights for unit in self.units)])

    def with_coefficients(self, coefficients: np.ndarray) -> "Draft":
        """This law with new coefficients, less the terms and units that no output uses any more."""
        used = np.asarray(coefficients.any(axis=0))
        of_terms, *of_units = np.split(used, self._boundaries)
        units = (
            unit.keep_columns(np.flatnonzero(kept))
            for unit, kept in zip(self.units, of_units, strict=True)
            if kept.any()
        )
        return Draft(self.terms.keep(np.flatnonzero(of_terms)), tuple(units), coefficients[:, used])

    def with_unit_weights(self, weights: np.ndarray) -> "Draft":
        parts = np.split(weights, np.cumsum([len(unit.weights) for unit in self.units], dtype=int))
        return replace(
            self, units=tuple(replace(unit, weights=part) for unit, part in zip(self.units, parts, strict=False))
        )

    def moved(self, step: np.ndarray) -> "Draft":
        """This law with `step` added to its parameters: the non-zero coefficients, then the units' weights."""
        coefficients, count = self.coefficients.copy(), np.count_nonzero(self.coefficients)
        coefficients[coefficients != 0] += step[:count]
        return replace(self.with_unit_weights(self.unit_weights + step[count:]), coefficients=coefficients)

    def unit_sensitivities(self, inputs: np.ndarray) -> np.ndarray:
        """The derivative of the prediction by the units' weights: (output, weight, sample)."""
        parts = np.split(self.coefficients, self._boundaries, axis=1)[1:]
        empty = np.zeros((len(self.coefficients), 0, inputs.shape[1]))
        blocks = [unit.sensitivities(inputs, part) for unit, part in zip(self.units, parts, strict=True)]
        return np.concatenate([empty, *blocks], axis=1)

    def sensitivities(self, inputs: np.ndarray) -> np.ndarray:
        """The derivative of the prediction by every parameter: (output, sample, parameter)."""
        result = np.zeros((len(self.coefficients), inputs.shape[1], self.size))
        values, count = self.columns(inputs), 0
        for block, support in zip(result, self.supports, strict=True):
            block[:, count : count + len(support)] = values[support].T
            count += len(support)
        result[:, :, count:] = self.unit_sensitivities(inputs).transpose(0, 2, 1)
        return result

    @cached_property
    def network(self) -> Network:
        """The same function as a plain network."""
        return self._as_network(cubes_only=False)

    @cached_property
    def cubes(self) -> Network:
        """Likewise, with no squaring units."""
        return self._as_network(cubes_only=True)

    def _as_network(self, cubes_only: bool) -> Network:
        terms, forms = self.terms, self.terms.forms
        of_terms, *of_units = np.split(self.coefficients, self._boundaries, axis=1)
        linear, on_forms, powers, output_weights = as_powers(
            terms.factors, of_terms[:, terms.owners] * terms.signs, len(forms.costs), cubes_only
        )
        units = list(zip(self.units, of_units, strict=True))
        copies = [unit for unit in self.units for _ in unit.family.views]
        return Network(
            bias=linear @ forms.shifts,
            direct=linear @ forms.weights,
            thresholds=np.append(on_forms @ forms.shifts, [unit.weights[0] for unit in copies]),
            weights=np.vstack([on_forms @ forms.weights, *(unit.input_weights for unit in self.units)]),
            output_weights=np.hstack([output_weights, *(part @ unit.family.ties for unit, part in units)]),
            activations=np.array([*powers, *(unit.activation for unit in copies)], np.uint8),
        )

    @property
    def _boundaries(self) -> np.ndarray:
        """The first column of each unit."""
        return np.cumsum([len(self.terms), *(len(unit.family.ties) for unit in self.units)])[:-1]
