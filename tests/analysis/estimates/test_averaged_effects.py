"""A weighted panel's curve, averaged over the rows, against WLS with a dummy for every level."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import polysym as ps

XS = [2.0, 3.5]


def panel():
    rng = np.random.default_rng(4)
    firm, day = rng.integers(8, size=150), rng.integers(5, size=150)
    x, z = rng.uniform(1, 4, (2, 150)) + firm / 8
    g, w = rng.choice(["a", "b"], 150), np.exp(firm / 2 + rng.normal(size=150) / 2)
    y = x**2 / 4 + z + (g == "b") * x + firm + day + rng.normal(size=150) / np.sqrt(w)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "w": w, "firm": firm, "day": day})


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("terms", "effects", "by"),
    [
        ("x + I(x**2)", "firm", None),
        ("x + I(x**2) + z", "firm + day", None),
        ("x * g + z", "firm + day", "g"),
        ("x + np.log(x + z)", "firm + day", None),
        ("x + x:firm", "firm", None),
    ],
)
def test_is_the_mean_of_the_predictions(terms, effects, by, weighted):
    data = panel()
    fit = ps.fit(f"y ~ {terms} | {effects}", data, weights="w")
    dummies = " + ".join(f"C({name})" for name in effects.split(" + "))
    wls = smf.wls(f"y ~ {terms} + {dummies}", data, weights=data.w).fit()
    curve = fit.curve("x", by=by, observed=True, weighted=weighted)
    curve, data = (curve["b"], data.assign(g="b")) if by else (curve, data)
    design = patsy.dmatrix(f"{terms} + {dummies}", panel()).design_info
    rows = [patsy.dmatrix(design, data.assign(x=x)) for x in XS]
    right = wls.t_test(np.average(rows, axis=1, weights=data.w if weighted else None))
    found = curve.value(XS)
    assert_allclose(found.estimate, right.effect, rtol=1e-9)
    assert_allclose(found.std_error, right.sd, rtol=1e-8)
    assert (found.weighted == weighted).all()
    assert ("weighted average effect" in repr(curve)) == weighted


@pytest.mark.parametrize("terms", ["poly(x, 2)", "poly(x, 2) + z"])
def test_equation_and_plot_stand_there_too(terms):
    data = panel()
    fit = ps.fit(f"y ~ {terms} | firm", data, weights="w", cov=ps.Cluster("firm"))
    curve = fit.curve("x", observed=True)
    mean = fit.predict(data.assign(x=3.0), "allow").mean()
    assert float(curve.equation().expr.subs("x", 3)) == pytest.approx(mean)
    ax = curve.plot()
    line = max(ax.lines, key=lambda line: len(line.get_xdata()))
    assert np.interp(3, *line.get_data()) == pytest.approx(mean, rel=1e-4)
