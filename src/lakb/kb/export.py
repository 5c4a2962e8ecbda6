"""Choose what leaves the knowledge base, and write it as linked data.

Nothing is exported unless the ontology marks it as shareable, so a new term is private until someone decides.
"""

from collections.abc import Iterable
from itertools import chain
from typing import IO, Any

import polars as pl
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse, serialize

from lakb.kb.aggregate import individual, without_individuals
from lakb.kb.alignments import with_alignments
from lakb.kb.folder import Folder
from lakb.kb.names import COURSE, ENROLMENT, LOG_ENTRY, PERSON, RECORDS, TAG_LENGTH, USER, segment
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import SUBJECTS_PSEUDONYM, O, P, S, everything, frame_of, ntriples, scan, together
from lakb.keys import key_of
from lakb.ontology import Ontology, ontology_of
from lakb.ontology.terms import (
    ATTR,
    DCAT,
    DCTERMS,
    LAKB,
    PREFIXES,
    PROV,
    RDF,
    RDFS,
    SKOS,
    VOID,
    WORKLIST_TERMS,
    XSD,
)
from lakb.redaction.graph import Withheld, redact

MARKS = [LAKB.shareable, LAKB.shareableInAggregate]
SORTED_AT_ONCE = 500_000
SAMPLED = 100
"""One subject in so many is sampled, to find ranges of about equal size."""


def exported(
    folder: Folder,
    manifest: dict[str, Any],
    scope: str,
    run: str | None = None,
    casework: Iterable[Quad] = (),
) -> pl.DataFrame:
    """What `permitted` gives for the same arguments, with its alignments and a description of itself."""
    base = manifest["base_iri"]
    chosen = sorted_distinct(with_alignments(permitted(folder, manifest, scope, run, casework)))
    return together([_description(chosen, base, manifest["as_of"], scope), chosen])


def permitted(
    folder: Folder, manifest: dict[str, Any], scope: str, run: str | None, casework: Iterable[Quad]
) -> pl.DataFrame:
    """The triples of a build that may leave it, in any format. A triple may come twice.

    Args:
        folder: The knowledge base.
        manifest: The build's.
        scope: identified, pseudonymous or aggregate.
        run: Only this run.
        casework: The contacts and worklists as they now stand, for an identified export.
    """
    base, build = manifest["base_iri"], folder.build(manifest["build"])
    wanted = pl.lit(True) if run is None else ~_in_other_run(S, base, run)
    if scope == "identified":
        is_log_entry = S.str.contains(
            f"^<{pl.escape_regex(base)}run/[^/]+/{ENROLMENT}[^/]+/{LOG_ENTRY}[^/]+$"
        )
        as_built = everything(build).filter(~P.is_in(list(map(str, WORKLIST_TERMS))), ~is_log_entry)
        triples = pl.concat([as_built, frame_of(casework).lazy()]).filter(wanted)
    else:
        ranks = list(map(str, (LAKB.rank, *WORKLIST_TERMS)))
        derived, ontology = (
            scan(build / "derived.parquet").filter(wanted, ~P.is_in(ranks)),
            ontology_of(build),
        )
        parts = everything(build, ["facts", "inferred", "shareable-ranks"]).filter(wanted)
        allowed = _allowed(ontology, scope)
        private = _private_nodes(everything(build, ["facts", "stated"]).filter(wanted), allowed, base)
        public = pl.concat([parts, derived.drop("rule")]).filter(~S.is_in(private))
        triples = _shareable(public, derived, ontology, allowed, base)
    if run is not None:
        triples = _of_run(triples, base, run)
    if scope == "aggregate":
        triples = _without_private_attributes(triples, scan(build / "facts.parquet"), ontology)
        triples = without_individuals(triples, ontology, base, manifest["minimum_group"]).lazy()
    if scope != "identified":
        withheld = Withheld.from_exports(scan(build / "facts.parquet"), base)
        triples = redact(triples.collect(), withheld, base, folder.key(), keep=[str(LAKB.personId)]).lazy()
    return triples.collect()


