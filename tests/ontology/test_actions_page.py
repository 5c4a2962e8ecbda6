from pathlib import Path

from lakb.ontology import load_ontology
from lakb.ontology.terms import LAKB, RDF, local_name

DOCS = Path(__file__).parents[2] / "docs"
PAGES = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("actions.md", "casework.md"))


def test_the_manual_has_every_shipped_rule_and_threshold():
    ontology = load_ontology()
    rules = [f"| {ontology.label(rule)} |" for rule in ontology.subjects(RDF.type, LAKB.ActionRule)]
    thresholds = [
        f"`{local_name(threshold.value)}` = {ontology.text(threshold, RDF.value)} "
        for threshold in ontology.subjects(RDF.type, LAKB.Threshold)
    ]
    assert rules
    assert [entry for entry in rules + thresholds if entry not in PAGES.replace(",", " ")] == []
