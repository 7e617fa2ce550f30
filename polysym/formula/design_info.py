"""A model as patsy's `DesignInfo`, from which patsy builds the design matrix of any rows."""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from polysym.formula.coding import CodedColumns, contrast_matrix
from polysym.formula.factors import TermPart
from polysym.formula.spec import Column


@dataclass(frozen=True, eq=False)
class _PatsyFactor:
    """A factor that we evaluate. patsy's own would run the formula as code."""

    label: str
    values: Callable[[Any], Any]
    origin = None

    def name(self) -> str:
        return self.label

    def eval(self, _state: Any, data: Any) -> Any:
        return self.values(data)


def design_info(
    coded: CodedColumns,
    numbers: Callable[[Sequence[Column], Any], pd.DataFrame],
    categories: Callable[[int, Any], pd.Series],
) -> patsy.DesignInfo:
    """Describe the columns, given what evaluates numeric ones, and a factor, on some data."""
    layout, infos = coded.layout, {}

    def numeric(label: str, columns: Sequence[Column]) -> _PatsyFactor:
        factor = _PatsyFactor(label, partial(numbers, columns))
        infos[factor] = patsy.FactorInfo(factor, "numerical", {}, num_columns=len(columns))
        return factor

    @cache
    def factor_of(part: TermPart) -> _PatsyFactor:
        label = 'Q("Intercept")' if part.label == "Intercept" else part.label
        if (number := layout.categories.get(part)) is None:
            return numeric(label, [Column(label, label, p) for p in layout.polynomials[part]])
        factor = _PatsyFactor(label, partial(categories, number))
        levels = coded.factors[number].levels
        infos[factor] = patsy.FactorInfo(factor, "categorical", {}, categories=levels)
        return factor

    @cache
    def whole_term(label: str) -> _PatsyFactor:
        return numeric(label, [column for column in coded.columns if column.term == label])

    codings: OrderedDict[patsy.Term, list[patsy.SubtermInfo]] = OrderedDict()
    for term, pick in coded.subterms:
        if term.label in coded.incomplete:  # no product of contrasts, so it goes in as numbers
            factor = whole_term(term.label)
            subterm = patsy.SubtermInfo([factor], {}, infos[factor].num_columns)
            codings[patsy.Term([factor])] = [subterm]
            continue
        widths, contrasts, pick = {}, {}, dict(pick)
        for part in term.parts:
            factor = factor_of(part)
            if part in layout.polynomials:
                widths[factor] = infos[factor].num_columns
            elif (full := pick.pop(layout.categories[part], None)) is not None:
                suffixes, matrix = contrast_matrix(part, infos[factor].categories, full)
                contrasts[factor] = patsy.ContrastMatrix(matrix, suffixes)
                widths[factor] = len(suffixes)
        subterm = patsy.SubtermInfo(list(widths), contrasts, math.prod(widths.values()))
        codings.setdefault(patsy.Term(map(factor_of, term.parts)), []).append(subterm)
    return patsy.DesignInfo([column.label for column in coded.columns], infos, codings)


def build_matrix(info: patsy.DesignInfo, rows: Any, index: pd.Index) -> pd.DataFrame:
    """Have patsy build the matrix of complete rows. As in patsy, it carries its `design_info`."""
    rows = rows if info.factor_infos else pd.DataFrame(index=index)  # for patsy to count
    with np.errstate(over="ignore", invalid="ignore"):
        (matrix,) = patsy.build_design_matrices([info], rows, patsy.NAAction("raise", []))
    frame = pd.DataFrame(np.asarray(matrix), index, info.column_names, copy=False)
    frame.design_info = info
    return frame
