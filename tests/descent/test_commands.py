"""`approximate`, and the commands that use its result."""

import json

import h5py
import numpy as np
import pytest

import hpcgcnn
from hpcgcnn.errors import InputError
from hpcgcnn.io.trees import read_groups
from hpcgcnn.parallel.packing import pack
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import deck_of, resolve
from hpcgcnn.settings.parsing import read_deck
from hpcgcnn.settings.sections import Data
from hpcgcnn.tasks import approximate
from hpcgcnn.tasks.table_data import read_examples, read_points

RUNS = {
    "paper": ["fit.trajectories=5", "fit.hidden=[4, 20]", "fit.input_scales=[1, 0.5]", "fit.epochs=40000"],
    "auto": ["fit.method=auto", "fit.hidden=[3, 6]", "fit.trajectories=3", "fit.epochs=40", "data.noise=0.1"],
}
STOP_AT_ONCE = "run.walltime=0.001"


def contents(path):
    with h5py.File(path) as file:
        return pack(read_groups(file, ["timing"])), file.attrs["summary"]


def write_table(path, rows, header, order=slice(None)):
    np.savetxt(path, rows[:, order], delimiter=",", header=header, comments="")


@pytest.mark.parametrize("method", RUNS)
def test_ranks_and_restarts_change_no_bit(cli, decks, tmp_path, method):
    def run(name, *more, **options):
        return cli("run", decks / "saddle.toml", *RUNS[method], "-o", name, *more, **options)

    run("serial.h5")
    for ranks in 2, 3, 5:
        run(f"{ranks}.h5", ranks=ranks)
        assert contents(tmp_path / f"{ranks}.h5") == contents(tmp_path / "serial.h5")
    for ranks in (None,) if method == "paper" else (3, 3, 3):
        run("resumed.h5", STOP_AT_ONCE, "--resume", ranks=ranks, code=75)
    early = hpcgcnn.load(tmp_path / "resumed.early.h5")
    with h5py.File(tmp_path / "serial.h5") as file:
        x, y = file["points/training/x"][...], file["points/training/y"][:, 0]
    assert np.std(early.network_(x)[:, 0] - y) < 0.7 * y.std() and not (tmp_path / "resumed.h5").exists()
    run("resumed.h5", "--resume", ranks=2)
    assert contents(tmp_path / "resumed.h5") == contents(tmp_path / "serial.h5")
    assert not (tmp_path / "resumed.early.h5").exists()


def test_every_rank_of_an_estimator_gets_the_serial_result(python):
    script = """
import numpy as np, hpcgcnn
from mpi4py import MPI
x = np.random.default_rng(0).normal(size=(40, 2))
curves = [hpcgcnn.MLPRegressor(method="paper", trajectories=2, epochs=30, comm=comm).fit(x, x.prod(1)).curves_
          for comm in (None, MPI.COMM_WORLD)]
assert np.array_equal(*curves)
"""
    python("-c", script, ranks=3)


def test_a_table_is_fitted_scored_predicted_and_chosen_on_again(cli, tmp_path):
    rows = np.random.default_rng(0).uniform(-1, 1, (150, 3))
    rows[:, 0] = rows[:, 1] * rows[:, 2]
    rows[[3, 140], 1] = np.nan
    write_table(tmp_path / "train.csv", rows[:100], "lift,speed,angle")
    write_table(tmp_path / "new.csv", rows[100:], "Angle,Speed,Lift", slice(None, None, -1))
    fitting = cli("approximate", "train.csv", "data.column=lift", "fit.method=paper", "fit.epochs=300", "-o", "m.h5")
    assert "1 of the 100 rows" in fitting.stdout
    assert "lift = " in json.loads(cli("show", "m.h5", "--json").stdout)["model"]

    cli("predict", "m.h5", "new.csv", "-o", "p.h5")
    with h5py.File(tmp_path / "p.h5") as file:
        predicted = file["prediction"][...]
    np.testing.assert_allclose(predicted, hpcgcnn.load(tmp_path / "m.h5").network_(rows[100:, 1:])[:, 0], atol=1e-12)
    scored = json.loads(cli("score", "m.h5", "new.csv", "--json").stdout)
    assert scored["rmse"] == pytest.approx(np.sqrt(np.nanmean((predicted - rows[100:, 0]) ** 2)))
    assert scored["rmse"] < 0.5 * scored["linear_rmse"]

    cli("predict", "m.h5", "new.csv", "data.test=new.csv", "-o", "again.h5")
    assert hpcgcnn.load(tmp_path / "again.h5").winners_ == [scored["best_trajectory"]]


