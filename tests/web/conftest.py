import classroom
import pytest
from playwright.sync_api import sync_playwright
from programs import program
from servers import TOKEN, serving

from lakb.web.links import address


@pytest.fixture(scope="session")
def site(demo_kb):
    """A server on the demo institution."""
    with serving(demo_kb.folder.path) as served:
        yield served


@pytest.fixture(scope="session")
def small_kb(tmp_path_factory):
    """The small class. Tests must not change it."""
    return classroom.build(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def first(demo_kb):
    """The student at the top of the demo's first worklist."""
    return demo_kb.rows("worklist")[0]


@pytest.fixture(scope="module")
def visit(site):
    """`visit(view, run)` opens a page of the demo in a browser of a phone's width."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.set_default_timeout(60_000)
        page.goto(f"{site.url}/?token={TOKEN}")

        def opened(view, run):
            page.goto(site.url + address(view, run=run))
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            return page

        yield opened
        browser.close()
