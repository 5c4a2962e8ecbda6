"""Apply the erasure list to a build's facts."""

import polars as pl

from lakb.casework.erasure import Erasures
from lakb.kb.triples import SUBJECTS_PSEUDONYM
from lakb.ontology.terms import LAKB
from lakb.redaction import Phrases
from lakb.redaction.graph import Withheld, redact


def facts_without(facts: pl.LazyFrame, erasures: Erasures, base: str) -> pl.DataFrame:
    """The facts less those about anyone who was forgotten, and with their ids and names out of the rest."""
    people = facts.filter(p=str(LAKB.personId)).select(SUBJECTS_PSEUDONYM).unique().collect().to_series()
    gone = list(filter(erasures.covers, people))
    theirs = pl.any_horizontal(pl.col("s", "o").str.contains_any(gone)) if gone else pl.lit(False)
    # An error's text may quote anyone's records.
    error = pl.when(p=str(LAKB.failedBecause)).then(pl.lit('"Build again to see the error."')).otherwise("o")
    rest = facts.filter(~theirs).with_columns(o=error).collect()
    withheld = Withheld(Phrases.on_list(erasures.among))
    return redact(rest, withheld, base, erasures.key, keep=[str(LAKB.personId), str(LAKB.name)])
