"""What a report tells a reader who has never seen Python."""

import html
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from real_data import table
from scipy import stats

import polysym as ps

pytestmark = pytest.mark.usefixtures("without_figures")

PYTHON = re.compile(r".{0,30}(?:\w=|\b(?:ps|np)\.\w|\w\(\)|\*\*|\b[IC]\(|\bNaN\b|\bNone\b).{0,30}")
KINDS = {
    "plain": {},
    "weighted": {"weights": "1/(2 + z)**2"},
    "HC3": {"cov": "HC3"},
    "clustered": {"cov": ps.Cluster("firm")},
    "HAC": {"cov": ps.HAC(3)},
    "ridge": {"method": ps.Ridge(0.01)},
    "lasso": {"method": ps.Lasso(0.01)},
    "descent": {"method": ps.GradientDescent()},
    "Huber": {"method": ps.Robust("huber")},
    "MM": {"method": ps.Robust()},
    "quantile": {"method": ps.Quantile(0.75)},
    "minimax": {"method": ps.Minimax()},
    "gamma": {"family": "gamma"},
}


@pytest.fixture
def read(tmp_path):
    """Return a function that gives a report's text, without its formula and its mathematics."""

    def text(fit, **options):
        fit.report(tmp_path / "r.html", **options)
        page = (tmp_path / "r.html").read_text("utf-8")
        page = re.sub(r"(?s)<(style|code|math)>.*?</\1>|</?span.*?>", "", page)
        return " ".join(html.unescape(re.sub("<.*?>", " ", page)).split())

    return text


def numbers(pattern, text):
    """Read the numbers at each # of a phrase."""
    found = re.search(re.escape(pattern).replace(r"\#", r"(−?[\d,]*\.?\d+)"), text)
    assert found, text[:1500]
    return [each.replace("−", "-").replace(",", "") for each in found.groups()]


def assert_rounded(shown, values):
    assert shown == [
        f"{v:.{len(s.partition('.')[2])}f}" for s, v in zip(shown, values, strict=True)
    ]


def faulty_models():
    """Yield a formula and data for each fault that has a finding."""
    random = np.random.default_rng(0)
    x, z, e = np.linspace(1, 5, 200), random.uniform(-1, 1, 200), random.normal(size=200)
    data = pd.DataFrame({"x": x, "z": z, "firm": np.arange(200) % 8, "near": x + e / 50})
    data["g"] = random.choice(["North", "north", "South"], 200)
    data["year"] = random.permutation(200) + 1800
    for formula, y in {
        "y ~ x + z": 30 + x**3 + e,
        "y ~ x + I(z**2) + g": 50 + x * z * 5 + e,
        "y ~ x + near + z": 200 + x + e * x**2,
        "y ~ year + z": 60 + e.cumsum(),
        "y ~ poly(x, 2) + z": x + np.exp(e),
        "y ~ bs(x, df=4) + (z + C(firm))**2": np.where(x == 5, -999, x + e),
        "y ~ z + x": (x + e / 3 > 3) * 1.0,
        "np.log(y) ~ np.log(x) + z": np.exp(x**2 / 4 + e / 10),
    }.items():
        yield formula, data.assign(y=y)
    yield "y ~ poly(x, 5) + z", data.assign(y=e)[::20]


@pytest.mark.parametrize("kind", KINDS)
def test_no_report_speaks_python(kind, read, tmp_path):
    cautioned = False
    for formula, data in faulty_models():
        too_few = kind in ("Huber", "MM", "quantile") and len(data) < 20
        if too_few or (kind == "gamma" and data.y.min() <= 0):
            continue
        fit = ps.fit(formula, data, **KINDS[kind])
        text = read(fit)
        assert not PYTHON.findall(text)
        cautioned |= "Cautions" in text
    fit.save(tmp_path / "fit.json")
    assert not PYTHON.findall(read(ps.load(tmp_path / "fit.json")))
    assert cautioned


