"""All the records of one format, with their actors and acts dictionary-encoded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import polars as pl

from lakb.sources.jsonlog.acts import Act, Actor

SCORE = pl.col("score").fill_nan(None)
"""A score, where its maximum is known."""


@dataclass(frozen=True)
class Log:
    """The `actor` and `act` columns of `rows` are positions in `actors` and `acts`."""

    rows: pl.DataFrame
    actors: Sequence[Actor]
    acts: Sequence[Act]
    other_ids: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By person, the ids that they would have in a log that said less or more about them."""

    @cached_property
    def act_table(self) -> pl.DataFrame:
        return _table(self.acts, Act)

    @cached_property
    def actor_table(self) -> pl.DataFrame:
        return _table(self.actors, Actor)

    def act(self, fact: str | pl.Expr, dtype: pl.DataType | None = None) -> pl.Expr:
        """A fact about each row's act, worked out once for each act."""
        return looked_up(self.act_table.select(fact).to_series(), "act", dtype)

    def actor(self, fact: str | pl.Expr, dtype: pl.DataType | None = None) -> pl.Expr:
        return looked_up(self.actor_table.select(fact).to_series(), "actor", dtype)

    @property
    def is_attempt(self) -> pl.Expr:
        attempt = pl.when(pl.col("resource").is_not_null()).then("attempt")
        scored = self.act(attempt.is_not_null()) & pl.col("score").is_not_null()
        return scored | self.act(attempt.is_in(["submitted", "reset"]).fill_null(False))


def day(time: pl.Expr, zone: str) -> pl.Expr:
    return time.dt.convert_time_zone(zone).dt.date()


def looked_up(values: pl.Series, code: str, dtype: pl.DataType | None = None) -> pl.Expr:
    return pl.lit(values.cast(dtype) if dtype else values).gather(pl.col(code)).alias(values.name)


def _table(structs: Sequence[msgspec.Struct], kind: type[msgspec.Struct]) -> pl.DataFrame:
    fields = msgspec.structs.fields(kind)
    schema = {field.name: pl.Boolean if field.type is bool else pl.String for field in fields}
    columns = list(zip(*map(msgspec.structs.astuple, structs), strict=True))
    return pl.DataFrame(columns or None, schema=schema, orient="col")
