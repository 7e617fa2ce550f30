"""Generated models, measured on the rendered figure: nothing is cut, overprinted or covered."""

import os
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from drawn import faults, keys
from matplotlib.figure import Figure

import polysym as ps
from polysym.present.plots.sheet import blank

pytestmark = pytest.mark.filterwarnings(
    "error:constrained_layout", "ignore::polysym.PolysymWarning"
)

SEEDS = range(int(os.environ.get("POLYSYM_FIGURES", 28)))
WORDS = [
    "mean",
    "annual",
    "Household",
    "WAGE",
    "dissolved",
    "oxygen",
    "concentration",
    "per",
    "$",
    "at",
    "25°C",
    "of",
    "the",
    "Wald",
]


def _name(rng, ending):
    words = rng.choice(WORDS, rng.choice([0, 1, 3, 9]))
    return rng.choice([" ", "_"]).join([*words, ending])


def _numbers(rng, shares):
    start = pd.Timestamp("2019-11-28")
    return [
        shares * 10,
        1990 + np.round(shares * 30),
        shares * 10.0 ** rng.integers(-12, -3),
        (shares - 0.4) * 10.0 ** rng.integers(5, 14),
        123456 + shares * 40,
        10 ** (shares * rng.choice([0.5, 3, 12]) - 2),
        start + pd.to_timedelta(np.round(shares * 10.0 ** rng.integers(3, 10)), "s"),
    ][rng.integers(7)]


def generated(rng, least=1):
    """Return a formula and rows with long names, many groups, dates, and tiny and huge numbers."""
    size, data, terms = 160, {}, []
    y = rng.normal(size=size)
    for i in range(rng.integers(least, 4)):
        shares, name = rng.random(size), _name(rng, f"x{i}")
        data[name], y = _numbers(rng, shares), y + 8 * (shares - 0.45) ** 2
        logged = data[name].dtype.kind == "f" and data[name].max() > 100 * data[name].min() > 0
        terms.append(f"log(`{name}`)" if logged else f"poly(`{name}`, {rng.integers(1, 4)})")
    for i in range(rng.integers(3)):
        codes, name = rng.permutation(size) % rng.choice([2, 3, 6, 10, 30]), _name(rng, f"g{i}")
        levels = np.array([_name(rng, f"L{code}") for code in range(codes.max() + 1)])
        data[name], y = levels[codes], y + codes % 3
        terms.append(f"`{name}`")
    response = _name(rng, "y")
    data[response] = (y + rng.choice([0, 1e5])) * 10.0 ** rng.choice([-9, -3, 0, 0, 4, 11])
    return f"`{response}` ~ {' + '.join(terms)}", pd.DataFrame(data)


def _grouped(data):
    return next((name for name in data if name.endswith("g0")), None)


def _fit(rng, ax):
    formula, data = generated(rng)
    return ps.fit(formula, data).plot(blank(), band="both", residuals=bool(rng.integers(2)))


def _one_panel(rng, ax):
    formula, data = generated(rng)
    return ps.fit(formula, data).plot(ax, x=data.columns[0], bins=[None, 8][rng.integers(2)])


def _curve(rng, ax):
    formula, data = generated(rng)
    curve = ps.fit(formula, data).curve(data.columns[0], by=_grouped(data))
    return curve.plot(blank(), slope=bool(rng.integers(2)))


def _overlay(rng, ax):
    formula, data = generated(rng)
    fits = {_name(rng, str(n)): ps.fit(formula, data[:n]) for n in (160, 150, 140)}
    return ps.plot(fits, ax=ax, x=data.columns[0], test=data[100:], score="rmse")


def _surface(rng, ax):
    formula, data = generated(rng, 2)
    return ps.fit(formula, data).surface().plot(blank(), kind=rng.choice(["contour", "3d"]))


def _diagnostics(rng, ax):
    formula, data = generated(rng)
    data.index = [_name(rng, str(row)) for row in data.index]
    return ps.fit(formula, data).diagnostics().plot(blank(), row_labels=True)


def _others(rng, ax):
    formula, data = generated(rng)
    match rng.integers(5):
        case 0:
            return ps.fit(formula, data).plot_observed(ax)
        case 1:
            return ps.fit(formula, data, method=ps.Ridge()).plot_path(ax)
        case 2:
            return ps.fit(formula, data, method=ps.Ridge()).plot_validation(ax)
        case 3:
            return ps.fit(formula, data, method=ps.GradientDescent(iterations=50)).plot_loss(ax)
    return ps.select_degree(f"`{data.columns[-1]}` ~ `{data.columns[0]}`", data).plot(ax)


