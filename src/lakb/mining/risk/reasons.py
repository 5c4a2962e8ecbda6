"""Why a student's risk is what it is: which topics would change it most if they were like the cohort's."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lakb.mining.learning_graph.activity import RECENT_DAYS
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.risk.background import ATTRIBUTE, amounts, attributes_among

RAISES, LOWERS = ". This raises the risk.", ". This lowers the risk."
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


class Reason(NamedTuple):
    text: str
    private: bool


def reasons(
    graph: Graph,
    names: Sequence[str],
    features: np.ndarray,
    log_odds: Callable[[np.ndarray], np.ndarray],
    most: int,
) -> tuple[np.ndarray, list[list[Reason]]]:
    """Each student's log odds, and their reasons, strongest first.

    A student above the cohort's median risk, or above one in three, gets what raises it, and any other
    what lowers it. A topic is quoted only if its figure points the same way, so that no sentence
    contradicts itself. The strongest reason that is not private is always among the `most`.
    """
    attributes = attributes_among(graph.students, graph.enrolments.columns)
    known = [name for name in TOPICS if name in graph.figures and not np.isnan(graph.figures[name]).all()]
    columns = {topic: _columns_of(topic, names) for topic in [*known, *(ATTRIBUTE + a for a in attributes)]}
    topics = [topic for topic in columns if columns[topic]]
    actual, *ordinary = _with_each_typical([[], *map(columns.__getitem__, topics)], features, log_odds)
    direction = np.where(actual > min(np.median(actual), WORRYING), 1, -1)

    candidates: list[list[tuple[float, Reason]]] = [[] for _ in actual]
    for topic, otherwise in zip(topics, ordinary, strict=True):
        effect, private = direction * (actual - otherwise), topic not in TOPICS or TOPICS[topic].private
        for student, quote in _quotes(graph, topic, direction, effect > SMALLEST):
            verdict = RAISES if direction[student] > 0 else LOWERS
            candidates[student].append((-effect[student], Reason(quote + verdict, private)))
    return actual, [_strongest([reason for _, reason in sorted(own)], most) for own in candidates]


def _strongest(ranked: list[Reason], most: int) -> list[Reason]:
    leading = [reason for reason in ranked if not reason.private][:1]
    kept = [*leading, *(reason for reason in ranked if reason not in leading)][:most]
    return [reason for reason in ranked if reason in kept]


def _with_each_typical(
    topics: Sequence[list[int]], features: np.ndarray, log_odds: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """For each topic's columns, a row of the students' log odds with those columns at the class's medians."""
    typical = _medians(features)
    # For a class, a model's overhead is most of its time, so it gets several copies of the students at once.
    at_once, found = max(ROWS_AT_ONCE // len(features), 1), []
    for start in range(0, len(topics), at_once):
        some = topics[start : start + at_once]
        copies = np.tile(features, (len(some), 1, 1))
        for copy, columns in zip(copies, some, strict=True):
            copy[:, columns] = typical[columns]
        found.append(log_odds(copies.reshape(-1, features.shape[1])).reshape(len(some), -1))
    return np.vstack(found)


def _medians(features: np.ndarray) -> np.ndarray:
    """Of each column's known values. `np.nanmedian` would warn of a column that has none."""
    ordered = np.sort(features, axis=0)
    known = (~np.isnan(features)).sum(axis=0)
    columns = np.arange(features.shape[1])
    return (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2


def _columns_of(topic: str, features: Sequence[str]) -> list[int]:
    """Standing's marks count missed work as 0, so they belong to both topics."""
    also = "marks/standing" if topic == "missed" else None
    return [n for n, name in enumerate(features) if name.startswith(f"{topic}/") or name == also]


def _quotes(graph: Graph, topic: str, direction: np.ndarray, wanted: np.ndarray) -> Iterable[tuple[int, str]]:
    """The places of the `wanted` students whose figure explains something, and that figure beside the cohort's."""
    if topic in TOPICS:
        return _beside_median(TOPICS[topic], graph.figures[topic], wanted, direction * TOPICS[topic].worse)
    values = graph.enrolments[topic.removeprefix(ATTRIBUTE)]
    label = values.name.replace("_", " ").capitalize()
    if (found := amounts(values)) is not None:
        return _beside_median(Topic(label, 0), found, wanted)
    counts = Counter(values)
    return [
        (student, f"{label}: {value} (as for {round(100 * counts[value] / len(values))}% of the class)")
        for student, value in enumerate(values)
        if wanted[student] and value is not None
    ]


def _beside_median(
    topic: Topic, figures: np.ndarray, wanted: np.ndarray, side: np.ndarray | None = None
) -> Iterable[tuple[int, str]]:
    """Quote the figures that differ from the median: if `side` is given, only on that side of it."""

    def words(figure: float) -> str:
        suffix = topic.signs[int(figure >= 0)]
        if suffix and figure == 0:
            return topic.zero
        text = f"{abs(figure) if suffix else figure:.12g}{suffix}"
        return text.replace(" days", " day") if abs(figure) == 1 else text

    own, median = figures.round(1) + 0.0, np.round(np.nanmedian(figures), 1) + 0.0
    differs = np.abs(own - median) > 0 if side is None else np.sign(own - median) == side
    usual = words(median)
    return [
        (student, f"{topic.figure}: {words(own[student])} (class median {usual})")
        for student in np.flatnonzero(differs & wanted).tolist()
    ]
