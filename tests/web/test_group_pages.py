"""The Groups, Styles and Rules pages, against figures computed with pandas from the demo's source tables."""

import html
import re
from datetime import timedelta
from functools import cache

import classroom
import numpy as np
import pandas as pd
import pytest
from page_text import students_in, text_of

from lakb.demo import generate
from lakb.ontology import load_ontology
from lakb.text import percent
from lakb.web import pages
from lakb.web.views import run_view
from lakb.web.views.group_lists import distinct_names

FINISHED, LIVE = "STAT101-2025-03", "STAT101-2025-09"
WORDS = {
    "never": lambda count, low, middle, high: count == 0,
    "rarely or never": lambda count, low, middle, high: count < low,
    "did not often": lambda count, low, middle, high: count < middle,
    "often": lambda count, low, middle, high: count >= middle,
    "very often": lambda count, low, middle, high: count > high,
    "did not very often": lambda count, low, middle, high: count <= high,
    "more than rarely": lambda count, low, middle, high: count >= low,
    "at least once": lambda count, low, middle, high: count > 0,
}
THINGS = {"home page": "CourseAccess", "calendars": "Agenda", "announcements": "News", "material": "Content"}
THINGS |= {"messages": "Email", "chats": "Chat", "documents": "WorkgroupDocuments", "exercises": "Exercises"}
THINGS |= {"assessments": "Achievement", "forum": "Forum"}
ENTRIES = """items => items.map(item => [
    item.parentElement.dataset.by, item.querySelector('b').textContent, item.children[1].textContent,
    item.textContent, item.querySelector('a')?.getAttribute('href')])"""


@pytest.fixture(scope="module")
def listed(site, visit):
    """Gives a page's entries of one kind in a browser: each one's name, its text, and the students to whom it links."""
    get = cache(lambda path: site.client.get(path).raise_for_status().text)

    def members(path):
        page = get(path)
        following = re.search(r'rel="next" href="([^"]+)"', page)
        return students_in(page) + (members(html.unescape(following[1])) if following else [])

    @cache
    def shown(view, run):
        return visit(view, run).locator("[data-by] > li").evaluate_all(ENTRIES)

    def entries(view, run, by, most=None):
        found = []
        for _, name, definition, text, path in [item for item in shown(view, run) if item[0] == by][:most]:
            students, text = members(path) if path else [], " ".join(text.split())
            if path:
                assert text_of(re.search("<h1>(.*?)</h1>", get(path))[1]) == name
                assert definition in text_of(get(path))
                assert f"· {len(students)} student" in text
            found.append((name, text, students))
        assert len({name for name, _, _ in found}) == len(found) > 0 or (found and by == "association")
        return found

    return entries


@pytest.fixture(scope="module")
def demo():
    return generate()


@pytest.fixture(scope="module")
def source(demo):
    """The finished run's students, with their clicks, active days and counts in each activity class."""
    tables = {name: frame.to_pandas() for name, frame in demo.records.only(FINISHED)}
    students = tables["enrolments"].query("role == 'student'").set_index("person")
    start, end = tables["runs"][["start", "end"]].iloc[0]
    events = tables["events"].assign(
        day=lambda rows: rows["time"].dt.tz_convert(demo.timezone).dt.tz_localize(None)
    )
    events = events[events["day"] < end + timedelta(days=1)]
    students["clicks"] = events[events["day"] >= start].groupby("person")["count"].sum()
    students["events"] = events.groupby("person")["count"].sum()
    classes = {word.lower(): name for name, word in load_ontology().pairs("activityWord")}
    counts = pd.crosstab(events["person"], events["activity"].map(classes), events["count"], aggfunc="sum")
    students = students.join(counts).fillna(dict.fromkeys(["clicks", "events", *counts], 0))
    handed_in = tables["submissions"].dropna(subset=["submitted", "score"], how="all")
    students["Achievement"] += (
        handed_in.groupby("person")["assessment"].nunique().reindex(students.index, fill_value=0)
    )
    students["Forum"] += tables["posts"].groupby("person").size().reindex(students.index, fill_value=0)
    return students


def who(source, words):
    """The students of whom a description is true, as the page's note defines its words. None for rarer words."""
    fits = pd.Series(True, source.index)
    for phrase in re.split(", (?:and )?", words):
        amounts = [amount for amount in WORDS if phrase.startswith(amount) or phrase.endswith(f" {amount}")]
        if not amounts or "fairly" in phrase or "but not" in phrase:
            return None
        count = source[next(name for thing, name in THINGS.items() if thing in phrase)]
        fits &= WORDS[max(amounts, key=len)](count, *np.percentile(count[count > 0], [20, 50, 80]))
    return set(source.index[fits])


@pytest.mark.parametrize("by", ["engagementBand", "engagementLevel", "inCluster", "inLearnerGroup"])
def test_groups_hold_every_student_once_and_their_figures_are_the_sources(listed, source, by):
    groups = listed("groups", FINISHED, by)
    assert sorted(student for _, _, students in groups for student in students) == sorted(source.index)
    for name, text, students in groups:
        assert f"({percent(len(students) / len(source))})" in text
        if len(students) >= 10 and not name.startswith(("In no", "At no")):
            own = source.loc[students]
            assert f"Median clicks: {round(own['events'].median()):,}." in text
            assert f"Passed: {percent(own['outcome'].isin(['pass', 'distinction']).mean())}." in text


