"""Triples as a data frame of N-Triples terms, with the columns s, p and o."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from pyoxigraph import QuadParser, RdfFormat, parse

from lakb.kb.names import PSEUDONYM_LENGTH

SCHEMA = {"s": pl.String, "p": pl.String, "o": pl.String}
GIVEN = ("facts", "stated", "inferred")
"""The parts of a build that its rules start from."""
S, P, O = pl.col("s"), pl.col("p"), pl.col("o")  # noqa: E741
HAS_BLANK_NODE = S.str.starts_with("_:") | O.str.starts_with("_:")
SUBJECTS_PSEUDONYM = S.str.strip_suffix(">").str.tail(PSEUDONYM_LENGTH)
"""As `names.pseudonym_in`, for subjects that are people or enrolments."""


def frame_of(triples: Iterable[Any]) -> pl.DataFrame:
    """From pyoxigraph triples, quads or tuples of terms."""
    terms = [str(triple[place]) for triple in triples for place in range(3)]
    return pl.DataFrame({name: terms[place::3] for place, name in enumerate(SCHEMA)}, schema=SCHEMA)


def together(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SCHEMA), *frames])


def scan(*files: Path) -> pl.LazyFrame:
    return pl.scan_parquet(list(files), glob=False)


def everything(build: Path, parts: Iterable[str] = (*GIVEN, "derived")) -> pl.LazyFrame:
    """The triples in a build's store, or in some of its parts. A triple may come twice."""
    return pl.concat(scan(build / f"{part}.parquet").select("s", "p", "o") for part in parts)


def write_ntriples(triples: pl.LazyFrame, target: Path) -> None:
    lines = triples.select("s", "p", "o", end=pl.lit("."))
    lines.sink_csv(target, include_header=False, separator=" ", quote_style="never")


@contextmanager
def in_file(triples: pl.LazyFrame, beside: Path) -> Iterator[Path]:
    """A temporary N-Triples file. It holds students' data, so it stays inside the private folder `beside`."""
    with TemporaryDirectory(dir=beside, prefix="scratch") as folder:
        write_ntriples(triples, file := Path(folder) / "graph.nt")
        yield file


def ntriples(triples: pl.DataFrame) -> str:
    return triples.select(pl.format("{} {} {} .\n", "s", "p", "o").str.join()).item()


def quads_of(triples: pl.DataFrame) -> QuadParser:
    return parse(ntriples(triples), RdfFormat.N_TRIPLES)
