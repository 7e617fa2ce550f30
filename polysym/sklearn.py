"""Polynomial regression as a scikit-learn estimator."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.algebra.terms import monomials
from polysym.analysis.new_data import Extrapolate
from polysym.api import fit, fit_each
from polysym.design.mixture import as_blend, find_mixtures, least_sums
from polysym.errors import (
    DataError,
    Hint,
    OptionError,
    checked_whole,
    listing,
    require,
    reworded,
    warn,
)
from polysym.estimators.penalties import Ridge
from polysym.formula.source import quote
from polysym.io.opening import open_table
from polysym.io.quantities import magnitudes, unit_of
from polysym.io.tables import mask_of
from polysym.model.fits import Fits

require("sklearn", "sklearn", "PolynomialRegressor")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils import validation  # noqa: E402

_TEXT = ("string", "categorical")
_DATES = ("datetime64", "datetime", "date", "timedelta64", "timedelta")
_VANISHING_ALPHA = 1e-24  # for each unit of weight: ridge is then least squares of least norm


class PolynomialRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`PolynomialFeatures`, `StandardScaler` and a linear model in one, in your own units.

    Parameters
    ----------
    degree : int, default 2
        Of the polynomial in the numeric columns. A text or categorical column adds a constant for
        each of its levels but the first.
    interaction_only : bool, default False
        Whether to leave out the powers of single columns.
    method : optional
        As in `ps.fit`, such as `ps.Ridge()`; by default least squares. A grid search reaches its
        options as `method__alpha` and so on.
    constraints : optional
        As in `ps.fit`, such as `ps.Shape("increasing")`.
    extrapolate : {"allow", "clip", "warn", "raise"}, default "allow"
        What `predict` does outside the fitted data, as in `Fit.predict`.

    Attributes
    ----------
    coef_ : ndarray
        Of the plain powers, in the order of `PolynomialFeatures(include_bias=False)`, and then of
        the levels. For a y of several columns, which are fitted each on its own, it has a row for
        each.
    intercept_ : float or ndarray
        The constant.
    equation_ : Equation or list of Equation
        With `latex()` and `code()`.
    fit_ : Fit or Fits
        With its tables, intervals and plots.

    Notes
    -----
    An array's columns are named `x0`, `x1` and so on. A frame's names, and that of a Series y,
    appear in the equation. A boolean column counts as 0 and 1, and a date as the time since an
    origin that `fit_.summary()` gives. `predict` converts astropy or pint quantities to the fitted
    unit. Rows with a masked value are dropped, and predict NaN. NaN, infinity, a sparse matrix and
    a level that `fit` never saw are errors.

    `sample_weight` gives the coefficients of repeated rows, but standard errors read it as inverse
    variances. Terms that the rows cannot tell apart give a warning, and the least-squares fit with
    the smallest standardised coefficients, which has no standard errors. In place of weights, `fit`
    takes the `sigma` of `ps.fit`.

    Columns that make a mixture get Scheffé's terms, as in `ps.fit`. The intercept, and the powers
    that those terms leave out, are then 0.

    Examples
    --------
    >>> from polysym.sklearn import PolynomialRegressor
    >>> model = PolynomialRegressor().fit([[1], [2], [3], [4]], [3, 9, 19, 33])
    >>> model.coef_, model.intercept_, model.predict([[5]])
    (array([0., 2.]), 1.0, array([51.]))
    """

    def __init__(
        self,
        degree: int = 2,
        *,
        interaction_only: bool = False,
        method: Any = None,
        constraints: Any = None,
        extrapolate: Extrapolate = "allow",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.method = method
        self.constraints = constraints
        self.extrapolate = extrapolate

    def set_params(self, **params: Any) -> Self:
        nested = [key for key in params if key.startswith("method__")]
        options = {key.removeprefix("method__"): params.pop(key) for key in nested}
        super().set_params(**params)
        if options:
            method: Any = self.method
            if not is_dataclass(method) or not options.keys() <= vars(method).keys():
                raise OptionError(
                    f"method={method!r} cannot take {listing(list(options))}. "
                    "Set a method that does, such as method=ps.Ridge() for 'alpha'."
                )
            self.method = replace(self.method, **options)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None) -> Self:
        """Fit the polynomial. If the data cannot tell its terms apart, warn and fit anyway."""
        degree = checked_whole("degree", self.degree)
        if not isinstance(self.interaction_only, bool | np.bool_):
            raise OptionError(f"interaction_only={self.interaction_only!r} must be True or False.")
        columns, categories = self._columns(X, reset=True)
        numeric = [name for name in columns if name not in categories]
        name = getattr(y, "name", None)
        response = name if name and isinstance(name, str) else "y"
        while response in columns:
            response += "_"
        if y is None:
            raise DataError(
                "PolynomialRegressor requires y to be passed, but the target y is None."
            )
        values, labels = _checked(y, "y"), getattr(y, "columns", None)
        if values.ndim < 2 or values.shape[1] == 1:
            columns[response] = validation.column_or_1d(values, warn=True)
        else:
            named = labels is not None and len(set(labels)) == len(labels)
            columns[response] = pd.DataFrame(values, columns=labels if named else None, copy=False)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(len(columns[response]), sample_weight)
        if sample_weight is not None:
            sample_weight = _checked(sample_weight, "sample_weight")
        sigma = _checked(sigma, "sigma") if np.ndim(sigma) else sigma

        fitter = _fit_columns if columns[response].ndim == 2 else fit

        def bound(*terms: str, **options: Any) -> partial[Any]:
            right = " + ".join([*(f"C({quote(name)})" for name in categories), *terms])
            stated = {"constraints": self.constraints, "sigma": sigma}
            return partial(fitter, f"{quote(response)} ~ {right}", **stated, **options)

        names, found = list(map(quote, numeric)), None
        if degree and _has_mixture({name: columns[name] for name in numeric}, degree):
            products = bound("0", f"({' + '.join(names)})**{degree}")
            blended = products if self.interaction_only else bound(*names, degree=degree)
            if getattr(self.method, "needs_full_rank", True):  # a penalty keeps the plain powers
                with suppress(DataError):  # too few blends, which the fit below explains
                    found = blended(columns, weights=sample_weight, method=self.method)
        if found is None:
            only = ", interaction_only=True" if self.interaction_only else ""
            terms = [f"poly({', '.join(names)}, degree={degree}{only})"] * bool(names)
            found = _fit_anyway(bound(*terms), columns, sample_weight, self.method)
        self.fit_ = found
        self.intercept_, self.coef_ = self._coefficients(numeric)
        return self

    def predict(self, X: Any) -> np.ndarray:
        validation.check_is_fitted(self)
        columns, _ = self._columns(X, reset=False)
        return self.fit_.predict(columns, self.extrapolate).to_numpy(copy=True)

    @property
    def equation_(self) -> Any:
        validation.check_is_fitted(self)
        if isinstance(self.fit_, Fits):
            return [each.equation() for each in self.fit_.values()]
        return self.fit_.equation()

    def _columns(self, X: Any, reset: bool) -> tuple[dict[str, Any], list[str]]:
        """Return the checked columns by name, and the names of the categories among them."""
        given: list[Any] = []
        if hasattr(X, "columns"):
            table = open_table(X)
            given = list(table.columns(table.header)[0].values())
        kinds = [pd.api.types.infer_dtype(values) for values in given]
        if not any(kind in _TEXT + _DATES for kind in kinds):
            checked = _unless_masked(partial(validation.validate_data, self, reset=reset), X)
            given, kinds = list(checked.T), []
            if unit_of(X) is not None:  # so that the fit can convert them
                given = [X[:, n] for n in range(len(given))]
        else:
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(given))])
        columns = dict(zip(names, given, strict=True))
        for name, kind in zip(names, kinds, strict=False):
            if pd.isna(columns[name]).any():
                raise DataError(
                    f"X has missing values (NaN) in {name!r}. Fill them in or drop them."
                )
            if kind not in _TEXT + _DATES:
                columns[name] = np.asarray(columns[name], dtype=np.float64)
        return columns, [name for name, kind in zip(names, kinds, strict=False) if kind in _TEXT]

    def _coefficients(self, numeric: list[str]) -> tuple[Any, np.ndarray]:
        fullest, table = self.fit_, self.fit_.params
        if isinstance(self.fit_, Fits):
            fullest = self.fit_[table.count(axis=1).idxmax()]
        spec = fullest._solution.spec
        params = table[spec.labels].fillna(0.0).to_numpy().T
        places = [numeric.index(variables(atom)[0]) for atom in spec.atoms]
        zero = np.zeros_like(params[0])
        powers: dict[Any, Any] = {(): zero}
        levels = []
        for column, value in zip(spec.columns, params, strict=True):
            if column.contrasts:
                levels.append(value)
                continue
            for monomial, amount in column.polynomial:  # Scheffé's ab(a - b) has two
                key = tuple(sorted((places[atom], k) for atom, k in monomial))
                powers[key] = powers.get(key, zero) + float(amount) * value
        # A term that the fit leaves out, such as the square of a two-valued column, counts as 0.
        wanted = monomials(len(numeric), self.degree, self.interaction_only)
        found = [*(powers.get(term, zero) for term in wanted), *levels]
        coefficients = np.reshape(found, (-1, *params.shape[1:])).T
        return powers[()].copy() if params.ndim == 2 else float(powers[()]), coefficients


