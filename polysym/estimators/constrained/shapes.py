"""Shapes, as polynomials that must not be negative.

Between its knots, and in one group, a curve is a polynomial in x or in one function of x. So is the
derivative that a shape is about, and its least value is at an end or at a root of its own
derivative. Both are found from the curve's values at a few Chebyshev nodes, which lets the same
proof serve for the fit and for its rounded equation.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy
from numpy.polynomial import chebyshev

from polysym.algebra.expression import Call, Expression, Spline, Variable, substituted, variables
from polysym.algebra.symbolic import to_sympy
from polysym.design.replay import from_numbers
from polysym.design.rows import Block
from polysym.errors import LimitError, OptionError, check_choice, listing
from polysym.estimators.constrained.equations import encoded, numeric_predictor, shown
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution

Kind = Literal["increasing", "decreasing", "convex", "concave", "positive"]
# The order of the derivative, and its sign.
SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
SIGNS["positive"] = (0, 1)
MOST_STRETCHES = 2000
_MONOTONE = ("add", "subtract", "multiply", "negative", "sqrt", "cbrt", "exp", "expm1", "log")
_MONOTONE += ("log2", "log10", "log1p", "arcsin", "arctan", "sinh", "tanh", "arcsinh", "arctanh")


@dataclass(frozen=True)
class Shape:
    """A constraint: the curve has a shape at every point of a range, in every group.

    The shape is that of the formula's left side as it is written. The variable may enter through
    its own powers and splines, or through those of one monotone function such as `log(x)`. A number
    that it interacts with must enter linearly, and the shape then holds over all that one's range.

    Parameters
    ----------
    kind : {"increasing", "decreasing", "convex", "concave", "positive"}
        None is strict: an increasing curve may be flat, and a positive one may touch zero.
    variable : str, optional
        The predictor, if the model has several numeric ones.
    within : (low, high), optional
        The range, which may reach beyond the data. None, for either end, is the data's own.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(6), "y": [9.8, 10.1, 9.9, 8.7, 7.1, 4.6]}
    >>> print(ps.fit("y ~ x", data, degree=2, constraints=ps.Shape("decreasing")).equation())
    y = -0.2112*x**2 + 10.303
    """

    kind: Kind
    variable: str | None = None
    within: tuple[Any, Any] | None = None

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, tuple(SIGNS))
        if self.within is not None and np.shape(np.array(self.within, dtype=object)) != (2,):
            raise OptionError(f"within={self.within!r} must be a pair, such as within=(0, 10).")


@dataclass(frozen=True)
class Bound:
    """A shape, with its variable and its range settled."""

    kind: Kind
    variable: str
    low: float
    high: float

    def describe(self, spec: Spec) -> str:
        column = numeric_predictor(spec, self.variable, "ps.Shape")
        low, high = (shown(from_numbers(column, end)) for end in (self.low, self.high))
        return f"{spec.response_label} is {self.kind} for {self.variable} from {low} to {high}"


def bound_of(solution: Solution, shape: Shape) -> Bound:
    column = numeric_predictor(solution.spec, shape.variable, "ps.Shape")
    given = (None, None) if shape.within is None else shape.within
    ends = zip(given, solution.survey.ranges[column.name], strict=True)
    low, high = (own if end is None else encoded(column, end) for end, own in ends)
    if not low < high:
        raise OptionError(f"within={shape.within!r} is empty. Give the lower end first.")
    return Bound(shape.kind, column.name, float(low), float(high))


class Condition(NamedTuple):
    """A polynomial on [-1, 1] that must not be negative."""

    nodes: slice  # among the rows of a block
    matrix: np.ndarray  # from the curve's values there to the polynomial's Chebyshev coefficients
    centred: bool  # whether it is blind to a constant, which then comes off to save digits

    def series(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, and the size of what cancels in them. Values may be exact."""
        own = values[self.nodes]
        own = (own - own[0] if self.centred else own).astype(float)
        return self.matrix @ own, np.abs(self.matrix).sum(axis=0) @ np.abs(own)


def lowest_places(series: np.ndarray) -> np.ndarray:
    """Return the ends, and each place between them where the derivative has a root."""
    slope = chebyshev.chebtrim(chebyshev.chebder(series), 1e-14 * np.abs(series).max())
    roots = chebyshev.chebroots(slope).real
    return np.append(roots[np.abs(roots) < 1], [-1.0, 1.0])


