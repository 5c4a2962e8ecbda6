"""Work out what no one of a course's files says alone, once the catalogue has matched their people.

Beside records, Moodle's readers stage these tables, which only this module reads:

- `participants`: each person in a participants list or a forum export, which have staff and students alike.
- `members`: person and group.
- `group_deadlines`: group, assessment, due, excused and `precedence`, of which the lowest counts.
- `teams`: group, assessment and, if it is known, the `time` at which the team handed it in.
- `enrolment_changes`: person and day, for each time that the log shows an enrolment being edited.
- `gradebook_rows`: person, whether they are marked as `suspended`, and the `day` of the download.
- `labels`: assessment and the `label` in a header or a file's name from which that id was made, if it was.
"""

from collections.abc import Collection

import polars as pl

from lakb.records import conform
from lakb.sources.moodle.enrolments import WHO, withdrawals
from lakb.sources.moodle.modules import match_labels

Tables = dict[str, pl.DataFrame]
WHOLE_CLASS = 0.8
"""A gradebook that has this share of the students is taken to be of the class, and not of one group."""


def combine(tables: Tables, zone: str) -> Tables:
    """One run's tables, with what the tables above imply added to the records."""
    tables = dict(tables)
    if "labels" in tables:
        tables |= _one_id_for_each_assessment(tables)
    if "enrolments" in tables:
        tables["enrolments"] = _dated_from_arrival(tables["enrolments"])
    if "members" in tables:
        if "group_deadlines" in tables:
            _append(tables, "deadlines", _members_deadlines(tables))
        if "teams" in tables:
            _append(tables, "submissions", _members_submissions(tables))
        if "enrolments" in tables:
            _append(tables, "enrolments", _caseloads(tables["enrolments"], tables["members"]))
    # This comes last, so that nobody becomes a tutor by being left out of the gradebook.
    if "gradebook_rows" in tables:
        people = _beside_the_gradebook(tables, zone)
        _append(tables, "enrolments", _suspensions(tables, people))
        if "participants" in tables:
            _append(tables, "enrolments", _unlisted_staff(tables, people))
    return tables


def limits(formats: Collection[str]) -> list[str]:
    """What cannot be known of a run whose files have these formats."""
    downloads = {"Moodle log", "Moodle log table", "Moodle gradebook"}.intersection(formats)
    if not downloads or {"Moodle database", "Moodle backup with users"}.intersection(formats):
        return []
    if "Moodle backup" in formats and downloads == {"Moodle gradebook"}:
        return [
            "A Moodle gradebook does not say who handed in work or has an extension, so work with no mark counts "
            "as missed once half of the class has one. Put the course's log in the same folder."
        ]
    if "Moodle backup" in formats:
        return [
            "Moodle's downloads and a backup without users do not say until when an extension runs, so that "
            "work never counts as missed. Nor do they say when work was marked, or give one student's quiz "
            "override. A suspension is inferred from the log and the gradebook."
        ]
    if any(name.startswith("plain table") and "assessments" in name for name in formats):
        return []
    return [
        "Moodle's downloads have no course dates, due dates or grade to pass, so no work counts as missed. "
        "To add them, put a backup of the course (.mbz) in the same folder."
    ]


def _append(tables: Tables, table: str, rows: pl.DataFrame) -> None:
    if len(rows):
        tables[table] = pl.concat([tables.get(table, conform(table)), conform(table, rows)], how="diagonal")


def _one_id_for_each_assessment(tables: Tables) -> Tables:
    """Give a gradebook's item in an unknown language, or a quiz report's quiz, the id that the log gives it."""
    stated = set(tables["labels"].filter(pl.col("label").is_null())["assessment"])
    labels = dict(tables["labels"].select("label", "assessment").drop_nulls().iter_rows())
    headers = {label for label, id_ in labels.items() if label == id_}
    new = {label: id_ for label, id_ in match_labels(headers, stated).items() if label != id_}
    quizzes = {
        id_ for id_ in stated | {new.get(label, label) for label in headers} if id_.startswith("Quiz: ")
    }
    for label in labels.keys() - headers:
        if id_ := match_labels([label], quizzes).get(label):
            new[labels[label]] = id_
    return {
        table: tables[table].with_columns(
            pl.col(name).replace(new) for name in ("assessment", "title") if name in tables[table]
        )
        for table in ("assessments", "submissions")
        if new and table in tables
    }


def _dated_from_arrival(enrolments: pl.DataFrame) -> pl.DataFrame:
    """A list's undated row must not bring someone into the run before the log shows them being enrolled."""
    first = pl.when(pl.count("enrolled") > 0).then(pl.min_horizontal("enrolled", "recorded").min())
    return enrolments.with_columns(pl.col("recorded").fill_null(first.over("person")))


