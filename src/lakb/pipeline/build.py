"""The pipeline, from sources to the switch."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from lakb.casework.contacts import Contact, contacts_key, read_contacts
from lakb.casework.erasure import Erasures
from lakb.casework.migration import changing
from lakb.casework.suggestions import has_build
from lakb.errors import LakbError, NonConformingError
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.kb.writer import Writer
from lakb.keys import key_of
from lakb.mining import load_miners
from lakb.ontology import Knowledge, read_knowledge
from lakb.pipeline.assembly import Assembler
from lakb.pipeline.effects import effect_facts
from lakb.pipeline.executor import Workers
from lakb.pipeline.facts import FactsFile
from lakb.pipeline.finish import Progress, finish
from lakb.pipeline.intake import Intake, take_in
from lakb.pipeline.mining import Mining, contexts_for
from lakb.pipeline.notes import (
    date_notes,
    lost_runs,
    lost_students,
    readers_notes,
    report_failures,
    shortened,
    some_of,
)
from lakb.pipeline.purging import in_casework, purge_people, purge_runs
from lakb.pipeline.request import Request
from lakb.queries.snapshot import open_snapshot
from lakb.sources import remote
from lakb.sources.faults import Fault
from lakb.sources.files import SourceFile, find_files
from lakb.version import code_version, knowledge_version


@dataclass(frozen=True)
class Built:
    changed: bool
    notes: list[str] = field(default_factory=list)
    errors: list[LakbError] = field(default_factory=list)
    """Of held runs and failed miners, which do not stop a build."""

    def raise_if_incomplete(self) -> None:
        if self.errors:
            raise type(self.errors[0])("\n".join(map(str, self.errors)))


def build_folder(
    folder: Folder, request: Request, force: bool, progress: Progress, accept_changes: bool = False
) -> Built:
    """Build the knowledge base, unless nothing has changed.

    Args:
        folder: Where it is, or is to be made.
        request: The sources, date and settings.
        force: Ignore the caches.
        progress: Told the name of each stage as it starts.
        accept_changes: Take sources that have shrunk.
    """
    settings = request.settings
    knowledge, miners = read_knowledge(settings.rules), load_miners(settings.only)
    request.check_paths()
    with changing(folder, create=True) as casework:
        erasures, last = Erasures.of(folder), folder.manifest()
        if last.get("erased", 0) != len(erasures.tokens):
            purge_people(folder, erasures)
        for mirror, url in request.urls.items():
            progress("fetching")
            remote.fetch(url, mirror, settings, erasures.among)
        broken: list[Fault] = []
        files = find_files(request.sources, folder.scratch, broken)
        with casework.reading() as database:
            contacts, in_history = read_contacts(database), has_build(database, last.get("history"))
        inputs = _inputs(request, files, knowledge, erasures, contacts)
        if not (force or broken) and last.get("inputs") == inputs and in_history and folder.intact():
            request.save(folder)
            return Built(False, request.notes)
        assembler = Assembler(knowledge, settings.thresholds)
        contexts = contexts_for(miners, settings, assembler.ontology)
        if force:
            shutil.rmtree(folder.cache, ignore_errors=True)

        with closing(Workers(settings.workers)) as workers:
            progress("reading")
            intake = take_in(folder, request, files, broken, miners, accept_changes, workers)
            institution, holds = intake.institution, intake.holds

            progress("mining")
            mining, names = Mining(institution, miners, contexts), Names(settings.base_iri, folder.key())
            writer = Writer(assembler.ontology, names)
            last_facts = folder.build(last["build"]) / "facts.parquet"
            # A default export holds the build's name, so that must not change with the contacts.
            name = _inputs(request, files, knowledge, erasures, ())
            facts = FactsFile(institution, assembler.ontology, writer, miners, contexts, name, last_facts)
            mining.run(workers, settings.scheduler, facts.add)
        in_graph = {run for run in intake.expired if holds.last.iris.run(run) in holds.last.days}
        dropped = sorted(in_graph | in_casework(casework, intake.expired))
        contacts = [contact for contact in contacts if contact.run not in intake.expired]
        failure = report_failures(folder, facts.skipped)

        def assemble() -> list[str]:
            progress("writing triples")
            effects = effect_facts(folder, institution, names, contacts, holds.reasons)
            facts.write(folder.next_build() / "facts.parquet", holds.reasons, [*holds.facts(), effects])
            manifest = {
                "as_of": request.as_of.isoformat(),
                "inputs": None if failure or holds.error() else inputs,
                **settings.model_dump(
                    include={"base_iri", "minimum_group", "capacity", "timezone", "lottery", "seed"}
                ),
            }
            patching = not (force or accept_changes)
            return finish(
                folder, assembler, manifest, contacts, progress, dropping=bool(dropped), patching=patching
            )

        warnings = _holding_at_faults(assemble, intake)
        holds.next_baseline().write(folder)
        request.save(folder)
        surveys = {key for run in institution.surveyed.values() for key in (run.key, run.records)}
        institution.cache.keep_only((surveys | mining.keys | facts.keys) - facts.failed_keys)
        snapshot = open_snapshot(folder, casework)
        notes = [
            *request.notes,
            *readers_notes(folder, institution.catalogue),
            *date_notes(snapshot),
            *lost_runs(contacts, {*institution.catalogue.runs, *snapshot.runs}),
            *([f"Past their retention, and dropped: {some_of(dropped)}."] if dropped else []),
            *lost_students(contacts, snapshot),
            *warnings,
        ]
        if intake.expired:
            purge_runs(casework, institution.catalogue, intake.expired)
        return Built(True, shortened(notes, folder), [error for error in (holds.error(), failure) if error])


def _holding_at_faults(assemble: Callable[[], list[str]], intake: Intake) -> list[str]:
    """Assemble the graph. If only some runs break its shapes, hold those and assemble it again."""
    try:
        try:
            return assemble()
        except NonConformingError as error:
            intake.holds.add_nonconforming(error, {run.id: run.live for run in intake.institution.runs})
        return assemble()
    except NonConformingError as error:
        raise NonConformingError(f"{error}\nThe knowledge base was left as it was.") from None


def _inputs(
    request: Request,
    files: list[SourceFile],
    knowledge: Knowledge,
    erasures: Erasures,
    contacts: Sequence[Contact],
) -> str:
    """A key that changes with everything on which a build depends."""
    aliases = request.settings.reading.aliases
    return key_of(
        code_version(),
        knowledge_version(),
        request.as_of,
        request.settings.model_dump_json(exclude={"workers", "scheduler"}),
        [(file.name, file.digest) for file in files],
        aliases and aliases.is_file() and aliases.read_bytes(),
        knowledge,
        contacts_key(contacts),
        erasures.tokens,
    )
