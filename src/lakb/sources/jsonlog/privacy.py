"""Keep people out of the ids and titles of runs and resources, which default exports show."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote

import msgspec
import polars as pl

from lakb.sources.jsonlog.iris import split_iri
from lakb.sources.jsonlog.log import Log

EXPORTED = ("run", "course", "resource", "page", "title")
MAX_WORDS = 8
FEW_USERS = 3

_WORD = re.compile(r"[^\W_]+")
Words = tuple[str, ...]


def without_people(log: Log, fields: Sequence[str] = EXPORTED) -> Log:
    """The log with its own people's ids and names masked in IRIs, and with no title that holds one.

    A full name, an address or a code of letters and digits gives someone away wherever it stands. A plain
    word may be there by chance, so it is masked only in a resource that this person used. Platforms number
    people and resources alike, so a number is masked only if hardly anyone else used the resource.
    """
    owners: dict[Words, set[int]] = defaultdict(set)
    for code, actor in enumerate(log.actors):
        for label in _labels(actor.person, actor.name):
            owners[label].add(code)
    for person, name in {(act.subject or act.teacher, act.subject_name) for act in log.acts}:
        for label in _labels(person, name):
            owners.setdefault(label, set())
    openers = {label[0] for label in owners}

    @lru_cache(None)
    def mentions(text: str) -> list[tuple[int, int, Words]]:
        return list(_mentions(text, owners, openers))

    suspects: dict[int, dict[str, str]] = defaultdict(dict)
    for code, act in enumerate(log.acts):
        for name in fields:
            if (text := getattr(act, name)) and mentions(text):
                suspects[code][name] = text
    users: dict[str, set[int]] = defaultdict(set)
    visits = log.rows.select("act", "actor").filter(pl.col("act").is_in(list(suspects)))
    for code, actors in visits.group_by("act").agg(pl.col("actor").unique()).iter_rows():
        for name in suspects[code].keys() - {"run", "course"}:
            users[suspects[code][name]].update(actors)

    acts = list(log.acts)
    for code, found in suspects.items():
        for name, text in found.items():
            used_by = set() if name in ("run", "course") else users[text]
            spans = [span for *span, label in mentions(text) if _identifies(label, owners[label], used_by)]
            if spans:
                safe = None if name in ("title", "course") else _masked(text, spans)
                acts[code] = msgspec.structs.replace(acts[code], **{name: safe})
    return replace(log, acts=acts)


def _labels(person: str | None, name: str | None) -> Iterator[Words]:
    """The ways in which a text may mention someone. Very short ones would match by chance."""
    short_id = re.split("[/:=]", (person or "").rstrip("/"))[-1]
    for text in filter(None, dict.fromkeys((short_id, short_id.partition("@")[0], name))):
        words = tuple(_WORD.findall(unquote(text).casefold()))
        if len("".join(words)) >= 4:
            yield words
            if text == name:
                yield (words[-1], *words[:-1])


def _identifies(label: Words, owners: set[int], users: set[int]) -> bool:
    joined, is_theirs = "".join(label), not owners.isdisjoint(users)
    if joined.isdigit():
        return is_theirs and len(users) <= FEW_USERS
    return is_theirs or (len(joined) >= 6 and (len(label) > 1 or not joined.isalpha()))


def _mentions(
    text: str, labels: dict[Words, set[int]], openers: set[str]
) -> Iterator[tuple[int, int, Words]]:
    """Where labels stand in the unescaped text. A host is no mention, nor is a resource's own `id=7`."""
    text = unquote(text)
    found = list(_WORD.finditer(text, len(split_iri(text)[0])))
    words = [word[0].casefold() for word in found]
    for first, word in enumerate(words):
        for last in range(first, min(first + MAX_WORDS, len(words))) if word in openers else ():
            label, start = tuple(words[first : last + 1]), found[first].start()
            if label in labels and not (word.isdigit() and first == last and text[start - 1 : start] == "="):
                yield start, found[last].end(), label


def _masked(iri: str, spans: list[list[int]]) -> str:
    text, kept, at = unquote(iri), [], 0
    for start, end in spans:
        if start >= at:
            kept.append(text[at:start])
        at = max(at, end)
    return "*".join([*kept, text[at:]])
