"""A table gives the same records however it was saved, and damage never passes unnoticed."""

import csv
import gzip
import io
import json
import re
import zipfile
from datetime import UTC, date, datetime

import polars as pl
import pytest
import xlsxwriter
from exports import catalogue, read
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from moodle_downloads import as_csv, log, view, visit

from lakb.errors import LakbError
from lakb.sources import archives
from lakb.sources.table import delimited
from lakb.sources.table import text as decoding

SAMPLES = {
    "plain": "run,person,assessment,submitted,score\n"
    "R,007,Épreuve,2025-09-13 10:00,62.5\nR,8,Épreuve,2025-10-02 11:30,\nR,9,b,2025-10-03 09:00,40\n",
    "log": log(
        view(11, "quiz", 31, "Quiz: Été, 1", time="2025-10-02 11:30"),
        visit(12, time="2025-09-13 10:00"),
        visit(13, time="2025-09-13 09:00"),
    ),
    "dump": "eventname,userid,courseid,contextinstanceid,timecreated\n"
    "\\mod_page\\event\\course_module_viewed,11,5,31,1757757600\n\\core\\event\\course_viewed,12,5,5,1757757700\n",
    "gradebook": "First name,Last name,Email address,Quiz: Été (Real),Course total (Real)\n"
    "Learner,É,a@x.example,8.5,8.5\nLearner,B,b@x.example,-,-\n",
    "forum": "id,discussion,parent,userid,userfullname,created,privatereplyto\n"
    "1,8,0,11,Learner É,2025-09-13 10:00,0\n2,8,1,12,Learner B,2025-10-02 11:30,0\n",
    "participants": "First name,Last name,Email address,Roles\n"
    "Learner,É,a@x.example,Student\nTutor,B,b@x.example,Teacher\n",
    "canvas": "Student,ID,SIS Login ID,Section,Été (101),Final Score\n"
    '    Points Possible,,,,20.5,(read only)\n"É, Learner",11,l1,A,15.5,75.61\n"B, Learner",12,l2,A,EX,0\n',
}


def cells(change):
    return lambda rows: [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


def dates(spelling):
    def respell(cell):
        return f"{datetime.fromisoformat(cell):{spelling}}" if re.match(r"\d{4}-", cell) else cell

    return lambda rows: as_csv(cells(respell)(rows))


def workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        typed = cells(
            lambda cell: (
                datetime.fromisoformat(cell)
                if re.match(r"\d{4}-", cell)
                else float(cell)
                if re.fullmatch(r"[1-9][\d.]*|0", cell) and cell.count(".") < 2
                else cell
            )
        )
        sheet = book.add_worksheet()
        for line, row in enumerate(typed(rows)):
            sheet.write_row(line, 0, row)
    return content.getvalue()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def open_document(rows):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(f"<table:table-row>\n{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    names = " ".join(f'xmlns:{name}="{space}:{name}:1.0"' for name in ("office", "table", "text"))
    table = f'<table:table table:name="S">{body}</table:table>'
    sheet = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {names}>{sheet}</office:document-content>",
        }
    )


def parquet(rows):
    content = io.BytesIO()
    pl.DataFrame(rows[1:], rows[0], orient="row").write_parquet(content)
    return content.getvalue()


WAYS = {
    "semicolons and decimal commas": lambda rows: as_csv(
        cells(lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell))(rows), delimiter=";"
    ),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "Windows code page": lambda rows: as_csv(rows).encode("cp1252"),
    "CR": lambda rows: as_csv(rows, lineterminator="\r"),
    "CRLF": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "no last line end": lambda rows: as_csv(rows).rstrip(),
    "header case and spaces": lambda rows: as_csv(
        [[f" {name if '(' in name else name.upper()} " for name in rows[0]], *rows[1:]]
    ),
    "columns reversed": lambda rows: as_csv(row[::-1] for row in rows),
    "title above": lambda rows: as_csv([["Export of 1 October"], [], *rows]),
    "empty rows": lambda rows: as_csv([rows[0], [], *rows[1:], [""] * len(rows[0]), []]),
    "day first": dates("%d/%m/%Y %H:%M"),
    "month first": dates("%m/%d/%y %I:%M %p"),
    "points": dates("%d.%m.%Y, %H:%M"),
    "month names": dates("%d %b %Y %H:%M"),
    "with an offset": dates("%Y-%m-%dT%H:%M:%S+00:00"),
    "XLSX": workbook,
    "ODS": open_document,
    "JSON": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
    "Parquet": parquet,
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
}


