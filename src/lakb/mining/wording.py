"""Put findings into words."""

from collections.abc import Sequence


def listed(phrases: Sequence[str]) -> str:
    """One or more `phrases` as "a, b, and c". The last comma stays, since a phrase may hold an "and" itself."""
    return ", and ".join([", ".join(phrases[:-1]), phrases[-1]]) if len(phrases) > 1 else phrases[0]
