"""Standing against the class, as a member of the blend. It needs no training, so it carries a small class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lakb.mining.learning_graph.edges import numbers
from lakb.mining.learning_graph.graph import Graph, graph_of
from lakb.mining.learning_graph.linear import LinearModel
from lakb.mining.risk.examples import Example
from lakb.mining.standing.figures import daily_events, student_figures, with_columns_of
from lakb.mining.standing.order import WEIGHTS, standing_ranks
from lakb.records import Run

TOPICS = {
    "coverage": "coverage",
    "days": "recent",
    "clicks": "volume",
    "marks": "marks",
    "handed_in": "missed",
}
"""The topic of reasons to which each of standing's ranks belongs."""
FEATURES = [f"{TOPICS[name]}/standing" for name in WEIGHTS]
QUOTED = {
    "volume": "events",
    "regularity": "activeDays",
    "silence": "daysInactive",
    "marks": "meanScore",
    "missed": "missedAssessments",
}
"""Reasons on these topics quote standing's own figures, so that a profile never gives two values for one."""
EQUAL_TRUST = 300
"""The number of labelled students at which the trained models count as much as standing does."""
SMALLEST_SHARE = 0.1
"""Below this share, standing adds nothing to the trained models, and is left out."""
LEAST_SLOPE = 0.5
"""A few unlucky outcomes must not flatten or reverse the order."""


def graph_with_standing(run: Run) -> Graph | None:
    """`graph_of`, with the students' ranks in the class."""
    if not (graph := graph_of(run)):
        return None
    return replace(graph, standing=standing_ranks(run, run.owed_work).select(*WEIGHTS).to_numpy())


def graph_to_predict(run: Run) -> Graph | None:
    """`graph_with_standing`, with those of the `standing` miner's figures that reasons quote."""
    if not (graph := graph_with_standing(run)):
        return None
    known = with_columns_of(graph.people.to_frame(), student_figures(run, daily_events(run), run.owed_work))
    figures = {topic: numbers(known[term]) for topic, term in QUOTED.items() if term in known}
    return replace(graph, figures=graph.figures | figures)


def standing_share(students: int) -> float:
    """Standing's weight in the blend: shrinkage towards it, which fades as there are more labelled students."""
    share = EQUAL_TRUST / (EQUAL_TRUST + students)
    return share if share >= SMALLEST_SHARE else 0.0


@dataclass(frozen=True)
class Standing:
    """Platt scaling of standing: it learns only the level and the spread of risks, and never their order."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> "Standing":
        behind = np.concatenate([_behind(example.graph.standing)[example.known] for example in examples])
        labels = np.concatenate([example.labels[example.known] for example in examples])
        model = LinearModel.fit(behind[:, None], labels)
        return cls(max(float(model.weights[0]), LEAST_SLOPE), model.intercept)

    def __call__(self, ranks: np.ndarray) -> np.ndarray:
        """The log odds of each row of `Graph.standing`."""
        return self.slope * _behind(ranks) + self.intercept


def _behind(ranks: np.ndarray) -> np.ndarray:
    """The weighted mean rank's distance below the middle, scaled to a standard deviation near 1."""
    return 5 * (0.5 - np.average(ranks, axis=1, weights=list(WEIGHTS.values())))
