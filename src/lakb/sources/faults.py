"""The faults that keep some files, and the runs that they feed, out of a build."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    message: str
    files: Sequence[str]
    runs: Sequence[str] = ()
    """As far as they are known."""
