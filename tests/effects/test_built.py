"""`lakb effect` on the demo's finished runs, whose contacts have a planted effect."""

import io
import json
import shutil

import classroom
import pytest
from page_text import text_of
from pyoxigraph import RdfFormat, parse

import lakb
from lakb.casework.users import Role, User
from lakb.demo import generate
from lakb.demo.history import add_history
from lakb.kb.folder import Folder
from lakb.ontology.terms import LAKB, PROV
from lakb.queries.effect import how_to_read
from lakb.queries.scope import seen_by
from lakb.web.calls import Call
from lakb.web.replies import HTML, RefusedError
from lakb.web.routes import ROUTES

RUN = "STAT101-2025-03"


@pytest.fixture(scope="module")
def demo():
    return generate()


@pytest.fixture(scope="module")
def kb(demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("effect")
    demo.write(home / "data")
    add_history(Folder.at(home / "kb"), demo.outreach)
    finished = [run.contacts[0].run for run in demo.outreach]
    return classroom.rebuild(
        home / "kb", home / "data", as_of=demo.as_of, timezone=demo.timezone, runs=finished, only=["standing"]
    )


def test_the_planted_effect_is_found_and_no_other(kb, demo, cli):
    found = {row["outcome"]: row for row in json.loads(cli("effect", "--format", "json", kb=kb).stdout)}
    assert list(found.values()) == lakb.effect(kb.folder.path)
    reached = {
        (each.run, each.pseudonym)
        for run in demo.outreach
        for each in run.contacts
        if each.result == "reached"
    }
    assert (
        0
        < found["returned"]["low"]
        < demo.truth["brought_back"].sum() / len(reached)
        < found["returned"]["high"]
    )
    assert all(found[outcome]["low"] < 0 < found[outcome]["high"] for outcome in ("submitted", "passed"))
    assert {row["design"] for row in found.values()} == {"like-with-like"}

    text = cli("effect", kb=kb).stdout
    assert f"Staff reached {len(reached)}," in text and "cannot prove cause" in text
    assert (
        f"Passed: {100 * found['passed']['estimate']:+.1f} points (" in text
        and "No detectable effect" in text
    )


def test_the_planted_worklists_are_no_earlier_build_to_show_changes_from(kb, cli):
    for since in ([], ["--since", "2025-05-01"]):
        assert "no earlier build" in cli("diff", *since, kb=kb).stderr


def test_figures_by_kind_of_action_come_with_a_warning_about_chance():
    overall, by_kind = ({"estimate": 0.1, "action": action} for action in (None, "check in"))
    assert "by chance" in how_to_read([overall, by_kind]) and "by chance" not in how_to_read([overall])


def test_one_small_run_gets_a_reason_and_no_figure(kb, cli):
    (returned, *_) = kb.effect(RUN.lower())
    assert (returned["run"], returned["estimate"]) == (RUN, None) and 0 < returned["contacted"] < 30
    assert "No figure. " in cli("effect", "--run", RUN, kb=kb).stdout
    assert "no run called" in cli("effect", "--run", "STAT", kb=kb).stderr


def test_a_lead_sees_the_same_figures_on_the_page_and_only_their_own_runs(kb):
    route = next(route for route in ROUTES if route.path == "/effect")
    call = Call(kb.folder, 10**6, accept=HTML)
    text = text_of(route.respond(seen_by(kb.now(), User("lead", Role.LEAD, (RUN,))), call).body.decode())
    for row in kb.effect():
        assert (
            f"{100 * row['estimate']:+.1f} points ({100 * row['low']:+.1f} to {100 * row['high']:+.1f})"
            in text
        )
    assert RUN in text and "HIST101" not in text and "lakb build" not in text
    with pytest.raises(RefusedError):
        route.respond(seen_by(kb.now(), User("tutor-1", Role.TUTOR)), call)


def exported(kb, **scope):
    kb.export(stream := io.BytesIO(), "ntriples", **scope)
    return [quad for quad in parse(stream.getvalue(), RdfFormat.N_TRIPLES) if "/effect" in str(quad.subject)]


def test_estimates_have_provenance_and_leave_only_in_an_aggregate_export_of_large_groups(kb, tmp_path):
    used = kb.rows(
        "SELECT DISTINCT ?file { [] a lakb:EffectEstimate ; prov:wasGeneratedBy/prov:used/lakb:fileName ?file }"
    )
    assert {"events.csv", "submissions.csv"} <= {row["file"].rpartition("/")[2] for row in used}
    assert not [quad for quad in exported(kb) if quad.subject.value.startswith(kb.names.base)]
    assert {LAKB.effectSize, LAKB.triedStudents, PROV.used} <= {
        quad.predicate for quad in exported(kb, aggregate=True)
    }

    stricter = classroom.rebuild(shutil.copytree(kb.folder.path, tmp_path / "kb"), minimum_group=60)
    assert {row["estimate"] for row in stricter.effect()} == {None}
    sizes = [
        int(quad.object.value)
        for quad in exported(stricter, aggregate=True)
        if quad.predicate == LAKB.groupSize
    ]
    assert sizes and min(sizes) >= 60


def test_with_nothing_to_compare_it_says_why(tmp_path, cli):
    kb = classroom.build(tmp_path)
    assert "No contacts have been logged" in cli("effect", kb=kb).stderr
    assert not (kb.folder.cache / "outcomes").exists()
    lakb.record(classroom.QUIET, kb=kb.folder.path, on=classroom.day(20))
    with pytest.warns(UserWarning, match="Run `lakb build`"):
        assert kb.effect() == []
    classroom.rebuild(kb.folder.path)
    assert "none came within two weeks after a build" in cli("effect", kb=kb).stderr

    lakb.record(classroom.ABSENT, kb=kb.folder.path)
    classroom.rebuild(kb.folder.path)
    assert {row["reason"] for row in kb.effect()} == {
        "This outcome is not known yet, or is not in the sources."
    }
    lakb.forget(classroom.ABSENT, kb.folder.path)
    assert not (kb.folder.cache / "outcomes").exists()
