"""Take forgotten people out of staged records under every id that they have."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from lakb.redaction import Phrases, phrases_for
from lakb.sources.aliases import Aliases, with_aliases
from lakb.sources.matching import Joined
from lakb.sources.reader import Tally
from lakb.sources.roster import other_ids
from lakb.sources.staging import Erased, Staged
from lakb.sources.titles import replacements, retitled

_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


def by_any_alias(erased: Erased, aliases: Aliases) -> Erased:
    """`erased`, but also picking those of whom some other id in the alias file was forgotten."""
    known = with_aliases(aliases.values(), aliases)
    people = {known[id_] for id_ in erased(list(known))}
    gone = set(with_aliases(people, aliases))

    def pick(ids: Iterable[str]) -> set[str]:
        listed = list(ids)
        return erased(listed) | gone.intersection(listed)

    return pick


def linked_ids(ids: set[str], joins: Mapping[str, Joined]) -> set[str]:
    """`ids`, and every id that was matched with one of them."""
    links = [
        {old, new}
        for joined in joins.values()
        for found in joined.ids.values()
        for old, new in found.items()
        if new
    ]
    while more := set().union(*(link for link in links if link & ids)) - ids:
        ids = ids | more
    return ids


def erase(groups: Sequence[Staged], forgotten: pl.DataFrame, joins: Mapping[str, Joined]) -> set[str]:
    """Remove what is left of the people on the `forgotten` roster, and give all their ids and names."""
    ids = linked_ids(set(forgotten["person"]), joins)
    theirs = [group.people().filter(pl.col("person").is_in(ids)) for group in groups]
    everything = pl.concat([forgotten, *theirs])
    names = ids | set(everything["name"].drop_nulls()) | set(everything["keys"].explode().drop_nulls())
    for group, found in zip(groups, theirs, strict=True):
        if len(found):
            group.rewrite(
                lambda rows: rows.filter(~pl.col("person").is_in(ids)) if "person" in rows else rows
            )
            group.lacks_people = True
    # The erasure list may lack some of these, such as the name of someone who was forgotten unseen.
    erase_mentions(groups, Phrases.of(phrases_for(names - set(everything["name"]), names)))
    return names


def erase_mentions(groups: Sequence[Staged], phrases: Phrases) -> None:
    """Replace the phrases in every text. One replacement serves all files, so that a resource keeps one id."""
    new = replacements(_texts(groups), phrases, "erased")
    for group in groups:
        if new and any(texts.is_in(list(new)).any() for texts in _texts([group])):
            group.rewrite(lambda rows: retitled(rows, new, _text_columns(rows)))
            group.lacks_people = True


def _text_columns(rows: pl.DataFrame) -> list[str]:
    """All that could mention someone, but for those that name the run or the row's own person."""
    own = ("run", "person", "name", *other_ids(rows))
    return [name for name, kind in rows.schema.items() if kind == pl.String and name not in own]


def _texts(groups: Sequence[Staged]) -> Iterator[pl.Series]:
    for group in groups:
        for rows in group.whole(*{part.table for part in group.parts}):
            yield from (rows[name].unique() for name in _text_columns(rows))


def redact_reasons(tally: Tally, erased: Erased, names: set[str]) -> None:
    """Replace the reasons for rejected rows that quote a forgotten person's id or name, as any cell may."""

    def words_in(reason: str) -> set[str]:
        quoted = ["".join(found) for found in _QUOTED.findall(reason)]
        return {*quoted, *(piece for text in quoted for piece in re.split(r"[\s,;|\"]+|\\[nt]", text))} - {""}

    reasons = {reason: words_in(reason) for _, reason in tally.rejected}
    words = set().union(*reasons.values())
    if gone := erased(words) | (words & names):
        tally.rejected = [
            (
                line,
                "the row is unreadable, and concerns someone who was forgotten."
                if reasons[reason] & gone
                else reason,
            )
            for line, reason in tally.rejected
        ]
