"""Make a reader out of a format's layout and its way of building a log."""

from collections.abc import Callable, Iterator, Sequence

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.decoding import collector_paused
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.stream import Layout
from lakb.sources.jsonlog.tables import tables
from lakb.sources.reader import Batch, Ledger, Reader


def log_reader(
    name: str, layout: Layout, build: Callable[[Sequence[SourceFile], Ledger, Settings], Log]
) -> Reader:
    def read(files: Sequence[SourceFile], settings: Settings, ledger: Ledger) -> Iterator[Batch]:
        with collector_paused():
            log = build(files, ledger, settings)
        return tables(log, [ledger[file.name] for file in files], settings.timezone)

    return Reader(name, layout.claim, read)
