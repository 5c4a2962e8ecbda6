"""The baseline, which also serves small classes: a page's ease, and a student's other scores and activity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lakb.mining.learning_graph.linear import LinearModel
from lakb.mining.mastery.links import Links

ACTIVITY = "regularity/days rank"


@dataclass(frozen=True)
class Logistic:
    model: LinearModel

    @classmethod
    def fit(cls, links: Sequence[Links], labels: np.ndarray) -> "Logistic":
        return cls(LinearModel.fit(np.vstack([_features(one) for one in links]), labels))

    def __call__(self, links: Links) -> np.ndarray:
        """The log odds of each pair."""
        return self.model(_features(links))


def _features(links: Links) -> np.ndarray:
    graph, student, page = links.graph, links.pairs["student"].to_numpy(), links.pairs["page"].to_numpy()
    attempts = graph.relations["page"]

    def on_other_pages(values: np.ndarray) -> np.ndarray:
        matrix = csr_array((values, (attempts.student, attempts.node)), (len(graph.people), attempts.size))
        return matrix.sum(axis=1)[student] - matrix[student, page]

    marked, standard = attempts.edges[:, 0], attempts.edges[:, 1]
    return np.column_stack(
        [
            attempts.nodes["ease"][page],
            on_other_pages(standard) / (on_other_pages(marked) + 1),
            graph.students.get(ACTIVITY, np.full(len(graph.people), 0.5))[student] - 0.5,
        ]
    )
