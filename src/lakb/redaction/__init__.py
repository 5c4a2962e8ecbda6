"""Find people's ids, names and addresses in other text, such as a title or a file's name, and replace them."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
"""Scripts in which neither a name's parts nor the words around it are set off by spaces."""
_LETTER = rf"[^\W_{_UNSPACED}]"
SHORTEST_ID = 5
"""A shorter id could be any number or word."""


def spellings(ids: Iterable[str | None], names: Iterable[str | None], texts: pl.Series) -> set[str]:
    """The ways, in lower case, in which `texts` could spell these ids, addresses and full names."""
    long_ids = {id_.lower() for id_ in ids if id_ and len(id_) >= SHORTEST_ID}
    return long_ids | {form for name in _likely(names, texts) for form in _forms(name)}


def containing(texts: pl.Series, phrases: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """The index of each text that has any of the lower-case phrases, perhaps inside a word, and those phrases."""
    if phrases := sorted(phrases):
        found = texts.str.to_lowercase().str.extract_many(phrases, overlapping=True)
        yield from found.to_frame("found").with_row_index().filter(found.list.len() > 0).iter_rows()


def split_at(text: str, phrases: Iterable[str]) -> list[str]:
    """The text in pieces, of which every second one is one of the phrases, as whole words in any letter case."""
    pattern = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    return re.split(rf"(?i)(?<!{_LETTER})({pattern})(?!{_LETTER})", text) if pattern else [text]


def _likely(names: Iterable[str | None], texts: pl.Series) -> pl.Series:
    """The names, in lower case, of which every word occurs somewhere in `texts`."""
    lower = pl.Series(list(names), dtype=pl.String).drop_nulls().str.to_lowercase()
    words = lower.str.extract_all(r"[^\s,]+")
    distinct = words.explode().drop_nulls().unique().to_list()
    if not distinct:
        return lower.clear()
    seen = texts.str.to_lowercase().str.extract_many(distinct, overlapping=True).explode()
    return lower.filter(words.list.eval(pl.element().is_in(seen.implode())).list.all())


def _forms(name: str) -> list[str]:
    """The ways in which a title or a file's name spells it. One word alone could be any word."""
    words = name.replace(",", " ").split()
    if len(words) < 2:
        return [name] if re.search(rf"@|[{_UNSPACED}]{{2}}", name) else []
    orders = (words, [words[-1], *words[:-1]], [*words[1:], words[0]])
    joined = [gap.join(order) for order in orders for gap in (" ", "_", "-", ".", "")]
    return [name, f"{words[-1]}, {' '.join(words[:-1])}", *joined]
