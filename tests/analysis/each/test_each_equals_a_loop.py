"""Each fit of `ps.fit_each` is what `ps.fit` gives on that group alone."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.formula import limits

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* fits could not be made", "ignore:The fits differ"
)

RANGES = [(0, 1), (2000, 20), (-3e6, 2), (1e9, 3600), (0, 1e-9), (5, 1e7)]  # start and width
STATISTICS = ["nobs", "df_model", "df_resid", "ssr", "sigma", "rsquared", "rsquared_adj", "aic"]


def table(seed, groups=16):
    """Groups of 1 to 60 rows, shuffled, on far-apart ranges, with gaps and all sizes of noise."""
    rng, parts = np.random.default_rng(seed), []
    for k in range(groups):
        size = rng.choice([1, 3, 4, 5, 8, 20, 30, 40, 60, 60])
        start, width = RANGES[rng.integers(len(RANGES))]
        t = [rng.uniform(size=size), rng.lognormal(size=size), rng.integers(2, size=size)]
        t = t[rng.choice(3, p=[0.6, 0.3, 0.1])]
        z, level = rng.normal(size=size), rng.choice(list("pqr"[rng.integers(4) // 3 :]), size)
        part = {"g": k, "x": start + width * t, "z": z, "level": level}
        for name in "yv":
            noise = rng.choice([1, 1, 0.1, 1e-2, 1e-4, 1e-8, 0]) * rng.normal(size=size)
            part[name] = rng.choice([0, 0, 1e3, 1e9]) + t - t * t + noise
        parts.append(pd.DataFrame(part | {"w": rng.lognormal(size=size)}))
    data = pd.concat(parts).sample(frac=1, random_state=seed).reset_index(drop=True)
    data.loc[rng.random(len(data)) < 0.03, "w"] = 0.0
    return data.mask((rng.random(data.shape) < 0.03) & (data.columns != "g"))


def assert_same(fits, key, fit_alone):
    """Coefficients are held as `ps.fit` holds them: none to less than 0.01 standard errors."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ps.PolysymWarning)
            alone = fit_alone()
    except ps.PolysymError as error:
        alone = str(error)
    if isinstance(alone, str):
        assert key not in fits
        assert fits.failures[key] == alone
        return
    params, statistics = fits.params.loc[key].dropna(), fits.statistics.loc[key]
    assert set(params.index) == set(alone.params.index)
    if not alone._solution.inference:
        pd.testing.assert_series_equal(params[alone.params.index], alone.params, check_names=False)
        return
    expected = alone.coefficients()
    found = fits.coefficients().loc[key].loc[expected.index]
    size = np.fmax(expected.estimate.abs(), 0.01 * expected.std_error)
    assert ((found.estimate - expected.estimate).abs() <= 1e-10 * size).all()
    np.testing.assert_allclose(found.std_error, expected.std_error, rtol=1e-10)
    np.testing.assert_allclose(found.p_value, expected.p_value, atol=1e-9)
    for name in statistics.index.intersection(STATISTICS):
        near = 1e-10 * {"aic": alone.nobs, "rsquared": 1, "rsquared_adj": 1}.get(name, 0)
        np.testing.assert_allclose(statistics[name], getattr(alone, name), 1e-10, near)


def assert_loop(right, data, responses="y", source=None, **options):
    fits = ps.fit_each(
        f"{' + '.join(responses)} ~ {right}", data if source is None else source, "g", **options
    )
    assert len(fits) + len(fits.failures) == data.g.nunique() * len(responses)
    for g, rows in data.groupby("g"):
        for name in responses:
            key = (g, name) if responses[1:] else g
            assert_same(fits, key, lambda: ps.fit(f"{name} ~ {right}", rows, **options))  # noqa: B023
    return fits


