"""Translate the conditions and placeholders of a `.rule` file into SPARQL expressions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError, nearest
from lakb.ontology.rule_form.figures import Figure, Kind, Vocabulary, Words, words_of
from lakb.ontology.terms import LAKB, SLIP, attribute_iri, short
from lakb.ontology.titles import is_named

T = TypeVar("T")

_PIECE = re.compile(
    r"""(?P<quoted>["“„«][^"“”„«»]*["“”»]|(?<!\w)['‘].*?['’](?!\w))
    | (?P<date>\d{4}-\d\d-\d\d) | (?P<number>(?:\d+(?:\.\d+)?|\.\d+)(?![\w.]*\w))
    | (?P<word>\w+(?:[-'’]\w+)*) | (?P<sign>[<>=!]+|\S)""",
    re.VERBOSE,
)
_COMPARISONS = {
    tuple(phrase.split()): sign
    for sign, phrases in {
        "<": "<, below, under, less than, fewer than, lower than, before",
        "<=": "<=, =<, ≤, at most, no more than, not more than, not above, not over, less than or equal to",
        ">": ">, above, over, more than, greater than, higher than, after",
        ">=": ">=, =>, ≥, at least, no less than, not less than, not below, not under, more than or equal to, "
        "greater than or equal to",
        "=": "=, ==, equals, equal to, exactly",
        "!=": "!=, <>, ≠, not",
    }.items()
    for phrase in phrases.split(", ")
}
_OR_BEYOND: dict[Words, str] = {
    **{("or", word): ">=" for word in ("more", "above", "over", "higher")},
    **{("or", word): "<=" for word in ("less", "fewer", "below", "under", "lower")},
}
_SUMS: dict[Words, str] = {
    ("+",): "+",
    ("plus",): "+",
    ("-",): "-",
    ("−",): "-",
    ("–",): "-",
    ("minus",): "-",
}
_PRODUCTS: dict[Words, str] = {
    ("*",): "*",
    ("×",): "*",
    ("times",): "*",
    ("of",): "*",
    ("/",): "/",
    ("divided", "by"): "/",
}
_ANSWERS: dict[Words, str] = {("yes",): "true", ("true",): "true", ("no",): "false", ("false",): "false"}
_OPENED: dict[Words, bool] = {
    ("has", "opened"): True,
    ("has", "not", "opened"): False,
    ("has", "never", "opened"): False,
    ("hasn", "t", "opened"): False,
}
_OTHER_WORDINGS = {
    r"\bbetween\b": "give each limit a line of its own, as in: mean score is at least 40",
    r"\bsubmitted\b|\bhanded in\b": 'write this as: status on "Essay 1" is missed',
    r"\bnot started\b": "write this as: has started is no",
    r"^risk is (high|medium|low)": "write this as: risk level is high",
    r"\bfailed\b": "write this as: first score is below pass mark",
    r"\b(fell|fallen|dropped)\b": "write a fall of 20 or more as: change of score is at most -20",
}
"""What to say of a line that has an unknown figure and matches the pattern."""
_ZERO_BESIDE = {LAKB.forumPosts: "lakb:degree", LAKB.daysLate: "lakb:submittedOn"}
"""Counts that the graph leaves out when they are 0, each with a property that shows that it was counted."""


class Piece(NamedTuple):
    kind: str | None
    text: str
    """A word is folded, and a quoted text has no quotes."""
    start: int
    end: int


class Mention(NamedTuple):
    """A column, a column's value or a title that a rule names, and that the sources should have."""

    place: str
    term: NamedNode
    text: str | None


@dataclass
class Patterns:
    """The graph patterns that a rule's conditions and sentence need."""

    variables: dict[str, str] = field(default_factory=dict)
    """The variable that each pattern binds. In a pattern, `?_` stands for it."""
    required: set[str] = field(default_factory=set)
    mentions: list[Mention] = field(default_factory=list)
    resources: list[str] = field(default_factory=list)

    def variable(self, pattern: str) -> str:
        return self.variables.setdefault(pattern, f"?v{len(self.variables) + 1}")

    def lines(self) -> list[str]:
        """Each starts at the student, so that Oxigraph looks it up and does not read everyone's."""
        required, optional = [], []
        for pattern, variable in self.variables.items():
            text = re.sub(r'("(?:[^"\\]|\\.)*")|\?_', lambda found: found[1] or variable, pattern)  # noqa: B023
            if variable in self.required:
                required.append(f"{text} .")
            else:
                optional.append(f"OPTIONAL {{ {text} }}")
        return required + optional


class Reader:
    """Reads one line, at `place` in its file, and adds to the rule's `patterns`."""

    def __init__(self, text: str, place: str, vocabulary: Vocabulary, patterns: Patterns) -> None:
        self.text, self.place, self.vocabulary, self.patterns = text, place, vocabulary, patterns
        self.pieces, self.at = _pieces(text), 0
        self.first: Figure | None = None
        """The first figure of the condition that is being read, which says what its numbers mean."""
        self.out_of: int | None = None
        """The scale of the condition's left side, if it has one."""
        self.compared = self.divided = False
        """Whether the left side has been read, and whether it ends in a division, which gives a share."""
        self.figures: list[Figure] = []
        self.needed: set[str] = set()
        """The variables without which the line cannot hold."""

    def conditions(self) -> str:
        """Conditions that are joined all by `and` or all by `or`. What is unknown makes a condition fail."""
        parts, joints = [self._condition()], set()
        while joint := self._take({("and",): "&&", ("or",): "||"}):
            joints.add(joint)
            parts.append(self._condition())
        self._finish()
        if len(joints) > 1:
            raise self._fault(
                "this mixes `and` with `or`. Put each part that must hold on a line of its own."
            )
        if "||" in joints:
            self.needed.clear()
        return f" {next(iter(joints), '')} ".join(parts)

    def placeholder(self) -> tuple[str, str]:
        """The value between a sentence's braces, and an expression for its text."""
        value, kind = self._sum()
        as_percentage = self._skip("as %", "%")
        self._finish()
        if as_percentage and kind == "number":
            factor = "" if self.out_of == 100 else "100 * "
            return value, f'CONCAT(STR(xsd:integer(ROUND({factor}({value})))), "%")'
        if kind == "choice":
            return value, self.patterns.variable(self._pattern_of(value, "?_of . ?_of rdfs:label ?_"))
        return value, f"STR({f'ROUND(100 * ({value})) / 100' if '/' in value or '*' in value else value})"

    def _condition(self) -> str:
        self.first, self.out_of, self.compared, self.divided = None, None, False, False
        self._skip("the student", "student")
        if (opened := self._take(_OPENED)) is not None:
            return self._opening(opened)
        if (wanted := self._take({("is",): "", ("is", "not"): "!"})) is not None:
            self._skip("a", "an")
            kind = self._named(self.vocabulary.classes, "a kind of student")
            return wanted + f"EXISTS {{ $this a {short(kind.value)} }}"
        value, kind = self._sum()
        self.compared = True
        stated = self._skip("is", "are")
        if (known := self._take({("known",): "", ("unknown",): "!", ("not", "known"): "!"})) is not None:
            self.needed.difference_update(re.findall(r"\?v\d+", value))
            return f"{known}COALESCE(sameTerm({value}, {value}), false)"
        if kind in ("text", "title", "column") and self._skip("contains"):
            return f"CONTAINS(LCASE(STR({value})), {_lower(self._text())})"
        if sign := self._take(_COMPARISONS) or (stated and "="):
            return self._comparison(value, kind, sign)
        if kind == "yes or no":
            return value
        raise self._fault(
            f"after {self._read()!r} it needs a comparison, such as: is, is below, is at least."
        )

    def _opening(self, opened: bool) -> str:
        """Neither holds in a run that lacks the resource, or that has no log."""
        self.patterns.resources.append(title := self._title("the resource"))
        lacking = self._exists(f"$this lakb:hasNotOpened ?_ . {_titled('?_', title)}")
        if not opened:
            return lacking
        tracked = f"$this lakb:inRun ?_run . ?_ lakb:inRun ?_run ; lakb:tracked true . {_titled('?_', title)}"
        return f"({self._exists(tracked)} && !{lacking})"

    def _comparison(self, value: str, kind: Kind, sign: str) -> str:
        ordering = sign not in ("=", "!=")
        if kind == "number" or (kind == "column" and ordering and self._next().kind != "date"):
            other, other_kind = self._sum()
            if sign == "=":
                sign = self._take(_OR_BEYOND) or sign
            if other_kind not in ("number", "column"):
                raise self._fault(f"{self._read()!r} compares a number with something else.")
            self._check_scale(other)
            self._skip("day", "days", "points", "marks", "clicks")
            return f"{value} {sign} {other}"
        if kind == "date" or (kind == "column" and ordering):
            return f"STR({value}) {sign} {self._date()}"
        if ordering:
            raise self._fault(f"{self._read()!r} is not about a number. Use `is` or `is not`.")
        if kind == "yes or no":
            return f"{value} {sign} {self._named(_ANSWERS, 'yes or no')}"
        return self._one_of(value, kind, wanted=sign == "=")

    def _check_scale(self, limit: str) -> None:
        """Refuse a `limit` that was written for another scale than the figure's."""
        if self.out_of and re.fullmatch(r"[\d.]+", limit) and Decimal(limit) > self.out_of:
            hint = f" Did you mean {limit}%?" if self.out_of == 1 else ""
            raise self._fault(f"that figure is at most {self.out_of}, and never {limit}.{hint}")
        share = re.fullmatch(r"([\d.]+) / ([1-9][\d.]*)|(0?\.\d*[1-9]\d*)", limit)
        if share and self.out_of == 100 and self._next(-1).text != "%":
            meant = 100 * Decimal(share[1] or share[3]) / Decimal(share[2] or 1)
            raise self._fault(f"that figure is out of 100. Did you mean {round(meant, 1).normalize():f}%?")

    def _one_of(self, value: str, kind: Kind, wanted: bool) -> str:
        """Reads `"a"`, or `"a", "b" or "c"`."""
        assert self.first
        choices = self.vocabulary.choices(self.first) if kind == "choice" else {}
        first, tests = self._next(), []
        if not wanted and first.kind == "word" and ("not", first.text) in choices:
            raise self._fault(
                f'`is not {first.text}` has two meanings. Write `is "not {first.text}"` for that one value, '
                f'or `is not "{first.text}"` for all others. For work that is overdue, write `is missed`.'
            )
        if re.match(r"\d+,\d", self.text[first.start :]):
            raise self._fault("write a number with no comma in it, and a list with a space after each comma.")
        while True:
            if choices:
                term = self._named(choices, f"a value of {self.first.label!r}", listing=True)
                tests.append(self._exists(self._pattern_of(value, f"?_ FILTER (?_ = {short(term.value)})")))
            else:
                text = self._text()
                number = f" || COALESCE({value} = {text}, false)" * bool(re.fullmatch(r"-?\d+(\.\d+)?", text))
                same = is_named(value, text) if kind == "title" else f"LCASE(STR({value})) = {_lower(text)}"
                tests.append(same + number)
                term = LAKB.title if kind == "title" else self.first.term
                self.patterns.mentions.append(Mention(self.place, term, None if number else text))
            before = self.at
            more = self._skip("or", ",", ", or")
            if not (more and (self._next().kind in ("quoted", "number") or self._match(choices)[1])):
                self.at = before
                break
        return f"(BOUND({value}) && {'' if wanted else '!'}({' || '.join(tests)}))"

    def _sum(self) -> tuple[str, Kind]:
        value, kind = self._product()
        while kind in ("number", "column") and (sign := self._take(_SUMS)):
            value, kind = f"{value} {sign} {self._number(*self._product())}", "number"
        return value, kind

    def _product(self) -> tuple[str, Kind]:
        value, kind = self._factor()
        while kind in ("number", "column") and (sign := self._take(_PRODUCTS)):
            value, kind = f"{value} {sign} {self._number(*self._factor())}", "number"
            if not self.compared:
                self.out_of, self.divided = None, sign == "/"
        return value, kind

    def _factor(self) -> tuple[str, Kind]:
        if self._skip("("):
            value, kind = self._sum()
            self._named({(")",): True}, "a closing bracket")
            return f"({value})" if kind == "number" else value, kind
        if sign := self._take(_SUMS):
            return f"({sign}{self._number(*self._factor())})", "number"
        if self._skip("half"):
            return "0.5", "number"
        if (piece := self._next()).kind != "number":
            return self._figure()
        self.at += 1
        if not self._skip("%"):
            return piece.text, "number"
        is_factor = self._match(_PRODUCTS)[1] or self.pieces[self.at - 3].text in ("*", "×", "times")
        if not is_factor and self.first and self.first.kind == "column":
            raise self._fault(
                "lakb cannot know whether that column is out of 1 or of 100. Leave out the % sign."
            )
        if not (is_factor or self.out_of or self.divided):
            raise self._fault(
                f"that figure is not a share. Leave out the % sign, or write {piece.text}% of a figure."
            )
        return (
            piece.text if self.out_of == 100 and not is_factor else f"{Decimal(piece.text) / 100:f}"
        ), "number"

    def _figure(self) -> tuple[str, Kind]:
        self._skip("the", "their")
        vocabulary, title = self.vocabulary, ""
        on_work, length = self._match(vocabulary.of_work)
        if self._skip("column"):
            name = self._next()
            if name.kind not in ("word", "quoted"):
                raise self._fault('`column` needs a name, in quotes if it has spaces: column "study mode".')
            text = name.text if name.kind == "quoted" else self.text[name.start : name.end]
            self.at += 1
            while self._next().start == name.start:
                self.at += 1
            figure = Figure(NamedNode(attribute_iri(text)), text, "student", "column")
            self.patterns.mentions.append(Mention(self.place, figure.term, None))
        elif (
            on_work
            and self._next(length).text in ("on", "in", "for")
            and self._next(length + 1).kind == "quoted"
        ):
            self.at += length + 1
            figure, title = on_work, self._title("the assessment")
        elif on_work and length > self._match(vocabulary.figures)[1]:
            raise self._fault(
                f'say which assessment, as in: {on_work.label} on "Essay 1". Or use `mean score`.'
            )
        else:
            figure = self._named(vocabulary.figures, "a figure")
        self.figures.append(figure)
        if not self.first:
            self.first, self.out_of = figure, figure.out_of
        value = self.patterns.variable(_pattern(figure, title))
        if beside := _ZERO_BESIDE.get(figure.term):
            counted = self.patterns.variable(f"{_subject(figure, title)} {beside} ?_")
            return f"COALESCE({value}, IF(BOUND({counted}), 0, {value}))", figure.kind
        self.needed.add(value)
        return value, figure.kind

    def _exists(self, pattern: str) -> str:
        return f"BOUND({self.patterns.variable(pattern)})"

    def _pattern_of(self, variable: str, value: str) -> str:
        """The pattern that binds a variable, with another `value` in its place."""
        pattern = next(text for text, bound in self.patterns.variables.items() if bound == variable)
        return f"{pattern.removesuffix(' ?_')} {value}"

    def _number(self, value: str, kind: Kind) -> str:
        if kind not in ("number", "column"):
            raise self._fault(f"{self._read()!r} calculates with something that is not a number.")
        return value

    def _date(self) -> str:
        if self._next().kind == "word":
            value, kind = self._figure()
            if kind in ("date", "column"):
                return f"STR({value})"
        else:
            self.at += 1
            try:
                return str(Literal(date.fromisoformat(self._next(-1).text).isoformat()))
            except ValueError:
                pass
        raise self._fault("it needs a date, written as 2025-10-31.")

    def _title(self, what: str) -> str:
        if (piece := self._next()).kind != "quoted" or not piece.text:
            raise self._fault(f'it needs the title of {what} in quotes, such as "Exam guide".')
        self.at += 1
        self.patterns.mentions.append(Mention(self.place, LAKB.title, piece.text))
        return piece.text

    def _text(self) -> str:
        """A quoted text, or the words up to the end of the condition."""
        first = self._next()
        if first.kind == "quoted":
            self.at += 1
            return first.text
        while (piece := self._next()).kind and piece.text not in ("and", "or", ","):
            if piece.text in '"“”':
                raise self._fault("a quotation mark is not closed.")
            self.at += 1
        if piece is first or not first.kind:
            raise self._fault("it needs a value at the end.")
        if piece.text == "or" and self._next(1).kind == "word" and not self._next(2).kind:
            raise self._fault('put each value in quotes: "this" or "that".')
        return self.text[first.start : self._next(-1).end]

    def _next(self, ahead: int = 0) -> Piece:
        at, end = self.at + ahead, len(self.text)
        return self.pieces[at] if 0 <= at < len(self.pieces) else Piece(None, "", end, end)

    def _match(self, names: Mapping[Words, T]) -> tuple[T | None, int]:
        """The meaning and length of the longest of the names that comes next."""
        for end in range(len(self.pieces), self.at, -1):
            ahead = self.pieces[self.at : end]
            if (name := tuple(piece.text for piece in ahead)) in names and all(
                p.kind != "quoted" for p in ahead
            ):
                return names[name], end - self.at
        return None, 0

    def _take(self, names: Mapping[Words, T]) -> T | None:
        meaning, length = self._match(names)
        self.at += length
        return meaning

    def _skip(self, *phrases: str) -> bool:
        """Whether one of the phrases came next."""
        return bool(self._take({tuple(phrase.split()): True for phrase in phrases}))

    def _named(self, names: Mapping[Words, T], what: str, listing: bool = False) -> T:
        """As `_take`, for a name that must come next, in quotes or not."""
        first, start = self._next(), self.at
        if first.kind == "quoted" and words_of(first.text) in names:
            self.at += 1
            return names[words_of(first.text)]
        meaning = self._take(names)
        if meaning is not None and self._ends_a_name():
            return meaning
        self.at = max(self.at, start + 1)
        while not self._ends_a_name():
            self.at += 1
        written = self.text[first.start : self._next(-1).end]
        if not written:
            raise self._fault(f"it needs {what} at the end.")
        if listing:
            labels = sorted({self.vocabulary.graph.label(term) for term in names.values()})
            raise self._fault(f"{written!r} is not {what}. It can be: {', '.join(labels)}.")
        hint = nearest(" ".join(words_of(written)), map(" ".join, names))
        if names is self.vocabulary.figures:
            close = get_close_matches(written.lower(), map(" ".join, names), cutoff=SLIP)
            for wording, advice in _OTHER_WORDINGS.items():
                if re.search(wording, self.text.lower()) and not close:
                    raise self._fault(advice)
            hint += " `lakb query figures` lists them. For a column of your enrolments, write `column` before its name."
        raise self._fault(f"{written!r} is not {what}.{hint}")

    def _ends_a_name(self) -> bool:
        return (
            self._next().kind != "word"
            or self._next().text in ("is", "are", "and", "or", "as", "contains")
            or any(self._match(signs)[1] for signs in (_COMPARISONS, _SUMS, _PRODUCTS))
        )

    def _finish(self) -> None:
        if self._next().kind:
            raise self._fault(f"lakb cannot read {self.text[self._next().start :]!r} after {self._read()!r}.")

    def _read(self) -> str:
        return self.text[: self._next().start].strip()

    def _fault(self, problem: str) -> LakbError:
        return LakbError(f"{self.place}: {problem}")


def _pieces(text: str) -> list[Piece]:
    pieces = []
    for found in _PIECE.finditer(text):
        if found.lastgroup == "word":
            pieces += [Piece("word", word, *found.span()) for word in words_of(found[0])]
        else:
            inner = found[0][1:-1].strip() if found.lastgroup == "quoted" else found[0]
            pieces.append(Piece(found.lastgroup, inner, *found.span()))
    return pieces


def _subject(figure: Figure, title: str) -> str:
    """The start of a pattern, up to the thing that has the figure."""
    work = f"?_mark lakb:about $this ; lakb:assessment ?_work . {_titled('?_work', title)} ."
    return {
        "student": "$this",
        "class": "$this lakb:inRun ?_run . ?_run",
        "threshold": "",
        "mark": f"{work} ?_mark",
        "assessment": f"{work} ?_work",
    }[figure.owner]


def _pattern(figure: Figure, title: str) -> str:
    subject, link = _subject(figure, title), short(figure.term.value)
    if figure.kind == "title":
        return f"{subject} {link} ?_thing . ?_thing lakb:title ?_"
    return f"{subject} {link} ?_" if subject else f"{link} rdf:value ?_"


def _titled(node: str, title: str) -> str:
    return f"{node} lakb:title ?_title FILTER {is_named('?_title', title)}"


def _lower(text: str) -> str:
    return str(Literal(text.lower()))
