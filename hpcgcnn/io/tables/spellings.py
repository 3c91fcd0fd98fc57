"""The ways in which dates and times are written, and how each is put so that pandas reads it."""

import re
from collections.abc import Callable
from datetime import date

import numpy as np

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]{{0,6}}\.?"
_WEEKDAY = r"(?:[a-z]{3,9},? )?"
_ZONE_NAME = r"(?-i:UTC|[A-Z]{2,3}[TZK])"
_ZONE = rf"(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?(?: {_ZONE_NAME})?"
_CLOCK = rf"\d\d?(?:(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d|h\d\d)(?: ?[ap]m)?| ?[ap]m){_ZONE}"
YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
_DAY = (
    rf"{YEAR_LAST}|\d{{4}}[-/.:]\d\d?[-/.:]\d\d?|\d\d?{_MONTH}\d{{4}}|\d\d?\. \d\d?\. \d{{4}}|\d{{4}}年\d\d?月\d\d?日"
    rf"|{_WEEKDAY}(?:\d\d?[-/ ]{_MONTH}|{_MONTH} \d\d?),?[-/ ]\d{{2,4}}|\d{{4}}[- ]{_MONTH}[- ]\d\d?"
)
_PERIOD = (
    rf"\d{{4}}(?:[-/M]\d\d?|[- ]?Q[1-4]|-?W\d\d|[- ]{_MONTH})|\d\d?[-/]\d{{4}}|Q[1-4][- ]\d{{4}}"
    rf"|{_MONTH},?[-/ ']\d{{2,4}}"
)
_RUN_TOGETHER = rf"[12]\d{{7}}(?:[T_:]\d\d(?:\d\d){{0,2}}(?:\.\d+)?{_ZONE}|[T ]{_CLOCK})"
_UNIX = rf"{_WEEKDAY}{_MONTH} +\d\d? {_CLOCK} \d{{4}}"
DATE = re.compile(rf"(?:{_DAY})(?:(?:[T_:]|,? +)(?:{_CLOCK}|\d\d?{_ZONE}))?|{_PERIOD}|{_RUN_TOGETHER}|{_UNIX}", re.I)
CLOCK = re.compile(_CLOCK, re.I)
DATE_AND_HOUR = re.compile(rf"(?:{_DAY}) +\d\d?", re.I)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
TIME_NAME = re.compile(
    r"(?:(?:unix|elapsed|sim)[ _]?)?(t|time|date|datetime|timestamp|year|step|index|epoch|sample)"
    r"(_[a-z]{1,7}|\s*[(\[/].*)?",
    re.I,
)
# Spellings that pandas misreads or does not know, and what each becomes.
RESPELLED: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(\d{4}) (Q\d)": r"\1\2",
    r"(Q\d)[- ](\d{4})": r"\2\1",
    r"(\d{4})M(\d\d?)": r"\1-\2",
    r"(\d{4})-?W(\d\d)": lambda week: str(date.fromisocalendar(int(week[1]), int(week[2]), 1)),
    rf"({_MONTH})[-/ '](\d\d)": r"1-\1-\2",  # how spreadsheets show a month
    r"(\d{4})[:年](\d\d?)[:月](\d\d?)日?(.*)": r"\1-\2-\3\4",
    r"(\d\d?)\. (\d\d?)\. (.*)": r"\1.\2.\3",
    rf"({_DAY}|\d{{8}})[_:](?!.* \d{{4}}$)(.*)": r"\1T\2",
    rf"((?:{_DAY}) +\d\d?)": r"\1:00",
    r"(.* \d\d?)\.(\d\d)\.(\d\d)": r"\1:\2:\3",
}
OFFSET = re.compile(r"\d:\d\d(?:[.,]\d+)? ?[-+]\d\d")
NAMED_ZONE = re.compile(rf"(?<=\d\d|[AP]M) {_ZONE_NAME}(?=$| \d{{4}}$)")
SUMMER_TIME = re.compile(r" (?:[A-Z]{1,2}DT|[CEMW]ES[TZ]|BST)")


def is_stamp(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def respelled(texts: np.ndarray) -> np.ndarray:
    """The first text decides what is done to all."""
    if ":" in texts[0] and NAMED_ZONE.search(texts[0].strip()):
        texts = _without_zone_names(texts)
    for pattern, replacement in RESPELLED.items():
        if (spelling := re.compile(pattern, re.I)).fullmatch(texts[0].strip()):
            texts = np.array([spelling.sub(replacement, text.strip(), 1) for text in texts], object)
    return texts


def _without_zone_names(texts: np.ndarray) -> np.ndarray:
    """A name such as CST stands for several zones, so the local clock is kept: that of winter, if it changes."""
    in_summer = [bool(SUMMER_TIME.search(text)) for text in texts]
    changes = any(in_summer) and not all(in_summer) and not OFFSET.search(texts[0])
    offsets = (" +0000", " +0100") if changes else ("", "")
    return np.array(
        [NAMED_ZONE.sub(offsets[k], text.strip()) for k, text in zip(in_summer, texts, strict=True)], object
    )
