"""The lottery at the cut-off."""

import math
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import classroom
from hypothesis import given, settings
from hypothesis import strategies as st

import lakb
from lakb.casework import lottery
from lakb.casework.contacts import Contact
from lakb.casework.suggestions import Suggestion
from lakb.casework.worklist import DONE, HAND_OVER, Policy, drawn_worklists, worklists

TODAY = date(2025, 10, 11)


def ranking(priorities):
    return [
        Suggestion("R", f"s{rank}", rank, None, None, [], {"urn:call": priority})
        for rank, priority in enumerate(sorted(priorities), 1)
    ]


def drawn(students, capacity=4, contacts=(), earlier=(), day=TODAY, seed=0, on=True):
    policy = Policy(day, capacity, 14, 3, lottery=on)
    lists, draws = drawn_worklists(
        students, contacts, policy, lottery.Settled(lottery.results_of(earlier)), seed
    )
    return lists["R"].statuses, draws


def test_the_top_half_is_spared_and_the_rest_have_an_even_chance():
    listed = Counter(who for seed in range(1000) for who in drawn(ranking([2] * 10), seed=seed)[0])
    assert (listed.pop("s1"), listed.pop("s2")) == (1000, 1000)
    assert set(listed) == {"s3", "s4", "s5", "s6"} and all(450 < count < 550 for count in listed.values())


def test_there_is_no_draw_with_enough_places_between_unequal_needs_or_with_the_lottery_off():
    assert drawn(ranking([2] * 4))[1] == drawn(ranking([1] * 4 + [2] * 4))[1] == []
    _, draws = drawn(ranking([2] * 10))
    assert drawn(ranking([2] * 10), earlier=draws, on=False) == (
        dict.fromkeys(["s1", "s2", "s3", "s4"], "to do"),
        [],
    )


def test_a_loser_who_rises_to_the_top_gets_a_place():
    lost = [lottery.Draw("R", who, TODAY, 1, 0, won=False) for who in ("s2", "s3")]
    listed, _ = drawn(ranking([2] * 10), earlier=lost)
    assert "s2" in listed and "s3" not in listed


def test_those_who_are_handed_over_use_up_none_of_the_spared_places():
    students = ranking([1] * 10)
    students[:2] = (replace(student, actions={HAND_OVER: 1}) for student in students[:2])
    listed, draws = drawn(students)
    assert {"s3", "s4"} <= listed.keys() and {each.pseudonym for each in draws} == {"s5", "s6", "s7", "s8"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=30), st.integers(1, 8), st.randoms(use_true_random=True)
)
def test_over_a_term_no_place_is_empty_no_greater_need_waits_and_nobody_is_drawn_twice(
    priorities, capacity, random
):
    students, contacts, draws = ranking(priorities), [], []
    need = {student.pseudonym: student.actions for student in students}
    for day in (TODAY + timedelta(days) for days in range(0, 30, 3)):
        listed, new = drawn(students, capacity, contacts, draws, day)
        draws += new
        plain = worklists(students, contacts, Policy(day, capacity, 14, 3))["R"].statuses
        assert sorted(need[who]["urn:call"] for who in listed) == sorted(
            need[who]["urn:call"] for who in plain
        )
        assert {
            student.pseudonym for student in students[: math.ceil(capacity / 2)]
        } & plain.keys() <= listed.keys()
        assert all((each.pseudonym in listed) == each.won for each in new)
        assert drawn(students, capacity, contacts, draws, day) == (listed, [])
        for who in need:
            is_open = listed.get(who, DONE) != DONE
            if random.random() < (0.4 if is_open else 0.02):
                result = random.choice(["reached", "no-answer"])
                contacts.append(Contact("R", who, need[who], day, day, result=result, listed=is_open))
    assert len(draws) == len({each.pseudonym for each in draws})


def test_a_build_stores_its_draws_and_every_reader_and_later_build_keeps_to_them(tmp_path):
    tables = classroom.tables()
    tables["enrolments"] += [{"run": "R1", "person": f"away-{number}"} for number in range(6)]
    kb = classroom.build(tmp_path, tables, capacity=4, lottery=True)

    def stored():
        with kb.casework.reading() as database:
            return lottery.read_results(database)

    def listed():
        return {row["student"] for row in kb.rows("worklist")}

    ranked, draws = [row["student"] for row in kb.rows("ranking")], stored()
    won = {who: draws["R1", kb.names.pseudonym(who)] for who in ranked[2:6]}
    assert listed() == {*ranked[:2], *filter(won.get, won)} and len(draws) == 4
    in_graph = kb.rows("SELECT ?id { [] lakb:worklistRank [] ; lakb:person/lakb:personId ?id }")
    assert {row["id"] for row in in_graph} == (before := listed())

    loser = min(won, key=won.get)
    lakb.record(loser, kb=kb.folder.path)
    assert [row["student"] for row in kb.rows("log")] == [loser] and listed() == before
    classroom.rebuild(kb.folder.path, seed=7)
    assert (listed(), stored()) == (before, draws)
    assert [row["design"] for row in kb.effect()] == ["lottery"] * 3 + ["like-with-like"] * 3
    lakb.forget(loser, kb.folder.path)
    assert ("R1", kb.names.pseudonym(loser)) not in stored()

    with kb.casework.writing() as database:
        database.execute("DELETE FROM draws")
    classroom.rebuild(kb.folder.path, as_of=classroom.day(39), accept_changes=True)
    assert not stored()
