import os
import shutil
from pathlib import Path

import pytest

# Test processes share the cores, and OpenMP's idle threads spin. A build limits its miners to one thread too.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Tests that use it are skipped without it."""
    if not os.environ.get("LAKB_TEST_DATA"):
        pytest.skip("LAKB_TEST_DATA is not set")
    return Path(os.environ["LAKB_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def oulad(data, tmp_path_factory):
    """OULAD's catalogue: `oulad.load("FFF-2014B", as_of)` gives a run."""
    from lakb.settings import Settings
    from lakb.sources import read_sources
    from lakb.sources.files import find_files

    scratch = tmp_path_factory.mktemp("scratch")
    catalogue = read_sources(
        find_files([data / "oulad.zip"], scratch), Settings(), tmp_path_factory.mktemp("oulad")
    )
    for unpacked in scratch.iterdir():
        unpacked.unlink()
    return catalogue


@pytest.fixture(scope="session")
def demo_kb(tmp_path_factory):
    """The demo institution, built once for all test processes. Tests must not change it: see `own_kb`."""
    from filelock import FileLock

    import lakb
    from lakb.demo import generate

    home = tmp_path_factory.getbasetemp()
    home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home
    with FileLock(home / "demo.lock"):
        if not (home / "demo-kb" / "last-build.json").exists():
            demo = generate()
            demo.write(home / "demo-data")
            lakb.build(home / "demo-data", home / "demo-kb", as_of=demo.as_of, timezone=demo.timezone)
    return lakb.open(home / "demo-kb")


@pytest.fixture
def own_kb(demo_kb, tmp_path):
    """A copy of the built demo, with its caches, that a test may rebuild or change."""
    import lakb

    return lakb.open(shutil.copytree(demo_kb.folder.path, tmp_path / "kb"))


@pytest.fixture
def cli():
    """Runs the command line in this process: `cli("query", "runs", kb=folder)`. A traceback fails the test."""
    from click.testing import CliRunner

    from lakb.cli import main

    def run(*arguments, kb=None):
        place = ["--kb", str(getattr(getattr(kb, "folder", None), "path", kb))] if kb else []
        return CliRunner().invoke(main, [*map(str, arguments), *place], catch_exceptions=False)

    return run
