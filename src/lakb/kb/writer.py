"""The one writer that turns any findings into triples. The ontology's ranges say how each column is written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.errors import nearest
from lakb.kb.names import ENROLMENT, PERSON, Names, folder_of, segment
from lakb.kb.triples import SCHEMA, frame_of
from lakb.ontology import Ontology
from lakb.ontology.terms import LAKB, OWL, PROV, RDF, RDFS, SKOS, XSD, attribute_iri, local_name
from lakb.records.findings import ATTRIBUTE, Table
from lakb.text import NOT_XML

KEYS = ("person", "id")
BACKBONE = ("Enrolment", "CourseRun", "Resource", "Assessment")
PEOPLE = ("Student", "StaffMember")
ACROSS_RUNS = ("Course", "User")
"""Classes whose members belong to no one run, though a run's records give them."""
GENERATOR = "<generator>"
"""Stands for the miner's run, whose name depends on the triples."""

# Columns that the writer adds. No property's name has a space.
RUN, WITHIN, SUBJECT = " run", " within", " subject"
THE_RUN = pl.concat_str(pl.lit("<"), pl.col(WITHIN).str.head(-1), pl.lit(">"))

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPES |= dict.fromkeys(NOT_XML, "\ufffd")


class Writer:
    def __init__(self, ontology: Ontology, names: Names) -> None:
        self.names, self._pseudonym = names, cache(names.pseudonym)
        self.terms = {local_name(term.value) for term in ontology.subjects(RDF.type) if term in LAKB}
        self.ranges = {
            local_name(term.value): kind.value
            for term, kind in ontology.links(RDFS.range)
            if term in LAKB and isinstance(kind, NamedNode)
        }
        self.concepts = {term.value for term in ontology.subjects(RDFS.subClassOf, SKOS.Concept)}
        known = (sorted(self.terms), self.ranges, sorted(self.concepts))
        self.fingerprint = (names.base, names.pseudonym(""), repr(known))
        """All that the triples depend on beside the tables."""

    def triples(self, tables: Iterable[tuple[str | None, Table]], mined: bool = False) -> pl.DataFrame:
        """The tables' triples, each with its `run`. Tables of one shape are written together, whatever their run.

        Args:
            tables: Each with the id of its run, or None for the institution.
            mined: They are a miner's findings and not plain records. `GENERATOR` then stands for the miner's run.
        """
        alike: dict[tuple, list[tuple[str | None, Table]]] = defaultdict(list)
        for run, table in tables:
            alike[run is None, table.of, tuple(table.across), table.adds, *table.rows.schema.items()].append(
                (run, table)
            )
        frames = [pl.DataFrame(schema={"run": pl.String, **SCHEMA})]
        for (institution, *_), group in alike.items():
            rows = pl.concat([table.rows for _, table in group], rechunk=True)
            origin = [place for place, (_, table) in enumerate(group) for _ in range(len(table.rows))]
            places = pl.DataFrame(
                [(run, self.names.within(run)) for run, _ in group],
                schema={RUN: pl.String, WITHIN: pl.String},
                orient="row",
            )
            table = replace(group[0][1], rows=rows.hstack(places[pl.Series(origin, dtype=pl.UInt32)]))
            frames += self._of_table(table, institution, mined)
        return pl.concat(frames).drop_nulls(["s", "o"])

    def _of_table(self, table: Table, institution: bool, mined: bool) -> Iterator[pl.DataFrame]:
        self._known(table.of)
        rows = table.rows.with_columns(self._subjects(table).alias(SUBJECT))
        single = list(self._implied(table, institution, mined))
        for column in table.rows.drop(*KEYS, RUN, WITHIN, strict=False):
            if column.dtype == pl.List:
                items = rows.select(RUN, WITHIN, SUBJECT, column).explode(column.name)
                yield _long(items, [self._statement(items[column.name], table)])
            else:
                single.append(self._statement(column, table))
            if column.name.startswith(ATTRIBUTE):
                name = column.name.removeprefix(ATTRIBUTE)
                term = NamedNode(attribute_iri(name))
                described = frame_of(
                    [(term, RDFS.label, Literal(name)), (term, RDF.type, OWL.DatatypeProperty)]
                )
                yield rows.select(run=pl.col(RUN).unique()).join(described, how="cross")
        if single:
            yield _long(rows, single)

    def _subjects(self, table: Table) -> pl.Expr:
        rows = table.rows
        if table.of == "CourseRun":
            return THE_RUN
        if table.of in ("Enrolment", *PEOPLE):
            return self._nodes(table.of, rows["person"])
        if "person" not in rows.columns:
            return self._nodes(table.of, rows["id"])
        stem = self._nodes("Enrolment", rows["person"]).str.strip_suffix(">") + "/" + folder_of(table.of)
        return stem + _mapped(rows["id"], segment) + ">" if "id" in rows else stem.str.head(-1) + ">"

    def _implied(self, table: Table, institution: bool, mined: bool) -> Iterator[tuple[NamedNode, pl.Expr]]:
        """What each subject gets without a column for it: its class, its place and its origin."""
        if mined and table.of in BACKBONE:
            # For the others it follows from `lakb:asserts`, and would be an eighth of the graph.
            if table.of == "CourseRun":
                yield PROV.wasInfluencedBy, pl.lit(GENERATOR)
            return
        if table.adds:
            return
        yield RDF.type, pl.lit(str(LAKB[table.of]))
        if mined:
            yield PROV.wasGeneratedBy, pl.lit(GENERATOR)
        if table.of == "Enrolment":
            yield LAKB.person, self._nodes("Student", table.rows["person"])
        if "person" in table.rows.columns and table.of not in ("Enrolment", *PEOPLE):
            yield LAKB.about, self._nodes("Enrolment", table.rows["person"])
        elif not institution and table.of not in ("CourseRun", *PEOPLE, *ACROSS_RUNS):
            yield LAKB.inRun, THE_RUN

    def _statement(self, column: pl.Series, table: Table) -> tuple[NamedNode, pl.Expr]:
        """A column's property, and its values as terms."""
        values = pl.selectors.by_name(column.name).as_expr()
        if column.name.startswith(ATTRIBUTE):
            return NamedNode(attribute_iri(column.name.removeprefix(ATTRIBUTE))), _attribute_values(values)
        term, kind = self._known(column.name), self.ranges.get(column.name)
        if kind is None:
            raise ValueError(f"lakb:{column.name} needs an rdfs:range.")
        if column.null_count() == len(column):
            return term, pl.lit(None, pl.String)
        if kind.startswith(XSD.iri):
            return term, _literals(values, column.dtype, NamedNode(kind))
        if kind in self.concepts:
            return term, _mapped(column, lambda name: str(self._known(name)))
        return term, self._nodes(local_name(kind), column, across=column.name in table.across)

    def _nodes(self, of: str, ids: pl.Series, across: bool = False) -> pl.Expr:
        if of == "CourseRun":
            return _mapped(ids, lambda id_: f"<{self.names.run(id_)}>")
        name: Callable[[str], str]
        if of in PEOPLE:
            folder, name = PERSON, self._pseudonym
        elif of == "Enrolment":
            folder, name = ENROLMENT, self._pseudonym
        else:
            folder, name = folder_of(of), segment
        within = pl.lit(self.names.base) if across or of in (*PEOPLE, *ACROSS_RUNS) else pl.col(WITHIN)
        return pl.concat_str(pl.lit("<"), within, _mapped(ids, lambda id_: f"{folder}{name(id_)}>"))

    def _known(self, name: str) -> NamedNode:
        if name not in self.terms:
            raise ValueError(f"lakb:{name} is not in the ontology.{nearest(name, self.terms)}")
        return LAKB[name]


