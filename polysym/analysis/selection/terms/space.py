"""The candidate terms as columns of one triangular factor, from which every model is cut.

A term enters only after the terms that it contains, so any multiple of those can be taken off its
columns. What is left are products of the working basis, and calendar years cost no digits. The
factor comes from rotations, which need neither full rank nor more rows than columns.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from polysym.algebra.elimination import Echelon, Vector, dense
from polysym.basis.layout import lay_out
from polysym.basis.working import Basis, product_basis
from polysym.design.rows import Block, Design
from polysym.inference.anova import term_parts
from polysym.inference.constant import CONSTANT_WITHIN
from polysym.inference.press import deleted_squares
from polysym.io.progress import count_step
from polysym.solve.factor import response_centre
from polysym.solve.reduction import sweep, triangle_of, weighted_columns

TermSet = frozenset[int]
ALIASED = 1e-10  # of a column's length: what it must add to the others
_BATCH = 64  # models whose leverages are held at once


@dataclass(frozen=True, eq=False)
class Submodel:
    terms: TermSet
    size: int  # its coefficients
    ssr: float
    before: "Submodel | None"  # the model that it was reached from
    axes: np.ndarray  # the orthonormal directions that it gained or lost since then

    @property
    def path(self) -> list["Submodel"]:
        """The steps that led here, without the model of no columns that starts them all."""
        steps, model = [], self
        while model.before:
            steps.append(model)
            model = model.before
        return steps[::-1]


class TermSpace:
    """Terms are numbered so that each follows those that it contains, which are `below` it."""

    def __init__(self, design: Design) -> None:
        columns, members = design.spec.columns, dict[str, list[int]]()
        for j, column in enumerate(columns):
            members.setdefault(column.term, []).append(j)
        parts = {term: term_parts([columns[j] for j in own]) for term, own in members.items()}
        self.design, self.labels = design, sorted(members, key=lambda term: len(parts[term]))
        self.members = [members[term] for term in self.labels]
        self.below = [
            frozenset(k for k, other in enumerate(self.labels) if parts[other] < parts[term])
            for term in self.labels
        ]
        self.basis = product_basis(layout := lay_out(columns), design.sample)
        self.offset = response_centre(design) if layout.has_constant else 0.0

        width = self.basis.size
        factor = sweep(design.rows, width, partial(_factor, self.basis, self.offset), triangle_of)
        norms = np.linalg.norm(factor[:, :-1], axis=0)
        shares = layout.inverse[0] if layout.has_constant else _shares(self.basis, factor)
        self.constant = self.holding(shares)  # the terms that every model needs for it
        amounts = dense(self._separated(norms), width)
        amounts /= np.where((gross := norms @ np.abs(amounts)) > 0, gross, 1.0)
        left, values, right = np.linalg.svd(factor[:, :-1] @ amounts, full_matrices=False)
        self.rank = rank = int((values > ALIASED).sum())
        left, values, right = left[:, :rank], values[:rank, None], right[:rank]
        effects = left.T @ factor[:, -1]
        # The last coordinate is what no model explains.
        self.columns = np.vstack([values * right, np.zeros(len(columns))])
        self.response = np.append(effects, np.linalg.norm(factor[:, -1] - left @ effects))
        self._whitening = right / values @ amounts.T
        total = float(self.response @ self.response)
        last_digit = 2.0**-50 * max(map(abs, design.survey.response_range))
        self.rounding = max(1e-24 * total, (last_digit * norms[0]) ** 2, 1e-300)
        self.empty = Submodel(frozenset(), 0, total, None, self.columns[:, :0])

    def _separated(self, norms: np.ndarray) -> list[Vector]:
        """Return each column in products, less all that its models hold without it."""
        vectors, sizes = list(self.basis.columns_in_products), np.log2(np.maximum(norms, 1e-300))
        for term, members in enumerate(self.members):
            given = self.below[term] | (frozenset() if term in self.constant else self.constant)
            echelon = Echelon.by_size(sizes)
            for j in self.columns_of(given):
                echelon.add(vectors[j])
            for j in members:
                vectors[j] = echelon.vectors[-1] if echelon.add(vectors[j]) else {}
        return vectors

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        return [j for term in sorted(terms) for j in self.members[term]]

    def holding(self, columns: Iterable[int]) -> TermSet:
        """Return the terms that these columns belong to, and all that those contain."""
        wanted = set(columns)
        held = [term for term, own in enumerate(self.members) if wanted.intersection(own)]
        return frozenset(held).union(*(self.below[term] for term in held))

    def reached(self, model: Submodel, targets: Iterable[TermSet]) -> Iterator[Submodel]:
        """Yield those of the models that the rows determine. Each adds terms, or drops some."""
        count_step()
        held = self.columns_of(model.terms)
        axes, triangle = np.linalg.qr(self.columns[:, held])
        residuals, others = self.response - axes @ (self.response @ axes), self.columns
        for _ in range(2):  # once leaves too much of the axes in a column that is nearly theirs
            others = others - axes @ (axes.T @ others)
        duals = np.zeros_like(others)  # what each held column adds to all the rest
        duals[:, held] = axes @ np.linalg.inv(triangle).T
        for terms in targets:
            changed, grows = self.columns_of(terms ^ model.terms), terms >= model.terms
            own, pivots = np.linalg.qr((others if grows else duals)[:, changed])
            if not grows:
                lost = self.response @ own
                yield Submodel(
                    terms, model.size - len(changed), model.ssr + lost @ lost, model, own
                )
            elif (np.abs(pivots.diagonal()) > ALIASED).sum() == len(changed):
                left = residuals - own @ (residuals @ own)
                yield Submodel(terms, model.size + len(changed), left @ left, model, own)

    def model(self, terms: TermSet) -> Submodel | None:
        return next(self.reached(self.empty, [terms]), None)

    def largest(self, model: Submodel) -> Submodel:
        """Add every term that the rows can tell from the earlier ones."""
        for term, below in enumerate(self.below):
            if term not in model.terms and below <= model.terms:
                model = next(self.reached(model, [model.terms | {term}]), model)
        return self.model(model.terms) or model

    def aliases(self, terms: TermSet, other: int) -> list[int] | None:
        """Return those of a model's terms that make up another; None if they leave some of it."""
        given = sorted(terms | self.below[other])
        held, own = (self.columns[:, self.columns_of(each)] for each in (given, [other]))
        amounts = np.linalg.lstsq(held, own, rcond=ALIASED)[0]
        if np.abs(own - held @ amounts).max() > ALIASED:
            return None
        owners = np.repeat(given, [len(self.members[term]) for term in given])
        used = set(owners[np.abs(amounts).max(axis=1) > 1e-6].tolist())
        return sorted(used.difference(*(self.below[term] for term in [other, *used])))

    def press(self, models: Sequence[Submodel]) -> np.ndarray:
        """Go over the rows once. Models that share steps share the work on those."""
        batches = []
        for first in range(0, len(models), _BATCH):
            paths = [dict.fromkeys(model.path) for model in models[first : first + _BATCH]]
            steps = list(dict.fromkeys(chain.from_iterable(paths)))
            signs = [1.0 if s.before and s.size > s.before.size else -1.0 for s in steps]
            taken = np.array([[step in path for step in steps] for path in paths]) * signs
            taken = taken.repeat([step.axes.shape[1] for step in steps], axis=1)
            axes = np.hstack([step.axes for step in steps])
            batches.append((axes[:-1].T @ self._whitening, taken, self.response @ axes))
        summarise = partial(_presses, self.basis, self.offset, batches)
        return sweep(self.design.rows, self.basis.size + 4 * _BATCH, summarise)


