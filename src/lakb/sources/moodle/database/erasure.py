"""Keep forgotten people out of Moodle's tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from lakb.sources.staging import Erased
from lakb.sources.titles import nameless

TITLES = {"module_names": "name", "grade_items": "itemname", "groups": "name"}


@dataclass
class Forgotten:
    """The users who were forgotten under their id, their user name or their e-mail address."""

    erased: Erased
    users: pl.DataFrame
    _gone: set[int] = field(default_factory=set)
    _checked: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        # A user name that is a number could be someone else's id.
        others = self.users.select(
            "id", other=pl.concat_list("username", "email", pl.col("email").str.to_lowercase())
        )
        others = others.explode("other").filter(~pl.col("other").str.contains(r"^\d+$"))
        self._gone = set(
            others.filter(pl.col("other").is_in(list(self.erased(others["other"].unique()))))["id"]
        )

    def without_in_tables(self, tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
        """The tables without their rows, and without their names in titles."""
        gone = self.users.filter(self._is_gone(self.users["id"]))
        full_names = gone.select(pl.concat_str("firstname", "lastname", separator=" ")).to_series()
        names = list(filter(None, [*gone["email"], *full_names]))
        titles = (tables[table].select(title=column) for table, column in TITLES.items())
        new = nameless(titles, names, "erased") if names else {}
        tables = tables | {
            table: tables[table].with_columns(pl.col(column).replace(new)) for table, column in TITLES.items()
        }
        tables["user"] = tables["user"].join(gone, on="id", how="anti", maintain_order="left")
        return {table: self.without(rows) for table, rows in tables.items()}

    def without(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A table without their rows. What they did to someone else, such as unenrol them, becomes the system's."""
        if "userid" not in rows:
            return rows
        theirs = self._is_gone(rows["userid"])
        if "relateduserid" not in rows:
            return rows.filter(~theirs)
        to_another = (rows["relateduserid"] > 0).fill_null(False)
        keep = ~self._is_gone(rows["relateduserid"]) & (~theirs | to_another)
        return rows.with_columns(rows["userid"].set(theirs, 0)).filter(keep)

    def _is_gone(self, ids: pl.Series) -> pl.Series:
        self._check(ids.drop_nulls().unique())
        return ids.is_in(list(self._gone)).fill_null(False)

    def _check(self, ids: Iterable[int]) -> None:
        new = set(ids) - self._checked
        self._checked |= new
        self._gone |= set(map(int, self.erased([str(id_) for id_ in new if id_ > 0])))
