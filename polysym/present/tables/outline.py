"""Which rows a regression table has, in what order and under what names.

A variable's powers come first, then products of variables, then categories. A category is a
heading with its levels beneath, or with many levels one row that says which fits have it.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polysym.algebra.expression import Variable, variables
from polysym.errors import OptionError, listing, nearest
from polysym.formula.hypothesis import plain_powers, spellings, squeezed
from polysym.formula.spec import Column, Contrast, Spec
from polysym.present.equation.expression import Iverson, as_written
from polysym.present.equation.notation import Names
from polysym.present.levels import MOST_LEVELS
from polysym.present.names import math_text
from polysym.present.numbers import format_number
from polysym.present.tables.grid import Cell, words
from polysym.present.tables.terms import NameCells, is_intercept
from polysym.present.units import unit_suffix

_LONGEST_LABEL = 28  # characters, for a category of two levels on one line


@dataclass(frozen=True)
class RowChoices:
    keep: Sequence[str] | None = None
    drop: Sequence[str] = ()
    order: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # of terms and coefficients
    fold: bool | Sequence[str] = True


@dataclass(eq=False)
class Entry:
    """A coefficient, in all the fits that have it."""

    key: Hashable
    column: Column  # in the first of them
    names: NameCells
    own_names: set[str] = field(default_factory=set)
    wider_names: set[str] = field(default_factory=set)  # its term's, and its variables'

    @property
    def spec(self) -> Spec:
        return self.names.pretty.spec

    @property
    def block(self) -> Hashable:
        """What the levels of one term share."""
        return self.key[:2] if self.column.contrasts else self.key  # type: ignore[index]

    def answers_to(self, name: str) -> bool:
        return spelling(name) in self.own_names or spelling(name) in self.wider_names


@dataclass(frozen=True)
class Outline:
    rows: list[tuple[Cell, Entry | None]]  # a heading has no entry
    effects: dict[Cell, set[Hashable]]  # each folded row, with the coefficients that it stands for
    hidden: list[str]  # the terms that the user left out


def spelling(name: str) -> str:
    return squeezed(plain_powers(name))


def identity(spec: Spec, column: Column) -> Hashable:
    """Return what a column has in common with itself in another model, however it is spelt."""
    polynomial = frozenset(
        (frozenset((spec.named_atoms[atom], power) for atom, power in monomial), amount)
        for monomial, amount in column.polynomial
    )
    coded = [(spec.factors[contrast.factor], contrast) for contrast in column.contrasts]
    # The same level against another reference is another coefficient.
    factors = frozenset((f.expression, f.levels[f.reference]) for f, _ in coded)
    weights = frozenset(
        (factor.expression, level, value)
        for factor, contrast in coded
        for level, value in zip(factor.levels, contrast.values, strict=True)
        if value
    )
    return polynomial, (factors, "[T." in column.label), weights


def is_indicator(contrast: Contrast) -> bool:
    return contrast.values.count(0) == len(contrast.values) - 1 and 1 in contrast.values


def outline(
    fits: Sequence[tuple[Spec, Iterable[Hashable]]], names: Names | None, choices: RowChoices
) -> Outline:
    """Arrange the coefficients of some fits, each given as its spec and its columns' identities."""
    entries = _entries(fits, names)
    _check(entries, choices)
    blocks: dict[Hashable, list[Entry]] = {}
    for entry in _in_order(entries):
        blocks.setdefault(entry.block, []).append(entry)

    def rank(entry: Entry) -> int:
        places = (i for i, name in enumerate(choices.order) if entry.answers_to(name))
        return next(places, len(choices.order))

    def is_shown(entry: Entry) -> bool:
        kept = choices.keep is None or any(map(entry.answers_to, choices.keep))
        return kept and not any(map(entry.answers_to, choices.drop))

    folded = {key for key, block in blocks.items() if _folds(block, choices)}
    rest = (block[0].column for key, block in blocks.items() if key not in folded)
    if choices.fold is True and all(map(is_intercept, rest)):  # they are all that there is to show
        folded = set()
    found = Outline([], {}, [])
    for key, block in sorted(blocks.items(), key=lambda pair: min(map(rank, pair[1]))):
        shown = sorted(filter(is_shown, block), key=rank)
        if key in folded and not all(any(map(e.answers_to, choices.drop)) for e in block):
            found.effects.setdefault(_folded_title(block, choices), set()).update(
                entry.key for entry in block
            )
        elif not shown:
            title = _title(block[0], choices).pretty
            found.hidden.append("the intercept" if title == "Intercept" else title)
        else:
            found.rows.extend(_rows(block, shown, names, choices))
            if len(shown) < len(block):
                found.hidden.append(f"other levels of {_title(block[0], choices).pretty}")
    return found


