"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def shows(output, shown):
    """Whether the output has the parts between the dots, in order, whatever the spacing.

    Every figure must be the same, except that a model's percentage may differ by a point between machines.
    """

    def near(percentage):
        return "(?:" + "|".join(str(int(percentage[0]) + step) for step in (-1, 0, 1)) + ")"

    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    parts = (re.sub(r"\d+(?=%)", near, part) for part in parts if part)
    return re.search(".*".join(rf"(?<!\d){part}(?!\d)" for part in parts), " ".join(output.split()))


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("Risk 41% ... 21 days", True),
        ("Risk 44%", False),
        ("20 days", False),
        ("1 days", False),
        ("mean 18.5 ... Risk", False),
    ],
)
def test_a_wrong_figure_in_an_example_is_noticed(shown, expected):
    assert bool(shows("Risk  42%, away for 21 days,\n mean 18.5", shown)) == expected


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(console|python)", text_of(p))], ids=name_of
)
def test_the_examples_run(page, own_kb, cli, tmp_path, monkeypatch):
    """A block whose fence names a file is saved as that file. Output that a block shows must appear."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, body in BLOCK.findall(text_of(page)):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(body, names)
        elif language == "console":
            for example in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                line, *shown = example.splitlines()
                program, *arguments = shlex.split(line, comments=True)
                result = cli(*arguments)
                assert (program, result.exit_code) == ("lakb", 0), (line, result.output)
                assert result.output.strip() or "-o" in arguments, line
                assert shows(result.output, "\n".join(shown)), (line, result.output)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page))):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_every_page_is_linked():
    links = {
        (page.parent / path).resolve()
        for page in PAGES
        for path in re.findall(r"\]\(([^)#]+)", text_of(page))
    }
    assert set(PAGES[1:]) - links == set()


def test_the_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert text_of(path) == text, "Run: python docs/generate.py"
