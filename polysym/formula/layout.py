"""A model's terms once the kinds of its columns and its learnt constants are known."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

from polysym.algebra.expression import Call, Expression, Number, Spline, UserCall, Variable
from polysym.errors import FormulaError, LimitError, hint
from polysym.formula import limits
from polysym.formula.factors import Term, TermPart, expansion
from polysym.formula.formula import add_term
from polysym.formula.plan import Plan
from polysym.formula.polynomial import Atoms, Polynomial, constant_value, multiply
from polysym.formula.scheffe import Blends, components, in_scheffe_form, spanned
from polysym.formula.splines import BreakRequest

Constants = tuple[tuple[Expression, Expression], ...]
Splines = tuple[tuple[TermPart, tuple[Spline, ...]], ...]


@dataclass(frozen=True, eq=False)
class TermLayout:
    """Terms as polynomials and factors, still without levels. Cached, so compared by identity."""

    terms: tuple[Term, ...]  # the intercept among them
    products: tuple[tuple[Polynomial, ...], ...]  # of each term's numeric factors, by column
    polynomials: Mapping[TermPart, tuple[Polynomial, ...]]  # of each numeric factor, by column
    categories: Mapping[TermPart, int]  # each categorical factor's place in `factors`
    atoms: tuple[Expression, ...]
    atom_labels: tuple[str, ...]
    factors: tuple[Expression, ...]
    factor_labels: tuple[str, ...]
    response: Expression | None
    values_needed: tuple[int, ...]  # distinct values of each atom that are surely enough to fit it
    blended: bool = False  # a mixture holds the intercept, which serves only to code the categories


def freeze(expression: Expression, constants: Mapping[Expression, Expression]) -> Expression:
    """Replace the aggregates in an expression by what was learnt of them."""
    if not constants or not isinstance(expression, Call | UserCall):
        return expression
    if expression in constants:
        return constants[expression]
    arguments = tuple(freeze(argument, constants) for argument in expression.arguments)
    if arguments == expression.arguments:
        return expression
    frozen = replace(expression, arguments=arguments)
    value = constant_value(frozen)
    return frozen if value is None else Number(value)


@lru_cache(maxsize=64)
def lay_out(
    plan: Plan,
    degree: int | None,
    categorical: frozenset[str],
    constants: Constants,
    splines: Splines,
    blends: Blends = (),
) -> TermLayout:
    """Expand `degree=`, and make one term of each set of spellings."""
    sorter = _PartSorter(plan, categorical, constants, splines)
    for part in plan.parts:  # numbers the atoms and factors in the order written
        sorter.enter(part)
    written = list(plan.formula.terms)
    bare = [t.parts[0] for t in written if len(t.parts) == 1 and t.parts[0].kind == "bare"]
    mixed = [own for mixture, *_ in blends if (own := components(bare, mixture))]
    written[:0] = [Term(())] * bool(plan.formula.intercept or mixed)
    terms: dict[Any, Term] = {}
    for term in written if degree is None else _with_degree(written, degree, sorter, blends):
        add_term(terms, sorter.key(term), term)
    blended = bool(mixed) and not plan.formula.absorbed
    for own in mixed:
        for key in list(spanned(terms, own, sorter.key)):
            terms.pop(key, None)
    for own in mixed[blended:]:  # something else holds the constant
        terms.pop(sorter.key(Term((own[-1],))), None)
    limits.check_terms(len(terms) - plan.formula.intercept, "The model")
    atoms, factors = tuple(sorter.atoms.numbers), tuple(sorter.factors)
    if degree is not None:
        for term in plan.formula.removed:
            key = sorter.key(term)
            if key in terms and terms[key].generated > 1:
                del terms[key]
    labels = sorter.atom_labels[: len(atoms)]
    if offset := plan.formula.offset:  # it is the last atom, whether or not a term has the same
        atoms = (*atoms, freeze(offset.expression, sorter.constants))
        labels.append(offset.label)
    values_needed = [3] * len(atoms)
    for products, _ in terms:
        for atom, power in (pair for p in products for monomial, _ in p for pair in monomial):
            values_needed[atom] = max(values_needed[atom], power + 2)
    response = plan.formula.response
    return TermLayout(
        tuple(terms.values()),
        tuple(products for products, _ in terms),
        sorter.polynomials,
        sorter.categories,
        atoms,
        tuple(labels),
        factors,
        tuple(sorter.factor_labels[: len(factors)]),
        freeze(response.expression, sorter.constants) if response else None,
        tuple(values_needed),
        blended,
    )


class _PartSorter:
    """Sorts factors into polynomials and categories."""

    def __init__(
        self, plan: Plan, categorical: frozenset[str], constants: Constants, splines: Splines
    ) -> None:
        self.categorical = categorical - {
            part.expression.name for part in plan.formula.bases if type(part.expression) is Variable
        }
        self.constants, self.splines, self.atoms = dict(constants), dict(splines), Atoms()
        self.polynomials: dict[TermPart, tuple[Polynomial, ...]] = {}
        self.categories: dict[TermPart, int] = {}
        self.factors: dict[Expression, int] = {}
        self.atom_labels: list[str] = []
        self.factor_labels: list[str] = []

    def enter(self, part: TermPart) -> None:
        if part in self.polynomials or part in self.categories:
            return
        expression = freeze(part.expression, self.constants)
        name = expression.name if isinstance(expression, Variable) else None
        if part.kind == "category" or (part.kind == "bare" and name in self.categorical):
            if expression not in self.factors:
                self.factor_labels.append(name or part.label)
            self.categories[part] = self.factors.setdefault(expression, len(self.factors))
            return
        columns: tuple[Expression, ...] = self.splines.get(part, (expression,))
        if isinstance(part.spline, BreakRequest) and part.spline.power > 1:
            columns = (Call("power", (columns[0], Number(float(part.spline.power)))),)
        self.polynomials[part] = tuple(self.atoms.expand(c, part.label) for c in columns)
        if not all(self.polynomials[part]):
            raise FormulaError(f"{part.label} is zero in every row. Remove it.")
        for atom in list(self.atoms.numbers)[len(self.atom_labels) :]:
            self.atom_labels.append(atom.name if isinstance(atom, Variable) else part.label)

    def key(self, term: Term) -> tuple[tuple[Polynomial, ...], frozenset[int]]:
        """Return a term's numeric columns, first factor varying fastest, and its categories."""
        numeric: list[tuple[Polynomial, ...]] = []
        factors, label = set(), term.label
        for part in term.parts:
            self.enter(part)
            if part in self.categories:
                factors.add(self.categories[part])
                continue
            numeric.append(self.polynomials[part])
            limits.check_terms(math.prod(map(len, numeric)), label)
        products = [multiply(columns, label) for columns in product(*reversed(numeric))]
        if len(factors) > limits.CATEGORIES_IN_TERM:
            raise LimitError(
                f"{label} crosses {len(factors)} categories, and the limit is "
                f"{limits.CATEGORIES_IN_TERM}. Use fewer interactions."
            )
        return tuple(products), frozenset(factors)