def content(found):
    return {table: sorted(frame.rows(), key=repr) for table, frame in found.records("R")}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    work = tmp_path_factory.mktemp("samples")
    return {name: content(read(work, {"download": text})) for name, text in SAMPLES.items()}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_the_same_records(tmp_path, expected, sample, way):
    saved = WAYS[way](list(csv.reader(io.StringIO(SAMPLES[sample]))))
    assert content(read(tmp_path, {"download": saved})) == expected[sample]


@pytest.mark.parametrize("sample", ["dump", "forum", "canvas"])
def test_numeric_ids_that_pandas_wrote_as_floats(tmp_path, expected, sample):
    text = re.sub(r"(?m)(?:(?<=,)|^)(\d+)(?=,|$)", r"\1.0", SAMPLES[sample])
    assert content(read(tmp_path, {"download": text})) == expected[sample]


def test_a_zip_is_a_folder(tmp_path, expected):
    (tmp_path / "R.zip").write_bytes(zipped({"log": SAMPLES["log"], "__MACOSX/._log": b"\0\5"}))
    found = catalogue(tmp_path, tmp_path / "R.zip")
    assert (content(found), found.notes) == (expected["log"], [])


def times(*texts):
    return {"events.csv": as_csv([["run", "person", "time"], *(["R", 1, text] for text in texts)])}


@pytest.mark.parametrize("name", ["Ñ", "Ærø ½ ©", "Ã©", "Иван", "王小明", "علي", "é ✓ 🎓", "“x” – €"])
def test_utf_8_is_never_taken_for_a_code_page(tmp_path, name):
    found = read(tmp_path, {"enrolments.csv": f"run,person,name\nR,1,{name}\n"})
    assert found.records("R").enrolments["name"].item() == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Студент Первый", "cp1251"),
        ("Uczeń Żółty", "cp1250"),
        ("Μαθητής Πρώτος", "cp1253"),
        ("Niño Año", "cp1252"),
    ],
)
def test_the_code_page_in_which_excel_saved_a_file_is_detected_and_named(tmp_path, name, encoding):
    found = read(tmp_path, {"enrolments.csv": f"run,person,name\nR,1,{name}\n".encode(encoding)})
    assert found.records("R").enrolments["name"].item() == name
    assert f"Windows-{encoding[2:]}" in found.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "26年 11月 2日 15:15",
        "2026年 11月 2日(月曜日) 15:15",
        "26/11/2 15:15:00",
        "2026/11/02 午後3:15",
        "2026. 11. 2. 오후 3:15",
        "الاثنين، 2 نوفمبر 2026، 3:15 م",
        "lunes, 2 de noviembre de 2026, 15:15",
        "2 nov. 26, 15:15",
        "2 ноября 2026 г., 15:15",
        "Nov 2, 2026 3:15 PM",
        "02-Nov-26 15:15",
    ],
)
def test_dates_in_other_languages(tmp_path, text):
    assert read(tmp_path, times(text)).records("R").events["time"].item() == datetime(
        2026, 11, 2, 15, 15, tzinfo=UTC
    )


def test_colons_may_separate_cells(tmp_path, expected):
    rows = csv.reader(io.StringIO(SAMPLES["gradebook"]))
    assert content(read(tmp_path, {"download": as_csv(rows, delimiter=":")})) == expected["gradebook"]


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("title", ["", "Marks, autumn\n"])
def test_commas_in_names_and_decimals_are_no_separator(tmp_path, separator, title):
    rows = "".join(f"R;{number};Learner, No {number};{number},5;a, b\n" for number in range(10))
    text = f"{title}run;person;name;grade;remark\n{rows}".replace(";", separator)
    assert read(tmp_path, {"enrolments.csv": text}).records("R").enrolments["grade"].max() == 9.5


