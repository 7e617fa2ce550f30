"""The design matrix, for reading and for other tools. A fit never builds it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.design.passes.partitions import open_formula
from polysym.design.prepare import bind, checked_degree, refuse_search
from polysym.design.replay import NewRows, encode, raw_matrix
from polysym.errors import FormulaError
from polysym.formula.design_info import build_matrix, design_info
from polysym.formula.spec import Column, Spec
from polysym.io.tables import InputTable


def design_matrix(
    formula: str, data: Any, *, degree: int | None = None, env: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Build a formula's design matrix, in plain powers.

    Parameters
    ----------
    formula : str
        As in `fit`, but the left side is optional, and effects cannot be absorbed.
    data : table or path
        As in `fit`. Rows that lack any of the formula's variables are dropped.
    degree : int, optional
        As in `fit`.
    env : dict, optional
        As in `fit`.

    Returns
    -------
    pandas.DataFrame
        A column for each coefficient. Its `design_info` lets patsy build the same columns for new
        rows, with the levels, knots and means of these. As in patsy, a copy of the frame loses it.

    Examples
    --------
    >>> import patsy, polysym as ps
    >>> X = ps.design_matrix("center(x) + x**2", {"x": [1, 3]})
    >>> X
       Intercept  center(x)  I(x ** 2)
    0        1.0       -1.0        1.0
    1        1.0        1.0        9.0
    >>> patsy.build_design_matrices([X.design_info], {"x": [10]})[0].tolist()
    [[1.0, 8.0, 100.0]]
    """
    plan, table = open_formula(formula, data, None, (), env)
    refuse_search(plan)
    if plan.formula.absorbed:
        raise FormulaError(
            "Absorbed effects have no columns, so they have no design matrix. Write them as "
            f"terms, as in + C({plan.formula.absorbed[0]})."
        )
    whole = InputTable.split(
        table, list(plan.roles), {}
    )  # even of a file: the result holds every row
    design, coded = bind(plan, table, whole, checked_degree(degree), env, check_estimable=False)
    info = design_info(coded, partial(_numbers, design.spec), partial(_categories, design.spec))
    block, index = design.rows.gather("A design matrix")
    return build_matrix(info, NewRows(block, np.ones(block.size, bool), index), index)


def _numbers(spec: Spec, columns: Sequence[Column], data: Any) -> Any:
    own = replace(spec, columns=tuple(columns))
    if isinstance(data, NewRows):  # our own, which are complete and need no index
        return raw_matrix(own, data.block)
    rows = encode(spec, data)
    values = np.full((len(rows.index), len(columns)), np.nan, order="F")
    values[rows.complete] = raw_matrix(own, rows.block)
    return pd.DataFrame(values, rows.index, copy=False)


def _categories(spec: Spec, factor: int, data: Any) -> pd.Series:
    rows = data if isinstance(data, NewRows) else encode(spec, data)
    codes = np.full(len(rows.index), -1)
    codes[rows.complete] = rows.block.codes[factor]
    levels = pd.Index(spec.factors[factor].levels, dtype=object)
    return pd.Series(pd.Categorical.from_codes(codes, levels), rows.index)
