"""From terms and levels to design columns, with patsy's order, contrasts and labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, product
from typing import Any

import numpy as np
import patsy
from patsy.contrasts import code_contrast_matrix
from patsy.redundancy import pick_contrasts_for_term

from polysym.errors import DataError, FormulaError, listing
from polysym.formula import limits
from polysym.formula.factors import Term, TermPart
from polysym.formula.layout import TermLayout
from polysym.formula.polynomial import ONE, Polynomial
from polysym.formula.requirements import Requirement, requirements
from polysym.formula.spec import Cell, Column, Contrast, Factor, Level, label_number

Levels = tuple[tuple[Level, ...], ...]
Cells = frozenset[tuple[int, ...]]


@dataclass(frozen=True)
class CodedColumns:
    """A model's columns, and how patsy coded them."""

    layout: TermLayout
    subterms: tuple[tuple[Term, dict[int, bool]], ...]  # with whether each factor has all levels
    incomplete: frozenset[str]  # the terms that lost columns to empty cells
    columns: tuple[Column, ...]
    factors: tuple[Factor, ...]
    notes: tuple[str, ...]
    requirements: tuple[Requirement, ...]
    empty_cells: tuple[Cell, ...]


@lru_cache(maxsize=64)
def crossed_factors(layout: TermLayout) -> tuple[int, ...]:
    """Return the factors that share a term with another, and so may leave cells empty."""
    found = [
        {layout.categories[p] for p in t.parts if p in layout.categories} for t in layout.terms
    ]
    return tuple(sorted({factor for group in found if len(group) > 1 for factor in group}))


@lru_cache(maxsize=32)
def code_columns(
    layout: TermLayout, levels: Levels, two_valued: frozenset[int], cells: Cells | None, _types: str
) -> CodedColumns:
    """Build the columns. `cells` are the occupied ones of `crossed_factors`, if any is empty.

    `_types` keeps the levels 1, 1.0 and True apart in the cache.
    """
    coder = _Coder(layout, levels)
    buckets: dict[tuple[Polynomial, ...], list[Term]] = {(ONE,): []}
    flat = []
    for term, products in zip(layout.terms, layout.products, strict=True):
        if any(_sole_atom(layout, base) in two_valued for base in term.squared):
            flat.append(term.label)
        else:
            buckets.setdefault(products, []).append(term)
    if buckets[ONE,]:
        _refuse_second_constant(layout.terms)
    picks = {products: list(coder.pick(terms)) for products, terms in buckets.items()}
    if layout.blended:
        del picks[ONE,][0]
    count = sum(
        len(products) * math.prod(len(levels[f]) - (not full) for f, full in pick.items())
        for products, chosen in picks.items()
        for _, pick in chosen
    )
    limits.check_terms(count - bool(buckets[ONE,]), "With its categories, the model")
    columns: list[Column] = []
    empty: list[Column] = []
    for products, chosen in picks.items():
        made = [column for term, pick in chosen for column in coder.columns(term, pick, products)]
        spare = _spare(made, crossed_factors(layout), cells) if cells else set()
        columns += [column for i, column in enumerate(made) if i not in spare]
        empty += [made[i] for i in sorted(spare)]
    if not columns:
        raise FormulaError("The model has no terms. Keep the intercept, or add a variable.")
    notes = [
        f"{label!r} has the single level {found[0]!r} in the fitted rows, so nothing is compared."
        for label, found in zip(layout.factor_labels, levels, strict=True)
        if len(found) == 1
    ]
    if flat:
        notes.append(f"Left out, as powers of a two-valued column: {_names(flat)}.")
    if empty:
        names = _names([column.label for column in empty])
        notes.append(f"Left out, as some combinations of levels have no rows: {names}.")
    columns = _with_distinct_labels(columns)
    lacking = tuple(_empty_cells(empty, crossed_factors(layout), levels, cells or frozenset()))
    return CodedColumns(
        layout,
        tuple(chain(*picks.values())),
        frozenset(column.term for column in empty),
        tuple(columns),
        coder.factors(),
        tuple(notes),
        requirements(columns),
        lacking,
    )