def _with_degree(
    written: list[Term], degree: int, sorter: _PartSorter, blends: Blends
) -> list[Term]:
    """Raise the bare numeric variables to a degree, within the categories that they cross.

    `a + b + g + g:a` has the families (a, b) and g:(a). New terms follow the last of these.
    """
    families: dict[frozenset[int], list[tuple[int, TermPart]]] = {}
    for position, term in enumerate(written):
        numeric = [part for part in term.parts if part not in sorter.categories]
        if len(numeric) == 1 and numeric[0].kind == "bare" and not term.expanded:
            families.setdefault(sorter.key(term)[1], []).append((position, numeric[0]))
    if degree and not families:
        numbers = (p.label for term in written for p in term.parts if p.kind == "number")
        inner = next(numbers, "log(x)") if not any(t.expanded for t in written) else "log(x)"
        raise FormulaError(
            hint("degree")
            + " raises the bare numeric variables of a formula, and this one has none. "
            f"Name a numeric column by itself, as in 'y ~ x', or write poly({inner}, {degree})."
        )
    slots, total = [[term] for term in written], 0
    added: list[Term] = []
    for members in families.values():
        for position, _ in members:
            slots[position] = [replace(written[position], generated=1)] if degree else []
        last, base = members[-1]
        parts = written[last].parts
        before, after = parts[: parts.index(base)], parts[parts.index(base) + 1 :]
        made = expansion(bases := list(dict.fromkeys(part for _, part in members)), degree)
        for mixture, full, _ in blends:
            own = components(bases, mixture)
            made = [(new, k) for term, k in made if (new := in_scheffe_form(term, own, full))]
        limits.check_terms(total := total + len(made), "The model")
        added += [
            Term(before + term.parts + after, True, term.squared, order)
            for term, order in made
            if order > 1
        ]
    if added:
        end = max(members[-1][0] for members in families.values())
        slots[end] += sorted(added, key=lambda term: term.generated)
    return [term for slot in slots for term in slot]
