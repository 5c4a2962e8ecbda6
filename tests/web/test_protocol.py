import csv
import io
import json
import subprocess

import pytest
import rdflib
from programs import program
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from servers import TOKEN
from SPARQLWrapper import CSV, GET, JSON, POST, POSTDIRECTLY, TURTLE, URLENCODED, XML, SPARQLWrapper

from lakb.ontology.terms import LAKB

RUNS = f"SELECT ?run {{ ?r {LAKB.runId} ?run }} ORDER BY ?run"
RUN_IDS = f"CONSTRUCT WHERE {{ ?r {LAKB.runId} ?run }}"
SD = rdflib.Namespace("http://www.w3.org/ns/sparql-service-description#")


@pytest.fixture
def runs(demo_kb):
    return list(demo_kb.now().runs)


def wrapper(site, query, form):
    client = SPARQLWrapper(f"{site.url}/sparql", returnFormat=form)
    client.setCredentials("anyone", TOKEN)
    client.setQuery(query)
    return client


@pytest.mark.parametrize(
    ("method", "encoding"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)]
)
def test_sparqlwrapper_uses_each_operation(site, runs, method, encoding):
    client = wrapper(site, RUNS, JSON)
    client.setMethod(method)
    client.setRequestMethod(encoding)
    assert [row["run"]["value"] for row in client.queryAndConvert()["results"]["bindings"]] == runs


def test_sparqlwrapper_gets_each_format(site, runs):
    assert len(wrapper(site, RUNS, XML).queryAndConvert().getElementsByTagName("result")) == len(runs)
    assert wrapper(site, RUNS, CSV).queryAndConvert().decode().split() == ["run", *runs]
    assert wrapper(site, "ASK { ?s ?p ?o }", JSON).queryAndConvert()["boolean"] is True
    assert sorted(map(str, wrapper(site, RUN_IDS, XML).queryAndConvert().objects())) == runs
    assert len(rdflib.Graph().parse(data=wrapper(site, RUN_IDS, TURTLE).queryAndConvert())) == len(runs)


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
def test_rdflib_uses_the_endpoint_as_a_graph(site, runs, method):
    graph = rdflib.Graph(SPARQLStore(f"{site.url}/sparql", auth=("anyone", TOKEN), method=method))
    assert [str(row.run) for row in graph.query(RUNS)] == runs
    assert sorted(map(str, graph.objects(None, rdflib.URIRef(LAKB.runId.value)))) == runs
    assert len(graph.query(RUN_IDS).graph) == len(runs)


def test_curl(site, runs):
    command = [
        program("curl"),
        "-sf",
        "--noproxy",
        "*",
        "-H",
        "@-",
        "--data-urlencode",
        f"query={RUNS}",
        f"{site.url}/sparql",
    ]
    done = subprocess.run(
        command, input=f"Authorization: Bearer {TOKEN}", capture_output=True, text=True, check=True
    )
    assert [row["run"]["value"] for row in json.loads(done.stdout)["results"]["bindings"]] == runs


@pytest.mark.parametrize(
    ("query", "accept", "chosen"),
    [
        (RUNS, "*/*", "application/sparql-results+json"),
        (RUNS, "text/csv;q=0.5, text/tab-separated-values", "text/tab-separated-values"),
        (RUNS, "application/sparql-results+json;q=0, application/*", "application/sparql-results+xml"),
        (RUN_IDS, "*/*", "text/turtle"),
        (RUN_IDS, "application/sparql-results+json, application/ld+json", "application/ld+json"),
    ],
)
def test_the_accept_header_chooses_the_format(site, query, accept, chosen):
    response = site.client.get("/sparql", params={"query": query}, headers={"Accept": accept})
    assert response.headers["content-type"].partition(";")[0] == chosen


