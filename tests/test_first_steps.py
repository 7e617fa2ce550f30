"""What a new user tries first, and the words that they get back."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.figure import Figure

import polysym as ps


def test_several_fits_are_passed_alike(small):
    curve, line = ps.fit("y ~ x", small, degree=2), ps.fit("y ~ x", small)

    def legend(*fits):
        return [text.get_text() for text in ps.plot(*fits, ax=Figure()).get_legend().get_texts()]

    for call in (ps.table, ps.anova, legend):
        assert str(call(curve, line)) == str(call([curve, line]))
        assert "Bent" in str(call({"Bent": curve, "Straight": line}))
        for bad in ([], [curve, "x"], {1: curve, "1": line}):
            with pytest.raises(ps.OptionError, match="title"):
                call(bad)
    assert ps.anova({"Bent": curve, "Straight": line})["df_resid"].to_dict() == {
        "Straight": 6,
        "Bent": 5,
    }


def test_degree_and_expression(small):
    fit, x = ps.fit("y ~ x + x**2", small), sympy.Symbol("x")
    assert fit.equation(digits=5).expr == fit.expr
    assert float(fit.equation().expr.coeff(x, 2)) == 33 / 56
    sides = ("1", "x + x**2", "x:np.log(x):I(x**2)")
    assert [ps.fit(f"y ~ {side}", small).degree for side in sides] == [0, 2, 4]


def test_predict_defaults_to_the_fitted_rows(small):
    fit = ps.fit("np.log(y) ~ x", small.set_axis(list("abcdefgh")))
    assert fit.predict().equals(fit.fittedvalues)
    for kind in ("median", "mean"):
        expected = fit.predict(small, back_transform=kind)
        np.testing.assert_allclose(fit.predict(back_transform=kind), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda d: ps.fit("y ~ x", d).plot("x"), "x='x'"),
        (lambda d: ps.fit("y ~ x", d).plot(["x"]), "by name"),
        (lambda d: ps.fit("y ~ x", d, degree="auto"), "select_degree"),
        (lambda d: ps.fit(d.x.to_numpy(), d.y.to_numpy(), degree=2), '{"x": x, "y": y}'),
        (lambda d: ps.select_degree(d.x, d.y), '{"x": x, "y": y}'),
    ],
)
def test_slips_get_their_cure(small, call, cure):
    with pytest.raises(ps.PolysymError, match=re.escape(cure)):
        call(small)


def stated_range(low, high):
    fit = ps.fit("y ~ x", {"x": [low, (low + high) / 2, high], "y": [1, 3, 2]})
    with pytest.raises(ps.DataError) as caught:
        fit.predict(np.nextafter(high, np.inf), extrapolate="raise")
    return re.search(r"range, (\S+) to (\S+),", str(caught.value)).groups()


def test_a_stated_range_is_short_and_never_holds_the_value_outside():
    assert stated_range(20.3703780990276, 119.757697108128) == ("20.38", "119.75")
    assert stated_range(1871, 1970) == ("1871", "1970")
    assert stated_range(1700000001, 1800000003) == ("1700000001", "1800000003")
    assert stated_range(0, 0.3) == ("0", "0.3")
    random = np.random.default_rng(0)
    for _ in range(50):
        low = random.normal() * 10.0 ** random.integers(-20, 20)
        high = low + abs(low) * 10 ** random.uniform(-9, 3)
        first, last = map(float, stated_range(low, high))
        assert low <= first < last <= high
        assert last - first > 0.99 * (high - low)


@pytest.mark.parametrize(("test", "opposite"), [("x > 4", "x <= 4"), ("x % 2 == 0", "x % 2 != 0")])
def test_the_false_group_is_the_opposite_condition(small, test, opposite):
    lines = str(ps.fit(f"y ~ x * C({test})", small).equation(form="groups")).splitlines()
    assert [line.partition("# ")[2] for line in lines] == [opposite, test]


def test_an_equation_longer_than_a_page_says_so(small):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(200, 2)), columns=["x", "y"]).assign(g=range(200))
    for groups, long in [(35, False), (36, True)]:
        equation = ps.fit("y ~ x + C(g)", data.assign(g=data.g % groups)).equation(form="groups")
        assert any('environment="align*"' in note for note in equation.notes) == long
