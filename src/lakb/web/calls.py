"""A request as plain data, which can be sent to a worker process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qsl

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.web.replies import RefusedError

FORM = "application/x-www-form-urlencoded"


@dataclass(frozen=True)
class Call:
    folder: Folder
    """The knowledge base. Students' data is read through the snapshot, and never from here."""
    max_bytes: int
    """The limit on a query's result."""
    method: str = "GET"
    url: str = ""
    """Without its query string."""
    raw_path: str = "/"
    path_parameters: Mapping[str, str] = field(default_factory=dict)
    query_string: bytes = b""
    accept: str = ""
    content_type: str = ""
    body: bytes = b""

    @property
    def parameters(self) -> dict[str, str]:
        """Those in the query string."""
        pairs = decoded_pairs(self.query_string)
        if len(dict(pairs)) < len(pairs):
            raise LakbError("Each parameter takes one value, and one was given twice.")
        return dict(pairs)

    @property
    def page(self) -> int:
        """The page of a long list that is asked for, from 1."""
        text = self.parameters.get("page", "1")
        if not (text.isdecimal() and len(text) < 9 and int(text)):
            raise LakbError("page must be a whole number from 1.")
        return int(text)

    @property
    def form(self) -> dict[str, list[str]]:
        """The values of each field of the form that was posted."""
        if self.content_type != FORM:
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Post the form as {FORM}.")
        fields: dict[str, list[str]] = {}
        for name, value in decoded_pairs(self.body):
            fields.setdefault(name, []).append(value)
        return fields


def decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise LakbError("The request is not in UTF-8.") from None


def decoded_pairs(data: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(decoded(data), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise LakbError("The request's parameters are not in UTF-8.") from None
