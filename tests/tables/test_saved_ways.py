"""One series, saved in the ways that people and programs save it, is one series to the forecaster."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
import xlwt

from hpcgcnn import InputError
from hpcgcnn.forecast.reading import read_series
from hpcgcnn.settings.deck import deck_of
from tests.forecast.examples import seasonal

MONTHS = pd.date_range("2001-01-01", periods=60, freq="MS")
FLOW = np.where(np.arange(60) == 20, np.nan, (100 * seasonal(60)).round(2))
FRAME = pd.DataFrame({"date": MONTHS, "flow": FLOW})
ARRAY = xr.DataArray(FLOW, {"time": MONTHS, "lat": 59.9}, ["time"], "flow", {"units": "m3/s"})
QUICK = "fit.hidden=0", "fit.horizons=[1,3]"


def text(frame=FRAME, above="", below="", encoding="utf-8", **options):
    return lambda path: path.write_bytes((above + frame.to_csv(**{"index": False} | options) + below).encode(encoding))


def xls(path):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="MMM-YY")
    sheet = book.add_sheet("flow")
    for row, (month, value) in enumerate(zip(MONTHS, FLOW, strict=True)):
        sheet.write(row, 0, month, style)
        sheet.write(row, 1, "" if np.isnan(value) else value)
    book.save(path)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["gauge/flow"], file["gauge/height"] = FLOW.astype(">f8"), 3.0


DATED = {
    "plain.csv": text(),
    "pandas.csv": text(index=True),
    "german.csv": text(sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n", encoding="cp1252"),
    "unicode.txt": text(sep="\t", encoding="utf-16", date_format="%m/%d/%Y"),
    "british.csv": text(date_format="%d/%m/%Y", quoting=1, encoding="utf-8-sig"),
    "titled.csv": text(above="Débit,\nStation,7\n\n", below=",\nTotal,1\n", date_format="%b %Y", na_rep="n/a"),
    "thousands.csv": text(FRAME.assign(flow=[f"{value:,.2f}" for value in FLOW]), date_format="%b-%Y"),
    "newest-first.tsv": text(FRAME[::-1].dropna(), sep="\t", date_format="%Y-%m"),
    "parts.dat": text(
        pd.DataFrame({"y": MONTHS.year, "m": MONTHS.month, "v": FLOW}), sep=" ", header=False, na_rep="NaN"
    ),
    "run-together.csv": text(date_format="%Y%m"),
    "book.xlsx": lambda path: FRAME.to_excel(path, startrow=3, startcol=2),
    "book.ods": lambda path: FRAME.to_excel(path, index=False, engine="odf"),
    "book.xls": xls,
    "classic.nc": lambda path: ARRAY.to_netcdf(path, format="NETCDF3_CLASSIC"),
    "new.nc": lambda path: ARRAY.expand_dims("station", 1).to_netcdf(path),
    "dated.npz": lambda path: np.savez(path, flow=FLOW, when=MONTHS.to_numpy()),
    "fields.npy": lambda path: np.save(path, FRAME.to_records(index=False)),
}
UNDATED = {
    "column.txt": lambda path: np.savetxt(path, FLOW),
    "row.csv": lambda path: np.savetxt(path, FLOW[None], delimiter=","),
    "vector.npy": lambda path: np.save(path, FLOW),
    "matlab.mat": lambda path: scipy.io.savemat(path, {"flow": FLOW, "rate": 12}),
    "group.h5": hdf5,
}


def series_in(path, **settings):
    return read_series(deck_of("forecast", path=str(path), **settings).data, 0)


@pytest.mark.parametrize("name", DATED | UNDATED)
def test_the_same_values_and_dates_come_back(tmp_path, name):
    (DATED | UNDATED)[name](tmp_path / name)
    series = series_in(tmp_path / name)
    np.testing.assert_array_equal(series.record.values, FLOW[:, None])
    assert series.timeline.in_words() == "2001-01 to 2005-12, every month" if name in DATED else not series.timeline


def test_the_result_says_what_was_read_and_carries_units_and_dates(cli, tmp_path):
    summaries = {}
    for name in "new.nc", "book.xlsx":
        DATED[name](tmp_path / name)
        cli("forecast", name, *QUICK, "-o", f"{name}.h5")
        with h5py.File(tmp_path / f"{name}.h5") as file:
            summaries[name] = json.loads(file.attrs["summary"])
    summary = summaries["book.xlsx"]
    assert summary["forecast"] == summaries["new.nc"]["forecast"] and next(iter(summary)) == "data"
    expected = {"file": "book.xlsx", "sheet": "Sheet1", "rows": 60, "column": "flow", "missing_cells": 1}
    assert expected.items() <= summary["data"].items()
    with xr.open_datatree(tmp_path / "new.nc.h5") as result:
        np.testing.assert_array_equal(result["series/date"], MONTHS)
        np.testing.assert_array_equal(result["forecast/date"], pd.to_datetime(["2006-01", "2006-03"]))
        assert result["forecast/value"].units == result["columns/units"].item() == "m3/s"
        assert result["backtest/linear_rmse"].values.tolist() == [row["linear"] for row in summary["backtest"]]


def test_several_arrays_are_columns_or_are_listed(tmp_path):
    np.savez(tmp_path / "a.npz", t=np.arange(60) / 2, flow=FLOW, rain=-FLOW)
    with pytest.raises(InputError, match=r"data.column to one of 1 \(flow\), 2 \(rain\)"):
        series_in(tmp_path / "a.npz")
    for settings in {"column": "rain"}, {"variable": "rain"}:
        series = series_in(tmp_path / "a.npz", **settings)
        assert (series.record.target[0], series.timeline.step) == (-FLOW[0], 0.5)
    np.savez(tmp_path / "b.npz", flow=FLOW, short=FLOW[:9])
    with pytest.raises(InputError, match=r"data.variable to one of flow \(60,\), short \(9,\)"):
        series_in(tmp_path / "b.npz")


def test_a_table_keeps_its_units_for_predict(cli, tmp_path):
    x = np.linspace(0, 1, 20)
    text(pd.DataFrame({"m": x, "kg": x**2}), above="span,load\n")(tmp_path / "t.csv")
    cli("approximate", "t.csv", "fit.hidden=1", "fit.epochs=5", "-o", "m.h5")
    assert cli("predict", "m.h5", "t.csv", "-o", "p.h5").stdout.startswith("data:\n  file: t.csv")
    with h5py.File(tmp_path / "p.h5") as file:
        columns = [file["columns"][part].asstr()[:].tolist() for part in ("name", "units", "role")]
    assert columns == [["span", "load"], ["m", "kg"], ["input", "target"]]


def test_serial_dates_are_no_inputs_and_names_print_in_any_locale(cli, tmp_path):
    x = np.random.default_rng(0).random(20)
    text(pd.DataFrame({"date": 45000 + np.arange(20), "Höhe": x, "y": 2 * x}))(tmp_path / "t.csv")
    done = cli("approximate", "t.csv", "fit.hidden=0", env={"PYTHONIOENCODING": "ascii"})
    assert "inputs: H\\xf6he\n" in done.stdout


def test_a_model_remembers_words_and_numbers_that_mark_missing_values(cli, tmp_path):
    x = np.random.default_rng(0).random(20)
    text(pd.DataFrame({"x": x, "y": [*2 * x[:9], "MM", -99, *2 * x[11:]]}))(tmp_path / "t.csv")
    cli("approximate", "t.csv", "fit.hidden=0", 'data.missing=["MM",-99]', "-o", "m.h5")
    assert json.loads(cli("score", "m.h5", "t.csv", "--json").stdout)["data"]["missing_cells"] == 2
