"""Which of a run's students a text names, by id or full name."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries.build_cache import once_per_build
from lakb.queries.snapshot import Snapshot
from lakb.redaction import Phrases, phrases_for, words


@dataclass(frozen=True)
class _Index:
    phrases: Phrases
    bearers: dict[str, set[str]]
    """The pseudonyms of those whom each phrase could mean."""


def names_others(build: Snapshot, run: str, text: str, own: frozenset[str]) -> bool:
    """Whether `text` names a student of the `build`'s `run` who cannot be one with a pseudonym among `own`."""
    index = _index(build, run)
    found = index.phrases.split(text)[1::2]
    return any(own.isdisjoint(index.bearers.get(" ".join(words(phrase)), ())) for phrase in found)


@once_per_build
def _index(build: Snapshot, run: str) -> _Index:
    rows: Any = build.store.query(
        f"""SELECT ?person ?id ?name {{ ?e {LAKB.inRun} {build.runs[run]} LATERAL {{
            ?e {LAKB.role} {LAKB.StudentRole} ; {LAKB.person} ?person . ?person {LAKB.personId} ?id
            OPTIONAL {{ ?e {LAKB.name} ?name }}
        }} }}"""
    )
    bearers = defaultdict(set)
    for person, id_, name in rows:
        for phrase in phrases_for([id_.value], [name and name.value]):
            bearers[phrase].add(pseudonym_in(person.value))
    return _Index(Phrases.of(bearers), dict(bearers))
