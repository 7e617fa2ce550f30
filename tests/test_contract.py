"""One contract for every kind of fit: each public call agrees with `predict`, or says why not.

A new kind joins by a line in KINDS, and a new call by a function under `@covers`.
`python tests/test_contract.py` renews the manual's table of what each kind gives.
"""

import contextlib
import inspect
import io
import json
import pickle
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import integrate, linalg, special, stats

import polysym as ps
from polysym.cli import main
from polysym.io.files import stored, text
from polysym.sklearn import PolynomialRegressor


@dataclass(frozen=True, eq=False)
class Kind:
    has: str  # what it can give beyond an equation: the words that `@covers` needs
    flags: str | None  # the same fit on the command line, if there is a way
    options: dict = field(default_factory=dict)  # of `ps.fit`
    formula: str = "y ~ {}"  # its response, and whatever follows the terms
    link: Callable = np.asarray  # from a prediction to the equation's right-hand side
    warns: type | None = None  # at every fit


def experiment():
    """A replicated factorial in random order, with a peak inside it and one reading lost."""
    random = np.random.default_rng(13)
    runs = list(product(np.arange(1.0, 7), np.arange(1.0, 5), "ab")) * 3
    data = pd.DataFrame(runs, columns=["x", "z", "g"]).sample(frac=1, random_state=1)
    data = data.assign(w=1 + data.x / 4, firm=np.arange(len(data)) % 24).reset_index(drop=True)
    data["day"], data["pair"] = data.index // 9, data.index // 2
    mean = 20 - (data.x - 4) ** 2 - 2 * (data.z - 2) ** 2 + 0.3 * data.x * data.z + (data.g == "b")
    data["y"] = (mean + random.normal(0, 0.5, len(data))).mask(data.index == 5)
    data["trials"] = 300 + 100 * (data.index % 3)
    data["share"] = random.binomial(data.trials, special.expit((mean - 18) / 5)) / data.trials
    data["events"] = random.poisson(np.exp(2 + mean / 5))
    return data.assign(share=data.share + 0 * data.y, events=data.events + 0 * data.y)


DATA = experiment()
SHARED = np.diag(0.49 / DATA.w) + 0.01  # an offset that all rows share
OLS = "errors intervals squares adjusted likelihood least_squares statsmodels"
ABSORBED = "errors squares adjusted likelihood effects"
ROBUST = "errors intervals robust"
QUANTILE = "errors intervals off_centre"
PENALTY = "squares path"
FAMILY = "errors intervals deviance"
STATED = "errors intervals likelihood stated"
KINDS = {
    "least squares": Kind(OLS, ""),
    "weighted": Kind(OLS, "--weights w", {"weights": "w"}),
    "HC0": Kind(OLS, "--cov HC0", {"cov": "HC0"}),
    "HC1": Kind(OLS, "--cov HC1", {"cov": "HC1"}),
    "HC2": Kind(OLS, "--cov HC2", {"cov": "HC2"}),
    "weighted HC3": Kind(OLS, "--cov HC3 --weights w", {"cov": "HC3", "weights": "w"}),
    "clustered": Kind(OLS, "--cluster firm", {"cov": ps.Cluster("firm")}),
    "HAC": Kind(OLS, "--hac 3", {"cov": ps.HAC(3)}),
    "automatic HAC": Kind(OLS, "--hac auto", {"cov": ps.HAC()}),
    "two-way": Kind(
        OLS.replace(" statsmodels", ""),
        "--cluster firm --cluster pair",
        {"cov": ps.Cluster("firm", "pair")},
    ),
    "known": Kind(f"{OLS} stated", "--sigma 0.7*w**-0.5", {"sigma": "0.7*w**-0.5"}),
    "errors in x": Kind(
        STATED, "--sigma 0.7*w**-0.5 --sigma x=0.02", {"sigma": {"y": "0.7*w**-0.5", "x": 0.02}}
    ),
    "covariance matrix": Kind(f"{STATED} statsmodels", "--sigma-matrix cov.csv", {"sigma": SHARED}),
    "absorbed": Kind(ABSORBED, "", formula="y ~ {} | day"),
    "two absorbed, weighted and clustered": Kind(
        ABSORBED,
        "--cluster firm --weights w",
        {"cov": ps.Cluster("firm"), "weights": "w"},
        "y ~ {} | firm + day",
    ),
    "logit": Kind(
        f"{FAMILY} likelihood statsmodels",
        "--family binomial --weights trials",
        {"family": "binomial", "weights": "trials"},
        "share ~ {}",
        special.logit,
    ),
    "clustered Poisson": Kind(
        f"{FAMILY} likelihood",
        "--family poisson --cluster firm",
        {"family": "poisson", "cov": ps.Cluster("firm")},
        "events ~ {}",
        np.log,
    ),
    "weighted quasi-Poisson": Kind(
        f"{FAMILY} statsmodels",
        "--family quasipoisson --weights w",
        {"family": "quasipoisson", "weights": "w"},
        "events ~ {}",
        np.log,
    ),
    "gamma, HC3": Kind(
        f"{FAMILY} likelihood",
        "--family gamma --cov HC3",
        {"family": "gamma", "cov": "HC3"},
        link=np.log,
    ),
    "constrained": Kind(
        OLS.replace("statsmodels", "pinned"),
        "--through x=9,z=2,g=a 0.4 --weights w",
        {"constraints": ps.Through({"x": 9, "z": 2, "g": "a"}, 0.4), "weights": "w"},
    ),
    "shape that binds": Kind(
        "squares",
        "--shape increasing --along x --within 0 4.2",
        {"constraints": ps.Shape("increasing", "x", (0, 4.2))},
    ),
    "ridge": Kind(PENALTY, "--method ridge", {"method": ps.Ridge()}),
    "lasso": Kind(PENALTY, "--method lasso", {"method": ps.Lasso()}),
    "elastic net": Kind(PENALTY, "--method elastic-net", {"method": ps.ElasticNet()}),
    "descent": Kind(f"{OLS} loss", None, {"method": ps.GradientDescent()}),
    "unfinished descent": Kind(
        "squares loss", None, {"method": ps.GradientDescent(0.5, 6)}, warns=ps.ConvergenceWarning
    ),
    "Huber": Kind(ROBUST, "--method huber", {"method": ps.Robust("huber")}),
    "MM": Kind(ROBUST, "--method mm", {"method": ps.Robust()}),
    "weighted MM": Kind(ROBUST, "--method mm --weights w", {"method": ps.Robust(), "weights": "w"}),
    "quantile": Kind(QUANTILE, "--quantile 0.7", {"method": ps.Quantile(0.7)}),
    "weighted median": Kind(
        QUANTILE, "--quantile 0.5 --weights w", {"method": ps.Quantile(), "weights": "w"}
    ),
    "minimax": Kind("", "--method minimax", {"method": ps.Minimax()}),
    "weighted Huber": Kind(
        ROBUST,
        "--method huber --weights w",
        {"method": ps.Robust("huber"), "weights": "w"},
    ),
}


