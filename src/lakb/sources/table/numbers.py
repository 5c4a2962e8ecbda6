"""Numbers as people write them: with decimal commas, thousands marks or a per cent sign."""

import polars as pl

_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"


def parse_numbers(texts: pl.Series, small: bool) -> tuple[pl.Series, pl.Series]:
    """The numbers, null where there is none; and which texts could mean two numbers.

    `1,234` is read as the rest of the column suggests, or as a fraction if all values must be `small`.
    """
    plain = texts.cast(pl.Float64, strict=False)
    if plain.null_count() == texts.null_count():
        return plain, pl.repeat(False, len(texts), eager=True)
    texts = texts.str.normalize("NFKC").str.replace("−", "-")
    texts = texts.str.replace_all(r"[\s'’]+(\d{3})\b|\s*%$|^%\s*", "$1")
    point, comma, either = (texts.str.contains(shape) for shape in (_WITH_POINT, _WITH_COMMA, _EITHER_WAY))
    points, commas = (point & ~comma).any(), (comma & ~point).any()
    if small or points == commas:
        comma_is_decimal = texts.str.contains(",", literal=True)
    else:
        comma_is_decimal = pl.repeat(commas, len(texts), eager=True)
    standard = (
        pl.when(comma & (~point | comma_is_decimal))
        .then(texts.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .when(point)
        .then(texts.str.replace_all(",", "", literal=True))
    )
    unclear = either.fill_null(False) & (not small and points == commas)
    return pl.select(standard.cast(pl.Float64, strict=False)).to_series(), unclear
