"""`.rule` files: a few lines of conditions, an action and a sentence, which compile to a SHACL rule."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from lakb.errors import LakbError, nearest
from lakb.ontology.graph import Term
from lakb.ontology.rule_form.conditions import Mention, Patterns, Reader
from lakb.ontology.rule_form.figures import Vocabulary, words_of
from lakb.ontology.terms import LAKB, RDF, RDFS, SH, SKOS, SLIP, short

LOCAL = "https://w3id.org/lakb/local#"
"""The namespace of the rules and kinds of action that users' `.rule` files define."""
MAX_LINE = 1000
PRIORITIES = {"urgent": 1, "this week": 2, "when there is time": 3, "nudge": 4}
_HEADINGS = ("rule", "about", "when", "unless", "action", "priority", "reason", "shareable")
_ALSO = {"if": "when", "and": "and", "or": "or", "then": "action", "because": "reason"}
_NEEDED = {
    "when": "mean score is below pass mark",
    "action": "check in",
    "priority": "this week",
    "reason": "Their mean score is {mean score}.",
}


class Line(NamedTuple):
    place: str
    text: str


def compile_form(
    text: str, name: str, vocabulary: Vocabulary, shipped: bool
) -> tuple[list[Quad], list[Mention]]:
    """The SHACL for the rules in a `.rule` file, and what they expect the sources to have.

    Args:
        text: The file's text.
        name: Its name, for errors.
        vocabulary: What the rules may name. Its graph gains them, so that no two have one name.
        shipped: The rules are lakb's own, and so are named in its namespace.
    """
    quads, mentions = [], []
    for form in _forms(text, name):
        patterns = Patterns()
        shape = [Quad(*triple) for triple in _shape(form, vocabulary, patterns, shipped)]
        vocabulary.graph.store.extend(shape)
        quads += shape
        mentions += patterns.mentions
    return quads, mentions


def _forms(text: str, name: str) -> list[dict[str, list[Line]]]:
    """Each rule's lines, by heading. A line without a heading goes on from the one before."""
    forms: list[dict[str, list[Line]]] = []
    heading = ""
    for number, raw in enumerate(text.splitlines(), 1):
        place, line = f"{name}, line {number}", " ".join(raw.split())
        if len(line) > MAX_LINE:
            raise LakbError(f"{place} is longer than the limit of {MAX_LINE:,} characters.")
        if not line or line.startswith("#"):
            continue
        word, colon, rest = (part.strip() for part in line.partition(":"))
        given = _ALSO.get(word.lower(), word.lower()) if colon else ""
        if given in ("and", "or"):
            line = f"{given} {rest}"
        elif given in _HEADINGS:
            heading, line = given, rest
            forms += [{}] * (heading == "rule")
            if forms and heading in forms[-1] and heading not in ("when", "unless"):
                raise LakbError(
                    f"{place}: this rule already has `{heading}:`. A new rule starts with `rule:`."
                )
        elif given.isalpha() and not raw[0].isspace():
            hint = nearest(given, _HEADINGS) or f" The headings are: {', '.join(_HEADINGS)}."
            raise LakbError(f"{place}: {word!r} is not a heading.{hint}")
        if not forms:
            raise LakbError(f"{place}: a rule starts with its name, as in: rule: low first mark")
        _add_line(forms[-1].setdefault(heading, []), Line(place, line), heading in ("when", "unless"))
    for form in forms:
        if not form["rule"] or not words_of(form["rule"][0].text):
            raise LakbError(f"{name}: a rule needs a name, as in: rule: low first mark")
        for heading, example in _NEEDED.items():
            if not form.get(heading):
                raise LakbError(
                    f"{form['rule'][0].place}: this rule needs a line such as: {heading}: {example}"
                )
    return forms


def _add_line(lines: list[Line], line: Line, is_condition: bool) -> None:
    text = re.sub(r"^[-*•] ", "", line.text).rstrip(".,;") if is_condition else line.text
    if not text:
        return
    joined = re.match(r"(?i)or\b", text) or (lines and re.search(r"(?i)\b(or|and)$", lines[-1].text))
    if lines and (joined or not is_condition):
        lines[-1] = Line(lines[-1].place, f"{lines[-1].text} {text}")
    else:
        lines.append(Line(line.place, text))


