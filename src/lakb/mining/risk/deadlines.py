"""Cold start: with no finished run, learn who misses a deadline from the live run's own past deadlines."""

from collections.abc import Sequence

import polars as pl

from lakb.mining.learning_graph.graph import graph_of
from lakb.mining.risk.background import with_background
from lakb.mining.risk.examples import Example
from lakb.records import Run, rewind
from lakb.settings import Settings

DEADLINES = 4
LONGEST_LEAD = 14
COMPULSORY = 0.3
"""Work that a smaller share of students handed in is taken to be optional."""


def past_deadlines(
    run: Run, settings: Settings, attributes: Sequence[str], histories: Sequence[pl.DataFrame]
) -> list[Example]:
    """The run as it stood before each of its last deadlines, as far ahead as the next one is today."""
    upcoming = run.assessments.filter(pl.col("due_day") > run.day)["due_day"].to_list()
    lead = min([LONGEST_LEAD, *(due - run.day for due in upcoming)])
    work = run.by_students(run.submissions).join(
        run.assessments.select("assessment", "due_day"), on="assessment"
    )
    work = work.filter(
        pl.col("due_day").is_between(1, run.day),
        pl.len().over("assessment") >= COMPULSORY * len(run.students),
    )
    examples = []
    for due in work["due_day"].unique().sort().tail(DEADLINES):
        owed = work.filter(due_day=due)
        passed = owed.filter((pl.col("score") >= run.pass_mark).fill_null(True)).group_by("person").len()
        labels = run.students.join(passed, on="person", how="left").select(
            "person", missed=pl.col("len").fill_null(0) < owed["assessment"].n_unique()
        )
        if graph := graph_of(rewind(run, due - lead, settings)):
            examples.append(Example.of(with_background(graph, attributes, histories), labels))
    return examples
