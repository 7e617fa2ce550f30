"""Absorbed effects against the same model with a column for every level, and at their edges."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.formula import limits

FORMULA = "y ~ poly(x, 2) | firm + year"


def panel(seed=0, size=400, firms=40):
    random = np.random.default_rng(seed)
    firm, year = random.integers(firms, size=size), random.integers(2000, 2008, size=size)
    own = random.normal(size=firms)[firm]
    x = own + random.normal(size=size)
    columns = {"firm": [f"firm {k}" for k in firm], "year": year, "x": x, "sector": firm % 4}
    return pd.DataFrame(columns).assign(
        y=3 * own + (year - 2000) / 2 + x - 0.5 * x**2 + random.normal(size=size),
        w=random.lognormal(size=size),
        shift=random.integers(3, size=size),
        g=random.choice(["a", "b"], size),
    )


DATA = panel()


def close(found, right, tolerance=1e-9):
    assert_allclose(found, right, rtol=tolerance, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("cov", [None, "HC0", "HC1", ps.HAC(3), ps.Cluster("shift", "g")])
@pytest.mark.parametrize(
    ("terms", "effects", "weights"),
    [
        ("poly(x, 3)", "firm", None),
        ("g * poly(x, 2)", "year + firm", "w"),
        ("I(x**2) + x:year", "firm + year + sector", None),
        ("bs(x, df=4) + w", "C(year) + `firm`", "1 / w"),
    ],
)
def test_it_equals_the_model_with_a_column_for_every_level(terms, effects, weights, cov):
    data = DATA.assign(sector=DATA.index % 5, shift=DATA.index % 23, g=DATA.g.mask(DATA.w > 5))
    cov = ps.Cluster("shift") if isinstance(cov, ps.Cluster) else cov
    columns = " + ".join(
        f"C({name.removeprefix('C(').strip(')')})" for name in effects.split(" + ")
    )
    fit, full = (
        ps.fit(f"y ~ {terms} {rest}", data, weights=weights, cov=cov)
        for rest in (f"| {effects}", f"+ {columns}")
    )
    table = fit.coefficients()
    close(table, full.coefficients().loc[table.index], 1e-7)
    for name in ("resid", "df_resid", "rsquared", "rsquared_adj", "sigma", "llf", "aic", "bic"):
        close(getattr(fit, name), getattr(full, name))
    close(fit.anova("variable").F["x"], full.anova("variable").F["x"], 1e-7)
    close(fit.predict(data.dropna(), "allow"), full.predict(data.dropna(), "allow"))


@pytest.mark.parametrize("cov", [None, "HC1", ps.Cluster("firm"), ps.Cluster("firm", "year")])
def test_each_degree_is_tested_as_its_own_fit_would_test_it(cov):
    fits = [ps.fit("y ~ x | firm + year", DATA, degree=k, cov=cov) for k in (1, 2, 3)]
    right = [fit.tvalues.iloc[-1] ** 2 for fit in fits]
    if cov is None:  # classical tests share the largest model's error
        right = [F * fit.scale / fits[-1].scale for F, fit in zip(right, fits, strict=True)]
    close(fits[-1].anova().F, right)
    close(ps.anova(fits).F.iloc[1:], right[1:])
    chosen = ps.select_degree("y ~ x | firm + year", DATA, [1, 2, 3], cov=cov)
    assert chosen.degree == 2
    close(chosen.table.F.iloc[1:], right[1:])
    close(chosen.table.aic, [fit.aic for fit in fits])


@pytest.mark.parametrize("cov", [None, ps.Cluster("firm")])
def test_cross_validation_by_hand(cov):
    """With a fold for each row or firm, the folds are known without asking for them."""
    data = panel(size=60, firms=6)
    total = count = 0
    for _, held in data.groupby("firm" if cov else data.index):
        rest = ps.fit("y ~ x + C(firm) + C(year)", data.drop(held.index))
        if cov:  # its own effect is unknown, and so is fitted to it
            errors = held.y - rest.predict(
                held.assign(firm=data.drop(held.index).firm.iloc[0]), "allow"
            )
            errors -= errors.mean()
        else:
            errors = held.y - rest.predict(held, "allow")
        total, count = total + (errors**2).sum(), count + len(held) - bool(cov)
    found = ps.select_degree("y ~ x | firm + year", data, [1], folds=60, cov=cov).table
    close(found.cv_rmse, np.sqrt(total / count))


def test_the_effects_give_the_predictions_and_a_curve_stands_at_their_average():
    fit = ps.fit(FORMULA, DATA, weights="w")
    effects = fit.effects()
    own = DATA.firm.map(effects["firm"]) + DATA.year.map(effects["year"])
    curve = effects["Intercept"].item() + np.c_[DATA.x, DATA.x**2] @ fit.params
    close(curve + own, fit.predict(DATA))
    close(np.average(own, weights=DATA.w), 0)
    close(fit.curve().value(DATA.x).estimate, curve)
    assert list(fit.params.index) == ["x", "I(x ** 2)"]
    assert effects["year"].loc[2003] == effects["year"].iloc[3]
    with pytest.raises(ps.OptionError, match="'Intercept' is not one of the terms"):
        fit.test("Intercept = 0")


def test_the_band_is_that_of_the_mean_of_every_rows_prediction():
    fit, full = ps.fit(FORMULA, DATA), ps.fit("y ~ poly(x, 2) + C(firm) + C(year)", DATA)
    row = ps.design_matrix("poly(x, 2) + C(firm) + C(year)", DATA).mean()
    row[["x", "I(x ** 2)"]] = 2, 4
    close(fit.curve().value(2).std_error, np.sqrt(row @ full.cov_params() @ row))


def test_a_level_without_an_effect_gets_no_number():
    data = pd.concat([DATA, DATA[:1].assign(firm="alone")], ignore_index=True)
    fit = ps.fit(FORMULA, data)
    new = pd.DataFrame({"x": 0.0, "firm": ["firm 1", "new", "alone", None], "year": "2003"})
    for policy in ("warn", "allow", "clip"):
        with pytest.warns(ps.ExtrapolationWarning, match="'new' and 'alone'.* rows 1 and 2"):
            found = fit.predict(new, policy)
        assert found.isna().tolist() == [False, True, True, True]
        close(found[0], fit.predict({"x": [0], "firm": ["firm 1"], "year": [2003]}))
    with pytest.raises(ps.DataError, match="'year'"):
        fit.predict(new.drop(columns="year"))


def test_levels_that_no_rows_link_are_not_combined():
    apart = pd.concat([DATA, DATA.assign(firm=DATA.firm + " abroad", year=DATA.year - 50)])
    fit = ps.fit(FORMULA, apart)
    close(fit.predict(apart), np.tile(ps.fit(FORMULA, DATA).fittedvalues, 2))
    with pytest.raises(ps.DataError, match="no chain of fitted rows links"):
        fit.predict({"x": [0], "firm": ["firm 1"], "year": [1953]})
    with pytest.raises(ps.ModelError, match="some combinations"):
        fit.equation().code("python")


def test_singletons_go_before_anything_is_learned_from_the_rows():
    extra = DATA[:4].assign(
        firm=["lone", "pair", "pair", "lone"], year=[1990, 1991, 2003, 2004], x=99.0, g="c"
    )
    data = pd.concat([extra.assign(w=[1, 1, 1, 0]), DATA], ignore_index=True)
    options = {"weights": "w", "cov": ps.Cluster("firm")}
    fit, clean = (
        ps.fit("y ~ poly(center(x), 2) + g | firm + year", d, **options) for d in (data, DATA)
    )
    close(fit.coefficients(), clean.coefficients())
    assert list(fit.resid.index) == list(data.index[4:])
    said = " ".join(str(fit.summary()).split())
    assert "1 row with a weight of zero and 3 rows with no other in the same level" in said


def test_a_long_thin_chain_of_levels():
    """Each firm overlaps only with the next, which is the worst case for an iterative solver."""
    random, firm = np.random.default_rng(2), np.arange(1200) // 4
    data = pd.DataFrame({"firm": firm, "year": firm + np.arange(1200) % 2})
    data["x"] = firm / 30 + random.normal(size=1200)
    data["y"] = data.x**2 + firm + random.normal(size=1200)
    fit, full = ps.fit(FORMULA, data), ps.fit("y ~ poly(x, 2) + C(firm) + C(year)", data)
    close(fit.coefficients(), full.coefficients().iloc[-2:])
    close(fit.resid, full.resid, 1e-7)


@pytest.mark.parametrize("cov", [None, ps.Cluster("firm")])
@pytest.mark.parametrize("terms", ["d:poly({}, 3) | firm + year", "g:poly({}, 3) + x | firm"])
def test_a_groups_trend_in_calendar_years_needs_no_absorbed_lower_term(terms, cov):
    """The effects hold the groups' levels, so the origin changes only the lower coefficients."""
    data = DATA.assign(d=DATA.sector % 2, g=DATA.sector.astype(str), t=DATA.year - 2004)
    years, centred = (
        ps.fit(f"y ~ {terms.format(name)}", data, weights="w", cov=cov) for name in ("year", "t")
    )
    close(years.coefficients().iloc[-1], centred.coefficients().iloc[-1])
    close(
        [years.ssr, years.rsquared, years.fvalue], [centred.ssr, centred.rsquared, centred.fvalue]
    )
    close(years.resid, centred.resid, 1e-6)  # the effects are 1e8 times the response
    close(years.predict(data), centred.fittedvalues, 1e-6)
    with pytest.raises(ps.DataError, match="Measure from a value among the data"):
        ps.fit(f"y ~ {terms.format('year').replace('3', '6')}", data, cov=cov)


