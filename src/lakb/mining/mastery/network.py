"""The graph network that predicts links between students and pages. Needs the `gcn` extra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from lakb.mining.learning_graph import encoder
from lakb.mining.learning_graph.edges import numbers, signed_log
from lakb.mining.learning_graph.encoder import HIDDEN, Layer, Seen, spans, tensor
from lakb.mining.learning_graph.inputs import Scaler, filled
from lakb.mining.mastery.links import Links

HEADS = 4
PAIR_FEATURES = 5
OWN_SCALE = 0.3
"""Scales down a student's own features, which are many, and say less than their scores do."""
EPOCHS = 4
FEWEST_VISITS, MOST_VISITS = 30_000, 500_000
PREDICTED_AT_ONCE = 4096


@dataclass(frozen=True)
class Batch:
    """Some links, and for each kind of edge those that send messages to their students."""

    students: Tensor
    pages: Tensor
    incoming: dict[str, tuple[Tensor, Tensor, Tensor]]
    """The edges' index from pages to links, their features, and features of each page paired with the link's."""


class Joined:
    """The links of several graphs, numbered as if they were one."""

    def __init__(self, links: Sequence[Links], students: Scaler, seen: Mapping[str, Seen]) -> None:
        graphs = [one.graph for one in links]
        self.features = tensor(np.vstack([filled(students(graph.students)) for graph in graphs]))
        self.near = encoder.neighbours_of(graphs, seen)
        self.ends = {kind: near.node.cpu().numpy() for kind, near in self.near.items()}
        self.student = _numbered([one.pairs["student"] for one in links], [len(g.people) for g in graphs])
        self.page = _numbered([one.pairs["page"] for one in links], [len(one.pages) for one in links])
        pages = pl.concat(one.pages.select("kind", pl.col("when").cast(pl.Float64)) for one in links)
        self.kind, self.when = pages["kind"].rank("dense").to_numpy(), numbers(pages["when"])

    def batch(self, rows: np.ndarray) -> Batch:
        incoming = {}
        for kind, near in self.near.items():
            edges, link = spans(near.offsets, self.student[rows])
            source, target = self.ends[kind][edges], self.page[rows][link]
            if kind == "page":
                # The link that is being predicted never carries a message.
                edges, link, source, target = (
                    column[source != target] for column in (edges, link, source, target)
                )
            gap = np.nan_to_num(signed_log((self.when[target] - self.when[source]) / 7))
            pair = (
                source == target,
                self.kind[source] == self.kind[target],
                gap,
                np.abs(gap),
                np.exp(-np.abs(gap)),
            )
            incoming[kind] = (
                tensor(np.stack([source, link])),
                near.edges.index_select(0, tensor(edges)),
                tensor(np.column_stack(pair).astype(np.float32)),
            )
        return Batch(
            self.features.index_select(0, tensor(self.student[rows])), tensor(self.page[rows]), incoming
        )


class AttentiveSAGE(Layer):
    """Attention over a student's edges: each is weighted by its page's relevance to the predicted one."""

    def __init__(self, page_features: int, edge_features: int) -> None:
        super().__init__(aggr="sum")
        self.by_page = nn.Linear(page_features, HEADS)
        self.by_pair = nn.Linear(PAIR_FEATURES, HEADS)
        self.out = nn.Linear(HEADS * edge_features, HIDDEN, bias=False)

    def forward(self, pages: Tensor, index: Tensor, edges: Tensor, pair: Tensor, links: int) -> Tensor:
        sums = self.propagate(
            index, x=(self.by_page(pages), None), edges=edges, pair=pair, size=(len(pages), links)
        ).view(links, HEADS, -1)
        # The 1 shrinks a mean of few edges towards the cohort's, which is 0.
        return self.out((sums[..., 1:] / (sums[..., :1] + 1)).flatten(1))

    def message(self, x_j: Tensor, edges: Tensor, pair: Tensor) -> Tensor:
        weights = softplus(x_j + self.by_pair(pair))
        return (weights[:, :, None] * nn.functional.pad(edges, (1, 0), value=1)[:, None, :]).flatten(1)


class LinkPredictor(nn.Module):
    """Two layers with a ReLU between embed students and pages. Their dot product is the log odds."""

    def __init__(self, students: Scaler, seen: Mapping[str, Seen]) -> None:
        super().__init__()
        page_features = seen["page"].node_features
        self.own = nn.Linear(len(students.names), HIDDEN)
        self.layers = nn.ModuleDict(
            {kind: AttentiveSAGE(page_features, len(known.edges)) for kind, known in seen.items()}
        )
        self.student = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN, HIDDEN))
        self.page = nn.Sequential(nn.Linear(page_features, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN))

    def forward(self, graphs: Joined, rows: np.ndarray) -> Tensor:
        batch, pages = graphs.batch(rows), graphs.near["page"].nodes
        incoming = sum(layer(pages, *batch.incoming[kind], len(rows)) for kind, layer in self.layers.items())
        students = self.student(OWN_SCALE * self.own(batch.students) + incoming)
        return (students * self.page(pages.index_select(0, batch.pages))).sum(dim=1) / HIDDEN**0.5


@dataclass(frozen=True)
class Network:
    students: Scaler
    seen: dict[str, Seen]
    weights: dict[str, np.ndarray]

    @classmethod
    def fit(cls, links: Sequence[Links], labels: np.ndarray, seed: int) -> "Network":
        students = Scaler.fit([one.graph.students for one in links])
        pages = Seen.of([one.graph.relations["page"] for one in links])
        seen = {"page": pages} | encoder.seen_in([one.graph for one in links], ["video"])
        graphs, wanted = Joined(links, students, seen), tensor(labels.astype(np.float32))
        with encoder.deterministic(seed):
            model = LinkPredictor(students, seen).to(encoder.device())

            def loss(rows: np.ndarray) -> Tensor:
                return binary_cross_entropy_with_logits(model(graphs, rows), wanted[tensor(rows)])

            visits = int(np.clip(EPOCHS * len(labels), FEWEST_VISITS, MOST_VISITS))
            return cls(students, seen, encoder.train(model, loss, np.arange(len(labels)), visits))

    def __call__(self, links: Links) -> np.ndarray:
        """The log odds of each pair."""
        graphs, rows = Joined([links], self.students, self.seen), np.arange(len(links.pairs))
        with encoder.one_thread():
            parts = np.array_split(rows, 1 + len(rows) // PREDICTED_AT_ONCE)
            return torch.cat([self._model(graphs, part) for part in parts]).cpu().numpy()

    @cached_property
    def _model(self) -> nn.Module:
        with encoder.deterministic():
            return encoder.restored(LinkPredictor(self.students, self.seen), self.weights)


def _numbered(places: Sequence[pl.Series], sizes: Sequence[int]) -> np.ndarray:
    firsts = np.cumsum([0, *sizes[:-1]])
    return np.concatenate([own.to_numpy() + first for own, first in zip(places, firsts, strict=True)])
