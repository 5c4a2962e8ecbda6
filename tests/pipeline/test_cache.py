"""The cache holds data and no code, and a folder from someone else runs none."""

import json
import pickle
import zlib
from datetime import date

import classroom
import numpy as np
import polars as pl
import pytest
from msgspec import msgpack
from polars.testing import assert_frame_equal

from lakb.errors import LakbError
from lakb.pipeline.cache import Cache, NotDataError
from lakb.records.findings import Findings, Table


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_values_come_back_with_their_types(tmp_path):
    rows = pl.DataFrame({"a": [[1], []], "b": [None, None], "c": pl.Series(["x", "y"], dtype=pl.Categorical)})
    plain = {("R", None): [1, 1.0, True, "list", ("dict",), {2}, date(2025, 1, 1), b"\0", float("inf")]}
    cache = Cache(tmp_path)
    cache.put("key", (plain, Findings([Table("T", rows)], {"auc": np.float32(0.5)}), np.eye(2, dtype="f4")))
    again, findings, array = cache["key"]
    assert repr(again) == repr(plain)
    assert_frame_equal(findings.tables[0].rows, rows)
    assert (findings.measures, array.dtype, array.tolist()) == ({"auc": 0.5}, "f4", [[1, 0], [0, 1]])


@pytest.mark.parametrize("value", [len, Planted("x"), np.array([{}]), pl.DataFrame({"a": [object()]})])
def test_what_is_not_data_is_refused(tmp_path, value):
    with pytest.raises(NotDataError):
        Cache(tmp_path).put("key", value)


def test_no_changed_byte_gives_another_value(tmp_path):
    cache = Cache(tmp_path)
    cache.put("key", [1, b"blob"])
    whole = (file := tmp_path / "key").read_bytes()
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        assert cache.get("key") in (None, [1, b"blob"])


@pytest.mark.parametrize(
    "value",
    [
        ["dataclass", "subprocess", "Popen", ["dict"]],
        ["dataclass", "lakb.mining.miner", "field", ["dict"]],
        ["ndarray", "O", [1], bytes(8)],
    ],
)
def test_an_entry_cannot_name_a_function_or_hold_objects(tmp_path, value):
    data = msgpack.encode(value)
    (tmp_path / "key").write_bytes(zlib.crc32(data).to_bytes(4) + data)
    with pytest.raises((LakbError, ValueError), match=r"did not write|OBJECT"):
        Cache(tmp_path)["key"]


def test_a_rebuild_from_cached_models_and_findings_equals_the_first(own_kb):
    expected = classroom.graph_of(own_kb)
    assert list(own_kb.folder.cache.glob("models/risk/*"))
    for entry in own_kb.folder.cache.glob("findings/*"):
        entry.write_bytes(pickle.dumps(Planted(own_kb.folder.path / "ran")))
    (own_kb.folder.build(own_kb.now().manifest["build"]) / "changed").touch()
    assert classroom.graph_of(classroom.rebuild(own_kb.folder.path)) == expected
    assert not (own_kb.folder.path / "ran").exists()


@pytest.mark.parametrize("place", ["last-build.json", "source folder"])
def test_a_folder_cannot_choose_a_scheduler(tmp_path, monkeypatch, cli, place):
    kb = classroom.build(tmp_path)
    if place == "source folder":
        (tmp_path / "data" / "lakb.toml").write_text('scheduler = "tcp://127.0.0.1:1"', encoding="utf-8")
    else:
        last = json.loads((kb.folder.path / place).read_bytes())
        last["overrides"]["scheduler"] = "tcp://127.0.0.1:1"
        (kb.folder.path / place).write_text(json.dumps(last), encoding="utf-8")
    monkeypatch.setattr("lakb.pipeline.mining.run_on_cluster", lambda *_: pytest.fail("It connected."))
    result = cli("build", "--force", kb=kb)
    assert result.exit_code == 0
    assert "scheduler" in result.stderr
