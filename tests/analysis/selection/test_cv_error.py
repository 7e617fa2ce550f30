"""The standard error of cross-validation, against explicit refits."""

import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.design.prepare import prepare
from polysym.solve.folds import make_folds


def table(rows):
    random = np.random.default_rng(0)
    x, w = random.uniform(-3, 3, rows), 10 ** random.uniform(0, 6, rows)
    y = x**2 + random.normal(size=rows) / w**0.5
    return pd.DataFrame({"x": x, "w": w, "y": y, "id": np.arange(rows) ** 2 % 37})


def held_out_losses(data, cov=None, **options):
    design = prepare("y ~ 1", data, clusters=cov.clusters if cov else ())
    fold = make_folds(design.survey, cov.folds if cov else "random").of(
        design.rows.gather("folds")[0]
    )
    losses = pd.Series(0.0, data.index)
    for k in range(10):
        held, fit = data[fold == k], ps.fit("y ~ x", data[fold != k], weights="w", **options)
        losses[fold == k] = held.w * (held.y - fit.predict(held, "allow")) ** 2
    return losses, fold


def relative_error(losses, units):
    """A cluster-robust standard error of the mean loss, over that mean."""
    sums = (losses - losses.mean()).groupby(units).sum()
    return (sums.var() * len(sums)) ** 0.5 / losses.sum()


@pytest.mark.parametrize(
    ("rows", "options", "unit"),
    [
        (60, {}, "row"),
        (60, {"method": ps.Ridge(2.0)}, "row"),
        (60, {"cov": ps.Cluster("id")}, "id"),
        (63, {"cov": ps.HAC(lags=2)}, "fold"),
        (10_003, {}, "fold"),
    ],
)
def test_by_degree(rows, options, unit):
    data = table(rows)
    found = ps.select_degree("y ~ x", data, [1, 2, 3], weights="w", **options).table.loc[2]
    losses, fold = held_out_losses(data, degree=2, **options)
    units = data.assign(row=data.index, fold=fold)[unit]
    assert 2 * found.cv_se / found.cv_rmse == pytest.approx(relative_error(losses, units))


def test_where_a_far_row_needs_a_refit():
    data = table(40)
    data.loc[7, "x"] = 1e4
    found = ps.select_degree("y ~ x", data, [1, 4], weights="w").table.loc[4]
    losses, _ = held_out_losses(data, degree=4)
    assert 2 * found.cv_se / found.cv_rmse == pytest.approx(relative_error(losses, data.index))


def test_by_alpha():
    data, method = table(60), ps.Lasso(alphas=[0.5, 0.01])
    search = ps.fit("y ~ x", data, degree=3, weights="w", method=method).method.search
    for alpha, found in zip(search.alphas, search.cv_se, strict=True):
        losses, _ = held_out_losses(data, degree=3, method=ps.Lasso(alpha))
        assert found == pytest.approx(losses.sem() / data.w.mean())


def test_a_calibration_s_curvature_is_found():
    random, x = np.random.default_rng(0), np.repeat([1, 2, 5, 10, 50, 100, 500, 800, 1000], 2)
    draws = x * (1 - 0.0002 * x) * random.normal(1, 0.03, (40, len(x)))
    found = [ps.select_degree("y ~ x", {"x": x, "y": y}, weights="1/x**2").degree for y in draws]
    assert 1 not in found
    assert found.count(2) >= 34


def test_a_clear_cubic_is_found_under_weights_over_six_orders_of_magnitude():
    random, found = np.random.default_rng(0), []
    for _ in range(100):
        x, w = random.uniform(-3, 3, 30), 10 ** random.uniform(0, 6, 30)
        y = 1 - 2 * x + 0.5 * x**2 + x**3 + random.normal(size=30) / w**0.5
        found.append(ps.select_degree("y ~ x", {"x": x, "y": y}, weights=w).degree)
    assert found.count(3) >= 90


def test_a_last_degree_with_one_df_does_not_hide_a_clear_curve(small):
    chosen = ps.select_degree("y ~ x", small)
    assert chosen.table.p_value[2] > 0.05
    assert chosen.degree == 2
