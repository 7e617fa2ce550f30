"""Known uncertainties from files and Dask frames, with no row gathered."""

import pytest
from numpy.testing import assert_allclose

import polysym as ps


@pytest.mark.parametrize("sigma", ["1 + w", {"y": "1 + w", "x": "w / 20"}])
def test_streamed_equals_loaded(awkward, streamed, nothing_gathered, sigma):
    source, loaded = streamed(awkward)
    fit, expected = (ps.fit("y ~ poly(x, 2) + a + h", d, sigma=sigma) for d in (source, loaded))
    assert_allclose(fit.coefficients().iloc[:, :2], expected.coefficients().iloc[:, :2], rtol=1e-7)
    assert_allclose(fit.chi_square, expected.chi_square)
    assert "stated uncertainties allow" in str(fit.summary())
