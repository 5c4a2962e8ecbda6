"""Withhold, in a graph's texts and IRIs, what identifies people, and the names of things that few of them used."""

import hmac
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote

import polars as pl

from lakb.ontology.terms import ATTR, LAKB, RDFS
from lakb.redaction import Phrases, phrases_for

TEXT = pl.col("o").str.extract(r'(?s)^"(.*)"(?:\^\^<.*>)?$').alias("text")
IDENTIFYING = r"(?i)mail|user|login|address|phone|number|id>$"
"""In the name of an attribute whose values identify people."""
SHORTEST_NAME = 6
"""A shorter name of a thing could be any word, so it is withheld only where it stands alone."""


def run_of(term: pl.Expr, base: str) -> pl.Expr:
    """The IRI of the run that a node is or belongs to."""
    return term.str.extract(f"^<({pl.escape_regex(base)}run/[^/>]+)").alias("run")


@dataclass(frozen=True)
class Withheld:
    personal: Phrases
    rare: Mapping[str, set[str]] = field(default_factory=dict)
    """By the IRI of a run, the ids and titles of things that few students used. Those may have been made for one."""

    @classmethod
    def from_exports(cls, facts: pl.LazyFrame, base: str) -> "Withheld":
        """Everyone in every run, and each rare name that is not a common one in another run."""
        term = pl.col("p")
        attribute = term.str.strip_prefix(f"<{ATTR.iri}")
        naming = list(map(str, (LAKB.personId, LAKB.name, LAKB.rareName, LAKB.title)))
        facts = facts.filter(term.is_in(naming) | term.str.starts_with(f"<{ATTR.iri}")).collect().lazy()
        identifying = (attribute != term) & (
            attribute.str.contains(IDENTIFYING) | pl.col("o").str.contains("@")
        )
        ids, people = (
            facts.filter(rows).select(TEXT.unique()).collect().to_series()
            for rows in (identifying | (term == str(LAKB.personId)), term == str(LAKB.name))
        )
        rare, titles = (
            facts.filter(p=str(name)).select(run_of(pl.col("s"), base), TEXT)
            for name in (LAKB.rareName, LAKB.title)
        )
        common = titles.join(rare, on=["run", "text"], how="anti").filter(pl.col("run").is_not_null())
        by_run = rare.join(common, on="text", how="anti").group_by("run").agg("text").collect()
        return cls(
            Phrases.of(phrases_for(ids, people)), {run: set(names) for run, names in by_run.iter_rows()}
        )


def redact(
    triples: pl.DataFrame, withheld: Withheld, base: str, key: bytes, keep: Collection[str] = ()
) -> pl.DataFrame:
    """The triples, with a keyed code in place of what is withheld. Things that were distinct stay so.

    Args:
        triples: Only those about IRIs under `base` are changed.
        withheld: What to look for.
        base: The start of the knowledge base's IRIs.
        key: The secret behind the codes.
        keep: Properties whose values stay as they are.
    """
    subject, term, value = pl.col("s"), pl.col("p"), pl.col("o")
    is_text = subject.str.starts_with(f"<{base}") & value.str.ends_with('"') & ~term.is_in(list(keep))
    names_run = term.is_in([str(LAKB.runId), str(LAKB.course)])
    stated = (
        triples.lazy()
        .with_row_index("row")
        .filter(is_text)
        .select(
            "row",
            "o",
            run=pl.when(~names_run).then(run_of(subject, base)).fill_null(""),
            is_title=term.is_in([str(LAKB.title), str(LAKB.assessmentId), str(RDFS.label)]),
        )
        .collect()
    )
    coder, texts = _Coder(key, withheld), stated.drop("row").unique()
    new_texts = [f'"{coder.text(text[1:-1], run, is_title)}"' for text, run, is_title in texts.iter_rows()]
    changes = texts.with_columns(new=pl.Series(new_texts, dtype=pl.String)).filter(pl.col("new") != value)

    iris = pl.concat(
        [triples["s"].unique(), triples["o"].filter(triples["o"].str.starts_with(f"<{base}")).unique()]
    )
    iris = iris.filter(iris.str.starts_with(f"<{base}")).unique()
    new_iris = {iri: new for iri in iris if (new := coder.iri(iri, base)) != iri}
    changed = stated.join(changes, on=texts.columns)
    values = _replaced(triples["o"], new_iris).scatter(changed["row"], changed["new"])
    return triples.select(_replaced(triples["s"], new_iris), term, values)


def _replaced(terms: pl.Series, new: Mapping[str, str]) -> pl.Series:
    """As `Series.replace`, which would copy the text of every term that stays."""
    rows = terms.is_in(list(new)).arg_true()
    return terms.clone().scatter(rows, terms.gather(rows).replace(new))


class _Coder:
    def __init__(self, key: bytes, withheld: Withheld) -> None:
        self.key, self.withheld, self.segment = key, withheld, cache(self._segment)
        self.long_names = {
            run: sorted(
                (name for name in names if len(name) >= SHORTEST_NAME), key=lambda name: (-len(name), name)
            )
            for run, names in withheld.rare.items()
        }

    def text(self, text: str, run: str, may_stand_alone: bool) -> str:
        if may_stand_alone and text in self.withheld.rare.get(run, ()):
            return self._code(text)
        for name in self.long_names.get(run, ()):
            if name in text:
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", self._code(name), text)
        pieces = self.withheld.personal.split(text)
        return "".join(self._code(piece) if at % 2 else piece for at, piece in enumerate(pieces))

    def iri(self, iri: str, base: str) -> str:
        segments = iri[1:-1].removeprefix(base).split("/")
        run = base + "/".join(segments[:2])
        # The first segments are the run's own name and the kind of thing.
        new = (self.segment(segment, run if at > 2 else "") for at, segment in enumerate(segments))
        return f"<{base}{'/'.join(new)}>"

    def _segment(self, segment: str, run: str) -> str:
        plain = unquote(segment)
        if self.text(plain, run, may_stand_alone=True) == plain:
            return segment
        return self._code(plain).strip("[]").replace(" ", "-")

    def _code(self, text: str) -> str:
        return f"[withheld {hmac.digest(self.key, f'withheld {text}'.encode(), 'sha256').hex()[:10]}]"
