"""What a log report's English descriptions say: who did what, and where."""

import polars as pl

from lakb.sources.moodle.events import KINDS, PLACES, WITH_TARGET, classify

ID = r"with (?:the )?id '?(-?\d+)"
SUBJECT = r"^(?:The u|U)ser (?:with (?:the )?id:? )?'?-?\d+'?"
COURSE_ID = rf"course {ID}"
MODULE_ID = r"course module (?:with )?id '?(\d+)"


def parse(descriptions: pl.Series, event_names: pl.Series) -> pl.DataFrame:
    """For each row: person, cmid, module, place, kind, target, object and thread, or nulls."""
    text = pl.col("text")
    # A description has two parts that each repeat far more often than the whole: who, and what they did.
    rows = descriptions.to_frame("text").with_columns(who=text.str.extract(SUBJECT, 0))
    rows = rows.select("who", text=text.str.strip_prefix(pl.col("who").fill_null("")))
    people = rows.select(pl.col("who").unique()).with_columns(person=pl.col("who").str.extract(r"-?\d+", 0))
    rows = rows.join(people, on="who", how="left", maintain_order="left")
    rows = rows.join(_what(rows.select(text.unique())), on="text", how="left", maintain_order="left")
    if descriptions.has_nulls():
        name = pl.when(text.is_null()).then(event_names)
        rows = rows.with_columns(
            pl.col("kind").fill_null(classify(name, KINDS, "names")),
            pl.col("place").fill_null(classify(name, PLACES, "names")),
        )
    return rows.with_columns(person=pl.coalesce("by", "person")).drop("who", "text", "by")


def _what(texts: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")

    def found(pattern: str, within: pl.Expr = text) -> pl.Expr:
        return within.str.extract(pattern, 1)

    noted = pl.when(pl.col("kind").is_in(["start", "reply", *WITH_TARGET])).then(text)
    modules = "quiz|forum|wiki|book|lesson|glossary|workshop|chat|choice|feedback|scorm|assign"
    # Most descriptions have none of these meanings, which one search shows sooner than many.
    anything = "|".join(meaning.description for meaning in (*KINDS.values(), *PLACES.values()))
    telling = texts.filter(text.str.contains(anything)).with_columns(
        kind=classify(text, KINDS, "description"), place=classify(text, PLACES, "description")
    )
    return texts.join(telling, on="text", how="left").with_columns(
        cmid=found(MODULE_ID),
        module=pl.coalesce(
            found(r"^ (?:viewed|created) the '(\w+)' activity"),
            found(rf"the ({modules})(?:ment)? (?:activity )?with (?:the )?course module id"),
        ),
        by=found(rf"^(?: has had .* by the|The attempt with id .* by) user {ID}"),
        target=found(rf"(?:the|by) user {ID}", noted),
        object=found(rf"the (?:post|role|group) {ID}", noted),
        thread=found(rf"the discussion {ID}", noted),
    )
