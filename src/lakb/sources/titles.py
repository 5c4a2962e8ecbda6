"""Keep people's names out of the other texts of the records, such as the titles of resources."""

from collections.abc import Collection, Iterable

import polars as pl

from lakb.redaction import containing, spellings, split_at

COLUMNS = ("resource", "assessment", "title", "page", "site")


def nameless(
    frames: Iterable[pl.DataFrame],
    names: Iterable[str | None],
    stand_in: str,
    ids: Iterable[str] = (),
    columns: Collection[str] = COLUMNS,
) -> dict[str, str]:
    """A new text for each value of these `columns` that holds a full name, an e-mail address or one of the `ids`."""
    values = [frame[name].unique() for frame in frames for name in columns if name in frame]
    texts = pl.concat([pl.Series(dtype=pl.String), *values]).unique().drop_nulls().sort()
    new: dict[str, str] = {}
    for index, found in containing(texts, spellings(ids, names, texts)):
        if len(pieces := split_at(texts[index], found)) > 1:
            # The number keeps "Resit for A" and "Resit for B" apart.
            new[texts[index]] = f"[{stand_in} {len(new) + 1}]".join(pieces[::2])
    return new


def retitled(frame: pl.DataFrame, new: dict[str, str], columns: Collection[str] = COLUMNS) -> pl.DataFrame:
    return frame.with_columns(pl.col(name).replace(new) for name in columns if new and name in frame)
