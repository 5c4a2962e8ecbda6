"""Why a student's risk is what it is: which topics would change it most if they were like the cohort's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.learning_graph.activity import RECENT_DAYS
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.risk.background import ATTRIBUTE, amounts, attributes_among

RAISES, LOWERS = ". This raises the risk.", ". This lowers the risk."
COLUMNS = {"person": pl.String, "reason": pl.String, "private": pl.Boolean}
ROWS_AT_ONCE = 4096
SMALLEST = 0.03
"""A topic that moves the log odds by less than this is no reason."""
WORRYING = np.log(1 / 2)
"""The log odds of a risk of one in three."""


@dataclass(frozen=True)
class Topic:
    """A group of related features, and the one figure that a reason quotes for them."""

    figure: str
    worse: int
    """1 if a higher figure goes with more risk, -1 if a lower one does."""
    private: bool = False
    signs: tuple[str, str] = ("", "")
    """What follows the size of a negative figure and of any other, where a minus sign would puzzle."""
    zero: str = ""
    """With `signs`, the words for a figure of 0."""


TOPICS = {
    "missed": Topic("Assessments missed", 1),
    "marks": Topic("Mean score", -1),
    "timing": Topic(
        "Work handed in, on average", 1, signs=(" days early", " days late"), zero="on the due date"
    ),
    "silence": Topic("Days without activity", 1),
    "recent": Topic(f"Days online in the last {RECENT_DAYS}", -1),
    "regularity": Topic("Active days", -1),
    "volume": Topic("Clicks so far", -1),
    "coverage": Topic("Resources opened", -1),
    "video": Topic("Per cent of video watched", -1),
    "forum": Topic("Forum posts", -1),
    "enrolled": Topic(
        "Enrolled",
        -1,
        private=True,
        signs=(" days after the start", " days before the start"),
        zero="on the first day",
    ),
    "history": Topic("Other runs failed or left", 1, private=True),
    "success": Topic("Earlier runs passed", -1, private=True),
}


def reasons(
    graph: Graph,
    names: Sequence[str],
    features: np.ndarray,
    log_odds: Callable[[np.ndarray], np.ndarray],
    most: int,
) -> pl.DataFrame:
    """Each `person`'s `reason`s, strongest first, and whether each is `private`.

    A student above the cohort's median risk, or above one in three, gets what raises it, and any other
    what lowers it. A topic is quoted only if its figure points the same way, so that no sentence
    contradicts itself. The strongest reason that is not private is always among the `most`.
    """
    actual = log_odds(features)
    typical = pl.DataFrame(features, orient="row").fill_nan(None).median().to_numpy()[0]
    direction = np.where(actual > min(np.median(actual), WORRYING), 1, -1)
    verdict = pl.Series(np.where(direction > 0, RAISES, LOWERS))
    quotes = {topic: quote for topic, quote in _quotes(graph, direction) if _columns_of(topic, names)}
    if not quotes:
        return pl.DataFrame(schema=COLUMNS)
    texts = graph.enrolments.select((quote + verdict).alias(topic) for topic, quote in quotes.items())
    ordinary = _with_each_typical(
        [_columns_of(topic, names) for topic in quotes], features, typical, log_odds
    )
    found = pl.DataFrame(
        {
            "person": pl.concat([graph.people] * len(quotes)),
            "reason": pl.concat(texts.get_columns()),
            "private": np.repeat(
                [topic not in TOPICS or TOPICS[topic].private for topic in quotes], len(actual)
            ),
            "effect": (direction * (actual - ordinary)).ravel(),
        }
    )
    ranked = found.drop_nulls().filter(pl.col("effect") > SMALLEST)
    ranked = ranked.sort("person", "effect", "reason", descending=[False, True, False])
    leading = ~pl.col("private") & pl.struct("person", "private").is_first_distinct()
    place = pl.int_range(pl.len()).over("person", order_by=[~pl.col("leading"), "row"])
    ranked = ranked.with_row_index("row").with_columns(leading=leading)
    return ranked.filter(place < most).select("person", "reason", "private")


def _with_each_typical(
    topics: Sequence[list[int]],
    features: np.ndarray,
    typical: np.ndarray,
    log_odds: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """For each topic's columns, a row of the students' log odds with those columns at their `typical` values."""
    # For a class, a model's overhead is most of its time, so it gets several copies of the students at once.
    at_once, found = max(ROWS_AT_ONCE // len(features), 1), []
    for start in range(0, len(topics), at_once):
        some = topics[start : start + at_once]
        copies = np.tile(features, (len(some), 1, 1))
        for copy, columns in zip(copies, some, strict=True):
            copy[:, columns] = typical[columns]
        found.append(log_odds(copies.reshape(-1, features.shape[1])).reshape(len(some), -1))
    return np.vstack(found)


def _columns_of(topic: str, features: Sequence[str]) -> list[int]:
    """Standing's marks count missed work as 0, so they belong to both topics."""
    also = "marks/standing" if topic == "missed" else None
    return [n for n, name in enumerate(features) if name.startswith(f"{topic}/") or name == also]


def _quotes(graph: Graph, direction: np.ndarray) -> Iterator[tuple[str, pl.Expr]]:
    """For each topic, the students' figures beside the cohort's; null where they would explain nothing."""
    for name, topic in TOPICS.items():
        if name in graph.figures and not np.isnan(graph.figures[name]).all():
            yield name, _beside_median(topic, graph.figures[name], direction * topic.worse)
    for name in attributes_among(graph.students, graph.enrolments.columns):
        values, label = graph.enrolments[name], name.replace("_", " ").capitalize()
        if (found := amounts(values)) is not None:
            yield ATTRIBUTE + name, _beside_median(Topic(label, 0), found)
        else:
            share = (100 * pl.len().over(pl.lit(values)) / pl.len()).round().cast(pl.Int64)
            quote = pl.format("{}: {} (as for {}% of the class)", pl.lit(label), pl.lit(values), share)
            yield ATTRIBUTE + name, quote


def _beside_median(topic: Topic, figures: np.ndarray, side: np.ndarray | None = None) -> pl.Expr:
    """Quote the figures that differ from the median: if `side` is given, only on that side of it."""

    def words(figure: float) -> str:
        suffix = topic.signs[int(figure >= 0)]
        if suffix and figure == 0:
            return topic.zero
        text = f"{abs(figure) if suffix else figure:.12g}{suffix}"
        return text.replace(" days", " day") if abs(figure) == 1 else text

    own, median = figures.round(1) + 0.0, np.round(np.nanmedian(figures), 1) + 0.0
    differs = np.abs(own - median) > 0 if side is None else np.sign(own - median) == side
    distinct, which = np.unique(own, return_inverse=True)
    quotes = pl.Series(
        [f"{topic.figure}: {words(figure)} (class median {words(median)})" for figure in distinct]
    )
    return pl.when(pl.Series(differs)).then(quotes.gather(which))
