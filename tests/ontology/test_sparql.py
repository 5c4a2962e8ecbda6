"""Parameters against literals, arithmetic against exact fractions, and what the parser finds in a query."""

import operator
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest
from pyoxigraph import Literal, NamedNode, RdfFormat, Store
from servers import recorder

from lakb.errors import LakbError
from lakb.ontology.outline import SHIPPED
from lakb.ontology.shipped_outlines import shipped_lines
from lakb.ontology.sparql import Sparql
from lakb.ontology.terms import LAKB, RDF, decimal_literal
from lakb.queries.library import parse_query

EX = "https://example.org/"
OPERATORS = {"*": operator.mul, "/": operator.truediv, "+": operator.add, "-": operator.sub}


@pytest.fixture(scope="module")
def store():
    rng, store = random.Random(0), Store()
    facts = (f":n{rng.randrange(5)} :{p} {o} ." for p in "pq" for o in [*range(4)] * 3)
    links = (f":n{rng.randrange(5)} :to :n{rng.randrange(5)} ." for _ in range(9))
    store.load(f"@prefix : <{EX}> . {' '.join([*facts, *links])}", RdfFormat.TURTLE)
    return store


def rows(store, text, **values):
    return Counter(tuple(row) for row in Sparql(text, {"": EX}).run(store, values))


def pattern(rng, depth):
    """A random group, with NUMBER and NODE where the parameters go."""
    parts = [
        rng.choice(["?s :p ?v .", "?s :q NUMBER .", "?s :to NODE .", "NODE :to ?s .", "?s :to/:p NUMBER ."])
    ]
    for _ in range(rng.randrange(1, 3)):
        leaves = [
            "?s :q ?w .",
            "OPTIONAL{?s :to/:q ?w}",
            "OPTIONAL { ?s :to ?t . ?t :p ?v FILTER (?v != NUMBER || ?w = 1) }",
            "FILTER(?v<NUMBER&&?v>0)",
            "FILTER (?s != NODE)",
            "FILTER (COALESCE(?w, 0) / 7 * 0.5 < NUMBER)",
            f"BIND (NUMBER + 1 AS ?b{rng.randrange(10**9)})",
        ]
        nests = [
            "OPTIONAL GROUP",
            "MINUS GROUP",
            "GROUP UNION GROUP",
            "GROUP",
            "FILTER EXISTS GROUP",
            "FILTER NOT EXISTS GROUP",
            "{ SELECT ?s WHERE GROUP }",
            "{ SELECT ?s WHERE GROUP GROUP\tBY ?s HAVING (COUNT(*) >= NUMBER) }",
        ]
        first, *rest = (rng.choice(nests if depth and rng.random() < 0.7 else leaves) + " ").split("GROUP ")
        parts += [first, *(pattern(rng, depth - 1) + piece for piece in rest)]
    return "{ " + " ".join(parts) + " } "


@pytest.mark.parametrize("seed", range(3))
def test_a_parameter_gives_what_a_literal_in_its_place_gives(store, seed):
    rng, answered = random.Random(seed), 0
    for _ in range(25):
        text = f"SELECT ?s ?v ?w (NUMBER AS ?same) {pattern(rng, 2)}"
        number, node = Literal(rng.randrange(4)), NamedNode(f"{EX}n{rng.randrange(5)}")
        literally = text.replace("NUMBER", f" {number} ").replace("NODE", f" {node} ")
        given = rows(store, text.replace("NUMBER", "?n").replace("NODE", "$node"), n=number, node=node)
        assert given == rows(store, literally), text
        answered += bool(given)
    assert answered >= 8


@pytest.mark.parametrize(
    ("text", "literally"),
    [
        (
            "SELECT ?n (COUNT(*) AS ?c) { ?s :p ?n } GROUP BY ?n",
            "SELECT (2 AS ?n) (COUNT(*) AS ?c) { ?s :p 2 }",
        ),
        ("SELECT (COUNT(*) / ?n AS ?c) { ?s :p ?v }", "SELECT (COUNT(*) / 2 AS ?c) { ?s :p ?v }"),
        ("SELECT ?s { { ?s :p 1 FILTER BOUND(?n) } }", "SELECT ?s { ?s :p 1 }"),
        ("SELECT ?s ?n { SELECT ?s { ?s :p ?n } }", "SELECT ?s (2 AS ?n) { ?s :p 2 }"),
        ("SELECT ?s { ?s :p 1 LATERAL { ?s :q?n } }", "SELECT ?s { ?s :p 1 ; :q 2 }"),
        ('SELECT ?s ("?n\t\\\'}" AS ?t) { # ?n {\n {?s :p ?n} }', 'SELECT ?s ("?n\t\'}" AS ?t) { ?s :p 2 }'),
        ("CONSTRUCT { ?s :r ?n } { { ?s :p ?n } }", "CONSTRUCT { ?s :r 2 } { ?s :p 2 }"),
        ("CONSTRUCT WHERE { ?s :p ?n }", "CONSTRUCT WHERE { ?s :p 2 }"),
    ],
)
def test_a_parameter_can_stand_anywhere(store, text, literally):
    assert rows(store, text, n=Literal(2)) == rows(store, literally) != Counter()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT ?n { ?s :p ?v BIND (?v AS ?n) }", r"computes \?n"),
        ("SELECT ?s { { ?s ?n ?v } }", r"cannot take a value where it has \?n"),
        ("SELECT ?n {\n ?s ?n }", "line 2"),
        ("SELECT ?n { ?s my:p ?n }", "needs a line PREFIX my:"),
        ("ASK { FILTER (?n<" + "(" * 150 + "1" + ")" * 150 + "&&?n>1) }", "more than 100 deep"),
        ("ASK { FILTER (?n" + " * 0.5" * 150 + ") }", "more than 100 deep"),
    ],
)
def test_a_query_that_cannot_be_run_says_why(store, text, message):
    with pytest.raises(LakbError, match=message):
        rows(store, text, n=Literal(2))


