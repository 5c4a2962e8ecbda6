import json
from dataclasses import replace
from datetime import date, timedelta

import classroom
import polars as pl
import pytest
from cohorts import institution, mined, rows
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import lakb
from lakb.evaluation import figures, risk
from lakb.evaluation.past import Dated, Past, Trial
from lakb.mining.risk import MINER

LATER = date(2027, 1, 1)


def past_of(demo, **options):
    runs = {run.id: run for run in replace(demo, as_of=LATER).runs()}
    settings = demo.settings.model_copy(update={"miners": {"risk": options}})
    return Past({name: Dated.of(run) for name, run in runs.items()}, runs.__getitem__, settings, None)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    institution().write(folder)
    with (folder / "lakb.toml").open("a", encoding="utf-8") as settings:
        settings.write("[miners.risk]\ntrainings = 1\n")
    return folder


def test_a_run_is_tested_only_on_runs_that_had_ended():
    past = past_of(institution(students=20, courses=1, terms=3))
    first, second, third = past.runs
    assert [(t.trained, t.tested) for t in past.trials(28, None)] == [([first, second], [third])]
    assert [(t.trained, t.tested) for t in past.trials(28, date.min)] == [
        ([first], [second]),
        ([first, second], [third]),
    ]
    assert past.trials(90, None) == []


def test_a_back_test_gives_the_risks_that_a_build_on_that_day_would_have():
    demo = institution(students=220, courses=1)
    past = past_of(demo, trainings=1)
    tested = risk.predictions(past, past.trials(30, None), 30)
    built = rows(
        mined(MINER, replace(demo, as_of=max(demo.records.runs["start"]) + timedelta(30)), trainings=1),
        "Enrolment",
    )
    assert tested["person"].equals(built["person"])
    assert tested["blend"].to_list() == pytest.approx(built["risk"].to_list(), abs=1e-4)


def test_figures_at_capacity_and_by_group():
    students = pl.DataFrame(
        {
            "run": ["a"] * 6 + ["b"] * 4,
            "label": [1, 0, 1, 0, 0, 1, 1, 1, 0, 0],
            "blend": [0.9, 0.8, 0.7, 0.3, 0.2, 0.1, 0.35, 0.25, 0.15, 0.05],
            "attribute:band": list("xxxxyyxxzz"),
        }
    )
    contacted = figures.with_contacts(students, 0.25)
    flags = [1, 1, 0, 0, 0, 0, 1, 0, 0, 0]
    assert contacted["blend contacts"].cast(int).to_list() == flags
    assert figures.with_contacts(students, 3)["blend contacts"].sum() == 6
    [row] = figures.of_models(contacted)
    assert row["auc"] == pytest.approx(roc_auc_score(students["label"], students["blend"]))
    assert row["precision"] == pytest.approx(precision_score(students["label"], flags), abs=1e-4)
    assert row["recall"] == pytest.approx(recall_score(students["label"], flags))

    [group] = figures.by_attributes(contacted, smallest=3)
    assert (group["value"], group["false_positive_rate"], group["false_negative_rate"]) == ("x", 0.5, 0.5)
    # Wilson's interval for 2 of 4.
    assert (group["false_negative_rate_low"], group["false_negative_rate_high"]) == (0.15, 0.85)
    assert figures.by_attributes(contacted, smallest=2)[-1]["auc"] is None


