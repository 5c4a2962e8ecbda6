"""What the readers need to know of the current build, so that its runs keep their names."""

from contextlib import suppress
from pathlib import Path

from lakb.casework.contacts import read_contacts
from lakb.casework.database import Casework
from lakb.casework.migration import upgrade
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.ontology.terms import LAKB
from lakb.pipeline.request import last_request
from lakb.queries.snapshot import open_snapshot
from lakb.sources.naming import LastBuild
from lakb.sources.remote import is_url


def last_build(folder: Folder) -> LastBuild | None:
    """None if there is no build, or none that can be read."""
    with suppress(LakbError, OSError, RuntimeError):
        upgrade(folder)
        graph, asked = (
            open_snapshot(folder, casework := Casework(folder.casework)),
            last_request(folder) or {"sources": []},
        )
        files = {name.value: graph.one(file, LAKB.sha256).value for file, name in graph.links(LAKB.fileName)}
        with casework.reading() as database:
            # The last build may have been limited to some runs.
            runs = {*graph.runs, *(contact.run for contact in read_contacts(database))}
        return LastBuild([Path(source) for source in asked["sources"] if not is_url(source)], files, runs)
    return None
