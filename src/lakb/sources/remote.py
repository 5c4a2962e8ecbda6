"""Sources that are URLs. Each is copied into a local folder, its mirror, which is then read like any other."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lakb.errors import LakbError
from lakb.keys import key_of
from lakb.settings import Settings
from lakb.sources.aliases import read_aliases
from lakb.sources.erasure import by_any_alias
from lakb.sources.staging import Erased

MODULES = {
    "postgresql": "moodle.database",
    "mysql": "moodle.database",
    "https": "xapi.record_store",
    "http": "xapi.record_store",
}
"""The module for each scheme. It has the functions `fetch` and `erase`."""
ADDRESS_KEYS = ("host", "port", "unix_socket", "dbname")
"""The parameters of a database's URL that say which database it is."""


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[A-Za-z][\w+]+://", source))


def mirror_of(url: str, mirrors: Path) -> Path:
    """The folder for a URL's copy. Its name depends on the address alone, and not on who connects or how."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise LakbError("A source's URL is malformed.") from None
    if parts.password is not None or re.search(r"(?i)(^|&)(password|passwd|pwd)=", parts.query):
        raise LakbError(
            "Take the password out of the URL, which is stored, and put it in LAKB_SOURCE_PASSWORD."
        )
    if parts.scheme not in MODULES:
        known = ", ".join(f"{scheme}://" for scheme in MODULES)
        raise LakbError(
            f"lakb cannot read {parts.scheme}:// sources. A source's URL starts with one of {known}."
        )
    query = [
        pair for pair in parse_qsl(parts.query) if parts.scheme.startswith("http") or pair[0] in ADDRESS_KEYS
    ]
    place = key_of(parts.netloc.rpartition("@")[2].lower(), parts.path.rstrip("/"), sorted(query))
    return mirrors / f"{parts.scheme}-{place[:12]}"


def fetch(url: str, mirror: Path, settings: Settings, erased: Erased) -> None:
    """Bring a URL's mirror up to date, without the people who were forgotten."""
    mirror.mkdir(parents=True, exist_ok=True)
    _module_of(mirror).fetch(url, mirror, settings, by_any_alias(erased, read_aliases(settings)))


def erase(mirrors: Path, erased: Erased) -> None:
    """Take the people who were forgotten out of every mirror."""
    for scheme in MODULES:
        for mirror in mirrors.glob(f"{scheme}-*"):
            _module_of(mirror).erase(mirror, erased)


def _module_of(mirror: Path) -> Any:
    return import_module(f"lakb.sources.{MODULES[mirror.name.partition('-')[0]]}")