def _empty_cells(
    left_out: list[Column], crossed: tuple[int, ...], levels: Levels, cells: Cells
) -> Iterator[Cell]:
    for factors in sorted({tuple(c.factor for c in column.contrasts) for column in left_out}):
        seen = {tuple(cell[crossed.index(factor)] for factor in factors) for cell in cells}
        for codes in product(*(range(len(levels[factor])) for factor in factors)):
            if codes not in seen:
                yield tuple(zip(factors, codes, strict=True))


def _names(labels: list[str], most: int = 50) -> str:
    return ", ".join(labels[:most]) + (f" and {len(labels) - most:,} more" if labels[most:] else "")


def _sole_atom(layout: TermLayout, part: TermPart) -> int | None:
    polynomial = layout.polynomials.get(part, ((),))[0]
    atoms = {atom for monomial, _ in polynomial for atom, _ in monomial}
    return atoms.pop() if len(atoms) == 1 else None


def _refuse_second_constant(terms: Sequence[Term]) -> None:
    for term in terms:
        if len(term.parts) == 1 and (spline := term.parts[0].spline) and spline.holds_constant:
            cure = (
                "Add constraints='center'" if spline.function == "cr" else "Drop include_intercept"
            )
            raise FormulaError(
                f"The columns of {term.label} add up to 1, so they are aliased with the "
                f"intercept. {cure}, or remove the intercept with - 1."
            )


def _with_distinct_labels(columns: list[Column]) -> list[Column]:
    """Quote a column named Intercept, and number any other labels that clash."""
    seen: set[str] = set()
    result = []
    for column in columns:
        if column.label == "Intercept" and column.polynomial != ONE:
            column = replace(column, label='Q("Intercept")', term='Q("Intercept")')
        label, copy = column.label, 1
        while label in seen:
            label = f"{column.label} ({(copy := copy + 1)})"
        seen.add(label)
        result.append(column if copy == 1 else replace(column, label=label))
    return result


class _Coder:
    def __init__(self, layout: TermLayout, levels: Levels) -> None:
        self.layout, self.levels = layout, levels
        self._contrasts: dict[tuple[TermPart, bool], list[tuple[str, Contrast]]] = {}

    def pick(self, terms: list[Term]) -> Iterator[tuple[Term, dict[int, bool]]]:
        """Let patsy choose which factors get all levels, among terms with one numeric part."""
        categories = self.layout.categories
        factors = [dict.fromkeys(categories[p] for p in t.parts if p in categories) for t in terms]
        used: set[Any] = set()
        # Generated terms come last, so that a higher degree never recodes a lower one's columns.
        for i in sorted(range(len(terms)), key=lambda i: (terms[i].generated, len(factors[i]))):
            for pick in pick_contrasts_for_term(patsy.Term(factors[i]), (), used):
                yield terms[i], pick

    def columns(
        self, term: Term, pick: dict[int, bool], products: tuple[Polynomial, ...]
    ) -> Iterator[Column]:
        """Yield the columns of one coding of a term, the first factor varying fastest."""
        choices: list[list[tuple[str, Any]]] = []
        stride, pick, name = 1, dict(pick), term.label
        for part in term.parts:
            if part in self.layout.polynomials:
                width = len(self.layout.polynomials[part])
                suffixes = [f"[{i}]" for i in range(width)] if width > 1 else [""]
                choices.append([(part.label + s, i * stride) for i, s in enumerate(suffixes)])
                stride *= width
            elif (full := pick.pop(self.layout.categories[part], None)) is not None:
                choices.append(self.contrasts(part, full))
        for chosen in product(*reversed(choices)):
            label = ":".join([text for text, _ in reversed(chosen)]) or "Intercept"
            polynomial = products[sum(what for _, what in chosen if isinstance(what, int))]
            contrasts = [what for _, what in chosen if isinstance(what, Contrast)]
            contrasts.sort(key=lambda contrast: contrast.factor)
            yield Column(label, name, polynomial, tuple(contrasts), term.generated)

    def contrasts(self, part: TermPart, full: bool) -> list[tuple[str, Contrast]]:
        if (part, full) not in self._contrasts:
            factor = self.layout.categories[part]
            suffixes, matrix = contrast_matrix(part, self.levels[factor], full)
            self._contrasts[part, full] = [
                (part.label + suffix, Contrast(factor, tuple([v or 0.0 for v in values])))
                for suffix, values in zip(suffixes, matrix.T.tolist(), strict=True)
            ]
        return self._contrasts[part, full]

    def factors(self) -> tuple[Factor, ...]:
        factors = []
        for number, expression in enumerate(self.layout.factors):
            part = next(part for part, at in self.layout.categories.items() if at == number)
            _, matrix = contrast_matrix(part, self.levels[number], False)
            blank = np.flatnonzero(~matrix.any(axis=1))
            factors.append(
                Factor(expression, self.levels[number], int(blank[0]) if len(blank) else 0)
            )
        return tuple(factors)


