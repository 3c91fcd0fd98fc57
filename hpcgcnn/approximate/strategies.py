"""The default's two ways to train one network of a given size, on scaled data. Validation picks between them.

A *grown* network adds gentle units to a smaller one, and gives outliers less weight: it suits smooth functions,
noise and idle inputs. A *sharp* one starts afresh with steep units and gradient descent: it suits fine detail and
many rows. Both end with a least-squares refit. Work is bounded by counts of operations, never by a clock.
"""

from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.approximate.examples import Examples
from hpcgcnn.measures import rmse
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.optimize.descent.trajectories import Trajectories, weight_count
from hpcgcnn.optimize.evidence import LEAST_DECAY, NO_DECAY, refine_by_evidence
from hpcgcnn.optimize.refinement import per_weight, unflatten
from hpcgcnn.optimize.ridge import ridge
from hpcgcnn.settings.sections import Fit

LINEAR, GROWN, SHARP = "linear", "grown", "sharp"

REFIT_OPERATIONS, REFIT_OPERATIONS_PER_ROW = 2e10, 5e5  # for one network, whichever is more
MOST_STEPS = {GROWN: 300, SHARP: 120}
FEWEST_STEPS = {GROWN: 12, SHARP: 4}
ENOUGH_ROWS, ROWS_PER_WEIGHT = 5000, 100
SINGLE_PRECISION_ABOVE = 0.05  # RMSE

DRAWS, FEWEST_EPOCHS, MOST_EPOCHS = 500_000, 30, 1000
STAGES = 10  # of descent, each at a lower rate
MOMENTUM = 0.5
RETRIES, RETREAT = 6, 0.1  # a stage that diverges is traced again at this share of its rate

QUIET_OUTPUT = 0.1  # a new unit's weight, as a share of what there is to explain
IDLE = 0.01  # a unit that moves the output by less than this share of the error is replaced
# New units need a chance: they inherit only part of the decays, and of the contrast between inputs.
RELAXATION, CONTRAST = 10.0, 10.0


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    network: Network
    decays: np.ndarray | None  # flat; None if it was not refitted
    curve: np.ndarray  # the training RMSE at the start, and after each epoch or round of the refit


def affordable_steps(strategy: str, rows: int, inputs: int, hidden: int, fit: Fit, effort: float = 1.0) -> int:
    """Of the refit: none, if too few could be afforded to be of use."""
    weights = weight_count(inputs, hidden)
    step = rows * weights * (weights + 100) / 2 + weights**3  # the 100 stands for the work outside J'J
    steps = int(effort * max(REFIT_OPERATIONS, REFIT_OPERATIONS_PER_ROW * rows) / step)
    return min(steps, MOST_STEPS[strategy], max(fit.epochs or steps, FEWEST_STEPS[strategy])) * (
        steps >= FEWEST_STEPS[strategy]
    )


def error_of(network: Network, examples: Examples) -> float:
    return rmse(network(examples.x) - examples.y)


def untrained(network: Network, training: Examples) -> TrainedNetwork:
    return TrainedNetwork(network, None, np.array([error_of(network, training)]))


def linear(training: Examples, groups: np.ndarray, fit: Fit) -> TrainedNetwork:
    """Ridge regression, whose own cross-validation counts the rows of a group as one, as far as they err alike."""

    def design_effect(residual: np.ndarray) -> float:
        return max(float((np.bincount(groups, residual) ** 2).sum() / (residual @ residual or 1)), 1)

    if fit.direct_links:
        return untrained(ridge(training.x, training.y[:, 0], design_effect), training)
    return untrained(Network.linear(training.y.mean(), np.zeros(training.x.shape[1])), training)


def refitted(
    trained: TrainedNetwork, strategy: str, training: Examples, fit: Fit, effort: float = 1.0
) -> TrainedNetwork:
    network = trained.network
    steps = affordable_steps(strategy, len(training), network.n_inputs, network.n_units, fit, effort)
    if not steps:
        return trained
    refit = refine_by_evidence(
        network,
        training.x,
        training.y,
        steps,
        trained.decays,
        robust=strategy == GROWN,
        free=per_weight(network, True, direct=fit.direct_links),
        precision=np.float32 if trained.curve[-1] > SINGLE_PRECISION_ABOVE else np.float64,
    )
    return TrainedNetwork(refit.network, refit.decays, np.r_[trained.curve, refit.curve])


