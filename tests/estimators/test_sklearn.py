import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import polysym as ps
from polysym.sklearn import PolynomialRegressor

NAMES = ["wt", "hp", "qsec"]


def scaled(model, degree=2, **options):
    expand = PolynomialFeatures(degree, include_bias=False, **options)
    return make_pipeline(expand, StandardScaler(), model)


@pytest.mark.filterwarnings("ignore:.*Meanwhile:polysym.errors.PolysymWarning")
@pytest.mark.parametrize("method", [None, ps.Lasso(0.01), ps.GradientDescent()], ids=repr)
def test_scikit_learns_own_checks(method):
    check_estimator(PolynomialRegressor(method=method), on_skip=None)
    check_dataframe_column_names_consistency("PolynomialRegressor", PolynomialRegressor())


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize(
    "wrap", [np.asarray, pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))]
)
def test_coefficients_are_in_scikit_learns_order(mtcars, wrap, interaction_only):
    X, y, w = mtcars[NAMES], mtcars["mpg"], mtcars["drat"]
    model = PolynomialRegressor(interaction_only=interaction_only).fit(wrap(X), y, w)
    peer = scaled(LinearRegression(), interaction_only=interaction_only)
    peer.fit(X, y, linearregression__sample_weight=w)
    np.testing.assert_allclose(model.coef_, peer[2].coef_ / peer[1].scale_, rtol=1e-8)
    raw = model.intercept_ + peer[0].transform(X) @ model.coef_
    np.testing.assert_allclose([raw, model.predict(wrap(X))], [peer.predict(X)] * 2, rtol=1e-9)


def test_calendar_years_and_odd_names(small):
    X = pd.DataFrame({'the "year"': small.x + 2000})
    model = PolynomialRegressor(3).fit(X, small.y.rename("yield%"))
    assert model.coef_[-1] == pytest.approx(0.0631313, rel=1e-6)
    assert model.fit_.pvalues.iloc[-1] == pytest.approx(0.271463, rel=1e-5)
    assert "yield%" in str(model.equation_)


def test_a_column_named_like_the_response(small):
    model = PolynomialRegressor().fit(small[["x"]].rename(columns={"x": "y"}), small.y)
    np.testing.assert_allclose(model.coef_, [-111 / 56, 33 / 56])


def test_the_square_of_a_two_valued_column_keeps_its_place(mtcars):
    X = mtcars[["am", "wt"]].astype({"am": bool})
    model = PolynomialRegressor().fit(X, mtcars["mpg"])
    raw = PolynomialFeatures(include_bias=False).fit_transform(X) @ model.coef_ + model.intercept_
    np.testing.assert_allclose(raw, ps.fit("mpg ~ am * wt + I(wt**2)", mtcars).fittedvalues)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_columns_are_categories(mtcars, dtype):
    X = pd.DataFrame({"cyl": mtcars.cyl.astype(str).astype(dtype), "wt": mtcars.wt})
    model = PolynomialRegressor().fit(X, mtcars["mpg"])
    design = np.c_[np.ones(32), X.wt, X.wt**2, mtcars.cyl == 6, mtcars.cyl == 8]
    expected = np.linalg.lstsq(design, mtcars["mpg"], rcond=None)[0]
    np.testing.assert_allclose([model.intercept_, *model.coef_], expected)
    np.testing.assert_allclose(model.predict(X.iloc[:3]), design[:3] @ expected)
    with pytest.raises(ps.DataError, match="missing values"):
        model.predict(X.assign(wt=X.wt.shift()))


def test_cross_validation_does_not_warn_of_extrapolation(mtcars):
    X, y = mtcars[NAMES], mtcars["mpg"]
    ours = cross_val_score(make_pipeline(SimpleImputer(), PolynomialRegressor()), X, y, cv=4)
    np.testing.assert_allclose(ours, cross_val_score(scaled(LinearRegression()), X, y, cv=4))
    logged = TransformedTargetRegressor(PolynomialRegressor(), func=np.log, inverse_func=np.exp)
    assert logged.fit(X, y).score(X, y) > 0.85


def test_grid_search_over_degree_and_alpha(mtcars):
    X, y, degrees, alphas = mtcars[NAMES], mtcars["mpg"], [1, 2, 4], [0.01, 10]
    ours = GridSearchCV(
        PolynomialRegressor(method=ps.Ridge()), {"degree": degrees, "method__alpha": alphas}, cv=3
    )
    grid = {"polynomialfeatures__degree": degrees, "ridge__alpha": alphas}
    theirs = GridSearchCV(scaled(Ridge()), grid, cv=3)
    scores = [search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, rtol=1e-8)


def test_a_rank_deficient_design_warns_and_fits(mtcars):
    X, y = mtcars[NAMES], mtcars["mpg"]
    with pytest.warns(ps.PolysymWarning, match="only 8 rows"):
        model = PolynomialRegressor().fit(X[:8], y[:8])
    expand = scaled(None)[:2].fit(X[:8])
    least_norm = np.linalg.lstsq(expand.transform(X[:8]), y[:8] - y[:8].mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(model.predict(X), expand.transform(X) @ least_norm + y[:8].mean())


def test_a_repeated_column_of_years_warns_and_fits(small):
    years = small.x + 2000
    with pytest.warns(ps.PolysymWarning, match="Meanwhile"):
        model = PolynomialRegressor(3).fit(np.c_[years, years], small.y)
    expected = np.polyval(np.polyfit(small.x, small.y, 3), small.x)
    np.testing.assert_allclose(model.predict(np.c_[years, years]), expected, rtol=1e-8)


def test_clipping(small):
    model = PolynomialRegressor(extrapolate="clip").fit(small[["x"]].to_numpy(), small.y)
    assert model.predict([[100]]) == pytest.approx([27.125])


@pytest.mark.parametrize(
    "options", [{"degree": "2) + x0"}, {"degree": -1}, {"method": "ridge"}, {"method__alpha": 1}]
)
def test_bad_options(small, options):
    with pytest.raises(ps.OptionError):
        PolynomialRegressor().set_params(**options).fit(small[["x"]], small.y)


def test_a_date_column(small):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=8)})
    assert PolynomialRegressor().fit(X, small.y).predict(X[7:]) == pytest.approx([27.125])


def test_one_number_weighs_every_row():
    X, y = [[1], [2], [3], [4], [5]], [3, 9, 18, 33, 52]
    model = PolynomialRegressor(method=ps.Ridge(1.0))
    expected = model.fit(X, y, sample_weight=[2.0] * 5).coef_
    np.testing.assert_array_equal(model.fit(X, y, sample_weight=2.0).coef_, expected)


def test_advice_on_aliased_columns_names_no_formula():
    x = np.arange(9.0)
    with pytest.warns(ps.PolysymWarning, match="Lower the degree, drop a column, or add rows"):
        PolynomialRegressor(1).fit(np.c_[x, 2 * x], x % 4)


def test_several_columns_of_y_match_a_pipeline():
    rng = np.random.default_rng(3)
    X, weights = rng.normal(size=(40, 2)), rng.uniform(1, 2, 40)
    y = pd.DataFrame(rng.normal(size=(40, 3)) + X[:, :1] ** 2, columns=["c", "a", "b"])
    powers = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    theirs = LinearRegression().fit(powers, y, weights)
    ours = PolynomialRegressor().fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-9)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(powers), rtol=1e-9)
    assert list(ours.fit_) == ["c", "a", "b"]
    assert len(ours.equation_) == 3
