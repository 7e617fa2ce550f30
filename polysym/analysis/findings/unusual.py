"""Findings about single rows: outliers, and rows that steer the fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.findings.masked import MaskedOutliers
from polysym.design.rows import Block
from polysym.errors import advice, hint, listing
from polysym.inference.finding import LEVEL, Finding
from polysym.inference.solution import Solution

_LARGEST = 100  # residuals that are looked at besides the examined rows
_WITHOUT = ", and see whether your conclusions hold without them"
_ROBUST = hint("method", "mm", "method=ps.Robust()")
_GROSS = 8.0  # standard deviations, which no ordinary misfit explains
_DOMINANT = 4.0  # a Cook's distance that moves the fit far out of its confidence region


@dataclass(frozen=True)
class UnusualRows:
    findings: list[Finding]
    gross: list[Finding]  # those that stand whatever else is wrong with the model
    set_aside: np.ndarray  # positions


def unusual_rows(
    solution: Solution, block: Block, index: pd.Index | None, examined: np.ndarray
) -> UnusualRows:
    """`index` is None where the block is only a sample, whose rows cannot be named."""
    positions = _suspects(solution, block, examined)
    suspects, nobs = block.take(positions), solution.survey.nobs
    if not solution.is_least_squares:
        distance = np.abs(solution.weighted_residuals(suspects)) / solution.scale**0.5
        leverage = cooks = np.zeros(len(positions))
        df = nobs
    else:
        measures, df = influence(solution, suspects), max(solution.df_resid - 1, 1)
        distance = np.abs(measures.studentized)
        leverage, cooks = measures.leverage, measures.cooks_distance

    chance = 2 * special.stdtr(df, -distance)
    if solution.has_stated_scale and solution.squares:
        # Stated uncertainties are the measure only if the other rows bear them out.
        others = np.maximum(solution.squares.ssr - distance**2, 0.0)
        belied = special.chdtrc(df, others) < LEVEL
        distance = distance / np.sqrt(np.where(belied, others / df, 1.0))
        chance = 2 * special.stdtr(np.where(belied, df, 1e9), -distance)

    def named(mask: np.ndarray, verb: str) -> str:
        chosen = positions[mask][np.argsort(-distance[mask], kind="stable")]
        return _named(chosen, index, verb)

    # The ends of a polynomial often have a large Cook's distance by chance alone.
    remote = leverage > min(2 * solution.basis.size / nobs, 0.5)
    of_any, of_remote = chance * nobs, chance * remote.sum()
    # A row that is most of its own fitted value gets a milder test: there is seldom a second.
    lone = leverage > 0.5
    dominant = (cooks > _DOMINANT) & lone & (chance * lone.sum() < 2.5 * LEVEL)
    steering = dominant | (cooks > 1) & ((of_any < LEVEL) | remote & (of_remote < LEVEL / 2))
    outlying = (of_any < LEVEL) & ~steering
    alone = (leverage > 1 - 1e-6) & ~steering & (nobs >= 5 * solution.basis.size)

    found: list[tuple[Finding, bool]] = []
    if steering.any():
        finding = Finding(
            "influence",
            f"{named(steering, 'pull')} the fit away from the other rows "
            f"(Cook's distance {_rounded(cooks[steering].max())}).",
            "Check the values" + _without(solution),
            min(float(np.where(remote, of_remote, of_any)[steering].min()), 1.0),
        )
        gross = distance[steering].max() > _GROSS or cooks[steering].max() > _DOMINANT
        found.append((finding, gross))
    if outlying.any():
        farthest = distance[outlying].max()
        finding = Finding(
            "outliers",
            f"{named(outlying, 'lie')} far from the fit ({'up to ' * int(outlying.sum() > 1)}"
            f"{_rounded(farthest)} standard deviations).",
            "Check for recording errors"
            + (_without(solution) if solution.is_least_squares else "."),
            float(of_any[outlying].min()),
        )
        found.append((finding, farthest > _GROSS))
    if alone.any():
        finding = Finding(
            "leverage",
            f"{named(alone, 'stand')} alone (leverage 1), so the fit passes through whatever "
            "response is recorded there.",
            "Check the predictors' values, merge rare levels, or lower the degree.",
        )
        found.append((finding, True))
    return UnusualRows(
        [finding for finding, _ in found],
        [finding for finding, gross in found if gross],
        positions[steering | outlying],
    )


def gross_deviances(deviations: np.ndarray, size: int, index: pd.Index | None) -> list[Finding]:
    """`size` is the number of coefficients."""
    if len(distance := np.abs(deviations)) < 10 + size:
        return []
    if not len(far := np.flatnonzero(distance > _GROSS)):
        return []
    message = (
        f"{_named(far[np.argsort(-distance[far])], index, 'lie')} far from the fit (a deviance "
        f"residual of {_rounded(distance[far].max())} standard deviations)."
    )
    return [Finding("outliers", message, f"Check for recording errors{_WITHOUT}.")]


def with_masked(
    solution: Solution,
    unusual: UnusualRows,
    masked: MaskedOutliers,
    examined: np.ndarray,
    index: pd.Index | None,
) -> UnusualRows:
    """Let a set of outliers that hide each other replace the few of them that stood out alone."""
    positions, farthest = examined[masked.positions], masked.farthest
    if np.isin(positions, unusual.set_aside).all():
        return unusual
    bend = " They are remote in the predictors, so the curve may also bend before it reaches them."
    drags = bool(solution.is_least_squares or masked.remote)  # Huber's resists only the near
    finding = Finding(
        "outliers",
        f"{_named(positions, index, 'lie')} far from the fit of the other rows (up to "
        f"{_rounded(farthest)} standard deviations)"
        + (", and together they drag the fit towards them." if drags else "."),
        "Check for recording errors or a change of units or conditions"
        + (_without(solution) if drags else ".")
        + bend * masked.remote,
        masked.p_value,
    )
    found = [finding, *(other for other in unusual.gross if other.kind == "leverage")]
    return UnusualRows(found, found, positions)


def _without(solution: Solution) -> str:
    """End a cure, and point to the robust fit if these rows and terms allow one."""
    refused = solution.absorbed or solution.has_stated_scale or solution.equalities
    if refused or solution.df_resid <= solution.basis.size:
        return _WITHOUT + "."
    return advice("{}, or with {}.", _WITHOUT, _ROBUST)


def _named(positions: np.ndarray, index: pd.Index | None, verb: str) -> str:
    one = len(positions) == 1
    if index is None:
        subject = f"At least {len(positions):,} {'row' if one else 'rows'}"
    else:
        subject = f"{'Row' if one else 'Rows'} {listing(index[positions], most=4)}"
    return f"{subject} {verb}{'s' * one}"


def _suspects(solution: Solution, block: Block, examined: np.ndarray) -> np.ndarray:
    """Add to the examined rows the largest residuals, the extremes and the rarest levels."""
    if len(examined) == block.size:
        return examined
    sizes = np.abs(solution.weighted_residuals(block))
    extremes = [end for atom in block.atoms for end in (atom.argmin(), atom.argmax())]
    rare = [np.flatnonzero((np.bincount(codes) <= 2)[codes]) for codes in block.codes]
    largest = np.argpartition(sizes, -_LARGEST)[-_LARGEST:]
    return np.unique(np.concatenate([examined, largest, np.array(extremes, np.intp), *rare]))


def _rounded(value: float) -> str:
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}" if value < 1e4 else "over 10,000"
