"""The Forum, Pathways and Design pages, against figures worked out from the source tables by plain loops."""

import csv
import io
import re
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import fmean, median_low
from zoneinfo import ZoneInfo

import classroom
import networkx as nx
import pytest
from page_text import students_in, text_of

from lakb.errors import LakbError
from lakb.queries.pathways import gexf
from lakb.text import percent
from lakb.web import pages
from lakb.web.report import report
from lakb.web.views import View, run_view
from lakb.web.views.members import members
from lakb.web.views.runs import run_summary

FINISHED, LIVE = "STAT101-2025-03", "STAT101-2025-09"
LONG_TITLE = "Week 1: a reading whose title is far longer than any label <b>& has markup</b>"


@pytest.fixture(scope="module")
def source(demo_kb):
    """`source(table, run)` gives the rows of one of the demo's files, as text."""

    def rows(table, run=FINISHED):
        with (demo_kb.folder.path.parent / "demo-data" / f"{table}.csv").open(encoding="utf-8") as stream:
            return [row for row in csv.DictReader(stream) if row["run"] == run]

    return rows


def cells(page, heading):
    """By its first cell's first line, the other cells of each row of the tables in the card with this heading."""
    rows = page.locator(".card", has=page.get_by_role("heading", name=heading)).locator("tbody tr")
    found = rows.evaluate_all(
        """rows => rows.map(row => [...row.cells].map(
            cell => (cell.querySelector('a, bdi:only-of-type') ?? cell).textContent.trim()))"""
    )
    return {first: rest for first, *rest in found}


def number(text):
    return float(text.replace(",", ""))


def scores_by_title(source, run=FINISHED):
    titles = {row["assessment"]: row["title"] for row in source("assessments", run)}
    scores = defaultdict(dict)
    for row in source("submissions", run):
        if row["score"]:
            scores[titles[row["assessment"]]][row["person"]] = float(row["score"])
    return scores


def test_the_forum_page_counts_and_names_each_part_and_compares_marks(visit, source):
    enrolled = [row for row in source("enrolments") if row["role"] == "student"]
    grades = {row["person"]: float(row["grade"]) for row in enrolled if row["outcome"] != "withdrawn"}
    posts = Counter(row["person"] for row in source("posts"))
    viewers = {row["person"] for row in source("events") if row["activity"] == "forum"}
    readers = (viewers - set(posts)) & set(grades)
    posters = set(posts) & set(grades)

    page = visit("forum", FINISHED)
    parts = cells(page, "Who is left out?")
    for name, students in (("In a discussion", posters), ("Reads, and never posted", readers)):
        count, mean = parts[name]
        expected = fmean(grades[student] for student in students) if len(students) >= 10 else ""
        assert (number(count), mean and number(mean)) == (len(students), pytest.approx(expected, abs=0.051))
    assert len(readers) < 10 < len(posters)
    assert sum(number(count) for count, _ in parts.values()) == len(grades)

    staff = {row["person"] for row in source("enrolments") if row["role"] == "staff"}
    by_role = [
        fmean(n for who, n in posts.items() if (who in staff) == is_staff) for is_staff in (False, True)
    ]
    assert list(map(number, cells(page, "Students and staff")["Posts"])) == pytest.approx(by_role, abs=0.051)

    page.get_by_role("link", name="Reads, and never posted").click()
    assert set(students_in(page.content())) == readers

    compared = cells(visit("forum", LIVE), "Do those who post do better?")
    posting, scores = {row["person"] for row in source("posts", LIVE)}, scores_by_title(source, LIVE)
    assert compared
    for title, shown in compared.items():
        marks = scores[title].items()
        means = [fmean(mark for who, mark in marks if (who in posting) == posted) for posted in (True, False)]
        assert list(map(number, shown)) == pytest.approx(means, abs=0.051)


