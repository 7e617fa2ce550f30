"""The same fit as real statsmodels results."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.design.rows import Block
from polysym.errors import ModelError
from polysym.inference.covariances import HAC, Cluster, Covariance
from polysym.inference.families import Family
from polysym.inference.solution import Solution
from polysym.solve.reduction import by_row


def to_statsmodels(fitted: Fitted) -> Any:
    """Fit statsmodels to all the rows, in the working basis scaled to unit root mean square."""
    from statsmodels.regression.linear_model import OLS, WLS

    solution = fitted.solution
    if not solution.family:
        solution.require_least_squares("statsmodels results")
    basis = solution.basis
    block, index = fitted.all_rows("to_statsmodels()")
    columns = by_row(block, len(basis.layout.products), basis.evaluate)
    columns /= np.sqrt((columns * columns).mean(axis=1, keepdims=True))
    names = [f"basis{k}" for k in range(basis.size)]
    exog = pd.DataFrame(columns.T, index=index, columns=names)
    endog = pd.Series(block.response, index=index, name=solution.spec.response_label, copy=True)
    if solution.family:
        return _glm(solution, solution.family, block, endog, exog)
    constant, cov = solution.has_constant, solution.cov
    if block.weights is None:
        model = OLS(endog, exog, hasconst=constant)
    else:
        model = WLS(endog, exog, weights=block.weights.copy(), hasconst=constant)
    if cov.robust and not solution.df_resid:
        raise ModelError(
            "This fit has a coefficient for each row, so it leaves no residuals for statsmodels to "
            "build a robust covariance from. Lower the degree, add rows, or fit without cov=."
        )
    return model.fit(use_t=True, **cov.statsmodels_options(block))


def _glm(solution: Solution, family: Family, block: Block, endog: Any, exog: pd.DataFrame) -> Any:
    from statsmodels.genmod.generalized_linear_model import GLM

    if solution.cov.robust:
        raise ModelError(
            "statsmodels builds a family's robust errors in another way, so they would not be this "
            "fit's. Use coefficients(), or fit without cov=."
        )
    offset, weights = block.offset(solution.spec) + np.zeros(block.size), block.weights
    if family.is_binomial and weights is not None:
        endog, weights = pd.concat([endog * weights, (1 - endog) * weights], axis=1), None
    start = np.linalg.lstsq(exog, solution.fitted(block) - offset, rcond=None)[0]
    weights = None if weights is None else weights.copy()
    model = GLM(endog, exog, deepcopy(family.theirs), offset, var_weights=weights)
    known = family.distribution.known_dispersion
    return model.fit(start, scale=None if known else "X2", use_t=not known)


def covariance_of(results: Any) -> str | Covariance | None:
    """Return the `cov=` that gives the standard errors of statsmodels results."""
    kind, options = results.cov_type.upper(), results.cov_kwds
    if kind == "NONROBUST":
        return None
    if kind.startswith("HC"):
        return kind
    if kind == "CLUSTER" and options.get("use_correction", True):
        groups = np.asarray(options["groups"])
        if groups.size == results.nobs:
            return Cluster(groups.ravel())
    bartlett = getattr(options.get("weights_func"), "__name__", "") == "weights_bartlett"
    if kind == "HAC" and bartlett and not options.get("use_correction"):
        return HAC(options["maxlags"])
    raise ModelError(
        f"polysym has no covariance equal to these results' {results.cov_type!r} with its options. "
        'Call ps.fit with cov="HC3", ps.Cluster("id") or ps.HAC(lags=4) instead.'
    )
