"""Whom a request about personal data concerns, and all the ids that they go by."""

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError
from lakb.ontology.terms import ATTR, LAKB, OWL, RDF
from lakb.queries.snapshot import Snapshot
from lakb.sources.roster import OTHER_ID
from lakb.sources.table import fold


def find_person(graph: Snapshot, student: str) -> NamedNode | None:
    """Whose id, e-mail address or user name this is. No near miss is suggested: an erasure cannot be undone."""
    if len(named := graph.people_with_id(student)) == 1:
        return named[0]

    def bearers(terms: list[NamedNode]) -> set[NamedNode]:
        links = (link for term in terms for link in graph.links(term))
        return {
            graph.one(e, LAKB.person) for e, value in links if value.value.casefold() == student.casefold()
        }

    if len(people := bearers(_id_terms(graph))) == 1:
        return people.pop()
    if people := set(named) or people or bearers([LAKB.name]):
        ids = ", ".join(sorted(repr(graph.text(person, LAKB.personId)) for person in people))
        raise LakbError(f"{student!r} is not an id, but describes {ids}. Give the id.")
    return None


def _id_terms(graph: Snapshot) -> list[NamedNode]:
    terms = [term for term in graph.subjects(RDF.type, OWL.DatatypeProperty) if term in ATTR]
    return [term for term in terms if OTHER_ID.fullmatch(fold(graph.label(term)))]


def ids_of(graph: Snapshot, person: NamedNode) -> set[str]:
    """Their id, and any e-mail address or user name by which a later export might know them and nobody else."""
    student, theirs = graph.one(person, LAKB.personId).value, set(graph.subjects(LAKB.person, person))
    keys = _id_terms(graph)
    values = {(key, value) for key in keys for enrolment in theirs for value in graph.objects(enrolment, key)}
    own = {value.value for key, value in values if theirs.issuperset(graph.subjects(key, value))}
    return {student} | {id_ for id_ in own if not graph.subjects(LAKB.personId, Literal(id_))}


def names_of(graph: Snapshot, person: NamedNode) -> set[str]:
    """Their names, but for any that someone else has too."""
    theirs = set(graph.subjects(LAKB.person, person))
    names = {name for enrolment in theirs for name in graph.objects(enrolment, LAKB.name)}
    return {name.value for name in names if theirs.issuperset(graph.subjects(LAKB.name, name))}
