"""The sequential ANOVA of a designed experiment: blocks, first order, interactions, squares."""

from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import special

from polysym.algebra.expression import Spline, Variable
from polysym.algebra.monomial import degree
from polysym.analysis.fitted import Fitted
from polysym.analysis.prediction import warn_of_scatter
from polysym.analysis.surface.fitted import FittedSurface
from polysym.errors import PolysymError
from polysym.formula.spec import Column
from polysym.inference.hypotheses import Tester
from polysym.inference.lack_of_fit import lack_of_fit_if_any
from polysym.inference.nested import in_own_terms
from polysym.inference.statistics import statistics

_BLENDING = {1: "Linear", 2: "Quadratic", 3: "Cubic"}


def surface_anova(fitted: Fitted, surface: FittedSurface) -> pd.DataFrame:
    """Test each group of terms after those above it. Lack of fit needs rows with replicates."""
    solution = fitted.solution
    solution.require_inference("ANOVA")
    groups: dict[tuple[float, str], list[dict[int, Fraction]]] = {}
    for j, column in enumerate(solution.spec.columns):
        groups.setdefault(_group(surface, column), []).append({j: Fraction(1)})
    order, tester = (
        sorted(groups, key=lambda group: group[0]),
        Tester(solution, lambda: fitted.rows("anova()")),
    )
    groups = {group: tester.sparing_constant(own) for group, own in groups.items()}
    rows: list[tuple] = []
    for place, group in enumerate(order):
        later = [row for other in reversed(order[place + 1 :]) for row in groups[other]]
        if groups[group]:
            test, sum_sq = tester.test(groups[group], later)
            rows.append((group[1], test.df, sum_sq, test.F, test.p_value))
    ssr = statistics(solution).get("ssr", solution.deviance or np.nan)
    rows.append(("Residual", solution.df_resid, ssr, np.nan, np.nan))
    try:
        block = fitted.all_rows("lack of fit")[0]
    except PolysymError:  # a saved or streamed fit
        block = None
    if block and (lack := lack_of_fit_if_any(solution, block, asked=True)) is not None:
        rows.append(("Lack of fit", int(lack["df"]), *lack[["sum_sq", "F", "p_value"]]))
        rows.append(("Pure error", int(lack["df_denom"]), lack["pure_error"], np.nan, np.nan))
        warn_of_scatter(solution, "lack-of-fit tests")
    table = pd.DataFrame(rows, columns=["source", "df", "sum_sq", "F", "p_value"])
    table.insert(3, "mean_sq", table["sum_sq"] / table["df"].where(table["df"] > 0))
    if solution.has_stated_scale:  # every sum of squares is a χ², the residual ones too
        p_values = special.chdtrc(table["df"].where(table["df"] > 0), table["sum_sq"])
        table = table.assign(F=table["mean_sq"], p_value=p_values)
    return in_own_terms(solution, table.set_index("source"))


def _group(surface: FittedSurface, column: Column) -> tuple[float, str]:
    """Return a column's place in the table, and the name of its row."""
    monomials = [monomial for monomial, _ in column.polynomial]
    own = [tuple(pair for pair in monomial if pair[0] in surface.moving) for monomial in monomials]
    leading = max(own, key=degree, default=())
    if not leading:
        return 0.5 if column.degree else 0 if column.contrasts else -1, column.term
    if column.contrasts or own != monomials:
        return np.inf, "With other variables"
    if any(isinstance(surface.solution.spec.atoms[atom], Spline) for atom, _ in leading):
        return 2.9, "Splines"
    spec, order = surface.solution.spec, degree(leading)
    shares = {Variable(name) for mixture in spec.mixtures for name in mixture.components}
    if any(blending := [spec.atoms[atom] in shares for atom, _ in leading]):
        if not all(blending):
            return order - 0.1, f"Blend × process{f', degree {order}' * (order > 2)}"
        return order - 0.2, f"{_BLENDING.get(order, f'Degree {order}')} blending"
    if order == 2:
        return (2, "Interaction") if len(leading) == 2 else (2.5, "Pure quadratic")
    return order, "First order" if order == 1 else f"Degree {order}"
