"""The entry points that fit, compare and load models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.interop import covariance_of
from polysym.design.imported import import_model
from polysym.errors import OptionError, check_choice, listing
from polysym.estimators import suited
from polysym.estimators.constrained import Constraints
from polysym.inference.comparison import compare
from polysym.inference.covariances import Cov
from polysym.inference.families import FamilyName
from polysym.io.opening import opened
from polysym.io.progress import counting
from polysym.model.arguments import FitOptions, refuse_arrays, several_fits
from polysym.model.fit import Fit

if TYPE_CHECKING:
    from polysym.model.fits import Fits
    from polysym.model.weighting import Weighting


def fit(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    sigma: Any = None,
    family: FamilyName | Any = None,
    cov: Cov = None,
    method: Any = None,
    constraints: Constraints = None,
    env: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a polynomial model. Nothing needs centring or scaling first.

    Parameters
    ----------
    formula : str
        A patsy formula, such as `"y ~ x + I(x**2)"` or `"y ~ poly(a, b, degree=2) + g"`. The
        effects of the columns after a bar are absorbed: `"y ~ poly(x, 2) | firm + year"`.
    data : table
        A pandas, polars or Arrow table, a dict of arrays, a file path or a Dask DataFrame. Rows
        that lack a value in use are dropped.
    degree : int, optional
        Expands the bare numeric variables into all their terms up to this degree.
    weights : str or array, optional
        A column name, an expression such as `"1/conc**2"`, or an array. They are inverse variances,
        unless `cov` is given: then any will do, such as a survey's. For proportions under a
        binomial family, they are the numbers of trials.
    sigma : float, str, array or dict, optional
        Known standard uncertainties of the response as it is written, in place of `weights`: a
        column name, an expression, a number or an array. Standard errors then come from these
        alone, tests are z and χ², and `chi_square` compares them with the scatter. A row whose
        uncertainty is missing is dropped. It cannot be combined with `family`, `cov` or `method`.

        It may be the response's covariance matrix, with a row and a column for each row of `data`,
        dropped ones included; a DataFrame is matched by its labels. A dict such as
        `{"y": "uy", "x": "ux"}`, by the formula's own names, gives one predictor an uncertainty
        too, which may be zero. A date's is a plain number, in the unit that the equation states.
    family : str or statsmodels family, optional
        `"binomial"`, `"poisson"`, `"gamma"`, `"quasibinomial"` or `"quasipoisson"` fits a
        generalised linear model, and `"gaussian"` is least squares. For another link, pass
        statsmodels' `Binomial`, `Poisson`, `Gamma`, `Gaussian`, `InverseGaussian`, `Tweedie` or
        `NegativeBinomial`, whose `alpha` is taken as known. The link may be `Logit`, `Probit`,
        `Cauchy`, `CLogLog`, `LogLog`, `Log`, `LogC`, `Identity` or a power. Where it leaves the
        response's range, as gamma's inverse can, predictions are NaN, with a warning.

        An unweighted binomial or Poisson response that is not whole needs a quasi family or `cov`,
        and has no likelihood. A family cannot be combined with `method` or absorbed effects.
    cov : {"HC0", "HC1", "HC2", "HC3"}, Cluster or HAC, optional
        Robust errors, which every table, band and test then uses. HC2 and HC3 are refused if a row
        has leverage 1.
    method : Robust, Quantile, Minimax, Ridge, Lasso, ElasticNet or GradientDescent, optional
        By default, least squares.
    constraints : Through, Shape, str or a list of them, optional
        Text is an equation as in `Fit.test`, such as `"x = 1"`. They are for least squares with no
        absorbed effects. Points, slopes and equations can make up for too few rows. A fit whose
        shape binds has no standard errors, tests or intervals.
    env : dict, optional
        Constants and row-wise functions that the formula may use.

    Returns
    -------
    Fit
        The model, with its equation, tests, predictions, plots and reports.

    Notes
    -----
    Aliased terms, and too few rows or distinct values, are refused by name. Three extremes are
    fitted:

    - A perfect fit, to the rounding of the response, has R² 1 and standard errors of 0 or rounding.
      Its p-values are 0, or NaN for a term that adds only rounding.
    - With as many rows as coefficients, the fit interpolates. R² is 1, and `sigma` and all standard
      errors, tests and intervals are NaN.
    - A constant response gives that constant and zeros, with standard errors of 0. R² and F are
      NaN.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ year", data, degree=3).params["I(year ** 3)"].round(7).item()
    0.0631313
    """
    refuse_arrays("ps.fit", formula, data)
    if _is_auto(degree):
        raise OptionError(
            "degree= takes a whole number. To choose it from the data, use "
            "ps.select_degree(formula, data).fit."
        )
    options = FitOptions.checked(weights, sigma, family, cov, method, constraints, env)
    design = options.design(formula, data, search=True, degree=degree)
    estimator = suited(options.method, design)
    with counting("Fitting"):
        if design.unknowns:
            from polysym.estimators import searched

            return Fit(Fitted(*searched.solve(estimator, design, options.cov)))
        return Fit(Fitted(estimator.solve(design, options.cov), design))


