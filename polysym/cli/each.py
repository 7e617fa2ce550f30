"""What `polysym fit` prints of many fits."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import polysym as ps
from polysym.analysis.findings import findings
from polysym.cli.wording import with_flags
from polysym.present.document import formats
from polysym.present.document.elements import Bullets, Heading
from polysym.present.tables.each import MOST_ROWS, title


def estimate(fits: ps.Fits, asked: Mapping[str, str], alpha: float) -> pd.DataFrame:
    each = fits._each
    parts = each.answers("Estimating", lambda _, fitted: ps.Fit(fitted).estimate(asked, alpha))
    return pd.concat(parts.values(), keys=each.index, names=[*each.index.names, "name"])


def text(fits: ps.Fits, style: str, alpha: float) -> str:
    """Give the table, equations, failures and findings; of too many fits, only the first few."""
    if len(fits) > MOST_ROWS:
        return str(getattr(formats, style)(fits._elements()))
    found = fits._each.answers("Checking", lambda _, fitted: findings(fitted))
    lists = {
        "Equations": fits.equations()[["equation", "notes"]].agg("  ".join, axis=1).items(),
        "Not fitted": fits.failures.items(),
        "Findings": [
            (key, with_flags(finding.message))
            for key, own in zip(fits, found.values(), strict=True)
            for finding in own
        ],
    }
    elements: list[Any] = [ps.table(fits, alpha=alpha)._grid]
    for heading, pairs in lists.items():
        if items := tuple(f"{title(key)}: {said}".strip() for key, said in pairs):
            elements += [Heading(heading), Bullets(items)]
    return str(getattr(formats, style)(elements))
