"""Lists of students: those of a run, and those that match a search."""

from dataclasses import replace
from operator import itemgetter

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB, RDF
from lakb.queries.search import find_people
from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, Row, paginate, query_rows
from lakb.web.views.runs import RunSummary


def students(snapshot: Snapshot, run: RunSummary, page: int | None) -> Data:
    """A `page` of the `run`'s students (None for all), the highest risk first."""
    return {"page": paginate(query_rows(snapshot, "page-students", run=run.id), page)}


def search(snapshot: Snapshot, text: str, page: int) -> Data:
    """A `page` of the people whose names and ids hold each word of `text`."""
    found = find_people(snapshot, text)
    shown = paginate(found, page)
    rows = [_person(snapshot, pseudonym) for pseudonym in shown.rows]
    return {"text": text, "matches": len(found), "page": replace(shown, rows=rows)}


def _person(snapshot: Snapshot, pseudonym: str) -> Row:
    """Their runs are in the order in which one would look: those that they are still in, live ones, the latest."""
    person, runs = NamedNode(snapshot.iris.person(pseudonym)), []
    for id_, enrolment in snapshot.enrolments(person).items():
        run = snapshot.one(enrolment, LAKB.inRun)
        runs.append(
            {
                "run": id_,
                "name": snapshot.text(enrolment, LAKB.name),
                "current": LAKB.CurrentEnrolment in snapshot.objects(enrolment, RDF.type),
                "live": snapshot.one(run, LAKB.status) == LAKB.Live,
                "start": snapshot.text(run, LAKB.start) or "",
            }
        )
    runs.sort(key=itemgetter("current", "live", "start"), reverse=True)
    name = next((each["name"] for each in runs if each["name"]), None)
    return {"student": snapshot.text(person, LAKB.personId), "name": name, "runs": runs}
