"""Which runs and students a user's name gives them."""

import pytest
from pyoxigraph import Literal, NamedNode, Quad, Store

from lakb.casework.users import Role, User
from lakb.kb.names import Names
from lakb.ontology.terms import ATTR, LAKB
from lakb.queries.scope import seen_by, summary_of
from lakb.queries.snapshot import Snapshot

NAMES = Names("https://lakb.example/id/", b"key")
TUTORS = {
    "split": ["t1", "t1", "5", None],
    "split 2/é'": ["t1", "t1"],
    "shared": [None, None],
    "old": ["t9", "t9"],
}
"""Each student's tutor, by run. The same students are in all of them."""
STAFF = [
    ("split", "3", {ATTR.username: "t1", ATTR.email: "t1@college.test"}),
    ("split", "5", {ATTR.username: "t2"}),
    ("split", "6", {ATTR.username: "5"}),
    ("shared", "5", {ATTR.username: "t2"}),
    ("shared", "2", {ATTR.username: "admin", ATTR.visitor: "yes"}),
    ("shared", "8", {ATTR.username: "gone", LAKB.hasWithdrawn: True}),
]


@pytest.fixture(scope="module")
def build():
    store = Store()

    def add(subject, values):
        for term, value in values.items():
            if value is not None:
                store.add(Quad(subject, term, value if isinstance(value, NamedNode) else Literal(value)))

    def enrol(run, id_, values):
        person = NamedNode(NAMES.person(NAMES.pseudonym(id_)))
        add(person, {LAKB.personId: id_})
        values = values | {LAKB.person: person, LAKB.inRun: NamedNode(NAMES.run(run))}
        add(NamedNode(NAMES.enrolment(run, NAMES.pseudonym(id_))), values)

    for run, tutors in TUTORS.items():
        facts = {LAKB.runId: run, LAKB.course: run[:5].upper(), LAKB.students: len(tutors)}
        add(NamedNode(NAMES.run(run)), facts | {LAKB.caseloads: len(set(tutors)) if any(tutors) else None})
        for number, tutor in enumerate(tutors):
            enrol(run, f"s{number}", {LAKB.role: LAKB.StudentRole, LAKB.tutor: tutor})
    for run, id_, values in STAFF:
        enrol(run, id_, values | {LAKB.role: LAKB.StaffRole})
    return Snapshot(store, {"base_iri": NAMES.base}, {})


@pytest.mark.parametrize(
    ("user", "sees"),
    [
        (User("T1", Role.TUTOR), "2 students in split, all of split 2/é'"),
        (User("T1@college.test", Role.TUTOR), "2 students in split, all of split 2/é'"),
        (User("3", Role.TUTOR), "2 students in split, all of split 2/é'"),
        # t2's id is a colleague's user name, so the caseload of "5" is not theirs.
        (User("t2", Role.TUTOR), "all of shared"),
        (User("t2", Role.LEAD), "all of shared, all of split"),
        (User("t9", Role.LEAD, ("SPLIT",)), "all of old, all of split, all of split 2/é'"),
        (User("t2", Role.LEAD, ("old", "removed")), "all of old"),
        (User("admin", Role.LEAD), "nobody, since they lead no run of this build"),
        (User("gone", Role.TUTOR), "nobody, since no enrolment has this tutor"),
        (User("s0", Role.LEAD), "nobody, since they lead no run of this build"),
        (User('" } ?e ?p ?o {', Role.TUTOR), "nobody, since no enrolment has this tutor"),
        (User("t1", Role.TUTOR, ("split",), launched=True), "2 students in split"),
        (
            User("t1", Role.TUTOR, ("SPLIT", "Old"), launched=True),
            "nobody, since no enrolment has this tutor",
        ),
    ],
)
def test_what_a_user_sees(build, user, sees):
    assert summary_of(build, user) == sees


def test_a_students_other_runs_and_a_split_class_stay_hidden(build):
    snapshot = seen_by(build, User("t1", Role.TUTOR))
    assert list(snapshot.enrolments(snapshot.person("s0"))) == ["split", "split 2/é'"]
    assert sorted(id_.value for _, id_ in snapshot.links(LAKB.personId)) == ["s0", "s1"]
    assert [snapshot.allows(Role.LEAD, run) for run in TUTORS] == [False, True, False, False]
