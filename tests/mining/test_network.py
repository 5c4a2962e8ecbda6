import networkx as nx
import numpy as np
import polars as pl
import pytest
from factories import context, make_run, table
from forums import PAPER_TIES, dlt_posts, posts_of, reference_graph, reference_measures
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from lakb.mining.miner import UnsupportedError
from lakb.mining.network import MINER


def mine(posts, enrolments=None, **options):
    tables = {"enrolments": enrolments} if enrolments else {}
    return MINER.mine(make_run(posts=posts, **tables), context(MINER, **options))


def measure(findings, name):
    return dict(findings.handover["people"].select("person", name).rows())


def whole(findings):
    return table(findings, "ForumNetwork").row(0, named=True)


def assert_equals_networkx(findings, graph):
    for name, expected in reference_measures(graph).items():
        found = measure(findings, name)
        assert found == pytest.approx({person: expected.get(person, 0) for person in found}, abs=1e-6), name
    lengths = [far for _, row in nx.shortest_path_length(graph) for far in row.values() if far]
    members = table(findings, "Enrolment").drop_nulls("community").group_by("community").agg("person")
    expected = {
        "nodeCount": len(graph),
        "edgeCount": graph.number_of_edges(),
        "density": nx.density(graph),
        "diameter": max(lengths),
        "meanPathLength": np.mean(lengths),
        "clusteringCoefficient": nx.average_clustering(graph),
        "connectedParts": nx.number_connected_components(graph),
        "communityCount": len(members),
        "modularity": nx.community.modularity(graph, members["person"].to_list(), weight=None),
    }
    assert {name: whole(findings)[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_papers_example():
    findings = mine(posts_of(PAPER_TIES))
    assert measure(findings, "degree")["A"] == 3
    assert measure(findings, "weightedDegree")["A"] == 5
    assert measure(findings, "betweenness") == {"A": 0, "B": 0, "C": 0, "D": 3, "E": 0}
    assert measure(findings, "eccentricity") == {"A": 2, "B": 2, "C": 2, "D": 1, "E": 2}
    authority = measure(findings, "authority")
    assert authority["D"] > authority["A"] == authority["B"] == authority["E"] > authority["C"]


def test_a_real_forum_equals_networkx(data):
    posts = dlt_posts(data)
    findings, graph = mine(posts), reference_graph(posts)
    assert (whole(findings)["nodeCount"], whole(findings)["edgeCount"]) == (426, 11_705)
    facilitator = [measure(findings, name)["444"] for name in ("degree", "weightedDegree", "betweenness")]
    assert facilitator == pytest.approx([331, 1198, 14251.91], abs=0.005)
    assert_equals_networkx(findings, graph)
    for name, expected in zip(("hub", "authority"), nx.hits(nx.Graph(graph.edges)), strict=True):
        found = measure(findings, name)
        assert {person: found[person] for person in graph} == pytest.approx(expected, abs=1e-9)
    theirs = nx.community.louvain_communities(graph, weight=None, seed=0)
    assert whole(findings)["modularity"] > nx.community.modularity(graph, theirs, weight=None) - 0.01


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.lists(st.integers(0, 24), min_size=1, max_size=5), min_size=1, max_size=14))
def test_any_forum_equals_networkx(threads):
    posts = posts_of(threads)
    graph = reference_graph(posts)
    assume(graph)
    findings = mine(posts, [{"person": "silent"}])
    assert set(measure(findings, "degree")) == {"silent", *posts["person"]}
    assert_equals_networkx(findings, graph)


def test_a_long_chain_beside_islands_equals_networkx():
    threads = [[n, n + 1] for n in range(150)] + [["a", "b", "c", "d"], ["x", "y"], ["alone", "alone"]]
    assert_equals_networkx(mine(posts_of(threads)), reference_graph(posts_of(threads)))


def test_row_order_does_not_matter(data):
    posts = dlt_posts(data)
    first, second = (mine(rows, exact_up_to=100, samples=50) for rows in (posts, posts.reverse()))
    for ours, theirs in zip(first.tables, second.tables, strict=True):
        assert_frame_equal(ours.rows, theirs.rows, check_exact=True)


def test_estimates_are_marked_and_close_and_leave_small_parts_exact():
    random = np.random.default_rng(1)
    popularity = random.dirichlet(np.full(1500, 0.7))
    threads = [random.choice(1500, 4, p=popularity) for _ in range(1200)] + PAPER_TIES
    exact, sampled = mine(posts_of(threads)), mine(posts_of(threads), exact_up_to=500, samples=400)
    assert (whole(exact)["pathsEstimated"], whole(sampled)["pathsEstimated"]) == (False, True)
    assert "estimates" in sampled.notes[0]
    assert measure(sampled, "betweenness")["D"] == 3
    for name in ("closeness", "harmonicCloseness", "eccentricity", "betweenness"):
        truth, estimate = (findings.handover["people"][name].to_numpy() for findings in (exact, sampled))
        assert np.corrcoef(truth, estimate)[0, 1] > 0.97, name
        assert estimate.mean() == pytest.approx(truth.mean(), rel=0.03), name
    for name in ("diameter", "meanPathLength", "clusteringCoefficient"):
        assert whole(sampled)[name] == pytest.approx(whole(exact)[name], rel=0.08), name


@pytest.mark.parametrize(
    ("threads", "style"),
    [
        ([["tutor", student] for student in "ABCD"], "TutorCentred"),
        (["AB", "BC", "CD", ["D", "tutor"]], "Collaborative"),
        ([["tutor", "A", "B", "C"]], "Collaborative"),
    ],
)
def test_a_community_is_tutor_centred_when_paths_run_through_staff(threads, style):
    findings = mine(posts_of(threads), [{"person": "tutor", "role": "staff"}])
    assert whole(findings)["communityStyle"] == style


def test_no_style_is_claimed_without_staff():
    assert "communityStyle" not in whole(mine(posts_of(PAPER_TIES)))


def test_a_large_thread_is_stored_as_one_node_with_no_source_text():
    posts = pl.DataFrame({"thread": "Introduce yourself", "person": [f"s{n}" for n in range(300)]})
    assert table(mine(posts), "ThreadPosters").select("id", "groupSize").rows() == [("1-1", 300)]


def test_one_person_threads_make_no_network():
    with pytest.raises(UnsupportedError, match="same thread"):
        mine(posts_of(["AA", "B"]))


def test_too_many_ties_are_refused_but_repeated_ones_count_once():
    assert whole(mine(posts_of([range(20)] * 5), most_ties=190))["edgeCount"] == 190
    with pytest.raises(UnsupportedError, match="most_ties"):
        mine(posts_of([range(20)]), most_ties=189)
