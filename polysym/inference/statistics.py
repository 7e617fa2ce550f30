"""How well a model fits, by statsmodels' conventions.

Its results count the rows that they were given, which here are those of the reduced factor, so
these few figures are worked out from the true counts.
"""

import math
from dataclasses import replace

from polysym.inference.chi_square import chi_square
from polysym.inference.constant import centred
from polysym.inference.hypotheses import Tester, zeros
from polysym.inference.linear import FTest, f_test
from polysym.inference.solution import Solution, functions_for, nonzero


def statistics(solution: Solution) -> dict[str, float]:
    """Return the figures that this fit has. One is NaN where these data leave it undefined."""
    nobs, df, constant = solution.survey.nobs, solution.df_resid, solution.has_constant
    maths = functions_for(nobs)
    absorbed = solution.absorbed.df if solution.absorbed else 0
    df_model = nobs - df - solution.has_free_constant - absorbed
    found: dict[str, float] = {"nobs": nobs, "df_model": df_model}
    if test := chi_square(solution):
        found |= {"chi_square": test["statistic"], "chi_square_pvalue": test["p_value"]}
    elif solution.family is None:
        found["sigma"] = maths.sqrt(solution.scale)
    elif not solution.family.distribution.known_dispersion:
        found["dispersion"] = solution.scale
    if solution.family:
        found["deviance"] = solution.deviance or 0.0
    if squares := solution.squares:
        unexplained = squares.ssr / squares.tss if nonzero(squares.tss) else math.nan
        found |= {"ssr": squares.ssr, "rsquared": 1 - unexplained}
        if solution.absorbed:
            within = solution.absorbed.within_ss
            varies = not solution.is_rounding(within)
            found["rsquared_within"] = 1 - squares.ssr / within if varies else math.nan
        if solution.inference:
            adjusted = unexplained * (nobs - constant) / df if nonzero(df) else math.nan
            found["rsquared_adj"] = 1 - adjusted
    if solution.inference:
        found["df_resid"] = df
        if (llf := solution.inference.llf) is not None:
            penalties = {"aic": 2, "bic": maths.log(nobs)}
            found |= {"llf": llf} | {k: v * (nobs - df) - 2 * llf for k, v in penalties.items()}
    return found


def overall_test(solution: Solution) -> FTest:
    """Test the model against its constant alone, or against zero if it spans none."""
    triangle = solution.require_inference("F-test").triangle
    if solution.equalities:
        tester = Tester(solution)
        return tester.test(tester.sparing_constant(zeros(range(len(triangle)))))[0]
    test = f_test(solution, centred(solution, triangle))
    return replace(test, F=math.nan, p_value=math.nan) if solution.spec.is_searched else test
