"""The coefficients and statistics of one fit, or of several side by side."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from polysym.algebra.expression import Variable
from polysym.analysis.fitted import Fitted
from polysym.present import remarks
from polysym.present.equation.notation import Names
from polysym.present.names import in_words
from polysym.present.numbers import superscript
from polysym.present.tables import cells
from polysym.present.tables.cells import exponent_for, magnitude, places_for, sizes_of
from polysym.present.tables.footers import USUAL_STATISTICS, added_row, statistics_rows
from polysym.present.tables.frames import DEFAULT, Precision
from polysym.present.tables.grid import BLANK, Cell, Grid, Row, words
from polysym.present.tables.labels import HEADINGS
from polysym.present.tables.outline import Entry, RowChoices, effects_title, followed_by, outline
from polysym.present.tables.rounding import TableEstimates, shared_places
from polysym.present.tables.terms import NameCells
from polysym.present.tables.turning import turning_rows
from polysym.present.units import unit_suffix

Measures = dict[str, Cell]  # an estimate and what goes with it, by their names in `coefficients()`

_SCALED = ("estimate", "std_error", "lower", "upper")
_USUAL_DECIMALS = 3
_LONGEST_WHOLE = 7  # digits, unless the fit needs them all
_CLUSTER_COUNT = re.compile(r" \([^()]* clusters\)")
_MANY_DF = 120  # from which t is as good as normal
_MOST_HIDDEN = 12  # terms that a note names
_ROUNDED_NOTE = "Rounded as shown, the coefficients do not reproduce the fit: use its equation."


@dataclass(frozen=True)
class TableOptions:
    uncertainty: str | None = "se"  # or "ci", or "both"
    alpha: float = 0.05
    stars: Sequence[float] = ()  # falling
    statistics: Sequence[str] = USUAL_STATISTICS
    precision: Precision = DEFAULT
    names: Names | None = None
    choices: RowChoices = field(default_factory=RowChoices)
    scale: bool = True  # whether a row's power of ten goes in its label
    titles: Mapping[str, str] = field(default_factory=dict)  # of statistics
    rows: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    turning_points: Sequence[str] = ()
    most: int | None = None  # rows of coefficients
    apart: bool = False  # whether each fit is a row, with its own decimals and no note of its size


class _Contents:
    """What a table says of its fits, however it is laid out."""

    def __init__(self, fits: Sequence[Fitted], options: TableOptions) -> None:
        self.fits, self.options = fits, options
        self.tested = [remarks.is_testable(fitted.solution) for fitted in fits]
        self.estimates = [TableEstimates(fitted) for fitted in fits]
        keys = [(f.solution.spec, e.columns) for f, e in zip(fits, self.estimates, strict=True)]
        self.outline = outline(keys, options.names, options.choices)
        self.records: list[dict[Hashable, dict]] = []
        # Fits of one response are in the same units, so their rows share decimals.
        self.groups: list[Any] = [
            (s.response, e.is_exact) for (s, _), e in zip(keys, self.estimates, strict=True)
        ]
        if options.apart:
            self.groups = list(enumerate(self.groups))
        members = defaultdict(list)
        for fitted, own, group in zip(fits, self.estimates, self.groups, strict=True):
            members[group].append(own)
            records = [{"estimate": value} for value in own.values.values()]
            if own.errors:
                records = fitted.coefficients(options.alpha).to_dict("records")
            self.records.append(
                dict([*zip(own.columns, records, strict=True)][fitted.solution.spec.reported])
            )
        places = {group: iter(shared_places(each)) for group, each in members.items()}
        self.places = [next(places[group]) for group in self.groups]
        self.scales: dict[Hashable, int] = {}
        self.printed: list[dict[Hashable, int]] = [
            {} for _ in fits
        ]  # the places of each row so far
        self.turning, self.turning_notes = turning_rows(
            fits, options.turning_points, options.alpha, options.precision, options.names
        )

    def row(self, label: Cell, entry: Entry | None) -> tuple[Cell, list[Measures]]:
        if entry is None:
            return label, [{} for _ in self.fits]
        sizes = self._sizes([entry.key])
        if entry.block not in self.scales:  # the levels of a category share theirs
            keys = (
                [e.key for _, e in self.outline.rows if e and e.block == entry.block]
                if entry.column.contrasts
                else [entry.key]
            )
            self.scales[entry.block] = self._scale(keys, entry.column.degree)
        scale = self.scales[entry.block]
        written: list[Measures] = [{} for _ in self.fits]
        for k, group in enumerate(self.groups):
            if entry.key in self.records[k]:
                exponent = exponent_for(sizes[group], scale)
                is_whole = exponent > 0 and self.places[k].get(entry.key, 0) >= 0
                written[k] = self._measures(k, entry.key, scale, 0 if is_whole else exponent)
        return _scaled(
            label, scale, bool(entry.column.degree) and not entry.column.contrasts
        ), written

    def _sizes(self, keys: Sequence[Hashable]) -> dict[Hashable, list[float]]:
        """Return the sizes of some rows' estimates and errors, for each group of fits."""
        sizes: dict[Hashable, list[float]] = defaultdict(list)
        for group, records in zip(self.groups, self.records, strict=True):
            found = (records[key] for key in keys if key in records)
            sizes[group] += sizes_of(each.get(name, 0.0) for each in found for name in _SCALED[:2])
        return sizes

    def _scale(self, keys: Sequence[Hashable], degree: int) -> int:
        """Return the power of ten for the labels of some rows, or 0."""
        sizes = [each for each in self._sizes(keys).values() if each]
        if not (sizes and self.options.scale):
            return 0
        decimals, top = self.options.precision.decimals, magnitude(max(map(max, sizes)))
        places = max(own[key] for own in self.places for key in keys if key in own)
        if top >= _LONGEST_WHOLE:
            return top if places < 0 else 0
        if decimals is None:
            scale = _USUAL_DECIMALS - places  # so that it has the decimals of most rows
            is_long = degree and scale < -1 - (degree == 1) and (top <= scale or top < -2)
            return max(scale, top) if is_long or top < cells.PLAIN.start else 0
        # No row may be all zeros.
        small = -1 if degree else -max(decimals, 2)
        lost = [max(each) for each in sizes if magnitude(min(each)) < -decimals]
        top = magnitude(min(lost, default=1.0))
        return top + (decimals >= _USUAL_DECIMALS and top < -2) if top < small else 0

    def _measures(self, k: int, key: Hashable, scale: int, exponent: int) -> Measures:
        record, precision = self.records[k][key], self.options.precision
        places = self.places[k].get(key, 0)
        if precision.decimals is not None:
            places = precision.decimals - scale - exponent
        found = {}
        for name in _SCALED[: 4 if self.tested[k] else 1]:
            value = record[name]
            own = (
                places_for(value, precision.digits)
                if precision.digits and sizes_of([value])
                else places
            )
            found[name] = cells.fixed(value, own, exponent, scale)
            if name == "estimate":
                self.printed[k][key] = max(own, -scale - exponent)
        if self.tested[k]:
            stars = sum(record["p_value"] < cut for cut in self.options.stars)
            found["estimate"] = cells.starred(found["estimate"], stars)
            found["t"] = cells.ratio(record["t"])
            found["p_value"] = cells.p_value(record["p_value"], precision.exact_p)
            if record["std_error"] == 0 and math.isnan(record["t"]):
                label = "lower" if self.options.uncertainty == "ci" else "std_error"
                return {"estimate": found["estimate"], label: words("fixed")}
        return found

    def remarks(self, k: int, with_df: bool) -> list[str]:
        """Return what a reader must know of a fit. Errors that it lacks matter only if shown."""
        solution, errors = self.fits[k].solution, self.estimates[k].errors
        said = remarks.table_notes(solution, self.options.names, with_df)
        said = [s for s in said if not (self.options.apart and s == remarks.rows(solution))]
        if any(math.isnan(errors.get(key, 0.0)) for key in self.printed[k]):
            return said
        return [sentence for sentence in said if not sentence.endswith("has no standard error.")]

    def misleads(self, k: int) -> bool:
        """Whether every coefficient is shown, and yet they are not the model."""
        own, precision = self.estimates[k], self.options.precision
        # Those who choose their own rounding are told only if it costs a whole residual SD.
        allowed = own.tolerance * (100 if precision.is_given else 1)
        return len(self.printed[k]) == len(own.values) and own.shift(self.printed[k]) > allowed

    def footers(self) -> tuple[tuple[Row, ...], ...]:
        options = self.options
        flags = {
            title: [not keys.isdisjoint(own.columns) for own in self.estimates]
            for title, keys in self.outline.effects.items()
        }
        for k, spec in enumerate(fitted.solution.spec for fitted in self.fits):
            for column in spec.absorbed:
                title = effects_title(
                    NameCells(spec, options.names).part(Variable(column.name)).pretty
                )
                flags.setdefault(title, [False] * len(self.fits))[k] = True
        given = {words(title): values for title, values in options.rows.items()}
        added = [added_row(*row, options.precision) for row in (flags | given).items()]
        found = statistics_rows(self.fits, options.statistics, options.precision, options.titles)
        return tuple(
            tuple((row[0], *map(Cell.centred, row[1:])) for row in rows) for rows in (added, found)
        )

    def notes(self) -> list[str]:
        said, hidden = list(self.turning_notes), list(dict.fromkeys(self.outline.hidden))
        if len(hidden) > _MOST_HIDDEN:
            hidden[_MOST_HIDDEN - 1 :] = [f"{len(hidden) - _MOST_HIDDEN + 1:,} other terms"]
        if hidden:
            said.append(f"Not shown: {in_words(hidden)}.")
        if any(self.tested) and self.options.stars:
            levels = (f"{'*' * n}p<{cut:g}" for n, cut in enumerate(self.options.stars, 1))
            said.append(", ".join(levels) + ".")
        return said