USED = DATA.dropna()
NEW = pd.DataFrame({"x": [1.5, 3.25, 5.0], "z": [2.0, 3.5, 1.5], "g": [*"aba"], "w": 2.0})
NEW = NEW.assign(firm=[0, 7, 3], day=[2, 2, 5])
TERMS, LINE = "poly(x, z, degree=2) + g", "x + z + g"
AT, XS = {"z": 2.5, "g": "a"}, np.array([2.0, 3.0, 5.5])
CALLS = {}


def covers(members, needs=""):
    """Register a check. For a kind that lacks what it `needs`, it must raise a ModelError."""

    def register(check):
        CALLS[check.__name__] = (check, members.split(), set(needs.split()))
        return check

    return register


def close(found, expected, tolerance=1e-8):
    assert np.size(found)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


class Case:
    """A kind, its fit, and other routes to the fit's answers."""

    def __init__(self, kind):
        self.kind, self.options = kind, kind.options
        self.formula = kind.formula.format(TERMS)
        self.absorbed = re.findall(r"\w+", kind.formula.partition("|")[2])
        self.fit = self.refit()
        self.curve, self.surface = self.fit.curve("x", AT), self.fit.surface(at={"g": "a"})
        self.y = USED[kind.formula.split()[0]]
        self.weights = (
            USED[self.options["weights"]] if "weights" in self.options else np.ones(len(USED))
        )
        if "sigma" in self.options:
            self.weights = USED.w / 0.49
        self.family = "family" in self.options
        self.shared = self.options.get("sigma") is SHARED
        self.own = {"sigma": 0.5} if self.shared else {}  # the uncertainty of a new row

    def on_link(self, x, z=AT["z"]):
        return self.kind.link(self.at(x, z))

    def steepness(self, means, h=1e-6):
        """Return the slope of the link, or 1."""
        ends = (self.kind.link(means * (1 + step)) for step in (h, -h))
        return np.subtract(*ends) / (2 * h * means) if self.family else 1.0

    def drop(self, terms):
        """Return the deviance that these terms leave, beyond what all of them do."""
        smaller, whole = (
            fit.deviance if self.family else fit.chi_square.statistic
            for fit in (self.refit(terms), self.fit)
        )
        return smaller - whole

    def refit(self, terms=TERMS, data=DATA):
        return ps.fit(self.kind.formula.format(terms), data, **self.options)

    def at(self, x, z=AT["z"], g="a"):
        rows = pd.DataFrame({"x": np.atleast_1d(x), "z": z, "g": g})
        return self.at_average(rows.assign(firm=0, day=0))

    def at_average(self, rows):
        return self.fit.predict(rows, "allow").to_numpy() - self.effects(rows)

    def effects(self, rows):
        """Return the sum of each row's absorbed effects."""
        return sum(rows[name].map(self.fit.effects()[name]).to_numpy() for name in self.absorbed)

    def swept(self, rows):
        """Return the weighted design, less any absorbed effects but for their means."""
        columns, root = self.design(rows), np.sqrt(np.c_[self.weights])
        if self.family:
            means = self.fit.predict(rows).to_numpy()
            variance = {"binomial": means * (1 - means), "gamma": means**2}.get(
                self.options["family"], means
            )
            root = root / np.c_[self.steepness(means) * variance**0.5]
        if self.shared:
            root = np.linalg.cholesky(SHARED[np.ix_(rows.index, rows.index)])
            return np.linalg.solve(root, columns)
        if not self.absorbed:
            return columns * root
        levels = pd.get_dummies(rows[self.absorbed].astype(str)).to_numpy() * root
        within = columns * root - levels @ np.linalg.lstsq(levels, columns * root, rcond=None)[0]
        return np.c_[root, within + root * np.average(columns, 0, self.weights)]

    def leverage(self):
        columns = self.swept(USED)
        if "pinned" in self.kind.has:
            point = pd.DataFrame([self.options["constraints"].x])
            columns = columns @ linalg.null_space(self.design(point))
        return np.square(np.linalg.qr(columns)[0]).sum(axis=1)

    def slope(self, x, z=AT["z"], along=(1, 0), h=1e-4):
        dx, dz = h * np.array(along)
        return (self.at(x + dx, z + dz) - self.at(x - dx, z - dz)) / (2 * h)

    def bend(self, x, h=1e-2):
        return (self.at(x + h) - 2 * self.at(x) + self.at(x - h)) / h**2

    def design(self, rows):
        x, z = rows.x, rows.z
        known = {"Intercept": 1.0, "g[T.b]": 1.0 * (rows.g == "b"), "x": x, "z": z, "x:z": x * z}
        known |= {"I(x ** 2)": x**2, "I(z ** 2)": z**2}
        return pd.DataFrame(known)[self.fit.params.index].to_numpy()

    def limited(self, table, lower="lower", upper="upper", estimate="estimate"):
        """Limits surround the estimate if the kind has errors, and are never invented if not."""
        if "errors" in self.kind.has:
            assert np.all((table[lower] < table[estimate]) & (table[estimate] < table[upper]))
        else:
            assert np.all(pd.isna(table.get(lower, np.nan)) & pd.isna(table.get(upper, np.nan)))
        return table[estimate]


