import hashlib
import json
from datetime import UTC, date, datetime

import pytest
from json_logs import (
    COURSE,
    KEY,
    SITE,
    TIME,
    VIDEO,
    account,
    activity,
    at,
    lines,
    load,
    read,
    read_files,
    statement,
    statuses,
    tracked,
)

QUIZ, ESSAY = activity("quiz", "assessment"), activity("essay", "assignment")
THREE = [statement(time=at(minute)) for minute in range(3)]


def people(catalogue):
    return load(catalogue).enrolments["person"].to_list()


@pytest.mark.parametrize(
    "text",
    [
        lines(THREE),
        json.dumps(THREE),
        json.dumps(THREE, indent=2),
        json.dumps({"statements": THREE, "more": ""}),
        json.dumps({"more": "/next", "statements": THREE}, indent=2),
        lines([{"statements": THREE[:2]}, {"statements": []}, {"statements": THREE[2:]}]),
        "".join(json.dumps(each, indent=2) for each in THREE),
    ],
    ids=["lines", "array", "indented array", "page", "indented page", "pages", "indented objects"],
)
def test_every_layout(tmp_path, text):
    catalogue = read_files(tmp_path, {"export.txt": text})
    assert [(tally.format, tally.read, tally.rows) for tally in catalogue.tallies] == [("xAPI", 3, 3)]
    assert load(catalogue).events["time"].dt.minute().to_list() == [0, 1, 2]


def test_every_kind_of_actor(tmp_path):
    hashed = [hashlib.sha1(f"mailto:{name}@uni.example".encode()).hexdigest() for name in ("m", "other")]
    actors = [
        account("007"),
        account(7),
        {"mbox": "mailto:M@uni.example"},
        *({"mbox_sha1sum": each} for each in hashed),
        {"openid": "https://id.example/o"},
        {"objectType": "Group", "member": [account("007")]},
        {"name": "Student 1"},
    ]
    catalogue = read(tmp_path, *(statement(actor=actor) for actor in actors))
    assert set(people(catalogue)) == {"007", "7", "m@uni.example", hashed[1], "https://id.example/o"}
    assert statuses(catalogue) == {"read": 6, "done by a group": 1, "rejected": 1}


def test_a_name_tells_nobody_apart_but_a_site_does(tmp_path):
    actors = [account(id_, name="Student 1") for id_ in ("1", "2")] + [account("2", "http://other.example/")]
    assert people(read(tmp_path, *(statement(actor=each) for each in actors))) == [
        "1",
        "2",
        "other.example/2",
    ]


def test_an_alias_file_joins_ids(tmp_path):
    (tmp_path / "aliases.csv").write_text("person,alias\ns1,m@uni.example\n", encoding="utf-8")
    statements = statement(), statement(actor={"mbox": "mailto:m@uni.example"})
    assert people(read(tmp_path, *statements, reading={"aliases": tmp_path / "aliases.csv"})) == ["s1"]


def test_a_void_may_come_first_and_in_another_file(tmp_path):
    void = statement("voided", {"objectType": "StatementRef", "id": "AB-1"})
    files = {"a": lines([void]), "b": lines([statement(id="ab-1"), statement(id="ab-2")])}
    assert statuses(read_files(tmp_path, files)) == {"read": 1, "voided": 1, "voids another statement": 1}


def test_a_repeated_id_counts_once_at_its_first_time(tmp_path):
    catalogue = read(tmp_path, statement(id="a", time=at(9)), statement(id="a", time=at(1)))
    assert load(catalogue).events["time"].dt.minute().to_list() == [1]
    assert statuses(catalogue) == {"read": 1, "repeats another record": 1}


@pytest.mark.parametrize(
    "fields",
    [
        {"time": None, "stored": TIME},
        {"time": TIME, "stored": at(30)},
        {"time": "2025-03-03T11:00:00"},
        {"time": "2025-03-03 11:00"},
        {"time": "2025-03-03T15:30:00.000+0530"},
        {"time": "2025-03-03T05:00:00.000000001-05"},
    ],
)
def test_times(tmp_path, fields):
    events = load(read(tmp_path, statement(**fields), timezone="Europe/Paris")).events
    assert events["time"].to_list() == [datetime(2025, 3, 3, 10, tzinfo=UTC)]


def test_bad_times_are_rejected_and_never_guessed(tmp_path):
    times = [TIME, "03/04/2025 10:00", "2025-02-30T10:00:00Z", "1970-01-01T00:00:00Z", None]
    catalogue = read(tmp_path, *(statement(time=time) for time in times))
    assert statuses(catalogue) == {"read": 1, "rejected": 3, "no time": 1}


@pytest.mark.parametrize("relation", ["parent", "grouping"])
@pytest.mark.parametrize("course", [activity(COURSE, "course"), [activity(SITE, "lms"), {"id": COURSE}]])
def test_the_course_is_a_parent_or_grouping_alone_or_in_a_list(tmp_path, relation, course):
    assert read(tmp_path, statement(context={"contextActivities": {relation: course}})).runs == [COURSE]


