"""Which mark stands between the cells of a table, and which of its lines are values and names."""

import bisect
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.headers import are_units
from hpcgcnn.io.tables.lines import COMMENT, filled, split
from hpcgcnn.io.tables.numerals import ALIKE, BLANK, is_number
from hpcgcnn.io.tables.spellings import DATE_AND_HOUR, TIME_NAME, is_stamp

SAMPLE_LINES = 50
NEAR_TIE = 0.8
FRACTION = re.compile(r"(?<!\w)\d+[.,\uff0e]\d")


class NoTable(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} holds no table of numbers")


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
        self.score -= any(map(DATE_AND_HOUR.fullmatch, last))  # as likely a date and a value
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
        row = split(line.translate(ALIKE), self.separator)
        misfits = [row[k] for k in self.value_columns if k < len(row) and not self._kinds[k](row[k])]
        values = bisect.bisect_left(self.value_columns, len(row)) - len(misfits)
        words = sum(not BLANK.fullmatch(cell) for cell in misfits)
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


def best_layout(head: Sequence[str], separators: Iterable[str], decimal: str | None, source: str) -> Layout:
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
