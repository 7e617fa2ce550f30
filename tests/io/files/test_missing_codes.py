"""Numbers such as -999 are never fitted in silence, and real values are left alone."""

import io

import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.errors import DataError

X = np.arange(1, 21)
CODES = [-99.99, -999, -9999, 999.9, -200, 9999, -1e30]


def table(code, rows=(0, 1, 18, 19)):
    y = 50 + X + X**2 / 10
    y[list(rows)] = code
    return pd.DataFrame({"x": X, "y": y})


def kinds(formula, data):
    return [finding.kind for finding in ps.fit(formula, data).diagnostics().findings]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("code", CODES)
def test_a_file_is_refused_until_missing_settles_it(tmp_path, code, form):
    path, data = tmp_path / f"data.{form}", table(code)
    getattr(data, "to_excel" if form == "xlsx" else f"to_{form}")(path, index=False)
    with pytest.raises(DataError, match=r"'y' .* in 4 rows.*missing=.*missing="):
        ps.fit("y ~ x", path, degree=2)
    for missing in [code, [str(code)], {"Y": code}]:
        fit = ps.fit("y ~ x", ps.scan(path, missing=missing), degree=2)
        assert fit.nobs == 16
        np.testing.assert_allclose(fit.params, [50, 1, 0.1])
    for missing in [[], {"y": []}]:
        np.testing.assert_allclose(ps.read(path, missing=missing), data)
    assert len(ps.read(path, columns=["x"])) == 20


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y"])
@pytest.mark.parametrize("code", CODES[:-1])
def test_in_a_table_the_first_finding_names_the_code(code, formula, dtype):
    first = ps.fit(formula, table(code).astype(dtype)).diagnostics().findings[0]
    assert first.kind == "missing_code"
    assert f"'y' has {code} in 4 rows" in first.message


def test_a_code_that_was_stored_as_float32(read):
    data = table(-99.99).astype("float32").to_parquet()
    with pytest.raises(DataError, match=r"missing=-99\.99\)"):
        read(data)
    assert read(data, missing=-99.99)["y"].count() == 16


@pytest.mark.parametrize(
    "y",
    [[4, 0, 7, -1, 12, 3, -1, 9, 5, -1], [4, 0, 7, -999, 12, 3, 2, 9, 5, 6]],
)
def test_a_doubtful_code_is_read_and_reported(tmp_path, y):
    pd.DataFrame({"x": range(10), "y": y}).to_csv(tmp_path / "a.csv", index=False)
    assert kinds("y ~ x", tmp_path / "a.csv")[0] == "missing_code"


@pytest.mark.parametrize(
    "levels",
    [
        [-1, 0, 1],
        [-1, 1],
        [-1.414, -1, 0, 1, 1.414],
        [*range(-1, 9)],
        [0, 1, 10, 100, 1000],
        [0.001, 0.01, 0.1, 1, 10, 100, 1000, 10_000],
        [-200, -100, 0, 100, 200],
        [-100, 0, 100],
        [-80, -20, 4, 25],
        [90, 95, 99, 99.9],
        [*range(990, 1000)],
    ],
)
def test_levels_of_a_design_are_not_suspected(read, levels):
    x = np.repeat(levels, 3)
    data = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(size=len(x))})
    assert "missing_code" not in kinds("y ~ x", read(data.to_csv(index=False)))


def test_a_category_may_have_a_level_99(tmp_path):
    path = tmp_path / "a.csv"
    pd.DataFrame({"g": [1, 2, 3, 99] * 5, "y": np.sin(X)}).to_csv(path, index=False)
    fit = ps.fit("y ~ C(g)", path)
    assert "missing_code" not in kinds("y ~ C(g)", path)
    assert len(fit.predict(path)) == 20


@pytest.mark.parametrize("seed", range(10))
def test_codes_are_counted_alike_at_any_block_size(read, small_blocks, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice([9, 9.9, 12.5, 14, 17.25, 20, np.nan], 60)
    count = int(rng.integers(2, 9))
    y[rng.permutation(60)[: count + 2]] = [-999] * count + [9999] * 2
    content = pd.DataFrame({"x": range(60), "y": y}).to_csv(index=False)
    small_blocks(int(rng.integers(1, 200)))
    with pytest.raises(DataError, match=r"from 9 to 20.*missing=\[-999, 9999\]"):
        read(content)
    with pytest.raises(DataError, match=f"-999 in {count} rows"):
        read(content, missing=9999)


def test_a_code_that_is_real_in_another_column(read):
    content = "x,y\n" + "".join(f"{990 + n},{999 if n < 2 else n}\n" for n in range(20))
    with pytest.raises(DataError, match=r'missing=\{"y": \[999\]\}'):
        read(content)
    assert read(content, missing={"y": 999}).count().tolist() == [20, 18]
    with pytest.raises(DataError, match="no column 'z'"):
        read(content, missing={"z": 999})


def test_codes_in_any_spelling_and_kind_of_column(read):
    content = "day;g;y\n-999;M;M\n2020-01-13;a;-999,00\n2020-01-14;-999;1,5\n2020-01-15;b;-9,99e2\n"
    frame = read(content, missing=[-999, "M"])
    assert frame.count().tolist() == [3, 2, 1]
    assert frame["day"].dtype.kind + frame["y"].dtype.kind == "Mf"
    stored = pd.DataFrame({"g": ["a", "M"], "h": pd.Categorical(["M", "b"]), "n": [-999, 1]})
    assert ps.read(io.BytesIO(stored.to_parquet()), missing=[-999, "M"]).count().tolist() == [1] * 3
