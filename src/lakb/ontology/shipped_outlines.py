"""Generate `outlines.jsonl`: `python -m lakb.ontology.shipped_outlines`.

A shipped query that the file lacks still gives the right answer, but is parsed at each start.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from lakb.ontology import HOME, load_ontology
from lakb.ontology.outline import SHIPPED, line_for
from lakb.ontology.sparql_parser import parse_outline
from lakb.ontology.terms import SH


def shipped_lines() -> list[str]:
    """A line for each `.rq` file, each rule and SPARQL constraint, and each query that is a constant in Python."""
    ontology = load_ontology()
    texts = [file.read_text(encoding="utf-8") for file in HOME.parent.rglob("*.rq")]
    texts += [text.value for link in (SH.construct, SH.select, SH.ask) for _, text in ontology.links(link)]
    lines = {line_for(text, parse_outline(text)) for text in texts}
    for text in _constants():
        # A piece of an f-string is no query.
        with suppress(SyntaxError):
            lines.add(line_for(text, parse_outline(text)))
    return sorted(lines)


def _constants() -> Iterator[str]:
    for file in HOME.parent.rglob("*.py"):
        if "SELECT " in (source := file.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and re.search(r"SELECT .*\?\w", text := str(node.value)):
                    yield text


def write() -> None:
    """Replace the generated file."""
    SHIPPED.write_text("".join(f"{line}\n" for line in shipped_lines()), encoding="utf-8")


if __name__ == "__main__":
    write()