def evaluated(expression, **values):
    return sympy.lambdify([*map(sympy.Symbol, values)], expression)(*values.values())


def drops(table):
    return table["chi2" if "chi2" in table else "deviance"]


def typed_in(equation, x):
    return eval(str(equation).split(" = ")[1].replace("\n", " "), {"x": x})


def drawn(ax):
    """Return the points of the longest line."""
    return max((line.get_xydata() for line in np.ravel(ax)[0].lines), key=len).T


def command(*arguments):
    done = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@covers("Fit.predict Fit.params Fit.formula Fit.degree Fit.method Fit.nobs")
def coefficients_give_the_predictions(c):
    fit = c.fit
    constant = fit.effects()["Intercept"].item() if c.absorbed else 0
    close(c.design(NEW) @ fit.params + constant, c.kind.link(c.at_average(NEW)))
    assert (fit.formula, fit.degree, fit.nobs) == (c.formula, 2, len(USED))
    assert type(fit.method) is type(c.options.get("method"))
    assert np.corrcoef(fit.predict(), c.y)[0, 1] > 0.9


@covers("Fit.fittedvalues Fit.resid Fit.score")
def residuals(c):
    errors = c.y - c.fit.predict(USED)
    pd.testing.assert_series_equal(c.fit.resid, errors, check_names=False, atol=1e-9)
    close(c.fit.fittedvalues, c.fit.predict(USED))
    mse = np.mean(errors**2)
    for score in (c.fit.score(), c.fit.score(DATA)):
        close(score[["rmse", "mae", "r2"]], [mse**0.5, errors.abs().mean(), 1 - mse / np.var(c.y)])
        close(score.max_error, errors.abs().max())


@covers("Fit.robustness_weights", needs="robust")
def robustness_weights(c):
    trust = c.fit.robustness_weights
    assert 0 <= trust.min() < 0.9 < trust.max() <= 1
    close(ps.fit(c.formula, USED, weights=trust * c.weights).params, c.fit.params)


@covers("Fit.breaks Fit.powers")
def searches(c):
    for member in (c.fit.breaks, c.fit.powers):
        with pytest.raises(ps.ModelError, match="Ask for"):
            member()
    if {"method", "constraints"} & c.options.keys() or c.kind.has.startswith(STATED):
        with pytest.raises(ps.ModelError, match="Give them"):
            c.refit("fp(x, 1) + z + g")
        return
    fit = c.refit("fp(x, 1) + z + g")
    (power,) = fit.powers().powers.iloc[-1]
    close(fit.params, c.refit(f"I(x ** {power}) + z + g" if power else "log(x) + z + g").params)
    if not c.absorbed:
        fit = c.refit("piecewise(x, 1, 1) + z + g")
        given = c.refit(f"piecewise(x, 1, {fit.breaks().estimate.tolist()}) + z + g")
        close(fit.fittedvalues, given.fittedvalues)
        assert fit.df_resid == given.df_resid - 1


@covers("Fit.df_model Fit.df_resid")
def degrees_of_freedom(c):
    spent = 1 + sum(USED[name].nunique() - 1 for name in c.absorbed)
    spent -= "pinned" in c.kind.has  # a point takes the place of the constant
    assert 0 < c.fit.df_model == c.fit.nobs - c.fit.df_resid - spent


@covers("Fit.deviance", needs="deviance")
def deviance(c):
    assert c.fit.deviance == pytest.approx(c.fit.scale * c.fit.df_resid, rel=0.3)


@covers("Fit.chi_square", needs="stated")
def chi_square(c):
    test = c.fit.chi_square
    close(test.statistic, c.weights @ c.fit.resid**2, 1e-8 if "squares" in c.kind.has else 0.05)
    close([test.df, test.p_value], [c.fit.df_resid, stats.chi2.sf(test.statistic, test.df)])


@covers("Curve.ratio", needs="deviance")
def ratios(c):
    close(c.limited(c.curve.ratio(XS, 1)), np.exp(c.on_link(XS) - c.on_link(1)))


@covers("Fit.scale Fit.sigma")
def scatter(c):
    if c.family or "stated" in c.kind.has:  # whose scale is a dispersion, or 1
        with pytest.raises(ps.ModelError, match="no residual SD"):
            _ = c.fit.sigma
        return
    close(c.fit.sigma**2, c.fit.scale)
    if "off_centre" in c.kind.has:
        residuals = c.fit.resid * np.sqrt(c.weights)
        deviations = abs(residuals - residuals.median())
        close(c.fit.sigma, deviations[deviations > 1e-12].median() / 0.6745)
        return
    assert c.fit.scale == pytest.approx(c.weights @ c.fit.resid**2 / c.fit.df_resid, rel=0.3)


@covers("Fit.ssr Fit.rsquared", needs="squares")
def sums_of_squares(c):
    close(c.fit.ssr, c.weights @ c.fit.resid**2)
    total = c.weights @ (c.y - np.average(c.y, weights=c.weights)) ** 2
    close(c.fit.rsquared, 1 - c.fit.ssr / total)