def test_text_survives_each_operation(site):
    query = '# param x integer = 1\nSELECT ("Ünï+cödé & 学生 %20" AS ?x) {}'
    direct = {"Content-Type": "application/sparql-query; charset=utf-8"}
    for response in (
        site.client.get("/sparql", params={"query": query}),
        site.client.post("/sparql", data={"query": query}),
        site.client.post("/sparql", content=query, headers=direct),
    ):
        assert response.json()["results"]["bindings"][0]["x"]["value"] == "Ünï+cödé & 学生 %20"


@pytest.mark.parametrize(
    ("method", "request_", "status", "words"),
    [
        ("GET", {"params": {"query": "SELECT * { ?s"}}, 400, "line 1"),
        ("GET", {"params": {"query": "ASK { FILTER (<urn:mine>(1)) }"}}, 400, "<urn:mine> is not supported"),
        ("GET", {"params": {"query": ""}}, 400, "not valid SPARQL"),
        ("GET", {"params": {"query": __file__}}, 400, "not valid SPARQL"),
        ("GET", {"params": [("query", RUNS), ("query", RUNS)]}, 400, "exactly one"),
        ("GET", {"params": {"query": RUNS, "default-graph-uri": "urn:other"}}, 400, "default graph"),
        ("GET", {"params": {"query": RUNS}, "headers": {"Accept": "image/png"}}, 406, "text/csv"),
        ("GET", {"params": {"query": RUNS}, "headers": {"Accept": "nonsense"}}, 406, "text/csv"),
        ("POST", {"data": {"other": "x"}}, 400, "exactly one"),
        ("POST", {"content": RUNS, "headers": {"Content-Type": "text/plain"}}, 415, "sparql-query"),
        ("POST", {"content": b"\xff", "headers": {"Content-Type": "application/sparql-query"}}, 400, "UTF-8"),
        ("POST", {"data": {"update": "CLEAR ALL"}}, 403, "only reads"),
        ("POST", {"data": {"query": "CLEAR ALL"}}, 400, "only read"),
        (
            "POST",
            {"content": "CLEAR ALL", "headers": {"Content-Type": "application/sparql-update"}},
            403,
            "reads",
        ),
        ("POST", {"data": {"query": " " * 4_100_000}}, 413, ""),
        ("PUT", {}, 405, ""),
    ],
)
def test_a_wrong_request_is_told_what_is_wrong(site, method, request_, status, words):
    response = site.client.request(method, "/sparql", **request_)
    assert response.status_code == status
    assert words in response.text


def test_the_service_describes_itself(site):
    graph = rdflib.Graph().parse(data=site.client.get("/sparql").text)
    service = graph.value(None, rdflib.RDF.type, SD.Service)
    assert str(graph.value(service, SD.endpoint)) == f"{site.url}/sparql"
    assert list(graph.objects(service, SD.supportedLanguage)) == [SD.SPARQL11Query]


def test_named_queries_take_parameters(site, demo_kb, first):
    listed = {query["name"]: query for query in site.client.get("/queries").json()}
    assert listed.keys() == demo_kb.now().queries.keys()
    assert "student" in listed["actions"]["parameters"]

    wanted = [row["reason"] for row in demo_kb.rows("actions", student=first["student"])]
    response = site.client.get("/queries/actions", params={"student": first["student"]})
    assert [row["reason"]["value"] for row in response.json()["results"]["bindings"]] == wanted
    sheet = site.client.get("/queries/actions.csv", params={"student": first["student"]}).text
    assert [row["reason"] for row in csv.DictReader(io.StringIO(sheet))] == wanted


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/queries/nothing", 404, "no query called"),
        ("/queries/runs?rum=x", 400, "Did you mean 'run'"),
        ("/queries/runs?run=%22%7D", 400, "no run called"),
        ("/queries/runs?run=a&run=b", 400, "twice"),
        ("/queries/runs?run=%ff", 400, "UTF-8"),
    ],
)
def test_a_wrong_call_of_a_named_query(site, path, status, words):
    response = site.client.get(path)
    assert (response.status_code, words in response.text) == (status, True)
