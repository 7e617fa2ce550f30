"""Standards, limits and unknowns, against published values and plain NumPy."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import real_data
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import optimize, stats

import polysym as ps
from polysym.cli import main

DIN = pd.DataFrame({"x": np.arange(1, 11) / 20})
DIN["y"] = [3060, 3522, 3707, 4280, 5058, 5510, 5703, 6205, 7156, 7178]


def assay(seed=0, blanks=0):
    x = np.r_[np.zeros(blanks), np.repeat([1.0, 2, 5, 10, 20, 50, 100], 2)]
    noise = np.random.default_rng(seed).normal(0, 0.05 + 0.06 * x)
    return pd.DataFrame({"x": x, "y": 0.3 + 2 * x - 0.004 * x**2 + noise})


def limits_by_hand(b, covariance, variance, df, alpha=0.05, beta=0.05, k=3):
    def spread(x):
        row = np.vander([x], len(b))[0]
        return np.sqrt(row @ covariance @ row + variance(x))

    f, t = np.poly1d(b), stats.t(df).isf
    top = f(0) + t(alpha) * spread(0)
    equations = [
        lambda x: f(x) - top,
        lambda x: f(x) - t(beta) * spread(x) - top,
        lambda x: x * f.deriv()(x) - k * t(alpha / 2) * spread(x),
    ]
    return [optimize.brentq(equation, 0, 40, xtol=1e-13) for equation in equations]


def test_the_example_of_din_32645():
    curve = ps.fit("y ~ x", DIN).curve()
    strict, usual = curve.limits(0.01).estimate, curve.limits().estimate
    assert strict["decision"] == pytest.approx(0.0698127, abs=5e-8)
    assert usual["detection"] == pytest.approx(0.0865629, abs=5e-8)
    assert strict["quantification"] == pytest.approx(0.21195, abs=5e-6)


@pytest.mark.parametrize(("degree", "power"), [(1, 0), (2, 0), (1, 1), (2, 2), (3, 2)])
def test_limits_at_any_degree_and_with_weights(degree, power, tmp_path):
    data = assay(degree)
    w = data.x**-power
    b, unscaled = np.polyfit(data.x, data.y, degree, w=w**0.5, cov="unscaled")
    df = len(data) - degree - 1
    scale = (w * (data.y - np.polyval(b, data.x)) ** 2).sum() / df
    expected = limits_by_hand(
        b, scale * unscaled, lambda x: scale * max(x, 1) ** power / 2, df, 0.01, 0.1, 4
    )
    fit = ps.fit("y ~ x", data, degree=degree, weights=f"1/x**{power}" if power else None)
    fit.save(tmp_path / "m.json")
    falling = ps.fit("I(7 - y) ~ x", data, degree=degree, weights=f"1/x**{power}")
    for each in (fit, ps.load(tmp_path / "m.json"), falling):
        assert_allclose(each.curve().limits(0.01, 0.1, k=4, replicates=2).estimate, expected, 1e-8)


def test_weights_by_row_are_interpolated_and_those_of_y_follow_the_curve(tmp_path):
    data = assay()
    by_rule = ps.fit("y ~ x", data, weights="1/x**2").curve().limits()
    by_row = ps.fit("y ~ x", data, weights=1 / data.x**2)
    assert_allclose(by_row.curve().limits().estimate, by_rule.estimate)
    by_row.save(tmp_path / "m.json")
    with pytest.raises(ps.ModelError, match="needs the fitted rows"):
        ps.load(tmp_path / "m.json").curve().limits()
    b, unscaled = np.polyfit(data.x, data.y, 1, w=1 / data.y, cov="unscaled")
    scale = ((1 - np.polyval(b, data.x) / data.y) ** 2).sum() / 12
    expected = limits_by_hand(
        b, scale * unscaled, lambda x: scale * np.polyval(b, max(x, 1)) ** 2, 12
    )
    assert_allclose(ps.fit("y ~ x", data, weights="1/y**2").curve().limits().estimate, expected)


@pytest.mark.parametrize("sigma", ["u", "0.05 + 0.06 * x"])
def test_limits_with_known_uncertainties(sigma):
    data = assay(blanks=2).eval("u = 0.05 + 0.06 * x")
    b, covariance = np.polyfit(data.x, data.y, 2, w=1 / data.u, cov="unscaled")
    expected = limits_by_hand(b, covariance, lambda x: (0.05 + 0.06 * x) ** 2, np.inf)
    curve = ps.fit("y ~ x + x^2", data, sigma=sigma).curve()
    assert_allclose(curve.limits().estimate, expected)
    x, error = curve.calibration([30]).unknowns.loc[0, ["estimate", "std_error"]]
    row = np.vander([x], 3)[0]
    variance = row @ covariance @ row + (0.05 + 0.06 * x) ** 2
    assert error == pytest.approx(variance**0.5 / np.poly1d(b).deriv()(x))


def test_a_curve_through_the_origin():
    data = assay()
    design, y = np.c_[data.x, np.ones(14)], data.y / data.x  # weighted by 1/x², y = ax² + bx
    b, ssr = np.linalg.lstsq(design, y, rcond=None)[:2]
    covariance = np.pad(ssr / 12 * np.linalg.inv(design.T @ design), (0, 1))
    expected = limits_by_hand([*b, 0], covariance, lambda x: ssr[0] / 12 * max(x, 1) ** 2, 12)
    options = {"degree": 2, "constraints": "Intercept = 0"}
    curve = ps.select_weights("y ~ x", data, ["1/x**2"], **options).fit.curve()
    assert_allclose(curve.limits().estimate, expected)
    assert_allclose(np.polyval([*b, 0], curve.standards().estimate), data.y)
    wide = curve.calibration([143]).unknowns  # whose interval runs past the highest standard
    assert_allclose(wide.upper, curve.solve(143, nearest=True).upper)


def test_limits_that_do_not_exist():
    with pytest.warns(ps.PolysymWarning, match="'quantification', so that is missing"):
        assert ps.fit("y ~ x", DIN).curve().limits(k=30).estimate.isna().tolist() == [0, 0, 1]
    logs = ps.fit("np.log(y) ~ np.log(x)", assay()).curve()
    with pytest.raises(ps.ModelError, match="blank="):
        logs.limits()
    assert logs.calibration().limits is None
    assert logs.limits(blank=0.5).estimate.min() > 0.5
    for bad in ({"alpha": 0.95}, {"beta": 0}, {"k": "3"}, {"replicates": 1.5}):
        with pytest.raises(ps.OptionError, match=next(iter(bad))):
            logs.limits(**bad)


def test_standards_of_a_line_with_blanks_and_a_missing_row():
    data = pd.concat([DIN, pd.DataFrame({"x": [0, 0.3], "y": [2500, np.nan]}, ["blank", "lost"])])
    found, used = ps.fit("y ~ x", data).curve().standards(10, 25), data.dropna()
    b, a = np.polyfit(used.x, used.y, 1)
    assert found.index.equals(used.index)
    assert_allclose(found.estimate, (used.y - a) / b)
    assert_allclose(found.error_percent[:10], 100 * ((DIN.y - a) / b / DIN.x - 1))
    assert found.passed.tolist() == [True, True, False, *[True] * 7, pd.NA]


@pytest.mark.parametrize("terms", ["g * poly(x, 2)", "g + poly(x, 2)", "poly(x, 2) | g", "x * z"])
def test_each_standard_keeps_its_own_other_predictors(terms):
    data = pd.concat([assay().assign(g="a"), assay(1)[4:].assign(g="b")], ignore_index=True)
    data = data.assign(y=data.y + 3 * (data.g == "b"), z=data.index % 3)
    fit = ps.fit(f"y ~ {terms}", data, weights="1/x**2")
    found = fit.curve("x").standards(0.001, 1000)
    assert_allclose(fit.predict(data.assign(x=found.estimate), "allow"), data.y)
    if terms.startswith("g"):
        assert found.nominal[found.passed].tolist() == [1, 1, 5, 5]
        apart = fit.curve("x", by="g").standards(0.001, 1000)
        pd.testing.assert_frame_equal(apart.loc["b"], found[found.g == "b"].drop(columns="g"))


def test_readings_on_both_sides_of_a_turn_fail():
    x = np.arange(1.0, 9)
    with pytest.warns(ps.PolysymWarning, match="turns among the standards"):
        found = (
            ps.fit("y ~ x + x^2", {"x": x, "y": 50 - (x - 6.4) ** 2}).curve().calibration([49, 60])
        )
    assert_allclose(found.standards.estimate, x)
    assert found.standards.passed.tolist() == [True] * 4 + [False] * 4
    assert found.valid_range == (1, 4)
    assert found.unknowns.remark.tolist() == ["ambiguous", "ambiguous", "above range"]


def test_levels_and_a_robust_fit_with_a_spoilt_standard():
    data = assay()
    data.loc[4, "y"] *= 2
    curve = ps.fit("y ~ x + x^2", data, weights="1/x**2", method=ps.Robust()).curve()
    rows, levels = curve.standards(), curve.standards(by_level=True)
    assert rows.index[~rows.passed].tolist() == [4]
    assert levels.passed.all()
    assert levels.cv_percent[5] == pytest.approx(100 * stats.variation(rows.estimate[4:6], ddof=1))
    clean = ps.fit("y ~ x + x^2", data.drop(4), weights="1/x**2").curve().limits()
    assert_allclose(curve.limits().estimate, clean.estimate, rtol=0.35)  # the scales differ


def test_unknowns_are_those_of_solve_with_remarks():
    curve = ps.fit("y ~ x", DIN).curve()
    found = curve.calibration({"a": [4900, 5100, None], "b": 2600, "c": 3500, "d": 8000, "e": None})
    assert found.valid_range == (0.2, 0.5)  # 0.15 fails
    assert curve.calibration(tolerance=16).valid_range == (curve.limits().estimate.iloc[2], 0.5)
    remarks = ["", "not detected", "below range", "above range", "no reading"]
    assert found.unknowns.remark.tolist() == remarks
    columns = ["estimate", "std_error", "lower", "upper"]
    assert_allclose(found.unknowns[columns][:1], curve.solve(5000, replicates=2)[columns])
    logs = ps.fit("np.log(y) ~ np.log(x)", assay()).curve()
    assert_allclose(
        logs.calibration({"a": [10, 40]}).unknowns.estimate, logs.solve(np.log(20)).estimate
    )


def test_weightings_are_compared_without_the_blanks(tmp_path):
    data = assay(blanks=2)
    data.to_csv(tmp_path / "d.csv", index=False)
    chosen = ps.select_weights("y ~ x", tmp_path / "d.csv")
    for power, label in enumerate(["none", "1/x", "1/x**2"]):
        used = data[2:] if power else data
        b, a = np.polyfit(used.x, used.y, 1, w=used.x ** (-power / 2))
        errors = 100 * np.abs((data.y - a) / b / data.x - 1)[2:]
        assert_allclose(chosen.table.loc[label].iloc[-2:], [errors.mean(), errors.max()])
    assert chosen.weights == "1/x**2"
    plain = ps.fit("y ~ x", data[2:], weights="1/x**2")
    pd.testing.assert_frame_equal(chosen.fit.curve().solve(0.4), plain.curve().solve(0.4))


def test_the_report_and_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DIN.to_csv("s.csv", index=False)
    (tmp_path / "u.csv").write_text("id,y\n007,4900\n007,5100\n=b,2600\n")

    def run(line):
        done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    text = run("fit s.csv y~x --unknowns u.csv --sample id --save m.json --report r.md")
    for page in (text, (tmp_path / "r.md").read_text("utf-8")):
        said = " ".join(page.split())
        assert "valid range of x is 0.2 to 0.5. The detection limit is 0.0866" in said
        assert "not detected" in said
    found = pd.read_csv(io.StringIO(run("solve m.json u.csv --sample id")), dtype={"id": str})
    assert found.id.tolist() == ["007", "'=b"]
    assert_allclose(found.upper[0], ps.fit("y ~ x", DIN).curve().solve(5000, replicates=2).upper)
    found = json.loads(run("fit s.csv y~x --weights auto --accept 5 5 --format json"))
    assert found["weights"] == ps.select_weights("y ~ x", DIN).weights
    assert [r["passed"] for r in found["standards"]] == [
        abs(r["error_percent"]) <= 5 for r in found["standards"]
    ]


@pytest.mark.parametrize("sign", [1, -1])
def test_an_unknown_is_not_read_off_a_branch_that_has_turned_back(sign):
    """This cubic rises through the standards, and gives a high reading again only far below."""
    x = np.repeat(np.linspace(1, 9, 7), 2)
    y = x + 0.25 * x**2 - 0.02 * x**3 + np.resize([0.01, -0.01], 14)
    curve = ps.fit("y ~ poly(x, 3)", {"x": x, "y": sign * y}).curve()
    assert (
        curve.solve(sign * 30)["estimate"].item()
        < 0
        < 10
        < curve.solve(sign * -5)["estimate"].item()
    )
    found = curve.calibration(sign * np.array([30, -5, 0.5])).unknowns
    assert found["remark"].tolist() == ["above range", "not detected", "below range"]
    assert found["estimate"].isna().tolist() == [True, True, False]


@pytest.mark.filterwarnings("ignore:The curve turns among")
def test_a_high_reading_of_an_assay_is_not_read_off_the_tail_below_its_standards():
    rows = real_data.table("DNase").query("Run == 2")
    curve = ps.fit("density ~ poly(log(conc), 3)", rows).curve()
    roots = np.exp(np.roots(np.polyfit(np.log(rows.conc), rows.density - 3, 3)))
    assert roots.min() < 0.001  # which is the nearest to the standards, from 0.05 to 12.5
    found = curve.calibration([3.0]).unknowns
    assert_allclose([*found.estimate, *curve.solve(3, nearest=True).estimate], np.median(roots))
    assert found.remark.item() == "above range"
    with pytest.warns(ps.PolysymWarning, match="before the curve turns back"):
        assert curve.solve(-0.1, nearest=True).estimate.isna().all()


def test_a_reading_that_the_curve_jumps_over_is_off_neither_end():
    x = np.arange(1.0, 11)
    rows = {"x": x, "y": x + 10 * (x > 5) + np.resize([0.01, -0.01], 10)}
    curve = ps.fit("y ~ piecewise(x, 1, breaks=[5.5], smooth=None)", rows).curve()
    assert curve.calibration([10, 30]).unknowns.remark.tolist() == ["no solution", "above range"]


def read_by_hand(curve, level):
    """Return the roots in the data, from -1 to 1, or else the one that the curve runs on to."""
    roots, turns = (
        [r.real for r in p.roots() if not r.imag] for p in (curve - level, curve.deriv())
    )
    end = min((-1, 1), key=lambda end: abs(curve(end) - level))
    onward = [r for r in roots if r * end > 1 and not any(1 < t * end < r * end for t in turns)]
    return [r for r in roots if abs(r) <= 1] or onward or [np.nan], end


@pytest.mark.filterwarnings("ignore::polysym.PolysymWarning")
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 7, 42])
def test_generated_curves_are_read_on_the_branches_of_their_standards(seed):
    random, degree, t = np.random.default_rng(seed), 2 + seed % 4, np.linspace(-1, 1, 12)
    term, to_x = [("x", lambda t: 6 + 5 * t), ("log(x)", lambda t: np.exp(t / 2))][seed % 3 > 0]
    left, to_y = [("y", np.positive), ("log(y)", np.exp)][seed // 2 % 2]
    curves, parts, readings = {}, [], []
    for g, slope in zip("abc", (1, -1, 0.2), strict=True):  # rising, falling and turning
        heights = np.polyval([*random.normal(0, 0.25, degree - 1), slope, 0], t)
        heights += random.normal(0, 0.002, len(t))
        curves[g] = np.polynomial.Polynomial.fit(t, heights, degree)
        levels = heights.min() + np.ptp(heights) * np.array([-3, -0.3, -0.02, 0.1, 0.6, 1.02, 4])
        parts.append(pd.DataFrame({"g": g, "x": to_x(t), "y": to_y(heights)}))
        readings.append(pd.DataFrame({"g": g, "y": to_y(levels), "level": levels}))
    rows, new = pd.concat(parts), pd.concat(readings, ignore_index=True)
    fits = ps.fit_each(f"{left} ~ poly({term}, {degree})", rows, by="g")
    joint = ps.fit(f"{left} ~ g * poly({term}, {degree})", rows).curve("x", by="g")
    options, marked = {"nearest": True, "original_scale": left != "y"}, fits.calibration(new)
    tables = [fits.solve(new, **options), marked.unknowns]
    tables.append(pd.concat(joint[g].solve(own.y, **options) for g, own in new.groupby("g")))
    for k, g, level in new[["g", "level"]].itertuples():
        roots, end = read_by_hand(curves[g], level)
        for table in tables:
            assert_allclose(table.estimate[[k]], to_x(np.sort(roots)), rtol=1e-6)
        x, remark = to_x(np.nan_to_num(roots[0], nan=2 * end)), marked.unknowns.remark[[k]].iloc[0]
        low, high = marked.valid_ranges.loc[g, ["lowest", "highest"]]
        if roots[1:]:
            assert remark == "ambiguous"
        elif not np.isnan(low):
            assert (remark == "above range", remark == "") == (x > high, low <= x <= high)


def test_readings_in_a_table_of_one_column_keep_their_labels():
    curve = ps.fit("y ~ x", DIN).curve()
    readings = pd.Series([4000, 4100, 6000], ["a", "a", "b"], name="y")
    found = curve.calibration(readings.to_frame()).unknowns
    assert found["replicates"].to_dict() == {"a": 2, "b": 1}
    pd.testing.assert_frame_equal(curve.solve(readings.to_frame()), curve.solve(readings))


def test_only_the_chosen_weighting_warns_of_a_turn():
    x = 2.0 ** np.arange(-4, 4)
    with pytest.warns(ps.PolysymWarning, match="turns among") as caught:
        ps.select_weights("y ~ poly(x, 2)", {"x": x, "y": x / (1 + x)})
    assert len(caught) == 1
