"""Read the sources, and decide which runs are built, which are held, and which are past their retention."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.errors import LakbError
from lakb.holds import Holds
from lakb.holds.carry_over import LastFindings
from lakb.holds.sizes import Baseline
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.keys import key_of
from lakb.mining.miner import Miner
from lakb.pipeline.cache import Cache
from lakb.pipeline.executor import Workers
from lakb.pipeline.institution import SurveyedInstitution
from lakb.pipeline.last_build import last_build
from lakb.pipeline.loader import Loader
from lakb.pipeline.purging import expired_runs
from lakb.pipeline.request import Request
from lakb.pipeline.survey import survey_runs
from lakb.sources import refuse_if_unusable, survey_sources
from lakb.sources.faults import Fault
from lakb.sources.files import SourceFile
from lakb.version import code_version

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    institution: SurveyedInstitution
    holds: Holds
    expired: set[str]


def take_in(
    folder: Folder,
    request: Request,
    files: list[SourceFile],
    broken: list[Fault],
    miners: Sequence[Miner],
    accept_changes: bool,
    workers: Workers,
) -> Intake:
    """`broken` are the archives among the sources that could not be opened."""
    settings, as_of, erasures = request.settings, request.as_of, Erasures.of(folder)
    names, last = Names(settings.base_iri, folder.key()), last_build(request.names_from or folder)
    baseline = Baseline.read(folder)
    workers.expect(len(baseline.runs))
    catalogue = survey_sources(
        files, settings, folder.cache / "records", erasures.among, code_version(), last, workers.map
    )
    catalogue = replace(catalogue, unreadable=[*broken, *catalogue.unreadable])
    for tally in catalogue.tallies:
        logger.info(
            "%s: %s, %d rows read, %d rejected", tally.file, tally.format, tally.read, len(tally.rejected)
        )

    sources = tuple(map(str, request.sources))
    reading = key_of(settings.model_dump_json(include={"reading", "moodle", "start"}))
    expected = baseline.still_expected(sources, reading, catalogue.runs)
    holds = Holds(
        replace(expected, sources=sources, reading=reading), LastFindings(folder, names), settings.runs
    )
    holds.add_unreadable(catalogue, accept_changes)
    if not set(catalogue.runs) - holds.reasons.keys() and not holds.kept:
        refuse_if_unusable(catalogue)
    cache = Cache(folder.cache / "findings")
    loader = Loader(catalogue, as_of, Cache(folder.scratch / "runs"))
    runs = survey_runs(loader, miners, cache, holds.reasons, workers)
    sizes = {
        name: replace(
            run.size.renamed(names.pseudonym),
            files=tuple(key_of(tally.file) for tally in catalogue.files(name)),
        )
        for name, run in runs.items()
    }
    holds.compare(sizes, as_of, accept_changes)
    if not (runs or holds.kept):
        raise LakbError(
            f"No run had begun by {as_of}. Build with a later --as-of, or add a log, marks or posts."
        )

    ends = dict.fromkeys(catalogue.runs) | {run: size.end for run, size in holds.next_baseline().runs.items()}
    holds.expire(expired := expired_runs(Casework(folder.casework), ends, as_of, settings.retention_days))
    runs = {name: run for name, run in runs.items() if name not in expired and name not in holds.reasons}
    return Intake(SurveyedInstitution(loader, runs, cache, folder.cache / "models"), holds, expired)