CASES = [
    ("x", "y", {"degree": 3}),
    ("x", "yv", {"degree": 2, "weights": "w"}),
    ("x", "y", {"degree": 5}),
    ("x", "y", {"cov": "HC3", "weights": "w"}),
    ("x", "yv", {"degree": 2, "cov": "HC1"}),
    ("x + level", "y", {"cov": "HC0"}),
    ("x + z", "y", {"degree": 2, "cov": "HC2"}),
    ("level * x", "y", {}),
    ("0 + level + x", "yv", {}),
    ("poly(x, 2) - 1", "y", {"weights": "1 / (w + 1)**2"}),
    ("I(x**2) + z", "y", {}),
    ("poly(x - 2010, 2)", "y", {}),
    ("x", "yv", {"degree": 2, "sigma": "w + 0.5"}),
    ("z", "y", {"sigma": {"y": "w + 0.5", "z": 0.1}}),
    ("log(x) + z", "y", {}),
    ("center(x) + I(center(x)**2)", "y", {}),
    ("bs(z, df=4)", "y", {}),
    ("x | level", "y", {}),
    ("z", "y", {"cov": ps.Cluster("level")}),
    ("z", "y", {"cov": ps.HAC()}),
    ("z", "y", {"degree": 2, "constraints": "z = 1"}),
    ("z", "y", {"method": ps.Ridge(1.0)}),
]


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_each_fit_equals_the_fit_of_its_group_alone(seed):
    right, responses, options = CASES[seed]
    fits = assert_loop(right, data := table(seed), responses, **options)
    if "level" not in right and "bs" not in right:  # which refuse some of the incomplete rows
        data = data[
            data.g.isin(fits.params.index.unique(0)) & ((data.x > 0) | ("log" not in right))
        ]
        found = pd.DataFrame(fits.predict(data, "allow"))
        for key, fit in fits.items():
            g, name = key if responses[1:] else (key, 0)
            expected = fit.predict(data[data.g == g], "allow")
            near = 1e-10 * expected.std() if expected.count() > 1 else 0
            np.testing.assert_allclose(found[name][expected.index], expected, 1e-13, near)


@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_the_columns_of_a_matrix_are_fitted_each_on_its_own_rows(cov, gaps):
    rng = np.random.default_rng(0)
    x, weights = np.repeat(np.arange(1960.0, 2020), 5), rng.uniform(1, 9, 300)
    noise = rng.normal(size=(300, 12)) * np.geomspace(1, 1e-7, 12)
    Y = np.where(rng.random(noise.shape) < gaps, np.nan, 50 + (x[:, None] - 2000) / 40 + noise)
    options = {"degree": 3, "cov": cov, "weights": weights}
    fits = ps.fit_each("log(Y) ~ x", {"x": x, "Y": Y}, **options)
    assert list(fits) == list(range(12))
    for k in fits:
        assert_same(fits, k, lambda: ps.fit("log(Y) ~ x", {"x": x, "Y": Y[:, k]}, **options))  # noqa: B023


@pytest.mark.parametrize("noise", [1e-4, 1e-7, 1e-11])
def test_precise_responses_of_very_different_sizes_keep_their_digits(noise):
    rng = np.random.default_rng(0)
    x, sizes = rng.uniform(1990, 2020, 600), 10.0 ** rng.integers(-9, 9, (3, 500))
    x[::3], sizes[2, ::2] = 2005, 0  # as in blanks, a response may be nothing but noise
    signal = np.vander(x - 2005, 3) @ sizes
    Y = signal + rng.normal(size=signal.shape) * noise * abs(signal).max(axis=0)
    data, options = {"x": x, "g": np.arange(600) // 310}, {"degree": 4, "cov": "HC3"}
    fits = ps.fit_each("Y ~ x", data | {"Y": Y}, "g", **options)
    assert not fits._each.kept
    for g, k in list(fits)[::67]:
        rows = pd.DataFrame(data | {"y": Y[:, k]}).query(f"g == {g}")
        assert_same(fits, (g, k), lambda: ps.fit("y ~ x", rows, **options))  # noqa: B023


def test_groups_that_are_longer_than_a_piece():
    rng = np.random.default_rng(1)
    g = np.repeat([0, 1, 2, 3], [70_000, 9, 62_000, 500])
    data = pd.DataFrame({"g": g, "x": rng.lognormal(size=len(g)) + 1000 * g})
    assert_loop("x", data.assign(y=np.log(data.x) + rng.normal(size=len(g))), degree=2, cov="HC2")


@pytest.mark.parametrize("most", [250, 1500, limits.GATHERED])
def test_a_dask_frame_is_streamed_or_gathered_in_lots(most, monkeypatch):
    data = table(3, groups=8)
    monkeypatch.setattr(limits, "GATHERED", most)
    source = dd.from_pandas(data, npartitions=3)
    fits = assert_loop("x", data, "yv", source, degree=2, weights="w", cov="HC1")
    assert [fit.nobs for fit in fits.values()] == fits.statistics["nobs"].tolist()


def test_ordinary_groups_share_their_passes_around_one_that_cannot_be_read():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(6000) % 200, "x": rng.uniform(1990, 2020, 6000)})
    data["y"] = data.x + rng.normal(size=6000)
    assert not ps.fit_each("y ~ x", data, "g", degree=3)._each.kept
    data.loc[7, "x"] = np.inf
    fits = ps.fit_each("y ~ x", data, "g", degree=3)
    assert "'x' is infinite in row 7" in fits.failures[7]
    assert len(fits._each.kept) < 32
    for g in (6, 8, 199):
        assert_same(fits, g, lambda: ps.fit("y ~ x", data[data.g == g], degree=3))  # noqa: B023


