"""A patched store holds exactly what one loaded from nothing does."""

import random

import pytest
from pyoxigraph import BlankNode, Literal, NamedNode, Store

from lakb.kb import next_store
from lakb.kb.next_store import NextStore
from lakb.kb.triples import GIVEN, frame_of
from lakb.ontology.terms import XSD

NODES = [*(NamedNode(f"urn:n{n}") for n in range(3)), BlankNode("r1")]
VALUES = [
    *NODES,
    *(Literal(number, datatype=XSD.decimal) for number in ("1.5", "1.50", "2")),
    *map(Literal, ['" } ; DROP ALL #', "\\u0022 \\", "two\nlines", "Zoë"]),
]


def built(folder, parts, last):
    folder.mkdir()
    for name, triples in zip((*GIVEN, "derived"), parts, strict=True):
        frame_of(triples).write_parquet(folder / f"{name}.parquet")
    store = NextStore(folder, folder, last)
    store.add_given()
    store.add_derived()
    return store, set(Store.read_only(str(folder / "store")))


def random_parts(rng):
    def triple():
        return rng.choice(NODES), NamedNode(f"urn:p{rng.randrange(2)}"), rng.choice(VALUES)

    return [[triple() for _ in range(rng.randrange(25))] for _ in range(4)]


@pytest.mark.parametrize("seed", range(3))
def test_patches_give_the_store_of_a_full_load_and_leave_the_last_one_alone(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(next_store, "MOST_CHANGED", 1)
    rng, last = random.Random(seed), tmp_path / "first"
    _, before = built(last, random_parts(rng), None)
    for night in range(3):
        parts = random_parts(rng)
        store, patched = built(tmp_path / f"night-{night}", parts, last)
        assert store.last == last
        assert patched == built(tmp_path / f"whole-{night}", parts, None)[1]
        assert set(Store.read_only(str(last / "store"))) == before
        last, before = store.build, patched


@pytest.mark.parametrize("files", ["CURRENT", "*.sst"])
def test_a_damaged_store_is_not_patched(tmp_path, files):
    parts = random_parts(random.Random(0))
    built(tmp_path / "first", parts, None)
    for file in (tmp_path / "first" / "store").glob(files):
        file.write_bytes(b"damaged" + file.read_bytes()[7:])
    parts[0] = parts[0][1:]
    _, expected = built(tmp_path / "whole", parts, None)
    store, found = built(tmp_path / "second", parts, tmp_path / "first")
    assert (store.last, found) == (None, expected)
