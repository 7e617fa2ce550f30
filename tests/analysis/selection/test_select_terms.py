"""`select_terms` against trying every model with NumPy and statsmodels."""

import json
import pickle
import re
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from matplotlib.figure import Figure

import polysym as ps
from polysym.cli import main

# Each candidate of FORMULA, with the terms that it contains.
FORMULA = "y ~ a + b + g + g:a"
NEEDS = {
    **{"a": [], "b": [], "g": [], "g:a": ["g", "a"], "a:b": ["a", "b"]},
    **{"I(a ** 2)": ["a"], "I(b ** 2)": ["b"], "g:I(a ** 2)": ["g:a", "I(a ** 2)"]},
}


def table(seed, rows=40):
    """Each term is absent, doubtful or clear."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    data = pd.DataFrame({"a": a, "b": b + a / 2, "g": np.resize([*"uvw"], rows)})
    v = data.g == "v"
    terms = [a, b, a * a, a * b, b * b, v, v * a, v * a * a]
    mean = random.choice([0, 0, 0.3, 1], 8) @ np.array(terms, float)
    data = data.assign(y=mean + noise, w=random.uniform(0.3, 3, rows), firm=np.arange(rows) // 2)
    return data.assign(events=random.poisson(np.exp(1 + np.tanh(mean / 2))))


def models(needs=NEEDS, keep=()):
    for terms in chain(*(combinations(needs, k) for k in range(len(needs) + 1))):
        if set(terms) >= {*keep, *chain(*map(needs.get, terms))}:
            yield terms


def columns(data, terms):
    a, b, g = (np.array(data[name].tolist())[:, None] for name in "abg")
    g = g == ["v", "w"]
    known = dict(zip(NEEDS, [a, b, g, g * a, a * b, a * a, b * b, g * a * a], strict=True))
    return np.hstack([np.ones_like(a), *map(known.get, terms)])


def score(design, y, by):
    (rows, size), axes = design.shape, np.linalg.qr(design)[0]
    residuals = y - axes @ (y @ axes)
    if by == "press":
        return np.sum((residuals / (1 - np.sum(axes**2, axis=1))) ** 2)
    each = {"aic": 2, "aicc": 2 * rows / (rows - size - 1), "bic": np.log(rows)}[by]
    return rows * np.log(residuals @ residuals) + each * size


@pytest.mark.parametrize("by", ["bic", "aic", "aicc", "press"])
@pytest.mark.parametrize("seed", range(12))
def test_it_equals_brute_force(seed, by):
    data, keep = table(seed), ["a:b"] * (seed % 3 == 0)
    root = np.sqrt(data.w.values) if seed % 2 else np.ones(len(data))
    best = min(
        models(keep=keep),
        key=lambda terms: score(columns(data, terms) * root[:, None], data.y.values * root, by),
    )
    chosen = ps.select_terms(FORMULA, data, by=by, keep=keep, weights="w" if seed % 2 else None)
    assert set(chosen.terms) == set(best)
    assert chosen.exact
    assert "exact" in chosen.reason
    row = chosen.table.set_index("chosen").loc[True]
    for name in ("rsquared", "rsquared_adj", "rsquared_pred", "press", "aic", "bic"):
        assert row[name] == pytest.approx(getattr(chosen.fit, name), rel=1e-9, abs=1e-12)


def test_it_finds_a_pair_that_no_single_step_would():
    """Only a - b matters, and the rows are too few for a largest model to step down from."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(12, 13)), columns=[*"abcdefghijklm"])
    data["b"] = data.a + data.b / 100
    data["y"] = 100 * (data.a - data.b) + random.normal(0, 0.05, 12)
    chosen = ps.select_terms("y ~ .", data, degree=1)
    assert chosen.terms == ("a", "b")
    assert chosen.exact