def conditions(solution: Solution, bound: Bound) -> tuple[Block, list[Condition]]:
    """Return some rows, and the conditions on the curve's values there that make up a shape."""
    spec, survey, (order, sign) = solution.spec, solution.survey, SIGNS[bound.kind]
    x, ends = bound.variable, np.array([bound.low, bound.high])
    moving = {i: atom for i, atom in enumerate(spec.atoms) if x in variables(atom)}
    inner = _inner_variable(spec, bound, list(moving.values()))
    first, last = evaluate(inner, {x: ends}, spec)
    sign *= -1 if order == 1 and last < first else 1
    terms = [
        (flags, monomial)
        for flags, monomial in solution.basis.layout.products
        if not order or any(atom in moving for atom, _ in monomial)
    ]
    splines = {i: atom for i, atom in moving.items() if isinstance(atom, Spline)}
    steps = dict.fromkeys(moving, 1) | {i: atom.degree for i, atom in splines.items()}
    degree = max((sum(steps.get(a, 0) * k for a, k in own) for _, own in terms), default=0)

    low, high = sorted((first, last))
    knots = {knot for spline in splines.values() for knot in spline.knots}
    # A range far wider than the data would leave no digits for the part where they are.
    data = evaluate(inner, {x: np.array(survey.ranges[x])}, spec)
    knots |= set(data) if high - low > 3 * np.ptp(data) else set()
    cuts = [low, *sorted(k for k in knots if min(k - low, high - k) > 1e-9 * (high - low)), high]
    unit = chebyshev.chebpts1(degree + 2)  # one to spare, for the factor that `_bend` brings in
    nodes = np.array([(a + b) / 2 + (b - a) / 2 * unit for a, b in pairwise(cuts)])
    groups = list(_groups(solution, bound, terms, set(moving), len(nodes)))
    swap: Any = {inner: Variable(x)}.get
    along = {i: evaluate(substituted(a, swap), {x: nodes.ravel()}, spec) for i, a in moving.items()}
    block = Block(
        nodes.size * len(groups),
        {},
        tuple(
            np.tile(along[i], len(groups))
            if i in moving
            else np.repeat([held.get(i, own[0]) for _, held in groups], nodes.size)
            for i, own in enumerate(survey.atom_ranges)
        ),
        tuple(
            np.repeat([levels.get(f, 0) for levels, _ in groups], nodes.size)
            for f in range(len(spec.factors))
        ),
    )

    # For each stretch, from its values to the series of each derivative.
    derivatives = []
    for (a, b), own in zip(pairwise(cuts), nodes, strict=True):
        series = np.linalg.inv(chebyshev.chebvander((own - (a + b) / 2) / (b - a) * 2, degree + 1))
        series[-1] = 0.0
        each = (chebyshev.chebder(series, k, 2 / (b - a)) for k in range(order + 1))
        derivatives.append([np.pad(m, ((0, degree + 2 - len(m)), (0, 0))) for m in each])
    bend = _bend(spec, bound, inner) if order == 2 and inner != Variable(x) else None
    columns, found, width = solution.basis.evaluate(block).T, [], len(unit)
    for place, (a, b) in enumerate(list(pairwise(cuts)) * len(groups)):
        k, start = place % len(nodes), place * width
        matrix = derivatives[k][order]
        if bend is not None:
            middle, half = bend[0] + bend[1] * (a + b) / 2, bend[1] * (b - a) / 2
            times_t = np.column_stack([np.resize(_times_t(c), width) for c in matrix.T])
            matrix = np.sign(middle) * (middle * matrix + half * times_t + derivatives[k][1])
        found.append(Condition(slice(start, start + width), sign * matrix, bool(order)))
        for lower in range(order if k else 0):  # what jumps at a knot must jump the right way
            before, after = derivatives[k - 1][lower], derivatives[k][lower]
            jump = np.append(-chebyshev.chebval(1, before), chebyshev.chebval(-1, after))
            joint = Condition(slice(start - width, start + width), sign * jump[None], True)
            jumps, sizes = joint.series(columns)
            if (np.abs(jumps) > 1e-9 * sizes + 1e-12 * sizes.max()).any():
                if lower < order - 1:
                    raise _unproved(spec, bound, "it may jump at a break", "Use smooth=0 or more")
                found.append(joint)
    return block, found