def one_fit(fitted: Fitted, options: TableOptions, stands_alone: bool = False) -> Grid:
    """Give each term a row, with a column for its estimate and for each measure of it."""
    contents = _Contents([fitted], options)
    keys = {
        None: ["estimate"],
        "se": ["estimate", "std_error", "t", "p_value"],
        "ci": ["estimate", "lower", "upper", "p_value"],
        "both": ["estimate", "std_error", "t", "p_value", "lower", "upper"],
    }[options.uncertainty if contents.tested[0] else None]
    level = remarks.level(options.alpha)
    titles = HEADINGS | {key: words(f"{key.capitalize()} {level}") for key in ("lower", "upper")}

    if math.isinf(fitted.solution.df_tests):
        titles["t"] = words("z", "z")

    def written(label: Cell, found: Sequence[Measures]) -> Row:
        return (label, *(found[0].get(key, BLANK) for key in keys))

    shown, last = contents.outline.rows, (options.most or 0) // 5
    if is_cut := options.most is not None and len(shown) > options.most:
        shown = shown[: (options.most or 0) - last - 1] + shown[-last:]
    body = [written(*contents.row(*row)) for row in shown]
    notes = contents.remarks(0, with_df=True) if stands_alone else []
    notes += [_ROUNDED_NOTE] * contents.misleads(0)
    if is_cut:
        body.insert(-last, (Cell("...", "⋮", r"\vdots"), *[BLANK] * len(keys)))
    if options.most and (count := len(contents.printed[0])) < len(contents.records[0]):
        notes.append(
            f"Of {len(contents.records[0]):,} terms, {count} are shown; summary() lists all."
        )
    padding = [BLANK] * (len(keys) - 1)
    footers = (
        tuple(written(*row) for row in contents.turning),
        *(tuple((*row, *padding) for row in rows) for rows in contents.footers()),
    )
    header = (HEADINGS["term"], *(titles[key] for key in keys))
    return Grid(header, tuple(body), footers, notes=(*notes, *contents.notes()))


