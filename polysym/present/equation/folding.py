"""One symbol, such as α_country, in place of a term for each of a category's many levels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sympy import Add, Expr, Mul

from polysym.algebra.expression import variables
from polysym.errors import in_python
from polysym.formula.spec import Spec
from polysym.present.equation.expression import (
    LETTERS,
    Cases,
    Coefficient,
    Effect,
    Line,
    at_level,
    effect,
    is_polynomial,
    product,
    total,
)
from polysym.present.equation.printed import Printed, indicator_note
from polysym.present.levels import MOST_LEVELS
from polysym.present.names import in_words

_SLOPES = ("beta", "gamma", "delta", "kappa", "lambda", "psi", "omega")


def folded(printed: Printed, most: int = MOST_LEVELS) -> Printed:
    """Fold every category that has more than `most` levels, and say what the symbols stand for."""
    spec = printed.spec
    if printed.lines[0].group or all(len(f.levels) <= most for f in spec.factors):
        return printed
    line, symbols = _fold(spec, most, printed.lines[0])
    writer, notes = printed.printer("unicode"), []
    for factors, own in symbols.items():
        letters = sorted({LETTERS.get(symbol.word, symbol.word) for symbol in own})
        names = [writer.name(n) for f in factors for n in variables(spec.factors[f].expression)]
        what = "polynomial" if own[0].word == "f" else "value"
        counted = f"of its {len(spec.factors[factors[0]].levels):,} levels"
        note = (
            f"The effects of {' by '.join(names)} are written {in_words(letters)}, with one "
            f"{what} for each {'combination of levels' if factors[1:] else counted}"
        )
        used = {k for _, pairs in printed.terms for f, k in pairs if f == factors[0]}
        reference = spec.factors[factors[0]].reference
        if what == "value" and not factors[1:] and reference not in used:
            note += f" and 0 where {writer.condition(factors[0], reference)}"
        notes.append(f"{note}.")
    if not notes:
        return printed
    notes[-1] += in_python(" equation() has every level.")
    levels = [level for _, pairs in printed.terms for level in pairs]
    few = [(f, level) for f, level in levels if len(spec.factors[f].levels) <= most]
    others = [note for note in printed.notes if [note] != indicator_note(writer, levels)]
    notes += [*indicator_note(writer, few), *others]
    layout = partial(_folded_lines, spec, most, printed.layout)
    return replace(printed, lines=(line,), layout=layout, notes=tuple(notes))


def _folded_lines(
    spec: Spec, most: int, layout: Callable[[], tuple[Line, ...]]
) -> tuple[Line, ...]:
    return (_fold(spec, most, layout()[0])[0],)


def _fold(spec: Spec, most: int, line: Line) -> tuple[Line, dict[tuple[int, ...], list[Effect]]]:
    """Return the shorter line, and its symbols by the factors that they stand for."""
    owners = {
        at_level(factor, level): f
        for f, factor in enumerate(spec.factors)
        if len(factor.levels) > most
        for level in range(len(factor.levels))
    }
    terms: dict[object, Expr] = {}
    symbols: dict[tuple[int, ...], list[Effect]] = defaultdict(list)
    slopes = 0
    for term in Add.make_args(line.right):
        parts = [p for p in Mul.make_args(term) if not (p.is_Number or isinstance(p, Coefficient))]
        factors = tuple(owners[part] for part in parts if part in owners)
        rest = tuple(part for part in parts if part not in owners)
        # Groups that lie far apart each have a whole bracket, with its own centre.
        whole = any(is_polynomial(part) and len(part.atoms(Coefficient)) > 2 for part in rest)
        whole = whole or any(isinstance(part, Cases) for part in rest)
        key = (factors, None if whole else rest) if factors else len(terms)
        if not factors:
            terms[key] = term
        elif key not in terms:
            word, number = "f" if whole else "alpha", 0
            if rest and not whole:
                number, place = divmod(slopes, len(_SLOPES))
                word, slopes = _SLOPES[place], slopes + 1
            columns = [name for f in factors for name in variables(spec.factors[f].expression)]
            symbols[factors].append(symbol := effect(word, columns, number))
            terms[key] = product(Coefficient(symbol), *(() if whole else rest))
    return Line(total(terms.values())), symbols