@pytest.mark.parametrize(
    ("kind", "done"),
    [
        ("weighted", "scatter with weights"),
        ("HC3", r"\(HC3\) standard errors[,.] or|robust errors"),
        ("clustered", "(Use|or|use|add) (clustered|robust|the Newey)|robust errors"),
        ("HAC", "(Use|add) (robust|the Newey)|robust errors"),
        ("ridge", "use ridge"),
        ("Huber", r"(Use|add) (robust|the Newey)|deviations\)\. Check[^.]*without them"),
    ],
)
def test_advice_is_never_what_was_done(kind, done, read):
    models = [each for each in faulty_models() if len(each[1]) > 20 or kind == "ridge"]
    assert any(re.search(done, read(ps.fit(*model))) for model in models)
    assert not any(re.search(done, read(ps.fit(*model, **KINDS[kind]))) for model in models)


def test_logarithms_are_not_advised_twice(read):
    x, e = np.linspace(1, 5, 200), np.random.default_rng(1).normal(size=200)
    for noise, finding in [(np.exp(e), "skewed"), (e * x, "scatter changes"), (x**3 + e, "curve")]:
        data = {"x": x, "y": 50 + noise, "big": np.exp(50 + noise), "ex": np.exp(x)}
        assert "logarithm" in read(ps.fit("y ~ x", data))
        cautions = re.search("Cautions(.*?) Model ", read(ps.fit("log(big) ~ log(ex)", data)))[1]
        assert finding in cautions
        assert not re.search("logarithm|Transform", cautions)


def test_standard_order_is_not_time(read):
    runs = pd.DataFrame(list(product([-1, 0, 1], repeat=4)), columns=[*"abcd"])
    runs["y"] = runs.b**2 + runs.a**2 + np.random.default_rng(0).normal(0, 0.3, 81)
    for fit in (ps.fit("y ~ a + b + c + d", runs), ps.fit("density ~ conc", table("DNase"))):
        assert "Neighbouring rows" in (text := read(fit))
        assert not re.search("time|Newey|Durbin", text)
        assert "HAC" not in fit.summary()
    assert re.search("Newey.*Durbin", read(ps.fit("volume ~ year", table("nile"))))


def test_the_summary_leads_with_the_turning_point(nile, read):
    text = read(ps.fit("volume ~ year", nile, degree=2), names={"volume": "flow"})
    (a, b, _), cov = np.polyfit(nile.year - 1900, nile.volume, 2, cov=True)
    t2 = stats.t.ppf(0.975, 97) ** 2
    fieller = [4 * (a * a - t2 * cov[0, 0]), 4 * (a * b - t2 * cov[0, 1]), b * b - t2 * cov[1, 1]]
    shown = numbers("Summary The curve of flow against year is U-shaped, with a minimum where "
        "year is # (95% interval # to #)", text)  # fmt: skip
    assert_rounded(shown, 1900 + np.array([-b / a / 2, *sorted(np.roots(fieller))]))
    assert_rounded(numbers("flow falls by # (", text), [a * (-29 + b / a / 2) ** 2])


def test_effects_agree_with_the_coefficients(mtcars, read):
    fit = ps.fit("log(mpg) ~ log(hp) + wt + am + C(cyl)", mtcars, cov="HC1")
    rows = fit.coefficients(0.1)[["estimate", "lower", "upper"]]
    text = read(fit, alpha=0.1, units={"wt": "klb"})
    for phrase, effect in {
        "#% (90% interval #% to #%) for each doubling": rows.iloc[-3] * np.log(2),
        "#% (90% interval #% to #%) for each 1 klb": rows.loc["wt"],
    }.items():
        assert_rounded(numbers(phrase, text), -100 * np.expm1(effect.to_numpy()[[0, 2, 1]]))
    shown = numbers("not clearly different for level 6, at #% (90% interval #% to #%)", text)
    assert_rounded(shown, 100 * np.expm1(rows.loc["C(cyl)[T.6]"]))