def test_the_pathways_page_counts_sessions_steps_endings_and_pauses(visit, source, site):
    titles = {row["resource"]: row["title"] for row in source("resources")}
    students = {row["person"] for row in source("enrolments") if row["role"] == "student"}
    events = [row for row in source("events") if row["person"] in students]
    popularity = Counter(row["resource"] for row in events)
    visits = sorted(
        (row["person"], datetime.fromisoformat(row["time"]), -popularity[row["resource"]], row["resource"])
        for row in events
    )
    steps, endings, pauses = Counter(), Counter([titles[visits[-1][3]]]), []
    for (person, time, _, resource), (following, later, _, target) in pairwise(visits):
        pauses += [later - time] * (person == following)
        if person != following or later - time >= timedelta(hours=2):
            endings[titles[resource]] += 1
        elif resource != target:
            steps[f"{titles[resource]} → {titles[target]}"] += 1

    page = visit("pathways", FINISHED)
    text = text_of(page.content())
    assert f"had {endings.total():,} sessions" in text
    brief = fmean(pause < timedelta(minutes=5) for pause in pauses)
    assert f"Of {len(pauses):,} pauses from one click to a student's next, {percent(brief)}" in text
    shown = {name: number(times) for name, (times, _) in cells(page, "The commonest steps").items()}
    assert shown == {name: steps[name] for name in shown}
    assert list(shown.values()) == [times for _, times in steps.most_common(30)]
    assert {name: number(ended) for name, (ended, _) in cells(page, "Where sessions end").items()} == endings

    link = page.get_by_role("link", name="Download the graph of all sessions").get_attribute("href")
    graph = nx.read_gexf(io.BytesIO(site.client.get(link).content))
    label = dict(graph.nodes(data="label"))
    exported = {f"{label[a]} → {label[b]}": weight for a, b, weight in graph.edges(data="weight")}
    assert len(exported) > 300
    assert exported.items() <= steps.items()
    sites = {row["title"]: row["site"] for row in source("resources")}
    colours = {(sites[node["label"]], node["site"], str(node["viz"])) for _, node in graph.nodes(data=True)}
    assert sorted(pair[:2] for pair in colours) == [(name, name) for name in sorted(set(sites.values()))]

    for name, (_, count) in list(cells(page, "How do students study?").items())[-1:]:
        page.get_by_role("link", name=name, exact=True).click()
        assert f"{name} {FINISHED} · {count} students" in text_of(page.content())


def test_the_design_page_has_each_assessments_figures_and_who_left_when(visit, source):
    scores = scores_by_title(source)
    page = visit("design", FINISHED)
    shown = cells(page, "Which assessments were hard?")
    assert set(shown) == set(scores)
    for title, (mean, passed, _, count, _) in shown.items():
        marks = list(scores[title].values())
        assert (number(mean), number(count)) == (pytest.approx(fmean(marks), abs=0.051), len(marks))
        assert number(passed.strip("%")) == pytest.approx(100 * fmean(mark >= 50 for mark in marks), abs=0.56)
    assert f"The hardest was {min(scores, key=lambda title: fmean(scores[title].values()))}," in text_of(
        page.content()
    )

    times = [(row["person"], row["time"]) for table in ("events", "posts") for row in source(table)]
    times += [(row["person"], row["submitted"]) for row in source("submissions") if row["submitted"]]
    last = {
        person: datetime.fromisoformat(time).astimezone(ZoneInfo("Europe/London")).date()
        for person, time in sorted(times)
    }
    enrolled = [row for row in source("enrolments") if row["role"] == "student" and row["person"] in last]
    cutoff = median_low(last[row["person"]] for row in enrolled if not row["withdrawn"]) - timedelta(21)
    start, weeks = date.fromisoformat(source("runs")[0]["start"]), defaultdict(set)
    for row in enrolled:
        if row["withdrawn"] or (row["outcome"] == "fail" and last[row["person"]] <= cutoff):
            day = min(last[row["person"]], date.fromisoformat(row["withdrawn"] or "9999-01-01"))
            weeks[f"Week {(day - start).days // 7 + 1}"].add(row["person"])
    left = cells(page, "Where did students leave?")
    assert {week: number(row[0]) for week, row in left.items()} == {week: len(weeks[week]) for week in weeks}
    page.get_by_role("link", name=next(iter(left)), exact=True).click()
    assert set(students_in(page.content())) == weeks[next(iter(left))]

    changes = cells(visit("design", LIVE), "What changed since the last run?")
    assert len(changes) > 3
    for title, (then, now, *_) in changes.items():
        expected = [fmean(scores_by_title(source, run)[title].values()) for run in (FINISHED, LIVE)]
        assert [number(then), number(now)] == pytest.approx(expected, abs=0.051)


