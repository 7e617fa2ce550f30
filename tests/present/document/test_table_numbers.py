"""Tables of generated models, measured on what is printed."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from table_cells import is_rounded, numbers, rows, said, scale_of

import polysym as ps

SEEDS = range(24)
POWERS = {"x": 1, "x²": 2, "x³": 3, "x⁴": 4}


@cache
def generated(seed):
    """Return data in arbitrary units, and six models of it."""
    generator, size = np.random.default_rng(seed), 150
    unit, height = (
        10.0 ** generator.integers(-4, 6),
        10.0 ** generator.choice([-9, -2, 0, 1, 4, 11]),
    )
    u, z = generator.uniform(-1, 1, (2, size))
    levels = generator.permutation(np.resize(list("abcdef")[: generator.integers(3, 7)], size))
    y = np.polyval(generator.normal(size=4), u) + z + (levels == "b")
    y += generator.normal(size=size) * 10.0 ** generator.uniform(-3, 0.5)
    x = unit * (u + generator.choice([0, 1, 3, 20]))
    data = pd.DataFrame({"x": x, "z": z, "g": levels, "y": height * y})
    sides = [
        "x",
        "poly(x, 2)",
        "poly(x, 2) + g",
        "poly(x, 3) + z",
        "poly(x, 4) + z + g",
        "0 + x + g",
    ]
    return data, [ps.fit(f"y ~ {side}", data, cov=[None, "HC1"][seed % 2]) for side in sides]


def term(label, data):
    """Return patsy's name for a row, and its column, from the printed label alone."""
    if power := POWERS.get(label):
        return f"I(x ** {power})" if power > 1 else "x", data.x**power
    if label in ("Intercept", "z"):
        return label, data.get(label, 1.0)
    return f"g[T.{label}]", data.g == label


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [{}, {"scale": False}, {"decimals": 3}, {"digits": 3}], ids=str)
def test_every_number_is_its_value_and_estimates_give_the_fit(seed, options):
    data, fits = generated(seed)
    fit = fits[seed % 5]
    table = ps.table(fit, uncertainty="both", stars=True, statistics=[], **options)
    assert not re.search("×10[⁰¹](?![⁰¹²³⁴-⁹])|[⁰¹²³⁴-⁹]\\\\\\*|−0\\.0+\\b", table.markdown())
    known, typed_back = fit.coefficients(), 0.0
    for label, estimate, error, t, p, lower, upper in (row for row in rows(table)[1:] if row[1]):
        label, scale = scale_of(label)
        name, column = term(label, data)
        true = known.loc[name]
        shown = [numbers(cell, scale)[0] for cell in (estimate, error, lower, upper)]
        assert all(map(is_rounded, shown, true[["estimate", "std_error", "lower", "upper"]]))
        assert is_rounded(numbers(t)[0], true.t)
        assert p == "<0.001" if true.p_value < 0.001 else is_rounded(numbers(p)[0], true.p_value)
        assert estimate.count("*") == sum(true.p_value < cut for cut in (0.05, 0.01, 0.001))
        if "digits" not in options:
            assert len({number.as_tuple().exponent for number in shown}) == 1
        if "decimals" not in options:
            assert shown[1] > 0
        typed_back = typed_back + float(shown[0]) * column
    if not options.keys() & {"decimals", "digits"}:
        assert "reproduce" not in said(table)
        assert np.abs(typed_back - fit.fittedvalues).max() <= 0.01 * fit.sigma


@pytest.mark.parametrize("seed", SEEDS)
def test_side_by_side_every_column_gives_its_fit(seed):
    data, fits = generated(seed)
    found = rows(ps.table(fits[:5], uncertainty="both"))
    typed_back, at = [0.0] * 5, 1
    while found[at][0] != "Response":
        if not any(found[at][1:]):  # a heading
            at += 1
        label, scale = scale_of(found[at][0])
        name, column = term(label, data)
        for k, fit in enumerate(fits[:5]):
            shown = [n for row in found[at : at + 3] for n in numbers(row[k + 1], scale)]
            assert len(shown) == 4 * (name in fit.params)
            if shown:
                true = fit.coefficients().loc[name, ["estimate", "std_error", "lower", "upper"]]
                assert all(map(is_rounded, shown, true))
                typed_back[k] = typed_back[k] + float(shown[0]) * column
        at += 3
    for fit, values in zip(fits[:5], typed_back, strict=True):
        assert np.abs(values - fit.fittedvalues).max() <= 0.01 * fit.sigma
    names = ["nobs", "rsquared", "rsquared_adj", "sigma", "aic", "bic"]
    for name, row in zip(names, found[at + 1 :], strict=True):
        for cell, fit in zip(row[1:], fits[:5], strict=True):
            assert is_rounded(numbers(cell)[0], getattr(fit, name))


