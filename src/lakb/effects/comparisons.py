"""Who is compared with whom.

Each design gives rows with a `stratum`, a `day`, whether they were `assigned`, and the student's stored standing, with
their `place` from 0 to 1 among those who were on the worklist, or off it.
"""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from lakb.effects.outcomes import STUDENT

LOTTERY, LIKE_WITH_LIKE = "lottery", "like-with-like"
OLDEST_RANKING = timedelta(days=14)
NARROWEST_BAND, BANDS = 8, 50
"""Students have a like rank if they are in the same band of a run's ranking."""

RANKINGS = pl.Schema(
    {
        "run": pl.String(),
        "ranked_on": pl.Date(),
        "student": pl.String(),
        "rank": pl.Int64(),
        "risk": pl.Float64(),
        "recent_events": pl.Int64(),
        "priority": pl.Int64(),
        "listed": pl.Boolean(),
        "kinds": pl.List(pl.String()),
    }
)
CONTACTS = pl.Schema(
    {
        "run": pl.String(),
        "student": pl.String(),
        "day": pl.Date(),
        "seen": pl.Date(),
        "reached": pl.Boolean(),
        "kinds": pl.List(pl.String()),
    }
)
DRAWS = pl.Schema(
    {"run": pl.String(), "student": pl.String(), "day": pl.Date(), "pool": pl.Int64(), "won": pl.Boolean()}
)
LISTINGS = pl.Schema({"run": pl.String(), "student": pl.String(), "listed_on": pl.Date()})


@dataclass(frozen=True)
class History:
    """What was suggested and done, as tables with the schemas above."""

    rankings: pl.DataFrame
    """Whole rankings: at least those of the days of draws, and those that staff saw before a first contact."""
    contacts: pl.DataFrame
    """`seen` is the date of the build from which staff were working."""
    draws: pl.DataFrame
    listings: pl.DataFrame
    """The first day on which each student had a place on a worklist."""


def first_contacts(contacts: pl.DataFrame) -> pl.DataFrame:
    """For each student: `tried_on`, `reached_on`, and the `seen` and `covered` of the first try."""
    return (
        contacts.sort("day", "seen", maintain_order=True)
        .group_by(STUDENT)
        .agg(
            pl.first("seen"),
            tried_on=pl.first("day"),
            covered=pl.first("kinds"),
            reached_on=pl.when("reached").then("day").min(),
        )
    )


def like_with_like(history: History, first: pl.DataFrame) -> pl.DataFrame:
    """Those first tried on a day, and those of like standing who had not been tried by then, whatever came later.

    Args:
        history: The rankings.
        first: The first contacts.
    """
    width = (pl.col("size") // BANDS).clip(NARROWEST_BAND)
    place = (pl.col("rank").rank() / pl.len()).over("run", "ranked_on", "listed")
    rankings = _standings(history, first).with_columns(band=(pl.col("rank") - 1) // width, place=place)
    alike = ["run", "ranked_on", "listed", "priority", "band"]
    days = _days_of_contact(first, rankings.select("run", "ranked_on").unique())
    strata = (
        days.join(rankings, left_on=["run", "ranked_on", "day"], right_on=["run", "ranked_on", "tried_on"])
        .select(*alike, "day")
        .unique()
        .sort(pl.all())
        .with_row_index("stratum")
    )
    assigned = pl.col("tried_on").eq_missing(pl.col("day"))
    return (
        strata.join(rankings, on=alike, nulls_equal=True)
        .filter((pl.col("tried_on") >= pl.col("day")).fill_null(True))
        .with_columns(
            assigned=assigned,
            kinds=pl.when(assigned).then(pl.col("kinds").list.set_intersection("covered")).otherwise("kinds"),
        )
    )


def lottery(history: History, first: pl.DataFrame) -> pl.DataFrame:
    """Those who were drawn, and those who lost in the same draw, whoever was then contacted.

    Args:
        history: The draws and their rankings.
        first: The first contacts.
    """
    # A place on the list follows from the draw, so it must not be adjusted for.
    draws = history.draws.with_columns(
        stratum=pl.struct("run", "day", "pool").rank("dense"), assigned="won", ranked_on="day", place=0
    )
    return draws.join(_standings(history, first), on=[*STUDENT, "ranked_on"])


def _standings(history: History, first: pl.DataFrame) -> pl.DataFrame:
    """The rankings, with the `size` of each, and the students' first contacts."""
    size = pl.col("rank").max().over("run", "ranked_on")
    return history.rankings.with_columns(size=size).join(first, on=STUDENT, how="left")


def _days_of_contact(first: pl.DataFrame, ranked: pl.DataFrame) -> pl.DataFrame:
    """Each `run` and `day` on which someone was first tried, with the `ranked_on` of the ranking that staff had."""
    days = first.group_by("run", day="tried_on").agg(pl.min("seen")).sort("seen")
    return (
        days.join_asof(
            ranked.sort("ranked_on"), left_on="seen", right_on="ranked_on", by="run", check_sortedness=False
        )
        .filter(pl.col("day") - pl.col("ranked_on") <= OLDEST_RANKING)
        .drop("seen")
    )
