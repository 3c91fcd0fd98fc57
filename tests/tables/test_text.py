import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data

CLEAN = [[1.5, 2000], [-0.25, 3], [1234.5, 40]]


@pytest.fixture
def read(tmp_path):
    def written(text, timed=False, **settings):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(str(tmp_path / "table.csv"), Data(**settings), timed)

    return written


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2000\n-0.25,3\n1234.5,40\n",
        "\ufeffa;b\r\n1,5;2.000\r\n-0,25;3\r\n1.234,5;40\r\n;\r\n",
        'a,b\n"1.5","2,000"\n\u22120.25,3\n"$1,234.50",40',
        "Run 7, 2024\n\n2024-03-01\na\tb\n[m]\t[s]\n1.5\t2e3\n\n-.25\t3\n1 234.5\t40\nTotal\t2043\nSource: us\n",
        "# made by savetxt\n# a b\n  1.5   2.0D3\n# a remark\n-0.25\t3\n1234.5 40\n",
        "| a | b |\n|---|---|\n| 1.5 | 2000 |\n| -0.25 | 3 |\n| 1234.5 | 40 |\n",
        ",a,b\n0,1.5,2000\n1,-0.25,3\n2,1234.5,40\n",
        '"a" "b"\n"1" 1.5 2000\n"2" -0.25 3\n"3" 1234.5 40\n',
        'site, a, b,\n"Oslo, N", 1.5, 2000,\nsite, a, b,\nNew York, -0.25, 3,\nRome, 1234.5, 40,\n',
    ],
)
def test_a_table_reads_alike_however_it_is_saved(read, text):
    table = read(text)
    assert table.numeric_columns() == table.indices(["A", "b"], "data.inputs")
    np.testing.assert_array_equal(table.take(table.numeric_columns()), CLEAN)


@given(
    st.lists(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3), min_size=1),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_comes_back_exactly(tmp_path_factory, rows, marks, header):
    path = tmp_path_factory.mktemp("tables") / "table.txt"
    frame = pd.DataFrame([*rows, [0.5, 0.5, 0.5]], columns=["x", "y", "z"])
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(read_table(str(path), Data()).take([0, 1, 2]), frame)


