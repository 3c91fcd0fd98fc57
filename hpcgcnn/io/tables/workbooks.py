"""Tables in the sheets of Excel's and LibreOffice's workbooks."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.delimited import table_in
from hpcgcnn.io.tables.outline import NoTable
from hpcgcnn.io.tables.table import Table
from hpcgcnn.io.variables import listed
from hpcgcnn.settings.deck import as_tuple, suggestion
from hpcgcnn.settings.sections import Data

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SIGNATURES = (b"\xd0\xcf", b"PK")
MOST_UNPACKED_BYTES = 2**31
MOST_PACKING, ANY_PACKING_BYTES = 300, 2**25  # sheets shrink by a factor of 5 to 50
# What the loader may take: a share for any workbook, and one for each byte that it unpacks to.
BASE_MEMORY, MEMORY_PER_BYTE = 2**29, 32
BASE_SECONDS, SECONDS_PER_BYTE = 5, 3e-7
FEWEST_ROWS = 5  # a sheet with fewer holds notes, if another has more
Sheets = dict[str, list[str] | None]  # the lines of those that were asked for


def is_workbook(path: Path) -> bool:
    """Many instruments write plain text, and call it .xls so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return file.read(2) in SIGNATURES


def _unpacked_bytes(path: Path) -> int:
    packed = size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if not packed:
        raise InputError(f"{path} is empty")
    if size > min(MOST_UNPACKED_BYTES, max(ANY_PACKING_BYTES, MOST_PACKING * packed)):
        raise InputError(f"{path} unpacks from {packed:,} bytes to {size:,}: too large for a workbook")
    return size


def _load(path: Path, wanted: Sequence[str]) -> Sheets:
    size = _unpacked_bytes(path)
    limits = BASE_MEMORY + MEMORY_PER_BYTE * size, round(BASE_SECONDS + SECONDS_PER_BYTE * size)
    command = [sys.executable, "-P", Path(__file__).with_name("sheet_loader.py"), path, *limits, *wanted]
    done = subprocess.run(list(map(str, command)), input=b"", capture_output=True, check=False)
    if done.returncode > 0 and b"MemoryError" not in done.stderr:
        raise InputError(f"cannot read {path}: {done.stderr.decode(errors='replace').strip().splitlines()[-1]}")
    if done.returncode:
        raise InputError(f"cannot read {path}: a sheet is too large for memory, or has stray cells far from its table")
    sheets: Sheets | str = json.loads(done.stdout)
    if isinstance(sheets, str):
        raise InputError(f"cannot read {path}: {sheets}")
    return sheets


def has_sheet(path: Path, name: str) -> bool:
    return any(lines is not None for lines in _load(path, [name]).values())


def workbook_table(path: Path, data: Data) -> Table:
    """The sheet that data.variable names, or else the only one with a table."""
    wanted = () if data.variable is None else as_tuple(data.variable)
    if len(wanted) > 1:
        raise InputError(f"data.variable names {len(wanted)} sheets of {path}, where one is needed")
    sheets, found = _load(path, wanted), []
    if wanted and all(lines is None for lines in sheets.values()):
        close = suggestion(wanted[0], sheets)
        raise InputError(f"data.variable: {path} has no sheet {wanted[0]!r}, only {listed(list(sheets))}{close}")
    for name, lines in sheets.items():
        with suppress(NoTable):
            found.append(table_in(lines or [], data, f"{path}, sheet {name!r}", {"file": path.name, "sheet": name}))
    found = [table for table in found if len(table.values) >= FEWEST_ROWS and table.numeric_columns()] or found
    if not found:
        raise NoTable(f"{path}, sheet {wanted[0]!r}," if wanted else str(path))
    if len(found) > 1:
        choices = listed([f"{table.facts['sheet']!r} ({len(table.values)} rows)" for table in found])
        raise InputError(f"{path} has {len(found)} sheets with a table. Set data.variable to one of {choices}")
    return found[0]
