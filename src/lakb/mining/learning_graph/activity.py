"""When students were active, and how regularly."""

import numpy as np
import polars as pl

from lakb.mining.learning_graph.edges import Columns, Groups, numbers
from lakb.records import Run

RECENT_DAYS = 14
SESSION_GAP = np.timedelta64(2, "h")
HALF_LIVES = {"recent": (4, 14), "regularity": (40,)}
AROUND_DEADLINES = (np.arange(-9, -2), np.arange(-2, 1), np.arange(1, 6))


def rhythm(run: Run, events: pl.DataFrame, students: int) -> tuple[Columns, Columns]:
    """Features of each student's days of activity, and the figures that reasons quote."""
    daily = events.group_by("student", "day").agg(pl.sum("count"), events=pl.len()).sort("student", "day")
    each = Groups(daily["student"].to_numpy(), students)
    day, clicks = numbers(daily["day"]), numbers(daily["count"]).clip(0)
    ago, effort, started = run.day - day, np.log1p(clicks), day >= 0
    days, total = each.count(), each.total(clicks)

    last = np.nan_to_num(each.greatest(day), nan=-RECENT_DAYS).clip(-RECENT_DAYS)
    previous = numbers(daily.select(pl.col("day").shift().over("student").fill_null(-1))["day"]).clip(-1)
    pauses, silence = (day - previous - 1).clip(0), run.day - last.clip(-1)
    weekday = (run.start.weekday() + day) % 7
    week = np.column_stack([each.total(weekday == n) + 0.3 for n in range(7)])
    week /= week.sum(axis=1, keepdims=True)
    _, same_day, crowd = np.unique(day, return_inverse=True, return_counts=True)

    features = {
        "volume/clicks": np.log1p(total),
        "volume/before start": np.log1p(each.total(clicks * ~started)),
        "volume/a day": each.total(effort) / days.clip(1),
        "volume/an event": np.log1p(total / each.total(numbers(daily["events"])).clip(1)),
        "volume/busiest day": np.nan_to_num(each.greatest(clicks)) / (total + 5),
        "regularity/days": each.total(started) / (run.day + 1),
        "regularity/days before start": np.log1p(each.total(~started)),
        "regularity/first day": np.nan_to_num(-each.greatest(-day), nan=28).clip(-28, 28),
        "regularity/longest pause": np.log1p(np.fmax(each.greatest(pauses), silence)),
        "regularity/usual pause": np.log1p((each.total(pauses**2) + silence**2) / (run.day + 1)),
        "regularity/weekends": week[:, 5:].sum(axis=1),
        "regularity/spread over week": -(week * np.log(week)).sum(axis=1),
        "regularity/with the crowd": each.total(crowd[same_day] - started.sum() / (run.day + 1))
        / (students * (days + 2)),
        "regularity/short days": (each.total(numbers(daily["events"]) <= 2) + 0.5) / (days + 2),
        "regularity/long days": np.log1p(each.total(numbers(daily["events"]) >= 8)),
        "silence/days": np.log1p(run.day - last),
        "recent/this week": np.log1p(each.total(clicks * (ago < 7))),
        "recent/last week": np.log1p(each.total(clicks * (ago >= 7) * (ago < RECENT_DAYS))),
        "recent/days this week": each.total(ago < 7),
    }
    if run.timed:
        features |= _sessions(run, events, students)
    if len(deadlines := _deadlines(run)):
        before, just_before, after = (
            each.total(effort * np.isin(day, deadlines[:, None] + days_from))
            for days_from in AROUND_DEADLINES
        )
        features["regularity/ahead of deadlines"] = np.log1p(before)
        features["regularity/cramming"] = (just_before + 0.5) / (each.total(effort) + 5)
        features["regularity/after deadlines"] = np.log1p(after)
    for topic, half_lives in HALF_LIVES.items():
        for half_life in half_lives:
            fading = 0.5 ** (ago / half_life) / half_life
            features[f"{topic}/effort fading over {half_life}"] = each.total(effort * fading)
            features[f"{topic}/days fading over {half_life}"] = each.total(fading)
    return features, {"recent": each.total(ago < RECENT_DAYS)}


def _sessions(run: Run, events: pl.DataFrame, students: int) -> Columns:
    """How many sessions each student has had: one starts with each event that follows a long pause."""
    student, time, day = (events[name].to_numpy() for name in ("student", "time", "day"))
    order = np.lexsort((time, student))
    starts = np.ones(len(order), bool)
    starts[1:] = (np.diff(student[order]) != 0) | (np.diff(time[order]) >= SESSION_GAP)
    each = Groups(student[order[starts]], students)
    return {
        "regularity/sessions": np.log1p(each.count()),
        "recent/sessions": np.log1p(each.total(run.day - day[order[starts]] < RECENT_DAYS)),
    }


def _deadlines(run: Run) -> np.ndarray:
    """The days on which tutor-marked work has fallen due."""
    return run.assessments.filter(pl.col("due_day") <= run.day, kind="tutor")["due_day"].to_numpy()
