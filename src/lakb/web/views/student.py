"""A student's profile."""

from pyoxigraph import NamedNode

from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries.profile import figures_date, profile_of
from lakb.queries.snapshot import Snapshot
from lakb.queries.worklist import describe_student
from lakb.recording import may_undo
from lakb.web.links import enrolment_anchor
from lakb.web.views.rows import Data, Row, first_of_each, grouped, weekly_counts
from lakb.web.views.runs import run_summary

MAX_TREND_BUILDS = 12


def extended_profile(snapshot: Snapshot, student: str, run: str | None) -> Row:
    """The profile of the `student` with this id, in which each enrolment also has `weekly` and `level`.

    With a `run`, other runs are left out.
    """
    profile = profile_of(snapshot, student, run)
    for enrolment in profile["enrolments"]:
        node = NamedNode(enrolment["iri"])
        level = snapshot.one(node, LAKB.riskLevel)
        enrolment |= {
            "weekly": snapshot.text(node, LAKB.weeklyEvents),
            "level": level and snapshot.label(level),
        }
    return profile


def student(snapshot: Snapshot, profile: Row, run: str | None) -> Data:
    """An extended `profile`, arranged for its page. The enrolment in `run`, if one is given, comes first."""
    enrolments = sorted(profile["enrolments"], key=lambda enrolment: enrolment["run"] != run)
    return profile | {
        "figures_date": figures_date(profile),
        "can_log": snapshot.casework is not None,
        "enrolments": [_enrolment(snapshot, enrolment) for enrolment in enrolments],
    }


def _enrolment(snapshot: Snapshot, enrolment: Row) -> Row:
    risk_details, sections = [], []
    # A risk with no level is the base rate, which is the class's figure and not the student's.
    risk = enrolment["risk"] if enrolment["level"] else None
    for section in enrolment["sections"]:
        lines = [(line["label"], line["text"]) for line in section["lines"]]
        if section["title"] == "Risk" and risk is not None:
            # The risk has a card of its own, whose heading already gives the figure.
            risk_details.append([(label, text) for label, text in lines if label != "Risk"])
        else:
            sections.append(section | {"lines": lines})
    run, pseudonym = enrolment["run"], pseudonym_in(enrolment["iri"])
    needs = {need["action"]: need for need in describe_student(snapshot, run, pseudonym)["needs"]}
    return enrolment | {
        "summary": run_summary(snapshot, run),
        "anchor": enrolment_anchor(run, pseudonym),
        "log": [
            entry | {"can_undo": may_undo(snapshot, run, entry["by"])} for entry in enrolment["log"][::-1]
        ],
        "weekly": weekly_counts(enrolment["weekly"]),
        "actions": [
            needs.get(name, {"kind": "", "draft": None}) | _action(same)
            for name, same in grouped(enrolment["actions"], "action").items()
        ],
        "classes": [item | {"evidence": _evidence(item["evidence"])} for item in enrolment["classes"]],
        "trend": [point for point in enrolment["trend"] if point["risk"] is not None][-MAX_TREND_BUILDS:],
        "risk": risk,
        "risk_details": risk_details,
        "sections": sections,
    }


def _action(same: list[Row]) -> Row:
    """Merge the suggestions of several rules that call for the same action. The first is the most urgent."""
    return {
        **{key: same[0][key] for key in ("action", "priority", "snoozed")},
        "reasons": [action["reason"] for action in same],
        "evidence": [_evidence(action["evidence"]) for action in same],
    }


def _evidence(chain: Row) -> Row:
    """Name each miner and each source file once."""
    files = dict.fromkeys(file for origin in chain["origins"] for file in origin["sources"])
    return chain | {"origins": first_of_each(chain["origins"], "miner"), "files": list(files)}
