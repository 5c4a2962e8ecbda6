"""Findings as triples, read back by Oxigraph's strict parser."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakb.kb.names import Names
from lakb.kb.triples import quads_of
from lakb.kb.writer import Writer
from lakb.ontology import load_ontology
from lakb.ontology.terms import ATTR, LAKB
from lakb.queries.results import value_of
from lakb.records.findings import Table
from lakb.text import xml_safe

WRITER = Writer(load_ontology(), Names("https://example.org/", b"key"))


def written(of, run="R", **columns):
    return list(quads_of(WRITER.triples([(run, Table(of, pl.DataFrame(columns)))])))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(), st.text(min_size=1), st.text(min_size=1))
def test_any_text_comes_back_and_any_id_gives_a_valid_iri(title, id_, run):
    quads = written("Resource", run, id=[id_], title=[title])
    assert [quad.object.value for quad in quads if quad.predicate == LAKB.title] == [xml_safe(title)]


def test_only_finite_numbers_are_written():
    numbers = [float("nan"), float("inf"), None, 1e-9, -2.5, 100.0, 1 / 3]
    quads = written("Assessment", id=list("abcdefg"), weight=numbers)
    assert [quad.object.value for quad in quads if quad.predicate == LAKB.weight] == [
        "0",
        "-2.5",
        "100",
        "0.333333",
    ]


def test_a_list_gives_a_triple_for_each_item():
    quads = written("Resource", id=["a", "b", "c"], activity=[["x", None, "y"], [], None])
    assert [quad.object.value for quad in quads if quad.predicate == LAKB.activity] == ["x", "y"]


def test_an_attribute_is_a_number_only_if_that_loses_nothing():
    quads = written("Enrolment", person=list("abcd"), **{"attribute:2nd code": ["007", "12", "1.5", "1e3"]})
    assert [value_of(q.object) for q in quads if q.predicate == ATTR["_2nd_code"]] == ["007", 12, 1.5, "1e3"]


def test_an_unknown_concept_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'Pass'"):
        written("Enrolment", person=["a"], outcome=["Pas"])
