import html
import re
import stat

import classroom
import pytest

import lakb
from lakb.web.links import address
from lakb.web.pages import html as page_of
from lakb.web.report import report
from lakb.web.views import RUN_VIEWS, run_view


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def students_in(page):
    return re.findall(r'<bdi><a href="/student\?id=([^&"]+)', page)


def test_the_worklist_shows_what_the_query_gives(site, demo_kb, first):
    page = site.client.get(address("worklist", run=first["run"])).text
    listed = [row["student"] for row in demo_kb.rows("worklist", run=first["run"])]
    assert students_in(page) == listed
    actions = demo_kb.rows("actions", run=first["run"])
    assert all(a["reason"] in text_of(page) for a in actions if a["student"] in listed and a["priority"] < 4)

    high = sum(row["level"] == "high" for row in demo_kb.rows("risk", run=first["run"]))
    for shown in (page, site.client.get(address("overview")).text):
        assert f"to contact{len(listed)}" in text_of(shown)
        assert f"at high risk{high}" in text_of(shown)
    assert f"waiting for a place{demo_kb.rows('worklist', run=first['run'])[0]['waiting']}" in text_of(page)


def test_the_profile_shows_every_action_its_evidence_and_every_section(site, demo_kb, first):
    page = text_of(site.client.get(address("student", id=first["student"])).text)
    for enrolment in demo_kb.profile(first["student"])["enrolments"]:
        assert all(a["reason"] in page and a["evidence"]["definition"] in page for a in enrolment["actions"])
        lines = [line for section in enrolment["sections"] for line in section["lines"]]
        assert [line["label"] for line in lines if line["text"] not in page] in ([], ["Risk"])


def test_the_pages_of_a_long_list_hold_each_student_once(site, demo_kb, first):
    pages = [site.client.get(address("students", run=first["run"], page=number)).text for number in (1, 2)]
    assert ['rel="next"' in page for page in pages] == [True, False]
    wanted = sorted(row["student"] for row in demo_kb.rows("activity", run=first["run"]))
    assert sorted(students_in("".join(pages))) == wanted


def test_a_student_is_found_by_part_of_the_name(site, first):
    assert set(students_in(site.client.get(address("search", q=first["name"][1:].upper())).text)) == {
        first["student"]
    }
    assert not students_in(site.client.get(address("search", q='"} nobody')).text)


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("students", "Mean score"),
        ("forum", "Who talks with whom"),
        ("groups", "Academic performance against network position"),
        ("groups", "Mean activity"),
        ("styles", "How each shows in activity"),
        ("pathways", "The commonest steps"),
        ("rules", "kept back"),
        ("models", "events.csv"),
    ],
)
def test_each_view_draws_a_live_and_a_finished_run(site, demo_kb, view, words):
    for run in {row["status"]: row["run"] for row in demo_kb.rows("runs")}.values():
        page = site.client.get(address(view, run=run)).raise_for_status().text
        assert words in page
        assert not re.search(r"\b(None|nan|inf)\b", page)


def test_the_model_card(site, demo_kb, first):
    page = text_of(site.client.get(address("models", run=first["run"])).text)
    card = next(row for row in demo_kb.rows("model-cards") if row["miner"] == "risk")
    assert all(card[key] in page for key in ("predicts", "model", "intended_use"))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/worklist", 404, "no run called"),
        ("/forum?run=<b>", 404, "&lt;b&gt;"),
        ("/student?id=nobody", 404, "no student"),
        ("/query?name=nothing", 404, "no query"),
        ("/search?q=a&page=0", 400, "whole number"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(site, path, status, words):
    response = site.client.get(path, headers={"Accept": "text/html"})
    assert (response.status_code, words in response.text) == (status, True)


def test_what_a_build_lacks_is_left_out_with_the_reason(tmp_path):
    kb = classroom.build(tmp_path, only=["network"])
    pages = {
        view: text_of(page_of(kb.now(), run_view(kb.now(), view, "R1", 1)).body.decode())
        for view in RUN_VIEWS
    }
    assert kb.rows("miners", miner="network")[0]["detail"] in pages["forum"]
    assert "The styles miner was not part of this build" in pages["styles"]
    assert classroom.QUIET in pages["worklist"]


def test_every_view_copes_with_one_student_and_no_log(cli, tmp_path):
    marks = [{"run": "R1", "person": "007", "assessment": "A", "submitted": classroom.day(30), "score": 20}]
    kb = classroom.build(tmp_path, {"submissions": marks}, only=["engagement", "traits"])
    for options in ([], ["--run", "R1"], ["--student", "007"]):
        page = text_of(cli("report", "-o", "-", *options, kb=kb).stdout.partition("<main>")[2])
        assert "R1" in page
        assert not re.search(r"\b(None|nan)\b", page)


def test_the_profile_shows_what_staff_did(tmp_path):
    kb = classroom.build(tmp_path)
    lakb.record(classroom.QUIET, "check in", kb.folder.path, note="Rang <twice>")
    page = text_of(report(kb.folder, student=classroom.QUIET))
    assert re.search(r"Done [\d-]+: check in\. Rang <twice>", page)
    assert "done recently" in page


def test_a_report_is_one_private_file_whose_links_stay_inside(cli, demo_kb, first, tmp_path):
    file = tmp_path / "report.html"
    assert cli("report", "-o", file, "--run", first["run"], kb=demo_kb).exit_code == 0
    page = file.read_text(encoding="utf-8")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    targets = {f"#{name}" for name in re.findall(r'<article [^>]*id="([^"]*)"', page)}
    assert set(re.findall(r' (?:href|src|action)="([^"]*)"', page)) - {"data:,"} == targets
    assert len(targets) == len(RUN_VIEWS) + len(demo_kb.rows("worklist", run=first["run"]))
    assert "<script" not in page


def test_the_scopes_of_a_report(cli, small_kb):
    def written(*options):
        return cli("report", "-o", "-", *options, kb=small_kb)

    quiet, absent = classroom.QUIET, classroom.ABSENT
    assert all(word in written().stdout for word in ("<h1>Runs", quiet, absent))
    one = written("--student", quiet).stdout
    assert (f"Name of {quiet}" in one, absent in one) == (True, False)
    for options in ([], ["--run", "R1"], ["--student", quiet]):
        hidden = written("--pseudonymous", *options).stdout
        assert (small_kb.names.pseudonym(quiet) in hidden, quiet in hidden) == (True, False)
    assert [written("--student", "nobody").exit_code, written("--run", "R2").exit_code] == [2, 2]
