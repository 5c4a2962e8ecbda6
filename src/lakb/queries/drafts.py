"""Fill in the draft messages that the ontology declares, as `mailto:` addresses. Nothing is sent."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.ontology.terms import ATTR, LAKB, RDF
from lakb.queries.snapshot import Snapshot

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_OPTIONAL = re.compile(r"\[([^\[\]]*)\]")
_ADDRESS = re.compile(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+")


@dataclass(frozen=True)
class _Draft:
    subject: str
    body: str
    for_student: bool


def drafts_for(graph: Snapshot, enrolment: NamedNode, kinds: Collection[str]) -> dict[str, str]:
    """The `mailto:` address of the message about an `enrolment`, for each of the `kinds` of action that has one."""
    drafts = {kind: draft for kind in kinds if (draft := _draft_of(graph, kind))}
    # An export has only pseudonyms, so there is nobody to write to.
    if not drafts or graph.casework is None:
        return {}
    facts = _facts(graph, enrolment)
    known = (graph.text(enrolment, ATTR.email), facts["student"])
    address = next((text for text in known if text and _ADDRESS.fullmatch(text)), "")
    return {
        kind: _mailto(address if draft.for_student else "", draft, facts) for kind, draft in drafts.items()
    }


def filled(template: str, facts: Mapping[str, str | None]) -> str:
    """The `template` with each `{name}` replaced from `facts`, less each `[part]` that names an unknown fact."""

    def if_known(part: re.Match[str]) -> str:
        return part[1] if all(map(facts.get, _PLACEHOLDER.findall(part[1]))) else ""

    return _PLACEHOLDER.sub(lambda name: facts.get(name[1]) or "", _OPTIONAL.sub(if_known, template))


def _facts(graph: Snapshot, enrolment: NamedNode) -> dict[str, str | None]:
    """All that a message may say. It is what the student knows already, and so includes no risk or rank."""
    run, missed = graph.one(enrolment, LAKB.inRun), graph.one(enrolment, LAKB.lastMissed)
    days, limit = graph.text(enrolment, LAKB.daysInactive), graph.text(LAKB.awayDays, RDF.value)
    is_away = bool(days and limit and float(days) >= float(limit))
    return {
        "name": graph.text(enrolment, LAKB.name),
        "student": graph.text(graph.one(enrolment, LAKB.person), LAKB.personId),
        "course": graph.text(run, LAKB.course) or graph.text(run, LAKB.runId),
        "absentSince": graph.text(enrolment, LAKB.lastActive) if is_away else None,
        "missedWork": missed and graph.text(missed, LAKB.title),
        "due": missed and (graph.text(enrolment, LAKB.ownDue) or graph.text(missed, LAKB.due)),
    }


@once_per_object
def _draft_of(graph: Snapshot, kind: str) -> _Draft | None:
    """An institution's own draft comes before the shipped one."""
    drafts = sorted(graph.subjects(LAKB.draftFor, NamedNode(kind)), key=lambda draft: draft in LAKB)
    if not drafts:
        return None
    subject, body, for_colleague = (
        graph.text(drafts[0], term) for term in (LAKB.subjectLine, LAKB.messageBody, LAKB.forColleague)
    )
    return _Draft(subject or "", body or "", for_colleague != "true")


def _mailto(address: str, draft: _Draft, facts: Mapping[str, str | None]) -> str:
    """As RFC 6068 has it: spaces are %20, lines end in CR LF, and a subject is one line."""
    fields = {
        "subject": " ".join(filled(draft.subject, facts).split()),
        "body": "\r\n".join(filled(draft.body, facts).splitlines()),
    }
    return f"mailto:{quote(address, safe='@')}?{urlencode(fields, quote_via=quote)}"
