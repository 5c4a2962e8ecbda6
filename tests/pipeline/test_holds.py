"""Broken downloads: the run at fault keeps its last good findings, and the others are built."""

import shutil

import classroom
import pytest
from classroom import QUIET, STEADY, day, flagged, rebuild

import lakb
from lakb.web.report import report


def write_run(home, run, content=None):
    return classroom.write(home / "data" / run, content or classroom.tables(run))


@pytest.fixture
def kb(tmp_path):
    for run in ("R1", "R2"):
        write_run(tmp_path, run)
    return rebuild(tmp_path / "kb", tmp_path / "data", as_of=day(40), only=["standing"])


def with_events(keep):
    def damage(home):
        content = classroom.tables("R2")
        write_run(home, "R2", content | {"events": list(filter(keep, content["events"]))})

    return damage


def stray_commas(home):
    file = home / "data" / "R2" / "enrolments.csv"
    file.write_text(file.read_text(encoding="utf-8").replace("Name of s", "Name,of,s"), encoding="utf-8")


DAMAGE = {
    "a login page": lambda home: (home / "data/R2/events.csv").write_text(
        "<!doctype html><title>Log in</title>", encoding="utf-8"
    ),
    "a missing file": lambda home: (home / "data/R2/events.csv").unlink(),
    "a missing folder": lambda home: shutil.rmtree(home / "data/R2"),
    "half the class": with_events(lambda row: row["person"] not in STEADY[:5]),
    "an early end": with_events(lambda row: row["time"] < str(day(37))),
    "a cut archive": lambda home: (home / "data/R2/more.zip").write_bytes(b"PK\x03\x04 cut"),
    "three students' rows": with_events(lambda row: row["person"] not in STEADY[:3]),
    "the last days of half": with_events(
        lambda row: row["person"] in STEADY[:4] or row["time"] < str(day(37))
    ),
    "a login page for a roster": lambda home: (home / "data/R2/enrolments.csv").write_text(
        "<html>Log in", encoding="utf-8"
    ),
    "a mistyped end": lambda home: (home / "data/R2/runs.csv").write_text(
        f"run,start,end\nR2,{day(0)},{day(10)}", encoding="utf-8"
    ),
    "stray commas": stray_commas,
    "a missing column": lambda home: (home / "data/R2/events.csv").write_text(
        "run,person,time,time\nR2,a,1,2", encoding="utf-8"
    ),
}


def days_of(kb):
    return {each["run"]: each["judged_on"] for each in kb.profile(QUIET)["enrolments"]}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_run_keeps_its_findings_and_says_so_until_it_is_mended(kb, tmp_path, cli, damage):
    before = flagged(kb, run="R2")
    DAMAGE[damage](tmp_path)
    for night in (42, 44):
        result = cli("build", "--as-of", day(night), kb=kb)
        assert result.exit_code == 4
        assert f"R2 keeps its findings of {day(40)}" in result.stderr
        assert days_of(kb) == {"R1": str(day(night)), "R2": str(day(40))}
    assert flagged(kb, run="R2") == before
    assert kb.diff("R2") == []
    assert f"shown as it stood on {day(40)}" in report(kb.folder, "R2")
    shutil.rmtree(tmp_path / "data" / "R2", ignore_errors=True)
    write_run(tmp_path, "R2")
    assert days_of(rebuild(kb.folder.path)) == dict.fromkeys(["R1", "R2"], str(day(44)))
    assert "shown as it stood" not in report(kb.folder, "R2")


def test_the_only_run_can_be_held_erased_from_and_accepted(tmp_path):
    kb = classroom.build(tmp_path)
    (tmp_path / "data" / "events.csv").unlink()
    with pytest.raises(lakb.RunsHeldError, match="--accept-changes"):
        rebuild(kb.folder.path, as_of=day(41))
    assert (QUIET, "gone quiet") in flagged(kb)
    lakb.forget(STEADY[0], kb.folder.path)
    with pytest.raises(lakb.RunsHeldError):
        rebuild(kb.folder.path)
    assert len(kb.rows("activity")) == 11
    assert (QUIET, "gone quiet") not in flagged(rebuild(kb.folder.path, accept_changes=True))
    rebuild(kb.folder.path, as_of=day(42))


def test_a_leaver_an_erasure_an_earlier_date_and_other_sources_are_no_loss(kb, tmp_path):
    with_events(lambda row: row["person"] != STEADY[0])(tmp_path)
    rebuild(kb.folder.path)
    for student in STEADY[1:4]:
        lakb.forget(student, kb.folder.path)
    rebuild(kb.folder.path)
    rebuild(kb.folder.path, as_of=day(20))
    assert list(
        rebuild(kb.folder.path, tmp_path / "data" / "R1", as_of=day(40), only=["standing"]).now().runs
    ) == ["R1"]


def test_a_first_build_leaves_out_only_the_run_whose_file_is_bad(tmp_path):
    for run in ("R1", "R2"):
        write_run(tmp_path, run)
    stray_commas(tmp_path)
    with pytest.raises(lakb.RunsHeldError, match=r"R2 was left out: .*enrolments\.csv, line 2"):
        rebuild(tmp_path / "kb", tmp_path / "data", as_of=day(40), only=["standing"])
    assert list(lakb.open(tmp_path / "kb").now().runs) == ["R1"]


