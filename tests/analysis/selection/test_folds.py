from dataclasses import replace
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polysym as ps
from polysym.analysis.selection import Request, select
from polysym.design.prepare import prepare
from polysym.design.rows import Rows
from polysym.estimators.least_squares import LeastSquares, least_squares
from polysym.inference.covariances import CLASSICAL
from polysym.io.parts import Streamed
from polysym.solve.folds import fold_grams, make_folds

RANDOM = np.random.default_rng(0)
DATA = {
    "x": RANDOM.normal(size=503),
    "y": RANDOM.normal(size=503),
    "id": RANDOM.integers(0, 37, 503),
}
COVS = {"random": CLASSICAL, "clusters": ps.Cluster("id"), "blocks": ps.HAC(2)}


def prepared(**options):
    return prepare("y ~ x", DATA, weights="1 + x**2", clusters=["id"], **options)


def in_blocks(design, length):
    block, index = design.rows.gather("a test")
    cuts = [slice(k, k + length) for k in range(0, block.size, length)]
    parts = [(block.take(cut), index[cut]) for cut in cuts]
    chunks = SimpleNamespace(reduce=lambda summary, combine: reduce(combine, map(summary, parts)))
    return replace(design, rows=Rows(Streamed(chunks)))


@pytest.mark.parametrize("count", [2, 10, 200, 503, 9999])
def test_random_folds_are_balanced_and_seeded(count):
    design = prepared()
    labels, again, other = (
        make_folds(design.survey, "random", count, seed).of(design.sample) for seed in (0, 0, 1)
    )
    sizes = np.bincount(labels)
    assert len(sizes) == min(count, 503)
    assert np.ptp(sizes) <= 1
    assert_array_equal(labels, again)
    assert (labels != other).mean() > 0.3


def test_clusters_stay_whole_and_time_stays_in_blocks():
    design = prepared()
    labels = make_folds(design.survey, "clusters").of(design.sample)
    assert len(set(zip(DATA["id"], labels, strict=True))) == 37
    assert {len(set(DATA["id"][labels == k])) for k in range(10)} == {3, 4}
    labels = make_folds(design.survey, "blocks").of(design.sample)
    assert_array_equal(labels, np.sort(labels))
    assert set(np.bincount(labels)) == {50, 51}


@pytest.mark.parametrize("kind", COVS)
def test_fold_sums_do_not_depend_on_the_blocks(kind):
    design = prepared(degree=2)
    basis, folds = least_squares(design).basis, make_folds(design.survey, kind)
    columns = np.vstack([basis.evaluate(design.sample), DATA["y"] - 0.5])
    masks = folds.of(design.sample) == np.arange(10)[:, None]
    expected = [columns * (mask * design.sample.weights) @ columns.T for mask in masks]
    assert_allclose(fold_grams(in_blocks(design, 17), basis, 0.5, folds), expected, atol=1e-10)


@pytest.mark.parametrize("kind", COVS)
def test_selection_does_not_depend_on_the_blocks(kind):
    request = Request(range(4), "cv", 5, 0.3, 1, COVS[kind], LeastSquares())
    cut = select(lambda **options: in_blocks(prepared(**options), 7), request)
    assert_allclose(cut.table, select(prepared, request).table, rtol=1e-9)
