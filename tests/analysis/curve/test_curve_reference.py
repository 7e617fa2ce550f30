"""Published values, R's `car::deltaMethod` (see reference.R), and exact arithmetic."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_data
import sympy
from exact import ExactFit, powers, rationals, root
from numpy.testing import assert_allclose
from scipy import stats

import polysym as ps

HERE = Path(__file__).parent
FROM_R = json.loads((HERE / "reference.json").read_text())
SALARIES, MTCARS, DNASE = map(real_data.table, ["salaries", "mtcars", "DNase"])
QUADRATIC, CUBIC = "salary ~ poly(years, 2)", "salary ~ poly(years, 3)"
LOGS, MIXED = "np.log(salary) ~ poly(np.log(years), 2)", "salary ~ years + np.log(years)"


def pay(formula, **options):
    return ps.fit(formula, SALARIES, **options).curve()


def groups():
    return ps.fit("salary ~ discipline * poly(years, 2)", SALARIES).curve(by="discipline")


def assay(**options):
    return ps.fit("density ~ conc", DNASE, degree=2, weights="1/conc", **options).curve()


def power(weight):
    return ps.fit("mpg ~ hp + hp**2 + wt + hp:wt", MTCARS).curve("hp", at={"wt": weight})


QUESTIONS = {
    "peak": lambda: pay(QUADRATIC).turning_points(),
    "peak_hc3": lambda: pay(QUADRATIC, cov="HC3").turning_points(),
    "peak_hac": lambda: pay(QUADRATIC, cov=ps.HAC(3)).turning_points(),
    "peak_weighted_cluster": lambda: assay(cov=ps.Cluster("Run")).turning_points(),
    "peak_cubic": lambda: pay(CUBIC).turning_points().query("in_range"),
    "peak_group": lambda: groups().turning_points().loc["B"],
    "peak_log": lambda: pay(LOGS).turning_points(),
    "peak_mixed": lambda: pay(MIXED).turning_points(),
    "peak_held": lambda: power(3).turning_points(),
    "inflection": lambda: pay(CUBIC).inflection_points(),
    "inflection_log": lambda: pay(LOGS).inflection_points(),
    "slope": lambda: pay(CUBIC).slope(10),
    "slope_log": lambda: pay(LOGS).slope(10),
    "curvature": lambda: pay(CUBIC).slope(10, order=2),
    "average_slope": lambda: pay(QUADRATIC).average_slope(),
    "difference": lambda: pay(QUADRATIC).difference(10, 20),
    "contrast": lambda: groups().contrast(10),
    "contrast_slope": lambda: groups().contrast(10, order=1),
    "integral": lambda: pay(QUADRATIC).integral(0, 30),
    "integral_mixed": lambda: pay(MIXED).integral(1, 10),
    "inverse": lambda: assay().solve(1, mean=True).head(1),
}


@pytest.mark.parametrize("name", FROM_R)
def test_agrees_with_delta_method_in_r(name):
    answer = QUESTIONS[name]()[["estimate", "std_error"]].to_numpy()
    assert_allclose(answer, [FROM_R[name]], rtol=1e-8)


def test_small_quadratic(small):
    curve = ps.fit("y ~ x + x**2", small).curve("x")
    point = curve.turning_points().iloc[0]
    assert point["estimate"] == pytest.approx(37 / 22, rel=1e-14)
    assert (point["kind"], point["in_range"]) == ("minimum", True)
    assert point["fitted"] == pytest.approx(295 / 56 - 111**2 / (4 * 33 * 56), rel=1e-14)
    assert curve.slope(8)["estimate"].item() == pytest.approx(417 / 56, rel=1e-14)
    solved = curve.solve(10)
    assert solved["estimate"].round(5).tolist() == [-1.61345, 4.97709]
    assert solved["in_range"].tolist() == [False, True]


@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_turning_point_has_fiellers_interval(cov, alpha):
    fit = ps.fit(QUADRATIC, SALARIES, cov=cov)
    (_, b, c), v = fit.params, fit.cov_params().to_numpy()
    t2 = stats.t.isf(alpha / 2, fit.df_resid) ** 2
    fieller = np.roots(
        [4 * (c * c - t2 * v[2, 2]), 4 * (b * c - t2 * v[1, 2]), b * b - t2 * v[1, 1]]
    )
    limits = fit.curve().turning_points(alpha)[["lower", "upper"]].to_numpy()
    assert_allclose(limits, [np.sort(fieller)], rtol=1e-11)


X = sympy.Symbol("x")


def real_roots(polynomial):
    boxes = polynomial.intervals(eps=sympy.Rational(1, 10**25))
    return np.array([float((low + high) / 2) for (low, high), _ in boxes])


def exact_polynomial(coefficients):
    return sympy.Poly([sympy.Rational(c) for c in coefficients][::-1], X)


def hard_data(kind):
    rng = np.random.default_rng(5)
    x = {
        "years": np.arange(1990.0, 2021),
        "skewed": np.round(rng.lognormal(0, 2, 40) * 64) / 64 + 1 / 64,
        "outlier": np.append(np.arange(30.0), 1e5),
    }[kind]
    ranks = x.argsort().argsort() / len(x)
    return x, np.round((np.sin(11 * ranks) + rng.normal(0, 0.05, len(x))) * 1024) / 1024


@pytest.mark.parametrize(("kind", "degree"), [("years", 8), ("skewed", 8), ("outlier", 5)])
def test_hard_data_match_exact_arithmetic(kind, degree):
    x, y = hard_data(kind)
    exact = ExactFit(powers(x, range(degree + 1)), y)
    truth = exact_polynomial(exact.beta)
    curve = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree).curve()
    critical = stats.t.isf(0.025, exact.df)

    def row(at, order):
        at = Fraction(at)
        return rationals([sympy.ff(k, order).p for k in range(degree + 1)]) * np.array(
            [at ** max(k - order, 0) for k in range(degree + 1)]
        )

    def error(weights, extra=0):
        return root(weights @ exact.cov @ weights + extra)

    tables = [curve.solve(0.25), curve.turning_points(), curve.inflection_points()]
    for order, table in enumerate(tables):
        level, extra = (Fraction(1, 4), exact.ssr / exact.df) if order == 0 else (0, 0)
        target = truth.diff((X, order)) if order else truth - sympy.Rational(level)
        assert_allclose(table["estimate"], real_roots(target), rtol=1e-13)
        assert np.isfinite(table["lower"]).any()
        for found in table.itertuples():
            rate = abs(float(row(found.estimate, order + 1) @ exact.beta))
            # At an outlier the curve is so steep that one step of a double in x changes the error.
            if abs(found.estimate - 1e5) > 1:
                wanted = error(row(found.estimate, order), extra) / rate
                assert found.std_error == pytest.approx(wanted, rel=1e-8)
            for limit in filter(np.isfinite, (found.lower, found.upper)):
                around = [row(limit * (1 + nudge), order) for nudge in (-1e-11, 1e-11)]
                t = [abs(float(r @ exact.beta - level)) / error(r, extra) for r in around]
                assert min(t) < critical < max(t) or found.upper - found.lower < 1e-11 * limit

    a, b = np.quantile(x, [0.2, 0.7], method="lower")
    area = (np.array(powers([b], range(1, degree + 2))) - powers([a], range(1, degree + 2)))[:, 0]
    area /= rationals(range(1, degree + 2))
    for table, weights in ((curve.integral(a, b), area), (curve.slope(a), row(a, 1))):
        wanted = [float(weights @ exact.beta), error(weights)]
        assert_allclose(table[["estimate", "std_error"]].iloc[0], wanted, rtol=1e-11)


def test_groups_on_distant_ranges_match_exact_arithmetic():
    """One basis serves both groups, so each group's curve is a difference of huge terms."""
    rng = np.random.default_rng(2)
    steps = np.arange(20.0)
    data = pd.DataFrame({"x": np.append(steps, 5000 + steps), "g": np.repeat(["a", "b"], 20)})
    data["y"] = np.sin(np.tile(steps, 2) / 2.5) + rng.normal(0, 0.05, 40)
    curves = ps.fit("y ~ g * poly(x, 5)", data).curve(by="g")
    parts = {g: ExactFit(powers(rows.x, range(6)), rows.y) for g, rows in data.groupby("g")}
    pooled = sum(part.ssr for part in parts.values()) / 28
    for group, exact in parts.items():
        wanted = real_roots(exact_polynomial(exact.beta).diff())
        assert_allclose(curves[group].turning_points()["estimate"], wanted, rtol=1e-11)
        x = rationals(data.x[data.g == group])
        mean = np.array([0, *(k * (x ** (k - 1)).sum() / 20 for k in range(1, 6))])
        wanted = [float(mean @ exact.beta), root(mean @ exact.bread @ mean * pooled)]
        found = curves.average_slope().loc[group, ["estimate", "std_error"]]
        assert_allclose(found, [wanted], rtol=1e-9)
        point = np.array([x[3] ** k for k in range(6)])
        wanted = root(point @ exact.bread @ point * pooled)
        assert curves[group].value(float(x[3]))["std_error"].item() == pytest.approx(wanted, 1e-9)


def test_nearly_collinear_atoms_match_exact_arithmetic():
    x, y = hard_data("years")
    exact = ExactFit([*powers(x, range(3)), rationals(np.log(x))], y)
    _, b, c, d = exact.beta
    curve = ps.fit("y ~ x + x**2 + np.log(x)", {"x": x, "y": y}).curve()
    # 1/x is rounded before it cancels against the other terms, which costs about six digits.
    wanted = real_roots(exact_polynomial([d, b, 2 * c]))
    assert_allclose(curve.turning_points()["estimate"], wanted, rtol=1e-10)