def test_one_runs_shape_violation_holds_that_run(kb, tmp_path, cli):
    (shape := tmp_path / "shape.ttl").write_text(
        """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix lakb: <https://w3id.org/lakb#> .
        <urn:shape> sh:targetClass lakb:Enrolment ; sh:property [ sh:path lakb:name ; sh:maxLength 30 ] .""",
        encoding="utf-8",
    )
    content = classroom.tables("R2")
    content["enrolments"][0]["name"] = "x" * 31
    write_run(tmp_path, "R2", content)
    result = cli("build", "--as-of", day(42), "--rules", shape, kb=kb)
    assert (result.exit_code, days_of(kb)) == (1, {"R1": str(day(42)), "R2": str(day(40))})
    assert kb.validate().conforms


def test_a_run_whose_students_rows_stop_is_judged_then_though_its_log_goes_on(tmp_path):
    first, second = classroom.tables(), classroom.tables("R2")
    second["events"] = [row for row in second["events"] if row["time"] < str(day(19))]
    second["enrolments"].append({"run": "R2", "person": "teacher", "role": "staff"})
    second["events"].append({"run": "R2", "person": "teacher", "time": day(40)})
    kb = classroom.build(tmp_path, {name: rows + second[name] for name, rows in first.items()})
    assert days_of(kb) == {"R1": str(day(40)), "R2": str(day(18))}


def test_marks_that_stop_before_a_past_deadline_are_pointed_out(tmp_path, cli):
    content = classroom.tables()
    content["assessments"] = [
        {"run": "R1", "assessment": name, "due": day(due)} for name, due in (("A", 9), ("B", 20))
    ]
    content["submissions"] = [
        {"run": "R1", "person": who, "assessment": "A", "submitted": day(8)} for who in STEADY
    ]
    assert (
        f"No work has been recorded since {day(8)}"
        in cli("profile", QUIET, kb=classroom.build(tmp_path, content)).stdout
    )


def test_a_build_of_one_run_is_recalled_and_the_others_students_have_not_left(kb, cli):
    rebuild(kb.folder.path, runs=["R1"])
    assert {row["change"] for row in kb.diff() if row["run"] == "R2"} == {"not assessed"}
    assert "`--run all` builds every run" in cli("build", kb=kb).stderr
    assert cli("build", "--run", "all", kb=kb).exit_code == 0
    assert list(kb.now().runs) == ["R1", "R2"]


def test_an_empty_manifest_or_a_cut_file_is_named_and_a_build_mends_it(kb, cli):
    entry = lakb.record(QUIET, kb=kb.folder.path, run="R1")
    facts = kb.folder.build(1) / "facts.parquet"
    facts.write_bytes(facts.read_bytes()[:500])
    for command in (["export"], ["validate"], ["build", "--dry-run"]):
        assert "lakb build --force" in cli(*command, kb=kb).stderr
    (kb.folder.path / "manifest.json").write_bytes(b"")
    assert "manifest.json is damaged" in cli("query", "runs", kb=kb).stderr
    assert cli("build", "--force", kb=kb).exit_code == 0
    assert [row["id"] for row in kb.rows("log")] == [entry.id]


def test_no_other_build_or_erasure_lets_a_loss_through(kb, tmp_path):
    DAMAGE["an early end"](tmp_path)
    lakb.forget(STEADY[0], kb.folder.path)
    rebuild(kb.folder.path, runs=["R1"])
    rebuild(kb.folder.path, runs=["all"], as_of=day(20))
    (kb.folder.path / "manifest.json").write_bytes(b"")
    with pytest.raises(lakb.RunsHeldError, match="R2 was left out"):
        rebuild(kb.folder.path, as_of=day(41), timezone="Europe/Oslo")


def test_a_mistyped_end_costs_no_notes_to_retention(kb, tmp_path):
    lakb.record(QUIET, kb=kb.folder.path, run="R2")
    DAMAGE["a mistyped end"](tmp_path)
    rebuild(kb.folder.path, retention_days=5, accept_changes=True)
    write_run(tmp_path, "R2")
    assert [row["run"] for row in rebuild(kb.folder.path, accept_changes=True).rows("log")] == ["R2"]


def test_marks_taken_back_are_no_loss_and_a_contact_with_a_changed_id_is_pointed_out(tmp_path, cli):
    content = classroom.tables()
    content["submissions"] = [
        {"run": "R1", "person": who, "assessment": "A", "marked": day(8), "score": 60} for who in STEADY
    ]
    kb = classroom.build(tmp_path, content)
    lakb.record(classroom.ABSENT, kb=kb.folder.path)
    del content["submissions"][:3]
    next(row for row in content["enrolments"] if row["person"] == classroom.ABSENT)["person"] = "46"
    classroom.write(tmp_path / "data", content)
    result = cli("build", kb=kb)
    assert result.exit_code == 0
    assert "contacts with 1 student whom R1 no longer has" in result.stderr
