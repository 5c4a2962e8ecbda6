"""Compare a run with what was put into the real Moodle 5 of the test data."""

import shutil
from datetime import date

import polars as pl
import pytest

LIVE, FINISHED = "STAT101-2026W", "STAT101-2026S"
AS_OF, ZONE = date(2027, 1, 2), "Europe/Madrid"


def gather(data, folder, *patterns):
    """Copy the exports that match into one folder."""
    folder.mkdir(parents=True)
    for pattern in patterns:
        found = list((data / "moodle-5" / "exports").glob(pattern))
        assert found, pattern
        for path in found:
            shutil.copy(path, folder)
    return folder


class Truth:
    def __init__(self, data, run):
        paths = (data / "moodle-5" / "truth").glob("*.csv")
        self.tables = {path.stem: pl.read_csv(path, infer_schema=False).filter(run=run) for path in paths}
        self.students = self.tables["enrolments"].filter(role="student")
        self.leavers = set(self.students.drop_nulls("left")["userid"])

    def check_people(self, run):
        expected = self.students.select("userid", _words("name"), pl.col("left").str.head(10))
        found = run.students.select("person", _words("name"), pl.col("withdrawn").cast(pl.String))
        assert sorted(found.rows()) == sorted(expected.rows())
        assert run.start == date.fromisoformat(self.tables["courses"]["start"].item()[:10])

    def check_activity(self, run):
        last = pl.max("time").dt.date().cast(pl.String)
        found = run.by_students(run.events).group_by("person").agg(pl.len().cast(pl.String), last)
        assert sorted(found.rows()) == sorted(
            self.tables["activity"]["userid", "events", "last_active"].rows()
        )

    def check_scores(self, run, without=()):
        """A quiz's best attempt counts."""
        marks = self.tables["marks"].filter(~pl.col("userid").is_in(list(without)))
        best = marks.group_by("userid", "item").agg(pl.col("percent").cast(pl.Float64).max())
        scored = run.submissions.drop_nulls("score").filter(~pl.col("person").is_in(list(without)))
        found = {
            (person, item): score for person, item, score in scored["person", "assessment", "score"].rows()
        }
        assert found == pytest.approx({(user, item): mark for user, item, mark in best.rows()}, abs=0.01)
        assert set(run.assessments["assessment"]) == set(self.tables["assessments"]["item"])

    def check_missed_work(self, run):
        """The work that is past each student's own deadline and was not handed in, by them or their team."""
        handed_in = run.submissions.filter(pl.coalesce("submitted", "team_submitted").is_not_null())
        overdue = run.due_dates.filter(pl.col("due") < run.today, ~pl.col("excused"))
        missed = overdue.join(handed_in, on=["person", "assessment"], how="anti")
        found = {row for row in missed["person", "assessment"].rows() if row[0] not in self.leavers}
        assert found == set(self._missed(run.today.isoformat())) != set()

    def check_outcomes(self, run, tolerance=0.01):
        if run.live:
            return
        for user, points, outcome in self.tables["outcomes"]["userid", "points", "outcome"].rows():
            student = run.students.row(by_predicate=pl.col("person") == user, named=True)
            if user in self.leavers:
                assert student["outcome"] == "withdrawn"
            else:
                assert student["outcome"] == outcome
                assert student["grade"] == pytest.approx(float(points or 0) / 3.4, abs=tolerance)

    def check_all(self, run, scores_without=()):
        self.check_people(run)
        self.check_activity(run)
        self.check_scores(run, scores_without)
        self.check_missed_work(run)
        self.check_outcomes(run)
        assert set(self.tables["enrolments"]["userid"]) <= set(run.enrolments["person"])
        assert set(run.posts["post"]) == set(self.tables["posts"].filter(private="0")["post"])
        assert (run.end.isoformat(), run.pass_mark) == (self.tables["courses"]["end"].item()[:10], 50)

    def _missed(self, today):
        own = {(who, item): due for item, who, due in self.tables["overrides"]["item", "who", "due"].rows()}
        rows = (
            self.tables["submissions"].filter(pl.col("status") != "draft")["userid", "item", "status"].rows()
        )
        done = {(status.partition("submitted for ")[2] or user, item) for user, item, status in rows}
        for user, group in self.students.filter(pl.col("left").is_null())["userid", "group"].rows():
            for item, usual in self.tables["assessments"]["item", "due"].rows():
                due = own.get((user, item)) or own.get((group, item)) or usual
                if due[:10] < today and not {(user, item), (group, item)} & done:
                    yield user, item


def _words(column):
    """Japanese puts the family name first."""
    return pl.col(column).str.split(" ").list.sort()
