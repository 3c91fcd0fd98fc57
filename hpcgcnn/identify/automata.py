"""A field of two values may follow a finite rule: then each pattern counts once, however rare it is."""

import numpy as np

from hpcgcnn.identify.candidates import Candidate, Origin, Structure
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.ladder import SAMPLES, Ladder
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.identify.workshop import Pairs, Workshop
from hpcgcnn.model.network import Activation

LEAST_REPEATS = 2  # of a pattern on average, without which the lack of contradictions shows nothing
TABLE_SAMPLES = 1500  # a short table is repeated to this length, since its entries are certain


def rule_table(inputs: np.ndarray, targets: np.ndarray) -> Pairs | None:
    """The distinct patterns and what follows each, if that is always the same."""
    if not inputs.size:
        return None
    first = _distinct(np.vstack([inputs, targets]))
    if len(first) > min(len(inputs.T) // LEAST_REPEATS, SAMPLES) or len(_distinct(inputs[:, first])) < len(first):
        return None
    repeated = np.tile(first, max(TABLE_SAMPLES // len(first), 1))
    return inputs[:, repeated], targets[:, repeated]


def tabulated_laws(shop: Workshop, structure: Structure) -> list[Candidate]:
    """The last resort: a unit that fires on one pattern only, for each pattern with an uncommon outcome."""
    inputs, targets = shop.pairs(structure, SAMPLES)
    ones = targets > targets.min(axis=1, keepdims=True)
    uncommon = inputs[:, (ones != (ones.mean(axis=1, keepdims=True) > 0.5)).any(axis=0)]
    patterns = uncommon[:, _distinct(uncommon)].T if uncommon.size else uncommon.T
    if not 0 < len(patterns) <= shop.deck.fit.max_units:
        return []
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    family, units = Family.single(np.eye(len(inputs))), []
    for pattern in patterns:  # the sum is 1 on the pattern, and falls by 2 for each cell that differs
        weights = np.where(high > low, np.where(pattern == high, 2, -2) / (high - low), 0)
        units.append(SharedUnit(family, Activation.SATURATING, np.append(1 - weights @ pattern, weights)))
    constant = shop.library(structure, inputs, degree=0).terms.keep(np.arange(1))
    library = Draft.blank(constant, tuple(units), shop.outputs)
    return Ladder(shop, structure, Origin.RULE_TABLE, library).climb()


def _distinct(values: np.ndarray) -> np.ndarray:
    """The first sample with each pattern."""
    packed = np.ascontiguousarray(np.packbits(values > values.min(axis=1, keepdims=True), axis=0).T)
    return np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1])
