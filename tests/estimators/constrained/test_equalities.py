"""Fits through points, and with fixed or tied coefficients."""

import json
from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from real_data import table
from sklearn.base import clone

import polysym as ps
from polysym.cli import main
from polysym.sklearn import PolynomialRegressor

RANDOM = np.random.default_rng(3)
X = np.linspace(0.5, 10, 48)
DATA = pd.DataFrame({"x": X, "z": RANDOM.normal(size=48), "g": [*"abc"] * 16, "w": 1 + X / 5})
DATA = DATA.assign(y=2 * X - 0.1 * X**2 + RANDOM.normal(0, 0.4, 48), firm=np.arange(48) // 3)
# y = 9 at x = 10, with a slope of 2 at 0: what is left are two columns and an offset.
POINTS = [ps.Through(10, 9), ps.Through(0, 2, order=1)]
LEFT = DATA.assign(y=DATA.y - 9 - 2 * (X - 10), a=X**2 - 100, b=X**3 - 1000)
OPTIONS = [
    {},
    {"weights": "w"},
    {"cov": "HC1"},
    {"cov": "HC3", "weights": "w"},
    {"cov": ps.Cluster("firm")},
    {"cov": ps.HAC(2)},
    {"sigma": "w / 4"},
]


@pytest.mark.filterwarnings("ignore:With cov=, prediction intervals")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_equals_the_fit_of_what_the_constraints_leave(options):
    fit = ps.fit("y ~ x", DATA, degree=3, constraints=POINTS, **options)
    left = ps.fit("y ~ 0 + a + b", LEFT, **options)
    assert_allclose(fit.coefficients()[2:], left.coefficients(), rtol=1e-9)
    assert_allclose([fit.aic, fit.bic, fit.ssr], [left.aic, left.bic, left.ssr])
    assert fit.df_resid == 46
    assert_allclose(fit.test("x^2 = 0, x^3 = 0.1"), left.test("a = 0, b = 0.1"))
    own, theirs = fit.diagnostics().influence, left.diagnostics().influence
    assert_allclose(own, theirs, rtol=1e-8, atol=1e-12)
    limits = ["ci_lower", "ci_upper"]
    band = fit.intervals(DATA, simultaneous=True)[limits].sub(DATA.y - LEFT.y, axis=0)
    assert_allclose(band, left.intervals(LEFT, simultaneous=True)[limits], atol=1e-10)
    smaller = ps.fit("y ~ x", DATA, degree=2, constraints=POINTS, **options)
    expected = ps.anova(ps.fit("y ~ 0 + a", LEFT, **options), left)
    assert_allclose(ps.anova(fit, smaller), expected, rtol=1e-8)
    assert_allclose(fit.anova().iloc[-1], expected.iloc[-1], rtol=1e-8)


@pytest.mark.parametrize("options", OPTIONS[::3], ids=str)
def test_the_origin_is_a_model_with_no_intercept(options):
    fit = ps.fit("y ~ x + x^2 + x^3", DATA, constraints=ps.Through(0, 0), **options)
    bare = ps.fit("y ~ 0 + x + x^2 + x^3", DATA, **options)
    assert str(fit.equation()) == str(bare.equation())
    assert_allclose([fit.fvalue, fit.df_model], [bare.fvalue, bare.df_model])
    for by in ("degree", "term", "variable"):
        assert_frame_equal(fit.anova(by), bare.anova(by))
    assert_frame_equal(fit.diagnostics().tests, bare.diagnostics().tests)
    readings = [each.curve().solve(5.0, mean=True) for each in (fit, bare)]
    assert_frame_equal(*readings)
    if not options:
        assert_frame_equal(fit.curve().limits(), bare.curve().limits())
        assert fit.press == pytest.approx(bare.press)


def test_tied_coefficients_equal_statsmodels():
    fit = ps.fit("y ~ x + x^2 + z", DATA, constraints="x + 20 * x^2 = 0.1")
    columns = np.column_stack([X**0, X, X**2, DATA.z])
    theirs = sm.GLM(DATA.y, columns).fit_constrained(([0, 1, 20, 0], 0.1))
    assert_allclose(fit.params, theirs.params)
    assert_allclose(fit.bse, theirs.bse)
    assert fit.rsquared == pytest.approx(1 - theirs.deviance / theirs.null_deviance)
    known = fit.estimate("b[x] + 20 * b[x**2]").iloc[0]
    assert (known.estimate, known.std_error) == (0.1, 0)
    assert np.isnan(known.p_value)
    free = ps.fit("y ~ x + x^2 + z", DATA)
    assert ps.anova(fit, free).F.iloc[1] == pytest.approx(free.test("x + 20 * x^2 = 0.1").F)


def test_tying_nearly_equal_predictors_keeps_the_digits():
    twins = DATA.assign(z=X + 1e-7 * DATA.z)
    tied = ps.fit("y ~ x + z + x^2", twins, constraints="x = z")
    assert_allclose(tied.bse.drop("z"), ps.fit("y ~ I(x + z) + x^2", twins).bse, rtol=1e-9)


def test_calendar_years_at_degree_six_match_exact_arithmetic():
    nile = table("nile")
    points = [ps.Through(1871, 1100), ps.Through(1970, 0, order=1), "year^3 = 0"]
    fit = ps.fit("volume ~ year", nile, degree=6, constraints=points)
    design = sympy.Matrix([[int(year) ** k for k in range(7)] for year in nile.year])
    rows = [[1871**k for k in range(7)], [k * 1970 ** max(k - 1, 0) for k in range(7)]]
    rows = sympy.Matrix([*rows, [0, 0, 0, 1, 0, 0, 0]])
    bordered = (design.T * design).row_join(rows.T).col_join(rows.row_join(sympy.zeros(3)))
    inverse = bordered.inv(method="LU")
    right = (design.T * sympy.Matrix(nile.volume.astype(int))).col_join(sympy.Matrix([1100, 0, 0]))
    assert_allclose(fit.params, np.array(inverse * right, dtype=float)[:7, 0], rtol=1e-9)
    variances = np.array(inverse.diagonal(), dtype=float)[0, :7]
    assert_allclose(fit.bse, fit.sigma * np.sqrt(variances), rtol=1e-8)


def test_what_is_fixed_shows_as_fixed():
    fit = ps.fit("y ~ x", DATA, degree=3, constraints=["x = 1.9876543", ps.Through(10, 0, 1)])
    row = fit.coefficients().loc["x"]
    assert (
        row[["estimate", "std_error", "lower", "upper"]].tolist()
        == [1.9876543, 0] + [1.9876543] * 2
    )
    assert row[["t", "p_value"]].isna().all()
    limits = (ps.table(*fits, uncertainty="ci").latex() for fits in ([fit], [fit, fit]))
    for text in (fit.summary(), str(ps.table(fit, fit)), ps.table(fit).latex(), *limits):
        assert "1.9876543" in text
        assert "fixed" in text
    assert "1.9876543*x" in str(fit.equation())
    slope = fit.curve().slope(10).iloc[0]
    assert slope.std_error == 0
    assert np.isnan(slope.p_value)
    with pytest.raises(ps.OptionError, match="the fit's constraints"):
        fit.test("x = 0")


def test_a_far_point_is_met_by_the_printed_equation():
    fit = ps.fit("y ~ x", DATA, degree=3, constraints=ps.Through(200, 5))
    printed = eval(str(fit.equation()).split(" = ")[1], {"x": Fraction(200)})
    assert abs(printed - 5) <= 0.01 * fit.sigma


def test_points_in_groups_dates_logarithms_and_splines():
    every = ps.fit("y ~ g * poly(x, 2)", DATA, constraints=ps.Through(1, 2))
    assert_allclose(every.predict({"x": [1] * 3, "g": [*"abc"]}), 2)
    one = ps.fit("y ~ g * x + z", DATA, constraints=ps.Through({"x": 1, "z": 0, "g": "b"}, 2))
    assert one.predict({"x": [1], "z": [0], "g": ["b"]}).item() == pytest.approx(2)
    assert (every.df_resid, one.df_resid) == (48 - 6, 48 - 6)
    for terms in ("poly(log(x), 3) + z", "bs(x, df=5) + z", "x + sqrt(x) + z"):
        fit = ps.fit(f"y ~ {terms}", DATA, constraints=ps.Through(4, 1.5, 1, "x"))
        ends = fit.predict({"x": [4 - 1e-5, 4 + 1e-5], "z": [0, 0]})
        assert np.diff(ends) / 2e-5 == pytest.approx(1.5)
    dated = DATA.assign(day=pd.date_range("2024-01-01", periods=48))
    fit = ps.fit("y ~ day", dated, degree=2, constraints=ps.Through("2024-01-10", 4))
    assert fit.predict("2024-01-10").item() == pytest.approx(4)


def test_the_degree_is_chosen_among_those_that_the_constraints_allow():
    chosen = ps.select_degree("y ~ x", DATA, range(1, 5), "aic", constraints=POINTS)
    fits = [ps.fit("y ~ x", DATA, degree=degree, constraints=POINTS) for degree in (2, 3, 4)]
    assert_allclose(chosen.table.aic, [fit.aic for fit in fits])
    assert_allclose(chosen.table.F, ps.anova(fits).F)
    assert "Degree 1 was skipped because the constraints need more terms." in chosen.notes


@pytest.mark.parametrize("constraints", [POINTS, [*POINTS, ps.Shape("increasing")]])
def test_files_dask_and_saved_models_agree(constraints, tmp_path):
    def fitted(data):
        return ps.fit("y ~ x", data, degree=4, weights="w", cov="HC2", constraints=constraints)

    fit = fitted(DATA)
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    fit.save(tmp_path / "fit.json")
    sources = ps.scan(tmp_path / "rows.csv"), dd.from_pandas(DATA, npartitions=3)
    for other in (*map(fitted, sources), ps.load(tmp_path / "fit.json")):
        assert str(other.equation()) == str(fit.equation())
        assert str(ps.table(other)) == str(ps.table(fit))


def test_a_constraint_that_the_data_contradict_is_a_finding():
    said = [ps.fit("y ~ x + x^2", DATA, constraints=ps.Through(0, y)).summary() for y in (0, 3)]
    assert ["data contradict" in text for text in said] == [False, True]


def test_constraints_that_repeat_each_other_count_once():
    fit = ps.fit("y ~ x + x^2", DATA, constraints=[ps.Through(0, 0), "Intercept = 0"])
    assert fit.df_resid == 46


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        (
            "y ~ poly(x, 3)",
            {"constraints": [ps.Through(0, 0), "x^2 = 1", "Intercept = 1"]},
            "conflict: y is 0 at x = 0; the coefficients satisfy Intercept = 1. Remove",
        ),
        ("y ~ 0 + x + x^2", {"constraints": ps.Through(0, 1)}, "can meet .* y is 1 at x = 0"),
        ("y ~ x", {"constraints": POINTS}, "fix every coefficient"),
        ("y ~ x", {"constraints": "q = 1"}, "Cannot impose 'q = 1'"),
        ("y ~ x", {"constraints": "increasing"}, "ps.Shape"),
        ("y ~ x + z", {"constraints": ps.Through(0, 0)}, "variable= one of 'x' or 'z'"),
        ("y ~ x + z", {"constraints": ps.Through({"x": 0}, 0)}, "depends on 'z'"),
        ("y ~ x + g", {"constraints": ps.Through({"x": 0, "g": "q"}, 0)}, "'a', 'b' or 'c'"),
        ("y ~ log(x)", {"constraints": ps.Through(0, 0)}, "undefined there"),
        ("y ~ x", {"constraints": "x = 1", "method": ps.Robust()}, "with method="),
        ("y ~ x", {"constraints": "x = 1", "family": "gamma"}, "with family="),
        ("y ~ piecewise(x, 1, breaks=1)", {"constraints": ps.Through(0, 0)}, "constraints="),
        ("y ~ fp(x, 2)", {"constraints": ps.Through(1, 2)}, "constraints="),
        ("y ~ x | g", {"constraints": "x = 1"}, "Absorbed .* constraints="),
        ("y ~ x", {"constraints": "x = 1", "sigma": {"y": 1, "x": 1}}, "constraints= cannot"),
    ],
)
def test_refusals_name_the_cause(formula, options, said):
    with pytest.raises(ps.PolysymError, match=said):
        ps.fit(formula, DATA, **options)


