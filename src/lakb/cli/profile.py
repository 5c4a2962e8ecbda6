"""`lakb profile`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lakb.cli import options
from lakb.cli.output import say, say_json, shown, wrapped
from lakb.text import PRIORITIES, contact_text, percent

NAMED_FILES = 8


@click.command("profile")
@click.argument("student")
@options.formats("text", "json", "jsonld")
@options.run
@click.option("--brief", is_flag=True, help="Leave out the evidence.")
@options.kb
def command(student: str, form: str, run: str | None, brief: bool, kb: Path | None) -> None:
    """Show one student: standing, findings, actions, and the evidence for each."""
    import lakb
    from lakb.privacy.audit import note_command
    from lakb.queries.access import seen_of_student
    from lakb.queries.profile import figures_date

    base = lakb.open(kb)
    profile = base.profile(student, run)
    student = profile["student"]
    note_command(base, seen_of_student(base.now(), "profile", student, run))
    if form == "jsonld":
        from lakb.queries.linked import linked_profile

        say_json(linked_profile(base.now(), student, run))
    elif form == "json":
        say_json(profile)
    else:
        name = f"{profile['name']} ({student})" if profile["name"] else f"Student {student}"
        lines = (line for enrolment in profile["enrolments"] for line in _enrolment(enrolment, brief))
        say(f"{name}, as of {figures_date(profile)}", *lines)


def _enrolment(enrolment: dict[str, Any], brief: bool) -> Iterator[str]:
    yield ""
    yield f"{enrolment['run']}: {', '.join(_standing(enrolment))}"
    if enrolment["stale"]:
        yield from wrapped("  ", enrolment["stale"])
    if enrolment["failed_miners"]:
        yield f"  Missing here, because they failed in the last build: {', '.join(enrolment['failed_miners'])}."
    if enrolment["current"] or enrolment["actions"]:
        yield from ("", "  Actions" if enrolment["actions"] else "  No action is called for.")
    for first, *related in _merged(enrolment["actions"]):
        done = "tried, no answer" if enrolment["unanswered"] else "done recently"
        when = done if first["snoozed"] else PRIORITIES[first["priority"]]
        reasons = " ".join(action["reason"] for action in (first, *related))
        yield from wrapped("    - ", f"{first['action'].capitalize()} ({when}). {reasons}")
    yield from _section("Done", [(entry["on"], contact_text(entry)) for entry in enrolment["log"]])
    yield from _sections(enrolment, descriptive=False)
    if len(trend := enrolment["trend"]) > 1:
        yield from _section("Trend", [(point["as_of"], _point(point)) for point in trend[-8:]])
    yield from _sections(enrolment, descriptive=True)
    if not brief:
        yield from _section(
            "Attributes", [(name, shown(value)) for name, value in enrolment["attributes"].items()]
        )
        yield from _evidence([item["evidence"] for item in (*enrolment["actions"], *enrolment["classes"])])


def _merged(actions: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The actions of each kind, in the order of their most urgent."""
    kinds = dict.fromkeys(action["action"] for action in actions)
    return [[action for action in actions if action["action"] == kind] for kind in kinds]


def _standing(enrolment: dict[str, Any]) -> Iterator[str]:
    live = enrolment["status"] == "live" and enrolment["course_day"] is not None
    yield f"live, day {enrolment['course_day']} ({enrolment['judged_on']})" if live else enrolment["status"]
    if enrolment["role"] != "student":
        yield enrolment["role"]
    if enrolment["withdrawn"]:
        yield f"withdrew on {enrolment['withdrawn_on']}" if enrolment["withdrawn_on"] else "withdrew"
    elif enrolment["outcome"]:
        yield f"outcome {enrolment['outcome']}"
    if enrolment["grade"] is not None:
        yield f"grade {shown(enrolment['grade'])}"
    if enrolment["worklist_rank"]:
        progress = "" if enrolment["worklist_status"] == "to do" else f" ({enrolment['worklist_status']})"
        yield f"number {enrolment['worklist_rank']} on the worklist{progress}"
    yield from (item["class"] for item in enrolment["classes"])


def _sections(enrolment: dict[str, Any], descriptive: bool) -> Iterator[str]:
    for section in enrolment["sections"]:
        if section["descriptive"] == descriptive:
            yield from _section(
                section["title"], [(line["label"], line["text"]) for line in section["lines"]]
            )


def _section(title: str, lines: list[tuple[str, str]]) -> Iterator[str]:
    if lines:
        yield from ("", f"  {title}")
        width = min(max(len(label) for label, _ in lines), 28)
        for label, text in lines:
            yield from wrapped(f"    {label:{width}}  ", text)


def _point(point: dict[str, Any]) -> str:
    risk = [] if point["risk"] is None else [f"risk {percent(point['risk'])}"]
    events = [] if point["recent_events"] is None else [f"{point['recent_events']:,} clicks in 14 days"]
    return ", ".join([*risk, *events, *point["flags"]])


def _evidence(chains: list[dict[str, Any]]) -> Iterator[str]:
    if not chains:
        return
    yield from ("", "  Evidence")
    files = sorted({file for chain in chains for origin in chain["origins"] for file in origin["sources"]})
    for chain in {str(chain): chain for chain in chains}.values():
        yield from wrapped(
            "    ", f'{chain["kind"].capitalize()} "{chain["name"]}". {chain["definition"] or ""}'
        )
        yield from wrapped("      facts  ", "; ".join(map(_fact, chain["facts"])))
        if chain["origins"]:
            yield from wrapped("      from   ", "; ".join(dict.fromkeys(map(_origin, chain["origins"]))))
    more = f" and {len(files) - NAMED_FILES} more" if len(files) > NAMED_FILES else ""
    yield from wrapped("    Source files: ", ", ".join(files[:NAMED_FILES]) + more)


def _fact(fact: dict[str, Any]) -> str:
    if fact["property"] == "value":
        return f"{fact['subject']} = {shown(fact['value'])} (threshold)"
    link = " " if fact["property"] == "is" else " = "
    return (
        f"{fact['subject'] + ': ' if fact['subject'] else ''}{fact['property']}{link}{shown(fact['value'])}"
    )


def _origin(origin: dict[str, Any]) -> str:
    quality = origin["quality"]
    measured = f" ({quality['measure']} {shown(quality['value'])})" if quality else ""
    return f"the {origin['miner']} miner{measured}" if origin["miner"] else "the records"