PLOTS = [_fit, _one_panel, _curve, _overlay, _surface, _diagnostics, _others]
PLACES = [
    blank,
    lambda: Figure().subplots(),  # with no layout engine
    lambda: Figure((6, 3.7), layout="constrained"),
    lambda: Figure((10, 4.5), layout="constrained").subplots(1, 2)[1],
]


def drawn(seed):
    plot, place = PLOTS[seed % len(PLOTS)], PLACES[seed % len(PLACES)]
    return np.ravel(plot(np.random.default_rng(seed), place()))[0].figure


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_figures_are_clean(seed):
    assert faults(drawn(seed)) == []


def test_the_measure_sees_each_fault():
    ax = Figure((3, 2)).subplots()
    ax.plot([0, 1], label="line")
    ax.legend()
    ax.set_xticks([0.5, 0.52], ["one", "two"])
    ax.set_title("a title that is far too long for a figure of this width")
    assert {fault.split(":")[0] for fault in faults(ax.figure)} == {
        *("cut", "overprinted", "over the data", "a legend covers data")
    }


@pytest.fixture(scope="module")
def wages():
    rng = np.random.default_rng(0)
    school = ["1. < HS Grad", "2. HS Grad", "3. Some College", "4. College Grad", "5. Advanced"]
    data = {"age": rng.integers(18, 80, 300), "year": rng.integers(2003, 2010, 300)}
    data |= {"education": school * 60, "wage": rng.gamma(9, 12, 300)}
    return ps.fit("wage ~ poly(age, 4) + education + year", data)


@pytest.mark.parametrize("inches", [(7.8, 2.8), (5, 3.5), (12, 5)])
def test_a_figure_of_panels_follows_a_change_of_size(wages, inches):
    figure = wages.plot(blank())[0].figure
    figure.set_size_inches(inches)
    assert faults(figure) == []


@pytest.mark.parametrize("style", ["default", "ggplot", "seaborn-v0_8-talk"])
def test_the_users_own_words_find_room(wages, style):
    with plt.style.context(style):
        ax = wages.plot(blank(), x="age")
        ax.set(title="Wages by age", xlabel="Age\n(years)", xscale="log", yscale="log")
        ax.get_legend().set_title("Schooling")
        assert faults(ax.figure) == []
    assert (ax.get_xlabel(), ax.get_legend().get_title().get_text()) == (
        "Age\n(years)",
        "Schooling",
    )


def test_two_plots_on_one_axes_and_in_subfigures(small):
    left, right = Figure((11, 4.5), layout="constrained").subfigures(1, 2)
    ax = left.subplots()
    for degree in (1, 2):
        ps.fit("y ~ x", small, degree=degree).plot(ax)
    ps.fit("y ~ x", small).plot(right, residuals=True)
    assert faults(left.figure) == []


def test_a_figure_can_be_pickled_and_lose_its_legend(wages):
    ax = pickle.loads(pickle.dumps(wages.plot(blank(), x="age")))
    assert keys(ax)[0] == "1. < HS Grad"
    ax.get_legend().remove()
    ax.figure.set_size_inches(3.5, 3)
    assert (faults(ax.figure), ax.get_legend()) == ([], None)


@pytest.mark.parametrize("seed", range(4))
def test_row_names_cover_no_point(seed):
    x = np.repeat([0.0, 1, 2, 3, 4], 3)
    fit = ps.fit("y ~ x", {"x": x, "y": x + np.random.default_rng(seed).normal(size=15)})
    axes = fit.diagnostics().plot(Figure(figsize=(6.4, 5))).ravel()
    axes[0].figure.draw_without_rendering()
    for ax in axes:
        marks = ax.transData.transform(ax.collections[0].get_offsets())
        names = [text for text in ax.texts if text.get_text().isdigit() and text.get_visible()]
        assert len(names) == 3
        assert not any(name.get_window_extent().count_contains(marks) for name in names)


def test_a_mixture_that_fills_its_triangle_has_no_key_for_fading():
    blends = np.repeat([*np.eye(3), *(1 - np.eye(3)) / 2], 2, axis=0)
    data = pd.DataFrame(blends, columns=[*"abc"]).assign(y=np.cos(np.arange(12)))
    axes = ps.fit("y ~ 0 + a + b + c", data).surface().plot(blank())
    assert "Faded: extrapolated" not in keys(np.ravel(axes)[0])
