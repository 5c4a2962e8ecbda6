"""Read a build's suggestions from its graph, in the order that `ontology/ranking.rq` declares."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from pyoxigraph import Store

from lakb.casework.suggestions import NO_TUTOR, Suggestion
from lakb.casework.worklist import NUDGE
from lakb.kb.names import pseudonym_in
from lakb.ontology import HOME
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import PREFIXES

RANKING = (HOME / "ranking.rq").read_text(encoding="utf-8")
_FIGURES = """SELECT ?enrolment ?run ?risk ?events ?tutor { ?enrolment a lakb:CurrentEnrolment LATERAL {
    ?enrolment lakb:inRun ?node . ?node lakb:runId ?run
    OPTIONAL { ?enrolment lakb:risk ?risk } OPTIONAL { ?enrolment lakb:recentEvents ?events }
    OPTIONAL { ?enrolment lakb:tutor ?tutor }
} }"""
_ACTIONS = """SELECT ?enrolment ?kind ?priority (COALESCE(?label, STR(?rule)) AS ?name) {
    ?action a lakb:Action ; lakb:priority ?priority ; lakb:about ?enrolment ; lakb:action ?kind ; lakb:rule ?rule
    FILTER (?priority IN (1, 2, 3, 4)) OPTIONAL { ?rule rdfs:label ?label }
}"""
_MINERS = """SELECT ?run ?miner {
    ?mining lakb:minerStatus "ran" ; lakb:miner ?miner ; lakb:inRun ?node . ?node a lakb:LiveRun ; lakb:runId ?run
}"""


def terms_read() -> set[str]:
    """The IRIs of the classes and properties that a store needs for this module's queries."""
    return set().union(*(Sparql(query).used() for query in (RANKING, _FIGURES, _ACTIONS, _MINERS)))


def suggestions_in(store: Store) -> list[Suggestion]:
    """One for each current student, the most in need first."""
    query: Any = partial(store.query, prefixes=PREFIXES)
    rules: dict[Any, set[str]] = defaultdict(set)
    actions: dict[Any, dict[str, int]] = defaultdict(dict)
    for enrolment, kind, level, rule in query(_ACTIONS):
        priority = int(float(level.value))
        actions[enrolment][kind.value] = min(priority, actions[enrolment].get(kind.value, priority))
        if priority < NUDGE:
            rules[enrolment].add(rule.value)
    figures = {enrolment: rest for enrolment, *rest in query(_FIGURES)}
    suggestions, ranked = [], Counter[str]()
    # A user's rule may give a second value to a property that the order uses, and so a second row.
    for enrolment in dict.fromkeys(row["enrolment"] for row in query(RANKING)):
        run, risk, events, tutor = figures[enrolment]
        ranked[run.value] += 1
        suggestions.append(
            Suggestion(
                run.value,
                pseudonym_in(enrolment.value),
                ranked[run.value],
                risk and float(risk.value),
                events and int(events.value),
                sorted(rules[enrolment]),
                dict(sorted(actions[enrolment].items())),
                tutor.value if tutor else NO_TUTOR,
            )
        )
    return suggestions


def miners_in(store: Store) -> set[tuple[str, str]]:
    """Each live run, with each miner that ran on it."""
    rows: Any = store.query(_MINERS, prefixes=PREFIXES)
    return {(run.value, miner.value) for run, miner in rows}
