"""All that a knowledge base holds on one person, as one JSON document."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import polars as pl
from pyoxigraph import NamedNode

from lakb.casework.contacts import read_contacts
from lakb.casework.suggestions import suggestions_for
from lakb.files import private_file
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.pipeline.request import request_for
from lakb.privacy.audit import audit, note_command
from lakb.privacy.identity import find_person
from lakb.queries import KnowledgeBase
from lakb.queries.access import seen_of_student
from lakb.queries.profile import profile_of
from lakb.queries.snapshot import Snapshot
from lakb.sources import STAGED
from lakb.sources.aliases import Aliases, read_aliases
from lakb.sources.erasure import linked_ids
from lakb.sources.people import match_people
from lakb.sources.staging import Staged, reopen


def export_student(kb: KnowledgeBase, student: str, target: Path | IO[bytes]) -> None:
    """Write the person's profile, triples, records, contacts, history, and who has seen their data.

    Args:
        kb: The knowledge base.
        student: Their id, e-mail address or user name.
        target: A path or a binary stream.
    """
    if isinstance(target, Path):
        with private_file(target) as stream:
            export_student(kb, student, stream)
        return
    graph = kb.now()
    person = find_person(graph, student) or graph.person(student)
    id_, pseudonym = graph.one(person, LAKB.personId).value, pseudonym_in(person.value)
    with kb.casework.reading() as database:
        contacts, history = read_contacts(database, pseudonym=pseudonym), suggestions_for(database, pseudonym)
        draws = database.execute(
            "SELECT run, drawn_on, won FROM draws WHERE pseudonym = ?", [pseudonym]
        ).fetchall()
    held = {
        "profile": profile_of(graph, id_),
        "triples": _triples(graph, person),
        "records": _records(kb, id_),
        "contacts": list(map(asdict, contacts)),
        "history": [{"as_of": day, **asdict(suggestion)} for day, suggestion in history],
        "draws": [{"run": run, "on": day, "won": bool(won)} for run, day, won in draws],
        "access": audit(kb, student=id_),
    }
    note_command(kb, seen_of_student(graph, "export", id_))
    target.write(json.dumps(held, indent=1, default=str).encode() + b"\n")


def _triples(graph: Snapshot, person: NamedNode) -> list[str]:
    """In N-Triples: what is said of them and of the findings about them, and what points to them."""
    enrolments = list(graph.enrolments(person).values())
    own = [person, *enrolments, *(node for each in enrolments for node in graph.subjects(LAKB.about, each))]
    patterns = [*((node, None, None) for node in own), *((None, None, node) for node in enrolments)]
    return sorted(
        {f"{quad.triple} ." for pattern in patterns for quad in graph.store.quads_for_pattern(*pattern)}
    )


def _records(kb: KnowledgeBase, student: str) -> dict[str, list[dict[str, Any]]]:
    """Their rows in the cache, by table, under every id that was matched with theirs."""
    folders = sorted(kb.folder.cache.glob(f"records/{STAGED}*"))
    groups = [group for folder in folders if (group := reopen(folder))]
    aliases = read_aliases(request_for(kb.folder, (), None, None, {}).settings)
    ids = _matched_ids(student, groups, aliases)
    tables: dict[str, list] = defaultdict(list)
    for group in groups:
        for table in dict.fromkeys(part.table for part in group.parts if "person" in part.columns):
            for rows in group.whole(table):
                tables[table] += rows.filter(pl.col("person").is_in(ids)).to_dicts()
    return {table: rows for table, rows in tables.items() if rows}


def _matched_ids(student: str, groups: Sequence[Staged], aliases: Aliases) -> set[str]:
    """People are matched within a run, so only the runs that have one of the ids found so far are matched."""
    rosters = [group.people() for group in groups]
    ids, searched = {student}, set[str]()
    while ids != searched:
        searched = ids
        runs = {run for roster in rosters for run in roster.filter(pl.col("person").is_in(ids))["run"]}
        theirs = [
            replace(group, parts=[part for part in group.parts if part.run in runs]) for group in groups
        ]
        ids = linked_ids(ids, match_people(theirs, aliases))
    return ids
