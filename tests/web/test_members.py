"""The page of a group's members, and what a page says where a miner found nothing."""

import classroom
import pytest
from page_text import students_in, text_of

from lakb.errors import LakbError
from lakb.web import pages
from lakb.web.views import View
from lakb.web.views.members import members
from lakb.web.views.runs import run_summary


def members_page(kb, run, by, value, page=None):
    snapshot = kb.now()
    data = members(snapshot, run_summary(snapshot, run), by, value, page)
    return pages.html(snapshot, View("members", data, run)).body.decode()


def test_a_fired_rule_lists_its_students_with_their_reasons_and_its_definition(small_kb):
    page = members_page(small_kb, "R1", "rule", "GoneQuiet")
    assert students_in(page) == [classroom.QUIET]
    assert "was active in the course, and has stopped" in text_of(page)
    assert "No activity for 30 days" in text_of(page)


def test_the_values_of_a_property_and_its_absence_divide_the_class(small_kb):
    assert students_in(members_page(small_kb, "R1", "hasWithdrawn", "true")) == [classroom.LEFT]
    assert len(students_in(members_page(small_kb, "R1", "hasWithdrawn", "false"))) == 11
    assert len(students_in(members_page(small_kb, "R1", "outcome", None))) == 12


def test_a_level_has_its_name_and_definition_and_each_member_on_one_page(demo_kb, first):
    wanted = [row["student"] for row in demo_kb.rows("engagement", run=first["run"]) if row["level"] == "low"]
    shown = [members_page(demo_kb, first["run"], "engagementLevel", "LowEngagement", page) for page in (1, 2)]
    assert set(students_in("".join(shown))) == set(wanted)
    assert f"{len(wanted)} students" in text_of(shown[0])


@pytest.mark.parametrize(
    ("by", "value"), [("name", "Name of quiet-one"), ("", None), ("a> b", None), ("rule", "x"), ("role", "x")]
)
def test_an_unknown_group_or_a_private_property_is_refused(small_kb, by, value):
    with pytest.raises(LakbError):
        members_page(small_kb, "R1", by, value)
