"""Cold start: with no finished run, learn who misses a deadline from the live run's own past deadlines."""

from collections.abc import Sequence

import polars as pl

from lakb.mining.risk.background import History, with_background
from lakb.mining.risk.examples import Example
from lakb.mining.risk.standing import graph_with_standing
from lakb.records import Run, rewind
from lakb.records.coursework import WORK
from lakb.settings import Settings

DEADLINES = 4
LONGEST_LEAD = 14
COMPULSORY = 0.3
"""Work that a smaller share of students handed in is taken to be optional."""


def deadline_labels(run: Run, most: int = DEADLINES) -> pl.DataFrame:
    """For each of the last `most` deadlines (`class_day`), whether each `person` `missed` or failed work due then.

    Someone who was excused, or whose extension is still running, has no label for that deadline.
    """
    class_days = run.assessments.select("assessment", class_day="due_day")
    failed = (pl.col("score") < run.pass_mark).fill_null(False)
    return (
        run.owed_work.join(class_days.filter(pl.col("class_day").is_between(1, run.day)), on="assessment")
        .filter(pl.mean("done").over("assessment") >= COMPULSORY, ~pl.col("waived"))
        .filter(pl.col("class_day").rank("dense", descending=True) <= most)
        .join(run.submissions.select(*WORK, "score"), on=WORK, how="left")
        .group_by("class_day", "person")
        .agg(missed=(~pl.col("done") | failed).any())
        .sort("class_day", "person")
    )


def past_deadlines(
    run: Run, labels: pl.DataFrame, settings: Settings, attributes: Sequence[str], history: History
) -> list[Example]:
    """The run as it stood before each deadline in `labels`, as far ahead as the next one is today."""
    upcoming = run.assessments.filter(pl.col("due_day") > run.day)["due_day"].to_list()
    lead = min([LONGEST_LEAD, *(due - run.day for due in upcoming)])
    return [
        Example.of(with_background(graph, attributes, history), missed.drop("class_day"))
        for (day,), missed in labels.group_by("class_day", maintain_order=True)
        if (graph := graph_with_standing(rewind(run, day - lead, settings)))
    ]
