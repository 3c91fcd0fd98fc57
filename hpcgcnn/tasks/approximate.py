"""`approximate`: a table in, a function out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcgcnn.approximate.examples import Examples, regions
from hpcgcnn.approximate.fitting import approximate, bytes_needed, read_starts, unused_settings
from hpcgcnn.approximate.model import TableModel, candidates_group
from hpcgcnn.errors import InputError
from hpcgcnn.io.quantities import Quantity, stored_columns
from hpcgcnn.io.results import Summary, open_result
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.report import approximation as report
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_memory
from hpcgcnn.settings.sections import Data, Deck
from hpcgcnn.tasks.run import Run, fingerprint_of
from hpcgcnn.tasks.table_data import (
    TableDataset,
    encoded_inputs,
    inputs_in,
    matching_notes,
    of_test,
    read_examples,
    read_like,
    read_points,
    understood,
)

EARLY_POINTS = 20_000  # of each set, at most, in an early result: every rank waits while it is scored


def _prepared(deck: Deck, world: World) -> tuple[TableDataset, np.ndarray | None, float]:
    """The points, the user's own starts, and roughly the bytes that a rank's arrays will take."""
    points = world.from_root(lambda: read_points(deck), TableDataset)
    given = world.from_root(lambda: read_starts(points.training.x.shape[1], points.columns, deck.fit), Any)
    holds_all = world.is_root or deck.fit.method == "auto"
    needed = bytes_needed(points.training, deck, given, 1 if holds_all else 1 / world.size)
    require_memory(world, needed, "this fit, with its fit.trajectories and fit.hidden,")
    notes = points.notes + report.overlap_notes(points.training, points.test) + unused_settings(deck, given)
    return replace(points, notes=notes), given, needed


def check(deck: Deck, world: World) -> Summary:
    points, _, needed = _prepared(deck, world)
    return {
        "data": points.understood,
        "rows": len(points.training),
        "inputs": points.columns.feature_names or points.columns.feature_columns,
        "target": points.columns.target_names or points.columns.target_columns,
        "ranks": world.size,
        "memory_per_rank": byte_size(BASE_BYTES + needed),
        "notes": points.notes,
    }


def _result(model: TableModel, points: TableDataset, early: bool) -> tuple[dict[str, Any], Summary]:
    named = {report.TRAINING: points.training, report.TEST: points.test, report.OVERALL: points.overall}
    sets = {name: examples for name, examples in named.items() if examples is not None}
    if early:
        sets = {name: examples[:: -(-len(examples) // EARLY_POINTS)] for name, examples in sets.items()}
    contents = report.model_groups(model, points.quantities)
    for output in range(model.network.n_outputs):
        contents[candidates_group(output)] |= report.candidate_errors(model, sets, output)
    contents["points"] = {name: vars(found) | {"predicted": model.network(found.x)} for name, found in sets.items()}
    return contents, {"data": points.understood} | report.assess(model, sets) | {"notes": points.notes}


def execute(run: Run) -> Summary:
    points, starts, _ = _prepared(run.deck, run.world)

    def publish(model: TableModel | None, early: bool = True) -> Summary:
        outcome = run.world.on_root(lambda: _result(model, points, early) if model else None, Phase.SERIAL)
        return run.publish(*outcome or ({}, {}), early)

    driver = run.driver((points.training, points.test, points.columns, starts))
    return publish(approximate(points.training, points.test, points.columns, starts, run.deck, driver, publish), False)


def _examples(model: TableModel, path: str | tuple[str, ...], data: Data) -> tuple[Examples, Summary, list[str]]:
    return read_examples(path, model.columns, data, (len(model.feature_names), model.network.n_outputs))


def _stored(deck: Deck) -> tuple[TableModel, str | tuple[str, ...], list[Quantity], Summary]:
    """The model, with its winner chosen again if there is a `data.test`; and the data to apply it to."""
    if deck.law.model is None or deck.data.path is None:
        raise InputError("set law.model and data.path")
    with open_result(Path(deck.law.model)) as file:
        model, quantities = TableModel.stored_in(file), stored_columns(file)
    if deck.data.test is None:
        return model, deck.data.path, quantities, {}
    model = model.chosen_on(_examples(model, deck.data.test, of_test(deck.data))[0])
    winners = [k for ensemble in model.ensembles for k in ensemble.winners]
    return model, deck.data.path, quantities, {"chosen_again": winners}


def predict(run: Run) -> Summary:
    def applied() -> tuple[dict[str, Any], Summary]:
        model, path, quantities, summary = _stored(run.deck)
        table = read_like(path, model.columns, run.deck.data)
        inputs = inputs_in(table, model.columns, run.deck.data, len(model.feature_names))
        x = encoded_inputs(table, model.columns, inputs)
        notes = table.notes + matching_notes(table, model.columns, run.deck.data, inputs)
        complete = ~np.isnan(x).any(1)
        predicted = np.full((len(x), model.network.n_outputs), np.nan)
        predicted[complete] = model.network(x[complete])
        summary |= {"rows": len(x), "rows_that_lack_a_value": int((~complete).sum())}
        if model.baselines:
            masks = regions(x[complete], model.baselines.low, model.baselines.high)
            summary |= {f"{region}_rows": int(rows.sum()) for region, rows in masks.items()}
        contents = {"inputs": x, "prediction": predicted[:, 0] if model.flat else predicted}
        summary = {"data": understood(table, model.columns, [], "", inputs), **summary, "notes": notes}
        return contents | report.model_groups(model, quantities), summary

    contents, summary = run.world.on_root(applied, Phase.SERIAL) or ({}, {})
    run.driver(run.world.from_root(lambda: fingerprint_of((contents["inputs"], contents["model"])), str))
    return run.publish(contents, summary)


def score(deck: Deck, world: World) -> Summary:
    def scored() -> Summary:
        model, path, _, summary = _stored(deck)
        examples, data, notes = _examples(model, path, deck.data)
        return {"data": data} | summary | report.score(model, examples) | {"notes": notes}

    return world.on_root(scored) or {}


def describe(file: h5py.File) -> str:
    return report.readable(TableModel.stored_in(file))