def test_generated_tables_fit_the_page_with_six_models_side_by_side(pdflatex):
    kinds = ["se", "ci", "both", None]
    sources = [
        ps.table(generated(seed)[1], uncertainty=kinds[seed % 4], stars=True, caption="A").latex(
            width
        )
        for seed in SEEDS
        for width in (345, 470)
    ]
    assert not any(re.search(r"10\^\{[01]\}|\d\}\{\}\^\{\*", source) for source in sources)
    for source in sources[1::2]:  # every page has every model
        assert source.count("(6)") == source.count(r"\toprule")
    body = [
        rf"\hsize={w}pt\columnwidth={w}pt {s}"
        for s, w in zip(sources, [345, 470] * 24, strict=True)
    ]
    assert pdflatex("\n\\clearpage\n".join(body)).count("Observations") >= len(sources)


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_result_frames_print_their_values(seed):
    data, fits = generated(seed)
    curve = fits[3].curve("x")
    frames = [fits[4].anova(), fits[4].anova(by="term"), fits[4].coefficients()]
    frames += [curve.value(np.linspace(data.x.min(), data.x.max(), 7))]
    for frame in frames:
        header, *found = rows(ps.table(frame, exact_p=True))
        for j, (name, values) in enumerate(frame.items(), len(header) - frame.shape[1]):
            if values.dtype != bool:
                pairs = [(row[j], v) for row, v in zip(found, values, strict=True) if v > 1e-300]
                assert all(is_rounded(numbers(cell)[0], value) for cell, value in pairs), name
            if name in ("sum_sq", "rss"):  # no zigzag
                assert len({numbers(row[j])[0].as_tuple().exponent for row in found}) == 1
    labels = [row[0] for row in rows(ps.table(frames[3]))[1:]]
    assert len(set(labels)) == 7
    assert all(len(numbers(label)[0].as_tuple().digits) <= 7 for label in labels)


def test_a_tiny_coefficient_leaves_the_other_rows_alone(mtcars):
    tables = [
        rows(ps.table(ps.fit("mpg ~ wt + hp + C(cyl)", mtcars.assign(hp=mtcars.hp * unit))))
        for unit in (1, 1e9)
    ]
    assert [row for row in tables[0] if row not in tables[1]] == [tables[0][3]]
    assert tables[1][3][:3] == ["hp/10¹⁰", "-0.231", "0.120"]  # R: -0.02312 (0.01195)
    assert tables[0][2][:3] == ["wt", "-3.181", "0.720"]  # R: -3.18140 (0.71960)


def test_decimals_hide_no_small_coefficient(small):
    fit = ps.fit("y ~ x", small.assign(x=100 * small.x), degree=3)
    assert rows(ps.table(fit, decimals=3))[4][:3] == ["x³/10⁷", "0.631", "0.495"]
    assert rows(ps.table(fit, scale=False, stars=[0.5]))[4][1] == "6.313×10⁻⁸ *"
    assert "6.313e-8" in fit.summary()


def test_small_p_values_are_bounded_unless_asked_for(mtcars):
    fit = ps.fit("mpg ~ wt", mtcars)
    assert rows(ps.table(fit))[2][-1] == "<0.001"
    assert rows(ps.table(fit, exact_p=True))[2][-1] == "1.29×10⁻¹⁰"  # R's
    assert not re.search(r"e-\d|×10", fit.summary() + fit._repr_html_().partition("<table")[2])


def test_an_exact_fit_shows_no_noise():
    fit = ps.fit("y ~ x + x**2", {"x": np.arange(8) / 7, "y": 2.5 * (np.arange(8) / 7) ** 2})
    assert [row[1] for row in rows(ps.table(fit))[1:4]] == ["0", "0", "2.500"]


def test_points_have_no_stray_index(mtcars):
    curve = ps.fit("mpg ~ poly(wt, 2) * C(am)", mtcars).curve("wt", by="am")
    assert rows(ps.table(curve.turning_points()))[0][:2] == ["am", "Estimate"]
    assert rows(ps.table(curve[0].solve([15, 18])))[0][0] == "Estimate"
    readings = pd.Series([15.0, 18.0], [101, 102])
    assert rows(ps.table(curve[0].solve(readings)))[1][0] == "101"


def test_a_line_is_not_padded_to_the_decimals_of_a_quartic_in_years(nile):
    line, quartic = (ps.fit("volume ~ year", nile, degree=degree) for degree in (1, 4))
    alone, beside = (rows(ps.table(line, other, scale=False)) for other in (line, quartic))
    assert alone[3][0] == beside[3][0] == "year"
    assert alone[3][1] == beside[3][1]
