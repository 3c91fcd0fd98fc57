"""A program that writes a workbook's sheets to its output, as lines of text in JSON: `FILE BYTES SECONDS [SHEET]`.

calamine sets memory aside for the whole extent of a sheet, and ends the process if there is too little. So it runs
here, within limits of memory and processor time, where a workbook can end nothing else.
"""

import json
import resource
import sys
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

CELL_BYTES = 128  # in calamine and then in Python
DAMAGED = "it is damaged, or not a workbook"
FIRST_YEARS = (1899, 1900, 1904)  # in which the systems of dates begin
Sheets = dict[str, list[str] | None]


def _text(cell: object, is_clock: bool) -> str:
    if is_clock and isinstance(cell, date) and cell.year in FIRST_YEARS:  # it has run past midnight
        cell = cell.time() if isinstance(cell, datetime) else time()
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        written = repr(cell).removesuffix(".0")
        return f"{written}e0" if "." in written and "e" not in written else written  # numerals.EXACT
    return "#N/A" if isinstance(cell, CellError) else " ".join(str(cell).split())


def _lines(rows: Sequence[Sequence[object]]) -> list[str]:
    """With tabs between cells. These are in quotes, so that only one that stands alone can begin a comment."""
    are_clocks, lines = [time in map(type, column) for column in zip(*rows, strict=True)], []
    for row in rows:
        cells = list(map(_text, row, are_clocks))
        is_bare = sum(map(bool, cells)) == 1 and '"' not in "".join(cells)
        lines.append("\t".join(cell if is_bare or not cell else '"' + cell.replace('"', '""') + '"' for cell in cells))
    return lines


def _sheets(path: str, most_cells: int, wanted: str | None) -> Sheets:
    """Every worksheet; None if it was not asked for."""
    book = CalamineWorkbook.from_path(path)
    found = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets: Sheets = dict.fromkeys(sheet.name for sheet in found)
    if wanted is None:
        names = [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [name for name in sheets if name.strip().lower() == wanted.strip().lower()][:1]
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end and sheet.height * sheet.width > most_cells:
            last, right = sheet.end
            raise ValueError(f"sheet {name!r} has stray cells as far as row {last + 1:,}, column {right + 1:,}")
        sheets[name] = [""] * (sheet.start or (0, 0))[0] + _lines(sheet.to_python(preserve_errors=True))
    return sheets


def main(path: str, memory: str, seconds: str, wanted: str | None = None) -> None:
    for kind, most in {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: "0"}.items():
        if not 0 <= resource.getrlimit(kind)[0] < int(most) and sys.platform == "linux":  # macOS refuses some
            resource.setrlimit(kind, (int(most), int(most)))
    outcome: Sheets | str
    try:
        outcome = _sheets(path, int(memory) // CELL_BYTES, wanted)
    except PasswordError:
        outcome = "it is protected by a password"
    except MemoryError:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        cause = "a sheet has stray cells far from its table" if "Cell limit" in str(error) else DAMAGED
        outcome = str(error) if isinstance(error, ValueError) else f"{cause} ({error})"
    json.dump(outcome, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
