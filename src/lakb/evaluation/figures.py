"""Figures of quality, from rows that hold a `label` and models' probabilities. Intervals are 95%."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score

from lakb.casework.worklist import places
from lakb.mining.learning_graph.metrics import (
    BLEND,
    CALIBRATION_BINS,
    auc,
    auc_error,
    calibration_bins,
    calibration_error,
)
from lakb.records.findings import ATTRIBUTE

Row = dict[str, Any]

MODELS = ("standing", "logistic", "trees", "plain", "network", BLEND)
NORMAL_95 = 1.96


def with_contacts(students: pl.DataFrame, capacity: float, orders: Sequence[str] = MODELS) -> pl.DataFrame:
    """For each of the `orders`, whether it puts a student among those of their run whom staff can contact."""
    sizes = students["run"].value_counts().rows()
    room = pl.col("run").replace_strict(
        {run: places(capacity, size) for run, size in sizes}, return_dtype=pl.Int64
    )
    return students.with_columns(
        (pl.col(model).rank("ordinal", descending=True).over("run") <= room).alias(f"{model} contacts")
        for model in orders
        if model in students
    )


def of_models(students: pl.DataFrame, **keys: Any) -> list[Row]:
    found = []
    for model, rows in _each_model(students):
        found.append(
            {**keys, "model": model, "students": len(rows)} | _quality(rows, model) | _contacts(rows, model)
        )
    return found


def of_order(students: pl.DataFrame, order: str, **keys: Any) -> Row:
    """The quality of an order that is no probability. Its AUC is the mean within runs, weighted by their size."""
    runs = [(rows["label"].to_numpy(), rows[order].to_numpy()) for rows in students.partition_by("run")]
    measured = np.array([(len(run[0]), auc(*run), auc_error(*run)) for run in runs])
    sizes, areas, errors = measured[~np.isnan(measured[:, 1])].T
    weights = sizes / sizes.sum()
    area = weights @ areas if len(areas) else math.nan
    interval = _auc_interval(area, float(np.linalg.norm(weights * errors)))
    return {**keys, "order": order, "students": len(students)} | interval | _contacts(students, order)


def _contacts(students: pl.DataFrame, order: str) -> Row:
    lost, contacted = students["label"] == 1, students[f"{order} contacts"]
    return (
        {"contacted": contacted.sum(), "found": (lost & contacted).sum()}
        | _share("precision", lost.filter(contacted))
        | _share("recall", contacted.filter(lost))
    )


def _auc_interval(area: float, error: float) -> Row:
    low, high = np.clip([area - NORMAL_95 * error, area + NORMAL_95 * error], 0, 1)
    return {"auc": _rounded(area), "auc_low": _rounded(low), "auc_high": _rounded(high)}


def of_links(links: pl.DataFrame, **keys: Any) -> list[Row]:
    return [
        {**keys, "model": model, "links": len(rows)} | _quality(rows, model)
        for model, rows in _each_model(links)
    ]


def of_links_by(links: pl.DataFrame, column: str, smallest: int, **keys: Any) -> list[Row]:
    """The blend's quality on the links of each value of `column` that has enough students."""
    if links.is_empty():
        return []
    large = links.drop_nulls(column).filter(pl.n_unique("person").over(column) >= smallest).sort(column)
    return [
        {**keys, column: value, "links": len(rows)} | _quality(rows, BLEND)
        for (value,), rows in large.group_by(column, maintain_order=True)
    ]


def calibration(students: pl.DataFrame, **keys: Any) -> list[Row]:
    """The blend's mean risk and the share who failed or withdrew, in bands of risk."""
    banded = students.with_columns(band=calibration_bins(students[BLEND].to_numpy())).sort("band")
    return [
        keys
        | {"from": band / CALIBRATION_BINS, "to": (band + 1) / CALIBRATION_BINS, "students": len(rows)}
        | {"mean_risk": _rounded(rows[BLEND].mean())}
        | _share("observed", rows["label"] == 1)
        for (band,), rows in banded.group_by("band", maintain_order=True)
    ]


def by(students: pl.DataFrame, column: str, smallest: int, **keys: Any) -> list[Row]:
    """The blend's quality and errors in each group that has one value of `column`, and is large enough."""
    large = students.drop_nulls(column).filter(pl.len().over(column) >= smallest).sort(column)
    found = []
    for (value,), rows in large.group_by(column, maintain_order=True):
        lost, contacted = rows["label"] == 1, rows[f"{BLEND} contacts"]
        found.append(
            {**keys, column: value, "students": len(rows)}
            | _quality(rows, BLEND)
            | _share("false_positive_rate", contacted.filter(~lost))
            | _share("false_negative_rate", ~contacted.filter(lost))
        )
    return found


def by_attributes(students: pl.DataFrame, smallest: int, **keys: Any) -> list[Row]:
    """`by` for every attribute, whether or not the model may use it."""
    return [
        row
        for column in sorted(name for name in students.columns if name.startswith(ATTRIBUTE))
        for row in by(
            students.with_columns(value=column),
            "value",
            smallest,
            **keys,
            attribute=column.removeprefix(ATTRIBUTE),
        )
    ]


def _each_model(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    return [(model, rows.drop_nulls(model)) for model in MODELS if model in rows]


def _quality(rows: pl.DataFrame, model: str) -> Row:
    labels, risks = (rows[name].cast(pl.Float64).to_numpy() for name in ("label", model))
    return {
        "base_rate": _rounded(labels.mean()),
        "mean_prediction": _rounded(risks.mean()),
        **_auc_interval(auc(labels, risks), auc_error(labels, risks)),
        "pr_auc": _rounded(average_precision_score(labels, risks)) if labels.any() else None,
        "calibration_error": _rounded(calibration_error(labels, risks)),
    }


def _share(name: str, hits: pl.Series) -> Row:
    """The share of `hits` that are true, with Wilson's interval."""
    count, names = int(hits.sum()), (name, f"{name}_low", f"{name}_high")
    if hits.is_empty():
        return dict.fromkeys(names)
    interval = binomtest(count, len(hits)).proportion_ci(method="wilson")
    return dict(zip(names, map(_rounded, (count / len(hits), *interval)), strict=True))


def _rounded(value: Any) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
