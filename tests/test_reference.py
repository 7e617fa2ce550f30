"""Every public name is in the reference, with its arguments, its result and an example."""

import inspect
import re
from pathlib import Path

import pytest
from numpydoc.validate import validate

import polysym as ps

# numpydoc's codes: no docstring or summary; arguments that are missing, unknown, out of order,
# untyped or undescribed; no result; no example; a section that is unknown or out of order.
REQUIRED = {"GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR07", "RT01", "RT03", "EX01"}
REQUIRED |= {"GL06", "GL07"}
NAMES = [*ps.__all__, "sklearn.PolynomialRegressor"]
RESULTS = [name for name in ps.__all__ if ".model." in getattr(ps, name).__module__]
MEMBERS = [
    f"{name}.{member}"
    for name in RESULTS
    if inspect.isclass(getattr(ps, name))
    for member in dir(getattr(ps, name))
    if not member.startswith("_") and member not in ("get", "items", "keys", "values")
]


@pytest.mark.parametrize("name", NAMES + MEMBERS)
def test_docstring(name):
    item, required = getattr(ps, name, None), REQUIRED
    if (
        inspect.isclass(item)
        and name != "Polynomial"
        and (name in RESULTS or issubclass(item, Exception))
    ):
        required = REQUIRED - {"PR01"}  # users get these from calls, and never make one
    assert [text for code, text in validate(f"polysym.{name}")["errors"] if code in required] == []


def test_the_reference_lists_every_name():
    page = (Path(ps.__file__).parents[1] / "docs" / "reference.rst").read_text("utf-8")
    assert set(re.findall(r"^   (\w+)$", page, re.M)) == {name.split(".")[-1] for name in NAMES}