def test_fits_under_other_constraints_are_not_nested():
    small = ps.fit("y ~ x + x^2", DATA, constraints="x = 1")
    for constraints in ("x = 2", ps.Through(0, 0)):
        with pytest.raises(ps.ModelError, match="not nested"):
            ps.anova(small, ps.fit("y ~ poly(x, 3)", DATA, constraints=constraints))


def test_the_command_line_and_scikit_learn_take_constraints(tmp_path):
    DATA.to_csv(path := tmp_path / "rows.csv", index=False)
    flags = "--through x=10,z=0 -1 --slope 0 2 --constraints z=0.5 --shape concave --within -1 12"
    command = ["fit", str(path), "y ~ poly(x, 3) + z", "--along", "x", "--format", "json"]
    done = CliRunner().invoke(main, command + flags.split(), catch_exceptions=False)
    constraints = [ps.Through({"x": 10, "z": 0}, -1), ps.Through(0, 2, 1, "x"), "z = 0.5"]
    constraints.append(ps.Shape("concave", "x", (-1, 12)))
    fit = ps.fit("y ~ poly(x, 3) + z", DATA, constraints=constraints)
    assert json.loads(done.stdout)["equation"] == str(fit.equation())
    model = clone(PolynomialRegressor(3, constraints=POINTS)).fit(DATA[["x"]], DATA.y)
    assert_allclose(model.coef_, ps.fit("y ~ x", DATA, degree=3, constraints=POINTS).params[1:])


