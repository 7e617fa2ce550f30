import dataclasses
import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_cases import CASES, ENV, answers, fitted, table

import polysym as ps
from polysym import storage
from polysym.storage import schema

VERSIONS = [Path(__file__).parent / f"version{k + 1}" for k in range(storage.VERSION)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_fit_gives_the_same_answers(name, path):
    fit = fitted(name)
    fit.save(path)
    loaded = ps.load(path, env=ENV)
    np.testing.assert_equal(answers(loaded), answers(fit))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.PolysymWarning)
        assert loaded.equation().latex() == fit.equation().latex()
        assert loaded.expr == fit.expr
        if name not in ("lasso", "mixture", "minimax"):
            new = table().assign(x=lambda rows: rows.x[::-1].to_numpy())
            if "|" not in fit.formula:
                own = {"sigma": 1} if name == "correlated" else {}
                limits = (each.intervals(new, **own) for each in (loaded, fit))
                pd.testing.assert_frame_equal(*limits)
            assert ps.table(loaded).latex() == ps.table(fit).latex()
    assert str(loaded.summary()).split("\n\n")[:3] == str(fit.summary()).split("\n\n")[:3]
    loaded.save(again := path.with_name("again.json"))
    assert again.read_text() == path.read_text()


def test_curve_and_smearing_survive(path):
    fit = fitted("groups")
    fit.save(path)
    loaded = ps.load(path)
    pd.testing.assert_frame_equal(
        loaded.curve("x").turning_points(), fit.curve("x").turning_points()
    )
    means = (each.predict(table(), back_transform="mean") for each in (loaded, fit))
    pd.testing.assert_series_equal(*means)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_files_of_every_version_open_whole(folder):
    for name, expected in json.loads((folder / "answers.txt").read_text()).items():
        found = answers(ps.load(folder / f"{name}.json", env=ENV))
        for key, values in expected.items():
            np.testing.assert_allclose(found[key], values, rtol=1e-9, err_msg=f"{name}: {key}")


def test_the_format_has_not_changed_without_a_new_version(path):
    def fields(value):
        parts = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        own = (
            {(value["record"], *value)} if isinstance(value, dict) and "record" in value else set()
        )
        return own.union(*map(fields, parts))

    for name in CASES:
        fitted(name).save(path)
        kept = json.loads((VERSIONS[-1] / f"{name}.json").read_text())
        assert fields(json.loads(path.read_text())) == fields(kept)


@pytest.mark.parametrize("tag", schema.RECORDS)
def test_every_field_of_a_saved_record_has_a_key(tag):
    held = {field.name for field in dataclasses.fields(schema.RECORDS[tag][0])}
    # Neither code nor the means of an absorbed level's predictors are ever saved. Constraints
    # are kept in words, since without rows nothing is fitted again.
    assert set(schema.fields(tag).values()) == held - {"functions", "swept", "constraints"}


@pytest.mark.parametrize("y", [[1.0, 3, 2], [2.0, 2, 2]])
def test_undefined_values_are_strict_json(path, y):
    ps.fit("y ~ x", {"x": [1, 2, 4], "y": y}, degree=2).save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert ps.load(path).bse.isna().all()


def test_the_file_holds_no_rows(path):
    sizes = []
    for rows in (50, 50_000):
        x, y = np.random.default_rng(0).normal(size=(2, rows))
        ids = np.char.add("person", np.arange(rows).astype(str))
        ps.fit("y ~ x", {"x": x, "y": y}, degree=2, weights=x * x, cov=ps.Cluster(ids)).save(path)
        sizes.append(path.stat().st_size)
        assert "person" not in path.read_text()
    assert sizes[1] < 1.1 * sizes[0]


def test_what_needs_rows_says_so(path):
    fitted("years").save(path)
    loaded = ps.load(path)
    for ask in (
        lambda: loaded.resid,
        loaded.lack_of_fit,
        loaded.to_statsmodels,
        loaded.diagnostics,
    ):
        with pytest.raises(ps.ModelError, match="needs the fitted rows"):
            ask()


def test_own_functions_are_asked_for(path):
    fitted("own_function").save(path)
    with pytest.raises(ps.OptionError, match=r"env=\{'soften': soften\}"):
        ps.load(path)
    with pytest.raises(ps.OptionError, match="'soften' gives other values"):
        ps.load(path, env={"soften": np.sin})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"nobs": 36', '"nobs": 37'), "changed since"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "newer polysym"),
        (lambda text: text.replace('"version": 2', '"version": null'), "damaged"),
        (lambda text: "[1, 2]", "not a polysym model"),
        (lambda text: "", "damaged"),
    ],
)
def test_bad_files_are_explained(path, change, cause):
    fitted("years").save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(ps.DataError, match=cause):
        ps.load(path)


def test_a_file_cannot_name_another_function(path):
    fitted("groups").save(path)
    document = json.loads(path.read_text().replace('"function": "log"', '"function": "load"'))
    path.write_text(json.dumps(document | {"sha256": storage._checksum(document["model"])}))
    with pytest.raises(ps.DataError, match="function that formulas do not have"):
        ps.load(path)


def test_an_editor_s_reformatting_does_no_harm(path):
    fit = fitted("dates")
    fit.save(path)
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert ps.load(path).params.equals(fit.params)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    path.write_text("old")

    def full_disk(draft, text, **options):
        draft.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(ps.PolysymError, match="No space left"):
        fitted("years").save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
    with pytest.raises(ps.DataError, match="Check the path"):
        ps.load(path.with_name("absent.json"))


@pytest.mark.parametrize("name", ["g", 'a": {"b}, ', "\\", '", "model": {', "é, "])
def test_the_hash_is_the_documented_one_whatever_the_names(name, path):
    x = np.arange(24.0)
    data = {name: [name, '": ', "}"] * 8, "x": x, "y": np.sin(x)}
    fit = ps.fit("y ~ .", data, degree=11)
    fit.save(path)
    document = json.loads(path.read_text())
    assert path.read_text() == json.dumps(document) + "\n"
    documented = json.dumps(document["model"], sort_keys=True).encode()
    assert document["sha256"] == hashlib.sha256(documented).hexdigest()
    for layout in ({}, {"separators": (",", ":")}, {"indent": 1, "ensure_ascii": False}):
        path.write_text(json.dumps(document, **layout), encoding="utf-8")
        assert ps.load(path).params.equals(fit.params)
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-16")
    assert ps.load(path).params.equals(fit.params)
