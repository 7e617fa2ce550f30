"""The table by degree."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from polysym.analysis.selection.candidates import Field, at_degree
from polysym.analysis.selection.nested import HeldOut
from polysym.design.rows import Design
from polysym.errors import DataError, PolysymError
from polysym.estimators.fitting import solve
from polysym.inference.covariances import Sandwich
from polysym.inference.hypotheses import Tester
from polysym.inference.lack_of_fit import among_equal_rows, lack_of_fit_test
from polysym.solve.solution import Solution


def degree_table(
    design: Design, field: Field, cov: Sandwich | None, pure: tuple[float, int], tested: bool
) -> pd.DataFrame:
    """A figure is NaN where it does not apply: to a penalty, or past a perfect fit."""
    candidates, largest = field.candidates, field.largest
    assert largest is not None
    fits = [candidate.goodness for candidate in candidates]
    ssr = np.array([fit.ssr for fit in fits])
    exact = np.array([largest.is_rounding(fit.ssr) for fit in fits])
    plain = largest.uncertainty is not None
    judged = np.where(plain & ~exact, 1.0, np.nan)
    crossed = [candidate.crossed for candidate in candidates]
    singly = [candidate.singly for candidate in candidates if candidate.singly]
    columns = {
        "rsquared": [fit.rsquared for fit in fits],
        "rsquared_adj": [fit.rsquared_adj if plain else np.nan for fit in fits],
        "aic": judged * [fit.aic for fit in fits],
        "bic": judged * [fit.bic for fit in fits],
        "train_rmse": np.sqrt(ssr / largest.weight_sum),
        "cv_rmse": _supported(crossed) * [errors.rmse for errors in crossed],
        "cv_se": _supported(crossed) * [errors.std_error for errors in crossed],
        "loo_rmse": _supported(singly) * [errors.rmse for errors in singly] if plain else judged,
        "F": np.full(len(fits), np.nan),
        "p_value": np.full(len(fits), np.nan),
    }
    if plain and not exact[-1]:
        tests = _wald_tests(design, field, cov) if cov else _f_tests(field, largest)
        columns["F"][1:], columns["p_value"][1:] = tests
    if plain and pure[1]:
        lack = [lack_of_fit_test(fit.ssr, fit.df_resid, *pure)["p_value"] for fit in fits]
        columns["lack_of_fit_p"] = judged * lack
    if tested:
        columns["test_rmse"] = [candidate.test_rmse for candidate in candidates]
    index = pd.Index([candidate.degree for candidate in candidates], name="degree")
    return pd.DataFrame(np.array(list(columns.values())).T, index, list(columns))


def _supported(errors: list[HeldOut]) -> np.ndarray:
    """Return NaN for a degree whose training rows determine less than the lowest degree's do."""
    return np.array([1.0 if e.undetermined <= errors[0].undetermined else np.nan for e in errors])


def _f_tests(field: Field, largest: Solution) -> tuple[np.ndarray, np.ndarray]:
    """Test each degree against the one before on the largest model's scale, as R's `anova` does."""
    fits = [candidate.goodness for candidate in field.candidates]
    df = np.diff([fit.parameters for fit in fits])
    ratios = np.maximum(-np.diff([fit.ssr for fit in fits]), 0.0) / df / largest.scale
    return ratios, special.fdtrc(df, largest.df_resid, ratios)


def _wald_tests(design: Design, field: Field, cov: Sandwich) -> np.ndarray:
    """Test each degree's new terms by its own robust covariance, as R's `waldtest` does."""
    tests = np.full((2, len(field.candidates) - 1), np.nan)
    for k, (lower, candidate) in enumerate(pairwise(field.candidates)):
        own = at_degree(design, candidate.degree)
        try:
            solution = solve(own, cov)
        except DataError:  # HC2 and HC3 are undefined at leverage 1
            continue
        added = [j for j, column in enumerate(own.spec.columns) if column.generated > lower.degree]
        test, _ = Tester(solution).test({j: Fraction(1)} for j in added)
        tests[:, k] = test.F, test.p_value
    return tests


def replicates(design: Design, solution: Solution) -> tuple[tuple[float, int], bool]:
    """Return the pure error with its df, and whether the rows may be copies.

    The df is 0 if the replicates have no scatter, or the rows are not all at hand.
    """
    try:
        block, _ = design.rows.gather("lack of fit")
    except PolysymError:
        return (0.0, 0), False
    pure, df, copied = among_equal_rows(solution, block)
    return (pure, df if pure else 0), copied