def test_a_turn_that_the_data_do_not_establish(mtcars, read):
    text = read(ps.fit("mpg ~ wt", mtcars, degree=2))
    assert "mpg falls by" in text
    assert "U-shaped" not in text
    assert "do not establish that it turns" in read(ps.fit("mpg ~ disp", mtcars, degree=2))


def test_calibration(read):
    x = np.repeat([0.0, 2, 4, 6, 8, 10], 3)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.2, 18)
    text = read(ps.fit("y ~ x", {"x": x, "y": y}), units={"x": "mg/L"})
    (b, a), rss = np.polyfit(x, y, 1, full=True)[:2]
    shown = numbers("covers x from 0 to 10 mg/L, for readings of y from # to #", text)
    assert_rounded(shown, [a, a + 10 * b])
    # Where the prediction band meets a reading of 10, as a quadratic in x - 5.
    k, gap, sxx = stats.t.ppf(0.975, 16) ** 2 * rss[0] / 16, 10 - a - 5 * b, 18 * x.var()
    limits = 5 + np.sort(np.roots([b * b - k / sxx, -2 * b * gap, gap**2 - k * (1 + 1 / 18)]))
    assert_rounded(
        numbers(" 10 # # # ", text.partition("From a reading")[2]), [(10 - a) / b, *limits]
    )
    assert "All 15 standards are read back within tolerance" in text
    assert "alibration" not in read(ps.fit("dist ~ speed", table("cars")))


def test_an_experiment_agrees_with_rsm(read):
    text = read(ps.fit("Yield ~ poly(Time, Temp, degree=2) + Block", table("ChemReact")))
    # Lenth (2009), Response-surface methods in R, using rsm.
    assert_rounded(numbers("highest with Time at # and Temp at #.", text), [86.86148, 176.67190])
    assert "Time 80 and 90; Temp 170 and 180" in text
    assert_rounded(numbers("Time² # # ", text), [-1.308555, 0.060064])
    assert "Pure error" in text


def test_observed_data_are_not_taken_for_an_experiment(mtcars, read):
    for formula in ("mpg ~ wt + hp", "mpg ~ cyl + gear", "mpg ~ am + vs"):
        assert "Optimum" not in read(ps.fit(formula, mtcars))


def test_effects_under_a_link_are_ratios(mtcars, read):
    counts = ps.fit("carb ~ wt + offset(log(cyl))", mtcars, family="poisson")
    shown = numbers("the rate of carb shows no clear change, with an estimate of #%", read(counts))
    assert_rounded(shown, [100 * np.expm1(counts.params["wt"] * np.ptp(mtcars.wt))])
    text = read(ps.fit("vs ~ am", mtcars, family="binomial"))
    odds = mtcars.groupby("am").vs.agg(lambda vs: vs.sum() / (1 - vs).sum())
    shown = numbers("the odds of vs are not clearly different for level 1, at #%", text)
    assert_rounded(shown, [100 * (odds[1] / odds[0] - 1)])


def test_a_flat_surface_has_no_optimum_and_a_duration_can_be_a_factor(read):
    runs = pd.DataFrame(list(product([1, 2, 3], [10, 20, 30])), columns=["hours", "dose"])
    runs["y"] = np.cos(runs.index) / 100 - (runs.hours - 2.5) ** 2 - (runs.dose - 20) ** 2 / 50
    runs["wait"] = pd.to_timedelta(runs.hours, "h")
    text = read(ps.fit("y ~ wait + dose", runs, degree=2))
    assert float(*numbers("highest with wait at # hours", text)) == pytest.approx(2.5, abs=0.02)
    assert "Optimum" not in read(ps.fit("y ~ hours + dose", runs, method=ps.Lasso(100.0)))


