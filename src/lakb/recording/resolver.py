"""Work out which student, run, actions and day a person meant."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, partial
from typing import Self
from zoneinfo import ZoneInfo

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.casework.contacts import NO_ACTION, NO_ANSWER, RESULTS, Contact
from lakb.casework.suggestions import NO_TUTOR, situation_on
from lakb.casework.triples import Action, actions_of
from lakb.casework.worklist import DONE, NUDGE
from lakb.errors import LakbError, nearest
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB, RDF, local_name
from lakb.queries.casework import CurrentCasework
from lakb.queries.snapshot import Snapshot

MAX_NOTE, MAX_NAME = 10_000, 200
UNSUGGESTED_PRIORITY = 2
"""An action that no rule called for is logged with this, so that an urgent one would still show."""


@dataclass(frozen=True)
class ContactRequest:
    """A contact as a person gave it. `lakb.record` explains each field."""

    student: str
    action: str | None = None
    run: str | None = None
    by: str | None = None
    on: date | str | None = None
    result: str | None = None
    note: str | None = None
    id: str | None = None
    """Of the entry that a table's row was written from."""
    kinds: tuple[str, ...] | None = None
    """In place of `action`: the IRIs of the kinds of action that were ticked on a page."""


class Recorded(tuple[str, str]):
    """The pair of the actions' label and the run. It also has the entry's `id`, and the `student`'s own id."""

    contact: Contact
    student: str

    def __new__(cls, label: str, student: str, contact: Contact) -> Self:
        recorded = super().__new__(cls, (label, contact.run))
        recorded.student, recorded.contact = student, contact
        return recorded

    def __getnewargs__(self) -> tuple[str, str, Contact]:
        return self[0], self.student, self.contact

    @property
    def id(self) -> str:
        return self.contact.id


