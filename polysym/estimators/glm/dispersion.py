"""The finding that counts vary more than their family allows."""

import numpy as np
from scipy import special

from polysym.design.rows import Block
from polysym.errors import advice, hint
from polysym.inference.families import Family
from polysym.inference.finding import LEVEL, Finding
from polysym.inference.solution import Solution

_LEAST_RATIO = 1.2  # of variances: standard errors are then a tenth too small


def overdispersion(family: Family, solution: Solution, block: Block) -> list[Finding]:
    """Use Farrington's (1996) form of Pearson's test, which holds for small counts too."""
    if not family.distribution.known_dispersion:
        return []
    if solution.spec.is_yes_or_no or solution.cov.robust or solution.df_resid <= 0:
        return []  # one trial cannot show it, and robust errors allow for it
    mean, variance = family.inner_mean(solution.fitted(block)), family.theirs.variance
    squares = solution.weighted_residuals(block) ** 2
    trials = block.weights_or_ones
    skew = variance.deriv(mean) / variance(mean) * (block.response - mean)
    expected = block.size * solution.df_resid / solution.survey.nobs
    spreads = (2 - 2 / trials).clip(0) if family.is_binomial else np.full(block.size, 2.0)
    if family.parameter:  # the negative binomial's alpha
        spreads *= 1 + family.parameter / trials
    ratio, spread = squares.sum() / expected, spreads.sum() * expected / block.size
    if ratio < _LEAST_RATIO or not spread:
        return []
    # Matched to a chi-square, whose tail is nearer the truth than the normal's on few rows.
    df = 2 * expected**2 / spread
    p_value = float(special.chdtrc(df, max((squares - skew).sum(), 0) * df / expected))
    if p_value >= LEVEL:
        return []
    quasi = hint("family", "quasibinomial" if family.is_binomial else "quasipoisson")
    message = (
        f"The counts are overdispersed: their variance is {ratio:,.1f} times what the model "
        "allows, so the standard errors are too small."
    )
    cure = advice("Look for a missing term. Failing that, use {} or {}.", quasi, hint("cov", "HC1"))
    return [Finding("overdispersion", message, cure, p_value)]
