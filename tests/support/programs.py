"""The system programs that some tests run. Without one, they are skipped, but never in CI."""

import glob
import os
import shutil
from pathlib import Path

import pytest


def postgres():
    """The folder of `initdb` and `pg_ctl`, which Debian keeps off the PATH."""
    places = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    return Path(_first("PostgreSQL", places)).parent


def chromium():
    return _first("Chromium", map(shutil.which, ["chromium", "google-chrome"]))


def _first(name, places):
    if found := next(filter(None, places), None):
        return found
    stop = pytest.fail if os.environ.get("EQUICLUST_REQUIRE_PROGRAMS") else pytest.skip
    stop(f"{name} is not installed; on Debian or Ubuntu, .ci/install-programs installs it")
