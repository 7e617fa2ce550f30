"""Exported code, run by each language's own implementation."""

import csv
import json
import sqlite3
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
from programs import program

import polysym as ps
from polysym.algebra.expression import UNARY


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(frame):
    return [list(row.values()) for row in frame.to_dict("records")]


def in_python(cases, folder):
    results = []
    for equation, frame in cases:
        scope = {}
        exec(equation.code("python"), scope)
        results += list(scope["predict"](*(frame[name] for name in frame)))
    return results


def in_r(cases, folder):
    def value(v):
        text = f"intToUtf8(c({', '.join(map(str, map(ord, v)))}))" if isinstance(v, str) else v
        return str(text).upper() if isinstance(v, bool) else str(text).replace("nan", "NA")

    script = ""
    for equation, frame in cases:
        columns = [f"c({', '.join(map(value, frame[name].tolist()))})" for name in frame]
        script += equation.code("r") + f"cat(sprintf('%.17g ', predict({', '.join(columns)})))\n"
    (folder / "fit.R").write_text(script)
    return run(program("Rscript"), "fit.R", folder=folder).replace("NA", "nan").split()


def in_c(cases, folder):
    def value(v):
        if isinstance(v, str):
            return "(char[]){" + "".join(f"(char){byte}, " for byte in v.encode()) + "0}"
        return repr(float(v)).replace("nan", "NAN")

    functions = [equation.code("c", name=f"fit{i}") for i, (equation, _) in enumerate(cases)]
    calls = [
        f'printf("%.17g ", fit{i}({", ".join(map(value, row))}));\n'
        for i, (_, frame) in enumerate(cases)
        for row in rows(frame)
    ]
    main = f"#include <stdio.h>\nint main(void) {{ {''.join(calls)} }}"
    (folder / "fit.c").write_text("".join(functions) + main)
    run(program("gcc"), "-std=c99", "-Wall", "-Werror", "fit.c", "-ofit", "-lm", folder=folder)
    return run("./fit", folder=folder).split()


def in_js(cases, folder):
    blocks = [
        f"(() => {{ {equation.code('js')} "
        f"for (const row of {json.dumps(rows(frame))}) console.log(predict(...row)); }})();\n"
        for equation, frame in cases
    ]
    assert "<script" not in "".join(equation.code("js") for equation, _ in cases)
    (folder / "fit.js").write_text('"use strict";' + "".join(blocks))
    return run(program("node"), "fit.js", folder=folder).split()


def in_sql(cases, folder):
    results = []
    for number, (equation, frame) in enumerate(cases):
        database = sqlite3.connect(folder / f"{number}.db")
        frame.to_sql("t", database, index=False)
        database.close()
        (folder / "query.sql").write_text(
            f".nullvalue nan\nSELECT quote({equation.code('sql')}) FROM t;", encoding="utf-8"
        )
        found = run(program("sqlite3"), f"{number}.db", ".read query.sql", folder=folder)
        results += found.replace("NULL", "nan").split()
    return results


def in_excel(cases, folder):
    book, number = openpyxl.Workbook(), 0
    for equation, frame in cases:
        for row in rows(frame):
            number += 1
            cells = {}
            for column, (name, value) in enumerate(zip(frame, row, strict=True), 2):
                cell = book.active.cell(number, column, None if pd.isna(value) else value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
                cells[name] = cell.coordinate
            result = book.active.cell(number, 1, equation.code("excel", cells=cells))
            result.number_format = "0.00000000000000E+00"
    book.save(folder / "fit.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    run(program("soffice"), profile, "--headless", "--convert-to", "csv", "fit.xlsx", folder=folder)
    with open(folder / "fit.csv", encoding="latin-1", newline="") as file:
        return [row[0].replace("#N/A", "nan") for row in csv.reader(file)]


RUNNERS = {"python": in_python, "r": in_r, "c": in_c, "js": in_js, "sql": in_sql, "excel": in_excel}


def case(formula, data, columns):
    fit = ps.fit(formula, data)
    return fit.equation(), data[columns][:6], fit.fittedvalues[:6]


@pytest.fixture(scope="module")
def cases(mixed, hostile):
    made = [
        case("y ~ poly(year, 7)", mixed, ["year"]),
        case("y ~ g * poly(year, 7) + x", mixed, ["g", "year", "x"]),
        case("y ~ poly(x, z, degree=5)", mixed, ["x", "z"]),
        case("y ~ 0 + I(x**3) + I(x**7)", mixed, ["x"]),
        case("I(-x**2) ~ poly(x, 2)", mixed, ["x"]),
        case("y ~ C(g, Helmert) * x + C(k) + flag", mixed, ["g", "x", "k", "flag"]),
        case("y ~ I(year / k) + I(flag * x) + C(x > 4)", mixed, ["year", "k", "flag", "x"]),
        case(
            "y ~ I(z % 0.7) + I(2**-z) + np.minimum(z, x/9) + np.maximum(z, 0.5) + I((-z)**-3)"
            " + np.where((z > 0) & (x <= 5), x, -1) + I((z != 0) * x * (g == 'b'))"
            " + I((z < -1) | ~(x >= 3)) + np.log1p(x * 1e-12) + np.expm1(z * 1e-12)",
            mixed,
            ["z", "x", "g"],
        ),
    ]
    for name in set(UNARY) - {"logical_not"}:
        wide = name in ("sign", "floor", "ceil", "cbrt", "absolute")
        argument = "x - 5" if wide else "x" if name == "arccosh" else "x/10"
        made.append(case(f"y ~ np.{name}({argument})", mixed, ["x"]))
    rng = np.random.default_rng(0)
    odd = pd.DataFrame(rng.normal(size=(150, len(hostile))), columns=hostile).drop(columns="E")
    odd = odd.assign(level=np.resize(hostile, 150), y=rng.normal(size=150) + 9)
    fit = ps.fit("y ~ .", odd)
    inputs = odd.drop(columns="y")[: len(hostile)]
    made.append((fit.equation(), inputs, fit.fittedvalues[: len(hostile)]))
    wiggle = pd.DataFrame({"x": np.linspace(-3, 3, 200), "y": rng.normal(size=200) + 9})
    made.append(case("y ~ poly(x, 25)", wiggle, ["x"]))
    unknown = pd.DataFrame({"g": ["c", "a"], "x": [1.0, np.nan]})
    made.append((ps.fit("y ~ g + I(x > 3)", mixed).equation(), unknown, [np.nan, np.nan]))
    return made


@pytest.mark.parametrize("language", RUNNERS)
def test_exported_code_gives_the_predictions(cases, language, tmp_path):
    found = RUNNERS[language]([(equation, frame) for equation, frame, _ in cases], tmp_path)
    expected = np.concatenate([values for *_, values in cases])
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-10)


@pytest.mark.parametrize("language", ["sql", "excel"])
def test_formulas_read_dates(small, language, tmp_path):
    made = [
        case("y ~ poly(x, 3)", small.assign(x=pd.date_range(start, periods=8, freq=step)), ["x"])
        for start, step in [("2021-03-01", "40D"), ("2021-03-01 09:30:07", "13s")]
    ]
    found = RUNNERS[language]([(equation, frame) for equation, frame, _ in made], tmp_path)
    expected = np.concatenate([values for *_, values in made])
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-10)


