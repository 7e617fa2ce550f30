"""Many fits at once: the record behind `Fits`, and how it is made."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.each.batch import FitBatch, batches
from polysym.analysis.each.numbers import Numbers, differences, joined, numbers_of
from polysym.analysis.fitted import Fitted
from polysym.design.each import Models
from polysym.design.groups import as_times
from polysym.errors import DataError, PolysymError, PolysymWarning, advice, in_python, listing, warn
from polysym.formula.spec import Spec
from polysym.io.columns import as_level
from polysym.io.progress import progress

Fitter = Callable[[str, Any, Any], Fitted]  # of a formula, a table and weights
_TRIED = 50  # fits that must fail alike before the rest are given up


@dataclass(frozen=True, eq=False)
class FittedEach:
    """A fit that is not `kept` is made again from its rows when it is asked for."""

    formula: str
    by: tuple[str, ...]
    time_types: tuple[str, ...]  # as in `Groups`
    index: pd.Index  # the key of each fit as plain data: its group, and last any response
    failures: pd.Series  # the cause, by key
    numbers: Numbers
    kept: dict[int, Fitted]  # by the models' numbers, which index `numbers`
    models: Models | None = None  # a loaded one has every fit, and no rows
    fitter: Any = None
    batches: Sequence[FitBatch] = ()

    @property
    def has_responses(self) -> bool:
        return self.index.nlevels > len(self.by)

    @cached_property
    def keys(self) -> pd.Index:
        return self.dated(self.index)

    def dated(self, index: pd.Index) -> pd.Index:
        """Turn the text of dates back into dates."""
        if not isinstance(index, pd.MultiIndex):
            return as_times(index, "".join(self.time_types))
        return index.set_levels(list(map(as_times, index.levels, [*self.time_types, ""])))

    @property
    def first_spec(self) -> Spec:
        return next(self.fitted([0])).solution.spec

    def fitted(self, places: Sequence[int]) -> Iterator[Fitted]:
        """Yield the fits at some places, given in order."""
        numbers = self.numbers.params.index.to_numpy()[list(places)].tolist()
        lacking = dict.fromkeys(number for number in numbers if number not in self.kept)
        tables = self.models.each(list(lacking)) if self.models else iter(())
        for number in numbers:
            with warnings.catch_warnings(action="ignore", category=PolysymWarning):  # said before
                found = self.fitter(*next(tables)) if number in lacking else self.kept[number]
            held = not self.models or self.models.groups.in_memory
            yield self.kept.setdefault(number, found) if held else found

    def answers(
        self,
        task: str,
        answer: Callable[[int, Fitted], Any],
        places: Sequence[int] | None = None,
        spared: Any = (),
    ) -> dict[int, Any]:
        """Ask something of every fit, or of some. An error that is `spared` only warns."""
        places = range(len(self.index)) if places is None else places
        found, errors = _in_turn(task, self.index, places, self.fitted(places), answer, spared)
        if first := next(iter(errors.values()), None):
            if not found:
                raise first
            keys = listing(self.index[list(errors)].tolist())
            warn(advice("There is no answer for {}. {}", keys, first))
        return found


def fit_models(
    formula: str, models: Models, fitter: Fitter, options: Mapping[str, Any]
) -> FittedEach:
    """Fit every model, or say why not."""
    index, groups = models.index(), models.groups
    keyless = groups.keyless.repeat(models.per_group)
    together, alone = list(batches(models, options)), ~keyless
    for batch in together:
        alone[batch.numbers.params.index] = False

    def made_alone(_: int, model: Any) -> tuple[Numbers, Fitted | None]:
        return numbers_of(fitted := fitter(*model)), fitted if groups.in_memory else None

    waiting = np.flatnonzero(alone).tolist()
    if not together and len(waiting) > 4 * _TRIED:
        _refuse_mistake(models, fitter, waiting)
    tables = models.each(waiting)
    found, causes = _in_turn("Fitting each", index, waiting, tables, made_alone, PolysymError)
    causes |= {number: _keyless(models, number) for number in np.flatnonzero(keyless).tolist()}
    causes = dict(sorted(causes.items()))
    failed, first = index[list(causes)], next(iter(causes.values()), None)
    if first and len(causes) == len(index):
        raise type(first)("Nothing could be fitted. " + _about(failed[:1], first))
    if first:
        lead = f"{len(failed):,} of {len(index):,} fits could not be made"
        lead += in_python(", and are listed in failures") + f": {listing(failed.tolist())}. "
        warn(lead + _about(failed[:1], first))
    numbers = joined(
        {k: own for k, (own, _) in found.items()}, [batch.numbers for batch in together]
    )
    # An origin leaves the highest coefficient alone, and so is only noted.
    if unlike := [note for kind, note in differences(numbers).items() if kind != "origin"]:
        warn(" ".join(unlike))
    made = index[numbers.params.index]
    made = made if index.nlevels > 1 else made.infer_objects()
    failures = pd.Series(list(map(str, causes.values())), failed, object, "cause")
    kept = {number: fitted for number, (_, fitted) in found.items() if fitted}
    keys = groups.by, groups.time_types, made
    return FittedEach(formula, *keys, failures, numbers, kept, models, fitter, together)


def _refuse_mistake(models: Models, fitter: Fitter, numbers: list[int]) -> None:
    """Raise an error of the call, if fits from all over give it and so do all the rows together."""
    errors, tried = {}, models.each(numbers[:: len(numbers) // _TRIED])
    for model in chain(tried, models.pooled()):
        try:
            with warnings.catch_warnings(action="ignore", category=PolysymWarning):
                fitter(*model)
            return
        except PolysymError as error:
            errors[str(error)] = error
            if len(errors) > 1 or isinstance(error, DataError):  # other rows may do
                return
    raise errors.popitem()[1]


def place_of(index: pd.Index, key: Any) -> int | None:
    parts = key if isinstance(key, tuple) and index.nlevels > 1 else (key,)
    for own in (parts, tuple(map(as_level, parts))) if len(parts) == index.nlevels else ():
        if (whole := own if own[1:] else own[0]) in index:
            found = index.get_loc(whole)
            return found if isinstance(found, int) else int(np.arange(len(index))[found].item())
    return None


def _keyless(models: Models, number: int) -> DataError:
    groups, group = models.groups, number // models.per_group
    names = [name for name, codes in zip(groups.by, groups.codes, strict=True) if codes[group] < 0]
    size = groups.sizes[group]
    return DataError(
        f"{size:,} row{'s have' if size > 1 else ' has'} no {listing(names)}, and so no group. "
        "Fill in the missing labels."
    )


def _about(keys: pd.Index, message: object) -> str:
    """Say something of the first of some fits, and name the rest."""
    rest = f" Likewise for {listing(keys[1:].tolist(), most=3)}." * (len(keys) > 1)
    return advice("For {}: {}{}", listing(keys[:1].tolist()), message, rest)


def _in_turn(
    task: str,
    index: pd.Index,
    places: Sequence[int],
    items: Iterable[Any],
    answer: Callable[[int, Any], Any],
    spared: Any,
) -> tuple[dict[int, Any], dict[int, Any]]:
    """Return the answers, and the errors that are `spared`. Warnings that are alike come once."""
    found, errors, said = {}, {}, dict[Any, tuple[Any, dict[int, None]]]()
    with progress(task) as advance, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PolysymWarning)
        for done, (place, item) in enumerate(zip(places, items, strict=True), 1):
            advance(done / len(places))
            caught.clear()
            try:
                found[place] = answer(place, item)
            except spared as error:
                errors[place] = error.with_traceback(None)
            except PolysymError as error:
                raise type(error)(_about(index[[place]], error)) from None
            for warning in caught if place in found else ():
                kind = warning.category, *re.findall(r"\b[a-z]{3,}", str(warning.message))[:3]
                said.setdefault(kind, (warning.message, {}))[1][place] = None
    for (category, *_), (message, own) in said.items():
        warn(_about(index[list(own)], message), category)
    return found, errors
