"""Effects and uptake as RDF."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.effects import Effect
from lakb.kb.names import Iris
from lakb.kb.provenance import Statements
from lakb.keys import key_of
from lakb.ontology.terms import LAKB, PROV, RDF, XSD

ESTIMATE_TERMS = {
    "contacted": LAKB.contactedStudents,
    "compared": LAKB.comparedStudents,
    "reason": LAKB.noEffectFigureBecause,
    "estimate": LAKB.effectSize,
    "low": LAKB.effectLow,
    "high": LAKB.effectHigh,
    "detectable": LAKB.detectableEffect,
    "difference": LAKB.assignedDifference,
    "difference_low": LAKB.assignedLow,
    "difference_high": LAKB.assignedHigh,
}
COUNT_TERMS = {
    "suggested": LAKB.suggestedStudents,
    "tried": LAKB.triedStudents,
    "reached": LAKB.reachedStudents,
    "tried_unprompted": LAKB.unpromptedStudents,
}
UPTAKE_TERMS = COUNT_TERMS | {"days_to_try": LAKB.daysToTry, "days_to_reach": LAKB.daysToReach}


def describe_effects(
    iris: Iris, effects: Iterable[Effect], uptake: pl.DataFrame, used: Iterable[NamedNode]
) -> Statements:
    """Each figure's group size is that of its smallest group, which decides whether an aggregate export has it.

    Args:
        iris: The knowledge base's.
        effects: The estimates.
        uptake: As `lakb.effects.uptake` gives it.
        used: The source files from which the outcomes came.
    """
    analysis, everyone = NamedNode(f"{iris.base}effect"), uptake.row(0, named=True)
    yield analysis, RDF.type, LAKB.EffectAnalysis
    yield analysis, LAKB.groupSize, Literal(everyone["tried"] + everyone["tried_unprompted"])
    yield from ((analysis, PROV.used, source) for source in used)

    def finding(run: str | None, path: str, values: Mapping[NamedNode, Any]) -> Statements:
        node = NamedNode(f"{iris.within(run)}effect/{path}")
        origin = {PROV.wasGeneratedBy: analysis, LAKB.inRun: run and NamedNode(iris.run(run))}
        yield from (
            (node, term, _term(value)) for term, value in {**origin, **values}.items() if value is not None
        )

    for effect in effects:
        values = {
            RDF.type: LAKB.EffectEstimate,
            LAKB.effectOn: effect.outcome,
            LAKB.effectDesign: effect.design,
            LAKB.effectOfAction: effect.kind and NamedNode(effect.kind),
            LAKB.groupSize: min(effect.found.contacted, effect.found.compared),
            **{term: getattr(effect.found, name) for name, term in ESTIMATE_TERMS.items()},
        }
        of_kind = f"/{key_of(effect.kind)[:12]}" if effect.kind else ""
        yield from finding(effect.run, f"{effect.design}/{effect.outcome}{of_kind}", values)
    for row in uptake.iter_rows(named=True):
        size = min(filter(None, (row[name] for name in COUNT_TERMS)), default=0)
        values = {term: row[name] for name, term in UPTAKE_TERMS.items()}
        yield from finding(
            row["run"], "uptake", {RDF.type: LAKB.ContactUptake, LAKB.groupSize: size, **values}
        )


def _term(value: NamedNode | str | float) -> NamedNode | Literal:
    if isinstance(value, float):
        return Literal(f"{value:z.4f}".rstrip("0").rstrip("."), datatype=XSD.decimal)
    return value if isinstance(value, NamedNode) else Literal(value)