def _times_t(series: np.ndarray) -> np.ndarray:
    return np.append(chebyshev.chebmulx(series), np.zeros(len(series)))


def _inner_variable(spec: Spec, bound: Bound, atoms: list[Expression]) -> Expression:
    """Return x, or the monotone function of it in which the curve is a polynomial or a spline."""
    x, ends = bound.variable, {bound.variable: np.array([bound.low, bound.high])}
    inner, *others = {a.arguments[0] if isinstance(a, Spline) else a for a in atoms} or [None]
    if others or not inner or any(x in variables(factor.expression) for factor in spec.factors):
        cause = f"{x!r} enters the model through more than one function, or as a category"
        raise _unproved(spec, bound, cause, "Use the powers or the spline of just one")

    def is_monotone(node: Expression) -> bool:
        if not isinstance(node, Call):
            return node == Variable(x)
        part, *more = filter(variables, node.arguments)
        if more or not is_monotone(part) or not np.isfinite(evaluate(node, ends, spec)).all():
            return False
        one_sided = np.sign(evaluate(part, ends, spec)).prod() >= 0
        return node.function in _MONOTONE + ("divide", "power", "absolute") * int(one_sided)

    if not is_monotone(inner):
        cause = f"{to_sympy(inner)} is not known to be finite and monotone in {x!r} there"
        raise _unproved(spec, bound, cause, "Narrow within=, or make that function a column")
    return inner


def _bend(spec: Spec, bound: Bound, inner: Expression) -> tuple[float, float]:
    """Return the intercept and slope of r = u'²/u'' in u. The curve bends as p''(u) + p'(u)/r does.

    It is a straight line for logarithms, exponentials and powers.
    """
    x, u = sympy.Symbol(bound.variable), sympy.nsimplify(to_sympy(inner), rational=True)
    ratio = u.diff(x) ** 2 / u.diff(x, 2)
    slope = sympy.simplify(ratio.diff(x) / u.diff(x))
    intercept = (ratio - slope * u).evalf(subs={x: bound.low / 2 + bound.high / 2})
    if not (slope.is_number and intercept.is_real):
        cause = f"{u} is not a logarithm, an exponential or a power"
        raise _unproved(spec, bound, cause, "Make it a column, to hold the shape in that")
    return float(intercept), float(slope)


def _groups(
    solution: Solution, bound: Bound, terms: list[Any], moving: set[int], stretches: int
) -> Iterator[tuple[dict[int, int], dict[int, float]]]:
    """Yield each set of levels that alters the shape, at each corner of the numbers that do."""
    spec = solution.spec
    powers = {pair for _, monomial in terms for pair in monomial if pair[0] not in moving}
    read = [name for atom, _ in powers for name in variables(spec.atoms[atom])]
    if curved := sorted({name for name in read if read.count(name) > 1}):
        cause = f"that also depends on {listing(curved)}, and not linearly"
        raise _unproved(spec, bound, cause, "Keep one linear term of it, or make it a category")
    factors = sorted({factor for flags, _ in terms for factor, _ in flags})
    atoms = sorted(atom for atom, _ in powers)
    levels = [range(len(spec.factors[factor].levels)) for factor in factors]
    if (count := math.prod(map(len, levels)) * 2 ** len(atoms) * stretches) > MOST_STRETCHES:
        raise LimitError(
            f"The shape would have to hold on {count:,} curves or pieces of them; the limit is "
            f"{MOST_STRETCHES:,}. Fit the groups separately."
        )
    for codes in product(*levels):
        group = dict(zip(factors, codes, strict=True))
        if not any(group.items() >= set(cell) for cell in spec.empty_cells):
            for corner in product(*(solution.survey.atom_ranges[atom] for atom in atoms)):
                yield group, dict(zip(atoms, corner, strict=True))


def _unproved(spec: Spec, bound: Bound, cause: str, cure: str) -> OptionError:
    return OptionError(f"Cannot prove that {bound.describe(spec)}: {cause}. {cure}.")
