from itertools import product

import numpy as np
import polars as pl
import pytest
from activity import FINISHED, events_of, mine, people, rows, run_of
from factories import at, make_run, on

import lakb
from lakb.mining.habits.conditions import Condition
from lakb.mining.habits.levels import limits
from lakb.mining.habits.tallies import ACTIVITIES, TIMES
from lakb.mining.habits.times import connection_time
from lakb.ontology import load_ontology
from lakb.ontology.terms import LAKB, SKOS
from lakb.settings import Settings

MINERS = ("habits", "styles", "clusters", "decisions")


def habits_of(run, **options):
    return dict(rows(mine("habits", [run], **options)[run.id], "Enrolment").select("person", "habit").rows())


def test_levels_are_percentiles_of_the_students_who_have_a_count():
    counts = [[0]] * 5 + [[2**n] for n in range(10)]
    found = [habit.removeprefix("CourseAccess") for [habit] in habits_of(run_of(counts)).values()]
    assert found == ["None"] * 5 + ["Rare"] * 2 + ["Occasional"] * 3 + ["Usual"] * 3 + ["Frequent"] * 2


def test_normalised_activity_is_a_share_of_the_largest_count():
    findings = mine("habits", [run_of([[4 * n] for n in range(11)])], counts=True)["R"]
    assert rows(findings, "ActivityTally")["normalisedActivity"].to_list() == list(range(0, 101, 10))


def test_grade_bands():
    grades = [0.0, 49.9, 50.0, 69.9, 70.0, 89.9, 90.0, 100.0, None, None]
    bands = rows(mine("habits", [run_of([[1]] * 10, grade=grades)])["R"], "Enrolment")["gradeBand"]
    names = ["Unsatisfactory", "Fair", "Good", "Excellent"]
    assert bands.to_list() == [f"{name}Grade" for name in names for _ in range(2)] + [None, None]


def test_the_usual_time_of_day_is_in_the_courses_zone():
    events = [{"person": p, "time": at(1, 2 * n, 30), "activity": "page"} for n, p in enumerate(people(12))]
    found = habits_of(make_run(events=events, settings=Settings(timezone="Asia/Dhaka")))
    times = [f"{time}Study" for time in ("Morning", "Afternoon", "Night", "Dawn") for _ in range(3)]
    assert [habits[-1] for habits in found.values()] == times


def test_a_live_run_leaves_out_staff_and_those_who_withdrew():
    enrolments = {"role": ["staff"] + ["student"] * 11, "withdrawn": [None, on(5)] + [None] * 10}
    assert list(habits_of(run_of([[1]] * 12, day=30, **enrolments))) == people(12)[2:]
    assert list(habits_of(run_of([[1]] * 12, **enrolments))) == people(12)[1:]


def test_submissions_and_posts_count_where_the_log_lacks_them():
    run = make_run(
        events=events_of([[1]] * 10),
        submissions=[{"person": "s00000", "assessment": "a", "submitted": at(1)}],
        posts=[{"person": "s00001", "thread": "t", "time": at(1)}],
    )
    found = habits_of(run)
    assert found["s00000"] == ["CourseAccessUsual", "AchievementUsual", "ForumNone"]
    assert found["s00001"] == ["CourseAccessUsual", "AchievementNone", "ForumUsual"]


def test_a_tool_that_is_offered_and_never_used_is_reported():
    run = make_run(events=events_of([[1]] * 10), resources=[{"resource": "w", "activity": "wiki"}])
    use = rows(mine("habits", [run])["R"], "ActivityUse")
    assert use.select("id", "shareUsing").rows() == [("CourseAccess", 1), ("WorkgroupDocuments", 0)]


def test_unknown_activity_words_are_named():
    run = make_run(events=events_of([[1]] * 10).with_columns(activity=pl.lit("Übung")))
    assert "'Übung' with lakb:activityWord" in mine("habits", [run])["R"].reason


def test_conditions_read_as_ranges():
    spans = [(0, 0), (0, 2), (3, 4), (1, 3)]
    texts = ["chat=none", "chat<=occasional", "chat>=usual", "rare<=chat<=usual"]
    assert [str(Condition("Chat", *span)) for span in spans] == texts
    words = [
        "never joined chats",
        "did not often join chats",
        "often joined chats",
        "joined chats but not very often",
    ]
    assert [Condition("Chat", *span).words for span in spans] == words
    assert Condition("Achievement", 1, 4).words == "worked on assessments at least once"


