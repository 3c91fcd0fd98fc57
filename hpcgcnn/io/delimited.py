"""Finds the table in a text file: its separator, its header, and where its rows begin and end."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.numerals import BLANK, SPREADSHEET_ERRORS, is_number
from hpcgcnn.io.stamps import is_stamp

SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference; a space stands for any run of white space
SAMPLE_LINES, SAMPLE_CHARACTERS = 600, 2**17
NEAR_TIE = 0.8
LONGEST_CELL_LINES = 20
CHUNK_ROWS = 2**14
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERRORS})[#%]+")
EMPTY = re.compile(r"[\s,;|\x1a]*|(?=.*[,;|\t])[\s,;|\"]*|[-=_+|:\s]{4,}")
TOTAL = re.compile(r"\W*(grand |sub)?(totals?|sum|mean|average)\b", re.I)
FRACTION = re.compile(r"(?<!\w)\d+[.,\uff0e]\d")
UNIT = re.compile(r"[(\[].*[)\]]|.*[/%\u00b0].*|-")
UNIT_SYMBOL = re.compile(r"|(?:[kMGcmun\u00b5h]?(?:m|s|g|Pa|Hz|[AVWNJKLl])|deg|rad|min|h|C|bar|dB|pp[mb]|rpm)\^?[23]?")


@dataclass(frozen=True)
class Cells:
    names: list[str]  # empty where the file gives none
    cells: np.ndarray  # (rows, columns) of text
    lines: np.ndarray  # each row's, from 1
    notes: list[str]


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_rows([line], separator), [])]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell)


def _filled(row: Sequence[str]) -> int:
    """The width of a row, but for the empty cells at its end."""
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell.strip(" ,;")), 0)


class Layout:
    """What a sample of lines looks like under one separator. `score` is how much of it that explains."""

    def __init__(self, sample: Sequence[str], separator: str) -> None:
        self.separator = separator
        rows = [_split(line, separator) for line in sample]
        values = [[_is_value(cell) for cell in row] for row in rows]
        explained: Counter[int] = Counter()
        for row, marks in zip(rows, values, strict=True):
            explained[len(row)] += sum(len(cell) + 1 for cell in itertools.compress(row, marks))
        self.width, self.score = explained.most_common(1)[0]
        full = np.array([marks for marks in values if len(marks) == self.width], bool)
        self.value_columns = np.flatnonzero(full.sum(0) * 2 >= full.sum(0).max()).tolist()
        last = next(row for row in reversed(rows) if len(row) == self.width)
        self._kinds = [is_number if is_number(cell) else _is_value for cell in last]

    def first_row(self, lines: Sequence[str]) -> int:
        """Where the data begins."""

        def is_whole_row(line: str) -> bool:
            row = _split(line, self.separator)
            return len(row) > self.value_columns[-1] and any(map(_is_value, row)) and self.holds_data(line)

        first = next((k for k, line in enumerate(lines) if is_whole_row(line)), len(lines) - 1)
        if first + 1 < len(lines) and _is_counting(_split(lines[first], self.separator)):
            return first + 1
        while first and self.holds_data(lines[first - 1]):
            first -= 1
        # A mistyped first row is to be refused as data, and not taken for the header.
        fractions = sum(bool(FRACTION.search(cell)) for cell in _split(lines[first - 1], self.separator))
        return first - bool(first > 1 and fractions * 2 > self.width and self.names_in(lines[first - 2]))

    def holds_data(self, line: str) -> bool:
        row = _split(line, self.separator)
        fits = [self._kinds[k](row[k]) for k in self.value_columns if k < len(row) and not BLANK.fullmatch(row[k])]
        values, words = fits.count(True), fits.count(False)
        if self.separator == " " and len(row) != self.width:
            return values > 0 and all(map(_is_value, row))
        is_blank = all(map(BLANK.fullmatch, row))
        return values > words or (
            not words and len(row) >= self.width and (self.width == 1 or any(map(_is_value, row)) or is_blank)
        )

    def names_in(self, line: str) -> list[str] | None:
        """The line as a header, if it has a name for each column."""
        comment = COMMENT.match(line)
        row = _split(line[comment.end() :] if comment else line, self.separator)
        if self.separator == " " and len(row) == self.width + 1 and row[0].endswith(":"):
            return row[1:]
        if len(row) == self.width - 1 > 0 and line.startswith('"'):  # R writes no name above its row labels
            row = ["", *row]
        if self.separator == " " and len(row) != self.width:  # names of several words, set apart by wider gaps
            row = re.split(r"\s{2,}|\t", line.lstrip("#% ").strip())
        enough = sum(map(bool, row)) * 2 >= len(self.value_columns) and len(row) > self.value_columns[-1]
        return row if enough and (_filled(row) <= self.width or self.separator != " ") else None


def _layout(sample: Sequence[str], decimal: str | None, path: Path) -> Layout:
    layouts = {mark: Layout(sample, mark) for mark in SEPARATORS if mark != decimal}
    best = max(layouts.values(), key=lambda layout: (layout.score, layout.width > 1))
    if not best.score:
        raise InputError(f"{path} holds no table of numbers")
    whole, commas = layouts[SEPARATORS[0]], layouts.get(",", best)
    scores = whole.score, commas.score
    if best in (whole, commas) and whole.width == 1 < commas.width and min(scores) >= NEAR_TIE * max(scores):
        # Lines such as 1,5 are one number or two: the header has the last word.
        header = list(itertools.takewhile(lambda line: not commas.holds_data(line), sample))[-1:]
        if decimal or (header and "," in header[0]):
            return commas
        if header and whole.score >= commas.score:
            raise InputError(f'{path} has one column with decimal commas, or two. Set data.decimal to "," or "."')
    return best


def _is_counting(row: Sequence[str]) -> bool:
    """Whether this is the header that pandas gives to columns without names."""
    numbers = list(row[1:] if row[0] == "" else row)
    return numbers == list(map(str, range(len(numbers)))) and (len(row) > 2 or row[0] == "") and bool(numbers)


def _header(above: Sequence[str], layout: Layout) -> list[str]:
    """The names in the lines above the data: the last line, unless that holds units or is a remark."""
    plain = [line for line in above if not COMMENT.match(line)]
    last, before = [*(layout.names_in(line) for line in reversed(plain or above[-1:])), None, None][:2]
    are_units = last and (any(map(UNIT.fullmatch, last)) or all(map(UNIT_SYMBOL.fullmatch, last)))
    if last and before and layout.width > 1 and _filled(before) >= _filled(last) and are_units:
        return before
    return last or (layout.names_in(above[-1]) if above else None) or []


def _grid(
    body: Sequence[str], numbers: Sequence[int], layout: Layout, width: int, path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """The cells of these lines, and each row's line number."""
    chunks, rows, lines = [], [], []
    reader = _rows(body, layout.separator)
    read = 0
    for row in reader:
        first, read = read, reader.line_num  # type: ignore[attr-defined]
        lines.append(numbers[first])
        if read - first > (1 if read == len(body) else LONGEST_CELL_LINES):
            raise InputError(f"{path}, line {lines[-1]}: a quotation mark is opened and not closed")
        if len(row) != width:
            # Without a mark between cells, nothing says which of them a short row lacks.
            if _filled(row) > width or (len(row) < width and layout.separator == " "):
                raise InputError(f"{path}, line {lines[-1]}: {len(row)} cells, where other rows have {width}")
            row = (row + [""] * width)[:width]
        rows.append(row)
        if len(rows) == CHUNK_ROWS:
            chunks.append(np.array(rows, np.dtypes.StringDType()))
            rows = []
    chunks.append(np.array(rows, np.dtypes.StringDType()).reshape(-1, width))
    return np.strings.strip(np.concatenate(chunks)), np.array(lines)


