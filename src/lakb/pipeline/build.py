"""The pipeline, from sources to the switch."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from pyoxigraph import NamedNode

from lakb.casework.contacts import Contact, contacts_key, read_contacts
from lakb.casework.erasure import Erasures
from lakb.casework.migration import changing
from lakb.casework.suggestions import has_build
from lakb.errors import LakbError, MinerFailedError, NonConformingError
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.kb.writer import Writer
from lakb.keys import key_of
from lakb.mining import load_miners
from lakb.ontology import Knowledge, read_knowledge
from lakb.ontology.terms import LAKB
from lakb.pipeline.assembly import Assembler
from lakb.pipeline.effects import effect_facts
from lakb.pipeline.executor import Workers
from lakb.pipeline.facts import FactsFile
from lakb.pipeline.finish import Progress, finish
from lakb.pipeline.intake import Intake, take_in
from lakb.pipeline.mining import Mining, contexts_for
from lakb.pipeline.purging import purge_people, purge_runs
from lakb.pipeline.request import Request
from lakb.queries.snapshot import Snapshot, open_snapshot
from lakb.queries.staleness import stale_notes
from lakb.records.findings import Skipped
from lakb.sources import remote
from lakb.sources.catalogue import Catalogue
from lakb.sources.faults import Fault
from lakb.sources.files import SourceFile, find_files
from lakb.sources.rejected import write_rejected
from lakb.text import counted
from lakb.version import code_version, knowledge_version

SHOWN_FAILURES = 10
logger = logging.getLogger(__name__)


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
        dropped = sorted(run for run in intake.expired if holds.last.iris.run(run) in holds.last.days)
        contacts = [contact for contact in contacts if contact.run not in intake.expired]
        failure = _report_failures(folder, facts.skipped)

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
            return finish(folder, assembler, manifest, contacts, progress, dropping=bool(dropped))

        warnings = _holding_at_faults(assemble, intake)
        holds.next_baseline().write(folder)
        request.save(folder)
        surveys = {key for run in institution.surveyed.values() for key in (run.key, run.records)}
        institution.cache.keep_only((surveys | mining.keys | facts.keys) - facts.failed_keys)
        snapshot = open_snapshot(folder, casework)
        notes = [
            *request.notes,
            *_readers_notes(folder, institution.catalogue),
            *_date_notes(snapshot),
            *_lost_runs(contacts, {*institution.catalogue.runs, *snapshot.runs}),
            *([f"Past their retention, and dropped: {', '.join(dropped)}."] if dropped else []),
            *_lost_students(contacts, snapshot),
            *warnings,
        ]
        if intake.expired:
            purge_runs(casework, institution.catalogue, intake.expired)
        return Built(True, notes, [error for error in (holds.error(), failure) if error])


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


def _report_failures(folder: Folder, skipped: Mapping[tuple[str | None, str], Skipped]) -> LakbError | None:
    """Keep the failed miners' tracebacks in the folder, since they may quote records. Gives the error to raise."""
    failures = {
        f"{miner} failed on {run or 'the institution'}: {result.reason}": result.traceback or ""
        for (run, miner), result in skipped.items()
        if result.failed
    }
    if not failures:
        folder.failures.unlink(missing_ok=True)
        return None
    report = "\n".join(f"{line}\n{traceback}" for line, traceback in sorted(failures.items()))
    logger.info("%s", report)
    folder.write(folder.failures.name, report.encode(errors="replace").decode())
    closing = f"The build was finished without those findings. The tracebacks are in {folder.failures}."
    return MinerFailedError("\n".join([*sorted(failures)[:SHOWN_FAILURES], closing]))


def _readers_notes(folder: Folder, catalogue: Catalogue) -> list[str]:
    if any(tally.rejected for tally in catalogue.tallies):
        write_rejected(catalogue.tallies, folder.rejected)
        return [*catalogue.notes, *catalogue.limits, f"The rejected rows are listed in {folder.rejected}."]
    folder.rejected.unlink(missing_ok=True)
    return [*catalogue.notes, *catalogue.limits]


def _lost_runs(contacts: Sequence[Contact], known: set[str]) -> list[str]:
    runs = sorted({contact.run for contact in contacts} - known)
    if not runs:
        return []
    return [
        f"The action log has entries for runs that the sources lack: {', '.join(runs)}. "
        "If a run has a new name, give it the old one in reading.runs, or its contacts do not count."
    ]


def _lost_students(contacts: Sequence[Contact], snapshot: Snapshot) -> list[str]:
    places = {(contact.run, contact.pseudonym) for contact in contacts if contact.run in snapshot.runs}
    lost = sorted(
        run
        for run, who in places
        if not snapshot.one(NamedNode(snapshot.iris.enrolment(run, who)), LAKB.person)
    )
    if not lost:
        return []
    runs = ", ".join(dict.fromkeys(lost))
    return [
        f"The log has contacts with {counted(len(lost), 'student')} whom {runs} no longer has. "
        "If a student's id has changed, make the new one an alias of the old in reading.aliases."
    ]


def _date_notes(snapshot: Snapshot) -> list[str]:
    if not snapshot.subjects(LAKB.status, LAKB.Live):
        as_of = snapshot.manifest["as_of"]
        return [f"No run is live on {as_of}, so nobody has actions. Use --as-of to see an earlier day."]
    return stale_notes(snapshot, snapshot.runs)
