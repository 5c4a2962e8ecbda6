"""Erase a student from a knowledge base, without its sources."""

import shutil

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.casework.contacts import read_contacts
from lakb.casework.database import Casework
from lakb.casework.migration import changing
from lakb.errors import LakbError
from lakb.kb.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.kb.triples import SUBJECTS_PSEUDONYM, scan
from lakb.ontology import stored_knowledge
from lakb.ontology.terms import ATTR, LAKB, OWL, RDF
from lakb.pipeline.assembly import Assembler
from lakb.pipeline.finish import finish
from lakb.queries import KnowledgeBase
from lakb.queries.snapshot import Snapshot
from lakb.sources import remote
from lakb.sources.roster import OTHER_ID, with_hashed_mailboxes
from lakb.sources.table import fold


def forget_student(folder: Folder, student: str, unseen: bool) -> None:
    with changing(folder) as casework:
        erasures = Erasures.of(folder)
        ids = {student}
        if folder.manifest()["build"]:
            graph = KnowledgeBase(folder).now()
            if person := _person(graph, student, unseen or bool(erasures.among([student]))):
                ids |= _ids_of(graph, person)
        # The list comes first: if anything after it is cut short, the next build completes the erasure.
        erasures = erasures.add(folder, with_hashed_mailboxes(ids))
        purge(folder, erasures)
        if folder.manifest()["build"]:
            _rebuild_without(folder, casework, erasures)


def purge(folder: Folder, erasures: Erasures) -> None:
    """Take the forgotten out of everything but the builds."""
    Casework(folder.casework).erase(erasures.covers)
    remote.erase(folder.mirrors, erasures.among)
    if folder.cache.exists():
        shutil.rmtree(folder.cache)
    folder.rejected.unlink(missing_ok=True)
    folder.failures.unlink(missing_ok=True)


def _person(graph: Snapshot, student: str, unseen: bool) -> NamedNode | None:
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
    if not unseen:
        raise LakbError(
            f"There is no student with the id {student!r}. To keep it out of later builds, add --unseen."
        )
    return None


def _id_terms(graph: Snapshot) -> list[NamedNode]:
    terms = [term for term in graph.subjects(RDF.type, OWL.DatatypeProperty) if term in ATTR]
    return [term for term in terms if OTHER_ID.fullmatch(fold(graph.label(term)))]


def _ids_of(graph: Snapshot, person: NamedNode) -> set[str]:
    """Their id, and any e-mail address or user name by which a later export might know them and nobody else."""
    student, theirs = graph.one(person, LAKB.personId).value, set(graph.subjects(LAKB.person, person))
    keys = _id_terms(graph)
    values = {(key, value) for key in keys for enrolment in theirs for value in graph.objects(enrolment, key)}
    own = {value.value for key, value in values if theirs.issuperset(graph.subjects(key, value))}
    return {student} | {id_ for id_ in own if not graph.subjects(LAKB.personId, Literal(id_))}


def _rebuild_without(folder: Folder, casework: Casework, erasures: Erasures) -> None:
    """Make the next build from the current one's facts, less those about anyone who was forgotten.

    The rules are applied again, since what they derived for others may quote the student.
    """
    manifest = folder.built()
    current = folder.build(manifest["build"])
    facts = scan(current / "facts.parquet")
    people = facts.filter(p=str(LAKB.personId)).select(SUBJECTS_PSEUDONYM).unique().collect().to_series()
    gone = list(filter(erasures.covers, people))
    theirs = pl.any_horizontal(pl.col("s", "o").str.contains_any(gone)) if gone else pl.lit(False)
    # An error's text may quote anyone's records.
    error = pl.when(p=str(LAKB.failedBecause)).then(pl.lit('"Build again to see the error."')).otherwise("o")
    facts.filter(~theirs).with_columns(o=error).sink_parquet(folder.next_build() / "facts.parquet")
    with casework.reading() as database:
        contacts = read_contacts(database)
    finish(
        folder, Assembler(*stored_knowledge(current)), manifest | {"inputs": None}, contacts, revising=True
    )
