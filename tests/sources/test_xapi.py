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
        ({"scaled": 85}, None),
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


def bare(verb, thing, who="s1", above=None, **fields):
    """A statement whose context names no course."""
    context = {"contextActivities": above or {}, **fields.pop("context", {})}
    return statement(verb, thing, who, context=context, **fields)


def cmi5(verb, thing, publisher_id, who="s1", **context):
    above = {
        "grouping": [{"id": publisher_id}],
        "category": [{"id": "https://w3id.org/xapi/cmi5/context/categories/cmi5"}],
    }
    return bare(verb, thing, who, above, context=context)


def test_a_course_that_one_statement_types_may_be_named_by_its_id_alone(tmp_path):
    course = activity("safety", "course")
    catalogue = read(
        tmp_path, bare("experienced", QUIZ, above={"parent": {"id": course["id"]}}), bare("attempted", course)
    )
    assert (catalogue.runs, statuses(catalogue)) == ([course["id"]], {"read": 2})


def test_cmi5_units_join_their_courses_by_registration_or_by_the_publisher_s_ids(tmp_path):
    maths, law = activity("c/1", "course"), activity("c/2", "course")
    catalogue = read(
        tmp_path,
        cmi5("initialized", {"id": f"{SITE}/au/1"}, "urn:a", registration="r1"),
        cmi5("initialized", {"id": f"{SITE}/au/1"}, "urn:a", "s2", registration="r2"),
        cmi5("abandoned", {"id": f"{SITE}/au/1"}, "urn:a", "s2", registration="r2"),
        cmi5("satisfied", maths, "urn:b", registration="r1"),
        cmi5("initialized", {"id": f"{SITE}/au/2"}, "https://pub.example/law/1", "s3"),
        cmi5("satisfied", law, "https://pub.example/law", "s4"),
        cmi5("initialized", {"id": f"{SITE}/au/3"}, "urn:c", "s5", registration="r5"),
    )
    runs = {run: catalogue.load(run, date(2026, 1, 1)) for run in catalogue.runs}
    assert {name: run.events["person"].to_list() for name, run in runs.items()} == {
        maths["id"]: ["s1", "s2"],
        law["id"]: ["s3"],
        "R": ["s5"],
    }
    assert runs[maths["id"]].enrolments["outcome"].to_list() == ["pass", None]


def test_h5p_content_is_one_assessment_and_no_run(tmp_path):
    content = {"id": f"{SITE}/h5p/embed/12"}
    part = activity(f"{content['id']}?subContentId=1", "cmi.interaction")
    answered = bare("answered", part, above={"parent": [content]}, result={"score": {"raw": 1, "max": 1}})
    run = load(read(tmp_path, answered, bare("completed", content, result={"score": {"raw": 1, "max": 4}})))
    assert (run.id, run.submissions["assessment", "score"].rows()) == ("R", [(content["id"], 25)])


@pytest.mark.parametrize("parameter", ["coursecode", "code", "name", "shortname", "key"])
def test_courses_may_differ_only_in_their_query(tmp_path, parameter):
    views = [
        bare("viewed", activity(f"view?{parameter}={code}&userid=9", "course")) for code in ("BIO", "LAW")
    ]
    runs = read(tmp_path, *views).runs
    assert len(runs) == 2 and "userid" not in str(runs)


def test_a_package_that_calls_itself_a_course_stays_in_the_platform_s(tmp_path):
    packages = [activity(name, "course") for name in ("mod/imscp/view.php?id=9", "packages/safety")]
    assert read(tmp_path, *(statement(thing=each) for each in packages)).runs == [COURSE]


@pytest.mark.parametrize(("success", "outcome"), [(True, "pass"), (False, "fail"), (None, None)])
def test_a_course_s_result_gives_the_outcome(tmp_path, success, outcome):
    completed = statement("completed", activity(COURSE, "course"), result={"success": success})
    assert load(read(tmp_path, statement(), completed)).enrolments["outcome"].item() == outcome


def test_a_maximum_of_0_is_no_maximum(tmp_path):
    catalogue = read(
        tmp_path, statement("scored", QUIZ, result={"score": {"scaled": 0, "raw": 34, "max": 0}})
    )
    assert load(catalogue).submissions["score"].to_list() == [None]
    assert "no maximum" in catalogue.notes[0]


def test_marking_one_answer_is_the_tutor_s_act_whom_xapi_2_lists_as_a_context_agent(tmp_path):
    marked = statement("scored", activity("q1", "cmi.interaction"), parents=[QUIZ])
    marked["context"]["contextAgents"] = [{"agent": account("t1"), "relevantTypes": [f"{SITE}/instructor"]}]
    run = load(read(tmp_path, statement(), marked))
    assert (len(run.events), run.enrolments["role"].to_list()) == (1, ["student", "staff"])


@pytest.mark.parametrize("member", ["statement", "_source"])
def test_a_store_s_own_documents_are_unwrapped(tmp_path, member):
    documents = [
        {"stored": {"$date": TIME}, "voided": voided, member: statement()} for voided in (False, True)
    ]
    assert statuses(read(tmp_path, *documents)) == {"read": 1, "voided": 1}


@pytest.mark.parametrize(("links", "noted"), [(["/2"], True), (["/2", "/3"], True), (["/2", ""], False)])
def test_missing_pages_get_a_note(tmp_path, links, noted):
    files = {
        f"{at}.json": json.dumps({"statements": [statement(id=str(at))], "more": link})
        for at, link in enumerate(links)
    }
    assert any("further pages" in note for note in read_files(tmp_path, files).notes) == noted


def test_open_edx_s_replies_and_problems_of_several_parts(tmp_path):
    thread, problem = activity("threads/1", "discussion"), activity("p1", "cmi.interaction")
    run = load(
        read(
            tmp_path,
            statement("posted", thread),
            statement("posted", activity("comments/1", "discussion"), "s2", at(1), [thread]),
            statement(
                "evaluated", problem | {"objectType": "GroupActivity"}, result={"score": {"scaled": 0.5}}
            ),
            statement("evaluated", activity("p1_2_1", "cmi.interaction"), parents=[problem]),
        )
    )
    assert run.posts["thread"].to_list() == [thread["id"]] * 2
    assert run.submissions["assessment", "score"].rows() == [(problem["id"], 50)]


def test_a_large_share_left_out_is_said(tmp_path):
    (tally,) = read(tmp_path, statement(), *[statement(thing=QUIZ, context=None)] * 3).tallies
    assert tally.left_out_note == "3 of 4 rows were left out: 3 outside any course."
