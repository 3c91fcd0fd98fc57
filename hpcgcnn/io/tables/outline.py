"""Finds a table among lines of text: its separator, its header, and where its rows begin and end."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.headers import are_labels, are_units, is_counting
from hpcgcnn.io.tables.numerals import ALIKE, BLANK, SPREADSHEET_ERRORS, is_number
from hpcgcnn.io.tables.stamps import TIME_NAME, is_stamp
from hpcgcnn.settings.sections import Data

# In order of preference. A space stands for any run of white space.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
HEAD_LINES, HEAD_CHARACTERS = 600, 2**17
SAMPLE_LINES = 50
NEAR_TIE = 0.8
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERRORS})[#%]+")
EMPTY = re.compile(r"[\s,;|\x1a]*|(?=.*[,;|\t])[\s,;|\"]*|[-=_+|:\s]{4,}")
TOTAL = re.compile(
    r"\W*(grand |sub)?(totals?|summe|sum|gesamt|mean|average|avg|median|std|stdev|min(imum)?|max(imum)?|count)\b", re.I
)
FRACTION = re.compile(r"(?<!\w)\d+[.,\uff0e]\d")


class NoTable(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} holds no table of numbers")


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


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell)


class Layout:
    """What a sample of lines looks like under one separator. `score` is how much of it that explains."""

    def __init__(self, sample: Sequence[str], separator: str) -> None:
        self.separator = separator
        is_value = functools.cache(_is_value)  # with their digits made alike, few cells differ
        rows = [split(line.translate(ALIKE), separator) for line in sample]
        values = [list(map(is_value, row)) for row in rows]
        explained: Counter[int] = Counter()
        for row, marks in zip(rows, values, strict=True):
            explained[len(row)] += sum(map(len, itertools.compress(row, marks))) + sum(marks)
        self.width, self.score = explained.most_common(1)[0]
        counts = np.sum([marks for marks in values if len(marks) == self.width], 0)
        self.value_columns = np.flatnonzero(counts * 2 >= counts.max()).tolist()
        last = next(row for row in reversed(rows) if len(row) == self.width)
        self._begins_with_two_stamps = sum(map(is_stamp, last[:2])) == 2
        self._kinds = [is_number if is_number(cell) else _is_value for cell in last]

    def first_row(self, lines: Sequence[str]) -> int:
        """Where the values begin."""

        def is_whole_row(line: str) -> bool:
            row = split(line, self.separator)
            return len(row) > self.value_columns[-1] and any(map(_is_value, row)) and self.holds_data(line)

        first = next((k for k, line in enumerate(lines) if is_whole_row(line)), len(lines) - 1)
        while first and self.holds_data(lines[first - 1]):
            first -= 1
        if 0 < first < len(lines) - 1 and self.width > 1 and {"-"} == set(split(lines[first], self.separator)) - {""}:
            return first + 1  # a row of units that says "none"
        # A mistyped first row is to be refused as data, and not taken for the header.
        row = split(lines[first - 1], self.separator)
        fractions = sum(bool(FRACTION.search(cell)) for cell in row)
        is_dated = len(row) == self.width and is_stamp(row[0]) and is_stamp(split(lines[first], self.separator)[0])
        return first - bool(first > 1 and (is_dated or fractions * 2 > self.width) and self.names_in(lines[first - 2]))

    def holds_data(self, line: str) -> bool:
        row = split(line, self.separator)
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
        row = split(line[comment.end() :] if comment else line, self.separator)
        if self.separator == " " and len(row) == self.width + 1 and row[0].endswith(":"):
            return row[1:]
        if len(row) == self.width - 1 > 0 and line.startswith('"'):  # R writes no name above its row labels
            row = ["", *row]
        if self.separator == " " and len(row) == self.width - 1 and self._begins_with_two_stamps:
            return [row[0], "", *row[1:]]
        if self.separator == " " and len(row) != self.width:  # names of several words, set apart by wider gaps
            row = re.split(r"\s{2,}|\t", line.lstrip("#% ").strip())
        enough = sum(map(bool, row)) * 2 >= len(self.value_columns) and len(row) > self.value_columns[-1]
        return row if enough and (filled(row) <= self.width or self.separator != " ") else None

    def header(self, above: Sequence[str]) -> tuple[list[str], list[str]]:
        """The names and the units in the lines above the values. Either may be empty."""
        plain = [line for line in above if not COMMENT.match(line)]
        last, before, third = [*(self.names_in(line) for line in (plain or above)[:-4:-1]), None, None, None][:3]
        if last and before and third and not last[0] and all(third) and TIME_NAME.fullmatch(third[0]):
            return third, before  # data loggers add a row that says how each column was sampled
        if last and before and self.width > 1 and filled(before) >= filled(last) and are_units(last, before):
            return before, [re.sub(r"^[(\[](.*)[)\]]$|^-$", r"\1", cell) for cell in last]
        return last or (self.names_in(above[-1]) if above else None) or [], []


def _layout(head: Sequence[str], separators: Iterable[str], decimal: str | None, source: str) -> Layout:
    sample = [*head[: -1 : -(-len(head) // SAMPLE_LINES)], head[-1]]
    text = "".join(sample)
    layouts = {mark: Layout(sample, mark) for mark in separators if mark == "\t" or mark in text}
    best = max(layouts.values(), key=lambda layout: (layout.score, layout.width > 1))
    if not best.score:
        raise NoTable(source)
    for layout in layouts.values() if best.separator == " " else []:
        # "week 1,5" is not two cells with a decimal comma if the header is "name,value".
        if layout.score and layout.width > 1 and (first := layout.first_row(head)):
            names = head[first - 1]
            if len(split(names, layout.separator)) == layout.width and not best.names_in(names):
                return layout
    whole, commas = layouts["\t"], layouts.get(",", layouts["\t"])
    scores = whole.score, commas.score
    if best in (whole, commas) and whole.width == 1 < commas.width and min(scores) >= NEAR_TIE * max(scores):
        # Lines such as 1,5 are one number or two: the header has the last word.
        header = list(itertools.takewhile(lambda line: not commas.holds_data(line), head))[-1:]
        if decimal or (header and "," in header[0]):
            return whole if decimal == "," else commas
        if header and whole.score >= commas.score:
            raise InputError(f'{source} has one column with decimal commas, or two. Set data.decimal to "," or "."')
    return best


def _head(lines: Iterable[str]) -> tuple[dict[int, str], list[int]]:
    """The first lines that are not empty, by their index; and those among them that are not comments."""
    kept, plain, size = {}, [], 0
    for index, line in enumerate(lines):
        if not EMPTY.fullmatch(line):
            kept[index] = line
            if not COMMENT.match(line):
                plain.append(index)
                size += len(line)
                if len(plain) == HEAD_LINES or (size > HEAD_CHARACTERS and len(plain) > 5):
                    break
    return kept, plain


class Outline:
    """What the first lines say of a table. Its rows begin at the line of index `first`."""

    def __init__(self, lines: Iterable[str], data: Data, source: str, separators: Iterable[str] = SEPARATORS) -> None:
        kept, plain = _head(lines)
        if not plain:
            raise NoTable(source)
        head = [kept[index] for index in plain]
        self.layout = layout = _layout(head, separators, data.decimal, source)
        start = layout.first_row(head)
        above = [line for index, line in kept.items() if index < plain[start]]
        self.names, self.units = layout.header(above) if data.header is not False else ([], [])
        rows = head[start + 1 :]
        self.sample = list(rows_of(rows[:: len(rows) // SAMPLE_LINES + 1], layout.separator))
        self.has_numbers_for_names = bool(rows) and self._is_header(head[start], above, data.header)
        if self.has_numbers_for_names:
            self.names, self.units, above = split(head[start], layout.separator), [], [head[start]]
            start += 1
        self.first = plain[start]
        self.width = max(layout.width, filled(self.names))
        self.repeated = set(above[-2:]) if self.names else set()  # files that were joined repeat their header
        self._has_totals = not TOTAL.match(head[start])  # or else its rows are named so

    def _is_header(self, line: str, above: Sequence[str], told: bool | None) -> bool:
        """Whether the first line of values names the columns: by years or wavelengths, say."""
        row = split(line, self.layout.separator)
        is_named = self.names and not COMMENT.match(above[-1]) and filled(self.names) >= filled(row)
        if told is not None:
            return told and not is_named
        return (is_counting(row) and (not is_named or row[0] == "")) or (not is_named and are_labels(row, self.sample))

    def is_footer(self, line: str) -> bool:
        """Whether this is no row of the table, given that none follows it."""
        return is_skipped(line) or bool(self._has_totals and TOTAL.match(line)) or not self.layout.holds_data(line)

    def stop(self, lines: Sequence[str], start: int) -> int:
        """The index after the last row, among lines that reach to the end. That of `start` is a row."""
        return next((k for k in range(len(lines), start + 1, -1) if not self.is_footer(lines[k - 1])), start + 1)