def test_the_command_reports_every_table(cli, exports, tmp_path):
    result = cli(
        "evaluate",
        exports,
        "--day",
        28,
        "--day",
        500,
        "--as-of",
        LATER,
        "--format",
        "json",
        kb=tmp_path / "kb",
    )
    found = json.loads(result.stdout)
    assert [row["model"] for row in found["risk"]] == [
        "standing",
        "logistic",
        "trees",
        "plain",
        "network",
        "blend",
    ]
    assert all(0.75 < row["auc_low"] < row["auc"] < row["auc_high"] for row in found["risk"][1:])
    assert found["risk"][0]["auc"] > 0.75
    assert [(row["order"], row["basis"]) for row in found["lists"]] == [
        ("build", ["risk model"]),
        ("clicks", []),
        ("inactivity", []),
    ]
    assert {row["modality"] for row in found["modalities"]} == {"online", "on campus"}
    assert {"age_band", "region"} < {row["attribute"] for row in found["groups"]}
    assert sum(row["students"] for row in found["calibration"]) == found["risk"][0]["students"]
    assert {row["protocol"] for row in found["mastery"]} == {"forward", "link split"}
    split = {
        name: [row for row in found[name] if row["protocol"] == "link split"]
        for name in found
        if "mastery" in name
    }
    assert {row["modality"] for row in split["mastery_modalities"]} == {"online", "on campus"}
    assert sum(row["links"] for row in split["mastery_runs"]) == split["mastery"][0]["links"]
    assert found["notes"] == ["Day 500: no finished run is that long and has outcomes."]
    assert not (tmp_path / "kb").exists()


def test_with_one_term_it_holds_out_students_and_says_so(cli, exports, tmp_path):
    first = min(institution().records.runs["run"])
    result = cli("evaluate", exports, "--day", 28, "--run", first, kb=tmp_path / "kb")
    assert result.exit_code == 0 and "Calibration of the blend" in result.stdout
    assert "flatters" in result.stderr


def test_the_list_is_that_of_a_build_on_the_day_even_with_no_model(cli, tmp_path):
    tables = classroom.tables()
    for row in tables["enrolments"]:
        row["outcome"] = "pass" if row["person"] in classroom.STEADY else "fail"
    kb = classroom.build(tmp_path, tables, capacity=3)

    def lists():
        arguments = "--day", 40, "--as-of", LATER, "--capacity", 3, "--format", "json"
        found = json.loads(cli("evaluate", tmp_path / "data", *arguments, kb=kb).stdout)
        assert found["risk"] == []
        return [
            [row[key] for key in ("order", "students", "auc", "contacted", "found")] for row in found["lists"]
        ]

    assert len(kb.rows("worklist")) == 2
    assert lists() == [["build", 11, 1, 2, 2], ["clicks", 11, 1, 3, 2], ["inactivity", 11, 1, 3, 2]]
    lakb.forget(classroom.ABSENT, tmp_path / "kb")
    with pytest.warns(UserWarning, match="too few students"):
        tables = lakb.evaluate(kb=tmp_path / "kb", days=[40], as_of=LATER)
    assert tables["lists"][["order", "students", "auc", "found"]].values.tolist()[0] == ["build", 10, 1, 1]
    assert classroom.ABSENT not in set(lakb.read_records(kb=tmp_path / "kb")["enrolments"]["person"])
    with pytest.raises(lakb.LakbError, match="list of course days"):
        lakb.evaluate(kb=tmp_path / "kb", days=28)


def test_the_auc_of_an_order_is_taken_within_runs():
    students = pl.DataFrame(
        {"run": list("aaaabbcc"), "label": [1.0, 0, 1, 0, 1, 0, 0, 0], "clicks": [4, 3, 2, 1, 90, 80, 7, 6]}
    )
    row = figures.of_order(figures.with_contacts(students, 1, ["clicks"]), "clicks")
    assert (row["auc"], row["contacted"], row["found"]) == (round((4 * 0.75 + 2 * 1) / 6, 4), 3, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--as-of", "2025-04-20"], "nothing to evaluate"),
        (["--run", "STAT101"], "no run called"),
        (["--day", "-1"], "not in the range"),
    ],
)
def test_a_wrong_call_ends_with_status_2(cli, exports, tmp_path, arguments, message):
    result = cli("evaluate", exports, *arguments, kb=tmp_path / "kb")
    assert result.exit_code == 2 and message in result.stderr


def test_cross_validation_reports_on_all_of_a_class_or_on_none(monkeypatch):
    past = past_of(institution(courses=1))
    trials, by_folds = [Trial([], past.tested(28, None))], risk.by_folds
    monkeypatch.setattr(risk, "by_folds", lambda examples: by_folds(examples)[:1])
    assert risk.predictions(past, trials, 28).is_empty()
