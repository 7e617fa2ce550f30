"""Classic teaching problems, to every digit of their true values.

The values for one variable come from 120-digit arithmetic. Pairs are training and test scores.
The chemical yield problem is in surface/test_surface_rsm.py.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import polysym as ps


def assert_digits(values, expected):
    """Each value, rounded at the last place of its expected text, is that text."""
    figures = [Decimal(text) for text in expected.split()]
    rounded = [Decimal(v).quantize(figure) for v, figure in zip(values, figures, strict=True)]
    assert rounded == figures


def descending(fit):
    return fit.params.iloc[::-1]


def scores(split, degree, measure):
    train, test = split
    fit = ps.fit("y ~ x", train, degree=degree)
    return fit.score()[measure], fit.score(test, "allow")[measure]


def noisy_parabola(random, rows, a, b, seed):
    x = 6 * random.random(rows) - 3
    data = pd.DataFrame({"x": x, "y": a * x**2 + b * x + 2 + random.standard_normal(rows)})
    return train_test_split(data, test_size=0.2, random_state=seed)


@pytest.fixture
def parabola():
    return noisy_parabola(np.random.RandomState(2), 200, 0.8, 0.9, seed=2)


@pytest.fixture
def comparison():
    return noisy_parabola(np.random.default_rng(42), 100, 0.5, 1.5, seed=42)


@pytest.fixture
def fuel():
    random = np.random.default_rng(8)
    speed = np.sort(random.uniform(20, 120, 400))
    used = 14 - 0.22 * speed + 0.0016 * speed**2 + random.normal(0, 0.45, 400)
    return train_test_split(pd.DataFrame({"x": speed, "y": used}), test_size=0.3, random_state=0)


def test_growth():
    y = [3, 4, 5, 7, 10, 8, 9, 10, 10, 23, 27, 44, 50, 63, 67]
    y += [60, 62, 70, 75, 88, 81, 87, 95, 100, 108, 135, 151, 160, 169, 179]
    fit = ps.fit("y ~ x", {"x": range(30), "y": y}, degree=2)
    assert_digits([*descending(fit), fit.rsquared], "0.1636143 1.170201 1.708065 0.9742355")


@pytest.mark.parametrize(("degree", "rmse"), [(1, "62.30249"), (2, "20.93771")])
def test_two_predictors(degree, rmse):
    z1, z2, noise = np.random.RandomState(1).standard_normal((3, 100))
    data = pd.DataFrame({"x1": abs(10 * z1), "x2": abs(30 * z2)})
    data["y"] = 2 * data.x1**2 + 3 * data.x1 + 2 + 20 * noise
    train, test = train_test_split(data, test_size=0.3, random_state=42)
    assert_digits([ps.fit("y ~ x1 + x2", train, degree=degree).score(test, "allow")["rmse"]], rmse)


@pytest.mark.parametrize(
    ("degree", "mse"),
    [
        (1, "1.54523 1.442444"),
        (2, "0.1953716 0.2349295"),
        (3, "0.1951851 0.2380644"),
        (9, "0.1888934 0.2495158"),
    ],
)
def test_fuel_errors(fuel, degree, mse):
    assert_digits(scores(fuel, degree, "mse"), mse)


@pytest.mark.parametrize(("degree", "used"), [(2, "14.74617 20.12617"), (9, "47.74474 883.7135")])
def test_fuel_beyond_the_data(fuel, degree, used):
    fit = ps.fit("y ~ x", fuel[0], degree=degree)
    with pytest.warns(ps.ExtrapolationWarning):
        assert_digits(fit.predict([140, 160]), used)


def test_salary():
    data = {"x": range(1, 8), "y": [45e3, 50e3, 60e3, 80e3, 110e3, 150e3, 200e3]}
    fit = ps.fit("y ~ x", data, degree=2)
    assert_digits([*descending(fit), fit.score()["rmse"]], "4702.381 -12083.33 53571.43 922.139")

    textbook = ps.GradientDescent(learning_rate=0.01, iterations=500, textbook=True)
    with pytest.warns(ps.ConvergenceWarning):
        short = ps.fit("y ~ x", data, degree=2, method=textbook)
    assert_digits([short.score()["rmse"]], "9676.65")


def test_parabola_equation(parabola):
    fit = ps.fit("y ~ x", parabola[0], degree=2)
    assert_digits(descending(fit), "0.7574961 0.8974192 2.128695")


@pytest.mark.parametrize(
    ("degree", "r2"),
    [(1, "0.2337374 0.0840776"), (2, "0.8472359 0.8167883"), (25, "0.8778637 0.748957")],
)
def test_parabola_scores(parabola, degree, r2):
    assert_digits(scores(parabola, degree, "r2"), r2)


def test_comparison_equation(comparison):
    fit = ps.fit("y ~ x", comparison[0], degree=2)
    assert_digits(descending(fit), "0.4983269 1.540436 2.076298")


@pytest.mark.parametrize(
    ("degree", "r2"),
    [
        (1, "0.6578068 0.8270803"),
        (2, "0.8607874 0.900119"),
        (3, "0.8640971 0.9106431"),
        (15, "0.8868157 0.8793308"),
    ],
)
def test_comparison_scores(comparison, degree, r2):
    assert_digits(scores(comparison, degree, "r2"), r2)


@pytest.mark.parametrize(
    ("variables", "degree", "count"), [(10, 2, 65), (10, 3, 285), (10, 4, 1000), (20, 5, 53_129)]
)
def test_counting_terms(variables, degree, count):
    assert ps.count_terms(variables, degree) == count
