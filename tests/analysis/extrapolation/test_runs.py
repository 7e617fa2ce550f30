"""The data end where the runs do, whichever terms and variables a fit keeps."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import polysym as ps

RADIUS = 3**0.5
CUBE = np.vstack([list(product([-1, 1], repeat=3)), np.zeros((6, 3))])
BALL = np.vstack([CUBE, RADIUS * np.eye(3), -RADIUS * np.eye(3)])
HIGH = ps.Maximum(-5, 20)


def measured(points):
    runs = pd.DataFrame(points, columns=list("abc"))
    noise = np.random.default_rng(3).normal(0, 0.01, (3, len(runs)))
    return runs.assign(
        y=runs.a + runs.b + runs.c + runs.a**2 / 2 + noise[0],
        u=runs.a + runs.b / 5 + noise[1],
        v=runs.c + runs.b / 5 + noise[2],
    )


@pytest.fixture(params=["live", "loaded"])
def kept(request, tmp_path):
    def reloaded(fit):
        fit.save(tmp_path / "model.json")
        return ps.load(tmp_path / "model.json")

    return reloaded if request.param == "loaded" else lambda fit: fit


def settings(*fits, **options):
    found = ps.optimum(dict.fromkeys(fits, HIGH), **options).settings
    return np.array([found[name] for name in sorted(found)])


@pytest.mark.parametrize("how", ["selected", "typed", "weighted plane"])
def test_fewer_terms_do_not_widen_the_data(how, kept):
    runs = measured(BALL)
    if how == "selected":
        fit = ps.select_terms("y ~ a + b + c", runs).fit
    elif how == "typed":
        fit = ps.fit("y ~ a + b + c + a**2", runs)
    else:
        fit = ps.fit("y ~ a + b + c", runs, weights=1 + 30 * (runs.a == 0))
    fit = kept(fit)
    own = fit.surface().optimum()[list("abc")].to_numpy(float)
    assert np.linalg.norm([settings(fit), own], axis=1) == pytest.approx(RADIUS)
    with pytest.warns(ps.ExtrapolationWarning, match="far from the data"):
        fit.predict({"a": [0], "b": [1.25], "c": [1.25]})
    fit.predict(runs, "raise")


@pytest.mark.parametrize("formulas", [("u ~ a + b", "v ~ b + c"), ("u ~ a", "v ~ c")])
def test_fits_of_different_variables_stay_among_the_runs_together(formulas, kept):
    fits = [kept(ps.fit(formula, measured(BALL))) for formula in formulas]
    towards = np.array([1, 0.4, 1] if "b" in formulas[0] else [1, 1])
    assert settings(*fits) == pytest.approx(RADIUS * towards / np.linalg.norm(towards), abs=0.02)
    with pytest.warns(ps.ExtrapolationWarning):
        settings(*fits, bounds={"b": (0, 0)} if "b" in formulas[0] else None, region="box")


def test_a_held_variable_leaves_the_others_less_room(kept):
    fits = [kept(ps.fit(formula, measured(BALL))) for formula in ("u ~ a", "v ~ c")]
    assert settings(*fits, at={"a": 1.5}) == pytest.approx([1.5, 0.75**0.5], abs=1e-5)


def test_a_factorial_keeps_its_corners(kept):
    runs = measured(CUBE)
    fits = [ps.select_terms(f"{y} ~ a + b + c", runs, None, "p", alpha=1e-4).fit for y in "uv"]
    assert [fit.formula for fit in fits] == ["u ~ a + b", "v ~ b + c"]
    assert settings(*map(kept, fits)) == pytest.approx([1, 1, 1])


def test_runs_are_matched_by_label_when_some_are_missing_or_stacked():
    runs = measured(CUBE)
    runs.loc[9, "u"] = np.nan
    for table in (runs, runs.set_axis([*range(7)] * 2)):
        fits = ps.fit("u ~ a + b", table), ps.fit("v ~ b + c", table[:-1])
        assert settings(*fits) == pytest.approx([1, 1, 1])


def test_variables_that_moved_together_are_not_set_apart():
    a, c = np.random.default_rng(0).multivariate_normal([0, 0], [[1, -0.95], [-0.95, 1]], 50).T
    runs = measured(np.transpose([a, 0 * a, c]))
    found = settings(ps.fit("u ~ a", runs), ps.fit("v ~ c", runs))
    moves = np.vstack([found, np.transpose([a, c])]) - [a.mean(), c.mean()]
    distances = (moves @ np.linalg.inv(np.cov(a, c)) * moves).sum(axis=1)
    assert distances[0] == pytest.approx(distances[1:].max(), rel=1e-4)


def test_separate_experiments_each_keep_their_own_range():
    first = ps.fit("u ~ a", {"a": [1, 2, 3, 4], "u": [1, 2.1, 2.9, 4]})
    second = ps.fit("v ~ c", {"c": [1, 2, 3], "v": [3, 2.1, 1]})
    assert settings(first, second) == pytest.approx([4, 1])


def test_the_overlay_draws_the_edge_of_the_joint_runs():
    fits = [ps.fit(formula, measured(BALL)) for formula in ("u ~ a", "v ~ c")]
    ax = ps.optimum(dict.fromkeys(fits, HIGH)).plot(Figure())
    (edge,) = (c for c in ax.collections if list(getattr(c, "levels", [])) == [0.5])
    radii = np.linalg.norm(edge.get_paths()[0].vertices, axis=1)
    assert radii.max() == pytest.approx(1.05 * RADIUS, rel=0.01)  # halfway through the fade


def test_an_optimum_is_told_without_false_digits_blanks_or_split_settings():
    runs = measured(BALL).assign(block=["Monday", "Tuesday"] * 10)
    weighted, plain = ps.fit("y ~ a + b + c + block", runs, weights="2 + a"), ps.fit("u ~ a", runs)
    best = ps.optimum({weighted: "maximum", plain: ps.Maximum(-1.23456, 5)})
    said = " ".join(str(best).split())
    assert f"high ({round(runs.y.min(), 3)} to {round(runs.y.max(), 3)})".replace(
        "-", "−"
    ) in said.replace("-", "−")
    assert "1.23456 to 5" in said
    assert "for a new run of y." in said
    best.plot(figure := Figure(figsize=(5, 2.5)))
    figure.draw_without_rendering()
    captions = [text.get_text() for text in figure.findobj(Text) if "block" in text.get_text()]
    assert any("\n" in caption for caption in captions)
    assert not any("=\n" in caption or "\n=" in caption for caption in captions)
