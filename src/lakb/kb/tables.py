"""An export's triples as tidy tables: one for each class, with a row for each thing and a column for each property.

The tables are made from the triples that may leave, so they obey the same rules of privacy.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from urllib.parse import unquote

import polars as pl

from lakb.kb.names import ENROLMENT
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import O, P, S
from lakb.ontology import Ontology
from lakb.ontology.terms import ATTR, LAKB, MLS, OWL, PROV, RDF, RDFS, XSD, local_name

KEYS = ("as_of", "run", "student", "id")
_TOLD_BY_KEYS = [str(LAKB[name]) for name in ("inRun", "about", "person", "personId", "runId", "asOf")]
_LEFT_TO_RDF = list(map(str, (PROV.wasInfluencedBy, LAKB.asserts, LAKB.rareName, MLS.hasInput, MLS.executes)))
_TYPES: dict[str, pl.DataType] = {
    XSD.integer.value: pl.Int64(),
    XSD.decimal.value: pl.Float64(),
    XSD.double.value: pl.Float64(),
}
VALUE = pl.col("value")


def tables_of(triples: pl.DataFrame, ontology: Ontology, base: str, as_of: date) -> dict[str, pl.DataFrame]:
    """The tables by name. A property that may have several values gets a table of its own, named after both.

    Args:
        triples: What may be exported, each triple once.
        ontology: Says which classes there are, and gives the concepts' labels.
        base: The start of the knowledge base's IRIs.
        as_of: The build's date, which every row has.
    """
    is_data = S.str.starts_with(f"<{base}")
    members = _members(triples.filter(is_data, P == TYPE), ontology)
    keys = _keys(triples, members["s"], base).with_columns(as_of=as_of)
    names = _names(triples.filter(~is_data), keys)
    repeatable = {TYPE, *map(str, ontology.subjects(LAKB.repeatable))}
    tables: dict[str, pl.DataFrame] = {}
    for kind, facts in _facts_by_class(triples, members):
        rows = keys.join(members.filter(pl.col("class") == kind), on="s", how="semi").sort(
            "run", "student", "id"
        )
        rows = rows.select("s", *(key for key in KEYS if rows[key].count()))
        tables |= _tables(_snake_case(local_name(kind[1:-1])), rows, _cells(facts, names), repeatable)
    return dict(sorted(tables.items()))


def _members(types: pl.DataFrame, ontology: Ontology) -> pl.DataFrame:
    """Each thing (s) with its most general `class` in lakb, such as Enrolment. Miners' measures are things too."""
    classes = [
        kind for kind in ontology.subjects(RDF.type, OWL.Class) if kind in LAKB or kind == MLS.ModelEvaluation
    ]
    general = [
        str(kind)
        for kind in classes
        if not any(parent in LAKB for parent in ontology.objects(kind, RDFS.subClassOf))
    ]
    typed = types.filter(O.is_in(general))
    return typed.sort("o").unique("s", keep="first").select("s", O.alias("class"))


