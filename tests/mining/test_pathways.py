from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
import polars as pl
import pytest
from exports import catalogue
from factories import at, context, make_run, on, table
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.cluster import KMeans

from lakb.demo import generate
from lakb.mining.communities import communities
from lakb.mining.pathways import MINER
from lakb.mining.pathways.clusters import cluster
from lakb.mining.pathways.sessions import summarise, visits_in_sessions
from lakb.settings import Settings

GAP = timedelta(hours=2)


def mine(run, minimum=10, **options):
    return MINER.mine(run, context(MINER, Settings(minimum_group=minimum), **options))


def column(findings, name):
    rows = next(t.rows for t in findings.tables if t.of == "Enrolment" and name in t.rows.columns)
    return dict(rows.select("person", name).rows())


def walk(person, resources, day=1, hour=9):
    """One session's events, a minute apart."""
    return [
        {"person": str(person), "resource": resource, "time": at(day, hour, minute)}
        for minute, resource in enumerate(resources)
    ]


def reference_sessions(events):
    """(person, distinct resources, transitions, seconds) for each session, from a plain loop."""
    sessions = []
    rows = events.select("person", "time", "resource").rows()
    for person, second, resource in sorted(((p, t.timestamp(), r) for p, t, r in rows), key=lambda r: r[:2]):
        if not sessions or sessions[-1][0] != person or second - sessions[-1][2][-1] >= GAP.total_seconds():
            sessions.append((person, [], []))
        sessions[-1][1].extend([] if resource is None else [resource])
        sessions[-1][2].append(second)
    return [(p, len(set(seen)), max(len(seen) - 1, 0), times[-1] - times[0]) for p, seen, times in sessions]


def our_sessions(events):
    sessions = summarise(visits_in_sessions(events, GAP))
    return sessions.select("person", "resources", "transitions", pl.col("length").dt.total_seconds()).rows()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 16), st.sampled_from(["x", "y", "z", None])),
        min_size=1,
    )
)
def test_sessions_equal_a_plain_loop(rows):
    events = [{"person": p, "time": at(55, -2, 30 * step), "resource": r} for p, step, r in rows]
    run = make_run(settings=Settings(timezone="Europe/London"), events=events)
    assert our_sessions(run.events) == reference_sessions(run.events)


@pytest.fixture(scope="module")
def moodle_runs(data, tmp_path_factory):
    logs = catalogue(tmp_path_factory.mktemp("moodle"), data / "moodle-oman")
    return [logs.load(run, on(0)) for run in logs.runs]


def test_sessions_of_real_logs_equal_a_plain_loop(moodle_runs):
    assert len(moodle_runs) == 9
    for run in moodle_runs:
        assert our_sessions(run.events) == reference_sessions(run.events), run.id


def test_suggestions_beat_most_popular_on_later_sessions_of_real_logs(moodle_runs):
    tested = [measures for run in moodle_runs if (measures := mine(run).measures)]
    assert len(tested) == 9
    assert all(measures["hit_rate"] > measures["hit_rate_most_popular"] for measures in tested)


@pytest.mark.parametrize(
    ("first", "second", "sessions"),
    [
        ("2025-09-02 10:00", "2025-09-02 11:59:59", 1),
        ("2025-09-02 10:00", "2025-09-02 12:00", 2),
        ("2025-09-02 10:00", "2025-09-02 10:00", 1),
        ("2025-10-26 00:45", "2025-10-26 02:15", 2),
        ("2026-03-29 00:30", "2026-03-29 03:00", 1),
    ],
)
def test_the_gap_is_in_absolute_time(first, second, sessions):
    zone = ZoneInfo("Europe/London")
    times = [datetime.fromisoformat(time).replace(tzinfo=zone).astimezone(UTC) for time in (first, second)]
    run = make_run(250, 300, Settings(timezone=zone.key), events={"person": ["a", "a"], "time": times})
    assert column(mine(run), "sessions") == {"a": sessions}


def test_at_one_instant_the_more_visited_resource_comes_first():
    events = [{"person": "a", "resource": name, "time": at(1, 9)} for name in ("file", "home")]
    run = make_run(events=events + walk("b", ["home"]))
    steps = table(mine(run, minimum=1), "Transition").select("fromResource", "toResource")
    assert set(steps.rows()) == {("home", "file")}


