"""The network, traits and pathways miners, from files to queries, actions, profiles and exports."""

import io
import warnings
from collections import Counter

import networkx as nx
import polars as pl
import pytest
from factories import at, on
from forums import PAPER_TIES, posts_of, reference_graph

import lakb
from lakb.demo import generate

TUTOR_CENTRED, COLLABORATIVE = "HIST101-2025-09", "STAT101-2025-09"
SECRET = {name: f"secret-{name}" for name in "ABCDEF"}
PARTICIPATION = {
    "full participant": "full participation",
    "peripheral but passing": "legitimate peripherality",
    "marginal": "marginality",
    "socially active but failing": "socially active but failing",
    "non-participant": "non-participation",
}


@pytest.fixture(scope="module")
def demo():
    return generate()


@pytest.fixture(scope="module")
def paper_kb(tmp_path_factory):
    """The paper's five people and a silent sixth, beside a run that has only days of clicks."""
    home = tmp_path_factory.mktemp("paper")
    (home / "data").mkdir()
    posts = posts_of([[SECRET[name] for name in tie] for tie in PAPER_TIES])
    tables = {
        "runs": pl.DataFrame({"run": ["forum", "days"], "start": on(0), "end": on(100)}),
        "posts": posts.with_columns(run=pl.lit("forum"), time=at(3, 9)),
        "enrolments": pl.DataFrame(
            {"run": "forum", "person": list(SECRET.values()), "name": [f"Secret <{n}>" for n in SECRET]}
        ),
        "events": pl.DataFrame({"run": "days", "person": ["x", "y"], "time": on(3)}),
    }
    for name, table in tables.items():
        table.write_csv(home / "data" / f"{name}.csv")
    with warnings.catch_warnings(action="ignore"):
        return lakb.build(home / "data", home / "kb", as_of=on(5), only=["traits", "pathways"], workers=1)


def planted(rows, demo):
    return pl.DataFrame(rows, infer_schema_length=None).join(
        demo.truth, left_on=["run", "student"], right_on=["run", "person"]
    )


def flagged(kb, demo, rule):
    return planted([row for row in kb.rows("actions") if row["rule"] == rule], demo)


def gexf(kb, **options):
    stream = io.BytesIO()
    kb.export(stream, "gexf", **options)
    return stream.getvalue()


def test_the_network_query_gives_the_papers_values_and_zeros_for_no_tie(paper_kb):
    rows = {row["person"]: row for row in paper_kb.rows("network", run="forum")}
    assert (rows["secret-A"]["degree"], rows["secret-A"]["weighted_degree"]) == (3, 5)
    assert (rows["secret-D"]["betweenness"], rows["secret-D"]["eccentricity"]) == (3, 1)
    silent = rows["secret-F"]
    assert (silent["role"], silent["community"]) == ("student", None)
    assert {silent[name] for name in list(silent)[3:13]} == {0}
    assert paper_kb.rows("network", student="secret-F") == [silent]


def test_the_silent_student_is_invited_in(paper_kb):
    invited = [row for row in paper_kb.rows("actions") if row["action"] == "invite to the forum"]
    assert [(row["student"], row["reason"]) for row in invited] == [
        ("secret-F", "Has not posted, while 83% of the class have talked with someone.")
    ]


def test_days_of_clicks_give_no_network_and_no_sessions(paper_kb):
    said = {row["miner"]: str(row) for row in paper_kb.rows("miners", run="days")}
    assert "no forum posts" in said["network"]
    assert "no time of day" in said["pathways"]
    assert {row["sessions"] for row in paper_kb.rows("activity", run="days")} == {None}
    with pytest.raises(lakb.LakbError, match="no forum network in days"):
        paper_kb.to_networkx("days")


def test_gexf_holds_ids_and_names_only_when_asked(paper_kb):
    private, identified = gexf(paper_kb), gexf(paper_kb, identified=True)
    assert b"secret" not in private.lower()
    ours, named = (nx.read_gexf(io.BytesIO(text)) for text in (private, identified))
    assert list(ours) == sorted(ours)
    assert named.nodes["secret-D"]["label"] == "Secret <D>"
    assert named.edges["secret-A", "secret-D"]["weight"] == 2
    assert nx.is_isomorphic(ours, named, edge_match=lambda a, b: a["weight"] == b["weight"])
    assert paper_kb.profile("secret-D")["iri"].endswith(max(ours, key=ours.degree))


def test_to_networkx_has_the_ties_of_the_posts(demo_kb, demo):
    graph = demo_kb.to_networkx(COLLABORATIVE)
    expected = reference_graph(demo.records.only(COLLABORATIVE).posts)
    assert nx.utils.edges_equal(graph.edges(data=True), expected.edges(data=True))
    assert dict(graph.nodes(data="weighted_degree")) == dict(graph.degree(weight="weight"))


