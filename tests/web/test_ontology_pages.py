"""The ontology's pages."""

import re

import pytest
from page_text import text_of

from lakb.web.views.ontology import ontology, ontology_terms


def test_each_term_is_in_one_topic(demo_kb):
    snapshot = demo_kb.now()
    topics = ontology(snapshot)["topics"]
    names = [term["name"] for topic in topics.values() for term in topic["terms"]]
    assert len(set(names)) == len(names) > 0.95 * len(ontology_terms(snapshot))
    assert all(term["name"].startswith("attr:") for term in topics["own"]["terms"])


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("/ontology?topic=rules", "Days until quiet = 14"),
        ("/ontology?q=QUIET+days", "lakb:quietDays"),
        ("/ontology?q=lakb:daysInactiv3", "Did you mean 'daysInactive'?"),
        ("/ontology?q=<b>x", "0 terms found for “<b>x”"),
        ("/ontology?topic=rule", "no topic called 'rule'. Did you mean 'rules'?"),
    ],
)
def test_terms_are_found_by_topic_and_by_words(site, address, shown):
    assert shown in text_of(site.client.get(address, headers={"Accept": "text/html"}).text)


def test_a_terms_page_lists_the_rules_whose_text_has_it(site, demo_kb):
    page = site.client.get("/ontology/daysInactive", headers={"Accept": "text/html"}).text
    section = page.partition("Rules that use it")[2].partition("<h2>")[0]
    rules = demo_kb.rows("SELECT ?rule ?text { ?rule sh:rule/sh:construct ?text }")
    using = {row["rule"].partition("#")[2] for row in rules if re.search(r"[:#]daysInactive\b", row["text"])}
    assert set(re.findall(r'href="/ontology/(\w+)"', section)) == using > {"GoneQuiet"}