def test_a_level_keeps_its_interval_beside_effects_that_have_none(mtcars, read):
    fit = ps.fit("mpg ~ C(am) + C(carb)", mtcars, cov=ps.Cluster("carb"))
    shown = numbers("higher for level 1 by # (95% interval # to #)", read(fit))
    assert_rounded(shown, fit.coefficients().loc["C(am)[T.1]", ["estimate", "lower", "upper"]])
    assert "cannot be tested" in read(ps.fit("mpg ~ wt + C(cyl)", mtcars, cov=ps.Cluster("cyl")))


@pytest.mark.parametrize(
    ("side", "truth", "said"),
    [
        ("x", "2 * x", r"rises by [\d.]+ percentage points \(.* is [\d.]+ percentage points"),
        ("I((x - 4)**4)", "(x - 4)**4", r"minimum where x is 4\. "),
        ("I((x - 4)**2)", "(x - 4)**2", r"minimum where x is 4\. "),
        ("abs(x - 4)", "abs(x - 4)", r"minimum where x is 4\. "),
        ("poly(x, 3)", "x * (x - 4) * (x - 8)", "Summary The fitted curve .* no clear net change"),
        ("x + I(x > 4)", "x", "lets the curve jump: as x passes 4, y shows no clear change"),
    ],
)
def test_the_summary_suits_the_shape(side, truth, said, read):
    data = pd.DataFrame({"x": np.linspace(0, 8, 41)})
    data["y"] = data.eval(truth) + np.cos(np.arange(41) ** 2) / 5
    assert re.search(said, read(ps.fit(f"y ~ {side}", data), units={"y": "%"}))


def test_an_exact_fit_reports_no_rounding_noise(read):
    x = np.linspace(0, 8, 41)
    assert "fitted as 0.0." in read(ps.fit("y ~ poly(x, 2)", {"x": x, "y": (x - 4) ** 2}))


def test_the_table_reads_as_the_equation(read):
    data = table("DNase")
    shown = numbers("conc² # ", read(ps.fit("density ~ conc", data, degree=2)))
    assert_rounded(shown, np.polyfit(data.conc, data.density, 2)[:1])


def test_a_full_factorial_has_its_coded_coefficients(read):
    coded = pd.DataFrame(list(product([-1, 1], repeat=4)) * 2, columns=[*"abcd"])
    coded["y"] = coded.eval("9 + a + 2 * a * b * d") + np.cos(np.arange(32) ** 2)
    natural = coded.assign(a=165 + 15 * coded.a, b=2 + coded.b, d=0.5 + coded.d / 10)
    fit = ps.fit("y ~ a * b * c * d", natural)
    table = fit.surface().coefficients()
    assert len(table) == 16
    for term in table.index[1:]:  # Yates's contrasts
        effect = (coded.y * coded[term.split(":")].prod(axis=1)).mean()
        assert table.estimate[term] == pytest.approx(effect)
        assert table.std_error[term] == pytest.approx(fit.sigma / 32**0.5)
    text = read(fit)
    assert "largest first: the interaction of a with b and d" in text
    assert_rounded(numbers(" a × b × d # ", text), [table.estimate["a:b:d"]])
    assert "saddle" not in text


@pytest.mark.parametrize(
    ("formula", "weights"),
    [("y ~ x", "1/x**2"), ("sqrt(y) ~ sqrt(x)", None), ("log(y) ~ log(x)", None)],
)
def test_readings_are_the_instruments_and_cover_every_decade(formula, weights, read):
    x = np.repeat([0.5, 1, 2, 5, 10, 20, 50, 100], 2)
    y = 1500 * x * (1 + np.cos(np.arange(16) ** 2) / 500)
    text = read(ps.fit(formula, {"x": x, "y": y}, weights=weights), units={"y": "counts"})
    assert "Reading of y (counts)" in text
    for reading, shown in {1e3: "1000", 1e4: "10,000", 1e5: "100,000"}.items():
        found = float(*numbers(f" {shown} # ", text))
        assert found == pytest.approx(reading / 1500, rel=0.01)
