"""What an aggregate export leaves out: people, and whatever describes fewer of them than the minimum."""

import polars as pl

from lakb.kb.names import COURSE, ENROLMENT, PERSON
from lakb.kb.owl_rl import TYPE
from lakb.kb.triples import O, P, S
from lakb.ontology import Ontology
from lakb.ontology.graph import Term
from lakb.ontology.terms import LAKB, MLS, PROV, XSD

SIZE = O.str.extract(r'^"(\d+)"').cast(pl.Int64)


def individual(term: pl.Expr, base: str) -> pl.Expr:
    return term.str.contains(f"^<{pl.escape_regex(base)}({PERSON}|run/[^/]+/{ENROLMENT})")


def without_individuals(graph: pl.LazyFrame, ontology: Ontology, base: str, minimum: int) -> pl.DataFrame:
    whole = graph.collect()
    triples = whole.filter(~individual(S, base), ~individual(O, base))
    remaining = _remaining(whole)
    for figure, summarised in ontology.links(LAKB.summarises):
        behind = remaining.join(_with(whole, summarised), on="s", how="semi")
        triples = triples.filter((P != str(figure)) | S.is_in(_runs_of(behind, minimum)))
    for figure, count in ontology.links(LAKB.countedBy):
        enough = _with(whole, count).filter(SIZE >= minimum)["s"].implode()
        triples = triples.filter((P != str(figure)) | S.is_in(enough))

    runs = _with(triples, LAKB.runId).filter(~S.is_in(_runs_of(remaining, minimum)))["s"]
    groups = _with(triples, LAKB.groupSize)
    # A resource that few have opened may have been made for one student, and say so in its title.
    in_groups = triples.filter(S.is_in(groups.filter(SIZE >= minimum)["s"].implode()))["o"]
    users = pl.concat([_with(triples, LAKB.users), _with(triples, LAKB.currentUsers)])
    used = pl.concat([users.filter(SIZE >= minimum)["s"], in_groups]).implode()
    resources = triples.filter(P == TYPE, O == str(LAKB.Resource), ~S.is_in(used))["s"]
    dropped = _with_their_parts(
        triples, pl.concat([runs, groups.filter(SIZE < minimum)["s"], resources]), base
    )
    triples = triples.filter(~S.is_in(dropped), ~O.is_in(dropped))
    offered = _with(triples, LAKB.runOf)["o"].implode()
    return triples.filter(~S.str.starts_with(f"<{base}{COURSE}") | S.is_in(offered))


def _with(triples: pl.DataFrame, term: Term) -> pl.DataFrame:
    return triples.filter(p=str(term))


def _remaining(triples: pl.DataFrame) -> pl.DataFrame:
    """The enrolments (s) of students who have not withdrawn, with their runs (o)."""
    students = _with(triples, LAKB.role).filter(o=str(LAKB.StudentRole))
    staying = _with(triples, LAKB.hasWithdrawn).filter(o=f'"false"^^{XSD.boolean}')
    return _with(triples, LAKB.inRun).join(students, on="s", how="semi").join(staying, on="s", how="semi")


def _runs_of(enrolments: pl.DataFrame, minimum: int) -> pl.Series:
    """The runs that have at least the minimum of these."""
    return enrolments.group_by("o").len().filter(pl.col("len") >= minimum)["o"].implode()


def _with_their_parts(triples: pl.DataFrame, small: pl.Series, base: str) -> set[str]:
    """The nodes, what belongs to them, and the findings with no size of their own that describe them."""
    sized = _with(triples, LAKB.groupSize)["s"].implode()
    unsized = _with(triples, PROV.wasGeneratedBy).filter(~S.is_in(sized))["s"].implode()
    links = triples.filter(S.str.starts_with(f"<{base}"), O.str.starts_with(f"<{base}"))
    dropped: set[str] = set()
    while fresh := set(small) - dropped:
        dropped |= fresh
        pointing = links.filter(O.is_in(fresh), (P == str(LAKB.inRun)) | S.is_in(unsized))["s"]
        parts = links.filter(S.is_in(fresh), O.is_in(unsized) | (P == str(MLS.hasOutput)))["o"]
        small = pl.concat([pointing, parts])
    return dropped
