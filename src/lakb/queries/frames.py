"""A query's rows as a pandas frame."""

from datetime import date, datetime
from typing import Any

import pandas


def data_frame(columns: list[str], rows: list[list[Any]]) -> pandas.DataFrame:
    """A column that holds only dates, or only times with a zone, becomes `datetime64`."""
    frame = pandas.DataFrame(rows, columns=columns)
    for place, name in enumerate(columns):
        values = [row[place] for row in rows if row[place] is not None]
        kinds = set(map(type, values))
        if kinds == {date}:
            frame[name] = frame[name].astype("datetime64[s]")
        elif kinds == {datetime} and all(value.tzinfo for value in values):
            frame[name] = pandas.to_datetime(frame[name], utc=True)
    return frame
