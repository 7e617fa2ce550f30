"""The same fit as real statsmodels results."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.design.rows import Block
from polysym.errors import ModelError
from polysym.inference.covariances import HAC, Cluster, Cov
from polysym.solve.reduction import by_row


def to_statsmodels(fitted: Fitted) -> Any:
    """Fit statsmodels to all the rows, in the working basis scaled to unit root mean square."""
    return fitted.estimator.in_statsmodels(fitted.solution, partial(_table, fitted))


def _table(fitted: Fitted) -> tuple[Block, pd.Series, pd.DataFrame]:
    basis, label = fitted.solution.basis, fitted.solution.spec.response_label
    block, index = fitted.all_rows("to_statsmodels()")
    columns = by_row(block, len(basis.layout.products), basis.evaluate)
    columns /= np.sqrt((columns * columns).mean(axis=1, keepdims=True))
    exog = pd.DataFrame(columns.T, index=index, columns=[f"basis{k}" for k in range(basis.size)])
    return block, pd.Series(block.response, index=index, name=label, copy=True), exog


def covariance_of(results: Any) -> Cov:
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
