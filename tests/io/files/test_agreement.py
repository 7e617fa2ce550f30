"""The same rows give the same fit and predictions, whatever holds them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.io.files import parquet, stored

LABELS = [
    ["3.1", "3.9", "3.10"],
    ["01", "1", "A"],
    ["02134", "10001", "9"],
    ["9", "10", "11"],
    [9, 10, 11],
    [0.5, 1.0, 1.125],
    ["1e3", "1000", "1E3"],
    ["ZA", "NA", "BW"],
    ["None", "5", "10"],
    ["50-", "55-", "60-"],
    ["2020-01", "2020-02", "Jan 2020"],
    ["1,234", "1,5", "$5"],
    [str(10**19 + n) for n in range(3)],
]
# The last two runs of dates cross a change to summer time.
ZONES = [
    None,
    "UTC",
    "Asia/Tokyo",
    "Asia/Kathmandu",
    "America/Lima",
    "Europe/Paris",
    "Europe/London",
]


def random_rows(seed, size=60):
    rng = np.random.default_rng(seed)
    labels, zone = LABELS[seed % len(LABELS)], ZONES[seed % len(ZONES)]
    codes, firms = np.sort(rng.integers(3, size=size)), rng.integers(8, size=size)
    hours = rng.permutation(240)[:size]
    rows = pd.DataFrame(
        {
            "x": rng.normal(size=size).round(4),
            "v": [labels[code] for code in codes],
            "t": pd.Timestamp("2024-03-26 05:00", tz=zone) + pd.to_timedelta(hours, "h"),
            "firm": [f"{10**19 + int(firm)}" if seed % 2 else "0" * firm + "7" for firm in firms],
        }
    )
    rows["y"] = (rows.x**2 + codes**2 + hours / 50 + rng.normal(size=size)).round(6)
    rows.loc[rng.choice(size, 2), "x"] = np.nan
    return rows, codes, hours, firms


def saved(rows, form, folder):
    path = folder / f"rows.{form}"
    if form == "xlsx":  # a sheet's dates have no zone, so those with one are text
        rows.astype({"t": str} if rows.t.dt.tz else {}).to_excel(path, index=False)
    elif form == "parquet":
        rows.to_parquet(path)
    elif form == "text":
        return rows.astype({"t": str}).assign(y=rows.y.map(repr))
    else:
        rows.to_csv(path, index=False, quoting=int(form == "quoted"))
    return path


@pytest.mark.parametrize("seed", range(2 * len(LABELS)))
def test_every_form_gives_one_fit(seed, tmp_path, monkeypatch, small_blocks):
    if seed >= len(LABELS):  # as a large file is read: labels and offsets differ between blocks
        small_blocks(chunk=900)
        monkeypatch.setattr(parquet, "BATCH_ROWS", 25)
        monkeypatch.setattr(stored, "HELD_BYTES", 500)
        monkeypatch.setattr(stored, "BLOCK_BYTES", 300)
    rows, codes, hours, firms = random_rows(seed)
    design = np.column_stack([np.eye(3)[codes], rows.x, rows.x**2, hours])
    full = rows.x.notna().to_numpy()
    right = design @ np.linalg.lstsq(design[full], rows.y[full], rcond=None)[0]

    def fitted(data):
        return ps.fit("y ~ poly(x, 2) + C(v) + t", data, cov=ps.Cluster("firm"))

    expected = fitted(rows)
    for form in ("csv", "quoted", "xlsx", "parquet", "text"):
        data = saved(rows, form, tmp_path)
        fit = fitted(data)
        assert fit.df_resid == expected.df_resid
        assert fit._solution.survey.clusters == len(set(firms[full]))
        pd.testing.assert_frame_equal(fit.coefficients(), expected.coefficients(), rtol=1e-8)
        for model, new in [(fit, rows), (fit, data), (expected, data)]:
            assert_allclose(model.predict(new, "allow"), right, atol=1e-9)


@pytest.mark.parametrize(
    "cells",
    [
        ["13 Jan 2020", "15 Jan 2020", "20 Jan 2020", "1 Feb 2020"],
        ["13/01/2020", "02/02/2020", "03/02/2020", "n/a"],
        ["2020-01", "2020-02", "2020-04", "2020-05"],
        ["0:10", "0:25", "1:15", "1:30"],
        ["1,5", "2,25", "1.000,5", "-"],
        ["$5", "$10", "($3)", "$1,200.50"],
        ["5%", "7.5%", "20%", "?"],
        ["TRUE", "false", "true", "FALSE"],
    ],
)
def test_text_in_a_table_is_read_as_in_a_file(cells, tmp_path):
    rows = pd.DataFrame({"x": cells, "y": [1, 2, 4, 9]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    expected = ps.design_matrix("x", tmp_path / "rows.csv")
    assert expected.shape[1] == 2
    pd.testing.assert_frame_equal(ps.design_matrix("x", rows), expected, check_index_type=False)


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ("1.234", "2.000,5", 1234),
        ("01/02/2020", "13/02/2020", pd.Timestamp("2020-02-01")),
        ("None", "3", np.nan),
    ],
)
def test_pieces_of_text_are_read_as_one_column(early, late, first):
    dask = pytest.importorskip("dask.dataframe")
    other = {"1.234": "3.000", "None": "5"}.get(early, "14/02/2020")
    rows = pd.DataFrame({"x": [early] * 4 + [late, other] * 2, "y": [1, 2, 3, 4, 6, 9, 7, 8]})
    found, whole = (ps.fit("y ~ x", data) for data in (dask.from_pandas(rows, 2), rows))
    assert_allclose(found.params, whole.params)
    assert_allclose(found.predict([first]), whole.fittedvalues.get(0, np.nan))
