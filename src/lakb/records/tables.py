"""The schema of the record tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

TIME = pl.Datetime("us", "UTC")
_TEXT, _DATE, _NUMBER, _COUNT = pl.String(), pl.Date(), pl.Float64(), pl.Int64()

SCHEMA: dict[str, dict[str, pl.DataType]] = {
    "runs": {
        "run": _TEXT,
        "course": _TEXT,
        "start": _DATE,
        "end": _DATE,
        "modality": _TEXT,
        "kind": _TEXT,
        "pass_mark": _NUMBER,
    },
    "enrolments": {
        "run": _TEXT,
        "person": _TEXT,
        "role": _TEXT,
        "name": _TEXT,
        "enrolled": _DATE,
        "withdrawn": _DATE,
        "outcome": _TEXT,
        "grade": _NUMBER,
        "tutor": _TEXT,
        "recorded": _DATE,
    },
    "resources": {
        "run": _TEXT,
        "resource": _TEXT,
        "title": _TEXT,
        "activity": _TEXT,
        "site": _TEXT,
        "page": _TEXT,
        "duration": _NUMBER,
        "recorded": _DATE,
    },
    "events": {
        "run": _TEXT,
        "person": _TEXT,
        "time": TIME,
        "resource": _TEXT,
        "activity": _TEXT,
        "count": _COUNT,
        "progress": _NUMBER,
    },
    "assessments": {
        "run": _TEXT,
        "assessment": _TEXT,
        "title": _TEXT,
        "kind": _TEXT,
        "due": _DATE,
        "weight": _NUMBER,
        "page": _TEXT,
        "recorded": _DATE,
    },
    "submissions": {
        "run": _TEXT,
        "person": _TEXT,
        "assessment": _TEXT,
        "submitted": TIME,
        "team_submitted": TIME,
        "marked": TIME,
        "score": _NUMBER,
        "first_score": _NUMBER,
        "points": _NUMBER,
        "attempts": _COUNT,
        "recorded": _DATE,
    },
    "deadlines": {
        "run": _TEXT,
        "person": _TEXT,
        "assessment": _TEXT,
        "due": _DATE,
        "excused": pl.Boolean(),
        "recorded": _DATE,
    },
    "posts": {"run": _TEXT, "thread": _TEXT, "person": _TEXT, "post": _TEXT, "parent": _TEXT, "time": TIME},
}
"""`recorded` is the day on which a source first said what the row says. The cut drops later rows.

`points` is a mark whose maximum is unknown, so that only its order within one assessment has a meaning.
`team_submitted` is when the person's team handed the work in, which is no sign that they were active.
A row of `deadlines` is one person's extension, override or exemption.
"""

REQUIRED = {
    "runs": ("run",),
    "enrolments": ("run", "person"),
    "resources": ("run", "resource"),
    "events": ("run", "person", "time"),
    "assessments": ("run", "assessment"),
    "submissions": ("run", "person", "assessment"),
    "deadlines": ("run", "person", "assessment"),
    "posts": ("run", "thread", "person"),
}

OUTCOMES = ("distinction", "pass", "fail", "withdrawn")
ASSESSMENT_KINDS = ("tutor", "computer", "exam")


def attribute_columns(enrolments: pl.DataFrame) -> list[str]:
    """The columns of an enrolments table that are not in the schema, and `tutor` if anyone has one."""
    tutor = {"tutor"} if "tutor" in enrolments and enrolments["tutor"].count() else set()
    return sorted(set(enrolments.columns) - set(SCHEMA["enrolments"]) | tutor)


def conform(table: str, frame: pl.DataFrame | None = None) -> pl.DataFrame:
    """`frame` with exactly the table's columns and types. Enrolments keep their attributes, as text."""
    schema = SCHEMA[table]
    if frame is None:
        return pl.DataFrame(schema=schema)
    if table == "enrolments":
        schema = schema | dict.fromkeys(attribute_columns(frame), _TEXT)
    if frame.columns == list(schema) and frame.dtypes == list(schema.values()):
        return frame
    # Series, unlike expressions, need no query plan, which costs more than a class's small tables do.
    return pl.DataFrame(
        [
            frame[name].cast(dtype) if name in frame else pl.Series(name, dtype=dtype).clear(len(frame))
            for name, dtype in schema.items()
        ]
    )


@dataclass(frozen=True)
class Records:
    """The tables as the sources give them: not yet cut at a date, and with nothing derived.

    A table may describe one thing in several rows, such as one row for each attempt at an assessment or
    each time someone enrols. The cut merges them after it has dropped the later ones.
    """

    runs: pl.DataFrame
    enrolments: pl.DataFrame
    resources: pl.DataFrame
    events: pl.DataFrame
    assessments: pl.DataFrame
    submissions: pl.DataFrame
    posts: pl.DataFrame
    deadlines: pl.DataFrame = field(default_factory=lambda: conform("deadlines"))

    @classmethod
    def of(cls, **tables: pl.DataFrame) -> "Records":
        """Records from any of the tables, each with any of its columns."""
        return cls(**{table: conform(table, tables.get(table)) for table in SCHEMA})

    def __iter__(self) -> Iterator[tuple[str, pl.DataFrame]]:
        return ((table, getattr(self, table)) for table in SCHEMA)

    def only(self, run: str) -> "Records":
        """The rows of one run."""
        return Records(**{table: frame.filter(pl.col("run") == run) for table, frame in self})
