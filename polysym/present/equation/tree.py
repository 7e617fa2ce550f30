"""An equation's right side as nested sums of products, in the order that it is printed.

Text, LaTeX, exported code and the check of the printed digits all read this one tree. SymPy's own
expressions would reorder the terms and multiply out `2.5*(x - 3)`.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from polysym.design.rows import Block
from polysym.present.numbers import round_significant

ONE = Fraction(1)


@dataclass(frozen=True)
class Atom:
    """One of the spec's atoms, less a round centre that is printed in full."""

    index: int
    centre: float = 0.0


@dataclass(frozen=True)
class Flag:
    """1 where a factor is at a level, else 0. Both are positions in the spec."""

    factor: int
    level: int


@dataclass(frozen=True)
class Term:
    coefficient: Fraction
    powers: tuple[tuple["Base", int], ...] = ()
    std_error: float | None = None  # printed beneath the coefficient
    beta: int | None = None  # printed as β with this index, in place of the coefficient


@dataclass(frozen=True)
class Sum:
    terms: tuple[Term, ...]


Base = Atom | Flag | Sum


@dataclass(frozen=True)
class Line:
    """A right side, and the group for which it holds."""

    right: Sum
    group: tuple[Flag, ...] = ()


def bracketed(tree: Sum, longest: int = 500) -> Sum:
    """Bracket long sums in runs, since parsers recurse once for each term of a sum."""
    terms = tree.terms
    if len(terms) <= longest:
        return tree
    runs = [Sum(terms[start : start + longest]) for start in range(0, len(terms), longest)]
    return bracketed(Sum(tuple(Term(ONE, ((run, 1),)) for run in runs)), longest)


def evaluate(lines: tuple[Line, ...], block: Block, digits: int) -> np.ndarray:
    """Do the arithmetic of the printed text: rounded numbers, in doubles, from left to right."""
    known: dict[tuple[Base, int], np.ndarray] = {}

    def power(base: Base, exponent: int) -> np.ndarray | float:
        if isinstance(base, Sum):
            return total(base) ** exponent
        if (values := known.get((base, exponent))) is None:
            if isinstance(base, Flag):
                values = block.codes[base.factor] == base.level
            else:
                values = (block.atoms[base.index] - base.centre) ** exponent
            known[base, exponent] = values
        return values

    def total(tree: Sum) -> np.ndarray:
        result = np.zeros(block.size)
        for term in bracketed(tree).terms:
            product: np.ndarray | float = float(round_significant(term.coefficient, digits))
            for base, exponent in term.powers:
                product = product * power(base, exponent)
            result += product
        return result

    values = np.zeros(block.size)
    with np.errstate(all="ignore"):
        for line in lines:
            inside = np.ones(block.size, dtype=bool)
            for flag in line.group:
                inside &= block.codes[flag.factor] == flag.level
            values = np.where(inside, total(line.right), values)
    return values
