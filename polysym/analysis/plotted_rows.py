"""The rows that a plot shows."""

from dataclasses import dataclass

import numpy as np

from polysym.analysis.fitted import Fitted
from polysym.design.rows import Block
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

_OUTLIERS = 200


@dataclass(frozen=True)
class Points:
    inputs: dict[str, np.ndarray]
    response: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray | None
    sampled: bool = False

    @property
    def caption(self) -> str:
        return "Sample and outliers" if self.sampled else "Data"

    def notable(self, count: int) -> np.ndarray:
        """Return about `count` rows, evenly spread, and those with the largest residuals."""
        size = len(self.response)
        return np.union1d(np.arange(0, size, size // count + 1), _largest(self.residuals))


def fitted_points(fitted: Fitted) -> Points | None:
    """Return the fitted rows; of streamed data, a sample and the largest residuals; else None."""
    if fitted.design is None:
        return None
    solution = fitted.solution
    if rows := fitted.rows_in_memory():
        return block_points(solution, rows[0])
    worst = sweep(
        fitted.design.rows,
        len(solution.basis.layout.products),
        lambda block: _worst(block_points(solution, block)),
        lambda left, right: _worst(_joined(left, right)),
    )
    return _joined(block_points(solution, fitted.design.sample), worst)


def block_points(solution: Solution, block: Block) -> Points:
    assert block.response is not None
    inputs = {column.name: block.inputs[column.name] for column in solution.spec.predictors}
    return Points(inputs, block.response, solution.residuals(block), block.weights)


def _largest(residuals: np.ndarray) -> np.ndarray:
    count = min(_OUTLIERS, len(residuals))
    return np.argpartition(-np.abs(residuals), count - 1)[:count]


def _worst(points: Points) -> Points:
    rows = _largest(points.residuals)
    inputs = {name: values[rows] for name, values in points.inputs.items()}
    return Points(inputs, points.response[rows], points.residuals[rows], None)


def _joined(left: Points, right: Points) -> Points:
    inputs = {name: np.append(values, right.inputs[name]) for name, values in left.inputs.items()}
    response = np.append(left.response, right.response)
    return Points(inputs, response, np.append(left.residuals, right.residuals), None, True)
