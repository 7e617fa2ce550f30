"""Columns, their order and their coding, against patsy and statsmodels."""

import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import polysym as ps
from polysym.design.imported import import_model
from polysym.design.matrix import design_matrix
from polysym.design.prepare import prepare
from polysym.design.replay import encode, raw_matrix
from polysym.errors import DataError, FormulaError, ModelError

# One spelling from each family, so that no two factors of a formula are the same column.
FAMILIES = [
    ["x", "np.log(x)", "center(x)", "I((x - 2) ** 2)", "bs(x, df=4)", "I(x > 2)"],
    ["a", "I(a**2)", "standardize(a)", "cr(a, df=3, constraints='center')", "Q('a')"],
    ["b", "np.exp(b)", "I(b**3)"],
    ["g", "C(g)", "C(g, Sum)", "C(g, Treatment('q'))", "C(g, Helmert)", "C(g, Poly)", "C(g, Diff)"],
    ["h", "C(h, levels=['v', 'u'])", "flag", "C(k)"],
]


def generated_formula(rng):
    factors = [rng.choice(family) for family in FAMILIES]

    def piece():
        a, b, c = rng.choice(factors, 3, replace=False)
        shapes = [a, a, f"{a}:{b}", f"{a}*{b}", f"{a}/{b}", f"({a} + {b}):{c}", f"{a}:{b}:{c}"]
        return rng.choice([*shapes, f"({a} + {b} + {c})**2", f"({a} + {b})/{c}"])

    right = " + ".join(piece() for _ in range(rng.integers(1, 4)))
    right = rng.choice(["", "", "0 + ", "1 + "]) + right
    return f"y ~ {right}" + rng.choice(["", "", " - 1", f" - {factors[0]}:{factors[3]}"])


@pytest.mark.parametrize("seed", range(6))
def test_generated_formulas_equal_statsmodels(mixed, seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        formula = generated_formula(rng)
        theirs = smf.ols(formula, mixed)
        matrix = design_matrix(formula, mixed)
        assert list(matrix.columns) == theirs.exog_names, formula
        assert_allclose(matrix, theirs.exog, atol=1e-12, err_msg=formula)
        if np.linalg.cond(theirs.exog) < 1e5:  # beyond that, statsmodels is no oracle to 1e-7
            found = ps.fit(formula, mixed).params
            assert_allclose(found, theirs.fit().params, rtol=1e-7, atol=1e-9, err_msg=formula)


@pytest.mark.parametrize(
    "formula",
    [
        *("I(x**2) + x:a + x + g", "x:g + x", "g:x", "x + g:x", "x + g:I(x**2)", "g:h"),
        *("0 + g + h", "0 + h + g", "center(x) + g:x", "C(g, Sum(omit='p'))*h", "k + C(k)"),
        *("-1 + x", "x - 1 + 1", "0 + x - 0", "x + (a - 1)", "x + (0 + a)", "x + 0"),
        *("flag + I(x * flag)", "C(k % 2)", "C(np.floor(x))", "I(g == 'p'):x", "(a + b)*(a + x)"),
        *("bs(x, knots=[2, 3], degree=2)", "0 + bs(x, df=5, include_intercept=True)"),
        *("0 + cr(x, df=5)", "0 + cr(x, df=3)", "0 + cr(x, knots=[2, 3])", "bs(x, 3):bs(a, 4)"),
        *("C(g, [[1, 0], [2, 1], [0, 5]])", "C(k, Poly(scores=[1, 2, 4, 8]))", "x > 2"),
    ],
)
def test_design_matrix_equals_patsys(mixed, formula):
    theirs = patsy.dmatrix(formula, mixed, return_type="dataframe")
    pd.testing.assert_frame_equal(design_matrix(formula, mixed), theirs, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "degree", "expected"),
    [
        ("a + b + h", 2, "h[T.v] | a | b | I(a ** 2) | a:b | I(b ** 2)"),
        ("x + log(k) + h", 0, "h[T.v] | log(k)"),
        ("x + I(x*x)", 3, "x | I(x * x) | I(x ** 3)"),
        ("a + b - a:b", 2, "a | b | I(a ** 2) | I(b ** 2)"),
        ("h*x", 2, "h[T.v] | x | h[T.v]:x | I(x ** 2) | h[T.v]:I(x ** 2)"),
        ("x + flag", 2, "flag[T.True] | x | I(x ** 2)"),
    ],
)
def test_degree(mixed, formula, degree, expected):
    found = prepare(f"y ~ {formula}", mixed, degree=degree).spec.labels
    assert found == ["Intercept", *expected.split(" | ")]


@pytest.mark.parametrize(
    "formula",
    ["a + b + g", "g*x + a", "x + I(x**2):g", "a*b + x", "0 + g/x", "a + b + a:b:h", "x + x**3"],
)
def test_a_lower_degree_is_a_subset_of_the_columns(mixed, formula):
    top = prepare(f"y ~ {formula}", mixed, degree=4).spec
    for degree in range(4):
        lower = prepare(f"y ~ {formula}", mixed, degree=degree).spec
        assert set(lower.columns) == {c for c in top.columns if c.generated <= degree}
        assert lower.atoms == top.atoms


def test_degree_needs_a_bare_numeric_variable(mixed):
    with pytest.raises(FormulaError, match="poly"):
        prepare("y ~ log(x) + g", mixed, degree=2)


