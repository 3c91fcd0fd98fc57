import datetime as dt

import numpy as np
import openpyxl
import pytest

from hpcgcnn import InputError
from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data

ROWS = [[dt.date(2024, 1, 1 + k), 1.5 * k, 2000 + k] for k in range(6)]
TABLE = [["date", "a", "b"], *ROWS]
NOTES = [["Exported", dt.date(2024, 2, 1)], ["Version", 3]]


@pytest.fixture
def read(tmp_path):
    def written(sheets, hidden=(), **settings):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items() if isinstance(sheets, dict) else [("Data", sheets)]:
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.XLSX")
        return read_table(str(tmp_path / "book.XLSX"), Data(**settings), timed=True)

    return written


@pytest.mark.parametrize(
    "sheets",
    [
        TABLE,
        [["Run 7"], [], *([None, None, *row] for row in TABLE)],
        [TABLE[0], [None, "m", "kg"], *ROWS[:2], [], ["# a remark"], TABLE[0], *ROWS[2:]],
        [*TABLE, ["Total", 22.5, 12015], [], ["Source: us"]],
        [TABLE[0], *([f"{day:%d.%m.%Y}", f"{a}".replace(".", ","), f" {b}"] for day, a, b in ROWS)],
        [*TABLE[:3], [str(ROWS[2][0]), "3", "2,002.0"], *ROWS[3:]],
        [[*row, "#7" if k % 2 else "x\ny"] for k, row in enumerate(TABLE)],
        {"About": NOTES, "Data": TABLE, "Empty": []},
    ],
)
def test_a_sheet_reads_alike_however_it_is_laid_out(read, sheets):
    table = read(sheets)
    assert (table.names[:3], table.numeric_columns(), table.facts["sheet"]) == (TABLE[0], [1, 2], "Data")
    assert table.take([1, 2]).tolist() == [row[1:] for row in ROWS]
    assert table.times.astype("datetime64[D]").tolist() == [row[0] for row in ROWS]


def test_sheets_are_listed_or_chosen(read):
    sheets = {"North": TABLE, "South": TABLE[:-1]}
    with pytest.raises(InputError, match=r"Set data.variable to one of 'North' \(6 rows\), 'South' \(5 rows\)"):
        read(sheets)
    with pytest.raises(InputError, match="no sheet 'Suth', only North, South"):
        read(sheets, variable="Suth")
    assert len(read(sheets, variable="south").values) == len(read(sheets, hidden=["North"]).values) == 5


def test_errors_are_missing_and_words_are_refused_by_row(read):
    np.testing.assert_array_equal(read([["a"], [1], ["#DIV/0!"], [3]]).take([0]).ravel(), [1, np.nan, 3])
    with pytest.raises(InputError, match="sheet 'Data', row 5, column a: 'low' is not a number"):
        read([[], *TABLE[:3], [ROWS[2][0], "low", 1], *ROWS[3:]]).take([1])


def test_date_and_time_cells(read):
    moments = [dt.datetime(2024, 1, 1, 22) + dt.timedelta(hours=k) for k in range(5)]
    assert read([["when", "a"], *([moment, 1] for moment in moments)]).times.tolist() == moments
    assert read([["d", "h", "a"], *([each.date(), each.time(), 1] for each in moments)]).times.tolist() == moments
    assert read([["time", "a"], *([dt.timedelta(hours=9 * k), 1] for k in range(5))]).times[-1] == 36 * 3600


def test_a_header_of_numbers_or_of_signs(read):
    assert read([["country", 2019, 2020], *(["Peru", a, b] for _, a, b in ROWS)]).names == ["country", "2019", "2020"]
    assert read([["% yield", "#"], *(row[1:] for row in ROWS)]).names == ["% yield", "#"]


def test_text_that_is_called_xls(tmp_path):
    (tmp_path / "logger.xls").write_text("a\tb\n1\t2\n")
    assert read_table(str(tmp_path / "logger.xls"), Data()).values.tolist() == [[1, 2]]


def test_a_clock_that_was_filled_down_runs_past_midnight(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "y"])
    for k in range(12):
        book.active.append([(140 + k) / 144, 1.273])
        book.active.cell(k + 2, 1).number_format = "h:mm"
    book.save(tmp_path / "a.xlsx")
    table = read_table(str(tmp_path / "a.xlsx"), Data(), timed=True)
    assert (np.diff(table.times) == np.timedelta64(10, "m")).all() and table.take([1])[0] == 1.273
