"""The entry points that fit, compare and load models."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pandas as pd

from polysym.analysis.comparison import compare
from polysym.analysis.fitted import Fitted
from polysym.analysis.interop import covariance_of
from polysym.design.imported import import_model
from polysym.design.prepare import prepare
from polysym.errors import OptionError
from polysym.model.fit import Fit
from polysym.solve import covariances
from polysym.solve.fitting import needs_full_rank, solve


def fit(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    cov: covariances.Sandwich | None = None,
    method: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a polynomial model. Nothing needs centring or scaling first.

    Parameters
    ----------
    formula
        A patsy formula, such as `"y ~ x + I(x**2)"` or `"y ~ poly(a, b, degree=2) + g"`.
    data
        A pandas, polars or Arrow table, a dict of arrays, a file path or a Dask DataFrame.
    degree
        Expands the bare numeric variables into all their terms up to this degree.
    weights
        Inverse variances: a column name, an expression such as `"1/conc**2"`, or an array.
    cov
        Robust errors: `"HC0"` to `"HC3"`, `ps.Cluster("id")` or `ps.HAC(lags=4)`.
    method
        `ps.Ridge`, `ps.Lasso`, `ps.ElasticNet` or `ps.GradientDescent`; by default least squares.
    env
        Constants and row-wise functions that the formula may use.

    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ year", data, degree=3).params["I(year ** 3)"].round(7).item()
    0.0631313
    """
    cov = covariances.checked(cov)
    design = prepare(
        formula,
        data,
        degree=degree,
        weights=weights,
        cluster=cov.by if isinstance(cov, covariances.Cluster) else None,
        env=env,
        check_support=needs_full_rank(method),
    )
    return Fit(Fitted(solve(design, cov, method), design))


def anova(*fits: Fit) -> pd.DataFrame:
    """Test nested fits, given in any order, each against the next smaller.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fits = [ps.fit("y ~ x", data, degree=degree) for degree in (3, 1, 2)]
    >>> ps.anova(*fits)["F"].round(4).tolist()
    [nan, 40.0338, 1.6246]
    """
    if len(fits) < 2 or not all(isinstance(each, Fit) for each in fits):
        raise OptionError(
            "ps.anova compares two or more results of ps.fit, as in ps.anova(line, cubic). "
            "For one fit's own degrees, call fit.anova()."
        )
    return compare([(each._solution, *each._fitted.all_rows("ps.anova")) for each in fits])


def load(path: str | PathLike[str], env: Mapping[str, Any] | None = None) -> Fit:
    """Read a model that `Fit.save` wrote. `env` hands back the functions that its formula used."""
    from polysym import storage

    solution, digest = storage.load(path, env or {})
    return Fit(Fitted(solution, digest=digest))


def from_statsmodels(results: Any) -> Fit:
    """Refit the model of statsmodels OLS or WLS formula results, with their kind of covariance.

    >>> import polysym as ps, pandas as pd, statsmodels.formula.api as smf
    >>> data = pd.DataFrame({"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]})
    >>> print(ps.from_statsmodels(smf.ols("y ~ x + I(x**2)", data).fit()).equation())
    y = 0.5893*x**2 - 1.982*x + 5.268
    """
    model = import_model(results)
    cov = covariance_of(results)
    return fit(model.formula, model.data, weights=model.weights, cov=cov, env=model.env)