def test_long_and_deep_queries_are_parsed(store):
    deep = (
        "SELECT ?s { { ?s :p ?v FILTER ("
        + "(" * 60
        + "?v"
        + ")" * 60
        + " = ?n) "
        + "?s :p ?v . " * 150
        + "} }"
    )
    assert str(Literal(2)) in Sparql(deep).bound({"n": Literal(2)}).partition("FILTER")[2]


def test_a_long_table_of_values_is_run_without_the_parser(store):
    query = Sparql("SELECT * { VALUES (?a ?b) { " + f'("a" <{EX}b>) ' * 5000 + "} }")
    assert len(list(query.run(store, {}))) == 5000
    assert "outline" not in vars(query)


def expression(rng, depth):
    """The text of a random sum of products, and its exact value."""
    if not depth:
        text = rng.choice(
            ["0", "1", "3", "7", "200", "0.5", "2.5", "-0.35", "0.333333333333333333", "12345.678901"]
        )
        return text, Fraction(text)
    (left, a), (right, b) = (expression(rng, rng.randrange(depth)) for _ in range(2))
    sign = rng.choice("**/+-" if abs(b) > 0.01 else "*+")
    return f"({left} {sign} {right})", OPERATORS[sign](a, b)


def test_arithmetic_equals_that_of_fractions(store):
    rng = random.Random(0)
    for _ in range(80):
        text, exact = expression(rng, 3)
        [(value,)] = rows(store, f"SELECT ({text} AS ?x) {{}}")
        assert value is not None, text
        assert float(value.value) == pytest.approx(float(exact), rel=1e-9, abs=1e-7), text


@pytest.mark.parametrize(
    "claim",
    [
        "3 / 7 * 0.5 > 0.1",
        "0 / 2.5 = 0",
        "1 / 3 * 3 = 1",
        "(1 / 3) * 300 >= 100",
        "0.666666666666666666 * 0.6 = 0.4",
        "DATATYPE(0 / 2.5) = xsd:decimal && DATATYPE(2 * 3 * 4) = xsd:integer",
        "COALESCE(1 / 0.0, 0 / 0.0, '2' * 1.5, 9) = 9",
        "10 - 2 * 1.5 * 2 - 1 = 3",
    ],
)
def test_ordinary_arithmetic_holds(store, claim):
    assert Sparql(f"ASK {{ FILTER ({claim}) }}").run(store, {})


def test_a_very_small_parameter_is_still_a_number(store):
    query = parse_query("ASK { FILTER (?x < 1) }")
    assert Sparql(query.text).run(store, query.terms({"x": 1 / 30_000}))
    assert decimal_literal("80.0").value == "80"


def test_terms_are_found_as_sparql_resolves_them():
    text = """BASE <https://w3id.org/> PREFIX l: <lakb#> # lakb:inComment
        ASK { ?s l:risk ?n ; <lakb#about> ( 1 ) FILTER(?n<?most&&?n>1 && "lakb:inText") }"""
    lists = {RDF[name].value for name in ("first", "rest", "nil")}
    assert Sparql(text).used() == {LAKB.risk.value, LAKB.about.value, *lists}
    assert Sparql(text).variables() == {"s", "n", "most"}


def test_no_parameter_or_prefix_lets_service_through(store):
    with recorder() as (url, requests):
        for text in (
            f"ASK {{ {{ SERVICE <{url}> {{ ?s ?p ?n }} }} }}",
            "ASK { SERVICE SILENT m: { ?s ?p ?n } }",
        ):
            for values in ({}, {"n": Literal(1)}):
                with pytest.raises(LakbError, match="SERVICE is not allowed"):
                    Sparql(text, {"m": url}).run(store, values)
        words = Literal(f'" }} SERVICE <{url}> {{ ?s ?p ?o }} #')
        query = Sparql("ASK { { FILTER (?n = service:x) } }", {"service": url})
        assert not query.run(store, {"n": words})
        assert requests == []


def test_the_outlines_of_the_shipped_queries_are_current():
    kept = SHIPPED.read_text(encoding="utf-8").splitlines()
    assert set(shipped_lines()) <= set(kept), "Run: python docs/generate.py"


def test_shipped_queries_and_rules_need_no_parser(demo_kb):
    script = f"""if True:
        import sys, lakb
        from lakb.ontology import load_ontology
        from lakb.ontology.rules import compile_rules
        kb = lakb.open({str(demo_kb.folder.path)!r})
        first = kb.rows("worklist")[0]
        kb.profile(first["student"]), kb.rows("risk", run=first["run"]), compile_rules(load_ontology())
        sys.exit("rdflib" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
