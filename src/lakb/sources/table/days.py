"""One calendar day, however it is spelled."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import Any

LANGUAGES = "en es pt fr de it ca nl gl eu sv da nb fi pl cs sk hu ro ru uk el tr id ms ar he"
DAYS_BEFORE_START = 60
"""A day with no year is taken to lie in the twelve months from this long before the start."""

_NUMERIC = re.compile(r"(\d{1,2})\s*([/.-])\s*(\d{1,2})\s*\2\s*(\d{4}|\d\d?)")
_YEAR_FIRST = re.compile(r"(?:\d{4}\D{1,2}|\d\d[年년]\s*)\d{1,2}\D{1,2}\d{1,2}")


class NoYearError(ValueError):
    """The text names a day and a month only."""


def numeric_parts(text: str) -> tuple[int, int, str] | None:
    """The three numbers of a day whose order is not evident, such as 01/02/24. Points imply day first."""
    match = _NUMERIC.search(text)
    if not match or match[2] == "." or re.search(r"\d{4}\D+\d", text):
        return None
    return int(match[1]), int(match[3]), match[4]


def parse_day(text: str, order: str, start: date | None) -> date | None:
    """The day that `text` names, or None. `order` is dmy, mdy or ymd, and `start` gives a missing year."""
    if len(text) > 60:
        return None
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if len(numbers) == 3 and _YEAR_FIRST.search(text):
        return _day(*numbers)
    if len(numbers) == 3 and (match := _NUMERIC.search(text)):
        parts = dict(zip("dmy" if match[2] == "." and order == "mdy" else order, numbers, strict=True))
        return _day(parts["y"], parts["m"], parts["d"]) if order == "ymd" or len(match[4]) > 1 else None
    if len(numbers) > 2 or not numbers or not re.search(r"[^\W\d_]{3}", text):
        return None
    if len(numbers) == 2:
        return _in_words(text)
    if not (day := _in_words(f"{text.strip(', ')} 2000")):
        return None
    if not start:
        raise NoYearError(text)
    first = start - timedelta(DAYS_BEFORE_START)
    return _day(first.year + ((day.month, day.day) < (first.month, first.day)), day.month, day.day)


def _day(year: int, month: int, day: int) -> date | None:
    if year < 100:
        year += 2000 if year < 70 else 1900
    with suppress(ValueError, OverflowError):
        return date(year, month, day) if 1970 <= year <= 2200 else None
    return None


@lru_cache(4096)
def _in_words(text: str) -> date | None:
    found = _parser().get_date_data(text.strip(",، ")).date_obj
    return found and _day(found.year, found.month, found.day)


@cache
def _parser() -> Any:
    from dateparser.date import DateDataParser

    settings: Any = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    return DateDataParser(languages=LANGUAGES.split(), settings=settings)
