"""Write a log into the record tables. Rows are never merged across time: that is for the as-of cut."""

from collections.abc import Iterator, Sequence

import polars as pl

from lakb.sources.jsonlog.acts import DESCRIPTION, SYSTEM
from lakb.sources.jsonlog.enrolments import enrolment_facts, enrolments, known_as
from lakb.sources.jsonlog.log import SCORE, Log, day, looked_up
from lakb.sources.jsonlog.row_status import tally_rows
from lakb.sources.jsonlog.video import progress
from lakb.sources.reader import Batch, Tally
from lakb.sources.table.times import parse_iso

SLICE_ROWS = 500_000
KEY = ("run", "resource")
DESCRIBED = ("title", "activity", "page", "due")


def tables(log: Log, tallies: Sequence[Tally], zone: str) -> Iterator[Batch]:
    people = pl.concat([log.actor_table["person"], log.act_table["subject"]]).drop_nulls().unique().sort()
    person = pl.coalesce(log.act("subject", pl.Enum(people)), log.actor("person", pl.Enum(people)))
    rows = log.rows.with_columns(person=person.to_physical())
    status = tally_rows(log, rows, tallies)
    read = status.is_null()
    item = log.act(pl.struct("run", "resource").rank("dense"))
    rows = rows.with_columns(item=pl.when(read).then(item))
    rows = rows.with_columns(progress(rows))
    kept = rows.lazy().filter(pl.col("item").is_not_null())
    if log.other_ids:
        # These come first, so that nothing is staged of someone who was forgotten under another id.
        yield "enrolments", known_as(log, kept, people, zone)
    describing = status.cast(pl.String).is_in([DESCRIPTION, SYSTEM]).fill_null(False)
    yield from _descriptions(log, rows.lazy().with_row_index().filter(read | describing), zone)
    about_people = []
    for start in range(0, len(rows), SLICE_ROWS):
        part = rows.slice(start, SLICE_ROWS).filter(read.slice(start, SLICE_ROWS))
        part = part.with_columns(log.act("run"), person=looked_up(people, "person"))
        yield from _activity(log, part)
        about_people.append(enrolment_facts(log, part))
    if about_people:
        yield "enrolments", enrolments(pl.concat(about_people), zone)


def _descriptions(log: Log, rows: pl.LazyFrame, zone: str) -> Iterator[Batch]:
    """The runs, and each resource and assessment as it stood at the end of each day on which it changed.

    Rows that are not read, such as a deadline moved by software, count only here.
    """
    time, read, scored = pl.col("time"), pl.col("item").is_not_null(), pl.col("score").is_not_null()
    used = rows.group_by("act", "duration", read=read, scored=scored, recorded=day(time, zone))
    days = used.agg(time.max(), order=pl.when(time.is_null()).then("index").max()).collect()
    facts = log.act_table.with_columns(due=day(pl.lit(parse_iso(log.act_table["due"], zone)), zone))
    acts = days.hstack(facts.select("run", "course", "resource", "attempt", "kind", *DESCRIBED)[days["act"]])
    yield "runs", (runs := acts.filter("read").select("run", "course").unique().sort("run", "course"))

    acts = acts.filter(pl.col("resource").is_not_null())
    has_deadline = pl.col("due").is_not_null() & pl.col("run").is_in(runs["run"].implode())
    known = acts.filter(pl.col("read") | has_deadline).select(KEY).unique()
    unread = acts.filter(~pl.col("read")).drop("run").join(known, on="resource")
    acts = pl.concat([acts.filter("read"), unread], how="diagonal").sort(*KEY, "time", "order", *DESCRIBED)
    attempted = (pl.col("attempt") == "submitted") | (pl.col("attempt").is_not_null() & pl.col("scored"))
    assessed = attempted.fill_null(False) | pl.col("due").is_not_null()
    by_tutor = (assessed & pl.col("kind").eq_missing("tutor")).cum_max().over(KEY)
    latest_kind = pl.when(assessed).then("kind").forward_fill().over(KEY)
    states = acts.with_columns(
        pl.col(*DESCRIBED).forward_fill().over(KEY),
        pl.col("duration").cast(pl.Float64).round(1).cum_max().forward_fill().over(KEY),
        kind=pl.when(by_tutor).then(pl.lit("tutor")).otherwise(latest_kind),
        assessed=assessed.cum_max().over(KEY),
    ).filter(pl.struct(*KEY, "recorded").is_last_distinct())

    def changes(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        changed = pl.any_horizontal(pl.col(*KEY, *columns).ne_missing(pl.col(*KEY, *columns).shift()))
        return frame.filter(changed).select(*KEY, *columns, "recorded")

    yield "resources", changes(states, "title", "activity", "page", "duration")
    assessments = changes(states.filter("assessed"), "title", "kind", "due", "page")
    yield "assessments", assessments.rename({"resource": "assessment"})


def _activity(log: Log, rows: pl.DataFrame) -> Iterator[Batch]:
    events = rows.filter(log.act("event"), pl.col("time").is_not_null())
    share = pl.col("progress").cast(pl.Float64).round(4)
    yield "events", events.select("run", "person", "time", share, log.act("resource"), log.act("activity"))
    reset = log.act(pl.col("attempt") == "reset")
    in_absence = reset | log.act(pl.col("attempt") == "marked")
    attempts = rows.filter(log.is_attempt).with_columns(
        SCORE,
        assessment=log.act("resource"),
        attempts=pl.when(reset).then(0).when(pl.col("attempts") > 0).then("attempts"),
        submitted=pl.when(~in_absence).then("time"),
        marked=pl.when(SCORE.is_not_null() | in_absence).then("time"),
    )
    yield "submissions", attempts
    posts = rows.filter(log.act(pl.col("thread").is_not_null()))
    yield "posts", posts.select("run", "person", "time", *map(log.act, ("thread", "post", "parent")))
