"""Write the demo's tables and ask for their build, without overwriting anything of the user's."""

from pathlib import Path

from lakb.demo import generate
from lakb.demo.history import add_history
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.keys import key_of
from lakb.pipeline.request import Request, last_request, request_for

MARK = ".lakb-demo"
"""Holds a hash of the tables as they were written, by which edits to them are noticed."""


def prepare(folder: Folder, output: Path, seed: int, students: int) -> Request:
    last = last_request(folder)
    if last and not all(
        (Path(source) / MARK).exists() or Path(source) == output.absolute() for source in last["sources"]
    ):
        raise LakbError(f"{folder.path} holds your own data. Give the demo another folder with --kb.")
    mark = output / MARK
    if output.is_file() or (
        any(output.glob("*")) and not (mark.exists() and mark.read_text("ascii") == _hash(output))
    ):
        raise LakbError(
            f"{output} holds files that the demo did not write. Name another folder with --output."
        )
    demo = generate(seed, students)
    demo.write(output)
    mark.write_text(_hash(output), encoding="ascii")
    request = request_for(folder, output, demo.as_of, None, {"timezone": demo.timezone})
    add_history(folder, demo.outreach)
    return request


def _hash(folder: Path) -> str:
    return key_of(
        [
            (file.name, file.is_file() and file.read_bytes())
            for file in sorted(folder.iterdir())
            if file.name != MARK
        ]
    )
