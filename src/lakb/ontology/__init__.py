"""The ontology: the shipped vocabulary, shapes and rules, with a user's own Turtle laid over them."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from pyoxigraph import BlankNode, Literal, Quad, QuadParser, RdfFormat, Store, parse

from lakb.errors import LakbError, nearest
from lakb.ontology.graph import Graph, Term
from lakb.ontology.outline import keep, lines_for
from lakb.ontology.terms import LAKB, PREFIXES, RDF, SH, XSD, decimal_literal, local_name

if TYPE_CHECKING:
    from lakb.ontology.rule_form.conditions import Mention

HOME = Path(__file__).parent
MAX_FILE_BYTES = 50_000_000
_UNREAD = (".owx", ".ofn", ".omn")
"""The suffixes of OWL's syntaxes that are not RDF. They are found, so that they can be refused."""
_SUFFIXES = {".ttl", ".owl", ".rdf", ".nt", ".rq", *_UNREAD}


@dataclass(frozen=True)
class Knowledge:
    """The text of a user's files, by path."""

    turtle: dict[str, str] = field(default_factory=dict)
    """Ontologies, rules and shapes, in Turtle or any other form that `load_ontology` reads."""
    queries: dict[str, str] = field(default_factory=dict)
    prefixes: dict[str, str] = field(default_factory=dict, compare=False)
    """Those that the files declare, once a build has stored them."""


class Ontology(Graph):
    """All vocabulary, shapes and rules of a build, as one graph."""

    def __init__(
        self,
        shipped: list[Quad],
        shapes: list[Quad],
        own: dict[str, list[Quad]],
        texts: Mapping[str, str] = {},
    ) -> None:
        super().__init__(Store())
        self.texts = texts
        """The text of the user's files."""
        self.mentions: list[Mention] = []
        """What their `.rule` files expect the sources to have."""
        self.shipped = shipped
        """The vocabulary and rules that come with lakb."""
        self.own = own
        """The user's triples, by file."""
        self.stored = [*shipped, *(quad for quads in own.values() for quad in quads)]
        """What goes into the knowledge base: everything but the shipped shapes."""
        self.written = [*self.stored, *shapes]
        """Everything, with literals as they were written. The store normalises them, which a shape must not see."""
        self.store.extend(self.written)
        self._files = {quad.subject: file for file, quads in reversed(own.items()) for quad in quads}

    def add_forms(self, texts: Mapping[str, str], shipped: bool = False) -> None:
        """Compile `.rule` files, given as text by name, into the user's triples or the `shipped` namespace."""
        # Every command imports this module, and few need the compiler.
        from lakb.ontology.rule_form import compile_form
        from lakb.ontology.rule_form.figures import Vocabulary

        vocabulary = Vocabulary(self)
        for name, text in texts.items():
            self.own[name], mentions = compile_form(text, name, vocabulary, shipped)
            self.stored += self.own[name]
            self.written += self.own[name]
            self.mentions += mentions
            self._files |= {quad.subject: name for quad in self.own[name]}

    def pairs(self, name: str) -> list[tuple[str, str]]:
        """The subjects and values of a `lakb:` property, by local name. `value` gives the thresholds."""
        links = self.links(RDF.value if name == "value" else LAKB[name])
        return [(_plain(subject), _plain(value)) for subject, value in links]

    def file_of(self, term: Term) -> str | None:
        """The first of the user's files that describes `term`, if one does."""
        return self._files.get(term)


def read_knowledge(paths: Sequence[Path]) -> Knowledge:
    """The named files, and the ontologies, rules and queries in the named folders."""
    knowledge = Knowledge()
    for path in paths:
        inside = (
            file
            for file in path.rglob("[!.]*")
            if (file.suffix.lower() in _SUFFIXES or _is_form(file.name)) and not file.is_dir()
        )
        for file in sorted(inside) if path.is_dir() else [path]:
            texts = knowledge.queries if file.suffix.lower() == ".rq" else knowledge.turtle
            texts[str(file)] = read_text(file)
    return knowledge


def read_text(file: Path) -> str:
    """The text of an ontology, a rule or a query."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise LakbError(f"{file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        beside = nearest(file.name, (other.name for other in file.parent.glob("*")))
        raise LakbError(f"{file}: {error.strerror}.{beside}") from None
    except UnicodeDecodeError:
        raise LakbError(f"{file} is not UTF-8. Save it again with that encoding.") from None


def save_knowledge(build: Path, knowledge: Knowledge, thresholds: Mapping[str, float]) -> None:
    """Store the user's files in a build, with what its readers would otherwise have to parse them for."""
    queries = list(knowledge.queries.values())
    if knowledge.turtle:
        ontology = load_ontology(knowledge.turtle)
        texts = (link for term in (SH.construct, SH.select, SH.ask) for link in ontology.links(term))
        queries += [text.value for node, text in texts if ontology.file_of(node)]
    saved = {
        "turtle": knowledge.turtle,
        "queries": knowledge.queries,
        "thresholds": thresholds,
        "prefixes": prefixes_in(knowledge.turtle, knowledge.queries),
        "outlines": lines_for(queries),
    }
    (build / "knowledge.json").write_text(json.dumps(saved), encoding="utf-8")


def stored_knowledge(build: Path) -> tuple[Knowledge, dict[str, float]]:
    """The user's files and thresholds with which a build was made."""
    saved = json.loads((build / "knowledge.json").read_bytes())
    keep(saved.get("outlines", ()))
    return Knowledge(saved["turtle"], saved["queries"], saved.get("prefixes", {})), saved["thresholds"]


