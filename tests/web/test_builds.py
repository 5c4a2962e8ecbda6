"""A server follows new builds, in both of its modes."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import classroom
import pytest
from classroom import QUIET
from pyoxigraph import CanonicalizationAlgorithm, Dataset, RdfFormat, Store, parse
from servers import serving

import lakb
from lakb.web.views import RUN_VIEWS

AS_OF = "SELECT ?day { ?build lakb:asOf ?day }"
EVERYTHING = {"query": "CONSTRUCT WHERE { ?s ?p ?o }"}


def day_served(server):
    return server.client.get("/sparql", params={"query": AS_OF}).json()["results"]["bindings"][0]["day"][
        "value"
    ]


def canonical(text):
    """Through a store, which spells each number in one way."""
    store = Store()
    store.extend(parse(text, RdfFormat.TURTLE))
    dataset = Dataset(store)
    dataset.canonicalize(CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


@pytest.mark.parametrize("options", [(), ("--pseudonymous",)])
def test_no_request_fails_across_a_rebuild_and_an_erasure(tmp_path, options):
    kb, done = classroom.build(tmp_path), threading.Event()
    pseudonym = kb.names.pseudonym(QUIET)

    def visit(path):
        statuses = set()
        while not done.wait(0.05):
            statuses.add(server.client.get(path).status_code)
        return statuses

    with serving(kb.folder.path, *options) as server, ThreadPoolExecutor() as pool:
        assert day_served(server) == str(classroom.AS_OF)
        assert pseudonym in server.client.get("/sparql", params=EVERYTHING).text
        visits = [pool.submit(visit, path) for path in ("/worklist?run=R1", "/queries/actions")]
        try:
            classroom.rebuild(kb.folder.path, as_of=classroom.day(45))
            while day_served(server) != str(classroom.day(45)):
                assert options, "only an export takes time to follow"
            lakb.forget(QUIET, kb.folder.path)
            assert pseudonym not in server.client.get("/sparql", params=EVERYTHING).text
        finally:
            done.set()
        assert [visit.result() for visit in visits] == [{200}, {200}]
    files = (file for file in kb.folder.path.glob("builds/**/*") if file.is_file())
    assert not [file for file in files if pseudonym.encode() in file.read_bytes()]


def test_the_pseudonymous_mode_holds_the_default_export_and_nothing_else(tmp_path):
    own = tmp_path / "mine.rq"
    own.write_text(f'SELECT * {{ ?person lakb:personId "{QUIET}" }}', encoding="utf-8")
    kb = classroom.build(tmp_path, rules=[own])
    kb.export(export := io.BytesIO())
    pseudonym = kb.names.pseudonym(QUIET)
    paths = [f"/{view}?run=R1" for view in RUN_VIEWS]
    paths += ["/", "/queries", "/ontology", f"/student?id={pseudonym}", f"/id/person/{pseudonym}"]

    with serving(kb.folder.path, "--pseudonymous") as server:
        assert canonical(server.client.get("/sparql", params=EVERYTHING).text) == canonical(export.getvalue())
        pages = [
            server.client.get(path, headers={"Accept": "text/html"}).raise_for_status() for path in paths
        ]
        assert pseudonym in pages[0].text
        assert not [page.url for page in pages for word in (QUIET, "Name of", "Town of") if word in page.text]
        assert server.client.get("/student", params={"id": QUIET}).status_code == 404
    assert kb.folder.intact()