def side_by_side(
    fits: Mapping[str, Fitted], options: TableOptions, spans: Sequence[str] = ()
) -> Grid:
    """Give each fit a column, with errors or intervals beneath its estimates."""
    contents = _Contents(list(fits.values()), options)

    def written(label: Cell, found: Sequence[Measures]) -> list[Row]:
        beneath = {
            "se": [each.get("std_error", BLANK).within("(", ")") for each in found],
            "ci": [cells.interval(e.get("lower", BLANK), e.get("upper", BLANK)) for e in found],
        }
        meanings = {"se": "std. error", "ci": remarks.level(options.alpha)}
        rows = [(label, *(each.get("estimate", BLANK) for each in found))]
        for kind, row in beneath.items():
            if options.uncertainty in (kind, "both") and any(cell.text for cell in row):
                in_full = f"{label.in_full or label.pretty}, {meanings[kind]}"
                rows.append((Cell(role="beneath", in_full=in_full), *row))
        return rows

    body = tuple(row for each in contents.outline.rows for row in written(*contents.row(*each)))
    turning = tuple(
        tuple(map(Cell.centred, r)) for each in contents.turning for r in written(*each)
    )
    responses = (
        followed_by(
            NameCells(spec, options.names).response(),
            unit_suffix(spec, spec.response_label, options.names),
        )
        for spec in (fitted.solution.spec for fitted in fits.values())
    )
    tiers = [(Cell(in_full="Response"), *responses)]
    if spans:  # the wider headings go above
        tiers.insert(len(set(tiers[0])) == 2, (BLANK, *map(words, spans)))
    header = (HEADINGS["term"], *map(words, fits))
    notes = (*_method_notes(contents, list(fits)), *contents.notes())
    return Grid(header, body, (turning, *contents.footers()), notes=notes, spans=tuple(tiers))


