"""What a user may see. This is the one check: a request reads only the snapshot that `seen_by` gives it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

from pyoxigraph import Literal, NamedNode, Store

from lakb.casework.scoped import ScopedCasework
from lakb.casework.users import Role, User
from lakb.kb.names import ENROLMENT, PERSON, pseudonym_in, segment
from lakb.ontology.graph import Term
from lakb.ontology.terms import ATTR, LAKB, SKOS
from lakb.queries.library import named_queries
from lakb.queries.mentions import names_others
from lakb.queries.scoped_store import ScopedStore
from lakb.queries.snapshot import Snapshot
from lakb.text import counted, user_name, xml_safe

CACHED_USERS = 512
_OF_ENROLMENTS = {LAKB.person, LAKB.name, LAKB.role, LAKB.rank, LAKB.tutor}
_ACCOUNT_NAMES = (ATTR.username, ATTR.email)


@dataclass(frozen=True)
class Scope:
    """The part of a `build` that a tutor or a lead may see."""

    build: Snapshot
    whole_runs: frozenset[str]
    """The ids of the runs in which they see everyone."""
    caseloads: Mapping[str, frozenset[str]]
    """For each of their other runs, the pseudonyms of their own students."""

    @property
    def runs(self) -> list[str]:
        return sorted({*self.whole_runs, *self.caseloads})

    def covers(self, run: str, pseudonym: str) -> bool:
        """Whether they may see the student with this `pseudonym` in the `run`."""
        return run in self.whole_runs or pseudonym in self.caseloads.get(run, ())

    def is_visible(self, iri: str) -> bool:
        """A node's `iri` says whose it is. One of no run and no person, such as a model or a term, is for all."""
        if not (found := self._place.match(iri)):
            return True
        if found["person"]:
            return found["person"] in self._pseudonyms
        if (run := self._runs_by_segment.get(found["run"])) is None:
            return False
        return self.covers(run, found["student"]) if found["student"] else iri not in self._made_for_others

    def subjects_of(self, term: NamedNode) -> list[NamedNode] | None:
        """The visible nodes that may have the property `term`, if it is one that only runs or people have."""
        iris = self.build.iris
        if term == LAKB.runId:
            return [NamedNode(iris.run(run)) for run in self.runs]
        if term == LAKB.personId:
            return [NamedNode(iris.person(pseudonym)) for pseudonym in sorted(self._pseudonyms)]
        return self._enrolments if term in _OF_ENROLMENTS else None

    def shown_reason(self, action: Term, reason: Term) -> Term:
        """An `action`'s `reason` or, if that names a hidden run or student, only its rule's definition."""
        build, text = self.build, reason.value
        subject = build.one(action, LAKB.about) or action
        person, place = build.one(subject, LAKB.person), self._place.match(subject.value)
        enrolments = build.subjects(LAKB.person, person) if person else []
        hidden_runs = (_run_of(build, each) for each in enrolments if not self.is_visible(each.value))
        names_run = any(re.search(rf"(?<!\w){re.escape(run)}(?!\w)", text) for run in hidden_runs)
        run = self._runs_by_segment.get(place["run"], "") if place else ""
        if not (names_run or (run in self.caseloads and names_others(build, run, text, self.caseloads[run]))):
            return reason
        rule = build.one(action, LAKB.rule)
        return (rule and build.one(rule, SKOS.definition)) or Literal(
            "It rests on records that you may not see."
        )

    @cached_property
    def _made_for_others(self) -> set[str]:
        """The resources and assessments that few have used, and whose titles name someone else's student."""
        build = self.build
        return {
            node.value
            for run, own in self.caseloads.items()
            for title in build.objects(build.runs[run], LAKB.rareName)
            if names_others(build, run, title.value, own)
            for node in build.subjects(LAKB.title, title)
        }

    @cached_property
    def _place(self) -> re.Pattern[str]:
        of_run = f"run/(?P<run>[^/]+)(/{ENROLMENT}(?P<student>[^/]+))?"
        return re.compile(f"{re.escape(self.build.iris.base)}({PERSON}(?P<person>[^/]+)|{of_run})")

    @cached_property
    def _runs_by_segment(self) -> dict[str, str]:
        return {segment(run): run for run in self.runs}

    @cached_property
    def _enrolments(self) -> list[NamedNode]:
        own = [
            NamedNode(self.build.iris.enrolment(run, pseudonym))
            for run, pseudonyms in self.caseloads.items()
            for pseudonym in sorted(pseudonyms)
        ]
        runs = " ".join(str(self.build.runs[run]) for run in sorted(self.whole_runs))
        rows: Any = self.build.store.query(
            f"SELECT ?e {{ VALUES ?run {{ {runs} }} ?e {LAKB.inRun} ?run ; {LAKB.person} ?person }}"
        )
        return own + [enrolment for (enrolment,) in rows]

    @cached_property
    def _pseudonyms(self) -> set[str]:
        return {pseudonym_in(enrolment.value) for enrolment in self._enrolments}


class UserSnapshot(Snapshot):
    """A `build` as one `user` may see it. Unless they are an analyst, its store and casework hold nobody else."""

    user: User

    def __init__(self, build: Snapshot, user: User) -> None:
        self.scope = scope = None if user.role is Role.ANALYST else scope_of(build, user)
        if scope is None:
            super().__init__(build.store, build.manifest, build.queries, build.casework, build.prefixes)
        else:
            store = cast(
                Store, ScopedStore(build.store, scope.is_visible, scope.subjects_of, scope.shown_reason)
            )
            casework = build.casework and ScopedCasework(
                build.casework.path, scope.whole_runs, scope.caseloads
            )
            # The institution's own queries stay out, because their text may name students.
            super().__init__(store, build.manifest, named_queries({}), casework)
        self.user = user

    def allows(self, role: Role, run: str | None = None) -> bool:
        if self.scope is None or role is Role.TUTOR:
            return True
        if role is Role.ANALYST:
            return False
        return self.user.role is Role.LEAD if run is None else run in self.scope.whole_runs

    def matches(self, query: str, **options: Any) -> Iterable[list[Any]]:
        if isinstance(store := self.store, ScopedStore):
            return store.matches(query, **options)
        return super().matches(query, **options)


