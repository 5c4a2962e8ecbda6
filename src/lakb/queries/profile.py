"""A student's profile: for each enrolment their standing, findings and actions, with the evidence."""

import json
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary, proxy

from pyoxigraph import NamedNode

from lakb.casework.contacts import NO_ACTION
from lakb.casework.suggestions import trend
from lakb.kb.names import pseudonym_in
from lakb.ontology.graph import Graph
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import ATTR, LAKB, OWL, PREFIXES, RDF
from lakb.queries.casework import casework_graph
from lakb.queries.evidence import Explainer
from lakb.queries.library import shipped_queries
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_warning

FIRST_DESCRIPTIVE = "30"
"""Sections from this number describe how a student studies. Those before it say how they are doing."""
_PLAIN_CLASSES = {LAKB.Enrolment, LAKB.CurrentEnrolment, OWL.Thing}
_PLACEHOLDER = NamedNode("urn:lakb:enrolment")
_EXPLAINERS: WeakKeyDictionary[Snapshot, Explainer] = WeakKeyDictionary()


def profile_of(snapshot: Snapshot, student: str, run: str | None = None) -> dict[str, Any]:
    """Plain JSON values, for all of a student's enrolments or for that in `run`."""
    person = snapshot.person(student)
    nodes = snapshot.enrolments(person, run)
    casework = casework_graph(snapshot, nodes, pseudonym_in(person.value))
    enrolments = [_enrolment(snapshot, casework, node) for node in nodes.values()]
    enrolments.sort(key=lambda enrolment: (str(enrolment["start"]), enrolment["run"]), reverse=True)
    enrolments.sort(key=lambda enrolment: not enrolment["current"])
    profile = {
        "student": snapshot.text(person, LAKB.personId),
        "name": next((enrolment["name"] for enrolment in enrolments if enrolment["name"]), None),
        "iri": person.value,
        "as_of": snapshot.manifest["as_of"],
        "enrolments": enrolments,
    }
    return json.loads(json.dumps(profile, default=str))


def _enrolment(graph: Snapshot, casework: Graph, node: NamedNode) -> dict[str, Any]:
    def value(subject: NamedNode, name: str) -> Any:
        return value_of(graph.one(subject, LAKB[name]))

    def label(subject: NamedNode, name: str) -> str | None:
        term = graph.one(subject, LAKB[name])
        return term and graph.label(term)

    if graph not in _EXPLAINERS:
        _EXPLAINERS[graph] = Explainer(proxy(graph))
    explainer, run, kinds = _EXPLAINERS[graph], graph.one(node, LAKB.inRun), graph.objects(node, RDF.type)
    actions = [
        {
            "action": label(action, "action"),
            "rule": label(action, "rule"),
            "priority": value(action, "priority"),
            "reason": _reason(graph, action, node),
            "snoozed": bool(casework.one(action, LAKB.snoozed)),
            "evidence": explainer.of_action(action, node),
        }
        for action in graph.subjects(LAKB.about, node)
        if LAKB.Action in graph.objects(action, RDF.type)
    ]
    # Having no ties is worth saying only where its rule finds that it stands out in the class.
    rules = {graph.one(action, LAKB.rule) for action in graph.subjects(LAKB.about, node)}
    facts = graph.store.quads_for_pattern(node, None, None)
    return {
        "iri": node.value,
        "run": value(run, "runId"),
        "course": value(run, "course"),
        "status": label(run, "status"),
        "start": value(run, "start"),
        "judged_on": value(run, "judgedOn"),
        "stale": stale_warning(graph, run),
        "course_day": value(run, "courseDay"),
        "name": value(node, "name"),
        "role": label(node, "role"),
        "current": LAKB.CurrentEnrolment in kinds,
        "withdrawn": value(node, "hasWithdrawn"),
        "withdrawn_on": value(node, "withdrawnOn"),
        "outcome": label(node, "outcome"),
        "grade": value(node, "grade"),
        "risk": value(node, "risk"),
        "worklist_rank": value_of(casework.one(node, LAKB.worklistRank)),
        "unanswered": bool(casework.one(node, LAKB.unanswered)),
        "worklist_status": casework.text(node, LAKB.worklistStatus),
        "attributes": dict(
            sorted((graph.label(q.predicate), value_of(q.object)) for q in facts if q.predicate in ATTR)
        ),
        "actions": sorted(
            actions, key=lambda action: (action["snoozed"], action["priority"], action["rule"])
        ),
        "classes": [
            {"class": graph.label(kind), "evidence": explainer.of_class(kind, node)}
            for kind in kinds
            if kind not in _PLAIN_CLASSES and (kind != LAKB.IsolatedEnrolment or LAKB.Isolated in rules)
        ],
        "sections": _sections(graph, node),
        "log": log_of(graph, casework, node),
        "failed_miners": failed_miners(graph, run),
        "trend": _trend(graph, value(run, "runId"), node),
    }


