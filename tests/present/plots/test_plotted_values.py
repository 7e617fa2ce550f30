"""Bins, strips, scales, jumps and groups, against values worked out by other means."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from drawn import caption, faults, keys
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import polysym as ps
from polysym.formula import limits


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, 240), "z": rng.uniform(1, 3, 240)})
    frame = frame.assign(k=np.arange(240) % 6 + 1.0, d=np.arange(240) // 96 % 2, g=list("uv") * 120)
    frame["y"] = np.exp(frame.x / 4 + frame.z / 3 + frame.d + rng.normal(0, 0.3, 240))
    return frame.assign(yes=rng.random(240) < frame.x / 10, n=rng.poisson(frame.k * frame.z))


def scatters(ax):
    return [np.array(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def edges(ax):
    return [c.get_paths()[0].vertices for c in ax.collections if isinstance(c, PolyCollection)]


def test_bins_hold_equal_shares_and_weighted_means(data):
    ax = ps.fit("y ~ x", data, weights="z").plot(Figure(), points="binned", bins=8)
    bins = data.groupby(pd.qcut(data.x, 8), observed=True)
    means = [np.average(rows[["x", "y"]], axis=0, weights=rows.z) for _, rows in bins]
    assert_allclose(*scatters(ax), means)
    assert keys(ax)[0] == "Binned means"


def test_streamed_bins_count_every_row(monkeypatch):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.integers(0, 9, 30_000), "y": rng.standard_t(2, 30_000)})
    fit = ps.fit("y ~ x", dd.from_pandas(rows, npartitions=3))

    def refuse(*arguments):
        raise ps.LimitError("Too many rows to hold.")

    monkeypatch.setattr(limits, "check_gathered", refuse)
    ax = fit.plot(Figure())
    assert keys(ax)[:2] == ["Sample and outliers", "Binned means"]
    assert_allclose(scatters(ax)[-1], rows.groupby("x").y.mean().reset_index())


def test_points_can_be_left_out(data):
    fit = ps.fit("y ~ x + z", data)
    for ax in (
        *fit.plot(Figure(), points=False),
        fit.curve("x").plot(Figure(), points=False),
        ps.plot(fit, x="x", test=data, ax=Figure(), points=False),
    ):
        assert (scatters(ax), len(ax.lines) > 0) == ([], True)
    assert not fit.surface().plot(Figure(), points=False).lines


def test_the_strip_shows_the_residuals(data):
    panels, strips = ps.fit("y ~ x + z", data).plot(Figure(), residuals=True)
    residuals = smf.ols("y ~ x + z", data).fit().resid
    for panel, strip, name in zip(panels, strips, "xz", strict=True):
        assert_allclose(*scatters(strip), np.c_[data[name], residuals])
        assert (strip.get_xlabel(), strip.get_xlim()) == (name, panel.get_xlim())


@pytest.mark.parametrize(
    ("side", "scale"),
    [
        ("poly(log(x), 2)", "log"),
        ("np.log10(x / 5) * g", "log"),
        ("log(x) + x", "linear"),
        ("log(x + 1)", "linear"),
    ],
)
def test_a_logarithm_gets_a_log_axis(data, side, scale):
    fit = ps.fit(f"y ~ {side} + z", data)
    for ax in (
        fit.plot(Figure())[0],
        fit.curve("x").plot(Figure()),
        fit.surface().plot(Figure()),
        ps.plot(fit, x="x", ax=Figure()),
    ):
        assert ax.get_xscale() == scale
    assert fit.plot(Figure(), x="x", xlim=(0, 9)).get_xscale() == "linear"


def test_log_axes_set_afterwards_frame_the_data():
    x = np.geomspace(0.01, 1000, 60)
    rows = pd.DataFrame({"x": x, "y": x**0.7 * np.exp(np.sin(np.arange(60)) / 3)})
    fit = ps.fit("y ~ x", rows, degree=2)
    for ax in (
        fit.plot(Figure(), band="both"),
        fit.curve().plot(Figure()),
        ps.plot(fit, ax=Figure()),
    ):
        ax.set(xscale="log", yscale="log")
        assert faults(ax.figure) == []
        shares = ax.transAxes.inverted().transform(ax.transData.transform(rows))
        assert 0 < shares.min() < shares.max() < 1
        assert (np.ptp(shares, axis=0) > 0.75).all()
        assert np.diff(np.log10(ax.lines[0].get_xdata())).max() < 0.02  # no corners at small x


@pytest.mark.parametrize(
    ("side", "places"),
    [
        ("x * I(x >= 4.2)", [4.2]),
        ("x + np.where(x > 3, x, 0) + I(x > 7)", [3, 7]),
        ("x + np.floor(x / 4)", [4, 8]),
        ("x + step(x)", [5.5]),
        ("I(1 / (x - 4.01))", [4.01]),
        ("x + np.abs(x - 4) + np.cbrt(x - 6)", []),
    ],
)
def test_a_jump_is_not_joined(data, side, places):
    fit = ps.fit(f"y ~ {side}", data, env={"step": lambda x: 1.0 * (x > 5.5)})
    curves = [] if "step" in side else [fit.curve().plot(Figure())]  # which has no slope to search
    for ax in (fit.plot(Figure()), ps.plot(fit, ax=Figure()), *curves):
        x, y = ax.lines[0].get_data()
        assert_allclose(x[np.isnan(y)], places, atol=1e-8)
        assert_allclose(x[np.flatnonzero(np.isnan(y)) - 1], places, atol=1e-8)


def test_no_bin_straddles_a_jump(data):
    rows = data.assign(y=10.0 * (data.x > 4.2) + data.z / 100)
    (means,) = scatters(ps.fit("y ~ x + I(x > 4.2)", rows).plot(Figure(), points="binned", bins=5))
    assert_allclose(means[:, 1], 10 * (means[:, 0] > 4.2), atol=0.03)


@pytest.mark.parametrize("kind", ["median", "mean"])
def test_the_original_scale(data, kind):
    fit, ols = ps.fit("log(y) ~ x", data), smf.ols("np.log(y) ~ x", data).fit()
    smearing = np.exp(ols.resid).mean() if kind == "mean" else 1
    options = {"back_transform": kind, "units": {"y": "kg"}}
    first = fit.plot(Figure(), band="prediction", **options)
    for ax in (first, fit.curve().plot(Figure(), **options), ps.plot(fit, ax=Figure(), **options)):
        x, y = ax.lines[0].get_data()
        assert_allclose(y, np.exp(ols.predict(pd.DataFrame({"x": x}))) * smearing)
        assert_allclose(*scatters(ax), data[["x", "y"]])
        assert ax.get_ylabel() == "y (kg)"
    x, y = edges(first)[0].T
    ends = np.exp(ols.get_prediction(pd.DataFrame({"x": x})).conf_int(obs=True))
    assert np.abs(ends - y[:, None]).min(axis=1).max() < 1e-9


def test_a_falling_transform_turns_a_peak_into_a_trough(data):
    rows = data.assign(y=1 / (30 - (data.x - 5) ** 2 - (data.z - 2) ** 2))
    surface = ps.fit("I(1 / y) ~ x + z", rows, degree=2).surface()
    assert "Maximum" in keys(surface.plot(Figure()))
    assert "Minimum" in keys(surface.plot(Figure(), back_transform="median"))


def test_a_zero_one_variable_is_two_groups(data):
    fit, b = ps.fit("y ~ x + d", data), smf.ols("y ~ x + d", data).fit().params
    ax = fit.plot(Figure())
    assert keys(ax)[:2] == ["0", "1"]
    for d, line, rows in zip((0, 1), ax.lines, scatters(ax), strict=True):
        x, y = line.get_data()
        assert_allclose(y, b["Intercept"] + b["x"] * x + b["d"] * d)
        assert_allclose(rows, data.loc[data.d == d, ["x", "y"]])
    along, levels = fit.plot(Figure(), by=False)
    assert caption(along) == "at d = 0"
    assert [tick.get_text() for tick in levels.get_xticklabels()] == ["0", "1"]


def test_by_takes_values(data):
    fit, ols = ps.fit("y ~ x * z + g", data), smf.ols("y ~ x * z + g", data).fit()
    by = {"z": [1.5, 2.5], "g": ["v"]}
    for ax in (fit.plot(Figure(), by=by), fit.curve("x", by=by).plot(Figure())):
        assert keys(ax)[:3] == ["1.5, v", "2.5, v", "Partial residuals, by nearest z"]
        solid = [line for line in ax.lines if line.get_linestyle() == "-"]
        for z, line, drawn in zip(by["z"], solid, scatters(ax), strict=True):
            at = pd.DataFrame({"x": line.get_xdata(), "z": z, "g": "v"})
            assert_allclose(line.get_ydata(), ols.predict(at))
            rows = data[(data.g == "v") & ((data.z - z).abs() < 0.5)]
            assert_allclose(drawn[:, 1], ols.predict(rows.assign(z=z)) + ols.resid[rows.index])


def test_a_group_with_its_own_shape_shows_only_its_own_rows(data):
    for formula, count in (("y ~ (x + z) * g", 120), ("y ~ x + z + g", 240)):
        fit = ps.fit(formula, data)
        assert len(fit.surface().plot(Figure()).lines[0].get_xdata()) == count
        assert len(*scatters(fit.curve("x").plot(Figure()))) == count
        averaged = fit.curve("x", observed=True).plot(Figure())
        assert (len(*scatters(averaged)), "averaged" in caption(averaged)) == (240, True)


def test_a_logit_is_drawn_as_a_probability(data):
    rows = data.assign(yes=data.yes.astype(int))
    fit, logit = ps.fit("yes ~ x", rows, family="binomial"), smf.logit("yes ~ x", rows).fit(disp=0)
    for ax in (fit.plot(Figure(), bins=4), fit.curve().plot(Figure(), bins=4)):
        x, y = ax.lines[0].get_data()
        assert_allclose(y, logit.predict(pd.DataFrame({"x": x})), rtol=1e-6)
        single, means = scatters(ax)
        assert_allclose(single, rows[["x", "yes"]])
        assert_allclose(means[:, 1], rows.yes.groupby(pd.qcut(rows.x, 4), observed=True).mean())
        assert ax.get_ylabel() == "Probability of yes"
    x, slope = fit.curve().plot(Figure(), slope=True).lines[0].get_data()
    p = logit.predict(pd.DataFrame({"x": x}))
    assert_allclose(slope, logit.params["x"] * p * (1 - p), rtol=1e-6)
    with pytest.raises(ps.ModelError, match="prediction bands"):
        fit.plot(Figure(), band="both")


def test_counts_are_standardised_to_the_held_exposure(data):
    fit = ps.fit("n ~ k + offset(log(z))", data, family="poisson")
    single, means = scatters(ax := fit.plot(Figure(), at={"z": 10}, bins=6))
    assert_allclose(single[:, 1], 10 * data.n / data.z, atol=1e-9)
    totals = data.groupby("k")[["n", "z"]].sum()
    assert_allclose(means[:, 1], 10 * totals.n / totals.z)
    glm = smf.glm("n ~ k", data, family=sm.families.Poisson(), exposure=data.z).fit()
    k, y = ax.lines[0].get_data()
    assert_allclose(y, 10 * np.exp(glm.params["Intercept"] + glm.params["k"] * k), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"points": "all"}, "binned"),
        ({"bins": 0}, "whole number"),
        ({"residuals": True, "points": False}, "points=False"),
        ({"by": "g", "at": {"g": "u"}}, "both at= and by="),
        ({"by": {"z": range(41)}}, "at most 40"),
        ({"back_transform": "median"}, "own scale"),
    ],
)
def test_bad_options(data, options, words):
    with pytest.raises(ps.PolysymError, match=words):
        ps.fit("y ~ x + k * z + g", data).plot(Figure(), **options)


def test_events_in_short_exposures_are_shown_as_rates_by_bin():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": np.arange(600) % 4, "years": rng.exponential(5, 600) + 0.01})
    rows["n"] = rng.poisson(0.3 * rows.years)
    rows.loc[0, ["years", "n"]] = 0.05, 1  # which is 100 events in 5 years
    fit = ps.fit("n ~ k + offset(log(years))", rows, family="poisson")
    (means,) = scatters(ax := fit.plot(Figure(), at={"years": 5}))
    totals = rows.groupby("k").sum()
    assert_allclose(means[:, 1], 5 * totals.n / totals.years)
    assert ax.get_ylim()[1] < 2.5