def seen_by(build: Snapshot, user: User) -> UserSnapshot:
    """The `build`, less all that the `user` may not see."""
    return _snapshots_of(build)(user)


@lru_cache(1)
def _snapshots_of(build: Snapshot) -> Any:
    """Only the latest build is cached, so that an old one's store is closed."""
    return lru_cache(CACHED_USERS)(lambda user: UserSnapshot(build, user))


def scope_of(build: Snapshot, user: User) -> Scope:
    """The `user`'s caseloads in the `build` and, for a lead, their runs.

    A caseload that is a whole class opens that run as it is open to its lead. A class in which nobody has a
    tutor is the caseload of each of its teachers.
    """
    staff = _staff_enrolments(build, user.name)
    caseloads = caseloads_of(build, {user.name, *user.aliases, *_other_ids(build, staff)})
    led: set[str] = set()
    if user.launched:
        launched = build.runs.keys() & user.runs
        caseloads = {run: students for run, students in caseloads.items() if run in launched}
        led = launched if user.role is Role.LEAD else launched - caseloads.keys()
    elif user.runs:
        led = {run for name in user.runs for run in runs_called(build, name)}
    else:
        taught = {_run_of(build, enrolment) for enrolment in staff if _is_teaching(build, enrolment)}
        led = {
            run for run in taught if user.role is Role.LEAD or not build.one(build.runs[run], LAKB.caseloads)
        }
    whole = led | {run for run, students in caseloads.items() if len(students) >= _class_size(build, run)}
    return Scope(build, frozenset(whole), {run: caseloads[run] for run in caseloads.keys() - whole})


def summary_of(build: Snapshot, user: User) -> str:
    """What the `user` sees in the `build`, in words."""
    if user.role is Role.ANALYST:
        return "everything"
    scope = scope_of(build, user)
    parts = [
        f"all of {run}"
        if run in scope.whole_runs
        else f"{counted(len(scope.caseloads[run]), 'student')} in {run}"
        for run in scope.runs
    ]
    lack = "no enrolment has this tutor" if user.role is Role.TUTOR else "they lead no run of this build"
    return ", ".join(parts) or f"nobody, since {lack}"


def runs_called(build: Snapshot, name: str) -> list[str]:
    """The run of the `build` with the id `name`, or else each run of the course with that name."""
    if name in build.runs:
        return [name]
    return [build.one(run, LAKB.runId).value for run in build.subjects(LAKB.course, Literal(xml_safe(name)))]


def caseloads_of(build: Snapshot, names: Iterable[str]) -> dict[str, frozenset[str]]:
    """By run of the `build`, the pseudonyms of the students whose tutor has one of the `names`."""
    tutors = " ".join(str(Literal(user_name(name))) for name in names)
    rows: Any = build.store.query(
        f"""SELECT ?e ?id {{ VALUES ?tutor {{ {tutors} }} ?e {LAKB.tutor} ?tutor
            LATERAL {{ ?e {LAKB.role} {LAKB.StudentRole} ; {LAKB.inRun} ?run . ?run {LAKB.runId} ?id }} }}"""
    )
    students: dict[str, set[str]] = {}
    for enrolment, run in rows:
        students.setdefault(run.value, set()).add(pseudonym_in(enrolment.value))
    return {run: frozenset(pseudonyms) for run, pseudonyms in students.items()}


def _staff_enrolments(build: Snapshot, name: str) -> list[NamedNode]:
    """Those of the member of staff with this id, user name or address. None, if it could be two people."""
    texts = {Literal(xml_safe(spelling)) for spelling in (name, name.lower())}
    people = [person for text in texts for person in build.subjects(LAKB.personId, text)]
    named = [enrolment for person in people for enrolment in build.subjects(LAKB.person, person)]
    named += [node for term in _ACCOUNT_NAMES for text in texts for node in build.subjects(term, text)]
    staff = [enrolment for enrolment in named if build.one(enrolment, LAKB.role) == LAKB.StaffRole]
    return staff if len({pseudonym_in(enrolment.value) for enrolment in staff}) == 1 else []


def _other_ids(build: Snapshot, staff: list[NamedNode]) -> set[str]:
    """The ids, user names and addresses in one person's enrolments, apart from any that a colleague also has."""
    ids = {build.text(build.one(enrolment, LAKB.person), LAKB.personId) for enrolment in staff}
    ids |= {build.text(enrolment, term) for enrolment in staff for term in _ACCOUNT_NAMES}
    return {id_ for id_ in ids if id_ and _staff_enrolments(build, id_)}


def _is_teaching(build: Snapshot, enrolment: NamedNode) -> bool:
    return build.text(enrolment, LAKB.hasWithdrawn) != "true" and not build.one(enrolment, ATTR.visitor)


def _run_of(build: Snapshot, enrolment: NamedNode) -> str:
    return build.one(build.one(enrolment, LAKB.inRun), LAKB.runId).value


def _class_size(build: Snapshot, run: str) -> int:
    return int(build.one(build.runs[run], LAKB.students).value)
