"""Casework as RDF, for rules, queries and exports."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from pyoxigraph import Literal, NamedNode, Quad

from lakb.casework.contacts import NO_ANSWER, Contact
from lakb.casework.suggestions import NO_TUTOR, Suggestion
from lakb.casework.worklist import Policy, RunWorklist, contacts_by_student
from lakb.kb.names import LOG_ENTRY, Iris
from lakb.ontology.graph import Graph, Term
from lakb.ontology.terms import LAKB, PROV, RDF, XSD
from lakb.text import user_name, xml_safe


class Action(NamedTuple):
    node: Term
    kind: str
    priority: int


def actions_of(graph: Graph, enrolment: NamedNode) -> Iterator[Action]:
    for node in graph.subjects(LAKB.about, enrolment):
        if (kind := graph.text(node, LAKB.action)) and (
            priority := graph.text(node, LAKB.priority) or ""
        ).isdigit():
            yield Action(node, kind, int(priority))


def describe_contacts(contacts: Iterable[Contact], iris: Iris, as_of: date) -> Iterator[Quad]:
    """`contacts` are oldest first."""
    numbers = Counter[str]()
    for contact in contacts:
        enrolment = iris.enrolment(contact.run, contact.pseudonym)
        numbers[enrolment] += 1
        entry = NamedNode(f"{enrolment}/{LOG_ENTRY}{contact.id}")
        yield Quad(entry, RDF.type, LAKB.LogEntry)
        yield Quad(entry, LAKB.loggedFor, NamedNode(enrolment))
        yield Quad(entry, LAKB.takenOn, _date(contact.on))
        if (age := contact.age(as_of)) is not None:
            yield Quad(entry, LAKB.countedFrom, _date(as_of - timedelta(age)))
        yield from (Quad(entry, LAKB.actionTaken, NamedNode(kind)) for kind in contact.actions)
        if name := user_name(contact.by or ""):
            user = NamedNode(iris.user(name))
            yield Quad(entry, PROV.wasAssociatedWith, user)
            yield from (Quad(user, RDF.type, LAKB.User), Quad(user, LAKB.userName, Literal(name)))
        values: dict[NamedNode, str | int | None] = {
            LAKB.entryId: contact.id,
            LAKB.entryNumber: numbers[enrolment],
            LAKB.priorityWhenTaken: min(contact.actions.values(), default=None),
            LAKB.daysSinceTaken: age,
            LAKB.daysInactiveWhenTaken: contact.inactive_days,
            LAKB.takenBy: contact.by and xml_safe(contact.by),
            LAKB.contactResult: contact.result,
            LAKB.staffNote: contact.note and xml_safe(contact.note),
        }
        yield from (Quad(entry, term, Literal(value)) for term, value in values.items() if value is not None)


def describe_snoozes(graph: Graph, contacts: Iterable[Contact], iris: Iris, policy: Policy) -> Iterator[Quad]:
    """Mark those of the graph's actions that the contacts have snoozed, and the students who did not answer."""
    for (run, pseudonym), theirs in contacts_by_student(contacts).items():
        enrolment = NamedNode(iris.enrolment(run, pseudonym))
        if theirs[-1].result == NO_ANSWER:
            yield Quad(enrolment, LAKB.unanswered, Literal(True))
        for action in actions_of(graph, enrolment):
            if policy.is_snoozed(action.kind, action.priority, theirs):
                yield Quad(action.node, LAKB.snoozed, Literal(True))


def describe_ranks(suggestions: Iterable[Suggestion], iris: Iris) -> Iterator[Quad]:
    for student in suggestions:
        yield Quad(
            NamedNode(iris.enrolment(student.run, student.pseudonym)), LAKB.rank, Literal(student.rank or 0)
        )


def describe_worklists(
    worklists: Mapping[str, RunWorklist], iris: Iris, only: str | None = None
) -> Iterator[Quad]:
    """How many wait in each run, and the place and status of everyone listed, or `only` of one pseudonym."""
    for run, worklist in worklists.items():
        yield Quad(NamedNode(iris.run(run)), LAKB.waiting, Literal(worklist.waiting))
        for place, (pseudonym, status) in enumerate(worklist.statuses.items(), 1):
            if only in (None, pseudonym):
                enrolment = NamedNode(iris.enrolment(run, pseudonym))
                yield Quad(enrolment, LAKB.worklistRank, Literal(place))
                yield Quad(enrolment, LAKB.worklistStatus, Literal(status))
        for tutor, caseload in worklist.caseloads.items():
            for place, pseudonym in enumerate(caseload.statuses, 1):
                if tutor != NO_TUTOR and only in (None, pseudonym):
                    enrolment = NamedNode(iris.enrolment(run, pseudonym))
                    yield Quad(enrolment, LAKB.caseloadRank, Literal(place))
                    yield Quad(enrolment, LAKB.caseloadWaiting, Literal(caseload.waiting))


def _date(day: date) -> Literal:
    return Literal(day.isoformat(), datatype=XSD.date)
