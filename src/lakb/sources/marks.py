"""A gradebook's cells as scores out of 100."""

import polars as pl

from lakb.sources.table import Rows
from lakb.sources.table.numbers import parse_numbers
from lakb.sources.table.rows import NOTHING

LETTERS = ("F", "E", "D-", "D", "D+", "C-", "C", "C+", "B-", "B", "B+", "A-", "A", "A+")
"""The order of letter grades. Their bands differ between schemes, so a letter is never made a score."""
NOT_HANDED_IN = (
    "abs|abs[ie]|absente?|absence|ab|ausente|assente|abwesend|afwezig|missing|missed|dns|dna|ns|n/s|np|n/p|nr"
    "|no show|no submission|not (submitted|attempted|available|handed in)|non rendu|no presentado|in progress|-+"
    "|w|withdrawn|nb|н|н/я|неявка|缺考"
)
EXCUSED = r"ex|exc|excused|exempt(ed|é|ée)?|exent[oa]|disp(ensée?|ensad[oa])?|abj|entschuldigt|waived"


def parse_marks(texts: pl.Series, maximum: float | None = None) -> pl.DataFrame:
    """What each cell holds.

    Args:
        texts: One column's cells.
        maximum: The highest possible mark, which tells whether `1,234` can be over a thousand.

    Returns:
        Whether the work is `marked` or `excused`; its `points`, `percent` or `letter`'s place in `LETTERS`; and
        whether it is `unclear` which of two numbers is meant.
    """
    texts = texts.str.replace(r"^=\"(.*)\"$", "$1")
    words = texts.str.to_lowercase().str.strip_suffix(".")
    excused = words.str.contains(f"^({EXCUSED})$").fill_null(False)
    nothing = words.is_in([*NOTHING, "(read only)"]) | words.str.contains(f"^({NOT_HANDED_IN})$")
    # Moodle can show two forms in one cell, as in "8.00 (80.00 %)" and "B (8.00)".
    first = texts.str.replace(r"\s*\(.*\)$", "")
    percent, _ = parse_numbers(texts.str.extract(r"([-\d.,]+\s*%|%\s*[-\d.,]+)"), small=True)
    earned, possible = (
        parse_numbers(first.str.extract(r"^([\d.,]+)\s*/\s*([\d.,]+)$", at), True)[0] for at in (1, 2)
    )
    points, unclear = parse_numbers(
        first.set(first.str.contains("%").fill_null(False), None), (maximum or 0) < 1000
    )
    frame = pl.DataFrame(
        {
            "marked": ~(nothing.fill_null(True) | excused),
            "excused": excused,
            "points": points,
            "percent": percent.fill_null(100 * earned / possible),
            "letter": first.str.to_uppercase()
            .cast(pl.Enum(LETTERS), strict=False)
            .to_physical()
            .cast(pl.Float64),
            "unclear": unclear,
        }
    )
    return frame.with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in ("points", "percent"))


def marks(rows: Rows, at: int, maximum: float | None = None) -> pl.DataFrame:
    """`parse_marks` of a column. A row whose number is unclear is rejected."""
    cells = parse_marks(rows.text(at), maximum)
    rows.reject(cells["unclear"], at, "may have a decimal mark or a thousands mark.")
    return cells


def scores(cells: pl.DataFrame, maximum: float | pl.Series | None) -> pl.Series:
    """Scores from `marks`. Extra credit counts as 100, and a penalty below nothing as 0."""
    limit = pl.lit(maximum).cast(pl.Float64)
    share = pl.when(limit > 0).then(pl.col("points") * 100 / limit)
    return cells.select(pl.coalesce("percent", share).clip(0, 100).round(6)).to_series()


def assessed_work(
    rows: Rows, at: int, cells: pl.DataFrame, maximum: float | None, **ids: pl.Series | pl.Expr
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One assessment's rows of `submissions` and of `deadlines`.

    A mark that cannot be made a score is kept as `points`, and one that is not even that gets a note.

    Args:
        rows: The batch, whose rejected rows are passed over.
        at: The position of the assessment's column.
        cells: That column's `marks`.
        maximum: The highest possible mark, if it is known.
        ids: The `run`, `person` and `assessment`, and any other columns for `submissions`.
    """
    score = scores(cells, maximum)
    order = cells["points"] if cells["points"].filter(rows.alive).count() else cells["letter"]
    points = order.set(score.is_not_null(), None)
    if (unread := cells["marked"] & score.is_null() & points.is_null() & rows.alive).any():
        rows.tally.note(
            f"Column {rows.header[at]!r}: {unread.sum()} of its cells hold no number, the first in line "
            f"{rows.lines.filter(unread)[0]}. They count as work that is handed in and has no score."
        )
    work = rows.kept(**ids, score=score, points=points, marks=cells["marked"], excused=cells["excused"])
    return (
        work.filter("marks").drop("marks", "excused"),
        work.filter("excused").select("run", "person", "assessment", "excused"),
    )