def test_powers_of_a_two_valued_column_are_left_out_of_an_expansion(mixed):
    data = mixed.assign(t=np.where(mixed.flag, 3, 7))
    for formula, degree in [("y ~ x + t", 2), ("y ~ poly(x, t, degree=2)", None)]:
        spec = prepare(formula, data, degree=degree).spec
        assert spec.labels == ["Intercept", "x", "t", "I(x ** 2)", "x:t"]
        assert "I(t ** 2)" in spec.notes[0]
    for formula, degree in [("y ~ t", 2), ("y ~ x + t + t**2", 2), ("y ~ x + poly(t, 2)", None)]:
        with pytest.raises(DataError, match="2 distinct values"):
            prepare(formula, data, degree=degree)


@pytest.mark.parametrize("formula", ["g*h", "0 + g:h", "C(g, Sum)*h*x", "g/h", "g*h*flag"])
@pytest.mark.parametrize("cell", ["pu", "rv"])
def test_empty_cells_are_left_out_and_the_space_is_kept(mixed, formula, cell):
    data = mixed[mixed.g + mixed.h != cell]
    theirs = np.asarray(patsy.dmatrix(formula, data))
    fit = ps.fit(f"y ~ {formula}", data)
    assert len(fit.params) == np.linalg.matrix_rank(theirs) < theirs.shape[1]
    assert_allclose(fit.fittedvalues, theirs @ np.linalg.lstsq(theirs, data.y, rcond=1e-10)[0])
    assert "no rows" in prepare(f"y ~ {formula}", data).spec.notes[0]


@pytest.mark.parametrize("formula", ["x + I(2*x)", "center(x) + g:x", "g + twin", "k + C(k)"])
def test_written_aliases_are_refused(mixed, formula):
    with pytest.raises(DataError, match="alias"):
        ps.fit(f"y ~ {formula}", mixed.assign(twin=mixed.g))


@pytest.mark.parametrize(
    ("x", "formula", "message"),
    [
        ([1, 1, 1, 2, 2, 3, 3, 3], "poly(x, 3)", "3 distinct values. Use degree 2"),
        ([1, 1, 1, 2, 2, 3, 3, 3], "poly(center(x), 3)", "3 distinct values. Use degree 2"),
        ([1, 1, 1, 2, 2, 3, 3, 3], "0 + poly(x, 3)", None),
        ([1, 1, 1, 2, 2, 3, 3, 3], "x**4 + x**7", None),
        ([0, 0, 0, 2, 2, 3, 3, 3], "0 + poly(x, 3)", "2 distinct non-zero values. Use degree 2"),
        ([5] * 8, "x", "1 distinct value. Leave 'x' out"),
        ([5] * 8, "0 + x", None),
        (range(8), "poly(x, 7)", None),
        (range(8), "poly(x, sin(x), degree=3)", "10 coefficients.* 8 rows. Use degree 2"),
    ],
)
def test_support(small, x, formula, message):
    data = small.assign(x=x)
    matrix = design_matrix(formula, data)
    assert (np.linalg.matrix_rank(matrix) < matrix.shape[1]) == bool(message)
    if message:
        with pytest.raises(DataError, match=message):
            prepare(f"y ~ {formula}", data)
    design = prepare(f"y ~ {formula}", data, check_estimable=not message)
    assert design.spec.labels == list(matrix.columns)


def test_a_rare_value_outside_the_sample_still_counts():
    x = np.arange(100_000) % 2 * 2.0
    x[777] = 1
    design = prepare("y ~ poly(x, 2)", {"x": x, "y": x})
    assert 1 not in design.sample.atoms[0]
    assert len(design.spec.columns) == 3


def test_the_survey_of_many_rows():
    x = np.random.default_rng(0).lognormal(size=70_001)
    x[66_000] = np.nan
    design = prepare("y ~ x + log(x)", {"x": x, "y": np.ones(len(x))})
    ends = (np.nanmin(x), np.nanmax(x))
    assert (design.survey.nobs, design.survey.ranges["x"]) == (70_000, ends)
    assert_allclose(design.survey.means["x"], np.nanmean(x))
    assert_allclose(design.survey.atom_ranges[1], np.log(ends))
    assert set(ends) <= set(design.sample.atoms[0])
    assert 2000 <= design.sample.size <= 2004


def test_a_spec_pickles_and_replays(mixed):
    design = prepare("y ~ C(g, Sum)*center(x) + bs(a, df=4) + C(k > 2)", mixed)
    spec = pickle.loads(pickle.dumps(design.spec))
    found = raw_matrix(spec, encode(spec, mixed[5:6]).block)
    assert_allclose(found, raw_matrix(design.spec, design.sample)[5:6])


def refit(results):
    formula, data, weights, env = import_model(results)
    return ps.fit(formula, data, weights=weights, env=env)


@pytest.mark.parametrize(
    "formula",
    ["y ~ g*x + I(x**2)", "y ~ x + x**2", "y ~ x*x - 1", "y ~ I(x**power) + twice(a)", "y**2 ~ x"],
)
def test_a_statsmodels_result_keeps_patsys_meaning(mixed, formula):
    power, twice = 3, lambda v: 2 * v
    assert twice(power) == 6
    data = mixed.assign(y=mixed.y.where(mixed.k > 1)).set_axis([0, 1] * 120)
    for results in (smf.ols(formula, data).fit(), smf.wls(formula, data, weights=data.x).fit()):
        pd.testing.assert_series_equal(refit(results).params, results.params, check_names=False)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_a_statsmodels_result_that_would_change_is_refused(mixed):
    years = mixed.assign(k=mixed.k + 2000)
    for formula, message in [("y ~ I(k^2)", "columns"), ("y ~ I(k**6)", "overflow")]:
        with pytest.raises(ModelError, match=message):
            import_model(smf.ols(formula, years).fit())
    with pytest.raises(ModelError, match="arrays"):
        import_model(sm.OLS(mixed.y, mixed.x).fit())
    with pytest.raises(ModelError, match="OLS or WLS"):
        import_model(smf.glm("y ~ x", mixed).fit())
