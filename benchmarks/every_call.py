"""Time each public call at a usual size and at ten times it: `python benchmarks/every_call.py`.

Times are the best of a few, in processor time over all threads. Growth is the second time over the
first, so a call that is linear in its job stays near 10 or below. A fit's job grows with its rows
and the square of its terms. The command line runs in this process, so its times leave out the
imports. Arguments pick calls by words, as in `estimator MM`.
"""

import io
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main as command_line
from polysym.sklearn import PolynomialRegressor

# A kind of fit: its formula, its options in the library, and the same on the command line.
CUBIC = "y ~ poly(x, 3)"
KINDS = {
    "plain": (CUBIC, {}, ""),
    "weights": (CUBIC, {"weights": "1 / uy**2"}, "--weights 1/uy**2"),
    "clusters": (CUBIC, {"cov": ps.Cluster("id")}, "--cluster id"),
    "two-way clusters": (CUBIC, {"cov": ps.Cluster("id", "t")}, "--cluster id --cluster t"),
    "HAC": (CUBIC, {"cov": ps.HAC()}, "--hac auto"),
    "splines": ("y ~ bs(x, df=8)", {}, ""),
    "lasso": (CUBIC, {"method": ps.Lasso()}, "--method lasso"),
    "gradient descent": (CUBIC, {"method": ps.GradientDescent()}, None),
    "logit": ("event ~ poly(x, 3) + z", {"family": "binomial"}, "--family binomial"),
    "Poisson": ("n ~ poly(x, 3) + z", {"family": "poisson"}, "--family poisson"),
    "gamma": (CUBIC, {"family": "gamma"}, "--family gamma"),
    "absorbed": (CUBIC + " | id + t", {"cov": ps.Cluster("id")}, "--cluster id"),
    "Huber": (CUBIC, {"method": ps.Robust("huber")}, "--method huber"),
    "MM": (CUBIC, {"method": ps.Robust()}, "--method mm"),
    "quantile": (CUBIC, {"method": ps.Quantile(0.9)}, "--quantile 0.9"),
    "minimax": (CUBIC, {"method": ps.Minimax()}, "--method minimax"),
    "sigma": (CUBIC, {"sigma": "uy"}, "--sigma uy"),
    "errors in x": (CUBIC, {"sigma": {"y": "uy", "x": "ux"}}, "--sigma uy --sigma x=ux"),
    "through a point": (CUBIC, {"constraints": ps.Through(1, 9)}, "--through 1 9"),
    "a shape": (CUBIC, {"constraints": ps.Shape("increasing")}, "--shape increasing"),
    "given breaks": ("y ~ piecewise(x, 1, breaks=[4, 7])", {}, ""),
    "one break": ("y ~ piecewise(x, 1, breaks=1)", {}, ""),
    "two breaks": ("y ~ piecewise(x, 1, breaks=2)", {}, ""),
    "one jump": ("y ~ piecewise(x, 1, breaks=1, smooth=None)", {}, ""),
    "one break, Poisson": ("n ~ piecewise(x, 1, breaks=1)", {"family": "poisson"}, None),
    "FP2": ("y ~ fp(x, 2)", {}, ""),
    "mixture": ("y ~ p + q + r", {"degree": 2}, "--degree 2"),
}
REPORTED = ("plain", "logit", "absorbed", "MM", "quantile", "errors in x", "a shape", "one break")
CHOSEN = ("logit", "absorbed", "MM", "quantile", "minimax", "errors in x", "a shape")


def table(rows):
    rng = np.random.default_rng(rows)
    x, z = 0.2 + 10 * rng.beta(2, 3, rows), rng.normal(size=rows)
    mean, uy = np.interp(x, [0, 4, 7, 11], [0, 2, 1.5, 0]), rng.uniform(0.3, 0.6, rows)
    data = pd.DataFrame(rng.dirichlet([2, 2, 2], rows), columns=["p", "q", "r"])
    return data.assign(
        x=x,
        z=z,
        y=9 + mean - 0.05 * z * z + uy * rng.standard_t(8, rows),
        n=rng.poisson(np.exp(mean)),
        event=rng.binomial(1, 1 / (1 + np.exp(1 - mean))),
        ux=rng.uniform(0.05, 0.15, rows),
        uy=uy,
        dose=x.round(1),
        id=np.arange(rows) // 10,
        t=rng.integers(20, size=rows),
        g=rng.choice(list("abcd"), rows),
    )


