import io

import h5py
import numpy as np
import pandas as pd
import pytest

from hpcgcnn.errors import InputError
from hpcgcnn.export import sheet
from hpcgcnn.export.formats import export
from hpcgcnn.export.tables import tables_of
from hpcgcnn.io.spreadsheet import write_csv
from tests.export.results import AWKWARD_NAMES, RESULTS, STORED, command, numbers, table


@pytest.mark.parametrize("result", RESULTS, ids=lambda path: path.stem)
def test_every_table_of_every_result_is_written_alike_in_any_slabs(tmp_path, result, monkeypatch):
    with h5py.File(result) as file:
        names = list(tables_of(file))
    whole = [table(result, tmp_path, name) for name in names]
    assert names and all(len(columns) > 1 for columns in whole)
    monkeypatch.setattr(sheet, "CELLS_AT_ONCE", 150)
    assert [table(result, tmp_path, name) for name in names] == whole


def test_a_forecast_has_dates_intervals_and_every_digit(tmp_path):
    columns = table(STORED / "forecast.h5", tmp_path)
    assert list(columns) == ["horizon", "time", "value", "lower", "upper"]
    assert columns["time"] == ["2009-01", "2009-03"]
    with h5py.File(STORED / "forecast.h5") as file:
        assert numbers(columns["upper"]).tolist() == file["forecast/upper"][...].tolist()


def test_a_backtest_row_has_the_time_and_the_value_that_it_aims_at(tmp_path):
    series, backtest = (table(STORED / "forecast.h5", tmp_path, name) for name in ("series", "backtest"))
    value_at = dict(zip(series["time"], series["level"], strict=True)) | {"": ""}
    assert [value_at[time] for time in backtest["time"]] == backtest["truth"]


def test_curves_and_diagnostics_keep_their_places(tmp_path):
    with h5py.File(STORED / "approximate-paper.h5") as file:
        curves = table(STORED / "approximate-paper.h5", tmp_path)
        np.testing.assert_array_equal(numbers(curves["trajectory_1"]), file["candidates/curves"][1])
    with h5py.File(STORED / "identify-paper.h5") as file:
        curves = table(STORED / "identify-paper.h5", tmp_path)
        np.testing.assert_array_equal(numbers(curves["esr"]), file["curves/esr"][0])
        np.testing.assert_array_equal(numbers(curves["apress"]), [np.nan, *file["curves/apress"][0]])
    cells = pd.DataFrame(table(STORED / "simulate-shards.h5", tmp_path, "frames"))
    measured = pd.DataFrame(table(STORED / "simulate-shards.h5", tmp_path)).set_index(["step", "channel"])
    last = numbers(cells["value"][(cells["step"] == "6") & (cells["channel"] == "v")])
    assert float(measured.loc[("6", "v"), "mean"]) == pytest.approx(last.mean(), 1e-12)


def test_names_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    values = -np.random.default_rng(0).random((30, len(AWKWARD_NAMES)))
    pd.DataFrame(values, columns=[name.replace("\n", " ") for name in AWKWARD_NAMES]).to_csv(
        tmp_path / "t.csv", index=False
    )
    quick = "fit.method=paper", "fit.trajectories=1", "fit.epochs=2"
    assert command("approximate", tmp_path / "t.csv", *quick, "-o", tmp_path / "a.h5") == 0
    columns = table(tmp_path / "a.h5", tmp_path, "training")
    assert list(columns)[:2] == ["'=SUM(A1:A9)", AWKWARD_NAMES[1]] and f"'{AWKWARD_NAMES[-1]}" in columns
    np.testing.assert_allclose(numbers(columns["'=SUM(A1:A9)"]), values[:, 0], 1e-15)


def test_the_timing_has_a_row_for_each_phase(tmp_path):
    assert command("predict", STORED / "approximate.h5", STORED / "table.csv", "-o", tmp_path / "a.h5") == 0
    timing = table(tmp_path / "a.h5", tmp_path, "timing")
    assert "kernel" in timing["phase"] and numbers(timing["mean"]).sum() > 0


def test_cells_that_a_spreadsheet_would_evaluate():
    write_csv(file := io.BytesIO(), [["@a", "+1", " =b", "\t=c", 'a"\r\nb', "a;=b", -1.5, None, np.nan]])
    assert file.getvalue() == b'\'@a,\'+1,\' =b,"\'\t=c","a""\r\nb","a;=b",-1.5,,\n'


def test_an_unknown_table_lists_the_choices(tmp_path):
    with pytest.raises(InputError, match="are forecast, series, backtest"):
        export(STORED / "forecast.h5", tmp_path / "a.csv", table="nothing")
    assert not list(tmp_path.iterdir())
