"""Outliers that hide each other.

Several wild rows drag the fit towards them and swell its scatter, so that none stands out alone.
They do stand out from a fit of the half of the rows that agree best (least trimmed squares).
A missed curve also leaves rows far from such a fit, but at every distance. So only rows that lie
beyond a clear gap count, and only if a few more terms would not explain them as well. Such terms
can reach any bunch that is remote in the predictors, so there the other rows must show the curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from polysym.analysis.diagnostics.assumptions import regression, spanning_axes
from polysym.analysis.findings.patterns import further_terms, weighted_units
from polysym.design.rows import Block
from polysym.inference.finding import LEVEL
from polysym.inference.solution import Solution

_MOST_COLUMNS = 30  # past this, the search would keep a display waiting
_MOST_SHARE = 0.4  # of the rows
_FAR = 5.0  # standard deviations
_FAR_IF_REMOTE = 3.5  # fewer rows have the chance, and their distances are reduced for it
_REMOTE = 4.0  # standard deviations of a predictor
_GAP = 1.75  # the nearest outlier's distance over that of the farthest other row


@dataclass(frozen=True)
class MaskedOutliers:
    positions: np.ndarray  # the farthest first
    farthest: float  # in standard deviations of the other rows
    p_value: float
    remote: bool  # in the predictors


def masked_outliers(solution: Solution, block: Block) -> MaskedOutliers | None:
    rows, size = block.size, solution.basis.size
    if size > _MOST_COLUMNS or rows < 2 * size + 5:
        return None
    model = spanning_axes(weighted_units(block, solution.basis.evaluate(block)), 1e-10)
    residuals = solution.weighted_residuals(block) / (solution.scale * solution.survey.nobs) ** 0.5
    residuals -= model @ (residuals @ model)
    trials = (_trimmed(model, residuals, start) for start in _starts(block, residuals))
    kept = min(trials, key=lambda trial: trial[0])[1]
    for _ in range(2):  # take back the rows that agree with the half
        distances = _distances(model, residuals, kept)
        kept = distances < 3 * _spread(distances)
    distances = _distances(model, residuals, kept)
    order = np.argsort(-distances, kind="stable")
    remote = _remote(block)
    count = _beyond_gap(distances[order] / _spread(distances), remote[order])
    assert block.response is not None
    # Counts and ratings have gaps by nature, and most rows may share a value or two.
    if count < 2 or len(np.unique(block.response[order[count:]])) < 5:
        return None

    kept = np.isin(np.arange(rows), order[count:])
    errors, df = _refit_residuals(model, residuals, kept), rows - count - model.shape[1]
    if _bends_away(block, errors, order[:count]):
        return None
    left = errors[kept]
    share = left @ left / (residuals @ residuals)
    # The F-test of leaving these rows out, allowing for every other choice of rows.
    apart = bool(remote[~kept].all())
    pool = remote.sum() if apart else rows
    choices = np.log(rows / (pool + 1)) - special.betaln(count + 1, pool - count + 1)
    with np.errstate(divide="ignore"):
        log_p = np.log(special.betainc(df / 2, count / 2, min(share, 1.0))) + choices
    variance = max(left @ left / df, 1e-30)
    if log_p > np.log(LEVEL / 5):
        return None
    further = [columns for _, columns in further_terms(solution, block, solution.fitted(block))]
    curved = np.hstack([model, *(weighted_units(block, columns) for columns in further)])
    _, rank, squares = regression(curved, residuals, 1e-7)
    if further and squares <= 3 * variance * (rows - rank) + 1e-20:  # a curve comes about as near
        _, rank, squares = regression(curved[kept], left, 1e-7)
        share, curved_df = min(squares / (variance * df), 1.0), len(left) - rank
        if not apart or not special.betainc(curved_df / 2, (df - curved_df) / 2, share) > LEVEL:
            return None
    farthest = _distances(model, residuals, kept).max() / variance**0.5
    return MaskedOutliers(order[:count], float(farthest), float(np.exp(log_p)), apart)


def _starts(block: Block, residuals: np.ndarray) -> Iterator[np.ndarray]:
    """Yield rankings of the rows, in the hope that the first half of one has few outliers."""
    assert block.response is not None
    yield np.abs(residuals)
    yield np.abs(block.response - np.median(block.response))
    for values in (residuals, *block.atoms[:2]):
        yield from (values, -values)


def _trimmed(
    model: np.ndarray, residuals: np.ndarray, sizes: np.ndarray
) -> tuple[float, np.ndarray]:
    """Refit to the half that fit best, a few times. Return their sum of squares, and that half."""
    half = (sum(model.shape) + 1) // 2
    for _ in range(4):
        kept = np.argpartition(sizes, half)[:half]
        sizes = _refit_residuals(model, residuals, kept) ** 2
    return float(sizes[kept].sum()), kept


def _gram(rows: np.ndarray) -> np.ndarray:
    """What these rows leave undetermined stays as all the rows fitted it."""
    return rows.T @ rows + 1e-12 * np.eye(rows.shape[1])


def _refit_residuals(model: np.ndarray, residuals: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return every row's residual from the fit of the kept ones."""
    rows = model[kept]
    return residuals - model @ np.linalg.solve(_gram(rows), residuals[kept] @ rows)


def _remote(block: Block) -> np.ndarray:
    """Flag the rows far from a predictor's median. Their leverage would mask itself."""
    remote = np.zeros(block.size, bool)
    for values in block.atoms:
        distances = np.abs(values - np.median(values))
        # The top dose of a designed experiment is remote on purpose.
        if (typical := np.median(distances)) and len(np.unique(values)) > 10:
            remote |= distances > _REMOTE * 1.4826 * typical
    return remote


def _distances(model: np.ndarray, residuals: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the residuals' sizes, allowing for how unsure the fit is at the rows left out."""
    unsure = (model @ np.linalg.inv(_gram(model[kept])) * model).sum(axis=1)
    unsure[kept] = 0.0
    return np.abs(_refit_residuals(model, residuals, kept)) / np.sqrt(1 + np.abs(unsure))


def _spread(distances: np.ndarray) -> float:
    return max(1.4826 * float(np.median(distances)), 1e-10)


def _beyond_gap(distances: np.ndarray, remote: np.ndarray) -> int:
    """Given distances in falling order, count those in a few bunches beyond a gap."""
    most = int(_MOST_SHARE * len(distances))
    least = np.where(np.logical_and.accumulate(remote[:most]), _FAR_IF_REMOTE, _FAR)
    gaps = (distances[:most] > least) & (distances[:most] > _GAP * distances[1 : most + 1])
    for count in np.flatnonzero(gaps)[::-1] + 1:
        far = distances[:count]
        bunches = np.split(far, np.flatnonzero(far[:-1] > 3 * far[1:]) + 1)
        # Past a bend, the distances grow steadily from next to nothing.
        if len(bunches) <= 3 and all(2.2 * own[-1] > np.median(own) for own in bunches):
            return int(count)
    return 0


def _bends_away(block: Block, errors: np.ndarray, far: np.ndarray) -> bool:
    """Whether the far rows end a variable's range and leave the fit steadily, as 1/x does."""
    for values in (sign * atom for atom in block.atoms for sign in (1, -1)):
        if (values >= values[far].min()).sum() == len(far):
            sizes = np.abs(errors[far[values[far].argsort()]])
            if sizes[-1] > 1.5 * sizes[0] and np.mean(np.diff(sizes) > 0) > 0.75:
                return True
    return False
