"""Stream typed records from JSON lines, arrays, pages and envelopes, each with its line number."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from mmap import ACCESS_READ, mmap
from operator import attrgetter, not_
from tempfile import TemporaryFile
from typing import Any

import msgspec

from lakb.errors import LakbError
from lakb.sources.files import SourceFile
from lakb.sources.reader import CUT_SHORT

BLOCK_BYTES = 1 << 18
"""Small enough that a block's records stay in the processor's cache."""
BLOCK_RECORDS = 256
MAX_RECORD_BYTES = 64 << 20
SAMPLE_LINES = 20
UNDECODABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

Texts = tuple[list[bytes], Sequence[int]]
"""JSON texts, and the line on which each starts."""
Rejected = list[tuple[int, str]]

_ARRAY = re.compile(rb"\s*\[\s*(?:[{\[\]]|$)")
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity')
_ANY = msgspec.json.Decoder(msgspec.Raw)


@dataclass(frozen=True)
class Layout:
    """How one format lays out its records."""

    record: type
    markers: re.Pattern[str]
    """Found near the start of every file of the format."""
    wrapper: str | None = None
    """The field in which a page or envelope lists its records. `record` has it too, as a list of `Raw`."""

    def claim(self, files: Sequence[SourceFile], settings: object) -> list[list[SourceFile]]:
        """All files of the format as one group, since a record can amend or repeat one in any other."""
        ours = [file for file in files if self._recognises(file.head)]
        return [ours] if ours else []

    def _recognises(self, head: bytes) -> bool:
        text = head.decode(json.detect_encoding(head), "replace").lstrip()
        if text.startswith(("{", "[")):
            return bool(self.markers.search(text))
        # Prefixed lines are a log; prose that quotes a record is not.
        lines = list(filter(None, text.splitlines()))[:SAMPLE_LINES]
        return 2 * sum(bool(self.markers.search(line)) for line in lines) >= max(len(lines), 1)


def texts_of(file: SourceFile, layout: Layout) -> Iterator[Texts]:
    """The file's lines or outermost objects, a block at a time."""
    blocks = _blocks(file)
    first = next(blocks, b"")
    split = _document if _is_document(first, layout.wrapper) else _lines
    return split(chain([first], blocks), file.name, layout.wrapper)


def records(block: Texts, layout: Layout, rejected: Rejected) -> Iterator[tuple[list[Any], Sequence[int]]]:
    """A block's records and their lines. Unreadable ones are added to `rejected`."""
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(layout.record).decode
    found, texts, lines = _decoded(*block, decode, rejected)
    listed = list(map(attrgetter(layout.wrapper), found)) if layout.wrapper else []
    if listed.count(None) < len(listed):
        pages = zip(listed, texts, lines, strict=True)
        items = [pair for page in pages if page[0] for pair in _located(*page)]
        inner, _, inner_lines = _decoded([at[0] for at in items], [at[1] for at in items], decode, rejected)
        yield inner, inner_lines
        bare = [items is None for items in listed]
        found, lines = list(compress(found, bare)), list(compress(lines, bare))
    yield found, lines


def _blocks(file: SourceFile) -> Iterator[bytes]:
    """The file as UTF-8, with no byte-order mark at its start."""
    encoding = json.detect_encoding(file.head)
    try:
        with file.open() as stream:
            blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
            if encoding.startswith("utf-8"):
                yield next(blocks, b"").removeprefix(codecs.BOM_UTF8)
                yield from blocks
            else:
                yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except (OSError, UnicodeError) as error:
        raise LakbError(f"{file.name} is damaged or cut short ({error}). Export it again.") from None


def _is_document(start: bytes, wrapper: str | None) -> bool:
    """Whether records may span or share lines. In a log, most lines end in one whole object."""
    if _ARRAY.match(start):
        return True
    if not start.lstrip().startswith(b"{"):
        return False
    goes_on = len(start) >= BLOCK_BYTES // 4
    if not (goes_on or b"\n" in start or f'"{wrapper}"'.encode() in start or b"}{" in start):
        return False  # A log whose first record is still being written.
    lines = start.splitlines()[: -1 if goes_on else None]
    lines = list(filter(bytes.strip, lines))[:SAMPLE_LINES]
    whole = sum(not isinstance(_retried(line, _ANY.decode), str) for line in lines)
    return 2 * whole < max(len(lines), 1)


