"""The erasure list: who was forgotten, kept as hashes of their pseudonyms and so as neither id nor IRI."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.kb.names import pseudonym_of

FILE = "erased"


@dataclass(frozen=True)
class Erasures:
    key: bytes
    tokens: tuple[str, ...]

    @classmethod
    def of(cls, folder: Folder) -> "Erasures":
        tokens = sorted(set(folder.lines(FILE)) - {""})
        if len(tokens) < folder.manifest().get("erased", 0) or not all(
            re.fullmatch("[0-9a-f]{64}", t) for t in tokens
        ):
            raise LakbError(
                f"{folder.path / FILE} is missing or damaged. Restore it from a backup: without it, people who "
                "were forgotten would come back."
            )
        return cls(folder.key(), tuple(tokens))

    @classmethod
    def if_any(cls, folder: Folder) -> "Erasures":
        """For commands that also work without a knowledge base."""
        return cls.of(folder) if (folder.path / "manifest.json").exists() else cls(b"", ())

    def add(self, folder: Folder, ids: Iterable[str]) -> "Erasures":
        tokens = sorted({*self.tokens, *(_token(pseudonym_of(self.key, id_)) for id_ in ids)})
        folder.write(FILE, "".join(token + "\n" for token in tokens))
        return Erasures(self.key, tuple(tokens))

    def among(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids that were forgotten."""
        return {id_ for id_ in ids if self.covers(pseudonym_of(self.key, id_))} if self.tokens else set()

    def covers(self, pseudonym: str) -> bool:
        return _token(pseudonym) in self._listed

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self.tokens)


def _token(pseudonym: str) -> str:
    return hashlib.sha256(f"erased {pseudonym}".encode()).hexdigest()