class Resolver:
    """Makes contacts from requests, against one build and the casework as it stood at the first of them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.graph = snapshot
        self.today = datetime.now(ZoneInfo(snapshot.manifest["timezone"])).date()
        self.as_of = date.fromisoformat(snapshot.manifest["as_of"])
        self.labels = _kinds_of_action(snapshot)
        self.casework = cache(partial(CurrentCasework.read, snapshot))

    def resolve(self, request: ContactRequest) -> Recorded:
        for text, what, limit in ((request.note, "note", MAX_NOTE), (request.by, "name", MAX_NAME)):
            if text and len(text) > limit:
                raise LakbError(f"The {what} is longer than the limit of {limit:,} characters.")
        result, on = _result(request.result), self._day(request.on)
        person = self.graph.person(request.student)
        student, pseudonym = self.graph.one(person, LAKB.personId).value, pseudonym_in(person.value)
        enrolments = self.graph.enrolments(person, request.run)
        suggested = {run: list(actions_of(self.graph, node)) for run, node in enrolments.items()}
        kinds = self._kinds(request.action, suggested) if request.action else request.kinds
        known = {*self.labels, *(action.kind for actions in suggested.values() for action in actions)}
        if unknown := sorted(set(request.kinds or ()) - known):
            raise LakbError(f"There is no action called {unknown[0]!r}.")

        calling = [
            run for run, actions in suggested.items() if any(_concerns(each, kinds) for each in actions)
        ]
        current = [
            run
            for run, node in enrolments.items()
            if LAKB.CurrentEnrolment in self.graph.objects(node, RDF.type)
        ]
        run, *others = calling or current or enrolments
        if others:
            raise LakbError(f"{student} is in {', '.join([run, *others])}. Say which with --run.")

        casework = self.casework(run, self.graph.text(enrolments[run], LAKB.tutor) or NO_TUTOR)
        needs, listed = self._situation(casework, on, run, pseudonym, suggested[run])
        if kinds is None:
            # An attempt that got no answer leaves its actions open. With none open, a contact renews them all.
            earlier = [
                each for each in casework.contacts if each.pseudonym == pseudonym and each.result != NO_ANSWER
            ]
            kinds = [
                kind for kind in needs if not casework.policy.is_snoozed(kind, needs[kind], earlier)
            ] or list(needs)
        actions = {kind: needs.get(kind, UNSUGGESTED_PRIORITY) for kind in sorted(kinds)}
        by, note = (request.by or "").strip() or None, request.note or None
        as_of, inactive = min(on, self.as_of), self._inactive_days(enrolments[run], on)
        contact = Contact(
            run, pseudonym, actions, on, as_of, by, result, note, listed, inactive_days=inactive
        )
        label = ", ".join(sorted(self.labels.get(kind, kind) for kind in actions))
        return Recorded(label or NO_ACTION, student, contact)

    def _situation(
        self, casework: CurrentCasework, on: date, run: str, pseudonym: str, actions: Sequence[Action]
    ) -> tuple[Mapping[str, int], bool]:
        """What the student needed on that day, by kind, and whether a contact then took a place on the list."""
        if on < self.as_of:
            assert self.graph.casework is not None
            with self.graph.casework.reading() as database:
                if then := situation_on(database, on, run, pseudonym):
                    return then
        needs = {
            action.kind: action.priority for action in sorted(actions, key=lambda action: -action.priority)
        }
        worklist = casework.worklists.get(run)
        return needs, worklist is not None and worklist.statuses.get(pseudonym, DONE) != DONE

    def _inactive_days(self, enrolment: NamedNode, on: date) -> int | None:
        """For how long the student had been inactive on that day. It is unknown if they were active after it."""
        days = self.graph.text(enrolment, LAKB.daysInactive)
        judged = self.graph.text(self.graph.one(enrolment, LAKB.inRun), LAKB.judgedOn)
        if days is None or judged is None:
            return None
        since = max((date.fromisoformat(judged) - on).days, 0)
        return int(days) - since if int(days) >= since else None

    def _kinds(self, text: str, suggested: Mapping[str, Sequence[Action]]) -> list[str]:
        """The kinds of action in `text`, each named by itself or by a rule that suggests it for the student."""
        named = {
            _letters(name): action.kind
            for actions in suggested.values()
            for action in actions
            for rule in self.graph.objects(action.node, LAKB.rule)
            for name in (local_name(rule.value), self.graph.label(rule))
        }
        for kind, label in self.labels.items():
            named |= {_letters(name): kind for name in (kind, local_name(kind), label)}
        if _letters(text) in named:
            return [named[_letters(text)]]
        if _letters(text) == NO_ACTION:
            return []
        parts = re.split(r"[,;]", text)
        for part in parts:
            if _letters(part) not in named:
                known = sorted(self.labels.values())
                hint = nearest(part, known) or f" The actions are: {', '.join(known)}."
                raise LakbError(f"There is no action called {part.strip()!r}.{hint}")
        return sorted({named[_letters(part)] for part in parts})

    def _day(self, on: date | str | None) -> date:
        if on is None:
            return self.today
        try:
            day = date.fromisoformat(on.strip() if isinstance(on, str) else f"{on:%Y-%m-%d}")
        except ValueError:
            raise LakbError(f"The date {on!r} must be written as YYYY-MM-DD.") from None
        if day > max(self.today, self.as_of):
            raise LakbError(f"{day} is in the future. Log a contact once it has been made.")
        return day


@once_per_object
def _kinds_of_action(snapshot: Snapshot) -> dict[str, str]:
    """The label of each, by its IRI."""
    return {kind.value: snapshot.label(kind) for kind in snapshot.subjects(RDF.type, LAKB.ActionKind)}


def _concerns(action: Action, kinds: Sequence[str] | None) -> bool:
    return action.kind in kinds if kinds else action.priority < NUDGE


def _result(text: str | None) -> str | None:
    results = {_letters(result): result for result in RESULTS}
    if text and _letters(text) not in results:
        raise LakbError(f"The result must be {' or '.join(RESULTS)}, and {text!r} is neither.")
    return results[_letters(text)] if text else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.removeprefix("lakb:")).casefold()
