"""A file is parsed once, into a private copy that leaves nothing behind."""

import gc
import io
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import polysym as ps
from polysym.errors import DataError
from polysym.io import progress
from polysym.io.files import stored, table, text
from polysym.io.opening import opened


@pytest.fixture
def path(awkward, tmp_path, tiny_blocks):
    awkward.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.fixture
def copies(monkeypatch):
    """The temporary files made."""
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **k: made.append(make(**k)) or made[-1])
    return made


def test_a_scan_carries_the_options_and_sees_the_file_as_it_is(tmp_path, tiny_blocks):
    path = tmp_path / "mass.csv"
    scan = ps.scan(path, decimal=",")
    for slope in (2, 3):
        path.write_text("n;mass\n" + "".join(f"{n};{slope * n},125\n" for n in range(1, 300)))
        with pytest.raises(DataError, match="decimals or thousands"):
            ps.fit("mass ~ n", path)
        fit = ps.fit("mass ~ n", scan)
        assert fit.params.tolist() == [0.125, slope]
    assert fit.score(scan)["rmse"] == 0
    assert fit.predict(scan).tolist() == ps.read(scan)["mass"].tolist()
    assert ps.select_degree("mass ~ n", scan).degree == 1
    assert ps.read(scan, decimal=".")["mass"][0] == 3125
    with pytest.raises(TypeError, match="'decimals'"):
        ps.scan(path, decimals=",")


def test_text_is_parsed_once(path, monkeypatch):
    passes, batches = [], text.TextSource.batches
    monkeypatch.setattr(text.TextSource, "batches", lambda *a: passes.append(1) or batches(*a))
    ps.fit("y ~ center(x) + day + g", path, cov="HC3").score()
    assert len(passes) == 1
    ps.select_degree("y ~ x", opened(path)).fit.score()
    assert len(passes) == 2


def test_the_copy_outlives_the_file_but_not_the_fit(path, awkward, copies):
    fit = ps.fit("y ~ x", path)
    path.write_text("x,y\n1,2\n")
    assert_allclose(fit.score(), ps.fit("y ~ x", awkward).score(), rtol=1e-12)
    assert [copy.closed for copy in copies] == [False]
    del fit
    gc.collect()
    assert copies[0].closed


def test_weights_and_labels_may_come_beside_a_file(path, awkward):
    weights = awkward.w.to_numpy().copy()
    fit = ps.fit("y ~ x", path, weights=weights, cov=ps.Cluster(awkward.g[::-1]))
    weights[:] = 1
    expected = ps.fit("y ~ x", awkward, weights="w", cov=ps.Cluster("g"))
    assert_allclose(fit.anova()["F"], expected.anova()["F"], rtol=1e-10)
    with pytest.raises(DataError, match="There are 2,999 weights for 3,000 rows"):
        ps.fit("y ~ x", path, weights=weights[1:])


def test_a_late_value_changes_how_early_rows_are_read(tmp_path, tiny_blocks):
    rows = "".join(f"0{n % 2 + 1},{n}\n" for n in range(9000))
    (path := tmp_path / "late.csv").write_text(f"g,y\n{rows}other,5\n")
    fit = ps.fit("y ~ 0 + C(g)", path)
    assert_allclose(fit.params, [4499, 4500, 5], rtol=1e-12)
    assert_allclose(fit.predict(path), [4499, 4500] * 4500 + [5], rtol=1e-12)


def test_a_full_disk_is_named(path, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(DataError, match=r"No space left on device\. Set TMPDIR"):
        ps.fit("y ~ x", path)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "shown"), [(Terminal, True), (io.StringIO, False)])
