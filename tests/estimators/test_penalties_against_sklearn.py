"""A penalty means what it does in scikit-learn's scaled pipeline."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import polysym as ps
from polysym.design.prepare import prepare
from polysym.solve.folds import make_folds

METHODS = [ps.Ridge(0.7), ps.Lasso(0.05), ps.ElasticNet(0.05, 0.7)]
each_method = pytest.mark.parametrize("method", METHODS, ids=repr)


def pipeline(method, X, y, weights=None, alpha=None, intercept=True):
    """Return scikit-learn's predictor, run to convergence, and its raw coefficients."""
    alpha = alpha or method.alpha
    if isinstance(method, ps.Ridge):
        model = linear_model.Ridge(alpha, solver="svd", fit_intercept=intercept)
    else:
        ratio = getattr(method, "l1_ratio", 1.0)
        model = linear_model.ElasticNet(
            alpha, l1_ratio=ratio, tol=1e-13, max_iter=10**7, fit_intercept=intercept
        )
    scaler = StandardScaler(with_mean=intercept).fit(X, sample_weight=weights)
    model.fit(scaler.transform(X), y, sample_weight=weights)
    return (lambda new: model.predict(scaler.transform(new))), model.coef_ / scaler.scale_


def expanded(frame, degree):
    return PolynomialFeatures(degree, include_bias=False).fit_transform(frame.to_numpy(float))


def check(fit, method, X, y, weights=None, intercept=True):
    predict, coefficients = pipeline(method, X, y, weights, intercept=intercept)
    np.testing.assert_allclose(fit.fittedvalues, predict(X), rtol=1e-8)
    shares = np.ones(len(y)) if weights is None else weights
    assert fit.ssr == pytest.approx(shares @ (y - predict(X)) ** 2, rel=1e-8)
    centred = intercept or not np.ptp(X, axis=0).all()  # a constant column stands for one
    total = shares @ (y - centred * np.average(y, weights=shares)) ** 2
    assert fit.rsquared == pytest.approx(1 - fit.ssr / total, rel=1e-10)
    return coefficients


@each_method
@pytest.mark.parametrize("weighted", [False, True])
def test_real_data(diabetes, method, weighted):
    weights = diabetes["s4"].to_numpy() if weighted else None
    fit = ps.fit("target ~ age + bmi + bp + s5", diabetes, degree=2, weights=weights, method=method)
    X = expanded(diabetes[["age", "bmi", "bp", "s5"]], 2)
    coefficients = check(fit, method, X, diabetes["target"], weights)
    # With no absolute tolerance, a dropped term must be exactly zero.
    np.testing.assert_allclose(fit.params.iloc[1:], coefficients, rtol=1e-5)


@each_method
def test_categories_are_standardised_like_any_term(mtcars, method):
    fit = ps.fit("mpg ~ C(cyl) * wt + I(wt**2)", mtcars, weights="qsec", method=method)
    dummies = pd.get_dummies(mtcars["cyl"], drop_first=True).to_numpy(float)
    wt = mtcars[["wt"]].to_numpy()
    X = np.hstack([dummies, wt, dummies * wt, wt**2])
    check(fit, method, X, mtcars["mpg"], mtcars["qsec"].to_numpy())


@each_method
def test_more_terms_than_rows(mtcars, method):
    names, train = ["disp", "hp", "drat", "wt", "qsec"], mtcars.iloc[:24]
    fit = ps.fit(f"mpg ~ {' + '.join(names)}", train, degree=3, method=method)
    assert len(fit.params) == 56
    predict, _ = pipeline(method, expanded(train[names], 3), train["mpg"])
    expected = predict(expanded(mtcars[names], 3))
    np.testing.assert_allclose(fit.predict(mtcars, "allow"), expected, rtol=1e-8)


@each_method
def test_missing_lower_terms(mtcars, method):
    fit = ps.fit("mpg ~ I(wt**3) + wt:hp", mtcars, method=method)
    check(fit, method, np.c_[mtcars.wt**3, mtcars.wt * mtcars.hp], mtcars["mpg"])


@each_method
def test_without_an_intercept_nothing_is_centred(mtcars, method):
    data = mtcars.assign(two=2.0)
    fit = ps.fit("mpg ~ 0 + wt + I(wt**2) + two", data, method=method)
    check(fit, method, np.c_[data.wt, data.wt**2, data.two], data["mpg"], intercept=False)


