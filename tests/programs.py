"""Outside programs that tests run. A missing one skips its tests, except in CI."""

import os
import shutil
from pathlib import Path

import pytest


def program(name, folders=()):
    """Return the path of a program on PATH, or else in one of `folders`."""
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(folders)) or _absent(name)


def installed(path):
    """Return a file or folder that a system package provides."""
    return Path(path) if Path(path).exists() else _absent(path)


def _absent(name):
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")
