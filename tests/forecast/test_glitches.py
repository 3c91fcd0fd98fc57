import copy
import json
import runpy

import numpy as np
import pytest

from hpcgcnn import Forecaster


def wave(points, seed=0):
    return 100 + 10 * np.sin(np.arange(points) * np.pi / 6) + np.random.default_rng(seed).normal(size=points)


def with_end(series, *values):
    return np.append(series[: -len(values)], values)


@pytest.fixture(scope="module")
def fitted():
    return Forecaster([1, 2], hidden=0).fit(wave(60))


def test_the_command_does_not_forecast_from_a_glitch(cli, tmp_path):
    np.savetxt(tmp_path / "s.csv", with_end(wave(60), -9999))
    cli("forecast", "s.csv", "fit.horizons=1", "-o", "f.h5")
    summary = json.loads(cli("show", "f.h5", "--json").stdout)
    assert summary["forecast"][0]["value"] == pytest.approx(100, abs=1.5)
    assert summary["backtest"][0]["rmse"] < 3
    assert any("-9999 in row 59" in note for note in summary["notes"])


@pytest.mark.parametrize("end", [[-9999], [1e6, -500], [-9999] * 4])
def test_glitches_at_the_origin_are_holes(fitted, end):
    spoiled, holed = with_end(wave(72), *end), with_end(wave(72), *[np.nan] * len(end))
    np.testing.assert_array_equal(fitted.predict(spoiled), fitted.predict(holed))
    fits = [Forecaster(1, hidden=0).fit(series).predict() for series in (spoiled, holed)]
    np.testing.assert_array_equal(*fits)
    updates = [copy.deepcopy(fitted).update(series[60:]).predict() for series in (spoiled, holed)]
    np.testing.assert_array_equal(*updates)


def test_a_backtest_neither_reads_nor_scores_a_glitch(fitted):
    spoiled = wave(120)
    spoiled[[70, 90]] = -9999
    backtest = fitted.backtest(spoiled, 60)
    for name in ("forecast", "last_value", "linear"):
        assert np.nanmax(np.abs(getattr(backtest, name) - backtest.truth)) < 25
    np.testing.assert_allclose(backtest.forecast[11], fitted.predict(spoiled[:71]), rtol=1e-12)


def test_a_shift_of_level_is_believed_from_its_third_row():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    shifted = walk + 1000 * (np.arange(300) >= 280)
    backtest = Forecaster(1, hidden=0).fit(walk[:200]).backtest(shifted, 281)
    assert (backtest.last_value[:, 0] > 500).tolist() == [False] * 2 + [True] * 17
    assert (backtest.forecast[2:] > 500).all()
    assert Forecaster(1, hidden=0).fit(shifted[:284]).predict() > 500


def test_exported_code_skips_the_same_glitches(cli, fitted, tmp_path):
    fitted.save(tmp_path / "a.h5")
    cli("export", "a.h5", "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    series = np.r_[wave(60), -9999, wave(3), [-9999] * 12, wave(4), wave(6) + 1000]
    for end in range(60, len(series)):
        np.testing.assert_allclose(predict(series[:end]), fitted.predict(series[:end]), rtol=1e-10)