def _facts_by_class(triples: pl.DataFrame, members: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each class, with the triples for its cells. These have its things' further classes, such as a user's own."""
    kinds = pl.Enum(members["class"].unique().sort())
    classes = triples["s"].replace_strict(members["s"], members["class"].cast(kinds), default=None)
    foreign = O.str.contains(r"^<(http://www\.w3\.org/|https://schema\.org/|http://rdfs\.org/)")
    for kind in kinds.categories:
        facts = triples.filter(classes == kind).filter(~P.is_in(_TOLD_BY_KEYS + _LEFT_TO_RDF))
        yield kind, facts.filter((P != TYPE) | ((O != kind) & ~foreign))


def _keys(triples: pl.DataFrame, things: pl.Series, base: str) -> pl.DataFrame:
    """Each thing's `run`, `student` and `id`. The id is the part of its IRI that follows its class."""

    def values(term: str, name: str) -> pl.DataFrame:
        rows = triples.filter(p=str(LAKB[term]))
        return rows.select(pl.col("s").alias(f"{name} node"), _texts(rows["o"]).alias(name))

    pattern = rf"^(?<run>run/[^/]+)?/?(?:{ENROLMENT}(?<person>[^/]+))?/?(?<kind>[^/]+)?/?(?<id>.+)?$"
    parts = S.str.strip_prefix(f"<{base}").str.strip_suffix(">").str.extract_groups(pattern)
    rows = things.to_frame("s").with_columns(parts.struct.unnest())
    ids = {text: unquote(text) for text in rows["id"].drop_nulls().unique()}
    is_person = pl.col("kind") == "person"
    return (
        rows.select(
            "s",
            pl.format("<{}{}>", pl.lit(base), "run").alias("run node"),
            pl.when(is_person)
            .then(S)
            .otherwise(pl.format("<{}person/{}>", pl.lit(base), "person"))
            .alias("student node"),
            pl.col("id").replace(ids),
        )
        .join(values("runId", "run"), on="run node", how="left")
        .join(values("personId", "student"), on="student node", how="left")
        .select("s", "run", "student", "id")
    )


def _names(vocabulary: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """The `name` that stands in a cell for a node (o): a thing's key, or a concept's label."""
    labelled = vocabulary.filter(P == str(RDFS.label)).unique("s", keep="first")
    labels = labelled.select(o="s", name=_texts(labelled["o"]))
    return pl.concat([keys.select(o="s", name=pl.coalesce("id", "student", "run")), labels])


def _cells(facts: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """The facts, each with its `value` as text and its `datatype`."""
    terms = facts.select(O.unique())
    literals = terms.filter(O.str.starts_with('"'))
    literals = literals.with_columns(value=_texts(literals["o"]), datatype=O.str.extract(r'"\^\^<([^"]*)>$'))
    nodes = terms.filter(~O.str.starts_with('"'))
    nodes = nodes.join(names.filter(O.is_in(nodes["o"].implode())), on="o", how="left").select(
        "o", value=pl.coalesce("name", O.str.strip_chars("<>")), datatype=pl.lit(None, pl.String)
    )
    return facts.join(pl.concat([literals, nodes]), on="o")


def _tables(
    name: str, rows: pl.DataFrame, cells: pl.DataFrame, repeatable: set[str]
) -> dict[str, pl.DataFrame]:
    tables, wide = {}, rows
    by_term = {str(term): values for (term,), values in sorted(cells.partition_by("p", as_dict=True).items())}
    for term, column in _column_names(list(by_term)):
        values = by_term[term].select("s", _typed(by_term[term]).alias(column))
        if term in repeatable or values["s"].n_unique() < len(values):
            tables[f"{name}_{column}"] = rows.join(
                values.sort(column), on="s", maintain_order="left_right"
            ).drop("s")
        else:
            wide = wide.join(values, on="s", how="left", maintain_order="left")
    return {name: wide.drop("s"), **tables}


def _column_names(terms: list[str]) -> Iterator[tuple[str, str]]:
    """lakb's own properties choose first, and a name that is taken gets a number."""
    taken = Counter(KEYS)
    for term in sorted(terms, key=lambda term: not term.startswith(f"<{LAKB.iri}")):
        name = local_name(term[1:-1])
        name = (
            "class"
            if term == TYPE
            else f"attr_{name}"
            if term.startswith(f"<{ATTR.iri}")
            else _snake_case(name)
        )
        taken[name] += 1
        yield term, name if taken[name] == 1 else f"{name}_{taken[name]}"


def _typed(cells: pl.DataFrame) -> pl.Expr:
    """The values in the type that they share, or else as text."""
    datatypes = set(cells["datatype"].unique())
    if datatypes == {XSD.boolean.value}:
        return VALUE.is_in(["true", "1"])
    if datatypes == {XSD.date.value}:
        return VALUE.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if datatypes == {XSD.dateTime.value}:
        return VALUE.str.to_datetime("%+", time_zone="UTC", strict=False)
    dtypes = {_TYPES.get(datatype, pl.String()) for datatype in datatypes}
    if dtypes == {pl.Int64(), pl.Float64()}:
        return VALUE.cast(pl.Float64, strict=False)
    return VALUE.cast(dtypes.pop(), strict=False) if len(dtypes) == 1 else VALUE


def _texts(literals: pl.Series) -> pl.Series:
    """The text of literals, whose escapes in N-Triples are also those of JSON."""
    return literals.str.extract(r'(?s)^(".*")').str.json_decode(pl.String)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
