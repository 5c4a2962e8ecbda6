"""Put the demo's past worklists and contacts into a knowledge base's casework."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial

from lakb.casework.contacts import add_contacts, read_contacts
from lakb.casework.erasure import Erasures
from lakb.casework.history import PLANTED
from lakb.casework.migration import changing
from lakb.casework.suggestions import add_build, finish_build, save_suggestions
from lakb.demo.outreach import Outreach, PastWorklist
from lakb.kb.folder import Folder
from lakb.kb.names import pseudonym_of


def add_history(folder: Folder, outreach: Sequence[Outreach]) -> None:
    """Replace all casework of the runs in `outreach`, unless it has their contacts. The `folder` is made if need be."""
    with changing(folder, create=True) as casework:
        name, is_erased = cache(partial(pseudonym_of, folder.key())), Erasures.of(folder).covers
        contacts = [
            replace(each, pseudonym=name(each.pseudonym)) for run in outreach for each in run.contacts
        ]
        contacts = [each for each in contacts if not is_erased(each.pseudonym)]
        with casework.reading() as database:
            logged = {each.id: each for each in read_contacts(database)}
        if all(logged.get(each.id) == each for each in contacts):
            return
        casework.delete("run", {each.run for each in contacts}.__contains__)
        by_day: dict[date, list[PastWorklist]] = defaultdict(list)
        for past in (past for run in outreach for past in run.worklists):
            by_day[past.as_of].append(past)
        with casework.writing() as database:
            finish_build(database, folder.manifest().get("history"))
            add_contacts(database, contacts)
            for day, lists in sorted(by_day.items()):
                named = (
                    replace(each, pseudonym=name(each.pseudonym))
                    for past in lists
                    for each in past.suggestions
                )
                listed = {(run, name(person)) for past in lists for run, person in past.listed}
                build = add_build(database, day.isoformat(), PLANTED)
                save_suggestions(
                    database, build, (each for each in named if not is_erased(each.pseudonym)), listed
                )
                finish_build(database, build)
