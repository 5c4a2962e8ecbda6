"""Which of a run's students a text names, by id or full name."""

from typing import Any

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.redaction import Phrases, phrases_for, words


def names_others(build: Snapshot, run: str, text: str, own: frozenset[str]) -> bool:
    """Whether `text` names a student of the `build`'s `run` who cannot be one with a pseudonym among `own`."""
    found = _phrases_of_class(build, run).split(text)[1::2]
    return any(" ".join(words(phrase)) not in _phrases_of(build, run, own) for phrase in found)


@once_per_object
def _phrases_of_class(build: Snapshot, run: str) -> Phrases:
    """A tutor's first list waits for this. It selects no IRI, since each is slow to read from the store."""
    rows: Any = build.store.query(
        f"""SELECT ?id ?name {{ ?e {LAKB.inRun} {build.runs[run]} LATERAL {{
            ?e {LAKB.role} {LAKB.StudentRole} ; {LAKB.person} ?person . ?person {LAKB.personId} ?id
            OPTIONAL {{ ?e {LAKB.name} ?name }}
        }} }}"""
    )
    students = [(id_.value, name and name.value) for id_, name in rows]
    return Phrases.of(phrases_for((id_ for id_, _ in students), (name for _, name in students)))


@once_per_object
def _phrases_of(build: Snapshot, run: str, pseudonyms: frozenset[str]) -> set[str]:
    iris = build.iris
    return phrases_for(
        (build.text(NamedNode(iris.person(each)), LAKB.personId) for each in pseudonyms),
        (build.text(NamedNode(iris.enrolment(run, each)), LAKB.name) for each in pseudonyms),
    )
