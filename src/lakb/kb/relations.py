"""The facts that a reasoner holds, as data frames."""

from dataclasses import dataclass, field

import polars as pl

Key = tuple[str, ...]
"""A property, or `rdf:type` and a class."""


@dataclass
class Relations:
    """Each class's members (s) and each property's links (s, o), as far as the axioms look at them."""

    tables: dict[Key, pl.DataFrame] = field(default_factory=dict)
    read: dict[Key, int] = field(default_factory=dict)
    new: list[pl.DataFrame] = field(default_factory=list)

    def get(self, key: Key) -> pl.DataFrame:
        """A table, whose size is noted in `read`."""
        if key not in self.tables:
            self.tables[key] = pl.DataFrame(
                schema=dict.fromkeys("s" if len(key) == 2 else "so", pl.Categorical)
            )
        self.read.setdefault(key, len(self.tables[key]))
        return self.tables[key]

    def add(self, key: Key, rows: pl.DataFrame) -> pl.DataFrame:
        """Add rows, and return those that are new."""
        fresh = rows.unique()
        if key in self.tables:
            fresh = fresh.join(self.tables[key], on=fresh.columns, how="anti")
        self.tables[key] = pl.concat([self.tables.get(key, fresh.clear()), fresh])
        return fresh

    def conclude(self, key: Key, rows: pl.DataFrame) -> None:
        """Add rows, and put those that are new in `new` as triples."""
        if rows.is_empty() or (fresh := self.add(key, rows)).is_empty():
            return
        fresh = fresh.cast(pl.String).filter(~pl.col("s").str.starts_with('"'))
        self.new.append(fresh.select("s", p=pl.lit(key[0]), o=pl.lit(key[1]) if key[1:] else "o"))
