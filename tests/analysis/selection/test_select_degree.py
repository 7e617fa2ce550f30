import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import real_data
from exact import ExactFit, powers, rationals
from numpy.testing import assert_allclose

import polysym as ps
from polysym.analysis.selection.holdout import split
from polysym.design.prepare import prepare
from polysym.solve.folds import make_folds

COLUMNS = [
    "rsquared",
    "rsquared_adj",
    "aic",
    "bic",
    "train_rmse",
    "cv_rmse",
    "cv_se",
    "loo_rmse",
    "F",
    "p_value",
]


@pytest.fixture
def d():
    random = np.random.default_rng(3)
    x, z, e = random.uniform(-3, 3, 90), random.uniform(1, 4, 90), random.normal(size=90)
    columns = {"x": x, "z": z, "e": e, "y": x**3 - 2 * x + z + e}
    return pd.DataFrame(columns).assign(g=list("abc") * 30, id=np.arange(90) % 17)


def fold_labels(data, cov=None, count=10):
    design = prepare("y ~ 1", data, clusters=getattr(cov, "clusters", ()))
    return make_folds(design.survey, getattr(cov, "folds", "random"), count).of(design.sample)


def weighted_rmse(errors, weights):
    return np.sqrt(np.average(np.square(errors), weights=weights))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x + z", {"weights": "z"}),
        ("y ~ x * g", {"cov": "HC3"}),
        ("y ~ x + np.log(z)", {"cov": ps.Cluster("id")}),
        ("y ~ x + poly(z, 3)", {"cov": ps.HAC(2), "weights": "z"}),
        ("y ~ x + I(z**2):x", {}),
        ("y ~ 0 + x", {}),
        ("y ~ 0 + g + x", {}),
        ("y ~ x + z", {"method": ps.Ridge(2.0), "weights": "z"}),
        ("y ~ x + g", {"method": ps.Lasso(0.05)}),
    ],
)
def test_table_equals_separate_fits(d, formula, options):
    data, test = d[:75], d[75:]
    degrees = [1, 2, 4] if "0 + x" in formula or "method" in options else [0, 1, 2, 4]
    table = ps.select_degree(formula, data, degrees, folds=4, test=test, **options).table
    assert table.index.tolist() == degrees
    assert table.columns.tolist() == [*COLUMNS, "test_rmse"]
    fits = [ps.fit(formula, data, degree=degree, **options) for degree in degrees]
    labels, weights = fold_labels(data, options.get("cov"), 4), d.z ** ("weights" in options)
    for degree, fit in zip(degrees, fits, strict=True):
        row, missed = table.loc[degree], data.y.copy()
        for fold in range(4):
            rest = ps.fit(formula, data[labels != fold], degree=degree, **options)
            missed[labels == fold] -= rest.predict(data[labels == fold], "allow")
        assert_allclose(row.cv_rmse, weighted_rmse(missed, weights[:75]), rtol=1e-8)
        assert_allclose(row.train_rmse, weighted_rmse(fit.resid, weights[:75]))
        assert_allclose(
            row.test_rmse, weighted_rmse(test.y - fit.predict(test, "allow"), weights[75:])
        )
        assert_allclose(row.rsquared, fit.rsquared, atol=1e-14)
        if "method" not in options:
            assert_allclose(row[["aic", "bic"]], [fit.aic, fit.bic])
            assert_allclose(row.rsquared_adj, fit.rsquared_adj, atol=1e-14)
    if "method" in options:
        assert table[["aic", "loo_rmse", "F"]].isna().all(axis=None)
    else:
        assert_allclose(table[["F", "p_value"]], ps.anova(*fits)[["F", "p_value"]], rtol=1e-8)


