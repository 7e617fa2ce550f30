"""The design matrix, for reading and for other tools. A fit never builds it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from polysym.design.passes.partitions import open_formula
from polysym.design.prepare import bind, checked_degree
from polysym.design.replay import raw_matrix
from polysym.io.tables import Table


def design_matrix(
    formula: str, data: Any, *, degree: int | None = None, env: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return a formula's design columns on the complete rows. The left side is optional.

    >>> design_matrix("x + x**2", {"x": [1, 2, 3]})
       Intercept    x  I(x ** 2)
    0        1.0  1.0        1.0
    1        1.0  2.0        4.0
    2        1.0  3.0        9.0
    """
    plan, table = open_formula(formula, data, None, None, env)
    whole = Table.split(table, list(plan.roles), {})  # even of a file: the result holds every row
    design = bind(plan, whole, checked_degree(degree), env, check_support=False)
    block, index = design.rows.gather("A design matrix")
    return pd.DataFrame(raw_matrix(design.spec, block), index, design.spec.labels, copy=False)
