"""A network on a table: the candidates whose mean it is, its baselines, and how it is stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import h5py
import numpy as np

from hpcgcnn.approximate.columns import TableColumns
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.io.results import model_group, network_from_tree, network_tree
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.measures import rmse
from hpcgcnn.model.network import Network, stack_outputs
from hpcgcnn.optimize.descent.candidates import Candidates, errors_of, require_whole_networks
from hpcgcnn.optimize.ridge import ridge
from hpcgcnn.optimize.scaling import Scaling, unscaled

SCORE_KEYS = "hidden", "recipe", "cross_validated_rmse", "disagreement"  # a ValidationScore in results and summaries


@dataclass(frozen=True)
class ValidationScore:
    """Of one size and training strategy, in the default's search."""

    hidden: int
    strategy: str
    cross_validated_rmse: float  # of single networks; or of pairs, for both strategies together
    disagreement: float  # their standard deviation, between the rows

    def row(self) -> dict[str, Any]:
        return dict(zip(SCORE_KEYS, vars(self).values(), strict=True))

    @property
    def expected_rmse(self) -> float:
        """Of their mean, which sheds part of the disagreement.

        The disagreement is also a floor: on a grid, a network can be right at every held-out point and wrong between.
        """
        shed = self.disagreement / math.sqrt(2)
        return max(
            math.sqrt(max(self.cross_validated_rmse - shed, 0)) * math.sqrt(self.cross_validated_rmse + shed), shed
        )


@dataclass(frozen=True, eq=False)
class NetworkEnsemble:
    """The candidates for one target, and which of them make the model."""

    candidates: Candidates
    inputs: int
    winners: list[int]  # the model is their mean
    chosen_by: str
    pooled: list[int]  # the winners where there is no test set: their mean competes with each one alone
    scores: list[ValidationScore]

    @classmethod
    def by_training_error(cls, candidates: Candidates, inputs: int) -> Self:
        best = [int(candidates.training_rmse.argmin())]
        return cls(candidates, inputs, best, "training error", best, [])

    @property
    def has_diverged(self) -> bool:
        return bool((self.candidates.labels == "diverged").all())

    def require_a_model(self) -> None:
        if self.has_diverged:
            raise DivergenceError(
                f"all {len(self.candidates)} trajectories diverged. The paper's method takes the data as it is: "
                'lower fit.learning_rate or fit.input_scales, or use fit.method = "auto", which scales it'
            )

    def mean_of(self, rows: list[int]) -> Network:
        first, *others = (self.candidates.network(row, self.inputs) for row in rows)
        return sum(others, first).then(np.full((1, 1), 1 / len(rows))) if others else first

    @property
    def network(self) -> Network:
        return self.mean_of(self.winners)

    def errors_on(self, examples: Examples) -> np.ndarray:
        return errors_of(self.candidates.weights, examples.x, examples.y[:, 0])

    def chosen_on(self, test: Examples) -> Self:
        """With the winner that has the least error on `test`. A tie goes to the mean, and then to the first."""
        errors = self.errors_on(test)
        pools = len(self.pooled) > 1 and rmse(self.mean_of(self.pooled)(test.x) - test.y) <= errors.min()
        return replace(self, winners=self.pooled if pools else [int(errors.argmin())], chosen_by="test error")


def _stacked(networks: list[Network]) -> Network:
    return networks[0] if len(networks) == 1 else stack_outputs(networks)


@dataclass(frozen=True, eq=False)
class TableBaselines:
    linear: Network
    mean: np.ndarray
    low: np.ndarray  # of each input in training
    high: np.ndarray

    @classmethod
    def of(cls, training: Examples) -> Self:
        x = np.asfortranarray(training.x)  # NumPy reduces long, narrow tables several times faster this way
        inputs, outputs = Scaling.to_unit_variance(x), Scaling.to_unit_range(training.y)
        linear = _stacked([ridge(inputs(x), y) for y in outputs(training.y).T])
        return cls(unscaled(linear, inputs, outputs), training.y.mean(0), x.min(0), x.max(0))


