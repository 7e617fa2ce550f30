"""First and second derivatives of the working basis at a point."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations

import numpy as np

from polysym.algebra.expression import Expression, Variable, variables
from polysym.algebra.wide import Wide
from polysym.basis.ladder import Ladder
from polysym.basis.working import Basis
from polysym.design.rows import Block
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec

_STEPS = 2.0 ** -np.arange(2, 36)


def basis_derivatives(
    spec: Spec, basis: Basis, point: Block, names: Sequence[str], units: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the basis, its gradient and its Hessian per `units` of each named variable.

    The working columns are the last axis of each.
    """
    moving = [a for a in basis.ladders if set(variables(spec.atoms[a])) & set(names)]
    count, (first, second) = len(moving), np.triu_indices(len(moving))
    once = np.eye(count, dtype=int)
    orders = np.vstack([np.zeros((1, count), dtype=int), once, once[first] + once[second]])
    rows = _by_atoms(basis, point, moving, orders)
    slopes, bends = rows[1 : count + 1], np.empty((count, count, basis.size))
    bends[first, second] = bends[second, first] = rows[count + 1 :]

    inner = [_of_atom(spec, spec.atoms[atom], point, names, units) for atom in moving]
    jacobian = np.reshape([slope for slope, _ in inner], (count, len(names)))
    curvature = np.reshape([bend for _, bend in inner], (count, len(names), len(names)))
    hessian = np.tensordot(jacobian.T, jacobian.T @ bends, 1)
    return rows[0], jacobian.T @ slopes, hessian + np.tensordot(curvature.T, slopes, 1)


def _by_atoms(basis: Basis, point: Block, moving: list[int], orders: np.ndarray) -> np.ndarray:
    """Differentiate the working columns as often in each moving atom as a row of `orders` says."""
    products = basis.layout.products
    on = [all(point.codes[i][0] == level for i, level in flags) for flags, _ in products]
    rows = Wide(np.tile(np.array(on, dtype=float), (len(orders), 1)))
    powers = {atom: np.zeros(len(products), dtype=int) for atom in basis.ladders}
    for position, (_, monomial) in enumerate(products):
        for atom, power in monomial:
            powers[atom][position] = power
    level = point.codes[basis.layout.split.factor][0] if basis.layout.split else 0
    for atom, ladder in basis.ladders.items():
        order = orders[:, [moving.index(atom)]] if atom in moving else 0
        rows = rows * _rungs(ladder.of_level(level), point.atoms[atom][0])[3 * powers[atom] + order]
    return (rows if basis.mix is None else rows @ basis.mix).high


def _rungs(ladder: Ladder, x: float) -> Wide:
    """Return each rung's value, slope and second derivative in turn."""
    table, scale = [Fraction(1), Fraction(0), Fraction(0)], Fraction(ladder.scale)
    for node in ladder.nodes:
        (value, slope, bend), step = table[-3:], (Fraction(x) - Fraction(node)) * scale
        table += [value * step, slope * step + value * scale, bend * step + 2 * slope * scale]
    return Wide.of(table)


def _of_atom(
    spec: Spec, atom: Expression, point: Block, names: Sequence[str], units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an atom's gradient and Hessian.

    Differences, unlike a curve's rules, give the mixed derivatives of a user's own function.
    """
    slope, bend = np.zeros(len(names)), np.zeros((len(names), len(names)))
    used = [i for i, name in enumerate(names) if name in variables(atom)]
    if isinstance(atom, Variable):
        slope[used] = units[used]
        return slope, bend
    size = 2.0 ** np.round(np.log2(units))  # so that adding a step does not round

    def along(*moved: int) -> tuple[float, float]:
        steps = np.concatenate([[0.0], _STEPS, -_STEPS])
        inputs = {name: np.repeat(values, len(steps)) for name, values in point.inputs.items()}
        for i in moved:
            inputs[names[i]] = inputs[names[i]] + size[i] * steps
        return _differences(evaluate(atom, inputs, spec))

    for i in used:
        slope[i], bend[i, i] = along(i)
    for i, j in combinations(used, 2):
        bend[i, j] = bend[j, i] = (along(i, j)[1] - bend[i, i] - bend[j, j]) / 2
    return slope * units / size, bend * np.outer(units / size, units / size)


def _differences(values: np.ndarray) -> tuple[float, float]:
    """Extrapolate central differences (Richardson), and keep the step where they settle best."""
    up, down = values[1:].reshape(2, -1)
    found = []
    with np.errstate(all="ignore"):
        rounding = 1e-15 * (np.abs(up) + np.abs(down))
        for order, change in enumerate([(up - down) / 2, up + down - 2 * values[0]], 1):
            guess = change / _STEPS**order
            for gain in (4, 16):
                guess = guess[1:] + np.diff(guess) / (gain - 1)
            error = np.abs(np.diff(guess)) + (rounding / _STEPS**order)[3:]
            found.append(guess[1:][np.nan_to_num(error, nan=np.inf).argmin()])
    return found[0], found[1]
