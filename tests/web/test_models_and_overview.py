"""The Models page's figures against the planted truth, and the overview's search and pages."""

from page_text import text_of

from lakb.demo import generate
from lakb.web.pages import html
from lakb.web.views import View, overview, run_view
from lakb.web.views.models import _beside_clicks, _is_off

LIVE = "HIST101-2025-09"


def test_the_overview_is_searched_and_paged_with_live_runs_first(demo_kb, monkeypatch):
    snapshot = demo_kb.now()
    monkeypatch.setattr(overview, "RUNS_A_PAGE", 4)
    first, second = (overview.overview(snapshot, "", page) for page in (1, 2))
    assert (len(first["live"]), len(first["finished"]), len(second["finished"])) == (3, 1, 2)
    assert sorted([*first["page"].rows, *second["page"].rows]) == list(snapshot.runs)
    found = overview.overview(snapshot, "09 hist", 1)
    assert found["page"].rows == [LIVE]
    assert found["live"][0]["high"] == len(demo_kb.query("risk", run=LIVE).query("level == 'high'"))
    assert "Page 1 of 2" in text_of(html(snapshot, View("overview", first)).body.decode())


def test_the_models_page_says_in_words_how_the_risk_model_did_on_the_run_held_out(demo_kb):
    snapshot = demo_kb.now()
    view = run_view(snapshot, "models", LIVE, 1)
    test = view.data["cards"][0]["overall"]
    finished = [run for run in generate().runs() if not run.live]
    students = max(finished, key=lambda run: run.start).students
    assert 0.9 * len(students) < test["students"] <= len(students)
    lost = students["outcome"].is_in(["fail", "withdrawn"]).mean()
    assert lost - 0.1 < test["observed"] <= lost
    text = text_of(html(snapshot, view).body.decode())
    assert f"after training on earlier ones: {test['students']} students in all" in text
    assert "a plain sort by clicks" in text and "Kaiser-Meyer-Olkin" in text
    assert "kmo" not in text and "calibration_error" not in text


def test_a_model_errs_for_a_group_only_beyond_chance_and_beyond_its_error_for_everyone():
    def off(students, observed, overall=0.4):
        group = {"students": students, "predicted": 0.4, "observed": observed}
        return _is_off(group, {"predicted": 0.4, "observed": overall})

    assert off(850, 0.47) and off(850, 0.33)
    assert not (off(30, 0.55) or off(850, 0.47, overall=0.46) or off(100_000, 0.41))


def test_a_lead_over_a_sort_by_clicks_is_sure_only_in_a_large_test():
    def verdict(students, model, clicks):
        test = {"students": students, "observed": 0.3, "class_auc": model, "clicks_auc": clicks}
        return tuple(_beside_clicks(test).values())

    assert verdict(38, 0.93, 0.98) == ("sort by clicks", False)
    assert verdict(600, 0.85, 0.76) == ("model", True)
    assert verdict(600, 0.85, 0.84) == (None, False)


def test_tests_by_attribute_stay_out_of_default_exports(demo_kb, cli):
    assert "part-time" in set(demo_kb.query("model-tests")["group"])
    exported = cli("export", kb=demo_kb).stdout
    assert "lakb:clicksAuc" in exported and "part-time" not in exported
