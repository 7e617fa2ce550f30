"""A table's index may be people's names, and stays out of what is handed over."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import polysym as ps


@pytest.fixture
def patients():
    """The outlier is at position 17, behind a missing value and a weight of zero."""
    x = np.arange(40.0)
    data = pd.DataFrame({"x": x, "y": x + np.random.default_rng(1).normal(size=40), "w": 1.0})
    data.loc[17, "y"] += 30
    data.loc[3, "y"], data.loc[9, "w"] = np.nan, 0
    return data.set_axis(pd.Index([f"Smith{n:02}" for n in range(40)], name="Smiths"))


@pytest.fixture
def drawn(monkeypatch):
    """The texts of every figure that is saved."""
    texts = []

    def save(figure, *_, **__):
        texts.extend(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", save)
    return texts


@pytest.mark.parametrize("kind", ["names", "numbers", "levels", "dask"])
def test_rows_go_by_position(patients, kind, drawn, tmp_path):
    if kind == "numbers":
        patients.index = 777000 + np.arange(40)
    elif kind == "levels":
        patients = patients.set_index(patients.index.str.lower(), append=True)
    elif kind == "dask":
        patients = pytest.importorskip("dask.dataframe").from_pandas(patients, npartitions=5)
    fit = ps.fit("y ~ x", patients, weights="w")
    fit.report(tmp_path / "r.md")
    fit.save(tmp_path / "m.json")
    fit.diagnostics().plot(figure := Figure())
    figure.savefig("unused")
    said = [(tmp_path / "r.md").read_text("utf-8"), fit.summary(), repr(fit), fit._repr_html_()]
    assert all("Row 17 " in text and "by their position" in text for text in said)
    assert drawn.count("17") >= 8
    everything = " ".join([*said, *drawn, (tmp_path / "m.json").read_text()])
    assert "smith" not in everything.lower()
    assert "777017" not in everything


def test_labels_come_when_asked_for(patients, drawn, tmp_path):
    fit = ps.fit("y ~ x", patients, weights="w")
    fit.report(tmp_path / "r.md", row_labels=True)
    fit.diagnostics().plot(figure := Figure(), row_labels=True)
    figure.savefig("unused")
    assert (tmp_path / "r.md").read_text("utf-8").count("Smith17") == 2
    assert drawn.count("Smith17") == 8
    assert "Row 'Smith17' " in fit.diagnostics().findings[0].message


def test_many_fits_explain_the_numbering_only_of_rows_that_they_name(tmp_path):
    def report(*arguments, **options):
        ps.fit_each(*arguments, **options).report(tmp_path / "r.md")
        return (tmp_path / "r.md").read_text("utf-8")

    x = np.tile(np.arange(30.0), 2)
    y = x + np.random.default_rng(0).normal(0, 0.1, 60)
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 30), "x": x, "y": y, "bent": y**2})
    said = report("bent ~ x", data, by="g")
    assert "Cautions" in said
    assert "numbered" not in said
    data.loc[40, "y"] = 99
    said = report("y ~ x", data, by="g")
    assert "b: Row 10 " in said
    assert "from 0 within their own group" in said
    said = report("Y ~ x", {"x": x, "Y": data[["y", "bent"]]})
    assert "y: Row 40 " in said
    assert "from 0 by their position in the data" in said
