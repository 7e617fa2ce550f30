"""Whether the scatter about a fit agrees with the uncertainties that `sigma=` stated."""

import math

import numpy as np
from scipy import special

from polysym.algebra.expression import Variable
from polysym.errors import advice, hint
from polysym.inference.finding import LEVEL, Finding
from polysym.inference.solution import Solution, nonzero

_LEAST_RATIO = 1.1  # between the scatter and the uncertainties, however many rows show it


def chi_square(solution: Solution) -> dict[str, float]:
    """Return `statistic, df, p_value`, or nothing if no uncertainties were stated."""
    statistic = solution.squares.ssr if solution.squares else solution.deviance
    if not solution.has_stated_scale or statistic is None:
        return {}
    df = solution.df_resid
    p_value = special.chdtrc(df, statistic) if solution.inference and nonzero(df) else math.nan
    return {"statistic": statistic, "df": df, "p_value": p_value if np.ndim(df) else float(p_value)}


def disagreement(solution: Solution) -> list[Finding]:
    """Find scatter that is too large, or too small."""
    if not (test := chi_square(solution)) or not (df := test["df"]):
        return []
    statistic = test["statistic"]
    ratio = math.sqrt(statistic / df)
    p_value = 2 * min(test["p_value"], float(special.chdtr(df, statistic)))
    if not p_value < LEVEL or 1 / _LEAST_RATIO < ratio < _LEAST_RATIO:
        return []
    size = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:#.2g}"
    amount = f"{size} times" if ratio > 1e-3 else "next to nothing beside"
    figure = f"{statistic:,.{int(statistic < 1000)}f}" if statistic >= 1 else f"{statistic:.2g}"
    message = (
        f"The scatter is {amount} what the stated uncertainties allow (χ² = {figure} on "
        f"{df:,} degree{'s' * (df != 1)} of freedom), so the standard errors are "
    )
    if ratio > 1:
        message += "too small, or the model is wrong."
        cure = "Look for a missing term, an outlier, or a source of error that was left out."
    else:
        message += "probably too large."
        cure = (
            "Check that the uncertainties are standard ones (k = 1), and that no error is shared "
            "by the rows: that needs a covariance matrix."
        )
    if not isinstance(solution.spec.response, Variable):
        cure += f" They must be those of {solution.spec.response_label}, as it is written."
    relative = advice(" If only their ratios are known, use {} of 1/sigma².", hint("weights"))
    plain = solution.spec.sigma and solution.spec.sigma.is_plain
    return [Finding("chi_square", message, cure + relative if plain else cure, p_value)]
