"""Dates and times as people write them. Each distinct day and clock time is worked out once."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from lakb.errors import LakbError
from lakb.records import TIME
from lakb.settings import Settings
from lakb.sources.table.days import NoYearError, numeric_parts, parse_day

_HALF_BEFORE = "午前|上午|오전|午後|下午|오후"
_AFTERNOON = ("p", "م", "午後", "下午", "오후")
_CLOCK = (
    rf"(?i)^(?<before>{_HALF_BEFORE})?\s*(?<h>\d{{1,2}}):(?<m>\d\d)(?::(?<s>\d\d(?:[.,]\d+)?))?\s*"
    r"(?:(?<half>[apصم])(?:\.?\s?m\.?)?|uhr|h)?\s*"
    r"(?<zone>(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zh>\d\d?):?(?<zm>\d\d)?)?)$"
)
MAX_FAILURES = 1000
_LOCAL = pl.Datetime("us")
_SECOND = 1_000_000
_SPREADSHEET_1970 = 25_569


def localised(local: pl.Series, zone: str) -> pl.Series:
    """Wall-clock times in `zone`, as UTC. A repeated hour is taken as its first, a skipped one as the next."""

    def to_utc(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(TIME)

    times = to_utc(local.cast(_LOCAL))
    if times.null_count() > local.null_count():
        times = times.fill_null(to_utc(local.cast(_LOCAL).dt.offset_by("1h")))
    return times


def parse_iso(texts: pl.Series, zone: str) -> pl.Series:
    """ISO 8601 dates and times in UTC, null for any other text. A time with no offset is in `zone`."""
    if not texts.str.contains(r"^\s*\d{4}-\d\d-\d\d").any():
        return _none(texts)
    import pyarrow

    # Arrow is ten times as fast as Polars, but takes only a column in which all have an offset, or none has.
    has_offset = texts.drop_nulls().head(1).str.contains(r":.*[Z+-]").item()
    with suppress(pyarrow.ArrowInvalid):
        times = texts.to_arrow().cast(pyarrow.timestamp("us", "UTC" if has_offset else None))
        return _in_utc(pl.Series(times), zone)
    text = texts.str.strip_chars().str.to_uppercase().str.replace(r"^(.{10})$", "${1}T00:00")
    text = text.str.replace(r"^(.{10})[T ](\d\d:\d\d)($|[Z+-])", "${1}T${2}:00${3}")
    text = text.str.replace(r"^(.{10}) ", "${1}T").str.replace(",", ".").str.replace(" ?UTC$", "Z")
    offset, local = (
        text.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{ending}", time_unit="us", strict=False, cache=False)
        for ending in ("%#z", "")
    )
    return _in_utc(offset, zone).fill_null(_in_utc(local, zone))


def each_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(values)`, worked out once for each distinct value."""
    distinct = values.drop_nulls().unique()
    converted = convert(distinct)
    if distinct.is_empty():
        return converted.clear(len(values))
    return values.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


