"""Keep people's names out of the other texts of the records, such as the titles of resources."""

from collections.abc import Collection, Iterable

import polars as pl

from lakb.redaction import Phrases, phrases_for

COLUMNS = ("resource", "assessment", "title", "page", "site")


def nameless(frames: Iterable[pl.DataFrame], names: Iterable[str | None], stand_in: str) -> dict[str, str]:
    """A new text for each title or id in `frames` that holds a full name or an e-mail address."""
    columns = [frame[name] for frame in frames for name in COLUMNS if name in frame]
    phrases = phrases_for((), names)
    return replacements(columns, Phrases.of(phrases), stand_in) if phrases else {}


def replacements(columns: Iterable[pl.Series], phrases: Phrases, stand_in: str) -> dict[str, str]:
    """A new text for each value of the `columns` that holds one of the `phrases`."""
    new: dict[str, str] = {}
    for text in sorted({text for column in columns for text in column.unique().drop_nulls()}):
        if len(pieces := phrases.split(text)) > 1:
            # The number keeps "Resit for A" and "Resit for B" apart.
            new[text] = f"[{stand_in} {len(new) + 1}]".join(pieces[::2])
    return new


def retitled(frame: pl.DataFrame, new: dict[str, str], columns: Collection[str] = COLUMNS) -> pl.DataFrame:
    return frame.with_columns(pl.col(name).replace(new) for name in columns if new and name in frame)
