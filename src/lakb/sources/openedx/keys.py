"""Course and block keys, in the forms that Open edX has used."""

import re
from functools import lru_cache
from urllib.parse import unquote

_PART = r"[\w.~:-]+"
COURSE = rf"(?:course|ccx)-v1:{_PART}\+{_PART}\+{_PART}(?:\+ccx@\d+)?"
_BLOCK = re.compile(
    rf"(ccx-)?block-v1:({_PART}\+{_PART}\+{_PART}(?:\+ccx@\d+)?)\+type@({_PART})\+block@{_PART}"
)
_OLD_BLOCK = re.compile(rf"i4x://{_PART}/{_PART}/({_PART})/{_PART}")
_OLD_COURSE = re.compile(
    rf"^(?:https?://[^/]+)?/(?:courses|api/course_home/(?:v\d/)?\w+)/({_PART}/{_PART}/{_PART})"
)


@lru_cache(1 << 14)
def course_in(url: str | None) -> str | None:
    """The course that a URL, a path or a block key lies in."""
    url = unquote((url or "").partition("?")[0])
    if key := re.search(COURSE, url):
        return key[0]
    if block := _BLOCK.search(url):
        return f"{'ccx' if block[1] else 'course'}-v1:{block[2]}"
    old = _OLD_COURSE.match(url)
    return old[1] if old else None


def course_of(run: str) -> str:
    """A run's organisation and course number, which its reruns share."""
    return "+".join(re.split("[+/]", re.sub("^(course|ccx)-v1:", "", run))[:2])


def block_in(text: str | None) -> tuple[str, str] | None:
    """The last block key in a text, and the block's type."""
    text = unquote(text or "").replace(";_", "/")
    blocks = [*_OLD_BLOCK.finditer(text), *_BLOCK.finditer(text)]
    return (blocks[-1][0], blocks[-1].groups()[-1]) if blocks else None


def block_key(run: str, kind: str, name: str) -> str:
    """The key of a block that an event names only briefly."""
    if run.startswith(("course-v1:", "ccx-v1:")):
        prefix = "ccx-block-v1:" if run.startswith("ccx") else "block-v1:"
        return f"{prefix}{run.partition(':')[2]}+type@{kind}+block@{name}"
    return f"i4x://{run.rpartition('/')[0]}/{kind}/{name}"


@lru_cache(1 << 14)
def page_in(url: str | None, run: str) -> str | None:
    """The subsection that a URL shows or, where it names none, the unit."""
    path = unquote((url or "").partition("?")[0])
    if old := re.search(rf"/courseware/{_PART}/({_PART})", path):
        return block_key(run, "sequential", old[1])
    return next((block[0] for block in _BLOCK.finditer(path) if block[3] in ("sequential", "vertical")), None)
