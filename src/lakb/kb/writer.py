"""The one writer that turns any findings into triples. The ontology's ranges say how each column is written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.errors import nearest
from lakb.kb.names import ENROLMENT, PERSON, Names, attribute_iri, folder_of, segment
from lakb.kb.triples import frame_of, together
from lakb.ontology import Ontology
from lakb.ontology.terms import LAKB, OWL, PROV, RDF, RDFS, SKOS, XSD, local_name
from lakb.records.findings import ATTRIBUTE, Table
from lakb.text import NOT_XML

KEYS = ("person", "id")
BACKBONE = ("Enrolment", "CourseRun", "Resource", "Assessment")
PEOPLE = ("Student", "StaffMember")

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPES |= dict.fromkeys(NOT_XML, "\ufffd")


@dataclass(frozen=True)
class Values:
    """A column, or the items of a column of lists."""

    each: pl.Expr
    all: pl.Series

    def mapped(self, function: Callable[[str], str]) -> pl.Expr:
        distinct = self.all.unique().drop_nulls().cast(pl.String)
        results = pl.Series(list(map(function, distinct.to_list())), dtype=pl.String)
        return self.each.cast(pl.String).replace_strict(distinct, results, return_dtype=pl.String)


class Writer:
    def __init__(self, ontology: Ontology, names: Names) -> None:
        self.ontology = ontology
        self.names = names
        self.pseudonym, self.segment = cache(names.pseudonym), cache(segment)
        self.terms = {local_name(term.value) for term in ontology.subjects(RDF.type) if term in LAKB}
        ranges = [link for link in ontology.links(RDFS.range) if link[0] in LAKB]
        concepts = [term for term in ontology.subjects(RDFS.subClassOf, SKOS.Concept) if term in LAKB]
        self.fingerprint = (names.base, names.pseudonym(""), repr([sorted(self.terms), ranges, concepts]))
        """All that the triples depend on beside the tables."""

    def triples(self, table: Table, run: str | None, generator: NamedNode | None = None) -> pl.DataFrame:
        """A table's triples. `generator` is the miner's run that found them, unless they are plain records."""
        self._known(table.of)
        rows = table.rows
        single = [value.alias(str(term)) for term, value in self._implied(table, run, generator)]
        lists: list[pl.Expr] = []
        labels = []
        for column in rows.drop(KEYS, strict=False):
            listed = column.dtype == pl.List
            values = Values(pl.element(), column.explode()) if listed else Values(pl.col(column.name), column)
            if column.name.startswith(ATTRIBUTE):
                name = column.name.removeprefix(ATTRIBUTE)
                term, written = NamedNode(attribute_iri(name)), _attribute_values(values.each)
                labels += [(term, RDFS.label, Literal(name)), (term, RDF.type, OWL.DatatypeProperty)]
            else:
                term = self._known(column.name)
                written = self._values(values, term, None if column.name in table.across else run)
            # Two attributes may come to one term, so each keeps its place until the names are settled.
            place = f"{term} {column.name}"
            (lists if listed else single).append(
                (pl.col(column.name).list.eval(written) if listed else written).alias(place)
            )
        wide = rows.with_columns(*single, *lists, self._subjects(table, run).alias(" s"))

        def long(columns: list[pl.Expr]) -> pl.DataFrame:
            names = [column.meta.output_name() for column in columns]
            found = wide.unpivot(names, index=" s", variable_name=" p", value_name=" o")
            terms = pl.col(" p").replace_strict(names, [name.partition(" ")[0] for name in names])
            return found.select(s=" s", p=terms, o=" o")

        return together(
            [frame_of(labels), long(single), *([long(lists).explode("o")] if lists else [])]
        ).drop_nulls()

    def _subjects(self, table: Table, run: str | None) -> pl.Expr:
        if table.of == "CourseRun":
            return pl.lit(f"<{self.names.run(str(run))}>")
        if table.of in ("Enrolment", *PEOPLE):
            return self._nodes(table.of, _key(table, "person"), run)
        if "person" not in table.rows.columns:
            return self._nodes(table.of, _key(table, "id"), run)
        stem = (
            self._nodes("Enrolment", _key(table, "person"), run).str.strip_suffix(">")
            + "/"
            + folder_of(table.of)
        )
        return (
            stem + _key(table, "id").mapped(segment) + ">" if "id" in table.rows else stem.str.head(-1) + ">"
        )

    def _implied(
        self, table: Table, run: str | None, generator: NamedNode | None
    ) -> Iterator[tuple[NamedNode, pl.Expr]]:
        """What each subject gets without a column for it: its class, its place and its origin."""
        if generator and table.of in BACKBONE:
            yield PROV.wasInfluencedBy, pl.lit(str(generator))
            return
        if table.adds:
            return
        yield RDF.type, pl.lit(str(LAKB[table.of]))
        if generator:
            yield PROV.wasGeneratedBy, pl.lit(str(generator))
        if table.of == "Enrolment":
            yield LAKB.person, self._nodes("Student", _key(table, "person"), run)
        if "person" in table.rows.columns and table.of not in ("Enrolment", *PEOPLE):
            yield LAKB.about, self._nodes("Enrolment", _key(table, "person"), run)
        elif run is not None and table.of not in ("CourseRun", *PEOPLE):
            yield LAKB.inRun, pl.lit(f"<{self.names.run(run)}>")

    def _values(self, values: Values, term: NamedNode, run: str | None) -> pl.Expr:
        kind = self.ontology.one(term, RDFS.range)
        if kind is None:
            raise ValueError(f"lakb:{local_name(term.value)} needs an rdfs:range.")
        if values.all.null_count() == len(values.all):
            return values.each.cast(pl.String)
        if kind in XSD:
            return _literals(values.each, values.all.dtype, kind)
        if SKOS.Concept in self.ontology.objects(kind, RDFS.subClassOf):
            return values.mapped(lambda name: str(self._known(name)))
        return self._nodes(local_name(kind.value), values, run)

    def _nodes(self, of: str, ids: Values, run: str | None) -> pl.Expr:
        if of == "CourseRun":
            return ids.mapped(lambda id_: f"<{self.names.run(id_)}>")
        if of in PEOPLE:
            start, name = self.names.base + PERSON, self.pseudonym
        elif of == "Enrolment":
            start, name = self.names.within(run) + ENROLMENT, self.pseudonym
        else:
            start, name = self.names.within(run) + folder_of(of), self.segment
        return ids.mapped(lambda id_: f"<{start}{name(id_)}>")

    def _known(self, name: str) -> NamedNode:
        if name not in self.terms:
            raise ValueError(f"lakb:{name} is not in the ontology.{nearest(name, self.terms)}")
        return LAKB[name]


def _key(table: Table, name: str) -> Values:
    return Values(pl.col(name), table.rows[name])


def _literals(values: pl.Expr, dtype: pl.DataType, datatype: NamedNode) -> pl.Expr:
    if datatype == XSD.string:
        return '"' + values.cast(pl.String).str.replace_many(_ESCAPES) + '"'
    if dtype.is_float():
        values = pl.when(values.is_finite()).then(values.round() if datatype == XSD.integer else values)
    if datatype == XSD.integer:
        values = values.cast(pl.Int64)
    elif datatype == XSD.decimal:
        fixed = values.cast(pl.Float64).round(6).cast(pl.Decimal(38, 6)).cast(pl.String)
        values = fixed.str.strip_chars_end("0").str.strip_suffix(".")
    elif datatype == XSD.dateTime:
        values = values.dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
    return '"' + values.cast(pl.String) + f'"^^{datatype}'


def _attribute_values(text: pl.Expr) -> pl.Expr:
    """Numbers become numbers, so that rules can compare them, unless that would change them, as with `007`."""
    is_decimal = text.str.contains(r"^-?(0|[1-9][0-9]{0,14})\.[0-9]{1,15}$")
    places = pl.when(is_decimal).then(text.str.extract(r"\.(\d+)").str.len_bytes())
    # A last 0 is padding if all values have as many places. Otherwise they are labels: 1.10 is not 1.1.
    are_labels = text.str.contains(r"\.\d+0$").any() & (places.drop_nulls().n_unique() > 1)
    return (
        pl.when(text.str.contains(r"^(0|-?[1-9][0-9]{0,14})$"))
        .then('"' + text + f'"^^{XSD.integer}')
        .when(is_decimal & ~are_labels)
        .then('"' + text + f'"^^{XSD.decimal}')
        .otherwise(_literals(text, pl.String(), XSD.string))
    )
