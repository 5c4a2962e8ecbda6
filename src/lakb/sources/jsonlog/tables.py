"""Write a log into the seven tables. Rows are never merged across time: that is for the as-of cut."""

from collections.abc import Iterator, Sequence

import polars as pl

from lakb.sources.jsonlog.enrolments import enrolment_facts, enrolments, known_as
from lakb.sources.jsonlog.log import SCORE, Log, day, looked_up
from lakb.sources.jsonlog.row_status import tally_rows
from lakb.sources.jsonlog.video import progress
from lakb.sources.reader import Batch, Tally
from lakb.sources.table.times import parse_iso

SLICE_ROWS = 500_000


def tables(log: Log, tallies: Sequence[Tally], zone: str) -> Iterator[Batch]:
    people = pl.concat([log.actor_table["person"], log.act_table["subject"]]).drop_nulls().unique().sort()
    codes = pl.Enum(people)
    rows = log.rows.with_columns(
        person=pl.coalesce(log.act("subject", codes), log.actor("person", codes)).to_physical()
    )
    read = tally_rows(log, rows, tallies)
    item = log.act(pl.struct("run", "resource").rank("dense"))
    rows = rows.with_columns(item=pl.when(read).then(item))
    rows = rows.with_columns(progress(rows))
    kept = rows.lazy().filter(pl.col("item").is_not_null())
    if log.other_ids:
        # These come first, so that nothing is staged of someone who was forgotten under another id.
        yield "enrolments", known_as(log, kept, people, zone)
    yield from _descriptions(log, kept, zone)
    about_people = []
    for start in range(0, len(rows), SLICE_ROWS):
        part = rows.slice(start, SLICE_ROWS).filter(read.slice(start, SLICE_ROWS))
        part = part.with_columns(log.act("run"), person=looked_up(people, "person"))
        yield from _activity(log, part)
        about_people.append(enrolment_facts(log, part))
    if about_people:
        yield "enrolments", enrolments(pl.concat(about_people), zone)


def _descriptions(log: Log, rows: pl.LazyFrame, zone: str) -> Iterator[Batch]:
    """The runs, resources and assessments that the rows mention, each from the day of its first mention."""

    def first_mention(acts: pl.DataFrame, *columns: str | pl.Expr) -> pl.DataFrame:
        mentions = acts.group_by("run", *columns).agg(recorded=day(pl.min("time"), zone))
        return mentions.sort(mentions.columns)

    used = (
        rows.group_by("act", "duration", scored=pl.col("score").is_not_null()).agg(pl.min("time")).collect()
    )
    acts = used.hstack(log.act_table[used["act"]])
    yield "runs", acts.select("run", "course").unique().sort("run", "course")
    acts = acts.filter(pl.col("resource").is_not_null())
    duration = pl.col("duration").cast(pl.Float64).round(1)
    yield "resources", first_mention(acts, "resource", "title", "activity", "page", duration)
    acts = acts.with_columns(due=day(pl.lit(parse_iso(acts["due"], zone)), zone), assessment="resource")
    attempted = (pl.col("attempt") == "submitted") | (pl.col("attempt").is_not_null() & pl.col("scored"))
    acts = acts.filter(attempted | pl.col("due").is_not_null())
    yield "assessments", first_mention(acts, "assessment", "title", "kind", "due", "page")


def _activity(log: Log, rows: pl.DataFrame) -> Iterator[Batch]:
    events = rows.filter(log.act("event"), pl.col("time").is_not_null())
    share = pl.col("progress").cast(pl.Float64).round(4)
    yield "events", events.select("run", "person", "time", share, log.act("resource"), log.act("activity"))
    yield (
        "submissions",
        rows.filter(log.is_attempt).select(
            "run",
            "person",
            SCORE,
            assessment=log.act("resource"),
            attempts=pl.when(pl.col("attempts") > 0).then("attempts"),
            submitted=pl.when(log.act(pl.col("attempt") != "marked")).then("time"),
            marked=pl.when(SCORE.is_not_null() | log.act(pl.col("attempt") == "marked")).then("time"),
        ),
    )
    posts = rows.filter(log.act(pl.col("thread").is_not_null()))
    yield "posts", posts.select("run", "person", "time", *map(log.act, ("thread", "post", "parent")))
