"""Which store the pages read: the whole current build, or only its pseudonymous default export."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyoxigraph import Store

from lakb.casework.erasure import once_applied
from lakb.kb.folder import Folder
from lakb.queries import KnowledgeBase
from lakb.queries.library import named_queries
from lakb.queries.snapshot import Snapshot


@dataclass(frozen=True)
class StoreView:
    """Says where a store is, without opening it, so that it can be sent to a worker process."""

    folder: Folder
    export: Path | None = None
    """The folder of a store that holds only the default export. If set, the full store is never opened."""

    def open(self) -> Snapshot:
        if not self.export:
            return _knowledge_base(self.folder).now()
        # If an erasure is under way, it removes this export, and the request is tried again.
        once_applied(self.folder)
        self.export.stat()
        return _export(self.export)


def export_path(folder: Folder, manifest: dict[str, Any]) -> Path:
    """Where the export store of the build with this `manifest` goes, in the knowledge base's `folder`.

    It is inside the build's own folder, so that the next build or an erasure removes it.
    """
    return folder.build(manifest["build"]) / f"export-{manifest['checksum'][:16]}"


def pseudonymous_view(folder: Folder) -> StoreView:
    """The default export of the current build in `folder`. The first call loads it into a store."""
    manifest = folder.built()
    path = export_path(folder, manifest)
    try:
        if not path.exists():
            _load_export(folder, manifest, path)
    except OSError:
        if folder.built() != manifest:
            return pseudonymous_view(folder)
        # Another process may have loaded it first.
        if not path.exists():
            raise
    return StoreView(folder, path)


def _load_export(folder: Folder, manifest: dict[str, Any], path: Path) -> None:
    from lakb.kb.export import exported
    from lakb.kb.loading import fill

    with TemporaryDirectory(dir=path.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        fill(Store(draft / "store"), exported(folder, manifest, "pseudonymous").lazy(), Path(scratch))
        (draft / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
        draft.rename(path)


@lru_cache(1)
def _knowledge_base(folder: Folder) -> KnowledgeBase:
    return KnowledgeBase(folder)


@lru_cache(1)
def _export(path: Path) -> Snapshot:
    manifest = json.loads((path / "manifest.json").read_bytes())
    # A user's own queries stay out, because their text may name students.
    return Snapshot(Store.read_only(str(path / "store")), manifest, named_queries({}))