def _mapped(column: pl.Series, function: Callable[[Any], str]) -> pl.Expr:
    """The function's result for each value, worked out once for each distinct one."""
    text = column.cast(pl.String)
    distinct = text.unique().drop_nulls()
    results = pl.Series(list(map(function, distinct.to_list())), dtype=pl.String)
    return pl.col(column.name).cast(pl.String).replace_strict(distinct, results, return_dtype=pl.String)


def _long(rows: pl.DataFrame, statements: Sequence[tuple[NamedNode, pl.Expr]]) -> pl.DataFrame:
    # Two attributes may come to one property, so the columns are named by their place.
    places = [str(place) for place in range(len(statements))]
    wide = rows.select(
        RUN, SUBJECT, **{place: value for place, (_, value) in zip(places, statements, strict=True)}
    )
    terms = pl.col("variable").replace_strict(places, [str(term) for term, _ in statements])
    return wide.unpivot(places, index=[RUN, SUBJECT]).select(run=RUN, s=SUBJECT, p=terms, o="value")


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
    are_labels = (text.str.contains(r"\.\d+0$").any() & (places.max() > places.min())).over(RUN)
    return (
        pl.when(text.str.contains(r"^(0|-?[1-9][0-9]{0,14})$"))
        .then('"' + text + f'"^^{XSD.integer}')
        .when(is_decimal & ~are_labels)
        .then('"' + text + f'"^^{XSD.decimal}')
        .otherwise(_literals(text, pl.String(), XSD.string))
    )
