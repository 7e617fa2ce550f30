"""The entry points that fit, compare and load models."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.interop import covariance_of
from polysym.design.imported import import_model
from polysym.design.prepare import prepare
from polysym.errors import OptionError
from polysym.estimators import checked_method
from polysym.estimators.within import suited
from polysym.inference.comparison import compare
from polysym.inference.covariances import Covariance, checked_covariance
from polysym.model.arguments import refuse_arrays, several_fits
from polysym.model.fit import Fit


def fit(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    family: Any = None,
    cov: str | Covariance | None = None,
    method: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a polynomial model. Nothing needs centring or scaling first.

    Parameters
    ----------
    formula
        A patsy formula, such as `"y ~ x + I(x**2)"` or `"y ~ poly(a, b, degree=2) + g"`.
        The effects of the columns after a bar are absorbed: `"y ~ poly(x, 2) | firm + year"`.
    data
        A pandas, polars or Arrow table, a dict of arrays, a file path or a Dask DataFrame.
    degree
        Expands the bare numeric variables into all their terms up to this degree.
    weights
        A column name, an expression such as `"1/conc**2"`, or an array. They are inverse
        variances, unless `cov` is given: then any will do, such as a survey's.
    family
        `"binomial"`, `"poisson"`, `"gamma"`, `"quasibinomial"`, `"quasipoisson"` or a statsmodels
        family. A binomial's weights are its numbers of trials.
    cov
        Robust errors: `"HC0"` to `"HC3"`, `ps.Cluster("id")`, `ps.Cluster("id", "year")` or
        `ps.HAC()`.
    method
        `ps.Robust`, `ps.Quantile`, `ps.Minimax`, `ps.Ridge`, `ps.Lasso`, `ps.ElasticNet` or
        `ps.GradientDescent`; by default least squares.
    env
        Constants and row-wise functions that the formula may use.

    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ year", data, degree=3).params["I(year ** 3)"].round(7).item()
    0.0631313
    """
    refuse_arrays("ps.fit", formula, data)
    if isinstance(degree, str) and degree == "auto":
        raise OptionError(
            "degree= takes a whole number. To choose it from the data, use "
            "ps.select_degree(formula, data).fit."
        )
    cov = checked_covariance(cov)
    method = checked_method(method, cov, family)
    design = prepare(
        formula,
        data,
        degree=degree,
        weights=weights,
        clusters=cov.clusters,
        env=env,
        full_rank=method.needs_full_rank,
        reads=method.reads,
    )
    return Fit(Fitted(suited(method, design).solve(design, cov), design))


def anova(*fits: Fit | Sequence[Fit] | Mapping[str, Fit]) -> pd.DataFrame:
    """Test nested fits, given in any order, each against the next smaller.

    Pass them as `a, b`, in a list, or in a dict by title.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fits = [ps.fit("y ~ x", data, degree=degree) for degree in (3, 1, 2)]
    >>> ps.anova(*fits)["F"].round(4).tolist()
    [nan, 40.0338, 1.6246]
    """
    usage = "ps.anova compares two or more results of ps.fit."
    models, titles = several_fits(fits, usage)
    if len(models) < 2:
        raise OptionError(f"{usage} For one fit's own degrees, call fit.anova().")
    order = sorted(range(len(models)), key=lambda i: models[i].solution.basis.size)
    members = [(models[i].solution, *models[i].all_rows("ps.anova")) for i in order]
    table = compare(members, models[order[-1]].rows("ps.anova"))
    return table.set_axis(pd.Index([titles[i] for i in order], name="model")) if titles else table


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
