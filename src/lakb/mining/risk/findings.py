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


def findings(graph: Graph, trained: Trained, target: str, most_reasons: int) -> Findings:
    blend = trained.blend
    features, log_odds = blend.features(graph), blend.on(graph)
    shareable = pl.col("reason").filter(~pl.col("private"))
    why = (
        reasons(graph, blend.names, features, log_odds, most_reasons)
        .group_by("person")
        .agg(
            mainReason=shareable.first(),
            furtherReason=shareable.slice(1),
            backgroundReason=pl.col("reason").filter("private"),
        )
    )
    students = pl.DataFrame({"person": graph.people, "risk": probabilities(expit(log_odds(features)))})
    flat = pl.when(not blend.mix.slope).then(True)
    tables = [
        Table("Enrolment", students.join(why, on="person", how="left", maintain_order="left")),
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
