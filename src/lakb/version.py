"""Fingerprints of the software, so that no cache outlives the code that filled it."""

import hashlib
from functools import cache
from importlib.metadata import PackageNotFoundError, entry_points, version
from pathlib import Path

from lakb.keys import key_of

PACKAGE = Path(__file__).parent
LIBRARIES = ("polars", "numpy", "scipy", "scikit-learn", "pyoxigraph", "torch", "torch-geometric")


@cache
def code_version() -> str:
    """Changes with lakb's Python, its main libraries and third-party miners."""
    miners = [(entry.name, entry.dist and entry.dist.version) for entry in entry_points(group="lakb.miners")]
    return key_of(_files("*.py"), list(map(_installed, LIBRARIES)), sorted(miners))


@cache
def knowledge_version() -> str:
    """Changes with the shipped ontology, rules and queries."""
    return key_of(_files("*.ttl"), _files("*.rq"))


def _files(pattern: str) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob(pattern)))).hexdigest()


def _installed(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
