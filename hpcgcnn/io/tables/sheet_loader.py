"""A program that writes a workbook's sheets to its output: `FILE BYTES SECONDS [SHEET]`.

calamine sets memory aside for the whole extent of a sheet, and ends the process if there is too little. So it runs
here, within limits of memory and processor time, where a workbook can end nothing else. Only modules that load at once
are imported.
"""

import gc
import marshal
import resource
import struct
import sys
from datetime import timedelta

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

CELL_BYTES = 128  # in calamine and then in Python
DAMAGED = "it is damaged, or not a workbook"
BLOCK_ROWS = 512
NUMBERS, NAN = {float, int, bool}, float("nan")
# float64, with NaN for each cell that is no number; the rows of those cells; and their text
Column = tuple[bytearray, list[int], list[str]]
Sheet = tuple[int, list[Column]]  # with the index of its first row


def _text(cell: object) -> str:
    return "#N/A" if type(cell) is CellError else str(cell.total_seconds() if type(cell) is timedelta else cell)


def _columns(rows: list[list[float]], width: int) -> list[Column]:
    """Cell by cell only in the blocks of a column that hold more than numbers."""
    columns: list[Column] = [(bytearray(), [], []) for _ in range(width)]
    for first in range(0, len(rows), BLOCK_ROWS):
        block: list[float] = []
        for row in rows[first : first + BLOCK_ROWS]:
            block += row
        for k, (numbers, places, texts) in enumerate(columns):
            cells = block[k::width]
            try:
                numbers += struct.pack(f"{len(cells)}d", *cells)
            except struct.error:
                others = [place for place, cell in enumerate(cells) if type(cell) not in NUMBERS]
                places += [first + place for place in others]
                texts += [_text(cells[place]) for place in others]
                numbers += struct.pack(f"{len(cells)}d", *[cell if type(cell) in NUMBERS else NAN for cell in cells])
    return columns


def _sheets(path: str, most_cells: int, wanted: str | None) -> dict[str, Sheet | None]:
    """Every worksheet; None if it was not asked for."""
    book = CalamineWorkbook.from_path(path)
    found = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets: dict[str, Sheet | None] = dict.fromkeys(sheet.name for sheet in found)
    if wanted is None:
        names = [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [name for name in sheets if name.strip().lower() == wanted.strip().lower()][:1]
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end and sheet.height * sheet.width > most_cells:
            last, right = sheet.end
            raise ValueError(f"sheet {name!r} has stray cells as far as row {last + 1:,}, column {right + 1:,}")
        rows: list[list[float]] = sheet.to_python(preserve_errors=True)  # type: ignore[assignment]
        sheets[name] = (sheet.start or (0, 0))[0], _columns(rows, sheet.width)
    return sheets


def main(path: str, memory: str, seconds: str, wanted: str | None = None) -> None:
    for kind, most in {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: "0"}.items():
        if not 0 <= resource.getrlimit(kind)[0] < int(most) and sys.platform == "linux":  # macOS refuses some
            resource.setrlimit(kind, (int(most), int(most)))
    gc.disable()
    outcome: dict[str, Sheet | None] | str
    try:
        outcome = _sheets(path, int(memory) // CELL_BYTES, wanted)
    except PasswordError:
        outcome = "it is protected by a password"
    except MemoryError:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        cause = "a sheet has stray cells far from its table" if "Cell limit" in str(error) else DAMAGED
        outcome = str(error) if isinstance(error, ValueError) else f"{cause} ({error})"
    sys.stdout.buffer.write(marshal.dumps(outcome, 2))  # the last version that does not look for shared objects


if __name__ == "__main__":
    main(*sys.argv[1:])
