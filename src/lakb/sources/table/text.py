"""A text file's encoding, and its text in blocks of whole lines."""

import io
import unicodedata
from collections.abc import Iterator, Sequence

import chardet

from lakb.errors import LakbError
from lakb.sources.files import SourceFile

SAMPLE_BYTES = 8 << 20
MAX_LINE_CHARS = 16 << 20
MAX_CELL_LINES = 1000
ADVICE = 'Save it as UTF-8, or name its encoding, as in reading.encodings = ["cp1251"].'


def encoding_of(file: SourceFile, allowed: Sequence[str]) -> str | None:
    """Which of the `allowed` encodings the file has; None if it is not text."""
    with file.open() as stream:
        found = chardet.detect(
            stream.read(SAMPLE_BYTES),
            max_bytes=SAMPLE_BYTES,
            include_encodings=("ascii", "utf-8-sig", *allowed),
            no_match_encoding=allowed[-1],
        )["encoding"]
    return "utf-8" if found == "ascii" else found


def text_blocks(file: SourceFile, encoding: str, size: int) -> Iterator[bytes]:
    """The text as UTF-8 with LF line ends, in blocks of about `size` that end outside quotation marks."""
    try:
        with io.TextIOWrapper(file.open(), encoding) as stream:
            while block := stream.read(size):
                parts, quotes = [block], block.count('"')
                while (quotes % 2 or not parts[-1].endswith("\n")) and len(parts) <= MAX_CELL_LINES:
                    parts.append(stream.readline(MAX_LINE_CHARS))
                    quotes += parts[-1].count('"')
                    if len(parts[-1]) == MAX_LINE_CHARS:
                        raise LakbError(
                            f"{file.name}: a line is longer than the limit of {MAX_LINE_CHARS >> 20} MB."
                        )
                yield unicodedata.normalize("NFC", "".join(parts)).encode()
    except UnicodeError:
        raise LakbError(f"{file.name}: the text is damaged, or is not all {encoding}. {ADVICE}") from None
