"""A line of text as cells, or as nothing of the table."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from hpcgcnn.io.tables.numerals import SPREADSHEET_ERRORS

COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERRORS})[#%]+")
EMPTY = re.compile(r"[\s,;|\x1a]*|(?=[\s\"]*[,;|\t])[\s,;|\"]*|[-=_+|:\s]{4,}")


def rows_of(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(rows_of([line], separator), [])]


def filled(row: Sequence[str]) -> int:
    """The width of a row, but for the empty cells at its end."""
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell.strip(" ,;")), 0)


def is_skipped(line: str) -> bool:
    return bool(EMPTY.fullmatch(line) or COMMENT.match(line))
