"""The demo's events: weekly amounts of each activity, laid out as study sessions."""

import numpy as np
import polars as pl

from lakb.demo.course import PATH, WEEKS, Plan, resources
from lakb.demo.students import STYLES

# Each activity class: its first step in PATH, its steps, its events a week, and the styles that move it.
CLASSES = (
    (0, 1, 3.2, {"understanding"}),
    (1, 1, 1.8, {"input"}),
    (2, 1, 1.8, {"understanding"}),
    (3, 6, 8.5, {"processing", "understanding"}),
    (9, 2, 3.2, {"processing"}),
    (11, 1, 2.0, {"understanding"}),
    (12, 1, 1.8, {"processing"}),
    (13, 1, 2.8, {"input"}),
    (14, 1, 1.8, {"input"}),
    (15, 1, 1.8, {"input", "processing"}),
)
FIRST, STEPS, WEEKLY = (np.array([row[column] for row in CLASSES]) for column in range(3))
MIXING = np.array([[style in styles for *_, styles in CLASSES] for style in STYLES], dtype=float)
MINUTE = 1 / 1440


def events(cohort: pl.DataFrame, plan: Plan, rng: np.random.Generator) -> pl.DataFrame:
    counts = _weekly_counts(cohort, plan, rng)
    day, step, student = _sessions(counts, rng)

    opens = np.r_[True, (np.diff(day) != 0) | (np.diff(student) != 0)]
    session = opens.cumsum() - 1
    hour = np.clip(cohort["hour"].to_numpy()[student[opens]] + rng.normal(0, 1, opens.sum()), 2.5, 21)
    clock = (rng.uniform(0.3, 4, len(day)) * MINUTE).cumsum()
    moment = day + hour[session] / 24 + clock - clock[opens][session]

    # A shrunken session is one visit to any page, and not always to the home page.
    single = np.flatnonzero(opens) + (rng.random(opens.sum()) * np.bincount(session)).astype(int)
    kept = day < cohort["shrinks_from"].to_numpy()[student]
    kept[single] = True
    kept &= day < cohort["stops"].to_numpy()[student]
    student, day, step, moment = student[kept], day[kept], step[kept], moment[kept]

    watched = 0.72 + 0.13 * cohort["academic"].to_numpy()[student] + rng.normal(0, 0.17, len(day))
    return (
        resources()
        .select("resource", "activity")[day // 7 * len(PATH) + step]
        .with_columns(
            person=cohort["person"].gather(student),
            time=plan.timestamps(moment),
            count=1,
            progress=pl.when(activity="video").then(pl.Series(watched.clip(0.02, 1).round(2))),
        )
    )


def staff_events(staff: pl.DataFrame, plan: Plan, rng: np.random.Generator) -> pl.DataFrame:
    """Each tutor looks at the home page and the forum twice a week."""
    days = np.flatnonzero(np.isin(np.arange(7 * WEEKS) % 7, (0, 2)))
    visits = staff.select("person").join(
        pl.DataFrame({"day": days}), how="cross", maintain_order="left_right"
    )
    arrives = visits["day"].to_numpy() + rng.uniform(9, 16, len(visits)) / 24
    return pl.concat(
        visits.select("person", time=plan.timestamps(arrives + n * MINUTE), count=1).join(
            resources().select("resource", "activity").filter(activity=activity).head(1), how="cross"
        )
        for n, activity in enumerate(("course", "forum"))
    )


def _weekly_counts(cohort: pl.DataFrame, plan: Plan, rng: np.random.Generator) -> np.ndarray:
    """Events by student, week and class: a linear mixture of presence and the style sources."""
    presence = (1.08 + 0.42 * cohort["presence"].to_numpy()).clip(0.1)[:, None]
    styles = cohort.select(STYLES).to_numpy() @ (MIXING / np.sqrt(MIXING.sum(0)))
    rates = WEEKLY * (presence + 0.5 * presence.clip(max=0.75) * styles).clip(0.02)
    rates *= 1.0 if plan.modality == "online" else 0.85
    effort = rng.uniform(0.6, 1.4, (len(cohort), WEEKS, 1))
    # Cumulative totals are rounded, and not each week's count, so that rounding errors do not hide the styles.
    totals = np.floor((rates[:, None] * effort).cumsum(1) + rng.random((len(cohort), 1, len(CLASSES))))
    return np.diff(totals, axis=1, prepend=0).astype(np.int64)


def _sessions(counts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's day, step of PATH and student, in the order of study. A day has at most one session."""
    sizes = counts.ravel()
    cell = np.repeat(np.arange(len(sizes)), sizes)
    student_week, activity = np.divmod(cell, len(CLASSES))
    position = np.arange(len(cell)) - (sizes.cumsum() - sizes)[cell]
    through = (position + rng.random(len(cell))) / sizes[cell]
    step = FIRST[activity] + (through * STEPS[activity]).astype(int)

    sessions = (1 + rng.poisson(counts.sum(2).ravel() / 10)).clip(max=7)
    # Skewing the split gives long and short sessions, while each still takes up where the last one ended.
    skew = np.exp(rng.normal(0, 0.8, len(sessions)))
    session = (through ** skew[student_week] * sessions[student_week]).astype(int)
    weekday = ((session + rng.random(len(sessions))[student_week]) * 7 / sessions[student_week]).astype(int)
    student_day, step = np.divmod(np.sort((student_week * 7 + weekday) * len(PATH) + step), len(PATH))
    student, day = np.divmod(student_day, 7 * WEEKS)
    return day, step, student
