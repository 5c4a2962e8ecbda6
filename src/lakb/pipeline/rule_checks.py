"""Check a user's files against the sources, which is only possible once those are read."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.errors import nearest
from lakb.kb.triples import O, S, quads_of
from lakb.ontology import Ontology
from lakb.ontology.rules import Rule
from lakb.ontology.terms import ATTR, LAKB
from lakb.ontology.titles import names_of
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
        values = _values(facts, term)
        if term == LAKB.title and (meant := {value for value in values if text.lower() in names_of(value)}):
            notes += _ambiguous(place, text, meant, facts)
        elif text.lower() not in map(str.lower, values):
            longer = [value for value in values if text.lower() in value.lower()]
            hint = f" Did you mean {min(longer)!r}?" if longer else nearest(text, values)
            what = "nothing has the title" if term == LAKB.title else "nobody has the value"
            notes.append(f"{place}: {what} {text!r}.{hint}")
    return notes + _untracked(ontology, facts)


def _ambiguous(place: str, text: str, titles: set[str], facts: pl.LazyFrame) -> list[str]:
    """A note if two of a run's assessments, or two of its resources, have one of the `titles`."""
    things = facts.filter(O.is_in([str(Literal(title)) for title in titles]), p=str(LAKB.title))
    alike = things.filter(pl.len().over(S.str.replace("[^/]*$", "")) > 1)
    if not (found := _values(alike, LAKB.title)):
        return []
    listed = ", ".join(map(repr, sorted(found)))
    return [f"{place}: {text!r} names more than one thing in a run ({listed}), and any of them counts."]


def _untracked(ontology: Ontology, facts: pl.LazyFrame) -> list[str]:
    """A dry run works on the last build's facts, which say who has opened only the resources tracked then."""
    if not (wanted := {title.value.lower() for _, title in ontology.links(LAKB.tracksResource)}):
        return []
    tracked = facts.filter(p=str(LAKB.tracked)).select("s")
    wanted = (wanted & _names(facts)) - _names(facts.join(tracked, on="s", how="semi"))
    return [
        f"Who has opened {title!r} is not known. A build finds it out for each live run that has a log."
        for title in sorted(wanted)
    ]


def _names(facts: pl.LazyFrame) -> set[str]:
    return {name for title in _values(facts, LAKB.title) for name in names_of(title)}


def _values(facts: pl.LazyFrame, term: NamedNode) -> set[str]:
    stated: Any = quads_of(facts.select("s", "p", "o").filter(p=str(term)).unique("o").collect())
    return {quad.object.value for quad in stated}
