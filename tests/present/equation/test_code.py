"""Exported code, run by each language's own implementation."""

import csv
import json
import re
import sqlite3
import subprocess
from contextlib import ExitStack
from functools import cache, partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
from astropy import units
from databases import ENGINES
from programs import program
from statsmodels.genmod import families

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
        with np.errstate(all="ignore"):
            results += list(scope["predict"](*(frame[name] for name in frame)))
    return results


def in_r(cases, folder):
    def value(v):
        if pd.isna(v):
            return "NA"
        text = f"intToUtf8(c({', '.join(map(str, map(ord, v)))}))" if isinstance(v, str) else v
        return str(text).upper() if isinstance(v, bool) else str(text)

    script = ""
    for equation, frame in cases:
        columns = [f"c({', '.join(map(value, frame[name].tolist()))})" for name in frame]
        script += equation.code("r") + f"cat(sprintf('%.17g ', predict({', '.join(columns)})))\n"
    (folder / "fit.R").write_text(script)
    return run(program("Rscript"), "fit.R", folder=folder).replace("NA", "nan").split()


def in_c(cases, folder):
    def value(v, column):
        if pd.isna(v):
            return "NULL" if pd.api.types.infer_dtype(column) == "string" else "NAN"
        if isinstance(v, str):
            return "(char[]){" + "".join(f"(char){byte}, " for byte in v.encode()) + "0}"
        return repr(float(v))

    functions = [equation.code("c", name=f"fit{i}") for i, (equation, _) in enumerate(cases)]
    calls = [
        f'printf("%.17g ", fit{i}({", ".join(map(value, row, map(frame.get, frame)))}));\n'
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


def in_sql(query, engine, dialect, cases, folder):
    def name(text):
        quote = "`" if engine == "mariadb" else '"'
        return quote + text.replace(quote, quote * 2) + quote

    def value(v):
        text = str(int(v) if isinstance(v, bool) else v).replace("'", "''")
        text = text.replace("\\", "\\\\") if engine == "mariadb" else text
        return "NULL" if pd.isna(v) else f"'{text}'"

    def kind(column):
        if column.dtype.kind == "M":
            zone = "TZ" if column.dt.tz else ""
            return "DATETIME" if engine == "mariadb" else f"TIMESTAMP{zone}"
        kinds = {"floating": "DOUBLE PRECISION", "integer": "BIGINT", "boolean": "BOOLEAN"}
        return (kinds | {"time": "TIME"}).get(pd.api.types.infer_dtype(column), "TEXT")

    results, charset = [], " CHARSET utf8mb4" * (engine == "mariadb")
    for equation, frame in cases:
        columns = ", ".join(f"{name(c)} {kind(frame[c])}" for c in frame)
        code = equation.code("sql", dialect=dialect)
        if "'true'" not in code and dialect != "duckdb":  # arithmetic on a flag needs a number
            columns = columns.replace("BOOLEAN", "INTEGER")
        columns, code = (text.replace("`😀`", "smile") for text in (columns, code))  # not in MySQL
        values = [f"({i}, {', '.join(map(value, row))})" for i, row in enumerate(rows(frame))]
        results += query(
            [
                "DROP TABLE IF EXISTS t",
                f"CREATE TABLE t (place INTEGER, {columns}){charset}",
                f"INSERT INTO t VALUES {', '.join(values)}",
                f"SELECT {code} FROM t ORDER BY place",
            ]
        )
    assert not any(v is not None and np.isnan(float(v)) for v in results)  # NULL, never NaN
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


RUNNERS = {"python": in_python, "r": in_r, "c": in_c, "js": in_js, "excel": in_excel}
UNNAMED = ["default in duckdb", "default in postgresql"]  # with no dialect=, as for SQLite
LANGUAGES = [*RUNNERS, *ENGINES, *UNNAMED]


@pytest.fixture(scope="module")
def engines():
    with ExitStack() as stack:
        yield cache(lambda engine: stack.enter_context(ENGINES[engine]()))


@pytest.fixture
def agree(language, engines, tmp_path):
    """Check triples of an equation, its inputs and the right values."""
    engine = language.split()[-1]
    dialect = None if language in ("sqlite", *UNNAMED) else engine
    runner = RUNNERS.get(language) or partial(in_sql, engines(engine), engine, dialect)

    def check(cases):
        found = np.array(runner([triple[:2] for triple in cases], tmp_path), dtype=float)
        assert len(found) == sum(len(values) for *_, values in cases)
        for equation, _, values in cases:
            own, found = found[: len(values)], found[len(values) :]
            np.testing.assert_allclose(own, values, rtol=1e-10, err_msg=str(equation))

    return check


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
    edges = mixed[:6].assign(x=[0.2, 3, 2.999999, 6.1, 14, np.nan], year=[1980, 2000, 2030] * 2)
    for formula, columns in {
        "y ~ g * bs(x, df=5) + cr(year, df=4, constraints='center')": ["g", "x", "year"],
        "y ~ bs(log(x), df=3, degree=2) * bs(z, df=2, degree=1)": ["x", "z"],
        "y ~ piecewise(x, 0, breaks=[3, 6.1], smooth=None)": ["x"],
        "y ~ piecewise(year, 4, breaks=[2000], smooth=None)": ["year"],
    }.items():
        fit = ps.fit(formula, mixed)
        made.append((fit.equation(), edges[columns], fit.predict(edges, "allow")))
    fit = ps.fit("y ~ bs(x, df=70, degree=1)", wiggle)
    made.append((fit.equation(), wiggle[["x"]][::40], fit.fittedvalues[::40]))
    unknown = pd.DataFrame({"g": ["c", "a"], "x": [1.0, np.nan]})
    made.append((ps.fit("y ~ g + I(x > 3)", mixed).equation(), unknown, [np.nan, np.nan]))
    return made


@pytest.mark.parametrize("language", LANGUAGES)
def test_exported_code_gives_the_predictions(cases, agree):
    agree(cases)


class OnItsOwnScale:
    def __init__(self, equation, kind):
        self.code = partial(equation.code, back_transform=kind)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.filterwarnings("ignore:The fitted .* on the response's own scale")
def test_code_on_the_scale_of_the_response(mixed, agree):
    new = pd.DataFrame({"x": [2.0, 8.0, -30.0, 40.0, np.nan], "g": list("abaBa")})
    made = []
    for response in ("sqrt(y)", "I(1 / y)", "I(y - 100)", "log10(y + 1)", "log(y / (200 - y))"):
        fit = ps.fit(f"{response} ~ x + g", mixed)
        for kind in ("median", "mean"):
            values = fit.predict(new, "allow", back_transform=kind)
            made.append((OnItsOwnScale(fit.equation(), kind), new, values))
    assert made[0][2].isna().sum() == made[2][2].isna().sum() == 2
    agree(made)


@pytest.mark.parametrize("language", LANGUAGES)
def test_code_undoes_a_link(mixed, agree, language):
    data = mixed.assign(hit=np.arange(len(mixed)) * 7 % 10 < mixed.x.rank(pct=True) * 10)
    new, made = pd.DataFrame({"x": [2.0, 8.0, np.nan], "g": list("aba")}), []
    for formula, family in (
        ("y ~ poly(x, 2) + g + offset(log(x + 1) - 2)", "gamma"),
        ("y ~ x + g", families.Gamma()),
        ("hit ~ x + g", "binomial"),
        ("hit ~ x + g", families.Binomial(families.links.CLogLog())),
        ("hit ~ x + g", families.Binomial(families.links.Cauchy())),
        ("hit ~ x + g", families.Binomial(families.links.Probit())),
    ):
        fit = ps.fit(formula, data, family=family)
        made.append((fit.equation(), new, fit.predict(new, "allow")))
    if language not in ("python", "r", "c", "excel"):
        with pytest.raises(ps.ModelError, match="normal distribution function"):
            agree([made.pop()])
    agree(made)


def prediction(fit, row):
    try:
        return fit.predict(pd.DataFrame([row]), extrapolate="allow").iloc[0]
    except ps.DataError:
        return np.nan


@pytest.fixture(scope="module")
def spoilt(mixed):
    """Random models, on rows with missing values, unknown levels, empty cells and bad domains."""
    rng = np.random.default_rng(12)
    data = mixed.assign(h=rng.choice(["AA", "Aa", "aa", "aa ", "áa"], 60), k=mixed.k - 4)
    data = data[(data.g != "b") | (data.k != 2)]
    pieces = [
        *("poly(x, 2)", "g * C(k)", "h", "flag", "flag:z", "np.log(x)", "np.sqrt(x)", "I(z / x)"),
        *("I(x**-1.5)", "I(z % x)", "I(np.log(x + 0.5) > 1.5)", "I(z * (h == 'aa'))", "C(z > 0)"),
        *("np.maximum(np.sqrt(x), 2)", "np.where(x > 3, np.log(x), 0)", "np.arctan(z)"),
        *("np.arcsin(x / 10)", "np.arctanh(x / 10)", "np.arccosh(x)", "np.log1p(x)"),
    ]
    odd = {"x": [np.nan, 0.0, -1.0, -3.5, 10.0, 12.0], "z": [np.nan, 0.0], "k": [np.nan, 1.0]}
    odd |= {"g": [None, "", "A", "a  x"], "h": [None, "", "aA"], "flag": [None]}
    fits = [
        ps.fit("y ~ " + " + ".join(pair), data) for pair in rng.permutation(pieces).reshape(-1, 2)
    ]
    fits.append(ps.fit("y ~ x + year + np.log(z + 3)", data, method=ps.Lasso(8.0)))
    assert fits[-1].equation().terms[0].free_symbols == {sympy.Symbol("x")}
    assert len(fits[-1].equation().terms) == 2
    odd |= {"z": [np.nan, 0.0, -4.0], "year": [np.nan]}
    made = []
    for fit in fits:
        names = [column.name for column in fit._solution.spec.predictors]
        records = [
            {name: rng.choice(data[name].tolist()).item() for name in names} for _ in range(40)
        ]
        for record, (name, value) in zip(
            records, [(n, v) for n in names for v in odd[n]], strict=False
        ):
            record[name] = value
        made.append((fit.equation(), pd.DataFrame(records), [prediction(fit, r) for r in records]))
    assert all(0 < np.isnan(values).sum() < 30 for *_, values in made)
    return made


@pytest.mark.parametrize("language", LANGUAGES)
def test_code_gives_a_number_exactly_where_predict_does(spoilt, agree):
    agree(spoilt)


@pytest.mark.parametrize("language", ["r", "js", *ENGINES])
def test_text_that_is_no_number_is_missing(mixed, agree):
    fit = ps.fit("y ~ x + C(k)", mixed.assign(k=mixed.k - 4))
    texts = ["", " ", "NA", "3 kg", "1-2", ".", " 2.5", "2.5e0"]
    frame = pd.DataFrame({"x": [*texts, "2.5", "2.5"], "k": ["0"] * len(texts) + ["", "NA"]})
    right = prediction(fit, {"x": 2.5, "k": 0})
    agree([(fit.equation(), frame, [np.nan] * 6 + [right] * 2 + [np.nan] * 2)])


@pytest.mark.parametrize("language", ["sqlite", *UNNAMED, "duckdb", "mariadb"])
def test_sql_numbers_are_doubles(mixed, agree):
    data = mixed.assign(y=100 + mixed.z, big=mixed.year * 10**14 + 1)
    agree([case("y ~ g * flag", data, ["g", "flag"]), case("y ~ big", data, ["big"])])


@pytest.mark.parametrize("language", ["mariadb"])
def test_mysql_refuses_the_default_dialect_and_runs_its_own_in_any_mode(mixed, engines, language):
    fit = ps.fit("y ~ x + g", mixed.assign(g=mixed.g + "\\'"))
    row = "FROM (SELECT 2 AS x, X'625c27' AS g) AS t"
    with pytest.raises(AssertionError, match=r"syntax .*near 'For MySQL, export with dialect"):
        engines(language)([f"SELECT {ps.fit('y ~ x', mixed).equation().code('sql')} {row}"])
    mode = "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'"
    (found,) = engines(language)(
        [mode, f"SELECT {fit.equation().code('sql', dialect='mysql')} {row}"]
    )
    assert float(found) == pytest.approx(prediction(fit, {"x": 2, "g": "b\\'"}), rel=1e-12)


@pytest.mark.parametrize("language", ["excel", *ENGINES])
def test_formulas_read_dates(small, language, agree):
    def dated(start, step, **zone):
        return pd.date_range(start, periods=8, freq=step, **zone)

    columns = [dated("2021-03-01", "40D"), dated("2021-03-01 09:30:07", "13s")]
    columns += [dated("1880-01-01", "9000D"), dated("2021-03-01 09:30", "47min").time]
    if language not in ("excel", "mariadb"):
        columns.append(dated("2021-03-27", "7h", tz="Europe/Paris"))
    made = []
    for x in columns:
        fit = ps.fit("y ~ poly(x, 3)", small.assign(x=x))
        frame = pd.DataFrame({"x": [*x[1:], None]})
        made.append((fit.equation(), frame, [*fit.fittedvalues[1:], np.nan]))
    if language not in ("excel", "mariadb"):
        made.append((fit.equation(), pd.DataFrame({"x": dated("2021-03-27", "7h")}), [np.nan] * 8))
    agree(made)


@pytest.mark.parametrize("year", [1700, 1880, 1900, 1903])
def test_excel_is_given_no_date_that_it_lacks(small, year):
    # Excel adds 1900 to a year below 1900, which LibreOffice does not.
    fit = ps.fit("y ~ x", small.assign(x=pd.date_range(f"{year}-01-01", periods=8)))
    assert re.findall(r"DATE\((\d+)", fit.equation().code("excel")) == ["2000"]


def test_an_empty_cell_has_no_equation(mixed, tmp_path):
    fit = ps.fit("y ~ g * C(k) + x", mixed[(mixed.g != "b") | (mixed.k != 6)])
    fit.save(tmp_path / "fit.json")
    for model in (fit, ps.load(tmp_path / "fit.json")):
        lines = model.equation(form="groups", digits=8).pretty().splitlines()
        assert len(lines) == 8
        assert not any(line.endswith("g = b, k = 6") for line in lines)
        assert (
            "does not hold where no row was fitted: g = b with k = 6." in model.equation().notes[-1]
        )


def test_functions_take_dates_as_counts(small):
    fit = ps.fit("y ~ x + x**2", small.assign(x=pd.date_range("2021-03-01", periods=8)))
    code, scope = fit.equation().code("python"), {}
    exec(code, scope)
    assert "x_days is in days since 2021-03-01" in code
    assert scope["predict"](x_days=7) == pytest.approx(27.125, rel=1e-14)
    with pytest.raises(TypeError):  # never the count since 1970
        scope["predict"](np.datetime64("2021-03-08"))


def test_functions_name_the_fitted_unit(small):
    fit = ps.fit("y ~ x", {"x": small.x.to_numpy() * units.km, "y": small.y})
    assert '# x is a bare number, in "km".' in fit.equation().code("r")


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
    equation = ps.fit("y ~ x + z", mixed).equation()
    for language, options, message in [
        ("cobol", {}, "'python'"),
        ("c", {"name": "f(){}"}, "cannot name"),
        ("c", {"cells": {}}, "Leave it out"),
        ("c", {"dialect": "mysql"}, "Leave it out"),
        ("sql", {"dialect": "oracle"}, "'postgresql'"),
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