def _checked(values: Any, name: str) -> np.ndarray:
    return _unless_masked(partial(validation.check_array, ensure_2d=False, input_name=name), values)


def _unless_masked(check: Callable[..., np.ndarray], values: Any) -> np.ndarray:
    """Check an array and make its masked values missing. scikit-learn would uncover them."""
    values = magnitudes("X", values)
    if (mask := mask_of(values)) is None:
        return check(values, dtype=np.float64)
    shown = np.where(mask, 0, np.asarray(getattr(values, "unmasked", values)))
    return np.where(mask, np.nan, check(shown, dtype=np.float64))


def _has_mixture(columns: dict[str, Any], degree: int) -> bool:
    """Look at some of the rows; the fit checks them all."""
    numbers = {n: v for n, v in columns.items() if type(v) is np.ndarray and v.dtype == np.float64}
    if len(numbers) < 2:
        return False
    rows = np.array([values[:: len(values) // 1000 + 1] for values in numbers.values()])
    sample = dict(zip(numbers, rows[:, ~np.isnan(rows).any(axis=0)], strict=True))
    ranges = {n: (v.min(initial=np.inf), v.max(initial=-np.inf)) for n, v in sample.items()}
    mixtures = find_mixtures(sample, ranges, partial(least_sums, values=sample))
    return any(as_blend(mixture, sample, degree) for mixture in mixtures)


def _fit_columns(formula: str, data: Any, **options: Any) -> Fits:
    fits = fit_each(formula, data, **options)
    if len(fits.failures):  # a prediction has a column for each
        raise DataError(fits.failures.iloc[0])
    return fits


def _fit_anyway(fit: partial[Any], data: Any, weights: np.ndarray | None, method: Any) -> Any:
    try:
        return fit(data, weights=weights, method=method)
    except DataError as error:
        stated = fit.keywords["constraints"] or fit.keywords["sigma"] is not None
        if stated or (method is not None and not method.needs_full_rank):
            raise
        cause = error
    total = len(next(iter(data.values()))) if weights is None else np.nansum(np.abs(weights)) or 1.0
    result = fit(data, weights=weights, method=Ridge(_VANISHING_ALPHA * total))
    warn(
        f"{reworded(cause, _without_formula)} Meanwhile, of all the least-squares fits, this is "
        "the one with the smallest standardised coefficients, and it has no standard errors."
    )
    return result


def _without_formula(hint: Hint) -> str:
    return "Lower the degree, drop a column" if hint.option == "term" else hint.python
