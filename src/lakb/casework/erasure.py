"""The erasure list: who was forgotten, kept as hashes of their pseudonyms and so as neither id nor IRI."""

import hashlib
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lakb.errors import LakbError
from lakb.kb.folder import BusyError, Folder
from lakb.kb.names import pseudonym_of

FILE = "erased"


@dataclass(frozen=True)
class Erasures:
    folder: Folder
    tokens: tuple[str, ...]

    @classmethod
    def of(cls, folder: Folder) -> "Erasures":
        # The manifest is read first, since an erasure lengthens the list before it changes that.
        applied = folder.manifest().get("erased", 0)
        tokens = sorted(set(folder.lines(FILE)) - {""})
        if len(tokens) < applied or not all(re.fullmatch("[0-9a-f]{64}", token) for token in tokens):
            raise damaged_list(folder.path)
        return cls(folder, tuple(tokens))

    @classmethod
    def if_any(cls, folder: Folder) -> "Erasures":
        """For commands that also work without a knowledge base."""
        return cls.of(folder) if (folder.path / "manifest.json").exists() else cls(folder, ())

    def add(self, ids: Iterable[str]) -> "Erasures":
        tokens = sorted({*self.tokens, *(_token(pseudonym_of(self.key, id_)) for id_ in ids)})
        self.folder.write(FILE, "".join(token + "\n" for token in tokens))
        return Erasures(self.folder, tuple(tokens))

    @cached_property
    def key(self) -> bytes:
        return self.folder.key()

    def among(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids that were forgotten."""
        return {id_ for id_ in ids if self.covers(pseudonym_of(self.key, id_))} if self.tokens else set()

    def covers(self, pseudonym: str) -> bool:
        return _token(pseudonym) in self._listed

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self.tokens)


def once_applied(folder: Folder) -> Erasures:
    """The list, once the current build lacks everyone on it. A reader waits here for an erasure under way."""
    while len((erasures := Erasures.of(folder)).tokens) > folder.built().get("erased", 0):
        try:
            with folder.writing(wait=False):
                if len(Erasures.of(folder).tokens) > folder.built().get("erased", 0):
                    raise LakbError(
                        "An erasure was cut short. To finish it, run `lakb forget` again, or `lakb build`."
                    )
        except BusyError:
            time.sleep(0.05)
    return erasures


def damaged_list(folder: Path) -> LakbError:
    return LakbError(
        f"{folder / FILE} is missing or damaged. Restore it from a backup: without it, people who were forgotten "
        "would come back."
    )


def _token(pseudonym: str) -> str:
    return hashlib.sha256(f"erased {pseudonym}".encode()).hexdigest()