@pytest.mark.parametrize("size", [1e3, 1e9])
def test_large_effects_cost_only_the_digits_that_the_data_lose(size):
    data = DATA.assign(y=DATA.y.round(3) + size * (DATA.sector + DATA.year % 3))
    right = ps.fit(FORMULA, DATA.round({"y": 3})).coefficients()
    close(ps.fit(FORMULA, data).coefficients().iloc[:, :2], right.iloc[:, :2], size * 1e-15)


def test_an_exact_polynomial_is_seen_to_be_one():
    fit = ps.fit(
        FORMULA, DATA.assign(y=DATA.x**2 + DATA.sector + DATA.year), cov=ps.Cluster("firm")
    )
    close(fit.params, [0, 1])
    assert "The fit is perfect" in str(fit.summary())


@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ("poly(year, 3) + x", "'year' is absorbed"),
        ("x + sector", "'sector' is absorbed"),
        ("x * C(sector)", r"'C\(sector\)\[T.1\]' is absorbed.* Remove 'C\(sector\)'"),
        ("g:year", "is absorbed.* numeric column of 0 and 1"),
        ("x + I(year**2)", r"'I\(year \*\* 2\)' is absorbed"),
        ("poly(age, 2)", "'age' is absorbed"),
        ("x + I(x + sector)", r"is absorbed: .* 'firm' and 'year' and by 'x'"),
    ],
)
def test_an_absorbed_term_is_refused_by_name(terms, named):
    with pytest.raises(ps.DataError, match=named):
        ps.fit(f"y ~ {terms} | firm + year", DATA.assign(age=DATA.year - 1950.3 - DATA.sector))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": ps.Ridge()}, r"Ridge\(\)"),
        ({"method": ps.Robust("huber")}, "Robust"),
        ({"method": ps.GradientDescent()}, "GradientDescent"),
        ({"family": "poisson"}, "family='poisson'"),
        ({"cov": "HC3"}, "'HC3'"),
    ],
)
def test_what_cannot_be_combined_is_refused_by_name(options, named):
    for call in (ps.fit, ps.select_degree):
        with pytest.raises(ps.ModelError, match=named):
            call("shift ~ x | firm", DATA, **options)


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("y ~ x + (1 | firm)", "no random effects"),
        ("y ~ x |", "stands between"),
        ("y | firm ~ x", "stands between"),
        ("y ~ x | firm | w ~ g", "no instrumental variables"),
        ("y ~ x | firm^year", "make it a column"),
        ("y ~ x | firm:year", "make it a column"),
        ("y ~ x | firm[x]", "After | stand the columns"),
        ("y ~ (x > 1) | (w < 2)", "inside I"),
        ("y ~ x | frim", "Write: y ~ x \\| firm"),
    ],
)
def test_slips_in_the_formula(formula, said):
    with pytest.raises(ps.FormulaError, match=said):
        ps.fit(formula, DATA)


