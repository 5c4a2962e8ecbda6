"""Who is in each course, going by the enrolment tables and, for those who have left them, by the log."""

import polars as pl

from lakb.sources.moodle import enrolments
from lakb.sources.moodle.actions import LogSummary
from lakb.sources.moodle.enrolments import WHO
from lakb.sources.moodle.site.outline import Outline
from lakb.sources.moodle.site.tables import HISTORY, PERSON

TEACHING = ("teacher", "editingteacher")
ARCHETYPES = {"student": "student"} | dict.fromkeys((*TEACHING, "manager", "coursecreator"), "staff")
COURSE_LEVEL = 50
SUSPENDED = 1


def listed(outline: Outline) -> pl.DataFrame:
    """Everyone who is enrolled, with the day on which they were `enrolled` and the one on which they `left`.

    Someone has left once each of their enrolments is suspended or has run out, or their account is closed.
    """
    site = outline.site
    closed = site["user"].filter((pl.col("suspended") > 0) | (pl.col("deleted") > 0))
    rows = site["user_enrolments"].join(outline.in_runs(site["enrol"]), left_on="enrolid", right_on="id")
    rows = rows.join(closed.select(userid="id", closed="timemodified"), on="userid", how="left")
    left = pl.min_horizontal(
        pl.when(status=SUSPENDED).then(site.day("timemodified")), site.day("timeend"), site.day("closed")
    )
    return rows.group_by("run", PERSON).agg(
        enrolled=site.day(pl.max_horizontal("timestart", "timecreated")).min(),
        left=pl.when(left.is_not_null().all()).then(left.max()),
    )


def table(
    outline: Outline, enrolled: pl.DataFrame, log: LogSummary, submitters: pl.DataFrame, deleted: pl.DataFrame
) -> pl.DataFrame:
    """Rows of `enrolments`.

    Args:
        outline: The courses.
        enrolled: What `listed` gave.
        log: The courses' log.
        submitters: The run and person of everyone who has handed in work.
        deleted: The run, person and day of each grade that was deleted when its owner was unenrolled.
    """
    withdrawn = _withdrawals(outline, enrolled, log)
    starts = outline.runs.select("run", "start")
    since_start = withdrawn.join(starts, on="run").filter(
        (pl.col("withdrawn") >= pl.col("start")).fill_null(True)
    )
    arrivals = log.notable.filter(kind="enrol").group_by("run", person="target").agg(enrolled=pl.min("day"))
    arrivals = pl.concat([enrolled.drop("left"), arrivals.join(enrolled, on=WHO, how="anti")])
    # The log lacks those who never came, and everyone once the site has deleted its old rows.
    finishers = deleted.join(outline.runs, on="run").filter(pl.col("day") >= pl.col("end"))[WHO]
    people = pl.concat([enrolled[WHO], log.people[WHO], since_start[WHO], finishers]).unique()
    people = people.join(arrivals, on=WHO, how="left").join(log.people.drop("name"), on=WHO, how="left")
    people = people.join(_roles(outline, log).drop("recorded"), on=WHO, how="left")

    # With no role, someone is a visitor, such as an administrator, unless they were a student once.
    once_students = pl.concat(
        [submitters[WHO], withdrawn[WHO], finishers, enrolments.departures(log.notable)[WHO]]
    )
    people = people.join(once_students.unique().with_columns(former=pl.lit("student")), on=WHO, how="left")
    role = pl.coalesce("role", "former", pl.lit("staff"))
    # Editing a course makes an administrator staff, but must not give them its students.
    on_the_course = pl.concat([enrolled[WHO], _held_roles(outline)[WHO]]).unique()
    people = people.join(on_the_course.with_columns(is_member=True), on=WHO, how="left")
    people = people.select(
        *WHO,
        "enrolled",
        role=role,
        recorded=pl.min_horizontal("enrolled", "first"),
        visitor=pl.when(pl.col("is_member").is_null(), role == "staff").then(pl.lit("yes")),
    )
    people = people.join(_sole_teachers(outline, enrolled), on="run", how="left").with_columns(
        pl.when(role="student").then("tutor")
    )
    rows = [
        people.drop("enrolled", *(name for name in ("visitor", "tutor") if not people[name].count()))
        .join(_details(outline), on="person", how="left")
        .join(_groups(outline), on=WHO, how="left"),
        people.select(*WHO, "enrolled", recorded="enrolled").drop_nulls("enrolled"),
        withdrawn.join(people, on=WHO, how="semi"),
    ]
    return pl.concat(rows, how="diagonal")


