"""Finds a table among lines of text: the mark between its cells, its header, and where its rows begin and end."""

import bisect
import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.tables.numbered import YEARS, whole_within
from hpcgcnn.io.tables.numerals import BLANK, SPREADSHEET_ERRORS, is_number, rough_value, shapes_of
from hpcgcnn.io.tables.stamps import DATE_AND_HOUR, TIME_NAME, is_stamp
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data

# In order of preference. A space stands for any run of white space.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERRORS})[#%]+")
EMPTY = re.compile(r"[\s,;|\x1a]*|(?=[\s\"]*[,;|\t])[\s,;|\"]*|[-=_+|:\s]{4,}|```\w*")
TOTAL = re.compile(
    r"\W*(grand |sub)?(totals?|summe|sum|gesamt|mean|average|avg|median|std|stdev|min(imum)?|max(imum)?|count)\b", re.I
)
FRACTION = re.compile(r"(?<!\w)\d+[.,\uff0e]\d")
UNIT = re.compile(r"[(\[].*[)\]]|.*[/%\u00b0].*|-")
UNIT_SYMBOL = re.compile(r"|(?:[kMGcmun\u00b5h]?(?:m|s|g|Pa|Hz|[AVWNJKLl])|deg|rad|min|h|C|bar|dB|pp[mb]|rpm)\^?[23]?")
HEAD_LINES, HEAD_CHARACTERS, SAMPLE_LINES = 600, 2**17, 50  # that the table is judged by
MOST_HEADER_ROWS = 5
NEAR_TIE, MOST = 0.8, 0.75
FEWEST_ROWS = 4  # whose range says what a column's values are like


class NoTable(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(f"{source} holds no table of numbers")


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def filled(row: Sequence[str]) -> int:
    """The width of a row, but for the empty cells at its end."""
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell.strip(" ,;")), 0)


def is_skipped(line: str) -> bool:
    return bool(EMPTY.fullmatch(line) or COMMENT.match(line))


def missing_words(data: Data) -> list[str]:
    return [code for code in as_tuple(data.missing) if isinstance(code, str) and not is_number(code)]


@functools.lru_cache(2**12)
def _is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell)


class Dialect:
    """What a sample of lines looks like under one separator. `score` is how much of it that explains."""

    def __init__(self, sample: Sequence[str], separator: str, data: Data) -> None:
        self.separator, self._missing = separator, set(shapes_of(missing_words(data)))
        rows = [split(line, separator) for line in shapes_of(sample)]
        values = [list(map(_is_value, row)) for row in rows]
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
        fractions = sum(bool(FRACTION.search(cell)) for cell in split(lines[first - 1], self.separator))
        is_row = (self.is_dated(lines[first - 1]) and self.is_dated(lines[first])) or fractions * 2 > self.width
        return first - bool(first > 1 and is_row and self.names_in(lines[first - 2]))

    def is_dated(self, line: str) -> bool:
        row = split(line, self.separator)
        return len(row) == self.width and is_stamp(row[0])

    def holds_data(self, line: str) -> bool:
        row = ["" if cell in self._missing else cell for cell in split(shapes_of([line])[0], self.separator)]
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
        upwards = ([line for line in above if not COMMENT.match(line)] or above)[: -MOST_HEADER_ROWS - 1 : -1]
        last, before, third = [*map(self.names_in, upwards), None, None, None][:3]
        if last and before and third and not last[0] and all(third) and TIME_NAME.fullmatch(third[0]):
            return third, before  # data loggers add a row that says how each column was sampled
        if last and before and self.width > 1 and filled(before) >= filled(last) and _are_units(last, before):
            units = [re.sub(r"^[(\[](.*)[)\]]$|^-$", r"\1", cell) for cell in last]
            return self._told_apart(before, upwards[2:]), units
        if not last and before and len(row := split(upwards[0], self.separator)) == self.width:
            last = row  # pandas names the index alone, below the levels of the columns' names
        names = last or (self.names_in(above[-1]) if above else None)
        return self._told_apart(names, upwards[1:]) if names else [], []

    def _told_apart(self, names: list[str], upwards: Sequence[str]) -> list[str]:
        """Names that are empty or the same as others gain the names of their groups, from the rows above."""
        for row in (split(line, self.separator) for line in upwards):
            if len(row) != len(names) or filled(row) < 2:
                break
            groups = [next(filter(None, row[k::-1]), "") for k in range(len(row))]  # of cells that were merged
            counts = Counter(names)
            unclear = {k for k in self.value_columns if counts[names[k]] > 1 or not names[k]}
            unclear -= set() if names[0] or TIME_NAME.fullmatch(row[0]) else {0}  # row numbers have no name
            if len(unclear) == 1 or len({groups[k] for k in unclear}) > 1:
                names = [f"{groups[k]} {name}".strip() if k in unclear else name for k, name in enumerate(names)]
        return names


