"""The one definition of the worklist: a caseload's ranking, less what contacts have snoozed, cut at capacity."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from lakb.casework import lottery
from lakb.casework.contacts import NO_ANSWER, Contact
from lakb.casework.suggestions import Suggestion
from lakb.ontology import load_ontology
from lakb.ontology.graph import Graph
from lakb.ontology.terms import LAKB, RDF

WEEK = 7
NUDGE = 4
"""An action of this priority puts nobody on the worklist."""
TO_DO, PARTLY_DONE, DONE = "to do", "partly done", "done"
HAND_OVER = LAKB.HandOver.value
"""A student with this kind of action is for an adviser, and takes no place on the worklist."""


@dataclass(frozen=True)
class Policy:
    """How contacts and capacity shape the worklists of a build."""

    as_of: date
    capacity: float
    """The places for a week: a share of a caseload's current students if below 1, else a number."""
    snooze_days: float
    retry_days: float
    lottery: bool = False
    """The results of draws decide the places at the cut-off."""

    @classmethod
    def of(cls, graph: Graph, manifest: Mapping[str, Any]) -> "Policy":
        """From a build's manifest, and the thresholds in its graph."""
        # A graph of format 1 lacks the newer threshold.
        terms = (LAKB.snoozeDays, LAKB.retryDays)
        snooze, retry = (
            float((graph.one(term, RDF.value) or load_ontology().one(term, RDF.value)).value)
            for term in terms
        )
        return cls(
            date.fromisoformat(manifest["as_of"]),
            manifest["capacity"],
            snooze,
            retry,
            manifest.get("lottery", False),
        )

    def is_snoozed(self, kind: str, priority: int, contacts: Iterable[Contact]) -> bool:
        """Whether a recent one of a student's contacts covers this action, which is no more urgent than then."""
        return any(
            kind in contact.actions
            and priority >= contact.actions[kind]
            and self._is_within(contact, self._days_of_snooze(contact))
            for contact in contacts
        )

    def keeps_place(self, contacts: Iterable[Contact]) -> bool:
        """Whether the student was contacted from the list this week, and so has used one of the week's places."""
        return any(contact.listed and self.is_this_week(contact) for contact in contacts)

    def is_this_week(self, contact: Contact) -> bool:
        """The week runs from the date of the list that a contact was made from, so a weekly build starts a new one."""
        return 0 <= (self.as_of - contact.as_of).days < WEEK

    def awaits_second_try(self, contacts: Sequence[Contact]) -> bool:
        """Whether the latest contact is a recent first attempt that got no answer."""
        unanswered = [contact.result == NO_ANSWER for contact in contacts[-2:]]
        return unanswered in ([True], [False, True]) and self._is_within(contacts[-1], self.snooze_days)

    def _days_of_snooze(self, contact: Contact) -> float:
        return min(self.retry_days, self.snooze_days) if contact.result == NO_ANSWER else self.snooze_days

    def _is_within(self, contact: Contact, days: float) -> bool:
        age = contact.age(self.as_of)
        return age is not None and age < days


@dataclass(frozen=True)
class Worklist:
    """That of one caseload: a tutor's students in one run."""

    statuses: dict[str, str]
    """The status of each listed student by pseudonym, in the order of the ranking."""
    waiting: int
    """How many more have an open action, and no place."""
    pools: tuple[lottery.Pool, ...] = field(default=(), kw_only=True)
    """With the lottery on, the students at the cut-off whom the next build would draw."""


@dataclass(frozen=True)
class RunWorklist(Worklist):
    """The worklists of a run's caseloads, merged in the order of the ranking."""

    caseloads: dict[str, Worklist]
    """By tutor."""


def worklists(
    suggestions: Iterable[Suggestion], contacts: Iterable[Contact], policy: Policy
) -> dict[str, RunWorklist]:
    """Each run's worklist.

    Args:
        suggestions: Those of all current students of the caseloads, in the order of each run's ranking.
        contacts: All contacts with those students, oldest first.
        policy: The build's date, capacity and thresholds.
    """
    rankings: dict[str, list[Suggestion]] = defaultdict(list)
    for suggestion in suggestions:
        rankings[suggestion.run].append(suggestion)
    by_student = contacts_by_student(contacts)
    return {run: _run_worklist(ranking, by_student, policy) for run, ranking in rankings.items()}


