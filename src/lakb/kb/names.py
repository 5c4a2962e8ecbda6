"""IRIs. A person's is a keyed hash of their id, so it is stable across builds and reveals nothing."""

import hmac
import re
from dataclasses import dataclass
from urllib.parse import quote

from lakb.keys import key_of
from lakb.text import xml_safe

PERSON = "person/"
ENROLMENT = "enrolment/"
LOG_ENTRY = "log/"
USER = "user/"
COURSE = "course/"
RECORDS = "records/"
PSEUDONYM_LENGTH = 20
TAG_LENGTH = 12


@dataclass(frozen=True)
class Iris:
    """Makes the IRIs under a base."""

    base: str

    def person(self, pseudonym: str) -> str:
        return self.base + PERSON + pseudonym

    def user(self, name: str) -> str:
        """A member of staff, by the name under which they sign in, tutor and record contacts."""
        return self.base + USER + segment(name)

    def run(self, run: str) -> str:
        return f"{self.base}run/{segment(run)}"

    def within(self, run: str | None) -> str:
        """The start of the IRIs of things in a run, or in the institution as a whole."""
        return self.base if run is None else self.run(run) + "/"

    def enrolment(self, run: str, pseudonym: str) -> str:
        return self.within(run) + ENROLMENT + pseudonym


@dataclass(frozen=True)
class Names(Iris):
    """With the folder's key, it also makes people's pseudonyms."""

    key: bytes

    def pseudonym(self, person: str) -> str:
        return pseudonym_of(self.key, person)

    def tag(self, *parts: object) -> str:
        """A short name that changes with `parts`, and from which they cannot be guessed."""
        return self.pseudonym(key_of(*parts))[:TAG_LENGTH]


def pseudonym_of(key: bytes, person: str) -> str:
    return hmac.digest(key, xml_safe(person).encode(), "sha256").hex()[:PSEUDONYM_LENGTH]


def pseudonym_in(iri: str) -> str:
    """The pseudonym in a person's or an enrolment's IRI."""
    return iri[-PSEUDONYM_LENGTH:]


def segment(text: str) -> str:
    """`text` as one segment of an IRI's path. Dots alone are escaped, since `..` would mean the parent."""
    return quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")


def folder_of(class_name: str) -> str:
    """The path under which nodes of a class are named: `association-rule/` for AssociationRule."""
    return re.sub(r"(?<!^)(?=[A-Z])", "-", class_name).lower() + "/"
