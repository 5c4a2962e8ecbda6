"""Decode a log into rows of numbers, on several cores if it is large."""

import gc
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby, repeat
from operator import iadd, itemgetter
from typing import Any, NamedTuple

import polars as pl

from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.log import looked_up
from lakb.sources.jsonlog.rows import Codes, Row, frame_of
from lakb.sources.jsonlog.stream import Layout, Rejected, Texts, records, texts_of
from lakb.sources.reader import Ledger

CHUNK_BYTES = 16 << 20
BYTES_A_PROCESS = 256 << 20
"""Less than this is nearly decoded by the time that another process has started."""
MAX_PROCESSES = 4


@dataclass(frozen=True)
class Decoding:
    """How a format's records become rows."""

    layout: Layout
    interpreters: Sequence[Callable[..., Any]]
    """One for each `Codes`: the actors', the acts', then any others."""
    row: Callable[..., Row]
    """Takes the `Codes`, then a record."""


class _Shard(NamedTuple):
    """What one process decoded: rows by chunk, the values of each `Codes`, and rejected records by file."""

    frames: dict[int, pl.DataFrame]
    values: list[list[Any]]
    rejected: list[Rejected]


def read_rows(
    files: Sequence[SourceFile], decoding: Decoding, ledger: Ledger, zone: str, workers: int | None
) -> tuple[pl.DataFrame, list[list[Any]]]:
    """A row for each record that decodes, and the values that each `Codes` numbered.

    Args:
        files: The log's files. A row's `file` is a position in this list.
        decoding: The format.
        ledger: Takes the records that cannot be decoded.
        zone: The time zone of times that have no offset.
        workers: The most processes to use; None for one a core.
    """
    count = _process_count(files, workers)
    decode = partial(_decode, files, decoding, zone, CHUNK_BYTES, count)
    if count == 1:
        shards = [decode(0)]
    else:
        from loky import ProcessPoolExecutor

        with ProcessPoolExecutor(count - 1, timeout=1) as executor:
            others = executor.map(decode, range(1, count))
            shards = [decode(0), *others]
    for number, file in enumerate(files):
        ledger[file.name].rejected += [row for shard in shards for row in shard.rejected[number]]
    return _merged(shards)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records form no cycles, and the garbage collector's search for some takes a twentieth of the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _process_count(files: Sequence[SourceFile], workers: int | None) -> int:
    """Every process would have to unpack a compressed file, and a daemon may start no process."""
    sizes = [file.on_disk.stat().st_size for file in files if file.on_disk]
    wanted = min(sum(sizes) // BYTES_A_PROCESS, MAX_PROCESSES)
    if wanted < 2 or len(sizes) < len(files) or multiprocessing.current_process().daemon:
        return 1
    from loky import cpu_count

    return min(wanted, workers or cpu_count())


@collector_paused()
def _decode(
    files: Sequence[SourceFile], decoding: Decoding, zone: str, size: int, shards: int, shard: int
) -> _Shard:
    """Go through all the text, which is cheap, and decode this shard's chunks of it."""
    codes = [Codes(interpret) for interpret in decoding.interpreters]
    row = partial(decoding.row, *codes)
    frames: dict[int, pl.DataFrame] = {}
    rejected: list[Rejected] = [[] for _ in files]
    for chunk, blocks in groupby(_blocks(files, decoding.layout, size), itemgetter(0)):
        if chunk % shards == shard:
            numbers: list[int] = []
            lines: list[int] = []
            cells: list[Any] = []
            for _, number, texts in blocks:
                for found, starts in records(texts, decoding.layout, rejected[number]):
                    numbers += repeat(number, len(found))
                    lines += starts
                    reduce(iadd, map(row, found), cells)
            frames[chunk] = frame_of(numbers, lines, cells, zone)
    return _Shard(frames, [each.distinct for each in codes], rejected)


def _blocks(files: Sequence[SourceFile], layout: Layout, size: int) -> Iterator[tuple[int, int, Texts]]:
    """Each block with its chunk and file. Chunks run across files, so that small files are cheap."""
    passed = 0
    for number, file in enumerate(files):
        for texts in texts_of(file, layout):
            yield passed // size, number, texts
            passed += sum(map(len, texts[0]))


def _merged(shards: Sequence[_Shard]) -> tuple[pl.DataFrame, list[list[Any]]]:
    """Give a value one code in all shards, and put the chunks back in order."""
    numbers: list[dict[Any, int]] = [{} for _ in shards[0].values]
    frames: dict[int, pl.DataFrame] = {}
    for shard in shards:
        actors, acts, *_ = (
            pl.Series([known.setdefault(value, len(known)) for value in values], dtype=pl.UInt32)
            for known, values in zip(numbers, shard.values, strict=True)
        )
        recoded = {"actor": looked_up(actors, "actor"), "act": looked_up(acts, "act")}
        frames |= {chunk: frame.with_columns(**recoded) for chunk, frame in shard.frames.items()}
    return pl.concat(frames[chunk] for chunk in sorted(frames)), list(map(list, numbers))
