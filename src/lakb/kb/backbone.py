"""A run's own records as tables for the writer: the run, its people, its resources and its assessments."""

from datetime import date, timedelta

import polars as pl

from lakb.kb.marks import mark_tables
from lakb.kb.membership import group_tables, tutor_name, tutoring_tables
from lakb.kb.openings import opening_tables
from lakb.records import Run
from lakb.records.findings import ATTRIBUTE, Table

STALE_WORK_DAYS = 14


def backbone(run: Run, minimum_group: int) -> list[Table]:
    tutor, has_tutors = tutor_name(run.enrolments), run.enrolments["tutor"].count() > 0
    facts: dict[str, object] = {
        "runId": run.id,
        "course": run.course,
        "runOf": run.course,
        "status": "Live" if run.live else "Finished",
        "modality": run.modality,
        "courseKind": run.kind,
        "passMark": float(run.pass_mark),
        "students": len(run.students),
        "caseloads": run.students.select(tutor.n_unique()).item() if has_tutors else None,
        "rareName": _rare_names(run, minimum_group),
    }
    if run.dated:
        facts |= {"start": run.start, "end": run.end, "judgedOn": run.today, "courseDay": run.day}
        facts["workRecordedUntil"] = _end_of_stale_work(run)
    student = pl.col("role") == "student"
    enrolments = run.enrolments.select(
        "person",
        "name",
        "grade",
        *(pl.col(name).alias(ATTRIBUTE + name) for name in run.attributes),
        role=pl.col("role").str.to_titlecase() + "Role",
        tutor=tutor,
        enrolledOn="enrolled",
        withdrawnOn="withdrawn",
        hasWithdrawn=pl.col("withdrawn").is_not_null() | pl.col("outcome").eq_missing("withdrawn"),
        outcome=pl.col("outcome").str.to_titlecase(),
    )
    resources = run.resources.select("activity", id="resource", title=pl.coalesce("title", "resource"))
    assessments = run.assessments.select(
        "due",
        "weight",
        id="assessment",
        assessmentId="assessment",
        title=pl.coalesce("title", "assessment"),
        markedBy="kind",
    )
    return [
        Table("CourseRun", pl.DataFrame([facts], schema_overrides={"rareName": pl.List(pl.String)})),
        Table("Student", run.enrolments.filter(student).select("person", personId="person")),
        Table("StaffMember", run.enrolments.filter(~student).select("person", personId="person")),
        Table("Enrolment", enrolments),
        Table("Resource", resources),
        Table("Assessment", assessments),
        Table("Course", pl.DataFrame({"id": [run.course], "courseId": [run.course]})),
        *group_tables(run),
        *tutoring_tables(run),
        *mark_tables(run),
        *opening_tables(run),
    ]


def _end_of_stale_work(run: Run) -> date | None:
    """The day of a live run's last submission, if nothing has been handed in for a deadline that is long past."""
    last = run.by_students(run.submissions)["day"].max()
    if not run.live or not isinstance(last, int):
        return None
    unanswered = run.assessments.filter(pl.col("due_day").is_between(last + 1, run.day - STALE_WORK_DAYS))
    unanswered = unanswered.join(run.submissions, on="assessment", how="anti")
    return run.start + timedelta(last) if len(unanswered) else None


def _rare_names(run: Run, minimum_group: int) -> list[str]:
    """The ids and titles that only things with few users have. A bare number says nothing, and is left out."""
    names = []
    for things, uses, key in (
        (run.resources, run.events, "resource"),
        (run.assessments, run.submissions, "assessment"),
    ):
        named = things.select(key, pl.col("^(title|page|site)$"), own=key).unpivot(
            index=key, value_name="name"
        )
        named = named.filter(pl.col("name").str.contains(r"\p{L}"))
        if len(named):
            users = run.by_students(uses.select("person", key)).group_by(key).agg(users=pl.n_unique("person"))
            names.append(named.join(users, on=key, how="left").select("name", pl.col("users").fill_null(0)))
    if not names:
        return []
    most = pl.concat(names).group_by("name").agg(pl.max("users"))
    return sorted(most.filter(pl.col("users") < minimum_group)["name"])
