"""Marks between thousands in a large table. pandas drops them wherever they stand, and would take 1,5 for 15."""

import itertools
import re
from collections.abc import Iterable

import numpy as np

BLOCK_BYTES = 2**16  # that stay in the cache through all the comparisons
MARGIN = 4  # bytes on each side of a mark that say whether it is in its place


def number_form(decimal: str, grouping: str | None = None) -> re.Pattern[str]:
    """The numbers that pandas reads as `numerals` does."""
    grouped = rf"|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+(?:[{decimal}]\d*)?" if grouping else ""
    return re.compile(rf"[-+]?(?:(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:[eE][-+]?\d+)?{grouped})", re.ASCII)


def grouping_mark(cells: Iterable[str], decimal: str) -> str | None:
    """The one that these cells have between thousands, if any."""
    others = list(itertools.filterfalse(number_form(decimal).fullmatch, cells))
    marks = ",.' ".replace(decimal, "")
    return next((mark for mark in marks if any(map(number_form(decimal, mark).fullmatch, others))), None)


def count_misplaced(text: bytes | memoryview, mark: str, only_in_quotes: bool = False) -> int:
    """How many marks do not stand between thousands."""
    whole, count, is_open = np.frombuffer(text, np.uint8), 0, False
    for start in range(0, len(whole), BLOCK_BYTES):
        codes, size = np.zeros(BLOCK_BYTES + 2 * MARGIN, np.uint8), BLOCK_BYTES
        part = whole[max(start - MARGIN, 0) : start + size + MARGIN]
        codes[0 if start else MARGIN :][: len(part)] = part
        is_digit = codes - np.uint8(ord("0")) < 10
        digit = {shift: is_digit[MARGIN + shift :][:size] for shift in range(-MARGIN, MARGIN + 1)}
        is_zero = (codes[MARGIN - 1 :][:size] == ord("0")) & ~digit[-2]
        is_wrong = (
            is_zero | digit[4] | (digit[-2] & digit[-3] & digit[-4]) | ~(digit[-1] & digit[1] & digit[2] & digit[3])
        )
        is_wrong &= codes[MARGIN:-MARGIN] == ord(mark)
        if only_in_quotes:
            quotes = np.flatnonzero(codes[MARGIN:-MARGIN] == ord('"'))
            is_wrong = (np.searchsorted(quotes, np.flatnonzero(is_wrong)) + is_open) % 2 == 1
            is_open ^= len(quotes) % 2 == 1
        count += int(np.count_nonzero(is_wrong))
    return count