def _lines(blocks: Iterator[bytes], name: str, wrapper: str | None) -> Iterator[Texts]:
    line, rest = 1, b""
    for block in blocks:
        block = rest + block
        # readlines is three times as fast, but knows only "\n".
        texts = block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()
        rest = texts.pop()
        yield texts, range(line, line + len(texts))
        line += len(texts)
        if len(rest) > MAX_RECORD_BYTES:
            limit = f"one record is longer than {MAX_RECORD_BYTES >> 20} MiB"
            raise LakbError(f"{name}, line {line}: {limit}. Export it again, with one record a line.")
    yield [rest], [line]


def _document(blocks: Iterator[bytes], name: str, wrapper: str | None) -> Iterator[Texts]:
    """The records of some arrays, pages or indented objects. The text is mapped from disk, and not loaded."""
    with TemporaryFile() as copy:
        copy.writelines(blocks)
        copy.flush()
        text: Any = mmap(copy.fileno(), 0, access=ACCESS_READ)
    text = _finite(text)
    page: Any = msgspec.defstruct("Page", [(wrapper or "none", list[msgspec.Raw] | None, None)])
    items: list[msgspec.Raw] = []
    try:
        for value in _ANY.decode_lines(text):
            found = msgspec.json.decode(value, type=list[msgspec.Raw] | page)
            listed = found if isinstance(found, list) else msgspec.structs.astuple(found)[0]
            items += [value] if listed is None else listed
    except UNDECODABLE as error:
        # Past a break in a document nobody can tell how many records are lost, so it refuses the file.
        place = re.search(r"byte (\d+)", str(error))
        line = text[: int(place[1]) if place else len(text)].count(b"\n") + 1
        raise LakbError(f"{name}, line {line}: the JSON is cut short or broken. Export it again.") from None
    located = _located(items, text, 1)
    while some := list(islice(located, BLOCK_RECORDS)):
        yield [item for item, _ in some], [line for _, line in some]


def _located(items: list[msgspec.Raw], text: bytes, line: int) -> Iterator[tuple[bytes, int]]:
    """Each item with its line, in a `text` that starts on `line` and holds them in order."""
    last = end = 0
    for item in map(bytes, items):
        start = text.find(item, end)
        line += text[last:start].count(b"\n")
        last, end = start, start + len(item)
        yield item, line


def _finite(text: bytes) -> bytes:
    """JSON forbids NaN and Infinity, but Python's encoder, which Open edX and several stores use, writes them."""
    if text.find(b"NaN") < 0 and text.find(b"Infinity") < 0:
        return text
    return _NOT_FINITE.sub(lambda found: found[1] or b"null", text)


def _decoded(
    texts: list[bytes], lines: Sequence[int], decode: Callable[[bytes], Any], rejected: Rejected
) -> tuple[list[Any], list[bytes], Sequence[int]]:
    """The records that can be decoded, with their texts and lines."""
    found: list[Any] = []
    waiting = iter(texts)
    while len(found) < len(texts):
        try:
            found.extend(map(decode, waiting))
        except UNDECODABLE:
            text = texts[len(found)]
            record = _retried(text, decode)
            if isinstance(record, str) and text.strip():
                rejected.append((lines[len(found)], record))
            found.append(None if isinstance(record, str) else record)
    if not any(map(not_, found)):
        return found, texts, lines
    return list(filter(None, found)), list(compress(texts, found)), list(compress(lines, found))


def _retried(text: bytes, decode: Callable[[bytes], Any]) -> Any:
    """The record after a line's prefix, or why there is none. The reason quotes nothing personal."""
    try:
        return decode(_finite(text[max(text.find(b"{"), 0) :]))
    except msgspec.ValidationError as error:
        return f"A field has the wrong type: {error}."
    except msgspec.DecodeError:
        return CUT_SHORT
    except UnicodeError:
        return "The text is not UTF-8, as JSON must be."
    except RecursionError:
        return "The record is nested too deeply."
