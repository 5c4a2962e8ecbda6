"""Stream rows out of an XML file. Only the values that are asked for are ever held in memory."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO
from xml.parsers import expat

from lakb.errors import LakbError

BLOCK_BYTES = 1 << 20
MAX_VALUE, MAX_DEPTH = 1 << 16, 100

Row = dict[str, str]


def xml_rows(
    stream: IO[bytes], name: str, wanted: Mapping[str, Collection[str]]
) -> Iterator[tuple[str, Row]]:
    """Each wanted element's path, with its attributes, its wanted children's texts and its `owner`.

    Args:
        stream: The XML. A document type is refused, so no entity can be expanded or fetched.
        name: The file's name, for messages.
        wanted: The children to read, by the element's path, which is `parent/element`. The `owner` of a row
            is the `id` of the nearest wanted element around it.
    """
    collector = _Collector(name, wanted)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = collector.start, collector.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = collector.text, collector.refuse_doctype
    finished = False
    while not finished:
        finished = not (block := stream.read(BLOCK_BYTES))
        try:
            parser.Parse(block, finished)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise LakbError(f"{name} is not well-formed XML ({error}). Make the backup again.") from None
        yield from collector.rows
        collector.rows.clear()


@dataclass
class _Collector:
    name: str
    wanted: Mapping[str, Collection[str]]
    rows: list[tuple[str, Row]] = field(default_factory=list)
    tags: list[str] = field(default_factory=lambda: [""])
    open_rows: list[tuple[int, str, Row]] = field(default_factory=list)
    """The wanted elements that have not ended, each with its depth and path."""
    reading: str | None = None
    """The child of the innermost row whose text is being read."""

    def start(self, tag: str, attributes: Row) -> None:
        path, depth = f"{self.tags[-1]}/{tag}", len(self.tags)
        if depth > MAX_DEPTH:
            raise LakbError(f"{self.name}: elements are nested more than {MAX_DEPTH} deep.")
        self.tags.append(tag)
        self.reading = None
        around_depth, around_path, around = self.open_rows[-1] if self.open_rows else (0, "", {})
        if path in self.wanted:
            self.open_rows.append((depth, path, attributes | {"owner": around.get("id", "")}))
        elif around_path and around_depth == depth - 1 and tag in self.wanted[around_path]:
            self.reading, around[tag] = tag, ""

    def text(self, text: str) -> None:
        if self.reading:
            row = self.open_rows[-1][2]
            row[self.reading] += text
            if len(row[self.reading]) > MAX_VALUE:
                raise LakbError(f"{self.name}: <{self.reading}> has more than {MAX_VALUE:,} characters.")

    def end(self, tag: str) -> None:
        self.tags.pop()
        self.reading = None
        if self.open_rows and self.open_rows[-1][0] == len(self.tags):
            self.rows.append(self.open_rows.pop()[1:])

    def refuse_doctype(self, *declaration: object) -> None:
        raise LakbError(f"{self.name} declares a document type, which Moodle's backups never do.")
