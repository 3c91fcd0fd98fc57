"""Which columns of a table are inputs: categories are, and row numbers are not. Which rows share a fold."""

import runpy

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpcgcnn
from hpcgcnn import GCNNRegressor, MLPRegressor
from hpcgcnn.errors import InputError
from hpcgcnn.export.formats import export
from hpcgcnn.io.tables import read_table
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.settings.sections import Data
from hpcgcnn.tasks import approximate
from hpcgcnn.tasks.table_data import read_points
from tests.figures.drawn import collisions, illustrations_of

EFFECTS = {"steel": 5, "soft wood": 0, "=foam": -5}
QUICK = {"hidden": 4, "trajectories": 5, "epochs": 24}
ROWS = np.arange(1, 121)


def materials(seed=0, rows=120):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"a": random.uniform(-1, 1, rows), "material": random.choice(list(EFFECTS), rows)})
    return table.assign(y=table["a"] + table["material"].map(EFFECTS))


def sorted_by_target(seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(-1, 1, (120, 2)), columns=["a", "b"])
    return table.assign(y=table["a"] + table["b"] ** 2 + random.normal(0, 0.3, 120)).sort_values("y")


@pytest.fixture
def points_of(tmp_path):
    def read(table, header=True, **settings):
        table.to_csv(tmp_path / "table.csv", index=False, header=header)
        return read_points(deck_of("approximate", path=tmp_path / "table.csv", **settings))

    return read


def test_a_table_keeps_the_text_of_its_cells(tmp_path):
    (tmp_path / "table.csv").write_text("a,kind,y\n1,steel,2\n2,,3\n3,007,4\n4,soft wood,5\n")
    table = read_table(str(tmp_path / "table.csv"), Data())
    assert table.text(1).tolist() == ["steel", "", "007", "soft wood"] and table.text(0).tolist() == list("1234")


@pytest.mark.parametrize(("seed", "copies", "jitter"), [(0, 3, 0), (1, 8, 0), (2, 3, 0.01)])
def test_repeated_rows_do_not_validate_each_other(seed, copies, jitter):
    random = np.random.default_rng(seed)
    rows = np.tile(random.normal(size=(50, 6)), (copies, 1))
    x = rows[:, :5] * (1 + jitter * 1e-13 * random.normal(size=(len(rows), 5)))
    model = MLPRegressor(**QUICK | {"hidden": 8}).fit(x, rows[:, 5] + random.normal(0, jitter, len(rows)))
    assert min(row["cross_validated_rmse"] for row in model.summary_["sizes_tried"]) > 0.7


def test_repeating_every_row_hardly_changes_the_ridge():
    rows = np.random.default_rng(0).normal(size=(30, 13))
    once, often = (MLPRegressor(hidden=0).fit(each[:, 1:], each[:, 0]) for each in (rows, np.tile(rows, (6, 1))))
    np.testing.assert_allclose(often.network_.direct, once.network_.direct, atol=0.03)


@pytest.mark.parametrize("points", [1, 2])
def test_few_distinct_inputs_are_fitted(points):
    x = np.arange(12.0)[:, None] % points
    np.testing.assert_allclose(MLPRegressor(**QUICK).fit(x, 3 + x[:, 0]).predict(x), 3 + x[:, 0], atol=0.05)


def test_test_rows_that_were_trained_on_are_counted():
    rows = np.random.default_rng(0).normal(size=(30, 2))
    model = MLPRegressor(hidden=0).fit(rows[:20, :1], rows[:20, 1], test=(rows[17:, :1], rows[17:, 1]))
    assert "3 of the 13 test rows" in model.summary_["notes"][0]


@pytest.mark.parametrize("name", ["id", "ID", "SampleID", "patient_id", "No.", "row", "index", "Run number"])
def test_an_identifier_is_neither_an_input_nor_the_target(points_of, name):
    table = sorted_by_target().assign(**{name: 1000 + 3 * ROWS}).sample(frac=1, random_state=0)
    points = points_of(pd.concat([table, table]))
    assert (points.columns.feature_names, points.columns.target_names) == (["a", "b"], ["y"])
    assert name in points.notes[-1]
    assert points_of(table, inputs=[name, "a"], column="y").columns.feature_names == [name, "a"]