@pytest.mark.parametrize("noise", [1.0, 1e-9])
def test_no_digit_is_lost_in_years_or_near_a_perfect_fit(noise):
    x = np.arange(2001.0, 2017)
    y = 1e3 + (x - 2005) ** 3 + noise * np.random.default_rng(0).normal(size=16)
    data = pd.DataFrame({"x": x, "y": y})
    table = ps.select_degree("y ~ x", data, [2, 3, 6], folds=4).table
    for degree in table.index:
        columns = np.column_stack(powers(x, range(degree + 1)))

        def losses(held, columns=columns):
            beta = ExactFit(list(columns[~held].T), y[~held]).beta
            return ((rationals(y[held]) - columns[held] @ beta) ** 2).astype(float)

        by_row = np.concatenate([losses(fold_labels(data, count=4) == k) for k in range(4)])
        rmse = by_row.mean() ** 0.5
        loo = np.mean([losses(x == value) for value in x]) ** 0.5
        expected = [rmse, by_row.std(ddof=1) / 16**0.5 / (2 * rmse), loo]
        assert_allclose(table.loc[degree, ["cv_rmse", "cv_se", "loo_rmse"]], expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("far", "seed", "weighted"), [(999, 1, False), (99999, 0, False), (40, 0, True), (1e9, 2, True)]
)
def test_one_far_x_gives_the_errors_of_exact_refits(far, seed, weighted):
    x = np.append(np.linspace(0, 10, 29), far)
    y = np.append(2 + x[:-1] + np.sin(np.arange(29.0) * 2), 12)
    root = 1.0 + weighted * (np.arange(30) % 2)
    data = pd.DataFrame({"x": x, "y": y, "w": root**2})
    chosen = ps.select_degree("y ~ x", data, [1, 3, 6], seed=seed, weights="w")
    design = prepare("y ~ 1", data)
    dealt = make_folds(design.survey, "random", 10, seed).of(design.sample)
    for degree in (1, 3, 6):
        columns = np.column_stack(powers(x, range(degree + 1))) * rationals(root)[:, None]
        for name, labels in (("cv_rmse", dealt), ("loo_rmse", np.arange(30))):
            total = 0
            for held in (labels == k for k in set(labels)):
                beta = ExactFit(list(columns[~held].T), (y * root)[~held]).beta
                total += ((rationals((y * root)[held]) - columns[held] @ beta) ** 2).sum()
            expected = (float(total) / data.w.sum()) ** 0.5
            assert_allclose(chosen.table.loc[degree, name], expected, rtol=1e-8)
    assert chosen.degree == 1


@pytest.mark.parametrize("far", [40, 999, 99999])
def test_one_far_x_gives_the_errors_of_refits_under_a_penalty(far):
    x = np.append(np.linspace(0, 10, 29), far)
    data = pd.DataFrame({"x": x, "y": np.append(2 + x[:-1] + np.sin(np.arange(29.0) * 2), 12)})
    options, labels, missed = {"method": ps.Ridge(1.0)}, fold_labels(data), data.y.copy()
    for held in (labels == fold for fold in range(10)):
        rest = ps.fit("y ~ x", data[~held], degree=6, **options)
        missed[held] -= rest.predict(data[held], "allow")
    table = ps.select_degree("y ~ x", data, [6], **options).table
    assert_allclose(table.cv_rmse, weighted_rmse(missed, None), rtol=1e-7)


def test_duplicate_readings_are_replicates_even_if_some_agree():
    data = {"x": np.repeat([0, 1, 2, 4, 8], 2)}
    data["y"] = [0, 0, 0.11, 0.11, 0.21, 0.22, 0.40, 0.42, 0.71, 0.74]
    line = ps.fit("y ~ x", data)
    expected = ps.anova(line, ps.fit("y ~ C(x)", data))["p_value"].iloc[-1]
    assert_allclose(line.lack_of_fit()["p_value"], expected)
    assert_allclose(ps.select_degree("y ~ x", data).table.lack_of_fit_p[1], expected)


def test_lack_of_fit_needs_replicates(d):
    cars = real_data.table("cars")
    found = ps.select_degree("dist ~ speed", cars, [1, 2]).table.lack_of_fit_p
    expected = [ps.fit("dist ~ speed", cars, degree=k).lack_of_fit().p_value for k in (1, 2)]
    assert_allclose(found, expected)
    assert ps.select_degree("y ~ x", d).table.columns.tolist() == COLUMNS


@pytest.mark.parametrize("by", ["cv", "cv_min", "loo", "aic", "bic", "F", "test"])
def test_each_rule_reads_the_table(by):
    random, chosen = np.random.default_rng(4), set()
    for _ in range(12):
        x = random.uniform(-2, 2, 60)
        data = {"x": x, "y": np.sin(random.uniform(0.5, 2.5) * x) + random.normal(0, 0.3, 60)}
        found = ps.select_degree("y ~ x", data, by=by, test=0.25)
        table, best = found.table, found.table.cv_rmse.idxmin()
        if by == "cv":
            expected = (table.cv_rmse <= table.cv_rmse[best] + table.cv_se[best]).idxmax()
            better = table.cv_rmse < table.cv_rmse[expected]
            supported = (table.index <= expected) & (table.p_value < 0.05)
            clear = (table.index <= best) & better & (table.p_value < 1e-4)
            expected = max(table.index[supported | clear], default=1)
        elif by == "F":
            expected = max(table.index[table.p_value < 0.05], default=1)
        else:
            expected = table[by if by in table else f"{by.removesuffix('_min')}_rmse"].idxmin()
        assert found.degree == expected
        assert found.reason.startswith(f"Degree {expected} was chosen: ")
        chosen.add(expected)
    assert len(chosen) > 1