def prefixes_in(turtle: Mapping[str, str], queries: Mapping[str, str]) -> dict[str, str]:
    """The prefixes that these texts declare, less lakb's own and those on which the texts disagree."""
    declared: set[tuple[str, str]] = set()
    for name, text in turtle.items():
        parser = _parser("" if _is_form(name) else text, name)
        with suppress(SyntaxError):
            # RDF/XML's prefixes hold only inside their element, and Turtle's from their line on.
            next(parser, None)
            declared |= parser.prefixes.items()
            list(parser)
            declared |= parser.prefixes.items()
    for text in queries.values():
        declared |= set(re.findall(r"(?im)^\s*PREFIX\s+([^\W\d_][\w-]*|):\s*<(\w+:[^<>\s]*)>", text))
    names = [name for name, _ in declared]
    return {name: iri for name, iri in sorted(declared) if names.count(name) == 1 and name not in PREFIXES}


def ontology_of(build: Path) -> Ontology:
    knowledge, thresholds = stored_knowledge(build)
    return load_ontology(knowledge.turtle, thresholds)


def load_ontology(
    turtle: Mapping[str, str] | None = None, thresholds: Mapping[str, float] | None = None
) -> Ontology:
    """The shipped ontology, with the user's Turtle (text by file name) and thresholds."""
    shipped, shapes = _shipped()
    turtle = turtle or {}
    forms = {name: text for name, text in turtle.items() if _is_form(name)}
    own = {name: parse_turtle(text, name) for name, text in turtle.items() if name not in forms}
    everything = [*shipped, *(quad for quads in own.values() for quad in quads)]
    known = {_plain(quad.subject): quad.subject for quad in everything if quad.object == LAKB.Threshold}
    # The last value stands: a user's file overrides the shipped one, and the settings override both.
    values: dict[Term, Term] = {
        q.subject: q.object for q in everything if q.predicate == RDF.value and q.subject in known.values()
    }
    for name, number in (thresholds or {}).items():
        if name not in known:
            raise LakbError(f"thresholds: there is no threshold called {name!r}.{nearest(name, known)}")
        if not abs(number) < 1e18:
            raise LakbError(f"thresholds: {name} is too large.")
        values[known[name]] = (
            Literal(int(number)) if float(number).is_integer() else decimal_literal(str(number))
        )

    def with_values(quads: Iterable[Quad]) -> list[Quad]:
        """A threshold has its value, and stands for it as the limit of a data range."""
        return [
            Quad(q.subject, RDF.value, values[q.subject])
            if q.predicate == RDF.value and q.subject in values
            else Quad(q.subject, q.predicate, values[q.object])
            if q.object in values and q.predicate in XSD
            else q
            for q in quads
        ]

    own = {name: with_values(quads) for name, quads in own.items()}
    ontology = Ontology(with_values(shipped), shapes, own, turtle)
    if forms:
        ontology.add_forms(forms)
    return ontology


def _is_form(name: str) -> bool:
    """Notepad adds `.txt` to the name that it is given."""
    return name.lower().endswith((".rule", ".rules", ".rule.txt"))


def parse_turtle(text: str, name: str) -> list[Quad]:
    """The triples of a Turtle or RDF/XML file. Blank nodes are named by their place, so that builds are repeatable."""
    stem = hashlib.sha256(text.encode()).hexdigest()[:10]
    names: dict[BlankNode, BlankNode] = {}

    def stable(term: Term) -> Term:
        if isinstance(term, BlankNode):
            return names.setdefault(term, BlankNode(f"o{stem}n{len(names)}"))
        return term

    owl_xml = (
        _format(text) == RdfFormat.RDF_XML and not re.search(r"<(\w+:)?RDF\b", text) and "<Ontology" in text
    )
    if owl_xml or name.lower().endswith(_UNREAD) or re.match(r"\s*(Prefix|Ontology)[(:]", text):
        raise LakbError(f"{name} is OWL in a syntax that is not RDF. Save it as RDF/XML or Turtle.")
    try:
        return [Quad(stable(q.subject), q.predicate, stable(q.object)) for q in _parser(text, name)]
    except SyntaxError as error:
        raise LakbError(f"{name} is not valid {_format(text).name}. {error.msg}") from None


def _format(text: str) -> RdfFormat:
    """Protégé saves either format as `.owl`. An IRI, with which Turtle may begin, holds no white space."""
    return RdfFormat.RDF_XML if re.match(r"\s*<([!?]|[^>\s]*\s)", text) else RdfFormat.TURTLE


def _parser(text: str, name: str) -> QuadParser:
    return parse(text, _format(text), base_iri=f"file:///{quote(Path(name).name, errors='replace')}")


@cache
def _shipped() -> tuple[list[Quad], list[Quad]]:
    """The vocabulary and rules, and the shapes. The rules are compiled before a user's names could shadow any."""

    def texts(*patterns: str) -> list[tuple[str, str]]:
        files = (file for pattern in patterns for file in sorted(HOME.glob(pattern)))
        return [(file.name, file.read_text(encoding="utf-8")) for file in files]

    def quads(*folders: str) -> list[Quad]:
        files = texts(*(f"{folder}/*.ttl" for folder in folders))
        return [quad for name, text in files for quad in parse_turtle(text, name)]

    shapes = quads("shapes")
    ontology = Ontology(quads("vocabulary", "activities", "alignments", "rules"), shapes, {})
    ontology.add_forms(dict(texts("rules/*.rule")), shipped=True)
    return ontology.stored, shapes


def _plain(term: Term) -> str:
    return term.value if isinstance(term, Literal) else local_name(term.value)
