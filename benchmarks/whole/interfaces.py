"""Time each feature through the command line, Python and HTTP on one knowledge base."""

import contextlib
import os
import re
import secrets
import subprocess
from dataclasses import dataclass
from functools import partial

import httpx
import polars as pl

import lakb
from lakb.casework.users import Role, User, add_user
from lakb.web.views import RUN_VIEW_TABLE
from whole.watch import LAKB, command, median_seconds, watch

INTERFACES = ("Command", "Python", "HTTP")
_TUTOR = """SELECT ?tutor { ?r lakb:runId ?run . ?p lakb:personId ?student .
    ?e lakb:person ?p ; lakb:inRun ?r ; lakb:tutor ?tutor }"""


@dataclass(frozen=True)
class Case:
    """A student on the worklist of the largest live run, and their tutor or, if they have none, a lead."""

    run: str
    student: str
    user: User

    @classmethod
    def of(cls, kb):
        run = max(kb.rows("runs"), key=lambda row: (row["status"] == "live", row["students"]))["run"]
        student = kb.rows("worklist", run=run)[0]["student"]
        tutors = kb.rows(_TUTOR, run=run, student=student)
        return cls(
            run, student, User(tutors[0]["tutor"], Role.TUTOR) if tutors else User("lead", Role.LEAD, (run,))
        )


def time_interfaces(folder, scratch):
    """For each feature, its seconds through each of INTERFACES, or None where it has no such interface."""
    kb = lakb.open(folder)
    case, options = Case.of(kb), ("--kb", folder)
    (scratch / "quiet.toml").write_text("[thresholds]\nquietDays = 10", encoding="utf-8")
    config = ("--config", scratch / "quiet.toml", "--timezone", kb.now().manifest["timezone"])
    with kb.casework.writing() as database:
        token = add_user(database, case.user)

    def timed(arguments=None, function=None, request=None):
        actions = (arguments and command(*arguments, *options), function, request)
        return [action and median_seconds(action) for action in actions]

    def once(*arguments):
        return [watch(*arguments, *options).seconds, None, None]

    seconds = {"Build, nothing changed": timed(["build"], partial(lakb.build, kb=folder))}
    contacts = pl.DataFrame(kb.rows("worklist")).select(
        "run",
        "student",
        result=pl.when(pl.col("rank") % 2 == 0).then(pl.lit("reached")).otherwise(pl.lit("no-answer")),
    )
    contacts.write_csv(scratch / "contacts.csv")
    seconds["Log a contact with all listed"] = once("record", "--from", scratch / "contacts.csv")
    seconds["Build --dry-run"] = once("build", "--dry-run", *config)
    seconds["Build, a rule changed"] = once("build", *config)
    with served(folder) as client:
        features = _features(kb, case, scratch, client, token)
        seconds |= {name: timed(*ways) for name, ways in features.items()}
    return seconds | {"Forget": once("forget", case.student)}


def _features(kb, case, scratch, client, token):
    """Each feature's arguments of `lakb`, Python call and request."""
    run, student, folder = case.run, case.student, kb.folder.path

    def as_analyst(path, **params):
        return lambda: client.get(path, params=params).raise_for_status()

    def as_user(path, form=None, **params):
        request = {"params": params, "data": form, "headers": {"Authorization": f"Bearer {token}"}}
        return lambda: client.request("POST" if form else "GET", path, **request).raise_for_status()

    def query(name):
        return (
            ["query", name, "--param", f"run={run}"],
            partial(kb.rows, name, run=run),
            as_analyst(f"/queries/{name}", run=run),
        )

    def export(form, *only):
        target = scratch / f"export-{form}-{len(only)}"
        return (
            ["export", "--format", form, "-o", target, *(["--run", *only] if only else [])],
            partial(kb.export, target, form, run=run if only else None),
        )

    own = {"tutor": case.user.name} if case.user.role is Role.TUTOR else {"run": run}
    contact = {"student": student, "run": run, "result": "reached"}
    return {
        "Profile": (["profile", student], partial(kb.profile, student), as_user("/student", id=student)),
        "One user's list": (
            ["query", "worklist", *(f"--param={key}={value}" for key, value in own.items())],
            partial(kb.rows, "worklist", **own),
            as_user("/"),
        ),
        "Log a contact": (
            ["record", student, "check-in", "--run", run],
            partial(lakb.record, student, "check-in", folder, run=run),
            as_user("/contacts", contact),
        ),
        "A run's changes": (["diff", "--run", run], partial(kb.diff, run)),
        "A student's history": (None, partial(kb.history, student=student)),
        "Search": (None, None, as_analyst("/search", q=student)),
        "The overview": (["query", "runs"], partial(kb.rows, "runs"), as_analyst("/runs")),
        "A run's marks": query("marks"),
        "A run's ranking": query("ranking"),
        **{f"A run's page: {name}": (None, None, as_analyst(f"/{name}", run=run)) for name in RUN_VIEW_TABLE},
        "A run's report": (["report", "--run", run, "-o", scratch / "report.html"],),
        "Effect": (["effect"], kb.effect, as_analyst("/effect")),
        "Users": (["users", "list"],),
        "Audit": (["audit", "--student", student],),
        "All on one student": (["export", "--student", student, "-o", scratch / "student.json"],),
        "A run's tables": export("parquet", run),
        "A run's linked data": export("turtle", run),
        "All tables": export("parquet"),
        "All linked data": export("turtle"),
        "Validate": (["validate"], kb.validate),
    }


def time_queries(folder, kinds):
    """For each named query, the seconds for each of the `kinds`: `all`, the largest live `run`, and one `student`."""
    kb = lakb.open(folder)
    case = Case.of(kb)
    cases = {"all": {}, "run": {"run": case.run}, "student": {"student": case.student}}
    return {
        (kind, name): median_seconds(partial(kb.rows, name, **given), times=3)
        for name, query in kb.now().queries.items()
        for kind, given in cases.items()
        if kind in kinds and set(given) <= set(query.parameters)
    }


@contextlib.contextmanager
def served(folder):
    token = secrets.token_hex(16)
    arguments = [*LAKB, "serve", "--port", "0", "--kb", folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(arguments, env=os.environ | {"LAKB_TOKEN": token}, **pipes) as server:
        try:
            address = next(
                found[0] for line in server.stdout if (found := re.search(r"http://[\d.]+:\d+", line))
            )
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, follow_redirects=True, timeout=60) as client:
                yield client
        finally:
            server.terminate()
