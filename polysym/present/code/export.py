"""Exporting a polynomial as a function or formula that gives the same predictions."""

from collections.abc import Mapping

from sympy import Expr
from sympy.core.function import AppliedUndef

from polysym.algebra.sparse import Terms, atoms_of
from polysym.analysis.scale import Scale
from polysym.errors import ModelError, OptionError, check_choice
from polysym.formula.spec import Spec
from polysym.present.code.formulas import Excel
from polysym.present.code.programs import C, JavaScript, Python, R
from polysym.present.code.sql import ENGINES
from polysym.present.equation.expression import as_written, is_opaque

_PROGRAMS = {"python": Python, "r": R, "c": C, "js": JavaScript}


def export(
    spec: Spec,
    terms: Terms,
    right: Expr,
    language: str,
    name: str,
    cells: Mapping[str, str] | None,
    dialect: str | None,
    scale: Scale | None,
) -> str:
    """Write `right`, which is an arrangement of `terms`.

    The arguments follow the formula, not the terms that a penalty or rounding left standing.
    """
    language = language.lower() if isinstance(language, str) else language
    language = "js" if language == "javascript" else language
    check_choice("language", language, [*_PROGRAMS, "sql", "excel"])
    atoms = [spec.atoms[index] for index in atoms_of(terms)]
    for part in map(as_written, (*atoms, *(factor.expression for factor in spec.factors))):
        for call in filter(is_opaque, part.atoms(AppliedUndef)):
            spline = getattr(call, "spline", None)
            used = f"the spline {spline[0]!r}" if spline else f"your own function {call.name!r}"
            raise ModelError(
                f"The model uses {used}, which cannot be exported as code. "
                "Fit on a column that holds its values, or predict with a saved model."
            )
    if scale and spec.link_name == "probit" and language in ("js", "sql"):
        raise ModelError(
            f"A probit needs the normal distribution function, which {language} lacks. Export it "
            "in another language, or fit a logit."
        )
    for option, value, owner in (("cells", cells, "excel"), ("dialect", dialect, "sql")):
        if value is not None and language != owner:
            raise OptionError(
                f'{option} is for code("{owner}"), not for {language!r}. Leave it out.'
            )
    if language in _PROGRAMS:
        return _PROGRAMS[language](spec, scale).program(right, name, atoms)
    if name != "predict":
        raise OptionError(f"code({language!r}) is one expression and has no name. Leave name out.")
    if language == "excel":
        sheet = Excel(spec, scale)
        return sheet.formula(right, sheet.references(cells))
    check_choice("dialect", dialect or "sqlite", list(ENGINES))
    return ENGINES[dialect or "sqlite"](spec, scale).query(right)
