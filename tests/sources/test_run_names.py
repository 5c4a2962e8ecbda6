"""A run that is named after its folder or file keeps that name when the sources around it change."""

import shutil
from datetime import date

import pytest
from exports import write
from moodle_downloads import log, visit

from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files
from lakb.sources.naming import LastBuild

OLD, LIVE, LIVE_LATER = log(visit(24, course=4)), log(visit(25)), log(visit(25), visit(25))


@pytest.fixture
def build(tmp_path):
    builds = [None]

    def run(*sources, renamed=None):
        """Each run's name, by its one student."""
        paths = [tmp_path / source for source in sources]
        settings = Settings.checked({"reading": {"runs": renamed or {}}}, "settings")
        found = read_sources(find_files(paths, tmp_path), settings, tmp_path / "cache", last=builds[-1])
        builds.append(LastBuild(paths, {tally.file: tally.digest for tally in found.tallies}, found.runs))
        return {found.load(run, date(2030, 1, 1)).students["person"].item(): run for run in found.runs}

    return run


@pytest.mark.parametrize(
    ("alone", "both"),
    [(["data"], ["data"]), (["data/2025/Algebra"], ["data/2024/Algebra", "data/2025/Algebra"])],
)
def test_adding_an_earlier_year_and_downloading_again(tmp_path, build, alone, both):
    write(tmp_path, {"data/2025/Algebra/week 1.csv": LIVE})
    assert build(*alone) == {"25": "Algebra"}
    (tmp_path / "data/2025/Algebra/week 1.csv").unlink()
    write(tmp_path, {"data/2025/Algebra/week 2.csv": LIVE_LATER, "data/2024/Algebra/log.csv": OLD})
    assert build(*both) == build(*both) == {"25": "Algebra", "24": "2024/Algebra"}


def test_removing_an_earlier_year(tmp_path, build):
    write(tmp_path, {"data/2025/Algebra/log.csv": LIVE, "data/2024/Algebra/log.csv": OLD})
    assert build("data")["25"] == "2025/Algebra"
    shutil.rmtree(tmp_path / "data/2024")
    assert build("data") == build("data/2025/Algebra") == {"25": "2025/Algebra"}


def test_adding_another_courses_log_to_the_folder(tmp_path, build):
    write(tmp_path, {"Algebra/new.csv": LIVE})
    assert build("Algebra") == {"25": "Algebra"}
    write(tmp_path, {"Algebra/earlier.csv": OLD})
    assert build("Algebra") == build("Algebra") == {"25": "Algebra", "24": "earlier"}


def test_the_setting_renames_the_name_that_was_kept(tmp_path, build):
    write(tmp_path, {"data/2025/Algebra/log.csv": LIVE})
    assert build("data", renamed={"Algebra": "ALG"}) == {"25": "ALG"}
    write(tmp_path, {"data/2024/Algebra/log.csv": OLD})
    assert build("data", renamed={"Algebra": "ALG"}) == {"25": "ALG", "24": "2024/Algebra"}


@pytest.mark.parametrize("renamed", [{}, {"logs_ALG_20250914-1030": "ALG"}])
def test_a_newer_download_that_is_given_as_a_file(tmp_path, build, renamed):
    first, second = "logs_ALG_20250914-1030.csv", "logs_ALG_20250921-0905.csv"
    write(tmp_path, {first: LIVE, second: LIVE_LATER})
    assert build(first, renamed=renamed) == build(second, renamed=renamed)