def test_functions_take_dates_as_counts(small):
    fit = ps.fit("y ~ x + x**2", small.assign(x=pd.date_range("2021-03-01", periods=8)))
    code, scope = fit.equation().code("python"), {}
    exec(code, scope)
    assert "x_days is in days since 2021-03-01" in code
    assert scope["predict"](x_days=7) == pytest.approx(27.125, rel=1e-14)


def test_five_thousand_terms_need_no_deep_recursion(tmp_path):
    symbols = sympy.symbols("a:z") + sympy.symbols("A:D")
    polynomial = ps.Polynomial(sympy.Add(*ps.terms(symbols, 3)[:5000]), symbols)
    frame = pd.DataFrame({f"{symbol}": [1.0] for symbol in symbols})
    assert eval(str(polynomial), frame.iloc[0].to_dict()) == 5000
    for language in ("python", "js"):
        assert list(map(float, RUNNERS[language]([(polynomial, frame)], tmp_path))) == [5000]
    with pytest.raises(ps.LimitError, match="8,192"):
        polynomial.code("excel")


def test_refusals_name_the_cause(mixed):
    with pytest.raises(ps.ModelError, match="'bump'"):
        ps.fit("y ~ bump(x)", mixed, env={"bump": np.tanh}).equation().code("r")
    with pytest.raises(ps.ModelError, match="spline 'bs'"):
        ps.fit("y ~ bs(x, df=4)", mixed).equation().code("c")
    equation = ps.fit("y ~ x + z", mixed).equation()
    for language, options, message in [
        ("cobol", {}, "'python'"),
        ("c", {"name": "f(){}"}, "cannot name"),
        ("c", {"cells": {}}, "Leave it out"),
        ("excel", {"cells": {"x": "A1"}}, "each of 'x' and 'z'"),
        ("excel", {"cells": {"x": "A1", "z": "B1+1"}}, "not a cell"),
    ]:
        with pytest.raises(ps.OptionError, match=message):
            equation.code(language, **options)


DAYS = pd.Series(pd.date_range("2020-01-01", periods=3, freq="36h").repeat(4))


@pytest.mark.parametrize(
    "levels",
    [
        pd.cut(pd.Series(range(12)), [-1, 3, 7, 10]),  # the last is missing
        DAYS,
        DAYS.to_numpy("datetime64[ns]"),
        DAYS.dt.tz_localize("Europe/Paris"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS - DAYS[0],
    ],
)
def test_python_compares_intervals_dates_and_periods_as_the_fit_does(levels):
    data = pd.DataFrame({"g": levels, "y": np.arange(12.0) ** 2})
    fit, scope = ps.fit("y ~ C(g)", data), {}
    exec(fit.equation().code("python"), scope)
    expected = data.groupby("g", observed=True).y.transform("mean")
    np.testing.assert_allclose(scope["predict"](levels), expected)
    np.testing.assert_allclose(scope["predict"](levels[0]), expected[0])
    assert "g is compared as text with these labels: " in fit.equation().code("r")
    query = f"SELECT {fit.equation().code('sql')} FROM (SELECT ? AS g)"
    assert "/* Give intervals" in query
    database = sqlite3.connect(":memory:")
    found = database.execute(query, [str(fit._solution.spec.factors[0].levels[0])]).fetchone()
    database.close()
    np.testing.assert_allclose(found, expected[0])
