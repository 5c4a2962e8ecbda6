import gzip
import json
from datetime import date

import pytest
from json_logs import KEY, SITE, at, block, lines, load, read, read_files, statuses, tracked

VIDEO, PROBLEM = block("video", "v1"), block("problem", "p1")
ENROL, UNENROL = "edx.course.enrollment.activated", "edx.course.enrollment.deactivated"


def player(name, minute, user="s1", day=3, **payload):
    return tracked(name, json.dumps({"id": "v1", **payload}), user, at(minute, day), "browser")


def checked(grade, day=3, **payload):
    return tracked(
        "problem_check", {"problem_id": PROBLEM, "grade": grade, "max_grade": 4, **payload}, time=at(0, day)
    )


def test_gzipped_lines_with_a_prefix_and_one_cut_short(tmp_path):
    line = json.dumps(tracked())
    text = "".join(f"2025-03-03 10:00:00 INFO [tracking] - {each}\n" for each in (line, line[:70], line))
    catalogue = read_files(tmp_path, {"tracking.log-1.gz": gzip.compress(text.encode())})
    (tally,) = catalogue.tallies
    assert (tally.format, tally.read) == ("Open edX", 2)
    assert tally.rejected == [(2, "The record is cut short or is not JSON.")]


@pytest.mark.parametrize(
    ("payload", "resource"),
    [
        ({"id": "v1"}, VIDEO),
        ('{"id": "v1"}', VIDEO),
        ("", None),
        ("input_1=a&input_2=b", None),
        (["input_1=a", "<p>"], None),
        ('{"id": "v1", "currentTi', None),
        (None, None),
    ],
)
def test_every_form_of_payload_is_an_event(tmp_path, payload, resource):
    events = load(read(tmp_path, tracked("play_video", payload))).events
    assert events.select("resource", "activity").rows() == [(resource, "video")]


def test_a_time_with_no_offset_is_utc(tmp_path):
    run = load(read(tmp_path, tracked(time="2025-03-03T10:00:00.5"), timezone="Europe/Paris"))
    assert run.events["time"].dt.hour().to_list() == [11]


def test_name_overrides_event_type(tmp_path):
    event = tracked("/segmentio/event", {"module_id": VIDEO}) | {"name": "edx.video.played"}
    assert load(read(tmp_path, event)).events["resource"].to_list() == [VIDEO]


def test_requests_count_only_as_page_views(tmp_path):
    tails = ["courseware/week1/intro/", "progress", "wiki/s1-notes", f"xblock/{PROBLEM}/handler/save"]
    catalogue = read(tmp_path, *(tracked(f"/courses/{KEY}/{tail}") for tail in tails))
    assert load(catalogue).events["resource"].to_list() == [block("sequential", "intro"), "progress", "wiki"]
    assert statuses(catalogue) == {"read": 3, "background request": 1}


def test_a_check_logged_by_browser_and_server_is_one_attempt(tmp_path):
    browser = [tracked(name, "input_1=a", source="browser") for name in ("problem_check", "problem_graded")]
    graded = tracked("edx.grades.problem.submitted", {"problem_id": PROBLEM, "username": "s1"})
    catalogue = read(tmp_path, *browser, graded, checked(1))
    assert statuses(catalogue) == {"read": 1, "also logged by the server": 3}
    assert load(catalogue).submissions.select("score", "attempts").rows() == [(25, 1)]


def test_later_attempts_and_overrides_are_cut(tmp_path):
    new = {"problem_id": PROBLEM, "username": "s1", "new_weighted_earned": 2, "new_weighted_possible": 2}
    override = tracked("edx.grades.problem.score_overridden", new, "t1", at(0, 7))
    catalogue = read(tmp_path, override, checked(3, 5, attempts=2), checked(1, 3, attempts=1))
    found = [
        load(catalogue, date(2025, 3, day)).submissions.select("first_score", "score", "attempts").rows()
        for day in (4, 6, 8)
    ]
    assert found == [[(25, 25, 1)], [(25, 75, 2)], [(25, 100, 2)]]


def test_an_ungraded_problem_has_no_score(tmp_path):
    assert load(read(tmp_path, checked(0, max_grade=0))).submissions["score"].to_list() == [None]


