"""Other machines: Windows' streams, other BLAS libraries, and no threads."""

import threading
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController

import polysym as ps
from polysym import threads


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x, z, g = rng.uniform(-2, 2, 90), rng.uniform(1, 2, 90), np.tile(list("abc"), 30)
    y = 30 + x**4 - 2 * x**2 + z**2 + rng.normal(0, 0.3, 90)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(40 * x, "D")
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y, "day": day, "far": 1e9 + 1e7 * x})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, 11)",
        "log(y) ~ poly(far, 4) * g",
        "y ~ poly(day, 5)",
        "I(-1/y) ~ (x >= 0) * I(z - 1) + I(x != 1e-9):I(x**4) + I(z <= 1.5) + I(z**-4)",
        "I(y**4) ~ bs(x, df=5) + sqrt(z) + C(g, Sum)",
        "y ~ poly(x, z, degree=4)",
    ],
)
def test_every_result_prints_in_cp1252(data, formula):
    fit = ps.fit(formula, data)
    results = [fit, fit.summary(), fit.equation(), fit.conditioning(), fit.diagnostics()]
    results += [ps.table(fit), ps.table(fit, fit), ps.table(fit.coefficients())]
    results += [ps.table(fit.anova("term")), fit.equation(form="errors")]
    if variable := next((name for name in ("x", "far", "day") if f"poly({name}" in formula), None):
        curve = fit.curve(variable)
        results += [curve, curve.shape_test(), curve.derivative(4), curve.antiderivative()]
    if "x, z" in formula:
        results += [fit.surface(), ps.select_degree("y ~ far", data)]
    for text in map(str, results):
        assert text.encode("cp1252", "replace").decode("cp1252") == text


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("I(z > 1.5) ~ x", {"family": "binomial"}),
        ("I(1 * (z > 1.5)) ~ x + offset(log(far))", {"family": "poisson", "cov": "HC1"}),
        ("y ~ x | g", {}),
        ("y ~ x", {"method": ps.Robust()}),
        ("y ~ x", {"method": ps.Quantile(0.7)}),
        ("y ~ x", {"method": ps.Minimax()}),
    ],
)
def test_every_kind_of_fit_prints_in_cp1252(data, formula, options):
    fit = ps.fit(formula, data, degree=2, **options)
    results = [fit, fit.summary(), fit.equation(), ps.table(fit), ps.table(fit, fit)]
    results += [fit.curve(), fit.curve().derivative(), fit.surface()]
    if "family" in options:
        results += [ps.table(fit.anova()), ps.select_degree(formula, data, [1, 2], **options)]
    for text in map(str, results):
        assert text.encode("cp1252", "replace").decode("cp1252") == text


def test_high_powers_are_spelt_alike(data):
    lines = ps.fit("y ~ x", data, degree=4).summary().splitlines()
    assert [line.split()[0] for line in lines if line[:1] == "x"] == ["x", "x^2", "x^3", "x^4"]


@pytest.mark.parametrize("mark", "#$%&_{}^~\\'\"")
def test_a_plot_draws_any_mark_in_a_name(small, mark):
    from matplotlib.figure import Figure

    name, figure = f"a{mark}b", Figure(dpi=20)
    ax = ps.fit(f"y ~ `{name}`", small.rename(columns={"x": name}), degree=2).plot(figure.gca())
    figure.savefig(BytesIO())
    assert ax.get_xlabel().replace(r"\$", "$") == name


@pytest.mark.parametrize(("limit", "count"), [("", 6), ("2", 2), ("64", 6)])
def test_an_unseen_blas_leaves_the_cpu_count(monkeypatch, limit, count):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    with threads.borrowed_threads() as found:
        assert found == count


class OpenMPBlas(threading.local):
    """Stands for a library whose limit, as OpenMP's, is each thread's own."""

    user_api, threading_layer, prefix, num_threads = "blas", "openmp", "libopenblas", 4
    filepath = "libopenblas.so"

    def info(self, **_):
        return {"user_api": "blas", "prefix": self.prefix, "num_threads": self.num_threads}

    def set_num_threads(self, count):
        self.num_threads = count


def test_an_openmp_blas_is_limited_in_each_worker(monkeypatch):
    library, controller = OpenMPBlas(), ThreadpoolController()
    controller.lib_controllers = [library]
    monkeypatch.setattr(threads, "_blas", lambda: controller)
    seen = set(threads.in_threads(lambda _: (threading.get_ident(), library.num_threads), range(9)))
    assert threading.get_ident() not in dict(seen)
    assert ({limit for _, limit in seen}, library.num_threads) == ({1}, 4)


@pytest.mark.parametrize("in_file", [False, True])
def test_a_fit_needs_no_threads(monkeypatch, tmp_path, in_file):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    x = np.arange(1_200_000) % 100  # enough to be shared among threads
    data = pd.DataFrame({"x": x, "y": 2 + 3 * x * x})
    if in_file:
        monkeypatch.setattr("polysym.io.files.text.CHUNK_BYTES", 3_000_000)
        data.to_csv(data := tmp_path / "rows.csv", index=False)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with ThreadpoolController().limit(limits=2):
        assert ps.fit("y ~ x", data, degree=2).params.tolist() == [2, 0, 3]
