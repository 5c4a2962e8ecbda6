"""What the JSON readers share: streaming, limits, damaged input, the as-of cut and privacy."""

import copy
import gzip
import json
import math
import random
from datetime import date

import exports
import pytest
from json_logs import (
    COURSE,
    SITE,
    VIDEO,
    account,
    activity,
    at,
    block,
    caliper,
    entity,
    envelope,
    lines,
    load,
    person,
    read,
    read_files,
    statement,
    statuses,
    tracked,
)
from polars.testing import assert_frame_equal

from lakb.errors import LakbError
from lakb.sources.jsonlog import decoding, rows, stream, tables, video
from lakb.sources.jsonlog.iris import shared_iri


def openedx_events(who, number, time):
    played = {"id": f"v{number // 3}", "currentTime": 10 * number, "duration": 200}
    check = {"problem_id": block("problem", number // 3), "grade": number % 3, "max_grade": 2, "attempts": 1}
    yield tracked("pause_video", json.dumps(played), who, time, context={"user_id": int(who[1:])})
    yield tracked("problem_check", check, who, time, context={"module": {"display_name": 'é {"[\\'}})
    yield tracked("edx.forum.response.created", {"id": number, "discussion": {"id": "t"}}, who, time)
    yield tracked("edx.course.enrollment.activated", {"username": who, "user_id": int(who[1:])}, who, time)


def xapi_statements(who, number, time):
    played = {"extensions": {f"{VIDEO}time": 10 * number, f"{VIDEO}length": 200}}
    quiz, score = activity(f"q{number // 3}", "assessment", 'é {"[\\'), {"raw": number % 3, "max": 2}
    yield statement("paused", activity(f"v{number // 3}", "video"), who, time, result=played, id=f"v{number}")
    yield statement("scored", quiz, who, time, instructor="t1", result={"score": score})
    yield statement("replied", activity(f"p{number}", "post"), who, time, [activity("t", "discussion")])
    yield statement("registered", activity(COURSE, "course"), {"mbox": f"mailto:{who}@uni.example"}, time)


def caliper_events(who, number, time):
    clip = entity(f"v{number // 3}", "VideoObject", duration="PT3M20S")
    quiz = entity(f"q{number // 3}", "Assessment", name='é {"[\\', dateToSubmit=at(0, 28))
    attempt = entity(f"a{number}", "Attempt", assignee=person(who), assignable=quiz, count=1)
    message = entity(f"p{number}", "Message", isPartOf=entity("t", "Thread"), replyTo=f"{SITE}/p0")
    yield caliper("Paused", clip, who, time, target={"currentTime": f"PT{10 * number}S"}, id=f"v{number}")
    yield caliper("Submitted", quiz, who, time, generated=attempt, membership={"roles": ["Learner"]})
    yield caliper("Graded", attempt, "t1", time, generated={"scoreGiven": number % 3, "maxScore": 2})
    yield caliper("Posted", message, who, time)


MAKERS = {"openedx": openedx_events, "xapi": xapi_statements, "caliper": caliper_events}


@pytest.fixture(params=MAKERS)
def log(request):
    """Four records a day for twelve days."""
    make = MAKERS[request.param]
    return [record for n in range(12) for record in make(f"s{n % 2 + 1}", n, at(n, day=n + 1))]


def assert_same_run(one, other):
    assert (one.id, one.start, one.today) == (other.id, other.start, other.today)
    for table in ("enrolments", "resources", "events", "assessments", "submissions", "posts"):
        assert_frame_equal(getattr(one, table), getattr(other, table), check_row_order=False)


SAVED_AS = {
    "crlf": lambda log: lines(log).replace("\n", "\r\n"),
    "cr": lambda log: lines(log).replace("\n", "\r"),
    "blank lines": lambda log: "\n" + lines(log).replace("\n", "\n \n").rstrip(),
    "byte-order mark": lambda log: "\ufeff" + lines(log),
    "utf-16": lambda log: lines(log).encode("utf-16"),
    "gzip": lambda log: gzip.compress(lines(log).encode()),
    "array": lambda log: json.dumps(log, ensure_ascii=False, separators=(",", ":"), sort_keys=True),
    "indented": lambda log: json.dumps(log, indent=1),
    "not finite": lambda log: lines(record | {"x": [math.nan, -math.inf]} for record in log),
    "shuffled": lambda log: lines(random.Random(0).sample(log, len(log))),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_log_saved_another_way_and_read_in_small_chunks_gives_the_same_run(
    tmp_path, monkeypatch, log, save
):
    expected = load(read(tmp_path, *log))
    monkeypatch.setattr(stream, "BLOCK_BYTES", 4099)
    for module, name in (
        (decoding, "CHUNK_BYTES"),
        (rows, "CACHE_SIZE"),
        (tables, "SLICE_ROWS"),
        (video, "SLICE_ROWS"),
    ):
        monkeypatch.setattr(module, name, 20)
    catalogue = read_files(tmp_path, {"log": save(log)})
    assert statuses(catalogue) == {"read": len(log)}
    assert_same_run(load(catalogue), expected)


def test_two_processes_read_what_one_does(tmp_path, monkeypatch, log):
    files = {f"{n:02}.log": lines(log[n : n + 4]) + "{\n" for n in range(0, len(log), 4)}
    alone = read_files(tmp_path, files, workers=1)
    monkeypatch.setattr(decoding, "BYTES_A_PROCESS", 1)
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 20)
    frame_of, decoded_here = decoding.frame_of, []
    monkeypatch.setattr(decoding, "frame_of", lambda *given: decoded_here.append(1) or frame_of(*given))
    shared = read_files(tmp_path, files, workers=2)
    in_parallel = len(decoded_here)
    read_files(tmp_path, files, workers=1)
    assert 0 < in_parallel < len(decoded_here) - in_parallel
    assert shared.tallies == alone.tallies
    assert_same_run(load(shared), load(alone))


@pytest.mark.parametrize("day", [1, 5])
def test_later_records_change_nothing(tmp_path, log, day):
    as_of = date(2025, 3, day)
    assert_same_run(load(read(tmp_path, *log), as_of), load(read(tmp_path, *log[: 4 * day]), as_of))


@pytest.mark.parametrize("block_bytes", [1024, 1 << 18])
@pytest.mark.parametrize("wrap", [list, lambda statements: {"statements": statements, "more": "]}"}])
def test_a_rejected_record_in_a_document_has_its_own_line(tmp_path, monkeypatch, wrap, block_bytes):
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    text = json.dumps(wrap([statement()] * 9 + [{"timestamp": 7}, statement()]), indent=1)
    (tally,) = read_files(tmp_path, {"log": text}).tallies
    assert (tally.read, [line for line, _ in tally.rejected]) == (10, [text[: text.index(": 7")].count("\n")])


def test_a_few_bad_lines_pass_and_more_stop_the_build(tmp_path):
    assert statuses(exports.read(tmp_path, {"log": lines([statement()] * 99) + "{"})) == {
        "read": 99,
        "rejected": 1,
    }
    with pytest.raises(LakbError, match=r"log, line 99: .*2 of 100"):
        exports.read(tmp_path, {"log": lines([statement()] * 98) + "{\n{"})


def test_other_json_and_prose_that_quotes_a_record_are_no_logs(tmp_path):
    files = {
        "log": lines([statement()]),
        "package": '{"name": "x"}',
        "notes": f"As in:\n{lines([statement()])}Done.\n",
    }
    assert sorted(read_files(tmp_path, files).unrecognised) == ["R/notes", "R/package"]


def test_lines_cut_anywhere_are_all_counted(tmp_path, log):
    text, chance = lines(log).encode(), random.Random(1)
    for end in chance.sample(range(len(text) // 4, len(text)), 10):
        (tally,) = read_files(tmp_path, {"log": text[:end]}).tallies
        assert tally.rows == len(text[:end].splitlines())
        assert tally.read >= tally.rows - 1


@pytest.mark.parametrize("block_bytes", [1024, 1 << 18])
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document", [[statement()] * 9, {"statements": [statement()] * 9}, envelope(*[caliper()] * 9)]
)
def test_a_document_cut_anywhere_is_refused(tmp_path, monkeypatch, document, indent, block_bytes):
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    text = json.dumps(document, indent=indent)
    between_records = [end for end in range(len(text)) if text[end - 1] in "}]"][-12:]
    for end in (*random.Random(2).sample(range(200, len(text)), 12), *between_records):
        with pytest.raises(LakbError, match="cut short"):
            read_files(tmp_path, {"log": text[:end]})


def test_a_gzip_cut_short_is_refused(tmp_path, log):
    with pytest.raises(LakbError, match="cut short"):
        read_files(tmp_path, {"log.gz": gzip.compress(lines(log * 10).encode())[:-20]})


def garbled(text, chance):
    start = chance.randrange(len(text))
    noise = bytes(chance.choices(b'{}[]",:\\ 0e-\x00\xff\xc3', k=chance.randrange(4)))
    return text[:start] + noise + text[start + chance.randrange(4) :]


def test_garbled_lines_are_all_counted(tmp_path, log):
    chance, sound = random.Random(3), lines(log).encode().splitlines()
    damaged = [garbled(line, chance) for line in sound * 40]
    catalogue = read_files(tmp_path, {"log": b"\n".join(sound + damaged)})
    assert catalogue.tallies[0].rows == len(sound + damaged)
    assert min(line for line, _ in catalogue.tallies[0].rejected) > len(sound)
    assert any(catalogue.load(run, date(2026, 1, 1)) for run in catalogue.runs[:3] + catalogue.runs[-3:])


@pytest.mark.parametrize("indent", [None, 1])
def test_a_garbled_document_is_refused_or_all_counted(tmp_path, log, indent):
    chance, text = random.Random(4), json.dumps(log[:8], indent=indent).encode()
    counts = set()
    for _ in range(20):
        try:
            counts.add(read_files(tmp_path, {"log": garbled(text, chance)}).tallies[0].rows)
        except LakbError:
            counts.add("refused")
    assert counts == {8, "refused"}


def with_each_field_set(node, value):
    """Copies of a record in which one field, at any depth, has this value."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        for new in (value, *with_each_field_set(node[key], value)):
            changed = copy.copy(node)
            changed[key] = new
            yield changed


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    "",
    "nan",
    "inf",
    "/",
    "%zz\0",
    "\ud800",
    [],
    {},
    [[]],
    {"id": {}},
]


def test_any_value_in_any_field_is_counted(tmp_path, log):
    odd = [
        changed
        for value in ODD_VALUES
        for record in log[:4]
        for changed in with_each_field_set(record, value)
    ]
    catalogue = read(tmp_path, *log, *odd)
    assert catalogue.tallies[0].rows == len(log) + len(odd)
    for run in filter(None, (catalogue.load(run, date(2026, 1, 1)) for run in catalogue.runs)):
        assert run.submissions["score"].is_between(0, 100).all()
        assert run.events["progress"].is_between(0, 1).all()


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "MAX_RECORD_BYTES", 1 << 20)
    text = lines([statement(), statement(), statement(note="x" * (3 << 20))])
    with pytest.raises(LakbError, match="line 3: one record is longer than 1 MiB"):
        read_files(tmp_path, {"log": text})


def test_a_record_nested_past_the_limit_is_rejected(tmp_path, log):
    deep = json.dumps(log[0])[:-1] + ', "extra": ' + "[" * 100_000 + "]" * 100_000 + "}"
    (tally,) = read_files(tmp_path, {"log": lines(log) + deep}).tallies
    assert tally.rejected == [(len(log) + 1, "The record is nested too deeply.")]


@pytest.mark.parametrize("depth", [300, 600, 900])
def test_deeply_nested_entities_are_counted(tmp_path, depth):
    inner = '{"id": "a", "type": "Page", "isPartOf": ' * depth + '"b"' + "}" * depth
    events = [caliper(), caliper(thing="DEEP"), caliper(thing="DEEP"), entity("b", "Page", isPartOf="DEEP")]
    assert read_files(tmp_path, {"log": lines(events).replace('"DEEP"', inner)}).tallies[0].rows == 4


@pytest.mark.parametrize(
    ("path", "shared"),
    [
        ("/mod/quiz/view.php?id=3&userid=9&sesskey=x", "/mod/quiz/view.php?id=3"),
        ("/quiz/3/users/9/attempts/2", "/quiz/3"),
        ("/users/9/blog", "/users/*/blog"),
        ("/portfolio/s9@uni.example/cv", "/portfolio/*/cv"),
        ("/page;jsessionid=1#top", "/page#top"),
        ("/users/9", None),
    ],
)
def test_iris_lose_what_is_personal(path, shared):
    assert shared_iri(f"https://s9:pw@lms.example{path}") == (shared and SITE + shared)


@pytest.mark.parametrize(
    "event",
    [
        lambda iri, title: statement(
            thing=activity(iri, title=title), actor=account("ab1234", name="Student Nine")
        ),
        lambda iri, title: caliper(
            thing=entity(iri, "Page", name=title), actor=person("ab1234", name="Student Nine")
        ),
    ],
)
def test_ids_and_titles_lose_people(tmp_path, event):
    things = [
        ("work/AB1234/cv", "CV"),
        ("essay", "Essay of Nine, Student"),
        ("files/Student%20Nine.pdf", None),
    ]
    resources = load(read(tmp_path, *(event(*thing) for thing in things))).resources
    assert resources.select("resource", "title").rows() == [
        (f"{SITE}/essay", None),
        (f"{SITE}/files/*.pdf", None),
        (f"{SITE}/work/*/cv", "CV"),
    ]


def test_a_run_named_after_a_person_is_masked(tmp_path):
    course = entity("theses/ab1234", "CourseOffering", courseNumber="Thesis of ab1234")
    run = load(read(tmp_path, caliper(actor="ab1234", group=course)))
    assert run.id == run.course == f"{SITE}/theses/*"


def test_a_number_that_a_person_shares_with_a_thing_by_chance_stays(tmp_path):
    course = activity("courses/1001", "course")
    context = {"contextActivities": {"grouping": course}}
    things = [course, activity("quiz/1001"), activity("quiz/1002")]
    visits = [
        statement(thing=thing, actor=str(who), context=context)
        for thing in things
        for who in range(1001, 1006)
    ]
    run = load(
        read(tmp_path, *visits, statement(thing=activity("folio/1003"), actor="1003", context=context))
    )
    assert run.id == course["id"]
    assert set(run.resources["resource"]) == {f"{SITE}/folio/*", *(thing["id"] for thing in things)}


@pytest.mark.parametrize("whole_lines", [0, 3])
def test_a_cut_last_line_is_reported_and_stops_nothing(tmp_path, whole_lines):
    whole = lines(statement(time=at(minute)) for minute in range(whole_lines))
    files = {"old.jsonl": lines([statement(actor="s2")]), "new.jsonl": whole + lines([statement()])[:-40]}
    catalogue = exports.read(tmp_path, files)
    assert statuses(catalogue) == {"read": whole_lines + 1, "rejected": 1}
    assert f"Line {whole_lines + 1}: The record is cut short" in catalogue.notes[0]


def test_a_lone_rejected_record_is_named_when_there_is_no_other(tmp_path):
    with pytest.raises(LakbError, match=r"log, line 1: The actor has no account"):
        exports.read(tmp_path, {"log": lines([statement(actor={})])})
