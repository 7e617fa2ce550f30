from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from drawn import caption, faults, keys
from matplotlib import dates
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path as Path2D
from numpy.testing import assert_allclose

import polysym as ps
from polysym.present.plots import canvas
from polysym.present.plots.fit import plot_fit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": rng.uniform(1, 5, 60), "z": rng.normal(size=60), "g": list("uvw") * 20}
    )
    return frame.assign(y=frame.x**2 + frame.z + 3 * (frame.g == "v") + rng.normal(size=60))


def draw(fit, **options):
    return plot_fit(fit._fitted, Figure(layout="constrained"), **options)


def points(ax):
    return [np.array(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def bands(ax):
    return [c.get_paths()[0].vertices for c in ax.collections if isinstance(c, PolyCollection)]


def render(ax):
    FigureCanvasAgg(ax.figure).draw()


def test_curve_bands_and_label(small):
    ax = ps.fit("y ~ x + x**2", small).plot(Figure(), band="both", alpha=0.1)
    x, y = ax.lines[0].get_data()
    assert_allclose(y, (33 * x**2 - 111 * x + 295) / 56)
    assert_allclose(points(ax)[0], small)
    ols = smf.ols("y ~ x + I(x**2)", small).fit()
    for outline, observation in zip(bands(ax), (True, False), strict=True):
        limits = ols.get_prediction(pd.DataFrame({"x": outline[:, 0]})).conf_int(
            obs=observation, alpha=0.1
        )
        assert np.abs(limits - outline[:, [1]]).min(axis=1).max() < 1e-9
    assert keys(ax) == ["Data", "Fit", "90% confidence", "90% prediction"]
    assert all(part in caption(ax) for part in ("0.5893", "1.982", "5.268", "0.985"))


def test_prediction_band_follows_the_weights(small):
    fit = ps.fit("y ~ x + x**2", small, weights="1/x**2")
    x, y = bands(draw(fit, band="prediction"))[0].T
    ols = smf.wls("y ~ x + I(x**2)", small, weights=1 / small.x**2).fit()
    limits = ols.get_prediction(pd.DataFrame({"x": x}), weights=1 / x**2).conf_int(obs=True)
    assert np.abs(limits - y[:, None]).min(axis=1).max() < 1e-9
    fit = ps.fit("y ~ x", small, weights=np.arange(1, 9))
    assert keys(draw(fit, band="prediction"))[-1] == "95% prediction at the mean weight"
    with pytest.warns(ps.AssumptionWarning):
        draw(ps.fit("y ~ x", small, cov="HC1"), band="prediction")


@pytest.mark.parametrize("inches", [(6.4, 4.8), (3.3, 2.6)])
def test_the_equation_and_legend_follow_a_change_of_size(data, inches):
    ax = draw(ps.fit("y ~ x", data, degree=7))
    ax.figure.set_size_inches(inches)
    assert not faults(ax.figure)
    assert "x^{7}" in caption(ax)


def test_an_equation_too_long_to_show_is_left_out_whole(data):
    assert caption(draw(ps.fit("y ~ x", data, degree=26))).startswith("$R^2$")


def solid(ax):
    return [line for line in ax.lines if line.get_linestyle() != ":"]


def test_partial_residuals_and_groups(data):
    first, second = draw(ps.fit("y ~ x + x**2 + z + g", data))
    beta = smf.ols("y ~ x + I(x**2) + z + g", data).fit().params
    partial = data.assign(y=data.y - beta["z"] * (data.z - data.z.mean()))
    for drawn, line, (_, rows) in zip(
        points(first), solid(first), partial.groupby("g"), strict=True
    ):
        assert_allclose(drawn, rows[["x", "y"]])
        own = np.concatenate(
            [o.get_xdata() for o in first.lines if o.get_color() == line.get_color()]
        )
        assert (own.min(), own.max()) == (rows.x.min(), rows.x.max())
    assert len({line.get_color() for line in first.lines}) == 3
    assert keys(first)[:4] == ["u", "v", "w", "Partial residuals"]
    assert (second.get_xlabel(), second.get_ylim()) == ("z", first.get_ylim())


def test_held_values_and_no_groups(data):
    fit = ps.fit("y ~ x * z + g", data)
    ax = draw(fit, x="x", at={"z": 1, "g": "w"})
    x, y = ax.lines[0].get_data()
    assert_allclose(
        y, smf.ols("y ~ x * z + g", data).fit().predict(pd.DataFrame({"x": x, "z": 1, "g": "w"}))
    )
    assert caption(ax).endswith("\nat z = 1, g = w")
    assert len(draw(fit, by=False)) == 3


def test_categories_and_constants(data):
    ax = draw(ps.fit("y ~ g", data))
    assert_allclose(ax.lines[0].get_ydata(), data.groupby("g").y.mean())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list("uvw")
    assert_allclose(draw(ps.fit("y ~ 1", data)).lines[0].get_ydata(), data.y.mean())


def test_extrapolation_is_marked(small):
    ax = draw(ps.fit("y ~ x", small), xlim=(1, 12))
    assert [(line.get_linestyle(), line.get_xdata()[-1]) for line in ax.lines] == [
        ("-", 8),
        (":", 12),
    ]
    assert "Extrapolated" in keys(ax)
    assert np.isnan(draw(ps.fit("y ~ np.log(x)", small), xlim=(-1, 9)).lines[1].get_ydata()[0])


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates(small, zone):
    days = pd.date_range("2024-02-25", periods=8, freq="36h", tz=zone)
    ax = draw(ps.fit("y ~ x", small.assign(x=days)), xlim=("2024-02-20", "2024-03-20"))
    render(ax)
    assert_allclose(points(ax)[0][:, 0], dates.date2num(days.to_pydatetime()), rtol=1e-13)
    assert "Mar" in [tick.get_text() for tick in ax.get_xticklabels()]


@pytest.mark.filterwarnings(
    "ignore:No installed font", "ignore:Glyph", "ignore:Matplotlib currently does not support"
)
@pytest.mark.parametrize("name", ["<script>", r"\input{f}", "50% & $ $", "_a", r"$\frac$", "温度"])
def test_hostile_names_stay_text(data, name):
    renamed = data.assign(g=data.g.replace("u", name)).rename(columns={"x": name})
    ax = draw(ps.fit(f"y ~ `{name}` + g", renamed))
    render(ax)
    assert ax.get_xlabel().replace(r"\$", "$") == name
    assert name in [key.replace(r"\$", "$").strip() for key in keys(ax)]


def test_display_names(small):
    ax = draw(ps.fit("np.log(y) ~ x", small), names={"x": r"$\theta$", "y": "Mass"})
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\theta$", "log(Mass)")


def test_fits_without_rows_or_uncertainty(small, tmp_path):
    ps.fit("y ~ x + x**2", small).save(tmp_path / "fit.json")
    loaded = ps.load(tmp_path / "fit.json")
    assert keys(draw(loaded)) == ["Fit", "95% confidence"]
    with pytest.raises(ps.ModelError, match="rows"):
        loaded.plot_observed(Figure())
    ridge = ps.fit("y ~ x + x**2", small, method=ps.Ridge(1.0))
    for fit in (ridge, ps.fit("y ~ x", small, degree=7)):
        assert keys(draw(fit)) == ["Data", "Fit"]
    with pytest.raises(ps.ModelError, match="prediction bands"):
        draw(ridge, band="both")
    assert "R^2" not in caption(draw(ps.fit("y ~ x", small.assign(y=2))))


def test_a_crowded_scatter_keeps_every_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 300_000))
    y[[5, 77_777]] = 9, -12
    drawn = canvas.scatter(Figure().subplots(), x, y).get_offsets()
    assert len(drawn) < 15_000
    assert {9, -12} <= set(drawn[:, 1].tolist())