def followed_by(cell: Cell, text: str) -> Cell:
    latex = cell.math and text and cell.math + math_text(text, "unicode")
    return replace(cell, text=cell.text + text, pretty=cell.pretty + text, math=latex or cell.math)


def _entries(fits: Sequence[tuple[Spec, Iterable[Hashable]]], names: Names | None) -> list[Entry]:
    found: dict[Hashable, Entry] = {}
    shown: set[Hashable] = set()
    for spec, keys in fits:
        cells, own = NameCells(spec, names), []
        for key, column in zip(keys, spec.columns, strict=True):
            own.append(entry := found.setdefault(key, Entry(key, column, cells)))
            entry.wider_names.update(map(spelling, spec.variables_in(column)))
        shown.update(entry.key for entry in own[spec.reported])
        terms = {spelling(column.term) for column in spec.columns if column.contrasts}
        for name, places in spellings(spec).items():
            for j in places:
                is_wider = len(places) > 1 or name in terms
                (own[j].wider_names if is_wider else own[j].own_names).add(name)
    return [entry for key, entry in found.items() if key in shown]


def _check(entries: Sequence[Entry], choices: RowChoices) -> None:
    for option, given in vars(choices).items():
        for name in () if isinstance(given, bool | None) else given:
            if not any(entry.answers_to(name) for entry in entries):
                known = [*(n for e in entries for n in e.spec.variables_in(e.column))]
                known = list(dict.fromkeys([*known, *(entry.column.label for entry in entries)]))
                near = nearest(name, known)
                raise OptionError(
                    f"{option} has {name!r}, which is no variable or term of these fits. "
                    + (f"Did you mean {near!r}?" if near else f"Use {listing(known, 'or', 12)}.")
                )
            if option == "fold" and not any(
                e.column.contrasts and e.answers_to(name) for e in entries
            ):
                raise OptionError(f"fold has {name!r}, which is no category. Hide it with drop=.")


def _in_order(entries: Sequence[Entry]) -> list[Entry]:
    seen: dict[Hashable, int] = {}

    def place(entry: Entry) -> tuple:
        column, spec = entry.column, entry.spec
        used = frozenset(spec.variables_in(replace(column, contrasts=())))
        atoms = frozenset(spec.atoms[a] for monomial, _ in column.polynomial for a, _ in monomial)
        factors = frozenset(spec.factors[c.factor].expression for c in column.contrasts)
        kind = (bool(factors), len(factors) + len(used))
        families: list[Hashable] = [(factors, used), atoms]
        return (
            *kind,
            *(seen.setdefault(k, len(seen)) for k in families),
            column.degree,
        )

    return sorted(entries, key=place)


def _folds(block: Sequence[Entry], choices: RowChoices) -> bool:
    factors = [entry.spec.factors[c.factor] for entry in block for c in entry.column.contrasts]
    if not isinstance(choices.fold, bool):
        return bool(factors) and any(block[0].answers_to(name) for name in choices.fold)
    many = {
        name for f in factors if len(f.levels) > MOST_LEVELS for name in variables(f.expression)
    }
    numeric = set(block[0].spec.variables_in(replace(block[0].column, contrasts=())))
    asked = (name for name in choices.keep or () if name not in numeric)
    return choices.fold and bool(many) and not any(e.answers_to(n) for n in asked for e in block)


def _given(names: set[str], choices: RowChoices) -> Cell | None:
    return next((words(v) for name, v in choices.labels.items() if spelling(name) in names), None)