def test_every_condition_has_words_of_its_own_and_a_habit_is_defined_by_them():
    ontology = load_ontology()
    spans = [(low, high) for low in range(5) for high in range(low, 5) if (low, high) != (0, 4)]
    conditions = [Condition(name, *span) for name in ACTIVITIES for span in spans]
    assert len({condition.words for condition in conditions}) == len(conditions)
    for condition in conditions:
        if len(condition.habits) == 1:
            assert (
                ontology.text(LAKB[condition.habits[0]], SKOS.definition) == f"The student {condition.words}."
            )


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_limits_are_numpys_percentiles(size):
    counts = np.random.default_rng(size).integers(1, 500, size)
    assert limits(np.append(counts, 0)) == pytest.approx(np.percentile(counts, [20, 50, 80]))


def test_connection_time_is_a_circular_mean_beside_the_class():
    quarters = [
        (0, 0, 0, 9),
        (0, 0, 0, 9),
        (1, 0, 0, 0),
        (0, 0, 1, 0),
        (1, 0, 0, 1),
        (1, 1, 2, 1),
        (0, 0, 0, 0),
    ]
    hours = connection_time(pl.DataFrame(quarters, schema=TIMES, orient="row"))
    np.testing.assert_allclose(hours, [0, 0, 6, -6, 3, -6, np.nan], atol=1e-5)


ODD = {
    "one student": np.ones((1, 10)),
    "all alike": np.ones((60, 10)),
    "one class": np.arange(60)[:, None],
    "two kinds of student": np.repeat([[1, 9, 1], [9, 1, 9]], 30, axis=0),
    "classes that are copies": np.arange(60)[:, None] * [1, 1, 1, 1],
    "one runaway": np.vstack([np.ones((59, 5)), np.full((1, 5), 1e9)]),
    "nearly all idle": np.vstack([np.zeros((58, 5)), np.arange(10).reshape(2, 5)]),
    "more classes than students": np.random.default_rng(0).integers(1, 9, (4, 10)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("minimum_group", [1, 10])
def test_odd_data_gives_findings_that_conform_or_a_reason(minimum_group, tmp_path):
    tables = {"runs": [], "events": [], "enrolments": []}
    for (case, counts), (term, end) in product(ODD.items(), {"A": 20, "Б/б": 20, "live": 100}.items()):
        run = pl.lit(f"{case} {term}")
        facts = pl.select(run=run, course=pl.lit(case), kind=pl.lit(case), start=on(0), end=on(end))
        students = pl.DataFrame({"person": people(len(counts)), "grade": np.linspace(0, 100, len(counts))})
        for name, frame in zip(tables, (facts, events_of(counts), students), strict=True):
            tables[name].append(frame.with_columns(run=run))
    (tmp_path / "data").mkdir()
    for name, frames in tables.items():
        pl.concat(frames).write_parquet(tmp_path / "data" / f"{name}.parquet")

    kb = lakb.build(
        tmp_path / "data", tmp_path / "kb", as_of=on(30), only=MINERS, minimum_group=minimum_group
    )
    clusters = kb.query("behaviour-clusters", run="two kinds of student A")
    assert clusters["students"].tolist() == [30, 30, 60, 60]
    assert kb.rows("behaviour-clusters", run="all alike A") == []


@pytest.mark.parametrize("miner", MINERS)
def test_findings_ignore_the_order_of_rows(miner):
    random = np.random.default_rng(0)
    counts = random.poisson(20 + 30 * random.integers(2, size=(200, 1)) * np.isin(range(10), [0, 1, 3, 8]))
    events, enrolments = events_of(counts), pl.DataFrame({"person": people(200), "grade": counts[:, 0] + 15})

    def found(seed):
        tables = {"events": events, "enrolments": enrolments}
        shuffled = {name: frame.sample(fraction=1, shuffle=True, seed=seed) for name, frame in tables.items()}
        results = mine(miner, [make_run(FINISHED, **shuffled)])
        return [(table.of, table.rows.write_json()) for r in results.values() for table in r.tables]

    assert found(1) == found(2) != []
