"""Work out what no one of a course's files says alone, once the catalogue has matched their people.

Beside records, Moodle's readers stage these tables, which only this module reads:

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
from lakb.sources.moodle.modules import match_labels

Tables = dict[str, pl.DataFrame]
WHOLE_CLASS = 0.8
"""A gradebook that has this share of the students is taken to be of the class, and not of one group."""


def combine(tables: Tables, zone: str) -> Tables:
    """One run's tables, with what the tables above imply added to the records."""
    tables = dict(tables)
    if "labels" in tables:
        tables |= _one_id_for_each_assessment(tables)
    if "gradebook_rows" in tables:
        _append(tables, "enrolments", _not_in_the_gradebook(tables, zone))
    if "members" in tables:
        if "group_deadlines" in tables:
            _append(tables, "deadlines", _members_deadlines(tables))
        if "teams" in tables:
            _append(tables, "submissions", _members_submissions(tables))
        if "enrolments" in tables:
            _append(tables, "enrolments", _caseloads(tables["enrolments"], tables["members"]))
    return tables


def limits(formats: Collection[str]) -> list[str]:
    """What cannot be known of a run whose files have these formats."""
    downloads = {"Moodle log", "Moodle log table", "Moodle gradebook"}.intersection(formats)
    if not downloads or {"Moodle database", "Moodle backup with users"}.intersection(formats):
        return []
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


def _not_in_the_gradebook(tables: Tables, zone: str) -> pl.DataFrame:
    """Rows of `enrolments` for those whom the latest gradebooks mark as suspended or leave out.

    By default a gradebook lists just the active students. Someone whom it leaves out was suspended if the log
    shows their enrolment being edited and nothing of them after that. They are staff if they are only in the
    participants list, and in no group.
    """
    rows = tables["gradebook_rows"]
    latest = rows.filter(pl.col("day").eq_missing(pl.max("day")))
    events = tables.get("events", conform("events"))
    changes = tables.get("enrolment_changes", rows.clear()).group_by("person").agg(changed=pl.max("day"))
    people = (
        tables["enrolments"]
        .group_by("run", "person")
        .agg(
            pl.max("name", "enrolled", "withdrawn"),
            staff=(pl.col("role") == "staff").any(),
            described=pl.count("role") + pl.count("recorded") > 0,
        )
        .with_columns(namesake=pl.col("name").is_duplicated() | pl.col("name").is_null())
        .filter(~pl.col("staff"), pl.col("withdrawn").is_null())
        .join(latest.group_by("person").agg(pl.col("suspended").all()), on="person", how="left")
        .join(changes, on="person", how="left")
        .join(
            events.group_by("person").agg(seen=pl.max("time").dt.convert_time_zone(zone).dt.date()),
            on="person",
            how="left",
        )
    )
    listed, downloaded = pl.col("suspended").is_not_null(), pl.lit(latest["day"].max(), pl.Date)
    absent = ~listed & (listed.mean() >= WHOLE_CLASS) & ~pl.col("namesake")
    last_change = pl.when(
        (pl.col("changed") >= pl.col("seen")).fill_null(True),
        (pl.col("changed") <= downloaded).fill_null(True),
    ).then("changed")
    withdrawn = pl.when("suspended").then(pl.coalesce(last_change, downloaded)).when(absent).then(last_change)
    grouped = tables.get("members", rows.clear())["person"].implode()
    unheard_of = pl.all_horizontal(pl.col("seen", "enrolled", "changed").is_null()) & (len(events) > 0)
    only_listed = unheard_of & ~pl.col("described") & ~pl.col("person").is_in(grouped)
    staff = pl.when(absent & only_listed).then(pl.lit("staff"))
    found = people.select("run", "person", role=staff, withdrawn=withdrawn, recorded=withdrawn)
    return found.filter(pl.any_horizontal(pl.col("role", "withdrawn").is_not_null()))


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
