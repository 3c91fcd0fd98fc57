"""Results that release 0.1 wrote must open in every later one, and give its numbers."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from tests.export.results import RESULTS, STORED, command

each_result = pytest.mark.parametrize("result", RESULTS, ids=lambda path: path.stem)


def read(path, name):
    with h5py.File(path) as file:
        return file[name][...]


@each_result
def test_show_prints_the_stored_summary(result, capsys):
    assert command("show", result, "--json") == 0
    with h5py.File(result) as file:
        assert json.loads(capsys.readouterr().out).items() >= json.loads(file.attrs["summary"]).items()
    assert command("show", result) == 0


@each_result
def test_every_format_that_suits_is_exported(result, tmp_path):
    with h5py.File(result) as file:
        suffixes = ["csv", *["npy", "tif", "gif", "xdmf"] * ("frames" in file)]
    for suffix in suffixes + ["py", "tex"] * (result.stem != "predict-series"):
        assert command("export", result, tmp_path / f"a.{suffix}") == 0
        assert (tmp_path / f"a.{suffix}").stat().st_size


@pytest.mark.parametrize(
    "name", ["identify", "simulate-shards", "approximate", "forecast-paper", "saved-gcnn-regressor"]
)
def test_plot_writes_a_report(name, tmp_path):
    assert command("plot", STORED / f"{name}.h5", "-o", tmp_path) == 0
    assert "<img" in (tmp_path / f"{name}-report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("model", "data", "settings", "earlier", "dataset"),
    [
        ("identify", "film.npy", ["run.steps=3"], "predict-lattice", "frames"),
        ("approximate", "table.csv", [], "predict-table", "prediction"),
        ("forecast", "series.csv", [], "predict-series", "forecast/upper"),
        ("forecast-paper", "series.csv", [], "forecast-paper", "forecast/value"),
    ],
)
def test_predict_gives_the_same_numbers(tmp_path, model, data, settings, earlier, dataset):
    assert command("predict", STORED / f"{model}.h5", STORED / data, *settings, "-o", tmp_path / "a.h5") == 0
    np.testing.assert_allclose(read(tmp_path / "a.h5", dataset), read(STORED / f"{earlier}.h5", dataset), 1e-9, 1e-12)
    assert command("score", STORED / f"{model}.h5", STORED / data) == 0


def test_load_gives_the_same_numbers_and_saves_again(tmp_path):
    loaded = {}
    for result in RESULTS:
        if result.stem not in ("simulate", "simulate-shards", "predict-series"):
            hpcgcnn.load(result).save(tmp_path / result.name)
            loaded[result.stem] = hpcgcnn.load(tmp_path / result.name)
    ahead = loaded["identify"].predict(np.load(STORED / "film.npy"), 3)
    np.testing.assert_allclose(ahead, read(STORED / "predict-lattice.h5", "frames")[1:], 0, 1e-9)
    x = pd.read_csv(STORED / "table.csv")[["x", "y"]]
    np.testing.assert_allclose(
        loaded["approximate"].predict(x), read(STORED / "predict-table.h5", "prediction"), 0, 1e-9
    )
    for name in ("forecast", "saved-forecaster"):
        series, value = (read(STORED / f"{name}.h5", part) for part in ("series/values", "forecast/value"))
        np.testing.assert_allclose(loaded[name].predict(series[:, 0]), value, 1e-9)


@pytest.mark.parametrize("name", ["simulate", "simulate-shards", "simulate-fitted", "predict-lattice"])
def test_a_simulation_is_extended(tmp_path, name):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    with h5py.File(STORED / f"{name}.h5") as file:
        (tmp_path / "deck.toml").write_text(file.attrs["deck"].replace("/tmp/data/", ""))
        steps, earlier = file["restart"].attrs["step"], file["frames"][...]
    assert command("run", tmp_path / "deck.toml", "run.steps=12", "--resume") == 0
    assert command("run", tmp_path / "deck.toml", "run.steps=12", "-o", tmp_path / "afresh.h5") == 0
    with h5py.File(tmp_path / f"{name}.h5") as file:
        assert file.attrs["resumed_from_step"] == steps
        np.testing.assert_array_equal(file["frames"][: len(earlier)], earlier)
        np.testing.assert_allclose(file["frames"][...], read(tmp_path / "afresh.h5", "frames"), 0, 1e-9)