@pytest.mark.parametrize("cov", [None, "HC3", "cluster"])
@pytest.mark.parametrize("seed", range(3))
def test_p_values_equal_backward_elimination(seed, cov):
    data, terms, path = table(seed, 60), list(NEEDS), []
    options = {"cov_type": cov or "nonrobust", "use_t": True}
    options |= {"cov_kwds": {"groups": data.firm}} if cov == "cluster" else {}

    def p_value(term):
        others = [other for other in terms if other != term]
        fit = sm.WLS(data.y, columns(data, [*others, term]), data.w).fit(**options)
        return float(fit.f_test(np.eye(len(fit.params))[columns(data, others).shape[1] :]).pvalue)

    while terms:
        free = set(terms).difference(*map(NEEDS.get, terms))
        path.append(max((p_value(term), term) for term in free))
        if path[-1][0] <= 0.1:
            break
        terms.remove(path[-1][1])
    cov = ps.Cluster("firm") if cov == "cluster" else cov
    chosen = ps.select_terms(FORMULA, data, by="p", alpha=0.1, weights="w", cov=cov)
    assert set(chosen.terms) == set(terms)
    assert not chosen.exact
    assert chosen.table.dropped[1:].tolist() == [term for _, term in path]
    np.testing.assert_allclose(chosen.table.p_value[1:], [p for p, _ in path], rtol=1e-6)


@pytest.mark.parametrize("by", ["bic", "press", "p"])
@pytest.mark.parametrize("seed", range(3))
def test_the_choice_does_not_depend_on_where_zero_lies(seed, by):
    data = table(seed).round(3)
    moved = data.assign(a=data.a + 2004, b=1000 * data.b - 1.7e9, y=data.y + 1e6)
    near, far = (ps.select_terms("y ~ a + b + g + g:a", own, 3, by) for own in (data, moved))
    assert near.terms == far.terms
    np.testing.assert_allclose(near.table.press, far.table.press, rtol=1e-6)
    np.testing.assert_allclose(near.fit.resid, far.fit.resid, atol=1e-6)


def test_a_family_equals_brute_force():
    data = table(3).assign(n=np.resize([1, 2], 40))
    fits = {
        terms: sm.GLM(
            data.events, columns(data, terms), sm.families.Poisson(), np.log(data.n)
        ).fit()
        for terms in models({key: NEEDS[key] for key in NEEDS if "g:" not in key})
    }
    best = min(fits, key=lambda terms: fits[terms].aic)
    formula = "events ~ a + b + g + offset(log(n))"
    chosen = ps.select_terms(formula, data, by="aic", family="poisson")
    assert set(chosen.terms) == set(best)
    assert chosen.exact
    assert chosen.fit.aic == pytest.approx(fits[best].aic)
    again = ps.fit(chosen.fit.formula, data, family="poisson")
    np.testing.assert_allclose(chosen.fit.predict(data), again.predict(data))


def test_every_model_has_the_same_rows_and_the_fit_forgets_what_it_dropped(tmp_path):
    data = table(0, 60).assign(y=lambda d: d.b**2 + np.sin(np.arange(60) * 7) / 5)
    data = data.assign(a=data.a.mask(data.index % 7 == 0), g=data.g + "-private")
    chosen = ps.select_terms(FORMULA, data)
    assert chosen.fit.formula == "y ~ b + I(b ** 2)"
    direct = smf.ols(chosen.fit.formula, data.dropna()).fit()
    pd.testing.assert_series_equal(chosen.fit.bse, direct.bse)
    assert chosen.fit.resid.index.equals(data.dropna().index)
    assert chosen.fit.predict({"b": [1]}).item() == pytest.approx(direct.params.sum())
    chosen.fit.save(tmp_path / "model.json")
    assert b"private" not in pickle.dumps(chosen.fit) + (tmp_path / "model.json").read_bytes()


def test_the_fit_says_wherever_it_goes_that_its_terms_were_picked(tmp_path):
    fit = ps.select_terms(FORMULA, table(1)).fit
    fit.save(tmp_path / "model.json")
    fit.report(tmp_path / "report.md")
    shown = [fit.summary(), ps.table(fit), ps.load(tmp_path / "model.json").summary()]
    for text in [*shown, ps.table(fit, fit), (tmp_path / "report.md").read_text("utf-8")]:
        assert "terms were picked on these data by BIC from 8" in " ".join(str(text).split())


def half_fraction(copies=1):
    runs = pd.DataFrame(list(product([-1.0, 1.0], repeat=3)) * copies, columns=[*"abc"])
    runs["d"] = runs.a * runs.b * runs.c
    noise = np.random.default_rng(2).normal(0, 0.1, len(runs))
    return runs.assign(y=5 * runs.a + 3 * runs.b + 2 * runs.a * runs.b + noise)