def test_a_constant_spanned_by_groups_is_spared(mtcars):
    fit = ps.fit("mpg ~ 0 + C(cyl) + wt", mtcars, method=METHODS[0])
    X = np.c_[pd.get_dummies(mtcars["cyl"]).to_numpy(float), mtcars.wt]
    check(fit, METHODS[0], X, mtcars["mpg"])
    np.testing.assert_allclose(X @ fit.params, fit.fittedvalues, rtol=1e-13)


@each_method
def test_dependent_and_constant_columns(mtcars, method):
    data = mtcars.assign(kg=mtcars.wt * 453.59237, one=0.1)
    fit = ps.fit("mpg ~ wt + kg + one + hp", data, method=method)
    check(fit, method, data[["wt", "kg", "hp"]].to_numpy(), data["mpg"])
    assert fit.params["one"] == 0


@pytest.mark.parametrize("kind", [ps.Ridge, ps.Lasso, ps.ElasticNet])
def test_cross_validation_standardises_within_each_fold(mtcars, kind):
    # The rare levels of carb are missing from some training sets.
    formula, method = "mpg ~ poly(wt, hp, degree=2) + C(carb)", kind(alphas=[0.03, 3, 0.3], folds=4)
    design = prepare(formula, mtcars, weights="qsec")
    folds = make_folds(design.survey, "random", 4)
    fold = folds.of(design.sample)
    dummies = pd.get_dummies(mtcars["carb"], drop_first=True).to_numpy(float)
    X = np.hstack([dummies, expanded(mtcars[["wt", "hp"]], 2)])
    y, w = mtcars["mpg"].to_numpy(), mtcars["qsec"].to_numpy()
    errors = np.empty((4, 3))
    for k, i in np.ndindex(errors.shape):
        train = fold != k
        predict, _ = pipeline(method, X[train], y[train], w[train], method.alphas[i])
        errors[k, i] = w[~train] @ (y[~train] - predict(X[~train])) ** 2

    fit = ps.fit(formula, mtcars, weights="qsec", method=method)
    np.testing.assert_allclose(fit.method.search.cv_mse, errors.sum(axis=0) / w.sum(), rtol=1e-8)
    best = errors.sum(axis=0).argmin()
    assert fit.method.alpha == (3, 0.3, 0.03)[best]
    check(fit, fit.method, X, y, w)
    found = fit.method.held_out(design, fit._solution, folds, fit._solution)
    np.testing.assert_allclose(found.squares, errors[:, best], rtol=1e-8)
    np.testing.assert_allclose(found.weights, np.bincount(fold, w))


def test_nearly_equal_variables_on_many_rows():
    # Their Gram matrix has lost the difference, so this takes the second pass, in several pieces.
    random = np.random.default_rng(0)
    a, gap, weights = random.uniform(1, 2, (3, 70_000))
    X, y, method = np.c_[a, a + 1e-6 * gap], a + gap, ps.Ridge(1e-9)
    fit = ps.fit("y ~ a + b", {"a": a, "b": X[:, 1], "y": y}, weights=weights, method=method)
    check(fit, method, X, y, weights)


def test_cross_validation_with_one_far_x_equals_refits():
    x = np.r_[np.linspace(0, 10, 29), 999]
    y, method = np.r_[2 + x[:-1] + np.sin(2 * np.arange(29)), 12], ps.Ridge(alphas=[1], folds=30)
    X, errors = expanded(pd.DataFrame(x), 6), []
    for row in range(30):
        rest = np.arange(30) != row
        predict, _ = pipeline(method, X[rest], y[rest], np.ones(29), 1)
        errors.append(y[row] - predict(X[[row]])[0])
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=6, method=method)
    np.testing.assert_allclose(fit.method.search.cv_mse, np.mean(np.square(errors)), rtol=1e-6)


def test_powers_of_a_two_valued_column_are_penalised_like_any_term():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)  # sex is 1 or 2
    fit = ps.fit("y ~ .", X.assign(y=y), degree=2, method=ps.Ridge(1))
    predict, _ = pipeline(ps.Ridge(1), expanded(X, 2), y, np.ones(len(y)), 1)
    np.testing.assert_allclose(fit.fittedvalues, predict(expanded(X, 2)), rtol=1e-8)
