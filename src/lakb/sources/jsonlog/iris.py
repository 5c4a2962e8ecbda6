"""Take out of an IRI whatever points at a person, an attempt or a session."""

import hashlib
import re
from functools import lru_cache

SHARED_PARAMETER = re.compile(
    r"[dpv]|ou|id|(?:cm|chapter|page|(?:sub)?content|sco|course|lesson|module|unit|section|slide|item|video|quiz"
    r"|activity|resource|assessment|assignment)[_-]?(?:id|code|name|key)?"
)
"""Chooses a resource, and is kept."""
PERSONAL_PARAMETER = re.compile(
    r"user|student|learner|person|member|author|owner|actor|name|mail|login|account|attempt|(?<!as)sess|token"
    r"|auth|(?<!as|de)sig|registration|search|query|code|endpoint|utm_"
    r"|^(?:[qtu]|[su]id|key|ver|version|lang|time|start|ts|_)$"
)
"""Differs between people or visits, and is dropped. Any other parameter is kept as a digest."""
COURSE_PARAMETER = re.compile(
    r"(?!user|student|learner|auth).*code|(?:short)?name|key|q|ver|version|lang|start|session"
)
"""Would be dropped, but in a course's own IRI may be all that tells it from another."""

_PEOPLE = r"/(?:users?|u|profiles?|people|persons?|members?|students?|learners?|authors?)"
_PERSON = re.compile(rf"({_PEOPLE}/|/~)[^/?#]+|(/|^)[^/?#]*(?:@|%40)[\w.-]+\.[a-z]{{2,}}(?=[/?#]|$)", re.I)
_VISIT = re.compile(
    r"/(?:(?:attempts?|submissions?|registrations?|certificates?)/|sessions?/[\w-]{12}).*", re.I
)
_LAST_PERSON = re.compile(rf"(?:(?:{_PEOPLE}/|/~|/|^)\*|/profile(?:\.php)?)/?(?:[?#].*)?$", re.I)
_IRI = re.compile(r"(?:([a-zA-Z][\w+.-]*://)(?:[^/?#]*@)?([^/?#]*))?(.*)", re.DOTALL)


@lru_cache(1 << 16)
def shared_iri(iri: str | None, of_course: bool = False) -> str | None:
    """The IRI as it is for everybody; None if it points only at a person."""
    origin, rest = split_iri(iri or "")
    rest = re.sub(r";[\w.-]+=[^/?#]*", "", rest)
    rest = re.sub(
        r"\?([^#]*)|(?<=#)([^?]*=.*)", lambda query: _shared_query(query, of_course), rest
    ).removesuffix("#")
    shared = _LAST_PERSON.sub(
        "", _VISIT.sub("", _PERSON.sub(lambda found: (found[1] or found[2]) + "*", rest))
    )
    if shared != rest and not shared.strip("/#"):
        return None
    return origin + shared or None


def shared_title(iri: str | None, title: str | None) -> str | None:
    """A title, unless it came with a personal path: then it may well be personal too."""
    own, shared = (re.split("[?#;]", split_iri(each or "")[1])[0] for each in (iri, shared_iri(iri)))
    return title if title and own == shared else None


def split_iri(iri: str) -> tuple[str, str]:
    """The scheme and host, with no user name, and all the rest."""
    scheme, host, rest = _IRI.match(iri).groups("")  # type: ignore[union-attr]
    return scheme + host, rest


def _shared_query(query: re.Match[str], of_course: bool) -> str:
    kept = []
    for pair in filter(None, (query[1] or query[2] or "").split("&")):
        name = pair.partition("=")[0].lower()
        if SHARED_PARAMETER.fullmatch(name):
            kept.append(pair)
        elif not PERSONAL_PARAMETER.search(name) or (of_course and COURSE_PARAMETER.fullmatch(name)):
            kept.append(hashlib.sha256(pair.encode()).hexdigest()[:8])
    return ("?" if kept and query[1] else "") + "&".join(kept)