def test_streamed_rows_keep_their_outliers():
    def refuse(purpose):
        raise ps.ModelError(f"{purpose} needs all the rows.")

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 2)), columns=["x", "y"])
    frame.loc[[5, 7777, 20_001], "y"] = 9, 10, 11
    fitted = ps.fit("y ~ x", frame)._fitted
    stream = SimpleNamespace(reduce=fitted.design.rows.reduce, gather=refuse)
    ax = plot_fit(replace(fitted, design=replace(fitted.design, rows=stream)), Figure())
    assert {9, 10, 11} <= set(points(ax)[0][:, 1].tolist())
    assert keys(ax)[0] == "Sample and outliers"


def test_the_users_style_is_followed(small):
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["teal"]), "lines.linewidth": 4}):
        line = draw(ps.fit("y ~ x", small)).lines[0]
    assert (line.get_color(), line.get_linewidth()) == ("teal", 4)


def test_axes_are_used_or_divided(data):
    fit, axes = ps.fit("y ~ x + z", data), Figure().subplots(1, 3)
    assert list(fit.plot(axes[:2])) == list(axes[:2])
    assert fit.plot(axes[2], x="z") is axes[2]
    assert len(fit.plot(Figure().subplots())) == 2


def test_pyplot_is_used_only_when_no_axes_are_given(small):
    fit, before = ps.fit("y ~ x", small), plt.get_fignums()
    fit.plot(Figure())
    assert plt.get_fignums() == before
    assert fit.plot().figure is plt.gcf()
    plt.close()