def test_skipped_parts_of_a_video_do_not_count_and_repeated_parts_count_once(tmp_path):
    events = [
        player("play_video", 0, currentTime=0, duration=200),
        player("seek_video", 1, old_time=40, new_time=150),
        player("seek_video", 2, old_time=170, new_time=20),
        player("pause_video", 3, currentTime=60),
    ]
    progress = load(read(tmp_path, *reversed(events))).events.sort("time")["progress"]
    assert progress.to_list() == [0, 0.2, 0.3, 0.4]


def test_mobile_video_events_join_the_browser_s(tmp_path):
    mobile = [
        tracked(name, {"module_id": VIDEO, "current_time": second}, time=at(minute), source="mobile")
        for name, minute, second in (("edx.video.played", 1, 50), ("edx.video.paused", 2, 75))
    ]
    events = load(read(tmp_path, player("load_video", 0, duration=100), *mobile)).events
    assert events.select("resource", "progress").rows() == [(VIDEO, None), (VIDEO, 0), (VIDEO, 0.25)]


def test_a_length_that_only_an_ending_gives_serves_from_then_on(tmp_path):
    def half(user, day):
        return [
            player(name, n, user, day, currentTime=50 * n)
            for n, name in enumerate(("play_video", "pause_video"))
        ]

    run = load(
        read(tmp_path, *half("s1", 3), player("stop_video", 0, "s2", 4, currentTime=100), *half("s3", 5))
    )
    assert run.events.filter(person="s1")["progress"].max() is None
    assert run.events.filter(person="s3")["progress"].max() == 0.5


def test_an_empty_username_is_found_by_id_or_else_is_anonymous(tmp_path):
    users = [("s1", 7), ("", "7"), ("", 8.0), ("", ""), ("", None)]
    catalogue = read(tmp_path, *(tracked(user=name, context={"user_id": id_}) for name, id_ in users))
    assert load(catalogue).events["person"].to_list() == ["s1", "s1", "id:8"]
    assert statuses(catalogue) == {"read": 3, "anonymous": 2}


@pytest.mark.parametrize("run", [KEY, "Uni/STAT/2025"])
def test_a_course_id_in_either_form_may_stand_only_in_the_url(tmp_path, run):
    page = f"{SITE}/courses/{run}/courseware/week1/intro/"
    events = [
        tracked(context={"course_id": ""}, page=page),
        tracked(f"/courses/{run}/info", context={"course_id": ""}),
        tracked(context={"course_id": run}),
        tracked("/dashboard", context={"course_id": ""}),
    ]
    catalogue = read(tmp_path, *events)
    assert (load(catalogue).id, load(catalogue).course) == (run, "Uni+STAT")
    assert statuses(catalogue) == {"read": 3, "outside any course": 1}


def test_one_record_s_page_serves_the_others(tmp_path):
    named = checked(1) | {"referer": f"{SITE}/courses/{KEY}/courseware/week1/intro/"}
    run = load(read(tmp_path, checked(2, day=4), named))
    assert (
        run.resources["page"].to_list() == run.assessments["page"].to_list() == [block("sequential", "intro")]
    )


def test_an_enrolment_belongs_to_the_student_and_not_to_whoever_made_it(tmp_path):
    events = [
        tracked(ENROL, {"user_id": 7}, "t1", at(0, 1), context={"user_id": 7}),
        tracked(
            f"/courses/{KEY}/instructor/api/students_update_enrollment", user="t1", context={"user_id": 2}
        ),
        tracked(context={"user_id": 7}),
    ]
    people = load(read(tmp_path, *events)).enrolments.select("person", "role", "enrolled")
    assert people.rows() == [("s1", "student", date(2025, 3, 1)), ("t1", "staff", None)]


def test_leaving_and_coming_back(tmp_path):
    changes = [(ENROL, 0, 1), (UNENROL, 0, 4), (ENROL, 0, 6), (UNENROL, 0, 8), (ENROL, 5, 8)]
    events = [tracked(name, {"username": "s1"}, time=at(minute, day)) for name, minute, day in changes]
    catalogue = read(tmp_path, tracked(), *events)
    withdrawn = [load(catalogue, date(2025, 3, day)).enrolments["withdrawn"][0] for day in (3, 5, 7, 9)]
    assert withdrawn == [None, date(2025, 3, 4), None, None]


def test_the_last_course_grade_stands_though_it_is_lower(tmp_path):
    grades = [
        tracked(
            "edx.grades.course.grade_calculated",
            {"username": "s1", "percent_grade": share, "letter_grade": letter},
            time=time,
        )
        for share, letter, time in ((0.9, "A", at(0)), (0.7, "B", at(0, 4)), (0.3, "", at(5, 4)))
    ]
    assert load(read(tmp_path, tracked(), *grades)).enrolments.select("grade", "outcome").rows() == [
        (30, "fail")
    ]


