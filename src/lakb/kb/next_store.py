"""Fill a build's store, from nothing or by patching a copy of the last build's."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pyoxigraph import Store

from lakb.kb.loading import fill
from lakb.kb.triples import GIVEN, HAS_BLANK_NODE, P, everything, ntriples, quads_of

MOST_CHANGED = 0.4
"""If a larger share of the triples has gone, loading them all is quicker than a patch."""
DELETED_AT_ONCE = 10_000
_HASH = pl.struct("s", "p", "o").hash()
_STORE_ERRORS = (OSError, RuntimeError)
"""Of a last store that is damaged, or that another release of Oxigraph wrote."""


@dataclass
class NextStore:
    """Takes the triples that rules start from, and then those that they derived."""

    build: Path
    scratch: Path
    last: Path | None
    """The build whose store is patched. It becomes None if that turns out not to pay, or not to be possible."""

    def add_given(self) -> None:
        if self.last:
            given = everything(self.build, GIVEN)
            change = _Change.between(everything(self.last, GIVEN), given)
            if change.share_gone <= MOST_CHANGED:
                with suppress(*_STORE_ERRORS):
                    self._start(self.last / "store")
                    self._patch(change, pl.concat([given, everything(self.last, ["derived"])]))
                    return
        self._load_given()

    def add_derived(self) -> None:
        derived = everything(self.build, ["derived"])
        if self.last:
            with suppress(*_STORE_ERRORS):
                self._patch(
                    _Change.between(everything(self.last, ["derived"]), derived), everything(self.build)
                )
                self._finish()
                return
            self._load_given()
        fill(self._store, derived, self.scratch)
        self._finish()

    def close(self) -> None:
        """The store's files are final only once it is closed."""
        vars(self).pop("_store", None)

    def _start(self, copied: Path | None = None) -> None:
        self.close()
        shutil.rmtree(self.build / "store", ignore_errors=True)
        if copied:
            # The copy shares the files, where the file system can.
            Store.read_only(str(copied)).backup(self.build / "store")
        self._store = Store(self.build / "store")

    def _load_given(self) -> None:
        self.last = None
        self._start()
        fill(self._store, everything(self.build, GIVEN), self.scratch)

    def _finish(self) -> None:
        # Each batch leaves files that every lookup must search. Merging them halves the time of a query.
        self._store.flush()
        self._store.optimize()
        self.close()
        # The write-ahead log of a patch is deleted when the store is next opened for writing.
        Store(self.build / "store")

    def _patch(self, change: "_Change", wanted: pl.LazyFrame) -> None:
        """`wanted` is all that the store is to hold afterwards."""
        for part in change.gone.filter(~HAS_BLANK_NODE).iter_slices(DELETED_AT_ONCE):
            self._store.update(f"DELETE DATA {{ {ntriples(part)} }}")
        for quad in quads_of(change.gone.filter(HAS_BLANK_NODE)):
            self._store.remove(quad)
        # A triple may stand in two parts of a build, and to the store 1.5 and 1.50 are one value.
        maybe_lost = wanted.filter(P.is_in(change.gone["p"].unique().implode())).join(
            change.gone.lazy(), on=["s", "p"], how="semi"
        )
        fill(self._store, pl.concat([change.new.lazy(), maybe_lost]).unique().collect().lazy(), self.scratch)


@dataclass(frozen=True)
class _Change:
    gone: pl.DataFrame
    new: pl.DataFrame
    share_gone: float

    @classmethod
    def between(cls, before: pl.LazyFrame, after: pl.LazyFrame) -> "_Change":
        old, new = (triples.select(_HASH).collect().to_series() for triples in (before, after))
        is_gone, is_new = ~old.is_in(new.implode()), ~new.is_in(old.implode())
        return cls(_rows(before, is_gone), _rows(after, is_new), int(is_gone.sum()) / max(len(old), 1))


def _rows(triples: pl.LazyFrame, chosen: pl.Series) -> pl.DataFrame:
    return (
        triples.with_row_index()
        .filter(pl.col("index").is_in(chosen.arg_true().implode()))
        .drop("index")
        .collect()
    )