def _scaled(label: Cell, scale: int, divisible: bool) -> Cell:
    """Divide a term by a power of ten, as in age⁴/10⁸, or else say in what units its row is."""
    if not scale:
        return label
    power = str(10**-scale) if -2 <= scale < 0 else f"10{superscript(-scale)}"
    # A sum or a quotient that is divided again could be misread.
    simple = label.pretty.startswith("(") or not any(s in label.pretty for s in (" + ", " − ", "/"))
    suffix = (
        f"/{power}" if divisible and simple and scale < 0 else f" (units of 10{superscript(scale)})"
    )
    return replace(followed_by(label, suffix), in_full=label.in_full and label.in_full + suffix)


def _method_notes(contents: _Contents, titles: Sequence[str]) -> list[str]:
    options, solutions = contents.options, [fitted.solution for fitted in contents.fits]
    tested = [solution for solution, can in zip(solutions, contents.tested, strict=True) if can]
    said = {
        title: [
            *contents.remarks(k, with_df=False),
            *[_ROUNDED_NOTE] * contents.misleads(k),
        ]
        for k, title in enumerate(titles)
    }
    notes, kinds = [], {remarks.covariance(solution, with_df=False)[0] for solution in tested}
    if "clusters" in options.statistics:  # a row counts them
        kinds = {_CLUSTER_COUNT.sub("", kind) for kind in kinds}
        said = {title: [_CLUSTER_COUNT.sub("", s) for s in own] for title, own in said.items()}
    if tested and options.uncertainty in ("se", "both"):
        kind, *others = kinds
        subject = "Standard errors" if others else kind[:-1] + "," * (", to lag" in kind)
        notes.append(f"{subject} are in parentheses.")
        said = {title: [s for s in own if others or s != kind] for title, own in said.items()}
    if tested and options.uncertainty in ("ci", "both"):
        notes.append(f"{remarks.level(options.alpha)} confidence intervals are in brackets.")
    is_small = any(solution.df_tests < _MANY_DF for solution in tested)
    if is_small and (options.stars or options.uncertainty in ("ci", "both")):
        dfs = [f"{solution.df_tests:,.0f}".replace("inf", "infinite") for solution in tested]
        counts = dfs[0] if len(set(dfs)) == 1 else in_words(dfs)
        notes.append(f"The t tests have {counts} degrees of freedom.")
    return [*notes, *_attributed(said)]


def _attributed(said: Mapping[str, Sequence[str]]) -> list[str]:
    """Say once what holds for every model, and name the models of the rest."""
    titles: dict[str, list[str]] = {}
    for title, sentences in said.items():
        for sentence in sentences:
            titles.setdefault(sentence, []).append(title)
    shared = [sentence for sentence, named in titles.items() if len(named) == len(said)]
    groups: dict[str, list[str]] = {}
    for sentence, named in titles.items():
        if sentence not in shared:
            last = named[0].rpartition(" / ")[2]  # of several keys, which may say it all
            whole = named == [title for title in said if title.endswith(f" / {last}")]
            groups.setdefault(last if whole else ", ".join(named), []).append(sentence)
    return [*shared, *(f"{named}: {' '.join(sentences)}" for named, sentences in groups.items())]
