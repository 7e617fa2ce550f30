"""The decimals at which a table's estimates still give the fit.

An estimate's rounding moves a fitted value by at most that error times the range of its column.
The bound needs no rows, so a saved model prints the same table.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from polysym.algebra.sparse import Terms, recentre
from polysym.analysis.fitted import Fitted
from polysym.formula.spec import Column
from polysym.present import remarks
from polysym.present.tables.cells import DIGITS, MOST_DIGITS, places_for, sizes_of
from polysym.present.tables.outline import identity, is_indicator

_SHARE_OF_SIGMA = 0.01
_EXACT = 1e-10  # of the response, for a fit with no scatter
_STEP = 10 ** (-1 / 3)
_MOST_PADDING = 2  # decimals


class TableEstimates:
    """One fit's estimates, by the identity of their columns."""

    def __init__(self, fitted: Fitted) -> None:
        solution, survey = fitted.solution, fitted.solution.survey
        self.columns = {identity(solution.spec, c): c for c in solution.spec.columns}
        self.ranges = {key: _range(c, survey.atom_ranges) for key, c in self.columns.items()}
        sigma = math.sqrt(solution.scale * survey.nobs / solution.weight_sum)
        self.is_exact = solution.is_perfect or not sigma > 0
        self.size = max(map(abs, survey.response_range)) or 1.0
        self.tolerance = _EXACT * self.size if self.is_exact else _SHARE_OF_SIGMA * sigma
        self.values = dict(zip(self.columns, fitted.estimates.tolist(), strict=True))
        for key, value in self.values.items():
            if self.is_exact and abs(value) * self.ranges[key][1] < self.tolerance / 1000:
                self.values[key] = 0.0  # rounding noise
        self.fixed_digits = fitted.estimator.digits
        self.errors: dict[Hashable, float] = {}
        if remarks.is_testable(solution):
            self.errors = dict(zip(self.columns, fitted.tests.sd.reshape(-1).tolist(), strict=True))

    def places(self, allowed: float) -> dict[Hashable, int]:
        """Show two digits of each error, and let no one rounding move the fit by over `allowed`."""
        found = {}
        for key, value in self.values.items():
            if error := sizes_of([self.errors.get(key, 0.0)]):
                found[key] = places_for(error[0], 2)
            elif value and self.errors.get(key) == 0:
                found[key] = places_for(value, self.fixed_digits or DIGITS)
                if self.fixed_digits:
                    continue
            elif value:
                found[key] = places_for(value, DIGITS - bool(self.errors))
            else:
                continue
            if sizes_of([reach := self.ranges[key][1] / 2 / allowed]):
                found[key] = max(found[key], math.ceil(math.log10(reach)))
        return found

    def shift(self, places: Mapping[Hashable, int]) -> float:
        """Bound the change in any fitted value. Of a term's levels, one at most applies to it."""
        moves: dict[Hashable, list[float]] = defaultdict(list)
        for key, value in self.values.items():
            column, error = self.columns[key], round(value, places.get(key, 0)) - value
            exclusive = column.contrasts and all(map(is_indicator, column.contrasts))
            ends = [error * end for end in self.ranges[key]] + [0.0] * bool(column.contrasts)
            moves[(column.term, column.polynomial) if exclusive else key] += ends
        return max(-sum(map(min, moves.values())), sum(map(max, moves.values())))

    def is_reproducible(self) -> bool:
        longest = {key: places_for(v, MOST_DIGITS + 1) for key, v in self.values.items() if v}
        return self.shift(longest) <= self.tolerance


def shared_places(fits: Sequence[TableEstimates]) -> list[dict[Hashable, int]]:
    """Return the fewest decimals that give each fit, if any could. Along a row they are the same,
    except that no fit is padded out to one that needs far more, such as a quartic in years."""
    # An exact fit's coefficients are often round, so its search starts from few decimals.
    start = 1 / _EXACT if fits[0].is_exact else 1.0
    shares = [start if fit.is_reproducible() else math.inf for fit in fits]
    while True:
        needed = [f.places(share * f.tolerance) for f, share in zip(fits, shares, strict=True)]
        places = [{key: _padded(own[key], key, needed) for key in own} for own in needed]
        short = [
            k
            for k, fit in enumerate(fits)
            if 1e-6 <= shares[k] < math.inf and fit.shift(places[k]) > fit.tolerance
        ]
        if not short:
            return places
        for k in short:
            shares[k] *= _STEP


def _padded(own: int, key: Hashable, needed: Sequence[Mapping[Hashable, int]]) -> int:
    """Return the most decimals among the fits that need about as many as this one."""
    row = sorted(each[key] for each in needed if key in each)
    top = row[-1]
    for places in reversed(row):
        top = places if top - places > _MOST_PADDING else top
        if places == own:
            break
    return top


def _range(column: Column, ranges: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return limits of a column where it is not 0. The upper one is also the larger in size."""
    (monomial, factor), *others = column.polynomial
    positive = factor > 0 and all(ranges[atom][0] >= 0 for atom, _ in monomial)
    if positive and not others and all(map(is_indicator, column.contrasts)):
        low, high = (math.prod(_power(ranges[a][k], p) for a, p in monomial) for k in (0, 1))
        return float(factor) * low, float(factor) * high
    atoms = {atom for monomial, _ in column.polynomial for atom, _ in monomial}
    terms: Terms = {(monomial, ()): value for monomial, value in column.polynomial}
    # About the middle of the data, as (x - 2000)² is far smaller than its three terms.
    middles = {a: ranges[a][0] / 2 + ranges[a][1] / 2 if others else 0.0 for a in atoms}
    reach = {a: max(abs(end - middles[a]) for end in ranges[a]) for a in atoms}
    size: float = sum(
        abs(float(value)) * math.prod(_power(reach[a], p) for a, p in monomial)
        for (monomial, _), value in (recentre(terms, middles) if others else terms).items()
    )
    size *= math.prod(max(map(abs, contrast.values)) for contrast in column.contrasts)
    return -size, size


def _power(base: float, exponent: int) -> float:
    return math.prod([base] * exponent)  # which overflows to infinity, where ** raises