@covers("Fit.rsquared_adj", needs="adjusted")
def adjusted_r_squared(c):
    close(c.fit.rsquared_adj, 1 - (1 - c.fit.rsquared) * (c.fit.nobs - 1) / c.fit.df_resid)


@covers("Fit.effects Fit.rsquared_within", needs="effects")
def absorbed_effects(c):
    c.fit.effects()
    alone = ps.fit(f"y ~ C({') + C('.join(c.absorbed)})", DATA, weights=c.options.get("weights"))
    close(c.fit.rsquared_within, 1 - c.fit.ssr / alone.ssr)
    close(np.average(c.effects(USED), weights=c.weights), 0)


@covers("Fit.llf Fit.aic Fit.bic", needs="likelihood")
def likelihood(c):
    fit, size = c.fit, c.fit.nobs - c.fit.df_resid
    close([fit.aic, fit.bic], np.array([2, np.log(fit.nobs)]) * size - 2 * fit.llf)


@covers("Fit.to_statsmodels", needs="statsmodels")
def statsmodels_results(c):
    results = c.fit.to_statsmodels()
    close(results.fittedvalues, c.fit.predict())
    if "likelihood" in c.kind.has and "stated" not in c.kind.has:  # theirs estimates the scale
        close(results.llf, c.fit.llf)
    close(results.get_prediction().se_mean, c.fit.intervals(USED, **c.own).std_error)


@covers("Fit.coefficients Fit.bse Fit.tvalues Fit.pvalues Fit.conf_int Fit.cov_params", "errors")
def coefficient_table(c):
    fit, table = c.fit, c.fit.coefficients(0.1)
    close(c.limited(table), fit.params)
    close(table, np.c_[fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(0.1)])
    close(np.diag(fit.cov_params()) ** 0.5, fit.bse)
    close(fit.tvalues, fit.params / fit.bse)


@covers("Fit.intervals", needs="intervals")
def intervals(c):
    table, rows = c.fit.intervals(NEW, **c.own), c.design(NEW)
    close(c.limited(table, "ci_lower", "ci_upper", "fit"), c.fit.predict(NEW))
    errors = table.std_error * c.steepness(table.fit)
    close(errors**2, np.diag(rows @ c.fit.cov_params().to_numpy() @ rows.T))
    assert (
        "pi_upper" not in table
        if "off_centre" in c.kind.has or c.family
        else (table.pi_upper > table.ci_upper).all()
    )


@covers("Fit.test Fit.fvalue Fit.f_pvalue", needs="errors")
def wald_tests(c):
    test, slopes = c.fit.test("x:z = 0"), c.fit.params.drop("Intercept", errors="ignore")
    close([test.F, test.p_value], [c.fit.tvalues["x:z"] ** 2, c.fit.pvalues["x:z"]])
    covariance = c.fit.cov_params().loc[slopes.index, slopes.index]
    close(c.fit.fvalue, slopes @ np.linalg.solve(covariance, slopes) / len(slopes))
    df, known = len(slopes), test.df_denom == np.inf
    reference = stats.chi2(df, scale=1 / df) if known else stats.f(df, test.df_denom)
    np.testing.assert_allclose(c.fit.f_pvalue, reference.sf(c.fit.fvalue), rtol=1e-8)


@covers("Fit.estimate")
def expressions_of_the_coefficients(c):
    found = c.fit.estimate({"peak": "-(b[x] + 2.5 * b[z:x]) / (2 * b[x^2])"})
    peak = c.curve.turning_points()
    close(c.limited(found), peak.estimate)
    if "errors" in c.kind.has:
        close(found.std_error, peak.std_error)
        close(c.fit.estimate("b[x*z]").p_value, c.fit.pvalues["x:z"])


@covers("Fit.anova", needs="errors")
def anova(c):
    if (c.family and "cov" not in c.options) or "stated" in c.kind.has:
        close(c.fit.anova().pipe(drops)[2], c.drop(LINE))
        close(c.fit.anova("term").pipe(drops)["g"], c.drop("poly(x, z, degree=2)"))
        close(c.fit.anova("variable").pipe(drops)["z"], c.drop("poly(x, 2) + g"))
        return
    close(c.fit.anova().F[2], c.fit.test("x**2 = 0, z**2 = 0, x:z = 0").F)
    close(c.fit.anova("term").F["g"], c.fit.test("g").F)
    close(c.fit.anova("variable").F["x"], c.fit.test("x = 0, x**2 = 0, x:z = 0").F)
    assert ("sum_sq" in c.fit.anova()) == ("squares" in c.kind.has)


@covers("ps.anova", needs="errors")
def nested_fits(c):
    statistic = "F" if "F" in c.fit.anova() else "chi2"
    close(ps.anova(c.fit, c.refit(LINE))[statistic].iloc[-1], c.fit.anova()[statistic][2])


@covers("Fit.lack_of_fit", needs="least_squares")
def lack_of_fit(c):
    found, cells = c.fit.lack_of_fit(), c.y.groupby([USED.x, USED.z, USED.g])
    pure = c.weights @ (c.y - cells.transform("mean")) ** 2
    df = len(USED) - cells.ngroups
    close(found.F, (c.fit.ssr - pure) / (c.fit.df_resid - df) / (pure / df))


@covers("Fit.conditioning")
def conditioning(c):
    found = c.fit.conditioning()
    trust = c.fit.robustness_weights if c.fit.method == ps.Robust() else [1]
    near = 0.01 if c.kind.has == STATED else 1e-8  # its rows are moved a little along x
    close(found.raw, np.linalg.cond(c.swept(USED) * np.sqrt(np.c_[trust])), near)
    assert found.verdict[:20] in str(found)


@covers("Fit.diagnostics", needs="least_squares")
def diagnostics(c):
    found = c.fit.diagnostics()
    close(found.influence.leverage, c.leverage())