def test_the_rest_of_the_formula_language():
    data = DATA[["y", "x", "firm"]].assign(**{"a|b": DATA.g})
    assert list(ps.fit("y ~ . | firm + `a|b`", data).params.index) == ["x"]
    assert list(ps.fit("y ~ 0 + g + x | firm", DATA).params.index) == ["g[T.b]", "x"]
    assert len(ps.fit("y ~ I((x > 1) | (w > 2)) | firm", DATA).params) == 1
    with pytest.raises(ps.DataError, match="each is alone"):
        ps.fit("y ~ x | w", DATA)
    with pytest.raises(ps.LimitError, match=r"Absorb it, as in y ~ x \| firm"):
        ps.fit("y ~ x + firm", panel(size=4000, firms=2000))
    with pytest.raises(ps.OptionError, match="not for absorbed effects"):
        ps.select_degree("y ~ x | firm", DATA, by="loo")
    with pytest.raises(ps.ModelError, match="absorb different effects"):
        ps.anova(ps.fit("y ~ x | firm", DATA), ps.fit(FORMULA, DATA))


def test_partitions_are_gathered_up_to_a_stated_limit(monkeypatch):
    parted = pytest.importorskip("dask.dataframe").from_pandas(DATA, 5)
    fit, right = (ps.fit(FORMULA, d, cov=ps.Cluster("firm")) for d in (parted, DATA))
    close(fit.coefficients(), right.coefficients())
    close(fit.predict(parted).compute(), right.fittedvalues)
    monkeypatch.setattr(limits, "ABSORBED", 1000)
    with pytest.raises(ps.LimitError, match="need the rows in memory"):
        ps.fit(FORMULA, parted)


