"""C in single precision: compiled, run, and held to the error that its comment states."""

import ctypes
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import program

import polysym as ps

STRICT = [
    "-std=c99",
    "-O2",
    "-Wall",
    "-Wextra",
    "-Wdouble-promotion",
    "-Wfloat-conversion",
    "-Werror",
]


def table(seed, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.uniform(-2, 2, n)})
    frame["g"], frame["k"] = rng.choice(["a", "b", "c"], n), rng.choice([0.1, 0.2, 0.7], n)
    frame["year"] = rng.integers(1900, 2021, n).astype(float)
    frame["stamp"] = 1.7e9 + frame.x * 1e7
    frame["tiny"], frame["far"] = frame.x * 1e-12, frame.x + 500 * (frame.g == "b")
    signal = 3 * np.sin(frame.x) + frame.x * frame.z + (frame.g == "b") * frame.x
    frame["y"] = 40 + signal + 5 * np.sin(frame.year / 25) + rng.normal(size=n)
    return frame.assign(yes=frame.y + 4 * rng.normal(size=n) > 42, count=frame.y.round())


DATA = table(0, 300)
MODELS = {
    "y ~ poly(year, 7)": {},
    "y ~ poly(stamp, 6)": {},
    "y ~ poly(tiny, 8)": {},
    "y ~ 0 + I(x**3) + I(x**7)": {},
    "y ~ poly(x, z, year, degree=4)": {},
    "y ~ g * poly(x, 3) + C(k) + C(z > 0.1)": {},
    "y ~ g * poly(far, 5)": {},
    "y ~ poly(x, 3) | g": {},
    "y ~ log(x) + sqrt(x) + I(1 / x) + I(z % 0.7) + I(2**z) + np.maximum(z, 0.5) + np.sign(z)"
    " + np.where(~(x > 3), np.tanh(z), abs(z)) + I((g != 'a') * x) + np.cbrt(z)": {},
    "y ~ g * bs(stamp, df=6) + cr(year, df=4, constraints='center')": {},
    "y ~ piecewise(x, 2, breaks=[3.1, 7], smooth=None) * z": {},
    "np.log(y) ~ poly(year, 4)": {},
    "yes ~ poly(year, 4) + z": {"family": "binomial"},
    "count ~ poly(x, 3) + offset(log(year))": {"family": "poisson"},
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Each model as fitted and as loaded: the fit, how it predicts, and its code."""
    found, path = [], tmp_path_factory.mktemp("single") / "model.json"
    for formula, options in MODELS.items():
        fit = ps.fit(formula, DATA, **options)
        fit.save(path)
        scale = {"back_transform": "mean"} if formula.startswith("np.log") else {}
        for each in (fit, ps.load(path)):
            code = each.equation().code("c", name=f"fit{len(found)}", dtype="float32", **scale)
            found.append((fit, scale, code))
    return found


def compiled(codes, folder, fused):
    flags = ["-ffp-contract=fast" if fused else "-ffp-contract=off"]
    if fused and platform.machine() == "x86_64":
        if " fma " not in "".join(p.read_text() for p in Path("/proc").glob("cpuinfo")):
            pytest.skip("needs a processor with fused multiply-add")
        flags.append("-mfma")
    (folder / "fit.c").write_text("".join(codes))
    command = [program("gcc"), *STRICT, *flags, "-shared", "-fPIC", "fit.c", "-ofit.so", "-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return ctypes.CDLL(str(folder / "fit.so"))


def called(library, code, frame):
    name, parameters = re.search(r"^float (\w+)\((.*)\)", code, re.M).groups()
    function, columns = library[name], re.findall(r"(\w+)(?:,|$)", parameters)
    function.restype = ctypes.c_float
    rows = frame[columns].itertuples(index=False)
    given = ([v.encode() if isinstance(v, str) else ctypes.c_float(v) for v in r] for r in rows)
    return np.array([function(*row) for row in given])


def stated(code, place):
    found = re.search(rf"(\S+) {place}", code)
    return found and float(found[1])


@pytest.mark.parametrize("fused", [False, True])
def test_the_stated_error_holds_and_is_close(exported, tmp_path, fused):
    library = compiled([code for *_, code in exported], tmp_path, fused)
    new = table(1, 3000)
    new["year"] += np.random.default_rng(2).uniform(0, 1, len(new))
    for name in ("x", "z", "year"):
        ends = DATA[name].groupby(DATA.g)
        new = new[new[name].between(new.g.map(ends.min()), new.g.map(ends.max()))]
    for fit, scale, code in exported:
        assert "double" not in code
        assert "cannot carry" not in code
        for frame, place in ((DATA, "on the fitted rows"), (new, "within the ranges")):
            if bound := stated(code, place):
                right = fit.predict(frame, "allow", **scale)
                error = np.abs(called(library, code, frame) - right).max()
                assert error <= bound <= 30 * error, code
        assert stated(code, "within the ranges")


def test_a_loaded_model_claims_nothing_of_the_rows(exported):
    (*_, fitted), (*_, loaded) = exported[:2]
    assert stated(fitted, "on the fitted rows")
    assert not stated(loaded, "on the fitted rows")
    assert stated(fitted, "within the ranges") == stated(loaded, "within the ranges")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": 1.7e9 + DATA.x * 100}, "holds 'x' only in steps of 128"),
        ({"y": 1e8 + DATA.y}, "holds 'y' only in steps of 8"),
    ],
)
def test_a_fit_that_floats_cannot_carry_says_so(change, cause, tmp_path):
    data = DATA.assign(**change)
    fit = ps.fit("y ~ poly(x, 4)", data)
    with pytest.warns(ps.PrecisionWarning, match=f"cannot carry this fit.*{cause}"):
        code = fit.equation().code("c", dtype="float32")
    assert "// Single precision cannot carry this fit." in code
    error = np.abs(called(compiled([code], tmp_path, False), code, data) - fit.fittedvalues).max()
    assert 0.1 * fit.resid.std() < error <= stated(code, "on the fitted rows")


def test_curves_and_derivatives_export(tmp_path):
    curve = ps.fit("y ~ poly(year, 5) + z", DATA).curve("year")
    code = curve.derivative().code("c", dtype="float32")
    found = called(compiled([code], tmp_path, False), code, DATA)
    error = np.abs(found - curve.slope(DATA.year).iloc[:, 0].to_numpy()).max()
    assert error <= stated(code, "within the ranges") < 1e-4


def test_what_floats_cannot_hold_is_refused():
    def export(formula, **change):
        return ps.fit(formula, DATA.assign(**change)).equation().code("c", dtype="float32")

    for change in ({"y": DATA.y * 1e40}, {"x": DATA.x * 1e40}):
        with pytest.raises(ps.ModelError, match="float cannot hold"):
            export("y ~ bs(x, df=4)", **change)
    with pytest.raises(ps.ModelError, match="cannot tell the levels"):
        export("y ~ x + C(k)", k=10**9 + (DATA.z > 0))
    with pytest.raises(ps.ModelError, match="Polynomial has none"):
        ps.Polynomial([1, 2]).code("c", dtype="float32")
    with pytest.raises(ps.OptionError, match="dtype= is for"):
        ps.fit("y ~ x", DATA).equation().code("r", dtype="float32")
    with pytest.raises(ps.OptionError, match="float32"):
        ps.fit("y ~ x", DATA).equation().code("c", dtype="half")