def fit_each(
    formula: str, data: Any, by: str | Sequence[str] | None = None, **options: Any
) -> Fits:
    """Fit a formula to each group of rows, to each of several responses, or both.

    Each fit is what `ps.fit` gives on that group alone, with its own scatter, levels and complete
    rows. One that cannot be made is listed in `failures`, and does not stop the others.

    Parameters
    ----------
    formula : str
        As for `ps.fit`. Several responses are written `a + b ~ x`, or are a column that is a
        matrix, such as a 2-D array or a DataFrame in a dict. Its predictors and weights may then be
        matrices of the same shape. A `.` stands for neither the responses nor `by`.
    data : table
        As for `ps.fit`.
    by : str or list of str, optional
        The columns whose labels make the groups.
    **options
        Those of `ps.fit`. An array has a value for each row of the whole table. A dict in `sigma`
        may name a column for each response, as in `sigma={"a": "ua", "b": "ub"}`. With
        `degree="auto"`, `ps.select_degree` chooses each fit's degree, and takes `degrees`, `folds`,
        `seed`, `tolerance` and, in place of its own `by`, `criterion`.

    Returns
    -------
    Fits
        The fits by group or response, with tables of them all.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 7, 8, 9, 13]}
    >>> ps.fit_each("y ~ x", data, by="g").params.round(2)
       Intercept    x
    g
    a      -0.67  2.5
    b       5.00  2.5
    """
    from polysym.analysis.each import fit_models
    from polysym.design.each import models_of
    from polysym.model.fits import Fits

    refuse_arrays("ps.fit_each", formula, data)
    options = {name: value for name, value in options.items() if value is not None}
    auto = _is_auto(options.get("degree"))
    known = [
        *(fit.__kwdefaults__ or ()),
        *["degrees", "criterion", "folds", "seed", "tolerance"] * auto,
    ]
    if unknown := [name for name in options if name not in known]:
        raise OptionError(f"ps.fit_each takes no {unknown[0]}=. Use {listing(known, 'or', 20)}.")
    if isinstance(options.get("env"), Mapping):  # a fit may be made long after this call
        options["env"] = dict(options["env"])
    common = {name: options.get(name) for name in ("family", "cov", "method", "constraints", "env")}
    given = FitOptions.checked(options.pop("weights", None), options.pop("sigma", None), **common)
    models = models_of(formula, data, by, given.weights, given.cov.clusters, given.env)
    return Fits(fit_models(formula, models, partial(_fitted, **options), options))


def _is_auto(degree: Any) -> bool:
    return isinstance(degree, str) and degree == "auto"


def _fitted(formula: str, data: Any, weights: Any, degree: Any = None, **options: Any) -> Fitted:
    if not _is_auto(degree):
        return fit(formula, data, degree=degree, weights=weights, **options)._fitted
    from polysym.analysis.selection.choice import Criterion
    from polysym.model.selection import select_degree

    check_choice("criterion", criterion := options.pop("criterion", "cv"), get_args(Criterion))
    return select_degree(formula, data, by=criterion, weights=weights, **options).fit._fitted


