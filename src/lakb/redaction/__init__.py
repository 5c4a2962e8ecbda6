"""Find people's ids, names and addresses in other text, such as a title or a file's name.

Texts are compared word by word, without letter case, accents or punctuation, so `José Quix` matches `jose_quix.pdf`.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from urllib.parse import unquote

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
"""Scripts that do not set words off by spaces. Each of their characters counts as a word."""
_WORD = re.compile(rf"\\[nrt]|([{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+)")
SHORTEST_ID = 5
"""A shorter id could be any number or word."""
MOST_WORDS = 12
ANY_PHRASE = "phrase"
"""On the erasure list once it holds a phrase."""


@dataclass(frozen=True)
class Phrases:
    """What to look for. A phrase is its folded words, with spaces between them."""

    may_start: Callable[[str], bool]
    has: Callable[[str], bool]

    @classmethod
    def of(cls, phrases: Collection[str]) -> "Phrases":
        return cls({phrase.partition(" ")[0] for phrase in phrases}.__contains__, set(phrases).__contains__)

    @classmethod
    def on_list(cls, erased: Callable[[list[str]], set[str]]) -> "Phrases":
        """Those that `as_listed` put on the erasure list, which holds only hashes."""
        return cls(
            cache(lambda word: bool(erased([f"starts {word}"]))),
            lambda text: bool(erased([f"phrase {text}"])),
        )

    def split(self, text: str) -> list[str]:
        """The text in pieces, of which every second one is a phrase. Percent-encoding is undone if it hides one."""
        # Quotes, backslashes and control characters stay encoded, since the text may be a literal's content.
        plain = unquote(re.sub(r"(?i)%(22|5c|[01].)", r"%25\1", text)) if "%" in text else text
        pieces = self._split(plain)
        return pieces if len(pieces) > 1 else [text]

    def _split(self, text: str) -> list[str]:
        if not any(map(self.may_start, folded := words(text))):
            return [text]
        spans = [found.span() for found in _WORD.finditer(text) if found[1]]
        pieces, done, first = [], 0, 0
        while first < len(folded):
            ends = (
                range(min(first + MOST_WORDS, len(folded)), first, -1)
                if self.may_start(folded[first])
                else ()
            )
            end = next((end for end in ends if self.has(" ".join(folded[first:end]))), None)
            if end:
                start, stop = spans[first][0], spans[end - 1][1]
                pieces += [text[done:start], text[start:stop]]
                done = stop
            first = end or first + 1
        return [*pieces, text[done:]]


def words(text: str) -> list[str]:
    return [_folded(word) for word in _WORD.findall(text) if word]


def phrases_for(ids: Iterable[str | None], names: Iterable[str | None]) -> set[str]:
    """The ways in which a text could spell these ids, addresses and full names."""
    long_ids = {" ".join(words(id_)) for id_ in ids if id_ and len(id_) >= SHORTEST_ID}
    return (long_ids | {form for name in names if name for form in _forms(name)}) - {""}


def as_listed(phrases: Collection[str]) -> set[str]:
    """What the erasure list must hash for `Phrases.on_list` to find the phrases."""
    starts = {f"starts {phrase.partition(' ')[0]}" for phrase in phrases}
    return {ANY_PHRASE, *starts, *(f"phrase {phrase}" for phrase in phrases)}


@lru_cache(1 << 17)
def _folded(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word)).casefold()


def _forms(name: str) -> Iterator[str]:
    """In either order, with or without middle names, and run together. One word alone could be any word."""
    parts = [" ".join(words(part)) for part in name.replace(",", " ").split()]
    if len(parts := list(filter(None, parts))) < 2:
        if parts and re.search(rf"@|[{_UNSPACED}]{{2}}", name):
            yield parts[0]
        return
    first, *_, last = parts
    for order in (parts, [last, *parts[:-1]], [*parts[1:], first], [first, last], [last, first]):
        yield from (" ".join(order), "".join(order).replace(" ", ""))
