"""The pipeline, from sources to the switch."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakb.casework.contacts import Contact, contacts_key, read_contacts
from lakb.casework.migration import changing
from lakb.casework.suggestions import has_build
from lakb.errors import MinerFailedError
from lakb.kb.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.kb.writer import Writer
from lakb.keys import key_of
from lakb.mining import load_miners
from lakb.ontology import Knowledge, read_knowledge
from lakb.ontology.terms import LAKB
from lakb.pipeline.assembly import Assembler
from lakb.pipeline.cache import Cache
from lakb.pipeline.facts import FactsFile
from lakb.pipeline.finish import Progress, finish
from lakb.pipeline.forget import purge
from lakb.pipeline.last_build import last_build
from lakb.pipeline.mining import Mining, SurveyedInstitution, contexts_for
from lakb.pipeline.request import Request
from lakb.pipeline.survey import survey_runs
from lakb.pipeline.version import code_version, knowledge_version
from lakb.queries import KnowledgeBase
from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_notes
from lakb.records.findings import Skipped
from lakb.sources import read_sources, remote
from lakb.sources.catalogue import Catalogue
from lakb.sources.files import SourceFile, find_files
from lakb.sources.rejected import write_rejected

SHOWN_FAILURES = 10
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    changed: bool
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """The lines of the error to raise, if any miner failed."""

    def raise_failures(self) -> None:
        if self.failures:
            raise MinerFailedError("\n".join(self.failures))


def build_folder(folder: Folder, request: Request, force: bool, progress: Progress) -> Built:
    """Build the knowledge base, unless nothing has changed.

    Args:
        folder: Where it is, or is to be made.
        request: The sources, date and settings.
        force: Ignore the caches.
        progress: Told the name of each stage as it starts.
    """
    settings, as_of = request.settings, request.as_of
    knowledge, miners = read_knowledge(settings.rules), load_miners(settings.only)
    request.check_paths()
    with changing(folder, create=True) as casework:
        names, erasures, last = Names(settings.base_iri, folder.key()), Erasures.of(folder), folder.manifest()
        if last.get("erased", 0) != len(erasures.tokens):
            purge(folder, erasures)
        for mirror, url in request.urls.items():
            progress("fetching")
            remote.fetch(url, mirror, settings, erasures.among)
        files = find_files(request.sources, folder.scratch)
        with casework.reading() as database:
            contacts, in_history = read_contacts(database), has_build(database, last.get("history"))
        inputs = _inputs(request, files, knowledge, erasures, contacts)
        if not force and last.get("inputs") == inputs and in_history and folder.intact():
            request.save(folder)
            return Built(False, request.notes)
        assembler = Assembler(knowledge, settings.thresholds)
        contexts = contexts_for(miners, settings, assembler.ontology)
        if force:
            shutil.rmtree(folder.cache, ignore_errors=True)

        progress("reading")
        catalogue = read_sources(
            files, settings, folder.cache / "records", erasures.among, code_version(), last_build(folder)
        )
        for tally in catalogue.tallies:
            logger.info(
                "%s: %s, %d rows read, %d rejected", tally.file, tally.format, tally.read, len(tally.rejected)
            )
        cache = Cache(folder.cache / "findings")
        runs = survey_runs(catalogue, as_of, miners, cache)

        progress("mining")
        institution = SurveyedInstitution(catalogue, as_of, runs, cache, folder.cache / "models")
        mining = Mining(institution, miners, contexts)
        facts = FactsFile(institution, Writer(assembler.ontology, names), miners, contexts)
        mining.run(settings.workers, settings.scheduler, facts.add)
        failures = _report_failures(folder, facts.skipped)

        progress("writing triples")
        facts.write(folder.next_build() / "facts.parquet")

        manifest = {
            "as_of": as_of.isoformat(),
            "inputs": None if failures else inputs,
            **settings.model_dump(include={"base_iri", "minimum_group", "capacity", "timezone"}),
        }
        warnings = finish(folder, assembler, manifest, contacts, progress)
        request.save(folder)
        surveys = {key for run in runs.values() for key in (run.key, run.records)}
        cache.keep_only((surveys | mining.keys | facts.keys) - facts.failed_keys)
        notes = [
            *_readers_notes(folder, catalogue),
            *_date_notes(KnowledgeBase(folder).now()),
            *_lost_runs(contacts, catalogue),
        ]
        return Built(True, [*request.notes, *notes, *warnings], failures)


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
        erasures,
    )


def _report_failures(folder: Folder, skipped: Mapping[tuple[str | None, str], Skipped]) -> list[str]:
    """Keep the failed miners' tracebacks in the folder, since they may quote records. Gives a summary."""
    failures = {
        f"{miner} failed on {run or 'the institution'}: {result.reason}": result.traceback or ""
        for (run, miner), result in skipped.items()
        if result.failed
    }
    if not failures:
        folder.failures.unlink(missing_ok=True)
        return []
    report = "\n".join(f"{line}\n{traceback}" for line, traceback in sorted(failures.items()))
    logger.info("%s", report)
    folder.write(folder.failures.name, report.encode(errors="replace").decode())
    closing = f"The build was finished without those findings. The tracebacks are in {folder.failures}."
    return [*sorted(failures)[:SHOWN_FAILURES], closing]


def _readers_notes(folder: Folder, catalogue: Catalogue) -> list[str]:
    if any(tally.rejected for tally in catalogue.tallies):
        write_rejected(catalogue.tallies, folder.rejected)
        return [*catalogue.notes, f"The rejected rows are listed in {folder.rejected}."]
    folder.rejected.unlink(missing_ok=True)
    return catalogue.notes


def _lost_runs(contacts: Sequence[Contact], catalogue: Catalogue) -> list[str]:
    runs = sorted({contact.run for contact in contacts} - set(catalogue.runs))
    if not runs:
        return []
    return [
        f"The action log has entries for runs that the sources lack: {', '.join(runs)}. "
        "If a run has a new name, give it the old one in reading.runs, or its contacts do not count."
    ]


def _date_notes(snapshot: Snapshot) -> list[str]:
    if not snapshot.subjects(LAKB.status, LAKB.Live):
        as_of = snapshot.manifest["as_of"]
        return [f"No run is live on {as_of}, so nobody has actions. Use --as-of to see an earlier day."]
    return stale_notes(snapshot, snapshot.runs)
