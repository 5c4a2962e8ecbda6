"""A seeded, synthetic institution, with a known structure for each miner to recover."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from lakb.demo import activity, course, forum, marks
from lakb.demo.outreach import Outreach, outreach, visit_events
from lakb.demo.students import FACTORS, STYLES, caseloads, cohort, people, staff
from lakb.errors import LakbError
from lakb.records import SCHEMA, TIME, Records, Run, cut
from lakb.records.tables import conform
from lakb.settings import Settings

MOST_STUDENTS = 50_000
SHARED, REPEATING = 0.2, 0.06
ATTRIBUTES = ("study_mode", "prior_education", "age_band", "region", "prior_attempts")
PLANTED = ("kind", *FACTORS, *STYLES, "never_starts", "goes_quiet", "shrinks", "isolated")
SETTINGS = """\
# Settings for the synthetic demo institution. Use them with --config.

# Days are counted in this zone, and times with no offset are read in it.
timezone = "{timezone}"
"""


@dataclass(frozen=True)
class Demo:
    """The institution's records, and the truth behind them."""

    records: Records
    truth: pl.DataFrame
    """A row for each student's enrolment: `run`, `person`, the run's kind of `forum`, the columns in
    `PLANTED`, whether a contact `brought_back` the student, and the eventual `grade` and `outcome`,
    also in live runs."""
    as_of: date = course.AS_OF
    timezone: str = course.TIMEZONE
    outreach: tuple[Outreach, ...] = ()
    """The worklists and contacts of each finished run, which `lakb demo` puts into casework."""

    @property
    def settings(self) -> Settings:
        return Settings(timezone=self.timezone)

    def runs(self) -> list[Run]:
        """Every run as it stands on the as-of date, sorted by id."""
        runs = (cut(self.records.only(run), self.as_of, self.settings) for run in self.records.runs["run"])
        return sorted(filter(None, runs), key=lambda run: run.id)

    def write(self, folder: Path) -> None:
        """Write the plain tables to `folder` as CSV, with the `lakb.toml` that goes with them."""
        folder.mkdir(parents=True, exist_ok=True)
        for table, frame in self.records:
            frame.with_columns(pl.col(TIME).dt.convert_time_zone(self.timezone)).write_csv(
                folder / f"{table}.csv", datetime_format="%Y-%m-%dT%H:%M:%S%:z"
            )
        (folder / "lakb.toml").write_text(SETTINGS.format(timezone=self.timezone), encoding="utf-8")


def generate(
    seed: int = 0, students: int = 150, courses: int = 3, terms: int = 2, future: bool = False
) -> Demo:
    """A synthetic institution with a run for each course and term. The last term's runs are live.

    Args:
        seed: The same seed gives the same institution.
        students: The number of students in each run, up to 50,000.
        courses: The number of courses.
        terms: The number of runs of each course.
        future: Let the records go on past the as-of date, to the end of the live runs.
    """
    if not 1 <= students <= MOST_STUDENTS or min(courses, terms) < 1:
        raise LakbError(f"The demo needs a course, a term, and 1 to {MOST_STUDENTS:,} students in a run.")
    rng = np.random.default_rng(seed)
    stride = students - int(students * SHARED)
    intake = stride * (courses - 1) + students
    everyone = people(intake * terms, rng)

    runs, truths, past = [], [], []
    for number in range(courses):
        repeating = everyone.clear()
        for term in range(terms):
            plan = course.plan(number, terms_ago=terms - 1 - term)
            newcomers = everyone.slice(term * intake + number * stride, students - len(repeating))
            enrolled = pl.concat([repeating, newcomers])
            taught = cohort(enrolled, plan, rng).with_columns(tutor=caseloads(number, students))
            records, results = _simulate(plan, taught, rng)
            visits = {}
            if term < terms - 1:
                # A generator of its own leaves everything else as it would be without contacts.
                past.append(
                    outreach(plan, taught, records.events, np.random.default_rng([seed, number, term]))
                )
                visits = past[-1].visits
                events = pl.concat([records.events, conform("events", visit_events(plan, visits))])
                records = replace(records, events=events.sort("time", maintain_order=True))
            results = results.with_columns(brought_back=pl.col("person").is_in(list(visits)))
            runs.append(records if future else _so_far(records))
            labelled = results.with_columns(run=pl.lit(plan.run), forum=pl.lit(plan.forum))
            truths.append(
                labelled.select("run", "person", "forum", *PLANTED, "brought_back", "grade", "outcome")
            )
            failed = enrolled.filter(results["outcome"].is_in(["fail", "withdrawn"]))
            repeating = failed.head(int(students * REPEATING)).with_columns(pl.col("prior_attempts") + 1)
    tables = {table: pl.concat(getattr(run, table) for run in runs) for table in SCHEMA}
    return Demo(Records(**tables), pl.concat(truths), outreach=tuple(past))


def _simulate(
    plan: course.Plan, students: pl.DataFrame, rng: np.random.Generator
) -> tuple[Records, pl.DataFrame]:
    """A whole run's records, and its students with their results."""
    tutors = staff(plan, len(students))
    assessments = course.assessments(plan)
    submissions = marks.submissions(students, assessments, plan, rng)
    results = marks.with_results(students, submissions)
    enrolments = results.select(
        "person",
        "name",
        "outcome",
        "grade",
        "tutor",
        *ATTRIBUTES,
        role=pl.lit("student"),
        enrolled=plan.dates(-rng.integers(1, 45, len(students))),
        withdrawn=plan.dates(students["leaves"].to_numpy()),
    )
    events = [activity.events(students, plan, rng), activity.staff_events(tutors, plan, rng)]
    tables = {
        "runs": course.facts(plan),
        "enrolments": pl.concat([enrolments, tutors], how="diagonal"),
        "resources": course.resources().unique(maintain_order=True),
        "events": pl.concat(events, how="diagonal").sort("time", maintain_order=True),
        "assessments": assessments,
        "submissions": submissions,
        "posts": forum.posts(students, tutors, plan, rng),
    }
    named = {table: frame.with_columns(run=pl.lit(plan.run)) for table, frame in tables.items()}
    return Records.of(**named), results


def _so_far(records: Records) -> Records:
    run = cut(records, course.AS_OF, Settings(timezone=course.TIMEZONE))
    assert run is not None
    return run.known
