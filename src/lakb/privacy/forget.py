"""Erase a student from a knowledge base, without its sources."""

from lakb.casework.contacts import read_contacts
from lakb.casework.database import Casework
from lakb.casework.erased_facts import facts_without
from lakb.casework.erasure import Erasures
from lakb.casework.migration import changing
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.kb.triples import scan
from lakb.ontology import stored_knowledge
from lakb.pipeline.assembly import Assembler
from lakb.pipeline.finish import finish
from lakb.pipeline.purging import purge_people
from lakb.privacy.identity import find_person, ids_of, names_of
from lakb.queries.snapshot import open_snapshot
from lakb.redaction import as_listed, phrases_for
from lakb.sources.roster import with_hashed_mailboxes


def forget_student(folder: Folder, student: str, unseen: bool) -> None:
    with changing(folder) as casework:
        erasures, ids, names = Erasures.of(folder), {student}, set[str]()
        # Someone else may have the id of one who is already forgotten, in another letter case.
        if folder.manifest()["build"] and not erasures.among([student]):
            graph = open_snapshot(folder, casework)
            if person := find_person(graph, student):
                ids, names = ids | ids_of(graph, person), names_of(graph, person)
            elif not unseen:
                raise LakbError(
                    f"There is no student with the id {student!r}. To keep it out of later builds, add --unseen."
                )
        # The list comes first. If anything after it is cut short, nothing is shown until the erasure is finished.
        erasures = erasures.add({*with_hashed_mailboxes(ids), *as_listed(phrases_for(ids, names))})
        purge_people(folder, erasures)
        if folder.manifest()["build"]:
            _rebuild_without(folder, casework, erasures)


def _rebuild_without(folder: Folder, casework: Casework, erasures: Erasures) -> None:
    """Make the next build from the current one's facts. The rules run again, since their results may quote anyone."""
    manifest = folder.built()
    current, target = folder.build(manifest["build"]), folder.next_build()
    facts_without(scan(current / "facts.parquet"), erasures, manifest["base_iri"]).write_parquet(
        target / "facts.parquet"
    )
    with casework.reading() as database:
        contacts = read_contacts(database)
    finish(
        folder,
        Assembler(*stored_knowledge(current), checking=False),
        manifest | {"inputs": None},
        contacts,
        revising=True,
    )
