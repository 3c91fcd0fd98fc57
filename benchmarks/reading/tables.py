"""Reading a table in each format, beside pandas, calamine or NumPy: `python -m benchmarks.reading.tables [CASE ...]`.

Most tables have four columns. Workbooks are read by a child process, whose processor time is counted.
"""

from benchmarks.reading import compare  # isort: skip

import re
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data

TEXT_ROWS, SHEET_ROWS, XLS_ROWS = 1_000_000, 200_000, 65_000  # the larger of the two sizes; .xls holds no more
BLOCK = 5_000  # rows that are written by a library, and then repeated: writing takes far longer than reading
WIDE = 4_000
EUROPEAN = {"sep": ";", "decimal": ","}


def numbers(rows: int, decimals: int = 17) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4)).round(decimals), columns=list("abcd"))


def write_text(path: Path, rows: int, decimals: int = 4, dates: str = "", title: str = "", **options: str) -> None:
    header, *lines = numbers(BLOCK, decimals).iloc[:, 1 if dates else 0 :].to_csv(index=False, **options).splitlines()
    lines *= rows // BLOCK
    if dates:
        stamps = (np.datetime64("2000-01-01T00:00") + np.arange(rows)).astype(str).tolist()
        if dates == "day first":
            stamps = [f"{stamp[8:10]}/{stamp[5:7]}/{stamp[:4]} {stamp[11:]}" for stamp in stamps]
        separator = options.get("sep", ",")
        header, lines = f"date{separator}{header}", list(map(separator.join, zip(stamps, lines, strict=True)))
    path.write_text("\n".join([title + header, *lines, ""]))


def write_thousands(path: Path, rows: int) -> None:
    header, *lines = (1e5 * numbers(BLOCK)).to_csv(index=False, sep=";", float_format="{:,.2f}".format).splitlines()
    path.write_text("\n".join([header, *lines * (rows // BLOCK), ""]))


def write_ragged(path: Path, rows: int) -> None:
    """Rows end at their last value, as some programs write them."""
    header, *lines = numbers(BLOCK, 4).to_csv(index=False).splitlines()
    lines = [line.rpartition(",")[0] if k % 3 == 0 else line for k, line in enumerate(lines)]
    path.write_text("\n".join([header, *lines * (rows // BLOCK), ""]))


def write_wide(path: Path, rows: int) -> None:
    line = ",".join(map(str, numbers(WIDE // 4, 4).to_numpy().ravel()))
    path.write_text("\n".join([",".join(f"c{k}" for k in range(WIDE)), *[line] * rows, ""]))


def write_unicode_text(path: Path, rows: int) -> None:
    write_text(path, rows, sep="\t")
    path.write_text(path.read_text(), "utf-16")


def write_workbook(path: Path, rows: int) -> None:
    """The sheet of .xlsx or .ods is XML, in which a block of rows can be repeated."""
    small = path.with_stem("block")
    if not small.exists():
        numbers(BLOCK // 5).to_excel(str(small), index=False, header=False)
    with zipfile.ZipFile(small) as given, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:
        for name in given.namelist():
            text = given.read(name).decode()
            if name.endswith(("sheet1.xml", "content.xml")):
                tag = "row" if path.suffix == ".xlsx" else "table:table-row"
                start, stop = text.index(f"<{tag}"), text.rindex(f"</{tag}>") + len(tag) + 3
                text = text[:start] + _renumbered(text[start:stop], rows, BLOCK // 5) + text[stop:]
            made.writestr(name, text)


def _renumbered(block: str, rows: int, length: int) -> str:
    form = re.sub(r' r="([A-Z]*)(\d+)"', lambda found: f' r="{found[1]}{{{int(found[2]) - 1}}}"', block)
    return "".join(form.format(*range(first + 1, first + length + 1)) for first in range(0, rows, length))


def write_xls(path: Path, rows: int) -> None:
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), value in np.ndenumerate(numbers(rows).to_numpy()):
        sheet.write(row, column, value)
    book.save(path)


def calamine(path: Path) -> object:
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


# For each case: the suffix, the most rows, the writer and the library's own reader.
CASES: dict[str, tuple[str, int, Callable[[Path, int], object], Callable[[Path], object]]] = {
    "CSV, 17 digits": (".csv", TEXT_ROWS, partial(write_text, decimals=17), pd.read_csv),
    "TSV": (".tsv", TEXT_ROWS, partial(write_text, sep="\t"), partial(pd.read_csv, sep="\t")),
    "TSV in UTF-16": (".txt", TEXT_ROWS, write_unicode_text, partial(pd.read_csv, sep="\t", encoding="utf-16")),
    "spaces": (".dat", TEXT_ROWS, partial(write_text, sep=" "), partial(pd.read_csv, sep=r"\s+")),
    "title, semicolons, decimal commas": (
        ".csv",
        TEXT_ROWS,
        partial(write_text, title="Run 7\n\n", **EUROPEAN),
        partial(pd.read_csv, skiprows=2, **EUROPEAN),
    ),
    "CSV, ISO dates": (".csv", TEXT_ROWS, partial(write_text, dates="ISO"), partial(pd.read_csv, parse_dates=[0])),
    "CSV, day-first dates": (
        ".csv",
        TEXT_ROWS // 5,
        partial(write_text, dates="day first"),
        partial(pd.read_csv, parse_dates=[0], dayfirst=True),
    ),
    "marks between thousands": (".csv", TEXT_ROWS // 10, write_thousands, partial(pd.read_csv, sep=";", thousands=",")),
    "ragged rows": (".csv", TEXT_ROWS, write_ragged, pd.read_csv),
    "4,000 columns": (".csv", 5_000, write_wide, pd.read_csv),
    "xlsx": (".xlsx", SHEET_ROWS, write_workbook, calamine),
    "ods": (".ods", SHEET_ROWS, write_workbook, calamine),
    "xls": (".xls", XLS_ROWS, write_xls, calamine),
    "npy": (".npy", 10 * TEXT_ROWS, lambda path, rows: np.save(path, numbers(rows).to_numpy().copy()), np.load),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for case in sys.argv[1:] or CASES:
            suffix, most, write, library = CASES[case]
            for rows in most // 10, most:
                path = Path(folder, f"table{suffix}")
                write(path, rows)
                ours = partial(read_table, str(path), Data(), timed=True)
                assert ours().values.shape == (rows, WIDE if write is write_wide else 4)
                compare(case, f"{rows:,} rows", ours, partial(library, path))


if __name__ == "__main__":
    main()
