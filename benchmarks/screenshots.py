"""Take the pictures in docs/images from a built demo knowledge base. Its tutor-1 gets a new token.

python benchmarks/screenshots.py KB
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import lakb
from lakb.casework.users import Role, User, add_user, remove_user, user_named
from lakb.web.links import address

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from servers import serving  # noqa: E402

WIDTH = 1160
TUTOR = "tutor-1"

if __name__ == "__main__":
    kb = lakb.open(sys.argv[1])
    first = next(
        row for row in kb.rows("worklist") if "gone quiet" in str(kb.rows("actions", student=row["student"]))
    )
    pictures = {
        "week": (address("week"), 760),
        "worklist": (address("worklist", run=first["run"]), 1000),
        "profile": (address("student", id=first["student"], run=first["run"]), 840),
        "forum": (address("forum", run=first["run"]), 1380),
        "groups": (address("groups", run=first["run"]), 960),
    }
    with kb.casework.writing() as database:
        if user_named(database, TUTOR):
            remove_user(database, TUTOR)
        token = add_user(database, User(TUTOR, Role.TUTOR))
    with serving(kb.folder.path, token="") as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, (path, height) in pictures.items():
            page.set_viewport_size({"width": WIDTH, "height": height})
            page.goto(f"{server.url}/?token={token}" if name == "week" else server.link)
            page.goto(server.url + path)
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(256, Image.Quantize.MEDIANCUT).save(
                ROOT / "docs" / "images" / f"{name}.png", optimize=True
            )
