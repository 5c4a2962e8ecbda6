"""When a text names an assessment or a resource.

Moodle's titles start with a kind, as in "Assignment: Essay", which its pages do not show. So the part after the first
colon is a name too. Letter case does not matter.
"""

from pyoxigraph import Literal

_AFTER_KIND = ": "


def names_of(title: str) -> set[str]:
    """In lower case, the texts that name what has this `title`."""
    return {title.lower(), title.lower().partition(_AFTER_KIND)[2]} - {""}


def is_named(variable: str, name: str) -> str:
    """A SPARQL expression that says whether the title in `variable` has this `name`."""
    title, wanted = f"LCASE(STR({variable}))", Literal(name.lower())
    return f'({title} = {wanted} || STRAFTER({title}, "{_AFTER_KIND}") = {wanted})'
