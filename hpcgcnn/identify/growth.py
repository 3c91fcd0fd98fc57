"""Grow a law unit by unit: swarms propose, the best proposal joins, and all units are refitted together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.joint import STEP_ITERATIONS, JointFit, Projection, covariance
from hpcgcnn.identify.selection import DEPENDENT, ROUNDING
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.swarm import Swarms
from hpcgcnn.settings.sections import Fit

SWARM_SAMPLES = 512
MOST_WEIGHTS = 400  # that are refitted together
PATIENCE = 2  # units in a row that may fail to pay for their parameters
SPREADS = (0.5, 1.0, 2.5)  # of a proposal's sum: a swarm likes sharp units, but a refit starts better from soft ones


@dataclass(frozen=True)
class Grower:
    """Adds units of one activation, from some families, to fit `targets`."""

    inputs: np.ndarray
    targets: np.ndarray
    families: Sequence[Family]
    activation: Activation
    settings: Fit
    rng: np.random.Generator

    def grow(self, draft: Draft, count: int) -> Projection:
        """`draft` with up to `count` more units, as long as they lower the error significantly."""
        joint = JointFit(draft, self.inputs, self.targets)
        best = fit = joint.project(draft, 0.0)
        misses = 0
        for _ in range(count):
            if misses == PATIENCE or fit.variance < ROUNDING or self._is_full(fit.draft):
                break
            proposals = list(self._proposals(fit))
            unit = proposals[np.argmax([self._promise(unit, fit) for unit in proposals])]
            longer = replace(fit.draft, units=(*fit.draft.units, unit))
            fit = joint.refit(joint.project(longer, fit.decay), STEP_ITERATIONS)
            best, misses = (fit, 0) if fit.information < best.information else (best, misses + 1)
        return best

    def _is_full(self, draft: Draft) -> bool:
        copies = sum(len(unit.family.views) for unit in draft.units)
        too_long = copies >= self.settings.max_units or len(draft.unit_weights) > MOST_WEIGHTS
        return too_long or 2 * draft.size > self.targets.size

    def _proposals(self, fit: Projection) -> Iterator[SharedUnit]:
        """Each swarm chases one output's residual, through one copy of a unit, on its own draw of whitened samples."""
        shares = np.sum(fit.residual**2, axis=1)
        for family in self.families:
            variances, axes = np.linalg.eigh(covariance(family, self.inputs))
            whitening = axes.T / np.sqrt(variances)[:, None]
            for restart in range(self.settings.restarts):
                some = self.rng.permutation(len(self.inputs.T))[:SWARM_SAMPLES]
                residual = fit.residual[self.rng.choice(len(shares), p=shares / shares.sum()), some]
                view = family.views[self.rng.integers(len(family.views)) if restart else 0]
                read = whitening @ view @ self.inputs[:, some]
                swarm = Swarms(read.T, self.activation, replace(self.settings, restarts=1), centred=True)
                found = swarm.search(residual / np.sqrt(fit.variance), self.rng)
                weights = np.append(found[0], found[1:] @ whitening)
                yield SharedUnit(family, self.activation, weights)
                for spread in SPREADS:
                    yield SharedUnit(family, self.activation, weights * spread / np.linalg.norm(found))

    def _promise(self, unit: SharedUnit, fit: Projection) -> float:
        """The squared error that a unit removes beside the present columns, discounted for its parameters."""
        new = fit.outside(unit.values(self.inputs))
        ridge = (fit.decay + DEPENDENT * len(self.inputs.T)) * np.eye(len(new))
        pull = new @ fit.residual.T
        gain = np.sum(pull * np.linalg.solve(new @ new.T + ridge, pull))
        return float(gain / np.sqrt(len(unit.weights) + pull.size))
