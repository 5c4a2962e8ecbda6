"""The demo's submissions, and the grades and outcomes that follow from them."""

import numpy as np
import polars as pl

from lakb.demo.course import PASS_MARK, Plan

DISTINCTION = 80
MARKING_DAYS = {"computer": 0, "tutor": 7, "exam": 2}


def submissions(
    cohort: pl.DataFrame, assessments: pl.DataFrame, plan: Plan, rng: np.random.Generator
) -> pl.DataFrame:
    shape = (len(cohort), len(assessments))
    academic = cohort["academic"].to_numpy()[:, None]
    kind = assessments["kind"].to_numpy()
    lateness = np.round(rng.normal(-1.6 - 0.7 * academic, 1.4, shape)).clip(-4, 4) * (kind != "exam")
    day = assessments["due_day"].to_numpy() + lateness + rng.uniform(9, 22, shape) / 24
    misses = np.interp(academic, [-2, -1.4, 0.5], [0.6, 0.05, 0.01])
    handed_in = (rng.random(shape) > misses) & (day < cohort["stops"].to_numpy()[:, None])

    # The exam is much noisier than the coursework, so early marks do not settle the outcome.
    noise = rng.normal(0, np.where(kind == "exam", 15, 6), shape)
    score = (61 + 16 * academic + rng.normal(0, 3.5, len(assessments)) + noise).clip(0, 100).round()
    attempts = 1 + rng.binomial(2, 0.3, shape) * (kind == "computer")
    first_score = (score - (attempts - 1) * rng.integers(3, 12, shape)).clip(0)
    marked = day + assessments["kind"].replace_strict(MARKING_DAYS).to_numpy()

    student, assessment = np.nonzero(handed_in)
    return assessments.select("assessment", "weight")[assessment].with_columns(
        person=cohort["person"].gather(student),
        submitted=plan.timestamps(day[handed_in]),
        marked=plan.timestamps(marked[handed_in]),
        score=score[handed_in],
        first_score=first_score[handed_in],
        attempts=attempts[handed_in],
    )


def with_results(cohort: pl.DataFrame, submissions: pl.DataFrame) -> pl.DataFrame:
    """Add the weighted `grade`, in which missing work counts as 0, and the `outcome`."""
    grades = submissions.group_by("person").agg(grade=pl.col("score").dot("weight") / 100)
    grade = pl.when(pl.col("leaves").is_infinite()).then(pl.col("grade").fill_null(0).round(1))
    return cohort.join(grades, on="person", how="left", maintain_order="left").with_columns(
        grade=grade,
        outcome=pl.when(grade.is_null())
        .then(pl.lit("withdrawn"))
        .when(grade >= DISTINCTION)
        .then(pl.lit("distinction"))
        .when(grade >= PASS_MARK)
        .then(pl.lit("pass"))
        .otherwise(pl.lit("fail")),
    )