def test_only_a_saved_model_lists_the_levels_and_it_holds_one_number_for_each(tmp_path):
    fit = ps.fit(FORMULA, DATA, cov=ps.Cluster("firm"))
    fit.report(tmp_path / "report.md")
    for text in (
        str(fit.summary()),
        ps.table(fit).latex(),
        (tmp_path / "report.md").read_text("utf-8"),
    ):
        assert "firm 1" not in text
    fit.save(tmp_path / "model.json")
    long = []

    def note(record):
        values = [v for own in record.values() if isinstance(own, list) for v in (own, *own)]
        long.extend(v for v in values if isinstance(v, list) and len(v) >= 40)

    json.loads((tmp_path / "model.json").read_text("utf-8"), object_hook=note)
    assert long == [sorted(set(DATA.firm)), fit.effects()["firm"].tolist()]


def test_memory_is_linear_in_rows_and_levels():
    def peak(levels):
        rows = np.random.default_rng(0).integers(levels, size=(5 * levels, 4))
        data = pd.DataFrame(rows, columns=["y", "x", "firm", "year"])
        tracemalloc.start()
        ps.fit(FORMULA, data, cov=ps.Cluster("firm", "year"))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    small = min(peak(2000), peak(2000))  # the first also imports
    assert peak(16_000) < 9 * small


@pytest.mark.parametrize("terms", ["poly(x, 2):C(sector)", "poly(x, 2) + x:sector"])
def test_conditioning_where_a_moderators_own_term_is_absorbed(terms):
    fit = ps.fit(f"y ~ {terms} | firm", DATA)
    columns = pd.DataFrame(ps.design_matrix(f"y ~ {terms}", DATA))[fit.params.index]
    within = columns - columns.groupby(DATA.firm).transform("mean")
    design = np.column_stack([np.ones(len(DATA)), within + columns.mean()])
    close(fit.conditioning().raw, np.linalg.cond(design))


def test_an_absorbed_column_in_a_curve_points_to_its_effects():
    with pytest.raises(ps.OptionError, match=r"absorbed: predict\(\) and effects"):
        ps.fit(FORMULA, DATA).curve("x", by="year")


@pytest.mark.parametrize(
    ("terms", "by"), [("poly(x, 2):C(sector)", "sector"), ("x + x:sector", {"sector": [0, 3]})]
)
def test_a_gap_that_the_effects_absorb_is_never_stated(terms, by, tmp_path):
    """Adding a constant to a sector moves the true gap, and no coefficient."""
    fit = ps.fit(f"y ~ {terms} + g | firm", DATA)
    fit.save(tmp_path / "fit.json")
    for model in (fit, ps.load(tmp_path / "fit.json")):
        curve = model.curve("x", by=by)
        with pytest.raises(ps.ModelError, match="constant gap between the groups of 'sector'"):
            curve.contrast([1.0])
        assert "heights are not comparable across sector" in repr(curve)
    dummies = ps.fit(f"y ~ {terms} + g + C(firm)", DATA).curve("x", by=by)
    close(curve.contrast([1.0], order=1).estimate, dummies.contrast([1.0], order=1).estimate)
    close(fit.curve("x", by="g").contrast([1.0]).estimate, fit.params["g[T.b]"])
    fit.report(tmp_path / "fit.md")
    text = (tmp_path / "fit.md").read_text(encoding="utf-8")
    assert "do not settle how y differs with sector" in text
    assert "of sector, y is" not in text
    assert "As sector goes" not in text
