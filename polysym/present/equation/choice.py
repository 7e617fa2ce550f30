"""Choosing the centres and digits at which what is printed is still the model."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from polysym.algebra.monomial import degree
from polysym.algebra.sparse import Terms, atoms_of, without_zeros
from polysym.analysis.curve.calibration import Criteria, passing_to_save
from polysym.analysis.fitted import Digest, Fitted
from polysym.errors import LimitError, ModelError, OptionError
from polysym.present.equation.accuracy import (
    FEWEST_DIGITS,
    Accuracy,
    candidate_centres,
    group_centres,
)
from polysym.present.equation.centres import WrittenCentres, written_centres
from polysym.present.equation.expression import Line
from polysym.present.equation.forms import Centring, GroupCentres, arrange, with_errors
from polysym.present.equation.noise import without_noise
from polysym.present.equation.polynomial import FittedPolynomial, fitted_polynomial
from polysym.present.equation.stretches import in_stretches, stretches
from polysym.present.numbers import FULL_DIGITS, format_number

MOST_READABLE = 12  # digits
_CODE_AIM, _CODE_BOUND = 1e-14, 1e-10  # errors of exported code, relative to the largest value
_FORMS_SAVED = ("auto", "standard", "centred", "ascending", "horner", "vertex", "errors", "code")
_CENTRED = {"auto": "centred"} | {f: f for f in ("centred", "ascending", "horner", "groups")}
_MOST_ROOTS_SAVED, _MOST_GROUPS_SAVED = 12, 20  # past these, saving would wait for the search

LineMaker = Callable[[], tuple[Line, ...]]


@dataclass(frozen=True)
class Choice:
    form: str
    centres: Centring
    digits: int
    error: float
    tolerance: float

    @property
    def reproduces(self) -> bool:
        return self.error <= self.tolerance


class Chooser:
    """Makes each choice once, or takes it from a saved model."""

    def __init__(self, polynomial: FittedPolynomial) -> None:
        self.polynomial = polynomial = in_stretches(polynomial)
        self.stretches = stretches(polynomial.spec)
        self._lines: dict[tuple[str, str], tuple[Line, ...]] = {}
        self._choices = {
            form: self._restored(saved) for form, saved in polynomial.saved.get("forms", {}).items()
        }

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy(self.polynomial)

    @cached_property
    def terms(self) -> Terms:
        """The polynomial in standard form, without terms that are rounding noise."""
        terms, saved = self.polynomial.plain_terms(), self.polynomial.saved
        if "tidied" in saved:
            return without_zeros(
                dict(zip(sorted(terms), map(Fraction, saved["tidied"]), strict=True))
            )
        return terms if saved else without_noise(self.polynomial, terms, self.accuracy)

    @cached_property
    def _by_group(self) -> GroupCentres | None:
        return group_centres(self.polynomial, self.terms)

    @cached_property
    def _written(self) -> WrittenCentres | None:
        spec = self.polynomial.spec
        if not (written := written_centres(self.polynomial.source or spec, spec)):
            return None
        own = {(spec.atoms[atom],) for atom in written.usual}
        starts = {a: c for a, c in self._starts.items() if self.stretches[a].arguments not in own}
        return replace(written, usual={**starts, **written.usual})

    @property
    def _starts(self) -> dict[int, float]:
        """Each stretch is measured from its start, and the first from its end."""
        return {atom: own.knots[max(own.column, 1)] for atom, own in self.stretches.items()}

    @property
    def centrings(self) -> list[Centring]:
        shared = candidate_centres(self.polynomial, self.terms)
        if starts := self._starts:
            shared = [starts, *(starts | centres for centres in shared)]
        return [*shared, *filter(None, [self._by_group])]

    def layout(self, form: str, centres: Centring) -> LineMaker:
        if form == "errors":
            return partial(with_errors, self.polynomial)
        return partial(arrange, self.polynomial.spec, self.terms, form, centres)

    def lines(self, form: str, centres: Centring) -> tuple[Line, ...]:
        key = (form, repr(centres))
        if key not in self._lines:
            self._lines[key] = self.layout(form, centres)()
        return self._lines[key]

    def choose(self, form: str) -> Choice:
        """Settle a form by its name, or "code" for the most accurate one in full digits."""
        if form not in self._choices:
            self._choices[form] = self._code() if form == "code" else self._search(form)
        return self._choices[form]

    def about(self, form: str, centres: dict[int, float]) -> Choice:
        """Settle a form on the user's centres. The other variables keep those of the formula."""
        if form not in _CENTRED:
            raise OptionError(f"form={form!r} has no centre to choose. Leave out one of the two.")
        usual = self._written.usual if self._written else {}
        every = {**{atom: c for atom, c in usual.items() if atom not in self.stretches}, **centres}
        return self._measure(_CENTRED[form], {atom: c for atom, c in every.items() if c})

    def distance(self, error: float) -> str:
        """Put an error beside the residual SD."""
        sigma = math.nan if self.polynomial.spec.link else self.polynomial.sigma
        scale = f"; the residual SD is {format_number(sigma, 3)}" if math.isfinite(sigma) else ""
        return f"off the fit by an error of up to {format_number(error, 3)}{scale}"

    def to_save(self) -> dict[str, Any]:
        """Return, as JSON-able data, what a model needs to print the same without its rows."""
        forms = list(_FORMS_SAVED)
        groups = math.prod(len(factor.levels) for factor in self.polynomial.spec.factors)
        groups *= len(self.stretches) or 1
        if groups > _MOST_GROUPS_SAVED:
            forms.remove("vertex")
        else:
            top = max((degree(monomial) for monomial, _ in self.terms), default=0)
            forms += ["groups", "factored"] if top * groups <= _MOST_ROOTS_SAVED else ["groups"]
        saved: dict[str, Any] = {"forms": {}}
        for form in forms:
            with suppress(ModelError, LimitError):  # the model has no such form
                saved["forms"][form] = _saved(self.choose(form))
        if self.terms != (plain := self.polynomial.plain_terms()):
            saved["tidied"] = [str(self.terms.get(key, 0)) for key in sorted(plain)]
        return saved if self.polynomial.by_stretch is None else {"stretches": saved}

    def _search(self, form: str) -> Choice:
        """Keep the centres of the formula, unless they cost readable digits that others save."""
        if not (written := self._written if form in _CENTRED else None):
            return self._best(form)
        with suppress(LimitError):
            kept = self._measure(_CENTRED[form], written)
            if kept.reproduces and kept.digits <= MOST_READABLE:
                return kept
            other = self._best(form)
            return other if _cost(other, 2) < _cost(kept) else kept
        return self._best(form)

    def _best(self, form: str) -> Choice:
        if form == "centred":
            return self._centred(form)
        if form in ("standard", "vertex", "factored", "errors"):
            return self._measure(form, {})
        best = self.choose("standard") if form == "auto" else self._measure(form, {})
        if best.digits > (FEWEST_DIGITS if self.stretches else MOST_READABLE):
            with suppress(LimitError):
                centred = self._centred("centred" if form == "auto" else form)
                # A perfect fit needs many digits in any form: one or two fewer is no gain.
                handicap = 2 if self.accuracy.perfect and best.reproduces else bool(self.stretches)
                if centred.centres and _cost(centred, handicap) < _cost(best):
                    best = centred
        if form == "auto" and not best.reproduces and self._factors:
            best = min(best, self.choose("factored"), key=_cost)
        return best

    def _centred(self, form: str) -> Choice:
        return min((self._measure(form, centres) for centres in self.centrings), key=_cost)

    def _measure(self, form: str, centres: Centring) -> Choice:
        digits, error = self.accuracy.fewest_digits(self.lines(form, centres))
        return Choice(form, centres, digits, error, self.accuracy.tolerance)

    def _code(self) -> Choice:
        """Nest the powers, centre them if that is more accurate, and failing that use the roots."""
        size = self.accuracy.size
        best = Choice("horner", {}, FULL_DIGITS, math.inf, _CODE_BOUND * size)
        for centres in [{}, *self.centrings]:
            if best.error > _CODE_AIM * size:
                with suppress(LimitError):
                    best = self._closer(best, "horner", centres)
        if best.error > best.tolerance / 100 and self._factors:
            best = self._closer(best, "factored", {})
        return best

    def _closer(self, best: Choice, form: str, centres: Centring) -> Choice:
        error = self.accuracy.error(self.lines(form, centres), FULL_DIGITS)
        return (
            replace(best, form=form, centres=centres, error=error) if error < best.error else best
        )

    def _restored(self, saved: dict[str, Any]) -> Choice:
        error = math.inf if saved["error"] is None else saved["error"]
        centres = saved["centres"]
        if isinstance(centres, str):
            centres = self._by_group if centres == "groups" else self._written
        else:
            centres = dict(centres)
        return Choice(saved["form"], centres, saved["digits"], error, saved["tolerance"])

    @property
    def _factors(self) -> bool:
        """Whether the polynomial is one product over its roots, in which nothing cancels."""
        return len(atoms_of(self.terms)) == 1 and not any(
            indicators for _, indicators in self.terms
        )


def digest(fitted: Fitted, marks: Criteria | None = None) -> Digest:
    """Answer, while the rows are at hand, what a saved model could not answer without them."""
    return fitted.digest or Digest(
        fitted.support.region,
        fitted.smearing,
        fitted.errors,
        Chooser(fitted_polynomial(fitted)).to_save(),
        fitted.press,
        passing_to_save(fitted, marks),
    )


def _cost(choice: Choice, handicap: int = 0) -> tuple[bool, float]:
    return (False, choice.digits + handicap) if choice.reproduces else (True, choice.error)


def _saved(choice: Choice) -> dict[str, Any]:
    centres: Any = choice.centres
    named = {GroupCentres: "groups", WrittenCentres: "written"}.get(type(centres))
    return {
        "form": choice.form,
        "centres": named or [*map(list, centres.items())],
        "digits": choice.digits,
        "error": choice.error if math.isfinite(choice.error) else None,
        "tolerance": choice.tolerance,
    }
