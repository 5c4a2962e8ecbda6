"""`record`: what it logs, where that shows, and what it refuses."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import classroom
import pytest
import rdflib
import xlsxwriter
from classroom import ABSENT, AS_OF, LEFT, QUIET, STEADY, day, flagged, rebuild, running
from servers import serving

import lakb

L = rdflib.Namespace("https://w3id.org/lakb#")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return classroom.build(tmp_path_factory.mktemp("built"), capacity=2)


@pytest.fixture
def kb(built, tmp_path):
    return lakb.open(shutil.copytree(built.folder.path, tmp_path / "kb"))


def statuses(kb):
    return {row["student"]: row["status"] for row in kb.rows("worklist")}


def test_a_contact_shows_at_once_everywhere_and_builds_nothing(kb):
    manifest = kb.now().manifest
    entry = lakb.record(
        QUIET, kb=kb.folder.path, note='Said "hello"\n', by="Tutor 1", on=AS_OF, result="Reached"
    )
    assert kb.now().manifest == manifest
    assert entry[1] == "R1"
    assert pickle.loads(pickle.dumps(entry)).id == entry.id
    assert statuses(kb) == {QUIET: "done", ABSENT: "to do"}
    assert not flagged(kb, student=QUIET)
    logged = {
        "action": entry[0],
        "note": 'Said "hello"\n',
        "by": "Tutor 1",
        "result": "reached",
        "id": entry.id,
    }
    assert kb.rows("log") == [{"run": "R1", "student": QUIET, "date": AS_OF, **logged}]
    (enrolment,) = kb.profile(QUIET)["enrolments"]
    assert enrolment["log"] == [{"on": str(AS_OF), **logged}]
    assert enrolment["worklist_status"] == "done"
    assert all(action["snoozed"] for action in enrolment["actions"])
    exported = kb.to_rdflib()
    assert [str(note) for note in exported.objects(None, L.staffNote)] == ['Said "hello"\n']
    assert sorted(map(str, exported.objects(None, L.worklistStatus))) == ["done", "to do"]


def test_raw_sparql_sees_a_contact_after_the_next_build_and_says_so_until_then(kb, cli):
    query = "SELECT ?id { [] a lakb:LogEntry ; lakb:entryId ?id }"
    assert "as of the last build" not in cli("query", query, kb=kb).stderr
    entry = lakb.record(QUIET, kb=kb.folder.path)
    assert "as of the last build" in cli("query", query, kb=kb).stderr
    rebuild(kb.folder.path)
    assert kb.rows(query) == [{"id": entry.id}]
    for name in ("worklist", "actions", "log"):
        assert kb.rows(kb.find(name).text) == kb.rows(name)
    lakb.undo(entry.id, kb.folder.path)
    assert not list(kb.to_rdflib().subjects(L.loggedFor))
    assert not list(kb.to_rdflib().subjects(L.snoozed))


def test_a_default_export_does_not_show_who_was_contacted(kb):
    before = {triple for triple in kb.to_rdflib(identified=False) if "lakb.example" in triple[0]}
    lakb.record(QUIET, kb=kb.folder.path, on=day(30))
    rebuild(kb.folder.path)
    assert QUIET not in statuses(kb)
    assert {triple for triple in kb.to_rdflib(identified=False) if "lakb.example" in triple[0]} == before


def test_a_snooze_ends_with_the_threshold_and_the_log_survives_rebuilds(kb):
    assert lakb.record(QUIET, "check-in", kb.folder.path) == ("check in", "R1")
    rebuild(kb.folder.path, as_of=day(53), force=True)
    assert (QUIET, "gone quiet") not in flagged(kb)
    assert (QUIET, "gone quiet") in flagged(rebuild(kb.folder.path, thresholds={"snoozeDays": 13}))


def test_no_answer_comes_back_soon_and_the_next_contact_covers_the_same_actions(kb):
    first = lakb.record(QUIET, kb=kb.folder.path, result="no answer")
    assert [(row["status"], row["reason"][:9]) for row in kb.rows("worklist", student=QUIET)] == [
        ("done", "No answer")
    ]
    assert statuses(rebuild(kb.folder.path, as_of=day(43)))[QUIET] == "to do"
    assert lakb.record(QUIET, kb=kb.folder.path, result="no-answer") == first
    assert lakb.record(QUIET, kb=kb.folder.path, result="reached") == first
    assert [row["result"] for row in kb.rows("log")] == ["reached", "no-answer", "no-answer"]
    assert lakb.record(LEFT, kb=kb.folder.path) == ("contact", "R1")


def test_a_further_contact_renews_the_snooze_and_takes_no_second_place(kb):
    lakb.record(QUIET, kb=kb.folder.path)
    rebuild(kb.folder.path, as_of=day(45))
    lakb.record(QUIET, kb=kb.folder.path)
    assert QUIET not in statuses(rebuild(kb.folder.path, as_of=day(47)))
    assert (QUIET, "gone quiet") not in flagged(rebuild(kb.folder.path, as_of=day(56)))


def test_a_contact_that_is_logged_late_covers_only_what_was_needed_then(kb):
    rebuild(kb.folder.path, as_of=day(11))
    rebuild(kb.folder.path, as_of=day(24))
    lakb.record(QUIET, kb=kb.folder.path, on=day(12))
    assert (QUIET, "gone quiet") in flagged(kb)


def test_a_users_rule_can_read_contacts_and_snoozes(kb, tmp_path):
    (rule := tmp_path / "rule.ttl").write_text(
        """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix lakb: <https://w3id.org/lakb#> .
        <urn:rule> sh:targetClass lakb:LogEntry ; sh:order 2000 ; sh:rule [ sh:prefixes lakb: ; sh:construct
            "CONSTRUCT { ?e <urn:resting> true } { $this lakb:loggedFor ?e . ?a lakb:about ?e ; lakb:snoozed true }"
        ] .""",
        encoding="utf-8",
    )
    lakb.record(QUIET, kb=kb.folder.path)
    rebuild(kb.folder.path, rules=rule)
    assert kb.rows("SELECT ?id { ?e <urn:resting> true ; lakb:person/lakb:personId ?id }") == [{"id": QUIET}]


def test_undo_takes_back_one_entry_and_leaves_the_others_ids(kb, cli):
    first, second = (
        cli("record", who, "--note", f"About {who}", kb=kb).stdout.strip() for who in (QUIET, ABSENT)
    )
    assert cli("record", "--undo", first.upper(), kb=kb).exit_code == 0
    assert [row["id"] for row in kb.rows("log")] == [second]
    assert statuses(kb)[QUIET] == "to do"
    assert f"About {QUIET}".encode() not in kb.folder.casework.read_bytes()
    assert "no log entry" in cli("record", "--undo", first, kb=kb).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([QUIET, "chek in"], "Did you mean 'check in'"),
        ([QUIET, "--run", "R2"], "is not in 'R2'"),
        (["nobody"], "no student with the id"),
        ([QUIET, "--on", "11/10/2025"], "YYYY-MM-DD"),
        ([QUIET, "--on", date.today() + timedelta(2)], "in the future"),
        ([QUIET, "--result", "fine"], "reached or no-answer"),
        ([QUIET, "--note", "x" * 10_001], "limit of 10,000"),
        ([], "Give one of"),
        ([QUIET, "--undo", "x"], "Give one of"),
    ],
)
def test_a_refused_contact_leaves_no_entry(kb, cli, arguments, message):
    result = cli("record", *arguments, kb=kb)
    assert (result.exit_code, kb.rows("log")) == (2, [])
    assert message in result.stderr


def test_ids_match_in_any_letter_case_unless_two_differ_only_by_it(tmp_path):
    content = classroom.tables()
    content["enrolments"] += [{"run": "R1", "person": "ab"}, {"run": "R1", "person": "AB"}]
    kb = classroom.build(tmp_path, content)
    assert lakb.record(QUIET.upper(), "Gone Quiet", kb.folder.path, run="r1").student == QUIET
    assert [row["student"] for row in kb.rows("log", student=QUIET.title(), run="r1")] == [QUIET]
    assert kb.profile(QUIET.upper()) == kb.profile(QUIET)
    assert lakb.record("AB", kb=kb.folder.path).student == "AB"
    for attempt in (lakb.record, lakb.forget):
        with pytest.raises(lakb.LakbError, match=r"'AB'.* 'ab'"):
            attempt("Ab", kb=kb.folder.path)
    for _ in range(2):
        lakb.forget("ab", kb.folder.path)
    with pytest.raises(lakb.LakbError, match="ab has been forgotten"):
        lakb.record("ab", kb=kb.folder.path)
    assert kb.profile("AB")["student"] == "AB"


def test_a_student_in_two_runs_needs_the_run_named(tmp_path):
    kb = classroom.build(
        tmp_path, {name: rows + classroom.tables("R2")[name] for name, rows in classroom.tables().items()}
    )
    with pytest.raises(lakb.LakbError, match="is in R1, R2"):
        lakb.record(QUIET, "check in", kb.folder.path)


TABLES = {
    "plain.csv": f"run,student,on,note\nR1,{QUIET},2025-10-10,Rang\nR1,{ABSENT},2025-09-30,Wrote\n",
    "excel.csv": f"\ufeffMy calls\r\n\r\nStudent;Note;Date\r\n{QUIET.upper()};Rang;10.10.2025\r\n"
    f";;\r\n{ABSENT};Wrote;30.09.2025\r\n",
}


@pytest.mark.parametrize("name", [*TABLES, "book.xlsx"])
def test_a_table_is_logged_once_however_it_was_saved(kb, cli, tmp_path, name):
    if name in TABLES:
        (tmp_path / name).write_bytes(TABLES[name].encode())
    else:
        with xlsxwriter.Workbook(tmp_path / name, {"default_date_format": "d mmm yyyy"}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(
                [("student", "on", "note"), (QUIET, day(39), "Rang"), (ABSENT, day(29), "Wrote")]
            ):
                sheet.write_row(at, 0, row)
    assert "Logged 2 contacts" in cli("record", "--from", tmp_path / name, "--by", "T", kb=kb).stderr
    assert "Passed over 2 rows" in cli("record", "--from", tmp_path / name, "--by", "T", kb=kb).stderr
    assert [(row["student"], row["date"], row["note"], row["by"]) for row in kb.rows("log")] == [
        (QUIET, day(39), "Rang", "T"),
        (ABSENT, day(29), "Wrote", "T"),
    ]


def test_the_log_as_csv_reads_back(kb, built, cli, tmp_path):
    lakb.record(QUIET, "check in, offer tutoring", kb.folder.path, by="T", result="reached", note="a, b")
    lakb.record(LEFT, kb=kb.folder.path)
    (tmp_path / "log.csv").write_bytes(cli("query", "log", "--format", "csv", kb=kb).stdout_bytes)
    assert lakb.record_from(tmp_path / "log.csv", kb.folder.path) == []
    other = shutil.copytree(built.folder.path, tmp_path / "other")
    assert len(lakb.record_from(tmp_path / "log.csv", other)) == 2
    assert [row | {"id": 0} for row in lakb.open(other).rows("log")] == [
        row | {"id": 0} for row in kb.rows("log")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"student,result\n{QUIET},reached\nnobody,reached\n", "line 3: There is no student"),
        (f"student,on\n{QUIET},2025-10-01\n{ABSENT},soon\n", "line 3: column 'on'"),
        (f"student,notes\n{QUIET},Rang\n", "Did you mean 'note'"),
        (f"student,note,\n{QUIET},Rang,and more\n", "no place for the column ''"),
        (f"who,note\n{QUIET},Rang\n", "no column called student"),
    ],
)
def test_a_table_with_a_fault_logs_nothing(kb, tmp_path, text, message):
    (tmp_path / "calls.csv").write_text(text, encoding="utf-8")
    with pytest.raises(lakb.LakbError, match=message):
        lakb.record_from(tmp_path / "calls.csv", kb.folder.path)
    assert kb.rows("log") == []


def test_many_at_once_during_a_build_with_a_server_running_are_each_kept_once(kb):
    people = [QUIET, ABSENT, *STEADY]
    with serving(kb.folder.path) as site, running("build", "--force", "--kb", kb.folder.path) as build:
        calls = [
            running("record", people[n % 11], "--note", f"call {n}.", "--kb", kb.folder.path)
            for n in range(22)
        ]
        ids = [call.communicate()[0].strip() for call in calls]
        assert [call.returncode for call in calls] == [0] * 22
        assert "call 11." in site.client.get("/student", params={"id": QUIET}).text
        assert "This week's list is done" in site.client.get("/worklist", params={"run": "R1"}).text
        assert site.client.get("/queries/log.csv").text.count("call ") == 22
        build.communicate()
    assert build.returncode == 0
    assert sorted(row["id"] for row in kb.rows("log")) == sorted(set(ids))


def test_each_build_stores_its_suggestions_and_who_was_within_capacity(kb):
    rebuild(kb.folder.path, as_of=day(41), capacity=1)
    with closing(sqlite3.connect(kb.folder.casework)) as database:
        rows = database.execute(
            "SELECT as_of, rank, listed FROM suggestions JOIN builds USING (build) WHERE priority <= 2 ORDER BY 1, 2"
        ).fetchall()
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert rows == [(str(day(40)), 1, 1), (str(day(40)), 2, 1), (str(day(41)), 1, 1), (str(day(41)), 2, 0)]