def drawn_worklists(
    suggestions: Sequence[Suggestion],
    contacts: Sequence[Contact],
    policy: Policy,
    settled: lottery.Settled,
    seed: int,
) -> tuple[dict[str, RunWorklist], list[lottery.Draw]]:
    """A build's worklists, and the new draws on which they rest. There are none unless the lottery is on.

    Args:
        suggestions: As for `worklists`.
        contacts: As for `worklists`.
        policy: As for `worklists`.
        settled: The earlier draws, and the runs that get no new ones.
        seed: The seed of the draws.
    """
    suggestions = lottery.with_results(suggestions, settled.results)
    lists = worklists(suggestions, contacts, policy)
    pools = (pool for run, each in lists.items() if run not in settled.past_runs for pool in each.pools)
    draws = lottery.draw(pools, policy.as_of, seed)
    if runs := {each.run for each in draws}:
        again = (each for each in suggestions if each.run in runs)
        lists |= worklists(lottery.with_results(again, lottery.results_of(draws)), contacts, policy)
    return lists, draws


def places(capacity: float, students: int) -> int:
    """How many places a caseload with so many current students has."""
    return math.ceil(round(capacity * students, 6)) if capacity < 1 else int(capacity)


def listed_in(lists: Mapping[str, Worklist]) -> set[tuple[str, str]]:
    """The run and pseudonym of everyone who has a place."""
    return {(run, pseudonym) for run, worklist in lists.items() for pseudonym in worklist.statuses}


def contacts_by_student(contacts: Iterable[Contact]) -> dict[tuple[str, str], list[Contact]]:
    """By run and pseudonym."""
    grouped = defaultdict(list)
    for contact in contacts:
        grouped[contact.run, contact.pseudonym].append(contact)
    return dict(grouped)


def _run_worklist(
    ranking: Sequence[Suggestion], contacts: Mapping[tuple[str, str], list[Contact]], policy: Policy
) -> RunWorklist:
    by_tutor: dict[str, list[Suggestion]] = defaultdict(list)
    for student in ranking:
        by_tutor[student.tutor].append(student)
    caseloads = {tutor: _worklist(students, contacts, policy) for tutor, students in sorted(by_tutor.items())}
    statuses = {
        student.pseudonym: status
        for student in ranking
        if (status := caseloads[student.tutor].statuses.get(student.pseudonym))
    }
    pools = tuple(pool for caseload in caseloads.values() for pool in caseload.pools)
    return RunWorklist(
        statuses, sum(caseload.waiting for caseload in caseloads.values()), caseloads, pools=pools
    )


def _worklist(
    ranking: Sequence[Suggestion], contacts: Mapping[tuple[str, str], list[Contact]], policy: Policy
) -> Worklist:
    statuses, kept, retries, first, later = {}, [], [], [], []
    for student in ranking:
        theirs = contacts.get((student.run, student.pseudonym), ())
        if HAND_OVER in student.actions or not (student.actions or theirs):
            continue
        needs = {kind: priority for kind, priority in student.actions.items() if priority < NUDGE}
        unmet = [
            priority for kind, priority in needs.items() if not policy.is_snoozed(kind, priority, theirs)
        ]
        statuses[student.pseudonym] = DONE if not unmet else PARTLY_DONE if len(unmet) < len(needs) else TO_DO
        if policy.keeps_place(theirs):
            kept.append(student)
        elif unmet and policy.awaits_second_try(theirs):
            retries.append(student)
        elif unmet and min(unmet) == min(needs.values()):
            first.append(student)
        elif unmet:
            # Their rank rests on a need that has been met, so they wait behind the others.
            later.append(student)
    capacity, pool = places(policy.capacity, len(ranking)), None
    free = max(capacity - len(kept), 0)
    if policy.lottery:
        # Those who are handed over stay at the top of the ranking, and would leave nobody else spared.
        with_tutor = [student.pseudonym for student in ranking if HAND_OVER not in student.actions]
        spared = set(with_tutor[: math.ceil(capacity * lottery.SPARED_SHARE)])
        contacted = {student.pseudonym for student in first if (student.run, student.pseudonym) in contacts}
        first = lottery.in_order(first, spared, contacted)
        pool = lottery.pool_at(first, free - len(retries), spared | contacted)
    queue = retries + first + later
    listed = {student.pseudonym for student in kept + queue[:free]}
    statuses = {who: status for who, status in statuses.items() if who in listed}
    return Worklist(statuses, len(queue[free:]), pools=(pool,) if pool else ())
