"""Fits of a given shape. quadprog.R made the values from R."""

import pickle
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from real_data import table
from scipy.optimize import minimize

import polysym as ps

FROM_R = pd.read_csv(Path(__file__).parent / "quadprog.csv").fillna("")
CASES = dict(list(FROM_R.groupby(["data", "shapes", "degree"])))
DERIVATIVES = {
    "positive": (0, 1),
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}
X = sympy.Symbol("x")


def wavy(seed, rows=40):
    random = np.random.default_rng(seed)
    x = np.linspace(0, 10, rows)
    y = random.normal(1) * x + 4 * np.sin(x * random.uniform(0.3, 1.2) + random.uniform(0, 6))
    return pd.DataFrame({"x": x, "y": y + random.normal(0, 0.5, rows), "g": [*"ab"] * (rows // 2)})


def as_printed(equation):
    """Read each printed right-hand side back, with its decimals as exact rationals."""
    sides = str(equation).replace("\n ", " ").splitlines()
    return [sympy.sympify(side.rpartition(" = ")[2], rational=True) for side in sides]


def has_shape(expression, kind, low, high):
    """Prove it in exact arithmetic: the derivative crosses zero nowhere, and starts on its side."""
    order, sign = DERIVATIVES[kind]
    slope = sympy.Poly(sign * sympy.diff(expression, X, order), X)
    low, high = sympy.Rational(str(low)), sympy.Rational(str(high))
    for factor, times in slope.sqf_list()[1]:
        if times % 2 and factor.count_roots(low, high) > (factor(low) == 0) + (factor(high) == 0):
            return False
    return all(slope(low + (high - low) * k / 7) >= 0 for k in range(8))


@pytest.mark.parametrize("key", CASES, ids=str)
def test_equals_quadprog(key):
    expected, case = CASES[key], CASES[key].iloc[0]
    points = [map(float, point.split()) for point in case.through.split(";") if point]
    constraints = [ps.Through(x, y, int(order)) for x, y, order in points]
    constraints += map(ps.Shape, case.shapes.split())
    formula = f"{case.y} ~ poly({case.f}({case.x}), {case.degree})" + (case.by and f" * {case.by}")
    fit = ps.fit(formula, table(case.data), weights=case.weights or None, constraints=constraints)
    found = fit.predict({case.x: expected["at"], case.by or "g": expected.group}, "allow")
    # R's grid lets a curve touch up to half a step away from the true place.
    assert_allclose(found, expected.value, atol=2e-5 * np.ptp(expected.value))
    assert ("binds" in fit.summary()) == bool(case.shapes)


@pytest.mark.parametrize("seed", range(20))
def test_printed_and_exported_equations_have_the_shape_everywhere(seed):
    kind, degree, shift = list(DERIVATIVES)[seed % 5], 2 + seed % 7, [0, 0.5, 2000][seed % 3]
    data, within = wavy(seed), (shift - seed % 2, shift + 10 + seed % 4)
    data["x"] += shift
    fit = ps.fit("y ~ x", data, degree=degree, constraints=ps.Shape(kind, within=within))
    for form in ("auto", "horner"):
        assert has_shape(*as_printed(fit.equation(form=form)), kind, *within)
    known = {}
    for name, text in re.findall(r"(\w+ =|return) ([^;]*);", fit.equation().code("c")):
        text = re.sub(r"isfinite\(x\) \?|: NAN|\s", "", text)
        known[name.rstrip(" =")] = sympy.sympify(text, known, rational=True)
    assert has_shape(known["return"], kind, *within)


@pytest.mark.parametrize("seed", range(4))
def test_each_group_has_the_shape(seed):
    data = wavy(seed, 60)
    data["y"] *= np.where(data.g == "a", 1, -0.5)
    fit = ps.fit("y ~ g * poly(x, 4)", data, constraints=ps.Shape("increasing"))
    curves = as_printed(fit.equation(form="groups"))
    curves += [as_printed(fit.curve("x", {"g": level}).equation())[0] for level in "ab"]
    assert len(curves) == 4
    assert all(has_shape(curve, "increasing", 0, 10) for curve in curves)


@pytest.mark.parametrize("kind", DERIVATIVES)
def test_calendar_years_give_the_same_curve(kind):
    data, fits = wavy(5), []
    for shift in (0, 2000):
        constraints = [ps.Shape(kind), ps.Through(shift + 5, 3)]
        fits.append(
            ps.fit("y ~ x", data.assign(x=data.x + shift), degree=6, constraints=constraints)
        )
    assert_allclose(*(fit.fittedvalues for fit in fits), atol=1e-5)


@pytest.mark.parametrize(
    ("terms", "kind"),
    [
        ("bs(x, df=7)", "increasing"),
        ("cr(x, df=5) - 1", "convex"),
        ("bs(log(x), df=5)", "concave"),
        ("poly(I(1 / x), 3)", "increasing"),
        ("poly(sqrt(x), 4)", "convex"),
        ("poly(exp(-x / 5), 3)", "concave"),
        ("piecewise(x, 2, breaks=[3, 7])", "convex"),
        ("piecewise(x, 1, breaks=[3, 7], smooth=None)", "increasing"),
    ],
)
def test_splines_and_transforms_equal_a_search_on_a_grid(terms, kind):
    data, grid = wavy(1).assign(x=lambda d: d.x + 1), np.linspace(1, 11, 401)
    fit = ps.fit(f"y ~ {terms}", data, constraints=ps.Shape(kind))
    order, sign = DERIVATIVES[kind]
    fine = fit.predict(np.linspace(1, 11, 5001))
    assert (sign * np.diff(fine, order)).min() > -1e-12
    printed = sympy.lambdify(X, sympy.sympify(fit.equation()).rhs)(np.linspace(1, 11, 5001))
    assert_allclose(printed, fine, atol=0.02 * fit.sigma)
    if order == 1:  # across the joins too, to a billionth of the curve's size
        assert (sign * np.diff(printed)).min() > -1e-8 * np.ptp(fine)
    # The curves of other responses span the model.
    spanning = [ps.fit(f"y ~ {terms}", data.assign(y=wavy(k).y)) for k in range(len(fit.params))]
    columns, onto = np.linalg.qr(np.transpose([each.fittedvalues for each in spanning]))
    rows = np.diff([each.predict(grid) for each in spanning], order).T @ np.linalg.inv(onto)
    rows *= sign / np.linalg.norm(rows, axis=1, keepdims=True)
    target = columns.T @ data.y
    best = minimize(
        lambda b: ((b - target) @ (b - target), 2 * (b - target)),
        0 * target,
        jac=True,
        constraints={"type": "ineq", "fun": rows.dot, "jac": lambda _: rows},
    )
    assert best.fun > 1
    # The grid asks a little less, so its fit is a little closer.
    assert 1 - 1e-6 < fit.ssr / (spanning[1].ssr + best.fun) < 1.02


def test_a_shape_holds_over_the_range_of_a_number_that_it_interacts_with():
    data = wavy(1).assign(z=np.random.default_rng(0).uniform(2, 3, 40))
    fit = ps.fit("y ~ poly(x, 3) * z", data, constraints=ps.Shape("increasing", "x"))
    (printed,) = as_printed(fit.equation())
    for z in np.linspace(data.z.min(), data.z.max(), 3):
        assert has_shape(printed.subs("z", sympy.Rational(z)), "increasing", 0, 10)


def test_a_shape_that_leaves_a_line_or_a_constant_prints_as_one():
    data = pd.DataFrame({"x": range(7), "y": [0.0, 5, 8, 10, 11, 11, 12]})
    line = ps.fit("y ~ x", data, degree=4, constraints=ps.Shape("convex"))
    assert str(line.equation()) == str(ps.fit("y ~ x", data).equation())
    flat = ps.fit("y ~ x", data, degree=4, constraints=ps.Shape("decreasing"))
    assert flat.params.tolist() == [pytest.approx(data.y.mean()), 0, 0, 0, 0]
    spline = ps.fit("y ~ bs(x, df=5)", data, constraints=ps.Shape("convex"))
    assert "**" not in str(spline.equation())
    none = ps.fit("y ~ x", data.assign(y=-data.y), degree=2, constraints=ps.Shape("positive"))
    assert str(none.equation()) == "y = 0"


def test_shapes_that_meet_put_the_peak_there():
    shapes = [ps.Shape("increasing", within=(None, 4)), ps.Shape("decreasing", within=(4, None))]
    fit = ps.fit(
        "y ~ x", wavy(2).assign(y=lambda d: d.y - (d.x - 6) ** 2), degree=4, constraints=shapes
    )
    assert fit.predict(np.linspace(0, 10, 10001)).argmax() == 4000


def test_intervals_are_given_only_if_the_shape_does_not_bind():
    cars = table("cars")
    slack = ps.fit("dist ~ speed", cars, degree=2, constraints=ps.Shape("increasing"))
    assert_allclose(slack.coefficients(), ps.fit("dist ~ speed", cars, degree=2).coefficients())
    assert "has that shape anyway" in " ".join(slack.summary().split())
    bound = ps.fit("dist ~ speed", cars, degree=6, constraints=ps.Shape("increasing"))
    for call in (bound.coefficients, bound.anova, lambda: bound.intervals(10), lambda: bound.aic):
        with pytest.raises(ps.ModelError, match="dist is increasing for speed from 4 to 25 binds"):
            call()
    assert bound.curve().solve(40).lower.isna().all()


@pytest.mark.filterwarnings("ignore::polysym.PrecisionWarning")
def test_digits_that_lose_the_shape_are_noted():
    outcomes = set()
    for seed, digits in product((1, 3, 5), range(6, 10)):
        fit = ps.fit("y ~ x", wavy(seed), degree=5, constraints=ps.Shape("increasing"))
        equation = fit.equation(digits)
        noted = any("no longer true that y is increasing" in note for note in equation.notes)
        outcomes.add((noted, has_shape(*as_printed(equation), "increasing", 0, 10)))
    assert outcomes == {(True, False), (False, True)}


@pytest.mark.parametrize(
    ("terms", "constraints", "said"),
    [
        (
            "poly(x, 4)",
            [ps.Through(1, 5), ps.Shape("convex"), ps.Through(9, 2), ps.Shape("increasing")],
            ": y is 5 at x = 1; y is 2 at x = 9; y is increasing for x from 0 to 10. Remove",
        ),
        ("poly(x, 3)", [ps.Shape("convex"), ps.Shape("concave", within=(2, 3))], "conflict"),
        ("poly(x, 3)", [ps.Shape("increasing"), ps.Through(5, -1, 1)], "conflict"),
        ("poly(x, 3)", [ps.Shape("positive"), ps.Through(0, -1e-6)], "conflict"),
        ("poly(x, 2)", [ps.Shape("convex"), "x^2 = -1"], "conflict"),
        ("x + sqrt(x)", ps.Shape("increasing"), "Cannot prove .* more than one function"),
        ("sin(x)", ps.Shape("increasing"), r"sin\(x\) is not known to be finite and monotone"),
        ("log(x + 1)", ps.Shape("increasing", within=(-2, 5)), "finite and monotone"),
        ("tanh(x)", ps.Shape("convex"), "not a logarithm"),
        ("poly(x, z, degree=3)", ps.Shape("increasing", "x"), "depends on 'z', and not linearly"),
        ("piecewise(x, 1, breaks=[5], smooth=None)", ps.Shape("convex"), "may jump"),
        ("x + z", ps.Shape("increasing"), "variable= one of 'x' or 'z'"),
        ("x", ps.Shape("increasing", within=(5, 1)), "lower end first"),
        ("x", ps.Shape("increasing", within=(0, np.inf)), "finite"),
    ],
)
def test_refusals_name_the_cause(terms, constraints, said):
    with pytest.raises(ps.PolysymError, match=said):
        ps.fit(f"y ~ {terms}", wavy(0).assign(z=np.arange(40) % 7), constraints=constraints)


def test_a_shape_that_the_data_contradict_is_a_finding():
    x = np.linspace(0, 10, 60)
    noise = np.random.default_rng(0).normal(0, 0.3, 60)
    for y, is_wrong in ((np.sin(x), True), (0 * x, False)):
        fit = ps.fit("y ~ poly(x, 5)", {"x": x, "y": y + noise}, constraints=ps.Shape("increasing"))
        assert "binds" in fit.summary()
        assert ("data contradict" in " ".join(fit.summary().split())) == is_wrong


def test_a_curve_that_levels_off_at_its_end_is_not_reported_to_turn(tmp_path):
    x = np.arange(90.0)
    y = 1000 / (1 + np.exp((40 - x) / 5)) + np.random.default_rng(1).normal(0, 15, 90)
    for df in (6, 7, 8):
        fit = ps.fit(f"y ~ bs(x, df={df})", {"x": x, "y": y}, constraints=ps.Shape("increasing"))
        fit.report(tmp_path / "report.md")
        assert "does not turn" in (tmp_path / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["increasing", "convex", "concave"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_printed_spline_keeps_its_shape_in_few_digits(kind, seed, tmp_path):
    fit = ps.fit("y ~ bs(x, df=8)", wavy(seed), constraints=ps.Shape(kind))
    text, (order, sign) = str(fit.equation()), DERIVATIVES[kind]
    pieces = [line.rpartition(")*(")[2][:-1] for line in text.splitlines()[1:-1]]
    sizes = re.findall(r"(?<!x - )(?<![\d.])\d+\.\d+", " ".join(pieces))
    assert max(len(size.replace(".", "").lstrip("0")) for size in sizes) <= 6
    ends = [0, *map(sympy.Rational, re.findall(r"x < ([\d.]+)", text)), 10]
    # In exact arithmetic, the derivative below the shape's never turns back, even at a join.
    along = [
        sympy.sympify(piece, rational=True).diff(X, order - 1).subs(X, a + (b - a) * k / 50)
        for piece, a, b in zip(pieces, ends[:-1], ends[1:], strict=True)
        for k in range(51)
    ]
    assert min(sign * np.diff(along)) > -1e-8 * np.ptp(wavy(seed).y)
    fit.save(tmp_path / "spline.json")
    assert str(ps.load(tmp_path / "spline.json").equation()) == text
    assert str(pickle.loads(pickle.dumps(fit.equation()))) == text
    exact = sympy.lambdify(X, sympy.sympify(fit.equation()).rhs)
    assert_allclose(exact(np.arange(10.0)), fit.predict(np.arange(10.0)), atol=1e-9)


def test_two_shapes_that_bind_are_told_in_plain_sentences():
    data = {"x": range(8), "y": [3, -2, -3, -1, 2, 8, 20, 41]}
    fit = ps.fit(
        "y ~ x", data, degree=3, constraints=[ps.Shape("increasing"), ps.Shape("positive")]
    )
    assert "to 7. Each shape binds: the fit" in " ".join(fit.summary().split())
