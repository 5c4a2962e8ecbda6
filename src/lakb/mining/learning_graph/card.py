"""How both miners state their predictions and describe their models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lakb.records.findings import Findings, Result, Table

MODELS = {
    "network": "graph network",
    "plain": "network without edges",
    "trees": "boosted trees",
    "logistic": "logistic regression",
    "standing": "standing against the class",
}
INTENDED_USE = (
    "To help a person decide whom to offer support. Never for an automatic decision, a mark or a sanction."
)
SUREST = 0.9999


def probabilities(values: np.ndarray) -> np.ndarray:
    """Rounded for the graph, but never to a certainty."""
    return values.astype(float).clip(1 - SUREST, SUREST).round(4)


def model_card(
    miner: str,
    predicts: str,
    shares: Mapping[str, float],
    runs: Sequence[str],
    students: int,
    validation: str,
    attributes: Sequence[str] = (),
) -> Table:
    row = {
        "id": miner,
        "predicts": predicts,
        "modelKind": " and ".join(f"{MODELS[name]} ({share:.0%})" for name, share in shares.items() if share),
        "trainedOn": list(runs),
        "groupSize": students,
        "usesAttribute": list(attributes),
        "validatedOn": validation,
        "intendedUse": INTENDED_USE,
    }
    return Table("ModelCard", pl.DataFrame([row], schema_overrides={"usesAttribute": pl.List(pl.String)}))


def with_card(predictions: Mapping[str, Findings], card: Findings, shared: bool) -> dict[str | None, Result]:
    """Runs' predictions with their model's card, which is the institution's if it is `shared`, else the run's."""
    if shared and predictions:
        return dict([*predictions.items(), (None, card)])
    return {run: replace(found, tables=[*found.tables, *card.tables]) for run, found in predictions.items()}
