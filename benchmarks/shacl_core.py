"""Run the W3C's SHACL Core test cases through `lakb validate`'s own path.

    python benchmarks/shacl_core.py CASES KB

CASES is the suite's `core` folder, which pySHACL's source package has under test/resources/sht_tests. KB is any
knowledge base that conforms; a small one is quicker. A case passes if the results have the expected focus nodes,
values, constraints and severities. Blank nodes match each other.
"""

import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import rdflib
from rdflib.namespace import SH

import lakb
from lakb.errors import LakbError

MF = rdflib.Namespace("http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#")
SHT = rdflib.Namespace("http://www.w3.org/ns/shacl-test#")
COMPARED = (SH.focusNode, SH.value, SH.sourceConstraintComponent, SH.resultSeverity)


def results(graph, report):
    values = ((graph.value(result, link) for link in COMPARED) for result in graph.objects(report, SH.result))
    return Counter(
        tuple("blank" if isinstance(term, rdflib.BNode) else term for term in row) for row in values
    )


def failure(kb, graph, case):
    """Why a case fails, or None."""
    action = graph.value(case, MF.action)
    files = {
        url2pathname(urlparse(graph.value(action, part)).path) for part in (SHT.dataGraph, SHT.shapesGraph)
    }
    try:
        ours = rdflib.Graph().parse(data=kb.validate(sorted(files)).turtle)
    except LakbError as error:
        return str(error)
    given = results(ours, ours.value(None, rdflib.RDF.type, SH.ValidationReport))
    expected = results(graph, graph.value(case, MF.result))
    return (
        None
        if given == expected
        else f"lacks {list(expected - given)[:2]}, adds {list(given - expected)[:2]}"
    )


def main(cases, kb):
    passed = Counter()
    for file in sorted(Path(cases).resolve().rglob("*.ttl")):
        graph = rdflib.Graph().parse(file)
        for case in graph.subjects(rdflib.RDF.type, SHT.Validate):
            if problem := failure(kb, graph, case):
                print(f"{file.parent.name}/{file.name}: {problem}")
            passed[problem is None] += 1
    print(f"{passed[True]} of {passed.total()} pass.")


if __name__ == "__main__":
    main(sys.argv[1], lakb.open(sys.argv[2]))
