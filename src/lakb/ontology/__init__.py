"""The ontology: the shipped vocabulary, shapes and rules, with a user's own Turtle laid over them."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from pyoxigraph import BlankNode, Literal, Quad, RdfFormat, Store, parse

from lakb.errors import LakbError, nearest
from lakb.ontology.graph import Graph, Term
from lakb.ontology.terms import LAKB, RDF, XSD, local_name

HOME = Path(__file__).parent
MAX_FILE_BYTES = 50_000_000


@dataclass(frozen=True)
class Knowledge:
    """The text of a user's Turtle and `.rq` files, by path."""

    turtle: dict[str, str] = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)


class Ontology(Graph):
    """All vocabulary, shapes and rules of a build, as one graph."""

    def __init__(self, shipped: list[Quad], shapes: list[Quad], own: dict[str, list[Quad]]) -> None:
        super().__init__(Store())
        self.shipped = shipped
        """The vocabulary and rules that come with lakb."""
        self.own = own
        """The user's triples, by file."""
        self.stored = [*shipped, *(quad for quads in own.values() for quad in quads)]
        """What goes into the knowledge base: everything but the shipped shapes."""
        self.store.extend([*self.stored, *shapes])
        self._files = {quad.subject: file for file, quads in reversed(own.items()) for quad in quads}

    def pairs(self, name: str) -> list[tuple[str, str]]:
        """The subjects and values of a `lakb:` property, by local name. `value` gives the thresholds."""
        links = self.links(RDF.value if name == "value" else LAKB[name])
        return [(_plain(subject), _plain(value)) for subject, value in links]

    def file_of(self, term: Term) -> str | None:
        """The first of the user's files that describes `term`, if one does."""
        return self._files.get(term)


def read_knowledge(paths: Sequence[Path]) -> Knowledge:
    """The named files, and the `.ttl` and `.rq` files in the named folders."""
    knowledge = Knowledge()
    for path in paths:
        files = sorted([*path.rglob("*.ttl"), *path.rglob("*.rq")]) if path.is_dir() else [path]
        for file in files:
            (knowledge.queries if file.suffix.lower() == ".rq" else knowledge.turtle)[str(file)] = read_text(
                file
            )
    return knowledge


def read_text(file: Path) -> str:
    """A Turtle or SPARQL file."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise LakbError(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        beside = nearest(file.name, (other.name for other in file.parent.glob("*")))
        raise LakbError(f"{file}: {error.strerror}.{beside}") from None
    except UnicodeDecodeError:
        raise LakbError(f"{file} is not UTF-8, which Turtle and SPARQL must be.") from None


def save_knowledge(build: Path, knowledge: Knowledge, thresholds: Mapping[str, float]) -> None:
    saved = {"turtle": knowledge.turtle, "queries": knowledge.queries, "thresholds": thresholds}
    (build / "knowledge.json").write_text(json.dumps(saved), encoding="utf-8")


def stored_knowledge(build: Path) -> tuple[Knowledge, dict[str, float]]:
    """The user's files and thresholds with which a build was made."""
    saved = json.loads((build / "knowledge.json").read_bytes())
    return Knowledge(saved["turtle"], saved["queries"]), saved["thresholds"]


def ontology_of(build: Path) -> Ontology:
    knowledge, thresholds = stored_knowledge(build)
    return load_ontology(knowledge.turtle, thresholds)


def load_ontology(
    turtle: Mapping[str, str] | None = None, thresholds: Mapping[str, float] | None = None
) -> Ontology:
    """The shipped ontology, with the user's Turtle (text by file name) and thresholds."""
    shipped = _shipped("vocabulary", "activities", "alignments", "rules")
    own = {name: parse_turtle(text, name) for name, text in (turtle or {}).items()}
    everything = [*shipped, *(quad for quads in own.values() for quad in quads)]
    known = {_plain(quad.subject): quad.subject for quad in everything if quad.object == LAKB.Threshold}
    # The last value stands: a user's file overrides the shipped one, and the settings override both.
    values = {
        q.subject: q.object for q in everything if q.predicate == RDF.value and q.subject in known.values()
    }
    for name, number in (thresholds or {}).items():
        if name not in known:
            raise LakbError(f"thresholds: there is no threshold called {name!r}.{nearest(name, known)}")
        whole = float(number).is_integer()
        decimal = Literal(f"{Decimal(str(number)):f}", datatype=XSD.decimal)
        values[known[name]] = Literal(int(number)) if whole else decimal

    def with_values(quads: Iterable[Quad]) -> list[Quad]:
        return [
            Quad(q.subject, RDF.value, values[q.subject])
            if q.predicate == RDF.value and q.subject in values
            else q
            for q in quads
        ]

    return Ontology(with_values(shipped), _shipped("shapes"), {n: with_values(q) for n, q in own.items()})


def parse_turtle(text: str, name: str) -> list[Quad]:
    """A file's triples, with blank nodes named by their place in it, so that builds are repeatable."""
    stem = hashlib.sha256(text.encode()).hexdigest()[:10]
    names: dict[BlankNode, BlankNode] = {}

    def stable(term: Term) -> Term:
        if isinstance(term, BlankNode):
            return names.setdefault(term, BlankNode(f"o{stem}n{len(names)}"))
        return term

    try:
        return [Quad(stable(q.subject), q.predicate, stable(q.object)) for q in parse(text, RdfFormat.TURTLE)]
    except SyntaxError as error:
        raise LakbError(f"{name} is not valid Turtle. {error.msg}") from None


def _shipped(*folders: str) -> list[Quad]:
    files = (file for folder in folders for file in sorted((HOME / folder).glob("*.ttl")))
    return [quad for file in files for quad in parse_turtle(file.read_text(encoding="utf-8"), file.name)]


def _plain(term: Term) -> str:
    return term.value if isinstance(term, Literal) else local_name(term.value)
