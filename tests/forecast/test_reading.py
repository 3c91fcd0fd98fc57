import numpy as np
import pandas as pd
import pytest

from hpcgcnn import InputError
from hpcgcnn.forecast.memory import series_in_memory
from hpcgcnn.forecast.reading import read_series
from hpcgcnn.settings.deck import deck_of


@pytest.fixture
def read(tmp_path):
    def series(times, values=None, **settings):
        values = range(len(times)) if values is None else values
        (tmp_path / "s.csv").write_text("time,y\n" + "".join(f"{t},{y}\n" for t, y in zip(times, values, strict=True)))
        return read_series(deck_of("forecast", path=str(tmp_path / "s.csv"), **settings).data, 0)

    return series


@pytest.mark.parametrize(
    ("frequency", "following"),
    [
        ("D", "2021-01-21"),
        ("B", "2021-01-29"),
        ("h", "2021-01-01T20:00"),
        ("MS", "2022-09"),
        ("ME", "2022-09"),
        ("QS", "2026-01"),
        ("YS", "2041-01"),
        ("30D", "2022-08-24"),
    ],
)
def test_calendar_steps_are_even_and_continue(read, frequency, following):
    series = read(pd.date_range("2021-01-01", periods=20, freq=frequency))
    assert series.record.target.tolist() == list(range(20))
    assert series.timeline.times(np.array([20]))[0] == following


def test_a_skipped_stamp_is_a_hole_and_a_long_gap_a_break(read):
    series = read([0, 1, 2, 4, 5, 1000, 1001])
    np.testing.assert_array_equal(series.record.target, [0, 1, 2, np.nan, 3, 4, 5, 6])
    assert series.record.starts.tolist() == [0, 6]
    assert "2 gaps" in series.notes[0]


def test_order_and_exact_repeats_do_not_matter(read):
    assert read([3, 2, 2, 1, 0], [30, 20, 20, 10, 0]).record.target.tolist() == [0, 10, 20, 30]


@pytest.mark.parametrize(
    ("times", "cause"), [([0, 1, 1, 2], "different values for the time 1"), ([0, 1, 2, 3, 4.5, 5.5], "from 3 to 4.5")]
)
def test_ambiguous_stamps_are_refused_with_the_cause_and_a_way_out(read, times, cause):
    with pytest.raises(InputError, match=f"{cause}.*data.timed"):
        read(times)
    assert len(read(times, timed=False).record) == len(times)


def test_empty_rows_at_either_end_are_dropped(read):
    series = read(range(6), ["", 1, -9, 3, "", ""], missing=-9)
    np.testing.assert_array_equal(series.record.target, [1, np.nan, 3])
    assert series.timeline.times(np.array([3])) == 4


def test_a_folder_of_files_is_a_list_of_recordings(tmp_path):
    for name, text in (("run2.csv", "1\n2\n3\n"), ("run10.csv", "7\n8\n")):
        (tmp_path / name).write_text(text)
    record = read_series(deck_of("forecast", path=str(tmp_path)).data, 0).record
    assert (record.target.tolist(), record.starts.tolist()) == ([1, 2, 3, 7, 8], [0, 3])


def test_pandas_stamps_show_gaps_and_survive_a_change_of_clocks():
    data = deck_of("forecast").data
    for frequency in ("h", "D"):
        index = pd.date_range("2021-03-27", periods=40, freq=frequency, tz="Europe/London")
        record = series_in_memory(pd.Series(np.arange(40.0), index).drop(index[30]), data).record
        assert np.flatnonzero(np.isnan(record.target)).tolist() == [30]


def test_the_air_quality_file_is_hourly(public_data):
    path = str(public_data / "series/AirQualityUCI.csv")
    series = read_series(deck_of("forecast", path=path, column="CO(GT)", inputs="T", missing=-200).data, 0)
    assert series.record.values.shape == (9357, 2)
    assert np.isnan(series.record.values).sum(0).tolist() == [1683, 366]
    assert series.timeline.times(np.array([9357]))[0] == "2005-04-04T15:00"
