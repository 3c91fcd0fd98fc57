"""Finds a table among lines of text: its header, and where its rows begin and end."""

import re
from collections.abc import Iterable, Sequence

from hpcgcnn.io.tables.headers import are_labels, is_counting
from hpcgcnn.io.tables.layout import SAMPLE_LINES, NoTable, best_layout
from hpcgcnn.io.tables.lines import COMMENT, EMPTY, filled, is_skipped, rows_of, split
from hpcgcnn.settings.sections import Data

# In order of preference. A space stands for any run of white space.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
HEAD_LINES, HEAD_CHARACTERS = 600, 2**17
TOTAL = re.compile(
    r"\W*(grand |sub)?(totals?|summe|sum|gesamt|mean|average|avg|median|std|stdev|min(imum)?|max(imum)?|count)\b", re.I
)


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
        self.layout = layout = best_layout(head, separators, data.decimal, source)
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
