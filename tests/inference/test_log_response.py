"""Constants inside a logged response are undone however they are spelt."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import polysym as ps

X, Y = np.arange(1.0, 5), np.array([0.0, 1, 2, 5])


@pytest.mark.parametrize(
    ("response", "scale", "shift"),
    [
        ("log(y + 0.5)", 1, 0.5),
        ("log(y + 1/2)", 1, 0.5),
        ("log10(2**-1 + y)", 1, 0.5),
        ("log(y - -0.5)", 1, 0.5),
        ("log(1 + y - 0.5)", 1, 0.5),
        ("log1p(y - sqrt(0.25))", 1, 0.5),
        ("log(I(y + k / 4))", 1, 0.5),
        ("log(y + y.mean() / 4)", 1, 0.5),
        ("log(2 * y + 1)", 2, 1),
        ("log2((y + 1) / 1000)", 0.001, 0.001),
        ("log(10 - y)", -1, 10),
    ],
)
def test_predictions_are_of_y(response, scale, shift):
    fit = ps.fit(f"{response} ~ x", {"x": X, "y": Y}, env={"k": 2})
    line = np.polyval(np.polyfit(X, np.log(scale * Y + shift), 1), X)
    expected = (np.exp(line) - shift) / scale
    assert_allclose(fit.predict(X, back_transform="median"), expected, rtol=1e-10)
    limits = fit.intervals(X, back_transform="median")
    ordered = limits[["pi_lower", "ci_lower", "fit", "ci_upper", "pi_upper"]]
    assert (np.diff(ordered) > 0).all()
    logged = ps.fit("z ~ x", {"x": X, "z": np.log(scale * Y + shift)}).intervals(X)["std_error"]
    assert_allclose(limits["std_error"], logged * np.exp(line) / abs(scale), rtol=1e-9)


@pytest.mark.parametrize("rate", ["100 * y / x", "y / x * 100"])
def test_a_rate_keeps_its_multiplier(rate):
    fit = ps.fit(f"log({rate} + 1/2) ~ x", {"x": X, "y": Y})
    assert_allclose(fit.predict(back_transform="median"), np.exp(fit.fittedvalues) - 0.5)