def test_forum_posts_keep_their_structure_but_not_their_text_or_an_anonymous_author(tmp_path):
    thread, text = {"discussion": {"id": "t"}}, {"title": "SECRET", "body": "SECRET"}
    events = [
        tracked("edx.forum.thread.created", {"id": "t", **text}, ip="192.0.2.1"),
        tracked(
            "edx.forum.response.created", {"id": "r", **thread, "user_forums_roles": ["Moderator"]}, "t1"
        ),
        tracked("edx.forum.comment.created", {"id": "c", **thread, "response": {"id": "r"}}),
        tracked("edx.forum.thread.created", {"id": "a", "anonymous": True}),
    ]
    run = load(read(tmp_path, *events))
    assert set(run.posts.select("thread", "post", "parent").rows()) == {
        ("t", "t", None),
        ("t", "r", "t"),
        ("t", "c", "r"),
    }
    assert run.enrolments["role"].to_list() == ["student", "staff"]
    kept = str([frame.rows() for _, frame in run.known])
    assert "SECRET" not in kept and "192.0.2.1" not in kept


def test_an_unknown_kind_of_event_is_read_and_a_task_is_not_presence(tmp_path):
    catalogue = read(tmp_path, tracked("new.kind", {"id": [1]}), tracked("problem_rescore", source="task"))
    assert statuses(catalogue) == {"read": 1, "done by the system": 1}


def test_overlapping_logs_count_once_but_repeats_inside_one_are_real(tmp_path):
    one, two, three = (tracked(time=at(minute)) for minute in range(3))
    catalogue = read_files(tmp_path, {"a": lines([one, two, two]), "b": lines([two, three])})
    assert statuses(catalogue) == {"read": 4, "repeats another record": 1}


def test_a_title_that_holds_a_username_is_dropped(tmp_path):
    events = [
        tracked(
            user="learner42", context={"module": {"usage_key": block("html", name), "display_name": title}}
        )
        for name, title in (("a", "Notes"), ("b", "Resit for learner42"))
    ]
    assert load(read(tmp_path, *events)).resources["title"].to_list() == ["Notes", None]


@pytest.mark.parametrize("run", [KEY, "Uni/STAT/2025"])
def test_the_learning_front_end_s_tabs_are_page_views(tmp_path, run):
    paths = [
        f"/api/course_home/{tab}/{run}" for tab in ("outline", "v1/progress", "dates", "course_metadata")
    ]
    events = load(read(tmp_path, *(tracked(path, context={"course_id": ""}) for path in paths))).events
    assert events["resource"].to_list() == ["course", "progress", "dates"]


def test_a_group_moderator_is_a_learner(tmp_path):
    post = tracked(
        "edx.forum.thread.created", {"id": "t", "user_forums_roles": ["Student", "Group Moderator"]}
    )
    assert load(read(tmp_path, post)).enrolments["role"].item() == "student"


def test_a_score_that_staff_deleted_stands_only_until_then(tmp_path):
    problem = {"problem_id": block("problem", "p")}
    catalogue = read(
        tmp_path,
        tracked("problem_check", problem | {"grade": 0, "max_grade": 1}),
        tracked("edx.grades.problem.state_deleted", problem | {"username": "s1"}, "t1", at(0, 5)),
        tracked("problem_check", problem | {"grade": 1, "max_grade": 1}, time=at(0, 7)),
    )
    scores = [load(catalogue, date(2025, 3, day)).submissions["first_score"].to_list() for day in (4, 6, 8)]
    assert scores == [[0], [], [100]]


def test_in_a_graded_run_whoever_stayed_and_was_never_graded_did_not_pass(tmp_path):
    joined = [
        tracked("edx.course.enrollment.activated", {"username": who}, who) for who in ("s1", "s2", "s3")
    ]
    left = tracked("edx.course.enrollment.deactivated", {"username": "s3"}, "s3", at(0, 4))
    graded = tracked(
        "edx.grades.course.grade_calculated", {"username": "s1", "percent_grade": 0.9, "letter_grade": "A"}
    )
    assert load(read(tmp_path, tracked(), *joined, left, graded)).enrolments["outcome"].to_list() == [
        "pass",
        "fail",
        "withdrawn",
    ]
    assert load(read(tmp_path, tracked(), *joined)).enrolments["outcome"].count() == 0
