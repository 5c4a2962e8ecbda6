"""The demo's timetable, and what each run is made of."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

AS_OF = date(2025, 11, 12)
TIMEZONE = "Europe/London"
WEEKS = 12
DAYS = 7 * WEEKS
PASS_MARK = 50
LIVE_DAYS = (58, 44, 37, 51)
COURSES = (
    ("STAT", "science", "online", "collaborative"),
    ("HIST", "humanities", "on campus", "tutor-centred"),
    ("PROG", "science", "online", "mixed"),
)

# A week's resources in the order of a study session: activity, title, site, and whether it is new each week.
PATH = (
    ("course", "Course home", "campus", False),
    ("announcement", "Announcements", "campus", False),
    ("calendar", "Calendar", "campus", False),
    ("page", "Overview", "campus", True),
    ("video", "Lecture", "media", True),
    ("reading", "Core reading", "library", True),
    ("video", "Worked example", "media", True),
    ("page", "Summary", "campus", True),
    ("reading", "Further reading", "library", True),
    ("practice", "Warm-up", "campus", True),
    ("practice", "Problem set", "campus", True),
    ("assignment", "Assessed work", "campus", False),
    ("wiki", "Group wiki", "campus", False),
    ("forum", "Course forum", "campus", False),
    ("chat", "Study chat", "campus", False),
    ("message", "Messages", "campus", False),
)
QUIZ_WEEKS, ASSIGNMENT_WEEKS = (1, 2, 4, 5, 7, 9), (3, 6, 10)


@dataclass(frozen=True)
class Plan:
    """One run, before anyone has enrolled."""

    course: str
    kind: str
    modality: str
    forum: str
    start: date
    live_day: int
    """The day that the course's live run has reached on the as-of date."""

    @property
    def run(self) -> str:
        return f"{self.course}-{self.start:%Y-%m}"

    def dates(self, days: np.ndarray) -> pl.Series:
        """Course days as dates. Infinity stands for never."""
        never = pl.Series(np.where(np.isfinite(days), days, np.nan), nan_to_null=True)
        return (never.floor().cast(pl.Int32) + (self.start - date(1970, 1, 1)).days).cast(pl.Date)

    def timestamps(self, days: np.ndarray) -> pl.Series:
        """Fractional course days as local times, to the second. None falls in the hour when clocks change."""
        offsets = pl.Series((days * 86_400).astype(np.int64) * 1_000_000).cast(pl.Duration("us"))
        return (offsets + datetime.combine(self.start, time())).dt.replace_time_zone(TIMEZONE)


def plan(course: int, terms_ago: int) -> Plan:
    """A course's run. The latest term is live, and each earlier one started half a year before the next."""
    series, position = divmod(course, len(COURSES))
    subject, kind, modality, forum = COURSES[position]
    live_day = LIVE_DAYS[course % len(LIVE_DAYS)]
    start = AS_OF - timedelta(days=live_day, weeks=26 * terms_ago)
    return Plan(f"{subject}{101 + series}", kind, modality, forum, start, live_day)


def facts(plan: Plan) -> pl.DataFrame:
    stated = {name: getattr(plan, name) for name in ("course", "start", "modality", "kind")}
    return pl.DataFrame([stated | {"end": plan.start + timedelta(days=DAYS - 1), "pass_mark": PASS_MARK}])


def resources() -> pl.DataFrame:
    """A row for each week and step of `PATH`, so that resources that are not weekly repeat."""
    return pl.DataFrame(
        [
            {
                "resource": (f"w{week:02}-" if weekly else "") + title.lower().replace(" ", "-"),
                "title": f"Week {week}: {title}" if weekly else title,
                "activity": activity,
                "site": site,
                "page": f"Week {week}" if weekly else None,
                "duration": 420 + 60 * ((week * step) % 11) if activity == "video" else None,
            }
            for week in range(1, WEEKS + 1)
            for step, (activity, title, site, weekly) in enumerate(PATH)
        ]
    )


def assessments(plan: Plan) -> pl.DataFrame:
    rows = [
        *((f"Quiz {n}", "computer", week, 4) for n, week in enumerate(QUIZ_WEEKS, 1)),
        *((f"Assignment {n}", "tutor", week, 12) for n, week in enumerate(ASSIGNMENT_WEEKS, 1)),
        ("Exam", "exam", WEEKS, 40),
    ]
    table = pl.DataFrame(rows, schema=["title", "kind", "week", "weight"], orient="row").sort("week")
    due_day = 7 * table["week"].to_numpy() - 3
    return table.with_columns(
        assessment=pl.col("title").str.to_lowercase().str.replace(" ", "-"),
        page=pl.format("Week {}", "week"),
        due_day=due_day,
        due=plan.dates(due_day),
    )
