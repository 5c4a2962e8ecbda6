"""Complete a run's tables from the rows that survived the cut."""

from datetime import date, timedelta

import polars as pl

from lakb.records.tables import Records

STRAY_SHARE, ALL_STRAYS_SHARE = 0.01, 0.05
STRAY_GAP = timedelta(days=7)
STATED = ("outcome", "grade", "kind", "activity")
"""Where an undated table, such as a registry's results, knows better than a log."""


def merged(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """One row for each key, in which each column has the value that was recorded last.

    An undated value counts as the earliest, except in the `STATED` columns. Of values that were recorded on
    one day the greatest stands, so that the order of the rows does not matter.
    """
    if "recorded" in frame and frame["recorded"].count():
        filled = (name for name in frame.columns if name not in (key, "recorded") and frame[name].count())
        frame = frame.with_columns(_newest(name, key) for name in filled)
    return frame.drop("recorded", strict=False).group_by(key).agg(pl.all().max()).sort(key)


def active_days(known: Records, zone: str) -> pl.DataFrame:
    """Each person and date with an event, a submission or a post. Being marked is not being active."""
    submissions = known.submissions.select("person", time="submitted")
    return (
        pl.concat(
            frame.lazy().select("person", date=_local("time", zone).dt.date())
            for frame in (known.events, submissions, known.posts)
        )
        .drop_nulls()
        .unique()
        .collect()
    )


def main_span(dates: pl.Series) -> tuple[date, date] | None:
    """The first and last of `dates`, ignoring small stretches at either end that lie over a week apart."""
    if dates.is_empty():
        return None
    ordered = dates.sort()
    stray = int(len(ordered) * ALL_STRAYS_SHARE)
    stretch = (pl.col("date").diff() > STRAY_GAP).fill_null(False).cum_sum()
    stretches = (
        ordered.to_frame("date")
        .group_by(stretch.alias("stretch"))
        .agg(pl.len(), first=pl.min("date"), last=pl.max("date"))
    )
    inner = (pl.col("last") >= ordered[stray]) & (pl.col("first") <= ordered[-1 - stray])
    kept = stretches.filter(inner | (pl.col("len") > len(ordered) * STRAY_SHARE))
    return min(kept["first"]), max(kept["last"])


def enrolments(known: Records) -> pl.DataFrame:
    """Everyone who is listed or who acted. Enrolling again cancels an earlier withdrawal."""
    rows = _with_mentioned("enrolments", "person", known, known.events, known.submissions, known.posts)
    listed_again = pl.col("enrolled").filter(pl.col("withdrawn").is_null()).max().over("person")
    rows = rows.with_columns(
        pl.when((pl.col("withdrawn") >= listed_again).fill_null(True)).then("withdrawn"),
        pl.col("enrolled").min().over("person"),
        role=pl.when((pl.col("role") == "staff").any().over("person"))
        .then(pl.lit("staff"))
        .otherwise(pl.lit("student")),
    )
    return merged(rows, "person")


def with_outcomes(enrolments: pl.DataFrame, pass_mark: float) -> pl.DataFrame:
    """Fill a finished run's missing outcomes from withdrawals and final grades."""
    implied = (
        pl.when(pl.col("role") != "student")
        .then(None)
        .when(pl.col("withdrawn").is_not_null())
        .then(pl.lit("withdrawn"))
        .when(pl.col("grade") >= pass_mark)
        .then(pl.lit("pass"))
        .when(pl.col("grade") < pass_mark)
        .then(pl.lit("fail"))
    )
    return enrolments.with_columns(pl.col("outcome").fill_null(implied))


def resources(known: Records) -> pl.DataFrame:
    """Listed resources and those seen in events. One with no activity takes its events' commonest."""
    rows = merged(_with_mentioned("resources", "resource", known, known.events), "resource")
    if not rows["activity"].has_nulls():
        return rows
    commonest = (
        known.events.select("resource", "activity")
        .drop_nulls()
        .group_by("resource", "activity")
        .len()
        .sort("len", "activity")
        .unique("resource", keep="last")
    )
    return rows.with_columns(pl.col("activity").fill_null(_activity_by_resource(commonest)))


def events(known: Records, resources: pl.DataFrame, start: date, zone: str) -> pl.DataFrame:
    return known.events.drop("run").with_columns(
        _local("time", zone),
        pl.col("activity").fill_null(_activity_by_resource(resources)),
        pl.col("count").fill_null(1),
        day=_day(_local("time", zone), start),
    )


def assessments(known: Records, start: date) -> pl.DataFrame:
    rows = merged(_with_mentioned("assessments", "assessment", known, known.submissions), "assessment")
    return rows.with_columns(pl.col("kind").fill_null("tutor"), due_day=_day(pl.col("due"), start))


def submissions(known: Records, start: date, zone: str) -> pl.DataFrame:
    """Merge attempts: the first one dates the submission, and the last known score stands.

    A row of 0 attempts, with no submission time and no score, cancels all that came before its `marked` time.
    """
    rows, time = known.submissions.drop("run"), pl.coalesce("submitted", "team_submitted", "marked")
    reset = pl.col("attempts").eq_missing(0) & pl.all_horizontal(pl.col("submitted", "score").is_null())
    if rows.select(reset.any()).item():
        last_reset = pl.when(reset).then(time).max().over("person", "assessment")
        rows = rows.filter(~reset, (time > last_reset).fill_null(True))
    in_order = rows.sort(time, "marked", "score", "first_score")
    tries = pl.max_horizontal(pl.max("attempts"), pl.col("submitted").drop_nulls().n_unique(), 1)
    return (
        in_order.group_by("person", "assessment")
        .agg(
            _local("submitted", zone).min(),
            _local("team_submitted", zone).min(),
            _local("marked", zone).max(),
            pl.col("score").drop_nulls().last(),
            pl.coalesce("first_score", "score").drop_nulls().first(),
            attempts=tries.cast(pl.Int64),
        )
        .with_columns(day=_day(pl.col("submitted"), start))
        .sort("person", "assessment")
    )


def posts(known: Records, start: date, zone: str) -> pl.DataFrame:
    rows = known.posts.drop("run").sort("thread", "time", "post", "person", "parent")
    repeated = pl.col("post").is_not_null() & ~pl.struct("thread", "post", "person").is_first_distinct()
    return rows.filter(~repeated).with_columns(_local("time", zone), day=_day(_local("time", zone), start))


def _newest(column: str, key: str) -> pl.Expr:
    """The column, less the values that a later record with the same key replaces."""
    recorded = pl.col("recorded").fill_null(date.max if column in STATED else date.min)
    value = pl.selectors.by_name(column).as_expr()
    return pl.when(recorded == pl.when(value.is_not_null()).then(recorded).max().over(key)).then(value)


def _with_mentioned(table: str, key: str, known: Records, *others: pl.DataFrame) -> pl.DataFrame:
    """A table, plus an empty row for each id that the other tables mention."""
    ids = pl.concat(other[key].unique() for other in others).drop_nulls().to_frame()
    return pl.concat([getattr(known, table), ids], how="diagonal").drop("run")


def _activity_by_resource(resources: pl.DataFrame) -> pl.Expr:
    return pl.col("resource").replace_strict(
        resources["resource"], resources["activity"], default=None, return_dtype=pl.String
    )


def _local(column: str, zone: str) -> pl.Expr:
    return pl.col(column).dt.convert_time_zone(zone)


def _day(moment: pl.Expr, start: date) -> pl.Expr:
    return moment.dt.date().cast(pl.Int32) - (start - date(1970, 1, 1)).days
