"""Exporting a polynomial as a function or formula that gives the same predictions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from polysym.algebra.expression import (
    Expression,
    Spline,
    UserCall,
    Variable,
    walk,
)
from polysym.errors import (
    LimitError,
    ModelError,
    OptionError,
    PrecisionWarning,
    check_choice,
    listing,
    warn,
)
from polysym.formula.spec import Factor, Input, Spec
from polysym.io.convert import describe_clock
from polysym.present.code.formulas import Excel, Formula
from polysym.present.code.language import Language, is_text
from polysym.present.code.programs import Argument, C, JavaScript, Program, Python, R
from polysym.present.code.sql import DIALECTS
from polysym.present.code.writer import Writer, comparable, is_partial, unbracketed
from polysym.present.equation.choice import Chooser
from polysym.present.equation.source import FittedPolynomial
from polysym.present.equation.tree import ONE, Atom, Flag, Sum, Term
from polysym.present.names import one_line
from polysym.present.numbers import format_number

LANGUAGES: dict[str, Language] = {
    **{"python": Python(), "r": R(), "c": C(), "js": JavaScript()},
    **{"sql": DIALECTS["sqlite"], "excel": Excel()},
}
_LONGEST_OPERAND = 60  # characters, past which a program names it
_LABEL = re.compile(r"[(\[].+, .+[)\]]$|\d{4}(-\d\d|Q\d|$)|\d\d:\d\d:|-?\d+ days ")
_SQL_LABELS = "/* Give intervals, dates and periods as text: the labels that IN (...) lists. */ "
_CELL = re.compile(r"(?:(?:\w+|'(?:[^'\n]|'')+')!)?\$?[A-Za-z]{1,3}\$?[1-9]\d*|[^\W\d][\w.]*")


@dataclass(frozen=True)
class _Model:
    """A tree, with the parts of its spec that it uses."""

    spec: Spec
    tree: Sum
    inputs: list[Input]
    atoms: list[Expression]  # that the tree holds
    factors: list[Factor]


def export_fit(
    source: FittedPolynomial,
    language: str,
    name: str,
    cells: Mapping[str, str] | None,
    dialect: str | None,
) -> str:
    """Export a fit in whichever form evaluates most accurately on its rows."""
    chooser = Chooser(source)
    choice = chooser.choose("code")
    (line,) = chooser.lines(choice.form, choice.centres)
    code = export(source.spec, line.right, language, name, cells, dialect)
    if not choice.carries:
        warn(
            f"The exported code is off the fit by an error of up to "
            f"{format_number(choice.error, 3)}, because its terms cancel. Lower the degree, or "
            "predict with a saved model.",
            PrecisionWarning,
        )
    return code


def export(
    spec: Spec,
    tree: Sum,
    language: str,
    name: str,
    cells: Mapping[str, str] | None,
    dialect: str | None,
) -> str:
    language = language.lower() if isinstance(language, str) else language
    language = "js" if language == "javascript" else language
    check_choice("language", language, list(LANGUAGES))
    target, model = LANGUAGES[language], _model(spec, tree)
    if cells is not None and language != "excel":
        raise OptionError(f'cells is for code("excel"), not for {language!r}. Leave it out.')
    if dialect is not None:
        if language != "sql":
            raise OptionError(f'dialect is for code("sql"), not for {language!r}. Leave it out.')
        check_choice("dialect", dialect, list(DIALECTS))
        target = DIALECTS[dialect]
    if isinstance(target, Program):
        return _program(model, target, name)
    if name != "predict":
        raise OptionError(f"code({language!r}) is one expression and has no name. Leave name out.")
    assert isinstance(target, Formula)
    if language == "excel":
        return _formula(model, target, _cells(model.inputs, cells))
    comment = _SQL_LABELS * any(map(_is_labelled, model.inputs))
    return comment + _formula(
        model, target, {c.name: target.reference(c.name) for c in model.inputs}
    )


def _model(spec: Spec, tree: Sum) -> _Model:
    # The arguments follow the formula, not the terms that a penalty or rounding left standing.
    used = sorted({leaf.index for leaf in _leaves(tree) if isinstance(leaf, Atom)})
    atoms = [spec.atoms[index] for index in used]
    for expression in (*atoms, *(factor.expression for factor in spec.factors)):
        for part in _opaque(expression):
            kind = "the spline" if isinstance(part, Spline) else "your own function"
            raise ModelError(
                f"The model uses {kind} {part.function!r}, which cannot be exported as code. "
                "Fit on a column that holds its values, or predict with a saved model."
            )
    return _Model(spec, tree, list(spec.predictors), atoms, list(spec.factors))


def _opaque(expression: Expression) -> list[UserCall | Spline]:
    return [part for part in walk(expression) if isinstance(part, UserCall | Spline)]


def _leaves(tree: Sum) -> Iterator[Atom | Flag]:
    for term in tree.terms:
        for base, _ in term.powers:
            yield from _leaves(base) if isinstance(base, Sum) else [base]


def _guarded(model: _Model, writer: Writer, conditions: list[str]) -> str:
    """Give a missing value wherever `predict` gives no number."""
    language, spec = writer.language, model.spec
    categories = {Variable(c.name): c.levels for c in model.inputs if c.levels is not None}
    for expression, levels in (categories | {f.expression: f.levels for f in spec.factors}).items():
        conditions.append(language.is_among(writer.operand(expression), comparable(levels)))
    for atom in spec.atoms:
        if is_partial(atom) and not _opaque(atom):
            conditions.append(writer.apply("finite", writer.keep(writer.operand(atom), True)))
    if spec.empty_cells:
        cells = (Term(ONE, tuple((Flag(*pair), 1) for pair in cell)) for cell in spec.empty_cells)
        conditions += language.each_level(writer.base(Sum(tuple(cells))), [0.0])
    value = writer.sum(model.tree)
    return writer.only_if(conditions, writer.keep(f"({value})", True)) if conditions else value


def _is_labelled(column: Input) -> bool:
    """Whether the levels read like intervals, dates or periods, of which a fit keeps the labels."""
    return is_text(column) and all(_LABEL.match(str(level)) for level in column.levels or ())


def _program(model: _Model, language: Program, name: str) -> str:
    if not isinstance(name, str) or not language.is_free(name):
        raise OptionError(f"name={name!r} cannot name the function. Use a plain, unreserved word.")
    comments = (
        [f"Gives {language.string(model.spec.response_label)}."] if model.spec.formula else []
    )
    inputs: dict[str, str] = {}
    taken = {name}
    for position, column in enumerate(model.inputs):
        unit = f" {column.clock.unit}" if column.clock else ""
        inputs[column.name] = word = language.identifier(column.name + unit, position, taken)
        taken.add(word)
        if word != column.name:
            comments.append(f"{word} is {language.string(column.name)}.")
        if _is_labelled(column):
            labels = ", ".join(language.string(str(level)) for level in column.levels or ())
            comments.append(f"{word} is compared as text with these labels: {labels}.")
        if column.clock:
            comments.append(one_line(describe_clock(word, column.clock)))
    steps: dict[str, str] = {}

    def keep(text: str, reused: bool) -> str:
        if text.isidentifier() or not (reused or len(text) > _LONGEST_OPERAND):
            return text
        return steps.setdefault(unbracketed(text), f"u{len(steps) + 1}")

    writer = Writer(model.spec, language, inputs, keep)
    # A missing value reaches the result by itself only where its column is a variable of a term.
    hidden = [c for c in model.inputs if c.levels is None and Variable(c.name) not in model.atoms]
    result = _guarded(model, writer, [writer.apply("finite", inputs[c.name]) for c in hidden])
    arguments = [
        Argument(inputs[column.name], is_text(column), _is_labelled(column), bool(column.clock))
        for column in model.inputs
    ]
    named = [(variable, text) for text, variable in steps.items()]
    return language.function(name, comments, arguments, named, result)


def _formula(model: _Model, language: Formula, references: Mapping[str, str]) -> str:
    def keep(text: str, reused: bool) -> str:
        if len(text) >= language.longest:
            raise LimitError(
                f"The formula would be longer than the {language.longest:,} characters that "
                f"{type(language).__name__} takes. Use fewer terms, or another language."
            )
        return text

    inputs = {c.name: language.read(c, references[c.name]) for c in model.inputs}
    filled = [language.is_filled(c, references[c.name]) for c in model.inputs if not is_text(c)]
    writer = Writer(model.spec, language, inputs, keep)
    return language.head + keep(_guarded(model, writer, filled), False)


def _cells(inputs: list[Input], cells: Mapping[str, str] | None) -> Mapping[str, str]:
    names = [column.name for column in inputs]
    if cells is None:
        return {name: f"{_column_letters(position)}2" for position, name in enumerate(names)}
    if not isinstance(cells, Mapping) or set(cells) != set(names):
        raise OptionError(
            f"cells must give a cell for each of {listing(names, most=12)} and nothing else, "
            'as in cells={"x": "B2"}.'
        )
    for name, cell in cells.items():
        if not isinstance(cell, str) or not _CELL.fullmatch(cell):
            raise OptionError(
                f"cells gives {cell!r} for {name!r}, which is not a cell. "
                'Use a reference such as "B2", "$B$2" or "Data!B2", or a defined name.'
            )
    return cells


def _column_letters(position: int) -> str:
    rest, last = divmod(position, 26)
    return (_column_letters(rest - 1) if rest else "") + chr(ord("A") + last)