DATES = {
    "naive": lambda t: t,
    "zoned": lambda t: t.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "text": lambda t: t.dt.strftime("%Y-%m-%d %H:%M:%S"),
    "duration": lambda t: t - pd.Timestamp("1970-01-01"),
}


@pytest.mark.filterwarnings("ignore::polysym.ExtrapolationWarning")
@pytest.mark.parametrize(("kind", "responses"), list(zip(DATES, ["y", "yv"] * 2, strict=True)))
def test_each_group_counts_its_dates_in_its_own_way(kind, responses, monkeypatch):
    rng, g = np.random.default_rng(0), np.arange(160) % 8
    share = np.sort(rng.uniform(size=160))
    seconds = rng.uniform(-1e9, 1e9, 8)[g] * (g > 1) + share * np.geomspace(90, 1e9, 8)[g]
    data = pd.DataFrame({"g": g, "t": DATES[kind](pd.Series(pd.to_datetime(seconds, unit="s")))})
    data = data.assign(y=share + rng.normal(size=160), v=rng.normal(size=160), w=1.0)
    # A gap in a group's first row moves its origin, but a weight of zero does not.
    data.loc[7, "y"] = data.loc[6, "w"] = np.nan
    data.loc[5, "w"], data.loc[12, "t"], source = 0, None, None
    if kind == "naive":
        monkeypatch.setattr(limits, "GATHERED", 200)
        source = dd.from_pandas(data, npartitions=2)
    fits = assert_loop("t", data, responses, source, degree=2, weights="w")
    assert len(fits._each.kept) <= 2 * (responses == "yv")
    found = pd.DataFrame(fits.predict(data))
    for key, fit in fits.items():
        own, name = key if responses[1:] else (key, 0)
        np.testing.assert_allclose(found[name][g == own], fit.predict(data[g == own]), 1e-9)
    assert "differ in the unit of 't'" in repr(fits)


def test_a_group_that_is_a_mixture_gets_its_own_terms():
    rng = np.random.default_rng(0)
    shares = np.vstack([rng.dirichlet([2, 2, 2], 30).round(2), rng.uniform(size=(30, 3))])
    data = pd.DataFrame(shares, columns=list("abc")).assign(g=np.repeat([0, 1], 30))
    fits = assert_loop("a + b + c", data := data.assign(y=rng.normal(size=60)), degree=1)
    assert list(assert_loop("0 + a + b + c", data)._each.kept) == [0]
    assert fits.params["Intercept"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("fp(x, 1)", {}),
        ("piecewise(x, 1, breaks=1)", {}),
        ("x", {"degree": 3, "constraints": [ps.Shape("increasing"), ps.Through(1, 1)]}),
        ("x", {"family": "gamma"}),
    ],
)
def test_each_group_has_its_own_search(right, options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(90) % 3, "x": rng.uniform(1, 9, 90)})
    data["y"] = data.x ** np.array([0.5, 2, 3])[data.g] * rng.lognormal(0, 0.02, 90)
    assert len(assert_loop(right, data, **options)) == 3