@covers("Fit.equation Fit.expr Equation.expr Equation.terms Equation.degree Equation.constant")
def symbolic_equation(c):
    equation = c.fit.equation()
    effects = {f"alpha_{name}": 0 for name in c.absorbed}
    symbols = set(map(str, c.fit.expr.free_symbols))
    assert effects.keys() <= symbols
    values = effects | dict(zip(sorted(symbols - effects.keys()), [0, XS, 2.5], strict=True))
    for side in (c.fit.expr, equation.expr, sum(equation.terms), sympy.sympify(equation).rhs):
        close(evaluated(side, **values), c.kind.link(c.at(XS)))
    close(equation.constant, c.kind.link(c.at(0, 0)))
    assert equation.degree == 2


@covers(
    "Equation.leading_term Equation.leading_coefficient Equation.form Equation.digits "
    "Equation.notes Equation.pretty Equation.latex"
)
def printed_equation(c):
    equation = c.fit.equation(6)
    close(equation.leading_coefficient, c.fit.params["I(x ** 2)"])
    close(evaluated(equation.leading_term, x=2), 4 * equation.leading_coefficient)
    assert (equation.form, equation.digits, type(equation.notes)) == ("standard", 6, tuple)
    for printed in (str(equation), equation.pretty(), equation.latex()):
        assert f"{abs(equation.leading_coefficient):.6g}" in printed


@covers("Fit.equation")
def centred_equation_with_units(c):
    equation = c.fit.equation(17, centre={"x": 3}, units={"x": "m"}, fold=True)
    assert "(x - 3)**2" in str(equation)
    assert equation.pretty().endswith("where x is in m")
    values = AT | {"x": XS} | {f"alpha_{name}": 0 for name in c.absorbed}
    close(eval(str(equation).split(" = ")[1], values), c.kind.link(c.at(XS)))


@covers("Equation.code")
def exported_code(c):
    """The other languages are run in test_code.py, and are written from the same terms."""
    equation, names = c.fit.equation(), {}
    exec(equation.code("python"), names)
    found = [names["predict"](**row) for row in NEW[[*"xzg", *c.absorbed]].to_dict("records")]
    close(found, c.fit.predict(NEW))
    for language in ("r", "c", "js", "sql", "excel"):
        numbers = np.array(re.findall(r"\d\.\d+(?:[eE][-+]?\d+)?", equation.code(language)), float)
        assert np.isclose(numbers, abs(equation.leading_coefficient), rtol=1e-13).any()


@covers("Fit.curve Curve.variable Curve.at Curve.value Curve.slope Curve.difference Curve.integral")
def curve_values(c):
    curve = c.curve
    assert (curve.variable, curve.at) == ("x", AT)
    close(c.limited(curve.value(XS)), c.at(XS))
    close(c.limited(curve.slope(XS)), c.slope(XS), 1e-6)
    close(c.limited(curve.difference(2, 5)), c.at(5) - c.at(2))
    close(c.limited(curve.integral(2, 5)), integrate.fixed_quad(c.at, 2, 5, n=20)[0])


@covers("Curve.average_slope")
def average_slope(c):
    close(c.limited(c.curve.average_slope()), c.slope(USED.x.to_numpy()).mean(), 1e-6)


@covers("Curve.expr Curve.equation Curve.derivative Curve.antiderivative")
def curve_equations(c):
    close(evaluated(c.curve.expr, x=XS), c.kind.link(c.at(XS)))
    close(typed_in(c.curve.equation(), XS), c.kind.link(c.at(XS)), 2e-3)
    close(evaluated(c.curve.derivative().expr, x=XS), c.slope(XS) * c.steepness(c.at(XS)), 1e-6)
    close(evaluated(c.curve.antiderivative(2).expr, x=5), integrate.fixed_quad(c.on_link, 2, 5)[0])
    assert str(c.curve.equation()) in repr(c.curve)


@covers("Curve.groups Curve.contrast")
def curves_by_group(c):
    curves = c.fit.curve("x", {"z": 2.5}, by="g")
    assert curves.groups == ["a", "b"]
    close(curves["b"].value(XS).estimate, c.at(XS, g="b"))
    close(c.limited(curves.contrast(XS)), c.at(XS, g="b") - c.at(XS))


@covers("Curve.turning_points Curve.inflection_points Curve.solve")
def roots(c):
    peak = c.curve.turning_points()
    close(c.slope(c.limited(peak).to_numpy()), 0, 1e-6)
    close(peak.fitted, c.at(peak.estimate.to_numpy()))
    bends = c.bend(np.linspace(1, 6, 50))
    assert c.curve.inflection_points().in_range.sum() == np.diff(bends > 0).sum()
    close(c.limited(c.curve.solve(c.at(2), nearest=True, mean=True)).iloc[0], 2)


@covers("Curve.standards")
def standards(c):
    line = c.refit(LINE)
    found = line.curve("x").standards().dropna()
    close(line.predict(USED.assign(x=found.estimate).dropna(), "allow"), c.y[found.index], 1e-6)


@covers("Curve.limits Curve.calibration", "intervals")
def limits_of_detection(c):
    if "constraints" in c.options:
        pytest.skip("these constraints are of another model; test_equalities.py has a calibration")
    data = DATA.assign(y=1 + DATA.x + (DATA.y - DATA.y.mean()) / 50)
    curve = c.refit("x", data).curve()
    if c.family or "off_centre" in c.kind.has:
        with pytest.raises(ps.ModelError, match="prediction intervals"):
            curve.limits()
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.AssumptionWarning)
        limits = curve.limits()
        found = curve.calibration(limits.reading)
    close(found.unknowns.estimate, limits.estimate)
    close(found.unknowns.std_error.iloc[2] * 3 * 1.97, limits.estimate.iloc[2], 0.05)


