"""How a model did on students whom it had not seen: overall, beside a sort by clicks, and group by group."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.metrics import CALIBRATION_BINS, calibration_bins
from lakb.records.findings import ATTRIBUTE, Table
from lakb.records.tables import attribute_columns

MOST_VALUES = 15
"""An attribute with more values than this, such as a postcode, does not make groups."""
CLICKS = ("volume/clicks", "volume/clicks rank")
"""Features that are in the order of the students' clicks."""


def described(graph: Graph) -> pl.DataFrame:
    """What the tests need to know of each of the graph's students."""
    clicks = next((graph.students[name] for name in CLICKS if name in graph.students), None)
    # Results by tutor would read as a verdict on staff.
    names = [name for name in attribute_columns(graph.enrolments) if name != "tutor"]
    attributes = (graph.enrolments[name].alias(ATTRIBUTE + name) for name in names)
    return pl.DataFrame([graph.people, *attributes]).with_columns(
        run=pl.lit(graph.run),
        day=graph.day,
        modality=pl.lit(graph.modality, pl.String),
        clicks=pl.lit(None if clicks is None else pl.Series(clicks), pl.Float32),
    )


def quality_by_group(cases: pl.DataFrame, more_clicks: int) -> pl.DataFrame:
    """A row for everyone, and for each band of predictions, run, modality and value of an attribute.

    Args:
        cases: The columns of `described`, with each case's `label` and `prediction`.
        more_clicks: 1 if a plain sort expects a label of 1 from those with more clicks, and -1 if with fewer.
    """
    cases = cases.with_columns(
        pl.col("label", "prediction").cast(pl.Float64),
        clicks=more_clicks * pl.col("clicks"),
        band=calibration_bins(cases["prediction"].to_numpy()) / CALIBRATION_BINS,
        everyone=pl.lit(None, pl.String),
    )
    overall = _figures(cases, "everyone").with_columns(**_beside_clicks(cases.drop_nulls("clicks")))
    return pl.concat([overall, *(_figures(cases, by) for by in _groupings(cases))], how="diagonal")


def quality_tables(miner: str, results: pl.DataFrame, minimum_group: int) -> list[Table]:
    """`quality_by_group` as findings about the card of `miner`. Those that name an attribute's value are private."""
    rows = results.filter(pl.col("groupSize") >= minimum_group).with_columns(
        id=pl.format(f"{miner}-{{}}", pl.int_range(pl.len())), testOf=pl.lit(miner)
    )
    by_attribute = pl.col("testedBy").str.starts_with(ATTRIBUTE)
    private = rows.filter(by_attribute).with_columns(pl.col("testedBy").str.strip_prefix(ATTRIBUTE))
    return [Table("ModelTest", rows.filter(~by_attribute)), Table("AttributeTest", private)]


def _groupings(cases: pl.DataFrame) -> Iterator[str]:
    yield "band"
    yield from (name for name in ("run", "modality") if cases[name].drop_nulls().n_unique() > 1)
    for name in sorted(cases.columns):
        if name.startswith(ATTRIBUTE) and 1 < cases[name].drop_nulls().n_unique() <= MOST_VALUES:
            yield name


def _figures(cases: pl.DataFrame, by: str) -> pl.DataFrame:
    known = cases if by == "everyone" else cases.drop_nulls(by)
    ordered, pairs = _pairs("prediction")
    figures = known.group_by(by).agg(
        groupSize=pl.struct("run", "person").n_unique(),
        meanPrediction=pl.col("prediction").sort().mean().round(4),
        observedShare=pl.mean("label").round(4),
        testAuc=pl.lit(None, pl.Float64) if by == "band" else (ordered / pairs).round(4),
    )
    return figures.sort(by).select(
        pl.exclude(by), testedBy=pl.lit(by), testedGroup=figures[by].sort().cast(pl.String)
    )


def _beside_clicks(cases: pl.DataFrame) -> dict[str, pl.Expr]:
    """The AUC of the model and of clicks among classmates, since clicks cannot be compared between runs."""
    found = {}
    for term, order in {"classAuc": "prediction", "clicksAuc": "clicks"}.items():
        ordered, pairs = _pairs(order)
        totals = (
            cases.group_by("run", "day").agg(ordered=ordered, pairs=pairs).select(pl.sum("ordered", "pairs"))
        )
        right, compared = totals.row(0)
        found[term] = pl.lit(round(right / compared, 4) if compared else np.nan)
    return found


def _pairs(order: str) -> tuple[pl.Expr, pl.Expr]:
    """The Mann-Whitney U, which counts the pairs of unlike cases that are rightly ordered, and all such pairs."""
    positive = pl.col("label") > 0.5
    count = positive.sum().cast(pl.Float64)
    return (pl.col(order).rank() * positive).sum() - count * (count + 1) / 2, count * (pl.len() - count)