def test_a_model_that_gcnn_regressor_saved_is_scored(tmp_path):
    rows = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    model = hpcgcnn.GCNNRegressor(method="paper", max_units=3, iterations=5).fit(rows[:, :2], rows[:, :2].sum(1))
    model.save(tmp_path / "model.h5")
    np.save(tmp_path / "rows.npy", rows)
    summary = approximate.score(
        deck_of("approximate", model=tmp_path / "model.h5", path=tmp_path / "rows.npy"), World()
    )
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean((model.predict(rows[:, :2]) - rows[:, 2]) ** 2)))


@pytest.mark.parametrize(
    ("header", "settings", "inputs", "target"),
    [
        ("x,y,z", {}, [0, 1], 2),
        ("y,x1,x2", {}, [1, 2], 0),
        ("a,TARGET,b", {}, [0, 2], 1),
        ("a,b,c", {"inputs": ["c", 0]}, [2, 0], 1),
        ("", {"column": 0, "inputs": 2}, [2], 0),
    ],
)
def test_which_column_is_the_target(tmp_path, header, settings, inputs, target):
    write_table(tmp_path / "table.csv", np.arange(12.0).reshape(4, 3), header)
    columns = read_points(deck_of("approximate", path=tmp_path / "table.csv", **settings)).columns
    assert (columns.feature_columns, columns.target_columns) == (inputs, [target])


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("a\n1\n2\n", {}, "another to predict it from"),
        ("a,b\n1,2\n", {"column": "a", "inputs": "a"}, "same column twice"),
        ("a,b\n1,\n,2\n", {}, "every row"),
        ("a,b\n1,2\n", {"noise": 0.1}, "data.noise has no effect"),
        ("a,b\n1,2\n", {"source": "saddle"}, "one of data.path and data.source"),
    ],
)
def test_refusals(tmp_path, text, settings, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_points(deck_of("approximate", path=tmp_path / "table.csv", **settings))


def test_the_shipped_decks_are_accepted(decks):
    paths = list(decks.glob("*saddle*.toml"))
    assert len(paths) >= 7
    for path in paths:
        assert approximate.check(resolve(read_deck(path)), World())["rows"] == 64


def test_later_files_are_read_as_the_fitted_one_was(cli, tmp_path):
    (tmp_path / "table.csv").write_text("a;b\n" + "".join(f"{k},500;{2 * k + 1}\n" for k in range(1, 9)) + "-200;3\n")
    cli("approximate", "table.csv", "data.missing=-200", "data.decimal=,", "fit.hidden=0", "-o", "m.h5")
    cli("predict", "m.h5", "table.csv", "-o", "p.h5")
    with h5py.File(tmp_path / "p.h5") as file:
        np.testing.assert_allclose(file["prediction"], [*range(3, 18, 2), np.nan], atol=1e-6)
    hpcgcnn.load(tmp_path / "p.h5").save(tmp_path / "saved.h5")
    summary = approximate.score(
        deck_of("approximate", model=tmp_path / "saved.h5", path=tmp_path / "table.csv"), World()
    )
    assert summary["points"] == 8 and summary["rmse"] < 1e-6


@pytest.mark.parametrize(
    ("fitted", "column", "later"),
    [
        (",c,a,b\n0,3,1,2\n1,3,1,2\n", "c", "3,1,2\n"),
        ("3,1,2\n3,1,2\n", 0, ",c,a,b\n7,3,1,2\n"),
        (",a,b,c\n5,1,2,3\n2,1,2,3\n", None, "c,b,a\n3,2,1\n"),
        ("Unnamed: 0,a,b,c\n5,1,2,3\n2,1,2,3\n", None, "c,b,a\n3,2,1\n"),
        ("a,b,c\nNA,NA,NA\n1,2,3\n1,2,3\n", None, "c,b,a\n3,2,1\n"),
        ("a,b,c\nmm,s,kPa\n1,2,3\n1,2,3\n", None, "c,b,a\n3,2,1\n"),
    ],
)
def test_a_later_file_of_another_layout_gives_the_same_columns(tmp_path, fitted, column, later):
    (tmp_path / "fitted.csv").write_text(fitted)
    (tmp_path / "later.csv").write_text(later)
    points = read_points(deck_of("approximate", path=tmp_path / "fitted.csv", column=column))
    for examples in points.training, read_examples(str(tmp_path / "later.csv"), points.columns, Data(), (2, 1))[0]:
        assert (examples.x[0].tolist(), examples.y[0].tolist()) == ([1, 2], [3])


def test_an_early_result_of_a_long_table_holds_a_sample_of_it(cli, tmp_path):
    np.save(tmp_path / "long.npy", np.random.default_rng(0).uniform(-1, 1, (50_000, 3)))
    cli("approximate", "long.npy", "fit.method=paper", STOP_AT_ONCE, "-o", "m.h5", code=75)
    with h5py.File(tmp_path / "m.early.h5") as file:
        assert approximate.EARLY_POINTS / 2 < len(file["points/training/x"]) <= approximate.EARLY_POINTS
