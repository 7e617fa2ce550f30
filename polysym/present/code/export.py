"""Exporting a polynomial as a function or formula that gives the same predictions."""

from collections.abc import Mapping
from dataclasses import replace

from sympy import Expr
from sympy.core.function import AppliedUndef

from polysym.algebra.expression import Variable
from polysym.algebra.sparse import Terms, atoms_of
from polysym.analysis.scale import Scale
from polysym.errors import (
    LimitError,
    ModelError,
    OptionError,
    PrecisionWarning,
    advice,
    check_choice,
    hint,
    warn,
)
from polysym.formula.spec import Spec
from polysym.present.code.formulas import Excel
from polysym.present.code.programs import C, JavaScript, Python, R, SingleC
from polysym.present.code.single import in_single_precision
from polysym.present.code.sql import ENGINES
from polysym.present.equation.absorbed import spelled_out
from polysym.present.equation.choice import Chooser
from polysym.present.equation.expression import Stretch, as_written, is_opaque
from polysym.present.equation.forms import arrange
from polysym.present.equation.stretches import MOST_TERMS
from polysym.present.numbers import format_number

_PROGRAMS = {"python": Python, "r": R, "c": C, "js": JavaScript}


def export(
    spec: Spec,
    terms: Terms,
    language: str,
    name: str,
    cells: Mapping[str, str] | None,
    dialect: str | None,
    dtype: str,
    scale: Scale | None,
    chooser: Chooser | None,
) -> str:
    """Write an arrangement of `terms`. A polynomial that was fitted has a `chooser`.

    The arguments follow the formula, not the terms that a penalty or rounding left standing.
    """
    language = language.lower() if isinstance(language, str) else language
    language = "js" if language == "javascript" else language
    check_choice("language", language, [*_PROGRAMS, "sql", "excel"])
    check_choice("dtype", dtype, ["float64", "float32"])
    atoms = [spec.atoms[index] for index in atoms_of(terms)]
    for part in map(as_written, (*atoms, *(factor.expression for factor in spec.factors))):
        for call in filter(is_opaque, part.atoms(AppliedUndef)):
            if hasattr(call, "spline"):
                raise LimitError(
                    f"Multiplied out, the splines would have more than {MOST_TERMS:,} terms, too "
                    "many for code. Use fewer knots, or predict with a saved model."
                )
            raise ModelError(
                f"The model uses your own function {call.name!r}, which cannot be exported as "
                "code. Fit on a column that holds its values, or predict with a saved model."
            )
    if scale and spec.link_name == "probit" and language in ("js", "sql"):
        raise ModelError(
            f"A probit needs the normal distribution function, which {language} lacks. Export it "
            "in another language, or fit a logit."
        )
    single = dtype if dtype == "float32" else None
    owned = ("cells", cells, "excel"), ("dialect", dialect, "sql"), ("dtype", single, "c")
    for option, value, owner in owned:
        if value is not None and language != owner:
            message = "{} is for {}, not for {}. Leave it out."
            raise OptionError(advice(message, hint(option), repr(owner), repr(language)))
    if any(value and not 1e-300 < abs(value) < 1e300 for value in terms.values()):
        raise ModelError("A coefficient is beyond the range of double precision. Use other units.")
    remarks: list[str] = []
    if chooser is None:
        if single:
            raise ModelError(
                "Single precision is arranged and checked over the range of the data, and a "
                "Polynomial has none. Export a fit's equation, or leave dtype out."
            )
        right = arrange(spec, terms, "horner", {})[0].right
    elif single:
        right, remarks = in_single_precision(chooser, scale)
    else:
        right = _most_accurate(chooser)
    if chooser and (absorbed := chooser.polynomial.absorbed):
        spec, right = spelled_out(spec, right, absorbed)
    if chooser and chooser.polynomial.by_stretch is not None:
        cut = dict.fromkeys(own.arguments[0] for own in chooser.stretches.values())
        atoms = [atom for atom in atoms if not isinstance(atom, Stretch)]
        spec = replace(spec, atoms=(*atoms, *cut, *(Variable(c.name) for c in spec.predictors)))
        atoms = [atom for atom in atoms if atom not in cut]  # a comparison hides a missing value
    if language in _PROGRAMS:
        return (SingleC if single else _PROGRAMS[language])(spec, scale).program(
            right, name, atoms, remarks
        )
    if name != "predict":
        raise OptionError(f"code({language!r}) is one expression and has no name. Leave name out.")
    if language == "excel":
        sheet = Excel(spec, scale)
        return sheet.formula(right, sheet.references(cells))
    check_choice("dialect", dialect or "sqlite", list(ENGINES))
    return ENGINES[dialect or "sqlite"](spec, scale).query(right)


def _most_accurate(chooser: Chooser) -> Expr:
    choice = chooser.choose("code")
    if not choice.reproduces:
        warn(
            f"The exported code is off the fit by an error of up to "
            f"{format_number(choice.error, 3)}, because its terms cancel. Lower the degree, or "
            "predict with a saved model.",
            PrecisionWarning,
        )
    return chooser.lines(choice.form, choice.centres)[0].right
