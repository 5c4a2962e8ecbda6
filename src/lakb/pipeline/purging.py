"""Delete personal data of people who were forgotten, and of runs past their retention."""

import shutil
from collections.abc import Collection, Mapping
from datetime import date, timedelta

from lakb.casework.access import last_accesses
from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.casework.suggestions import last_days
from lakb.holds.sizes import Baseline
from lakb.kb.folder import Folder
from lakb.sources import remote
from lakb.sources.catalogue import Catalogue


def purge_people(folder: Folder, erasures: Erasures) -> None:
    """From everything but the builds."""
    Casework(folder.casework).enforce(erasures)
    Baseline.read(folder).without(erasures.covers).write(folder)
    remote.erase(folder.mirrors, erasures.among)
    if folder.cache.exists():
        shutil.rmtree(folder.cache)
    for report in (folder.rejected, folder.failures, folder.notes):
        report.unlink(missing_ok=True)


def expired_runs(
    casework: Casework, ends: Mapping[str, date | None], as_of: date, days: int | None
) -> set[str]:
    """The runs that ended, and were last ranked or had a contact, more than `days` ago. A live run's end is None."""
    if days is None:
        return set()
    with casework.reading() as database:
        used, seen = last_days(database), last_accesses(database)
    limit = min(as_of, date.today()) - timedelta(days)
    # A look at a run does not put off its removal.
    return {
        run for run, end in (seen | used | dict(ends)).items() if end and max(end, used.get(run, end)) < limit
    }


def in_casework(casework: Casework, runs: Collection[str]) -> set[str]:
    """Those of the runs of which casework still holds anything."""
    if not runs:
        return set()
    with casework.reading() as database:
        return (last_days(database) | last_accesses(database)).keys() & set(runs)


def purge_runs(casework: Casework, catalogue: Catalogue, runs: Collection[str]) -> None:
    """A file that holds one of the runs leaves the cache, and so is read again in each build."""
    if stored := in_casework(casework, runs):
        casework.delete("run", stored.__contains__)
    for group in catalogue.groups:
        if any(part.run in runs for part in group.parts):
            shutil.rmtree(group.folder)
