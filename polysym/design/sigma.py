"""What `sigma=` takes. It goes the way of the weights, which it sets to 1 / sigma²."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable, variables
from polysym.design.rows import CORRELATIONS, PLACE, Block, Design
from polysym.errors import DataError, OptionError, advice, hint, listing
from polysym.formula.plan import Plan
from polysym.formula.spec import Spec
from polysym.io.quantities import magnitudes, unit_of
from polysym.io.tables import InputTable, rows_named

_SIZES = 1e-150, 1e150  # whose squares are doubles


@dataclass(frozen=True, eq=False)
class Sigma:
    """It holds what the user gave in `y`, until it is `resolved` into text and arrays."""

    y: Any
    x: Any = None  # the predictor's uncertainties or, with `correlation`, each row's place in that
    predictor: str | None = None
    correlation: np.ndarray | None = None

    def resolved(self, plan: Plan, table: InputTable) -> "Sigma":
        """`plan` is that of the formula alone."""
        assert plan.formula.response is not None
        response, y, x, predictor = plan.formula.response.expression, self.y, None, None
        if isinstance(y, Mapping):
            y, x, predictor = _by_variable(y, plan, table)
        name = response.name if isinstance(response, Variable) else None
        if not is_matrix(y):
            return Sigma(_plain(y, name, table), _plain(x, predictor, table), predictor)
        if predictor:
            raise OptionError(
                "A covariance matrix cannot be combined with uncertainty in a predictor. Give the "
                f"response one uncertainty for each row, or take {predictor!r} as exact."
            )
        split = _from_matrix(magnitudes("sigma", y))
        return replace(split, y=_plain(np.diag(y) ** 0.5, name, table)) if unit_of(y) else split

    def attached(self, design: Design) -> Design:
        """Add to a design what its plan does not know."""
        assert design.spec.sigma is not None
        correlated = self.correlation is not None
        stated = replace(design.spec.sigma, predictor=self.predictor, correlated=correlated)
        _check_clocks(design.spec, design.spec.response, stated.y)
        _check_clocks(design.spec, Variable(self.predictor or ""), stated.x)
        rows = design.rows.map(self._correlated) if correlated else design.rows
        return replace(design, spec=replace(design.spec, sigma=stated), rows=rows)

    def _correlated(self, block: Block) -> Block:
        """Give each row its correlations with every row of the table."""
        assert self.correlation is not None
        own = self.correlation[block.extras[PLACE].astype(np.intp)]
        return replace(block, extras={**block.extras, CORRELATIONS: own})


def with_sigma(weights: Any, sigma: Any) -> Any:
    """Return what `prepare` takes as its weights."""
    if sigma is not None and weights is not None:
        raise OptionError(
            advice("Give {} or {}, not both. ", hint("sigma"), hint("weights"))
            + "Use the first for uncertainties of known size, and the second if only their ratios "
            "are known."
        )
    return weights if sigma is None else Sigma(sigma)


def is_matrix(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return len(given) > 1 and np.size(given[0]) > 1
    return getattr(given, "ndim", 0) == 2 and given.shape[1] > 1


def check_sigma(values: np.ndarray, index: pd.Index, may_be_zero: bool = False) -> np.ndarray:
    low, high = _SIZES
    faults = {"negative": values < 0, "zero": (values == 0) & (not may_be_zero)}
    faults[f"not between {low:g} and {high:g}"] = (values > high) | (values < low) & (values > 0)
    for fault, bad in faults.items():
        if bad.any():
            raise DataError(
                advice("{} is {} in {}. ", hint("sigma"), fault, rows_named(index, bad))
                + "Give each row's standard uncertainty, or a missing value to leave the row out."
            )
    return values


def _check_clocks(spec: Spec, of: Expression, rule: Expression | None) -> None:
    """Each column of durations gets a unit of its own, which may not be that of what it is `of`."""
    units = {column.name: column.clock.unit for column in spec.inputs if column.clock}
    unit = units.get(of.name) if isinstance(of, Variable) else None
    for name in variables(rule) if rule and (unit or isinstance(rule, Variable)) else ():
        if units.get(name, unit) != unit:
            raise DataError(
                f"The uncertainty {name!r} is a time in {units[name]}. Give it as plain numbers, "
                f"in {unit or 'the unit of what it is the uncertainty of'}."
            )


def _by_variable(
    given: Mapping[Any, Any], plan: Plan, table: InputTable
) -> tuple[Any, Any, str | None]:
    """Keys are the formula's own names. Failing that, "y" and "x" stand for the obvious ones."""
    assert plan.formula.response is not None
    inside = variables(response := plan.formula.response.expression)
    label = response.name if isinstance(response, Variable) else plan.formula.response.label
    numeric = [n for n, role in plan.roles.items() if role != "category" and n not in inside]
    meant = {"x": numeric[0]} if len(numeric) == 1 and "x" not in table.header else {}
    meant["y"] = label  # and spaces are nothing to a formula
    meant |= {k: label for k in given if str(k).replace(" ", "") == label.replace(" ", "")}
    own = {key if key in plan.roles else meant.get(key, key): v for key, v in given.items()}
    others = [name for name in own if name != label]
    if own.get(label) is None or len(own) < len(given) or any(n not in numeric for n in others):
        raise OptionError(
            advice("{} names {}. ", hint("sigma"), listing(list(given)) or "nothing")
            + f"It needs the uncertainty of the response as it is written, {label!r}, and may "
            "have that of one numeric predictor, by its name in the formula."
        )
    if others[1:]:
        raise OptionError(
            f"Only one predictor can have an uncertainty, and {listing(others)} were given one. "
            "Keep the one that moves the response most."
        )
    predictor = next((name for name in others if own[name] is not None), None)
    return own[label], own.get(predictor), predictor


