"""Check a user's files against the sources, which is only possible once those are read."""

from collections.abc import Sequence

import polars as pl

from lakb.errors import nearest
from lakb.kb.triples import quads_of
from lakb.ontology import Ontology
from lakb.ontology.rules import Rule
from lakb.ontology.terms import ATTR, LAKB
from lakb.ontology.unknown_terms import check_terms


def check_against_sources(ontology: Ontology, rules: Sequence[Rule], facts: pl.LazyFrame) -> list[str]:
    """Refuse a mistyped attribute, and give a note for each column, value or title that no run has.

    Args:
        ontology: With the user's files.
        rules: Its compiled rules.
        facts: The triples that come from the sources.
    """
    if not ontology.own:
        return []
    properties = facts.select(pl.col("p").unique()).collect()["p"]
    notes = check_terms(
        ontology, rules, attributes=[p[1:-1] for p in properties if p.startswith(f"<{ATTR.iri}")]
    )
    for place, term, text in dict.fromkeys(ontology.mentions):
        if text is None or (term != LAKB.title and term not in ATTR) or str(term) not in properties:
            continue
        stated = quads_of(facts.select("s", "p", "o").filter(p=str(term)).unique("o").collect())
        values = {quad.object.value for quad in stated}
        if text.lower() not in map(str.lower, values):
            longer = [value for value in values if text.lower() in value.lower()]
            hint = f" Did you mean {min(longer)!r}?" if longer else nearest(text, values)
            what = "nothing has the title" if term == LAKB.title else "nobody has the value"
            notes.append(f"{place}: {what} {text!r}.{hint}")
    return notes
