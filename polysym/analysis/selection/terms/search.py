"""Searching the models that hold every term contained in one of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polysym.analysis.selection.terms.judge import Judge
from polysym.analysis.selection.terms.space import ALIASED, Submodel, TermSet

_TIE = 1e-9  # of a score, for each row
_MOST_NUMBERS = 20_000_000  # that an exact search may rotate: some tenths of a second


@dataclass(frozen=True)
class SearchPath:
    steps: list[Submodel]  # the last is chosen
    refused: Submodel | None  # the best step onward
    how: str  # "exact", "stepwise" or "backward"


class TermSearch:
    """Every model holds the `smallest` one's terms, and has no more than `most` coefficients."""

    def __init__(self, judge: Judge, smallest: Submodel, most: int) -> None:
        self.judge, self.space, self.smallest, self.most = judge, judge.space, smallest, most
        self.tie, self.largest = _TIE * judge.nobs, None
        if self.space.rank <= most and len(self.space.labels) <= judge.most_backward:
            largest = self.space.largest(smallest)
            self.largest = largest if judge.fits(largest) else None

    def by_score(self) -> SearchPath:
        """Step from both ends, and then try to prove that nothing beats the better result."""
        ends = [self._descend(start) for start in (self.smallest, self.largest) if start]
        best, score = self._lowest(ends)
        steps, rivals = best.path, self._rivals(best, score)
        if rivals and (winner := self._lowest([best, *rivals])[0]).terms != best.terms:
            steps.append(winner)
        seen = {step.terms for step in steps}
        onward = [move for move in self._moves(steps[-1]) if move.terms not in seen]
        refused = self._lowest(onward)[0] if onward else None
        return SearchPath(steps, refused, "stepwise" if rivals is None else "exact")

    def by_tests(self, alpha: float) -> SearchPath:
        """Drop the weakest term while one is weak. Without a largest model, add strong ones too."""
        model, seen = self.largest or self.smallest, set[TermSet]()
        while True:
            seen.add(model.terms)
            moves = [
                move for move in self._moves(model, not self.largest) if move.terms not in seen
            ]
            drops = [move for move in moves if len(move.terms) == len(model.terms) - 1]
            step, p_value = _first(drops, [-self.judge.p_value(move, model) for move in drops])
            if not -p_value > alpha and not self.largest:
                adds = [move for move in moves if move.size > model.size]
                step, p_value = _first(adds, [self.judge.p_value(model, move) for move in adds])
                taken = p_value <= alpha
            else:
                taken = -p_value > alpha
            if not (step and taken):
                return SearchPath(model.path, step, "backward" if self.largest else "stepwise")
            model = step

    def _moves(self, model: Submodel, adding: bool = True) -> list[Submodel]:
        """Add a term with those that it contains, or drop one with those that contain it.

        One term at a time would never find a pure interaction, or a peak in mid-range.
        """
        below, held = self.space.below, model.terms
        targets = [
            frozenset(other for other in held - {term} if term not in below[other])
            for term in sorted(held - self.smallest.terms, reverse=True)
        ]
        targets += [held | own | {t} for t, own in enumerate(below) if adding and t not in held]
        return [move for move in self.space.reached(model, targets) if move.size <= self.most]

    def _descend(self, model: Submodel) -> Submodel:
        while True:
            shortlists = self.judge.shortlists(self._moves(model))
            lowest = (self._lowest([model, *moves], model)[0] for moves in shortlists)
            if not (best := next((own for own in lowest if own is not model), None)):
                return model
            model = best

    def _lowest(
        self, models: Sequence[Submodel], held: Submodel | None = None
    ) -> tuple[Submodel, float]:
        """Ties, as between aliases, go to the lowest terms and then to those written first."""
        scores = self.judge.scores(models)
        tied = [models[k] for k in np.flatnonzero(scores <= scores.min() + self.tie).tolist()]
        best = min(tied, key=lambda m: (m.size, m is not held, sorted(m.terms, reverse=True)))
        return best, scores.min()

    def _rivals(self, best: Submodel, score: float) -> list[Submodel] | None:
        """Return every model that might do as well, by branch and bound; None if that takes long.

        Each branch holds the factor of the terms that it has yet to decide, beside the response.
        Taking a term strikes out its rows and columns, and the last entry is always the least
        residual that the branch can reach. The best terms come first, as they prune the most.
        """
        space, judge, kept = self.space, self.judge, self.smallest.terms
        order = sorted(set(range(len(space.labels))) - kept, key=lambda t: (t not in best.terms, t))
        columns = space.columns_of(kept) + [j for term in order for j in space.members[term]]
        stacked = np.column_stack([space.columns[:, columns], space.response])
        factor = np.linalg.qr(np.pad(stacked, ((0, len(columns)), (0, 0))), mode="r")
        sizes = np.array([self.smallest.size])
        factors = np.asarray(factor)[None, sizes[0] :, sizes[0] :]
        held, work = np.isin(np.arange(len(space.labels)), list(kept))[None], 0
        for term in order:
            if (work := work + factors.size + 100 * len(factors)) > _MOST_NUMBERS:
                return None
            width = len(space.members[term])
            takes = held[:, list(space.below[term])].all(axis=1) & (sizes + width <= self.most)
            takes &= (np.abs(factors.diagonal(0, 1, 2)[:, :width]) > ALIASED).all(axis=1)
            without = np.linalg.qr(factors[:, :, width:], mode="r")
            factors = np.concatenate([without, factors[takes, width:, width:]])
            held = np.concatenate([held, held[takes] | (np.arange(held.shape[1]) == term)])
            sizes = np.concatenate([sizes, sizes[takes] + width])
            bounds = judge.bound(factors[:, -1, -1] ** 2, sizes)
            alive = bounds <= score + 2 * self.tie
            factors, held, sizes = factors[alive], held[alive], sizes[alive]
        if len(held) > judge.most_scored:
            return None
        return list(space.reached(space.empty, (frozenset(r.nonzero()[0].tolist()) for r in held)))


def _first(models: list[Submodel], values: list[float]) -> tuple[Submodel | None, float]:
    """Return the first model whose value is the least, to within rounding."""
    least = np.fmin.reduce([np.nan, *values])
    tied = (m for m, v in zip(models, values, strict=True) if v <= least + 1e-8 * abs(least))
    return next(tied, None), least
