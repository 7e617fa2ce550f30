"""Shapes, as polynomials that must not be negative.

Between its knots, and in one group, a curve is a polynomial in x or in one function of x. So is the
derivative that a shape is about, and its least value is at an end or at a root of its own
derivative. Both are found from the curve's values at a few Chebyshev nodes, which lets the same
proof serve for the fit and for its rounded equation.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy
from numpy.polynomial import chebyshev

from polysym.algebra.expression import Call, Expression, Spline, Variable, variables
from polysym.algebra.symbolic import to_sympy
from polysym.algebra.wide import rounded
from polysym.design.replay import assemble, from_numbers
from polysym.design.rows import Block
from polysym.errors import LimitError, OptionError, check_choice, listing
from polysym.estimators.constrained.equations import anywhere, encoded, numeric_predictor, shown
from polysym.estimators.estimator import Bend, Promise
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution

Kind = Literal["increasing", "decreasing", "convex", "concave", "positive"]
# The order of the derivative, and its sign.
SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
SIGNS["positive"] = (0, 1)
MOST_STRETCHES = 2000
_SEAM = 1e-9  # of the curve's size: how closely a spline's rounded pieces must meet
_MONOTONE = ["add", "subtract", "multiply", "negative", "sqrt", "cbrt", "exp", "expm1", "log"]
_MONOTONE += ["log2", "log10", "log1p", "arcsin", "arctan", "sinh", "tanh", "arcsinh", "arctanh"]


@dataclass(frozen=True)
class Shape:
    """A constraint: the curve has a shape at every point of a range, in every group.

    The shape is that of the formula's left side as it is written. The variable may enter through
    its own powers and splines, or through those of one monotone function such as `log(x)`. A number
    that it interacts with must enter linearly, and the shape then holds over all that one's range.

    Parameters
    ----------
    kind : {"increasing", "decreasing", "convex", "concave", "positive"}
        No shape is strict: an increasing curve may be flat, and a positive one may touch zero.
    variable : str, optional
        The predictor, if the model has several numeric ones.
    within : (low, high), optional
        The range, which may reach beyond the data. None, for either end, is the data's own.

    Notes
    -----
    A curve that may jump cannot be convex or concave, and nor can one in a monotone function other
    than a logarithm, exponential or power. Breaks must be given. Two functions, as in `x + log(x)`,
    and waves are refused.

    The shape is checked at the roots of a derivative, not on a grid, and kept by a margin of about
    a billionth of the curve's size. Across a spline's printed pieces it holds to that billionth,
    and in single precision to the stated error. To keep it, a printed piece may be rounded up or
    down by a few units in its last digit. Fewer `digits` that lose it bring a warning.

    A finding says if the data contradict a shape that binds. That test is on the safe side, as if
    the shape fixed every coefficient.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(6), "y": [9.8, 10.1, 9.9, 8.7, 7.1, 4.6]}
    >>> print(ps.fit("y ~ x", data, degree=2, constraints=ps.Shape("decreasing")).equation())
    y = -0.21811*x**2 + 10.366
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
        column = numeric_predictor(spec, self.variable)
        low, high = (shown(from_numbers(column, end)) for end in (self.low, self.high))
        return f"{spec.response_label} is {self.kind} for {self.variable} from {low} to {high}"