def test_a_clear_cubic_is_found_nine_times_in_ten():
    random, found, doubted = np.random.default_rng(5), 0, 0
    for _ in range(100):
        x = random.uniform(-3, 3, 100)
        chosen = ps.select_degree("y ~ x", {"x": x, "y": x**3 - 2 * x + random.normal(size=100)})
        found, doubted = found + (chosen.degree == 3), doubted + bool(chosen.notes)
    assert found >= 90
    assert doubted <= 5


def test_the_fit_is_that_of_ps_fit_and_says_it_was_picked(d, tmp_path):
    d.loc[3, "z"], options = np.nan, {"weights": "z", "cov": "HC1"}
    chosen = ps.select_degree("y ~ x + flag", d := d.assign(flag=d.id % 2), test=0.2, **options)
    plain = ps.fit("y ~ x + flag", d, degree=3, **options)
    pd.testing.assert_frame_equal(chosen.fit.coefficients(), plain.coefficients(), check_exact=True)
    assert "71 training rows; the chosen fit uses all 89" in chosen.notes[-1]
    chosen.fit.save(tmp_path / "fit.json")
    for fit in (chosen.fit, ps.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(chosen)).fit):
        assert "picked on these data" in " ".join(fit.summary().split())
    assert "picked" not in plain.summary()


def test_a_test_fraction_is_the_future_under_hac(d):
    parted = ps.select_degree("y ~ x", d, test=0.2, cov=ps.HAC(2), weights="z")
    given = ps.select_degree("y ~ x", d[:72], test=d[72:], cov=ps.HAC(2), weights="z")
    assert_allclose(parted.table, given.table, rtol=1e-8)


@pytest.mark.parametrize("cov", [None, ps.Cluster("id")])
def test_a_test_fraction_divides_the_rows(d, cov):
    data = d[:40].assign(id=np.arange(40) // 2)
    design = prepare("y ~ x", data, clusters=["id"])
    training, test = split(design, 0.25, make_folds(design.survey, getattr(cov, "folds", "random")))
    responses = (rows.gather("a test")[0].response for rows in (training.rows, test))
    used, held = map(pd.Index(data.y).get_indexer, responses)
    assert sorted([*used, *held]) == list(range(40))
    assert len(held) == 10
    assert set(data.id[used]).isdisjoint(data.id[held]) == bool(cov)
    found = ps.select_degree("y ~ x", data, test=0.25, cov=cov).table
    given = ps.select_degree("y ~ x", data.loc[used], test=data.loc[held], cov=cov).table
    assert_allclose(found, given, rtol=1e-8)


@pytest.mark.parametrize(
    ("change", "degrees", "said"),
    [
        (
            lambda d: d.assign(x=d.id % 4),
            [1, 2, 3],
            "4 to 6 were skipped because the rows have too",
        ),
        (lambda d: d[:5], [1, 2, 3], "4 to 6 were skipped because there are too few rows"),
    ],
)
def test_unsupported_degrees_are_skipped(d, change, degrees, said):
    chosen = ps.select_degree("y ~ x", change(d))
    assert chosen.table.index.tolist() == degrees
    assert said in " ".join(chosen.notes)


@pytest.mark.parametrize(
    "right", ["x + I(x**2)", "x + x**3", "poly(x, 2)", "I(x**2)", "z + x + I(x**2):g"]
)
def test_written_powers_of_a_raised_variable_are_refused(d, right):
    with pytest.raises(ps.FormulaError, match='variable alone, as in "y ~ x"'):
        ps.select_degree(f"y ~ {right}", d)


def test_degrees_past_the_limit_on_terms_are_skipped():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 21))).add_prefix("v")
    chosen = ps.select_degree(f"v0 ~ {' + '.join(data.columns[1:])}", data, [1, 5])
    assert chosen.degree == 1
    assert "Degree 5 was skipped because the terms would pass the size limit." in chosen.notes


def test_a_degree_that_one_row_supports_is_not_validated(d):
    chosen = ps.select_degree("y ~ x", d.assign(x=np.append(np.arange(89) % 3, 3)), [1, 2, 3])
    assert chosen.table.cv_rmse.isna().tolist() == [False, False, True]
    assert chosen.table.loo_rmse.isna().tolist() == [False, False, True]
    assert any("Degree 3 could not be validated" in note for note in chosen.notes)


def test_a_level_with_one_row_is_left_out_of_validation(d):
    d.loc[89, "g"] = "alone"
    chosen = ps.select_degree("y ~ x + g", d, folds=90)
    without = ps.select_degree("y ~ x + g", d[:89], folds=89)
    columns = ["cv_rmse", "cv_se", "loo_rmse"]
    assert_allclose(chosen.table[columns], without.table[columns], rtol=1e-9)
    assert "could only be fitted to the held-out rows" in chosen.notes[0]


