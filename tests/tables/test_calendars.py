"""Series on calendars with closed days and hours, and on clocks that change. pandas says what comes next."""

import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn import Forecaster, InputError
from hpcgcnn.forecast.reading import read_series
from hpcgcnn.settings.deck import deck_of

DAYS = pd.date_range("2023-01-01", periods=1100)
HOURS = pd.date_range("2024-02-19 00:30", periods=1100, freq="h")
OPEN = HOURS[(HOURS.day_of_week < 5) & (HOURS.hour >= 9) & (HOURS.hour < 16)]
CALENDARS = {
    "Sunday to Thursday": DAYS[~DAYS.day_of_week.isin([4, 5])][:100],
    "no Sundays, at eight": DAYS[DAYS.day_of_week != 6][:60] + pd.Timedelta("8h"),
    "three days a week": DAYS[DAYS.day_of_week.isin([0, 2, 4])][:60],
    "the 1st and 15th": DAYS[DAYS.day.isin([1, 15])],
    "the 15th and the last": DAYS[(DAYS.day == 15) | DAYS.is_month_end],
    "dekads": DAYS[DAYS.day.isin([10, 20]) | DAYS.is_month_end],
    "market hours": OPEN,
    "market hours for eight days": OPEN[:58],
    "market hours through a change of clocks": OPEN.tz_localize("America/New_York"),
    "short Saturdays": HOURS[(HOURS.hour >= 8) & (HOURS.hour < np.array([18] * 5 + [12, 0])[HOURS.day_of_week])],
    "no nights": HOURS[HOURS.hour >= 6][:100],
    "no weekends": HOURS[HOURS.day_of_week < 5][:300],
    "local days": DAYS[:120].tz_localize("Australia/Sydney"),
    "local working days": pd.bdate_range("2023-03-01", periods=60, tz="Europe/Berlin"),
}


@pytest.fixture
def read(tmp_path):
    def series(table, fitted=None, **settings):
        table.to_csv(tmp_path / "s.csv", index=isinstance(table, pd.Series))
        return read_series(deck_of("forecast", path=str(tmp_path / "s.csv"), **settings).data, 0, fitted)

    return series


def counting(times):
    return pd.Series(np.arange(len(times)) + 0.5, pd.Index(times, name="when"), name="y")


@pytest.mark.parametrize("name", CALENDARS)
def test_closed_times_are_no_holes_and_are_not_forecast(read, name):
    whole = counting(CALENDARS[name])
    series = read(whole[:-8].drop(whole.index[20])[::-1])
    np.testing.assert_array_equal(series.record.target, whole[:-8].mask(whole == 20.5))
    expected = whole.index[-8:].tz_localize(None)
    following = series.timeline.stamps(len(whole) + np.arange(-8, 0))
    np.testing.assert_array_equal(following, expected.normalize() if "eight" in name[-5:] else expected)


@pytest.mark.parametrize("name", ["no Sundays, at eight", "dekads", "market hours through a change of clocks"])
def test_a_model_keeps_its_calendar(tmp_path, name):
    whole = counting(CALENDARS[name]) % 7
    model = Forecaster([1, 2], hidden=0, lags=2, period=0).fit(whole[:-6])
    assert model.predict().index.equals(whole.index[-6:-4])
    model.save(tmp_path / "m.h5")
    model = hpcgcnn.load(tmp_path / "m.h5").update(whole[-6:-5]).update(whole[-5:-2])
    assert model.predict().tolist() == model.predict(whole[:-2]).tolist()
    with pytest.raises(InputError, match="has a point at 2030-01-06"):
        model.update(counting(pd.to_datetime(["2030-01-06"])))


@pytest.mark.parametrize(("step", "count"), [("D", 40), ("h", 110), ("h", 600), ("5h", 200), ("2D", 60), ("14D", 60)])
def test_holes_by_chance_close_nothing(read, step, count):
    whole, random = counting(pd.date_range("2024-01-01", periods=count, freq=step)), np.random.default_rng(0)
    for _ in range(5):
        holes = whole.index[random.choice(np.arange(1, count - 1), count // 10, replace=False)]
        assert len(read(whole.drop(holes)).record) == count


@pytest.mark.parametrize(
    ("zone", "day"), [("Europe/Vienna", "10-26"), ("America/Denver", "11-02"), ("Europe/Dublin", "10-26")]
)
def test_an_hour_that_repeats_is_a_change_of_clocks(read, zone, day):
    times = pd.date_range(f"2024-{day}", periods=200, freq="15min", tz=zone)
    whole = counting(times[:-1].tz_localize(None))
    for table in whole, whole[::-1]:
        series = read(table)
        assert series.record.target.tolist() == whole.tolist() and "clocks go back" in series.notes[0]
        assert series.timeline.stamps(np.array([199])) == times[-1].tz_localize(None)
    assert read(counting(times)).timeline.stamps(np.array([0])) == times[0].tz_convert(None)


@pytest.mark.parametrize("label", [["a", "b", "c"], [7, 8, 9]])
@pytest.mark.parametrize(("name", "times"), [("ds", DAYS[:20]), ("ds", range(20)), ("n", range(20))])
def test_a_long_table_is_refused_by_its_column(read, label, name, times):
    table = pd.DataFrame({"store_id": np.repeat(label, 20), name: np.tile(times, 3), "y": np.sin(np.arange(60))})
    with pytest.raises(InputError, match="3 series, told apart by store_id"):
        read(table, column="y")
    assert len(read(table[:20], column="y").record) == 20


def test_a_long_table_may_have_two_columns_of_labels(read):
    table = pd.MultiIndex.from_product([["a", "b"], [1, 2, 3], DAYS[:9]], names=["shop", "ware", "date"]).to_frame(
        False
    )
    with pytest.raises(InputError, match="6 series, told apart by shop and ware"):
        read(table.assign(y=np.sin(np.arange(54))), column="y")


def test_time_may_run_along_the_rows(read):
    values, months = np.arange(36.0).reshape(3, 12) ** 2, pd.date_range("2001", periods=12, freq="MS")
    by_year = pd.DataFrame(values, [2001, 2002, 2003], months.strftime("%B")).assign(Annual=1).reset_index(names="Year")
    series = read(by_year[::-1])
    assert (
        series.record.target.tolist() == values.ravel().tolist() and "2001-01 to 2003-12" in series.timeline.in_words()
    )
    assert read(by_year, column="May").record.target.tolist() == values[:, 4].tolist()
    for header, span in (range(1990, 2002), "1990 to 2001"), (months.strftime("%Y-%m"), "2001-01 to 2001-12"):
        series = read(pd.DataFrame(values, ["Peru", "Chad", "Fiji"], header).reset_index(names="land"), column="chad")
        assert series.record.target.tolist() == values[1].tolist() and span in series.timeline.in_words()


def test_a_model_of_every_day_sees_closed_days_as_holes(read):
    closed = counting(CALENDARS["Sunday to Thursday"])
    assert len(read(closed, read(counting(DAYS[:50]))).record) == 138 and len(read(closed).record) == 100


def test_a_model_of_numbered_times_keeps_them(read):
    table = pd.DataFrame({"timestamp": 1704067200 + 3600 * np.arange(30), "y": np.arange(30.0)})
    fitted = read(table.assign(timestamp=3600 * np.arange(30)))
    assert read(table, fitted).timeline.times(np.array([0])) == 1704067200
    assert read(table).timeline.times(np.array([0])) == "2024-01-01"
