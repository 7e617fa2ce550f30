import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from exact import ExactFit, powers

import polysym as ps

SALARY = {"x": np.arange(1, 8), "y": np.array([45, 50, 60, 80, 110, 150, 200]) * 1000}


def by_hand(X, y, rate, passes, size=None, weights=None, seed=0):
    """Return the fitted values of textbook descent on the raw rows."""
    w = np.ones(len(y)) if weights is None else weights / weights.mean()
    X = X - np.average(X, axis=0, weights=w)
    X = np.c_[np.ones(len(y)), X / np.sqrt(np.average(X**2, axis=0, weights=w))]
    theta, random, size = np.zeros(X.shape[1]), np.random.default_rng(seed), size or len(y)
    for _ in range(passes):
        for rows in np.split(random.permutation(len(y)), range(size, len(y), size)):
            theta += rate * X[rows].T @ (w[rows] * (y[rows] - X[rows] @ theta)) / size
    return X @ theta


@pytest.mark.parametrize("batch_size", [None, 1, 8, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_default_reaches_least_squares_in_calendar_years(batch_size, weighted):
    year = np.arange(1990, 2021)
    y, weights = 1e6 + year**2 % 17, 1.0 + year % 5 if weighted else None
    method = ps.GradientDescent(batch_size=batch_size)
    fit = ps.fit("y ~ year", {"year": year, "y": y}, degree=5, weights=weights, method=method)
    exact = ExactFit(powers(year, range(6)), y, weights)
    np.testing.assert_allclose(fit.params, exact.params, rtol=1e-6)
    np.testing.assert_allclose(fit.bse, exact.bse, rtol=1e-6)
    np.testing.assert_allclose(fit.fittedvalues, exact.fitted, atol=1e-6, rtol=0)
    assert "converged in" in fit.method.describe()


@pytest.mark.parametrize("batch_size", [None, 1, 32])
@pytest.mark.parametrize(
    "formula", ["target ~ poly(bmi, bp, s5, degree=3) + C(sex)", "target ~ 0 + bp:bmi"]
)
def test_the_default_on_real_data(diabetes, formula, batch_size):
    fit = ps.fit(formula, diabetes, method=ps.GradientDescent(batch_size=batch_size), cov="HC3")
    least = ps.fit(formula, diabetes, cov="HC3")
    np.testing.assert_allclose(fit.coefficients(), least.coefficients(), rtol=1e-6, atol=1e-12)


def test_the_salary_example_stops_short():
    method = ps.GradientDescent(0.01, 500, textbook=True)
    with pytest.warns(ps.ConvergenceWarning, match=r"0\.18 standard.*9676\.65.*922\.139"):
        fit = ps.fit("y ~ x", SALARY, degree=2, method=method)
    assert round(fit.score()["rmse"], 2) == 9676.65
    assert fit.ssr == pytest.approx(7 * fit.score()["mse"])
    assert fit.method.history.iterations == 500
    assert fit.predict(4).item() == pytest.approx(fit.fittedvalues[3])  # the scaling is frozen
    with pytest.raises(ps.ModelError, match="least-squares"):
        fit.conf_int()
    ax = fit.plot_loss()
    loss = ax.lines[0].get_ydata()
    assert (loss[0], loss[-1]) == pytest.approx((np.mean(SALARY["y"] ** 2.0), fit.score()["mse"]))
    plt.close(ax.figure)


@pytest.mark.parametrize("size", [None, 1, 5])
def test_the_textbook_version_takes_the_textbook_steps(mtcars, size):
    method = ps.GradientDescent(0.02, 20, batch_size=size, seed=3, textbook=True)
    with pytest.warns(ps.ConvergenceWarning):
        fit = ps.fit("mpg ~ wt + I(wt**2) + wt:hp", mtcars, weights="qsec", method=method)
    X = np.c_[mtcars.wt, mtcars.wt**2, mtcars.wt * mtcars.hp]
    expected = by_hand(X, mtcars.mpg.to_numpy(), 0.02, 20, size, mtcars.qsec.to_numpy(), 3)
    np.testing.assert_allclose(fit.fittedvalues, expected, rtol=1e-11)


def test_the_textbook_version_gets_there_in_the_end():
    fit = ps.fit("y ~ x", SALARY, degree=2, method=ps.GradientDescent(None, 5000, textbook=True))
    exact = ExactFit(powers(SALARY["x"], range(3)), SALARY["y"])
    np.testing.assert_allclose([fit.params, fit.bse], [exact.params, exact.bse], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::polysym.errors.ConvergenceWarning")
@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize(("rate", "size"), [(2.5, None), (0.9, 1)])
def test_divergence_names_a_rate_that_works(rate, size, textbook):
    def descend(rate):
        method = ps.GradientDescent(rate, batch_size=size, textbook=textbook)
        return ps.fit("y ~ x", SALARY, degree=2, method=method)

    with pytest.raises(ps.OptionError, match="diverges") as error:
        descend(rate)
    safe = float(re.search(r"Use learning_rate=([\d.]+)", str(error.value))[1])
    assert descend(safe).rsquared > 0.999


def test_a_loose_tolerance_gives_no_inference(small):
    method = ps.GradientDescent(tolerance=0.01)
    fit = ps.fit("y ~ x", small, method=method)
    assert 0.005 < fit.method.history.distance <= 0.01
    with pytest.raises(ps.ModelError, match="least-squares"):
        ps.fit("y ~ x", small, method=method, cov="HC1")


@pytest.mark.parametrize("y", [[0, 0, 0, 0], [3, 3, 3, 3], [1, 4, 9, 16]])
@pytest.mark.parametrize("size", [None, 2])
def test_perfect_fits(y, size):
    method = ps.GradientDescent(batch_size=size)
    fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": y}, degree=2, method=method)
    np.testing.assert_allclose(fit.fittedvalues, y, atol=1e-8)
