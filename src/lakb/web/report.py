"""The server's views as one self-contained HTML file."""

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.kb.names import pseudonym_in
from lakb.queries.casework import check_tutor
from lakb.text import user_name
from lakb.web.links import anchor
from lakb.web.rendering import render_report
from lakb.web.store_view import StoreView, pseudonymous_view
from lakb.web.views import RUN_VIEWS, View, run_view
from lakb.web.views.overview import overview
from lakb.web.views.student import extended_profile
from lakb.web.views.student import student as student_data
from lakb.web.views.week import week

MAX_PROFILES = 200


def report(
    folder: Folder,
    run: str | None = None,
    student: str | None = None,
    pseudonymous: bool = False,
    tutor: str | None = None,
) -> str:
    """The HTML of a report on the knowledge base in `folder`: by default, the overview and each live worklist.

    With `run`, it holds that run's views and the profiles of the students on its worklist. With `student`, it
    holds only that student's profile, in the `run` if one is given. With `pseudonymous`, it shows only what a
    default export holds. With `tutor`, it holds only that tutor's week, in the `run` if one is given.
    """
    if tutor is not None and (student is not None or pseudonymous):
        raise LakbError("A tutor's list is a report of its own. Leave out --student and --pseudonymous.")
    whole = StoreView(folder).open()
    snapshot = pseudonymous_view(folder).open() if pseudonymous else whole
    run = None if run is None else whole.run_id(run)
    views: list[View] = []
    students: list[str] = []
    if tutor is not None:
        check_tutor(whole, user_name(tutor))
        views = [View("week", week(whole, run, tutor, page=None))]
    elif student is not None:
        person = whole.person(student)
        whole.enrolments(person, run)
        students = [pseudonym_in(person.value) if pseudonymous else student]
    elif run is not None:
        by_name = {name: run_view(snapshot, name, run, page=None) for name in RUN_VIEWS}
        views = list(by_name.values())
        if (worklist := by_name["worklist"].data)["summary"].live:
            students = [row["student"] for row in worklist["page"].rows[:MAX_PROFILES]]
    else:
        runs = overview(snapshot)
        live = sorted(row["run"] for row in runs["live"])
        views = [View("overview", runs), *(run_view(snapshot, "worklist", id_, page=None) for id_ in live)]
    sections = {anchor(view.name, view.run): view for view in views}
    for id_ in students:
        profile = extended_profile(snapshot, id_, run)
        sections[anchor("student", id_)] = View("student", student_data(snapshot, profile, run), run)
    return render_report(sections, run, snapshot.manifest["as_of"], pseudonymous)
