"""How well a table's model and its candidates do, on the training, test and overall points."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hpcgcnn.approximate.columns import TableColumns
from hpcgcnn.approximate.examples import Examples, point_numbers, regions
from hpcgcnn.approximate.model import NetworkEnsemble, TableModel
from hpcgcnn.io.quantities import Quantity, columns_tree
from hpcgcnn.io.results import Summary
from hpcgcnn.measures import rmse
from hpcgcnn.report.text import rows_of, symbol

TRAINING, TEST, OVERALL = "training", "test", "overall"
LISTED = 64  # trajectories in a summary; the file has them all
STABLE = 10.0  # a start's repeats end within this factor of each other
WRITTEN_WEIGHTS = 600
Sets = Mapping[str, Examples]


def _parts(model: TableModel, name: str, examples: Examples) -> dict[str, np.ndarray]:
    """The regions that hold some of these points."""
    if name == TRAINING or model.baselines is None:
        return {}
    masks = regions(examples.x, model.baselines.low, model.baselines.high)
    return {region: rows for region, rows in masks.items() if rows.any()}


def errors_on(model: TableModel, name: str, examples: Examples, output: int) -> dict[str, float]:
    """The model's RMSE, in all and in each region, and the baselines'."""
    truth = examples.y[:, output]
    misses = model.network(examples.x)[:, output] - truth
    errors = {"points": len(examples), "rmse": rmse(misses)}
    errors |= {f"{region}_rmse": rmse(misses[rows]) for region, rows in _parts(model, name, examples).items()}
    if model.baselines:
        errors["linear_rmse"] = rmse(model.baselines.linear(examples.x)[:, output] - truth)
        errors["mean_rmse"] = rmse(model.baselines.mean[output] - truth)
    return errors


def candidate_errors(model: TableModel, sets: Sets, output: int) -> dict[str, np.ndarray]:
    """Each candidate's RMSE on the sets that it was not trained on, and in the regions of the test set."""
    held_out = {name: examples for name, examples in sets.items() if name != TRAINING}
    if TEST in sets:
        held_out |= {region: sets[TEST][rows] for region, rows in _parts(model, TEST, sets[TEST]).items()}
    ensemble = model.ensembles[output]
    return {f"{name}_rmse": ensemble.errors_on(examples.output(output)) for name, examples in held_out.items()}


def input_quantities(columns: TableColumns, quantities: Iterable[Quantity]) -> list[Quantity]:
    """With its indicators in place of each feature of categories. The targets' quantities may follow the features'."""
    return [
        each
        for feature, quantity in enumerate(quantities)
        for each in [Quantity(name, name) for name in columns.indicator_names(feature)] or [quantity]
    ]


def model_groups(model: TableModel, quantities: Sequence[Quantity] = ()) -> dict[str, Any]:
    """/model, /candidates and /columns. `quantities` are the inputs and then the targets, if they are known."""
    quantities = quantities or input_quantities(
        model.columns, map(Quantity.of, model.feature_names + model.output_names)
    )
    return model.tree() | {"columns": columns_tree(quantities, slice(model.network.n_inputs, None))}