def select_weights(
    formula: str,
    data: Any,
    weights: Sequence[str | None] | None = None,
    *,
    variable: str | None = None,
    tolerance: float = 15,
    lowest: float = 20,
    **options: Any,
) -> Weighting:
    """Compare a calibration's weightings by the percent errors of its back-calculated standards.

    Parameters
    ----------
    formula : str
        As in `ps.fit`.
    data : table
        The standards.
    weights : list of str or None, optional
        The expressions to try, with None for no weights. By default none, 1/x and 1/x².
        Blanks are left out of a fit whose weight has no value at them.
    variable : str, optional
        The standards' column, if the model has several numeric predictors.
    tolerance, lowest : float, optional
        The pass marks, as in `Curve.standards`. They do not affect the choice.
    **options
        Those of `ps.fit`.

    Returns
    -------
    Weighting
        Its `fit` leaves the fewest standards unsolved, and then has the least mean error.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": [1, 2, 5, 20, 50, 100], "y": [2.1, 3.9, 10.3, 39.0, 104.0, 192.0]}
    >>> ps.select_weights("y ~ x", data).weights
    '1/x'
    """
    from polysym.model.weighting import compared

    return compared(
        partial(fit, formula, opened(data), **options), weights, variable, tolerance, lowest
    )


def anova(*fits: Fit | Sequence[Fit] | Mapping[str, Fit]) -> pd.DataFrame:
    """Test nested fits, each against the next smaller.

    Parameters
    ----------
    *fits : Fit
        Two or more in any order: as `a, b`, in a list, or in a dict by title. They must share their
        rows, response, weights, covariance and absorbed effects. Nesting is proved from the
        columns, so a spline or a rescaled variable may stand on either side.

    Returns
    -------
    DataFrame
        A row for each fit, smallest first, with the columns of `Fit.anova` by degree.

    Examples
    --------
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
    order = sorted(range(len(models)), key=lambda i: models[i].solution.rank)
    members = [(models[i].solution, *models[i].all_rows("ps.anova")) for i in order]
    table = compare(members, models[order[-1]].rows("ps.anova"))
    return table.set_axis(pd.Index([titles[i] for i in order], name="model")) if titles else table


def load(path: str | PathLike[str], env: Mapping[str, Any] | None = None) -> Fit | Fits:
    """Read a saved model.

    Parameters
    ----------
    path : str or path
        A file that `Fit.save` or `Fits.save` wrote, in this release or an earlier one.
    env : dict, optional
        Your own functions that the formula uses. Their values are checked against the file's.

    Returns
    -------
    Fit or Fits
        It answers as the saved one did, except where it would need the rows.

    Examples
    --------
    >>> import polysym as ps
    >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
    >>> fit.save("model.json")
    >>> ps.load("model.json").predict(2).round(3).item()
    2.2
    """
    from polysym import storage
    from polysym.model.fits import Fits

    found = storage.load(path, env or {})
    return Fit(found) if isinstance(found, Fitted) else Fits(found)


def from_statsmodels(results: Any) -> Fit:
    """Refit a statsmodels model, with its weights and its kind of covariance.

    Parameters
    ----------
    results : RegressionResults
        From `smf.ols` or `smf.wls`. They are refused if polysym's design would differ from theirs.

    Returns
    -------
    Fit
        Its robust p-values come from t, where statsmodels' default is the normal distribution.

    Examples
    --------
    >>> import polysym as ps, pandas as pd, statsmodels.formula.api as smf
    >>> data = pd.DataFrame({"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]})
    >>> print(ps.from_statsmodels(smf.ols("y ~ x + I(x**2)", data).fit()).equation())
    y = 0.5893*x**2 - 1.982*x + 5.268
    """
    model = import_model(results)
    cov = covariance_of(results)
    return fit(model.formula, model.data, weights=model.weights, cov=cov, env=model.env)
