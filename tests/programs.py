"""Find the other programs that some tests drive."""

import os
import shutil

import pytest


def program(name):
    """The program's path. Without it the test is skipped, or fails where `.ci/run` has installed them all."""
    if path := shutil.which(name):
        return path
    if os.environ.get("LAKB_TEST_REQUIRE_PROGRAMS"):
        pytest.fail(f"{name} is not installed, and LAKB_TEST_REQUIRE_PROGRAMS is set")
    pytest.skip(f"{name} is not installed")