def contrast_matrix(
    part: TermPart, levels: tuple[Level, ...], full: bool
) -> tuple[list, np.ndarray]:
    """Return patsy's suffixes and matrix, with rows in the order of `levels`."""
    coding, order = part.coding, list(levels)
    if coding.levels is not None:
        listed = dict.fromkeys(_level_meant(v, levels) for v in coding.levels)
        order = [levels[levels.index(v)] for v in listed if v in levels]
        if unlisted := [level for level in levels if level not in order]:
            raise DataError(f"{part.label} does not list {listing(unlisted)}. Add to levels=.")
    try:
        if coding.contrast is None:
            contrast = np.array(coding.arguments, dtype=float)
            if contrast.ndim != 2 or len(contrast) != len(order) or not np.isfinite(contrast).all():
                raise ValueError("the matrix needs a row of numbers for each level")
        elif len(order) == 1:
            contrast = patsy.Treatment()
        else:
            contrast = getattr(patsy, coding.contrast)(
                *[_level_meant(argument, levels) for argument in coding.arguments]
            )
        with np.errstate(all="raise", under="ignore"):
            coded = code_contrast_matrix(full, order, contrast)
    except (patsy.PatsyError, ValueError, TypeError, ArithmeticError, IndexError) as error:
        raise FormulaError(
            f"{part.label} cannot be coded: {error}. Its levels are {listing(order, most=12)}."
        ) from None
    rows = {level: row for row, level in enumerate(order)}
    return coded.column_suffixes, np.asarray(coded.matrix, float)[[rows[v] for v in levels]]


def _level_meant(given: Any, levels: tuple[Level, ...]) -> Any:
    """Let 2 name the level "02", and "2" the level 2: a file's labels may be of either type."""
    if given in levels or not isinstance(given, str | int | float):
        return given
    if isinstance(given, str):
        return next((level for level in levels if str(level) == given), given)
    alike = [level for level in levels if label_number(level) == given]
    if len(alike) > 1:
        raise FormulaError(f"{given} could be the level {listing(alike, 'or')}. Put it in quotes.")
    return alike[0] if alike else given


def _spare(columns: list[Column], crossed: tuple[int, ...], cells: Cells) -> set[int]:
    """Find the interaction columns that, over the occupied cells, repeat earlier ones."""
    spare: set[int] = set()
    for polynomial in {column.polynomial for column in columns if len(column.contrasts) > 1}:
        members = [
            i
            for i, column in enumerate(columns)
            if column.polynomial == polynomial
            and all(c.factor in crossed for c in column.contrasts)
        ]
        dependent = _dependent(tuple(columns[i].contrasts for i in members), crossed, cells)
        spare.update(members[k] for k in dependent if len(columns[members[k]].contrasts) > 1)
    return spare


@lru_cache(maxsize=4)
def _dependent(
    columns: tuple[tuple[Contrast, ...], ...], crossed: tuple[int, ...], cells: Cells
) -> list[int]:
    codes = np.array(sorted(cells))
    gram = np.zeros((len(columns), len(columns)))
    for some in np.array_split(codes, len(codes) // 4096 + 1):
        values = np.ones((len(columns), len(some)))
        for row, contrasts in zip(values, columns, strict=True):
            for contrast in contrasts:
                row *= np.array(contrast.values)[some[:, crossed.index(contrast.factor)]]
        gram += values @ values.T
    # Cholesky in the given order, skipping a column of which nothing is left.
    lower, rank, dependent = np.zeros_like(gram), 0, []
    for j in range(len(columns)):
        left = gram[j:, j] - lower[j:, :rank] @ lower[j, :rank] if gram[j, j] else gram[j:, j]
        if left[0] <= 1e-9 * gram[j, j] + 1e-24:
            dependent.append(j)
        else:
            lower[j:, rank] = left / math.sqrt(left[0])
            rank += 1
    return dependent
