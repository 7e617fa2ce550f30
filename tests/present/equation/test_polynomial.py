"""Terms, and polynomials that the user writes."""

import numpy as np
import pytest
import sympy
from sklearn.preprocessing import PolynomialFeatures

import polysym as ps

x, z = sympy.symbols("x z")


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize(("n", "degree"), [(1, 1), (1, 6), (2, 3), (3, 5), (5, 3)])
def test_terms_are_scikit_learns(n, degree, interaction_only):
    symbols = sympy.symbols(f"v:{n}")
    features = PolynomialFeatures(degree, interaction_only=interaction_only, include_bias=False)
    expected = [sympy.prod(map(pow, symbols, row)) for row in features.fit(np.ones((1, n))).powers_]
    assert ps.terms([str(symbol) for symbol in symbols], degree, interaction_only) == expected
    assert ps.count_terms(n, degree, interaction_only) == len(expected)


def test_counts_and_limits():
    assert [ps.count_terms(10, degree) for degree in (0, 2, 3, 4)] == [0, 65, 285, 1000]
    assert ps.count_terms(10**9, 2) == 10**9 * (10**9 + 3) // 2
    assert ps.count_terms(1000, 10**9, interaction_only=True) == 2**1000 - 1
    assert ps.terms("flow rate", 1) == [sympy.Symbol("flow rate")]
    with pytest.raises(ps.LimitError, match="30,045,014"):
        ps.terms([f"v{i}" for i in range(20)], 10)
    with pytest.raises(ps.LimitError):
        ps.count_terms(10**9, 10**9)
    for arguments in [(["a", "a"], 2), (["a"], -1), (["a"], 1.5), ([1], 2)]:
        with pytest.raises(ps.OptionError):
            ps.terms(*arguments)


def test_vocabulary_and_printing():
    p = ps.Polynomial(7 - x * z**2 + x**2 / 3 + 0.25 * z)
    assert str(p) == "-x*z**2 + 1/3*x**2 + 0.25*z + 7"
    assert p.latex() == r"-x\,z^{2} + \frac{1}{3}\,x^{2} + 0.25\,z + 7"
    assert (p.degree, p.leading_term, p.leading_coefficient, p.constant) == (3, -x * z**2, -1, 7)
    assert p.terms == [-x * z**2, x**2 / 3, 0.25 * z, 7]
    assert str(ps.Polynomial(x + z, ["z", "x"])) == "z + x"
    assert str(ps.Polynomial(sympy.Add(*sympy.symbols("x10 x2")))) == "x2 + x10"
    assert (str(ps.Polynomial([0])), ps.Polynomial(0).degree, ps.Polynomial(x - x).terms) == (
        "0",
        0,
        [],
    )


def test_every_way_to_write_one_polynomial():
    ways = [[3, 0, -1], np.array([0.0, 3, 0, -1]), np.poly1d([3, 0, -1]), 3 * x**2.0 - 1]
    ways += [np.polynomial.Polynomial([-1, 0, 3]), sympy.Poly(3 * x**2 - 1, x)]
    assert {ps.Polynomial(way) for way in ways} == {ps.Polynomial(3 * x**2 - 1)}


@pytest.mark.parametrize("form", ["standard", "ascending", "horner", "factored"])
@pytest.mark.parametrize("seed", range(5))
def test_forms_expand_to_what_was_written(form, seed):
    rng = np.random.default_rng(seed)
    roots = [sympy.Rational(int(top), 3) for top in rng.integers(-4, 5, 4)]
    written = -2 * (x**2 + 2 * x + 5) * sympy.prod(x - root for root in roots)
    assert sympy.expand(sympy.sympify(str(ps.Polynomial(written, form=form))) - written) == 0


@pytest.mark.parametrize(
    "written",
    [
        "x**2",
        1 / x,
        sympy.sin(x),
        x**0.5,
        sympy.I * x,
        [],
        [np.nan],
        ["1"],
        [[1, 2]],
        None,
        x**10**9,
    ],
)
def test_what_is_no_polynomial_is_refused(written):
    with pytest.raises(ps.PolysymError):
        ps.Polynomial(written)


def test_a_fits_params_are_not_read_backwards():
    fit = ps.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 4]})
    with pytest.raises(ps.OptionError, match=r"fit\.equation\(\)"):
        ps.Polynomial(fit.params)


def test_the_users_own_symbols_are_kept():
    own = sympy.Symbol("x", positive=True)
    for given in [(own**2,), (sympy.Poly(own**2),), ([1, 0, 0], own), (own**2, "x")]:
        p = ps.Polynomial(*given)
        assert (p.expr.diff(own), p.leading_term, p.terms) == (2 * own, own**2, [own**2])
    with pytest.raises(ps.OptionError, match="share a name"):
        ps.Polynomial(own + sympy.Symbol("x"))
