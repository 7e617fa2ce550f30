"""`ps.optimum` against a published optimum, closed forms and fine grids."""

import warnings
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps

K = 1.633
# Derringer and Suich (1980).
TYRES = pd.DataFrame(
    {
        "a": [-1, 1, -1, 1, -1, 1, -1, 1, -K, K] + [0] * 10,
        "b": [-1, -1, 1, 1, -1, -1, 1, 1, 0, 0, -K, K] + [0] * 8,
        "c": [1, -1, -1, 1, -1, 1, 1, -1, 0, 0, 0, 0, -K, K] + [0] * 6,
    }
    | {
        name: np.array(values.split(), float)
        for name, values in {
            "abrasion": "102 120 117 198 103 132 132 139 102 154 96 163 116 153 133 133 140 142 "
            "145 142",
            "modulus": "900 860 800 2294 490 1289 1270 1090 770 1690 700 1540 2184 1784 1300 1300 "
            "1145 1090 1260 1344",
            "elongation": "470 410 570 240 640 270 410 380 590 260 520 380 520 290 380 380 430 430 "
            "390 390",
            "hardness": "67.5 65 77.5 74.5 62.5 67 78 70 76 70 63 75 65 71 70 68.5 68 68 69 70",
        }.items()
    }
)


@pytest.fixture(scope="module")
def tyres():
    fits = [ps.fit(f"{y} ~ a + b + c", TYRES, degree=2) for y in TYRES.columns[3:]]
    goals = [
        ps.Maximum(120, 170),
        ps.Maximum(1000, 1300),
        ps.Target(400, 500, 600),
        ps.Target(60, 67.5, 75),
    ]
    return dict(zip(fits, goals, strict=True))


def desirability(goals, points):
    """Derringer and Suich's formulas on `intervals`; NaN outside any fit's data."""
    logs, outside = 0, False
    for fit, goal in goals.items():
        undo = "median" if fit.formula.startswith(("log", "sqrt", "I(1")) else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            table = fit.intervals(points, back_transform=undo)
        y, outside = table["fit"].to_numpy(), outside | table["extrapolated"].to_numpy()
        if isinstance(goal, ps.Target):
            share = np.interp(y, [goal.low, goal.target, goal.high], [0, 1, 0])
        else:
            share = np.interp(
                y, [goal.low, goal.high], [0, 1] if isinstance(goal, ps.Maximum) else [1, 0]
            )
        logs = logs + goal.importance * np.where(
            share > 0, goal.shape * np.log(share.clip(1e-300)), -np.inf
        )
    return np.where(outside, np.nan, np.exp(logs / sum(g.importance for g in goals.values())))


def grid(**axes):
    return pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)


