"""Errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable


class LakbError(Exception):
    """A wrong call or unreadable input. The message says what, where, and what to do."""

    exit_status = 2


class NonConformingError(LakbError):
    """The graph breaks its shapes or contradicts its ontology."""

    exit_status = 1

    def __init__(self, message: str, nodes: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.nodes = set(nodes)


class MinerFailedError(LakbError):
    """A miner raised an error. The build was finished without its findings for those runs."""

    exit_status = 3


class RunsHeldError(LakbError):
    """Some runs' sources have shrunk or cannot be read. Those keep their last findings, and the rest were built."""

    exit_status = 4


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, with a leading space; empty if none is close."""
    from difflib import get_close_matches

    names = sorted(known)
    closest = get_close_matches(word.casefold(), {name.casefold() for name in names}, n=1, cutoff=0.6)
    # A class and a property may differ only in case.
    matches = get_close_matches(word, [name for name in names if name.casefold() in closest], n=1, cutoff=0)
    return f" Did you mean {matches[0]!r}?" if matches else ""
