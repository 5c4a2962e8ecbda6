"""The interface of a reader, and the ledger in which it accounts for every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.files import SourceFile

CUT_SHORT = "The record is cut short or is not JSON."
LARGE_SHARE = 1 / 3
LAYOUT_ROWS = ("heading", "footer", "test student", "describes an entity", "voids another statement")
"""Reasons for leaving out a row that never was a student's record."""

Batch = tuple[str, pl.DataFrame]
"""A table's name and some of its rows, typed as in the schema. Optional columns may be absent."""


@dataclass
class Tally:
    """What became of one file's rows: each is read, left out or rejected."""

    file: str
    digest: str
    format: str
    read: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    rejected: list[tuple[int, str]] = field(default_factory=list)
    """The line and the reason."""
    notes: list[str] = field(default_factory=list)
    borrowed_ids: bool = False
    """The file has no ids of the platform's own, so people go by an e-mail address or the like."""

    @property
    def rows(self) -> int:
        return self.read + sum(self.left_out.values()) + len(self.rejected)

    def leave_out(self, reason: str, rows: int = 1) -> None:
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + rows

    def note(self, text: str) -> None:
        """Add a note, unless the file has it already."""
        if text not in self.notes:
            self.notes.append(text)

    @property
    def left_out_note(self) -> str | None:
        """A sentence for the user if a large share of the file was left out. Headings do not count."""
        reasons = {reason: rows for reason, rows in self.left_out.items() if reason not in LAYOUT_ROWS}
        if (total := sum(reasons.values())) <= LARGE_SHARE * self.rows:
            return None
        listed = ", ".join(
            f"{reasons[reason]:,} {reason}" for reason in sorted(reasons, key=lambda each: -reasons[each])
        )
        return f"{total:,} of {self.rows:,} rows were left out: {listed}."

    def refuse_if_mostly_bad(self, share: float) -> None:
        """Unless `share` is 0, one cut record is allowed: a log that is being written ends in one."""
        cut = share and len(self.rejected) == 1 and self.rejected[0][1] == CUT_SHORT
        if not cut and len(self.rejected) > share * self.rows:
            line, reason = min(self.rejected)
            raise LakbError(
                f"{self.file}, line {line}: {reason} ({len(self.rejected):,} of {self.rows:,} rows are "
                f"unreadable; reading.max_rejected allows {share:.0%}.)"
            )


Ledger = dict[str, Tally]
"""A tally for each file being read, by the file's name."""


@dataclass(frozen=True)
class Reader:
    """One export format: files in, records out."""

    name: str
    claim: Callable[[Sequence[SourceFile], Settings], list[list[SourceFile]]]
    """The files that it recognises, in the smallest groups that must be read together."""
    read: Callable[[Sequence[SourceFile], Settings, Ledger], Iterator[Batch]]
    """One group's records, in batches of bounded size."""