def test_fixed_effects_of_the_clusters_do_not_stop_validation(d):
    assert ps.select_degree("y ~ x + C(id)", d, cov=ps.Cluster("id")).degree == 3


@pytest.mark.parametrize("by", ["cv", "aic", "F"])
def test_an_exact_polynomial_gets_its_own_degree(d, by):
    assert ps.select_degree("y ~ x", d.assign(y=0.1 * d.x**2 + 7), by=by).degree == 2
    assert ps.select_degree("y ~ x", d.assign(y=7.0), by=by).degree == 1


def test_doubts_are_raised_only_where_they_apply(d):
    def said(data, *arguments, **options):
        return " ".join(ps.select_degree("y ~ x", data, *arguments, **options).notes)

    assert said(d) == ""
    assert "the last one tried" in said(d, [1, 2, 3])
    assert "pattern along 'x'" in said(d.assign(y=5 * np.sin(5 * d.x) + d.e))
    assert "better than the mean" in said(d.assign(y=d.e))
    assert "each lacks fit" in said(d.assign(x=d.id, y=9 * (d.id % 2) + d.e))
    assert said(d.assign(x=d.id, y=d.id + d.e)) == ""
    assert "treats the rows as independent" in said(d, by="bic", cov=ps.Cluster("id"))
    assert said(d, cov=ps.Cluster("id")) == ""


def test_small_terms_that_are_beyond_doubt_are_kept():
    x, e = np.linspace(-1, 1, 4000), np.random.default_rng(0).normal(size=4000)
    chosen = ps.select_degree("y ~ x", {"x": x, "y": x + 0.35 * x**2 + e})
    assert chosen.table.cv_rmse[1] < chosen.table.cv_rmse[2] + chosen.table.cv_se[2]
    assert (chosen.degree, chosen.notes) == (2, ())


def test_real_terms_that_a_rule_passes_over_are_mentioned():
    x, e = np.linspace(-1, 1, 4000), np.random.default_rng(0).normal(size=4000)
    options = {"by": "test", "test": {"x": x, "y": x}}
    chosen = ps.select_degree("y ~ x", {"x": x, "y": x + 0.35 * x**2 + e}, **options)
    assert chosen.degree == 1
    assert chosen.notes[0].startswith("The terms of degree 2 are clearly significant")
    x = x.round(1)
    chosen = ps.select_degree("y ~ x", {"x": x, "y": x + 0.35 * x**2 + e}, **options)
    assert chosen.notes == ("Degree 1 lacks fit against the replicates, and degree 2 does not.",)


def test_methods(d):
    assert ps.select_degree("y ~ x", d, method=ps.Ridge()).fit.method.alpha > 0
    assert len(ps.select_degree("y ~ x", d[:5], method=ps.Ridge(1.0)).table) == 6
    descended = ps.select_degree("y ~ x", d, method=ps.GradientDescent())
    assert descended.degree == 3
    assert descended.fit.method.history.converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degrees": 5}, r"range\(1, 7\)"),
        ({"degrees": []}, "whole numbers"),
        ({"degrees": [1, 2.5]}, "whole numbers"),
        ({"degrees": range(10**12)}, "limit is 60"),
        ({"by": "r2"}, "not known"),
        ({"by": "test"}, "needs test rows"),
        ({"folds": 1}, "2 or more"),
        ({"seed": -1}, "0 or more"),
        ({"test": 20}, "fraction"),
        ({"test": 0.999}, "leaves 0 of the 90 rows"),
        ({"test": {"x": [1.0], "y": [np.nan]}}, "no complete row"),
        ({"method": ps.Ridge(1.0), "by": "aic"}, "not for Ridge"),
        (
            {"method": ps.Ridge(1.0), "cov": "HC3"},
            "Only least squares has sandwich standard errors",
        ),
    ],
)
def test_refusals(d, options, message):
    with pytest.raises(ps.PolysymError, match=message):
        ps.select_degree("y ~ x", d, **options)


def test_when_no_degree_can_be_fitted_the_cause_is_named(d):
    with pytest.raises(ps.DataError, match="aliased"):
        ps.select_degree("y ~ x + z", d.assign(z=2 * d.x), [1, 2])
    with pytest.raises(ps.DataError, match="too few rows"):
        ps.select_degree("y ~ x", d[:2])


def test_plot_and_text(d):
    chosen = ps.select_degree("y ~ x", d, test=0.2)
    drawn = [container.lines[0].get_ydata() for container in chosen.plot().containers]
    assert_allclose(np.array(drawn, float).T, chosen.table[["train_rmse", "cv_rmse", "test_rmse"]])
    assert "\n3 * " in str(chosen)
    plt.close("all")