@pytest.mark.parametrize("seed", range(4))
def test_a_rank_under_any_other_name_is_refused(points_of, seed):
    table = sorted_by_target(seed)[:: (-1) ** seed].round(2 + seed)
    table.insert(0, "Probe", ROWS)
    table = table.sample(100, random_state=0) if seed > 1 else table
    for header in True, False:
        with pytest.raises(InputError, match=r"counts the rows.*data\.inputs"):
            points_of(table, header)


@pytest.mark.parametrize(
    "columns",
    [
        {"n": ROWS, "y": sorted_by_target()["y"].values},
        {"index": ROWS, "y": np.sin(ROWS)},
        {"year": 1900 + ROWS, "a": np.sin(ROWS), "y": sorted_by_target()["y"].values},
        {"depth [m]": ROWS, "a": np.sin(ROWS), "y": sorted_by_target()["y"].values},
        {"dose": ROWS, "a": np.sin(ROWS), "y": np.sqrt(ROWS)},
        {"dose": ROWS, "a": np.sin(ROWS), "y": ROWS + 5 * np.sin(ROWS)},
        {"i": ROWS // 10, "j": ROWS % 10, "y": sorted_by_target()["y"].values},
        {"Reynolds no": 7 * ROWS, "refractive index": np.sin(ROWS), "y": np.cos(ROWS)},
    ],
)
def test_a_true_input_may_be_evenly_spaced(points_of, columns):
    assert points_of(pd.DataFrame(columns)).columns.feature_names == list(columns)[:-1]


@pytest.mark.parametrize(
    "cells",
    [
        [f"part {row}" for row in ROWS],
        ["ok" if row % 4 else f"checked by {row}" for row in ROWS],
        ["" if row % 9 else f"see page {row}" for row in ROWS],
        [f"2024-01-{row % 9 + 1:02}" for row in ROWS],
        ["site A"] * len(ROWS),
    ],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_names_remarks_and_dates_are_not_categories(points_of, cells, copies):
    points = points_of(pd.concat([materials().assign(other=cells)] * copies))
    assert points.columns.feature_names == ["a", "material"] and "other" in points.notes[-1]


@pytest.mark.parametrize("rows", [120, 8000])
def test_a_file_gives_the_indicators_that_pandas_does(points_of, rows):
    table = materials(rows=rows)
    table.loc[:9, "material"] = ["None", ""] * 5
    table.loc[10, ["material", "y"]] = "glass", np.nan
    points, kept = points_of(table), table.dropna().replace("None", "")
    assert points.columns.categories == {1: ["", "=foam", "soft wood", "steel"]}
    np.testing.assert_allclose(points.training.x, pd.get_dummies(kept[["a", "material"]]).to_numpy(float), 1e-12)
    assert points.understood["missing_cells"] == 1


def test_text_that_cannot_be_categories_is_refused(points_of):
    table = materials(rows=1000)
    for labels, message in (table.index, "repeat"), (table.index // 3, "334 categories"):
        table["material"] = [f"part {label}" for label in labels]
        with pytest.raises(InputError, match=message):
            points_of(table, inputs=["a", "material"])
        with pytest.raises(InputError, match=message):
            MLPRegressor().fit(table[["a", "material"]], table["y"])


def test_categories_from_a_file_to_every_output(cli, tmp_path):
    def applied(name):
        return deck_of("approximate", model=tmp_path / "m.h5", path=tmp_path / name)

    new = materials(1, 20).query("material != 'steel'")
    materials().to_csv(tmp_path / "fit.csv", index=False)
    new[["y", "material", "a"]].to_csv(tmp_path / "new.csv", index=False)
    new.to_csv(tmp_path / "bare.csv", index=False, header=False)
    cli("approximate", "fit.csv", "data.test=new.csv", "-o", "m.h5", ranks=2)
    model = hpcgcnn.load(tmp_path / "m.h5")
    assert model.summary_["cross_validated_rmse"] < 1e-3 and "`material=steel`" in model.equation()
    assert max(approximate.score(applied(name), World())["rmse"] for name in ("new.csv", "bare.csv")) < 1e-3
    np.testing.assert_allclose(model.predict(new[["a", "material"]]), new["y"], atol=1e-3)
    assert xr.open_datatree(tmp_path / "m.h5")["model/feature_names"].dims == ("feature",)

    (tmp_path / "ask.csv").write_text("material,a\nsteel,0.5\n,0.5\n=foam,0\n")
    cli("predict", "m.h5", "ask.csv", "-o", "p.h5")
    for name in "p.csv", "p.py", "p.tex":
        export(tmp_path / "p.h5", tmp_path / name)
    written = pd.read_csv(tmp_path / "p.csv")
    assert written["material"].fillna("").tolist() == ["steel", "", "'=foam"]
    np.testing.assert_allclose(written["predicted y"], [5.5, np.nan, -5], atol=1e-3)
    export(tmp_path / "m.h5", tmp_path / "test.csv", table="test")
    assert list(pd.read_csv(tmp_path / "test.csv")) == ["a", "material", "y", "predicted y"]
    predict = runpy.run_path(str(tmp_path / "p.py"))["predict"]
    np.testing.assert_allclose([*predict(new), *predict([0.5, "steel"])], [*new["y"], 5.5], atol=1e-3)

    effects = illustrations_of(tmp_path / "m.h5")["effects"].content
    assert [label.get_text() for label in effects.axes[0].get_xticklabels()] == ["=foam", "soft wood", "steel"]
    np.testing.assert_allclose(np.diff(effects.axes[0].lines[0].get_ydata()), 5, atol=1e-3)
    assert collisions(effects) == [] and "effects" in illustrations_of(tmp_path / "p.h5")

    (tmp_path / "glass.csv").write_text("a,material,y\n0,glass,1\n0,steel,5\n")
    with pytest.raises(InputError, match=r"column material: .* 'glass'. It knows '=foam', 'soft wood', 'steel'"):
        approximate.score(applied("glass.csv"), World())
    with pytest.raises(ValueError, match="glass"):
        predict([0, "glass"])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    "estimator", [MLPRegressor(**QUICK), GCNNRegressor(method="paper", max_units=6, iterations=30)]
)
def test_a_data_frame_s_categories_survive_saving(tmp_path, estimator, dtype):
    table = materials().assign(b=np.cos(ROWS).astype(object), c=np.sin(ROWS)).astype({"material": dtype})
    x, y = table.drop(columns="y"), table["y"]
    estimator.fit(x, y).save(tmp_path / "m.h5")
    loaded = hpcgcnn.load(tmp_path / "m.h5")
    assert loaded.score(x, y) > 0.9 and loaded.n_features_in_ == estimator.n_features_in_ == 4
    pd.testing.assert_series_equal(loaded.predict(x[:1]), estimator.predict(x)[:1])
    for label, message in ("glass", "not fitted to the category 'glass'"), (None, "missing"):
        with pytest.raises(InputError, match=message):
            loaded.predict(x.assign(material=label))
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(x[x.columns[::-1]])


def test_a_table_of_categories_alone_is_validated_on_the_combinations_that_it_has():
    random = np.random.default_rng(0)
    first, second = random.integers(3, size=(2, 120))
    x, y = pd.DataFrame({"p": first, "q": second}, dtype="category"), random.normal(size=(3, 3))[first, second]
    model = MLPRegressor(**QUICK).fit(x, y + random.normal(0, 0.1, 120), test=(x.astype(float), y))
    assert model.summary_["cross_validated_rmse"] < 0.15 and model.summary_["test_rmse"] < 0.06


def test_starts_keep_to_their_categories(tmp_path):
    x, y = materials()[["a", "material"]], materials()["y"]
    MLPRegressor(**QUICK).fit(x, y).save(tmp_path / "m.h5")
    with pytest.raises(InputError, match="other categories"):
        MLPRegressor(initial_weights=tmp_path / "m.h5").fit(x.replace("steel", "iron"), y)
