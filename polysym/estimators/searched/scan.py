"""Least squares over the places of breaks.

The sum of squares has a local minimum between almost any two values of x, so steps from one start
will not do. With the other breaks held, running sums give it at every place of one break for the
price of one fit. All the breaks but one start from a grid, and the best starts are improved by
such scans, with Gauss-Newton steps for the last digits.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy import linalg

from polysym.io.progress import count_step

_PLACES = 1000  # values of x in a scan; among more, it closes in on the best
_STARTS = 200  # on the grid
_POLISHED = 16  # of them
_THINNED = 10_000  # rows, on which the starts are compared
_SETTLED = 1e-10  # of the range of x: a break that would move by less is in its place


@dataclass(frozen=True)
class BreakProblem:
    """Arrays have a column for each row of data, in order of x. All but x are weighted."""

    x: np.ndarray
    fixed: np.ndarray  # the columns that no break moves
    multipliers: np.ndarray  # of each power of the distance past a break, such as groups' dummies
    response: np.ndarray
    powers: range

    @cached_property
    def values(self) -> np.ndarray:
        return np.unique(self.x)

    def allowed(self, places: np.ndarray) -> Any:
        """Whether each row of breaks leaves every piece enough values for its own polynomial."""
        ranks = self.values.searchsorted(np.sort(places))
        return (np.diff(ranks, prepend=0, append=len(self.values)) >= self.powers.stop).all(axis=-1)

    def grid(self, low: float, high: float, most: int = _PLACES) -> np.ndarray:
        """Return values of x from low to high, and places between them unless the curve jumps."""
        inside = self.values[slice(*self.values.searchsorted([low, np.nextafter(high, np.inf)]))]
        inside = inside[:: len(inside) // most + 1]
        if not self.powers.start:
            return inside
        ends = np.union1d(inside, [low, high])
        shares = np.linspace(0, 1, np.clip(most // (8 * len(ends)), 2, 16), endpoint=False)
        shares = np.append(shares, [1e-6] * (len(ends) < most // 4))  # an open end of `allowed`
        return np.union1d(ends, ends[:-1] + np.outer(shares, np.diff(ends)))

    def gains(self, held: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, float]:
        """Return what one more break gains at each of some sorted places, and the loss before."""
        count_step()
        axes = linalg.qr(self._columns(held).T, mode="economic", check_finite=False)[0].T
        left, own = self.response - (axes @ self.response) @ axes, self.multipliers
        others, gains = np.vstack([own, axes, left]), np.full(len(places), -np.inf)
        usable = self.allowed(np.column_stack([np.tile(held, (len(places), 1)), places]))
        # What lies past a low break is nearly a polynomial, and so would cancel. What lies before
        # it adds the same to the model, provided that the model has the multipliers themselves.
        whole = np.square(own @ axes.T).sum() > (1 - 1e-9) * np.square(own).sum()
        low = whole & (places < self.x[len(self.x) // 2])
        for side, chosen in ((1, usable & ~low), (-1, usable & low)):
            if chosen.any():
                x, at = side * self.x[::side], side * places[chosen][::side]
                first = x.searchsorted(at, "left" if side > 0 else "right")
                rows = others[:, ::side][:, first[0] :]
                gains[chosen] = self._gains(x[first[0] :], rows, at, first - first[0])[::side]
        return gains, float(left @ left)

    def starts(self, count: int) -> list[np.ndarray]:
        """Return a few good and distinct sets of breaks, the best first."""
        if (step := len(self.x) // _THINNED) > 1:
            arrays = ("x", "fixed", "multipliers", "response")
            thin = replace(self, **{name: getattr(self, name)[..., ::step] for name in arrays})
            if found := thin.starts(count)[:2]:
                return found
        places = self.grid(self.x[0], self.x[-1], 200)
        places = places[self.allowed(places[:, None])]
        size = max(k for k in range(min(len(places), _STARTS) + 1) if comb(k, count - 1) <= _STARTS)
        coarse, tried = places[np.linspace(0, len(places) - 1, size).astype(int)], []
        # A spike needs breaks as close as they may be, which the grid would pass over.
        lows = np.unique(np.linspace(0, len(self.values) - 1, _STARTS * (count > 2)).round())
        gaps = np.arange(count - 1) * self.powers.stop - (1 - 1e-6) * bool(self.powers.start)
        tight = np.interp(lows[:, None] + gaps.clip(0), range(len(self.values)), self.values)
        for held in map(np.array, [*combinations(coarse, count - 1), *tight]):
            if size and self.allowed(held):
                gains, loss = self.gains(held, places)
                tried += [(loss - gains[k], *sorted([*held, places[k]])) for k in _peaks(gains)]
        found = [np.array(each[1:]) for each in sorted(tried)]
        if count > 1:
            _, first = np.unique(self.values.searchsorted(found), axis=0, return_index=True)
            best = [self.improved(found[k]) for k in sorted(first)[:_POLISHED]]
            found = list({round(self._fit(each)[0], 9): each for each in best}.values())
        return sorted(found, key=lambda each: self._fit(each)[0])[:4]

    def improved(self, places: np.ndarray, reach: float = np.inf) -> np.ndarray:
        """Move each break to its best place within `reach`, then all together, while that helps."""
        loss = self._fit(places)[0]
        for _ in range(30):
            moved = places.copy()
            for k, place in enumerate(places):
                ends = np.clip([place - reach, place + reach], *self.x[[0, -1]])
                moved[k] = self._best(np.delete(moved, k), place, self.grid(*ends))
            after, moved = self._stepped(np.sort(moved))
            if after > loss:  # the scan's rounding has misled it
                return self._stepped(places)[1]
            if len(places) == 1 or after > loss * (1 - 1e-12):
                return moved
            loss, places = after, moved
        return places

    def jump(self, held: np.ndarray, place: float) -> float:
        """Return the size of a jump, as the root of what one nearby value of x adds to the loss."""
        sizes = self._fit(np.append(place, held))[1][len(self.fixed) :][: len(self.multipliers)]
        ranks, at = self.values.searchsorted(self.x), self.values.searchsorted(place)
        near = (at - 5 <= ranks) & (ranks < at + 5)
        return float(
            np.linalg.norm(sizes @ self.multipliers[:, near]) / np.sqrt(np.ptp(ranks[near]) + 1)
        )

    def _best(self, held: np.ndarray, now: float, places: np.ndarray) -> float:
        for _ in range(2 + (len(self.values) > 50 * _PLACES)):
            places = np.union1d(places, now)
            peaks, ends = _peaks(self.gains(held, places)[0]), np.pad(places, 1, "edge")
            if not len(peaks):
                break
            now = places[peaks[0]]
            places = np.concatenate([self.grid(ends[k], ends[k + 2], 250) for k in peaks])
        return now

    def _stepped(self, places: np.ndarray) -> tuple[float, np.ndarray]:
        (loss, coefficients), span = self._fit(places), np.ptp(self.x)
        last = move = np.zeros(len(places))
        for _ in range(20 * bool(self.powers.start)):
            own = coefficients[len(self.fixed) :].reshape(len(places), len(self.powers), -1)
            rates = [
                sum(-j * b @ self._past(k, j - 1) for j, b in zip(self.powers, each, strict=True))
                for k, each in zip(places, own, strict=True)
            ]
            step = self._fit(places, rates)[1][-len(places) :] * span
            if (size := np.abs(step).max() / span) < _SETTLED:
                break
            # Gauss-Newton misjudges the curvature at a smooth join; the last move measures it.
            bend = move @ (last - step)
            shares = [move @ move / bend] if bend > 0 else []
            most = loss * (1 + 1e-9 * (size < 1e-5))  # rounding hides what a small step gains
            for moved in (np.sort(places + step * share) for share in (*shares, 1, 0.5, 0.1)):
                if self.allowed(moved) and (found := self._fit(moved))[0] < most:
                    break
            else:
                break
            (loss, coefficients), places, last, move = found, moved, step, moved - places
        # The errors depend on which side of a break a row lies, so rounding must not decide it.
        below = self.values[(self.values.searchsorted(places, "right") - 1).clip(0)]
        snapped = np.where(places - below < _SETTLED * span, below, places)
        return loss, snapped if self.allowed(snapped) else places

    def _past(self, place: float, power: int) -> np.ndarray:
        return self.multipliers * (self.x >= place) * ((self.x - place) / np.ptp(self.x)) ** power

    def _columns(self, places: np.ndarray) -> np.ndarray:
        return np.vstack([self.fixed, *(self._past(k, j) for k in places for j in self.powers)])

    def _fit(self, places: np.ndarray, more: list | tuple = ()) -> tuple[float, np.ndarray]:
        """Return the share of the response's sum of squares that is left, and the coefficients."""
        columns = np.vstack([self._columns(places), *more])
        norms = np.linalg.norm(columns, axis=1) + 1e-300
        solved = np.linalg.lstsq(columns.T / norms, self.response, rcond=1e-15)[0] / norms
        left = self.response - solved @ columns
        return float(left @ left / (self.response @ self.response or 1.0)), solved

    def _gains(
        self, x: np.ndarray, rows: np.ndarray, at: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        size, powers, span = len(self.multipliers), np.array(self.powers), np.ptp(self.x)
        counts, width = np.diff(first, append=len(x)), size * len(powers)
        past, gaps = (x - at.repeat(counts)) / span, np.diff(at) / span
        # By power, the sums past each place. Each is built on the next, so nothing cancels.
        sums = np.empty((2 * powers[-1] + 1, size, len(rows), len(at)))
        for multiplier, own in zip(rows[:size], sums.swapaxes(0, 1), strict=True):
            products = rows * multiplier
            for power in range(len(own)):
                parts = np.add.reduceat(products, first, axis=1) * (counts > 0)
                for lower in range(power):
                    parts[:, :-1] += (
                        comb(power, lower) * gaps ** (power - lower) * own[lower, :, 1:]
                    )
                own[power] = parts[:, ::-1].cumsum(axis=1)[:, ::-1]
                products *= past
        gram = sums[np.add.outer(powers, powers), :, :size].transpose(4, 0, 2, 1, 3)
        gram = gram.reshape(len(at), width, width)
        norms = np.sqrt(np.einsum("kii->ki", gram))[..., None]
        full, norms = (norms > 0).all(axis=(1, 2)), np.where(norms > 0, norms, 1.0)
        shared = sums[powers, :, size:].reshape(width, -1, len(at)).transpose(2, 0, 1) / norms
        known, scores = shared[..., :-1], shared[..., -1:]
        gram = gram / norms / norms.swapaxes(1, 2) - known @ known.swapaxes(1, 2)
        solved = np.linalg.solve(gram + 1e-14 * np.eye(width), scores)
        return np.where(full, (scores * solved).sum(axis=(1, 2)), -np.inf)


def _peaks(gains: np.ndarray) -> np.ndarray:
    """Return where the highest few local maxima are, the highest first."""
    padded = np.pad(gains, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((gains > padded[:-2]) & (gains >= padded[2:]))
    return peaks[np.argsort(-gains[peaks])[:4]]
