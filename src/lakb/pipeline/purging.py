"""Delete personal data of people who were forgotten, and of runs past their retention."""

import shutil
from collections.abc import Collection, Mapping
from datetime import date, timedelta

import polars as pl

from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.casework.suggestions import last_days
from lakb.kb.folder import Folder
from lakb.kb.triples import SUBJECTS_PSEUDONYM
from lakb.ontology.terms import LAKB
from lakb.redaction.graph import Withheld, redact
from lakb.sources import remote
from lakb.sources.catalogue import Catalogue


def purge_people(folder: Folder, erasures: Erasures) -> None:
    """From everything but the builds."""
    Casework(folder.casework).enforce(erasures)
    remote.erase(folder.mirrors, erasures.among)
    if folder.cache.exists():
        shutil.rmtree(folder.cache)
    folder.rejected.unlink(missing_ok=True)
    folder.failures.unlink(missing_ok=True)


def facts_without(facts: pl.LazyFrame, erasures: Erasures, base: str) -> pl.DataFrame:
    """The facts less those about anyone who was forgotten, and with their ids and names out of the rest."""
    people = facts.filter(p=str(LAKB.personId)).select(SUBJECTS_PSEUDONYM).unique().collect().to_series()
    gone = list(filter(erasures.covers, people))
    if not gone:
        return facts.collect()
    theirs = pl.any_horizontal(pl.col("s", "o").str.contains_any(gone))
    # An error's text may quote anyone's records.
    error = pl.when(p=str(LAKB.failedBecause)).then(pl.lit('"Build again to see the error."')).otherwise("o")
    rest = facts.filter(~theirs).with_columns(o=error)
    own, shared = Withheld.of(facts.filter(theirs)), Withheld.of(rest)
    withheld = Withheld(set(own.ids) - set(shared.ids), set(own.people) - set(shared.people))
    return redact(rest.collect(), withheld, base, erasures.key, keep=[str(LAKB.personId), str(LAKB.name)])


def expired_runs(
    casework: Casework, ends: Mapping[str, date | None], as_of: date, days: int | None
) -> set[str]:
    """Those that ended more than `days` ago. A run that only casework still has ended when it was last ranked."""
    if days is None:
        return set()
    with casework.reading() as database:
        known = {**last_days(database), **ends}
    return {run for run, end in known.items() if end and end < min(as_of, date.today()) - timedelta(days)}


def purge_runs(casework: Casework, catalogue: Catalogue, runs: Collection[str]) -> None:
    casework.delete("run", runs.__contains__)
    for group in catalogue.groups:
        if any(part.run in runs for part in group.parts):
            group.rewrite(lambda rows: rows.filter(~pl.col("run").is_in(list(runs))))
            group.save()
