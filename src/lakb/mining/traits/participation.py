"""The levels from which the ontology names a learner group, and the members of whom that name is true."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.scaling import standardise
from lakb.mining.traits.groups import OUTLIER
from lakb.mining.traits.variables import NETWORK, PERFORMANCE, PRESENCE, Variable
from lakb.records.findings import Table

MOST = 0.5
"""A figure describes a group only if more than this share of its members have it."""
NEAR_AVERAGE = 0.25
"""Presence within this many standard deviations of the class's mean is typical of neither level."""


def own_figures(students: pl.DataFrame, variables: Sequence[Variable]) -> pl.DataFrame:
    """What was observed of each student, from which levels are taken.

    Components would not do, since rotation can give two traits to one component, or one to none.

    Args:
        students: Their `person` and `outcome`.
        variables: The observed variables, each with a value for every student.
    """
    marks = [variable for variable in variables if variable.trait == PERFORMANCE]
    nobody = np.zeros(len(students), dtype=int)
    known = sum((~np.isnan(variable.values) for variable in marks), nobody)
    missed = sum((variable.missed for variable in marks if variable.missed is not None), nobody)
    total = sum((np.nan_to_num(variable.values) for variable in marks), nobody)
    return students.select(
        "person",
        "outcome",
        has_mark=known > missed,
        has_missed=missed > 0,
        mark=pl.when(pl.Series(known > 0)).then(pl.Series(total / known.clip(1))),
        forum=_mean_z_score(variables, NETWORK),
        presence=_mean_z_score(variables, PRESENCE),
    )


def group_tables(
    figures: pl.DataFrame, scores: pl.DataFrame, labels: np.ndarray, pass_mark: float
) -> list[Table]:
    """The learner groups, numbered by falling mean mark and then by size, and their members.

    Args:
        figures: The `own_figures` of the students who were grouped.
        scores: Their trait scores, a column for each ontology property.
        labels: Their groups.
        pass_mark: The mean mark from which a group's marks are high.
    """
    members = figures.with_columns(scores).with_columns(label=labels)
    most_have_marks = pl.col("markedShare") > MOST
    groups = (
        members.filter(pl.col("label") != OUTLIER)
        .group_by("label")
        .agg(
            *map(_mean_if_most_have, [*scores.columns, "mark", "forum", "presence"]),
            markedShare=pl.mean("has_mark").round(3),
            groupSize=pl.len(),
        )
        .sort("mark", "groupSize", "label", descending=True, nulls_last=True)
        .with_row_index("learnerGroupNumber", offset=1)
        .with_columns(
            id=pl.col("learnerGroupNumber").cast(pl.String),
            meanMark=pl.when(most_have_marks).then("mark"),
            # Missed work shows that a group is failing, but only marks can show that it passes.
            markLevel=_level(
                pl.when(pl.col("mark") < pass_mark).then(False).when(most_have_marks).then(True)
            ),
            forumLevel=_level(pl.col("forum") > 0),
            presenceLevel=_level(pl.col("presence") > 0),
        )
    )
    levels = groups.select("label", "id", "markLevel", "forumLevel", "presenceLevel")
    members = members.join(levels, on="label", how="left", maintain_order="left").select(
        "person",
        inLearnerGroup="id",
        typicalOfGroup=pl.when(_shares_the_groups_levels(pass_mark)).then(True),
        traitOutlier=pl.when(pl.col("label") == OUTLIER).then(True),
    )
    return [
        Table("LearnerGroup", groups.drop("label", "mark", "forum", "presence")),
        Table("Enrolment", members),
    ]


def _shares_the_groups_levels(pass_mark: float) -> pl.Expr:
    """Whether a student's own marks, and their own place in the forum or else presence, are the group's."""
    passed = pl.col("outcome").is_in(["pass", "distinction"])
    passing = pl.col("has_mark") & (pl.col("mark") >= pass_mark) & passed.fill_null(~pl.col("has_missed"))
    failing = (pl.col("mark") < pass_mark) & ~passed.fill_null(False)
    marks_agree = (
        pl.when(markLevel="HighLevel").then(passing).when(markLevel="LowLevel").then(failing).otherwise(True)
    )
    presence = pl.col("presence")
    activity_agrees = (
        pl.when(forumLevel="UnmeasuredLevel")
        .then(_level(pl.when(presence.abs() > NEAR_AVERAGE).then(presence > 0)) == pl.col("presenceLevel"))
        .otherwise(_level(pl.col("forum") > 0) == pl.col("forumLevel"))
    )
    return pl.col("id").is_not_null() & marks_agree & activity_agrees


def _mean_z_score(variables: Sequence[Variable], trait: str) -> pl.Expr:
    """Each student's mean over one trait's standardised variables, or null if the run has none."""
    columns = [variable.values for variable in variables if variable.trait == trait]
    if not columns:
        return pl.lit(None, pl.Float64)
    return pl.lit(pl.Series(standardise(np.column_stack(columns)).mean(axis=1)))


def _mean_if_most_have(figure: str) -> pl.Expr:
    return pl.when(pl.count(figure) > MOST * pl.len()).then(pl.mean(figure).round(3)).alias(figure)


def _level(high: pl.Expr) -> pl.Expr:
    return high.replace_strict({True: "HighLevel", False: "LowLevel"}, default="UnmeasuredLevel")
