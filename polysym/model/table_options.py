"""Reading and checking the options of `ps.table`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.errors import OptionError, check_alpha, check_choice, is_whole, listing
from polysym.present.equation.notation import Names, check_names, given_units, with_units
from polysym.present.numbers import FULL_DIGITS, checked_digits
from polysym.present.tables.fits import TableOptions
from polysym.present.tables.footers import STATISTICS, Statistic
from polysym.present.tables.frames import Precision
from polysym.present.tables.outline import RowChoices

Uncertainty = Literal["se", "ci", "both"]
_STARS = (0.05, 0.01, 0.001)
_MOST_STARS = 4
_LISTS = list | tuple | range | np.ndarray | pd.Index | pd.Series


def checked_precision(digits: Any, decimals: Any, exact_p: Any) -> Precision:
    if decimals is not None:
        if not (is_whole(decimals) and decimals <= FULL_DIGITS):
            raise OptionError(f"decimals={decimals!r} must be a whole number, 0 to {FULL_DIGITS}.")
        if digits is not None:
            raise OptionError("digits= and decimals= both say how to round. Give one of them.")
        decimals = int(decimals)
    return Precision(checked_digits(digits), decimals, _flag("exact_p", exact_p))


def table_options(
    models: Sequence[Fitted],
    titles: Sequence[str],
    precision: Precision,
    labels: Any,
    names: Names | None,
    **asked: Any,
) -> TableOptions:
    check_alpha(asked["alpha"])
    if asked["uncertainty"] is not None:
        check_choice("uncertainty", asked["uncertainty"], get_args(Uncertainty))
    if not isinstance(asked["statistics"], list | tuple):
        raise OptionError('statistics takes a list, such as ["nobs", "rsquared"], or [] for none.')
    for name in asked["statistics"]:
        check_choice("statistics", name, get_args(Statistic))
    names, labels = _with_labels(models, names, labels)
    fold = asked["fold"]
    choices = RowChoices(
        None if asked["keep"] is None else _terms("keep", asked["keep"]),
        _terms("drop", asked["drop"]),
        _terms("order", asked["order"]),
        {name: text for name, text in labels.items() if name not in STATISTICS},
        bool(fold) if isinstance(fold, bool | np.bool_) else _terms("fold", fold),
    )
    return TableOptions(
        asked["uncertainty"],
        asked["alpha"],
        _stars(asked["stars"]),
        tuple(asked["statistics"]),
        precision,
        names,
        choices,
        _flag("scale", asked["scale"]),
        labels,
        _rows(asked["rows"], titles),
        _terms("turning_points", asked["turning_points"]),
    )


def spanning(spans: Any, titles: Sequence[str]) -> list[str]:
    """Return the heading above each fit."""
    if spans is None:
        return []
    usage = 'spans maps each heading to its fits, by title or from 1, as in {"Men": [1, 2]}.'
    if not isinstance(spans, Mapping):
        raise OptionError(usage)
    above = [""] * len(titles)
    for heading, members in spans.items():
        places = []
        for member in members if isinstance(members, _LISTS) else [members]:
            if str(member) in titles:
                places.append(titles.index(str(member)))
            elif is_whole(member, 1) and member <= len(titles):
                places.append(member - 1)
            else:
                known = listing(titles, most=12)
                raise OptionError(f"spans has {member!r}, but the fits are {known}. {usage}")
        neighbours = places and sorted(places) == list(range(min(places), max(places) + 1))
        if not neighbours or any(above[place] for place in places):
            raise OptionError(
                f"In spans, the fits under {heading!r} must stand next to each other, and under "
                "no other heading. Put the fits in that order."
            )
        for place in places:
            above[place] = str(heading)
    return above if any(above) else []


def _with_labels(
    models: Sequence[Fitted], names: Names | None, labels: Any
) -> tuple[Names | None, dict[str, str]]:
    """Make display names of the labels of variables, so that their powers have them too."""
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not all(
        isinstance(text, str) and text.strip() for pair in labels.items() for text in pair
    ):
        raise OptionError('labels must map names to text, as in labels={"x": "Dose"}.')
    specs = [model.solution.spec for model in models]
    inputs = [column for spec in specs for column in spec.inputs]
    inputs += [replace(inputs[0], name=spec.response_label) for spec in specs]
    together, known = replace(specs[0], inputs=tuple(inputs)), {column.name for column in inputs}
    check_names(together, names)
    shown = {name: text for name, text in labels.items() if name in known}
    names = with_units({**(names or {}), **shown}, given_units(names))
    return names, {name: text for name, text in labels.items() if name not in known}


def _terms(option: str, given: Any) -> tuple[str, ...]:
    listed = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(listed, _LISTS) or not all(isinstance(name, str) for name in listed):
        raise OptionError(f'{option}={given!r} must list names, as in {option}=["age", "region"].')
    return tuple(dict.fromkeys(listed))


def _stars(stars: Any) -> tuple[float, ...]:
    if isinstance(stars, bool | np.bool_):
        return _STARS if stars else ()
    levels = list(stars) if isinstance(stars, _LISTS) else [stars]
    if len(levels) > _MOST_STARS or not all(
        isinstance(p, Real) and 0 < float(p) < 1 for p in levels
    ):
        raise OptionError(
            f"stars={stars!r} must be True, False or up to {_MOST_STARS} levels between 0 and 1, "
            "as in stars=[0.1, 0.05, 0.01]."
        )
    return tuple(sorted(set(map(float, levels)), reverse=True))


def _rows(rows: Any, titles: Sequence[str]) -> dict[str, list[Any]]:
    if not isinstance(rows, Mapping | None):
        raise OptionError(
            'rows maps a label to a value for each fit, as in {"Sample": ["A", "B"]}.'
        )
    found = {}
    for label, values in (rows or {}).items():
        if isinstance(values, pd.Series) and set(map(str, values.index)) == set(titles):
            values = values.to_dict()
        if isinstance(values, Mapping):
            by_title = {str(title): value for title, value in values.items()}
            if unknown := [title for title in by_title if title not in titles]:
                raise OptionError(
                    f"In rows, {label!r} has {listing(unknown)}. The fits are {listing(titles)}."
                )
            values = [by_title.get(title) for title in titles]
        values = list(values) if isinstance(values, _LISTS) else [values] * len(titles)
        if len(values) != len(titles):
            raise OptionError(
                f"In rows, {label!r} has {len(values)} values for {len(titles)} fits. "
                "Give one for each fit, with None for an empty cell."
            )
        found[str(label)] = values
    return found


def _flag(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"{option}={value!r} must be True or False.")
    return bool(value)
