"""Turn views into HTML. Templates get only plain data, so they cannot query the store."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lakb.text import PRIORITIES, contact_text, counted, percent
from lakb.web import charts
from lakb.web.links import Links
from lakb.web.views import RUN_VIEWS, View

STYLESHEET = Path(__file__).parent / "static" / "lakb.css"


def render_page(view: View, as_of: str, pseudonymous: bool) -> str:
    """The server's page for `view`. Its footer gives the date `as_of`, and says if ids are `pseudonymous`."""
    return _render(
        "page.html",
        view=view.name,
        data=view.data,
        run=view.run,
        links=Links(),
        as_of=as_of,
        pseudonymous=pseudonymous,
    )


def render_report(sections: Mapping[str, View], run: str | None, as_of: str, pseudonymous: bool) -> str:
    """One file with the views in `sections`, by anchor, titled with `run`. The rest is as in `render_page`."""
    return _render(
        "report.html",
        sections=sections,
        run=run,
        style=STYLESHEET.read_text(encoding="utf-8"),
        links=Links(frozenset(sections)),
        as_of=as_of,
        pseudonymous=pseudonymous,
    )


def render_error(title: str, message: str) -> str:
    """A page with the heading `title`, that explains an error in `message`."""
    return _render("error.html", title=title, message=message)


def render_sign_in(message: str | None, provider: bool = False, launch: str | None = None) -> str:
    """The sign-in page, with any `message` about what went wrong, and a link to the identity `provider` if any.

    With `launch`, the page only links to that address, in a new window.
    """
    style = STYLESHEET.read_text(encoding="utf-8")
    return _render("sign-in.html", message=message, provider=provider, launch=launch, style=style)


def figure(value: Any, largest: float | None = None) -> str:
    """A `value` as text, with about three significant digits if it is a float.

    In a table, `largest` is the column's largest value, so that all its cells get the same number of decimals.
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        size = abs(value if largest is None else largest)
        text = f"{value:z,.{1 if size >= 10 else 2 if size >= 1 else 3}f}"
        return text.rstrip("0").rstrip(".") if largest is None else text
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _spark_path(values: Sequence[int], top: int, weeks: int, width: float) -> str:
    """The bars of a sparkline 120 wide and 34 high, each taking the share `width` of its week.

    A list has a sparkline for every student, and a template would take ten times as long to work them out.
    """
    step = 120 / weeks
    return "".join(
        f"M{step * (week + (1 - width) / 2):.1f} 33v-{32 * value / top:.1f}h{step * width:.1f}V33z"
        for week, value in enumerate(values)
    )


def _table_columns(
    rows: Sequence[Mapping[str, Any]], keys: Iterable[str], drawn: Collection[str]
) -> dict[str, float | None]:
    """The columns that hold any value, each with its largest magnitude if it is shown as plain numbers."""
    columns: dict[str, float | None] = {}
    for key in keys:
        if values := [row[key] for row in rows if row[key] is not None]:
            numeric = isinstance(values[0], int | float) and key not in drawn
            columns[key] = max(abs(v) for v in values if isinstance(v, int | float)) if numeric else None
    return columns


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("lakb.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "contact_text": contact_text,
        "counted": counted,
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    environment.globals |= {
        "charts": charts,
        "spark_path": _spark_path,
        "table_columns": _table_columns,
        "RUN_VIEWS": RUN_VIEWS,
        "PRIORITIES": PRIORITIES,
    }
    return environment
