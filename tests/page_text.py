"""Read a page's HTML as its reader would."""

import html
import re


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def students_in(page):
    """The ids of the students whose names link to their profiles, in order."""
    return re.findall(r'<bdi><a href="/student\?id=([^&"]+)', page)