def drawn(plot):
    plot()
    plt.savefig(io.BytesIO())
    plt.close("all")


def run(*arguments, flags=""):
    result = CliRunner().invoke(command_line, [*map(str, arguments), *flags.split()])
    if result.exit_code:
        raise RuntimeError(result.output) from result.exception


def uncached(*arguments, **options):
    """Return a maker of copies of a fit that have answered nothing yet. It fits when first used."""
    fit = cache(lambda: ps.fit(*arguments, **options))

    def copy():
        rebuild, parts = fit().__reduce__()
        return rebuild(*parts)

    return copy


def sharing(make, folder):
    """Return the calls that turn a fit into something to show or keep."""
    saved = cache(lambda: make().save(folder / "model.json") or folder / "model.json")
    return {
        "equation, LaTeX": lambda: make().equation().latex(),
        "exported code": lambda: make().equation().code("python"),
        "table, LaTeX": lambda: ps.table(make()).latex(),
        "notebook display": lambda: make()._repr_html_(),
        "conditioning": lambda: str(make().conditioning()),
        "anova by term": lambda: make().anova("term"),
        "anova by variable": lambda: make().anova("variable"),
        "save": lambda: make().save(folder / "again.json"),
        "load": lambda: ps.load(saved()),
    }


def kinds(rows, folder):
    data, file, calls = table(rows), folder / "rows.parquet", {}
    data.to_parquet(file)

    def estimator(**options):
        return PolynomialRegressor(3, **options).fit(data[["x"]], data.y).predict(data[["x"]])

    def report(make):
        return make().report(folder / "report.html")

    def predict(name, make):
        if not (model := folder / f"{name}.json").exists():
            make().save(model)
        run("predict", model, file, "-o", folder / "predicted.csv")

    for name, (formula, options, flags) in KINDS.items():
        calls[f"{name}"] = lambda f=formula, o=options: ps.fit(f, data, **o).params
        if name in REPORTED:
            calls[f"report, {name}"] = partial(report, make := uncached(formula, data, **options))
            calls[f"command: predict, {name}"] = partial(predict, name, make)
        if name in CHOSEN:
            bare = formula.replace("poly(x, 3)", "x").replace(" + z", "")
            calls[f"select_degree, {name}"] = partial(ps.select_degree, bare, data, **options)
        if flags is not None:
            calls[f"command: {name}"] = partial(run, "fit", file, formula, flags=flags)
        if formula == CUBIC and options.keys() <= {"method", "constraints"}:
            calls[f"estimator: {name}"] = partial(estimator, **options)
    for name, sigma in {"sigma": data.uy, "errors in x": {"y": data.uy, "x": data.ux}}.items():
        calls[f"estimator: {name}"] = partial(
            PolynomialRegressor(3).fit, data[["x"]], data.y, sigma=sigma
        )
    calls["command: --select"] = partial(run, "fit", file, "y ~ x + z + uy", flags="--select bic")
    calls["command: --estimate"] = partial(run, "fit", file, CUBIC, flags="--estimate 1/b[x]")
    return calls


