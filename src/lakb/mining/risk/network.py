"""The graph network that predicts risk. Needs the `gcn` extra."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from lakb.mining.learning_graph import encoder
from lakb.mining.learning_graph.encoder import HIDDEN, Encoder, Neighbours, Seen, tensor
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import Scaler, filled
from lakb.mining.risk.examples import Example, enrolments, stacked

KINDS = ("resource", "assessment", "page", "thread")
WIDTH = 8
EPOCHS = 8
MOST_VISITS = 400_000
SHORTCUT = 0.3
EDGE_DROPOUT = 0.5
"""In training, this share of students get no messages, so that the network cannot rely on edges alone."""
NOISE, NOISE_POOL = 0.4, 8192
"""Noise on the features, in standard deviations, keeps the network from telling training runs apart."""


class Classifier(nn.Module):
    """The encoder, with one output for each target and a linear shortcut from the student's features."""

    def __init__(self, features: int, seen: Mapping[str, Seen], targets: int) -> None:
        super().__init__()
        self.encoder = Encoder(features, seen, WIDTH)
        self.head = nn.Linear(HIDDEN, targets)
        self.shortcut = nn.Linear(features, targets)
        nn.init.zeros_(self.shortcut.weight)

    def messages(self, neighbours: Mapping[str, Neighbours], rows: np.ndarray) -> Tensor:
        return self.encoder.messages(self.encoder.nodes(neighbours), neighbours, rows)

    def forward(self, students: Tensor, messages: Tensor) -> Tensor:
        kept = dropout(messages.new_ones(len(messages), 1), EDGE_DROPOUT, self.training)
        messages = messages * kept * (1 - EDGE_DROPOUT)
        return self.head(self.encoder(students, messages).relu()) + SHORTCUT * self.shortcut(students)


@dataclass(frozen=True)
class Network:
    """An ensemble of trainings of one network. Their mean varies far less than any one of them."""

    seen: dict[str, Seen]
    targets: int
    members: list[dict[str, np.ndarray]]

    @classmethod
    def fit(
        cls, examples: Sequence[Example], scaler: Scaler, seeds: range, kinds: Sequence[str]
    ) -> "Network":
        graphs = [example.graph for example in examples]
        features, _ = stacked(examples, scaler)
        seen = encoder.seen_in(graphs, kinds)
        neighbours = encoder.neighbours_of(graphs, seen)
        targets = np.vstack([example.targets for example in examples])
        students, wanted, known = map(tensor, (filled(features), filled(targets), ~np.isnan(targets)))
        rows = np.flatnonzero(~np.isnan(targets[:, 0]))
        visits = min(EPOCHS * len(enrolments(examples)), MOST_VISITS)

        def member() -> dict[str, np.ndarray]:
            model = Classifier(features.shape[1], seen, targets.shape[1]).to(encoder.device())

            # Drawing from a pool is several times faster than making new noise for every batch.
            noise = torch.randn(NOISE_POOL, features.shape[1], device=encoder.device())

            def loss(batch: np.ndarray) -> Tensor:
                at = tensor(batch)
                jitter = NOISE * noise.index_select(0, torch.randint_like(at, len(noise)))
                logits = model(students.index_select(0, at) + jitter, model.messages(neighbours, batch))
                return binary_cross_entropy_with_logits(logits, wanted[at], known[at])

            return encoder.train(model, loss, rows, visits)

        members = []
        for seed in seeds:
            with encoder.deterministic(seed):
                members.append(member())
        return cls(seen, targets.shape[1], members)

    def on(self, graph: Graph) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the features of the graph's students, or of several copies of them, to log odds."""
        neighbours = encoder.neighbours_of([graph], self.seen)
        with encoder.one_thread():
            received = [model.messages(neighbours, np.arange(len(graph.people))) for model in self._models]

        def log_odds(matrix: np.ndarray) -> np.ndarray:
            students, copies = tensor(filled(matrix)), len(matrix) // len(graph.people)
            with encoder.one_thread():
                each = [
                    model(students, messages.repeat(copies, 1))[:, 0]
                    for model, messages in zip(self._models, received, strict=True)
                ]
                return torch.stack(each).mean(dim=0).cpu().numpy()

        return log_odds

    @cached_property
    def _models(self) -> list[nn.Module]:
        features = self.members[0]["shortcut.weight"].shape[1]
        with encoder.deterministic():
            return [encoder.restored(Classifier(features, self.seen, self.targets), w) for w in self.members]