def _shares(basis: Basis, factor: np.ndarray) -> list[int]:
    """Return the linear columns that hold a constant between them, as a mixture's do."""
    linear = np.flatnonzero(np.array(basis.layout.degrees) <= 1)
    columns = factor[:, :-1] @ dense(basis.columns_in_products, basis.size)[:, linear]
    columns /= np.linalg.norm(columns, axis=0).clip(1e-300)
    inverse, one = np.linalg.pinv(columns, ALIASED), factor[:, 0] / factor[0, 0]
    missed = max(float(np.linalg.norm(one - columns @ (inverse @ one))), ALIASED)
    lost = np.abs(inverse @ one) > 3 * missed * np.linalg.norm(inverse, axis=1)
    return linear[lost].tolist() if missed < CONSTANT_WITHIN else []


def _factor(basis: Basis, offset: float, piece: Block) -> np.ndarray:
    return triangle_of(weighted_columns(basis, offset, piece).T)


def _presses(basis: Basis, offset: float, batches: list[tuple], piece: Block) -> np.ndarray:
    columns, sums = weighted_columns(basis, offset, piece), []
    for axes, taken, effects in batches:
        along = axes @ columns[:-1]
        sums.append(deleted_squares(columns[-1] - (taken * effects) @ along, taken @ along**2))
    return np.concatenate(sums)
