"""Tell people apart by their identifiers, never by their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

import msgspec

from lakb.sources.jsonlog.acts import GROUP, Actor
from lakb.sources.jsonlog.stream import UNDECODABLE
from lakb.sources.roster import hashed_mailbox
from lakb.sources.xapi.statement import Agent, ContextAgent

_AGENT = msgspec.json.Decoder(Agent)
_CONTEXT_AGENTS = msgspec.json.Decoder(list[ContextAgent] | None)
_TEACHING = re.compile("instructor|teacher|tutor|trainer|facilitator|assessor|grader", re.I)
UNIDENTIFIED = Actor(rejected="The actor has no account, mbox, mbox_sha1sum or openid.")


class Identity(NamedTuple):
    """An actor as one statement gives it. An account's name means something only on its `site`."""

    actor: Actor
    site: str | None = None


def identify(text: bytes) -> Identity:
    try:
        agent = _AGENT.decode(text)
    except UNDECODABLE:
        return Identity(UNIDENTIFIED)
    if agent.kind == "Group":
        return Identity(Actor(left_out=GROUP))
    if agent.account and agent.account.name is not None and str(agent.account.name).strip():
        site = re.sub(r"^\w+://(www\.)?", "", (agent.account.home or "").lower()).rstrip("/")
        return Identity(Actor(normalize("NFC", str(agent.account.name).strip()), agent.name or None), site)
    address = (agent.mbox or agent.mbox_sha1sum or "").strip().lower().removeprefix("mailto:")
    person = address or agent.openid
    return Identity(Actor(person, agent.name or None) if person else UNIDENTIFIED)


def instructor_in(instructor: bytes, context_agents: bytes) -> bytes | None:
    """The JSON of a context's instructor, whom xAPI 2.0 lists among the context's agents."""
    named = [instructor]
    with suppress(*UNDECODABLE):
        for each in _CONTEXT_AGENTS.decode(context_agents) or ():
            if any(_TEACHING.search(kind.rpartition("/")[2]) for kind in each.relevant_types or ()):
                named.append(bytes(each.agent))
    return next((text for text in named if identify(text).actor.person), None)


def resolve(identities: Sequence[Identity]) -> tuple[dict[Identity, Actor], dict[str, set[str]]]:
    """Each identity's actor, and people's other ids. `identities` are in order of their first statements.

    A hashed mailbox joins its plain form. An account name that several sites have stays with the first, so
    that a later log changes nobody's id, and is qualified for the others.
    """
    homes = {actor.person: site for actor, site in reversed(identities) if site}
    plain = {
        hashed_mailbox(actor.person): actor.person
        for actor, site in identities
        if site is None and actor.person and "@" in actor.person
    }
    other_ids = defaultdict(set, {address: {hashed} for hashed, address in plain.items()})
    for name, site in homes.items():
        other_ids[name or ""].add(f"{site}/{name}")

    def person(actor: Actor, site: str | None) -> str | None:
        if site and site != homes[actor.person]:
            return f"{site}/{actor.person}"
        return plain.get(actor.person or "", actor.person)

    return {each: msgspec.structs.replace(each.actor, person=person(*each)) for each in identities}, other_ids
