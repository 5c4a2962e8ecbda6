"""The tables that every reader produces, and the one as-of cut that turns them into runs."""

from lakb.records.cut import cut, rewind
from lakb.records.run import Run
from lakb.records.tables import REQUIRED, SCHEMA, TIME, Records, conform

__all__ = ["REQUIRED", "SCHEMA", "TIME", "Records", "Run", "conform", "cut", "rewind"]
