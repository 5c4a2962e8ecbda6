"""Ids, names and addresses that are planted in every text column do not leave, and do not outlive `forget`."""

import io
import os
import pty
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import classroom
import polars as pl
import pytest
from classroom import QUIET, STEADY, day, rebuild
from privacy_search import traces

import lakb
from lakb.files import private_file
from lakb.redaction import Phrases, phrases_for
from lakb.web.report import report

ID, NAME, ADDRESS = "zq70050", "Zebulon Quartz", "zquartz@example.org"
PLANTED = f"{ID.upper()} {NAME} {ADDRESS}"
NEEDLES = (ID, "Zebulon", "zquartz")


def planted_class():
    """The student is in another run than the texts that mention them, all of which the whole class uses."""
    content, other = classroom.tables(), classroom.tables("R2")
    other["enrolments"].append({"run": "R2", "person": ID, "name": NAME, "email": ADDRESS})
    resource, work = f"feedback/{ID}.pdf", f"resit-{NAME.replace(' ', '_')}"
    content["runs"][0] |= {"course": f"C {PLANTED}", "modality": PLANTED, "kind": PLANTED}
    content["enrolments"][0] |= {"home_town": PLANTED, "tutor": PLANTED}
    content["resources"] = [
        {
            "run": "R1",
            "resource": resource,
            **dict.fromkeys(("title", "activity", "site", "page"), f"For {PLANTED}"),
        }
    ]
    content["assessments"] = [
        {
            "run": "R1",
            "assessment": work,
            "title": f"Extension for {PLANTED} (medical)",
            "due": day(20),
            "page": PLANTED,
        }
    ]
    for row in content["events"]:
        row |= {"resource": resource, "activity": PLANTED}
    content["submissions"] = [
        {"run": "R1", "person": who, "assessment": work, "submitted": day(4), "score": 60} for who in STEADY
    ]
    content["posts"] = [
        {
            "run": "R1",
            "person": who,
            "thread": PLANTED,
            "post": f"{n} {PLANTED}",
            "parent": f"0 {PLANTED}",
            "time": day(3),
        }
        for n, who in enumerate(STEADY)
    ]
    return {name: rows + other.get(name, []) for name, rows in content.items()}


def exported(kb, form="ntriples", **options):
    kb.export(stream := io.BytesIO(), form, **options)
    return unquote(stream.getvalue().decode())


def as_tables(kb, form="csv", **options):
    """The names and the content of an export's files, as text."""
    kb.export(folder := kb.folder.path.parent / "tables", form, **options)
    read = {".parquet": lambda file: pl.read_parquet(file).write_csv()}
    texts = (file.name + read.get(file.suffix, Path.read_text)(file) for file in folder.iterdir())
    return unquote("\n".join(texts))


def test_planted_identifiers_neither_leave_nor_outlive_an_erasure(tmp_path):
    kb = classroom.build(
        tmp_path, planted_class(), only=["engagement", "network", "pathways", "habits"], minimum_group=3
    )
    assert all(needle.lower() in exported(kb, identified=True).lower() for needle in NEEDLES)
    assert all(needle.lower() in as_tables(kb, identified=True).lower() for needle in NEEDLES)
    leaving = [
        exported(kb),
        exported(kb, aggregate=True),
        exported(kb, run="R1"),
        exported(kb, "gexf"),
        # These go into the folder that held the identified tables.
        as_tables(kb, "parquet"),
        as_tables(kb, aggregate=True),
        as_tables(kb, run="R1"),
        report(kb.folder, "R1", pseudonymous=True),
    ]
    assert [needle for text in leaving for needle in NEEDLES if needle.lower() in text.lower()] == []
    assert "Extension for [withheld " in leaving[0]

    lakb.forget(ID, kb.folder.path)
    assert traces(kb.folder.path, *NEEDLES) == []
    rebuild(kb.folder.path)
    assert traces(kb.folder.path, *NEEDLES) == []
    assert len(kb.rows("missed-work", run="R1")) == 2
    content = planted_class()
    content["enrolments"].pop()
    classroom.write(tmp_path / "data", content)
    assert traces(rebuild(kb.folder.path).folder.path, *NEEDLES) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("José Quixworth", "Resit: jose_quixworth.pdf"),
        ("José Quixworth", "Resit: Jose\u0301%20Quixworth.pdf"),
        ("Anna Maria Vexley", "Resit: Vexley,\u00a0Anna.pdf"),
        ("Siobhan O'Zarrell", "Resit: Siobhan O’Zarrell.pdf"),
        ("山田 太郎", "Resit: 山田太郎.pdf"),
    ],
)
def test_a_name_is_found_however_it_is_spelt(name, text):
    phrases = Phrases.of(phrases_for([], [name]))
    assert phrases.split(text)[::2] == ["Resit: ", ".pdf"]
    assert phrases.split("Anna and José, 山田") == ["Anna and José, 山田"]