@covers("Fit.curve")
def curve_averaged_over_the_rows(c):
    for weighted in {False, "weights" in c.options}:
        curve = c.fit.curve("x", observed=True, weighted=weighted)
        weights = c.weights if weighted else None

        @np.vectorize
        def mean(x, weights=weights):
            return np.average(c.fit.predict(USED.assign(x=x), "allow"), weights=weights)

        close(c.limited(curve.value(XS)), mean(XS))
        close(c.limited(curve.slope(3)), (mean(3 + 1e-4) - mean(3 - 1e-4)) / 2e-4, 1e-6)
        peak = c.limited(curve.turning_points().query("in_range")).item()
        close(mean(peak + 1e-3), mean(peak - 1e-3))


@covers("Curve.turning_point_contrast Curve.turning_point_slope")
def moving_peak(c):
    two = c.fit.curve("x", by={"z": [2, 3]})
    gap = np.diff(two.turning_points().estimate)
    close(c.limited(two.turning_point_contrast()), gap)
    close(c.limited(c.curve.turning_point_slope("z")), gap)


@covers("Curve.turning_point_test", needs="errors")
def equal_peaks(c):
    test = c.fit.curve("x", by={"z": [2, 3]}).turning_point_test()
    ratio = c.fit.estimate("b[x:z] / b[x**2]").iloc[0]
    close([test.F, test.p_value], [(ratio.estimate / ratio.std_error) ** 2, ratio.p_value])


@covers("Surface.congruence")
def lines_of_agreement(c):
    (down, middle, up), (left, _, right) = (
        c.kind.link(c.at(np.array([2, 3, 4]), np.array(z))) for z in ([2, 3, 4], [4, 3, 2])
    )
    expected = [up - down, up + down - 2 * middle, right - left, right + left - 2 * middle]
    close(2 * c.limited(c.surface.congruence(3))[:4], expected)


@covers("Curve.shape_test", needs="errors")
def shape(c):
    assert c.curve.shape_test().shape == "inverted-U"
    assert c.slope(1.0) > 0 > c.slope(6.0)


@covers(
    "Fit.surface Surface.variables Surface.at Surface.coding Surface.to_coded Surface.to_natural"
)
def surface_coding(c):
    surface = c.surface
    assert (surface.variables, surface.at) == (["x", "z"], {"g": "a"})
    assert surface.coding == {"x": (3.5, 2.5), "z": (2.5, 1.5)}
    close(surface.to_coded({"x": 6, "z": 1}), [[1, -1]])
    close(surface.to_natural({"x": 1, "z": -1}), [[6, 1]])


@covers("Surface.kind Surface.stationary_point Surface.stationary_points Surface.optimum")
def peak_of_surface(c):
    x, z = c.limited(c.surface.stationary_point())
    close([c.slope(x, z), c.slope(x, z, (0, 1))], 0, 1e-6)
    close(c.surface.stationary_points()[["x", "z", "fit"]], [[x, z, *c.at(x, z)]])
    close(c.surface.optimum()[["x", "z", "fit"]].astype(float), [x, z, *c.at(x, z)], 1e-6)
    best = ps.optimum({c.fit: ps.Maximum(-1e4, 1e4)}, at=c.surface.at, back_transform=None)
    close([best.settings["x"], best.settings["z"], *best.responses.fit], [x, z, *c.at(x, z)], 1e-3)
    assert c.surface.kind == "maximum"
    assert "maximum" in repr(c.surface)


@covers("Surface.canonical Surface.steepest_path")
def axes_of_surface(c):
    trace = c.on_link([6, 1, 3.5, 3.5], [2.5, 2.5, 4, 1]).sum() / 2 - 2 * c.on_link(3.5)
    close(c.limited(c.surface.canonical()).sum(), trace)
    path = c.surface.steepest_path([0, 0.5])
    close(path.fit, c.at(path.x.to_numpy(), path.z.to_numpy()))


@covers("Surface.coefficients")
def coded_coefficients(c):
    close(
        c.limited(c.surface.coefficients())["x"], 2.5 * c.slope(3.5) * c.steepness(c.at(3.5)), 1e-6
    )


@covers("Surface.anova", needs="errors")
def surface_anova(c):
    if (c.family and "cov" not in c.options) or "stated" in c.kind.has:
        close(c.surface.anova().pipe(drops)["Pure quadratic"], c.drop("x * z + g"))
        return
    assert np.isclose(c.surface.anova().F, c.fit.test("x**2 = 0, z**2 = 0").F).any()


@covers("Fit.plot Curve.plot ps.plot")
def plotted_curves(c):
    for ax in (
        c.fit.plot(Figure(), x="x", at=AT),
        c.curve.plot(Figure().subplots()),
        ps.plot(c.fit, ax=Figure(), x="x", at=AT),
    ):
        x, y = drawn(ax)
        close(y, c.at(x))


@covers("Fit.plot_observed Surface.plot")
def plotted_points_and_contours(c):
    points = c.fit.plot_observed(Figure().subplots()).collections[0].get_offsets()
    close(np.sort(points, axis=0), np.sort(np.c_[c.fit.predict(), c.y], axis=0))
    lines = [a for a in c.surface.plot(Figure()).collections if not getattr(a, "filled", True)]
    level, path = max(
        zip(lines[0].levels, lines[0].get_paths(), strict=True), key=lambda pair: len(pair[1])
    )
    close(c.at(*path.vertices.T), level, 1e-2)  # contours are straight between the grid's points


@covers("Fit.plot_path Fit.plot_validation", needs="path")
def plotted_penalty(c):
    for plot in (c.fit.plot_path, c.fit.plot_validation):
        lines = plot(Figure().subplots()).lines
        assert any(np.allclose(line.get_xdata(), c.fit.method.alpha, atol=0) for line in lines)


