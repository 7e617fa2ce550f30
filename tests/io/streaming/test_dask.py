"""Dask frames: how often they are computed, and a real cluster that loses a worker."""

import io
import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import polysym as ps
from polysym.design.prepare import prepare
from polysym.errors import DataError, ExtrapolationWarning
from polysym.io import progress

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


PASSES = []


@pytest.fixture(autouse=True)
def no_passes():
    PASSES.clear()


def note(part):
    PASSES.append(part.index[0])
    return part


def counted(data):
    return dd.from_pandas(data, npartitions=3).map_partitions(note, meta=data[:0])


@pytest.mark.parametrize(
    ("formula", "options", "most"),
    [
        ("y ~ poly(x, 3) + g*h + log(w + 1)", {"weights": "1/x"}, 1),
        ("y ~ standardize(x) + center(a) + bs(w, knots=[1])", {}, 2),
        ("y ~ day + C(k > 1)", {"clusters": ["firm"]}, 2),
    ],
)
def test_passes_of_the_survey(awkward, formula, options, most):
    prepare(formula, counted(awkward), **options)
    assert PASSES.count(0) == most


def test_a_robust_fit_takes_three_passes():
    x, noise = np.random.default_rng(1).normal(size=(2, 30_000))
    ps.fit("y ~ x", counted(pd.DataFrame({"x": x, "y": (1 + x) ** 3 + noise})), degree=3, cov="HC3")
    assert PASSES.count(0) == 3


def test_prediction_is_lazy(awkward):
    fit = ps.fit("y ~ x", awkward)
    values = fit.predict(counted(awkward))
    assert isinstance(values, dd.Series)
    assert not PASSES
    assert_series_equal(values.compute(), fit.predict(awkward))
    assert_series_equal(fit.predict(dd.from_pandas(awkward.x, 2)).compute(), fit.predict(awkward))


def test_weights_and_labels_are_columns(awkward):
    frame = dd.from_pandas(awkward, npartitions=4)
    fit = ps.fit("y ~ x", frame[frame.x > 4], weights="w", cov=ps.Cluster("firm"))  # empty parts
    expected = ps.fit("y ~ x", awkward[awkward.x > 4], weights="w", cov=ps.Cluster("firm"))
    assert_allclose(fit.bse, expected.bse, rtol=1e-10)
    fit = ps.fit("y ~ x", frame, weights=frame.w * (frame.x > 4), cov=ps.Cluster(frame.firm))
    assert_allclose(fit.bse, expected.bse, rtol=1e-10)
    with pytest.raises(DataError, match="the weights must be in it"):
        ps.fit("y ~ x", frame, weights=np.ones(3000))


def test_rows_that_change_between_passes_are_refused(awkward):
    def shrinking(part):
        PASSES.append(1)
        return part[len(PASSES) :]

    frame = dd.from_pandas(awkward, npartitions=1).map_partitions(shrinking, meta=awkward[:0])
    with pytest.raises(DataError, match="rows have changed"):
        ps.fit("y ~ x", frame)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def watched_fit(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", Terminal())
        patch.setattr(progress, "DELAY", 0)
        fit = ps.fit(*arguments, **options)
        assert "Going over the partitions" in sys.stderr.getvalue()
    return fit


def test_progress_without_a_cluster(awkward, monkeypatch):
    fit = watched_fit(monkeypatch, "y ~ x", dd.from_pandas(awkward, npartitions=9))
    assert_allclose(fit.params, ps.fit("y ~ x", awkward).params, rtol=1e-10)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_cluster_agrees_even_when_a_worker_is_killed(awkward, tmp_path, monkeypatch):
    parent = os.getpid()

    def fatal(part):
        """Kill the worker that comes to the middle partition in the pass after the survey."""
        if len(part) and part.index[0] == 1500 and os.getpid() != parent:
            with open(tmp_path / "visits", "a") as visits:
                print(os.getpid(), file=visits)
            if len((tmp_path / "visits").read_text().split()) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    formula, options = "y ~ x + a + g", {"degree": 2, "weights": "w", "cov": ps.Cluster("firm")}
    expected = ps.fit(formula, awkward, **options)
    frame = dd.from_pandas(awkward, npartitions=12)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster),
    ):
        fit = watched_fit(monkeypatch, formula, frame, **options)
        assert_frame_equal(fit.coefficients(), expected.coefficients(), rtol=1e-10, atol=1e-13)
        assert_allclose(fit.score(frame), expected.score(awkward), rtol=1e-10)
        found, chosen = (ps.select_degree("y ~ x", d, [1, 2], cov="HC3") for d in (frame, awkward))
        assert_allclose(found.table.cv_rmse, chosen.table.cv_rmse, rtol=1e-10)
        far = pd.DataFrame({"x": [5.0, 99.0], "a": 0.0, "g": "north"})
        with pytest.warns(ExtrapolationWarning, match="'x' is outside"):
            values = fit.predict(dd.from_pandas(far, npartitions=2)).compute()
        assert_allclose(values, expected.predict(far, "allow"), rtol=1e-10)

        fit = ps.fit(formula, frame.map_partitions(fatal, meta=frame._meta), **options)
        assert_frame_equal(fit.coefficients(), expected.coefficients(), rtol=1e-10, atol=1e-13)
    visits = (tmp_path / "visits").read_text().split()
    assert visits[1] not in visits[2:]
    assert len(visits) > 2
