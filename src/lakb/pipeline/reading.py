"""Read a request's sources as a build would, but change nothing."""

from pathlib import Path

from lakb.casework.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.pipeline.last_build import last_build
from lakb.pipeline.request import Request
from lakb.sources import read_sources
from lakb.sources.catalogue import Catalogue


def read_without_building(folder: Folder, request: Request, scratch: Path) -> Catalogue:
    """The sources, staged in `scratch`, less anyone whom the knowledge base in `folder` has forgotten."""
    erased = Erasures.if_any(folder).among
    files = request.files_without_building(scratch, erased)
    return read_sources(files, request.settings, scratch / "records", erased, last=last_build(folder))
