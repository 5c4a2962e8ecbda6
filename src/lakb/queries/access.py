"""Whose data an answer holds, for the access trail."""

from collections.abc import Mapping

from pyoxigraph import NamedNode

from lakb.casework.access import Seen
from lakb.casework.users import Role
from lakb.kb.names import pseudonym_in
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import LAKB
from lakb.queries.library import Query, shipped_queries
from lakb.queries.snapshot import Snapshot


def seen_of_student(snapshot: Snapshot, what: str, student: str, run: str | None = None) -> tuple[Seen, ...]:
    """An entry that says `what` was seen, for each visible enrolment of the `student`, or for that in `run`."""
    person = snapshot.person(student)
    runs = [id_ for id_ in snapshot.enrolments(person) if run is None or id_ == snapshot.run_id(run)]
    return tuple(Seen(what, id_, pseudonym_in(person.value)) for id_ in runs)


def seen_of_many(snapshot: Snapshot, what: str, run: str | None = None) -> tuple[Seen, ...]:
    """Entries that say `what` was seen of all visible students, or of those in `run`."""
    if run is not None:
        return (Seen(what, snapshot.run_id(run)),)
    return (Seen(what),) if snapshot.allows(Role.ANALYST) else tuple(Seen(what, id_) for id_ in snapshot.runs)


def seen_in_query(snapshot: Snapshot, query: Query, parameters: Mapping[str, str]) -> tuple[Seen, ...]:
    """The entries for a `query` with these `parameters`. A shipped one that names nobody gets none."""
    is_shipped = query == shipped_queries("named").get(query.name)
    if is_shipped and LAKB.personId.value not in Sparql(query.text).used():
        return ()
    what = f"query {query.name}" if query.name in snapshot.queries else "SPARQL"
    if (student := parameters.get("student")) is not None:
        return seen_of_student(snapshot, what, student, parameters.get("run"))
    return seen_of_many(snapshot, what, parameters.get("run"))


def seen_in_resource(snapshot: Snapshot, node: NamedNode) -> tuple[Seen, ...]:
    """The entries for the linked data of `node`, if it is a person, an enrolment, or a finding or contact of one."""
    enrolment = snapshot.one(node, LAKB.about) or snapshot.one(node, LAKB.loggedFor) or node
    student = snapshot.text(snapshot.one(enrolment, LAKB.person) or node, LAKB.personId)
    run = snapshot.one(enrolment, LAKB.inRun)
    if student is None:
        return ()
    return seen_of_student(snapshot, "linked data", student, run and snapshot.text(run, LAKB.runId))