def _parts(entry: Entry) -> list[Cell]:
    """Return a term's numeric part, if it has one, and its factors."""
    column, names = entry.column, entry.names
    numeric = replace(column, contrasts=())
    parts = [names.column(numeric)] if column.degree or not column.contrasts else []
    return parts + [names.part(entry.spec.factors[c.factor].expression) for c in column.contrasts]


def _joined(parts: Sequence[Cell]) -> Cell:
    maths = (part.math or math_text(part.pretty, "unicode") for part in parts)
    latex = r" \times ".join(maths) if any(part.math for part in parts) else ""
    return words(" × ".join(part.pretty for part in parts), latex)


def _title(entry: Entry, choices: RowChoices) -> Cell:
    own = entry.wider_names if entry.column.contrasts else entry.own_names
    return _given(own, choices) or _joined(_parts(entry))


def _folded_title(block: Sequence[Entry], choices: RowChoices) -> Cell:
    if given := _given(block[0].wider_names, choices):
        return given
    return effects_title(_title(block[0], choices).pretty)


def effects_title(title: str) -> Cell:
    first = title.split()[0]
    is_word = len(first) > 1 and first.isascii() and first.isalpha() and first.islower()
    return words(f"{title[0].upper() + title[1:] if is_word else title} effects")


def _level(spec: Spec, factor: int, position: int) -> str:
    level = spec.factors[factor].levels[position]
    if isinstance(level, bool):
        return "yes" if level else "no"
    return format_number(level, 7, "unicode") if isinstance(level, float) else str(level)


def _rows(
    block: Sequence[Entry], shown: Sequence[Entry], names: Names | None, choices: RowChoices
) -> list[tuple[Cell, Entry | None]]:
    first, spec = block[0], block[0].spec
    contrasts = [contrast for entry in block for contrast in entry.column.contrasts]
    factors = [spec.factors[contrast.factor] for contrast in first.column.contrasts]
    # A condition such as [x > 3] says all that there is to say, as does a weighted sum of levels.
    conditions = any(isinstance(as_written(factor.expression), Iverson) for factor in factors)
    if not contrasts or conditions or not all(map(is_indicator, contrasts)):
        return [(_given(e.own_names, choices) or _plain(e, names), e) for e in shown]

    def levels(entry: Entry) -> list[str]:
        found = {
            entry.spec.factors[c.factor].expression: _level(entry.spec, c.factor, c.values.index(1))
            for c in entry.column.contrasts
        }
        return [found[factor.expression] for factor in factors]

    parts, title, bases = _parts(first), _title(first, choices), []
    numeric, named = parts[: -len(factors)], parts[-len(factors) :]
    used = zip(*map(levels, block), strict=True)
    for name, contrast, own in zip(named, first.column.contrasts, used, strict=True):
        base = _level(spec, contrast.factor, spec.factors[contrast.factor].reference)
        bases += [f"{name.pretty}: " * (len(factors) > 1) + base] * (base not in own)
    reference = f" (ref. {', '.join(bases)})" if bases else ""
    if len(block) == 1:  # a heading over one level would waste a line
        if given := _given(first.own_names | first.wider_names, choices):
            return [(given, first)]
        named = [
            followed_by(n, f": {level}") for n, level in zip(named, levels(first), strict=True)
        ]
        label = followed_by(_joined([*numeric, *named]), reference * (len(parts) == 1))
        if len(label.pretty) <= _LONGEST_LABEL:
            return [(label, first)]
    heading = followed_by(title, reference)
    rows: list[tuple[Cell, Entry | None]] = [(replace(heading, role="heading"), None)]
    for entry in shown:
        label = _given(entry.own_names, choices) or words(" × ".join(levels(entry)))
        in_full = f"{heading.pretty}: {label.pretty}"
        rows.append((replace(label, role="level", in_full=in_full), entry))
    return rows


def _plain(entry: Entry, names: Names | None) -> Cell:
    """Write a column as algebra. A variable by itself takes its unit."""
    (monomial, factor), *others = entry.column.polynomial
    cell = entry.names.column(entry.column)
    if entry.column.degree != 1 or others or factor != 1 or entry.column.contrasts:
        return cell
    atom = entry.spec.atoms[monomial[0][0]]
    if not isinstance(atom, Variable):
        return cell
    return followed_by(entry.names.part(atom), unit_suffix(entry.spec, atom.name, names))