def test_row_order_does_not_matter_even_with_equal_times():
    run = generate(students=60, courses=1, terms=1).runs()[0]
    events = run.events.with_columns(pl.col("time").dt.truncate("10m"))
    first, second = (
        mine(replace(run, events=events.sample(fraction=1, shuffle=True, seed=n))) for n in (1, 2)
    )
    assert first.measures == second.measures
    for ours, theirs in zip(first.tables, second.tables, strict=True):
        assert_frame_equal(ours.rows, theirs.rows, check_exact=True)


def test_staff_and_bots_are_left_out():
    crawl = [{"person": "crawler", "resource": f"r{n}", "time": at(1, 9, n // 40)} for n in range(200)]
    poll = [{"person": "poller", "resource": "r1", "time": at(1, hour)} for hour in range(80)]
    run = make_run(
        enrolments=[{"person": "tutor", "role": "staff"}, {"person": "absent"}],
        events=crawl + poll + walk("tutor", "xyz") + walk("a", "abb"),
    )
    findings = mine(run, minimum=1)
    assert column(findings, "looksAutomated") == {"a": None, "absent": None, "crawler": True, "poller": True}
    assert column(findings, "sessions")["absent"] == 0
    whole = table(findings, "RunSessions").select("sessionCount", "nodeCount", "edgeCount", "refreshShare")
    assert whole.row(0) == (1, 2, 1, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_graph_statistics_equal_networkx(seed):
    random = np.random.default_rng(seed)
    paths = [random.integers(60, size=random.integers(1, 5)).astype(str).tolist() for _ in range(90)]
    run = make_run(events=[event for person, path in enumerate(paths) for event in walk(person, path)])
    graph = nx.DiGraph()
    for path in paths:
        nx.add_path(graph, path)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    lengths = [far for _, row in nx.shortest_path_length(graph) for far in row.values() if far]
    expected = {
        "nodeCount": len(graph),
        "edgeCount": graph.number_of_edges(),
        "meanPathLength": np.mean(lengths),
        "clusteringCoefficient": nx.average_clustering(graph.to_undirected()),
    }
    found = table(mine(run), "RunSessions").select(*expected).row(0, named=True)
    assert found == pytest.approx(expected, abs=1e-4)


def test_planted_kinds_of_session_become_clusters_with_their_sites_overlaps_and_endings():
    kinds = {"a": range(30), "abcdef": range(15, 35), "abcdefghijkl": range(30, 42)}
    events = [
        e for day, (path, people) in enumerate(kinds.items()) for p in people for e in walk(p, path, day)
    ]
    sites = [{"resource": name, "site": "one" if name < "d" else "two"} for name in "abcdefghijkl"]
    findings = mine(make_run(events=events, resources=sites))
    clusters = table(findings, "SessionCluster")
    assert clusters.select("groupSize", "meanResources", "singlePageShare", "crossSiteShare").rows() == [
        (30, 1, 1, 0),
        (20, 6, 0, 1),
        (12, 12, 0, 1),
    ]
    overlaps = table(findings, "ClusterOverlap").select("id", "groupSize", "sharedResources")
    assert overlaps.rows() == [("1-2", 15, 1), ("1-3", 0, 1), ("2-3", 5, 6)]
    assert table(findings, "SiteUse").filter(inSessionCluster="3")["visitShare"].to_list() == [0.25, 0.75]
    assert table(findings, "Resource").filter(id="f").select("sessionsEnded", "sessionsVisiting").row(0) == (
        20,
        32,
    )


@pytest.mark.parametrize("seed", range(3))
def test_clusters_explain_as_much_as_scikit_learns_best_of_ten_starts(seed):
    random = np.random.default_rng(seed)
    steps = random.lognormal(1.5, 1, 3000).astype(int)
    points = np.column_stack([1 + random.binomial(steps, 0.5), steps])
    sessions = pl.DataFrame({"person": np.arange(3000), "resources": points[:, 0], "transitions": steps})
    _, explained = cluster(sessions, 5, 0.03, 1)
    for k in (2, 5):
        best = KMeans(k, n_init=10, random_state=0).fit(points).inertia_
        assert explained[k] > 1 - best / points.var(axis=0).sum() / len(points) - 0.002


def test_each_graph_keeps_its_own_communities_when_they_are_found_together():
    graphs = [nx.karate_club_graph(), nx.empty_graph(3), nx.les_miserables_graph(), nx.barbell_graph(4, 0)]
    weights = sparse.block_diag([nx.to_scipy_sparse_array(graph, dtype=float) for graph in graphs], "csr")
    owner = np.repeat(np.arange(len(graphs)), [len(graph) for graph in graphs])
    numbers, modularity = communities(weights, owner)
    assert numbers[owner == 1].tolist() == [1, 2, 3]
    for place in (0, 2, 3):
        graph, labels = graphs[place], numbers[owner == place]
        parts = [{node for node, label in zip(graph, labels, strict=True) if label == n} for n in set(labels)]
        assert modularity[place] == pytest.approx(nx.community.modularity(graph, parts))
        theirs = nx.community.louvain_communities(graph, seed=0)
        assert modularity[place] > nx.community.modularity(graph, theirs) - 0.02


def test_no_cluster_or_transition_describes_too_few_students():
    events = [event for person in range(12) for event in walk(person, "ab")] + walk(0, "cdefghijklmnop", 2)
    findings = mine(make_run(events=events))
    assert table(findings, "SessionCluster")["groupSize"].to_list() == [12]
    assert set(table(findings, "Transition")["toResource"]) == {"b"}


@pytest.mark.parametrize(("options", "kept"), [({}, 20), ({"transitions": 25}, 25), ({"transitions": 3}, 3)])
def test_a_small_run_keeps_few_transitions_unless_a_number_is_set(options, kept):
    events = [event for person in range(10) for event in walk(person, map(str, range(30)))]
    assert (
        table(mine(make_run(events=events), **options), "Transition")["inSessionCluster"].null_count() == kept
    )


def test_suggestions_follow_students_who_did_well():
    paths = {f"good{n}": ["start", "notes"] for n in range(10)} | {
        f"poor{n}": ["start", "chat"] for n in range(15)
    }
    scores = [{"person": p, "assessment": "essay", "score": 80 if "good" in p else 30} for p in paths]
    paths |= {"new": ["start"], "good0": ["start", "own profile", "notes"]}
    events = [event for person, path in paths.items() for event in walk(person, path)]
    findings = mine(make_run(events=events, submissions=scores))
    assert column(findings, "nextResource") == dict.fromkeys(
        [*(f"poor{n}" for n in range(15)), "new"], "notes"
    )
    assert column(findings, "furtherResource")["new"] == []


def test_the_back_test_cannot_see_what_is_opened_later():
    """Each day everyone opens a resource that is new that day, so nothing before the day foretells it."""
    events = [event for day in range(40) for person in range(12) for event in walk(person, [f"r{day}"], day)]
    rates = mine(make_run(events=events)).measures
    assert (rates["hit_rate"], rates["hit_rate_most_popular"], rates["tested_sessions"]) == (0, 0, 120)


def test_day_resolution_is_skipped_with_the_reason():
    assert "time of day" in MINER.unmet(make_run(events=[{"person": "a", "time": at(1)}]))


def daily(person):
    return [{"person": person, "resource": page, "time": at(day)} for day in range(3) for page in "ab"]


def test_one_timestamp_among_days_gives_no_sessions():
    run = make_run(events=daily("a") + daily("b") + walk("b", "a"))
    assert "no time of day" in MINER.unmet(run)


def test_days_among_timestamps_are_not_counted_as_sessions():
    findings = mine(make_run(events=walk("timed", "ab" * 10) + daily("both") + walk("both", "a")))
    assert column(findings, "sessions") == {"timed": 1}
    assert "Events left out of sessions because they have no time of day: 6." in findings.notes


def test_a_real_event_at_midnight_is_part_of_its_session():
    assert column(mine(make_run(events=walk("a", "abc", hour=0))), "sessions") == {"a": 1}