def test_the_names_of_what_few_used_stay_out_of_exports_and_stay_for_tutors(tmp_path):
    content = classroom.tables()
    content["resources"] = [
        {"run": "R1", "resource": "page", "title": "Week 1"},
        {"run": "R1", "resource": "sick-note", "title": "Ann's resit"},
    ]
    content["events"].append(
        {"run": "R1", "person": QUIET, "time": f"{day(3)} 10:00", "resource": "sick-note"}
    )
    kb = classroom.build(tmp_path, content)
    default, identified = exported(kb), exported(kb, identified=True)
    assert [text in default for text in ("Week 1", "Ann's", "sick-note")] == [True, False, False]
    assert "Ann's resit" in identified
    assert [text in as_tables(kb) for text in ("Week 1", "Ann's", "sick-note")] == [True, False, False]


@pytest.mark.parametrize("allowed", [False, True])
def test_an_aggregate_export_has_rules_only_on_attributes_that_are_marked(tmp_path, allowed):
    people = [(f"p{n:03}", n % 2) for n in range(80)]
    content = {
        "runs": [{"run": "R", "start": day(0), "end": day(30)}],
        "enrolments": [
            {"run": "R", "person": who, "disability": "NY"[odd], "outcome": ("pass", "fail")[odd]}
            for who, odd in people
        ],
    }
    (rule := tmp_path / "allowed.ttl").write_text(
        "<https://w3id.org/lakb/attribute#disability> <https://w3id.org/lakb#shareableInAggregate> true .",
        encoding="utf-8",
    )
    kb = classroom.build(tmp_path, content, only=["associations"], rules=[rule] * allowed)
    assert "disability=Y" in str(kb.rows("association-rules"))
    assert ("disability" in exported(kb, aggregate=True)) == allowed
    assert ("disability" in as_tables(kb, aggregate=True)) == allowed
    assert "disability=" not in exported(kb) + as_tables(kb)


def test_a_file_being_written_has_no_name_until_it_is_whole(tmp_path):
    with private_file(tmp_path / "out.ttl") as stream:
        stream.write(b"half")
        assert list(tmp_path.iterdir()) == []
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("out.ttl", b"half")]


def test_the_list_of_rejected_rows_is_private(tmp_path, cli):
    content = classroom.tables()
    content["events"].append({"run": "R1", "person": QUIET, "time": "soon"})
    cli(
        "inspect",
        classroom.write(tmp_path / "data", content),
        "--rejected",
        tmp_path / "bad.csv",
        kb=tmp_path / "kb",
    )
    assert (tmp_path / "bad.csv").stat().st_mode & 0o077 == 0


def test_no_control_character_reaches_a_terminal(tmp_path):
    content = classroom.tables()
    for row in content["enrolments"]:
        row["name"] = "A\x9b2J"
    kb = classroom.build(tmp_path, content)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "LAKB_KB": str(kb.folder.path)}
    for arguments in (["query", "worklist", "--format", form] for form in ("table", "csv", "json", "xml")):
        reader, terminal = pty.openpty()
        subprocess.run(
            [sys.executable, "-m", "lakb", *arguments], stdout=terminal, env=environment, check=True
        )
        shown = os.read(reader, 1 << 16).decode()
        for end in (reader, terminal):
            os.close(end)
        assert "A\\x9b2J" in shown
        assert "\x9b" not in shown
