"""Answer the forms that log a contact and take it back."""

from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode

from lakb import recording
from lakb.casework.contacts import Contact
from lakb.casework.users import SERVER_TOKEN_USER
from lakb.errors import LakbError
from lakb.queries.snapshot import Snapshot
from lakb.recording.resolver import ContactRequest
from lakb.web.calls import Call
from lakb.web.links import address, enrolment_anchor
from lakb.web.replies import RefusedError, Reply, redirect
from lakb.web.routing import not_found_on_error

_PAGES_WITH_FORMS = {address(view) for view in ("week", "worklist", "student")}


def log_contact(snapshot: Snapshot, call: Call) -> Reply:
    """Log the contact in the form, in the user's name, and go back to the student's place on the page."""
    form = _form(snapshot, call)
    student, run = _field(form, "student") or "", _field(form, "run")
    with not_found_on_error():
        snapshot.enrolments(snapshot.person(student), run)
    user, note = snapshot.user, _field(form, "note") or ""
    request = ContactRequest(
        student,
        run=run,
        by=user.name if user and user != SERVER_TOKEN_USER else None,
        result=_field(form, "result"),
        note=note.replace("\r\n", "\n").strip(),
        # A browser sends nothing for boxes that are unticked, so a page's form also has an empty `action`.
        kinds=tuple(filter(None, form["action"])) if "action" in form else None,
    )
    return _back(form, recording.record_once(snapshot, call.folder, request))


def undo_contact(snapshot: Snapshot, call: Call) -> Reply:
    """Take back the contact with the form's `id`. One that is already gone is no error: it was a second click."""
    form = _form(snapshot, call)
    try:
        return _back(form, recording.take_back(snapshot, _field(form, "id") or ""))
    except recording.NotTheirsError as error:
        raise RefusedError(HTTPStatus.FORBIDDEN, str(error)) from None


def _form(snapshot: Snapshot, call: Call) -> dict[str, list[str]]:
    if snapshot.casework is None:
        raise RefusedError(HTTPStatus.FORBIDDEN, "This server shows only pseudonyms, and logs no contacts.")
    return call.form


def _field(form: dict[str, list[str]], name: str) -> str | None:
    if len(form.get(name, [])) > 1:
        raise LakbError(f"The field {name} takes one value.")
    return form[name][0] if name in form else None


def _back(form: dict[str, list[str]], contact: Contact | None) -> Reply:
    """The address is put together anew, so that a form cannot send anyone to another site."""
    path, _, query = (_field(form, "back") or "").partition("?")
    if path not in _PAGES_WITH_FORMS:
        path, query = address("week"), ""
    query = query and f"?{urlencode(parse_qsl(query, keep_blank_values=True))}"
    return redirect(
        path + query + (f"#{enrolment_anchor(contact.run, contact.pseudonym)}" if contact else "")
    )
