"""The `[reading]` table: how source files are understood."""

import codecs
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, field_validator

from lakb.errors import nearest
from lakb.settings.section import Section

TABLES = ("runs", "enrolments", "resources", "events", "assessments", "submissions", "deadlines", "posts")
UNICODE = ("utf_8", "utf_16")
CODE_PAGES = (
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp1257",
    "cp932",
    "cp949",
    "gb18030",
    "cp1252",
)


class ColumnMap(Section):
    """One `[[reading.tables]]` entry: how to read a table of your own as one of lakb's."""

    file: str
    """The file's name. `*` stands for any text."""
    table: str
    """Which of lakb's tables it holds."""
    sheet: str | None = None
    """The sheet of a workbook, if not the first."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For each of the table's columns, the file's name for it."""
    values: dict[str, str] = Field(default_factory=dict)
    """A value for each column that the file lacks, such as the run."""
    words: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For a column, what the file's words mean, as in `role = {1 = "staff", 0 = "student"}` or `score = {ABS = 0}`."""
    scores: tuple[str, ...] = ()
    """In a table with a column of scores for each assessment, those columns. `*` stands for any text."""
    out_of: PositiveFloat | dict[str, PositiveFloat] = 100.0
    """The highest possible score or grade; or that of each column, by its name. `*` stands for any text."""
    date_format: str | None = None
    """How dates are written, as in `%d.%m.%y %H%M`, if lakb cannot tell."""
    header: bool = True
    """Whether the file has a header. Without one, its columns are called 1, 2, 3 and so on."""
    ignore: tuple[str, ...] = ()
    """Columns that are not to be read, not even as attributes."""

    @field_validator("table")
    @classmethod
    def _known_table(cls, table: str) -> str:
        if table not in TABLES:
            raise ValueError(f"{table!r} is not one of {', '.join(TABLES)}.{nearest(table, TABLES)}")
        return table

    @field_validator("columns", "values", "words", "scores", "ignore", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        """TOML has numbers and dates where text is meant: a column called 3, or a word that stands for 0."""
        if isinstance(given, dict):
            return {name: cls._as_text(value) for name, value in given.items()}
        return list(map(cls._as_text, given)) if isinstance(given, list | tuple) else str(given)


class Reading(Section):
    """How source files are read."""

    max_rejected: float = Field(default=0.01, ge=0, le=1)
    """The share of a file's rows that may be rejected before the build stops."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read a date such as 01/02/24. Needed only if no date in the file shows it."""
    encodings: tuple[str, ...] = (*UNICODE, *CODE_PAGES)
    """The encodings that a text table may have besides UTF-8 and UTF-16. Name one if the wrong one is detected."""
    aliases: Path | None = None
    """A table with the columns `person` and `alias`, for people who have several ids."""
    staff: tuple[str, ...] = ()
    """The ids or names of people who are staff in every run."""
    runs: dict[str, str] = Field(default_factory=dict)
    """New ids for runs, by the id that a source gives. Sources are joined on the new one."""
    maxima: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The maxima of the items of a Moodle gradebook or a mark sheet, by name. `*` stands for any text."""
    tables: tuple[ColumnMap, ...] = ()
    """Column maps for tables of your own."""

    @field_validator("encodings")
    @classmethod
    def _known_encodings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        import chardet

        try:
            known = [codecs.lookup(name).name.replace("-", "_") for name in names]
        except LookupError as error:
            raise ValueError(f"{error}.") from None
        chardet.detect(b"", include_encodings=[*UNICODE, *known])  # Raises ValueError at one that it lacks.
        return tuple(dict.fromkeys([*UNICODE, *known]))
