"""Small factories for Open edX events, xAPI statements and Caliper events."""

import json
from collections import Counter
from datetime import date

import exports

TIME = "2025-03-03T10:00:00Z"
SITE = "https://lms.example"
COURSE = f"{SITE}/courses/stats"
KEY = "course-v1:Uni+STAT+2025"
VIDEO = "https://w3id.org/xapi/video/extensions/"


def at(minute, day=3):
    return f"2025-03-{day:02}T10:{minute:02}:00Z"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(work, *records, **options):
    """The catalogue of a log with these records, however many of them are bad."""
    return read_files(work, {"log": lines(records)}, **options)


def read_files(work, files, reading=None, **options):
    return exports.read(work, files, reading={"max_rejected": 1, **(reading or {})}, **options)


def load(catalogue, as_of=date(2026, 1, 1)):
    """The catalogue's only run."""
    (run,) = catalogue.runs
    return catalogue.load(run, as_of)


def statuses(catalogue):
    """How many rows were read, rejected, and left out for each reason."""
    counts = Counter()
    for tally in catalogue.tallies:
        counts.update(tally.left_out, read=tally.read, rejected=len(tally.rejected))
    return dict(+counts)


def block(kind, name, run=KEY):
    return f"{run.replace('course-v1', 'block-v1')}+type@{kind}+block@{name}"


def tracked(name="seq_next", payload="", user="s1", time=TIME, source="server", context=None, **fields):
    context = {"course_id": KEY, **(context or {})}
    event = {"event_type": name, "event_source": source, "username": user, "time": time}
    return event | {"context": context, "event": payload, **fields}


def activity(name, kind="page", title=None):
    definition = {"type": f"http://adlnet.gov/expapi/activities/{kind}", "name": {"en": title}}
    return {"id": name if ":" in name else f"{SITE}/{name}", "definition": definition}


def account(name, /, home=SITE, **fields):
    return {"account": {"name": name, "homePage": home}, **fields}


def statement(verb="experienced", thing=None, actor="s1", time=TIME, parents=(), instructor=None, **fields):
    above = {"parent": [*parents], "grouping": [activity(COURSE, "course")]}
    return {
        "actor": account(actor) if isinstance(actor, str) else actor,
        "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
        "object": thing or activity("intro"),
        "timestamp": time,
        "context": {"contextActivities": above, "instructor": instructor and account(instructor)},
        **fields,
    }


def entity(name, kind, /, **fields):
    return {"id": name if ":" in name else f"{SITE}/{name}", "type": kind, **fields}


def person(name, /, **fields):
    return entity(f"users/{name}", "Person", **fields)


def caliper(action="Viewed", thing=None, actor="s1", time=TIME, **fields):
    return {
        "@context": "http://purl.imsglobal.org/ctx/caliper/v1p2",
        "type": "Event",
        "actor": person(actor) if isinstance(actor, str) and ":" not in actor else actor,
        "action": action,
        "object": thing or entity("intro", "Document"),
        "eventTime": time,
        "group": entity(COURSE, "CourseSection"),
        **fields,
    }


def envelope(*data):
    return {"sensor": SITE, "dataVersion": "http://purl.imsglobal.org/ctx/caliper/v1p2", "data": list(data)}