def _enough_for(network: Network, shuffled: Examples) -> Examples:
    """More rows than these would hardly change a network so small."""
    return shuffled[: max(ENOUGH_ROWS, ROWS_PER_WEIGHT * weight_count(network.n_inputs, network.n_units))]


def _new_units(x: np.ndarray, count: int, steepness: np.ndarray, size: float, random: np.random.Generator) -> Network:
    """Each changes sign at some row of `x`, so that none is wasted where there is no data."""
    weights = random.normal(size=(count, x.shape[1])) * steepness
    thresholds = -(weights * x[random.integers(len(x), size=count)]).sum(1)
    return Network.of_units(Activation.TANH, thresholds, weights, random.normal(size=count) * size / np.sqrt(count))


def grown(
    smaller: TrainedNetwork, hidden: int, training: Examples, fit: Fit, random: np.random.Generator
) -> TrainedNetwork:
    network, error = smaller.network, float(smaller.curve[-1])
    earlier = None if smaller.decays is None else unflatten(np.maximum(smaller.decays, LEAST_DECAY), network)
    of_inputs = np.ones(network.n_inputs) if earlier is None else earlier.weights[0] / earlier.weights[0].min()
    of_inputs = np.minimum(of_inputs, max(CONTRAST, network.n_inputs**2 / CONTRAST))
    if network.n_units:
        network = network.with_units(
            network.unit_outputs(training.x).std(0) * abs(network.output_weights[0]) > IDLE * error
        )
    steepness = 1 / np.sqrt(of_inputs * (1 / of_inputs).sum())
    network += _new_units(training.x, hidden - network.n_units, steepness, QUIET_OUTPUT * error, random)
    start = untrained(network, training)
    if earlier is not None:
        most = max(error**2, LEAST_DECAY)
        decays = per_weight(
            network,
            NO_DECAY,
            direct=earlier.direct,
            output_weights=min(earlier.output_weights.min(), most),
            thresholds=min(earlier.thresholds.min(), most),
            weights=of_inputs * min(earlier.weights.min(), most),
        )
        start = replace(start, decays=decays / RELAXATION)
    return refitted(start, GROWN, _enough_for(network, training), fit)


def sharp(
    base: TrainedNetwork, hidden: int, training: Examples, held_out: Examples, fit: Fit, random: np.random.Generator
) -> TrainedNetwork:
    """`base` is the linear term. Where no refit can be afforded, `held_out` says at which stage descent stops."""
    inputs = base.network.n_inputs
    # As in Nguyen and Widrow's rule, units are steeper the more of them there are along each axis.
    steepness = np.full(inputs, (1.5 + 0.4 * hidden ** (1 / inputs)) / np.sqrt(inputs))
    stages = [untrained(base.network + _new_units(training.x, hidden, steepness, QUIET_OUTPUT, random), training)]
    rates = np.array(fit.learning_rate or (0.07 / np.sqrt(inputs + 1), 0.1 / (hidden + 4), 0.02 / (inputs + 1)))
    epochs = min(max(DRAWS // len(training), FEWEST_EPOCHS), MOST_EPOCHS, fit.epochs or MOST_EPOCHS)
    rule = replace(fit, momentum=MOMENTUM if fit.momentum is None else fit.momentum, target_rmse=0.0)
    for stage, length in enumerate(np.diff(epochs * np.arange(STAGES + 1) // STAGES).tolist()):
        for _ in range(RETRIES if length else 0):
            traced = Trajectories.of([stages[-1].network], int(random.integers(2**63)))
            slowed = replace(rule, learning_rate=(rates * (1 - (stage + 0.5) / STAGES) ** 1.5).tolist())
            (curve,) = traced.trace(training.x, training.y[:, 0], slowed, length, np.arange(1, length + 1))
            if curve[-1] < max(2 * stages[0].curve[0], 1):
                stages.append(TrainedNetwork(traced.network(0), None, np.r_[stages[-1].curve, curve]))
                break
            rates = rates * RETREAT
    if affordable_steps(SHARP, len(training), inputs, hidden, fit):
        return refitted(stages[-1], SHARP, _enough_for(stages[-1].network, training), fit)
    return min(stages, key=lambda stage: error_of(stage.network, held_out))
