"""A network on a table, with what it takes to apply it to another and to judge it there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import h5py
import numpy as np

from hpcgcnn.approximate.choice import Choice, Trial
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.errors import InputError
from hpcgcnn.io.results import model_group, network_from_tree, network_tree
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.model.network import Network, stack_outputs
from hpcgcnn.optimize.descent.candidates import Candidates, require_whole_networks
from hpcgcnn.optimize.ridge import ridge
from hpcgcnn.optimize.scaling import Scaling, unscaled


def _stacked(networks: list[Network]) -> Network:
    return networks[0] if len(networks) == 1 else stack_outputs(networks)


@dataclass(frozen=True)
class Columns:
    """Where a model's columns were in its table, and how that was read. Names are empty where it had none."""

    feature_names: list[str] = field(default_factory=list)
    target_names: list[str] = field(default_factory=list)
    feature_columns: list[int] = field(default_factory=list)
    target_columns: list[int] = field(default_factory=list)
    table_width: int = 0
    missing: list[float | str] = field(default_factory=list)
    decimal: Literal[".", ","] | None = None


@dataclass(frozen=True, eq=False)
class Baselines:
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


def _choice_tree(choice: Choice) -> Tree:
    picks = {"winners": np.array(choice.winners), "pooled": np.array(choice.pooled), "chosen_by": choice.chosen_by}
    trials = {name: np.array([vars(trial)[name] for trial in choice.trials]) for name in Trial.__annotations__}
    more = {"training_rmse": choice.candidates.training_rmse, "trials": trials if choice.trials else None}
    return vars(choice.candidates) | picks | more


def _choice_in(tree: Mapping[str, Any], inputs: int) -> Choice:
    candidates = Candidates(**{part.name: tree[part.name] for part in fields(Candidates) if part.name in tree})
    require_whole_networks(candidates.weights, inputs, "the candidates")
    columns = [tree["trials"][name].tolist() for name in Trial.__annotations__] if "trials" in tree else []
    trials = [Trial(*row) for row in zip(*columns, strict=True)]
    return Choice(candidates, inputs, tree["winners"].tolist(), tree["chosen_by"], tree["pooled"].tolist(), trials)


@dataclass(frozen=True, eq=False)
class TableModel:
    """One that `GCNNRegressor` saved has neither choices nor baselines."""

    network: Network
    choices: list[Choice]  # one for each column that is predicted
    baselines: Baselines | None
    columns: Columns
    flat: bool = True  # whether Python callers get a single column as a vector

    @classmethod
    def of(cls, choices: list[Choice], training: Examples, columns: Columns) -> Self:
        network = _stacked([choice.network for choice in choices])
        return cls(network, choices, Baselines.of(training), columns, len(choices) == 1)

    def chosen_on(self, test: Examples) -> Self:
        if not self.choices:
            raise InputError("data.test: this model has no candidates to choose among")
        choices = [choice.chosen_on(test.output(k)) for k, choice in enumerate(self.choices)]
        return replace(self, choices=choices, network=_stacked([choice.network for choice in choices]))

    @property
    def input_names(self) -> list[str]:
        return self.columns.feature_names or [f"x{k}" for k in range(self.network.n_inputs)]

    @property
    def output_names(self) -> list[str]:
        count = self.network.n_outputs
        return self.columns.target_names or (["y"] if count == 1 else [f"y{k}" for k in range(count)])

    def tree(self) -> dict[str, Any]:
        columns = {name: np.array(v) if isinstance(v, list) else v for name, v in vars(self.columns).items() if v}
        baselines = self.baselines and vars(self.baselines) | {"linear": network_tree(self.baselines.linear)}
        model = {"kind": "table", **network_tree(self.network), **columns, "flat": self.flat, "baselines": baselines}
        return {"model": model} | {candidates_group(k): _choice_tree(choice) for k, choice in enumerate(self.choices)}

    @classmethod
    def stored_in(cls, file: h5py.File) -> Self:
        model = read_tree(model_group(file, "table"))
        network, baselines = network_from_tree(model), model.get("baselines")
        groups = [name for name in map(candidates_group, range(network.n_outputs)) if name in file]
        return cls(
            network,
            [_choice_in(read_tree(file[name]), network.n_inputs) for name in groups],
            baselines and Baselines(**baselines | {"linear": network_from_tree(baselines["linear"])}),
            Columns(**{name: np.asarray(model[name]).tolist() for name in Columns.__annotations__ if name in model}),
            bool(model.get("flat", True)),
        )
