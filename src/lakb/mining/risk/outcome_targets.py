"""What the models learn to predict: how each enrolment of a finished run ended."""

import polars as pl

from lakb.mining.scaling import z_score
from lakb.records import Run

LOST = pl.col("outcome").is_in(["fail", "withdrawn"])


def outcome_targets(run: Run) -> pl.DataFrame:
    """Whether each student of a finished run failed or withdrew, followed by auxiliary targets.

    There is only one label for each student, so the network also predicts the auxiliary targets
    (multi-task learning), which tell a narrow pass from a safe one.
    """
    outcome, length = pl.col("outcome"), run.day + 1
    presence = run.events.group_by("person").agg(
        stayed=pl.max("day") / length, present=pl.col("day").n_unique() / length
    )
    rows = run.students.select("person", "outcome").join(_work(run), on="person", how="left")
    return rows.join(presence, on="person", how="left").select(
        "person",
        lost=LOST,
        withdrew=outcome == "withdrawn",
        failed=outcome == "fail",
        distinction=outcome == "distinction",
        handed_in=pl.when(len(run.submissions) > 0).then(pl.col("handed_in").fill_null(0)),
        marks=pl.when(len(run.submissions) > 0).then(
            (pl.col("marks").fill_null(-1.5).clip(-2, 1.5) + 2) / 3.5
        ),
        stayed=pl.when(len(presence) > 0).then(pl.col("stayed").fill_null(0).clip(0, 1)),
        present=pl.when(len(presence) > 0).then(pl.col("present").fill_null(0).clip(0, 1)),
    )


def enrolment_history(run: Run) -> pl.DataFrame:
    """The run's enrolments, with the dates from which each fact about them was known."""
    return run.students.join(_work(run), on="person", how="left", maintain_order="left").select(
        "person",
        "withdrawn",
        "outcome",
        "marks",
        "handed_in",
        run=pl.lit(run.id),
        joined=pl.max_horizontal("enrolled", run.start),
        ended=pl.lit(None if run.live else run.end, pl.Date),
    )


def _work(run: Run) -> pl.DataFrame:
    """Each student's mean standardised score, and the share of the run's work that they handed in."""
    standard = z_score(pl.col("score"), damping=2).over("assessment")
    by_student = run.submissions.with_columns(marks=standard).group_by("person")
    return by_student.agg(
        pl.mean("marks").round(6), handed_in=pl.len() / run.submissions["assessment"].n_unique()
    )