def sorted_distinct(triples: pl.DataFrame) -> pl.DataFrame:
    """Each triple once, in the order of subjects, with each subject's classes first.

    Sorting copies the text of every key, so it takes one range of subjects at a time.
    """
    bounds = triples["s"].gather_every(SAMPLED).sort().gather_every(SORTED_AT_ONCE // SAMPLED)
    ranges = bounds.search_sorted(triples["s"], side="right")
    is_first = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return together(
        triples.filter(ranges == number).sort("s", P != TYPE, "p", "o").filter(is_first)
        for number in range(len(bounds) + 1)
    )


def write_export(
    triples: pl.DataFrame, stream: IO[bytes], form: RdfFormat, named_graph: bool = False
) -> None:
    """With `named_graph`, the triples go into a graph that has the IRI of the export's own description."""
    parts = map(ntriples, triples.iter_slices(200_000))
    if form in (RdfFormat.N_TRIPLES, RdfFormat.N_QUADS) and not named_graph:
        stream.writelines(map(str.encode, parts))
        return
    quads: Iterable[Quad] = chain.from_iterable(
        parse(part, RdfFormat.N_TRIPLES, lenient=True) for part in parts
    )
    if named_graph:
        graph = NamedNode(triples["s"][0][1:-1])
        quads = (Quad(quad.subject, quad.predicate, quad.object, graph) for quad in quads)
    serialize(quads, stream, form, prefixes=PREFIXES)


def _allowed(ontology: Ontology, scope: str) -> set[str]:
    """The classes, properties and rules that an export of this scope may hold."""
    marks = MARKS if scope == "aggregate" else [LAKB.shareable]
    return {str(term) for mark in marks for term in ontology.subjects(mark, Literal(True))}


def _private_nodes(triples: pl.LazyFrame, allowed: set[str], base: str) -> pl.Series:
    """A thing of a private class, such as a contact, stays private though a superclass is shareable."""
    private = triples.filter(
        P == TYPE, S.str.starts_with(f"<{base}"), O.str.starts_with(f"<{LAKB.iri}"), ~O.is_in(allowed)
    )
    return private.collect()["s"].implode()


def _shareable(
    triples: pl.LazyFrame, derived: pl.LazyFrame, ontology: Ontology, allowed: set[str], base: str
) -> pl.LazyFrame:
    # What a private rule derives could tell what it read, whatever properties it uses to say so.
    private = derived.filter(~pl.col("rule").is_in(allowed)).collect()
    typed = triples.filter(P == TYPE, S.str.starts_with(f"<{base}")).collect()
    typed = typed.join(private, on=["s", "p", "o"], how="anti").filter(O.is_in(allowed))
    made_by_private_rule = private.filter(P == TYPE, O.is_in([str(LAKB.Action), str(LAKB.Recommendation)]))
    nodes = typed.join(made_by_private_rule, on="s", how="anti")["s"].unique().implode()

    # Labels describe miners, settings and measures. On a person or an enrolment one could only be a name.
    labelling = P.is_in([str(RDFS.label), str(SKOS.definition)]) & ~individual(S, base)
    data = triples.filter(
        S.is_in(nodes),
        pl.when(P == TYPE).then(O.is_in(allowed)).otherwise(P.is_in(allowed) | labelling),
        ~O.str.starts_with(f"<{base}") | O.is_in(nodes),
    ).join(private.lazy(), on=["s", "p", "o"], how="anti")
    # The pseudonym stands in for the id, so that the named queries work on the export too.
    pseudonyms = triples.filter(str(LAKB.personId) == P, S.str.starts_with(f"<{base}{PERSON}")).with_columns(
        o='"' + SUBJECTS_PSEUDONYM + '"'
    )
    described = (RDF.type, RDF.value, RDFS.label, SKOS.definition)
    own = [
        q
        for quads in ontology.own.values()
        for q in quads
        if str(q.subject) in allowed and q.predicate in described
    ]
    return pl.concat([data, pseudonyms, frame_of([*ontology.shipped, *own]).lazy()])


def _without_private_attributes(
    triples: pl.LazyFrame, facts: pl.LazyFrame, ontology: Ontology
) -> pl.LazyFrame:
    """Leave out the association rules that name an attribute which the user has not marked as shareable."""
    allowed = _allowed(ontology, "aggregate")
    labels = facts.filter(S.str.starts_with(f"<{ATTR.iri}"), ~S.is_in(allowed), p=str(RDFS.label)).collect()[
        "o"
    ]
    items = [label[1:-1] + ending for label in labels.unique() for ending in ("=", " (attribute)=")]
    sides = triples.filter(
        P.is_in([str(LAKB.antecedent), str(LAKB.consequent)]),
        O.str.contains_any(pl.lit(pl.Series(items, dtype=pl.String)).implode()),
    )
    return triples.join(sides, on="s", how="anti")


def _in_other_run(term: pl.Expr, base: str, run: str) -> pl.Expr:
    this = f"<{base}run/{segment(run)}"
    return term.str.starts_with(f"<{base}run/") & ~term.str.starts_with(this + "/") & (term != this + ">")


def _of_run(triples: pl.LazyFrame, base: str, run: str) -> pl.LazyFrame:
    """Leave out the links to other runs, and the people, courses and records that are only theirs."""
    triples = triples.filter(~_in_other_run(O, base, run)).collect().lazy()
    named = triples.filter(S.str.starts_with(f"<{base}run/")).select(O.unique()).collect()["o"].implode()

    def unused(term: pl.Expr) -> pl.Expr:
        shared = f"^<{pl.escape_regex(base)}({PERSON}|{USER}|{COURSE}|{RECORDS})"
        return term.str.contains(shared) & ~term.is_in(named)

    return triples.filter(~unused(S), ~unused(O))


def _description(triples: pl.DataFrame, base: str, as_of: str, scope: str) -> pl.DataFrame:
    """The export's DCAT and VoID description of itself, under an IRI that changes with its triples."""
    dataset = NamedNode(f"{base}dataset/{scope}/{key_of(triples.hash_rows().sum())[:TAG_LENGTH]}")
    builds = triples.filter(p=TYPE, o=str(LAKB.Build))["s"]
    statements = [
        (dataset, RDF.type, DCAT.Dataset),
        (dataset, RDF.type, VOID.Dataset),
        (dataset, DCTERMS.title, Literal(f"Learning analytics as of {as_of} ({scope})")),
        (dataset, DCTERMS.modified, Literal(as_of, datatype=XSD.date)),
        (dataset, DCTERMS.accessRights, LAKB[f"{scope.title()}Export"]),
        *((dataset, PROV.wasGeneratedBy, build) for build in builds),
        (dataset, VOID.uriSpace, Literal(base)),
        (dataset, VOID.vocabulary, NamedNode(LAKB.iri.rstrip("#"))),
    ]
    classes = triples.filter(P == TYPE, S.str.starts_with(f"<{base}"), O.str.starts_with(f"<{LAKB.iri}"))
    for term, count in classes.group_by("o").len().sort("o").iter_rows():
        part = NamedNode(f"{dataset.value}/{term[1:-1].removeprefix(LAKB.iri)}")
        statements += [
            (dataset, VOID.classPartition, part),
            (part, VOID["class"], NamedNode(term[1:-1])),
            (part, VOID.entities, Literal(count)),
        ]
    statements.append((dataset, VOID.triples, Literal(len(triples) + len(statements) + 1)))
    return frame_of(statements)