def bound_of(solution: Solution, shape: Shape) -> Bound:
    column = numeric_predictor(solution.spec, shape.variable)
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
    slack: float  # the share of the response's range by which a rounded equation may miss it
    is_seam: bool = False  # whether it is a jump that only the rounding of an equation can open

    def series(self, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, and the size of what cancels in them. Values may be `Wide`."""
        own = values[self.nodes]
        own = rounded(own + own[0] * -1.0 if self.centred else own)
        return self.matrix @ own, np.abs(self.matrix).sum(axis=0) @ np.abs(own)

    def shortfall(self, values: Any) -> float:
        """Return how far the polynomial falls below zero, beyond the rounding of this proof."""
        series, size = self.series(values)
        return max(-chebyshev.chebval(lowest_places(series), series).min() - 1e-15 * size, 0.0)


def shape_promise(solution: Solution, bound: Bound) -> Promise:
    block, found = conditions(solution, bound)
    # Constraints that meet can leave the fit itself short, by its last digits.
    fitted = solution.product_coefficients @ solution.basis.products(block, precise=True)
    spread = np.ptp(solution.survey.response_range)
    allowed = [
        (c, 10 * c.shortfall(fitted) + c.slack * spread * abs(c.matrix).max()) for c in found
    ]

    def holds(values: Any, _: float) -> bool:
        finite = np.isfinite(rounded(values)).all()
        return bool(finite) and all(own.shortfall(values) <= most for own, most in allowed)

    bend = Bend(bound.variable, *SIGNS[bound.kind], bound.low, bound.high)
    return Promise(bound.describe(solution.spec), block, holds, bend)


def lowest_places(series: np.ndarray) -> np.ndarray:
    """Return the ends, and each place between them where the derivative has a root."""
    slope = chebyshev.chebtrim(chebyshev.chebder(series), 1e-14 * np.abs(series).max())
    roots = chebyshev.chebroots(slope).real
    return np.append(roots[np.abs(roots) < 1], [-1.0, 1.0])


def conditions(solution: Solution, bound: Bound) -> tuple[Block, list[Condition]]:
    """Return some rows, and the conditions on the curve's values there that make up a shape."""
    spec, (order, sign), x = solution.spec, SIGNS[bound.kind], bound.variable
    moving = {i: atom for i, atom in enumerate(spec.atoms) if x in variables(atom)}
    inner = _inner_variable(spec, bound, list(moving.values()))
    terms = [
        (flags, monomial)
        for flags, monomial in solution.basis.layout.products
        if not order or any(atom in moving for atom, _ in monomial)
    ]
    splines = {i: atom for i, atom in moving.items() if isinstance(atom, Spline)}
    steps = dict.fromkeys(moving, 1) | {i: atom.degree for i, atom in splines.items()}
    # A node for each coefficient, and one to spare for the factor that `_bend` brings in.
    width = 2 + max((sum(steps.get(a, 0) * k for a, k in own) for _, own in terms), default=0)
    knots = {knot for spline in splines.values() for knot in spline.knots}
    stretches, places, rises = _nodes(solution, bound, inner, knots, width)
    groups = list(_groups(solution, bound, terms, set(moving), len(stretches)))
    block = _rows(solution, x, places.ravel(), groups)
    sign *= 1 if rises or order != 1 else -1

    derivatives = []  # for each stretch, from its values to the series of each derivative
    for (middle, half), own in zip(stretches, evaluate(inner, {x: places}, spec), strict=True):
        series = np.linalg.inv(chebyshev.chebvander((own - middle) / half, width - 1))[:-1]
        each = (chebyshev.chebder(series, k, 1 / half) for k in range(order + 1))
        derivatives.append([np.pad(m, ((0, width - len(m)), (0, 0))) for m in each])
    if order == 2 and inner != Variable(x):
        intercept, slope = _bend(spec, bound, inner)
        times_t = (np.eye(width, k=1) + np.eye(width, k=-1)) / 2
        times_t[1, 0] = 1.0
        for (middle, half), own in zip(stretches, derivatives, strict=True):
            ratio = intercept + slope * middle
            own[2] = np.sign(ratio) * (ratio * own[2] + slope * half * times_t @ own[2] + own[1])

    slack = _SEAM if splines else 0.0
    columns, found = solution.basis.evaluate(block).T, []
    for place, k in enumerate([*range(len(stretches))] * len(groups)):
        start, stop = place * width, (place + 1) * width
        found.append(
            Condition(slice(start, stop), sign * derivatives[k][order], bool(order), slack)
        )
        for lower in range(order if k else 0):  # what jumps at a knot must jump the right way
            before, after = derivatives[k - 1][lower], derivatives[k][lower]
            jump = np.append(-chebyshev.chebval(1, before), chebyshev.chebval(-1, after))
            joint = Condition(slice(start - width, stop), sign * jump[None], True, slack)
            jumps, sizes = joint.series(columns)
            is_seam = bool((np.abs(jumps) <= _SEAM * (sizes + sizes.max() / 1000)).all())
            if lower == order - 1:
                found.append(joint._replace(is_seam=is_seam))
            elif not is_seam:
                raise _unproved(spec, bound, "it may jump at a break", "Use smooth=0 or more")
    return block, found


def _nodes(
    solution: Solution, bound: Bound, inner: Expression, knots: set[float], width: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return each stretch's middle and half width in `inner`, its nodes in x, and if that rises."""
    x, survey = bound.variable, solution.survey
    marks = np.array([bound.low, bound.high, survey.means[x], *survey.ranges[x]])
    first, last, mean, *data = evaluate(inner, {x: marks}, solution.spec)
    low, high = sorted((first, last))
    # Far from the bulk of the data the terms grow huge, and would leave no digits for the rest.
    far = np.outer([-2, 2], np.abs(data - mean).min() * 3.0 ** np.arange(30)).ravel()
    cuts = knots | {mean + d for d in far if all(low < mean + k * d < high for k in (0.5, 1.5))}
    inside = sorted(k for k in cuts if min(k - low, high - k) > 1e-9 * (high - low))
    stretches = np.array([(a + b, b - a) for a, b in pairwise([low, *inside, high])]) / 2
    nodes = stretches[:, :1] + stretches[:, 1:] * chebyshev.chebpts1(width)
    if inner != Variable(x):  # the bisection need only come near
        wanted, nodes = nodes, np.full(nodes.shape, bound.low)
        for step in (bound.high - bound.low) / 2.0 ** np.arange(1, 100):
            short = (evaluate(inner, {x: nodes + step}, solution.spec) < wanted) == (first < last)
            nodes = nodes + step * short
    return stretches, nodes, bool(first < last)


def _rows(solution: Solution, x: str, places: np.ndarray, groups: list[Any]) -> Block:
    """Repeat some x's for each group. What plays no part in the shape is held anywhere."""
    spec, size = solution.spec, len(places)
    block = assemble(
        spec, anywhere(solution, size * len(groups)) | {x: np.tile(places, len(groups))}
    )
    codes, atoms = list(block.codes), list(block.atoms)
    for part, own in enumerate((codes, atoms)):
        for i in groups[0][part]:
            own[i] = np.repeat([group[part][i] for group in groups], size)
    return replace(block, atoms=tuple(atoms), codes=tuple(codes))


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
        return node.function in _MONOTONE + ["divide", "power", "absolute"] * int(one_sided)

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