def test_observed_against_predicted(small):
    fit = ps.fit("y ~ x + x**2", small)
    truth = (33 * small.x**2 - 111 * small.x + 295) / 56
    assert_allclose(points(fit.plot_observed(Figure()))[0], np.column_stack([truth, small.y]))
    inside, beyond = points(fit.plot_observed(Figure(), new={"x": [8, 9], "y": [27, 35]}))
    assert_allclose([inside[0], beyond[0]], [[27.125, 27], [1969 / 56, 35]])


def test_overlay_scores(data):
    train, test = data[:40], data[40:]
    ax = ps.plot(
        [ps.fit("y ~ x", train, degree=d) for d in (0, 1, 3)], test=test, ax=Figure(), score="rmse"
    )
    for key, degree in zip(keys(ax)[:3], (0, 1, 3), strict=True):
        curve = np.polynomial.Polynomial.fit(train.x, train.y, degree)
        a, b = (np.sqrt(np.mean((rows.y - curve(rows.x)) ** 2)) for rows in (train, test))
        assert key == f"Degree {degree}: {a:#.3g} / {b:#.3g}"
    assert [len(cloud) for cloud in points(ax)] == [40, 20]


def test_overlay_aligns_dates_counted_from_different_days(small):
    small = small.assign(x=pd.date_range("2024-01-01", periods=8), y=np.arange(8.0))
    ax = ps.plot(ps.fit("y ~ x", small[:5]), ps.fit("y ~ x", small[3:]), ax=Figure())
    for x, y in (line.get_data() for line in ax.lines):
        assert_allclose(y, x - dates.date2num(small.x[0]), atol=1e-8)


def test_surface_plots():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    rows = pd.DataFrame({"a": a, "b": b, "y": -((a + 0.5) ** 2) - (b + 0.25) ** 2})[a + b < 0]
    surface = ps.fit("y ~ a + b", rows, degree=2).surface()
    ax = surface.plot(Figure(layout="constrained"))
    render(ax)
    (veil,) = next(c for c in ax.collections if c.zorder == 2).get_paths()
    assert veil.contains_point((0.6, 0.6))  # no rows lie in the upper right
    assert sum(Path2D(ring).contains_point((-0.5, -0.5)) for ring in veil.to_polygons()) % 2 == 0
    assert_allclose(ax.lines[0].get_xydata(), rows[["a", "b"]])
    assert_allclose(ax.lines[1].get_xydata(), [[-0.5, -0.25]])
    solid = surface.plot(Figure(layout="constrained"), kind="3d")
    assert_allclose(np.transpose(solid.lines[0].get_data_3d()), rows, atol=1e-12)
    render(solid)
    with pytest.raises(ps.OptionError, match="projection"):
        surface.plot(Figure().subplots(), kind="3d")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: draw(fit, band="wide"), "confidence"),
        (lambda fit: draw(fit, x="w"), "not a predictor"),
        (lambda fit: draw(fit, x=[]), "must name"),
        (lambda fit: draw(fit, by="z"), "category"),
        (lambda fit: draw(fit, xlim=(0, 1)), "one numeric"),
        (lambda fit: draw(fit, x="x", xlim=(3, 1)), "lower first"),
        (lambda fit: draw(fit, names={"w": "W"}), "does not use"),
        (lambda fit: draw(fit, names={"x": r"$\nosuch$"}), "cannot draw"),
        (lambda fit: fit.plot("plot.png"), "axes or a figure"),
        (lambda fit: ps.plot(fit), "Pass x="),
        (lambda fit: ps.plot(fit, "fit"), "results of ps.fit"),
        (lambda fit: ps.plot(fit, x="x", labels=["a", "b"]), "one label"),
    ],
)
def test_bad_arguments(data, call, words):
    with pytest.raises(ps.OptionError, match=words):
        call(ps.fit("y ~ x + z + g", data))