def read_cells(path: Path, decimal: str | None) -> Cells:
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError(f"{path} is neither .npy nor text in UTF-8. Save it as CSV, in UTF-8")
    kept = {number: line for number, line in enumerate(text.split("\n"), 1) if not EMPTY.fullmatch(line)}
    numbers = [number for number, line in kept.items() if not COMMENT.match(line)]
    if not numbers:
        raise InputError(f"{path} holds no table of numbers")
    sample = [kept[number] for number in numbers[:SAMPLE_LINES]]
    enough = np.searchsorted(np.cumsum(list(map(len, sample))), SAMPLE_CHARACTERS)
    try:
        layout = _layout(sample[: max(int(enough), 5)], decimal, path)
        return _table_in(kept, numbers, layout, path)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _table_in(kept: dict[int, str], numbers: list[int], layout: Layout, path: Path) -> Cells:
    first, end = layout.first_row([kept[number] for number in numbers]), len(numbers)
    while end > first + 1 and (TOTAL.match(last := kept[numbers[end - 1]]) or not layout.holds_data(last)):
        end -= 1
    above = [kept[number] for number in itertools.takewhile(lambda number: number < numbers[first], kept)]
    names = _header(above, layout)
    repeated = set(above[-2:]) if names else set()  # files that were joined repeat their header
    rows = [number for number in numbers[first:end] if kept[number] not in repeated]
    width = max(layout.width, _filled(names))
    cells, starts = _grid([kept[number] for number in rows], rows, layout, width, path)
    notes = [f"{path.name} was read up to line {rows[-1]}: what follows is not data."] if end < len(numbers) else []
    if names and names[0] and _is_counting(names):
        notes.append(f"{path.name}: the row 0, 1, 2, ... above line {rows[0]} was taken for names, as pandas writes.")
    if width == 1 and (skipped := rows[-1] - rows[0] + 1 - len(rows)):
        notes.append(f"{path.name}: {skipped} lines among the values were skipped. Write NaN for a missing value.")
    return Cells((names + [""] * width)[:width], cells, starts, notes)
