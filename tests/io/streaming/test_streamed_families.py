"""A family's fit from files and Dask frames, with no row gathered."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.estimators.glm import scoring


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("outcome ~ poly(x, 2) + a + h", {"family": "binomial", "cov": ps.Cluster("firm")}),
        ("cbind(hits, k - hits) ~ poly(day, 2)", {"family": "quasibinomial"}),
        ("hits ~ center(x) * h + offset(log(k))", {"family": "poisson", "weights": "w"}),
        ("y ~ poly(x, 3) + g", {"family": "gamma", "cov": "HC3"}),
    ],
)
def test_streamed_equals_loaded(awkward, streamed, nothing_gathered, monkeypatch, formula, options):
    random, risk = np.random.default_rng(0), awkward.x / 10
    data = awkward.assign(
        outcome=np.where(random.random(len(risk)) < risk, "sick", "healthy"),
        hits=random.binomial(awkward.k.fillna(1).astype(int), risk),
    )
    source, loaded = streamed(data)
    expected = ps.fit(formula, loaded, **options)
    monkeypatch.setattr(scoring, "_THINNED_ROWS", 500)  # so that each stage of a large fit is met
    fit = ps.fit(formula, source, **options)
    assert_allclose(fit.coefficients().iloc[:, :2], expected.coefficients().iloc[:, :2], rtol=1e-7)
    assert_allclose([fit.deviance, *fit.score()], [expected.deviance, *expected.score()])
    assert_allclose(fit.anova().iloc[:, :-1], expected.anova().iloc[:, :-1], rtol=1e-6)
    assert "Deviance" in str(fit.summary())


def test_separation_is_found_across_blocks(awkward, streamed, nothing_gathered):
    source, _ = streamed(awkward.assign(y=(awkward.a > 0) & (awkward.g != "east")))
    with pytest.raises(ps.DataError, match="always the same where 'g' is 'east'"):
        ps.fit("y ~ x + g", source, family="binomial")