def _rows(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> list[dict[str, Any]]:
    return rows_of({name: column[rows] for name, column in columns.items()})


def _listing(ensemble: NetworkEnsemble, errors: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    kept = ensemble.candidates
    columns = {"trajectory": np.arange(len(kept)), "hidden": kept.hidden}
    columns |= {"start": kept.start} if kept.start.max() + 1 < len(kept) else {}
    columns |= {"input_scale": kept.input_scale} if (kept.input_scale != 1).any() else {}
    columns |= {"label": kept.labels, "epochs": kept.epochs, "training_rmse": kept.training_rmse, **errors}
    ranking = errors.get("test_rmse", kept.training_rmse)
    return _rows(columns, np.sort(ranking.argsort(kind="stable")[:LISTED]))


def _stability(ensemble: NetworkEnsemble) -> Summary:
    """Whether the pattern order changes where a start leads (the thesis's Table 3)."""
    kept = ensemble.candidates
    starts, of_row = np.unique(kept.start + 1j * kept.input_scale, return_inverse=True)
    if len(starts) == len(kept):
        return {}
    lowest, highest = np.full(len(starts), np.inf), np.zeros(len(starts))
    np.minimum.at(lowest, of_row, kept.training_rmse)
    np.maximum.at(highest, of_row, kept.training_rmse)
    stable = np.isfinite(highest) & (highest <= STABLE * lowest)
    columns = {"start": starts.real.astype(int), "lowest_rmse": lowest, "highest_rmse": highest, "stable": stable}
    return {
        "stable_starts": f"{stable.sum()} of {len(starts)}",
        "stability": _rows(columns, np.arange(len(starts))[:LISTED]),
    }


def _of_output(model: TableModel, sets: Sets, output: int) -> Summary:
    ensemble = model.ensembles[output]
    errors = {name: errors_on(model, name, examples, output) for name, examples in sets.items()}
    sizes = set(ensemble.candidates.hidden[ensemble.winners].tolist())
    validated = [score.cross_validated_rmse for score in ensemble.scores if score.hidden in sizes]
    summary: Summary = {"hidden": max(sizes), "chosen_by": ensemble.chosen_by}
    summary |= (
        {"winner": ensemble.winners[0]} if len(ensemble.winners) == 1 else {"mean_of_trajectories": ensemble.winners}
    )
    summary |= {f"{name}_rmse": figures["rmse"] for name, figures in errors.items()}
    summary |= {"cross_validated_rmse": min(validated)} if validated else {}
    return summary | {
        "errors": [{"set": name, **figures} for name, figures in reversed(errors.items())],
        **({"sizes_tried": [each.row() for each in ensemble.scores]} if ensemble.scores else {}),
        "labels": dict(sorted(Counter(ensemble.candidates.labels.tolist()).items())),
        "trajectories": _listing(ensemble, candidate_errors(model, sets, output)),
        **_stability(ensemble),
    }


def by_output(model: TableModel, summaries: list[Summary]) -> Summary:
    if len(summaries) == 1:
        return {"target": model.output_names[0], **summaries[0]}
    return {"targets": dict(zip(model.output_names, summaries, strict=True))}


def assess(model: TableModel, sets: Sets) -> Summary:
    summaries = [_of_output(model, sets, output) for output in range(model.network.n_outputs)]
    categories = [{"input": model.feature_names[k], "labels": each} for k, each in model.columns.categories.items()]
    inputs = {"inputs": model.feature_names} | ({"categories": categories} if categories else {})
    return inputs | {"units": model.network.n_units, **by_output(model, summaries)}


def overlap_notes(training: Examples, test: Examples | None) -> list[str]:
    """On test rows that are not held out at all."""
    if test is None:
        return []
    both = training + test
    numbers = point_numbers(np.c_[both.x, both.y])
    repeats = np.isin(numbers[len(training) :], numbers[: len(training)]).sum()
    note = f"{repeats:,} of the {len(test):,} test rows repeat a training row, so the test error may be too low."
    return [note] if repeats else []


def score(model: TableModel, examples: Examples) -> Summary:
    """On new points; with the candidate that does best there, which `data.test` would choose."""
    summaries: list[Summary] = [errors_on(model, TEST, examples, k) for k in range(model.network.n_outputs)]
    for k, ensemble in enumerate(model.ensembles):
        errors = ensemble.errors_on(examples.output(k))
        summaries[k] |= {"best_trajectory": int(errors.argmin()), "best_trajectory_rmse": float(errors.min())}
    return by_output(model, summaries)


def equation(model: TableModel) -> str:
    from hpcgcnn.report.notation import network_text  # SymPy is slow to import

    return network_text(model.network, list(map(symbol, model.input_names)), list(map(symbol, model.output_names)))


def readable(model: TableModel) -> str:
    """The equation, unless nobody could read one so long."""
    network = model.network
    if network.weights.size <= WRITTEN_WEIGHTS:
        return equation(model)
    return f"{network.n_units} units on {network.n_inputs} inputs; hpcgcnn.load(path).equation() writes them out"