def _plain(given: Any, of: str | None, table: InputTable) -> Any:
    """Return text or bare numbers, in the unit of the column that they are uncertainties `of`."""
    unit = table.unit(of) if of else None
    if isinstance(given, str):
        if unit and given in table.header and table.unit(given) not in (None, unit):
            raise DataError(
                f"{of!r} is in {unit!r}, and its uncertainty {given!r} in {table.unit(given)!r}. "
                "Convert one to the other's unit."
            )
        return given
    if unit_of(given) is not None:
        given = magnitudes("sigma", given, unit)
    if isinstance(given, np.ndarray | np.generic) and not given.ndim:
        given = given.item()
    endless = isinstance(given, Real) and not math.isfinite(given)
    if endless or isinstance(given, bool | Mapping | timedelta):
        raise OptionError(f"sigma={given!r} is no uncertainty. Give a column, number or array.")
    # In brackets, it cannot be taken for a column's name.
    return f"({float(given)!r})" if isinstance(given, Real) else given


def _from_matrix(given: Any) -> Sigma:
    """Split a covariance matrix. A frame is matched to the rows by its labels."""
    index = given.index if isinstance(given, pd.DataFrame) else None
    if index is not None and index.is_unique and set(index) == set(given.columns):
        given = given[index]
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (len(given), len(given)):
        raise DataError(
            "A covariance matrix in sigma= is square, with numbers in a row and a column for each "
            "row of the table. Otherwise give one uncertainty for each row."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = np.copysign(np.sqrt(np.abs(matrix.diagonal())), matrix.diagonal())
        matrix /= np.outer(sizes, sizes)
    known = matrix[np.ix_(sizes > 0, sizes > 0)]
    if np.isfinite(sizes[sizes > 0]).all() and not np.allclose(known, known.T, 0, 1e-6):
        raise DataError(
            "The covariance matrix in sigma= must be symmetric, with no gaps. Fill in both of its "
            "halves, with zeros for errors that are independent."
        )
    both = sizes, np.arange(len(sizes), dtype=float)
    y, places = both if index is None else (pd.Series(own, index) for own in both)
    return Sigma(y, places, None, (matrix + matrix.T) / 2)