@pytest.mark.parametrize("by", ["bic", "press", "p"])
def test_aliases_in_a_fraction_are_named(by):
    runs = half_fraction(3)
    for data in (runs, runs.assign(a=runs.a + 2000, c=10 * runs.c + 50)):
        chosen = ps.select_terms("y ~ a + b + c + d", data, by=by, keep="a:b")
        assert {"a", "b", "a:b"} <= set(chosen.terms)
        assert "c:d" not in chosen.terms
        assert "'a:b' from 'c:d'" in chosen.notes[0]


def test_a_main_effect_is_preferred_to_its_alias():
    runs = half_fraction(2).assign(e=lambda d: d.a * d.b)
    chosen = ps.select_terms("y ~ a + b + e", runs)
    assert chosen.terms == ("a", "b", "e")
    assert "'e' from 'a:b'" in chosen.notes[0]


@pytest.mark.parametrize("by", ["bic", "aic", "press", "p"])
def test_more_candidates_than_rows(by):
    random = np.random.default_rng(4)
    data = pd.DataFrame(random.normal(size=(24, 7)), columns=[*"abcdefg"])
    data["y"] = 3 * data.a + 3 * data.b * data.c + random.normal(0, 0.3, 24)
    chosen = ps.select_terms("y ~ .", data, by=by)
    assert {"a", "b", "c", "b:c"} <= set(chosen.terms)
    assert len(chosen.terms) <= (5 if by == "bic" else 15)
    assert "could fit any 24 rows" in chosen.notes[0]


@pytest.mark.parametrize("by", ["bic", "aic", "press", "p"])
def test_exact_data_get_their_own_terms(by):
    data = table(0).assign(y=lambda d: 1 + d.a * d.b)
    assert ps.select_terms(FORMULA, data, by=by).terms == ("a", "b", "a:b")


def test_ten_variables_are_searched_stepwise():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 11)), columns=[*"abcdefghijy"])
    chosen = ps.select_terms("y ~ .", data.assign(y=data.y / 3 + data.a * data.b + data.c**2))
    assert chosen.terms == ("a", "b", "c", "a:b", "I(c ** 2)")
    assert not chosen.exact
    assert "stepwise" in chosen.reason


@pytest.mark.parametrize("formula", ["y ~ a + b + c", "y ~ 0 + (a + b + c)**2"])
def test_a_mixture_keeps_its_linear_terms(formula):
    blends = [blend for blend in product(range(4), repeat=3) if sum(blend) == 3] * 2
    data = pd.DataFrame(np.divide(blends, 3), columns=[*"abc"])
    data["y"] = 4 * data.a + 9 * data.a * data.b + np.repeat([0.05, -0.05], 10)
    chosen = ps.select_terms(formula, data, None if "**" in formula else 2)
    assert chosen.fit.formula == "y ~ 0 + a + b + c + a:b"
    assert chosen.table.rsquared[chosen.table.chosen].item() == pytest.approx(chosen.fit.rsquared)


def test_a_sum_that_is_only_nearly_constant_keeps_no_term():
    random = np.random.default_rng(0)
    a, b, total = random.uniform([10, 10, 95], [40, 40, 99], (20, 3)).repeat(2, axis=0).T
    data = pd.DataFrame({"a": a, "b": b, "c": total - a - b})
    data["y"] = 2 * a + np.tile([0.1, -0.1], 20)
    assert ps.select_terms("y ~ 0 + a + b + c", data, None).terms == ("a",)


def test_a_choice_of_no_terms_beside_absorbed_effects_can_be_typed_back():
    data = {"g": [*"uuuuvvvv"], "x": [1, 2, 3, 4] * 2, "y": [1, 2, 2, 1, 6, 5, 5, 6]}
    chosen = ps.select_terms("y ~ x | g", data).fit
    assert chosen.formula == "y ~ 1 | g"
    assert ps.fit(chosen.formula, data).fittedvalues.tolist() == pytest.approx(
        [1.5] * 4 + [5.5] * 4
    )


