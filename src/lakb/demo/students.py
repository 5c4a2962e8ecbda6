"""The demo's students, and everything that is planted in them."""

import numpy as np
import polars as pl

from lakb.demo.course import DAYS, Plan

FACTORS = ("network", "academic", "presence")
STYLES = ("input", "processing", "understanding")

# Four of the centres are alternate corners of a cube, which keeps the three factors nearly uncorrelated.
KINDS = pl.DataFrame(
    [
        ("full participant", 0.24, 1.0, 1.0, 1.0, 0.00, 0.00),
        ("peripheral but passing", 0.32, -1.0, 1.0, -0.8, 0.03, 0.08),
        ("marginal", 0.19, -1.0, -1.0, 1.0, 0.05, 0.05),
        ("socially active but failing", 0.15, 1.0, -1.0, -0.8, 0.00, 0.10),
        ("non-participant", 0.10, -1.5, -2.0, -2.2, 0.35, 0.00),
    ],
    schema=["kind", "share", *FACTORS, "goes_quiet", "shrinks"],
    orient="row",
)
ABSENT = "non-participant"
CASELOAD = 50


def people(count: int, rng: np.random.Generator) -> pl.DataFrame:
    """What stays the same across a person's runs. Study mode and prior education follow their kind.

    Most people lie near a pole of each style, because ICA needs sources far from Gaussian in a small run.
    """
    # A low-discrepancy (golden ratio) sequence, so that any range of ids has each kind in its stated share.
    spread = (rng.random() + np.arange(count) * (5**0.5 - 1) / 2) % 1
    kinds = KINDS[np.searchsorted(KINDS["share"].cum_sum().to_numpy()[:-1], spread)]
    part_time = rng.random(count) < np.where(kinds["presence"] > 0, 0.12, 0.62)
    diploma = rng.random(count) < np.where(kinds["academic"] > 0, 0.68, 0.25)
    number = pl.int_range(1, count + 1).cast(pl.String).str.zfill(max(4, len(str(count))))
    return kinds.with_columns(
        *(pl.Series(style, 2 * rng.beta(0.2, 0.2, count) - 1) for style in STYLES),
        person="s" + number,
        name="Student " + number,
        hour=rng.choice([4.5, 9.5, 14.5, 20.0], count, p=[0.05, 0.3, 0.3, 0.35]),
        study_mode=np.where(part_time, "part-time", "full-time"),
        prior_education=np.where(diploma, "diploma", "school"),
        age_band=rng.choice(["under 25", "25-39", "40 and over"], count, p=[0.5, 0.35, 0.15]),
        region=rng.choice(["north", "south", "east", "west"], count),
        prior_attempts=0,
    )


def cohort(enrolled: pl.DataFrame, plan: Plan, rng: np.random.Generator) -> pl.DataFrame:
    """People as they behave in one run. Days are course days, and infinity stands for never."""
    count = len(enrolled)
    absent = (enrolled["kind"] == ABSENT).to_numpy()
    draw = rng.random(count)
    quiet = draw < enrolled["goes_quiet"].to_numpy()
    never = absent & (draw > 0.75)
    shrinks = ~quiet & (draw > 1 - enrolled["shrinks"].to_numpy())
    # Behaviour changes on the same course days in finished and live runs, so that a model can learn from it.
    changes_on = plan.live_day - rng.integers(15, 22, count)
    leaves_early = rng.random(count) < np.where(absent | quiet, 0.45, 0)
    # Nothing predicts these later withdrawals, so no model of risk can be perfect.
    leaves_late = rng.random(count) < 0.06
    leaves = np.select(
        [leaves_early, leaves_late],
        [changes_on + rng.integers(5, 45, count), rng.integers(66, 80, count)],
        np.inf,
    )
    leaves = np.where(leaves < DAYS - 1, leaves, np.inf)
    return enrolled.with_columns(
        *(pl.col(factor) + rng.normal(0, 0.16, count) for factor in FACTORS),
        never_starts=never,
        goes_quiet=quiet,
        shrinks=shrinks,
        isolated=absent | ((enrolled["network"].to_numpy() < 0) & (rng.random(count) < 0.03)),
        shrinks_from=np.where(shrinks, changes_on, np.inf),
        stops=np.minimum(np.select([never, quiet], [0, changes_on], DAYS), leaves),
        leaves=leaves,
    )


def caseloads(course: int, students: int) -> pl.Series:
    """Each student's tutor, in turn. A course's last tutor is also the next course's first."""
    tutors = max(students // CASELOAD, 1)
    first = 1 + course * (tutors - 1)
    return pl.Series([f"tutor-{first + place % tutors}" for place in range(students)])


def staff(plan: Plan, students: int) -> pl.DataFrame:
    numbers = range(1, max(2, students // 100) + 1)
    return pl.DataFrame(
        {
            "person": [f"t-{plan.course.lower()}-{number}" for number in numbers],
            "name": [f"Tutor {plan.course}-{number}" for number in numbers],
            "role": "staff",
        }
    )