def candidates_group(output: int) -> str:
    return f"candidates_{output}" if output else "candidates"


def _ensemble_tree(ensemble: NetworkEnsemble) -> Tree:
    picks = {
        "winners": np.array(ensemble.winners),
        "pooled": np.array(ensemble.pooled),
        "chosen_by": ensemble.chosen_by,
    }
    scores = {key: np.array([score.row()[key] for score in ensemble.scores]) for key in SCORE_KEYS}
    more = {"training_rmse": ensemble.candidates.training_rmse, "trials": scores if ensemble.scores else None}
    return vars(ensemble.candidates) | picks | more


def _ensemble_in(tree: Mapping[str, Any], inputs: int) -> NetworkEnsemble:
    candidates = Candidates(**{part.name: tree[part.name] for part in fields(Candidates) if part.name in tree})
    require_whole_networks(candidates.weights, inputs, "the candidates")
    columns = [tree["trials"][name].tolist() for name in SCORE_KEYS] if "trials" in tree else []
    scores = [ValidationScore(*row) for row in zip(*columns, strict=True)]
    return NetworkEnsemble(
        candidates, inputs, tree["winners"].tolist(), tree["chosen_by"], tree["pooled"].tolist(), scores
    )


@dataclass(frozen=True, eq=False)
class TableModel:
    """One that `GCNNRegressor` saved has neither ensembles nor baselines."""

    network: Network
    ensembles: list[NetworkEnsemble]  # one for each column that is predicted
    baselines: TableBaselines | None
    columns: TableColumns
    flat: bool = True  # whether Python callers get a single column as a vector

    @classmethod
    def of(cls, ensembles: list[NetworkEnsemble], training: Examples, columns: TableColumns) -> Self:
        network = _stacked([ensemble.network for ensemble in ensembles])
        return cls(network, ensembles, TableBaselines.of(training), columns, len(ensembles) == 1)

    def chosen_on(self, test: Examples) -> Self:
        if not self.ensembles:
            raise InputError("data.test: this model has no candidates to choose among")
        ensembles = [ensemble.chosen_on(test.output(k)) for k, ensemble in enumerate(self.ensembles)]
        return replace(self, ensembles=ensembles, network=_stacked([ensemble.network for ensemble in ensembles]))

    @property
    def feature_names(self) -> list[str]:
        return list(map(self.columns.feature_name, range(self.columns.feature_count(self.network.n_inputs))))

    @property
    def input_names(self) -> list[str]:
        return [each for k, name in enumerate(self.feature_names) for each in self.columns.indicator_names(k) or [name]]

    @property
    def output_names(self) -> list[str]:
        count = self.network.n_outputs
        return self.columns.target_names or (["y"] if count == 1 else [f"y{k}" for k in range(count)])

    def tree(self) -> dict[str, Any]:
        columns = self.columns.tree()
        baselines = self.baselines and vars(self.baselines) | {"linear": network_tree(self.baselines.linear)}
        model = {"kind": "table", **network_tree(self.network), **columns, "flat": self.flat, "baselines": baselines}
        return {"model": model} | {candidates_group(k): _ensemble_tree(each) for k, each in enumerate(self.ensembles)}

    @classmethod
    def stored_in(cls, file: h5py.File) -> Self:
        model = read_tree(model_group(file, "table"))
        network, baselines = network_from_tree(model), model.get("baselines")
        groups = [name for name in map(candidates_group, range(network.n_outputs)) if name in file]
        return cls(
            network,
            [_ensemble_in(read_tree(file[name]), network.n_inputs) for name in groups],
            baselines and TableBaselines(**baselines | {"linear": network_from_tree(baselines["linear"])}),
            TableColumns.from_tree(model),
            bool(model.get("flat", True)),
        )
