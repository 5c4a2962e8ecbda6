"""Keep "nobody is listed" from being read as "everyone opened it".

The graph says who has not opened a resource only in the runs where that resource is tracked.
"""

from collections.abc import Mapping

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology.graph import Graph, Term
from lakb.ontology.terms import LAKB, RDF
from lakb.ontology.titles import names_of
from lakb.ontology.tokens import tokens_of
from lakb.queries.library import Query
from lakb.text import xml_safe

MOST_RUNS_NAMED = 3
COVERAGE = (
    "This covers only tracked resources: in a live run with a log, those that most of the class has opened, "
    "and those that a rule or lakb:tracksResource names."
)


def asks_who_has_not_opened(query: Query) -> bool:
    return "hasNotOpened" in query.text


def refuse_untracked(graph: Graph, query: Query, terms: Mapping[str, Term]) -> None:
    """Raise if the query names a resource for which its answer would silently leave out a live run's students.

    Args:
        graph: What is being queried.
        query: One that `asks_who_has_not_opened`.
        terms: The values of its parameters.
    """
    texts = {token.text.strip("\"'") for token in tokens_of(query.text) if token.kind == "string"}
    texts |= {term.value for term in terms.values() if isinstance(term, Literal)}
    asked = {text.lower() for text in texts}
    titles, untracked = set[str](), dict[str, list[str]]()
    for id_, run in _runs_asked_about(graph, texts, terms):
        for node in graph.subjects(LAKB.inRun, run):
            if (title := graph.text(node, LAKB.title)) and LAKB.Resource in graph.objects(node, RDF.type):
                titles.add(title)
                if asked & names_of(title) and graph.one(node, LAKB.tracked) is None:
                    untracked.setdefault(title, []).append(id_)
    for title, where in sorted(untracked.items()):
        named = ", ".join(where[:MOST_RUNS_NAMED]) + " and others" * (len(where) > MOST_RUNS_NAMED)
        raise LakbError(
            f"Who has not opened {title!r} is not known in {named}, where it is not tracked. If the sources have "
            "a log, put this line in a .ttl file, and build with --rules FILE:\n"
            f"[] {LAKB.tracksResource} {Literal(title)} ."
        )
    if query.name == "unopened" and "resource" in terms and (wanted := terms["resource"].value) not in titles:
        alike = sorted(each for each in titles if wanted.lower() in each.lower())
        hint = f" Did you mean {alike[0]!r}?" if alike else nearest(wanted, titles)
        raise LakbError(f"No live run that was asked about has a resource with the title {wanted!r}.{hint}")


def _runs_asked_about(
    graph: Graph, texts: set[str], terms: Mapping[str, Term]
) -> list[tuple[str, NamedNode]]:
    """The live runs with their ids: those that the query names, or those of the student whom it names, or all."""
    runs = {run for text in texts for run in graph.subjects(LAKB.runId, Literal(xml_safe(text)))}
    if not runs and "student" in terms:
        people = graph.subjects(LAKB.personId, terms["student"])
        runs = {graph.one(each, LAKB.inRun) for one in people for each in graph.subjects(LAKB.person, one)}
    elif not runs:
        runs = set(graph.subjects(LAKB.runId))
    live = (run for run in runs if graph.one(run, LAKB.status) == LAKB.Live)
    return sorted((graph.one(run, LAKB.runId).value, run) for run in live)
