"""Arrays that hold more than their numbers show: masks, units and single precision."""

import astropy.table
import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pytest
import xarray
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose

import polysym as ps
from polysym.sklearn import PolynomialRegressor

X, Y = np.arange(1.0, 9), np.array([3, 5, 4, 8, 9, 15, 19, 28])
HIDDEN = X == 4
WITHOUT_IT = np.polyfit(X[~HIDDEN], Y[~HIDDEN], 2)[::-1]
MASKED = {
    "numpy": lambda v: np.ma.array(v, mask=HIDDEN),
    "astropy": lambda v: Masked(v, mask=HIDDEN),
    "quantity": lambda v: Masked(v * u.km, mask=HIDDEN),
    "column": lambda v: astropy.table.MaskedColumn(v, mask=HIDDEN, unit="km"),
    "pint": lambda v: pint.Quantity(np.ma.array(v, mask=HIDDEN), "km"),
}


@pytest.mark.parametrize("kind", MASKED)
def test_masked_values_are_missing(kind):
    masked = MASKED[kind]
    for x, y, weights in [(masked(X), Y, None), (X, masked(Y), None), (X, Y, masked(X**0))]:
        fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=2, weights=weights)
        assert_allclose(fit.params, WITHOUT_IT)
    assert fit.predict(masked(X)).isna().tolist() == HIDDEN.tolist()


@pytest.mark.parametrize("kind", ["numpy", "astropy"])
def test_the_estimator_drops_masked_rows(kind):
    masked = MASKED[kind]
    for x, y, weights in [(masked(X), Y, None), (X, masked(Y), None), (X, Y, masked(X**0))]:
        model = PolynomialRegressor().fit(x[:, None], y, weights)
        assert_allclose(model.coef_, WITHOUT_IT[1:])
    assert np.isnan(model.predict(masked(X)[:, None])).tolist() == HIDDEN.tolist()


@pytest.fixture(params=["astropy", "pint"])
def quantity(request):
    if request.param == "pint":
        return pint.Quantity
    return lambda value, unit: u.Quantity(value, u.imperial.mi if unit == "mile" else unit)


def test_new_values_are_converted_to_the_fitted_unit(quantity, tmp_path):
    ps.fit("y ~ x", {"x": quantity(X, "km"), "y": quantity(Y, "s")}, degree=2).save(tmp_path / "m")
    fit, right = ps.load(tmp_path / "m"), np.polyval(np.polyfit(X, Y, 2), 2 * 1.609344)
    miles = quantity(2.0, "mile")
    for new in (miles, quantity([2.0], "mile"), [miles], {"x": miles}, [{"x": miles}], 3.218688):
        assert_allclose(fit.predict(new), [right])
    assert_allclose(fit.intervals({"x": miles})["fit"], [right])
    assert_allclose(np.ravel(fit.curve().value(miles)["estimate"]), [right])
    assert_allclose(*(fit.curve().solve(y).to_numpy(float) for y in (quantity(9e3, "ms"), 9)))
    other = {"x": quantity(1000 * X, "m"), "y": quantity(1000 * Y, "ms")}
    assert_allclose(fit.score(other), fit.score({"x": X, "y": Y}))
    with pytest.raises(ps.DataError, match=r"'x' is in 'k(m|ilometer)'.* are in 's(econd)?'"):
        fit.predict(quantity(2.0, "s"))
    model = PolynomialRegressor().fit(quantity(X[:, None], "km"), Y)
    assert_allclose(model.predict(quantity([[2.0]], "mile")), [right])


def test_held_values_and_angles(quantity):
    data = {"x": X, "a": quantity(X**2, "deg"), "y": X + np.sin(np.radians(X**2))}
    curve = ps.fit("y ~ x + sin(radians(a))", data).curve("x", at={"a": quantity(0.3, "rad")})
    assert_allclose(np.ravel(curve.value(4)["estimate"]), 4 + np.sin(0.3))
    with pytest.raises(ps.DataError, match=r"sin\(radians\(a\)\)"):
        ps.fit("y ~ sin(a)", data)


def test_different_units_are_not_added(quantity):
    data = {"a": quantity(X, "km"), "b": quantity(X**2, "m"), "y": Y}
    with pytest.raises(ps.DataError, match="cannot be added or compared"):
        ps.fit("y ~ I(a - b)", data)
    assert_allclose(ps.fit("y ~ I(a * b)", data).params, np.polyfit(X**3, Y, 1)[::-1])


@pytest.mark.parametrize("kind", [astropy.table.Table, astropy.table.QTable])
def test_an_astropy_table_is_a_table(kind):
    table = kind({"x": MASKED["column"](X), "y": Y, "g": [b"a"] * 8})
    fit = ps.fit("y ~ x + g", table, degree=2)
    assert_allclose(fit.params, WITHOUT_IT)
    in_metres = kind({"x": [8000] * u.m, "g": ["a"]})
    assert_allclose(fit.predict(in_metres), np.polyval(WITHOUT_IT[::-1], 8))


def test_an_xarray_coordinate_is_named_as_one():
    data = xarray.Dataset({"y": ("x", Y)}, {"x": X})
    with pytest.raises(ps.FormulaError, match=r"coordinate.*to_dataframe\(\).reset_index"):
        ps.fit("y ~ x", data)


@pytest.mark.parametrize("dtype", ["float32", "float16", "Float32", "float[pyarrow]", "parquet"])
@pytest.mark.parametrize("term", ["I(k > 0.2)", "I(k == 0.3)", "I(k >= 0.3)", "I(ceil(5 * k))"])
def test_single_precision_compares_as_it_prints(dtype, term, tmp_path):
    data = pd.DataFrame({"k": [0.1, 0.2, 0.3] * 4, "y": [0, 0, 9] * 4})
    data = data.astype({"k": "float32" if dtype == "parquet" else dtype})
    if dtype == "parquet":
        data.to_parquet(tmp_path / "rows")
        data = tmp_path / "rows"
    fit = ps.fit(f"y ~ {term}", data)
    assert fit.params.iloc[1] == pytest.approx(9)
    assert_allclose(fit.predict(data), [0, 0, 9] * 4, atol=1e-12)


def test_single_precision_levels_are_labelled_as_they_print():
    fit = ps.fit("y ~ C(k)", {"k": np.float32([0.1, 0.2] * 2), "y": [1, 3, 1, 3]})
    assert fit.params.index[1] == "C(k)[T.0.2]"
    assert_allclose([fit.predict(0.2), fit.predict(np.float32(0.2))], 3)