def taught_courses(outline: Outline) -> pl.Series:
    """The runs in which someone other than staff is enrolled, or work was done. A site has empty ones too."""
    staff = _held_roles(outline).filter(role="staff")
    found = [
        listed(outline).join(staff, on=WHO, how="anti"),
        outline.of_module(outline.site["assign_submission"], "assign", "assignment"),
        outline.of_module(outline.site["quiz_attempts"].filter(preview=0), "quiz", "quiz"),
        outline.items.join(
            outline.site[HISTORY].drop_nulls("finalgrade"), left_on="id", right_on="itemid", how="semi"
        ),
    ]
    return pl.concat(rows["run"].unique() for rows in found)


def members(outline: Outline) -> pl.DataFrame:
    """Who is in which `group`."""
    groups = outline.in_runs(outline.site["groups"]).select("run", groupid="id", group="name")
    return outline.site["groups_members"].join(groups, on="groupid").select("run", PERSON, "group")


def _sole_teachers(outline: Outline, enrolled: pl.DataFrame) -> pl.DataFrame:
    """The `tutor` of each run that has one teacher, and no other staff in a group: that teacher's user name."""
    site, staff = outline.site, _held_roles(outline).filter(role="staff")
    teaching = site["role"].filter(pl.col("archetype").is_in(TEACHING))["id"].cast(pl.String)
    teachers = staff.filter(pl.col("role_id").is_in(teaching.implode()))
    teachers = teachers.join(enrolled.filter(pl.col("left").is_null()), on=WHO, how="semi")
    rivals = staff.join(members(outline), on=WHO, how="semi")
    alone = pl.concat([teachers[WHO], rivals[WHO]]).unique().filter(pl.col("run").is_unique())
    names = site["user"].select(person=pl.col("id").cast(pl.String), username="username")
    named = alone.join(teachers, on=WHO, how="semi").join(names, on="person", how="left")
    return named.select("run", tutor=pl.coalesce("username", "person"))


def _withdrawals(outline: Outline, enrolled: pl.DataFrame, log: LogSummary) -> pl.DataFrame:
    # Someone who was enrolled in two ways has not left when one of them is deleted.
    deleted = enrolments.departures(log.notable).join(enrolled, on=WHO, how="left")
    deleted = deleted.filter((pl.col("day") < pl.col("enrolled")).fill_null(True)).select(*WHO, "day")
    leavers = pl.concat([deleted, enrolled.select(*WHO, day="left").drop_nulls()])
    everyone = pl.concat([enrolled[WHO], leavers[WHO]])
    return enrolments.withdrawals(leavers, everyone, log.people, outline.runs.select("run", "end"))


def _roles(outline: Outline, log: LogSummary) -> pl.DataFrame:
    held = _held_roles(outline)
    once_held = enrolments.given_roles(log.notable, _known_roles(outline)).join(held, on=WHO, how="anti")
    return enrolments.role_evidence(pl.concat([held, once_held]), log.notable)


def _known_roles(outline: Outline) -> dict[str, str | None]:
    return {str(id_): ARCHETYPES.get(archetype) for id_, archetype in outline.site["role"].iter_rows()}


def _held_roles(outline: Outline) -> pl.DataFrame:
    site, known = outline.site, _known_roles(outline)
    courses = outline.in_runs(site["context"].filter(contextlevel=COURSE_LEVEL), "instanceid")
    role_id = pl.col("roleid").cast(pl.String)
    return (
        site["role_assignments"]
        .join(courses, left_on="contextid", right_on="id")
        .select(
            "run",
            PERSON,
            role_id=role_id,
            role=role_id.replace_strict(known, default=None, return_dtype=pl.String),
            recorded=pl.lit(None, pl.Date),
        )
    )


def _details(outline: Outline) -> pl.DataFrame:
    """Each user's name and attributes, under the names that they have in the downloads."""
    users = (
        outline.site["user"]
        .filter(pl.col("deleted").ne_missing(1))
        .with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    )
    details = users.select(
        "username",
        "institution",
        "department",
        pl.col("email").str.to_lowercase(),
        person=pl.col("id").cast(pl.String),
        name=pl.concat_str("firstname", "lastname", separator=" ", ignore_nulls=True).replace("", None),
        id_number="idnumber",
    )
    return details.select(column.name for column in details if column.count() or column.name == "person")


def _groups(outline: Outline) -> pl.DataFrame:
    return members(outline).group_by(WHO).agg(groups=pl.col("group").sort().str.join(", "))
