"""The demo's forum posts."""

import numpy as np
import polars as pl

from lakb.demo.course import WEEKS, Plan

# Students' posts in an average thread, and the share of threads that a tutor answers.
FORUMS = {"collaborative": (6.0, 0.1), "mixed": (4.0, 0.4), "tutor-centred": (2.5, 0.95)}


def posts(cohort: pl.DataFrame, staff: pl.DataFrame, plan: Plan, rng: np.random.Generator) -> pl.DataFrame:
    size, answered = FORUMS[plan.forum]
    weekly = np.interp(cohort["network"].to_numpy(), [-1.5, -0.5, 0.5, 1.5], [0.15, 0.35, 1.5, 2.1])
    totals = np.floor(weekly[:, None] * np.arange(WEEKS) + rng.uniform(1, 2, (len(cohort), 1)))
    counts = np.diff(totals, prepend=0).astype(int) * ~cohort["isolated"].to_numpy()[:, None]
    student, week = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), WEEKS)
    day = 7 * week + rng.integers(0, 5, len(week)) + rng.uniform(8, 22, len(week)) / 24
    written = (
        pl.DataFrame({"person": cohort["person"].gather(student), "week": week, "day": day})
        .filter(day < cohort["stops"].to_numpy()[student])
        .sort("day")
    )
    # A week's posts go to its threads in turn, in random order, so that no thread has a single post.
    threads = (pl.len() / size).cast(pl.Int64).clip(1)
    written = written.with_columns(draw=rng.random(len(written))).with_columns(
        number=(pl.col("draw").rank("ordinal") % threads).over("week")
    )
    opened = written.group_by("week", "number").agg(pl.min("day")).sort("week", "number")
    tutor = np.minimum(rng.geometric(0.8, len(opened)), len(staff)) - 1
    answers = opened.with_columns(
        person=staff["person"].gather(tutor),
        day=pl.col("day").floor() + 1 + rng.uniform(9, 17, len(opened)) / 24,
    ).filter(rng.random(len(opened)) < answered)

    rows = pl.concat([written, answers], how="diagonal").sort("day", "person")
    rows = rows.with_columns(
        thread=pl.format("w{}-{}", (pl.col("week") + 1).cast(pl.String).str.zfill(2), pl.col("number") + 1),
        post=pl.format("p{}", pl.int_range(1, pl.len() + 1)),
        time=plan.timestamps(rows["day"].to_numpy()),
    )
    return rows.with_columns(parent=pl.col("post").shift().over("thread"))