def test_several_runs_are_separate_parts_of_one_graph(demo_kb):
    graph = demo_kb.to_networkx()
    ties = Counter((a[0], b[0]) for a, b in graph.edges)
    assert ties == {(row["run"], row["run"]): row["ties"] for row in demo_kb.rows("forums")}


def test_two_communities_are_compared(demo_kb):
    rows = demo_kb.rows("compare-communities", run=TUTOR_CENTRED, other=COLLABORATIVE)
    compared = {row["measure"]: (row["value"], row["other_value"]) for row in rows}
    assert compared["style of community"] == ("tutor-centred", "collaborative")
    assert compared["density"][0] < compared["density"][1]
    advised = [row["run"] for row in demo_kb.rows("recommendations") if row["rule"] == "tutor-centred forum"]
    assert advised == [TUTOR_CENTRED]
    [whole] = demo_kb.rows("forums", run=COLLABORATIVE)
    parts = demo_kb.rows("forum-communities", run=COLLABORATIVE)
    assert (len(parts), sum(part["people"] for part in parts)) == (whole["communities"], whole["people"])


def test_the_ontology_infers_the_planted_kinds_of_participation(demo_kb, demo):
    rows = planted(demo_kb.rows("traits"), demo)
    assert not rows.select("run", "student").is_duplicated().any()
    for kind, participation in PARTICIPATION.items():
        stated = rows.filter(kind=kind)["participation"]
        assert (stated == participation).mean() > 0.85, kind
        assert stated.is_not_null().mean() > 0.7, kind
    assert sum(group["students"] for group in demo_kb.rows("learner-groups")) == rows["group"].count()
    loadings = demo_kb.rows("trait-loadings", run=COLLABORATIVE)
    assert next(row["trait"] for row in loadings if row["variable"] == "degree") == "network position"


def test_actions_find_the_planted_students(demo_kb, demo):
    current = planted(demo_kb.rows("activity"), demo).filter(
        pl.col("run").is_in([run.id for run in demo.runs() if run.live])
    )
    failing = pl.col("kind") == "socially active but failing"
    for rule, truth, least in (
        ("active in the forum but failing", failing, 0.8),
        ("isolated in the forum", pl.col("isolated") & ~pl.col("never_starts"), 0.8),
        ("sessions have shrunk", pl.col("shrinks"), 0.9),
    ):
        found = flagged(demo_kb, demo, rule)
        assert len(found.filter(truth)) >= least * max(len(found), len(current.filter(truth))), rule
    assert set(flagged(demo_kb, demo, "possible peer mentor")["kind"]) == {"full participant"}


def test_the_session_queries_agree_with_each_other(demo_kb):
    def rows(query):
        return pl.DataFrame(demo_kb.rows(query, run=COLLABORATIVE), infer_schema_length=None)

    clusters = rows("session-clusters")
    total = clusters.filter(pl.col("cluster").is_null())["sessions"].item()
    clusters = clusters.drop_nulls("cluster")
    for counted in (clusters["sessions"], rows("session-mix")["sessions"], rows("activity")["sessions"]):
        assert counted.sum() == total
    assert 0.95 * total < rows("session-endings")["ended"].sum() <= total
    assert len(rows("session-overlap")) == len(clusters) * (len(clusters) - 1) // 2
    assert rows("site-use")["share"].sum() == pytest.approx(len(clusters), abs=0.01)
    assert set(rows("transitions")["cluster"]) == {None, *clusters["cluster"]}


def test_suggestions_are_unopened_and_reach_the_profile(demo_kb, demo):
    records = demo.records.only(COLLABORATIVE)
    opened = set(records.events.join(records.resources, on="resource").select("person", "title").rows())
    rows = demo_kb.rows("next-resources", run=COLLABORATIVE)
    assert not opened & {(row["student"], row["resource"]) for row in rows}

    nudged = {row["student"] for row in demo_kb.rows("actions") if row["rule"] == "something to open next"}
    first = next(row for row in rows if row["student"] not in nudged)
    enrolments = demo_kb.profile(first["student"])["enrolments"]
    sections = next(enrolment for enrolment in enrolments if enrolment["run"] == COLLABORATIVE)["sections"]
    lines = {line["label"]: line["text"] for section in sections for line in section["lines"]}
    assert lines["To open next"] == first["resource"]


def test_no_student_on_a_worklist_is_said_to_be_like_a_group_that_passes(demo_kb):
    said = {(row["run"], row["student"]): row["participation"] for row in demo_kb.rows("traits")}
    listed = {said[row["run"], row["student"]] for row in demo_kb.rows("worklist")}
    assert "non-participation" in listed
    assert not listed & {"full participation", "legitimate peripherality"}
