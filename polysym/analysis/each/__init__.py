"""Many fits at once: the record behind `Fits`, and how it is made."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.each.batch import Batch, batches
from polysym.analysis.each.numbers import Numbers, differences, joined, numbers_of
from polysym.analysis.fitted import Fitted
from polysym.design.each import Models
from polysym.errors import DataError, PolysymError, PolysymWarning, advice, in_python, listing, warn
from polysym.io.progress import progress

Fitter = Callable[[str, Any, Any], Fitted]  # of a formula, a table and weights


@dataclass(frozen=True, eq=False)
class FittedEach:
    """A fit that is not `kept` is made again from its rows when it is asked for."""

    formula: str
    by: tuple[str, ...]
    index: pd.Index  # the key of each fit: its group, and last any response
    failures: pd.Series  # the cause, by key
    numbers: Numbers
    kept: dict[int, Fitted] = field(default_factory=dict)  # by place in `index`
    refit: Callable[[Sequence[int]], Iterator[Fitted]] | None = None
    keeps: bool = True  # not where the rows are too many to hold
    batches: Sequence[Batch] = ()

    @property
    def has_responses(self) -> bool:
        return self.index.nlevels > len(self.by)

    def fitted(self, places: Sequence[int]) -> Iterator[Fitted]:
        """Yield the fits at some places, given in order."""
        lacking = dict.fromkeys(place for place in places if place not in self.kept)
        made = self.refit(list(lacking)) if self.refit else iter(())
        for place in places:
            found = next(made) if place in lacking else self.kept[place]
            yield self.kept.setdefault(place, found) if self.keeps else found

    def answers(
        self, task: str, answer: Callable[[int, Fitted], Any], places: Sequence[int] | None = None
    ) -> list[Any]:
        """Ask something of every fit, or of those at some places. Warnings are said only once."""
        places = range(len(self.index)) if places is None else places
        found = []
        with _watched(task, self.index, len(places)) as turn:
            for place, fitted in zip(places, self.fitted(places), strict=True):
                try:
                    with turn(place):
                        found.append(answer(place, fitted))
                except PolysymError as error:
                    raise type(error)(_about(self.index[[place]], error)) from None
        return found


def fit_models(
    formula: str, models: Models, fitter: Fitter, options: Mapping[str, Any]
) -> FittedEach:
    """Fit every model, or say why not."""
    index, groups = models.index(), models.groups
    keyless = groups.keyless.repeat(models.per_group)
    causes: dict[int, PolysymError] = {
        number: _keyless(models, number) for number in np.flatnonzero(keyless).tolist()
    }
    together, alone = list(batches(models, options)), ~keyless
    for batch in together:
        alone[batch.numbers.params.index] = False
    waiting = np.flatnonzero(alone).tolist()
    rows, kept = dict[int, Numbers](), dict[int, Fitted]()
    with _watched("Fitting each", index, len(waiting)) as turn:
        for number, model in zip(waiting, models.each(waiting), strict=True):
            try:
                with turn(number):
                    rows[number] = numbers_of(fitted := fitter(*model))
            except PolysymError as error:
                causes[number] = error.with_traceback(None)
            else:
                kept |= {number: fitted} if groups.in_memory else {}
    causes = dict(sorted(causes.items()))
    failed, first = index[list(causes)], next(iter(causes.values()), None)
    if len(causes) == len(index):
        assert first is not None
        raise type(first)("Nothing could be fitted. " + _about(failed[:1], first))
    if causes:
        lead = f"{len(failed):,} of {len(index):,} fits could not be made"
        lead += in_python(", and are listed in failures") + f": {listing(failed.tolist())}. "
        warn(lead + _about(failed[:1], first))
    numbers = joined(rows, [batch.numbers for batch in together])
    # An origin leaves the highest coefficient alone, and so is only noted.
    if unlike := [note for kind, note in differences(numbers).items() if kind != "origin"]:
        warn(" ".join(unlike))
    made = np.delete(np.arange(len(index)), list(causes))
    return FittedEach(
        formula,
        groups.by,
        index[made] if index.nlevels > 1 else index[made].infer_objects(),
        pd.Series(list(map(str, causes.values())), failed, object, "cause"),
        numbers,
        {int(made.searchsorted(number)): fitted for number, fitted in kept.items()},
        partial(_refitted, models, fitter, made),
        groups.in_memory,
        together,
    )


def _keyless(models: Models, number: int) -> DataError:
    groups, group = models.groups, number // models.per_group
    names = [name for name, codes in zip(groups.by, groups.codes, strict=True) if codes[group] < 0]
    size = groups.sizes[group]
    return DataError(
        f"{size:,} row{'s have' if size > 1 else ' has'} no {listing(names)}, and so no group. "
        "Fill in the missing labels."
    )


def _refitted(
    models: Models, fitter: Fitter, made: np.ndarray, places: Sequence[int]
) -> Iterator[Fitted]:
    for model in models.each(made[list(places)].tolist()):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PolysymWarning)  # they were given the first time
            fitted = fitter(*model)
        yield fitted


def _about(keys: pd.Index, message: object) -> str:
    """Say something of the first of some fits, and name the rest."""
    rest = f" Likewise for {listing(keys[1:].tolist(), most=3)}." * (len(keys) > 1)
    return advice("For {}: {}{}", listing(keys[:1].tolist()), message, rest)


@contextmanager
def _watched(task: str, index: pd.Index, count: int) -> Iterator[Callable[[int], Any]]:
    """Give a context for each fit's turn. It shows progress, and gathers warnings by their kind."""
    said: dict[Any, tuple[Any, dict[int, None]]] = {}
    done = 0

    @contextmanager
    def turn(place: int) -> Iterator[None]:
        nonlocal done
        advance((done := done + 1) / count)
        caught.clear()
        yield
        for warning in caught:
            said.setdefault(warning.category, (warning.message, {}))[1][place] = None

    with progress(task) as advance, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PolysymWarning)
        yield turn
    for category, (message, places) in said.items():
        warn(_about(index[list(places)], message), category)
