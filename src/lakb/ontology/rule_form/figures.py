"""The names that a `.rule` file may use, read from the ontology."""

import re
from dataclasses import dataclass
from typing import Literal

from pyoxigraph import Literal as RdfLiteral
from pyoxigraph import NamedNode

from lakb.ontology.graph import Graph, Term
from lakb.ontology.terms import LAKB, OWL, RDF, RDFS, SH, SKOS, XSD, local_name

Words = tuple[str, ...]
Owner = Literal["student", "class", "threshold", "mark", "assessment"]
Kind = Literal["number", "date", "yes or no", "text", "choice", "title", "column"]

_OWNERS: dict[Term, Owner] = {
    LAKB.Enrolment: "student",
    LAKB.CourseRun: "class",
    LAKB.Mark: "mark",
    LAKB.Assessment: "assessment",
}
_KINDS: dict[Term, Kind] = {
    XSD.integer: "number",
    XSD.decimal: "number",
    XSD.date: "date",
    XSD.boolean: "yes or no",
    XSD.string: "text",
    LAKB.Assessment: "title",
    LAKB.Resource: "title",
    LAKB.Page: "title",
}
_OUT_OF = {
    **dict.fromkeys(
        (LAKB.firstScore, LAKB.latestScore, LAKB.scoreChange, LAKB.classMean, LAKB.classMedian), 100
    ),
    **dict.fromkeys((LAKB.medianRisk, LAKB.nextMastery), 1),
}
"""The scales that no shape gives."""


@dataclass(frozen=True)
class Figure:
    term: NamedNode
    label: str
    owner: Owner
    kind: Kind
    out_of: int | None = None
    """1 for a share, and 100 for a score."""


def words_of(name: str) -> Words:
    """`meanScore`, `mean_score` and `Mean score` are the same name."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


class Vocabulary:
    """Figures, kinds of student and kinds of action, each under its label and under the name of its term."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.figures: dict[Words, Figure] = {}
        self.of_work: dict[Words, Figure] = {}
        """Those that need an assessment's title, as in `score on "Essay 1"`."""
        kinds = (LAKB.Threshold, OWL.ObjectProperty, OWL.DatatypeProperty)
        typed = [(term, kind) for kind in kinds for term in graph.subjects(RDF.type, kind)]
        # Where a user's term has the name of one of lakb's, the name keeps the meaning that the manual gives it.
        for term, kind in sorted(typed, key=lambda pair: pair[0] in LAKB):
            if kind == LAKB.Threshold:
                figure = Figure(term, graph.label(term), "threshold", "number")
                self.figures |= dict.fromkeys(self.names(term), figure)
            else:
                self._add_property(term)
        if status := self.of_work.get(words_of("workStatus")):
            self.of_work["status",] = status
        classes = [term for term in graph.subjects(RDF.type, OWL.Class) if isinstance(term, NamedNode)]
        self.classes = self.by_name([term for term in classes if term not in LAKB or self._is_student(term)])
        self.actions = self.by_name(graph.subjects(RDF.type, LAKB.ActionKind))

    def names(self, term: Term) -> list[Words]:
        return [words_of(local_name(term.value)), words_of(self.graph.label(term))]

    def by_name(self, terms: list[Term]) -> dict[Words, Term]:
        return {name: term for term in sorted(terms, key=LAKB.__contains__) for name in self.names(term)}

    def choices(self, figure: Figure) -> dict[Words, Term]:
        """The concepts that a figure can have."""
        return self.by_name(self.graph.subjects(RDF.type, self.graph.one(figure.term, RDFS.range)))

    def is_shareable(self, figure: Figure) -> bool:
        """Whether a default export may hold the figure's values."""
        return figure.owner == "threshold" or self.graph.one(figure.term, LAKB.shareable) == RdfLiteral(True)

    def _is_student(self, term: Term) -> bool:
        return term != LAKB.Enrolment and LAKB.Enrolment in self.graph.closure(term, RDFS.subClassOf)

    def _add_property(self, term: Term) -> None:
        graph = self.graph
        values, domain = graph.one(term, RDFS.range), graph.one(term, RDFS.domain)
        is_choice = values and SKOS.Concept in graph.closure(values, RDFS.subClassOf)
        own_value = term not in LAKB and OWL.DatatypeProperty in graph.objects(term, RDF.type)
        kind: Kind | None = "choice" if is_choice else _KINDS.get(values, "column" if own_value else None)
        if not kind or term == LAKB.hasNotOpened or not (domain or own_value):
            return
        union = domain and graph.one(domain, OWL.unionOf)
        classes = graph.items(union) if union else [domain or LAKB.Enrolment]
        above = set().union(*(graph.closure(each, RDFS.subClassOf) for each in classes))
        shapes = graph.subjects(SH.path, term)
        limits = {
            graph.text(shape, limit) for shape in shapes for limit in (SH.maxInclusive, SH.maxExclusive)
        }
        out_of = next((top for top in (1, 100) if str(top) in limits), _OUT_OF.get(term))
        owners = [owner for of, owner in _OWNERS.items() if of in above]
        for owner in reversed(owners):
            figure = Figure(term, graph.label(term), owner, kind, out_of)
            table = self.of_work if owner in ("mark", "assessment") else self.figures
            for name in self.names(term):
                table[name] = figure
                if owner == "class":
                    table["class", *name] = figure