def by_rows(rows, folder):
    data = table(rows)
    one, two = uncached(CUBIC, data), uncached("y ~ x + z", data, degree=2)
    line, rounded, ready = ps.fit("y ~ x", data), uncached("y ~ dose", data), one()
    logit = uncached("event ~ poly(x, 2) + z", data, family="binomial")
    grouped, moved = uncached("y ~ g * poly(x, 2)", data), uncached("y ~ z * x + x^2", data)
    panel, blend = uncached(CUBIC + " | id + t", data), uncached("y ~ p + q + r", data, degree=2)
    broken, powered = uncached(KINDS["one break"][0], data), uncached("y ~ fp(x, 2)", data)
    spline, rooted = uncached("y ~ bs(x, df=8)", data), uncached("sqrt(y) ~ poly(x, 2)", data)
    other = uncached("n ~ x + z", data, degree=2)
    return {
        "design matrix": lambda: ps.design_matrix("x + z", data, degree=3),
        "predict": lambda: two().predict(data),
        "predict one row": lambda: ready.predict(0.5),
        "intervals, logit": lambda: logit().intervals(data),
        "predict, absorbed": lambda: panel().predict(data),
        "effects": lambda: panel().effects(),
        "score": lambda: one().score(),
        "anova": lambda: one().anova(),
        "anova, logit": lambda: logit().anova(),
        "ps.anova": lambda: ps.anova(line, ready),
        "estimate": lambda: one().estimate("-b[x] / (2 * b[x**2])"),
        "lack of fit": lambda: rounded().lack_of_fit(),
        "press": lambda: two().press,
        "boxcox": lambda: two().boxcox(),
        "select_terms": lambda: ps.select_terms("y ~ x + z + uy", data).fit,
        "select_terms, Poisson": lambda: ps.select_terms("n ~ x + z + uy", data, family="poisson"),
        "select_terms by press": lambda: ps.select_terms("y ~ x + z + uy", data, by="press"),
        "degree by tolerance": lambda: ps.select_degree(
            "log(x) ~ x", data, tolerance=0.2, method=ps.Minimax()
        ),
        "breaks": lambda: broken().breaks(),
        "powers": lambda: powered().powers(),
        "spline's code": lambda: spline().equation().code("sql"),
        "back-transformed": lambda: rooted().intervals(data, back_transform="mean"),
        "back-transformed plot": lambda: drawn(partial(rooted().plot, back_transform="mean")),
        "diagnostics": lambda: str(one().diagnostics()),
        "turning points": lambda: one().curve().turning_points(),
        "turning point test": lambda: grouped().curve("x", by="g").turning_point_test(),
        "turning point slope": lambda: moved().curve("x").turning_point_slope("z"),
        "shape test": lambda: one().curve().shape_test(),
        "average slope": lambda: one().curve().average_slope(),
        "observed curve": lambda: two().curve("x", observed=True).turning_points(),
        "observed curve, logit": lambda: logit().curve("x", observed=True).turning_points(),
        "observed plot, logit": lambda: drawn(logit().curve("x", observed=True).plot),
        "odds ratios": lambda: logit().curve("x").ratio([2, 6], reference=4),
        "congruence": lambda: two().surface().congruence(centre=0),
        "surface optimum": lambda: two().surface().optimum(),
        "mixture's optimum": lambda: blend().surface().optimum(),
        "joint optimum": lambda: ps.optimum({two(): ps.Maximum(9, 12), other(): ps.Minimum(1, 7)}),
        "plot": lambda: drawn(one().plot),
        "residual plots": lambda: drawn(one().diagnostics().plot),
        "contour plot": lambda: drawn(two().surface().plot),
        "mixture's contours": lambda: drawn(blend().surface().plot),
        "ps.report, Word": lambda: ps.report(folder / "a.docx", "# A", one(), ps.table(one())),
        "float32 code": lambda: one().equation().code("c", dtype="float32"),
        "table, Word": lambda: ps.table(line, one()).save(folder / "table.docx"),
        "table, Excel": lambda: ps.table(line, one()).save(folder / "table.xlsx"),
        **sharing(one, folder),
    }


def by_terms(terms, folder):
    count, degree = {100: (4, 5), 1000: (10, 4)}[terms]  # 126 and 1,001 terms
    values = np.random.default_rng(0).normal(size=(5000, count + 1))
    data = pd.DataFrame(values, columns=["y", *(f"x{k}" for k in range(count))])
    return {
        "fit": lambda: ps.fit("y ~ .", data, degree=degree).coefficients(),
        "quantile, a degree lower": lambda: ps.fit(
            "y ~ .", data, degree=degree - 1, method=ps.Quantile()
        ),
        **sharing(uncached("y ~ .", data, degree=degree), folder),
    }


def by_candidates(terms, _folder):
    count = {20: 5, 200: 19}[terms]  # full quadratics of 20 and 209 terms
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, count))).add_prefix("x")
    data["y"] = rng.normal(data.x0 + data.x1 * data.x2 + data.x0**2)
    choose = partial(ps.select_terms, "y ~ .", data)
    return {
        **{f"select_terms by {by}": partial(choose, by=by) for by in ("bic", "press", "p")},
        "select_terms, HC3": partial(choose, by="p", cov="HC3"),
    }


