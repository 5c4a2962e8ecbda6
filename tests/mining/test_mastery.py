from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from cohorts import ODD, are_probabilities, institution, mined, rows, scrambled_future, shuffled_rows
from factories import at, make_run, on, table
from sklearn.metrics import roc_auc_score

from lakb.evaluation.mastery import without
from lakb.mining.learning_graph.pages import page_results
from lakb.mining.mastery import MINER, model
from lakb.mining.mastery.links import Links, tally, with_ease
from lakb.records import cut
from lakb.records.findings import Findings, Skipped


@pytest.fixture(scope="module")
def results():
    return mined(MINER, institution(), network_from=0)


def quality(results, demo):
    ends = demo.records.runs.select("run", "end").iter_rows()
    eventual = pl.concat(
        page_results(cut(demo.records.only(run), end, demo.settings)).with_columns(run=pl.lit(run))
        for run, end in ends
    )
    found = rows(results, "MasteryForecast").join(eventual.drop_nulls("score"), on=["run", "person", "id"])
    return roc_auc_score(found["score"] > 70, found["mastery"])


@pytest.fixture(scope="module")
def small():
    return make_run(
        day=20,
        assessments=[
            {"assessment": "a", "page": "one", "due": on(10), "kind": "computer"},
            {"assessment": "b", "page": "one", "due": on(12), "kind": "computer"},
            {"assessment": "c", "due": on(30), "kind": "computer"},
            {"assessment": "d", "due": on(40), "kind": "computer"},
        ],
        resources=[
            {"resource": name, "page": page} for name, page in [("u", "one"), ("v", "two"), ("w", "two")]
        ],
        submissions=[
            {"person": person, "assessment": work, "submitted": at(9), "score": score}
            for person, work, score in [("x", "a", 60), ("x", "b", 90), ("x", "c", 40), ("y", "a", 70)]
        ],
        events=[
            {"person": person, "resource": video, "time": at(20), "progress": progress}
            for person, video, progress in [
                ("x", "u", 1),
                ("x", "v", 0.4),
                ("x", "v", 1),
                ("x", "w", 0.5),
                ("z", "u", 0.2),
            ]
        ],
    )


def test_a_page_scores_the_mean_of_its_work_or_with_videos_alone_the_share_watched(small):
    assert page_results(small).select("person", "id", "score").rows() == [
        ("x", "assessment-c", 40),
        ("x", "page-one", 75),
        ("x", "page-two", 75),
        ("y", "page-one", 70),
    ]
    assert list(Links.of(small, small.students).mastered(70)) == [0, 1, 1, 0]


def test_coming_pages_are_those_not_attempted_and_not_past_due_nearest_first(small):
    def coming(ahead):
        links = Links.of(small, small.students).coming(ahead)
        return [
            f"{person} {links.pages['title'][page]}"
            for person, page in zip(links.people, links.pairs["page"], strict=True)
        ]

    assert coming(9) == ["x d", "y c", "y d", "y two", "z c", "z d", "z two"]
    assert coming(1) == ["x d", "y c", "z c"]


def test_a_hidden_link_leaves_no_trace_in_the_graph(small):
    hidden = pl.DataFrame({"person": "x", "id": ["page-one", "page-two"]})
    other = replace(
        small,
        submissions=small.submissions.with_columns(
            score=pl.when(pl.col("assessment") != "c", person="x").then(5.0).otherwise("score")
        ),
        events=small.events.with_columns(
            progress=pl.when(pl.col("resource") != "u").then(0.1).otherwise("progress")
        ),
    )

    def arrays(run):
        graph = Links.of(run, run.students).graph
        return [graph.students, *((r.nodes, r.student, r.node, r.edges) for r in graph.relations.values())]

    np.testing.assert_equal(arrays(without(small, hidden)), arrays(without(other, hidden)))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(arrays(small), arrays(other))


@pytest.mark.parametrize("name", ["logistic", "network"])
def test_a_training_link_hears_other_edges_and_never_its_own(name):
    run = next(run for run in institution().runs() if not run.live)
    links = Links.of(run, run.students)
    links = with_ease(links.scored(page_results(run)), tally([links], 70))
    predict = model.Blend.fit([links], 70, seed=0, network=name == "network").members[name]
    pages = links.graph.relations["page"]
    edges = pages.edges.copy()
    edges[0, 1:] += 2
    moved = replace(
        links,
        graph=replace(links.graph, relations=links.graph.relations | {"page": replace(pages, edges=edges)}),
    )
    before, after = predict(links), predict(moved)
    assert after[0] == pytest.approx(before[0], abs=1e-5)
    assert abs(after[1] - before[1]) > 1e-3


def test_forecasts_foretell_scores(results):
    assert quality(results, institution()) > 0.8
    assert "graph network" in table(results[None], "ModelCard")["modelKind"].item()


def test_nothing_after_the_date_and_no_order_of_rows_reaches_a_forecast(results):
    again = mined(MINER, shuffled_rows(scrambled_future(institution())), network_from=0)
    assert rows(again, "MasteryForecast").equals(rows(results, "MasteryForecast"))


def test_with_no_finished_run_it_learns_from_the_live_runs_earlier_days():
    found = mined(MINER, institution(terms=1))
    assert table(found[None], "ModelCard")["trainedOn"].to_list() == [sorted(filter(None, found))]
    assert quality(found, institution(terms=1)) > 0.75


def test_a_lower_bar_is_easier_to_clear(results):
    lower = mined(MINER, institution(), above=50, network_from=10_000)
    assert (
        rows(lower, "MasteryForecast")["mastery"].mean()
        > rows(results, "MasteryForecast")["mastery"].mean() + 0.1
    )


def test_without_the_extra_logistic_regression_runs_and_says_so(monkeypatch):
    monkeypatch.setattr(model, "has_torch", lambda: False)
    found = mined(MINER, institution(), network_from=0)
    assert "gcn extra is missing" in found[None].notes[0]
    assert quality(found, institution()) > 0.8


def test_too_few_scores_give_a_reason(small):
    assert "too few scores" in mined(MINER, [small])["R"].reason


@pytest.mark.parametrize("case", ODD)
def test_odd_data_gives_probabilities_or_a_reason(case):
    found = mined(
        MINER,
        ODD[case](institution()),
        network_from=0 if case in ("no events", "one live student") else 10_000,
    )
    for run, result in found.items():
        if isinstance(result, Skipped):
            assert "Add " in result.reason or "finished" in result.reason
        elif run:
            assert are_probabilities(table(result, "MasteryForecast")["mastery"])
    assert any(isinstance(result, Findings) for result in found.values()) == (not case.startswith("only"))


def test_the_built_demo_forecasts_pages_that_are_still_open(demo_kb):
    forecasts, pages = demo_kb.query("mastery"), demo_kb.query("coming-pages")
    assert set(forecasts["student"]) == set(demo_kb.query("risk")["student"])
    assert (forecasts["due"].dropna().astype(str) > str(institution().as_of)).all()
    means = forecasts.groupby(["run", "page"])["mastery"].mean()
    assert np.allclose(pages.set_index(["run", "page"])["expected_mastery"].sort_index(), means, atol=1e-4)
    assert "unlikely to master" in set(demo_kb.query("actions")["rule"])