def test_missing_values(read):
    table = read("a,b\n,1\nNA,-99\n#N/A,2\n3,\n", missing=-99)
    np.testing.assert_array_equal(table.take([0, 1]), [[np.nan, 1], [np.nan, np.nan], [np.nan, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,4x\n5,6\n", "line 4, column b: '4x' is not a number"),
        ("a\nabout 1.5\n2\n3\n", "line 2, column a"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "line 3: 3 cells"),
        ("a b c\n1 2 3\n3 4\n5 6 7\n", "line 3: 2 cells"),
        ("a;b\n1,234;1\n2,500;2\n", "data.decimal"),
        ("value\n1,5\n2,25\n", "data.decimal"),
        ("day,a\n01/02/2024,1\n03/02/2024,2\n04/07/2024,3\n", "data.day_first"),
        ("day,a\n2024-01-01,1\n2024-02-31,2\n2024-03-01,3\n", "line 3: '2024-02-31' is not a date"),
        ("a,b\n" + "1,2\n" * 9 + '"3,4\n5,6\n', "line 11: a quotation mark"),
        ("a,b\n", "no table of numbers"),
        ("", "no table of numbers"),
        ("a\0,\0b\0", "UTF-8"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        table = read(text, timed=True)
        table.take(table.numeric_columns())


def test_settings_settle_a_doubt(read):
    assert read("value\n1,5\n2,25\n", decimal=",").values.tolist() == [[1.5], [2.25]]
    assert read("a;b\n1,234;1\n", decimal=".").values.tolist() == [[1234, 1]]
    assert read("d,a\n01/02/2024,1\n", timed=True, day_first=True).times[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize(
    "rows",
    [
        ["date,v", "2024-01-01", "2024-02-01", "2024-03-01"],
        ["date,v", "2024-01-01T00:00:00+01:00", "2024-02-01T00:00Z", "2024-03-01 00:00"],
        ["date,v", "01.01.2024", "01.02.2024", "01.03.2024"],
        ["date,v", "20240101", "20240201", "20240301"],
        ["month,v", "Jan 2024", "Feb 2024", "Mar 2024"],
        ["Year,Month,v", "2024,1", "2024,2", "2024,3"],
        ["2024,1", "2024,2", "2024,3"],
        ["period,v", "202401", "202402", "202403"],
        ["yr,mon,v", "2024,Jan", "2024,February", "2024,MAR"],
        ["d,h,v", "2023-12-31,24:00", "2024-02-01 00:00:00,00:00", "2024-03-01,12:00 AM"],
        ["d,h,v", "1.1.2024,00.00.00", "1.2.2024,00.00.00", "1.3.2024,00.00.00"],
    ],
)
def test_time_stamps(read, rows):
    table = read("\n".join([*rows[:-3], *(f"{row},7.5" for row in rows[-3:])]), timed=True)
    np.testing.assert_array_equal(table.times, np.arange("2024-01", "2024-04", dtype="datetime64[M]"))
    assert table.take([table.only_series()]).tolist() == [[7.5]] * 3


def test_columns_by_name_or_number(read):
    table = read("T,flow\n3,1\n1,2\n2,3\n", timed=True)
    assert table.times is None
    assert table.indices(["FLOW", 0, "1"], "data.inputs") == [1, 0, 1]
    with pytest.raises(InputError, match=r"data\.column: .* did you mean flow"):
        table.index("flwo", "data.column")
    with pytest.raises(InputError, match=r"Set data\.column to one of 0 \(T\), 1 \(flow\)"):
        table.only_series()


def test_npy(tmp_path):
    path = tmp_path / "table.npy"
    np.save(path, np.array([250, 3], ">u2"))
    assert read_table(str(path), Data()).values.tolist() == [[250], [3]]
    for refused in np.zeros((2, 2, 2)), np.array([{}], object), np.array(["a"]), np.zeros(0):
        np.save(path, refused)
        with pytest.raises(InputError, match=r"table\.npy"):
            read_table(str(path), Data())


@pytest.mark.parametrize(
    ("name", "column", "rows", "first", "time"),
    [
        ("series/AirQualityUCI.csv", "C6H6(GT)", 9357, 11.9, "2004-03-10T18"),
        ("series/SN_m_tot_V2.0.csv", 3, 3242, 96.7, "1749-01"),
        ("series/co2_mm_mlo.txt", 4, 719, 315.71, "1958-03"),
        ("series/santafe_laser.npy", 0, 10093, 86, None),
        ("tables/Hahn1.dat", "x", 236, 24.41, None),
        ("tables/airfoil_self_noise.dat", "target", 1503, 126.201, None),
    ],
)
def test_public_files(public_data, name, column, rows, first, time):
    table = read_table(str(public_data / name), Data(), timed=True)
    values = table.take([table.index(column, "data.column")])
    assert (len(values), values[0, 0]) == (rows, first)
    assert table.times[0] == np.datetime64(time) if time else table.times is None


def test_what_could_be_lost_data_is_noted(read):
    assert "taken for names" in read("0,1,2\n1,2,3\n2,3,5\n").notes[0]
    assert "1 lines among the values" in read("v\n1\n2\n\n4\n").notes[0]
    assert not read("v\n\n1\n2\n4\n\n").notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_that_spreadsheets_save(tmp_path, encoding):
    (tmp_path / "t.txt").write_bytes("Höhe\tT [°C]\r\n1\u00a0234,5\t2\r\n7\t3\r\n".encode(encoding))
    table = read_table(str(tmp_path / "t.txt"), Data())
    assert (table.names, table.values.tolist()) == (["Höhe", "T [°C]"], [[1234.5, 2], [7, 3]])
    assert table.index("t", "data.column") == 1 and table.quantity(1).units == "°C"


@pytest.mark.parametrize(
    ("text", "names", "units"),
    [
        ("x,y\n[m],(m/s)\n", ["x", "y"], ["m", "m/s"]),
        ("x,y\n-,-\n", ["x", "y"], ["", ""]),
        ("time,y\nseconds,Celsius\n", ["time", "y"], ["seconds", "Celsius"]),
        ("# x,y\n# m,kg\n", ["x", "y"], ["m", "kg"]),
        ("Station,Oslo\nx,flow (m3/s)\n", ["x", "flow (m3/s)"], ["", "m3/s"]),
        ("CO(GT),u[0]\n", ["CO(GT)", "u[0]"], ["", ""]),
    ],
)
def test_units(read, text, names, units):
    table = read(text + "1,2\n3,4\n")
    assert (table.names, [table.quantity(k).units for k in (0, 1)], len(table.values)) == (names, units, 2)


SPECTRA = np.random.default_rng(0).random((8, 3)).round(3)


@pytest.mark.parametrize(
    ("header", "label", "scale"),
    [
        ("400,410,420", "", 1),
        ("400.5,412.25,431", "", 1),
        ("2019,2020,2021", "", 4000),
        ("country,2019,2020,2021", "Peru,", 4000),
        (",2021,2020,2019", "Peru,", 1),
        ("Spectra\nsample,400,410,420", "a,", 1),
        ("time,0.1,0.2,0.4", "7,", 1),
        ("date,10,20,30", "2024-01-01,", 40),
    ],
)
def test_a_header_of_numbers(read, header, label, scale):
    rows = "".join(f"{label}{a},{b},{c}\n" for a, b, c in scale * SPECTRA)
    table = read(f"{header}\n{rows}")
    assert table.names == header.split("\n")[-1].split(",")
    np.testing.assert_array_equal(table.values[:, -3:], scale * SPECTRA)
    assert not any(read(rows).names)


def test_data_header_settles_a_first_row_of_numbers(read):
    rows = "".join(f"{a},{b},{c}\n" for a, b, c in SPECTRA)
    assert len(read(f"400,410,420\n{rows}", header=False).values) == 9
    assert read(f"0.5,0.3,0.4\n{rows}", header=True).names == ["0.5", "0.3", "0.4"]
    assert len(read(f"a,b,c\n400,410,420\n{rows}", header=True).values) == 9
    assert read(f"id,400,410\n{rows}").index(410, "data.column") == 2


@pytest.mark.parametrize("footer", ["a,Median,4\n", ",45,90\n", "Std dev,3,6\nMax,9,18\n\nMeasured by us\n"])
def test_rows_of_totals_are_no_data(read, footer):
    table = read("site,x,y\n" + "".join(f"a,{k},{2 * k}\n" for k in range(10)) + footer)
    assert table.take([1]).ravel().tolist() == list(range(10)) and "up to line 11" in table.notes[0]


def test_a_large_file_comes_back_exactly_and_names_the_line_of_a_fault(tmp_path):
    path = tmp_path / "t.csv"
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8000, 3)) * [1e-300, 1, 1e300], columns=list("xyz"))
    for encoding in "utf-8-sig", "utf-16":
        frame.to_csv(path, index=False, header=False, encoding=encoding)
        np.testing.assert_array_equal(read_table(str(path), Data()).values, frame)
    frame.assign(y=frame["y"].astype(object).mask(frame.index == 5000, "low")).to_csv(path, index=False)
    with pytest.raises(InputError, match="line 5002, column y: 'low'"):
        read_table(str(path), Data()).take([1])


def test_line_breaks_in_quoted_cells(read):
    table = read('site,"Flow\r\n(m3/s)",b\n"Oslo\nNorth",1,2\n5" pipe,3,4\nRome,5,x\nBern,7,8\n')
    assert (table.names[1], table.take([1]).ravel().tolist()) == ("Flow (m3/s)", [1, 3, 5, 7])
    assert "line 6" in table.faults[2]


def test_hours_show_which_way_a_few_days_read(read):
    hours = pd.date_range("2024-03-01", periods=72, freq="h")
    for spelling in "%d/%m/%Y,%H:%M", "%m/%d/%Y,%H:%M", "%d/%m/%y %H:%M":
        table = read("".join(f"{hour:{spelling}},7\n" for hour in hours), timed=True)
        np.testing.assert_array_equal(table.times, hours)


@pytest.mark.parametrize(
    "text",
    [
        "week,sold\n1,950\n2,2.785\n3,1.200\n4,980\n",
        "week;sold\n1;1.950\n2;2.785\n3;1.200\n4;1.980\n",
        "Datum\tsold\n01.01.2024\t1.950\n02.01.2024\t2.785\n03.01.2024\t1.200\n04.01.2024\t1.980\n",
    ],
)
def test_points_that_may_stand_between_thousands_are_refused(read, text):
    with pytest.raises(InputError, match=r"line [23], column sold: .* data\.decimal"):
        read(text).take([1])
    assert [read(text, decimal=mark).take([1])[1, 0] for mark in ",."] == [2785, 2.785]


@pytest.mark.parametrize("text", ["a,b\n1,2.785\n2,1.200\n", "a;b\n0.5;2.785\n2;950\n", "a;b\n1;2.785\n2;1950\n"])
def test_points_that_cannot_stand_between_thousands_are_read(read, text):
    assert read(text).take([1])[0, 0] == 2.785


def test_a_mistyped_first_or_last_row_is_neither_header_nor_footer(read):
    assert "line 2" in read("date,v\n2024-01-01,low\n2024-01-02,1\n2024-01-03,2\n").faults[1]
    assert "line 4" in read("date,v\n2024-01-01,0\n2024-01-02,1\n2024-01-03,low\n").faults[1]


@pytest.mark.parametrize(
    ("names", "spelling", "step"),
    [
        *(("date", spelling, "MS") for spelling in ("%b-%y", "%d/%m/%y", "%YM%m", "%Y.%m", "%m.%Y", "%d%b%Y")),
        ("date", "%Y%m%d%H", "h"),
        ("date,hour", "%Y-%m-%d,%H", "h"),
        ("year,doy", "%Y,%j", "D"),
        *(
            (names, spelling, "QS")
            for names, spelling in [("date", "%Y Q{}"), ("date", "Q{} %Y"), ("year,quarter", "%Y,{}")]
        ),
    ],
)
def test_further_spellings_over_many_years(read, names, spelling, step):
    times = pd.date_range("1965-01-01", periods=480 if step == "MS" else 150, freq=step)
    rows = "".join(f"{time.strftime(spelling).format(time.quarter)},7.5\n" for time in times)
    table = read(f"{names},v\n{rows}", timed=True)
    np.testing.assert_array_equal(table.times, times)
    assert table.names[table.only_series()] == "v"


@pytest.mark.parametrize(
    ("name", "spelling"), [("date", "day %j of %Y"), ("", "%Y|%d|%m"), ("When", "d%j"), ("date", "%Y~%m~%d %z")]
)
def test_times_that_are_not_understood_are_refused_until_they_have_a_format(read, name, spelling):
    times = pd.date_range("1900-01-01" if "%Y" not in spelling else "2024-01-01", periods=30, tz="Etc/GMT-1")[::-1]
    text = f"{name}\tv\n" + "".join(f'"{time:{spelling}}"\t7.5\n' for time in times)
    with pytest.raises(InputError, match=r"not understood. Set data\.time_format"):
        read(text, timed=True)
    np.testing.assert_array_equal(read(text, timed=True, time_format=spelling).times, times.tz_localize(None))


def test_a_format_may_span_columns_and_is_checked(read):
    text = "v d m y\n7.5 01 02 24\n8 02 02 24\n"
    table = read(text, timed=True, time_format="%d %m %y")
    assert (str(table.times[1])[:10], table.only_series()) == ("2024-02-02", 0)
    for pattern, cause in [("%Y-%m", "fits no column"), ("%Q", "not a strptime pattern")]:
        with pytest.raises(InputError, match=cause):
            read(text, timed=True, time_format=pattern)
    with pytest.raises(InputError, match="line 4: '31 02 24' does not follow"):
        read(text + "9 31 02 24\n", timed=True, time_format="%d %m %y")


@pytest.mark.parametrize(
    ("name", "number", "step"),
    [
        ("timestamp", lambda time: time.value // 10**9, "h"),
        ("OpenTime", lambda time: time.value // 10**6, "min"),
        ("ts", lambda time: time.value, "s"),
        ("k", lambda time: time.value // 10**3, "D"),
        ("Order Date", lambda time: time.to_julian_date() - 2415018.5, "B"),
        ("month", lambda time: time.to_julian_date() - 2415018.5, "MS"),
        ("time", lambda time: round(time.to_julian_date() - 2415018.5, 6), "15min"),
    ],
)
def test_counts_of_seconds_or_days_are_dates(read, name, number, step):
    times = pd.date_range("2024-01-01", periods=40, freq=step)[::-1]
    table = read(f"{name},v\n" + "".join(f"{number(time)},7.5\n" for time in times), timed=True)
    np.testing.assert_array_equal(table.times, times)
    assert "since" in table.facts["time_read_as"]


@pytest.mark.parametrize(
    ("names", "spelling", "step"),
    [
        ("week", "{0:%G%V}", "W-MON"),
        ("year,week", "{0:%G,%V}", "W-MON"),
        ("date", "{0:%d%m%Y}", "D"),
        ("date", "{0:%y/%m/%d}", "B"),
        ("Datum", "Mo {0:%d.%m.%y}", "D"),
        ("quarter", "{0.year}.{0.quarter}", "QS"),
        ("period", "{0.year}{0.quarter}", "QS"),
        ("year,part", "{0.year},Q{0.quarter}", "QS"),
        ("Year,Period", "{0:%Y,M%m}", "MS"),
        ("season", "{0.year}-{1:%y}", "YS"),
        ("", "{0:%Y%m}", "MS"),
    ],
)
def test_codes_for_dates_with_the_newest_first(read, names, spelling, step):
    times = pd.date_range("2000-01-01", periods=60, freq=step)[::-1]
    rows = "".join(f"{spelling.format(time, time + pd.DateOffset(years=1))},7.5\n" for time in times)
    np.testing.assert_array_equal(read(f"{names},v\n{rows}" if names else rows, timed=True).times, times)


def test_durations_are_seconds(read):
    for spans in pd.timedelta_range(0, periods=30, freq="h"), [f"{hour}:00:00" for hour in range(30)]:
        assert read("time,v\n" + "".join(f"{span},7\n" for span in spans), timed=True).times[-1] == 29 * 3600


def test_other_numbers_are_no_dates(read):
    assert read("time,v\n" + "".join(f"{45000 + k / 2},1\n" for k in range(9)), timed=True).times[1] == 45000.5
    for name, low in ("population", 10**9), ("sales_per_day", 40_000), ("lap_time", 60):
        values = low + np.random.default_rng(0).integers(0, 9000, 30)
        assert read(f"{name},v\n" + "".join(f"{value},1\n" for value in values), timed=True).times is None


def test_a_missing_value_may_be_a_word(read):
    table = read("t,v\n0,MM\n1,T\n2,0\n3,4\n4,MM\n", timed=True, missing=("MM", "T", 0))
    np.testing.assert_array_equal(np.c_[table.times, table.take([1])].T, [range(5), [np.nan] * 3 + [4, np.nan]])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Price,Close,Open\nTicker,A,A\nDate,,", ["Date", "Close", "Open"]),
        ("Ticker,A,A\nPrice,Close,Open\nDate,,", ["Date", "Close", "Open"]),
        ("Price,Close,,Open,\nTicker,A,B,A,B\nDate,,,,", ["Date", "Close A", "Close B", "Open A", "Open B"]),
        (",North,,South,\ndate,T,p,T,p\n,K,Pa,K,Pa", ["date", "North T", "North p", "South T", "South p"]),
        ("Date,Flow,,Level,\n,in,out,in,out", ["Date", "Flow in", "Flow out", "Level in", "Level out"]),
        (",Gauge,\ndate,flow,level", ["date", "flow", "level"]),
    ],
)
def test_a_header_of_several_rows(read, header, names):
    table = read(f"{header}\n" + "".join(f"2024-01-0{day}{',7.5' * (len(names) - 1)}\n" for day in (1, 2, 3)))
    assert (table.names, len(table.values)) == (names, 3)


@pytest.mark.parametrize(
    ("names", "spelling"),
    [
        *(("date", f"%Y-%m-%d{clock}") for clock in (" %H:%M CET", " %H", "T%H", "_%H:%M:%S", " %Hh%M", " %I %p")),
        *(("date", f"%Y%m%d{clock}") for clock in ("T%H%M", "T%H%M%SZ", " %H:%M", "_%H%M%S")),
        *(("date", spelling) for spelling in ("%a %b %d %H:%M:%S UTC %Y", "%d%b%Y:%H:%M:%S", "%Y:%m:%d %H:%M:%S")),
        *(("date", spelling) for spelling in ("%m/%d/%Y %I:%M %p", "%d/%m/%Y %H", "%y-%m-%d %H:%M")),
        ("date,time", "%Y-%m-%d,%H%M"),
        ("span", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
        ("date,span", "%d.%m.%Y,%H:%M - %H:59"),
        ("date,time", "%Y%m%d,%H:%M"),
        ("YYYY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M"),
    ],
)
def test_hours_with_a_gap(read, names, spelling):
    times = pd.date_range("2024-01-31", periods=72, freq="h").delete(40)
    table = read(f"{names},v\n" + "".join(f"{time:{spelling}},7\n" for time in times), timed=True)
    np.testing.assert_array_equal(table.times, times)
    assert table.names[table.only_series()] == "v"


def test_a_date_and_a_whole_number_are_two_cells(read):
    assert read("2024-01-01 12\n2024-01-02 13\n", timed=True).take([1]).tolist() == [[12], [13]]
    assert read("day v\n2024-01-01 12,5\n2024-01-02 13,5\n", timed=True).take([1]).tolist() == [[12.5], [13.5]]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M %Z", "%a %b %d %H:%M:%S %Z %Y"])
@pytest.mark.parametrize(("zone", "day", "winter"), [("Europe/Berlin", "10-26", 1), ("America/Chicago", "11-02", -6)])
def test_named_zones_keep_the_winter_clock(read, spelling, zone, day, winter):
    times = pd.date_range(f"2024-{day}", periods=48, freq="h", tz=zone)
    table = read("date,v\n" + "".join(f"{time:{spelling}},7\n" for time in times), timed=True)
    np.testing.assert_array_equal(table.times - table.offsets, times.tz_convert(None) + pd.Timedelta(hours=winter))


@pytest.mark.parametrize("spelling", ["%b-%y", "%d/%m/%y", "%d.%m.%y"])
@pytest.mark.parametrize(("first", "last"), [("1950", "1960"), ("1901", "1999"), ("1890", "2024"), ("2020", "2035")])
def test_years_of_two_digits(read, spelling, first, last):
    times = pd.date_range(first, last, freq="QS")
    for order in times, times[::-1]:
        table = read("date,v\n" + "".join(f"{time:{spelling}},7\n" for time in order), timed=True)
        np.testing.assert_array_equal(table.times, order)


@pytest.mark.parametrize(
    ("spelling", "step"), [("%G-W%V", "W-MON"), *((each, "D") for each in ("%y%m%d", "%Y%j", "%Y-%j", "%Y_%m_%d"))]
)
def test_weeks_and_short_dates(read, spelling, step):
    times = pd.date_range("2020-12-14", periods=60, freq=step)
    table = read("date,v\n" + "".join(f"{time:{spelling}},7\n" for time in times), timed=True)
    np.testing.assert_array_equal(table.times, times)
