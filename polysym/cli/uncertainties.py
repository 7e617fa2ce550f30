"""What `--sigma` and `--sigma-matrix` take."""

import re
from typing import Any

import numpy as np

from polysym.errors import DataError, OptionError


def stated(given: tuple[str, ...], matrix: str | None = None) -> Any:
    """Return them as `sigma=`. One with no `NAME=` before it is the response's."""
    if matrix and given:
        raise OptionError("--sigma and --sigma-matrix are alternatives. Give just one of them.")
    if matrix:
        try:
            return np.loadtxt(matrix, delimiter=",", encoding="utf-8-sig", ndmin=2)
        except ValueError as error:
            raise DataError(
                f"--sigma-matrix takes a square of numbers and commas, with no header: {error}"
            ) from None
    named = [re.fullmatch(r"([^=<>!]+)=([^=].*)", text) for text in given]
    if len(given) <= 1 and not any(named):
        return given[0] if given else None
    pairs = zip(named, given, strict=True)
    found = dict((n[1].strip(), n[2].strip()) if n else ("y", text) for n, text in pairs)
    if len(found) < len(given):
        raise OptionError("Give --sigma once for the response, and as NAME=EXPR for a predictor.")
    return found
