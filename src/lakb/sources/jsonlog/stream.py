"""Stream typed records from JSON lines, arrays, pages and envelopes, each with its line number."""

import codecs
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from operator import attrgetter, not_
from typing import Any
from zipfile import BadZipFile

import msgspec
import numpy as np

from lakb.errors import LakbError
from lakb.sources.files import SourceFile
from lakb.sources.reader import CUT_SHORT

BLOCK_BYTES = 1 << 18
"""Small enough that a block's records stay in the processor's cache."""
MAX_RECORD_BYTES = 64 << 20
SAMPLE_LINES = 20
UNDECODABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

Texts = tuple[list[bytes], Sequence[int]]
"""JSON texts, and the line on which each starts."""
Rejected = list[tuple[int, str]]

_ARRAY = re.compile(rb"\s*\[\s*(?:[{\[\]]|$)")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')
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
    split = _objects if _is_document(first, layout.wrapper) else _lines
    return split(chain([first], blocks), file.name, layout.wrapper)


def records(block: Texts, layout: Layout, rejected: Rejected) -> Iterator[tuple[list[Any], Sequence[int]]]:
    """A block's records and their lines. Unreadable ones are added to `rejected`."""
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(layout.record).decode
    found, texts, lines = _decoded(*block, decode, rejected)
    listed = list(map(attrgetter(layout.wrapper), found)) if layout.wrapper else []
    if listed.count(None) < len(listed):
        inner, _, inner_lines = _decoded(*_unwrapped(listed, texts, lines), decode, rejected)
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
    except (EOFError, OSError, UnicodeError, zlib.error, BadZipFile) as error:
        raise LakbError(f"{file.name} is damaged or cut short ({error}). Export it again.") from None


def _is_document(start: bytes, wrapper: str | None) -> bool:
    """Whether records may span or share lines. In a log, most lines end in one whole object."""
    if _ARRAY.match(start):
        return True
    if not start.lstrip().startswith(b"{"):
        return False
    goes_on = len(start) >= BLOCK_BYTES // 4
    if not (goes_on or b"\n" in start or f'"{wrapper}"'.encode() in start or _outermost(start)[1]):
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
        rest = _within_limit(rest, name, line)
    yield [rest], [line]


def _objects(blocks: Iterator[bytes], name: str, wrapper: str | None) -> Iterator[Texts]:
    """The outermost objects of a document. A page that is larger than a block is opened where it stands.

    Past a break in a document nobody can tell how many records are lost, so a break refuses the file.
    """
    opening = re.compile(rb'\{(?:[^{}\[]|\{[^{}]*\})*?"%b"\s*:\s*\[' % (wrapper or "").encode())
    line, unclosed, opened, rest = 1, 0, False, b""
    for block in blocks:
        # Reading as much again as is carried over means that a huge object is scanned only a few times.
        text = b"".join([rest, block, *islice(blocks, len(rest) // BLOCK_BYTES)])
        if wrapper and (page := opening.match(rest)):
            line += rest.count(b"\n", 0, page.end())
            text, unclosed, opened = text[page.end() :], unclosed + 2, True
        starts, ends = _outermost(text)
        done = starts[len(ends)] if len(starts) > len(ends) else max(ends, default=0)
        breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        for start, end in zip([0, *ends], [*starts, done][: len(ends) + 1], strict=True):
            if gap := text[start:end].translate(None, b" \t\r\n,"):
                if not opened and gap.strip(b"[]"):
                    raise _broken(name, line + int(breaks.searchsorted(start)))
                unclosed += _balance(gap)
        lines = line + breaks.searchsorted(starts[: len(ends)])
        yield list(map(text.__getitem__, map(slice, starts, ends))), lines.tolist()
        line += int(breaks.searchsorted(done))
        rest = _within_limit(text[done:], name, line)
    if unclosed + _balance(rest) or (not opened and rest.strip(b" \t\r\n,[]")):
        raise _broken(name, line)


def _outermost(text: bytes) -> tuple[list[int], list[int]]:
    """Where the outermost objects start and end. The last may have no end."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    data = np.frombuffer(text, np.uint8)
    braces = np.flatnonzero((data == ord("{")) | (data == ord("}")))
    braces = braces[np.flatnonzero(data == ord('"')).searchsorted(braces) % 2 == 0]
    opens = data[braces] == ord("{")
    depth = np.concatenate([[0], np.where(opens, 1, -1)]).cumsum()
    depth -= np.minimum.accumulate(depth)  # The closing brace of an opened page closes nothing.
    return braces[opens & (depth[:-1] == 0)].tolist(), (braces[~opens & (depth[:-1] == 1)] + 1).tolist()


def _balance(gap: bytes) -> int:
    gap = _STRING.sub(b"", gap)
    return gap.count(b"[") + gap.count(b"{") - gap.count(b"]") - gap.count(b"}")


def _broken(name: str, line: int) -> LakbError:
    return LakbError(f"{name}, line {line}: the JSON is cut short or broken from here on. Export it again.")


def _within_limit(text: bytes, name: str, line: int) -> bytes:
    if len(text) > MAX_RECORD_BYTES:
        raise LakbError(
            f"{name}, line {line}: one record is longer than {MAX_RECORD_BYTES >> 20} MiB, or the JSON is "
            "broken here. Export it again, with one record a line."
        )
    return text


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
    text = text[max(text.find(b"{"), 0) :]
    if b"NaN" in text or b"Infinity" in text:
        # JSON forbids these, but Python's encoder, which Open edX and several stores use, writes them.
        text = _NOT_FINITE.sub(lambda found: found[1] or b"null", text)
    try:
        return decode(text)
    except msgspec.ValidationError as error:
        return f"A field has the wrong type: {error}."
    except msgspec.DecodeError:
        return CUT_SHORT
    except UnicodeError:
        return "The text is not UTF-8, as JSON must be."
    except RecursionError:
        return "The record is nested too deeply."


def _unwrapped(listed: list[list[msgspec.Raw] | None], texts: list[bytes], lines: Sequence[int]) -> Texts:
    inner, inner_lines = [], []
    for items, text, line in zip(listed, texts, lines, strict=True):
        spans_lines, at = text.find(b"\n", 0, -1) >= 0, 0
        for item in map(bytes, items or ()):
            start = text.find(item, at) if spans_lines else 0
            inner.append(item)
            inner_lines.append(line := line + text.count(b"\n", at, start))
            if spans_lines:
                line, at = line + item.count(b"\n"), start + len(item)
    return inner, inner_lines