@dataclass
class Calendar:
    """Reads one file's times, and remembers whether its days or its months come first."""

    where: str
    settings: Settings
    every_date: Callable[[], Iterator[pl.Series]]
    """All of the file's dates, for when those at hand leave the order open."""
    format: str | None = None
    """How all of them are written, if a column map says."""
    order: str | None = None
    days: dict[str, date | None] = field(default_factory=dict)
    failures: int = 0

    def parse(self, values: pl.Series, place: Callable[[str], str]) -> pl.Series:
        """Times in UTC, null where there is none. `place` says where a text is, for messages."""
        zone = self.settings.timezone
        if values.dtype.is_temporal():
            return _in_utc(values, zone) if values.dtype in (pl.Date, pl.Datetime) else _none(values)
        texts = values.cast(pl.String)
        if self.format:
            return self._in_format(texts, self.format)
        times = parse_iso(texts, zone)
        for attempt in (self._from_numbers, lambda rest: self._from_text(rest, place)):
            if times.count() < texts.count():
                missed = times.is_null() & texts.is_not_null()
                found = attempt(texts.filter(missed))
                times = found if len(found) == len(times) else times.scatter(missed.arg_true(), found)
        return times

    def _in_format(self, texts: pl.Series, spelling: str) -> pl.Series:
        try:
            times = texts.str.to_datetime(spelling, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise LakbError(f"{self.where}: date_format {spelling!r} cannot be used: {error}") from None
        return _in_utc(times, self.settings.timezone)

    def _from_numbers(self, texts: pl.Series) -> pl.Series:
        """Unix seconds or milliseconds, a spreadsheet's day number, or 20240131."""
        number = texts.cast(pl.Float64, strict=False)
        if number.count() < len(texts) and texts.head(100).str.contains(r"^\d+,\d+$").any():
            number = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if not number.count():
            return _none(texts)
        unix = pl.coalesce(
            pl.when(number.is_between(1e8, 7e9)).then(number * _SECOND),
            pl.when(number.is_between(1e11, 7e12)).then(number * 1000),
        )
        times = pl.select(unix.round().cast(pl.Int64).cast(TIME)).to_series()
        if times.count() == number.count():
            return times
        seconds = pl.when(number.is_between(30_000, 99_999)).then((number - _SPREADSHEET_1970) * 86_400)
        local = pl.coalesce(
            (seconds.round().cast(pl.Int64) * _SECOND).cast(_LOCAL),
            pl.when(texts.str.len_bytes() == 8).then(texts.str.to_date("%Y%m%d", strict=False).cast(_LOCAL)),
        )
        return times.fill_null(_in_utc(pl.select(local).to_series(), self.settings.timezone))

    def _from_text(self, texts: pl.Series, place: Callable[[str], str]) -> pl.Series:
        day, clock = _split(texts)
        days = each_distinct(day, lambda distinct: self._days(distinct, place))
        midnight = days.cast(_LOCAL).cast(pl.Int64)
        reading = each_distinct(clock.fill_null("0:00"), _clock)
        # The lowest bit says that the clock time came with an offset, and so is in UTC already.
        times, in_utc = (midnight + reading // 2).cast(_LOCAL), (reading % 2 == 1).fill_null(False)
        local = localised(times, self.settings.timezone)
        return times.cast(TIME).zip_with(in_utc, local) if in_utc.any() else local

    def _days(self, texts: pl.Series, place: Callable[[str], str]) -> pl.Series:
        new = [text for text in texts.sort() if text not in self.days]
        self.order = self.order or self.settings.reading.date_order or _evident_order(new)
        unsure = (text for text in new if (parts := numeric_parts(text)) and parts[0] != parts[1])
        if not self.order and (example := next(unsure, None)):
            days = (_split(dates.drop_nulls().unique())[0].unique() for dates in self.every_date())
            self.order = _evident_order([day for some in days for day in some])
            if not self.order:
                raise LakbError(
                    f"{self.where}, {place(example)}: nothing in the file says whether the day or the month "
                    f"comes first in {example.strip(', ')!r}. "
                    'Set reading.date_order to "dmy", "mdy" or "ymd".'
                )
        try:
            for text in new:
                # dateparser takes milliseconds to give up, which in a column of other text would add up to hours.
                if self.failures < MAX_FAILURES or not re.search(r"[^\W\d_]{3}", text):
                    self.days[text] = parse_day(text, self.order or "dmy", self.settings.start)
                    self.failures += not self.days[text]
        except NoYearError as error:
            raise LakbError(
                f"{self.where}, {place(str(error))}: {str(error).strip(', ')!r} has no year. "
                "Give the course's first day with --start."
            ) from None
        return pl.Series([self.days.get(text) for text in texts], dtype=pl.Date)


def _in_utc(times: pl.Series, zone: str) -> pl.Series:
    times = times.cast(TIME) if getattr(times.dtype, "time_zone", None) else localised(times, zone)
    # Polars reads "18-05-06" as a day in the year 18.
    return pl.select(pl.when(times.dt.year().is_between(1969, 2199)).then(times)).to_series()


def _none(like: pl.Series) -> pl.Series:
    return pl.Series(dtype=TIME).clear(len(like))


def _split(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The day, and the clock time that follows it."""
    clock = texts.str.extract(rf"(?:(?:{_HALF_BEFORE})\s*)?\d{{1,2}}:\d\d.*$", 0)
    return texts.str.strip_suffix(clock.fill_null("")), clock


def _evident_order(days: list[str]) -> str | None:
    """Day or month first, if some number above 12 shows it and next to none contradicts it."""
    triples = {parts for day in days if (parts := numeric_parts(day))}
    firsts, lasts = ({parts[at] for parts in triples} for at in (0, 2))
    # A year has two digits or four, so 26/11/2 ends in its day.
    if min(map(len, map(str, lasts)), default=0) == 1 and len(firsts) <= min(2, len(lasts)):
        return "ymd"
    # In 26/07/11, 26/07/12, 26/07/13 the years would be many and the days few.
    if len(lasts) > len(firsts) and all(len(str(last)) == 2 for last in lasts) and len(lasts) > 2:
        return None
    day_first = sum(12 < first <= 31 and second <= 12 for first, second, _ in triples)
    month_first = sum(12 < second <= 31 and first <= 12 for first, second, _ in triples)
    return "dmy" if day_first > 10 * month_first else "mdy" if month_first > 10 * day_first else None


def _clock(texts: pl.Series) -> pl.Series:
    """Twice the microseconds since midnight, plus 1 if an offset was given and has been taken off."""
    parts = texts.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second, zone_hours, zone_minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)
        for name in ("h", "m", "s", "zh", "zm")
    )
    half = pl.coalesce("half", "before").str.to_lowercase()
    hours = pl.when(half.is_null()).then(24).otherwise(13)
    valid = (hour < hours) & (minute < 60) & (second.fill_null(0) < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.is_in(_AFTERNOON))
    sign = pl.when(sign="-").then(-1).otherwise(1)
    offset = sign * (zone_hours.fill_null(0) * 60 + zone_minutes.fill_null(0))
    seconds = (hour * 60 + minute - offset) * 60 + second.fill_null(0)
    packed = (seconds * _SECOND).round().cast(pl.Int64) * 2 + (pl.col("zone") != "")
    return parts.select(pl.when(valid).then(packed)).to_series()
