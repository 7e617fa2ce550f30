"""Parquet as pandas, Spark and table formats write it."""

import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.io.files import parquet


@pytest.mark.parametrize("labels", [["01", "1", "2"], ["3.1", "3.10", "a/b c"], [9, 10, 11]])
def test_folder_names_keep_their_text(tmp_path, labels):
    rows = pd.DataFrame({"v": labels * 2, "y": [1, 2, 4, 3, 4, 6]})
    rows.to_parquet(tmp_path, partition_cols=["v"])
    assert set(ps.read(tmp_path).v) == set(labels)
    found, expected = (ps.fit("y ~ 0 + C(v)", data).params for data in (tmp_path, rows))
    pd.testing.assert_series_equal(found, expected)
    assert_allclose(found, [2, 3, 5])


def test_periods_in_a_fresh_process(tmp_path):
    pd.DataFrame({"p": pd.period_range("2020-01", periods=3, freq="M")}).to_parquet(tmp_path / "p")
    code = "import sys, polysym; print(*polysym.read(sys.argv[1]).p)"
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "p"], text=True)
    assert output.split() == ["2020-01", "2020-02", "2020-03"]


def test_int96_dates_before_1677(tmp_path):
    days = pd.date_range("1600-01-01", periods=2, unit="us")
    pq.write_table(pa.table({"t": days}), tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert ps.read(tmp_path / "t").t.tolist() == days.tolist()


def test_a_named_range_index_is_a_column(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 2)
    years = pd.RangeIndex(2020, 1995, -5, name="year")
    pd.DataFrame({"y": range(5)}, years).to_parquet(tmp_path / "y")
    assert ps.read(tmp_path / "y", columns=["year"]).year.tolist() == list(years)
    assert_allclose(ps.fit("y ~ year", tmp_path / "y").params, [404, -0.2])


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_table_with_a_log_of_changes_is_refused(tmp_path, log, kind):
    pd.DataFrame({"y": [1, 2]}).to_parquet(tmp_path / "part-0.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(ps.DataError, match=f"{kind} table.*deleted.*Read it with"):
        ps.fit("y ~ 1", tmp_path)
