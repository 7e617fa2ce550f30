"""Moving a least-squares fit to the nearest curve that meets its constraints.

In the orthonormal basis the sum of squares grows by the squared length of the move, so none of
this reads a row.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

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
        return held and (held, [])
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
    free, echelon = tester.solution, tester.solution.echelon()
    for row in rows:
        echelon.add(combination(tester.rows, row.items()))
    if (size := free.basis.size) in echelon.pivots:
        return None
    if not echelon.vectors:
        return free
    # Each equation's miss is found exactly, and takes the place of its value.
    now = _unmixed(free, free.coefficients)
    misses = tester.orthonormal([row | {size: _miss(row, now)} for row in echelon.vectors])
    axes = misses[:, :-1] @ tester.inference.inverse
    lifts = ([v * row.get(j, 0) for j, v in tester.constant.items()] for row in rows)
    held_down = any(abs(sum(own)) > CONSTANT_WITHIN * sum(map(abs, own)) for own in lifts)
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
    total = combination(basis.exact_map, enumerate(exact))
    estimates = tuple(total.get(j, Fraction(0)) for j in range(basis.size))
    moved, lost = replace(solution, coefficients=coefficients, estimates=estimates), step @ step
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


def _least_step(solution: Solution, shapes: Shapes) -> tuple[np.ndarray, list[int]] | None:
    """Return the shortest step to a curve with these shapes, and the places of those that bind."""
    directions, coefficients, polynomials = solution.directions, solution.coefficients.high, []
    inference, margin = solution.require_inference("constraints"), _margin(solution)
    reach = np.abs(coefficients) + np.abs(inference.inverse).sum(axis=1) * margin / _MARGIN / 10
    for place, (block, conditions) in enumerate(shapes):
        columns = solution.basis.evaluate(block).T
        for condition in conditions:
            series, sizes = condition.series(columns)
            noise = _NOISE * sizes @ reach
            polynomials.append((place, series @ coefficients, series @ directions, noise))
    # Constraints that meet, as at a given peak, leave no room for a margin.
    for kept in (margin, 0.0):
        if found := _exchange(polynomials, solution.rank, kept):
            return inference.triangle @ (directions @ found[0]), found[1]
    return None


def _exchange(polynomials: list, size: int, margin: float) -> tuple[np.ndarray, list[int]] | None:
    """Hold the shapes at the places where they fail most, and repeat until they fail nowhere."""
    step, cuts = np.zeros(size), list[tuple[int, np.ndarray, float]]()
    for _ in range(_MOST_ROUNDS):
        held = len(cuts)
        for place, start, moves, noise in polynomials:
            for row, value in _tested(start + moves @ step, moves, noise):
                length = float(np.linalg.norm(row))
                is_pinned = length * margin < noise  # the equations leave it next to no freedom
                if value < (-noise if is_pinned or not held else length * margin / 2):
                    if not length * np.abs(start).sum() > 100 * noise * np.linalg.norm(moves):
                        return None
                    wanted = margin if margin else -noise / length / 2
                    cuts.append((place, row / length, (row @ step - value) / length + wanted))
        if len(cuts) == held:
            return step, sorted({place for place, _, _ in cuts})
        rows, least = np.array([cut[1] for cut in cuts]), np.array([cut[2] for cut in cuts])
        active = _active(rows, least)
        step = np.linalg.lstsq(rows[active], least[active], rcond=1e-13)[0]
        if (least - rows @ step).max() > max(margin / 4, 1e-11 * np.abs(least).max()):
            return None
        cuts = [cut for cut, kept in zip(cuts, active, strict=True) if kept]
    return None


def _tested(series: np.ndarray, moves: np.ndarray, noise: float) -> list[tuple[np.ndarray, float]]:
    """Return a polynomial's lowest values, each after its rates along the free directions."""
    places = lowest_places(series)
    both = np.column_stack([moves, series])
    found = list(chebyshev.chebval(places, both).T)
    for end in (-1, 1):  # where an end is held at zero, the polynomial must rise away from it
        inward = both
        for _ in range(len(series) - 1):
            at_end = chebyshev.chebval(end, inward)
            if abs(at_end[-1]) > noise or np.abs(at_end[:-1]).sum() > 1e-12 * np.abs(moves).sum():
                break
            inward = chebyshev.chebder(inward, scl=-end / len(series) ** 2)
            found.append(chebyshev.chebval(end, inward))
    return [(row[:-1], float(row[-1])) for row in found]


def _active(rows: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Flag the rows that bind the shortest z with `rows @ z >= least`, after Lawson and Hanson."""
    stacked = np.vstack([rows.T, least / np.abs(least).max()])
    target = np.eye(len(stacked))[-1]
    return optimize.lsq_linear(stacked, target, (0, np.inf), "bvls", tol=1e-15).x > 0