def test_bands_and_levels_follow_the_sources_clicks(listed, source):
    bands = {
        name: source.loc[students, "clicks"]
        for name, _, students in listed("groups", FINISHED, "engagementBand")
    }
    median = source["clicks"][source["withdrawn"].isna()].median()
    assert bands["Well below the class"].max() < median / 2 <= bands["Within the usual range"].min()
    assert bands["Within the usual range"].max() <= 2 * median
    assert "Under 50% of the clicks" in listed("groups", FINISHED, "engagementBand")[0][1]
    means = [
        source.loc[students, "clicks"].mean()
        for _, _, students in listed("groups", FINISHED, "engagementLevel")
    ]
    assert means[0] < means[1]


def test_a_clusters_description_is_true_of_the_share_that_it_states(listed, source):
    checked = 0
    for _, text, students in listed("groups", FINISHED, "inCluster"):
        if (said := re.search(r"Of these students, (\S+) (.*?)\.", text)) and (
            fitting := who(source, said[2])
        ):
            assert said[1] == percent(len(fitting & set(students)) / len(students))
            checked += 1
    assert checked >= 2


@pytest.mark.parametrize("by", ["coveredBy", "prototype"])
def test_a_rule_links_to_the_students_of_whom_its_words_are_true(listed, source, by):
    checked = 0
    for name, _, students in listed("rules", FINISHED, by, most=4):
        if (
            fitting := who(source, re.split(", as learnt|, and often ended", name.split(" who ")[1])[0])
        ) is not None:
            assert set(students) == fitting
            checked += 1
    assert checked


def test_students_lean_to_a_pole_on_the_side_that_their_clicks_show(listed, source):
    spoken = source[["Chat", "Forum", "News", "Email"]].sum(axis=1) / source[list(THINGS.values())].sum(
        axis=1
    )
    poles = {name: students for name, _, students in listed("styles", FINISHED, "leansTo")}
    assert spoken[poles["Leaning visual"]].max() < spoken.median() < spoken[poles["Leaning auditory"]].min()


def test_a_fired_rule_lists_those_whom_the_sources_show_it_to_be_true_of(listed, demo):
    records = demo.records.only(LIVE)
    current = records.enrolments.to_pandas().query("role == 'student' and withdrawn.isna()")
    seen = {*records.events["person"], *records.submissions["person"], *records.posts["person"]}
    fired = {name: students for name, _, students in listed("rules", LIVE, "rule")}
    assert set(fired["Never started"]) == set(current["person"]) - seen != set()


def test_an_association_states_the_sources_shares(listed, source):
    levels = {
        name.split()[0].lower(): students
        for name, _, students in listed("groups", FINISHED, "engagementLevel")
    }
    said = re.search(
        r"Students who had “([^”]+)” for study mode(\S+) of them \((\d+) students\) were at the (\w+) level of "
        r"engagement, against (\S+) of the others",
        " ".join(text for _, text, _ in listed("rules", FINISHED, "association")),
    )
    inside, at_level = source["study_mode"] == said[1], source.index.isin(levels[said[4]])
    assert (said[2], int(said[3]), said[5]) == (
        percent(at_level[inside].mean()),
        at_level[inside].sum(),
        percent(at_level[~inside].mean()),
    )


def test_no_two_groups_or_rules_of_any_run_share_a_name(demo_kb):
    snapshot = demo_kb.now()
    for run in snapshot.runs:
        sets = run_view(snapshot, "rules", run, 1).data["sets"]
        shown = run_view(snapshot, "groups", run, 1).data
        names = [row["name"] for key in ("bands", "levels", "clusters", "learners") for row in shown[key]]
        names += [rule["name"] for found in sets for rule in found["rules"]]
        assert len(set(names)) == len(names) > 10


def test_a_small_class_sees_its_small_groups_and_the_real_reasons(tmp_path):
    kb = classroom.build(tmp_path, only=["associations", "styles", "decisions"])
    groups, styles, rules = (
        text_of(pages.html(kb.now(), run_view(kb.now(), view, "R1", 1)).body.decode())
        for view in ("groups", "styles", "rules")
    )
    assert re.search(
        r"Low level of clicks · 3 students .* too few for averages.* High level of clicks · 9 st", groups
    )
    assert "No event belongs to an activity class" in groups
    assert "No event belongs to an activity class" in styles
    assert "Add a gradebook with final results" in rules
    assert "activity log" not in groups + styles + rules
    assert "This class has" not in rules


def test_names_take_only_the_phrases_that_tell_them_apart():
    phrases = [["a", "x"], ["b", "x", "p"], ["b", "y", "p"], ["b", "y", "q"], ["c"], ["c"]]
    assert distinct_names(phrases) == ["a", "b, x", "b, y, p", "b, y, q", "c (1 of 2)", "c (2 of 2)"]
