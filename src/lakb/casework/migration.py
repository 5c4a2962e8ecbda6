"""Bring a folder to format 2, in which `casework.sqlite` holds what `log.jsonl` and `history.sqlite` did.

Each step is atomic, and the manifest says how far the migration got, so the next command finishes one that was
killed. The old files are deleted only once the new one is in place and an older lakb would refuse the folder.
"""

import json
import logging
import math
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from pyoxigraph import NamedNode, Store

from lakb.casework.contacts import Contact, add_contacts
from lakb.casework.database import Casework, migrate
from lakb.casework.erasure import Erasures
from lakb.casework.ranking import suggestions_in
from lakb.casework.suggestions import Suggestion, has_build, save_suggestions
from lakb.casework.worklist import Policy, listed_in, worklists
from lakb.errors import LakbError
from lakb.kb.folder import FORMAT, BusyError, Folder
from lakb.kb.names import Iris
from lakb.ontology.graph import Graph
from lakb.ontology.terms import LAKB

LOG, HISTORY = "log.jsonl", "history.sqlite"
logger = logging.getLogger(__name__)


@contextmanager
def changing(folder: Folder, create: bool = False, wait: bool = True) -> Iterator[Casework]:
    """As `Folder.writing`, with the folder first brought to the current format. Gives its casework."""
    with folder.writing(create, wait):
        manifest = folder.manifest()
        if manifest["lakb_format"] < FORMAT or (manifest.get("migrating") and not folder.casework.exists()):
            convert(folder, folder.casework)
        if manifest["lakb_format"] < FORMAT:
            logger.warning("%s now has format %d. Add casework.sqlite to your backups.", folder.path, FORMAT)
            folder.write_manifest(manifest := manifest | {"migrating": True})
        if manifest.pop("migrating", False):
            for name in (LOG, HISTORY, f"{HISTORY}-journal"):
                (folder.path / name).unlink(missing_ok=True)
            # The caches of format 1 are pickles.
            shutil.rmtree(folder.cache, ignore_errors=True)
            folder.write_manifest(manifest)
        (casework := Casework(folder.casework)).check_key(folder.key())
        casework.enforce(Erasures.of(folder))
        yield casework


def upgrade(folder: Folder) -> None:
    """For readers: wait for the migration, or do it. Whoever does it may hold the lock for a whole build."""
    while folder.needs_migration():
        try:
            with changing(folder, wait=False):
                return
        except BusyError:
            time.sleep(0.05)


def convert(folder: Folder, target: Path) -> None:
    """Write a casework file with the contents of the folder's log and history, if it has them."""
    contacts = list(_logged(folder))
    with TemporaryDirectory(dir=target.parent, prefix="scratch") as scratch:
        draft = Path(scratch, target.name)
        with closing(sqlite3.connect(draft)) as database:
            migrate(database)
            if (folder.path / HISTORY).exists():
                _copy_history(database, folder.path / HISTORY)
            with database:
                add_contacts(database, contacts)
                _add_current_suggestions(database, folder, contacts)
            database.execute("PRAGMA journal_mode = WAL")
        draft.replace(target)


def _logged(folder: Folder) -> Iterator[Contact]:
    for number, line in enumerate(folder.lines(LOG), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            actions = {NamedNode(entry["action"]).value: int(entry["priority"])}
            on, as_of = date.fromisoformat(entry["on"]), date.fromisoformat(entry["as_of"])
            yield Contact(entry["run"], entry["pseudonym"], actions, on, as_of, note=entry["note"])
        except (ValueError, TypeError, KeyError):
            raise LakbError(
                f"{folder.path / LOG}, line {number} is damaged. Mend or delete that line."
            ) from None


def _copy_history(database: sqlite3.Connection, file: Path) -> None:
    try:
        database.execute("ATTACH ? AS old", [str(file)])
        database.executescript(
            """INSERT INTO main.builds SELECT build, as_of, miners, finished FROM old.builds;
            INSERT INTO suggestions (build, run, pseudonym, risk, recent_events, rules, actions)
                SELECT build, run, pseudonym, risk, recent_events, flags, '{}' FROM old.states;
            INSERT OR IGNORE INTO ranked_students SELECT pseudonym, run FROM suggestions;
            DETACH old;"""
        )
    except sqlite3.Error as error:
        raise LakbError(f"{file}: {error}. Restore it, or delete it to do without the history.") from None


def _add_current_suggestions(database: sqlite3.Connection, folder: Folder, contacts: list[Contact]) -> None:
    """Format 1 kept ranks and actions only in the graph, and worklists need them before the next build."""
    manifest = folder.manifest()
    if not manifest["build"]:
        return
    if not has_build(database, manifest["history"]):
        database.execute(
            "INSERT INTO builds VALUES (?, ?, '[]', 1)", [manifest["history"], manifest["as_of"]]
        )
    # A damaged store answers nothing, and the next build replaces it.
    with suppress(OSError, RuntimeError):
        graph = Graph(Store.read_only(str(folder.build(manifest["build"]) / "store")))
        suggestions = _as_listed(suggestions_in(graph.store), graph, Iris(manifest["base_iri"]))
        lists = worklists(suggestions, contacts, Policy.of(graph, manifest))
        save_suggestions(database, manifest["history"], suggestions, listed_in(lists))


def _as_listed(suggestions: list[Suggestion], graph: Graph, iris: Iris) -> list[Suggestion]:
    """Rank first those whom the old build listed, in its order, so that an upgrade does not change a week's list."""
    places = {enrolment.value: int(place.value) for enrolment, place in graph.links(LAKB.worklistRank)}
    ordered = sorted(
        suggestions,
        key=lambda each: (each.run, places.get(iris.enrolment(each.run, each.pseudonym), math.inf)),
    )
    by_run = groupby(ordered, key=lambda each: each.run)
    return [replace(each, rank=rank) for _, ranking in by_run for rank, each in enumerate(ranking, 1)]