def test_press_on_many_rows_leaves_no_better_step():
    random = np.random.default_rng(3)
    data = pd.DataFrame(random.standard_t(3, (400, 12))).add_prefix("x")
    data["y"] = data.to_numpy() @ np.linspace(0, 0.06, 12) + random.normal(size=400)
    chosen = ps.select_terms("y ~ .", data, 1, by="press")
    for name in data.columns[:-1]:
        other = ps.fit("y ~ " + " + ".join(set(chosen.terms) ^ {name}), data)
        assert other.press > chosen.fit.press


def test_absorbed_effects_equal_a_kept_category():
    data = table(5, 60)
    absorbed, kept = (
        ps.select_terms("y ~ a + b | g", data),
        ps.select_terms("y ~ a + b + g", data, keep="g"),
    )
    assert {"g", *absorbed.terms} == set(kept.terms)
    assert absorbed.fit.formula.endswith("| g")
    assert absorbed.fit.bic == pytest.approx(kept.fit.bic)


def test_stated_uncertainties_set_the_scale():
    data = table(2)
    found = {}
    for terms in models():
        residuals = sm.OLS(data.y, columns(data, terms)).fit().resid
        found[terms] = residuals @ residuals / 0.4**2 + 2 * columns(data, terms).shape[1]
    chosen = ps.select_terms(FORMULA, data, by="aic", sigma=0.4)
    assert set(chosen.terms) == set(min(found, key=found.get))


@pytest.mark.parametrize("by", ["bic", "press", "p"])
def test_the_path_is_printed_and_drawn(by, tmp_path):
    chosen = ps.select_terms(FORMULA, table(1), by=by)
    ax = chosen.plot(Figure().subplots(), names={"a": "Age"})
    values = chosen.table[by.replace("p", "p_value") if by == "p" else by]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), values[:-1])
    assert any("Age" in label.get_text() for label in ax.get_yticklabels())
    assert chosen.fit.formula in str(chosen)
    assert not re.search(r"\bnan\b", str(chosen))
    ps.report(tmp_path / "report.md", chosen, ax)
    assert "candidate terms were chosen" in (tmp_path / "report.md").read_text("utf-8")


def test_on_the_command_line(tmp_path):
    table(1).to_csv(path := str(tmp_path / "runs.csv"), index=False)
    expected = ps.select_terms(FORMULA, path, by="press", keep="b^2")
    call = ["fit", path, FORMULA, "--select", "press", "--keep", "b^2"]
    assert str(expected) in CliRunner().invoke(main, call).stdout
    printed = json.loads(CliRunner().invoke(main, [*call, "--format", "json"]).stdout)
    assert printed["formula"] == expected.fit.formula
    assert "Use --select bic" in CliRunner().invoke(main, [*call, "--family", "poisson"]).stderr


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "cv"}, ps.OptionError, "Use 'bic', 'aic'"),
        ({"by": "p", "alpha": 5}, ps.OptionError, "between 0 and 1"),
        ({"keep": "c"}, ps.OptionError, "no coefficient 'c'"),
        ({"keep": 3}, ps.OptionError, "must name terms"),
        ({"family": "quasipoisson"}, ps.OptionError, 'quasipoisson.*Use by="p"'),
        ({"method": ps.Lasso()}, ps.OptionError, "Lasso"),
        ({"constraints": "a = 1"}, ps.OptionError, "without constraints="),
        ({"degree": 45}, ps.LimitError, "limit for a search"),
        (
            {"degree": 9, "keep": ["a**9", "b**9", "g:a**9", "a**4:b**5"]},
            ps.DataError,
            "is aliased",
        ),
    ],
)
def test_bad_requests(options, error, message):
    with pytest.raises(error, match=message):
        ps.select_terms(FORMULA.replace("y", "events"), table(0), **options)


def test_a_model_with_no_robust_errors_is_passed_over_aloud():
    data = table(1).assign(g=["alone"] + ["u", "v", "w"] * 13)
    chosen = ps.select_terms("y ~ a + g", data, by="p", cov="HC3")
    assert "g" not in chosen.terms
    assert "passed over" in chosen.notes[0]


@pytest.mark.parametrize("term", ["fp(w, 2)", "piecewise(w, 1, breaks=1)"])
def test_a_second_search_is_refused(term):
    with pytest.raises(ps.FormulaError, match="write out the breaks"):
        ps.select_terms(f"y ~ a + {term}", table(0))
