"""The ranking and worklist that a build on an earlier day would have made, beside two spreadsheet sorts."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import polars as pl

from lakb.evaluation.figures import with_contacts
from lakb.evaluation.past import Past
from lakb.mining.risk.outcome_targets import LOST
from lakb.queries import KnowledgeBase

BUILD = "build"
SORTS = ("clicks", "inactivity")
COLUMNS = {
    "run": pl.String,
    "person": pl.String,
    "basis": pl.String,
    BUILD: pl.Int64,
    "clicks": pl.Int64,
    "inactivity": pl.Int64,
    f"{BUILD} contacts": pl.Boolean,
}
STUDENTS = """
PREFIX lakb: <https://w3id.org/lakb#>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
SELECT ?run ?person ?basis (-?rank AS ?build) (-?events AS ?clicks) (COALESCE(?days, 0) AS ?inactivity) WHERE {
    ?node lakb:rankingBasis ?kind ; lakb:runId ?run .
    ?kind rdfs:label ?basis .
    ?enrolment lakb:inRun ?node ; lakb:rank ?rank ; lakb:events ?events ; lakb:person/lakb:personId ?person .
    OPTIONAL { ?enrolment lakb:daysInactive ?days }
}"""


def as_built(past: Past, runs: Sequence[str], day: int) -> pl.DataFrame:
    """A row for each student who was current on a course day, with their outcome as `label`.

    The columns `build`, `clicks` and `inactivity` are higher for those whom that order puts first, and
    `build contacts` and its like say whom it lists.

    Args:
        past: The sources. They are built once for each calendar date on which one of the runs reached `day`.
        runs: The finished runs to test.
        day: The course day.
    """
    by_date: dict[date, list[str]] = defaultdict(list)
    for run in runs:
        by_date[past.runs[run].on(day)].append(run)
    built = pl.concat(
        _students(past.build(as_of)).filter(pl.col("run").is_in(names))
        for as_of, names in sorted(by_date.items())
    )
    outcomes = pl.concat(
        past.load(run).students.select("person", run=pl.lit(run), label=LOST.cast(pl.Float64)) for run in runs
    )
    # Students whose outcome is unknown take up places in the sorts, as they do on the worklist.
    built = with_contacts(built.sort("run", "person"), past.settings.capacity, SORTS)
    return built.join(outcomes.drop_nulls(), on=["run", "person"], maintain_order="left")


def _students(kb: KnowledgeBase) -> pl.DataFrame:
    listed = {(row["run"], row["student"]) for row in kb.rows("worklist")}
    rows = [row | {f"{BUILD} contacts": (row["run"], row["person"]) in listed} for row in kb.rows(STUDENTS)]
    return pl.DataFrame(rows, schema=COLUMNS)