def by_groups(groups, folder):
    data, file = table(30 * groups), folder / "groups.csv"
    data["g"] = [f"site {k % groups}" for k in range(len(data))]
    data.to_csv(file, index=False)
    each = partial(ps.fit_each, "y ~ poly(x, 2)", data, by="g")
    joint = uncached("y ~ g * poly(x, 2)", data)
    responses = np.random.default_rng(0).normal(size=(len(data), groups))
    return {
        "one model": lambda: ps.fit("y ~ g * poly(x, 2)", data).coefficients(),
        "one model's display": lambda: joint()._repr_html_(),
        "one model's equation": lambda: joint().equation().latex(),
        "one model's turning points": lambda: joint().curve("x", by="g").turning_points(),
        "one model's report": lambda: joint().report(folder / "joint.html"),
        "fit_each": lambda: each().coefficients(),
        "fit_each, Huber": lambda: each(method=ps.Robust("huber")).params,
        "fit_each, intervals": lambda: each().intervals(data),
        "fit_each, equations": lambda: each().equations(),
        "fit_each, turning points": lambda: each().turning_points(),
        "fit_each, degree": lambda: ps.fit_each("y ~ x", data, by="g", degree="auto").params,
        "fit_each, calibration": lambda: ps.fit_each("dose ~ x", data, by="g").calibration(data),
        "fit_each, table": lambda: ps.table(each()).latex(),
        "fit_each, report": lambda: each().report(folder / "groups.html"),
        "fit_each, plot": lambda: drawn(each().plot),
        "fit_each, save and load": lambda: each().save(to := folder / "m.json") or ps.load(to),
        "command: --by": partial(run, "fit", file, "y ~ poly(x, 2)", flags="--by g"),
        "estimator: responses": lambda: PolynomialRegressor().fit(data[["x"]], responses).coef_,
    }


def by_unknowns(count, folder):
    rng, x = np.random.default_rng(0), np.repeat([0.0, 1, 2, 5, 10, 20, 50, 100], 3)
    standards = {"x": x, "y": rng.normal(2 * x - 0.002 * x * x, 0.1 + 0.03 * x)}
    readings, model, file = rng.uniform(0, 190, count), folder / "model.json", folder / "plate.csv"
    pd.DataFrame({"y": readings}).to_csv(file, index=False)
    assay = uncached("y ~ x", standards, degree=2, weights="1 / (3 + x)**2")
    assay().save(model)
    pd.DataFrame(standards).to_csv(known := folder / "standards.csv", index=False)
    return {
        "select_weights": lambda: ps.select_weights("y ~ x", standards, degree=2).fit,
        "solve": lambda: assay().curve().solve(readings),
        "calibration": lambda: assay().curve().calibration(readings).unknowns,
        "its report": lambda: assay().curve().calibration(readings).report(folder / "a.html"),
        "command: --calibrate": partial(
            run, "fit", known, "y ~ x", "--unknowns", file, flags="--calibrate --weights auto"
        ),
        "command: solve": partial(run, "solve", model, file),
        "command: code": partial(run, "code", model, "c", flags="--dtype float32"),
    }


def by_covariances(cells, _folder):
    data = table(round(cells**0.5))
    matrix = np.diag(data.uy**2) + 0.01
    return {"sigma as a matrix": lambda: ps.fit(CUBIC, data, sigma=matrix).bse}


JOBS = [
    (kinds, 10_000, "rows"),
    (by_rows, 10_000, "rows"),
    (by_terms, 100, "terms"),
    (by_candidates, 20, "candidates"),
    (by_groups, 20, "groups"),
    (by_unknowns, 200, "unknowns"),
    (by_covariances, 100_000, "covariances"),
]


def seconds(call, *arguments):
    """Return the least of up to 20 runs. The first may import, so only a long one stands alone."""
    times = []
    while len(times) < 20 and sum(times) < (0.1 if times[1:] else 4):
        begun = time.process_time()
        call(*arguments)
        times.append(time.process_time() - begun)
    return min(times)


def main(*words):
    plt.switch_backend("Agg")
    warnings.simplefilter("ignore", ps.PolysymWarning)
    print("| Interface | Call | Usual size | ms | ms at ten times | Growth |\n" + "|---" * 6 + "|")
    for job, size, unit in JOBS:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            small, large = job(size, Path(first)), job(10 * size, Path(second))
            for name in sorted(small, key=lambda name: name.rpartition(": ")[0]):
                interface, _, call = name.rpartition(": ")
                label = f"| {interface or 'library':9} | {call:26} | {size:,} {unit} |"
                if all(word in label for word in words):
                    a, b = (1e3 * seconds(calls[name]) for calls in (small, large))
                    print(f"{label} {a:7.1f} | {b:7.1f} | {b / a:4.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
