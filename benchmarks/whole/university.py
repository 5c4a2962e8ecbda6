"""A synthetic university of small runs, no two alike, made from the demo's simulated students.

Runs differ in size, start date, resources, assessments, and in whether they have a forum or due dates.
Each student takes about four of them. Half of the runs are live, and the others are their courses' last term.
"""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from lakb.demo import generate
from lakb.records import SCHEMA, TIME

COURSES_AT_ONCE = 3
RUNS_A_STUDENT = 4
SMALLEST, MEAN_SIZE, LARGEST = 12, 40, 150
MOST_SHIFT = 20
WITH_FORUM, WITH_DUE_DATES = 0.7, 0.9
DATED_BY = {"events": "time", "posts": "time", "submissions": "submitted"}


class University:
    def __init__(self, runs, seed=7):
        rng = np.random.default_rng(seed)
        self.students = runs * MEAN_SIZE // RUNS_A_STUDENT
        made = []
        for batch in range(-(-runs // (2 * COURSES_AT_ONCE))):
            size = int(np.clip(rng.gamma(6, MEAN_SIZE / 6 / 0.85), SMALLEST, LARGEST))
            demo = generate(int(rng.integers(2**31)), size, COURSES_AT_ONCE, terms=2, future=True)
            made += [self._varied(demo.records.only(run), batch, rng) for run in demo.records.runs["run"]]
        self.as_of, self.timezone = demo.as_of, demo.timezone
        self.tables = {table: pl.concat(run[table] for run in made[:runs]) for table in SCHEMA}

    def write(self, folder, night=0):
        """Write the tables as they stand so many nights on, and give the options of `lakb build`."""
        folder.mkdir(parents=True, exist_ok=True)
        day = self.as_of + timedelta(night)
        midnight = datetime.combine(day + timedelta(1), time(), ZoneInfo(self.timezone))
        for table, rows in self.tables.items():
            if table in DATED_BY:
                rows = rows.filter(pl.col(DATED_BY[table]) < pl.lit(midnight).cast(TIME))
            rows.write_parquet(folder / f"{table}.parquet")
        return [folder, "--as-of", day, "--timezone", self.timezone]

    def _varied(self, records, batch, rng):
        tables = dict(records)
        people = tables["enrolments"].filter(
            (pl.col("role") == "staff") | pl.Series(rng.random(len(records.enrolments)) < rng.uniform(0.7, 1))
        )
        numbers = rng.choice(max(self.students, len(people)), len(people), replace=False)
        ids = [f"{role}-{number}" for role, number in zip(people["role"], numbers, strict=True)]
        kept = {
            "person": people["person"],
            "resource": records.resources["resource"].sample(fraction=rng.uniform(0.4, 1), seed=batch),
            "assessment": records.assessments["assessment"].sample(fraction=rng.uniform(0.5, 1), seed=batch),
        }
        if rng.random() > WITH_FORUM:
            tables["posts"] = records.posts.clear()
        if rng.random() > WITH_DUE_DATES:
            tables["assessments"] = records.assessments.with_columns(due=pl.lit(None, pl.Date))
        shift = timedelta(int(rng.integers(-MOST_SHIFT, MOST_SHIFT)))
        renamed = {
            "person": pl.col("person").replace(people["person"], ids),
            "name": pl.format("Person {}", pl.col("person").replace(people["person"], ids)),
            **{name: pl.format(f"{batch}-{{}}", name) for name in ("run", "course", "tutor")},
        }
        return {
            table: rows.filter(
                True, *(rows[key].is_in(ids.implode()) for key, ids in kept.items() if key in rows)
            )
            .with_columns(pl.col(TIME, pl.Date) + shift)
            .with_columns(**{name: value for name, value in renamed.items() if name in rows})
            for table, rows in tables.items()
        }
