"""Each grade item's share of the course total, from the tree of grade categories."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

HIGHEST, WEIGHTED_MEAN, SIMPLE_WEIGHTED_MEAN, MEAN_WITH_EXTRA_CREDIT, NATURAL = 6, 10, 11, 12, 13
"""Values of `aggregation`. Under the others, such as the mean and the median, all items weigh the same."""
SHARES = pl.Schema(
    {
        "id": pl.Int64(),
        "share": pl.Float64(),
        "category": pl.Int64(),
        "spare": pl.Float64(),
        "counts_empty": pl.Boolean(),
        "fixed_weight": pl.Boolean(),
    }
)

Row = dict[str, Any]


def shares(categories: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """How each item counts, by its `id`: see `totals.ITEMS`. Extra credit has a share of 0."""
    numbers = ("keephigh", "droplow", "grademin", "grademax", "aggregationcoef", "aggregationcoef2")
    categories, items = (
        rows.with_columns(pl.col(name).fill_null(0) for name in numbers if name in rows)
        for rows in (categories, items)
    )
    by_id = {row["id"]: row for row in categories.iter_rows(named=True)}
    children: dict[int | None, list[Row]] = defaultdict(list)
    for item in items.filter(pl.col("itemtype") != "course").iter_rows(named=True):
        own = by_id.get(item["iteminstance"]) if item["itemtype"] == "category" else None
        children[own["parent"] if own else item["categoryid"]].append(item | {"own": own})

    def descend(category: Row, share: float, fixed_weight: bool) -> Iterator[tuple[Any, ...]]:
        # Each category is taken out as it is visited, so that a damaged tree cannot loop.
        inside = children.pop(category["id"], [])
        weights = _weights(category["aggregation"], inside)
        spare = _spare(category, sum(weight > 0 for weight in weights))
        for item, weight in zip(inside, weights, strict=True):
            part = share * weight / (sum(weights) or 1)
            if item["own"]:
                # Only in a plain sum of points does a category's weight shrink with its empty grades.
                summed = category["aggregation"] == item["own"]["aggregation"] == NATURAL
                yield from descend(item["own"], part, bool(item["weightoverride"]) or not summed)
            else:
                yield (
                    item["id"],
                    part,
                    category["id"],
                    spare,
                    not category["aggregateonlygraded"],
                    fixed_weight,
                )

    roots = [category for category in by_id.values() if category["parent"] is None]
    return pl.DataFrame([row for root in roots for row in descend(root, 1.0, False)], SHARES, orient="row")


def _weights(aggregation: int, items: list[Row]) -> list[float]:
    overridden = any(item["weightoverride"] for item in items)

    def weight(item: Row) -> float:
        if item["gradetype"] not in (1, 2):
            return 0
        if aggregation == WEIGHTED_MEAN:
            return item["aggregationcoef"]
        if (
            aggregation in (SIMPLE_WEIGHTED_MEAN, MEAN_WITH_EXTRA_CREDIT, NATURAL)
            and item["aggregationcoef"] > 0
        ):
            return 0
        if aggregation == NATURAL:
            return item["aggregationcoef2"] if overridden else item["grademax"]
        return item["grademax"] - item["grademin"] if aggregation == SIMPLE_WEIGHTED_MEAN else 1

    return [max(weight(item), 0) for item in items]


def _spare(category: Row, items: int) -> float:
    kept = 1 if category["aggregation"] == HIGHEST else category["keephigh"] or items - category["droplow"]
    return 1 - min(max(kept, 1), items) / items if items else 0