def test_an_equation_that_fits_keeps_to_one_row():
    nile = Path(__file__).parents[2] / "data" / "nile.csv"
    render(ax := draw(ps.fit("volume ~ year", nile, degree=3)))
    assert "\n" not in caption(ax).split("$R^2$")[0].strip()


def test_overlay_keeps_the_whole_part_of_a_score(small):
    data = small.assign(y=small.y * 3333)
    rmse = np.sqrt(np.mean(smf.ols("y ~ x", data).fit().resid ** 2))
    ax = ps.plot(ps.fit("y ~ x", data), score="rmse", ax=Figure())
    assert keys(ax) == [f"Degree 1: {rmse:.0f}", "Data"]


def test_vast_validation_errors_are_cut_off(data):
    fit = ps.fit("y ~ x", data[:30], degree=20, method=ps.Ridge(alphas=np.logspace(-18, 4, 23)))
    ax = fit.plot_validation(Figure(), names={"y": "Yield"})
    errors = ax.lines[0].get_ydata()
    assert ax.get_ylim()[0] < errors.min() < ax.get_ylim()[1] < 2 * data.y.std() < errors.max()
    assert ax.get_ylabel().endswith("Yield")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_solid_surface_is_seen_from_its_low_side(data, sign):
    surface = ps.fit("y ~ x + z", data.assign(y=sign * data.y), degree=2).surface()
    assert sign * np.cos(np.radians(surface.plot(ax=Figure(), kind="3d").azim)) < 0


def test_a_surface_says_what_is_held(data):
    ax = ps.fit("y ~ x + z + g", data, degree=2).surface("x", "z").plot(ax=Figure())
    assert caption(ax) == "at g = u"


@pytest.mark.filterwarnings("error:Glyph", "error::polysym.PolysymWarning")
def test_a_font_is_found_for_a_name_or_else_one_warning_is_given(tmp_path):
    def fit(name):
        data = {name: range(8), "g": [name, "b"] * 4, "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        return ps.fit(f'y ~ Q("{name}") + g', data)

    figure = Figure()
    fit("Ⓐ").plot(figure)  # not in DejaVu Sans, but in matplotlib's own STIX
    FigureCanvasAgg(figure).draw()
    nowhere = fit("\U00017000")  # Tangut
    with pytest.warns(ps.PolysymWarning, match="No installed font") as caught:
        nowhere.report(tmp_path / "report.html")
    assert sum("font" in str(each.message) for each in caught) == 1


def test_twenty_years_get_whole_ticks():
    ax = ps.fit("y ~ year", {"year": range(1935, 1955), "y": np.sin(range(20))}).plot()
    assert not (ax.get_xticks() % 5).any()


def test_nothing_is_drawn_in_an_empty_cell(data):
    rows = data.assign(h=np.where((data.z > 0) | (data.g == "w"), "q", "p"))
    fit = ps.fit("y ~ g * h + x", rows)
    for level, groups in (("p", 2), ("q", 3)):
        ax = draw(fit, x="x", by="g", at={"h": level})
        assert sum(np.isfinite(line.get_ydata()).any() for line in solid(ax)) == groups
        assert sum(np.isfinite(cloud[:, 1]).any() for cloud in points(ax)) == groups


def test_fits_are_drawn_at_the_same_levels_when_the_reference_cell_is_empty():
    cells = {("u", 2): 1, ("v", 1): 5, ("v", 2): 9}
    rows = pd.DataFrame([(*cell, x, k + x) for cell, k in cells.items() for x in range(4)])
    rows.columns = ["g", "h", "x", "y"]
    fits = [ps.fit(f"y ~ x + g {sign} C(h)", rows) for sign in "*+"]
    for ax, count in ((fits[0].plot(x="x", by=False), 1), (ps.plot(*fits, x="x"), 2)):
        gaps = [line.get_ydata() - line.get_xdata() for line in ax.lines]
        assert [gap[0] for gap in gaps if np.isfinite(gap).any()] == pytest.approx([1] * count)
