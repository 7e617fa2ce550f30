"""What a penalised fit offers, and what it refuses."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

import polysym as ps

KINDS = [ps.Ridge, ps.Lasso, ps.ElasticNet]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_grid_reaches_a_cubic_in_years(kind):
    year = np.linspace(1990, 2020, 200)
    truth = ((year - 2005) / 5) ** 3 - (year - 2005)
    y = truth + np.random.default_rng(0).normal(0, 0.1, 200)
    fit = ps.fit("y ~ year", {"year": year, "y": y}, degree=3, method=kind())
    assert np.abs(fit.fittedvalues - truth).max() < 0.1
    assert fit.method.alpha == fit.method.search.alphas[fit.method.search.cv_mse.argmin()]
    assert "10-fold cross-validation" in fit.method.describe()


@pytest.mark.parametrize("kind", KINDS)
def test_cross_validation_cures_overfitting(kind):
    random = np.random.default_rng(2)
    x = random.uniform(-3, 3, 2060)
    y = 0.8 * x**2 + 0.9 * x + 2 + random.normal(size=2060)
    train, inside = {"x": x[:60], "y": y[:60]}, (x > x[:60].min()) & (x < x[:60].max())
    test = {"x": x[inside], "y": y[inside]}
    assert ps.fit("y ~ x", train, degree=25).score(test)["rmse"] > 2
    assert ps.fit("y ~ x", train, degree=25, method=kind()).score(test)["rmse"] < 1.2


def test_the_learned_method_refits_to_the_same_model(mtcars):
    fit = ps.fit("mpg ~ wt + hp", mtcars, degree=3, method=ps.Lasso())
    again = ps.fit("mpg ~ wt + hp", mtcars, degree=3, method=fit.method)
    np.testing.assert_allclose(again.params, fit.params, rtol=1e-9)
    assert again.method.search is None


def test_zeroed_terms_leave_the_equation(small):
    # One term: its standardised coefficient is the covariance less alpha.
    square = small.x**2
    slope = (np.cov(square, small.y, ddof=0)[0, 1] / square.std(ddof=0) - 0.5) / square.std(ddof=0)
    fit = ps.fit("y ~ x", small, degree=2, method=ps.Lasso(0.5))
    assert fit.params.tolist()[1:] == [0, pytest.approx(slope)]
    assert str(fit.equation()).count("x") == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [None, 1.0])
@pytest.mark.parametrize(
    ("formula", "data", "level"),
    [
        ("y ~ x + x**2", {"x": [1, 2, 3, 4], "y": [5, 5, 5, 5]}, 5),
        ("y ~ x + x**2", {"x": [2, 2, 2], "y": [1, 2, 6]}, 3),
        ("y ~ 1", {"y": [1, 2, 6]}, 3),
    ],
)
def test_nothing_to_explain_leaves_the_mean(kind, alpha, formula, data, level):
    params = ps.fit(formula, data, method=kind(alpha)).params.tolist()
    assert params == [pytest.approx(level), *[0] * (len(params) - 1)]


def test_alpha_zero_is_least_squares(small):
    fit = ps.fit("y ~ x", small, degree=2, method=ps.Lasso(0), cov="HC1")
    assert fit.bse.equals(ps.fit("y ~ x", small, degree=2, cov="HC1").bse)


@pytest.mark.parametrize(
    "ask", [lambda f: f.pvalues, lambda f: f.anova(), lambda f: f.intervals([2]), lambda f: f.aic]
)
def test_it_explains_why_it_has_no_inference(small, ask):
    with pytest.raises(ps.ModelError, match="not those of least squares"):
        ask(ps.fit("y ~ x", small, degree=2, method=ps.Ridge(1)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ps.Ridge(-1), "alpha=-1"),
        (lambda: ps.Ridge(np.nan), "alpha=nan"),
        (lambda: ps.Lasso([1, 2]), "alphas="),
        (lambda: ps.Lasso(alphas=[]), "positive"),
        (lambda: ps.Lasso(alphas=[1, 0]), "positive"),
        (lambda: ps.Ridge(folds=1), "folds=1"),
        (lambda: ps.ElasticNet(1, 2), "from 0 to 1"),
        (lambda: ps.GradientDescent(0), "no step"),
        (lambda: ps.GradientDescent(batch_size=0.5), "whole number"),
        (lambda: ps.GradientDescent(textbook="yes"), "True or False"),
    ],
)
def test_bad_options(make, message):
    with pytest.raises(ps.OptionError, match=message):
        make()


@pytest.mark.parametrize("method", ["ridge", ps.Ridge, 1.0])
def test_unknown_methods(small, method):
    with pytest.raises(ps.OptionError, match=r"ps\.Ridge\(\)"):
        ps.fit("y ~ x", small, method=method)


def test_robust_errors_are_refused(small):
    with pytest.raises(ps.OptionError, match="cov="):
        ps.fit("y ~ x", small, method=ps.Ridge(1), cov="HC3")


def test_a_response_too_large_to_square(small):
    with pytest.raises(ps.DataError, match="other units"):
        ps.fit("y ~ x", small.assign(y=small.y * 1e200), method=ps.Ridge())


def test_pickling_keeps_what_was_learned(small):
    fit = ps.fit("y ~ x", small, degree=3, method=ps.ElasticNet(l1_ratio=0.9))
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.method == fit.method
    assert copy.method.describe() == fit.method.describe()


@pytest.mark.parametrize("alpha", [None, 0.5, 1e6])
def test_path_and_validation_plots(mtcars, alpha):
    fit = ps.fit("mpg ~ wt + hp", mtcars, degree=2, method=ps.Ridge(alpha))
    path, validation = fit.plot_path(), fit.plot_validation()
    names = [text.get_text() for text in path.get_legend().get_texts()]
    assert names[:3] == ["wt", "hp", "wt²"]
    alphas, values = path.lines[0].get_data()
    assert alphas.min() <= fit.method.alpha <= alphas.max()
    there = ps.fit("mpg ~ wt + hp", mtcars, degree=2, method=ps.Ridge(alphas[40]))
    assert values[40] == pytest.approx(there.params["wt"] * mtcars.wt.std(ddof=0))
    assert validation.lines[-1].get_xdata()[0] == fit.method.alpha
    path.figure.canvas.draw()


@pytest.mark.parametrize("plot", ["plot_path", "plot_validation", "plot_loss"])
def test_least_squares_has_no_such_plots(small, plot):
    with pytest.raises(ps.ModelError, match="method="):
        getattr(ps.fit("y ~ x", small), plot)()