def _shape(
    form: dict[str, list[Line]], vocabulary: Vocabulary, patterns: Patterns, shipped: bool
) -> Iterator[tuple[Term, Term, Term]]:
    place, label = form["rule"][0]
    words, graph = words_of(label), vocabulary.graph
    if words in vocabulary.by_name(graph.subjects(RDF.type, LAKB.ActionRule)):
        raise LakbError(f"{place}: there is already a rule called {label!r}. Give this one another name.")
    stem = "".join(map(str.title, words))
    shape = LAKB[stem] if shipped else NamedNode(f"{LOCAL}{stem}Rule")
    rule = BlankNode("o" + shape.value.partition("#")[2].encode().hex())
    action = _action(form["action"][0], vocabulary)
    if not graph.one(action, RDF.type):
        yield from (
            (action, RDF.type, LAKB.ActionKind),
            (action, RDFS.label, Literal(form["action"][0].text)),
        )

    filters = [f"FILTER ({test})" for test in _tests(form["when"], vocabulary, patterns, required=True)]
    unless = _tests(form.get("unless", []), vocabulary, patterns, required=False)
    filters += [f"FILTER (!COALESCE({test}, false))" for test in unless]
    shareable = _is_shareable(form)
    reason = _sentence(form["reason"][0], vocabulary, patterns, shareable)
    ending = Literal(f"/action/{'' if shipped else 'local-'}{'-'.join(words)}")
    where = [
        *patterns.lines(),
        *filters,
        f"BIND (IRI(CONCAT(STR($this), {ending})) AS ?action)",
        f"BIND ({reason} AS ?reason)",
    ]
    construct = (
        f"CONSTRUCT {{\n    ?action a lakb:Action ; lakb:about $this ; lakb:action {short(action.value)} ;\n"
        f"        lakb:rule {short(shape.value)} ; lakb:priority {_priority(form['priority'][0])} ; "
        "lakb:reason ?reason .\n} WHERE {\n" + "".join(f"    {line}\n" for line in where) + "}"
    )
    conditions = [
        f"{heading} {line.text}" for heading in ("when", "unless") for line in form.get(heading, ())
    ]
    definition = form["about"][0].text if form.get("about") else f"Applies {', '.join(conditions)}."
    yield from (
        (shape, RDF.type, SH.NodeShape),
        (shape, RDF.type, LAKB.ActionRule),
        (shape, RDFS.label, Literal(label)),
        (shape, SKOS.definition, Literal(definition)),
        (shape, SH.targetClass, LAKB.CurrentEnrolment),
        (shape, SH.rule, rule),
        (rule, RDF.type, SH.SPARQLRule),
        (rule, SH.prefixes, NamedNode(LAKB.iri)),
        (rule, SH.construct, Literal(construct)),
        *((shape, LAKB.tracksResource, Literal(title)) for title in patterns.resources),
    )
    if shareable:
        yield shape, LAKB.shareable, Literal(True)


def _is_shareable(form: dict[str, list[Line]]) -> bool:
    place, answer = (form.get("shareable") or [Line("", "no")])[0]
    if answer.lower() not in ("yes", "no"):
        raise LakbError(f"{place}: `shareable:` takes yes or no.")
    return answer.lower() == "yes"


def _tests(lines: list[Line], vocabulary: Vocabulary, patterns: Patterns, required: bool) -> list[str]:
    """An expression for each line. Under `unless`, each line is an exception, so a leading `and` joins two."""
    tests: list[str] = []
    for place, text in lines:
        condition = re.sub(r"(?i)^and ", "", text)
        reader = Reader(condition, place, vocabulary, patterns)
        test = reader.conditions()
        tests.append(f"({tests.pop()}) && ({test})" if tests and condition != text and not required else test)
        patterns.required |= reader.needed if required else set()
    return tests


def _sentence(line: Line, vocabulary: Vocabulary, patterns: Patterns, shareable: bool) -> str:
    """An expression for the reason. `(s)` agrees with the placeholder before it."""
    parts, count = [], ""
    for piece in filter(None, re.split(r"(\{[^{}]*\}|\(s\))", line.text)):
        if piece.startswith("{") and piece.endswith("}"):
            reader = Reader(piece[1:-1], line.place, vocabulary, patterns)
            count, text = reader.placeholder()
            if shareable and not all(map(vocabulary.is_shareable, reader.figures)):
                raise LakbError(
                    f"{line.place}: {piece} is private, and `shareable: yes` would put it in default exports. "
                    "Take out one or the other."
                )
            parts.append(f'COALESCE({text}, "unknown")')
        elif piece == "(s)" and count:
            parts.append(f'IF(COALESCE({count} = 1, false), "", "s")')
        elif "{" in piece or "}" in piece:
            raise LakbError(f"{line.place}: a brace is not closed. Write a figure as {{mean score}}.")
        else:
            parts.append(str(Literal(piece)))
    return f"CONCAT({', '.join(parts)})"


def _action(line: Line, vocabulary: Vocabulary) -> NamedNode:
    """A known kind of action, or else a new one, unless it looks like a slip."""
    if (words := words_of(line.text)) in vocabulary.actions:
        return vocabulary.actions[words]
    if close := get_close_matches(" ".join(words), map(" ".join, vocabulary.actions), n=1, cutoff=SLIP):
        label = vocabulary.graph.label(vocabulary.actions[tuple(close[0].split())])
        raise LakbError(
            f"{line.place}: did you mean the action {label!r}? A new one needs a more distinct name."
        )
    return NamedNode(f"{LOCAL}{''.join(map(str.title, words))}Action")


def _priority(line: Line) -> int:
    words = " ".join(words_of(line.text))
    if words in PRIORITIES or words in ("1", "2", "3", "4"):
        return PRIORITIES.get(words) or int(words)
    raise LakbError(f"{line.place}: the priority must be one of: {', '.join(PRIORITIES)}.")
