"""Outside programs that tests run. A missing one skips its tests, except in CI.

`pytest --without-programs` skips every test that asks for one.
"""

import os
import shutil
from pathlib import Path

import pytest

wanted = True


def program(name, folders=()):
    """Return the path of a program on PATH, or else in one of `folders`."""
    return _found(name, shutil.which(name) or shutil.which(name, path=os.pathsep.join(folders)))


def installed(path):
    """Return a file or folder that a system package provides."""
    return _found(path, Path(path).exists() and Path(path))


def _found(name, path):
    if not wanted:
        pytest.skip("needs an outside program")
    if path:
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")
