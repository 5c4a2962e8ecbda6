"""Numbers in place of the ids of people and resources, since numbers are far quicker to sort and group."""

from dataclasses import dataclass

import polars as pl

from lakb.records import Run


@dataclass(frozen=True)
class Numbering:
    """A person's or a resource's number is its place here, from 0. Both are in the order of their ids."""

    people: pl.Series
    """The students' ids."""
    resources: pl.DataFrame
    """Each one's id in `resource`, and its `site`."""

    @classmethod
    def of(cls, run: Run) -> "Numbering":
        return cls(run.students["person"], run.resources.select("resource", "site"))

    def numbered(self, events: pl.DataFrame) -> pl.DataFrame:
        """The students' `events`, with numbers in the columns `person` and `resource`."""
        return events.with_columns(
            self.person_numbers(events["person"]), _numbers(events["resource"], self.resources["resource"])
        )

    def person_numbers(self, ids: pl.Series) -> pl.Series:
        return _numbers(ids, self.people)

    def resource_id(self, column: str) -> pl.Expr:
        return pl.lit(self.resources["resource"]).gather(pl.col(column))


def _numbers(ids: pl.Series, known: pl.Series) -> pl.Series:
    return ids.cast(pl.Enum(known)).to_physical().cast(pl.Int32)