def failed_miners(graph: Snapshot, run: NamedNode) -> list[str]:
    """The names of the miners that failed on the `run`."""
    failures = (
        mining for mining in graph.subjects(LAKB.failedBecause) if graph.one(mining, LAKB.inRun) == run
    )
    return [graph.one(mining, LAKB.miner).value for mining in failures]


def _reason(graph: Snapshot, action: NamedNode, enrolment: NamedNode) -> str:
    """An action's reason, less the main reason for the risk, which the Risk section gives."""
    reason = " ".join(reason.value for reason in graph.objects(action, LAKB.reason))
    return reason.removesuffix(f" {graph.text(enrolment, LAKB.mainReason) or ''}")


def log_of(graph: Snapshot, casework: Graph, enrolment: NamedNode) -> list[dict[str, Any]]:
    """An enrolment's contacts, oldest first."""
    entries = casework.subjects(LAKB.loggedFor, enrolment)
    return [
        {
            "on": casework.text(entry, LAKB.takenOn),
            "action": ", ".join(sorted(map(graph.label, casework.objects(entry, LAKB.actionTaken))))
            or NO_ACTION,
            "note": casework.text(entry, LAKB.staffNote),
            "by": casework.text(entry, LAKB.takenBy),
            "result": casework.text(entry, LAKB.contactResult),
            "id": casework.text(entry, LAKB.entryId),
        }
        for entry in sorted(entries, key=lambda entry: value_of(casework.one(entry, LAKB.entryNumber)))
    ]


def _trend(graph: Snapshot, run: str, enrolment: NamedNode) -> list[dict[str, Any]]:
    if graph.casework is None:
        return []
    with graph.casework.reading() as database:
        past = trend(
            database, graph.manifest["history"], graph.manifest["as_of"], run, pseudonym_in(enrolment.value)
        )
    return [
        {"as_of": day, "risk": then.risk, "recent_events": then.recent_events, "flags": then.rules}
        for day, then in past
    ]


def _sections(graph: Snapshot, enrolment: NamedNode) -> list[dict[str, Any]]:
    sections = []
    for title, descriptive, text in _section_queries():
        rows: Any = graph.store.query(text.replace(str(_PLACEHOLDER), str(enrolment)), prefixes=PREFIXES)
        lines = [
            {"label": row["label"].value, "text": row["text"].value}
            for row in rows
            if row["label"] and row["text"]
        ]
        sections += [{"title": title, "descriptive": descriptive, "lines": lines}] if lines else []
    return sections


@cache
def _section_queries() -> list[tuple[str, bool, str]]:
    """Each section's title, whether it is descriptive, and its query."""
    return [
        (
            query.text.splitlines()[0].lstrip("# "),
            name >= FIRST_DESCRIPTIVE,
            Sparql(query.text).bound({"enrolment": _PLACEHOLDER}),
        )
        for name, query in shipped_queries("sections").items()
    ]


def figures_date(profile: dict[str, Any]) -> str:
    """The latest day that a profile's figures reach, which stale records put before the build's date."""
    live = [enrolment for enrolment in profile["enrolments"] if enrolment["status"] == "live"]
    return max(
        (each["judged_on"] if each["stale"] else profile["as_of"] for each in live), default=profile["as_of"]
    )