def test_progress_is_for_terminals(path, monkeypatch, stream, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    ps.fit("y ~ x", path)
    monkeypatch.setattr(progress, "DELAY", 0)
    ps.fit("y ~ x", path)
    written = sys.stderr.getvalue()
    assert ("Reading" in written, "Going over the rows" in written, bool(written)) == (shown,) * 3
    assert "\n" not in written


@pytest.mark.parametrize(
    ("call", "task"),
    [
        (lambda data: ps.fit("y ~ x", data, method=ps.Robust("huber")), "Fitting: step 1"),
        (lambda data: ps.fit("y ~ piecewise(x, 1, breaks=1)", data), "Fitting: step 1"),
        (lambda data: ps.select_degree("y ~ x", data, [1, 2]), "Choosing the degree: step 1"),
        (lambda data: ps.select_terms("y ~ x", data), "Choosing the terms: step 1"),
        (lambda data: ps.fit("y ~ x", data).boxcox(), "Choosing the power: step 1"),
        (lambda data: ps.fit("y ~ x", data).anova("term"), "Testing: step 1"),
        (lambda data: ps.fit("y ~ x", data).curve().turning_points(), "the curves: step 1"),
        (lambda data: ps.fit("y ~ x", data).report("r.md"), "Writing the report: step 1"),
        (lambda d: ps.fit("y ~ x + z", d).curve("x", observed=True), "over the rows: step 1"),
    ],
)
def test_long_work_in_memory_counts_its_steps_on_one_line(monkeypatch, tmp_path, call, task):
    monkeypatch.chdir(tmp_path)
    x = np.arange(40.0)
    data = {"x": x, "y": np.abs(x - 15) + np.sin(x) + 2, "z": x % 3}
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY", 3600)
    call(data)
    assert not sys.stderr.getvalue()
    monkeypatch.setattr(progress, "DELAY", 0)
    call(data)
    assert task in sys.stderr.getvalue()
    assert "\n" not in sys.stderr.getvalue()


@pytest.mark.parametrize(("owner", "step"), [(table, "convert"), (stored, "join_tables")])
def test_ctrl_c_leaves_nothing_behind(path, monkeypatch, copies, owner, step):
    def interrupted(*arguments):
        if copies:
            raise KeyboardInterrupt
        return usual(*arguments)

    usual, threads = getattr(owner, step), set(threading.enumerate())
    monkeypatch.setattr(owner, step, interrupted)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY", 0)
    with pytest.raises(KeyboardInterrupt) as caught:  # kept, as a notebook keeps it
        ps.fit("y ~ x", path)
    assert caught.traceback
    assert set(threading.enumerate()) <= threads
    assert [copy.closed for copy in copies] == [True]


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "HELD_BYTES", 100_000)
    monkeypatch.setattr(stored, "BLOCK_BYTES", 100_000)
    x = np.linspace(0, 1, 1_000_000)
    path = tmp_path / "long.parquet"
    pd.DataFrame({"x": x, "y": np.sin(x)}).to_parquet(path, row_group_size=20_000)
    fit = ps.fit("y ~ x", path)
    calls = [(lambda: ps.fit("y ~ x", path), 0), (lambda: fit.score(path), 0)]
    for call, result in [*calls, (lambda: fit.predict(path), x.nbytes)]:
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < result + x.nbytes / 2


def test_a_plain_fit_loads_neither_dask_nor_tqdm(path):
    code = "import sys, polysym; polysym.fit('y ~ x', sys.argv[1]).predict(sys.argv[1]); "
    code += "print({'dask', 'distributed', 'tqdm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


def test_progress_in_a_notebook(path):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    code = "from polysym.io import files\nfrom polysym.io import progress\n"
    code += "progress.DELAY = 0\n"
    code += f"files.text.CHUNK_BYTES = 30_000; table = files.read({str(path)!r})"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    outputs = nbclient.NotebookClient(notebook).execute().cells[0].outputs
    assert "Reading" in outputs[0].text


def test_a_function_from_env_need_not_be_thread_safe(tmp_path, tiny_blocks):
    kept = {}

    def square(x):
        kept["x"] = x
        time.sleep(0.001)
        return kept["x"] ** 2

    x = np.random.default_rng(0).random(6000)
    pd.DataFrame({"x": x, "y": 1 + 3 * x**2}).to_csv(tmp_path / "data.csv", index=False)
    with threadpool_limits(2):
        fit = ps.fit("y ~ square(x)", tmp_path / "data.csv", env={"square": square})
    assert_allclose(fit.params, [1, 3])
