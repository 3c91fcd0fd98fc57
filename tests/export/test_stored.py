"""Results that a release wrote must open in every later one, and give its numbers."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from tests.export.results import RELEASES, RESULTS, command

each_release = pytest.mark.parametrize("stored", RELEASES, ids=lambda folder: folder.name)


def each(results):
    return pytest.mark.parametrize("result", results, ids=lambda path: f"{path.parent.name}-{path.stem}")


def deck_beside(result, folder):
    """The result's deck, for a copy of its release's files in `folder`."""
    shutil.copytree(result.parent, folder, dirs_exist_ok=True)
    with h5py.File(result) as file:
        (folder / "deck.toml").write_text(file.attrs["deck"].replace("/tmp/data/", ""))
    return folder / "deck.toml"


OF_ROWS = ("predict-table", "predict-series")
SIMULATIONS = [path for path in RESULTS if path.stem.startswith(("simulate", "predict")) and path.stem not in OF_ROWS]


def read(path, name):
    with h5py.File(path) as file:
        return file[name][...]


@each(RESULTS)
def test_show_prints_the_stored_summary(result, capsys):
    assert command("show", result, "--json") == 0
    with h5py.File(result) as file:
        assert json.loads(capsys.readouterr().out).items() >= json.loads(file.attrs["summary"]).items()
    assert command("show", result) == 0


@each(RESULTS)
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
    assert command("plot", RELEASES[0] / f"{name}.h5", "-o", tmp_path) == 0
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
@each_release
def test_predict_gives_the_same_numbers(stored, tmp_path, model, data, settings, earlier, dataset):
    assert command("predict", stored / f"{model}.h5", stored / data, *settings, "-o", tmp_path / "a.h5") == 0
    np.testing.assert_allclose(read(tmp_path / "a.h5", dataset), read(stored / f"{earlier}.h5", dataset), 1e-9, 1e-12)
    assert command("score", stored / f"{model}.h5", stored / data) == 0


@each_release
def test_load_gives_the_same_numbers_and_saves_again(stored, tmp_path):
    loaded = {}
    for result in stored.glob("*.h5"):
        with h5py.File(result) as file:
            has_model = "model" in file
        if has_model:
            hpcgcnn.load(result).save(tmp_path / result.name)
            loaded[result.stem] = hpcgcnn.load(tmp_path / result.name)
    ahead = loaded["identify"].predict(np.load(stored / "film.npy"), 3)
    np.testing.assert_allclose(ahead, read(stored / "predict-lattice.h5", "frames")[1:], 0, 1e-9)
    x = pd.read_csv(stored / "table.csv")[["x", "y"]]
    np.testing.assert_allclose(
        loaded["approximate"].predict(x), read(stored / "predict-table.h5", "prediction"), 0, 1e-9
    )
    for name in ("forecast", "saved-forecaster"):
        series, value = (read(stored / f"{name}.h5", part) for part in ("series/values", "forecast/value"))
        np.testing.assert_allclose(loaded[name].predict(series[:, 0]), value, 1e-9)


@pytest.mark.parametrize("stored", RELEASES[1:], ids=lambda folder: folder.name)
def test_saved_estimators_predict_what_they_did(stored):
    x, level = pd.read_csv(stored / "table.csv")[["x", "y"]].to_numpy(), pd.read_csv(stored / "series.csv")["level"]
    asked = {"gcnn": (np.load(stored / "film.npy"), 3), "forecaster": (level.to_numpy(),)}
    for name, earlier in np.load(stored / "saved.npz").items():
        predicted = hpcgcnn.load(stored / f"saved-{name}.h5").predict(*asked.get(name, (x,)))
        np.testing.assert_allclose(predicted, earlier, 0, 1e-9)


@each(SIMULATIONS)
def test_a_simulation_is_repeated_and_extended(tmp_path, result):
    deck = deck_beside(result, tmp_path)
    with h5py.File(result) as file:
        steps, earlier = file["restart"].attrs["step"], file["frames"][...]
    assert command("run", deck, "run.steps=12", "--resume") == 0
    assert command("run", deck, "run.steps=12", "-o", tmp_path / "afresh.h5") == 0
    with h5py.File(tmp_path / result.name) as file:
        assert file.attrs["resumed_from_step"] == steps
        np.testing.assert_array_equal(file["frames"][: len(earlier)], earlier)
        np.testing.assert_allclose(file["frames"][...], read(tmp_path / "afresh.h5", "frames"), 0, 1e-9)
