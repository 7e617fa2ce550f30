"""Known uncertainties from files and Dask frames, with no row gathered."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.estimators.measured import orthogonal


@pytest.mark.parametrize("sigma", ["1 + w", {"y": "1 + w", "x": "w / 20"}])
def test_streamed_equals_loaded(awkward, streamed, nothing_gathered, sigma):
    source, loaded = streamed(awkward)
    fit, expected = (ps.fit("y ~ poly(x, 2) + a + h", d, sigma=sigma) for d in (source, loaded))
    assert_allclose(fit.coefficients().iloc[:, :2], expected.coefficients().iloc[:, :2], rtol=1e-7)
    assert_allclose(fit.chi_square, expected.chi_square)
    assert "stated uncertainties allow" in str(fit.summary())


def test_other_starts_are_tried_on_the_same_rows(streamed, nothing_gathered, monkeypatch):
    monkeypatch.setattr(orthogonal, "_SAMPLE", 20)
    samples = []
    monkeypatch.setattr(orthogonal, "_minima", lambda *given: samples.append(given[3]) or [])
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    for data in streamed(pd.DataFrame({"x": x, "y": x + y})):
        ps.fit("y ~ x", data, sigma={"x": 0.5, "y": 1})
    assert_allclose([sample.inputs["x"] for sample in samples], [x[::5]] * 2)
