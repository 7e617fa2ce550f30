"""The table by degree."""

import numpy as np
import pandas as pd

from polysym.analysis.selection.candidates import Candidates
from polysym.design.rows import Design
from polysym.errors import PolysymError
from polysym.inference.constant import constant_first
from polysym.inference.covariances import Covariance
from polysym.inference.hypotheses import Tester, zeros
from polysym.inference.lack_of_fit import among_equal_rows, lack_of_fit_test
from polysym.inference.nested import nested_tests
from polysym.inference.solution import Solution
from polysym.solve.folds import HeldOut


def degree_table(
    design: Design, candidates: Candidates, cov: Covariance, pure: tuple[float, int], tested: bool
) -> pd.DataFrame:
    """A figure is NaN where it does not apply: to this method, or past a perfect fit."""
    models, largest = list(candidates.by_degree.values()), candidates.largest
    assert largest is not None

    def statistic(name: str) -> np.ndarray:
        return np.array([model.statistics.get(name, np.nan) for model in models])

    inexact = np.where(largest.is_rounding(statistic("ssr")), np.nan, 1.0)
    by_fold = [model.cross_validated for model in models]
    by_row = [model.leave_one_out or HeldOut(np.zeros(0), np.zeros(0)) for model in models]
    columns = {
        "rsquared": statistic("rsquared"),
        "rsquared_adj": statistic("rsquared_adj"),
        "aic": inexact * statistic("aic"),
        "bic": inexact * statistic("bic"),
        "train_rmse": [model.train_rmse for model in models],
        "cv_rmse": _supported(by_fold) * [errors.rmse for errors in by_fold],
        "cv_se": _supported(by_fold) * [errors.std_error for errors in by_fold],
        "loo_rmse": _supported(by_row) * [errors.rmse for errors in by_row],
        "F": np.full(len(models), np.nan),
        "p_value": np.full(len(models), np.nan),
    }
    if largest.inference and not largest.is_perfect:
        tests = _tests(design, largest, list(candidates.by_degree), cov)
        columns["F"], columns["p_value"] = tests["F"], tests["p_value"]
        if largest.df_tests == np.inf:
            columns["F"] = tests["F"] * tests["df"]
            columns = {"chi2" if name == "F" else name: own for name, own in columns.items()}
    own = [n for n in ("deviance", "chi_square", "chi_square_pvalue") if n in models[0].statistics]
    columns = {name: statistic(name) for name in own} | columns
    if pure[1]:
        fits = zip(statistic("ssr"), statistic("df_resid"), strict=True)
        columns["lack_of_fit_p"] = inexact * [lack_of_fit_test(*f, *pure)["p_value"] for f in fits]
    if tested:
        columns["test_rmse"] = [model.test_rmse for model in models]
    index = pd.Index(list(candidates.by_degree), name="degree")
    return pd.DataFrame(np.array(list(columns.values())).T, index, list(columns))


def _supported(errors: list[HeldOut]) -> np.ndarray:
    """Return NaN for a degree whose training rows determine less than the lowest degree's do."""
    return np.array([1.0 if e.undetermined <= errors[0].undetermined else np.nan for e in errors])


def _tests(design: Design, largest: Solution, degrees: list[int], cov: Covariance) -> pd.DataFrame:
    """Test each degree against the one before."""
    columns = largest.spec.columns
    steps = np.searchsorted(degrees, [column.generated for column in columns])
    if largest.equalities:
        added = [zeros(np.flatnonzero(steps == k)) for k in range(1, len(degrees))]
        axes, sizes, effects = Tester(largest).chain(added)
        return nested_tests(largest, axes, sizes, lambda: design.rows, cov, effects)
    order = sorted(range(len(columns)), key=lambda j: (steps[j], columns[j].degree))
    # The working basis is in order of degree already, unless a fixed term outranks a raised one.
    in_order = (np.diff([columns[j].degree for j in order]) >= np.sign(np.diff(steps[order]))).all()
    axes = np.eye(len(order)) if in_order else Tester(largest).axes(order)
    sizes = np.bincount(steps).cumsum().tolist()
    if largest.spec.mixtures:
        axes, sizes = constant_first(largest, axes, sizes)
    return nested_tests(largest, axes, sizes, lambda: design.rows, cov)


def replicates(design: Design, solution: Solution) -> tuple[tuple[float, int], bool]:
    """Return the pure error with its df, and whether the rows may be copies.

    The df is 0 if the fit has no such test, the replicates no scatter, or the rows are not at hand.
    """
    if not solution.is_least_squares:
        return (0.0, 0), False
    try:
        block, _ = design.rows.gather("lack of fit")
    except PolysymError:
        return (0.0, 0), False
    pure, df, copied = among_equal_rows(solution, block)
    return (pure, df if pure else 0), copied
