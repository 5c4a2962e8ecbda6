"""The two-layer graph network that embeds students, and how it is trained. Needs the `gcn` extra."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from lakb.mining.learning_graph.edges import Relation
from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import Scaler, filled

with warnings.catch_warnings():
    # PyG compiles some of its helpers with TorchScript, which PyTorch now warns against.
    warnings.filterwarnings("ignore", ".*torch.jit.script")
    from torch_geometric.nn import MessagePassing

HIDDEN = 64
BATCH = 512
LEARNING_RATE = 0.008
WEIGHT_DECAY = 0.3
DROPOUT = 0.1


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, device=device())


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums that are split over threads round differently. The caller's number of threads is restored."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def deterministic(seed: int = 0) -> Iterator[None]:
    """One thread and a seed. The caller's random state is restored."""
    with one_thread(), torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def spans(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's items, from `offsets[row]` up to `offsets[row + 1]`, and where their row is in `rows`."""
    counts = offsets[rows + 1] - offsets[rows]
    owner = np.repeat(np.arange(len(rows)), counts)
    return np.arange(len(owner)) + (offsets[rows] - counts.cumsum() + counts)[owner], owner


@dataclass(frozen=True)
class Seen:
    """What training saw of one kind of node and edge."""

    nodes: Scaler
    edges: np.ndarray
    """Which features of edges ever had a value. The weights on any other were never trained."""

    @classmethod
    def of(cls, relations: Sequence[Relation]) -> "Seen":
        used = np.any([relation.edges.any(axis=0) for relation in relations], axis=0)
        return cls(Scaler.fit([relation.nodes for relation in relations]), used)

    @property
    def node_features(self) -> int:
        """With the constant 1 that `Neighbours` adds."""
        return len(self.nodes.names) + 1


@dataclass(frozen=True)
class Neighbours:
    """One kind of node across several graphs, with the edges of each student in turn."""

    nodes: Tensor
    offsets: np.ndarray
    node: Tensor
    edges: Tensor

    @classmethod
    def of(cls, graphs: Sequence[Graph], kind: str, seen: Seen) -> "Neighbours":
        relations = [graph.relations[kind] for graph in graphs]
        firsts = np.cumsum([0] + [relation.size for relation in relations[:-1]])
        degrees = [np.bincount(g.relations[kind].student, minlength=len(g.people)) for g in graphs]
        nodes = np.vstack([filled(seen.nodes(relation.nodes)) for relation in relations])
        return cls(
            tensor(np.pad(nodes, ((0, 0), (0, 1)), constant_values=1)),
            np.concatenate([[0], *degrees]).cumsum(),
            tensor(
                np.concatenate([r.node + first for r, first in zip(relations, firsts, strict=True)])
            ).long(),
            tensor(np.vstack([relation.edges for relation in relations]) * seen.edges),
        )


class Layer(MessagePassing):
    """Message passing without the TorchScript source that PyG would leave in the temporary folder."""

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        pass


class EdgeSAGE(Layer):
    """GraphSAGE's mean over neighbours, each scaled by its edge: share watched, score, attempts."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__(aggr="mean")
        self.gate = nn.Linear(edge_features, width)
        self.out = nn.Linear(width, HIDDEN, bias=False)

    def forward(self, nodes: Tensor, index: Tensor, edges: Tensor, students: int) -> Tensor:
        return self.out(self.propagate(index, x=(nodes, None), edges=edges, size=(len(nodes), students)))

    def message(self, x_j: Tensor, edges: Tensor) -> Tensor:
        return x_j * self.gate(edges)


class Encoder(nn.Module):
    """Layer one embeds nodes from their own and their students' features. Layer two embeds students."""

    def __init__(self, features: int, seen: Mapping[str, Seen], width: int) -> None:
        super().__init__()
        self.student = nn.Sequential(nn.Linear(features, HIDDEN), nn.ReLU(), nn.Dropout(DROPOUT))
        self.root = nn.Linear(HIDDEN, HIDDEN)
        self.first = nn.ModuleDict(
            {kind: nn.Linear(known.node_features, width, bias=False) for kind, known in seen.items()}
        )
        self.second = nn.ModuleDict({kind: EdgeSAGE(width, len(known.edges)) for kind, known in seen.items()})

    def nodes(self, neighbours: Mapping[str, Neighbours]) -> dict[str, Tensor]:
        return {kind: layer(neighbours[kind].nodes) for kind, layer in self.first.items()}

    def messages(
        self, nodes: Mapping[str, Tensor], neighbours: Mapping[str, Neighbours], rows: np.ndarray
    ) -> Tensor:
        """The sum of the messages to each student in `rows` from all their neighbours."""
        received = torch.zeros(len(rows), HIDDEN, device=device())
        for kind, layer in self.second.items():
            near = neighbours[kind]
            edges, owner = map(tensor, spans(near.offsets, rows))
            index = torch.stack([near.node.index_select(0, edges), owner])
            received = received + layer(
                nodes[kind].relu(), index, near.edges.index_select(0, edges), len(rows)
            )
        return received

    def forward(self, students: Tensor, messages: Tensor) -> Tensor:
        return self.root(self.student(students)) + messages


def seen_in(graphs: Sequence[Graph], kinds: Sequence[str]) -> dict[str, Seen]:
    """For each of the kinds of node to which the graphs have edges."""
    relations = {kind: [graph.relations[kind] for graph in graphs] for kind in kinds}
    return {kind: Seen.of(found) for kind, found in relations.items() if any(len(r.node) for r in found)}


def neighbours_of(graphs: Sequence[Graph], seen: Mapping[str, Seen]) -> dict[str, Neighbours]:
    return {kind: Neighbours.of(graphs, kind, known) for kind, known in seen.items()}


def train(
    model: nn.Module, loss: Callable[[np.ndarray], Tensor], rows: np.ndarray, visits: int
) -> dict[str, np.ndarray]:
    """Minimise `loss` over shuffled batches of `rows`, `visits` rows in all. Returns the weights."""
    size = min(BATCH, max(32, visits // 120))
    rounds = [rows[torch.randperm(len(rows)).numpy()] for _ in range(-(-visits // len(rows)))]
    batches = np.array_split(np.concatenate(rounds)[:visits], max(visits // size, 10))
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches), pct_start=0.15)
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
        schedule.step()
    return {name: weights.cpu().numpy() for name, weights in model.state_dict().items()}


def restored(model: nn.Module, weights: Mapping[str, np.ndarray]) -> nn.Module:
    """`model` with trained weights, ready to predict. They are kept as arrays, which any device can load."""
    model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return model.to(device()).eval().requires_grad_(False)