def _best_dialect(head: Sequence[str], separators: Iterable[str], data: Data, source: str) -> Dialect:
    sample = [*head[: -1 : -(-len(head) // SAMPLE_LINES)], head[-1]]
    text = "".join(sample)
    dialects = {mark: Dialect(sample, mark, data) for mark in separators if mark == "\t" or mark in text}
    best = max(dialects.values(), key=lambda dialect: (dialect.score, dialect.width > 1))
    if not best.score:
        raise NoTable(source)
    for dialect in dialects.values() if best.separator == " " else []:
        # "week 1,5" is not two cells with a decimal comma if the header is "name,value".
        if dialect.score and dialect.width > 1 and (first := dialect.first_row(head)):
            names = head[first - 1]
            if len(split(names, dialect.separator)) == dialect.width and not best.names_in(names):
                return dialect
    whole, commas = dialects["\t"], dialects.get(",", dialects["\t"])
    scores = whole.score, commas.score
    if best in (whole, commas) and whole.width == 1 < commas.width and min(scores) >= NEAR_TIE * max(scores):
        # Lines such as 1,5 are one number or two: the header has the last word.
        header = list(itertools.takewhile(lambda line: not commas.holds_data(line), head))[-1:]
        if data.decimal or (header and "," in header[0]):
            return whole if data.decimal == "," else commas
        if header and whole.score >= commas.score:
            raise InputError(f'{source} has one column with decimal commas, or two. Set data.decimal to "," or "."')
    return best


def _head(lines: Sequence[str]) -> list[int]:
    """The first lines that are neither empty nor comments."""
    head, size = [], 0
    for index in (index for index, line in enumerate(lines) if not is_skipped(line)):
        head.append(index)
        size += len(lines[index])
        if len(head) == HEAD_LINES or (size > HEAD_CHARACTERS and len(head) > 5):
            break
    return head


class TableOutline:
    """A table's `names` and `units`, and the indices of the lines that are its `rows`."""

    def __init__(self, lines: Sequence[str], data: Data, source: str, separators: Iterable[str]) -> None:
        if not (places := _head(lines)):
            raise NoTable(source)
        head = [lines[index] for index in places]
        dialect = _best_dialect(head, separators, data, source)
        start, self.separator = dialect.first_row(head), dialect.separator
        above = [line for line in lines[: places[start]] if not EMPTY.fullmatch(line)]
        self.names, self.units = dialect.header(above) if data.header is not False else ([], [])
        self.has_numbers_for_names = start + 1 < len(head) and self._is_header(head[start:], above, data.header)
        if self.has_numbers_for_names:
            self.names, self.units, above = split(head[start], self.separator), [], [head[start]]
            start += 1
        self.width = max(dialect.width, filled(self.names))
        has_totals, is_dated = not TOTAL.match(head[start]), dialect.is_dated(head[start])  # or its rows are named so

        def is_footer(line: str) -> bool:
            is_row = dialect.holds_data(line) or (is_dated and dialect.is_dated(line))
            return is_skipped(line) or bool(has_totals and TOTAL.match(line)) or not is_row

        first = places[start]
        stop = next((k for k in range(len(lines), first + 1, -1) if not is_footer(lines[k - 1])), first + 1)
        repeated = set(above[-MOST_HEADER_ROWS:]) if self.names else set()  # files that were joined repeat their header
        self.rows = [first, *(k for k in range(first + 1, stop) if not (is_skipped(lines[k]) or lines[k] in repeated))]
        self.has_footer = not all(map(is_skipped, lines[stop:]))

    def _is_header(self, lines: Sequence[str], above: Sequence[str], told: bool | None) -> bool:
        """Whether the first line of values names the columns: by years or wavelengths, say."""
        row = split(lines[0], self.separator)
        is_named = self.names and not COMMENT.match(above[-1]) and filled(self.names) >= filled(row)
        if told is not None:
            return told and not is_named
        if _is_counting(row) and (not is_named or row[0] == ""):
            return True
        below = [split(line, self.separator) for line in lines[1 :: len(lines) // SAMPLE_LINES + 1]]
        return not is_named and _are_labels(row, [cells for cells in below if len(cells) >= len(row)])


def _are_units(row: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row holds the units of the names above it, and not names below a title."""
    if any(Quantity.of(cell).units or (len(cell) > 1 and TIME_NAME.fullmatch(cell)) for cell in row):
        return False
    is_below_a_time = bool(above[0] and TIME_NAME.fullmatch(above[0]) and all(above) and len(set(above)) == len(above))
    return is_below_a_time or any(map(UNIT.fullmatch, row)) or all(map(UNIT_SYMBOL.fullmatch, row))


def _is_counting(row: Sequence[str]) -> bool:
    """Whether this is the header that pandas gives to columns without names."""
    numbers = list(row[1:] if row[0] == "" else row)
    return numbers == list(map(str, range(len(numbers)))) and (len(row) > 2 or row[0] == "") and bool(numbers)


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and not (BLANK.fullmatch(cell) or _is_value(cell))


@np.errstate(over="ignore", invalid="ignore")
def _are_labels(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the numbers in a first row name their columns: they are in order, and unlike the rows below."""
    places = [k for k, cell in enumerate(row) if is_number(cell)]
    numbers = np.array([rough_value(row[k]) for k in places])
    if len(places) < 2 or not below or not _are_ordered(numbers):
        return False
    for k, cell in enumerate(row):  # a word above numbers or dates, as in "time,400,410"
        if _is_word(cell) and not any(_is_word(cells[k]) or not cells[k] for cells in below):
            return True
    values = np.array([[rough_value(cells[k]) for k in places] for cells in below])
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_far = np.maximum(low - numbers, numbers - high) > high - low
    if _are_years(numbers) and (len(places) > 2 or (numbers[1] - numbers[0]) ** 2 == 1 or is_far.all()):
        return not any(map(_are_years, values))
    return len(below) >= FEWEST_ROWS and bool(is_far.mean() >= MOST)


def _are_ordered(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool(np.isfinite(numbers).all() and ((steps > 0).all() or (steps < 0).all()))


def _are_years(numbers: np.ndarray) -> bool:
    return whole_within(numbers, *YEARS) and _are_ordered(numbers)
