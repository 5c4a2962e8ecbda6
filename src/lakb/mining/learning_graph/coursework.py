"""What students submitted, when, and for what marks."""

import numpy as np
import polars as pl

from lakb.mining.learning_graph.edges import (
    Columns,
    Groups,
    Relation,
    by_student,
    numbers,
    position,
    ratio,
    signed_log,
)
from lakb.records import Run
from lakb.records.coursework import WORK

EXPECTED = 0.1
"""Work that a smaller share of the cohort handed in is optional, or its submissions are not recorded."""
UNWEIGHTED = 0.01
"""What an assessment with no weight counts for, as a share of all coursework."""


def coursework(run: Run, people: pl.Series) -> tuple[Columns, Columns, Relation]:
    """Features of missed work, marks and lateness, figures for reasons, and the edges to assessments."""
    handed = by_student(run.submissions, people).with_columns(
        node=position("assessment", run.assessments["assessment"])
    )
    node, team_day = (
        handed["node"].to_numpy(),
        (handed["team_submitted"].dt.date() - run.start).dt.total_days(),
    )
    each, task = Groups(handed["student"].to_numpy(), len(people)), Groups(node, len(run.assessments))
    score, day = numbers(handed["score"]), numbers(handed["day"].fill_null(team_day))
    due, tutor = numbers(run.assessments["due_day"]), numbers(run.assessments["kind"] == "tutor")
    weight = np.nan_to_num(numbers(run.assessments["weight"])).clip(0) * numbers(
        run.assessments["kind"] != "exam"
    )
    weight = weight / (weight.sum() or 1) + UNWEIGHTED
    rate = task.count() / len(people)
    owed = np.where(np.isnan(due), rate > 0.5, due <= run.day) * (rate > EXPECTED)
    age = np.nan_to_num(run.day - np.where(np.isnan(due), task.median(day), due)).clip(0)
    fresh = 0.5 ** (age / 14)
    extension, waived_student, waived_node = _exceptions(run, people, handed)
    standard, late = task.standardised(score), day - extension - due[node]
    behind_cohort = signed_log(day - extension - task.median(day)[node])

    def settled(weights: np.ndarray) -> np.ndarray:
        """Each student's total over the work that they handed in, or need not have handed in yet."""
        return each.total(weights[node]) + Groups(waived_student, len(people)).total(weights[waived_node])

    def missed(weights: np.ndarray) -> np.ndarray:
        return (weights.sum() - settled(weights)).round(9)

    def missed_share(weights: np.ndarray) -> np.ndarray:
        return ratio(missed(owed * weights), (owed * weights).sum())

    features = {
        "missed/weight": missed(owed * weight),
        "missed/share": missed_share(weight),
        "missed/tutor-marked": missed_share(tutor),
        "missed/computer-marked": missed_share(1 - tutor),
        "missed/lately": missed_share(fresh * weight),
        "missed/unusual": np.log1p(missed(-np.log(1 - 0.99 * rate))),
        "missed/against cohort": (rate @ weight - settled(weight)) / (rate @ weight + 0.02),
        "timing/ahead": np.log1p(each.total((-np.log(0.01 + 0.99 * rate) * (due > run.day))[node])),
        "timing/tutor-marked": each.mean(signed_log(late), tutor[node]),
        "timing/lately": each.mean(signed_log(late), (tutor * fresh)[node]),
        "timing/against cohort": each.mean(behind_cohort),
        "timing/share late": each.mean(np.sign(late).clip(0), tutor[node]),
        "timing/before start": each.total((day < 0) * weight[node]),
        "timing/any before start": np.sign(each.total(day < 0)),
        "timing/tutor-marked done": np.sign(each.total(tutor[node])),
        "marks/count": np.log1p(each.total(~np.isnan(score))),
        "marks/any tutor-marked": np.sign(each.total(~np.isnan(score) * tutor[node])),
        "marks/standard": each.total(standard) / (each.total(~np.isnan(score)) + 0.5),
        "marks/standard weighted": each.mean(standard, weight[node]),
        "marks/standard tutor-marked": each.mean(standard, tutor[node]),
        "marks/standard computer-marked": each.mean(standard, 1 - tutor[node]),
        "marks/standard lately": each.mean(standard, (fresh * weight)[node]),
        "marks/standard lowest": -each.greatest(-standard),
        "marks/over pass": each.mean(score, weight[node]) - run.pass_mark,
        "marks/lowest over pass": -each.greatest(-score) - run.pass_mark,
        "marks/weight lost": each.total((1 - score / 100) * weight[node]),
        "marks/first try": each.mean(numbers(handed["first_score"]) - score),
        "marks/attempts": each.mean(np.log(numbers(handed["attempts"]))),
    }
    # Work that is due at the end of the course would make everyone look months early.
    figures = {"timing": each.mean(late, (due <= run.day)[node] * 1.0)}
    nodes = {"weight": weight, "tutor": tutor, "handed in": rate, "fresh": fresh, "mean": task.mean(score)}
    edges = (
        ~np.isnan(score),
        standard,
        (score - run.pass_mark) / 40,
        (numbers(handed["first_score"]) - run.pass_mark) / 40,
        np.log(numbers(handed["attempts"])),
        behind_cohort / 2,
    )
    return features if len(handed) else {}, figures, Relation.of(nodes, each.index, node, *edges)


def _exceptions(
    run: Run, people: pl.Series, handed: pl.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The days of extension for each row of `handed`, and the student and assessment of each waived piece."""
    if run.deadlines.is_empty():
        return np.zeros(len(handed)), np.zeros(0, int), np.zeros(0, int)
    work = run.owed_work.join(run.assessments.select("assessment", class_day="due_day"), on="assessment")
    own = handed.select(WORK).join(work, on=WORK, how="left", maintain_order="left")
    waived = by_student(work.filter("waived").join(handed, on=WORK, how="anti").sort(WORK), people)
    node = waived.select(position("assessment", run.assessments["assessment"])).to_series()
    return (
        np.nan_to_num(numbers(own["due_day"] - own["class_day"])),
        waived["student"].to_numpy(),
        node.to_numpy(),
    )
