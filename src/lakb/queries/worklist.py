"""Worklists as plain data, for pages and reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import proxy

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.casework.contacts import NO_ACTION, Contact
from lakb.casework.suggestions import NO_TUTOR, Suggestion
from lakb.casework.triples import actions_of
from lakb.casework.worklist import (
    DONE,
    HAND_OVER,
    NUDGE,
    TO_DO,
    Policy,
    RunWorklist,
    Worklist,
    contacts_by_student,
)
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries.casework import CurrentCasework
from lakb.queries.drafts import drafts_for
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot

WELCOME_BACK = LAKB.WelcomeBack.value


class Caseload(NamedTuple):
    run: str
    tutor: str | None
    """None stands for all of the run's."""


@dataclass(frozen=True)
class WorklistCounts:
    to_do: int = 0
    done: int = 0
    waiting: int = 0
    for_adviser: int = 0


@dataclass(frozen=True)
class Week:
    """Where the students of a run or a caseload stand. Each list holds pseudonyms, in the order of the ranking."""

    listed: dict[str, tuple[int, int]]
    """Those who have a place, done or not, each with their most urgent priority and that place."""
    to_do: list[str]
    done: list[str]
    """Those who were contacted this week and need no more, whether or not they have a place."""
    for_adviser: list[str]
    back: list[str]
    waiting: int
    with_adviser: int
    """How many were handed over, and are still absent."""

    @property
    def counts(self) -> WorklistCounts:
        return WorklistCounts(len(self.to_do), len(self.done), self.waiting, len(self.for_adviser))


class WorklistReader:
    """The worklists of all runs, of one `run`, or of one `tutor` in it, as they stood when this was made."""

    def __init__(self, snapshot: Snapshot, run: str | None = None, tutor: str | None = None) -> None:
        self.graph = snapshot
        self._current = (
            CurrentCasework.read(snapshot, run, tutor) if snapshot.casework else _exported(snapshot)
        )
        self._contacts = contacts_by_student(self._current.contacts)
        self._rankings: dict[str, list[Suggestion]] = {}
        for student in self._current.suggestions:
            self._rankings.setdefault(student.run, []).append(student)

    def counts(self, run: str) -> WorklistCounts:
        return self.week(run).counts

    def week(self, run: str) -> Week:
        """The week of all who were read in the `run`."""
        return self._week(self._current.worklists.get(run, Worklist({}, 0)), self._rankings.get(run, []))

    def weeks_by_tutor(self, run: str) -> dict[str, Week]:
        """The week of each caseload of a live `run`."""
        caseloads = self._current.worklists[run].caseloads
        rankings: dict[str, list[Suggestion]] = {tutor: [] for tutor in caseloads}
        for student in self._rankings.get(run, []):
            rankings[student.tutor].append(student)
        return {tutor: self._week(caseloads[tutor], ranking) for tutor, ranking in rankings.items()}

    def row(self, run: str, pseudonym: str, kinds: Collection[str] | None = None) -> dict[str, Any]:
        """A student, with their latest `contact` and their open `needs`, the most urgent first.

        The needs are those of the `kinds` of action, or by default all but nudges.
        """
        student, contacts = (
            describe_student(self.graph, run, pseudonym),
            self._contacts.get((run, pseudonym), []),
        )
        needs = [
            need
            for need in student["needs"]
            if (need["priority"] < NUDGE if kinds is None else need["kind"] in kinds)
            and not self._current.policy.is_snoozed(need["kind"], need["priority"], contacts)
        ]
        return student | {
            "needs": needs,
            "contacted_this_week": bool(contacts) and self._current.policy.is_this_week(contacts[-1]),
            "contact": log_entry(self.graph, contacts[-1]) if contacts else None,
        }

    def _week(self, worklist: Worklist, ranking: Sequence[Suggestion]) -> Week:
        policy, statuses = self._current.policy, worklist.statuses
        urgencies, done, for_adviser, back, with_adviser = {}, [], [], [], 0
        for student in ranking:
            who, actions = student.pseudonym, student.actions
            if who in statuses:
                urgencies[who] = min(actions.values(), default=NUDGE)
            contacts = self._contacts.get((student.run, who), ())
            if actions.get(HAND_OVER, NUDGE) < NUDGE and not policy.is_snoozed(
                HAND_OVER, actions[HAND_OVER], contacts
            ):
                for_adviser.append(who)
            elif contacts:
                with_adviser += HAND_OVER in actions
                back += [who] if WELCOME_BACK in actions else []
                if statuses.get(who, DONE) == DONE and any(map(policy.is_this_week, contacts)):
                    done.append(who)
        listed = {who: (urgencies.get(who, NUDGE), place) for place, who in enumerate(statuses)}
        to_do = [who for who, status in statuses.items() if status != DONE]
        return Week(listed, to_do, done, for_adviser, back, worklist.waiting, with_adviser)


