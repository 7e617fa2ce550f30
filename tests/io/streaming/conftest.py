import numpy as np
import pandas as pd
import pytest

from polysym.formula import limits
from polysym.io.files import layout, parquet, stored, text


@pytest.fixture(scope="session")
def awkward():
    """Sorted rows, a late level, late gaps, and stretches with no complete or no weighted row."""
    random, size = np.random.default_rng(8), 3000
    x = np.sort(random.uniform(1, 9, size))
    data = pd.DataFrame(
        {
            "x": x,
            "a": random.normal(size=size),
            "g": np.where(x < 8.8, random.choice(["north", "south"], size), "east"),
            "h": random.choice(["u", "v"], size),
            "k": random.integers(1, 4, size),
            "code": np.select([x < 2.5, x < 6], ["12", "A7"], "B9"),
            "day": pd.Timestamp("2021-03-04") + pd.to_timedelta(np.arange(size), "h"),
            "w": random.uniform(0.5, 2, size),
            "firm": np.arange(size) // 25 * 37 % 101,
        }
    )
    data["y"] = 5 + x + 0.3 * x**2 + data.a + (data.g == "east") + random.normal(size=size)
    data.loc[data.g == "east", "h"] = "u"  # an empty cell
    data.loc[900:1500, ["a", "h"]] = None
    data.loc[1800:2400, "w"] = 0.0
    data["k"] = data.k.astype("Int64").mask(data.index == size - 2)
    data.loc[size - 5, "y"] = np.nan
    return data


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Treat a few thousand rows as a file too large to hold."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 30_000)
    monkeypatch.setattr(text, "TAIL_BYTES", 512)
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 250)
    monkeypatch.setattr(stored, "HELD_BYTES", 5000)
    monkeypatch.setattr(stored, "BLOCK_BYTES", 3000)


@pytest.fixture
def nothing_gathered(monkeypatch):
    monkeypatch.setattr(limits, "GATHERED", 1000)


@pytest.fixture(params=["csv", "parquet", "dask"])
def streamed(request, tmp_path, tiny_blocks):
    """Give a table as streamed data, and the same data as they are when loaded whole."""
    import polysym as ps

    def streamed(data):
        if request.param == "dask":
            dask = pytest.importorskip("dask.dataframe")
            return dask.from_pandas(data, npartitions=11), data
        path = tmp_path / f"data.{request.param}"
        getattr(data, f"to_{request.param}")(path, index=False)
        return path, ps.read(path)

    return streamed
