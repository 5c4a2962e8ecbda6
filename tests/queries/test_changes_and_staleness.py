"""`diff` and the dates that are shown claim no more than the records do."""

import classroom
import pytest
from classroom import QUIET, day

from lakb.casework.suggestions import Suggestion
from lakb.queries.casework import runs_asked_about
from lakb.queries.changes import _change
from lakb.web.report import report


def student(risk, events, *rules):
    return Suggestion("R", "p", 1, risk, events, list(rules), {})


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (student(0.4005, 5, "medium risk"), student(0.3956, 50), "no longer flagged"),
        (student(0.45, 5, "medium risk"), student(0.35, 5), "recovered"),
        (student(None, 3, "activity falling"), student(None, 0), "no longer flagged"),
        (student(None, 0, "gone quiet"), student(None, 1), "no longer flagged"),
        (student(None, 0, "gone quiet"), student(None, 9), "recovered"),
    ],
)
def test_a_recovery_needs_a_real_improvement(before, after, change):
    assert _change(before, after, lacking=False) == (change, before.rules)


@pytest.mark.parametrize(("as_of", "stale"), [(61, False), (72, True)])
def test_stale_records_are_pointed_out_wherever_their_figures_show(tmp_path, cli, as_of, stale):
    kb = classroom.build(tmp_path, as_of=day(as_of))
    profile = cli("profile", QUIET, kb=kb).stdout
    assert f"as of {day(60 if stale else as_of)}" in profile
    views = [profile, cli("query", "worklist", kb=kb).stderr, cli("build", "--force", kb=kb).stderr]
    views += [report(kb.folder, student=QUIET), *report(kb.folder).split("<article")[1:]]
    assert [f"end on {day(60)}" in view for view in views] == [stale] * 6


def test_a_query_concerns_only_the_runs_of_its_student_or_tutor(demo_kb):
    snapshot, caseloads = demo_kb.now(), demo_kb.rows("caseloads")
    tutor, listed = caseloads[0]["tutor"], demo_kb.rows("worklist")[0]
    theirs = {row["run"] for row in caseloads if row["tutor"] == tutor}
    assert theirs <= set(runs_asked_about(snapshot, None, None, tutor.upper())) < set(snapshot.runs)
    runs = {each["run"] for each in demo_kb.profile(listed["student"])["enrolments"]}
    assert set(runs_asked_about(snapshot, None, listed["student"], None)) == runs
    assert listed in demo_kb.rows("worklist", student=listed["student"])