def _beside_the_gradebook(tables: Tables, zone: str) -> pl.DataFrame:
    """Everyone who is taken for a current student, with what the latest gradebooks and the log say of them.

    By default a gradebook lists just the active students, so someone who is `absent` from it is not one.
    """
    rows = tables["gradebook_rows"]
    latest = rows.filter(pl.col("day").eq_missing(pl.max("day")))
    changes = tables.get("enrolment_changes", rows.clear()).group_by("person").agg(changed=pl.max("day"))
    last = pl.max("time").dt.convert_time_zone(zone).dt.date()
    listed, name = pl.col("suspended").is_not_null(), pl.col("name")
    return (
        tables["enrolments"]
        .group_by("run", "person")
        .agg(
            pl.max("name", "enrolled", "withdrawn"),
            staff=(pl.col("role") == "staff").any(),
            has_role=pl.count("role") > 0,
        )
        .with_columns(named_clearly=name.is_unique() & name.is_not_null())
        .filter(~pl.col("staff"), pl.col("withdrawn").is_null())
        .join(latest.group_by("person").agg(pl.col("suspended").all()), on="person", how="left")
        .join(changes, on="person", how="left")
        .join(
            tables.get("events", conform("events")).group_by("person").agg(last=last), on="person", how="left"
        )
        .with_columns(
            absent=~listed & (listed.mean() >= WHOLE_CLASS) & pl.col("named_clearly"),
            downloaded=pl.lit(latest["day"].max(), pl.Date),
        )
    )


def _suspensions(tables: Tables, people: pl.DataFrame) -> pl.DataFrame:
    """Rows of `enrolments` for those of the `people` who were suspended before the course's end.

    The gradebook says so, or it leaves them out and the log shows their enrolment being edited and nothing
    of them after that.
    """
    changed = pl.when(
        (pl.col("changed") >= pl.col("last")).fill_null(True),
        (pl.col("changed") <= pl.col("downloaded")).fill_null(True),
    ).then("changed")
    day = pl.when("suspended").then(pl.coalesce(changed, "downloaded")).when("absent").then(changed)
    end = tables.get("runs", conform("runs")).group_by("run").agg(pl.max("end"))
    return withdrawals(people.select(*WHO, day=day).drop_nulls(), people[WHO], people, end)


def _unlisted_staff(tables: Tables, people: pl.DataFrame) -> pl.DataFrame:
    """Rows of `enrolments` for the participants whom no gradebook, log or submission shows to be students."""
    unheard_of = people.filter(
        "absent", ~pl.col("has_role"), pl.coalesce("last", "enrolled", "changed").is_null()
    )
    return (
        unheard_of.join(tables["participants"], on="person", how="semi")
        .join(tables.get("submissions", conform("submissions")), on="person", how="anti")
        .select(*WHO, role=pl.lit("staff"))
    )


def _members_deadlines(tables: Tables) -> pl.DataFrame:
    """A group's deadline is its members', unless they have one of their own."""
    work = ["person", "assessment"]
    rows = tables["members"].join(tables["group_deadlines"], on=["run", "group"])
    rows = rows.sort("precedence", "group").unique(work, keep="first", maintain_order=True)
    return rows.join(tables.get("deadlines", conform("deadlines")), on=work, how="anti")


def _members_submissions(tables: Tables) -> pl.DataFrame:
    """What one member hands in counts for all. A team with no `time` takes it from its members' own rows."""
    work = ["person", "assessment"]
    own = tables.get("submissions", conform("submissions"))
    own = own.filter(pl.col("submitted").is_not_null() | (pl.col("attempts") == 0))
    members = tables["members"].join(tables["teams"], on=["run", "group"])
    logged = members.filter(pl.col("time").is_null()).join(own, on=work)
    logged = logged.select("group", "assessment", "submitted", "marked", "attempts")
    rows = members.join(logged, on=["group", "assessment"], how="left")
    rows = rows.select("run", *work, "marked", "attempts", team_submitted=pl.coalesce("time", "submitted"))
    return rows.filter(pl.coalesce("team_submitted", "marked").is_not_null()).unique(maintain_order=True)


def _caseloads(enrolments: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """A student's tutor is a teacher in one of their groups: of several, the one with the fewest students."""
    in_groups = enrolments.filter(role="staff").join(members, on="person", how="semi")["person"].implode()
    names = [pl.max(name) for name in ("username", "email") if name in enrolments]
    teachers = enrolments.filter(pl.col("person").is_in(in_groups)).group_by("person").agg(*names)
    if teachers.is_empty():
        return teachers
    tutors = teachers.select("person", tutor=pl.coalesce(*teachers.columns[1:], "person")).join(
        members, on="person"
    )
    students = members.join(teachers, on="person", how="anti").join(
        enrolments.drop_nulls("tutor"), on="person", how="anti"
    )
    pairs = students.join(tutors.select("group", "tutor"), on="group").sort(
        pl.n_unique("person").over("tutor"), "tutor"
    )
    # Dated like the student's first row, so that it brings nobody into the run early.
    since = enrolments.group_by("person").agg(
        recorded=pl.when(pl.col("recorded").is_not_null().all()).then(pl.min("recorded"))
    )
    return (
        pairs.unique("person", keep="first", maintain_order=True)
        .select("run", "person", "tutor")
        .join(since, on="person")
    )
