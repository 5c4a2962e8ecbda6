"""Withhold, in a graph's texts and IRIs, what identifies people, and the names of things that few of them used."""

import hmac
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

import polars as pl

from lakb.ontology.terms import ATTR, LAKB, RDFS
from lakb.redaction import containing, spellings, split_at

S, P, O = pl.col("s"), pl.col("p"), pl.col("o")  # noqa: E741
TEXT = O.str.extract(r'(?s)^"(.*)"(?:\^\^<.*>)?$')
IDENTIFYING = r"(?i)mail|user|login|address|phone|number|id>$"
"""In the name of an attribute whose values identify people."""
SHORTEST_NAME = 6
"""A shorter name of a thing could be any word, so it is withheld only where it stands alone."""
_HASHES = r"/[0-9a-f]{16,20}\b"


@dataclass(frozen=True)
class Withheld:
    ids: Collection[str]
    people: Collection[str]
    """Their names."""
    rare: Mapping[str, set[str]] = field(default_factory=dict)
    """By the IRI of a run, the ids and titles of things that few students used. Those may have been made for one."""

    @classmethod
    def of(cls, facts: pl.LazyFrame) -> "Withheld":
        """All that must stay out of a default export: everyone in every run, and every rare name."""
        attribute = P.str.strip_prefix(f"<{ATTR.iri}")
        identifying = (attribute != P) & (attribute.str.contains(IDENTIFYING) | O.str.contains("@"))
        ids, people = (
            facts.filter(rows).select(TEXT.unique()).collect().to_series().to_list()
            for rows in (identifying | (P == str(LAKB.personId)), P == str(LAKB.name))
        )
        rare = facts.filter(p=str(LAKB.rareName)).group_by("s").agg(TEXT).collect()
        return cls(ids, people, {run[1:-1]: set(names) for run, names in rare.iter_rows()})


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
    run = f"^<({pl.escape_regex(base)}run/[^/>]+)"
    is_text = S.str.starts_with(f"<{base}") & O.str.ends_with('"') & ~P.is_in(list(keep))
    names_run = P.is_in([str(LAKB.runId), str(LAKB.course)])
    keyed = triples.with_columns(
        run=pl.when(is_text).then(pl.when(~names_run).then(S.str.extract(run)).fill_null("")),
        is_title=P.is_in([str(LAKB.title), str(RDFS.label)]),
    )
    texts = keyed.drop_nulls("run").select("o", "run", "is_title").unique()
    iris = pl.concat(
        [triples["s"].unique(), triples["o"].filter(triples["o"].str.starts_with(f"<{base}")).unique()]
    )
    iris = iris.filter(iris.str.starts_with(f"<{base}")).unique()
    paths = iris.str.slice(len(base)).str.replace_all(_HASHES, "/")
    paths = pl.Series([unquote(path) if "%" in path else path for path in paths], dtype=pl.String)

    personal = spellings(withheld.ids, withheld.people, pl.concat([texts["o"], paths.unique()]))
    phrases = personal.union(*({name.lower() for name in names} for names in withheld.rare.values()))
    coder = _Coder(key, personal, withheld.rare)
    new_texts = [
        (text, within, is_title, f'"{coder.text(text[1:-1], found, within, is_title)}"')
        for index, found in containing(texts["o"], phrases)
        for text, within, is_title in [texts.row(index)]
    ]
    new_iris = {
        iris[index]: coder.iri(iris[index], found, base) for index, found in containing(paths, phrases)
    }
    changes = pl.DataFrame(new_texts, schema={**texts.schema, "new": pl.String}, orient="row")
    changed = keyed.join(changes, on=texts.columns, how="left", maintain_order="left")
    return changed.select(S.replace(new_iris), P, o=pl.coalesce("new", O.replace(new_iris)))


@dataclass(frozen=True)
class _Coder:
    key: bytes
    personal: set[str]
    rare: Mapping[str, set[str]]

    def text(self, text: str, found: list[str], run: str, may_stand_alone: bool) -> str:
        rare = self.rare.get(run, set())
        if may_stand_alone and text in rare:
            return f"[withheld {self._code(text)}]"
        long_names = {name.lower() for name in rare if len(name) >= SHORTEST_NAME and name in text}
        pieces = split_at(
            text, [phrase for phrase in found if phrase in self.personal or phrase in long_names]
        )
        return "".join(
            f"[withheld {self._code(piece)}]" if at % 2 else piece for at, piece in enumerate(pieces)
        )

    def iri(self, iri: str, found: list[str], base: str) -> str:
        segments = iri[1:-1].removeprefix(base).split("/")
        run = base + "/".join(segments[:2])
        for at, segment in enumerate(segments):
            plain = unquote(segment)
            # The first segments are the run's own name and the kind of thing.
            if self.text(plain, found, run if at > 2 else "", may_stand_alone=True) != plain:
                segments[at] = f"withheld-{self._code(plain)}"
        return f"<{base}{'/'.join(segments)}>"

    def _code(self, text: str) -> str:
        return hmac.digest(self.key, f"withheld {text}".encode(), "sha256").hex()[:10]
