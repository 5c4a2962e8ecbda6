"""A real Moodle's downloads and backups, against the truth about its synthetic students."""

import polars as pl
import pytest
from exports import catalogue
from moodle_truth import AS_OF, FINISHED, LIVE, ZONE, Truth, gather


@pytest.fixture
def read(data, tmp_path):
    def found(run, *patterns, **options):
        folder = gather(data, tmp_path / str(len(list(tmp_path.iterdir()))) / run, *patterns)
        return catalogue(tmp_path, folder, timezone=ZONE, **options)

    return found


def downloads(run, language="en", grades="percentage", ending="csv"):
    return [
        f"{language}/{run}/{kind}/*.{ending}" for kind in ("log", f"grades-{grades}", "participants", "forum")
    ]


def test_an_administrators_backup_is_a_whole_source(data, read):
    found = read("any folder", "backup-admin/*/*")
    assert (found.runs, found.notes, found.limits) == ([LIVE], [], [])
    Truth(data, LIVE).check_all(found.load(LIVE, AS_OF))


@pytest.mark.parametrize(
    ("run", "language", "grades", "ending"),
    [
        (LIVE, "en", "real", "csv"),
        (LIVE, "en", "real+percentage+letter", "ods"),
        (LIVE, "fr", "real", "csv"),
        (LIVE, "ja", "percentage", "csv"),
        (LIVE, "ar", "real", "csv"),
        (FINISHED, "en", "real", "xlsx"),
        (FINISHED, "es", "percentage", "csv"),
    ],
)
def test_a_teachers_downloads_with_their_backup(data, read, run, language, grades, ending):
    found = read(run, *downloads(run, language, grades, ending), f"backup-teacher/{run}/*")
    truth = Truth(data, run)
    assert (found.notes, len(found.limits)) == ([], 1)
    # The gradebook leaves out those who are suspended or unenrolled.
    truth.check_all(found.load(run, AS_OF), scores_without=truth.leavers)


def test_every_language_gives_the_same_records_without_a_backup(read):
    def tables(language):
        run = read(LIVE, *downloads(LIVE, language), f"{language}/{LIVE}/completion/*").load(LIVE, AS_OF)
        events = run.by_students(run.events).sort(pl.all())
        return [
            rows.rows() for rows in (events, run.resources, run.assessments, run.submissions.drop("marked"))
        ]

    english = tables("en")
    assert len(english[3]) == 223
    assert [tables(language) == english for language in ("es", "fr", "ja", "ar")] == [True] * 4


def test_the_weights_in_a_percentage_gradebook_are_recovered_from_its_totals(data, read):
    run, truth = read(FINISHED, *downloads(FINISHED)).load(FINISHED, AS_OF), Truth(data, FINISHED)
    truth.check_people(run)
    truth.check_outcomes(run, tolerance=0.3)


def test_quiz_and_completion_reports_add_no_students_or_assessments(data, read):
    reports = [f"en/{LIVE}/{kind}/*" for kind in ("quiz", "quiz-responses", "completion")]
    run, truth = read(LIVE, *downloads(LIVE), *reports).load(LIVE, AS_OF), Truth(data, LIVE)
    truth.check_people(run)
    truth.check_activity(run)
    truth.check_scores(run, without=truth.leavers)
    alone = read(LIVE, *reports[:2], f"en/{LIVE}/completion-excel/*").load(LIVE, AS_OF)
    quizzes = truth.tables["submissions"].filter(
        pl.col("item").str.starts_with("Quiz"), pl.col("userid") != "54"
    )
    assert alone.assessments["assessment"].to_list() == ["Quiz: Quiz 1", "Quiz: Quiz 2"]
    assert (len(alone.students), alone.submissions["attempts"].sum()) == (39, len(quizzes))


def test_with_no_log_the_gradebook_says_who_the_students_are(data, read):
    found = read(LIVE, *downloads(LIVE)[1:], f"backup-teacher/{LIVE}/*")
    current = Truth(data, LIVE).students.filter(pl.col("left").is_null())
    assert sorted(found.load(LIVE, AS_OF).students["name"]) == sorted(current["name"])
    assert "work with no mark counts as missed" in found.limits[0]


def test_the_sites_log_has_a_run_for_each_course(data, read):
    found = read("site", "site-log/*")
    finished, live = (found.load(run, AS_OF) for run in found.runs)
    assert (finished.live, len(finished.students), live.live, len(live.students)) == (False, 40, True, 40)
    Truth(data, FINISHED).check_activity(finished)
    Truth(data, LIVE).check_activity(live)


def test_a_gradebook_of_one_group_is_reported(read):
    (note,) = read(LIVE, "non-editing-teacher/*").notes
    assert "31 of 40 students are in no gradebook" in note


def test_a_dump_of_the_site_joins_one_courses_gradebook(data, read):
    aliases = {"aliases": data / "moodle-5" / "exports" / "dump" / "aliases.csv"}
    found, truth = (
        read("dump", "dump/mdl*", f"en/{LIVE}/grades-percentage/*.csv", reading=aliases),
        Truth(data, LIVE),
    )
    assert found.runs == ["2", "3"]
    truth.check_activity(found.load("3", AS_OF))
    truth.check_scores(found.load("3", AS_OF), without=truth.leavers)


def test_someone_whose_role_no_student_has_is_staff(data, tmp_path):
    found = catalogue(tmp_path, data / "moodle-oman" / "Moodle Module 1 F19.csv")
    run = found.load(found.runs[0], AS_OF)
    assert run.enrolments.filter(person="229")["role"].item() == "staff"
    assert len(run.students) >= 30


def test_final_grades_are_right_when_an_item_was_not_exported(data, tmp_path):
    folder = gather(
        data, tmp_path / FINISHED, *downloads(FINISHED, grades="real"), f"backup-teacher/{FINISHED}/*"
    )
    path = next(folder.glob("*Grades*"))
    pl.read_csv(path, infer_schema=False).drop("Assignment: Essay (Real)").write_csv(path)
    run = catalogue(tmp_path, folder, timezone=ZONE).load(FINISHED, AS_OF)
    points = (
        Truth(data, FINISHED)
        .tables["outcomes"]
        .select(person="userid", points=pl.col("points").cast(pl.Float64))
    )
    found = run.students.drop_nulls("grade").join(points, on="person")
    assert len(found) == 36
    assert found["grade"].to_list() == pytest.approx((found["points"] / 3.4).to_list(), abs=0.01)
