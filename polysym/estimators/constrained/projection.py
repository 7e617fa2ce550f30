"""Moving a least-squares fit to the nearest curve that meets its constraints.

In the orthonormal basis the sum of squares grows by the squared length of the move, so none of
this reads a row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import linalg, optimize

from polysym.algebra.elimination import Vector, combination, transposed
from polysym.algebra.wide import Wide
from polysym.design.rows import Block
from polysym.estimators.constrained.shapes import Condition, lowest_places
from polysym.estimators.least_squares import with_squares
from polysym.inference.constant import CONSTANT_WITHIN
from polysym.inference.hypotheses import Tester
from polysym.inference.solution import Equalities, Solution

Shapes = Sequence[tuple[Block, list[Condition]]]

# A shape is kept by this share of the curve's size, so that some rounded equation keeps it too.
_MARGIN = 1e-9
_NOISE = 1e-14
_MOST_ROUNDS = 200


def constrained(free: Solution, rows: list[Vector], shapes: Shapes) -> tuple[Solution, list] | None:
    """Return the fit and the places of the shapes that bind it; None if no curve meets them all."""
    tester = Tester(free)
    held = _held(tester, rows)
    if held is None or not shapes:
        return (held, []) if held else None
    step, binding = _least_step(held, shapes) or (None, [])
    if step is None:
        return None
    if not binding:
        return held, []
    best = _moved(tester, held, step)
    # Where the shape leaves a term at zero, the margin alone would keep it in the equation.
    if vanishing := _vanishing(tester, best):
        bare = _held(tester, rows + vanishing)
        if bare and (again := _least_step(bare, shapes)):
            bare = _moved(tester, bare, again[0])
            worse, better = (fit.require_least_squares("shape").ssr for fit in (bare, best))
            best = bare if worse <= better * (1 + _MARGIN) else best
    return replace(best, df_resid=held.df_resid), binding


def _held(tester: Tester, rows: list[Vector]) -> Solution | None:
    """Return the best fit that meets some equations, unless they contradict each other."""
    free, echelon, size = tester.solution, tester.imposing(rows), tester.solution.basis.size
    if echelon is None or not echelon.vectors:
        return free if echelon else None
    # Each equation's miss is found exactly, and takes the place of its value.
    now = _unmixed(free, free.coefficients)
    misses = tester.orthonormal([row | {size: _miss(row, now)} for row in echelon.vectors])
    axes = misses[:, :-1] @ tester.inference.inverse
    lifts: Any = ([v * row.get(j, 0) for j, v in tester.constant.items()] for row in rows)
    held_down = any(abs(sum(own)) > CONSTANT_WITHIN * sum(abs(v) for v in own) for own in lifts)
    equalities = Equalities(tuple(echelon.vectors), linalg.qr(axes.T)[0][:, len(axes) :], held_down)
    held = replace(free, df_resid=free.df_resid + len(axes), equalities=equalities)
    return _moved(tester, held, misses[:, -1] @ axes)


def _moved(tester: Tester, solution: Solution, step: np.ndarray) -> Solution:
    """Take a step in the orthonormal basis, at right angles to any earlier one."""
    basis, squares = solution.basis, solution.require_least_squares("constraints")
    coefficients = solution.coefficients + tester.inference.inverse @ step
    exact, echelon = _unmixed(solution, coefficients), solution.echelon()
    for pivot, place in reversed(echelon.pivots.items()):  # what rounding left comes off the pivots
        exact[pivot] += _miss(echelon.vectors[place], exact)
    if basis.mixing is None or not any(exact):
        coefficients = Wide.of(exact)
    total = combination(basis.exact_map, enumerate(exact))
    estimates = tuple(total.get(j, Fraction(0)) for j in range(basis.size))
    moved, lost = replace(solution, coefficients=coefficients, estimates=estimates), step @ step
    lost *= not solution.is_rounding(lost)
    return with_squares(moved, squares.ssr + float(lost), squares.ess - float(lost))


def _unmixed(solution: Solution, coefficients: Wide) -> list[Fraction]:
    mixing = solution.basis.mixing
    return list((coefficients if mixing is None else mixing @ coefficients).fractions())


def _miss(row: Vector, coefficients: list[Fraction]) -> Fraction:
    known = [*coefficients, Fraction(-1)]
    return -sum((amount * known[j] for j, amount in row.items()), Fraction(0))


def _margin(solution: Solution) -> float:
    effects, squares = solution.effects, solution.require_least_squares("constraints")
    spread = max(squares.tss, squares.ssr) ** 0.5
    return float(_MARGIN * spread + 10 * _NOISE * np.linalg.norm(effects))


def _vanishing(tester: Tester, solution: Solution) -> list[Vector]:
    """Return the coefficients of plain powers, in each group, that are zero but for the margin."""
    layout = solution.basis.layout
    amounts = transposed(layout.columns, len(layout.products))
    found, limit = [], 1e4 * _margin(solution)
    for flags, monomial in layout.products:
        shared = [m == monomial and set(f) <= set(flags) for f, m in layout.products]
        row = combination(amounts, [(int(k), Fraction(1)) for k in np.flatnonzero(shared)])
        mapped, (power,) = solution.varying([combination(tester.rows, row.items())])
        size = abs(_miss(row, list(solution.estimates))) / Fraction(2) ** int(power)
        if size < limit * np.linalg.norm(mapped @ solution.directions):
            found.append(row)
    return found


class _Polynomial(NamedTuple):
    """A `Condition` on the fit."""

    shape: int  # its place among the shapes
    series: np.ndarray  # a column for its rate along each free axis, then one for its value
    least_rate: float  # any smaller is rounding
    noise: float  # in its value
    most_margin: float  # where the data are sparse, the least step can move it a long way

    def lowest(self, step: np.ndarray) -> Iterator[np.ndarray]:
        """Yield its rates and its starting value at each place where a step leaves it lowest."""
        places = lowest_places(self.series @ np.append(step, 1.0))
        yield from chebyshev.chebval(places, self.series).T
        for end in (-1, 1):  # where an end is held at zero, it must rise away from that end
            inward = self.series
            for _ in self.series[1:]:
                *rates, value = np.abs(chebyshev.chebval(end, inward))
                if value > self.noise or sum(rates) > self.least_rate:
                    break
                inward = chebyshev.chebder(inward, scl=-end / len(self.series) ** 2)
                yield chebyshev.chebval(end, inward)


def _least_step(solution: Solution, shapes: Shapes) -> tuple[np.ndarray, list[int]] | None:
    """Return the shortest step to a curve with these shapes, and the places of those that bind."""
    inference, margin = solution.require_inference("constraints"), _margin(solution)
    both, polynomials = np.column_stack([solution.directions, solution.coefficients.high]), []
    for place, (block, conditions) in enumerate(shapes):
        columns = solution.basis.evaluate(block).T
        for condition in (own for own in conditions if not own.is_seam):
            series, sizes = condition.series(columns)
            least = _NOISE * np.linalg.norm(sizes @ np.abs(inference.inverse))
            noise = _NOISE * sizes @ np.abs(both[:, -1]) + least * margin / _MARGIN / 10
            most = max(
                margin * np.abs(condition.matrix).max() / solution.weight_sum**0.5, 4 * noise
            )
            polynomials.append(_Polynomial(place, series @ both, 10 * float(least), noise, most))
    # Constraints that meet, as at a given peak, leave no room for a margin.
    # A spline's seams have none either, and with one its flat pieces would not be flat.
    has_seams = all(conditions[0].slack for _, conditions in shapes)
    for kept in (0.0,) if has_seams else (margin, 0.0):
        if found := _exchange(polynomials, solution.rank, kept):
            return inference.triangle @ (solution.directions @ found[0]), found[1]
    return None


def _exchange(
    polynomials: list[_Polynomial], size: int, margin: float
) -> tuple[np.ndarray, list[int]] | None:
    """Hold the shapes at the places where they fail most, and repeat until they fail nowhere."""
    step, cuts = np.zeros(size), list[tuple[int, np.ndarray, float]]()
    for number in range(_MOST_ROUNDS):
        held, patience = len(cuts), 1.05**number  # or the step's own rounding could keep it going
        for own in polynomials:
            for row in own.lowest(step):
                rates, length = row[:-1], float(np.linalg.norm(row[:-1]))
                wanted = min(length * margin, own.most_margin) * (length * margin > 2 * own.noise)
                if rates @ step + row[-1] < wanted * 0.999 * bool(held) - own.noise * patience:
                    if length <= own.least_rate:  # the equations hold it on the wrong side
                        return None
                    wanted = wanted or -own.noise / 2
                    cuts.append((own.shape, rates / length, (wanted - row[-1]) / length))
        if len(cuts) == held:
            return step, sorted({shape for shape, _, _ in cuts})
        rows, least = np.array([cut[1] for cut in cuts]), np.array([cut[2] for cut in cuts])
        # The shortest step with `rows @ step >= least`, as Lawson and Hanson find it.
        stacked = np.vstack([rows.T, least / np.abs(least).max()])
        active = optimize.nnls(stacked, np.eye(size + 1)[-1], maxiter=50 * len(cuts))[0] > 0
        step = np.linalg.lstsq(rows[active], least[active], rcond=1e-13)[0]
        if (least - rows @ step).max() > max(margin / 4, 1e-11 * np.abs(least).max()):
            return None
        cuts = list(compress(cuts, active))
    return None