@covers("Fit.plot_loss", needs="loss")
def plotted_loss(c):
    assert len(drawn(c.fit.plot_loss(Figure().subplots()))[0]) > 1
    close(c.fit.method.history.loss[-1], c.fit.score().mse)


@covers("Fit.summary Fit.report ps.report ps.table")
def published(c):
    c.fit.report("report.md")
    with open("report.md", encoding="utf-8") as file:
        report = file.read()
    table, summary = ps.table(c.fit), str(c.fit.summary())
    assert "".join(str(c.fit.equation()).split()) in "".join(summary.split())
    beside = ps.table(c.fit, ps.fit(c.kind.formula.format(LINE).split("|")[0], DATA))
    tables = [str(table), table.latex(), table.html(), table.markdown(), str(beside)]
    for page in (report, summary, repr(c.fit), c.fit._repr_html_(), *tables):
        numbers = np.array(re.findall(r"\d+\.\d+", page), float)
        assert np.isclose(numbers, abs(c.fit.params["I(z ** 2)"]), rtol=2e-3).any()
        assert not re.search(r"\b(nan|NaN|None)\b", page)
    assert ("AIC" in summary) == ("likelihood" in c.kind.has)
    assert ("R²" in summary) == ("squares" in c.kind.has)


@covers("ps.select_degree")
def selected_degree(c):
    chosen = ps.select_degree(c.kind.formula.format(LINE), DATA, [1, 2], folds=3, **c.options)
    assert chosen.degree == 2
    close(chosen.fit.predict(NEW), c.fit.predict(NEW))
    assert "nan" not in str(chosen).lower()
    assert chosen.plot(Figure().subplots()).lines


@covers("ps.select_terms")
def selected_terms(c):
    formula = c.kind.formula.format(LINE)
    if "errors" not in c.kind.has or "constraints" in c.options:
        with pytest.raises(ps.PolysymError, match=r"cannot choose|stopped short|chosen without"):
            ps.select_terms(formula, DATA, by="p", **c.options)
        return
    chosen = ps.select_terms(formula, DATA, by="p", keep="g", **c.options)
    close(chosen.fit.predict(NEW), c.fit.predict(NEW))
    assert "nan" not in str(chosen).lower()
    assert chosen.plot(Figure().subplots()).lines


@covers("Fit.press Fit.rsquared_pred", needs="least_squares")
def predicted_r_squared(c):
    press, leverage = c.fit.press, c.leverage()
    close(press, c.weights @ (c.fit.resid / (1 - leverage)) ** 2)
    close((1 - c.fit.rsquared_pred) / (1 - c.fit.rsquared), press / c.fit.ssr)


@covers("Fit.boxcox", needs="least_squares")
def power_of_the_response(c):
    if "least_squares" in c.kind.has and {"stated", "pinned"} & set(c.kind.has.split()):
        with pytest.raises(ps.ModelError, match="would not hold for a power"):
            c.fit.boxcox()
        return
    found = c.fit.boxcox()
    assert found.lower < found.estimate < found.upper
    assert found.power == 1
    assert found.formula == c.formula


def same_model(c, other):
    close(other.predict(NEW), c.fit.predict(NEW))
    close(other.score(), c.fit.score())
    close(other.estimate("b[x] / b[z]").fillna(0), c.fit.estimate("b[x] / b[z]").fillna(0))
    close(other.curve("x", AT).turning_points().estimate, c.curve.turning_points().estimate)
    assert str(ps.table(other)) == str(ps.table(c.fit))
    assert str(other.equation()) == str(c.fit.equation())
    assert repr(other.method) == repr(c.fit.method) or other.method.alpha == pytest.approx(
        c.fit.method.alpha
    )
    if "intervals" in c.kind.has:
        close(*(fit.intervals(NEW, **c.own).astype(float) for fit in (other, c.fit)))


@covers("Fit.save ps.load pickle")
def saved_and_pickled(c):
    c.fit.save("model.json")
    same_model(c, ps.load("model.json"))
    same_model(c, pickle.loads(pickle.dumps(c.fit)))


