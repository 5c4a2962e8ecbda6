"""A trained model's predictions and its card, as findings."""

import polars as pl
from scipy.special import expit

from lakb.mining.learning_graph.card import model_card, probabilities
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.quality import quality_tables
from lakb.mining.risk.model import Trained
from lakb.mining.risk.reasons import reasons
from lakb.records.findings import Findings, Table

OUTCOME = "failing or withdrawing"
DEADLINE = "missing or failing the next assessment"
KINDS = {OUTCOME: "OutcomeRisk", DEADLINE: "NextAssessmentRisk"}
TEXTS = pl.List(pl.String)


def findings(graph: Graph, trained: Trained, target: str, most_reasons: int) -> Findings:
    blend = trained.blend
    log_odds, why = reasons(graph, blend.names, blend.features(graph), blend.on(graph), most_reasons)
    shareable = [[reason.text for reason in own if not reason.private] for own in why]
    students = pl.DataFrame(
        {
            "person": graph.people,
            "risk": probabilities(expit(log_odds)),
            "mainReason": [own[0] if own else None for own in shareable],
            "furtherReason": [own[1:] for own in shareable],
            "backgroundReason": [[reason.text for reason in own if reason.private] for own in why],
        },
        schema_overrides={"mainReason": pl.String, "furtherReason": TEXTS, "backgroundReason": TEXTS},
    )
    flat = pl.when(not blend.mix.slope).then(True)
    tables = [
        Table("Enrolment", students),
        Table(
            "CourseRun",
            students.select(
                medianRisk=pl.median("risk"),
                riskOf=pl.lit(target),
                riskKind=pl.lit(KINDS[target]),
                baseRateOnly=flat,
            ),
        ),
    ]
    notes = (
        []
        if target == OUTCOME
        else [f"No finished run gives outcomes to learn from, so this is the risk of {target}."]
    )
    return Findings(tables, _measures(trained), [*notes, *trained.notes])


def card(trained: Trained, target: str, minimum_group: int) -> Findings:
    table = model_card(
        "risk",
        f"The risk of {target}",
        trained.blend.mix.shares,
        trained.runs,
        trained.students,
        trained.validation,
        trained.attributes,
    )
    tests = [] if trained.quality is None else quality_tables("risk", trained.quality, minimum_group)
    return Findings([table, *tests], _measures(trained), trained.notes)


def _measures(trained: Trained) -> dict[str, float]:
    return {name: round(value, 4) for name, value in trained.measures.items()}