@pytest.mark.parametrize("options", OPTIONS[:4], ids=str)
@pytest.mark.parametrize("levels", [[5.0], [1.0, 4.0]])
def test_the_origin_makes_up_for_a_missing_standard(levels, options, tmp_path):
    few = DATA.assign(x=np.resize(levels, 48))
    fit = ps.fit("y ~ x", few, degree=len(levels), constraints=ps.Through(0, 0), **options)
    bare = ps.fit("y ~ 0 + x" + " + x^2" * (len(levels) - 1), few, **options)
    assert_allclose(fit.coefficients()[1:], bare.coefficients(), rtol=1e-9)
    assert_allclose([fit.aic, fit.ssr, fit.df_resid], [bare.aic, bare.ssr, bare.df_resid])
    tests = [each.diagnostics().tests.drop("reset") for each in (fit, bare)]
    assert_allclose(*tests, rtol=1e-7)
    assert_frame_equal(*(each.curve().solve(2.0, mean=True) for each in (fit, bare)))
    fit.save(tmp_path / "fit.json")
    assert_allclose(ps.load(tmp_path / "fit.json").bse, fit.bse)


@pytest.mark.parametrize(("start", "width"), [(0, 1), (2000, 1), (0, 1e-9), (0, 1e9)])
def test_two_points_and_their_derivatives_give_hermite_s_quintic(start, width):
    ends = [start, start + width]
    at_rest = [ps.Through(x, 0, order) for x in ends for order in (1, 2)]
    fit = ps.fit("y ~ x", {"x": ends, "y": [0, 1]}, degree=5, constraints=at_rest)
    t = np.linspace(0, 1, 9)
    assert_allclose(fit.predict(start + width * t), 10 * t**3 - 15 * t**4 + 6 * t**5, atol=1e-13)
    with pytest.raises(ps.DataError, match="together do not determine"):
        ps.fit("y ~ x", {"x": ends, "y": [0, 1]}, degree=5, constraints=at_rest[1:])


def test_a_tie_settles_aliased_columns():
    tied = ps.fit("y ~ x + z", DATA.assign(z=2 * X), constraints="x = z")
    expected = sm.OLS(DATA.y, sm.add_constant(3 * X)).fit()
    assert_allclose([tied.params[:2], tied.bse[:2]], [expected.params, expected.bse])
