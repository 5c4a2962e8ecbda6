"""Read the sources, and decide which runs are built, which are held, and which are past their retention."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.errors import LakbError
from lakb.holds import Holds
from lakb.holds.sizes import Baseline
from lakb.kb.folder import Folder
from lakb.kb.names import Iris
from lakb.kb.triples import scan
from lakb.keys import key_of
from lakb.mining.miner import Miner
from lakb.pipeline.cache import Cache
from lakb.pipeline.last_build import last_build
from lakb.pipeline.mining import SurveyedInstitution
from lakb.pipeline.purging import expired_runs, facts_without, purge_runs
from lakb.pipeline.request import Request
from lakb.pipeline.survey import survey_runs
from lakb.pipeline.version import code_version
from lakb.sources import refuse_if_unusable, survey_sources
from lakb.sources.faults import Fault
from lakb.sources.files import SourceFile

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    institution: SurveyedInstitution
    holds: Holds
    expired: set[str]
    erasures: Erasures

    def held_facts(self, folder: Folder, iris: Iris) -> list[pl.LazyFrame]:
        if not self.holds.kept:
            return []
        last = scan(folder.build(folder.manifest()["build"]) / "facts.parquet")
        return self.holds.facts(facts_without(last, self.erasures, iris.base).lazy(), iris)

    def baseline(self, request: Request) -> Baseline:
        """What the next build will be compared with."""
        files, erased = self.institution.catalogue.files, len(self.erasures.tokens)
        sizes = {
            name: replace(run.size, files=tuple(key_of(tally.file) for tally in files(name)), erased=erased)
            for name, run in self.institution.surveyed.items()
            if name not in self.holds.reasons
        }
        return Baseline(sizes | self.holds.kept, tuple(map(str, request.sources)), _reading_key(request))


def take_in(
    folder: Folder,
    request: Request,
    files: list[SourceFile],
    broken: list[Fault],
    miners: Sequence[Miner],
    accept_changes: bool,
) -> Intake:
    """`broken` are the archives among the sources that could not be opened."""
    settings, as_of, erasures = request.settings, request.as_of, Erasures.of(folder)
    version, last = key_of(code_version(), settings.retention_days), last_build(request.names_from or folder)
    catalogue = survey_sources(files, settings, folder.cache / "records", erasures.among, version, last)
    for tally in catalogue.tallies:
        logger.info(
            "%s: %s, %d rows read, %d rejected", tally.file, tally.format, tally.read, len(tally.rejected)
        )

    manifest = folder.manifest()
    baseline = (
        Baseline.read(folder.build(manifest["build"]))
        if manifest.get("base_iri") == settings.base_iri
        else Baseline()
    )
    holds = Holds(baseline.only(lambda run: run in settings.runs or not settings.runs))
    catalogue = replace(catalogue, unreadable=[*broken, *catalogue.unreadable])
    holds.add_unreadable(catalogue)
    if not set(catalogue.runs) - holds.reasons.keys():
        refuse_if_unusable(catalogue)
    cache = Cache(folder.cache / "findings")
    runs = survey_runs(catalogue, as_of, miners, cache, holds.reasons)
    if not accept_changes:
        expected = holds.baseline.comparable(map(str, request.sources), _reading_key(request), as_of, runs)
        holds.add_shrunk({name: run.size for name, run in runs.items()}, expected, len(erasures.tokens))
    if not (runs or holds.kept):
        raise LakbError(
            f"No run had begun by {as_of}. Build with a later --as-of, or add a log, marks or posts."
        )

    sizes = {name: run.size for name, run in runs.items()} | holds.kept
    ends = dict.fromkeys(catalogue.runs) | {name: size.end for name, size in sizes.items()}
    casework = Casework(folder.casework)
    if expired := expired_runs(casework, ends, as_of, settings.retention_days):
        purge_runs(casework, catalogue, expired)
        catalogue = survey_sources(files, settings, folder.cache / "records", erasures.among, version, last)
        holds.reasons = {run: reason for run, reason in holds.reasons.items() if run not in expired}
    runs = {name: run for name, run in runs.items() if name not in expired and name not in holds.reasons}
    institution = SurveyedInstitution(catalogue, as_of, runs, cache, folder.cache / "models")
    return Intake(institution, holds, expired, erasures)


def _reading_key(request: Request) -> str:
    return key_of(request.settings.model_dump_json(include={"reading", "moodle", "timezone", "start"}))
