import json

import pytest
from exports import write
from moodle_downloads import log, visit

FILES = {
    "log.csv": log(*[visit(11), visit(12)] * 60, visit(2, origin="cli"), visit(12, time="soon")),
    "grades.csv": "First name,Last name,Email address,Quiz: One (Percentage)\n"
    "Learner,11,a@x.example,80 %\nLearner,13,c@x.example,-\n",
    "notes.txt": "Remember the resits.\n",
}


@pytest.fixture
def inspect(tmp_path, cli):
    def run(*options, **more):
        return cli("inspect", write(tmp_path / "R", FILES | more), *options, kb=tmp_path / "kb")

    return run


def test_json_accounts_for_files_runs_people_and_miners(inspect, tmp_path):
    result = inspect("--format", "json", "--as-of", "2025-09-20")
    found = json.loads(result.stdout)
    (run,), (match,) = found["runs"], found["matches"]
    assert found["files"][1] == {
        "file": "R/log.csv",
        "format": "Moodle log",
        "rows": 122,
        "read": 120,
        "left_out": {"system": 1},
        "rejected": 1,
        "first_rejected": [{"line": 123, "reason": "column 'Time': 'soon' is not a date."}],
    }
    assert list(found["unrecognised"]) == ["R/notes.txt"]
    assert [run[key] for key in ("status", "first_record", "students", "events")] == [
        "live",
        "2025-09-13",
        3,
        120,
    ]
    assert (match["people"], match["by_name"], match["unmatched"]) == (2, 1, 1)
    assert run["miners"]["standing"] is None
    assert "add its export" in run["miners"]["network"]
    assert (result.exit_code, found["error"]) == (0, None)
    assert not (tmp_path / "kb").exists()


def test_text_says_the_same_and_rejected_rows_can_be_listed(inspect, tmp_path):
    lines = [
        " ".join(line.split()) for line in inspect("--rejected", tmp_path / "out.csv").stdout.splitlines()
    ]
    assert {"R/log.csv Moodle log 122 120 1 1 system", "R R/grades.csv 2 0 1 1 0"} < set(lines)
    assert {"R/notes.txt not recognised", "engagement all present"} < set(lines)
    assert "R/log.csv,123," in (tmp_path / "out.csv").read_text(encoding="utf-8")


def test_what_would_stop_a_build_is_still_described(inspect):
    result = inspect(**{"log.csv": log(visit(11), visit(12, time="soon"), visit(12, time="later"))})
    assert result.exit_code == 2
    assert "Moodle gradebook" in result.stdout
    assert "R/log.csv, line 3" in result.stderr


def test_a_run_that_had_not_begun(inspect):
    (run,) = json.loads(inspect("--format", "json", "--as-of", "2025-01-01").stdout)["runs"]
    assert (run["status"], run["students"], run["miners"]) == ("not begun", None, {})


def test_a_forgotten_student_stays_out_of_builds_and_inspections(inspect, cli, tmp_path):
    kb = tmp_path / "kb"
    cli("build", write(tmp_path / "R", FILES), "--only", "standing", "--workers", 1, kb=kb)
    assert cli("forget", "11", kb=kb).exit_code == 0
    assert cli("build", kb=kb).exit_code == 0
    assert cli(
        "query", "SELECT ?id { ?p lakb:personId ?id } ORDER BY ?id", "--format", "csv", kb=kb
    ).stdout.split() == ["id", "12", "c@x.example"]
    assert json.loads(inspect("--format", "json").stdout)["runs"][0]["students"] == 2


def test_a_bare_list_of_people_supports_neither_traits_nor_associations(cli, tmp_path):
    def miners(folder, header, row):
        rows = "".join(f"R,s{n},2025-01-06{row(n)}\n" for n in range(20))
        source = write(tmp_path / folder, {"enrolments.csv": f"run,person,enrolled{header}\n{rows}"})
        (source / "runs.csv").write_text("run,start,end\nR,2025-01-06,2025-04-01\n", encoding="utf-8")
        result = cli("inspect", source, "--format", "json", kb=tmp_path / "kb")
        return json.loads(result.stdout)["runs"][0]["miners"]

    bare = miners("bare", ",email", lambda n: f",s{n}@x.example")
    assert "nothing to analyse" in bare["traits"]
    assert "no source has one in which they differ" in bare["associations"]
    full = miners("full", ",mode,grade,outcome", lambda n: f",m{n % 2},{5 * n},{'pass' if n > 7 else 'fail'}")
    assert full["traits"] is full["associations"] is None