@pytest.fixture(scope="module")
def odd_kb(tmp_path_factory):
    """A class of 12 with a forum, no marks and two resources of one title, after a class of 4 with only a log."""
    content = classroom.tables()
    content["runs"] = [
        content["runs"][0] | {"course": "Statistics (Autumn 2025)"},
        {
            "run": "R0",
            "course": "Statistics (Spring 2025)",
            "start": date(2025, 2, 1),
            "end": date(2025, 6, 1),
        },
        {"run": "X", "course": "Statistics (Advanced)", "start": date(2025, 3, 1), "end": date(2025, 7, 1)},
    ]
    content["resources"] = [
        {"run": "R1", "resource": id_, "title": LONG_TITLE, "activity": "page"} for id_ in ("page", "copy")
    ]
    content["events"] += [
        *(
            {"run": "R1", "person": id_, "time": "2025-09-03 10:05", "resource": "copy"}
            for id_ in classroom.STEADY
        ),
        {"run": "R1", "person": "steady-4", "time": "2025-09-04 10:00", "activity": "Forum"},
        *(
            {"run": run, "person": id_, "time": "2025-04-01 10:00", "resource": "page"}
            for run in ("R0", "X")
            for id_ in "abcd"
        ),
    ]
    threads = {"a": ["steady-0", "steady-1", "steady-2"], "b": ["steady-3", "steady-3"]}
    content["posts"] = [
        {"run": "R1", "thread": thread, "person": person, "time": "2025-09-05 10:00"}
        for thread, people in threads.items()
        for person in people
    ]
    return classroom.build(tmp_path_factory.mktemp("odd"), content, only=["traits", "pathways"])


def rendered(kb, view, run="R1"):
    return pages.html(kb.now(), run_view(kb.now(), view, run, 1)).body.decode()


def test_the_unanswered_are_told_from_those_who_never_posted_and_no_marks_are_made_up(odd_kb):
    parts = {row["student"]: row["part"] for row in odd_kb.rows("forum-participation")}
    assert [parts[f"steady-{number}"] for number in (0, 3, 4, 5)] == [
        "in a discussion",
        "posted, and nobody answered",
        "reads, and never posted",
        "never opened the forum",
    ]
    page = text_of(rendered(odd_kb, "forum"))
    assert "Of 11 students who have not withdrawn, 3 are in a discussion and 8 are not." in page
    assert "Waiting for an answer: Name of steady-3" in page
    assert "The records hold no marks" in page
    assert "Below the pass mark" not in page
    assert "Mean mark" not in page
    assert [row["below_pass_mark"] for row in odd_kb.rows("forum-communities")] == [None]

    snapshot = odd_kb.now()
    data = members(snapshot, run_summary(snapshot, "R1"), "community", "1", 1)
    listed = pages.html(snapshot, View("members", data, "R1")).body.decode()
    assert students_in(listed) == ["steady-0", "steady-1", "steady-2"]
    assert "Community 1, around Name of steady-0" in listed


def test_resources_of_one_title_stay_apart_and_whole(odd_kb):
    page = rendered(odd_kb, "pathways")
    assert f"{LONG_TITLE} (page) → {LONG_TITLE} (copy)99" in text_of(page)
    assert "<b>& has" not in page
    assert nx.read_gexf(io.BytesIO(gexf(odd_kb.now(), "R1", "1"))).number_of_edges() == 1
    with pytest.raises(LakbError, match="no such graph"):
        gexf(odd_kb.now(), "R1", "9")


def test_the_last_run_is_found_when_the_courses_name_holds_its_term(odd_kb):
    page = text_of(rendered(odd_kb, "design"))
    assert "The last run was R0, with 4 students." in page
    assert "3 of 12 students left: 1 withdrew and 2 went silent. Of these, 1 never started." in page
    assert "There is no earlier run" in text_of(rendered(odd_kb, "design", "X"))


def test_a_small_class_is_told_its_real_reason_and_never_to_add_the_log_that_it_gave(odd_kb):
    pathways, forum, design = (
        text_of(rendered(odd_kb, view, "R0")) for view in ("pathways", "forum", "design")
    )
    assert "No pathways. The log names a resource for 4 of the students, and pathways take 10" in pathways
    assert "This class has 4 students" in pathways
    assert "does not say who posted in which thread" in forum
    assert "This class has" not in forum
    assert not re.search(r"Add [^.]*log", pathways + forum + design)


def test_a_pseudonymous_report_has_the_pages_and_no_id(odd_kb):
    page = report(odd_kb.folder, run="R1", pseudonymous=True)
    assert all(
        words in page for words in ("Who is left out?", "How do students study?", "Where did students leave?")
    )
    assert "steady-" not in page
