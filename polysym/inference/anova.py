"""F-tests within one fit: by degree, by term and by variable."""

from collections.abc import Callable
from fractions import Fraction
from typing import Literal, get_args

import numpy as np
import pandas as pd

from polysym.algebra.elimination import transposed
from polysym.algebra.monomial import Monomial, divisors
from polysym.design.rows import Rows
from polysym.errors import OptionError, check_choice
from polysym.formula.source import quote
from polysym.formula.spec import Column, Spec
from polysym.inference.constant import constant_first
from polysym.inference.hypotheses import Tester, zeros
from polysym.inference.linear import FTest
from polysym.inference.nested import in_own_terms, nested_tests
from polysym.inference.solution import Solution
from polysym.io.progress import counted, counting

By = Literal["degree", "term", "variable"]


def anova(solution: Solution, by: str, rows: Callable[[], Rows]) -> pd.DataFrame:
    if not isinstance(by, str):
        raise OptionError("fit.anova() tests one fit's own terms. To compare fits: ps.anova(a, b).")
    check_choice("by", by, get_args(By))
    solution.require_inference("ANOVA")
    with counting("Testing"):
        if by == "degree":
            return in_own_terms(solution, _by_degree(solution, rows))
        tests = (_by_term if by == "term" else _by_variable)(solution, Tester(solution, rows))
    table = [(t.df, sum_sq, t.F, t.p_value, t.df_denom) for t, sum_sq in tests.values()]
    columns = ["df", "sum_sq", "F", "p_value", "df_denom"]
    return in_own_terms(solution, pd.DataFrame(table, pd.Index(list(tests), name=by), columns))


def _by_degree(solution: Solution, rows: Callable[[], Rows]) -> pd.DataFrame:
    """Test each degree after the lower ones, and the lowest after the constant."""
    degrees, counts = np.unique(solution.basis.layout.degrees, return_counts=True)
    axes, sizes = constant_first(
        solution, np.eye(solution.basis.size), [0, *counts.cumsum().tolist()]
    )
    effects = None
    if solution.equalities:
        tester, own = Tester(solution), np.array([c.degree for c in solution.spec.columns])
        steps = [tester.sparing_constant(zeros(np.flatnonzero(own == d))) for d in degrees]
        axes, sizes, effects = tester.chain(steps)
    table = nested_tests(solution, axes, sizes, rows, solution.cov, effects)[1:].astype({"df": int})
    return table.set_axis(pd.Index(degrees, name="degree", dtype=int))[table["df"].to_numpy() > 0]


def _by_term(solution: Solution, tester: Tester) -> dict[str, tuple[FTest, float]]:
    """Test each term after all that do not contain it, counting x as contained in x²."""
    columns = solution.spec.columns
    terms: dict[str, list[int]] = {}
    for j, column in enumerate(columns[: solution.spec.reported.stop]):
        if column.degree or column.contrasts:
            terms.setdefault(_together(solution.spec, column.term, quote), []).append(j)
    parts = {term: term_parts([columns[j] for j in members]) for term, members in terms.items()}
    highest_first = sorted(terms, key=lambda term: -columns[terms[term][0]].degree)
    # With a few clusters or lags, car's way rejects a true null several times too often.
    by_row = solution.cov.robust and solution.cov.independent
    tests = {}
    for term, members in counted(terms.items()):
        # A mixture's components are one term, which lies within all that hold any of them.
        each = [term_parts([columns[j]]) for j in members if columns[j].term != term] or [
            parts[term]
        ]
        above = {o for own in each for o, whole in parts.items() if own < whole} - {term}
        given = [{j: Fraction(1)} for o in highest_first if o in above for j in terms[o]]
        own = tester.sparing_constant([{j: Fraction(1)} for j in members])
        tests[term] = tester.test(own, given, by_row)
    return tests


def term_parts(columns: list[Column]) -> set[int | Monomial]:
    """Return a term's factors and the divisors of its monomials: a subset means containment."""
    factors = {contrast.factor for column in columns for contrast in column.contrasts}
    monomials = {monomial for column in columns for monomial, _ in column.polynomial}
    return factors | {divisor for monomial in monomials for divisor in divisors(monomial)}


def _by_variable(solution: Solution, tester: Tester) -> dict[str, tuple[FTest, float]]:
    """Test, for each variable, that the fitted function does not depend on it."""
    spec, layout = solution.spec, solution.basis.layout
    amounts = transposed(layout.columns[: spec.reported.stop], len(layout.products))
    constraints: dict[str, list] = {_together(spec, c.name): [] for c in spec.regressors}
    for product, amount in reversed(list(zip(layout.products, amounts, strict=True))):
        for name in {_together(spec, n) for n in spec.variables_in_product(*product)}:
            constraints[name].append(amount)
    return {name: tester.test(tester.sparing_constant(rows)) for name, rows in constraints.items()}


def _together(spec: Spec, label: str, written: Callable[[str], str] = str) -> str:
    """A component's own coefficient is no effect, so a mixture's are tested for being equal."""
    labels = ([*map(written, mixture.components)] for mixture in spec.mixtures)
    return next((" + ".join(own) for own in labels if label in own), label)