def test_a_statement_with_no_course_follows_its_resource(tmp_path):
    catalogue = read(tmp_path, statement(), statement(context=None), statement(thing=QUIZ, context=[]))
    assert statuses(catalogue) == {"read": 2, "outside any course": 1}


def test_a_log_with_no_course_is_one_run_named_after_its_folder(tmp_path):
    assert read(tmp_path, statement(context=None), folder="Statistics").runs == ["Statistics"]


def test_an_open_edx_course_joins_its_tracking_log(tmp_path):
    context = {"contextActivities": {"parent": [activity(f"{SITE}/course/{KEY}", "course")]}}
    run = load(read_files(tmp_path, {"a": lines([statement(context=context)]), "b": lines([tracked()])}))
    assert (run.id, len(run.enrolments), len(run.events)) == (KEY, 1, 2)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ({"scaled": 0.75}, 75),
        ({"scaled": -0.5}, 0),
        ({"raw": 15, "max": 20}, 75),
        ({"raw": "4", "min": "1", "max": "5"}, 75),
        ({"raw": 15, "scaled": 0.75}, 75),
        ({"raw": 75, "min": 0, "max": 100, "scaled": 0.5}, 75),
        ({"raw": 15}, None),
    ],
)
def test_scores(tmp_path, score, expected):
    catalogue = read(tmp_path, statement("completed", QUIZ, result={"score": score}))
    assert load(catalogue).submissions["score"].to_list() == [expected]
    assert bool(catalogue.tallies[0].notes) == (expected is None)


def test_a_tutor_s_mark_is_not_the_student_s_presence_and_is_unseen_until_given(tmp_path):
    mark = statement("scored", ESSAY, time=at(0, 9), instructor="t1", result={"score": {"scaled": 0.6}})
    catalogue = read(tmp_path, statement("submitted", ESSAY), mark)
    before, after = load(catalogue, date(2025, 3, 8)), load(catalogue)
    assert before.submissions["score"].to_list() == [None]
    assert after.submissions.select("score", "attempts").rows() == [(60, 1)]
    assert len(after.events) == 1
    assert after.enrolments["role"].to_list() == ["student", "staff"]


def test_a_student_who_enrols_themselves_is_not_their_own_instructor(tmp_path):
    joined = statement("enrolled", activity(COURSE, "course"), instructor="s1")
    assert load(read(tmp_path, joined, statement())).enrolments["role"].to_list() == ["student"]


def test_an_answer_inside_a_quiz_is_no_assessment_of_its_own(tmp_path):
    answer = statement(
        "answered", activity("q1", "cmi.interaction"), parents=[QUIZ], result={"score": {"scaled": 1}}
    )
    run = load(read(tmp_path, answer))
    assert run.events["resource"].to_list() == [QUIZ["id"]]
    assert run.submissions.is_empty()


def test_video_progress_is_stated_or_worked_out(tmp_path):
    def watched(verb, minute, actor, **values):
        extensions = {VIDEO + name.replace("_", "-"): value for name, value in values.items()}
        made = statement(None, activity("v", "video"), actor, at(minute), result={"extensions": extensions})
        return made | {"verb": {"id": f"https://w3id.org/xapi/video/verbs/{verb}"}}

    statements = [
        watched("paused", 0, "s1", time=90, progress="0.4"),
        watched("played", 1, "s2", time=0, length=100),
        watched("seeked", 2, "s2", time_from=10, time_to=80),
        watched("paused", 3, "s2", time=100),
    ]
    assert load(read(tmp_path, *statements)).events["progress"].to_list() == [0.4, 0, 0.1, 0.3]


def test_a_forum_keeps_its_posts_but_not_their_subjects(tmp_path):
    forum, thread = activity("forum", "forum", "Help"), activity("d1", "discussion", "SECRET")
    reply = statement("replied", activity("p2", "forum-reply", "Re: SECRET"), "s2", at(1), [thread, forum])
    run = load(
        read(
            tmp_path,
            statement("created", thread, parents=[forum]),
            reply | {"result": {"response": "SECRET"}},
        )
    )
    assert run.posts.select("thread", "person").rows() == [(thread["id"], "s1"), (thread["id"], "s2")]
    assert run.resources["title"].to_list() == ["Help"]
    assert "SECRET" not in str([frame.rows() for _, frame in run.known])


def test_an_unknown_verb_is_read_and_a_missing_one_is_rejected(tmp_path):
    catalogue = read(tmp_path, statement("pondered"), statement() | {"verb": {}}, statement() | {"object": 3})
    assert [line for line, _ in catalogue.tallies[0].rejected] == [2, 3]
    assert statuses(catalogue)["read"] == 1
