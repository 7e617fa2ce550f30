"""A summary names the kind of its standard errors."""

import pytest

import polysym as ps

DATA = {"x": range(1, 11), "y": [2, 4, 5, 9, 8, 13, 40, 15, 19, 20]}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "Classical"),
        ({"method": ps.Ridge(0.0)}, "Classical"),
        ({"method": ps.Robust("huber")}, "Asymptotic"),
        ({"family": "poisson"}, "Asymptotic"),
        ({"family": "poisson", "cov": "HC1"}, "Heteroskedasticity-robust (HC1)"),
    ],
)
def test_only_least_squares_has_classical_errors(options, name, tmp_path):
    fit = ps.fit("y ~ x", DATA, **options)
    fit.save(tmp_path / "model.json")
    for each in (fit, ps.load(tmp_path / "model.json")):
        assert f"{name} standard errors" in " ".join(str(each.summary()).split())