def check(goals, points, **options):
    """The optimum is what it claims, is inside the data, and no point of the grid beats it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No setting")
        best = ps.optimum(goals, **options)
    assert desirability(goals, pd.DataFrame([best.settings]))[0] == pytest.approx(
        best.desirability, abs=1e-7
    )
    assert best.desirability >= np.nanmax(desirability(goals, points)) - 1e-6
    return best


def problem(seed, count=2, size=301):
    """Wavy responses, with narrow goals about their values at one run."""
    rng, names = np.random.default_rng(seed), list("abcd"[:count])
    runs = pd.DataFrame(rng.uniform(-1, 1, (30 * count, count)), columns=names)
    goals = {}
    for _ in range(rng.integers(2, 6)):
        own = [name for name in names if rng.random() < 0.85] or names
        runs["y"] = np.sin(runs[own] @ rng.normal(0, 2, len(own)) + rng.normal()) + runs[own].prod(
            axis=1
        )
        fit = ps.fit(f"y ~ {' + '.join(own)}", runs, degree=int(rng.integers(2, 5)))
        y, width = fit.fittedvalues[0], 10 ** rng.uniform(-2, -0.7)
        low, middle, high = y + width * np.array([-1, 0, 1]) + width * rng.normal(0, 0.5)
        options = {"shape": rng.choice([0, 0.3, 1, 1, 3]), "importance": rng.integers(1, 4)}
        kinds = [ps.Target(low, middle, high, **options)] * 2
        kinds += [ps.Maximum(low, high + 1, **options), ps.Minimum(low - 1, high, **options)]
        goals[fit] = kinds[rng.integers(4)]
    return goals, pd.concat([runs[names], grid(**dict.fromkeys(names, np.linspace(-1, 1, size)))])


def test_derringer_and_suichs_tyres(tyres):
    best = ps.optimum(tyres)
    assert best.desirability == pytest.approx(0.583, abs=5e-4)
    assert_allclose(list(best.settings.values()), [-0.05, 0.145, -0.868], atol=5e-3)
    direct = pd.concat([fit.intervals(best.settings) for fit in tyres]).drop(columns="std_error")
    assert_allclose(best.responses[direct.columns].astype(float), direct.astype(float))
    assert "joint desirability 0.583" in repr(best)


@pytest.mark.parametrize("seed", range(6))
def test_no_point_of_a_fine_grid_is_better(seed):
    check(*problem(seed, 2 + seed % 2, 41 if seed % 2 else 251))


def test_a_speck_that_no_scatter_would_hit():
    runs = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (60, 4)), columns=list("abcd"))
    aim = np.array([0.3, -0.2, 0.1, 0.4])
    goals = {}
    for k, name in enumerate(runs.columns):
        y = runs[name] + runs.iloc[:, k - 1] ** 2 / 4
        at = aim[k] + aim[k - 1] ** 2 / 4
        goals[ps.fit("y ~ a + b + c + d", runs.assign(y=y), degree=2)] = ps.Target(
            at - 1e-5, at, at + 1e-5
        )
    best = ps.optimum(goals)
    assert_allclose(list(best.settings.values()), aim, atol=1e-8)
    assert best.desirability == pytest.approx(1)


def test_shape_and_importance_move_the_compromise():
    runs = {"x": [0, 0.5, 1], "u": [0, 0.5, 1], "v": [0, 0.5, 1]}
    up, down = (ps.fit(f"{y} ~ x", runs) for y in "uv")
    # x**(2 * 3) * (1 - x) peaks at 6/7.
    best = ps.optimum({up: ps.Maximum(0, 1, shape=2, importance=3), down: "minimum"})
    assert best.settings["x"] == pytest.approx(6 / 7, abs=1e-5)
    assert best.desirability == pytest.approx(((6 / 7) ** 6 / 7) ** 0.25)
    limited = ps.optimum({up: "maximum", down: ps.Minimum(0, 0.4, shape=0)})
    assert limited.settings["x"] == pytest.approx(0.4, abs=1e-6)
    easy = ps.optimum({up: ps.Maximum(0, 0.1), down: ps.Minimum(0.7, 0.8)})
    assert (easy.settings["x"], easy.desirability) == pytest.approx((0.4, 1))
    with pytest.warns(ps.PolysymWarning, match="No setting .* misses on u and v"):
        none = ps.optimum({up: ps.Maximum(0.7, 0.8), down: ps.Minimum(0.2, 0.3)})
    assert (none.settings["x"], none.desirability) == pytest.approx((0.5, 0))


@pytest.fixture(scope="module")
def plant():
    rng = np.random.default_rng(3)
    runs = pd.DataFrame({"t": rng.uniform(150, 190, 150), "p": rng.uniform(1, 9, 150)})
    runs["g"], runs["hours"] = rng.choice(["new", "old", "raw"], 150), rng.uniform(5, 9, 150)
    runs["y"] = rng.normal(80 - (runs.t - 175) ** 2 / 40 + runs.p + 3 * (runs.g == "old"), 0.5)
    runs["cost"] = np.exp(rng.normal(runs.p / 5 + 0.1 * (runs.g == "old"), 0.05))
    runs["flaws"] = rng.poisson(runs.hours * np.exp((runs.t - 170) / 15))
    runs["ok"] = rng.random(150) < 1 / (1 + np.exp((runs.p - 6) / 2))
    return runs


def test_transforms_families_categories_and_saved_models(plant, tmp_path):
    goals = {
        ps.fit("y ~ poly(t, 2) + p + g", plant): ps.Maximum(70, 95),
        ps.fit("log(cost) ~ g + p", plant[plant.g != "new"]): ps.Minimum(1, 6),
        ps.fit("flaws ~ t + offset(log(hours))", plant, family="poisson"): ps.Minimum(0, 20),
        ps.fit("ok ~ p", plant, family="binomial"): ps.Maximum(0.3, 1),
    }
    points = grid(
        t=np.linspace(150, 190, 101), p=np.linspace(1, 9, 101), g=["old", "raw"], hours=[8]
    )
    best = check(goals, points, at={"hours": 8})
    assert best.settings["g"] == "old"
    assert list(best.responses.index) == ["y", "cost", "flaws", "probability of ok"]
    cost = list(goals)[1].intervals(best.settings, back_transform="median").iloc[0]
    assert_allclose(
        *(
            row["fit":"pi_upper"].drop("std_error", errors="ignore").astype(float)
            for row in (cost, best.responses.loc["cost"])
        )
    )
    loaded = {}
    for fit, goal in goals.items():
        fit.save(tmp_path / "fit.json")
        loaded[ps.load(tmp_path / "fit.json")] = goal
    assert ps.optimum(loaded, at={"hours": 8}).desirability == pytest.approx(best.desirability)
    held = check(
        goals,
        points.query("g == 'raw' and t <= 160"),
        at={"hours": 8, "g": "raw"},
        bounds={"t": (None, 160)},
    )
    assert (held.settings["t"], held.on_boundary) == (160, True)
    only = ps.optimum({next(iter(goals)): "maximum"}, at={"t": 170, "p": 5})
    assert only.settings == {"t": 170, "p": 5, "g": "old"}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(t, 2) + p | g", {}),
        ("y ~ bs(t, df=5) + log(p)", {"cov": "HC3"}),
        ("y ~ piecewise(t, 1, breaks=[175]) + p", {"weights": "hours"}),
        ("y ~ poly(t, 2) + p", {"method": ps.Ridge(0.01)}),
        ("y ~ poly(t, 2) + p", {"sigma": 0.5}),
        ("I(1 / y) ~ poly(t, 2) + p", {"method": ps.Quantile(0.5)}),
    ],
)
def test_one_goal_gives_the_surfaces_own_optimum(plant, formula, options):
    fit = ps.fit(formula, plant, **options)
    best = ps.optimum({fit: ps.Maximum(0, 200)})
    own = fit.surface().optimum("minimum" if "1 / y" in formula else "maximum")
    assert_allclose(
        [best.settings["t"], best.settings["p"]], own[["t", "p"]].astype(float), rtol=1e-3
    )
    assert "y " in repr(best)


@pytest.fixture(scope="module")
def paint():
    rng = np.random.default_rng(5)
    runs = pd.DataFrame(
        ([30, 10, 5, 5] + 50 * rng.dirichlet([0.6] * 4, 60)).round(1), columns=list("abcd")
    )
    runs["gloss"] = rng.normal(runs.a * runs.b / 40 + runs.c * runs.d / 30, 0.2)
    runs["cost"] = rng.normal(runs.b / 10 + runs.c / 30, 0.02)
    gloss, cost = ps.fit("gloss ~ a + b + c + d", runs, degree=2), ps.fit("cost ~ b + c", runs)
    return {cost: ps.Minimum(1, 4), gloss: ps.Maximum(20, 60)}


@pytest.mark.parametrize("at", [{}, {"d": 12}, {"b": 20, "c": 10, "d": 12}])
def test_a_blend_keeps_its_total(paint, at):
    points = grid(**{name: [at[name]] if name in at else np.arange(5, 61, 1.5) for name in "bcd"})
    best = check(paint, points.eval("a = 100 - b - c - d").query("a >= 30"), at=at)
    assert sum(best.settings.values()) == pytest.approx(100)


def test_outside_the_data_only_on_request(tyres):
    goals = {next(iter(tyres)): ps.Maximum(120, 400)}
    assert not ps.optimum(goals).responses["extrapolated"].any()
    with pytest.warns(ps.ExtrapolationWarning):
        assert ps.optimum(goals, region="box").settings == dict.fromkeys("abc", K)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: ps.optimum([fit]), "dict with a goal"),
        (lambda fit: ps.optimum({fit: (1, 2)}), "not a goal"),
        (lambda fit: ps.optimum({fit: "maximum"}, at={"z": 1}), "'a', 'b' or 'c'"),
        (lambda fit: ps.optimum({fit: "maximum"}, at={"a": K, "b": K}), "far from the data"),
        (
            lambda fit: ps.optimum({fit: "maximum", ps.fit("b ~ a", TYRES + 9): "maximum"}),
            "no range of 'a'",
        ),
        (lambda _: ps.Minimum(5, 1), "lowest to highest"),
        (lambda _: ps.Target(1, 1, 2), "limits that differ"),
        (lambda _: ps.Maximum(0, np.inf), "finite"),
        (lambda _: ps.Maximum(0, 1, importance=0), "positive importance"),
    ],
)
def test_refusals(tyres, call, message):
    with pytest.raises(ps.PolysymError, match=message):
        call(next(iter(tyres)))


def test_the_overlay_draws_each_limit_where_the_fit_reaches_it(tyres):
    best = ps.optimum(tyres)
    ax = best.plot(variables=["a", "c"])
    drawn = [c for c in ax.collections if not c.filled and c.levels[0] > 1]
    for fit, lines in zip(tyres, drawn, strict=True):
        for level, path in zip(lines.levels, lines.get_paths(), strict=True):
            a, c = path.vertices.T
            points = pd.DataFrame({"a": a, "b": best.settings["b"], "c": c})
            assert_allclose(fit.predict(points, "allow"), level, rtol=1e-3)
    plt.close("all")


@pytest.mark.parametrize("degree", [1, 2])
def test_the_overlay_labels_its_limits_whole_and_apart(tyres, degree):
    fits = [ps.fit(f"{y} ~ a + b + c", TYRES, degree=degree) for y in TYRES.columns[3:]]
    best = ps.optimum(dict(zip(fits, tyres.values(), strict=True)))
    panels = best.plot()
    panels[0].figure.canvas.draw()
    for ax, (x, y) in zip(panels, combinations("abc", 2), strict=True):
        boxes = [text.get_window_extent() for text in ax.texts]
        assert len(boxes) >= 5
        assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
        for text in ax.texts:
            point = pd.DataFrame([dict(best.settings)]).astype(float)
            point[[x, y]] = [text.get_position()]
            heights = np.ravel([fit.predict(point, "allow") for fit in fits])
            assert np.isclose(heights, float(text.get_text()), rtol=1e-3).any()
    plt.close("all")


def test_three_components_are_drawn_on_a_triangle(paint):
    gloss = list(paint)[1]
    for ax, d in (
        (gloss.surface(at={"d": 12}).plot(), 12),
        (ps.optimum({gloss: ps.Maximum(30, 40)}, at={"d": 9}).plot(), 9),
    ):
        lines = next(c for c in ax.collections if not c.filled)
        lows = np.array([gloss._solution.survey.ranges[name][0] for name in "abc"])
        level, path = max(
            zip(lines.levels, lines.get_paths(), strict=True), key=lambda p: len(p[1])
        )
        x, up = path.vertices[:, 0], path.vertices[:, 1] / 0.75**0.5
        blends = lows + (100 - d - lows.sum()) * np.c_[up, 1 - x - up / 2, x - up / 2]
        points = pd.DataFrame(blends, columns=list("abc")).assign(d=d)
        assert_allclose(gloss.predict(points, "allow"), level, rtol=1e-3)
    assert len(ps.optimum(paint).plot()) == 4
    plt.close("all")


def test_the_report(paint, tmp_path):
    best = ps.optimum(paint)
    ps.report(tmp_path / "paint.md", best, names={"a": "resin <b>"}, units={"cost": "€"})
    text = (tmp_path / "paint.md").read_text()
    assert f"{best.desirability:.3f}" in text
    assert "cost (€)" in text
    assert "resin" in text
    assert "<b>" not in text.replace("\\<b\\>", "")


def test_a_date_is_searched_and_drawn_as_a_date():
    runs = TYRES.assign(day=pd.Timestamp("2024-03-01") + pd.to_timedelta(10 * TYRES.a, "D"))
    fit = ps.fit("hardness ~ day + b", runs, degree=2)
    best = ps.optimum({fit: ps.Target(60, 67.5, 75)})
    assert fit.predict(best.settings).item() == pytest.approx(67.5)
    for ax in (best.plot(), fit.surface().plot()):
        assert np.ptp(ax.get_xlim()) == pytest.approx(20 * K, rel=0.1)
    plt.close("all")


@pytest.mark.parametrize("seed", [1, 14])
def test_a_summit_on_a_break_is_reached_in_the_other_variables_too(seed):
    random = np.random.default_rng(seed)
    x, z, w = (random.uniform(0, high, 80) for high in (10, 1, 1))
    y = 5 - abs(x - 4) * (1 + seed % 3) - 3 * (z - 0.4) ** 2 - (w - 0.5) ** 2
    runs = {"x": x, "z": z, "w": w, "y": y + random.normal(size=80) * 0.2}
    fit = ps.fit("y ~ piecewise(x, 1, breaks=1) + z + z^2 + w + w^2", runs)
    peak = [-fit.params[name] / (2 * fit.params[f"I({name} ** 2)"]) for name in "zw"]
    for found in (fit.surface().optimum(), ps.optimum({fit: ps.Maximum(0, 6)}).settings):
        right = [fit.breaks()["estimate"].item(), *peak]
        assert_allclose([found[name] for name in "xzw"], right, atol=1e-4)


def test_a_mixture_in_3d_has_only_whole_faces():
    """matplotlib pads a face that lost a corner with unset memory, which may overflow."""
    runs = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 30), columns=[*"abc"])
    runs["y"] = runs.a + 4 * runs.b * runs.c + np.tile([0.01, -0.01], 15)
    ax = ps.fit("y ~ a + b + c", runs, degree=2).surface().plot(kind="3d").flat[0]
    faces = ax.collections[0].get_paths()
    assert len(faces) == 48**2
    assert {len(face.vertices) for face in faces} == {5}
    plt.close(ax.figure)
