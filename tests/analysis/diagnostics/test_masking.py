"""Outliers that hide each other, and a response of 0s and 1s."""

import numpy as np
import pandas as pd
import pytest

import polysym as ps

# Millions of calls from Belgium, 1950 to 1973 (Rousseeuw and Leroy, 1987; `phones` in R's MASS).
# From late 1963 to early 1970, minutes were recorded instead.
CALLS = [4.4, 4.7, 4.7, 5.9, 6.6, 7.3, 8.1, 8.8, 10.6, 12, 13.5, 14.9, 16.1, 21.2]
CALLS += [119, 124, 142, 159, 182, 212, 43, 24, 27, 29]


def found(*arguments, **options):
    return ps.fit(*arguments, **options).diagnostics().findings


def has_masked(*arguments, **options):
    findings = found(*arguments, **options)
    return any(each.kind == "outliers" and "together" in each.message for each in findings)


@pytest.mark.parametrize("degree", [1, 2])
def test_belgian_calls(degree):
    years = range(1950, 1974)
    data = pd.DataFrame({"year": years, "calls": CALLS}, index=years)
    (finding,) = found("calls ~ year", data, degree=degree)
    assert finding.kind == "outliers"
    assert finding.message.startswith("Rows 1969, 1968, 1967, 1966 and 3 more lie far")


@pytest.mark.parametrize("first", [0, 25, 48])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 2) + g", "y ~ x + z"])
def test_a_run_anywhere_with_weights_and_missing_rows(formula, first):
    random = np.random.default_rng(first)
    data = pd.DataFrame({"x": range(60), "z": random.uniform(1, 4, 60), "g": list("abc") * 20})
    data["y"] = data.x + random.normal(size=60) / data.z**0.5
    data.loc[first : first + 11, "y"] -= 40
    data.loc[20, "y"] = np.nan
    finding, *others = found(formula, data, weights="z")
    without = found(formula, data.drop(range(first, first + 12)), weights="z")
    assert [other.kind for other in others] == [other.kind for other in without]
    named = finding.message.removeprefix("Rows ").partition(" and 8 more lie")[0]
    assert all(first <= int(row) <= first + 11 for row in named.split(", "))


def test_on_many_rows_the_count_is_a_lower_bound():
    y = np.random.default_rng(0).normal(size=30_000)
    y[12_000:18_000] += 25
    (finding,) = found("y ~ x", {"x": range(30_000), "y": y})
    assert finding.message.startswith("At least 2,000 rows lie far")


@pytest.mark.parametrize("rows", [12, 25, 100])
def test_curves_counts_and_clean_rows_are_not_taken_for_outliers(rows):
    random, x = np.random.default_rng(rows), np.linspace(0.05, 1, rows)
    for mean in (x, 100 * x**2, np.exp(8 * x), 30 / x, 300 * np.maximum(x - 0.7, 0)):
        for _ in range(5):
            assert not has_masked("y ~ x", {"x": x, "y": mean + random.normal(size=rows)})
    assert not has_masked("y ~ x", {"x": x, "y": 3.0 * (np.arange(rows) % 4 == 1)})
    assert not has_masked("y ~ x", {"x": x, "y": np.resize([0, 9, 0, 0, 1, 9, 0], rows)})


@pytest.mark.parametrize("kind", [bool, int, float])
def test_probabilities_outside_0_to_1(kind):
    random, x = np.random.default_rng(0), np.linspace(-3, 3, 200)
    data = {"x": x, "y": (random.logistic(size=200) < 2 * x).astype(kind), "g": x > -2}
    (finding,) = (each for each in found("y ~ x", data) if each.kind == "binary")
    fitted = np.polyval(np.polyfit(x, data["y"].astype(float), 1), x)
    assert f"reach {fitted[np.abs(fitted - 0.5).argmax()]:.2f}." in finding.message
    quiet = [
        found("y ~ g", data),  # one group's mean is 0
        found("y ~ x", data | {"y": random.integers(0, 2, 200)}),
        found("y ~ x", data | {"y": np.clip(x, 0, 1)}),
    ]
    assert "binary" not in [finding.kind for each in quiet for finding in each]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_a_bunch_that_is_remote_in_the_predictors(formula, seed):
    # As in Rousseeuw and Leroy's stars, four giants reverse the slope. A parabola would reach them.
    x, z, noise = np.random.default_rng(seed).normal(size=(3, 47))
    x[:4] = x[:4] / 10 - 9
    data = {"x": x, "z": z, "y": np.where(x < -8, 4, 2 * x) + noise}
    (finding,) = (each for each in found(formula, data) if each.kind in ("shape", "outliers"))
    assert sorted(finding.message.partition(" lie")[0][5:].replace(" and", ",").split(", ")) == [
        *"0123"
    ]
    assert "remote" in finding.cure
    assert not has_masked(formula, data | {"y": 2 * x**2 + noise})


def test_a_top_dose_that_falls_short_is_a_missed_shape():
    dose, random = np.tile([0, 1, 3, 10, 30, 100], 3), np.random.default_rng(0)
    for _ in range(10):
        data = {"dose": dose, "y": 40 * dose / (dose + 30) + random.normal(size=18)}
        assert not has_masked("y ~ dose", data)