@covers("ps.scan")
def streamed(c):
    DATA.to_csv("data.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:  # so that this file is too large to hold
        patch.setattr(text, "CHUNK_BYTES", 2000)
        patch.setattr(stored, "HELD_BYTES", 500)
        patch.setattr(stored, "BLOCK_BYTES", 2000)
        same_model(c, c.refit(data=ps.scan("data.csv")))


@covers("PolynomialRegressor")
def scikit_learn(c):
    """It takes a method and weights, and the other options leave the curve alone."""
    if c.absorbed:
        pytest.skip("the estimator takes no formula, so it cannot be asked to absorb effects")
    if c.family:
        pytest.skip("the estimator takes no family")
    sigma = c.options.get("sigma")
    if "stated" in c.kind.has:
        own = SHARED[np.ix_(USED.index, USED.index)] if c.shared else c.weights**-0.5
        sigma = sigma | {"y": own} if isinstance(sigma, dict) else own
    model = PolynomialRegressor(**{key: c.options.get(key) for key in ("method", "constraints")})
    model.fit(USED[["x", "z", "g"]], c.y, USED.w if "weights" in c.options else None, sigma)
    close(model.predict(NEW[["x", "z", "g"]]), c.fit.predict(NEW), 1e-6)


@covers("polysym.fit polysym.predict")
def command_line(c):
    DATA.to_csv("data.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    np.savetxt("cov.csv", SHARED, delimiter=",")
    if c.kind.flags is None:
        c.fit.save("model.json")
    else:
        flags = [*c.kind.flags.split(), "--format", "json", "--save", "model.json"]
        found = json.loads(command("fit", "data.csv", c.formula, *flags))
        close(c.limited(pd.DataFrame(found["coefficients"])), c.fit.params)
        keys = {"errors": "covariance fvalue", "squares": "ssr rsquared", "likelihood": "aic"}
        for word, names in keys.items():
            assert all((name in found) == (word in c.kind.has) for name in names.split())
        described = {"method", "family", "constraints"} & c.options.keys() or c.kind.has.startswith(
            STATED
        )
        assert ("method" in found) == bool(described)
        assert ("chi_square" in found) == ("stated" in c.kind.has)
    own = [f"--{name}={value}" for name, value in c.own.items()]
    rows = pd.read_csv(io.StringIO(command("predict", "model.json", "new.csv", *own)))
    close(rows.fit, c.fit.predict(NEW))
    assert ("ci_lower" in rows) == ("intervals" in c.kind.has)
    if "ci_lower" in rows:
        c.limited(rows, "ci_lower", "ci_upper", "fit")


case_of = cache(Case)


@pytest.fixture(params=KINDS)
def case(request, tmp_path, monkeypatch):
    kind = KINDS[request.param]
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        # Robust errors say nothing of one row's scatter, and calls that need it say so.
        warnings.simplefilter("ignore", kind.warns or ps.AssumptionWarning)
        yield case_of(kind)


@pytest.mark.parametrize("call", CALLS)
def test_call(case, call):
    check, members, needs = CALLS[call]
    if needs <= set(case.kind.has.split()):
        check(case)
        return
    with pytest.raises(ps.ModelError, match=r"(?s)[.:] \w.*\.$"):  # a cause, then a cure
        check(case)
    for member in members:  # the check stopped at its first call, and the rest must refuse too
        if member.startswith("Fit.") and member not in ("Fit.intervals", "Fit.test"):
            with pytest.raises(ps.ModelError):
                getattr(case.fit, member.removeprefix("Fit."))()


def test_a_loaded_model_answers_or_asks_for_its_rows(case):
    case.fit.save("model.json")
    loaded = ps.load("model.json")
    for name in (name for name in dir(loaded) if not name.startswith(("_", "plot"))):
        member = getattr(ps.Fit, name)
        if callable(member) and any(
            each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
            for each in list(inspect.signature(member).parameters.values())[1:]
        ):
            continue  # it needs an argument, and `same_model` gives it one
        with contextlib.suppress(ps.ModelError):
            found, live = (getattr(fit, name) for fit in (loaded, case.fit))
            if callable(member):
                arguments = ["x"] if name == "curve" else []
                found, live = found(*arguments), live(*arguments)
            if isinstance(live, float):
                assert found == pytest.approx(live, rel=1e-9, abs=0), name
            elif name != "summary":  # whose findings need the rows
                assert str(found) == str(live), name


@pytest.mark.parametrize("kind", [ps.Fit, ps.Curve, ps.Surface, ps.Equation])
def test_every_public_member_is_covered(kind):
    public = {f"{kind.__name__}.{name}" for name in dir(kind) if not name.startswith("_")}
    covered = {member for _, members, _ in CALLS.values() for member in members}
    assert public == {member for member in covered if member.startswith(f"{kind.__name__}.")}


def test_every_method_is_a_kind():
    exported = [getattr(ps, name) for name in ps.__all__]
    methods = {item for item in exported if hasattr(item, "solve") and hasattr(item, "describe")}
    assert methods == {type(k.options["method"]) for k in KINDS.values() if "method" in k.options}


PAGE = Path(__file__).parents[1] / "docs" / "which-fit.md"
COLUMNS = {
    "Tests": "Fit.bse Fit.test Fit.anova",
    "Intervals": "Fit.intervals",
    "R²": "Fit.rsquared",
    "AIC": "Fit.aic",
    "Diagnostics": "Fit.diagnostics Fit.lack_of_fit Fit.press",
}
SPECIAL = "chi_square effects deviance plot_path plot_loss robustness_weights"
ROWS = {  # a row of the manual's table, and a kind that stands for it
    "Least squares, with any `weights` or `cov`": "weighted HC3",
    "Known uncertainties": "known",
    "Known uncertainties in x too": "errors in x",
    "Panel, with absorbed effects": "absorbed",
    "Binomial, Poisson or gamma": "logit",
    "Quasi-Poisson": "weighted quasi-Poisson",
    "Through a point": "constrained",
    "A shape that changes the curve": "shape that binds",
    "Robust": "MM",
    "Quantile": "quantile",
    "Minimax": "minimax",
    "Ridge, lasso or elastic net": "ridge",
    "Gradient descent": "descent",
    "Gradient descent that stops short": "unfinished descent",
}


def support(kind):
    """Return a kind's cells in the manual's table, from what `test_call` holds it to."""
    has = set(kind.has.split())
    answered = {name for _, members, needs in CALLS.values() if needs <= has for name in members}
    ticks = ["yes" if set(members.split()) <= answered else "–" for members in COLUMNS.values()]
    return (*ticks, ", ".join(f"`{name}`" for name in SPECIAL.split() if f"Fit.{name}" in answered))


def page_with_support_table():
    rows = [["Kind", *COLUMNS, "Also"], ["---", *[":-:"] * len(COLUMNS), "---"]]
    rows += [[label, *support(KINDS[name])] for label, name in ROWS.items()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    before, _, after = re.split(r"(?m)(^\| Kind \|.*\n(?:\|.*\n)*)", PAGE.read_text("utf-8"))
    return before + table + after


def test_the_manual_says_what_each_kind_gives():
    assert set(map(support, KINDS.values())) == {support(KINDS[name]) for name in ROWS.values()}
    assert PAGE.read_text("utf-8") == page_with_support_table(), "run python tests/test_contract.py"


if __name__ == "__main__":
    PAGE.write_text(page_with_support_table(), "utf-8")
