"""What a log says about people: who joined, left, passed or teaches, and what they are called."""

import polars as pl

from lakb.sources.jsonlog.log import SCORE, Log, day, looked_up
from lakb.sources.roster import KNOWN_AS


def enrolment_facts(log: Log, rows: pl.DataFrame) -> pl.DataFrame:
    """Every change of enrolment in `rows`, and the first mention of each listing, name and teacher."""
    staff = pl.lit("staff")
    is_change = (pl.col("enrolment") != "listed") | pl.col("outcome").is_not_null()
    grade = pl.when(log.act(pl.col("enrolment") == "graded")).then(SCORE)
    facts = map(log.act, ("enrolment", "outcome", "membership"))
    changes = rows.filter(log.act(is_change)).select("run", "person", "time", *facts, grade=grade)
    name = pl.when(log.act(pl.col("subject").is_null())).then(log.actor("name"))
    seen = rows.select(
        "run",
        "person",
        "time",
        role=log.act(pl.when("staff").then(staff)),
        name=name.otherwise(log.act("subject_name")),
        listed=log.act(pl.col("enrolment") == "listed"),
    ).filter(pl.any_horizontal("listed", pl.col("role", "name").is_not_null()))
    # Someone who enrols themselves is logged as their own instructor.
    taught = rows.filter(log.act("teacher") != pl.col("person"))
    teachers = taught.select("run", "time", person=log.act("teacher"), role=staff)
    mentions = pl.concat([seen, teachers], how="diagonal").group_by("run", "person", "role", "name")
    return pl.concat([changes, mentions.agg(pl.min("time"))], how="diagonal")


def known_as(log: Log, rows: pl.LazyFrame, people: pl.Series, zone: str) -> pl.DataFrame:
    """People's other ids, in each run from their first mention. `rows` has positions in `people`."""
    pairs = [(person, id_) for person, ids in log.other_ids.items() for id_ in sorted(ids)]
    nth = pl.int_range(1, pl.len() + 1).over("person")
    ids = pl.DataFrame(pairs, schema=["person", "id"], orient="row")
    ids = ids.with_columns(name=pl.format(KNOWN_AS + " {}", nth).str.strip_suffix(" 1"))
    runs = log.act_table["run"].drop_nulls().unique()
    run = log.act("run", pl.Enum(runs)).to_physical()
    actors = rows.group_by(run, "person").agg(pl.min("time")).collect()
    actors = actors.select(looked_up(runs, "run"), looked_up(people, "person").alias("person"), "time")
    taught = rows.filter(log.act(pl.col("teacher").is_not_null())).group_by("act").agg(pl.min("time"))
    teachers = taught.collect().select(log.act("run"), log.act("teacher").alias("person"), "time")
    mentions = pl.concat([actors, teachers]).group_by("run", "person").agg(recorded=day(pl.min("time"), zone))
    return mentions.join(ids.pivot("name", index="person"), on="person").sort("run", "person")


def enrolments(said: pl.DataFrame, zone: str) -> pl.DataFrame:
    """The table holds days, so the order of what happened within one day is settled here."""

    def is_superseded(later: pl.Expr) -> pl.Expr:
        last = pl.when(later).then("time").max().over("run", "person", "recorded")
        return (last > pl.col("time")).fill_null(False)

    joined, left = (pl.col("enrolment").eq_missing(word) for word in ("joined", "left"))
    # Someone who moves to another section leaves one enrolment and still has the other.
    active = joined.cast(pl.Int32)
    change = active - active.shift(fill_value=0).over("run", "person", "membership")
    remaining = (change * pl.col("membership").is_not_null()).cum_sum().over("run", "person")
    rows = said.sort("time", "enrolment").with_columns(recorded=day(pl.col("time"), zone))
    rows = rows.with_columns(
        *(pl.when(~is_superseded(pl.col(name).is_not_null())).then(name) for name in ("grade", "outcome")),
        enrolled=pl.when(joined).then("recorded"),
        withdrawn=pl.when(left, remaining <= 0, ~is_superseded(joined)).then("recorded"),
    )
    return rows.drop("time", "enrolment", "membership").sort(pl.all())