def test_another_code_page_can_be_named(tmp_path):
    files = {"enrolments.csv": "run,person,name\nR,1,Студент Первый\n".encode("cp1251")}
    found = read(tmp_path, files, reading={"encodings": ["windows-1251"]})
    assert found.records("R").enrolments["name"].item() == "Студент Первый"


def test_day_and_month_are_never_swapped_silently(tmp_path):
    with pytest.raises(LakbError, match=r"line 2, column 'time'.*'01/02/2025'.*reading.date_order"):
        read(tmp_path, times("01/02/2025", "03/02/2025"))
    found = read(tmp_path, times("01/02/2025"), reading={"date_order": "mdy"})
    assert found.records("R").events["time"].dt.date().item() == date(2025, 1, 2)


def test_the_order_is_decided_from_the_whole_column(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    found = read(tmp_path, times(*["01/02/2025"] * 20, "01/13/2025"))
    assert found.records("R").events["time"].min() == datetime(2025, 1, 2, tzinfo=UTC)


def test_the_hours_that_summer_time_skips_and_repeats_are_read(tmp_path):
    found = read(tmp_path, times("2025-03-30 01:30", "2025-10-26 01:30"), timezone="Europe/London")
    assert found.records("R").events["time"].dt.strftime("%H:%M").to_list() == ["01:30", "00:30"]


def test_a_few_bad_rows_pass_and_more_stop_the_build(tmp_path):
    assert read(tmp_path, times(*["2025-01-01"] * 99, "soon")).tallies[0].read == 99
    with pytest.raises(LakbError, match=r"line 100: .*2 of 100 rows .* reading.max_rejected allows 1%"):
        read(tmp_path, times(*["2025-01-01"] * 98, "soon", "later"))


QUICK = settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
ANYTHING = {"max_rejected": 1, "date_order": "dmy"}


@QUICK
@pytest.mark.parametrize("sample", SAMPLES)
@given(data=st.data())
def test_a_garbled_table_is_refused_or_accounts_for_every_line(tmp_path, sample, data):
    header, body = SAMPLES[sample].encode().split(b"\n", 1)
    at, lost = data.draw(st.integers(0, len(body))), data.draw(st.sampled_from([0, 1, 5, 1000]))
    noise = data.draw(st.sampled_from([b'"', b",", b"\n", b";", b"9" * 25, b"-"]) | st.binary(max_size=4))
    body = body[:at] + noise + body[at + lost :]
    try:
        found = read(tmp_path, {"download": header + b"\n" + body}, reading=ANYTHING)
    except LakbError:
        return
    for run in found.runs:
        found.load(run, date(2030, 1, 1))
    assert found.tallies[0].rows >= len([line for line in body.splitlines() if re.search(rb"\w", line)]) - (
        b'"' in body and b"\n" in noise  # A quoted cell may hold a line end.
    )


@QUICK
@pytest.mark.parametrize("way", ["XLSX", "ODS", "JSON", "Parquet", "gzip"])
@given(data=st.data())
def test_a_file_cut_short_is_never_a_shorter_table(tmp_path, way, data):
    saved = WAYS[way](list(csv.reader(io.StringIO(SAMPLES["log"]))))
    with pytest.raises(LakbError):
        read(tmp_path, {"download": saved[: data.draw(st.integers(0, len(saved) - 1))]})


@QUICK
@given(size=st.integers(1, 60), notes=st.lists(st.text(' ,"\nxé', max_size=6), min_size=1, max_size=6))
def test_cells_are_split_as_the_csv_module_splits_them_whatever_the_block_size(
    tmp_path, monkeypatch, size, notes
):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    text = as_csv([["run", "person", "name"], *(["R", n, note] for n, note in enumerate(notes))])
    found = read(tmp_path, {"enrolments.csv": text}).records("R").enrolments
    assert found["name"].to_list() == [note.strip() or None for note in notes]


@pytest.mark.parametrize("bad", ['R,2,"Open', "R,2", "R,2,a,b"])
def test_a_malformed_row_costs_one_line_and_cells_may_span_lines(tmp_path, bad):
    text = f'run,person,name\nR,1,"Two\nlines"\n{bad}\nR,3,5" disk\nR,4,"a, b"\n'
    found = read(tmp_path, {"enrolments.csv": text}, reading=ANYTHING)
    assert found.records("R").enrolments["name"].to_list() == ["Two\nlines", '5" disk', "a, b"]
    assert [line for line, _ in found.tallies[0].rejected] == [4]


def test_lines_are_counted_through_cells_that_span_them(tmp_path):
    text = 'run,person,name,role\nR,1,"a\n\nb",student\nR,2,c,pilot\n'
    assert read(tmp_path, {"enrolments.csv": text}, reading=ANYTHING).tallies[0].rejected[0][0] == 5


def test_archives_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    padded = times(*["2025-01-01"] * 100_000)["events.csv"].encode()
    nested = SAMPLES["plain"]
    for _ in range(archives.MAX_NESTING + 1):
        nested = zipped({"inner.zip": nested}, zipfile.ZIP_STORED)
    refused = {
        "300 times its size": [gzip.compress(padded), zipped({"events.csv": padded})],
        "nested 3 deep": [nested],
        "limit of 3 files": [zipped(dict.fromkeys("abcd", ""))],
    }
    for message, contents in refused.items():
        for packed in contents:
            with pytest.raises(LakbError, match=message):
                read(tmp_path, {"download": packed})


def test_rows_and_sheets_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 19)
    monkeypatch.setattr(decoding, "MAX_LINE_CHARS", 1 << 20)
    with pytest.raises(LakbError, match="a line is longer than the limit of 1 MB"):
        read(tmp_path, times("2025-01-01", "x" * (3 << 20)))
    with pytest.raises(LakbError, match="more than the limit of 4,096 columns"):
        read(tmp_path, {"events.csv": "run,person,time" + ",x" * 5000 + "\n"})
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "run")
        sheet.write("XFD1000000", "stray")
    with pytest.raises(LakbError, match="a sheet reaches to"):
        read(tmp_path, {"events.xlsx": content.getvalue()})
    with zipfile.ZipFile(content) as book:
        parts = {name: re.sub(rb"<dimension[^>]*>", b"", book.read(name)) for name in book.namelist()}
    with pytest.raises(LakbError, match="row 1,000,000 and column 16,384, past the limit of 5,000,000"):
        read(tmp_path, {"events.xlsx": zipped(parts)})
    with zipfile.ZipFile(io.BytesIO(open_document([["run"]]))) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    for tag, what in (("row", "rows"), ("cell", "columns")):
        many = f'<table:table-{tag} table:number-{what}-repeated="9000"'
        parts["content.xml"] = parts["content.xml"].replace(f"<table:table-{tag}", many)
    with pytest.raises(LakbError, match="row 9,000 and column 9,000"):
        read(tmp_path, {"events.ods": zipped(parts)})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"%PDF-1.7\n\xe2\xe3\x8f\x01", "neither a table nor a log"),
        ("run,person,time\nR,1,2025-01-01\n".encode("utf-16-le"), "holds NUL bytes"),
        (",pupil,remark\n0,Learner One,x\n1,Learner Two,y\n", "line 1 has no.*It has pupil, remark"),
        ("run,persons,time\nR,1,2025-01-01\n", "nearest plain table is events.*Did you mean 'persons'"),
    ],
)
def test_a_file_that_is_not_read_is_named_with_the_reason(tmp_path, text, reason):
    with pytest.raises(LakbError, match=reason):
        read(tmp_path, {"other": text})
    assert re.match(
        f"R/other was not read.*{reason}", read(tmp_path, {"other": text, "log": SAMPLES["log"]}).notes[0]
    )


def test_a_missing_source_suggests_the_nearest(tmp_path):
    (tmp_path / "exports").mkdir()
    with pytest.raises(LakbError, match=r"no such file or folder\. Did you mean 'exports'"):
        catalogue(tmp_path, tmp_path / "export")