@once_per_object
def live_caseloads(snapshot: Snapshot) -> list[Caseload]:
    """Each caseload with a current student, in the order of runs and then of tutors."""
    if snapshot.casework is None:
        return [Caseload(run, NO_TUTOR) for run in sorted(_exported(snapshot).worklists)]
    with snapshot.casework.reading() as database:
        query = "SELECT DISTINCT run, coalesce(tutor, ?) FROM suggestions WHERE build = ? ORDER BY 1, 2"
        return list(map(Caseload._make, database.execute(query, [NO_TUTOR, snapshot.manifest["history"]])))


@once_per_object
def _exported(export: Snapshot) -> CurrentCasework:
    """A default export has no contacts or tutors, and holds its worklists as triples."""
    places = sorted((int(place.value), node.value) for node, place in export.links(LAKB.worklistRank))
    statuses: dict[NamedNode, dict[str, str]] = {}
    for _, enrolment in places:
        statuses.setdefault(export.one(NamedNode(enrolment), LAKB.inRun), {})[pseudonym_in(enrolment)] = TO_DO
    worklists = {}
    for id_, run in export.runs.items():
        # A build of format 1 does not say how many wait.
        if (waiting := export.text(run, LAKB.waiting)) or run in statuses:
            whole = Worklist(statuses.get(run, {}), int(waiting or 0))
            worklists[id_] = RunWorklist(whole.statuses, whole.waiting, {NO_TUTOR: whole})
    # It keeps no reference to the export, which must be free to close.
    return CurrentCasework(proxy(export), [], [], worklists, Policy.of(export, export.manifest))


@once_per_object
def describe_student(graph: Snapshot, run: str, pseudonym: str) -> dict[str, Any]:
    """What a list shows of an enrolment, whatever the contacts. Its `needs` are its actions, merged by kind."""
    enrolment = NamedNode(graph.iris.enrolment(run, pseudonym))
    actions = sorted(actions_of(graph, enrolment), key=lambda action: (action.priority, action.kind))
    drafts = drafts_for(graph, enrolment, {action.kind for action in actions})
    needs: dict[str, dict[str, Any]] = {}
    for node, kind, priority in actions:
        need = {"kind": kind, "action": _label(graph, kind), "priority": priority, "draft": drafts.get(kind)}
        reasons = needs.setdefault(kind, need | {"reasons": []})["reasons"]
        reasons += (reason.value for reason in graph.objects(node, LAKB.reason))
    level = graph.text(enrolment, LAKB.riskLevel)
    return {
        "run": run,
        "student": graph.text(NamedNode(graph.iris.person(pseudonym)), LAKB.personId),
        "name": graph.text(enrolment, LAKB.name),
        "risk": value_of(graph.one(enrolment, LAKB.risk)),
        "level": level and _label(graph, level),
        "weekly": graph.text(enrolment, LAKB.weeklyEvents),
        "needs": list(needs.values()),
    }


def log_entry(graph: Snapshot, contact: Contact) -> dict[str, Any]:
    """A contact in the form of an entry of a profile's `log`."""
    return {
        "on": contact.on.isoformat(),
        "action": ", ".join(sorted(_label(graph, kind) for kind in contact.actions)) or NO_ACTION,
        "note": contact.note,
        "by": contact.by,
        "result": contact.result,
        "id": contact.id,
    }


@once_per_object
def _label(graph: Snapshot, iri: str) -> str:
    return graph.label(NamedNode(iri))
